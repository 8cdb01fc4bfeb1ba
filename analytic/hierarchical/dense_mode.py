"""The mode of the scales of a `DenseLikelihood`, and the Laplace approximation there."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..inputs.arrays import Array
from ..scale_priors import ScalePrior
from .dense_likelihood import DenseLikelihood, Node

_MAX_ITERATION_COUNT = 40
_MIN_GAIN = 0.01  # of the log density
_MAX_STEP, _DIFFERENCE_STEP = 2.0, 0.01


class LaplaceApproximation(NamedTuple):
    """The mode of p(θ | y), its precision matrix, and the model there."""

    location: Array
    precision: Array
    log_density: float
    node: Node

    @property
    def log_evidence(self) -> float:
        """The log of the integral of the density."""
        return self.log_density - float(np.linalg.slogdet(self.precision / math.tau)[1]) / 2


def compute_log_prior(priors: Sequence[ScalePrior], log_scales: Array) -> Array:
    """Compute the prior's log density in θ, whose last axis runs over `priors`."""
    densities = [prior.log_pdf(np.exp(log_scales[..., k])) for k, prior in enumerate(priors)]
    return np.sum(densities, axis=0) + log_scales.sum(axis=-1)


def find_mode(
    likelihood: DenseLikelihood, priors: Sequence[ScalePrior], start: Array | None = None
) -> LaplaceApproximation:
    """Maximize p(θ | y) by average-information scoring, by default from the priors' medians."""

    def evaluate(theta: Array) -> tuple[Node, float]:
        node = likelihood.evaluate(theta)
        return node, node.log_likelihood + float(compute_log_prior(priors, theta))

    upper = likelihood.max_log_scales
    theta = np.minimum(
        np.log([prior.median for prior in priors]) if start is None else start, upper
    )
    (node, density), precision = evaluate(theta), np.eye(len(priors))
    for _ in range(_MAX_ITERATION_COUNT):
        gradient, precision = likelihood.differentiate(theta, node)
        near = np.exp(theta[:, None] + [-_DIFFERENCE_STEP, 0, _DIFFERENCE_STEP])
        left, middle, right = np.array([p.log_pdf(v) for p, v in zip(priors, near, strict=True)]).T
        curvature = (2 * middle - left - right) / _DIFFERENCE_STEP**2
        # In log scales, the curvature has a term in the gradient that scoring would omit.
        precision += np.diag(curvature + np.maximum(-gradient, 0) + 1e-3)
        gradient += (right - left) / (2 * _DIFFERENCE_STEP) + 1
        free = np.flatnonzero((theta < upper) | (gradient < 0))
        step = np.zeros(len(theta))
        step[free] = np.linalg.solve(precision[np.ix_(free, free)], gradient[free])
        if step @ gradient < 2 * _MIN_GAIN:
            break
        step /= max(np.abs(step).max() / _MAX_STEP, 1)
        for length in (1, 0.3, 0.05):
            trial = np.minimum(theta + length * step, upper)
            if (result := evaluate(trial))[1] > density:
                theta, (node, density) = trial, result
                break
        else:
            break
    return LaplaceApproximation(theta, precision, density, node)
