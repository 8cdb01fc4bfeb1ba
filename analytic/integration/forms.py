"""Affine maps and quadratic forms of a latent vector z, with coefficients c(θ) left symbolic.

Both are built from *terms*. Term k is the product c[coefficient[k]] × z̃[latent[k]], where
z̃ = [z; 1]. All else is constant, so a sum over the rows of the data is computed once for all θ.
"""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..inputs.arrays import Array

type Indices = NDArray[np.signedinteger]


@dataclass(frozen=True, eq=False)
class AffineMap:
    """The vector `matrix` @ terms.

    Parameters
    ----------
    matrix : scipy.sparse.csr_array, shape (rows, terms)
    latent : ndarray of int, shape (terms,)
        Each term's index in z. The length of z stands for the constant 1.
    coefficient : ndarray of int, shape (terms,)
        Each term's index in c(θ).
    """

    matrix: sparse.csr_array
    latent: Indices
    coefficient: Indices

    @classmethod
    def create_empty(cls) -> Self:
        """Create a map with no rows."""
        return cls(sparse.csr_array((0, 0)), np.empty(0, np.intp), np.empty(0, np.intp))

    def __len__(self) -> int:
        return get_shape(self.matrix)[0]

    def select_rows(self, rows: slice | Indices) -> Self:
        """Keep `rows`, and the terms that they use."""
        matrix = sparse.csr_array(self.matrix[rows])
        used = np.unique(matrix.indices)
        return type(self)(matrix[:, used], self.latent[used], self.coefficient[used])

    def evaluate(self, coefficients: Array, latent: Array) -> Array:
        """Evaluate the map at each row of c and of z, giving shape (points, rows)."""
        return (self.matrix @ _evaluate_terms(self, coefficients, latent)).T


@dataclass(frozen=True, eq=False)
class QuadraticForm:
    """The scalar termsᵀ `gram` terms = z̃ᵀ G(θ) z̃, which is −2 × the log density's part in z.

    Parameters
    ----------
    gram : scipy.sparse.csr_array, shape (terms, terms)
        Symmetric. For standardized residuals X @ terms, it is XᵀX.
    latent, coefficient : ndarray of int, shape (terms,)
        As for `AffineMap`.
    latent_count : int
        The length of z.
    """

    gram: sparse.csr_array
    latent: Indices
    coefficient: Indices
    latent_count: int

    @classmethod
    def create_empty(cls) -> Self:
        """Create the form of a model with no z."""
        return cls(sparse.csr_array((0, 0)), np.empty(0, np.intp), np.empty(0, np.intp), 0)

    def evaluate(self, coefficients: Array, latent: Array) -> Array:
        """Evaluate the form at each row of c and of z, giving shape (points,)."""
        terms = _evaluate_terms(self, coefficients, latent)
        return np.einsum("kn,kn->n", terms, self.gram @ terms)

    def differentiate(self, coefficients: Array, latent: Array) -> tuple[Array, Array]:
        """Compute the gradients of `evaluate` with respect to c and to z, a row per point."""
        by_term = 2 * (self.gram @ _evaluate_terms(self, coefficients, latent))
        by_coefficient = build_summation(self.coefficient, coefficients.shape[1]) @ (
            by_term * _append_one(latent)[self.latent]
        )
        by_latent = build_summation(self.latent, self.latent_count + 1) @ (
            by_term * coefficients.T[self.coefficient]
        )
        return by_coefficient.T, by_latent[:-1].T


def get_shape(matrix: sparse.csr_array | sparse.coo_array) -> tuple[int, int]:
    """Get the shape of a sparse matrix, which SciPy's annotations declare as optional."""
    return cast("tuple[int, int]", matrix.shape)


def build_summation(targets: Indices, target_count: int) -> sparse.csr_array:
    """Build the matrix that adds row k of its operand to row `targets[k]` of the result."""
    count = len(targets)
    columns = np.ones(count), targets, np.arange(count + 1)
    return sparse.csc_array(columns, shape=(target_count, count)).tocsr()


def list_pairs(
    boundaries: Indices, is_first: NDArray[np.bool_] | bool = True
) -> tuple[Indices, Indices]:
    """List the pairs of positions a ≤ b that share a segment, with a limited to `is_first`."""
    positions = np.arange(boundaries[-1])
    partner_counts = (np.repeat(boundaries[1:], np.diff(boundaries)) - positions) * is_first
    return np.repeat(positions, partner_counts), expand_ranges(positions, partner_counts)


def expand_ranges(starts: Indices, lengths: Indices) -> Indices:
    """Concatenate `arange(start, start + length)` for each pair."""
    offsets = np.cumsum(lengths) - lengths
    return np.arange(lengths.sum()) + np.repeat(starts - offsets, lengths)


def _append_one(latent: Array) -> Array:
    return np.vstack([latent.T, np.ones(len(latent))])


def _evaluate_terms(form: AffineMap | QuadraticForm, coefficients: Array, latent: Array) -> Array:
    return coefficients.T[form.coefficient] * _append_one(latent)[form.latent]
