"""Conversion of dates to days since 1970-01-01 UTC, and of durations to days."""

import re
from datetime import UTC, date, datetime, timedelta

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from ..formatting import quote_value

DAYS_PER_YEAR = 365.25
JULIAN_DATE_OF_1970 = 2440587.5
DATE_OR_DURATION = (date, np.datetime64, timedelta, np.timedelta64, str)

# Abbreviation: (word, numerator, denominator). Dividing last keeps "24h" exactly 1.
_DURATION_UNITS = {
    "y": ("year", DAYS_PER_YEAR, 1),
    "mo": ("month", DAYS_PER_YEAR, 12),
    "w": ("week", 7, 1),
    "d": ("day", 1, 1),
    "h": ("hour", 1, 24),
    "min": ("minute", 1, 1440),
    "s": ("second", 1, 86400),
}
_DAY = np.timedelta64(1, "D")


def to_days_since_1970(dates: object) -> NDArray[np.float64]:
    """Convert dates to day counts. An instant gives the same float at every resolution.

    Parameters
    ----------
    dates : date, numpy.datetime64, or an array of either
        Dates with a time zone are converted to UTC.

    Returns
    -------
    ndarray
        The shape of `dates`, with at least one dimension. NaT becomes NaN.
    """
    has_time_zone = getattr(getattr(dates, "dtype", None), "tz", None) is not None
    array = np.atleast_1d(np.asarray(dates, dtype="datetime64[us]" if has_time_zone else None))
    if array.dtype == object:
        array = np.asarray(np.frompyfunc(_convert_to_naive_utc, 1, 1)(array), "datetime64[us]")
    midnight = array.astype("datetime64[D]")
    return (midnight - np.datetime64(0, "D")) / _DAY + (array - midnight) / _DAY


def _convert_to_naive_utc(value: object) -> object:
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).replace(tzinfo=None)
    return value


def to_dates(days: ArrayLike) -> NDArray[np.datetime64]:
    """Invert `to_days_since_1970`, to the millisecond."""
    return np.rint(np.asarray(days) * 86_400_000).astype("datetime64[ms]")


def convert_timedeltas_to_days(name: str, durations: np.ndarray) -> NDArray[np.float64]:
    """Convert a timedelta64 array to days. A year is 365.25 days and a month a twelfth of that.

    Raises
    ------
    InputError
        If the dtype has no unit.
    """
    unit = np.datetime_data(durations.dtype)[0]
    if unit == "generic":
        raise InputError(f"{name} must have a unit, such as timedelta64[h], got timedelta64")
    if unit in ("Y", "M"):
        return durations / np.timedelta64(1, "M") * DAYS_PER_YEAR / 12
    return durations / _DAY


def convert_date_to_days[T](value: T) -> T | float:
    """Return a date as days since 1970, and any other `value` unchanged."""
    return to_days_since_1970(value).item() if isinstance(value, date | np.datetime64) else value


def convert_duration_to_days[T](
    name: str, value: T | timedelta | np.timedelta64 | str
) -> T | float:
    """Return a timedelta, or text such as "1y" or "24h", in days, and a number unchanged.

    Raises
    ------
    InputError
        If `value` is text that is not a duration.
    """
    if isinstance(value, timedelta):
        return value / timedelta(days=1)
    if isinstance(value, np.timedelta64):
        return float(convert_timedeltas_to_days(name, np.asarray(value)))
    if not isinstance(value, str):
        return value
    if match := re.fullmatch(r"(\d+(?:\.\d*)?|\.\d+)\s*([a-z]+)", value.strip().lower()):
        for abbreviation, (word, numerator, denominator) in _DURATION_UNITS.items():
            if match[2] in (abbreviation, word, word + "s"):
                return float(match[1]) * numerator / denominator
    raise InputError(
        f"{name} must be a number or a duration such as 7d ({', '.join(_DURATION_UNITS)}), "
        f"got {quote_value(value)}"
    )
