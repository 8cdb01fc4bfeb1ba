"""The solution for more columns than rows, and an estimate of its rounding error."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..inputs.arrays import Array
from ..inputs.scalars import MAX_SCALE, MIN_SCALE
from .double_double import EPS, DoubleDouble
from .dual_factorization import DualFactorization, factorize_dual
from .gaussian_prior import GaussianPrior
from .gram_accumulation import AccumulationMethod
from .lapack import lapack
from .normal_equations import solve_float64
from .retained_rows import RetainedRows
from .solution import RELATIVE_TOLERANCE, Solution, SolutionBase

_CHOLESKY_ERROR, _QR_ERROR = 16 * EPS, 4 * EPS  # the relative backward error per entry
_MAX_SIGNAL_SPREAD = 1e4  # a column of larger (τ|column|/σ)², relative to the Nth, is explicit


@dataclass(frozen=True, eq=False)
class DualSolution(SolutionBase):
    """As `Solution`, but no matrix of shape (P, P) exists until `inverse_factor` is read.

    Parameters
    ----------
    prior, beta, penalized_rss
        As for `Solution`.
    statistics : RetainedRows
    factorization : DualFactorization
    whitened_residuals : ndarray
        As `DualFactorization.solve` returns them.
    squares : ndarray of shape (P,)
        The squared column norms, to which the rounding errors are relative.
    is_precise : bool
        Whether the columns were rounded from double-double, and factorized by QR.
    """

    prior: GaussianPrior
    statistics: RetainedRows  # pyright: ignore[reportIncompatibleMethodOverride]
    beta: DoubleDouble
    penalized_rss: float
    factorization: DualFactorization
    whitened_residuals: Array
    squares: Array
    is_precise: bool

    @cached_property
    def unit_variance(self) -> Array:
        """The diagonal of M⁻¹."""
        return self.factorization.compute_diagonal()

    @property
    def log_determinant(self) -> float:
        return self.factorization.compute_log_determinant()

    @cached_property
    def residual_factor(self) -> Array:
        """G, with one row per observation: I − H = GGᵀ, and √w r = G @ `whitened_residuals`."""
        return self.factorization.build_residual_factor()[: self.statistics.n]

    @property
    def rss(self) -> float:
        return float(np.sum((self.residual_factor @ self.whitened_residuals) ** 2))

    def draw_deviations(self, count: int, rng: np.random.Generator) -> Array:
        return self.factorization.draw_deviations(count, rng)

    @cached_property
    def inverse_factor(self) -> DoubleDouble:
        """Upper triangular R, with RRᵀ = M⁻¹, from the QR factorization of [√penalty; √W A]."""
        upper = np.diag(np.sqrt(self.prior.penalty)).T
        matrix = build_weighted_matrix(self.statistics, self.is_precise)
        upper = lapack.dtpqrt(0, min(len(upper), 32), upper, matrix, overwrite_a=True)[0]
        upper *= np.sign(upper.diagonal())[:, None]
        return DoubleDouble(lapack.dtrtri(upper, overwrite_c=True)[0])

    @cached_property
    def float64_primal(self) -> Solution | None:
        """The same posterior from the P × P system, or None if float64 cannot solve that."""
        solution = solve_float64(self.prior, self.statistics.reduce(AccumulationMethod.GRAM))
        return solution if solution and solution.strict_error <= 0.5 else None

    def compute_whitened_objective(self) -> Array:
        """Compute the matrix of the ridge objective as a quadratic form in [z; 1], at β̄ + Rz."""
        rows, frame = self.statistics, np.column_stack([self.inverse_factor.hi, self.beta.hi])
        residuals = build_weighted_matrix(rows, self.is_precise) @ frame
        residuals[:, -1] -= (rows.y - rows.offset) * np.sqrt(rows.weights)
        frame[:, -1] = (self.beta - self.prior.mean).hi
        frame *= np.sqrt(self.prior.penalty)[:, None]
        return residuals.T @ residuals + frame.T @ frame

    # Every error below is a fraction of the tolerance: at most 1 is acceptable.

    @property
    def sd_error(self) -> float:
        """The estimated error of the sds, given σ."""
        return self._errors[0]

    @property
    def error(self) -> float:
        """The estimated error of the means, the sds and σ."""
        return max(self._errors[:2])

    @property
    def strict_error(self) -> float:
        """The larger of `error` and the error of `penalized_rss`, on which the evidence depends."""
        return max(self._errors)

    @cached_property
    def evaluation_error(self) -> float:
        """The `error` of a prediction whose columns are evaluated in float64."""
        return max(self._propagate_errors(self._rounding_counts)[:2])

    @cached_property
    def _errors(self) -> tuple[float, float, float]:
        return self._propagate_errors(0 if self.is_precise else self._rounding_counts)

    @property
    def _rounding_counts(self) -> Array:
        return self.statistics.features.rounding_counts

    def _propagate_errors(self, rounding_counts: Array | float) -> tuple[float, float, float]:
        """First-order perturbation theory, for errors in the columns and in the kernel's rows."""
        sigma, factorization = self.noise_scale, self.factorization
        entry_error = _QR_ERROR if self.is_precise else _CHOLESKY_ERROR
        column_error = (entry_error + EPS * rounding_counts) ** 2 * self.squares
        signal = math.sqrt(self.squares @ factorization.scales**2 + self.statistics.n)
        from_kernel = entry_error * factorization.amplification * signal
        relative = from_kernel + math.sqrt(column_error @ self.unit_variance)
        sd_error = 2 * relative + np.square(factorization.amplification * from_kernel)
        y_error = entry_error**2 * self.statistics.y_squares
        shift = math.sqrt(column_error @ (self.beta.hi**2 + self.prior.mean**2) + y_error)
        mean_error = shift + relative * math.sqrt(self.penalized_rss)
        if not (math.isfinite(sd_error + mean_error) and sigma > 0):
            return float(np.nan_to_num(sd_error, nan=np.inf)) / RELATIVE_TOLERANCE, np.inf, np.inf
        squares = self.penalized_rss + min(self.noise_dof, self.statistics.n + 1) * sigma**2
        return (
            float(sd_error) / RELATIVE_TOLERANCE,
            mean_error / (RELATIVE_TOLERANCE * sigma + self.y_perturbation),
            2 * mean_error / math.sqrt(squares) / RELATIVE_TOLERANCE,
        )


def evaluate_columns(rows: RetainedRows, x: Array, is_precise: bool, first_row: int = 0) -> Array:
    """Evaluate A at `x`, correctly rounded if `is_precise`. Raise if an entry is not finite."""
    columns = rows.features.columns(x, first_row)
    return rows.features.evaluate_double_double(x).hi if is_precise else columns


def build_weighted_matrix(rows: RetainedRows, is_precise: bool) -> Array:
    """Build √W A, as a new array in C order. Only if `is_precise` is it checked to be finite."""
    if is_precise:
        matrix = np.ascontiguousarray(evaluate_columns(rows, rows.x, is_precise))
    else:
        matrix = np.empty((rows.n, rows.features.size))
        np.concatenate(rows.features.evaluate_blocks(rows.x), axis=1, out=matrix)
    if (rows.weights != 1).any():
        matrix *= np.sqrt(rows.weights)[:, None]
    return matrix


def solve_dual(prior: GaussianPrior, rows: RetainedRows, is_precise: bool) -> DualSolution | None:
    """Solve the N × N system, or return None if float64 cannot factorize it."""
    with np.errstate(all="ignore"):  # the error estimate of an overflow is infinite
        matrix = build_weighted_matrix(rows, is_precise)
        squares = np.einsum("ij,ij->j", matrix, matrix)
        for block in rows.features.harmonic_blocks:  # a sinusoid's error is absolute
            squares[block.span] = rows.total_weight
        if not _is_in_range(np.append(squares, rows.y_squares)):
            return None
        y = (rows.y - rows.offset) * np.sqrt(rows.weights)
        if has_mean := prior.mean.any():
            y -= matrix @ prior.mean
        is_explicit = _select_explicit(prior, squares, rows.n) if is_precise else prior.flat
        factorization = factorize_dual(matrix, prior.penalty, is_explicit, use_qr=is_precise)
        if factorization is None:
            return None
        prior_row_count = np.count_nonzero(is_explicit) - prior.flat_count
        shift, whitened = factorization.solve(np.append(y, np.zeros(prior_row_count)))
        beta = DoubleDouble(shift) + prior.mean if has_mean else DoubleDouble(shift)
        penalized_rss = float(whitened @ whitened)
        solution = DualSolution(
            prior, rows, beta, penalized_rss, factorization, whitened, squares, is_precise
        )
        return solution if solution.sd_error < 1 / RELATIVE_TOLERANCE else None


def _is_in_range(squares: Array) -> bool:
    return bool(((squares == 0) | (squares > MIN_SCALE**4) & (squares < MAX_SCALE**4)).all())


def _select_explicit(prior: GaussianPrior, squares: Array, row_count: int) -> NDArray[np.bool_]:
    """Select the flat columns, and the fewer than N whose priors would dominate the kernel."""
    signal = squares / prior.penalty
    typical = np.partition(np.where(prior.flat, np.inf, signal), -row_count - 1)[-row_count - 1]
    return prior.flat | (signal > _MAX_SIGNAL_SPREAD * max(typical, 1))
