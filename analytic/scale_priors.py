"""Priors on a scale: the noise sd `sigma`, or the prior sd `tau0` of a basis."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erfinv, ndtri

from .errors import InputError
from .frozen_config import FrozenConfig
from .inputs.arrays import Array
from .inputs.scalars import MAX_SCALE, MIN_SCALE, validate_finite, validate_positive
from .posterior import Distribution


class ScalePrior(FrozenConfig, ABC):
    """A proper prior on a positive scale, which a fit integrates out numerically."""

    @abstractmethod
    def log_pdf(self, value: ArrayLike) -> Array:
        """Evaluate the normalized log density at each positive `value`."""

    @abstractmethod
    def ppf(self, q: ArrayLike) -> Array:
        """Evaluate the quantile function at each probability `q`."""

    @abstractmethod
    def describe(self) -> str:
        """Format the distribution, with its parameters to four digits."""

    @abstractmethod
    def to_scipy(self) -> Distribution:
        """Create the same distribution as a frozen SciPy one."""

    @property
    def median(self) -> float:
        """The 0.5 quantile."""
        return float(self.ppf(0.5))

    def draw(self, rng: np.random.Generator, size: int | None = None) -> Array:
        """Draw `size` values, or one number."""
        return self.ppf(rng.random(size))


@dataclass(frozen=True, repr=False)
class HalfNormal(ScalePrior):
    """The absolute value of N(0, sd `scale`).

    Parameters
    ----------
    scale : float

    Raises
    ------
    InputError
        If `scale` is not positive and finite.
    """

    scale: float

    def __post_init__(self) -> None:
        self._store(scale=validate_positive("scale", self.scale))

    def log_pdf(self, value: ArrayLike) -> Array:
        z = np.divide(value, self.scale)
        return math.log(math.sqrt(2 / math.pi) / self.scale) - z**2 / 2

    def ppf(self, q: ArrayLike) -> Array:
        return self.scale * math.sqrt(2) * erfinv(q)

    def to_scipy(self) -> Distribution:
        from scipy import stats

        return stats.halfnorm(scale=self.scale)

    def describe(self) -> str:
        return f"HalfNormal({self.scale:.4g})"


@dataclass(frozen=True, repr=False)
class HalfCauchy(ScalePrior):
    """The absolute value of a Cauchy variable. Its median is `scale`, and it has no mean.

    Parameters
    ----------
    scale : float

    Raises
    ------
    InputError
        If `scale` is not positive and finite.
    """

    scale: float

    def __post_init__(self) -> None:
        self._store(scale=validate_positive("scale", self.scale))

    def log_pdf(self, value: ArrayLike) -> Array:
        z = np.divide(value, self.scale)
        return math.log(2 / math.pi / self.scale) - 2 * np.log(np.hypot(1, z))

    def ppf(self, q: ArrayLike) -> Array:
        return self.scale * np.tan(np.multiply(q, math.pi / 2))

    def to_scipy(self) -> Distribution:
        from scipy import stats

        return stats.halfcauchy(scale=self.scale)

    def describe(self) -> str:
        return f"HalfCauchy({self.scale:.4g})"


@dataclass(frozen=True, repr=False)
class LogNormal(ScalePrior):
    """A scale whose logarithm is N(`mu`, sd `sigma`). Its median is exp(`mu`).

    Parameters
    ----------
    mu, sigma : float

    Raises
    ------
    InputError
        If `sigma` is not positive and finite, or exp(`mu`) is not between 1e-70 and 1e70.
    """

    mu: float
    sigma: float

    def __post_init__(self) -> None:
        self._store(mu=validate_finite("mu", self.mu), sigma=validate_positive("sigma", self.sigma))
        if not math.log(MIN_SCALE) <= self.mu <= math.log(MAX_SCALE):
            raise InputError(
                f"mu is the logarithm of a scale between {MIN_SCALE} and {MAX_SCALE}, "
                f"got {self.mu:g}"
            )

    def log_pdf(self, value: ArrayLike) -> Array:
        log_value = np.log(value)
        z = (log_value - self.mu) / self.sigma
        return -math.log(math.sqrt(math.tau) * self.sigma) - log_value - z**2 / 2

    def ppf(self, q: ArrayLike) -> Array:
        return np.exp(self.mu + self.sigma * ndtri(q))

    def to_scipy(self) -> Distribution:
        from scipy import stats

        return stats.lognorm(self.sigma, scale=math.exp(self.mu))

    def describe(self) -> str:
        return f"LogNormal({self.mu:.4g}, {self.sigma:.4g})"
