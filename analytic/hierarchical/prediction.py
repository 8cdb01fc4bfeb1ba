"""Predictions that are mixtures of Normals over the nodes θ."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..inputs.arrays import Array
from ..integration import NormalMixtures
from ..posterior import compute_tail_probabilities
from ..prediction import Prediction
from ..predictive_distributions import MixtureDistribution
from .curves import ConditionalCurves

_MAX_CACHED_ENTRY_COUNT = 2**24  # nodes × rows; above it, each result is a pass over x


class _Block(NamedTuple):
    """The moments given θ of some rows, each of shape (nodes, rows)."""

    means: Array
    variances: Array  # of f
    noise: Array  # σ²/w
    has_variance: np.ndarray  # shape (rows,): whether the mixture's variance of f exists


class MixturePrediction(Prediction):
    """Given θ, f(x) is Normal, and a new y of weight w adds the variance σ²/w.

    Parameters
    ----------
    curves : ConditionalCurves
    x : ndarray, shape (N, …)
        Encoded as `Rows.x` is.
    weights : ndarray of shape (N,), or float, default 1
    span : slice, optional
        The coefficients of one component. By default, all.
    shape : tuple of int, optional
        The shape of each result, by default (N,).
    """

    def __init__(
        self,
        curves: ConditionalCurves,
        x: Array,
        weights: Array | float = 1.0,
        span: slice | None = None,
        shape: tuple[int, ...] = (-1,),
    ) -> None:
        self._curves, self._x, self._span, self._shape = curves, np.array(x), span, shape
        self._weights = np.array(np.broadcast_to(weights, len(x)))
        if span is None:  # an invalid x should raise in `predict`, but components stay lazy
            _ = self._moments

    @cached_property
    def _cached_blocks(self) -> list[_Block] | None:
        is_small = len(self._x) * len(self._curves.nodes) <= _MAX_CACHED_ENTRY_COUNT
        return list(self._compute_blocks()) if is_small else None

    @cached_property
    def _moments(self) -> list[Array]:
        moments = [np.empty((3, 0)), *map(self._compute_moments, self._iter_blocks())]
        return list(map(self._reshape, np.hstack(moments)))

    @cached_property
    def median(self) -> Array:  # pyright: ignore[reportIncompatibleMethodOverride]
        return self._compute_quantiles(0.5, lambda block: block.variances + block.noise)

    @property
    def mean(self) -> Array:
        return self._moments[0]

    @property
    def sd(self) -> Array:
        return self._moments[1]

    @property
    def sd_y(self) -> Array:
        return self._moments[2]

    def interval(self, prob: float = 0.95) -> tuple[Array, Array]:
        return self._compute_interval(prob, lambda block: block.variances)

    def interval_y(self, prob: float = 0.95) -> tuple[Array, Array]:
        return self._compute_interval(prob, lambda block: block.variances + block.noise)

    @property
    def distribution_y(self) -> MixtureDistribution:
        blocks, shape = list(self._iter_blocks()), (*np.shape(self.mean), -1)
        means = np.hstack([block.means for block in blocks]).T.reshape(shape)
        sds = np.sqrt(np.hstack([block.variances + block.noise for block in blocks])).T
        return MixtureDistribution(
            self.mean, self.sd_y, self._curves.weights, means, sds.reshape(shape)
        )

    def _iter_blocks(self) -> Iterable[_Block]:
        return self._compute_blocks() if self._cached_blocks is None else self._cached_blocks

    def _compute_blocks(self) -> Iterator[_Block]:
        curves = self._curves
        fit, sigma = curves.fit, curves.scales.sigma
        # An unknown scale without a variance passes that on to whatever its prior variance enters.
        hyperparameters = fit.parameterization.hyperparameters
        is_heavy = curves.is_heavy_tailed
        is_sigma_heavy = "sigma" in hyperparameters.priors and is_heavy[-1]
        for rows, means, variances in curves.iter_moments(self._x, self._span):
            extra = curves.compute_extra_variance(self._x[rows], self._span)
            has_variance = ~(is_sigma_heavy | (is_heavy.any() & extra.any(axis=0)))
            with np.errstate(divide="ignore"):
                noise = np.outer(sigma**2, 1 / self._weights[rows])
            yield _Block(means, variances + extra, noise, has_variance)

    def _compute_moments(self, block: _Block) -> Array:
        weights = self._curves.weights
        mean = weights @ block.means
        variance = weights @ (block.variances + (block.means - mean) ** 2)
        variance[~block.has_variance] = np.inf
        return np.array([mean, np.sqrt(variance), np.sqrt(variance + weights @ block.noise)])

    def _compute_interval(
        self, prob: float, get_variances: Callable[[_Block], Array]
    ) -> tuple[Array, Array]:
        lower, upper = compute_tail_probabilities(prob)
        return tuple(self._compute_quantiles(q, get_variances) for q in (lower, upper))  # pyright: ignore[reportReturnType]

    def _compute_quantiles(self, q: float, get_variances: Callable[[_Block], Array]) -> Array:
        weights, parts = self._curves.weights, [np.empty(0)]
        for block in self._iter_blocks():
            variances, count = get_variances(block), block.means.shape[1]
            is_unbounded = np.isinf(variances[0])  # a new observation of weight 0
            sds = np.sqrt(np.where(is_unbounded, block.variances, variances).clip(1e-300))
            starts = len(weights) * np.arange(count)
            mixtures = NormalMixtures(
                np.tile(weights, count), block.means.T.ravel(), sds.T.ravel(), starts
            )
            parts.append(mixtures.compute_quantiles(q))
            if q != 0.5:
                parts[-1][is_unbounded] = np.inf if q > 0.5 else -np.inf
        return self._reshape(np.concatenate(parts))

    def _reshape(self, values: Array) -> Array:
        return values.reshape(self._shape)[()]
