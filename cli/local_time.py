"""Convert between UTC and the local clock of a column of timestamps."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .readers.records import TableColumn


def create_from_utc(times: np.ndarray, like: TableColumn) -> TableColumn:
    """Return a column of the UTC `times`, with the time zone or the offsets of `like`."""
    if like.time_zone is None:
        return replace(like, values=times, utc_offsets=_find_offsets(times, like.values, like))
    zoned = pd.DatetimeIndex(times, tz="UTC").tz_convert(like.time_zone)
    return replace(like, values=times, utc_offsets=zoned.tz_localize(None).to_numpy() - times)


def create_from_local(times: np.ndarray, like: TableColumn) -> TableColumn:
    """Return a column of `times` on the local clock of `like`, converted to UTC.

    A time that occurs twice is the first one, and a time that the clock skips moves forward.
    """
    if like.time_zone is None:
        offsets = _find_offsets(times, like.local_times, like)
        values = times if offsets is None else times - offsets
        return replace(like, values=values, utc_offsets=offsets)
    zoned = pd.DatetimeIndex(times).tz_localize(
        like.time_zone, ambiguous=np.ones(len(times), bool), nonexistent="shift_forward"
    )
    return create_from_utc(zoned.tz_convert(None).to_numpy(), like)


def _find_offsets(
    times: np.ndarray, known_times: np.ndarray, like: TableColumn
) -> np.ndarray | None:
    """With no zone name, each time takes the offset of the last row at or before it."""
    if like.utc_offsets is None:
        return None
    order = np.argsort(known_times, kind="stable")
    indices = np.searchsorted(known_times[order], times, side="right") - 1
    return like.utc_offsets[order[indices.clip(0)]]


def format_offset(offset: np.timedelta64) -> str:
    """Format a UTC offset as in ISO 8601, such as -05:00."""
    minutes = int(offset / np.timedelta64(1, "m"))
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


def format_timestamps(column: TableColumn) -> list[str]:
    """Format as ISO 8601 on the local clock, in the coarsest unit that loses nothing."""
    times = column.local_times
    unit = next(u for u in ("D", "s", "us") if (times == times.astype(f"datetime64[{u}]")).all())
    texts = times.astype(f"datetime64[{unit}]").astype(str).tolist()
    if unit == "D" or column.utc_offsets is None:
        return texts
    return list(map(str.__add__, texts, map(format_offset, column.utc_offsets)))
