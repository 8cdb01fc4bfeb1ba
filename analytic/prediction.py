"""The posterior of the curve f, and of a new observation, at chosen x."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .formatting import TableReprMixin, TextTable, format_number
from .inputs.arrays import Array
from .noise import NoisePosterior
from .posterior import Distribution
from .predictive_distributions import ExponentiatedDistribution

_MAX_PRINTED_ROW_COUNT = 20
_ONE_SD_PROBABILITY = math.erf(math.sqrt(0.5))


class Prediction(TableReprMixin, ABC):
    """The result of `predict`. Every array has shape (N,): one value per x, in the order given."""

    @property
    @abstractmethod
    def median(self) -> Array:
        """The point forecast, which exists even where the mean does not."""

    @property
    def location(self) -> Array:
        """The same as `median`."""
        return self.median

    @property
    @abstractmethod
    def mean(self) -> Array:
        """The mean of a new observation. Except in a model of log y, it is also that of f."""

    @property
    @abstractmethod
    def sd(self) -> Array:
        """The sd of f."""

    @property
    @abstractmethod
    def sd_y(self) -> Array:
        """The sd of a new observation."""

    @abstractmethod
    def interval(self, prob: float = 0.95) -> tuple[Array, Array]:
        """Compute the equal-tailed interval (lower, upper) that holds f with probability `prob`."""

    @abstractmethod
    def interval_y(self, prob: float = 0.95) -> tuple[Array, Array]:
        """Compute the same interval for a new observation."""

    @property
    @abstractmethod
    def distribution_y(self) -> Distribution:
        """A new observation, with the methods of a frozen SciPy distribution."""

    def as_table(self) -> TextTable:
        """Tabulate the moments at the first 20 points."""
        columns = np.atleast_1d(self.mean, self.sd, self.sd_y)
        rows = [
            [str(k), format_number(mean, sd), format_number(sd), format_number(sd_y)]
            for k, mean, sd, sd_y in zip(range(_MAX_PRINTED_ROW_COUNT), *columns, strict=False)
        ]
        count = len(columns[0])
        suffix = f", the first {len(rows)}" if count > len(rows) else ""
        caption = f"Prediction at {count:,} point(s){suffix}"
        return TextTable(caption, ["", "mean", "sd of f", "sd of y"], rows)


@dataclass(frozen=True, eq=False, repr=False)
class ConjugatePrediction(Prediction):
    """f(x) ~ N(center, σ² unit_variance) given σ. A new y of weight w adds the variance σ²/w."""

    center: Array
    unit_variance: Array
    noise: NoisePosterior
    weights: Array | float = 1.0

    @property
    def median(self) -> Array:
        return self.center

    @property
    def mean(self) -> Array:
        return self.noise.compute_mean(self.center)

    @property
    def sd(self) -> Array:
        return self.noise.compute_sd(np.sqrt(self.unit_variance))

    @property
    def sd_y(self) -> Array:
        return self.noise.compute_sd(self._unit_sd_y)

    def interval(self, prob: float = 0.95) -> tuple[Array, Array]:
        return self.noise.compute_interval(self.center, np.sqrt(self.unit_variance), prob)

    def interval_y(self, prob: float = 0.95) -> tuple[Array, Array]:
        return self.noise.compute_interval(self.center, self._unit_sd_y, prob)

    @property
    def distribution_y(self) -> Distribution:
        return self.noise.distribution(self.center, self._unit_sd_y)

    @property
    def _unit_sd_y(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.sqrt(self.unit_variance + np.divide(1, self.weights))


@dataclass(frozen=True, eq=False, repr=False)
class LogPrediction(Prediction):
    """The prediction of y, given `log_prediction`, that of log y. Its curve is exp f.

    The median and the intervals are exact. With an unknown scale, log y has tails so heavy that y
    has no mean. `mean`, `sd` and `sd_y` are therefore those of the log-normal distribution with
    the same median and the same width of the central 68% of log y. They are exact if every scale
    is known.
    """

    log_prediction: Prediction

    @property
    @np.errstate(over="ignore")
    def median(self) -> Array:
        return np.exp(self.log_prediction.median)

    @property
    def mean(self) -> Array:
        return self._moments_y[0]

    @property
    def sd(self) -> Array:
        return self._compute_moments(*self.log_prediction.interval(_ONE_SD_PROBABILITY))[1]

    @property
    def sd_y(self) -> Array:
        return self._moments_y[1]

    @np.errstate(over="ignore")
    def interval(self, prob: float = 0.95) -> tuple[Array, Array]:
        lower, upper = self.log_prediction.interval(prob)
        return np.exp(lower), np.exp(upper)

    @np.errstate(over="ignore")
    def interval_y(self, prob: float = 0.95) -> tuple[Array, Array]:
        lower, upper = self.log_prediction.interval_y(prob)
        return np.exp(lower), np.exp(upper)

    @property
    def distribution_y(self) -> Distribution:
        return ExponentiatedDistribution(self.mean, self.sd_y, self.log_prediction.distribution_y)

    @cached_property
    def _moments_y(self) -> tuple[Array, Array]:
        return self._compute_moments(*self.log_prediction.interval_y(_ONE_SD_PROBABILITY))

    @np.errstate(over="ignore")
    def _compute_moments(self, lower: Array, upper: Array) -> tuple[Array, Array]:
        variance = ((upper - lower) / 2) ** 2
        mean = np.exp(self.log_prediction.median + variance / 2)
        return mean, mean * np.sqrt(np.expm1(variance))
