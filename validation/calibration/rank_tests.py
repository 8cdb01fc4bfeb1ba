"""Exact tests that the ranks of a simulation-based calibration are uniform."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from ...analytic.inputs.arrays import Array

# The quantities that follow the parameters, and what a failure of each alone means.
DERIVED_QUANTITIES = {
    "log density": "The draws have the wrong dependence, or every sd is slightly wrong",
    "{} along the data": "The draws depend on the data too little, or too much",
}
# For each statistic, the interpretation of a low sum and of a high one.
_INTERPRETATIONS = {
    "level": (
        "are too low. The draws tend to lie above the truth",
        "are too high. The draws tend to lie below the truth",
    ),
    "spread": (
        "concentrate in the middle. The draws are too wide",
        "concentrate at both ends. The draws are too narrow",
    ),
    "extremes": (
        "are extreme too rarely. The draws' tails are too heavy",
        "are extreme too often. The draws' tails are too light",
    ),
}


class RankTest(NamedTuple):
    """One statistic's two-sided p-values, and whether its sum is high. Shapes: (quantities,)."""

    p_values: Array
    is_high: np.ndarray


def run_uniformity_tests(ranks: np.ndarray, draws: int) -> dict[str, RankTest]:
    """Test each column of `ranks`, of shape (replicates, quantities), with each statistic."""
    rank = np.arange(draws + 1)
    scores = {
        "level": rank,
        "spread": np.abs(2 * rank - draws) // 2,
        "extremes": (rank == 0) | (rank == draws),
    }
    return {name: _test_score_sum(values.astype(int), ranks) for name, values in scores.items()}


def compute_min_p_values(ranks: np.ndarray, draws: int) -> Array:
    """Return each quantity's smallest p-value over the statistics."""
    return np.min([test.p_values for test in run_uniformity_tests(ranks, draws).values()], axis=0)


def _test_score_sum(scores: np.ndarray, ranks: np.ndarray) -> RankTest:
    """The sum of `scores[rank]` over the replicates has an exact distribution, by convolution."""
    size = scipy.fft.next_fast_len(len(ranks) * int(scores.max()) + len(scores), real=True)
    transform = np.fft.rfft(np.bincount(scores) / len(scores), size)
    probabilities = np.fft.irfft(transform ** len(ranks), size)
    sums = scores[ranks].sum(axis=0)
    lower, upper = np.cumsum(probabilities)[sums], np.cumsum(probabilities[::-1])[::-1][sums]
    return RankTest((2 * np.minimum(lower, upper)).clip(1e-12, 1), upper < lower)


def describe_rank_deviations(
    ranks: np.ndarray, draws: int, names: tuple[str, ...], alpha: float
) -> list[str]:
    """Describe the worst parameter of each statistic that rejects, with a Bonferroni correction.

    An error in a parameter also affects the derived quantities, so they are described only if no
    parameter is rejected.
    """
    threshold = alpha / (len(_INTERPRETATIONS) * len(names))
    parameter_count = len(names) - len(DERIVED_QUANTITIES)

    def format_reason(index: int, p_value: float, interpretation: str) -> str:
        return (
            f"The ranks of {names[index]} (p ≤ 1e{math.ceil(math.log10(p_value))}) "
            f"{interpretation}. Run check on one data set to measure the error, and check_density "
            "to rule out a wrong model."
        )

    reasons = []
    for statistic, (p_values, is_high) in run_uniformity_tests(ranks, draws).items():
        index = int(p_values[:parameter_count].argmin())
        if p_values[index] < threshold:
            interpretation = _INTERPRETATIONS[statistic][int(is_high[index])]
            reasons.append(format_reason(index, p_values[index], interpretation))
    min_p_values = compute_min_p_values(ranks, draws)
    return reasons or [
        format_reason(index, min_p_values[index], f"are not uniform. {meaning}")
        for index, meaning in enumerate(DERIVED_QUANTITIES.values(), parameter_count)
        if min_p_values[index] < threshold
    ]
