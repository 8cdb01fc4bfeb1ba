"""The Monte Carlo standard error (MCSE) of a mean, and the degrees of freedom of that estimate.

In the discrete cosine transform (DCT) of a chain, coefficient 0 is the mean. The next low-frequency
coefficients are independent and have nearly its variance, whatever the autocorrelation and its
sign. So the mean square of ν of them is a spectral variance estimate with ν degrees of freedom,
and error/MCSE follows Student's t. A Normal reference would ignore that the effective sample size
(ESS) is an estimate, and give several times too many false alarms.

Many chains need only coefficient 0, the variation between their means, so they may be short.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import fdtrc

from ...analytic.inputs.arrays import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MIN_CHAIN_LENGTH = 20
MIN_MANY_CHAIN_COUNT = 32
# Coefficients are low-frequency until they hold this fraction of the variance. For an AR(1) chain,
# the squared MCSE is then at most 1.3% low.
_LOW_FREQUENCY_FRACTION = 1 / 8
_MAX_DCT_COEFFICIENT_COUNT = 200  # over all chains: t is then close to Normal
_MIN_DCT_COEFFICIENTS_PER_CHAIN = 16
_SUM_BLOCK_SIZE = 1 << 14


@dataclass(frozen=True)
class MonteCarloEstimate:
    """The means of several series. Each field has one entry per series."""

    mean: Array
    variance: Array  # of one draw
    ess: Array  # the number of independent draws that would give the same error
    dof: Array  # of the estimate of that error
    stationarity_p_value: Array  # of the chains, and their two halves, having one mean

    @property
    def mcse(self) -> Array:
        """The standard error of `mean`."""
        return np.sqrt(self.variance / self.ess)


class _SpectralVariance(NamedTuple):
    variance: Array  # n × the variance of the mean of n draws
    dof: Array
    stationarity_p_value: Array


@dataclass(frozen=True, eq=False)
class SamplingDesign:
    """How draws count toward a mean: their weights, and which of them are dependent copies."""

    weights: Array | None = None  # one per draw, chain by chain, with a mean of 1
    clusters: csr_array | None = None  # (cluster, draw): 1 where the draw is in the cluster

    def compute_mean(self, values: np.ndarray) -> Array:
        """Average `values` of shape (draw, series) over draws."""
        if self.weights is None:
            return np.einsum("np->p", values, dtype=np.float64) / len(values)
        return self.weights @ values / len(values)

    def estimate_mean(self, series: np.ndarray) -> MonteCarloEstimate:
        """Estimate the means of `series`, of shape (chain, draw, series) and of order 1.

        With weights w, the error of the mean m is that of the mean of w × (series − m). A cluster
        contributes the sum of those terms as one draw, at the index of its first member.
        """
        if self.weights is None and self.clusters is None:
            return estimate_mean_and_mcse(series)
        values = series.reshape(-1, series.shape[2])
        draw_count, mean = len(values), self.compute_mean(values)
        residuals = values - mean
        variance = self.compute_mean(residuals**2)
        if self.weights is not None:
            residuals *= self.weights[:, None]
        if self.clusters is None:
            terms = estimate_mean_and_mcse(residuals.reshape(series.shape))
        else:
            terms = estimate_mean_and_mcse((self.clusters @ residuals)[None])
        mcse = terms.mcse * len(self._cluster_weights) / draw_count
        # Antithetic pairs cancel in an odd function, up to rounding errors that must not be tested.
        with np.errstate(divide="ignore", invalid="ignore"):
            ess = np.where(variance > 0, np.fmin(variance / mcse**2, draw_count), draw_count)
        dof = 1 / (1 / terms.dof + 1 / self.weight_dof)
        return MonteCarloEstimate(mean, variance, ess, dof, terms.stationarity_p_value)

    @property
    def max_rare_event_ess(self) -> float:
        """The ESS for an event whose few draws would all have the largest weight."""
        return math.inf if self.weights is None else len(self.weights) / float(self.weights.max())

    @cached_property
    def _cluster_weights(self) -> Array:
        if self.clusters is None:
            return np.asarray(self.weights)
        return self.clusters.sum(axis=1) if self.weights is None else self.clusters @ self.weights

    @cached_property
    def weight_dof(self) -> float:
        """Satterthwaite's degrees of freedom: a few large weights dominate a variance estimate."""
        if self.weights is None and self.clusters is None:
            return math.inf
        squares = self._cluster_weights**2
        return float(squares.sum() ** 2 / (squares @ squares))


def estimate_mean_and_mcse(series: np.ndarray) -> MonteCarloEstimate:
    """Estimate the means of unweighted `series`, of shape (chain, draw, series) and of order 1."""
    chain_count, length, _ = series.shape
    draw_count = chain_count * length
    coefficients, mean = _compute_low_frequency_dct(series)
    is_boolean = series.dtype == bool
    squares = draw_count * mean if is_boolean else _sum_squares(series)
    variance = np.maximum(squares - draw_count * mean**2, 0) / (draw_count - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        if chain_count >= MIN_MANY_CHAIN_COUNT:
            spectral = _estimate_between_chains(coefficients)
        else:
            spectral = _estimate_within_chains(coefficients, draw_count * variance)
        # A constant series has no information about its autocorrelation.
        varies = (variance > 0) & (spectral.variance > 0)
        ess = np.where(varies, draw_count * variance / spectral.variance, draw_count)
    p_value = np.where(varies, np.nan_to_num(spectral.stationarity_p_value, nan=1), 1)
    return MonteCarloEstimate(mean, variance, ess, np.where(varies, spectral.dof, np.inf), p_value)


def _sum_squares(series: np.ndarray) -> Array:
    """Sum over chains and draws, in blocks that are short enough for single precision."""
    rows = series.reshape(-1, series.shape[2])
    blocks = np.split(rows, range(_SUM_BLOCK_SIZE, len(rows), _SUM_BLOCK_SIZE))
    return np.sum([np.einsum("np,np->p", block, block) for block in blocks], axis=0, dtype=float)


def _estimate_within_chains(coefficients: Array, sum_of_squares: Array) -> _SpectralVariance:
    """Pool the low-frequency coefficients of a few long chains."""
    chain_count, frequency_count, _ = coefficients.shape
    power = np.einsum("ckp,ckp->kp", coefficients, coefficients)
    cumulative = np.cumsum(power, axis=0)
    last = np.count_nonzero(cumulative < _LOW_FREQUENCY_FRACTION * sum_of_squares, axis=0)
    last = last.clip(2, frequency_count - 1)
    low_power = np.take_along_axis(cumulative, last[None], axis=0)[0]
    dof = chain_count * (last + 1) - 1  # coefficient 0 was centred

    # Chains that move together, as an ensemble's walkers may, have more power in their sum than
    # the sum of their powers. One ratio serves all series, since each alone gives a noisy one.
    frequency = np.arange(frequency_count)[:, None]
    weight = ((frequency > 0) & (frequency <= last)) / np.where(low_power > 0, low_power, np.inf)
    ratio = np.sum(weight * coefficients.sum(axis=0) ** 2) / np.sum(weight * power)
    inflation = float(np.fmax(ratio, 1))

    trend_dof = 2 * chain_count - 1
    f_ratio = (cumulative[1] / trend_dof) / ((low_power - cumulative[1]) / (dof - trend_dof))
    p_value = fdtrc(trend_dof, dof - trend_dof, f_ratio)
    return _SpectralVariance(inflation * low_power / dof, dof / inflation, p_value)


def _estimate_between_chains(coefficients: Array) -> _SpectralVariance:
    """Use the means of many chains. Coefficient 1 tests for a trend that they have in common."""
    chain_count, frequency_count, series_count = coefficients.shape
    power = np.einsum("ckp,ckp->kp", coefficients, coefficients)
    ratios = np.where(power > 0, coefficients.sum(axis=0) ** 2 / power, 1)
    inflation = max(float(ratios[2:].mean()), 1)
    dof = 1 / (inflation / (chain_count - 1) + (1 - 1 / inflation) ** 2 / (frequency_count - 2))
    p_value = fdtrc(1, dof, ratios[1] / inflation)
    variance = inflation * power[0] / (chain_count - 1)
    return _SpectralVariance(variance, np.full(series_count, dof), p_value)


def _compute_low_frequency_dct(series: np.ndarray) -> tuple[Array, Array]:
    """Return coefficients about the mean, of shape (chain, frequency, series), and that mean."""
    chain_count, length, series_count = series.shape
    count = max(_MAX_DCT_COEFFICIENT_COUNT // chain_count, _MIN_DCT_COEFFICIENTS_PER_CHAIN)
    if chain_count < MIN_MANY_CHAIN_COUNT:
        count = min(count, length // 4)
    # Low frequencies barely differ between adjacent draws, so summing blocks first saves most work.
    block_size = max(length // (4 * count), 1)
    block_count = length // block_size
    blocked_length = block_count * block_size
    blocks = series[:, :blocked_length].reshape(chain_count, block_count, block_size, series_count)
    sums = (np.ones(block_size, np.promote_types(series.dtype, "f4")) @ blocks).astype(float)
    total = sums.sum(axis=(0, 1)) + series[:, blocked_length:].sum(axis=(0, 1))
    coefficients = _build_dct_matrix(count, block_count) @ sums / math.sqrt(block_size)
    coefficients[:, 0] -= coefficients[:, 0].mean(axis=0)
    return coefficients, total / (chain_count * length)


@lru_cache(maxsize=8)
def _build_dct_matrix(row_count: int, length: int) -> Array:
    """Return the orthonormal rows cos(πk(t + ½)/length), for k below `row_count`."""
    rows = np.cos(np.outer(np.arange(row_count), np.arange(length) + 0.5) * (math.pi / length))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def compute_split_r_hat(series: Array, variance: Array) -> Array:
    """Return √(total variance/variance within half-chains), given each series' `variance`."""
    chain_count, length, _ = series.shape
    half = length // 2
    means = np.concatenate([series[:, :half].mean(axis=1), series[:, -half:].mean(axis=1)])
    draw_count = chain_count * length
    within = (variance * (draw_count - 1) / draw_count - means.var(axis=0)) * half / (half - 1)
    between = means.var(axis=0, ddof=1)
    return np.sqrt((half - 1) / half + between / np.maximum(within, 1e-300))
