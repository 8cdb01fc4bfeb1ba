"""Elimination of the grouping factors that have many levels, at given ratios ρ = τ/σ.

Split z into the effects of the large factors and a small *border*, whose data terms are t. With G
the Gram matrix of the large effects and C their products with the border,

    M = I + ρGρ,    z_large | t ~ N(−M⁻¹ρC t, M⁻¹),

and integrating z_large out adds ½ tᵀ(CᵀρM⁻¹ρC)t − ½ log det M to the log density. None of this
depends on any other hyperparameter. M is diagonal in the largest factor, and dense in the others.
"""

import math
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from ..bases.group_term import GroupTerm
from ..inputs.arrays import Array
from ..integration import QuadraticForm
from ..integration.forms import Indices
from ..numerics.lapack import lapack
from .parameterization import Parameterization

_MIN_LEVEL_COUNT = 500  # of a large factor
_MIN_TOTAL_LEVEL_COUNT = 1000
_MAX_FACTOR_COUNT = 3
_MAX_BORDER_SIZE = 64
_MAX_DENSE_SIZE = 2000  # for nested factors, which the sparse elimination handles in linear time
_MAX_BLOCK_ENTRY_COUNT = 2**21


class LargeFactors:
    """The blocks of a quadratic form. Use `find` to create it.

    Attributes
    ----------
    latent : ndarray of int, shape (U,)
        The indices in z of the large effects, the largest factor first.
    factor_index : ndarray of int, shape (U,)
    scale_names : list of str
        The name of each factor's τ.
    ratio_coefficients : ndarray of int, shape (factors,)
        The index in c(θ) of each factor's ρ.
    border : QuadraticForm
        The terms of the other z, which keep their indices.
    border_gram : ndarray, shape (terms, terms)
    data_terms : ndarray of int
        The border's terms that `cross` refers to.
    cross : ndarray, shape (U, data terms)
    """

    def __init__(self, parameterization: Parameterization, large_terms: list[GroupTerm]) -> None:
        form, data_term_count = parameterization.model.quadratic, parameterization.data_term_count
        spans = [
            parameterization.design.effect_spans[t.effect_variables[0].name] for t in large_terms
        ]
        self.scale_names = [term.scale_variables[0].name for term in large_terms]
        self.latent = np.r_[*spans]
        sizes = [span.stop - span.start for span in spans]
        self.factor_index, self.diagonal_size = np.repeat(range(len(spans)), sizes), sizes[0]
        term_by_latent = np.empty(form.latent_count + 1, np.intp)
        term_by_latent[form.latent[:data_term_count]] = np.arange(data_term_count)
        terms = term_by_latent[self.latent]
        self.ratio_coefficients = form.coefficient[term_by_latent[[span.start for span in spans]]]
        others = np.flatnonzero(~np.isin(form.latent, self.latent))
        gram = sparse.csr_array(form.gram[others][:, others])
        self.border = QuadraticForm(
            gram, form.latent[others], form.coefficient[others], form.latent_count
        )
        self.border_gram, self.data_terms = gram.toarray(), np.flatnonzero(others < data_term_count)
        rows, split = form.gram[terms], self.diagonal_size
        self.cross: Array = rows[:, others[self.data_terms]].toarray()
        large = sparse.csr_array(rows[:, terms])
        self.diagonal: Array = large.diagonal()[:split]
        self.off_diagonal = sparse.csr_array(large[:split, split:])
        self.remainder = sparse.csr_array(large[split:, split:])

    @classmethod
    def find(cls, parameterization: Parameterization) -> Self | None:
        """Split the model if its large factors are single effects with an unknown sd."""
        design = parameterization.design
        terms = [
            term
            for term in sorted(design.group_terms, key=lambda term: -len(term.levels))
            if len(term.levels) >= _MIN_LEVEL_COUNT
            and len(term.scales) == len(term.scale_variables) == 1
        ]
        level_count = sum(len(term.levels) for term in terms)
        if (
            level_count < _MIN_TOTAL_LEVEL_COUNT
            or len(terms) > _MAX_FACTOR_COUNT
            or parameterization.size - level_count > _MAX_BORDER_SIZE
        ):
            return None
        factors = cls(parameterization, terms)
        is_nested = factors.off_diagonal.nnz <= (len(terms) - 1) * factors.diagonal_size
        return None if is_nested and factors.dense_size > _MAX_DENSE_SIZE else factors

    @property
    def dense_size(self) -> int:
        """The number of levels of all large factors but the first."""
        return len(self.latent) - self.diagonal_size

    @cached_property
    def constant_term(self) -> Indices:
        """The position in `data_terms` of the term that holds y."""
        return np.flatnonzero(self.border.latent[self.data_terms] == self.border.latent_count)


class Elimination:
    """The factorization of M at one value of `log_ratios`, of shape (factors,).

    Attributes
    ----------
    log_determinant : float
    solution : ndarray, shape (U, data terms)
        ρM⁻¹ρC.
    correction : ndarray, shape (data terms, data terms)
        CᵀρM⁻¹ρC.
    """

    def __init__(self, factors: LargeFactors, log_ratios: Array) -> None:
        # This factors ρ⁻¹Mρ⁻¹ = G + ρ⁻², whose inverse is the covariance of ρz = u/σ.
        split, penalty = factors.diagonal_size, np.exp(-2 * log_ratios)[factors.factor_index]
        self._diagonal = factors.diagonal + penalty[:split]
        self._multipliers = sparse.diags_array(1 / self._diagonal) @ factors.off_diagonal
        schur = (factors.remainder - factors.off_diagonal.T @ self._multipliers).toarray()
        np.einsum("ii->i", schur)[:] += penalty[split:]
        right = factors.cross[split:] - self._multipliers.T @ factors.cross[:split]
        self._factor = schur
        if factors.dense_size:
            self._factor, info = lapack.dpotrf(schur.T, overwrite_a=True)
            right = lapack.dpotrs(self._factor, right)[0] * (math.nan if info else 1)
        first = factors.cross[:split] / self._diagonal[:, None] - self._multipliers @ right
        self.solution = np.vstack([first, right])
        self.correction = factors.cross.T @ self.solution
        pivots = np.append(self._diagonal, self._factor.diagonal() ** 2)
        self.log_determinant = float(np.log(pivots / penalty).sum())

    def compute_variances(self, matrix: sparse.csr_array) -> Array:
        """Compute the diagonal of `matrix` ρM⁻¹ρ `matrix`ᵀ, for a `matrix` of shape (rows, U)."""
        first = matrix[:, : len(self._diagonal)]
        variances = first.power(2) @ (1 / self._diagonal)
        if not len(self._factor):
            return variances
        upper = lapack.dpotri(self._factor)[0]
        inverse = np.ascontiguousarray(upper + np.triu(upper, 1).T)
        loadings = sparse.csr_array(matrix[:, len(self._diagonal) :] - first @ self._multipliers)
        block_size = _MAX_BLOCK_ENTRY_COUNT // len(inverse)
        for start in range(0, len(variances), block_size):
            block = loadings[start : start + block_size]
            variances[start : start + block_size] += block.multiply(block @ inverse).sum(axis=1)
        return variances
