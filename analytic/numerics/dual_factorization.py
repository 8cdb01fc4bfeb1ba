"""The factorization of M = AᵀWA + diag(penalty) in O(N²P) operations, for N < P.

A few *explicit* coefficients, which include the flat ones, keep their units. A proper prior on one
is a further row. The others are β_j = t_j/√penalty_j, so that t has the prior N(0, I) in units of
σ. An orthogonal Q triangularizes the explicit columns F, and rotates the columns Z of t:

    Qᵀ [F | Z] = [[R, Z₁], [0, Z₂]].

What remains is the kernel matrix C = I + Z₂Z₂ᵀ = LLᵀ. With T = L⁻¹ and V = TZ₂, the covariance of
t is I − VᵀV. That difference cancels, but VVᵀ + TTᵀ = I makes it a sum of squares:

    aᵀ(I − VᵀV)a = |a − VᵀVa|² + |TᵀVa|².
"""

from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import qr

from ..inputs.arrays import Array
from .lapack import blas, lapack

_MIN_THREADED_ENTRY_COUNT, _PANEL_ROW_COUNT = 2**19, 72


@dataclass(frozen=True, eq=False)
class Rotation:
    """Q, as the Householder reflectors that LAPACK's `dgeqrf` returns."""

    reflectors: Array
    scalars: Array

    def rotate_rows(self, matrix: Array, *, inverse: bool = False) -> Array:
        """Compute Qᵀ @ matrix, or Q @ matrix if `inverse`. `matrix` may be overwritten."""
        if not len(self.scalars):
            return matrix
        work_size = (matrix.shape[1] + 65) * 64 if len(self.scalars) > 8 else matrix.shape[1]
        transpose = "T" if inverse else "N"
        return lapack.dormqr(
            "R", transpose, self.reflectors, self.scalars, matrix.T, work_size, overwrite_c=True
        )[0].T


@dataclass(frozen=True, eq=False)
class DualFactorization:
    """M⁻¹ in factored form, for E explicit coefficients and n rows of Z₂.

    Attributes
    ----------
    explicit : ndarray of int, shape (E,)
    scales : ndarray of shape (P,)
        1/√penalty, and 0 for an explicit coefficient.
    rotation : Rotation
    explicit_inverse : ndarray of shape (E, E)
        R⁻¹.
    coupling : ndarray of shape (E, P)
        Z₁.
    kernel_factor, kernel_inverse : ndarray of shape (n, n)
        L and T.
    directions : ndarray of shape (n, P)
        V.
    amplification : float
        The factor by which forming C amplified the rounding errors, or 1 if it was not formed.
    """

    explicit: NDArray[np.intp]
    scales: Array
    rotation: Rotation
    explicit_inverse: Array
    coupling: Array
    kernel_factor: Array
    kernel_inverse: Array
    directions: Array
    amplification: float

    def solve(self, y: Array) -> tuple[Array, Array]:
        """Return M⁻¹AᵀWy, and whitened residuals whose squares sum to the ridge objective.

        `y` is weighted, and padded with a zero for each row that a prior adds.
        """
        top, bottom = np.split(self.rotation.rotate_rows(y[:, None].copy()), [len(self.explicit)])
        # Substitution is backward stable, and a product with T is not.
        whitened = blas.dtrsv(self.kernel_factor, bottom[:, 0], lower=True)
        return self._to_coefficients(top.T, whitened[None] @ self.directions)[0], whitened

    def compute_variances(self, columns: Array) -> Array:
        """Compute aᵀM⁻¹a for each row a of `columns`."""
        explicit_part = columns[:, self.explicit] @ self.explicit_inverse
        loadings = columns * self.scales
        loadings -= explicit_part @ self.coupling
        return _sum_row_squares(explicit_part) + self._compute_t_variances(loadings)

    def compute_diagonal(self) -> Array:
        """Compute the diagonal of M⁻¹."""
        variances = 1 - np.einsum("ij,ij->j", self.directions, self.directions)
        # The trace of VᵀV is below n, so fewer than 2n entries cancel.
        cancelling = np.flatnonzero(variances < 0.5)
        units = np.zeros((len(cancelling), len(variances)))
        units[np.arange(len(cancelling)), cancelling] = 1
        variances[cancelling] = self._compute_t_variances(units)
        variances *= self.scales**2
        from_t = self._compute_t_variances(self.explicit_inverse @ self.coupling)
        variances[self.explicit] = _sum_row_squares(self.explicit_inverse) + from_t
        return variances

    def draw_deviations(self, count: int, rng: np.random.Generator) -> Array:
        """Draw from N(0, M⁻¹): shape (count, P)."""
        sizes = len(self.explicit), len(self.kernel_inverse), len(self.scales)
        noise = rng.standard_normal((count, sum(sizes)))
        top, bottom, t = np.split(noise, np.cumsum(sizes[:2]), axis=1)
        t = t + (bottom @ self.kernel_inverse.T - t @ self.directions.T) @ self.directions
        return self._to_coefficients(top, t)

    def build_residual_factor(self) -> Array:
        """Build G = Q [0; Tᵀ], for which GGᵀ = I − H, with H the symmetric hat matrix."""
        zeros = np.zeros((len(self.explicit), len(self.kernel_inverse)))
        return self.rotation.rotate_rows(np.vstack([zeros, self.kernel_inverse.T]), inverse=True)

    def compute_log_determinant(self) -> float:
        """Compute log det M."""
        diagonals = self.explicit_inverse.diagonal(), self.kernel_inverse.diagonal()
        factors = np.concatenate([*diagonals, np.delete(self.scales, self.explicit)])
        return -2 * float(np.log(np.abs(factors)).sum())

    def _to_coefficients(self, top: Array, t: Array) -> Array:
        coefficients = t * self.scales
        coefficients[:, self.explicit] = (top - t @ self.coupling.T) @ self.explicit_inverse.T
        return coefficients

    def _compute_t_variances(self, loadings: Array) -> Array:
        projected = loadings @ self.directions.T
        remainder = loadings - projected @ self.directions
        return _sum_row_squares(remainder) + _sum_row_squares(projected @ self.kernel_inverse)


def factorize_dual(
    matrix: Array, penalty: Array, is_explicit: NDArray[np.bool_], *, use_qr: bool
) -> DualFactorization | None:
    """Factorize M, or return None if that breaks down in float64.

    Parameters
    ----------
    matrix : ndarray of shape (N, P)
        √W A. It is overwritten.
    penalty : ndarray of shape (P,)
    is_explicit : ndarray of bool, shape (P,)
        True at least where `penalty` is 0.
    use_qr : bool
        Whether to take the QR factorization of [Z₂ᵀ; I], which is several times slower than the
        Cholesky factorization of C, but does not square the condition number.
    """
    explicit, count = np.flatnonzero(is_explicit), np.count_nonzero(is_explicit)
    if len(proper := explicit[penalty[explicit] > 0]):
        prior_rows = np.zeros((len(proper), len(penalty)))
        prior_rows[np.arange(len(proper)), proper] = np.sqrt(penalty[proper])
        matrix = np.vstack([matrix, prior_rows])
    if len(matrix) <= count:
        return None
    rotation, explicit_inverse = Rotation(np.empty((0, 0)), np.empty(0)), np.empty((0, 0))
    if count:
        rotation = Rotation(*lapack.dgeqrf(matrix[:, explicit])[:2])
        explicit_inverse, info = lapack.dtrtri(np.triu(rotation.reflectors[:count]))
        if info:
            return None
    scales = np.where(is_explicit, np.inf, penalty) ** -0.5
    matrix *= scales
    coupling, remainder = np.split(rotation.rotate_rows(matrix), [count])
    factors = _factorize_by_qr(remainder) if use_qr else _factorize_by_cholesky(remainder)
    return factors and DualFactorization(
        explicit, scales, rotation, explicit_inverse, coupling.copy(), *factors
    )


def _factorize_by_cholesky(rows: Array) -> tuple[Array, Array, Array, float] | None:
    kernel = (rows @ rows.T).T
    np.einsum("ii->i", kernel)[:] += 1
    diagonal = kernel.diagonal().copy()
    lower, info = lapack.dpotrf(kernel, lower=True, overwrite_a=True)
    if info:
        return None
    inverse = lapack.dtrtri(lower, lower=True)[0]
    directions = _multiply_lower_triangle(inverse, rows)
    return lower, inverse, directions, float(_sum_row_squares(inverse.T) @ diagonal) ** 0.5


def _multiply_lower_triangle(lower: Array, matrix: Array) -> Array:
    """Compute `lower` @ `matrix`, which may be overwritten."""
    if matrix.size < _MIN_THREADED_ENTRY_COUNT:
        return blas.dtrmm(1.0, lower, matrix.T, side=1, lower=True, trans_a=True, overwrite_b=1).T
    product = np.empty_like(matrix)  # NumPy's BLAS has the threads, but no triangular product
    for start in range(0, len(matrix), _PANEL_ROW_COUNT):
        stop = start + _PANEL_ROW_COUNT
        np.matmul(lower[start:stop, :stop], matrix[:stop], out=product[start:stop])
    return product


def _factorize_by_qr(rows: Array) -> tuple[Array, Array, Array, float]:
    stacked = np.hstack([rows, np.eye(len(rows))]).T
    factors = qr(stacked, overwrite_a=True, mode="economic", check_finite=False)
    orthogonal, upper = cast(tuple[Array, Array], factors)
    directions = np.ascontiguousarray(orthogonal[: rows.shape[1]].T)
    return upper.T, lapack.dtrtri(upper)[0].T, directions, 1.0


def _sum_row_squares(matrix: Array) -> Array:
    return np.einsum("ij,ij->i", matrix, matrix)
