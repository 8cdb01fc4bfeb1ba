"""The public period search, in the units of x and y."""

from dataclasses import dataclass, field

import numpy as np
from numpy.polynomial import Polynomial

from ..errors import InputError
from ..formatting import TableReprMixin, TextTable, format_number
from ..inputs.arrays import Array, to_numeric_array
from ..inputs.types import ColumnLike, DurationLike, PredictorsLike
from ..numerics.threads import single_blas_thread
from .background import SIGNIFICANCE_LEVEL
from .cycle_search import CycleSearch
from .frequency_range import compute_nyquist_frequency, compute_search_range
from .standardized_series import StandardizedSeries, check_series

_MIN_ROW_COUNT = 5


@dataclass(frozen=True)
class Peak:
    """A peak of the periodogram: its `period`, and its `power` as a fraction of the variance."""

    period: float
    power: float


@dataclass(frozen=True, eq=False, repr=False)
class PeriodSearch(TableReprMixin):
    """The result of `search_period`.

    Attributes
    ----------
    period : float
        The best period, in the units of x (days for dates).
    false_alarm : float
        The probability that a series with no cycle gives such a period anywhere in the range.
    harmonics : int
        The number of harmonics in the cycle's shape.
    peaks : tuple of Peak
        Up to five peaks of `power`, the chosen one first.
    notes : tuple of str
        The decisions of the search, as sentences.
    frequency, power : ndarray, shape (F,)
        The fraction of the detrended variance that one sinusoid explains at each frequency.
    """

    period: float
    false_alarm: float
    harmonics: int
    peaks: tuple[Peak, ...]
    notes: tuple[str, ...]
    frequency: Array
    power: Array
    _trend: Polynomial = field(repr=False)

    @property
    def significant(self) -> bool:
        """Whether `false_alarm` is at most 0.01."""
        return self.false_alarm <= SIGNIFICANCE_LEVEL

    def trend(self, x: PredictorsLike) -> Array:
        """Return the removed trend, with its level, at `x` of shape (M,), or else zeros."""
        return np.asarray(
            self._trend(to_numeric_array("x", x, dates=True).astype(np.float64).ravel())
        )

    def as_table(self) -> TextTable:
        """Return the verdict, the notes and the peaks, for printing."""
        verdict = "Period" if self.significant else "No significant period. The best is"
        probability = f"{self.false_alarm:.2g}" if self.false_alarm > 1e-12 else "below 1e-12"
        headline = f"{verdict} {self.period:.7g} (false-alarm probability {probability})"
        rows = [[f"{peak.period:.7g}", format_number(peak.power)] for peak in self.peaks]
        return TextTable("\n".join([headline, *self.notes]), ["peak", "share of variance"], rows)


def find_period(
    x: PredictorsLike,
    y: ColumnLike,
    shortest: DurationLike | float | None = None,
    longest: DurationLike | float | None = None,
    weights: ColumnLike | None = None,
) -> float:
    """Return the period that `search_period` finds from the same arguments.

    Parameters
    ----------
    x, y, shortest, longest, weights
        As for `search_period`.

    Returns
    -------
    float
        In the units of x, or in days for dates.

    Raises
    ------
    InputError
        If the period is not significant, and wherever `search_period` does.
    """
    search = search_period(x, y, shortest, longest, weights)
    if not search.significant:
        raise InputError(
            f"y has no significant period: the best, {search.period:.7g}, has a false-alarm "
            f"probability of {search.false_alarm:.2g}, above {SIGNIFICANCE_LEVEL}. "
            "search_period shows the peaks all the same"
        )
    return search.period


@single_blas_thread  # its idle threads would spin on the cores that the scan needs
def search_period(
    x: PredictorsLike,
    y: ColumnLike,
    shortest: DurationLike | float | None = None,
    longest: DurationLike | float | None = None,
    weights: ColumnLike | None = None,
) -> PeriodSearch:
    """Find the best period of y, and test it against a stochastic background.

    Parameters
    ----------
    x, y : array-like, shape (N,)
        At least 5 rows, in any order. `x` holds numbers or dates.
    shortest, longest : float or duration, optional
        The range of periods. By default, from twice the step in x to two thirds of its span.
    weights : array-like, shape (N,), optional
        The precision of each row.

    Returns
    -------
    PeriodSearch

    Raises
    ------
    InputError
        If x or y is constant, or the range is empty or holds over 5 million cycles.
    """
    series = StandardizedSeries.from_rows(check_series(x, y, weights, _MIN_ROW_COUNT))
    if not series.spread:
        raise InputError(f"y must vary to have a period, but every y is {series.level:g}")
    nyquist = compute_nyquist_frequency(series.t)
    search = CycleSearch(series, *compute_search_range(series, shortest, longest, nyquist), nyquist)
    best, false_alarm = search.find_cycle()
    trend = best if false_alarm <= SIGNIFICANCE_LEVEL else search.trend
    if trend.degree:
        search.notes.append(f"A trend of degree {trend.degree} was removed.")
    polynomial = series.spread * trend.polynomial
    polynomial[0] = polynomial[0] + series.level if trend.degree else 0
    return PeriodSearch(
        series.span / best.cycles,
        false_alarm,
        best.harmonics,
        tuple(Peak(*peak) for peak in search.list_peaks()),
        tuple(search.notes),
        search.scan.cycles / series.span,
        search.scan.power,
        Polynomial(polynomial, series.middle + series.span * np.array([-0.5, 0.5])),
    )
