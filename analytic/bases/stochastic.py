"""Stochastic trends: white noise dW, passed through a filter with the impulse response g.

    f(u) = ∫ g(u − v) dW(v),    with u = (x − start)/(end − start).

Each coefficient is the standardized increment of W between two knots, so its column is the mean of
g over that interval. Outside the data, `compute_extra_variance` restores what the knots omit.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from ..errors import InputError
from ..inputs.arrays import Array
from ..inputs.dates import convert_date_to_days
from ..inputs.scalars import validate_finite, validate_integer, validate_positive
from ..inputs.types import DateLike
from ..scale_priors import ScalePrior
from .base import Basis, validate_coefficient_count

_KNOT_GROWTH = 1.25  # the ratio of successive intervals past `end`


@dataclass(frozen=True, repr=False)
class StochasticTrend(Basis):
    """A process on `count` equal intervals from `start` to `end`, and on widening ones after it.

    The later intervals cover as much again, so that `update` can follow new rows.
    """

    start: float | DateLike
    end: float | DateLike
    count: int
    tau0: float | ScalePrior = 1.0  # pyright: ignore[reportIncompatibleVariableOverride]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._record_dated_settings("start", "end")
        start = validate_finite("start", convert_date_to_days(self.start))
        end = validate_finite("end", convert_date_to_days(self.end))
        if not start < end:
            raise InputError(f"start must be less than end, got {start:g} and {end:g}")
        if np.ndim(self.tau0) or self.tau0 == math.inf:  # pyright: ignore[reportArgumentType]
            raise InputError(f"tau0 must be one finite number or a prior, got {self.tau0}")
        count = validate_coefficient_count(validate_integer("count", self.count, minimum=1))
        self._store(start=start, end=end, count=count)

    @abstractmethod
    def _integrate_response(self, lag: Array) -> Array:
        """Compute ∫ g from 0 to each `lag`."""

    @abstractmethod
    def _integrate_squared_response(self, lag: Array) -> Array:
        """Compute ∫ g² from 0 to each `lag`."""

    @cached_property
    def _knots(self) -> Array:
        later_count = math.ceil(
            math.log1p((_KNOT_GROWTH - 1) * self.count) / math.log(_KNOT_GROWTH)
        )
        later = np.cumsum(_KNOT_GROWTH ** np.arange(later_count))
        return np.append(np.arange(self.count + 1), self.count + later) / self.count

    def names(self, predictors: tuple[str, ...]) -> Sequence[str]:
        self._validate_one_predictor(predictors)
        return [f"{self.label} {j}" for j in range(1, len(self._knots))]

    def columns(self, x: Array) -> Array:
        return self._compute_increment_columns(self._standardize(x), self._knots)

    def compute_extra_variance(self, x: Array) -> Array:
        u = self._standardize(x)
        variance = self._integrate_squared_response(np.maximum(np.abs(u - 0.5) - 0.5, 0))
        later = self._compute_increment_columns(u[u > 1], self._knots[self.count :])
        variance[u > 1] -= np.vecdot(later, later)
        return variance.clip(0)

    def _standardize(self, x: Array) -> Array:
        start, end = cast(tuple[float, float], (self.start, self.end))
        return (np.ravel(x) - start) / (end - start)

    def _compute_increment_columns(self, u: Array, knots: Array) -> Array:
        columns = np.zeros((len(knots) - 1, len(u)))
        knots = knots[: np.searchsorted(knots, u.max(initial=0)) + 1]  # later columns are 0
        lags = u - knots[:, None]
        integrals = self._integrate_response(np.maximum(lags, 0, out=lags))
        reached = np.subtract(integrals[:-1], integrals[1:], out=columns[: len(knots) - 1])
        reached *= np.diff(knots)[:, None] ** -0.5
        return columns.T


@dataclass(frozen=True, repr=False)
class RandomWalk(StochasticTrend):
    """A level that wanders as Brownian motion, and is 0 at `start`.

    Parameters
    ----------
    start, end : float or date
        The range of the data. The variance keeps growing outside it.
    count : int
        The number of equal intervals in that range. The level is linear within each.
    tau0 : float or ScalePrior, default 1
        The sd of the change from `start` to `end`.

    Raises
    ------
    InputError
        If `start` is not below `end`, or `count` or `tau0` is not positive and finite.
    """

    term_kind = "stochastic"

    @property
    def label(self) -> str:
        return "level"

    def describe_term(self, size: int) -> str:
        return "a random-walk level"

    def _integrate_response(self, lag: Array) -> Array:
        return lag

    def _integrate_squared_response(self, lag: Array) -> Array:
        return lag


@dataclass(frozen=True, repr=False)
class DampedSlope(StochasticTrend):
    """The integral of a slope that wanders and reverts to 0: an Ornstein-Uhlenbeck process.

    Parameters
    ----------
    start, end, count
        As for `RandomWalk`.
    tau0 : float or ScalePrior, default 1
        The sd of the slope, times `end` − `start`.
    damping : float, default 5
        The slope's correlation falls by the factor exp(`damping`) from `start` to `end`.

    Raises
    ------
    InputError
        As for `RandomWalk`, or if `damping` is not positive.
    """

    damping: float = 5

    term_kind = "stochastic"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(damping=validate_positive("damping", self.damping))

    @property
    def label(self) -> str:
        return "slope"

    def describe_term(self, size: int) -> str:
        return "a damped stochastic slope"

    def names(self, predictors: tuple[str, ...]) -> Sequence[str]:
        return ["slope 0", *super().names(predictors)]

    def columns(self, x: Array) -> Array:
        u = self._standardize(x)
        initial = np.copysign(np.expm1(-self.damping * np.abs(u)), u) / self.damping
        return np.vstack([initial, super().columns(x).T]).T

    # With the damping a, the response is g(h) = √(2/a) (1 − e^{−ah}).

    def _integrate_response(self, lag: Array) -> Array:
        a = self.damping
        return math.sqrt(2 / a) * (lag + np.expm1(-a * lag) / a)

    def _integrate_squared_response(self, lag: Array) -> Array:
        a = self.damping
        return 2 / a * (lag + (2 * np.expm1(-a * lag) - np.expm1(-2 * a * lag) / 2) / a)
