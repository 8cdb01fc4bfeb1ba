"""Cholesky factors of a stack of matrices. One that is not positive definite gives NaN.

Small matrices are processed as a whole stack, and large ones singly by LAPACK.
"""

from contextlib import suppress

import numpy as np

from ..inputs.arrays import Array
from ..numerics.lapack import lapack

_MAX_STACKED_SIZE = 24


def factor_cholesky(matrices: Array) -> Array:
    """Compute L with L Lᵀ = matrix, from the lower triangles of shape (count, size, size)."""
    if matrices.shape[1] <= _MAX_STACKED_SIZE:
        with suppress(np.linalg.LinAlgError):
            return np.linalg.cholesky(matrices)
    factors = np.empty(matrices.shape)
    for index, matrix in enumerate(matrices):
        upper, status = lapack.dpotrf(matrix.T)
        factors[index] = np.nan if status else upper.T
    return factors


def solve_lower(factors: Array, vectors: Array, *, transposed: bool = False) -> Array:
    """Compute L⁻¹v or L⁻ᵀv, for `vectors` of shape (count, size)."""
    count, size = vectors.shape
    solutions = np.zeros((count, size))
    if size > count:
        for index, (factor, vector) in enumerate(zip(factors, vectors, strict=True)):
            solutions[index] = lapack.dtrtrs(factor.T, vector, trans=not transposed)[0]
        return solutions
    matrices = factors.mT if transposed else factors
    for row in reversed(range(size)) if transposed else range(size):
        known = np.einsum("nk,nk->n", matrices[:, row], solutions)
        solutions[:, row] = (vectors[:, row] - known) / factors[:, row, row]
    return solutions


def invert_cholesky(factors: Array) -> Array:
    """Compute (L Lᵀ)⁻¹."""
    size = factors.shape[1]
    inverses = np.zeros(factors.shape)
    if size > _MAX_STACKED_SIZE:
        for index, factor in enumerate(factors):
            upper = lapack.dpotri(factor.T)[0]
            inverses[index] = upper + np.triu(upper, 1).T
        return inverses
    for row in range(size):
        inverses[:, row, :row] = -(factors[:, row, None, :row] @ inverses[:, :row, :row])[:, 0]
        inverses[:, row, row] = 1
        inverses[:, row] /= factors[:, row, row, None]
    return inverses.mT @ inverses
