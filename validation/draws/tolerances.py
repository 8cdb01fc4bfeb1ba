"""The error that each score may have: the user's `tolerance`, plus the integration error."""

from dataclasses import dataclass

import numpy as np

from ...analytic.inputs.arrays import Array
from .normal_scores import Scores, evaluate_scores
from .reference import Reference

# `integration_error` is an estimate for moments, and the scores have errors of the same order.
_INTEGRATION_ERROR_FACTOR = 3
_MAX_JACOBIAN_POINT_COUNT = 8
_MAX_JACOBIAN_ENTRY_COUNT = 1 << 20
_RELATIVE_STEP = 1e-4


@dataclass(frozen=True)
class Tolerances:
    """The allowed error in the mean of a score, and in its sd."""

    marginal: float
    joint: Array  # one per joint score


def compute_tolerances(scores: Scores, exact: Reference, tolerance: float) -> Tolerances:
    """Convert `tolerance`, which is per parameter, to the scores that the tests use."""
    integration = _INTEGRATION_ERROR_FACTOR * exact.integration_error
    if len(exact.parameters) == 1:
        return Tolerances(tolerance + integration, np.array([tolerance + integration]))
    # A latent parameter's joint score is conditional on the hyperparameters, so it is exact.
    joint = np.where(np.isin(exact.joint_score_names, exact.hyperparameters), integration, 0.0)
    if tolerance and len(joint):
        joint += tolerance * _estimate_amplification(scores.sample, exact)
    return Tolerances(tolerance + integration, joint)


def _estimate_amplification(sample: Array, exact: Reference) -> Array:
    """Return Σ_k |∂ joint score/∂ marginal score k|, averaged over a few points.

    It bounds the error of a joint score when each marginal score has an error of 1. Strongly
    correlated parameters make it large.
    """
    parameter_count = sample.shape[1]
    steps = _RELATIVE_STEP * np.median(np.abs(sample - np.median(sample, axis=0)), axis=0)
    block_size = max(_MAX_JACOBIAN_ENTRY_COUNT // parameter_count, 1)
    point_count = np.clip(block_size // parameter_count, 1, _MAX_JACOBIAN_POINT_COUNT)
    points, total = sample[:point_count], np.zeros(len(exact.joint_score_names))
    for point in points:
        for start in range(0, parameter_count, block_size):
            indices = np.arange(start, min(start + block_size, parameter_count))
            rows = np.arange(1, len(indices) + 1)
            moved = np.tile(point, (len(indices) + 1, 1))
            moved[rows, indices] += steps[indices]
            marginal, joint = evaluate_scores(moved, exact)
            with np.errstate(all="ignore"):
                marginal_steps = marginal[rows, indices] - marginal[0, indices]
                slopes = np.abs((joint[1:] - joint[0]) / marginal_steps[:, None])
            total += np.where(np.isfinite(slopes), slopes, 0).sum(axis=0)
    return np.maximum(total / len(points), 1)
