"""The mean and the variance of f(x) given θ, at a set of weighted nodes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..inputs.arrays import Array
from ..numerics.normal_equations import solve_double_double, solve_float64
from ..numerics.predictive_moments import MomentEvaluator, mask_solution
from ..numerics.solution import RELATIVE_TOLERANCE, Solution
from .dense_mixture import DenseMixture
from .fitting import HierarchicalFit
from .statistics import build_group_matrix

_MAX_BLOCK_ENTRY_COUNT = 2**22
_MIN_NUFFT_ROW_COUNT = 10_000  # below it, a diagonalized model is faster through its own form
_MAX_CONJUGATE_NODE_COUNT = 512
_MAX_CONJUGATE_ENTRY_COUNT = 2**25  # nodes × P²

type MomentBlock = tuple[slice, Array, Array]  # rows; means and variances of shape (nodes, rows)


class ConditionalCurves:
    """Evaluates the curve of `fit` at `nodes`, of shape (nodes, dim θ), which have `weights`."""

    def __init__(self, fit: HierarchicalFit, nodes: Array, weights: Array) -> None:
        self.fit, self.nodes, self.weights = fit, nodes, weights
        self.design = fit.parameterization.design
        self.scales = fit.parameterization.hyperparameters.constrain(nodes)

    def iter_moments(self, x: Array, span: slice | None = None) -> Iterator[MomentBlock]:
        """Yield the moments in blocks of rows, for the coefficients in `span` or for all.

        A new level and a basis's extra variance are not included: see `compute_extra_variance`.
        """
        mask = np.zeros(self.fit.parameterization.size)
        mask[span or slice(None)] = 1
        count = len(self.nodes)
        if isinstance(self.fit.mixture, DenseMixture) and count > 1:
            return self._iter_dense_moments(self.fit.mixture, x, mask)
        is_small = count * self.design.size**2 <= _MAX_CONJUGATE_ENTRY_COUNT
        is_short = count > 1 and len(x) < _MIN_NUFFT_ROW_COUNT
        is_diagonal = self.fit.parameterization.preconditioner.diagonal and is_short
        if (
            not (self.design.group_terms or is_diagonal)
            and is_small
            and count <= _MAX_CONJUGATE_NODE_COUNT
        ):
            return self._iter_conjugate_moments(x, mask)
        return self._iter_sparse_moments(x, mask)

    @property
    def is_heavy_tailed(self) -> NDArray[np.bool_]:
        """For each hyperparameter, whether its posterior has no variance."""
        mixture, count = self.fit.mixture, self.nodes.shape[1]
        if isinstance(mixture, DenseMixture):  # its sds are finite, and computed on demand
            return np.zeros(count, bool)
        return ~np.isfinite(mixture.sd[:count])

    def compute_extra_variance(self, x: Array, span: slice | None = None) -> Array:
        """Compute the prior variance that no coefficient carries: shape (nodes, N)."""
        design, scales = self.design, self.scales
        variance = np.zeros((len(self.nodes), len(x)))
        term_scales = iter(scales.term_scales.T)
        for term in design.terms:
            scale = next(term_scales) if term.scale_name else scales.unit
            if span in (None, term.span) and (extra := term.compute_extra_variance(x)) is not None:
                variance += np.outer(scale**2, extra)
        for term, factor in zip(design.group_terms, scales.group_factors, strict=True):
            if (is_new := term.get_codes(x) >= len(term.levels)).any():
                spans = (design.effect_spans[v.name] for v in term.effect_variables)
                effects = term.evaluate_effects(x[is_new]) * [span in (None, s) for s in spans]
                variance[:, is_new] += np.square(effects @ factor).sum(axis=2)
        return variance

    @cached_property
    def _solutions(self) -> list[Solution]:
        """Without groups, each node is a conjugate regression on the same statistics."""
        design, statistics, solutions = self.design, self.fit.statistics.dense, []
        max_error = 0.01 * self.fit.tolerance / RELATIVE_TOLERANCE
        for sigma, unit, term_scales in zip(
            self.scales.sigma, self.scales.unit, self.scales.term_scales, strict=True
        ):
            multipliers = np.full(design.size, unit)
            for term, scale in zip(design.scale_terms, term_scales, strict=True):
                multipliers[term.span] = scale
            penalty = (sigma / (multipliers * design.prior_sd)) ** 2
            prior = replace(design.prior, penalty=penalty, sigma=sigma)
            solution = solve_float64(prior, statistics)
            is_accurate = solution is not None and solution.error <= max_error
            solutions.append(solution if is_accurate else solve_double_double(prior, statistics))
        return solutions

    def _iter_conjugate_moments(self, x: Array, mask: Array) -> Iterator[MomentBlock]:
        solutions = self._solutions
        if not mask.all():
            solutions = [mask_solution(solution, mask) for solution in solutions]
        evaluator = MomentEvaluator(self.design, solutions, len(x))
        offset = mask[0] * self.fit.statistics.dense.offset
        for start in range(0, len(x), evaluator.block_size):
            block = np.asarray(x[start : start + evaluator.block_size], dtype=np.float64)
            means, variances = evaluator.evaluate(block, start)
            rows = slice(start, start + len(block))
            yield rows, means.T + offset, (variances * self.scales.sigma**2).T

    def _iter_dense_moments(
        self, mixture: DenseMixture, x: Array, mask: Array
    ) -> Iterator[MomentBlock]:
        offset, start = mask[0] * self.fit.statistics.dense.offset, 0
        for columns in self.design.iter_row_blocks(x) if len(x) else ():
            means, variances = mixture.compute_curve_moments(columns * mask, self.nodes)
            yield slice(start, start := start + len(columns)), means + offset, variances

    def _iter_sparse_moments(self, x: Array, mask: Array) -> Iterator[MomentBlock]:
        design, mixture = self.design, self.fit.mixture
        outputs = mixture.model.outputs
        # The map is block diagonal: the dense terms and the constant, then those of the groups.
        selected, size = sparse.csr_array(sparse.diags_array(mask) @ outputs.matrix), design.size
        dense_map, group_map = selected[:size, : size + 1].toarray(), selected[size:, size + 1 :]
        block_size = _MAX_BLOCK_ENTRY_COUNT // (design.size + 16)
        for start in range(0, len(x), block_size):
            block = x[start : start + block_size]
            dense = sparse.csr_array(design.columns(block, start) @ dense_map)
            matrix = sparse.hstack([dense, build_group_matrix(design, block) @ group_map], "csr")
            curve = replace(outputs, matrix=sparse.csr_array(matrix))
            for rows, means, variances in mixture.iter_conditional_moments(curve, self.nodes):
                first = start + rows.start
                yield slice(first, first + means.shape[1]), means, variances
