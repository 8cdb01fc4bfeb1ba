"""Tests of the mean, sd and skewness of Normal scores, and of their distance from the centre."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc, ndtri

from ...analytic.inputs.arrays import Array
from .families import (
    SHAPE_TOLERANCE_FACTOR,
    TestFamily,
    Tolerance,
    compare_mean_squares,
    subtract_tolerance,
)
from .mcse import MonteCarloEstimate, SamplingDesign

# Clipping bounds the influence of one draw on a third moment, at little cost in power.
_MAX_SKEWNESS_SCORE = 3.5
_SKEWNESS_VARIANCE = 5.606  # of z³ − 3z for a standard Normal z so clipped; 6 without clipping


@dataclass(frozen=True, eq=False)
class Moments:
    """The means of some scores, and of their squared deviations."""

    first: MonteCarloEstimate
    second: MonteCarloEstimate

    @classmethod
    def from_scores(cls, scores: Array, design: SamplingDesign) -> Self:
        """Estimate both for `scores` of shape (chain, draw, column)."""
        first = design.estimate_mean(scores)
        deviations = scores - first.mean
        return cls(first, design.estimate_mean(np.square(deviations, out=deviations)))

    @property
    def ess(self) -> Array:
        """The smaller of the two effective sample sizes."""
        return np.minimum(self.first.ess, self.second.ess)

    @property
    def dof(self) -> Array:
        """The smaller of the two degrees of freedom."""
        return np.minimum(self.first.dof, self.second.dof)

    def compare_means(self, tolerance: Tolerance) -> TestFamily:
        """Compare each mean with 0."""
        first = self.first
        z = subtract_tolerance(first.mean, tolerance) / np.maximum(first.mcse, 1e-100)
        return TestFamily(first.mean, z, first.dof, first.ess, len(z))

    def compare_sds(self, tolerance: Tolerance) -> TestFamily:
        """Compare each sd with 1."""
        # Squared deviations from the sample mean are too small by the variance of that mean.
        variance = self.second.mean + self.first.mcse**2
        return compare_mean_squares(variance, self.second.ess, self.second.dof, tolerance)


def compare_skewness(scores: Array, design: SamplingDesign, tolerance: float) -> TestFamily:
    """Compare each mean of z³ − 3z with 0. A small error in the mean or sd does not change it."""
    clipped = scores.astype(np.float32)
    clipped.clip(-_MAX_SKEWNESS_SCORE, _MAX_SKEWNESS_SCORE, out=clipped)
    hermite = np.square(clipped)
    hermite -= 3
    hermite *= clipped
    estimate = design.estimate_mean(hermite)
    allowed = SHAPE_TOLERANCE_FACTOR * tolerance * np.sqrt(_SKEWNESS_VARIANCE)
    mcse = np.sqrt(np.maximum(estimate.variance, _SKEWNESS_VARIANCE) / estimate.ess)
    z = subtract_tolerance(estimate.mean, allowed) / mcse
    return TestFamily(estimate.mean, z, estimate.dof, estimate.ess, len(z))


def compare_distances(
    joint: Array, design: SamplingDesign, tolerance: Array
) -> tuple[TestFamily, TestFamily]:
    """Compare the mean and spread of the squared Mahalanobis distance with those of χ²."""
    dim = joint.shape[2]
    squares = np.einsum("cdp,cdp->cd", joint, joint)[..., None]
    estimate = design.estimate_mean(squares / dim)
    allowed = float(np.sqrt(np.mean((1 + tolerance) ** 2 + tolerance**2))) - 1
    mean_test = compare_mean_squares(estimate.mean, estimate.ess * dim, estimate.dof, allowed)
    # An allowed error in scale would move these scores far into a tail, so it is divided out.
    scale = np.clip(mean_test.observed, max(1 - allowed, 1e-6), 1 + allowed)
    distance_scores = -ndtri(chdtrc(dim, squares / scale**2).clip(1e-300, 1 - 1e-16))
    spread_test = Moments.from_scores(distance_scores, design).compare_sds(2 * allowed)
    return mean_test, spread_test
