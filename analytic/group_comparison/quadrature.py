"""One-dimensional integrals over independent variables: which is largest, and their difference."""

from itertools import pairwise

import numpy as np
from scipy.special import expit

from ..errors import InputError
from ..inputs.arrays import Array
from .marginals import MarginalArray

_TAIL_PROBABILITY = 1e-13  # beyond these quantiles a distribution counts as ended
_INTERVAL_TOLERANCE = 3e-9  # on the change in one interval's probabilities when it is bisected
_TINY = 1e-300
_MAX_EVALUATION_COUNT = 2**18  # per call of a CDF, which bounds the temporary arrays

# The tanh-sinh rule on (0, 1).
_STEPS = np.arange(-30, 31) / 10
_NODES = expit(np.pi * np.sinh(_STEPS))
_WEIGHTS = np.cosh(_STEPS) * _NODES * (1 - _NODES)
_WEIGHTS /= _WEIGHTS.sum()


def integrate_probability_best(marginals: MarginalArray) -> Array:
    """Compute the probability that each variable is the largest of its row.

    The maximum has the CDF H = Π F_j, so P(i is largest) = ∫ (d log F_i / d log H) dH. Each
    interval's exact ΔH is divided in proportion to the Δ log F_i. That rule needs no density and
    cannot miss a narrow peak. Intervals are bisected until it converges, and then extrapolated.

    Parameters
    ----------
    marginals : MarginalArray, shape (rows, variables)

    Returns
    -------
    ndarray, shape (rows, variables)
        Each row sums to 1.
    """
    probabilities = np.zeros(marginals.parameters.shape[1:])
    rows = np.arange(len(probabilities))
    lower = marginals.compute_quantile(_TAIL_PROBABILITY).max(axis=1)
    upper = marginals.compute_quantile(1 - _TAIL_PROBABILITY).max(axis=1)
    # A Beta or Gamma of tiny shape has mass below the smallest float. Its CDF is a power of x
    # there, so the proportions at the smallest float hold for all that mass.
    is_truncated = (lower >= 0) & (lower < _TINY)
    lower = np.where(is_truncated, _TINY, lower)
    upper = np.where(marginals.is_reflected & (upper > -_TINY), 0, np.maximum(upper, lower))

    def compute_log_cdf(rows: np.ndarray, x: Array) -> Array:
        return np.log(np.maximum(marginals[rows].compute_cdf(x[:, None]), _TINY))

    log_lower, log_upper = compute_log_cdf(rows, lower), compute_log_cdf(rows, upper)
    first_step = compute_log_cdf(rows, np.where(is_truncated, 2 * lower, upper)) - log_lower
    probabilities += np.exp(log_lower.sum(axis=1, keepdims=True)) * _normalize_rows(first_step)
    pending: list[tuple[np.ndarray, ...]] = [(rows, lower, upper, log_lower, log_upper)]
    batch_size = max(_MAX_EVALUATION_COUNT // probabilities.shape[1], 1)
    while pending:
        rows, lower, upper, log_lower, log_upper = pending.pop()
        middle = _find_midpoints(lower, upper)
        log_middle = compute_log_cdf(rows, middle)
        coarse = _split_increment(log_lower, log_upper)
        fine = _split_increment(log_lower, log_middle) + _split_increment(log_middle, log_upper)
        if not np.isfinite(fine).all():
            raise InputError("the posteriors are too extreme to compare in float64")
        # Agreement counts only where both halves hold a fair part of the interval's mass.
        mass = fine.sum(axis=1)
        left_mass = np.exp(log_middle.sum(axis=1)) - np.exp(log_lower.sum(axis=1))
        is_resolved = (np.abs(left_mass - mass / 2) < mass / 4) & (mass < 1 / 16)
        error = np.where(is_resolved, np.abs(fine - coarse).max(axis=1), mass)
        is_done = (error < _INTERVAL_TOLERANCE) | (middle <= lower) | (middle >= upper)
        np.add.at(probabilities, rows[is_done], (fine + (fine - coarse) / 3)[is_done])
        left = rows, lower, middle, log_lower, log_middle
        right = rows, middle, upper, log_middle, log_upper
        halves = [
            np.concatenate([a[~is_done], b[~is_done]]) for a, b in zip(left, right, strict=True)
        ]
        for start in range(0, len(halves[0]), batch_size):
            pending.append(tuple(array[start : start + batch_size] for array in halves))
    return _normalize_rows(probabilities)


def _find_midpoints(lower: Array, upper: Array) -> Array:
    """Bisect, on a logarithmic scale if an interval spans many orders of magnitude."""
    near, far = np.sort(np.abs([lower, upper]), axis=0)
    near = np.maximum(near, _TINY)
    is_logarithmic = (np.sign(lower) * np.sign(upper) >= 0) & (far / 16 > near)
    geometric = np.sign(lower + upper) * np.sqrt(near) * np.sqrt(far)
    return np.where(is_logarithmic, geometric, np.where(far > _TINY, (lower + upper) / 2, lower))


def _split_increment(log_lower: Array, log_upper: Array) -> Array:
    mass = np.exp(log_upper.sum(axis=1)) - np.exp(log_lower.sum(axis=1))
    return mass[:, None] * _normalize_rows(log_upper - log_lower)


def _normalize_rows(values: Array) -> Array:
    values = np.maximum(values, _TINY)
    return values / values.sum(axis=1, keepdims=True)


def solve_difference_quantiles(
    marginals: MarginalArray, first: np.ndarray, second: np.ndarray, probability: float
) -> Array:
    """Compute a quantile of X[first] − X[second], for each pair of indices.

    For a wide W and a narrow N, P(W − N ≤ d) = ∫ F_W(Q_N(u) + d) du, with Q_N the quantile
    function. Where the integrand has a kink or a step, the range of u is split at the points at
    which Q_N(u) + d reaches W's median and the ends of its support.

    Parameters
    ----------
    marginals : MarginalArray, shape (G,)
    first, second : ndarray of int, shape (pairs,)
    probability : float

    Returns
    -------
    ndarray, shape (pairs,)
    """
    from scipy.optimize.elementwise import find_root

    widths = marginals.compute_quantile(0.95) - marginals.compute_quantile(0.05)
    is_swapped = widths[first] < widths[second]
    wide, narrow = np.where(is_swapped, second, first), np.where(is_swapped, first, second)
    target = np.where(is_swapped, 1 - probability, probability)
    landmarks = marginals.compute_quantile([[_TAIL_PROBABILITY], [0.5], [1 - _TAIL_PROBABILITY]])
    has_heavy_tails = landmarks[2] - landmarks[0] > 20 * widths
    distinct, node_rows = np.unique(narrow, return_inverse=True)
    whole_range_nodes = marginals[distinct[:, None]].compute_quantile(_NODES)

    def compute_excess(difference: Array, pairs: np.ndarray) -> Array:
        limits = marginals[narrow[pairs]].compute_cdf(landmarks[:, wide[pairs]] - difference)
        is_split = (limits[2] - limits[0] < 1 - 1e-10) | has_heavy_tails[narrow[pairs]]
        cdf = 1 - limits[2]

        def integrate(rows: np.ndarray, nodes: Array) -> Array:
            shifted = nodes + difference[rows, None]
            return marginals[wide[pairs[rows], None]].compute_cdf(shifted) @ _WEIGHTS

        cdf[~is_split] += integrate(~is_split, whole_range_nodes[node_rows[pairs[~is_split]]])
        for start, stop in pairwise(limits[:, is_split]):
            u = start[:, None] + (stop - start)[:, None] * _NODES
            nodes = marginals[narrow[pairs[is_split], None]].compute_quantile(u)
            cdf[is_split] += (stop - start) * integrate(is_split, nodes)
        return cdf - target[pairs]

    # By Bonferroni's inequality, the quantile lies between these differences of quantiles.
    lower = marginals[wide].compute_quantile(target / 2)
    lower -= marginals[narrow].compute_quantile(1 - target / 2)
    upper = marginals[wide].compute_quantile((1 + target) / 2)
    upper -= marginals[narrow].compute_quantile((1 - target) / 2)
    tolerances = {"fatol": 1e-9 * min(probability, 1 - probability)}
    roots = find_root(
        compute_excess, (lower, upper), args=(np.arange(len(wide)),), tolerances=tolerances
    )
    # The bracket is invalid only if it is too narrow for float64 to resolve.
    quantiles = np.where(roots.status == -1, (lower + upper) / 2, roots.x)
    return np.where(is_swapped, -quantiles, quantiles)
