"""Tests of the distribution function: the fraction of Normal scores in each of many intervals."""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from ...analytic.inputs.arrays import Array
from .families import TestFamily, compute_binomial_z, select_candidates
from .mcse import SamplingDesign
from .moment_tests import Moments

FAR_TAIL_PROBABILITY = 0.01  # of the two tails together
_BIN_WIDTH, _HALF_BIN_COUNT = 0.1, 31
BIN_EDGES = _BIN_WIDTH * np.arange(-_HALF_BIN_COUNT, _HALF_BIN_COUNT + 1, dtype=np.float64)
BIN_EDGES[[0, -1]] = -np.inf, np.inf
_LAST_EDGE = len(BIN_EDGES) - 1

# Each interval is a pair of indices into BIN_EDGES. The tails start at 2 sds, and hold 2.3% each.
TAILS = np.array([(0, _HALF_BIN_COUNT - 20), (_HALF_BIN_COUNT + 20, _LAST_EDGE)])
INTERVALS = np.array(
    [(0, stop) for stop in range(1, _HALF_BIN_COUNT + 1)]
    + [(start, _LAST_EDGE) for start in range(_HALF_BIN_COUNT + 1, _LAST_EDGE)]
    + [
        (start, start + width)
        for width, stride in [(1, 1), (2, 1), (4, 2), (8, 4), (16, 4)]
        for start in range(1, _LAST_EDGE - width, stride)
    ]
)


def compute_empirical_cdf(scores: Array, design: SamplingDesign) -> Array:
    """Return the fraction of each column below each of `BIN_EDGES`, with shape (column, edge)."""
    column_count = scores.shape[2]
    scaled = scores.reshape(-1, column_count) * (1 / _BIN_WIDTH)
    np.clip(scaled, 0.5 - _HALF_BIN_COUNT, _HALF_BIN_COUNT - 0.5, out=scaled)
    scaled += _HALF_BIN_COUNT + 1 + len(BIN_EDGES) * np.arange(column_count)
    weights = None if design.weights is None else np.repeat(design.weights, column_count)
    counts = np.bincount(scaled.astype(np.intp).ravel(), weights, column_count * len(BIN_EDGES))
    return np.cumsum(counts.reshape(column_count, -1), axis=1) / len(scaled)


def compare_intervals(
    intervals: np.ndarray,
    scores: Array,
    cdf: Array,
    moments: Moments,
    design: SamplingDesign,
    tolerance: float,
) -> TestFamily:
    """Compare each column's fraction in each interval with its probability.

    The `subjects` of a test are its column and the indices of its two edges.
    """
    starts, stops = intervals.T
    fractions = (cdf[:, stops] - cdf[:, starts]).clip(0, 1)
    allowed = fractions.clip(
        *_compute_probability_range(BIN_EDGES[starts], BIN_EDGES[stops], tolerance)
    )
    # The arcsine transform stabilizes the variance of a fraction.
    deviations = np.arcsin(np.sqrt(fractions)) - np.arcsin(np.sqrt(allowed))
    columns, rows = select_candidates(deviations**2 * moments.ess[:, None])
    lower, upper = BIN_EDGES[starts[rows]], BIN_EDGES[stops[rows]]
    candidates = scores.take(columns, axis=2)
    estimate = design.estimate_mean((candidates >= lower) & (candidates < upper))
    # A chain that has seldom been in an interval does not show how long it stays there.
    ess = np.minimum(estimate.ess, moments.ess[columns]).clip(max=design.max_rare_event_ess)
    z = compute_binomial_z(fractions[columns, rows], allowed[columns, rows], ess)
    return TestFamily(
        fractions[columns, rows],
        z,
        np.minimum(estimate.dof, moments.dof[columns]),
        ess,
        fractions.size,
        np.column_stack([columns, intervals[rows]]),
        ndtr(upper) - ndtr(lower),
    )


def compare_far_tails(
    joint: Array, moments: Moments, design: SamplingDesign, tolerance: Array
) -> TestFamily:
    """Pool the far tails of all columns, which detects a small error that they have in common."""
    edge = -ndtri(FAR_TAIL_PROBABILITY / 2)
    counts = ((joint > edge) | (joint < -edge)).sum(axis=2, keepdims=True, dtype=np.int32)
    estimate = design.estimate_mean(counts / joint.shape[2])
    ess = np.minimum(estimate.ess, np.median(moments.ess)).clip(max=design.max_rare_event_ess)
    ess = ess * joint.shape[2]
    min_inside, max_inside = _compute_probability_range(np.array(-edge), np.array(edge), tolerance)
    allowed = estimate.mean.clip(1 - max_inside.mean(), 1 - min_inside.mean())
    z = compute_binomial_z(estimate.mean, allowed, ess)
    return TestFamily(estimate.mean, z, np.minimum(estimate.dof, np.median(moments.dof)), ess, 1)


def compare_extreme_score(scores: Array, tolerance: float) -> TestFamily:
    """Test the score of largest magnitude. Its `subjects` are its column, chain and draw."""
    index = max(scores.argmin(), scores.argmax(), key=lambda index: abs(scores.flat[index]))
    score = np.array([scores.flat[index]])
    z = np.sign(score) * (np.abs(score) - tolerance).clip(0) / (1 + tolerance)
    chain, draw, column = np.unravel_index(index, scores.shape)
    subjects = np.array([[column, chain, draw]])
    return TestFamily(score, z, np.array([math.inf]), np.ones(1), scores.size, subjects)


def _compute_probability_range(
    lower: Array, upper: Array, tolerance: float | Array
) -> tuple[Array, Array]:
    """Return the range of P(lower ≤ z < upper) for a Normal whose mean and sd are in tolerance."""
    probabilities = []
    nearest_mean = np.clip((lower + upper) / 2, np.negative(tolerance), tolerance)
    for mean in (np.negative(tolerance), nearest_mean, tolerance):
        for sd in (np.maximum(np.subtract(1, tolerance), 1e-6), 1, 1 + tolerance):
            probabilities.append(ndtr((upper - mean) / sd) - ndtr((lower - mean) / sd))
    stacked = np.array(probabilities).clip(1e-300, 1 - 1e-16)
    return stacked.min(axis=0), stacked.max(axis=0)
