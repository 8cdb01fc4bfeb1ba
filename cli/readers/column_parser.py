"""Parse one column of numbers, dates or durations, without guessing.

01/02/2024 and 1,234 each have two interpretations. A column starts with every candidate parser
that its kind allows, and a cell that a parser rejects eliminates it: 31/01/2024 leaves only
day-first, and 0,5 only the decimal comma. If no parser remains, the cell is invalid. If several
remain at the end and their values differ, the column is ambiguous and an option must resolve it.
"""

from collections.abc import Callable
from datetime import date, tzinfo

import numpy as np
import pandas as pd
import pyarrow as pa

from ...analytic.formatting import quote_value
from .candidate_parsers import CandidateParsers
from .date_parser import DATE_ORDERS, ParsedValues, parse_dates
from .label_parser import CategoryParser
from .number_parser import DECIMAL_MARKS
from .options import ColumnKind, ReadOptions
from .records import Cell, CellError, Cells, TableColumn, pc

MISSING_ADVICE = "; if it means no value, name it with --missing"
_EXPECTED = {
    "number": "a finite number",
    "positive": "a positive number",
    "count": "a count (an integer, 0 or more)",
    "number_or_date": "a finite number or a date",
    "inferred": "a finite number or a date, unlike most of its column",
}
_PROBE_CELL_COUNT = 100  # Most wrong parsers fail within these, and are not run on the rest.
_MAX_YEARS_AHEAD = 5  # A two-digit year further ahead may belong to the previous century.


class ColumnParser:
    """Parses a column one batch at a time, so that its text is never all in memory.

    Parameters
    ----------
    kind : ColumnKind
        Any but "flip" and "category".
    options : ReadOptions
    format_location : callable
        Turns a line number into the start of an error message.
    decimal_hint : str, optional
        As in `OpenTable`.
    """

    def __init__(
        self,
        kind: ColumnKind,
        options: ReadOptions,
        format_location: Callable[[int], str],
        decimal_hint: str | None = None,
    ) -> None:
        self._kind, self._options, self._format_location = kind, options, format_location
        self._decimal_hint = decimal_hint
        self._parsers = CandidateParsers(kind, options)
        self._batches: dict[str, list[ParsedValues]] = {name: [] for name in self._parsers.names}
        self._first_failure_by_parser: dict[str, Cell] = {}
        self._first_conflict_by_pair: dict[tuple[str, str], Cell] = {}
        self._first_future_short_year_by_parser: dict[str, Cell] = {}
        self._time_zone: tzinfo | None = None
        self._is_kind_known = kind != "inferred"
        self._category = CategoryParser(options, format_location) if kind == "inferred" else None

    def add_batch(self, cells: Cells, line_numbers: np.ndarray) -> None:
        """Parse the next `cells`, which stand on `line_numbers`, with each remaining parser.

        Raises
        ------
        CellError
            If no parser remains.
        """
        if not self._is_kind_known:
            valid_fraction = self._compute_valid_fraction(cells)
            self._is_kind_known = not np.isnan(valid_fraction)
            if valid_fraction >= 0.5:
                self._category = None
        if self._category:
            self._category.add_batch(cells, line_numbers)
            if self._is_kind_known:
                return

        known = self._parsers.parse_standard_formats(cells)
        if not known:
            cells = self._parsers.nullify_missing(cells)

        def get_first_cell(mask: np.ndarray) -> Cell:
            index = int(mask.argmax())
            return Cell(int(line_numbers[index]), cells.format_cell(index))

        remaining: dict[str, np.ndarray] = {}
        for name in list(self._batches):
            parsed, is_invalid = self._parsers.parse_cells(
                name, cells.take_first(_PROBE_CELL_COUNT)
            )
            if len(line_numbers) > _PROBE_CELL_COUNT and not is_invalid.any():
                parsed, is_invalid = self._parsers.parse_cells(name, cells, known.get(name))
            if is_invalid.any():
                self._first_failure_by_parser[name] = get_first_cell(is_invalid)
                del self._batches[name]
                continue
            values = parsed.values
            for other, other_values in remaining.items():
                if other_values is not values and other_values.dtype == values.dtype:
                    differs = (values != other_values) & ~(
                        np.isnan(values) & np.isnan(other_values)
                    )
                    if differs.any():
                        pair = other, name
                        self._first_conflict_by_pair.setdefault(pair, get_first_cell(differs))
                    else:
                        values = other_values  # Parsers that agree share their memory.
            if parsed.has_short_year is not None and self._options.earliest_year is None:
                cutoff = np.datetime64(str(date.today().year + _MAX_YEARS_AHEAD + 1))
                if (is_future := parsed.has_short_year & (values >= cutoff)).any():
                    cell = get_first_cell(is_future)
                    self._first_future_short_year_by_parser.setdefault(name, cell)
            remaining[name] = values
            self._batches[name].append(self._add_zone_offsets(parsed, values, cells.typed))
        if not remaining:
            raise self._create_invalid_cell_error(cells)

    def _compute_valid_fraction(self, cells: Cells) -> float:
        cells = self._parsers.nullify_missing(cells)
        fraction = self._parsers.compute_valid_fraction(cells.take_first(10 * _PROBE_CELL_COUNT))
        return self._parsers.compute_valid_fraction(cells) if np.isnan(fraction) else fraction

    def _add_zone_offsets(
        self, parsed: ParsedValues, values: np.ndarray, typed: pa.Array | None
    ) -> ParsedValues:
        offsets = parsed.utc_offsets
        if typed is not None and getattr(typed.type, "tz", None) and values.dtype.kind == "M":
            self._time_zone = pd.DatetimeTZDtype(tz=typed.type.tz).tz
            offsets = pc.local_timestamp(typed).to_numpy(zero_copy_only=False) - values
        return parsed._replace(values=values, utc_offsets=offsets)

    def build_column(self, name: str) -> TableColumn:
        """Return the parsed column. The parser cannot be used afterwards.

        Raises
        ------
        CellError
            If the remaining parsers disagree, or the century of a two-digit year is in doubt.
        """
        if self._category:
            return self._category.build_column(name)
        parser_name = next(iter(self._batches))
        for (first, second), cell in self._first_conflict_by_pair.items():
            if first in self._batches and second in self._batches:
                parser_name = self._resolve_ambiguity(first, second, cell)
        if cell := self._first_future_short_year_by_parser.get(parser_name):
            raise self._create_error(
                cell,
                "has a two-digit year that may be in the 1900s or the 2000s; give the first "
                "possible year with --earliest-year, or write four digits",
            )
        batches = self._batches[parser_name]
        self._batches.clear()
        values = np.concatenate([batch.values for batch in batches])
        if parser_name == "duration":
            return TableColumn(name, values / np.timedelta64(1, "D"), is_duration=True)
        if parser_name in DECIMAL_MARKS:
            return TableColumn(name, values)
        return self._build_date_column(name, values, batches)

    def _build_date_column(
        self, name: str, values: np.ndarray, batches: list[ParsedValues]
    ) -> TableColumn:
        notes: tuple[str, ...] = ()
        if any(b.has_short_year is not None and b.has_short_year.any() for b in batches):
            first, last = np.array([np.nanmin(values), np.nanmax(values)], "datetime64[Y]")
            notes = (f"The two-digit years in {quote_value(name)} were read as {first} to {last}.",)
        if all(batch.utc_offsets is None for batch in batches):
            return TableColumn(name, values, notes=notes)
        offsets = np.concatenate(
            [
                np.zeros(len(b.values), "timedelta64[m]")
                if b.utc_offsets is None
                else b.utc_offsets
                for b in batches
            ]
        )
        is_utc = not offsets[~np.isnat(values)].any() and str(self._time_zone) in ("None", "UTC")
        if is_utc:
            return TableColumn(name, values, is_utc=True, notes=notes)
        if self._options.local_time:
            return TableColumn(name, values + offsets, notes=notes)
        return TableColumn(
            name, values, utc_offsets=offsets, time_zone=self._time_zone, notes=notes
        )

    def _resolve_ambiguity(self, first: str, second: str, cell: Cell) -> str:
        if first in DATE_ORDERS:
            orders = " or ".join(order for order in DATE_ORDERS if order in self._batches)
            raise self._create_error(cell, f"is an ambiguous date; give --date-order {orders}")
        if self._decimal_hint in (first, second):
            return str(self._decimal_hint)
        if self._decimal_hint is None and "." in cell.text:
            return "point"
        raise self._create_error(
            cell, "is ambiguous: decimals or thousands? Give --decimal point or comma"
        )

    def _create_invalid_cell_error(self, cells: Cells) -> CellError:
        """Report the cell that eliminated the last parser."""
        cell, options = max(self._first_failure_by_parser.values()), self._options
        text = pa.array([cell.text])
        for name, earlier in self._first_failure_by_parser.items():
            is_valid = not self._parsers.parse_cells(name, Cells(text))[1].any()
            if is_valid and earlier.line_number < cell.line_number:
                return self._create_error(
                    cell,
                    f"is not written like {quote_value(earlier.text)} above it; a column holds "
                    "numbers with one --decimal mark, or dates in one --date-order",
                )
        expected, allows_dates = _EXPECTED[self._kind], "clock" in self._parsers.names
        is_day, is_month = (~np.isnat(parse_dates(text, o).values[0]) for o in ("dmy", "my"))
        if allows_dates and is_month and not is_day:
            return self._create_error(
                cell,
                "may be a month and a year, or a day with no year; give --date-order my for the "
                "first, or add the year",
            )
        if allows_dates and cell.text[:1].isalpha() and self._compute_valid_fraction(cells) < 0.5:
            return self._create_error(
                cell,
                f"is not {expected}; for a categorical predictor, use regress --formula 'y ~ x'",
            )
        if options.decimal and ("." in cell.text or "," in cell.text):
            expected += f" under --decimal {options.decimal}"
        elif options.date_order and allows_dates:
            expected += f" under --date-order {options.date_order}"
        return self._create_error(cell, f"is not {expected}{MISSING_ADVICE}")

    def _create_error(self, cell: Cell, problem: str) -> CellError:
        location = self._format_location(cell.line_number)
        return CellError(f"{location}: {quote_value(cell.text)} {problem}", cell.line_number)
