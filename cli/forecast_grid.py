"""The points that `--ahead` predicts at: the continuation of the data's grid, if they have one."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ..analytic import InputError
from ..analytic.inputs.dates import DAYS_PER_YEAR
from .local_time import create_from_local, create_from_utc
from .readers.records import TableColumn

_MAX_POINT_COUNT = 10_000
_STEP_COUNT_WITHOUT_GRID = 24
_MAX_YEAR_COUNT = 10_000
_STEP_TOLERANCE = 0.05  # x may be rounded, as in 2020.083, and 90 days should make 3 months
_MICROSECOND, _DAY = np.timedelta64(1, "us"), np.timedelta64(1, "D")
_MONTH = np.timedelta64(1, "M")
_SEMIMONTHLY_DAYS = ((1, 15), (1, 16), (15, 31))

# Maps months, of shape (M,), to the grid's days in each, of shape (days per month, M).
type MonthlyRule = Callable[[np.ndarray], list[np.ndarray]]


def extend_grid(x: TableColumn, span: float) -> TableColumn:
    """Return the points up to `span` past the last `x`, and at least one.

    For dates and durations, `span` is in days.

    Raises
    ------
    InputError
        If `span` is over 10,000 years.
    """
    if not x.is_date:
        values = np.unique(x.values)
        offsets = _compute_offsets(_find_step(values), span)
        # Round, or 0.2 + 0.1 would print as 0.30000000000000004.
        decimals = 9 - math.floor(math.log10(offsets[0]))
        points = [round(point, decimals) for point in (values[-1] + offsets).tolist()]
        return replace(x, values=np.array(points))
    if span > _MAX_YEAR_COUNT * DAYS_PER_YEAR:
        raise InputError(f"--ahead must be at most {_MAX_YEAR_COUNT:,} years, got {span:g} days")

    utc = np.unique(x.values)
    local = utc if x.utc_offsets is None else np.unique(x.local_times)
    # A complete grid in UTC stays in UTC, unless it is also one of whole local days.
    follows_utc = len(set(np.diff(utc[-1000:]).tolist())) == 1 and not _are_whole_days_apart(local)
    if not follows_utc and (points := _extend_calendar(local, span)) is not None:
        return create_from_local(points, x)
    if (points := _extend_calendar(utc, span)) is not None:
        return create_from_utc(points, x)
    if _are_whole_days_apart(local):
        return create_from_local(_add_offsets(local[-1], _compute_offsets(None, span), _DAY), x)
    offsets = _compute_offsets(None, span * (_DAY / _MICROSECOND))
    return create_from_utc(_add_offsets(utc[-1], offsets, _MICROSECOND), x)


def _are_whole_days_apart(times: np.ndarray) -> bool:
    return not ((times - times[-1]) % _DAY).any()


def _add_offsets(start: np.datetime64, offsets: np.ndarray, unit: np.timedelta64) -> np.ndarray:
    return start + np.unique(np.rint(offsets).clip(1)).astype(np.int64) * unit


def _extend_calendar(times: np.ndarray, span: float) -> np.ndarray | None:
    """Continue sorted, distinct `times` for `span` days; None if they are on no grid."""
    days = times.astype("datetime64[D]")
    weekmask = _find_weekmask(days)
    if not _are_whole_days_apart(times):
        step = _find_step((times - times[-1]) / _MICROSECOND)
        return None if step is None else _extend_intraday(times, step, weekmask, span)

    time_of_day, day_numbers = times[-1] - days[-1], days.astype(np.float64)
    step = _find_step(day_numbers)
    # Four-weekly dates can stay on the same weekday of the month for a while.
    is_weekly = step is not None and step % 7 == 0 and not np.ptp(np.diff(day_numbers))
    is_one_day_of_month = not np.ptp(days - days.astype("datetime64[M]"))
    if is_one_day_of_month or not is_weekly:
        for rule in _iter_monthly_rules(days):
            if (points := _extend_monthly(days, rule, span)) is not None:
                return points + time_of_day
    if _find_step(np.busday_count(days[0], days, weekmask).astype(np.float64)) == 1:
        last_day = days[-1] + np.timedelta64(int(span + _STEP_TOLERANCE), "D")
        offsets = _compute_offsets(
            1, float(np.busday_count(days[-1] + _DAY, last_day + _DAY, weekmask))
        )
        return np.busday_offset(days[-1], offsets.astype(int), weekmask=weekmask) + time_of_day
    return None if step is None else _add_offsets(times[-1], _compute_offsets(step, span), _DAY)


def _find_weekmask(days: np.ndarray) -> np.ndarray:
    """Which of Monday to Sunday occur; all seven if `days` span too little to tell."""
    if days[-1] - days[0] < 11 * _DAY:
        return np.ones(7, bool)
    return np.bincount((days.astype(np.int64) + 3) % 7, minlength=7) > 0  # day 0 is a Thursday


def _extend_intraday(
    times: np.ndarray, step: float, weekmask: np.ndarray, span: float
) -> np.ndarray:
    """Continue a grid of `step` microseconds, on the weekdays and in the hours that it covers."""
    day = _DAY / _MICROSECOND
    offsets = _compute_offsets(step, span * day)
    if day % step or times[-1] - times[0] < 1.25 * _DAY.astype("timedelta64[h]"):
        return _add_offsets(times[-1], offsets, _MICROSECOND)
    # A further week contains the first point, even after a short span that ends in a gap.
    next_week = _compute_offsets(step, 7 * day) if 7 * day / step <= _MAX_POINT_COUNT else offsets
    points, fallback = (_add_offsets(times[-1], o, _MICROSECOND) for o in (offsets, next_week))
    clock_times = np.unique(times - times.astype("datetime64[D]"))
    has_opening_hours = len(clock_times) < 0.8 * day / step and len(times) >= 1.5 * len(clock_times)

    def select_on_grid(candidates: np.ndarray) -> np.ndarray:
        days = candidates.astype("datetime64[D]")
        is_open = np.isin(candidates - days, clock_times) | (not has_opening_hours)
        return candidates[np.is_busday(days, weekmask) & is_open]

    options = select_on_grid(points), select_on_grid(fallback)[:1], points
    return next(option for option in options if option.size)


def _iter_monthly_rules(days: np.ndarray) -> Iterator[MonthlyRule]:
    """Yield the calendars that `days` may follow, the most common first."""
    day_of_month = (days - days.astype("datetime64[M]")).astype(int) + 1
    weekday = np.arange(7) == (days[-1].astype(np.int64) + 3) % 7
    week_of_month = (day_of_month[-1] - 1) // 7
    for numbers in (31,), (day_of_month.max(),):
        yield lambda months, numbers=numbers: [_get_day(months, n) for n in numbers]
    yield lambda months: [np.busday_offset(_get_day(months, 1), 0, "forward")]
    yield lambda months: [np.busday_offset(_get_day(months, 31), 0, "backward")]
    yield lambda months: [np.busday_offset(_get_day(months, 31), 0, "backward", weekday)]
    yield lambda months: [np.busday_offset(_get_day(months, 1), week_of_month, "forward", weekday)]
    for numbers in _SEMIMONTHLY_DAYS:
        yield lambda months, numbers=numbers: [_get_day(months, n) for n in numbers]


def _get_day(months: np.ndarray, day_of_month: int) -> np.ndarray:
    """That day of each month, or its last day if it is shorter."""
    return np.minimum(months + (day_of_month - 1) * _DAY, months + _MONTH - _DAY)


def _extend_monthly(days: np.ndarray, rule: MonthlyRule, span: float) -> np.ndarray | None:
    months = days.astype("datetime64[M]")
    is_match = np.array(rule(months)) == days
    if not is_match.any(axis=0).all():
        return None
    per_month = len(is_match)
    indices = per_month * months.astype(np.int64) + is_match.argmax(axis=0)
    if not (step := _find_step(indices.astype(np.float64))):
        return None
    offsets = _compute_offsets(step, per_month * 12 * span / DAYS_PER_YEAR)
    new_months, positions = np.divmod(indices[-1] + np.rint(offsets).astype(np.int64), per_month)
    return np.array(rule(new_months.astype("datetime64[M]")))[positions, np.arange(len(offsets))]


def _find_step(x: np.ndarray) -> float | None:
    """Return the step of the grid that the sorted, distinct `x` lie on. It may have gaps."""
    gaps = np.diff(x)
    if len(gaps) < 2:
        return None
    single_gaps = gaps[gaps < 1.5 * gaps.min()]
    if 4 * len(single_gaps) < len(gaps):  # Scattered integers lie on a grid too, by coincidence.
        return None
    step_counts = np.rint(gaps / single_gaps.mean()).cumsum()
    # The mean averages out rounding in x, but a daylight-saving change would bias it.
    median, mean = float(np.median(single_gaps)), float((x[-1] - x[0]) / step_counts[-1])
    for step in (median, mean) if median.is_integer() else (mean,):
        if np.abs(x[1:] - x[0] - step_counts * step).max() < _STEP_TOLERANCE * step:
            return step
    return None


def _compute_offsets(step: float | None, span: float) -> np.ndarray:
    """Return distances from the last x. Of too many steps, every k-th is kept, and the last."""
    if step is None:
        return np.linspace(0, span, _STEP_COUNT_WITHOUT_GRID + 1)[1:]
    step_count = max(1.0, np.floor(span / step + _STEP_TOLERANCE))
    return step * np.arange(step_count, 0, -np.ceil(step_count / _MAX_POINT_COUNT))[::-1]
