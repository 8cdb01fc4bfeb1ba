"""Tests on residuals that are standard Normal under the model.

Each returns a warning, or None. A warning needs both a p-value below the significance level and a
minimum effect size: with enough rows, every real data set departs a little from every model.
"""

import numpy as np
from scipy.special import betaincc, chdtr, chdtrc, ndtri

from ...analytic.formatting import format_rounded
from ...analytic.inputs.arrays import Array
from ...analytic.protocols import Residuals
from .studentized_residuals import bin_by_predictor

SIGNIFICANCE_LEVEL = 0.001  # of each kind of test
MIN_CORRELATION = 0.15
_MIN_SD_RATIO = 1.25
_MIN_EXPLAINED_BY_MEANS, _MIN_EXPLAINED_BY_SPREADS = 0.03, 0.05  # fractions of the variance
_MIN_EXCESS_KURTOSIS = 1.5
_MIN_KURTOSIS_ROW_COUNT = 20


def detect_wrong_sigma(residuals: Residuals, sigma: float) -> str | None:
    """Run a two-sided χ² test of the noise sd `sigma` that was given."""
    dof = residuals.leverage_complement.sum()
    sum_of_squares = residuals.leverage_complement @ residuals.scores**2
    ratio = float(np.sqrt(sum_of_squares / dof))
    p_value = 2 * min(chdtr(dof, sum_of_squares), chdtrc(dof, sum_of_squares))
    if p_value > SIGNIFICANCE_LEVEL or 1 / _MIN_SD_RATIO < ratio < _MIN_SD_RATIO:
        return None
    return (
        f"The residuals have an sd of {format_rounded(ratio * sigma)}, but σ was given as "
        f"{sigma:g}, so the intervals are too {'narrow' if ratio > 1 else 'wide'}. Try leaving σ "
        "unknown."
    )


def detect_pattern(scores: Array, x: Array, name: str, alpha: float) -> str | None:
    """Test `scores` along `x` for autocorrelation, for unequal bin means and for a trend."""
    _, tie_group, counts = np.unique(x, return_inverse=True, return_counts=True)
    means = np.bincount(tie_group, scores - scores.mean()) / counts
    # Tied rows have no order. Their scaled mean is tested, as it is standard Normal too, and the
    # effect size is the correlation of one row with one at the next x.
    statistic = compute_autocorrelation(means * np.sqrt(counts)) * np.sqrt(len(counts))
    correlation = means[1:] @ means[:-1] / len(counts) / scores.var()
    if statistic > -ndtri(alpha) and correlation > MIN_CORRELATION:
        return (
            f"Neighbouring residuals along {name} are correlated ({correlation:.2f}). The model "
            "misses a pattern or the noise is not independent, so the intervals are too narrow."
        )
    explained = _compute_explained_fraction([scores[k] for k in bin_by_predictor(x)], alpha)
    if explained > _MIN_EXPLAINED_BY_MEANS:
        return (
            f"The residuals drift with {name}, which accounts for {explained:.0%} of their "
            "variance. The model misses a pattern."
        )
    midranks = (np.cumsum(counts) - counts / 2)[tie_group]
    return detect_trend(scores, midranks, name, alpha)


def detect_trend(values: Array, ranks: Array, name: str, alpha: float) -> str | None:
    """Test the correlation of `values` with `ranks`, which needs fewer rows than the F test."""
    if not np.ptp(values) or not np.ptp(ranks):
        return None
    correlation = np.corrcoef(values, ranks)[0, 1]
    critical_value = -ndtri(alpha / 2) / np.sqrt(len(values) - 1)
    if abs(correlation) < max(MIN_CORRELATION, critical_value):
        return None
    return (
        f"The data {'rise' if correlation > 0 else 'fall'} along {name}, against what the model "
        f"expects (correlation {correlation:.2f}). The model misses a trend."
    )


def detect_heteroscedasticity(scores: Array, x: Array, name: str, alpha: float) -> str | None:
    """Run the Brown-Forsythe test, which is robust to heavy tails, on bins of `x`."""
    bins = [scores[k] for k in bin_by_predictor(x)]
    deviations = [np.abs(values - np.median(values)) for values in bins]
    if _compute_explained_fraction(deviations, alpha) < _MIN_EXPLAINED_BY_SPREADS:
        return None
    sds = [values.std() for values in bins]
    return (
        f"The noise changes with {name}, from {min(sds):.2g} to {max(sds):.2g} times what the "
        "model expects. Weights, or a transformed y, may help."
    )


def detect_heavy_tails(scores: Array) -> str | None:
    """Run the Anscombe-Glynn test of kurtosis, one-sided."""
    excess_kurtosis = np.mean((scores - scores.mean()) ** 4) / scores.var() ** 2 - 3
    if len(scores) < _MIN_KURTOSIS_ROW_COUNT or excess_kurtosis < _MIN_EXCESS_KURTOSIS:
        return None
    from scipy import stats  # slow to import, and most data return above

    if stats.kurtosistest(scores, alternative="greater").pvalue > SIGNIFICANCE_LEVEL:
        return None
    return (
        f"The residuals have heavier tails than Normal noise: the largest is "
        f"{np.abs(scores).max():.1f} sds. A few rows may have a large influence on the fit."
    )


def compute_autocorrelation(values: np.ndarray) -> Array:
    """Compute the lag-1 autocorrelation along the last axis; 0 where all values are equal."""
    centred = values - values.mean(axis=-1, keepdims=True)
    squares = np.vecdot(centred, centred)
    return np.vecdot(centred[..., 1:], centred[..., :-1]) / np.where(squares, squares, 1)


def _compute_explained_fraction(bins: list[Array], alpha: float) -> float:
    """Compute the fraction of variance between `bins`, or 0 if the F test is not significant."""
    values = np.concatenate(bins)
    if len(bins) < 2 or not values.var():
        return 0.0
    within = sum(len(part) * part.var() for part in bins)
    fraction = 1 - within / (len(values) * values.var())
    # For Normal values, the fraction follows a Beta distribution.
    p_value = betaincc((len(bins) - 1) / 2, (len(values) - len(bins)) / 2, fraction)
    return float(fraction) if p_value < alpha else 0.0
