"""Errors that fail draws however poorly they mix."""

import math

import numpy as np

from .failure_messages import describe_mean_error, describe_sd_error
from .mcse import MonteCarloEstimate
from .normal_scores import Scores
from .reference import Reference

_ALPHA_FRACTION = 0.01
_ESS_SAFETY_FACTOR = 4  # an ESS that is estimated from unconverged chains is too large


def describe_gross_errors(
    scores: Scores,
    exact: Reference,
    estimate: MonteCarloEstimate | None,
    independent_chain_count: int,
    tolerance: float,
    alpha: float,
) -> list[str]:
    """Return a reason if a mean or an sd is too large for any amount of autocorrelation.

    By Jensen's inequality, the mean over a stationary chain has tails no heavier than one draw has.
    So m independent chains obey the Chernoff bounds of m independent draws: exp(−m z²/2) for a mean
    z, and exp(−m (s − 1 − log s)/2) for a mean square s > 1. Only the second halves are used, so
    that a warm-up that was left in stays inconclusive.
    """
    second_half = scores.marginal[:, scores.marginal.shape[1] // 2 :]
    mean, sd = second_half.mean(axis=(0, 1)), second_half.std(axis=(0, 1))
    count = np.ones(len(mean))
    if estimate is not None:
        ess = np.where(estimate.variance > 1e-13 * (1 + estimate.mean**2), estimate.ess, 1)
        count = np.maximum(np.minimum(independent_chain_count, ess), ess / _ESS_SAFETY_FACTOR)
    threshold = math.log(3 * len(mean) / (_ALPHA_FRACTION * alpha))
    shift = (np.abs(mean) - tolerance).clip(0) / (1 + tolerance)
    square = (sd / (1 + tolerance)).clip(1) ** 2
    evidence = "more than any autocorrelation can explain"
    if (exponents := count * shift**2 / 2).max() > threshold:
        index = int(exponents.argmax())
        return [describe_mean_error(exact.parameters[index], mean[index], evidence)]
    if (exponents := count * (square - 1 - np.log(square)) / 2).max() > threshold:
        index = int(exponents.argmax())
        return [describe_sd_error(exact.parameters[index], sd[index], evidence)]
    return []
