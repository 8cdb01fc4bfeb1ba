"""Distributions of new observations that SciPy lacks, with the methods of a frozen one."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, ndtr, ndtri

from .inputs.arrays import Array
from .inputs.scalars import Seed, create_rng
from .posterior import Distribution, compute_tail_probabilities


@dataclass(frozen=True, eq=False, repr=False)
class PredictiveMarginals(ABC):
    """N independent distributions. Arguments broadcast against the shape (N,), as in SciPy."""

    _mean: Array
    _sd: Array

    @abstractmethod
    def logpdf(self, y: ArrayLike) -> Array:
        """Evaluate the log density."""

    @abstractmethod
    def cdf(self, y: ArrayLike) -> Array:
        """Evaluate P(Y ≤ y)."""

    @abstractmethod
    def sf(self, y: ArrayLike) -> Array:
        """Evaluate P(Y > y)."""

    @abstractmethod
    def ppf(self, q: ArrayLike) -> Array:
        """Evaluate the quantile function."""

    def pdf(self, y: ArrayLike) -> Array:
        """Evaluate the density."""
        return np.exp(self.logpdf(y))

    def mean(self) -> Array:
        """Return the prediction's `mean`."""
        return self._mean

    def std(self) -> Array:
        """Return the prediction's `sd_y`."""
        return self._sd

    def median(self) -> Array:
        """Compute the 0.5 quantile."""
        return self.ppf(0.5)

    def interval(self, confidence: float) -> tuple[Array, Array]:
        """Compute the equal-tailed interval of probability `confidence`."""
        lower, upper = compute_tail_probabilities(confidence)
        return self.ppf(lower), self.ppf(upper)

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Seed = None) -> Array:
        """Draw values of shape `size`, by default (N,)."""
        return self.ppf(create_rng(random_state).random(size or np.shape(self._mean)))


@dataclass(frozen=True, eq=False, repr=False)
class MixtureDistribution(PredictiveMarginals):
    """Mixtures of Normals, with `weights` of shape (G,), and `means` and `sds` of shape (N, G)."""

    weights: Array
    means: Array
    sds: Array

    def _standardize(self, y: ArrayLike) -> Array:
        return (np.asarray(y, dtype=np.float64)[..., None] - self.means) / self.sds

    def logpdf(self, y: ArrayLike) -> Array:
        log_pdfs = -(self._standardize(y) ** 2 + math.log(math.tau)) / 2 - np.log(self.sds)
        return np.asarray(logsumexp(log_pdfs, axis=-1, b=self.weights))[()]

    def cdf(self, y: ArrayLike) -> Array:
        return ndtr(self._standardize(y)) @ self.weights

    def sf(self, y: ArrayLike) -> Array:
        return ndtr(-self._standardize(y)) @ self.weights

    def ppf(self, q: ArrayLike) -> Array:
        q = np.asarray(q, dtype=np.float64)
        quantiles = self.means + ndtri(q)[..., None] * self.sds
        lower, upper = quantiles.min(axis=-1), quantiles.max(axis=-1)
        for _ in range(64):  # bisection
            is_below = self.cdf(middle := (lower + upper) / 2) < q
            lower, upper = np.where(is_below, middle, lower), np.where(is_below, upper, middle)
        return ((lower + upper) / 2)[()]


@dataclass(frozen=True, eq=False, repr=False)
class ExponentiatedDistribution(PredictiveMarginals):
    """The distribution of y, given that of log y."""

    log_distribution: Distribution

    def logpdf(self, y: ArrayLike) -> Array:
        is_positive = np.greater(y, 0)
        log_y = np.log(np.where(is_positive, y, 1))
        return np.where(is_positive, self.log_distribution.logpdf(log_y) - log_y, -math.inf)[()]  # pyright: ignore[reportAttributeAccessIssue]

    @np.errstate(divide="ignore")
    def cdf(self, y: ArrayLike) -> Array:
        return self.log_distribution.cdf(np.log(np.maximum(y, 0)))

    @np.errstate(divide="ignore")
    def sf(self, y: ArrayLike) -> Array:
        return self.log_distribution.sf(np.log(np.maximum(y, 0)))

    @np.errstate(over="ignore")
    def ppf(self, q: ArrayLike) -> Array:
        return np.exp(self.log_distribution.ppf(q))
