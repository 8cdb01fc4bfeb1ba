"""Parse text cells as dates, times of day and durations. An unparsable cell becomes NaT.

A cell is split into its day, clock time and UTC offset. Each part has few distinct values in a
column, so only those are parsed.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from .records import pc

DATE_ORDERS = ("dmy", "mdy", "ymd")
DEFAULT_EARLIEST_YEAR = 1969  # POSIX's window for two-digit years

_OFFSET = r"(?P<offset>[+-][01]\d(?::?[0-5]\d)?)"
_PARTS = (
    r"(?i)^(?P<day>.*?)(?:(?:^|T|,? +(?:at )?)"
    r"(?P<clock>\d\d?(?::\d\d(?::\d\d(?:[.,]\d+)?)?(?:\pZ?[AP]M)?|\pZ?[AP]M))"
    rf" ?(?P<utc>Z|UTC|GMT)?{_OFFSET}?)?$"
)
_CLOCK_FORMATS = (
    *("%H:%M:%S", "%H:%M", "%H:%M:%S.%f"),
    *("%I:%M:%S%p", "%I:%M%p", "%I:%M:%S.%f%p", "%I%p"),
)
# Days are matched after punctuation has become spaces and month names have three letters.
_DAY_FORMATS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%Y %m", "%m %Y", "%b %Y", "%Y %b")
_DAY_FORMATS_BY_ORDER = {"dmy": ("%d %m %Y",), "mdy": ("%m %d %Y",)}
_SHORT_YEAR_FORMATS_BY_ORDER = {
    "dmy": ("%d %m %y", "%d %b %y", "%b %d %y"),
    "mdy": ("%m %d %y", "%d %b %y", "%b %d %y"),
    "ymd": ("%y %m %d",),
    "my": ("%b %y", "%m %y"),  # only on request, since Jan-20 may be a day with no year
}
_MONTH_NAME = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WEEKDAY_OR_ORDINAL = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(\d)(?:st|nd|rd|th)\b"
_DURATION = r"^-?\d+ days?(,? \+?\d\d?:\d\d:\d\d(\.\d+)?)?$"  # as pandas writes a timedelta


class ParsedValues(NamedTuple):
    """The result of one parser on some cells. Each array has one element per cell."""

    values: np.ndarray  # timestamps are in UTC
    utc_offsets: np.ndarray | None = None  # None if no cell has an offset or is marked as UTC
    has_short_year: np.ndarray | None = None


def cast_iso_dates(cells: pa.Array) -> ParsedValues | None:
    """Return the dates, or None unless each cell is null or ISO 8601, all with offsets or none."""
    for iso_type in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            cells[:100].cast(iso_type)  # A cast is slow to fail, so try a few cells first.
            values = cells.cast(iso_type).to_numpy(zero_copy_only=False)
            if iso_type.tz is None:
                return ParsedValues(values)
            suffixes = pc.utf8_slice_codeunits(cells, -6)
            return ParsedValues(values, _map_distinct(suffixes, _parse_offsets))
    return None


def parse_dates(cells: pa.Array, order: str, earliest_year: int | None = None) -> ParsedValues:
    """Parse dates with optional times and UTC offsets.

    `order` resolves days such as 01/02/03. A two-digit year falls in the 100 years that start at
    `earliest_year`.
    """
    if (parsed := cast_iso_dates(cells)) is not None:
        return parsed
    day, clock, utc, offset = pc.extract_regex(cells, _PARTS).flatten()
    encoded = day.fill_null("").dictionary_encode()
    texts, indices = _normalize_days(encoded.dictionary.to_pandas()), encoded.indices.to_numpy()
    days = _match_formats(texts, _DAY_FORMATS + _DAY_FORMATS_BY_ORDER.get(order, ()))
    short_days = _match_formats(
        texts.where(np.isnat(days), ""), _SHORT_YEAR_FORMATS_BY_ORDER[order]
    )
    is_short = ~np.isnat(short_days)
    days[is_short] = _shift_century(short_days[is_short], earliest_year or DEFAULT_EARLIEST_YEAR)
    offsets = _map_distinct(offset, _parse_offsets)
    values = days[indices] + _map_distinct(clock, _parse_clocks) - offsets
    is_zoned = any(pc.any(pc.not_equal(part, "")).as_py() for part in (utc, offset))
    return ParsedValues(values, offsets if is_zoned else None, is_short[indices])


def parse_times_of_day(cells: pa.Array) -> ParsedValues:
    """Parse clock times with no day, such as 14:30, as times on 1 January 1970."""
    clocks = pc.if_else(pc.match_substring(cells, ":"), cells, None).fill_null("no clock")
    return ParsedValues(np.datetime64("1970-01-01", "us") + _map_distinct(clocks, _parse_clocks))


def parse_durations(cells: pa.Array) -> ParsedValues:
    """Parse durations such as "2 days 06:00:00"."""
    durations = pc.if_else(pc.match_substring_regex(cells, _DURATION), cells, None)
    parsed = pd.to_timedelta(durations.to_pandas(), errors="coerce")
    return ParsedValues(parsed.to_numpy().astype("timedelta64[us]"))


def _map_distinct(cells: pa.Array, parse: Callable[[pd.Series], np.ndarray]) -> np.ndarray:
    encoded = cells.fill_null("").dictionary_encode()
    return parse(encoded.dictionary.to_pandas().str.lower())[encoded.indices.to_numpy()]


def _match_formats(texts: pd.Series, formats: Sequence[str]) -> np.ndarray:
    """Parse each text with the first of `formats` that matches it."""
    instants = np.full(len(texts), "NaT", "datetime64[us]")
    # Besides failing fast, this keeps pandas from parsing "now" and "today".
    is_pending = texts.str.contains(r"\d").to_numpy()
    for date_format in formats:
        if not is_pending.any():
            break
        instants[is_pending] = pd.to_datetime(
            texts[is_pending], format=date_format, errors="coerce"
        )
        is_pending = is_pending & np.isnat(instants)
    return instants


def _normalize_days(texts: pd.Series) -> pd.Series:
    texts = texts.str.lower()
    texts = texts.str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1-\2-\3", regex=True)
    texts = texts.str.replace(r"^[+-]?\d*[.,]?\d*$", "", regex=True)  # 2024.5 is not May.
    texts = texts.str.replace(_WEEKDAY_OR_ORDINAL, r"\1", regex=True)
    texts = texts.str.replace(_MONTH_NAME, r" \1 ", regex=True)
    return texts.str.replace(r"[-/., ]+", " ", regex=True).str.strip()


def _shift_century(days: np.ndarray, earliest_year: int) -> np.ndarray:
    months = days.astype("datetime64[M]")
    years = 1970 + months.astype(np.int64) // 12
    shifts = earliest_year + (years - earliest_year) % 100 - years
    return months + (12 * shifts).astype("timedelta64[M]") + (days - months)


def _parse_clocks(texts: pd.Series) -> np.ndarray:
    texts = texts.str.replace("[ \u00a0\u202f]", "", regex=True).str.replace(",", ".")
    instants = _match_formats(texts.replace("", "0:00"), _CLOCK_FORMATS)
    return instants - np.datetime64("1900-01-01")  # strptime's default day


def _parse_offsets(texts: pd.Series) -> np.ndarray:
    """Parse the UTC offset at the end of each text; 0 where there is none."""
    offsets = texts.str.extract(_OFFSET + "$")["offset"].fillna("+")
    digits = offsets.str.replace(":", "").str.ljust(5, "0")
    minutes = [int(text[:3]) * 60 + int(text[0] + text[3:]) for text in digits]
    return np.array(minutes, "timedelta64[m]")
