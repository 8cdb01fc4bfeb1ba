"""The cycles that a series may have: those given, those of the calendar, and those searched for."""

from dataclasses import replace
from typing import Literal, NamedTuple, cast

import numpy as np

from ..bases import CalendarFourier, Fourier
from ..bases.seasonal import count_months
from ..errors import InputError
from ..inputs.arrays import Array
from ..inputs.dates import DAYS_PER_YEAR
from ..inputs.observations import Rows
from ..spectra.background import SIGNIFICANCE_LEVEL
from ..spectra.cycle_search import CycleSearch
from ..spectra.frequency_range import MIN_CYCLE_COUNT, compute_nyquist_frequency
from ..spectra.harmonic_regression import HarmonicFit, fit_cycle
from ..spectra.phase_folding import PhaseBins, count_resolved_harmonics
from ..spectra.standardized_series import StandardizedSeries

MIN_RESIDUAL_ROW_COUNT = 8
_CALENDAR_PERIODS = 1.0, 7.0, DAYS_PER_YEAR
_MAX_SEARCHED_COUNT = 3
_MAX_FULL_ORDER = 12  # a season of up to twice this many steps gets every harmonic
_RUN_ROW_COUNT = 2**14
_MAX_ORDER = 64
_SIDEBAND_WIDTH = 1.5  # in cycles over the data
_MAX_MONTH_JITTER = 0.05  # in months

type CycleSource = Literal["given", "calendar", "search"]


class CycleCandidate(NamedTuple):
    """A cycle's columns, with no prior yet, and where its period came from."""

    basis: Fourier
    source: CycleSource
    is_estimated: bool  # whether more rows would change the period


def list_cycle_candidates(
    rows: Rows, periods: list[float], point_count: int, max_cycles: float
) -> list[CycleCandidate]:
    """List the given `periods`, the calendar's, and significant cycles in what those leave.

    `point_count` is the number of distinct x of which `rows` is a random sample, and
    `max_cycles` the most cycles over the data to search for.

    Raises
    ------
    InputError
        If a period is too short or too long for the span of x.
    """
    series = StandardizedSeries.from_rows(rows)
    nyquist = compute_nyquist_frequency(series.t)
    if point_count > len(rows):  # the sample's steps are longer than those of the data
        nyquist = max(nyquist, (point_count - 1) / 2)
    fixed: dict[float, CycleSource] = dict.fromkeys(periods, "given")
    for period in periods:
        if not 1e-6 < series.span / period < 1e12:
            raise InputError(
                f"period must lie between 1e-12 and 1e6 times the span of x, {series.span:g}, "
                f"got {period:g}"
            )
    if rows.predictors.dates and len(rows) >= MIN_RESIDUAL_ROW_COUNT:
        for period in _CALENDAR_PERIODS:
            cycles = series.span / period
            is_new = all(abs(series.span / given - cycles) > 0.5 for given in periods)
            if is_new and MIN_CYCLE_COUNT <= cycles <= nyquist + 0.5:
                fixed[period] = "calendar"

    fits: list[HarmonicFit] = []
    for period in fixed:
        cycles = series.span / period
        fit = fit_cycle(_subtract_cycles(series, fits), cycles, 1, cycles, cycles)
        order = PhaseBins(fit, nyquist).select_order()[0]
        fits.append(fit if order == 1 else fit_cycle(fit.series, cycles, order, cycles, cycles))
    fits = _append_significant_cycles(series, fits, nyquist, max_cycles)

    offset = _find_month_offset(np.asarray(rows.x)) if rows.predictors.dates else None
    candidates = []
    for fit, period in zip(fits, [*fixed, *[None] * (len(fits) - len(fixed))], strict=True):
        # A period within its error of a whole number of steps is taken to be that number.
        whole = 2 * nyquist / max(round(2 * nyquist / fit.cycles), 1)
        is_whole = abs(whole - fit.cycles) < min(3 * fit.cycles_error, 0.25)
        cycles = whole if is_whole and not period else fit.cycles
        order = count_resolved_harmonics(cycles, nyquist)
        if order > _MAX_FULL_ORDER or not (period or is_whole):
            order = min(order, 2 * fit.harmonics + (2 if period else -1), _MAX_ORDER)
        basis = Fourier(order, period or float(f"{series.span / cycles:.12g}"))
        if offset is not None and period and (12 * period / DAYS_PER_YEAR).is_integer():
            basis = CalendarFourier(order, period, offset=offset)
        source = fixed[period] if period else "search"
        candidates.append(CycleCandidate(basis, source, not (period or is_whole)))
    return candidates


def fit_cycles(rows: Rows, cycles: list[CycleCandidate]) -> tuple[list[float], Array]:
    """Fit `cycles` to more `rows` by least squares. Return their periods, and y less the cycles."""
    series, fits, periods = StandardizedSeries.from_rows(rows), list[HarmonicFit](), []
    for basis, _, is_estimated in cycles:
        count = series.span / (period := cast(float, basis.period))
        bounds = count - 0.25 * is_estimated, count + 0.25 * is_estimated
        fits.append(fit := fit_cycle(_subtract_cycles(series, fits), count, basis.order, *bounds))
        periods.append(float(f"{series.span / fit.cycles:.12g}") if is_estimated else period)
    return periods, rows.y - series.spread * sum(fit.cycle for fit in fits)


def compute_max_cycle_count(rows: Rows, points: Array) -> float:
    """Limit the search in `rows`, of whose x the sorted `points` are a sample.

    Scanning a million cycles takes long, so many rows get that only if a dense run of them in the
    middle shows a short period.
    """
    if len(rows) < 8 * _RUN_ROW_COUNT or 2 * len(points) < _RUN_ROW_COUNT:
        return 2**18
    middle, half = len(points) // 2, max(len(points) * _RUN_ROW_COUNT // len(rows) // 2, 1)
    x, (first, last) = np.asarray(rows.x), points[[middle - half, middle + half]]
    run = StandardizedSeries.from_rows(rows[np.flatnonzero((first <= x) & (x <= last))])
    fraction, high = run.span / float(np.ptp(points)), len(run) / 2
    low = max(_RUN_ROW_COUNT * fraction, MIN_CYCLE_COUNT)
    is_searchable = low < high and run.spread
    if is_searchable and CycleSearch(run, low, high, high).find_cycle()[1] > SIGNIFICANCE_LEVEL:
        return low / fraction
    return min(max(len(rows) / 2, 2**18), 2**20)


def _append_significant_cycles(
    series: StandardizedSeries, fixed: list[HarmonicFit], nyquist: float, max_cycles: float
) -> list[HarmonicFit]:
    """Prewhitening: search the residuals of the cycles so far, until nothing is significant."""
    fits, high = list(fixed), min(nyquist, max_cycles)
    while high > MIN_CYCLE_COUNT and len(fits) < max(_MAX_SEARCHED_COUNT, len(fixed) + 1):
        residuals = _subtract_cycles(series, fits)
        dof = len(series) - sum(len(fit.amplitudes) + 1 for fit in fits)
        if dof < MIN_RESIDUAL_ROW_COUNT or residuals.w @ residuals.z**2 < 1e-10:
            break
        found, false_alarm = CycleSearch(residuals, MIN_CYCLE_COUNT, high, nyquist).find_cycle()
        # A sideband of an earlier cycle is its drift, which has a term of its own.
        is_sideband = any(fit.has_harmonic(found.cycles, _SIDEBAND_WIDTH) for fit in fits)
        if false_alarm > SIGNIFICANCE_LEVEL or is_sideband:
            break
        fits.append(found)
        # Each cycle biased the others' periods while it was still part of their noise.
        for k in [*range(len(fixed), len(fits))] * 2 * (len(fits) > 1):
            own = _subtract_cycles(series, fits[:k] + fits[k + 1 :])
            fits[k] = fit_cycle(own, fits[k].cycles, fits[k].harmonics, MIN_CYCLE_COUNT, high)
    return fits


def _subtract_cycles(series: StandardizedSeries, fits: list[HarmonicFit]) -> StandardizedSeries:
    z = series.z - sum(fit.cycle for fit in fits)
    return replace(series, z=z - series.w @ z)


def _find_month_offset(days: Array) -> float | None:
    """Return the days from the start of a month to each date, if that is nearly constant."""
    first = np.floor(days[:1]).astype("datetime64[D]").astype("datetime64[M]")
    starts = (first + np.arange(2).astype("timedelta64[M]")).astype("datetime64[D]").astype(int)
    offsets = days[0] - starts  # from this month's start, and from the next one's
    months = np.array([count_months(days - offset) for offset in offsets])
    jitter = np.abs(months - np.rint(months)).max(axis=1)
    return round(float(offsets[jitter.argmin()]), 9) if jitter.min() < _MAX_MONTH_JITTER else None
