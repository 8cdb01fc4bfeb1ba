"""Importance weights: their validation, and whether their tail permits a Monte Carlo error."""

import math

import numpy as np
from scipy.special import softmax

from ...analytic import InputError
from ...analytic.inputs.arrays import Array

MAX_PARETO_SHAPE = 0.5  # above it, the weights have infinite variance
MIN_WEIGHT_ESS = 100
_MIN_TAIL_LENGTH = 5


def normalize_log_weights(log_weights: Array) -> Array:
    """Return weights with a mean of 1, in the shape of `log_weights`. −inf is a weight of 0."""
    if not (log_weights < np.inf).all():
        chain, draw = np.argwhere(~(log_weights < np.inf))[0]
        raise InputError(
            f"log_weights must be finite or -inf, got {log_weights[chain, draw]} in chain {chain}, "
            f"draw {draw}"
        )
    if log_weights.max() == -np.inf:
        raise InputError("log_weights must give some draw a positive weight, got -inf throughout")
    return softmax(log_weights) * log_weights.size


def compute_weight_ess(weights: Array) -> float:
    """Return Kish's effective sample size, (Σw)²/Σw²."""
    return float(weights.sum() ** 2 / np.sum(weights**2))


def estimate_pareto_shape(weights: Array) -> float:
    """Estimate the shape k of a generalized Pareto distribution for the largest weights.

    The tail has 3√n of n weights, as in Pareto smoothed importance sampling, and the estimator is
    Zhang and Stephens's. Weights with no tail, such as equal ones, give −inf.
    """
    tail_length = int(min(3 * math.sqrt(weights.size), weights.size / 5))
    largest = np.sort(weights, axis=None)[-tail_length - 1 :]
    excess = largest[largest > largest[0] * (1 + 1e-9)] - largest[0]
    if len(excess) < _MIN_TAIL_LENGTH:
        return -math.inf
    grid_size = 30 + math.isqrt(len(excess))
    offsets = 1 - np.sqrt(grid_size / (np.arange(grid_size) + 0.5))
    rates = 1 / excess[-1] + offsets / (3 * excess[int(len(excess) / 4 - 0.5)])
    shapes = np.log1p(-np.outer(rates, excess)).mean(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_likelihood = len(excess) * (np.log(-rates / shapes) - shapes - 1)
    rate = softmax(np.nan_to_num(log_likelihood, nan=-np.inf)) @ rates
    return float(np.log1p(-rate * excess).mean())


def check_weights(weights: Array | None) -> list[str]:
    """Return the reason, if any, that `weights` make the draws inconclusive."""
    if weights is None:
        return []
    if (ess := compute_weight_ess(weights)) < MIN_WEIGHT_ESS:
        return [
            f"The weights have an effective sample size of only {ess:.0f}, and a test needs "
            f"{MIN_WEIGHT_ESS}. Use more draws, or a proposal that is closer to the posterior."
        ]
    if (shape := estimate_pareto_shape(weights)) > MAX_PARETO_SHAPE:
        return [
            f"The weights are heavy-tailed: their Pareto k is {shape:.2f}, above "
            f"{MAX_PARETO_SHAPE}. Their variance may be infinite, so the Monte Carlo error cannot "
            "be estimated. Use a proposal with wider tails than the posterior's."
        ]
    return []


def resample_points(points: Array, weights: Array | None) -> Array:
    """Resample `points` of shape (chain, draw, parameter) systematically, to equal weights."""
    if weights is None:
        return points
    indices = np.searchsorted(np.cumsum(weights), np.arange(weights.size) + 0.5)
    return points.reshape(weights.size, -1)[indices].reshape(points.shape)
