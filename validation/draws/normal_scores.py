"""Maps draws to Normal scores, so that one set of tests serves every posterior at every scale.

If θ follows the exact posterior then Φ⁻¹(F(θ)) is standard Normal, even where θ is skewed or has no
variance. The rest of this module corrects for the finite precision in which θ was stored.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from ...analytic.inputs.arrays import Array
from ...analytic.posterior import Distribution
from .reference import Reference, find_indices, get_discrete_mask
from .storage_precision import StoragePrecision

_MAX_ABSOLUTE_SCORE = 1e6  # scores are clipped here, so that their powers stay finite
_UNDERFLOW_SCORE = 40  # an infinite score lies beyond this
_MAX_MEDIAN_SCORE = 6  # beyond it, the draws have missed the posterior
MAX_SHIFT = _MAX_ABSOLUTE_SCORE / 2  # a larger shift is clipped first, which preserves the spread
_BLOCK_ENTRY_COUNT = 1 << 15
_SAMPLE_SIZE = 64  # enough draws to infer the storage precision
_MIN_STEPS_FROM_BOUND = 32.5  # closer to a bound, the spacing is too uneven for uniform jitter
_MAX_MARGINAL_CALL_COUNT = 100  # building a marginal distribution can be slow


@dataclass(frozen=True, eq=False)
class Scores:
    """Normal scores of draws. Fields without a stated shape have one entry per parameter."""

    marginal: Array  # (chain, draw, parameter)
    joint: Array  # (chain, draw, joint score), with independent columns
    sample: Array  # (draw, parameter): a few of the points, chosen by weight
    precision: StoragePrecision
    rounding_variance: Array  # what rounding adds to the variance of a marginal or joint score
    tie_probability: Array  # of two independent draws being stored as the same value
    bound_fraction: Array  # of draws that cannot be distinguished from a bound
    out_of_support_count: np.ndarray
    is_far_from_posterior: np.ndarray  # if so, the marginal scores are in posterior sds


def compute_scores(points: Array, exact: Reference, weights: Array | None = None) -> Scores:
    """Score finite `points` of shape (chain, draw, parameter), with `weights` of mean 1."""
    rng = np.random.default_rng(0)  # the same draws always get the same verdict
    values, is_discrete = points.reshape(-1, points.shape[2]), get_discrete_mask(exact)
    if weights is None:
        sampled = rng.choice(len(values), min(_SAMPLE_SIZE, len(values)), replace=False)
    else:
        sampled = rng.choice(len(values), _SAMPLE_SIZE, p=weights / weights.sum())
    precision = StoragePrecision.from_sample(values[sampled], is_discrete)
    jittered = values
    if precision.is_reduced:
        # Spreading each draw over the values that round to it keeps the tail counts right.
        jitter = precision.compute_spacing(values) * rng.uniform(-0.5, 0.5, values.shape)
        jittered = values + jitter * ~is_discrete
    marginal, joint = evaluate_scores(jittered, exact)

    joint_indices = find_indices(exact, exact.joint_score_names)
    out_of_support_count = np.zeros(values.shape[1], int)
    is_at_bound = np.zeros(values.shape, bool)
    non_finite_indices = np.flatnonzero(~np.isfinite(np.einsum("np->p", marginal)))
    for index in non_finite_indices[:_MAX_MARGINAL_CALL_COUNT]:
        if is_discrete[index]:
            out_of_support_count[index] = np.count_nonzero(np.isnan(marginal[:, index]))
            continue
        distribution = exact.marginal(exact.parameters[index])
        for bound, side in zip(distribution.support(), (-1, 1), strict=True):
            if not np.isfinite(bound):
                continue
            out_of_support_count[index] += np.count_nonzero(side * values[:, index] > side * bound)
            spacing = precision.compute_spacing(np.full(values.shape[1], bound * (1 - 1e-9)))
            edge = bound - side * _MIN_STEPS_FROM_BOUND * spacing[index]
            mass = distribution.cdf(edge) if side < 0 else distribution.sf(edge)
            if ndtr(-_UNDERFLOW_SCORE) < mass < 1:
                # Only the count of draws beyond the edge can be tested: redraw their scores.
                rows = np.flatnonzero(side * values[:, index] > side * edge)
                marginal[rows, index] = redrawn = -side * ndtri(mass * (1 - rng.random(len(rows))))
                joint[np.ix_(rows, joint_indices == index)] = redrawn[:, None]
                is_at_bound[rows, index] = True

    rounding_variance = _estimate_rounding_variance(
        values[sampled], is_at_bound[sampled] | is_discrete, precision, exact, rng
    )
    is_far = np.abs(np.median(_clip_scores(marginal[sampled]), axis=0)) > _MAX_MEDIAN_SCORE
    for index in np.flatnonzero(is_far)[:_MAX_MARGINAL_CALL_COUNT]:
        distribution = exact.marginal(exact.parameters[index])
        marginal[:, index] = _standardize_values(jittered[:, index], distribution)
    bound_fraction = np.zeros(values.shape[1])
    if is_at_bound.any():
        bound_fraction = np.average(is_at_bound, axis=0, weights=weights)
    # Two Normal scores fall in one interval of width h with probability h/2√π.
    tie_probability = np.sqrt(3 * rounding_variance / math.pi) + bound_fraction**2 + is_discrete
    return Scores(
        _clip_scores(marginal).reshape(points.shape),
        _clip_scores(joint).reshape(*points.shape[:2], joint.shape[1]),
        values[sampled],
        precision,
        rounding_variance,
        tie_probability.clip(max=1),
        bound_fraction,
        out_of_support_count,
        is_far,
    )


def evaluate_scores(points: Array, exact: Reference) -> tuple[Array, Array]:
    """Return the marginal and joint scores of `points`, of shape (draw, parameter)."""
    is_multivariate = points.shape[1] > 1
    marginal = np.empty(points.shape)
    joint = np.empty((len(points), len(exact.joint_score_names))) if is_multivariate else marginal
    # Blocks that fit the processor's cache take half the time.
    block_size = max(_BLOCK_ENTRY_COUNT // points.shape[1], 256)
    if exact.hyperparameters:
        block_size *= 16  # each call then has a larger fixed cost
    with np.errstate(all="ignore"):
        for start in range(0, len(points), block_size):
            block = slice(start, start + block_size)
            marginal[block] = exact.marginal_scores(points[block])
            if is_multivariate:
                joint[block] = exact.joint_scores(points[block])
    return marginal, joint


def _standardize_values(values: Array, distribution: Distribution) -> Array:
    """Score draws far out in a tail, where Normal scores distort the spread and then underflow."""
    mean, sd = distribution.mean(), distribution.std()
    if not np.isfinite(sd):
        lower, mean, upper = distribution.ppf(ndtr([-1, 0, 1]))
        sd = (upper - lower) / 2
    median = np.median(values)
    with np.errstate(over="ignore"):
        return (values - median) / sd + np.clip((median - mean) / sd, -MAX_SHIFT, MAX_SHIFT)


def _clip_scores(scores: Array) -> Array:
    limit = _MAX_ABSOLUTE_SCORE
    if scores.min(initial=0) > -limit and scores.max(initial=0) < limit:
        return scores
    finite = np.nan_to_num(
        scores, nan=_UNDERFLOW_SCORE, posinf=_UNDERFLOW_SCORE, neginf=-_UNDERFLOW_SCORE
    )
    return finite.clip(-limit, limit)


def _estimate_rounding_variance(
    sample: Array,
    is_excluded: np.ndarray,
    precision: StoragePrecision,
    exact: Reference,
    rng: np.random.Generator,
) -> Array:
    """Rounding to a spacing of h adds the variance h²/12, with h measured in scores."""
    moved = sample + precision.compute_spacing(sample) * rng.choice([-1, 1], sample.shape)
    marginal, joint = evaluate_scores(np.concatenate([sample, moved]), exact)
    all_indices = np.arange(sample.shape[1])
    joint_indices = find_indices(exact, exact.joint_score_names)
    variance = np.zeros(sample.shape[1])
    for scores, indices in (marginal, all_indices), (joint, joint_indices):
        with np.errstate(all="ignore"):
            squares = (scores[len(sample) :] - scores[: len(sample)])[:, : len(indices)] ** 2
        is_usable = np.isfinite(squares) & ~is_excluded[:, indices]
        np.maximum.at(variance, indices, np.where(is_usable, squares, 0).mean(axis=0) / 12)
    return variance
