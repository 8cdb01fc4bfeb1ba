"""Marginal distributions: mixtures of Normals for Gaussian parameters, and tables for the rest."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

from ..inputs.arrays import Array
from .forms import Indices

_LOG_SD_BIN_WIDTH = 0.1
_MIN_MEAN_BIN_WIDTH = 0.03  # in the parameter's spread
_NEGLIGIBLE_WEIGHT = 1e-14
_MAX_TABLE_ERROR = 1e-3  # in a Normal score
_MAX_SCORE = 6.0
_MIN_TAIL_NODE_COUNT = 12


@dataclass(frozen=True, eq=False)
class NormalMixtures:
    """One mixture of Normals per parameter. Parameter j owns components `starts[j]` onward."""

    weights: Array
    means: Array
    sds: Array
    starts: Indices

    @classmethod
    def from_nodes(cls, weights: Array, means: Array, variances: Array) -> Self:
        """Build the mixtures from moments of shape (nodes, parameters).

        Components of nearly equal mean and sd are merged, keeping their first two moments, so
        that thousands of nodes shrink to tens.
        """
        is_kept = weights > _NEGLIGIBLE_WEIGHT
        weights, means, variances = weights[is_kept], means[is_kept], variances[is_kept]
        center = means[np.argmax(weights)]
        deviations, log_sds = means - center, np.log(variances.clip(1e-300)) / 2
        typical_sd = np.exp(weights @ log_sds)
        spread = typical_sd + np.square(weights @ np.sqrt(np.abs(deviations)))
        width = np.maximum(typical_sd / (3 * spread), _MIN_MEAN_BIN_WIDTH)
        mean_bins = np.rint(np.arcsinh(deviations / spread) / width).clip(-2047, 2047) + 2048
        relative = (log_sds - np.log(spread)).clip(-6, 300) + 6
        bins = (mean_bins * 4096 + np.rint(relative / _LOG_SD_BIN_WIDTH)).astype(np.int64)
        keys = (bins + (np.arange(len(center)) << 24)).T.ravel()
        keys, labels = np.unique(keys, return_inverse=True)
        total, first, second = (
            np.bincount(labels, (weights[:, None] * values).T.ravel())
            for values in (np.ones(means.shape), deviations, deviations**2 + variances)
        )
        shift = first / total
        sds = np.sqrt((second / total - shift**2).clip(1e-300))
        starts = np.searchsorted(keys >> 24, np.arange(len(center)))
        return cls(total / weights.sum(), center[keys >> 24] + shift, sds, starts)

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        """Join the parameters of several."""
        offsets = np.cumsum([0, *(len(part.weights) for part in parts)])
        return cls(
            np.concatenate([part.weights for part in parts]),
            np.concatenate([part.means for part in parts]),
            np.concatenate([part.sds for part in parts]),
            np.concatenate(
                [part.starts + offset for part, offset in zip(parts, offsets, strict=False)]
            ),
        )

    def compute_quantiles(self, probability: float) -> Array:
        """Compute each parameter's quantile, by Newton's method inside a shrinking bracket."""
        sign, target = (1, probability) if probability <= 0.5 else (-1, 1 - probability)
        means, counts = sign * self.means, np.diff(self.starts, append=len(self.means))
        own = means + ndtri(target) * self.sds
        lower, upper = np.minimum.reduceat(own, self.starts), np.maximum.reduceat(own, self.starts)
        x = np.add.reduceat(self.weights * own, self.starts).clip(lower, upper)
        for _ in range(200):
            with np.errstate(all="ignore"):
                z = (np.repeat(x, counts) - means) / self.sds
                excess = np.add.reduceat(self.weights * ndtr(z), self.starts) - target
                pdf = np.add.reduceat(self.weights * np.exp(-(z**2) / 2) / self.sds, self.starts)
                newton = x - excess * math.sqrt(math.tau) / pdf
            is_done = (np.abs(excess) < 1e-9 * target) | (upper - lower <= 4 * np.spacing(abs(x)))
            if is_done.all():
                break
            lower, upper = np.where(excess < 0, x, lower), np.where(excess < 0, upper, x)
            inside = np.where((lower < newton) & (newton < upper), newton, (lower + upper) / 2)
            x = np.where(is_done, x, inside)
        return sign * x

    def tabulate(self, index: int) -> ScoreTable:
        """Tabulate one parameter, subdividing wherever linear interpolation is not accurate."""
        own = slice(*np.append(self.starts, len(self.means))[index : index + 2])
        weights, means, sds = self.weights[own], self.means[own], self.sds[own]

        def compute_scores(x: Array) -> Array:
            z = (x[:, None] - means) / sds
            lower, upper = ndtr(z) @ weights, ndtr(-z) @ weights
            return np.where(lower < upper, ndtri(lower), -ndtri(upper)).clip(-38, 38)

        largest = np.argmax(weights)
        extent = np.arcsinh((np.abs(means - means[largest]) + 7 * sds).max() / sds[largest])
        knots = means[largest] + sds[largest] * np.sinh(np.linspace(-extent, extent, 15))
        knots = np.unique(np.append(knots, means[np.argmax(weights / sds)]))
        scores, is_open = compute_scores(knots), np.ones(len(knots) - 1, bool)
        for _ in range(24):
            is_open &= (scores[1:] > -_MAX_SCORE - 1) & (scores[:-1] < _MAX_SCORE + 1)
            if not len(left := np.flatnonzero(is_open)):
                break
            # Two points are tested, because a chord crosses the curve once at an inflection.
            thirds = np.array([1, 2]) / 3
            inner = knots[left, None] + np.diff(knots)[left, None] * thirds
            chords = scores[left, None] + np.diff(scores)[left, None] * thirds
            exact = compute_scores(inner.ravel()).reshape(inner.shape)
            error = (np.abs(exact - chords) / (1 + exact**2)).max(axis=1)
            is_open[left] = (error > _MAX_TABLE_ERROR) | (np.diff(scores)[left] > 1.5)
            positions = np.repeat(left + 1, 2)
            is_open = np.insert(is_open, positions, is_open[positions - 1])
            knots = np.insert(knots, positions, inner.ravel())
            scores = np.insert(scores, positions, exact.ravel())
        is_kept = (np.abs(scores) < 38) & (np.diff(scores, prepend=-np.inf) > 0)
        return ScoreTable(knots[is_kept], scores[is_kept])


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """Φ⁻¹(F(x)) at increasing knots, on a scale on which the support is the whole real line.

    Beyond the knots the tails are exponential on that scale.
    """

    knots: Array
    scores: Array
    lower: float = -math.inf
    upper: float = math.inf

    @classmethod
    def from_sample(cls, values: Array, weights: Array, lower: float, upper: float) -> Self:
        """Tabulate a weighted sample's distribution function."""
        order = np.argsort(values)
        weights = weights[order] / weights.sum()
        unbounded = cls(values, values, lower, upper)._remove_bounds(values[order])
        below = np.cumsum(weights) - weights / 2
        above = np.cumsum(weights[::-1])[::-1] - weights / 2
        scores = np.where(below < above, ndtri(below), -ndtri(above))
        inner = slice(_MIN_TAIL_NODE_COUNT, -_MIN_TAIL_NODE_COUNT)
        is_finite = np.isfinite(unbounded[inner])
        unbounded, scores = unbounded[inner][is_finite], scores[inner][is_finite]
        # Knots that are even in rank as well as in score keep the gap between two modes.
        by_score = np.searchsorted(scores, np.arange(-_MAX_SCORE, _MAX_SCORE, 0.05))
        gaps = np.argsort(-np.diff(unbounded))[:8]
        chosen = np.r_[by_score, gaps, gaps + 1, np.linspace(0, len(scores) - 1, 65).astype(int)]
        chosen = np.unique(chosen.clip(max=len(scores) - 1))
        is_rising = (np.diff(unbounded[chosen], prepend=-np.inf) > 0) & (
            np.diff(scores[chosen], prepend=-np.inf) > 0
        )
        return cls(unbounded[chosen[is_rising]], scores[chosen[is_rising]], lower, upper)

    def to_scores(self, values: Array) -> Array:
        """Compute Φ⁻¹(F(values)), which is infinite at a bound and beyond."""
        x = self._remove_bounds(values)
        scores = np.array(np.interp(x, self.knots, self.scores))
        for sign, end, rate in self._tails:
            if (is_beyond := sign * x > sign * self.knots[end]).any():
                fall = rate * np.abs(x[is_beyond] - self.knots[end])
                scores[is_beyond] = -sign * ndtri_exp(log_ndtr(-sign * self.scores[end]) - fall)
        return scores

    def to_values(self, scores: Array) -> Array:
        """Invert `to_scores`."""
        x = np.interp(scores, self.scores, self.knots)
        for sign, end, rate in self._tails:
            fall = log_ndtr(-sign * self.scores[end]) - log_ndtr(-sign * scores)
            x = x + sign * np.maximum(fall, 0) / rate
        with np.errstate(over="ignore"):
            if math.isfinite(self.lower) and math.isfinite(self.upper):
                return self.lower + (self.upper - self.lower) / (1 + np.exp(-x))
            if math.isfinite(self.lower):
                return self.lower + np.exp(x)
            return self.upper - np.exp(-x) if math.isfinite(self.upper) else x

    @cached_property
    def _tails(self) -> list[tuple[int, int, float]]:
        """Each tail's direction, last knot and rate of decay."""
        tails = []
        for sign, end in (-1, 0), (1, -1):
            inner_score = self.scores[end] - sign * 0.5
            distance = abs(self.knots[end] - np.interp(inner_score, self.scores, self.knots))
            fall = log_ndtr(-sign * inner_score) - log_ndtr(-sign * self.scores[end])
            tails.append((sign, end, float(fall / max(distance, 1e-300))))
        return tails

    @np.errstate(divide="ignore")
    def _remove_bounds(self, values: Array) -> Array:
        if not (math.isfinite(self.lower) or math.isfinite(self.upper)):
            return np.asarray(values)
        values = np.clip(values, self.lower, self.upper)
        from_lower = np.log(values - self.lower) if math.isfinite(self.lower) else 0
        from_upper = np.log(self.upper - values) if math.isfinite(self.upper) else 0
        return np.asarray(from_lower - from_upper)
