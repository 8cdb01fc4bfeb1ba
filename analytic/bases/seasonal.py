"""Seasons that follow the calendar's months, and seasons that drift."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..formatting import format_count
from ..inputs.arrays import Array
from ..inputs.dates import DAYS_PER_YEAR
from ..inputs.scalars import validate_finite
from ..inputs.types import DateLike, DurationLike
from ..scale_priors import ScalePrior
from .base import Basis, validate_coefficient_count
from .fourier import Fourier
from .stochastic import RandomWalk

_DAYS_PER_400_YEARS = 146_097  # after which the Gregorian calendar repeats


def count_months(days: Array) -> Array:
    """Convert days since 1970 to months since 1970, so that each month's start is an integer."""
    repeats, days = np.divmod(days, _DAYS_PER_400_YEARS)
    month = np.floor(days).astype("datetime64[D]").astype("datetime64[M]")
    start, end = (
        (month + np.timedelta64(k, "M")).astype("datetime64[D]").astype(int) for k in (0, 1)
    )
    return 4800 * repeats + month.astype(int) + (days - start) / (end - start)


@dataclass(frozen=True, repr=False)
class CalendarFourier(Fourier):
    """`Fourier` for dates, on a clock in which every month lasts 365.25/12 days.

    Monthly and quarterly dates then fall on the same phases in every year.

    Parameters
    ----------
    order, period, tau0, decay, cutoff, mean, column
        As for `Fourier`.
    offset : float, default 0
        The days from the start of a month to the dates in x: 14 for the 15th, −1 for the last day.

    Raises
    ------
    InputError
        As for `Fourier`, or if `offset` is not finite.
    """

    offset: float = field(default=0, kw_only=True)

    term_kind = "fourier"
    harmonic_series = Fourier.harmonic_series  # pyright: ignore[reportIncompatibleMethodOverride]
    describe_term = Fourier.describe_term

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(offset=validate_finite("offset", self.offset), _dated_setting="calendar months")

    def compute_phase(self, x: Array) -> Array:
        return super().compute_phase(count_months(np.ravel(x) - self.offset) * (DAYS_PER_YEAR / 12))


@dataclass(frozen=True, repr=False)
class SeasonalDrift(Basis):
    """The change in a season: each Fourier coefficient follows a random walk from 0 at `start`.

    Parameters
    ----------
    order, period
        As for `Fourier`.
    start, end, count
        As for `RandomWalk`.
    tau0 : float or ScalePrior, default 1
        Harmonic i changes with the sd `tau0` / i^`decay` from `start` to `end`.
    decay : float, default 0.5
    offset : float, optional
        If given, the phase follows the calendar's months, as in `CalendarFourier`.

    Raises
    ------
    InputError
        As for `Fourier` and `RandomWalk`.
    """

    order: int
    period: float | DurationLike
    start: float | DateLike
    end: float | DateLike
    count: int
    tau0: float | ScalePrior = 1.0  # pyright: ignore[reportIncompatibleVariableOverride]
    decay: float = 0.5
    offset: float | None = None

    term_kind = "stochastic"

    def __post_init__(self) -> None:
        super().__post_init__()
        season, walk = self._season, self._walk
        self._store(
            order=season.order,
            period=season.period,
            decay=season.decay,
            start=walk.start,
            end=walk.end,
            count=walk.count,
            _dated_setting=season._dated_setting or walk._dated_setting,
        )
        validate_coefficient_count(2 * season.order * walk.count)

    @cached_property
    def _season(self) -> Fourier:
        if self.offset is None:
            return Fourier(self.order, self.period, 1, self.decay)
        return CalendarFourier(self.order, self.period, 1, self.decay, offset=self.offset)

    @cached_property
    def _walk(self) -> RandomWalk:
        return RandomWalk(self.start, self.end, self.count, self.tau0)

    @property
    def label(self) -> str:
        return f"drift of period {self.period:.6g}"

    @property
    def cycle_period(self) -> float | None:
        return self._season.cycle_period

    def describe_term(self, size: int) -> str:
        return f"a drift in {format_count(self.order, 'harmonic')} of a season"

    def names(self, predictors: tuple[str, ...]) -> Sequence[str]:
        intervals = range(1, len(self._walk.names(predictors)) + 1)
        return [f"{name} drift {j}" for name in self._season.names(predictors) for j in intervals]

    def columns(self, x: Array) -> Array:
        season = self._season.columns(x) * self._season.prior_sds(2 * self.order)
        products = season.T[:, None] * self._walk.columns(x).T
        return products.reshape(products.shape[0] * products.shape[1], len(x)).T

    def compute_extra_variance(self, x: Array) -> Array:
        sds = self._season.prior_sds(2 * self.order)
        return self._walk.compute_extra_variance(x) * (sds @ sds / 2)  # as sin² + cos² = 1
