"""Tests of the dependence between pairs of Normal scores, linear and nonlinear.

Joint scores are independent, so any functions of two of them are uncorrelated. The functions here
are the score z and its magnitude |z|: a correlation of z_i with |z_j| is a curved ridge, and one
of |z_i| with |z_j| is a common scale. The `subjects` of each test are its two columns.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...analytic.inputs.arrays import Array
from .families import SHAPE_TOLERANCE_FACTOR, TestFamily, select_candidates, subtract_tolerance
from .mcse import SamplingDesign
from .moment_tests import Moments

_MAX_MAGNITUDE = 2.5  # bounds the influence of one draw
# The cost grows with the number of pairs, so above these counts one member of each pair comes from
# an evenly spaced subset of the columns.
_MAX_LINEAR_COLUMN_COUNT, _MAX_NONLINEAR_COLUMN_COUNT = 1024, 128


@dataclass(frozen=True, eq=False)
class PairTests:
    """The tests of pairs among the columns of `scores`, of shape (chain, draw, column)."""

    scores: Array
    moments: Moments
    design: SamplingDesign
    tolerance: Array  # one per column

    def compare_correlations(self) -> TestFamily:
        """Compare corr(z_i, z_j) with 0."""
        return self._compare_pairs(self._values, self._values, _MAX_LINEAR_COLUMN_COUNT)

    def compare_curvatures(self) -> TestFamily:
        """Compare corr(|z_i|, z_j) with 0, which also holds for correlated Normal scores."""
        return self._compare_pairs(self._magnitudes, self._values, _MAX_NONLINEAR_COLUMN_COUNT)

    def compare_magnitudes(self) -> TestFamily:
        """Compare corr(|z_i|, |z_j|) with 0."""
        return self._compare_pairs(self._magnitudes, self._magnitudes, _MAX_NONLINEAR_COLUMN_COUNT)

    @cached_property
    def _values(self) -> np.ndarray:
        """The centred scores. Single precision halves the cost of their products."""
        values = self.scores.reshape(-1, self.scores.shape[2]).astype(np.float32)
        values -= self.moments.first.mean.astype(np.float32)
        values *= (self.moments.second.mean.clip(1e-12) ** -0.5).astype(np.float32)
        return values

    @cached_property
    def _magnitudes(self) -> np.ndarray:
        magnitudes = np.abs(self._values)
        np.minimum(magnitudes, _MAX_MAGNITUDE, out=magnitudes)
        magnitudes -= self.design.compute_mean(magnitudes).astype(np.float32)
        magnitudes *= 1 / 0.5893  # the sd of a clipped half-Normal
        return magnitudes

    def _compare_pairs(self, first: np.ndarray, second: np.ndarray, max_count: int) -> TestFamily:
        draw_count, column_count = first.shape
        rows = np.linspace(0, column_count - 1, min(column_count, max_count)).round().astype(int)
        left = first if len(rows) == column_count else first.take(rows, axis=1)
        if self.design.weights is not None:
            left = left * self.design.weights.astype(np.float32)[:, None]
        correlations = left.T @ second / draw_count
        is_tested = np.ones(correlations.shape, bool)
        if first is second:  # each pair once
            is_tested[:, rows] = rows[:, None] < rows
        allowed = SHAPE_TOLERANCE_FACTOR * np.add.outer(self.tolerance[rows], self.tolerance) / 2
        root_ess = np.sqrt(self.moments.second.ess)
        pair_ess = np.outer(root_ess[rows], root_ess)
        excess = subtract_tolerance(correlations, allowed) * is_tested
        selected = select_candidates(excess**2 * pair_ess)
        i, j = rows[selected[0]], selected[1]
        products = np.multiply(first.take(i, axis=1), second.take(j, axis=1), dtype=float)
        estimate = self.design.estimate_mean(products.reshape(*self.scores.shape[:2], -1))
        ess = np.minimum(pair_ess[selected], estimate.ess)
        z = excess[selected] * np.sqrt(ess / np.maximum(estimate.variance, 1))
        test_count, subjects = int(is_tested.sum()), np.column_stack([i, j])
        return TestFamily(correlations[selected], z, estimate.dof, ess, test_count, subjects)


def compare_hyperparameter_correlations(
    scores: Array,
    indices: np.ndarray,
    expected: Array,
    moments: Moments,
    design: SamplingDesign,
    tolerance: float,
) -> TestFamily:
    """Compare the correlations of the marginal `scores` at `indices` with the matrix `expected`.

    Those scores are not jointly Normal, so the errors are empirical. The statistic is the influence
    function of a correlation ρ, z_i z_j − ρ(z_i² + z_j²)/2, which has mean 0 and little skewness.
    """
    sd = np.sqrt(moments.second.mean[indices]).clip(1e-100)
    standardized = (scores.take(indices, axis=2) - moments.first.mean[indices]) / sd
    values = standardized.reshape(-1, len(indices))
    weighted = values if design.weights is None else values * design.weights[:, None]
    i, j = np.triu_indices(len(indices), 1)
    observed, rho = (weighted.T @ values)[i, j] / len(values), expected[i, j]
    normal_sd = (1 - rho**2).clip(1e-12)
    excess = subtract_tolerance(observed - rho, SHAPE_TOLERANCE_FACTOR * tolerance)
    (selected,) = select_candidates(np.abs(excess) / normal_sd)
    left, right = standardized[..., i[selected]], standardized[..., j[selected]]
    estimate = design.estimate_mean(left * right - rho[selected] * (left**2 + right**2) / 2)
    subjects = indices[np.column_stack([i, j])[selected]]
    ess = np.minimum(estimate.ess, moments.second.ess[subjects].prod(axis=1) ** 0.5)
    z = excess[selected] * np.sqrt(ess / np.maximum(estimate.variance, normal_sd[selected] ** 2))
    family = TestFamily(observed[selected], z, estimate.dof, ess, len(i), subjects)
    return replace(family, expected=rho[selected])
