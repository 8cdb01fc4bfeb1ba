"""The ways to parse a column of numbers, dates or durations, and what each makes of some cells."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from .date_parser import (
    DATE_ORDERS,
    ParsedValues,
    cast_iso_dates,
    parse_dates,
    parse_durations,
    parse_times_of_day,
)
from .number_parser import (
    DECIMAL_MARKS,
    MISSING_MARKERS,
    cast_plain_numbers,
    may_contain,
    parse_numbers,
    parse_numbers_with_either_mark,
)
from .options import ColumnKind, ReadOptions
from .records import Cells, pc


class CandidateParsers:
    """The parsers that a column's `kind` and the `options` allow.

    Attributes
    ----------
    names : list of str
        Date orders, "clock", "duration" and decimal marks, in order of preference: a column of
        20240131 is dates.
    """

    def __init__(self, kind: ColumnKind, options: ReadOptions) -> None:
        self._kind, self._has_missing_codes = kind, bool(options.missing)
        self._parsers: dict[str, Callable[[pa.Array], ParsedValues]] = {}
        if kind in ("number_or_date", "inferred"):
            for order in [options.date_order] if options.date_order else DATE_ORDERS:
                self._parsers[order] = partial(
                    parse_dates, order=order, earliest_year=options.earliest_year
                )
            self._parsers |= {"clock": parse_times_of_day, "duration": parse_durations}
        for mark in [options.decimal] if options.decimal else DECIMAL_MARKS:
            self._parsers[mark] = lambda text, mark=mark: ParsedValues(parse_numbers(text, mark))
        self.names = list(self._parsers)

        codes = [code.strip().lower() for code in options.missing]
        self._missing_numbers = parse_numbers_with_either_mark(pa.array(codes, pa.string()))
        # Padded to -99.990 or -99,990, the code -99.99 would otherwise parse as thousands.
        padded = [f"{n:.3f}" for n in self._missing_numbers.tolist() if n % 1 and round(n, 3) == n]
        codes += padded + [code.replace(".", ",") for code in padded]
        self._missing_texts = pa.array(["", *MISSING_MARKERS, *codes], pa.string())

    def parse_standard_formats(self, cells: Cells) -> dict[str, ParsedValues]:
        """The fast path, for text that is all plain numbers or all ISO 8601.

        Returns
        -------
        dict
            The result of each parser that this determines. If it is not empty, `cells` need no
            `nullify_missing`.
        """
        text = cells.text
        if text is None or cells.typed is not None or self._has_missing_codes:
            return {}
        if (numbers := cast_plain_numbers(text)) is not None:
            marks = ["point"] if may_contain(text, ".") else DECIMAL_MARKS
            has_nan_marker = np.isnan(numbers).sum() > text.null_count
            return {} if has_nan_marker else dict.fromkeys(marks, ParsedValues(numbers))
        dates = cast_iso_dates(text)
        return {} if dates is None else dict.fromkeys([*DATE_ORDERS, "my"], dates)

    def nullify_missing(self, cells: Cells) -> Cells:
        """Trim the text, and replace missing-value markers and codes by null."""
        text, typed = cells
        if text is not None:
            text = pc.utf8_trim_whitespace(text)
            text = pc.if_else(pc.is_in(pc.utf8_lower(text), self._missing_texts), None, text)
        if typed is not None and pa.types.is_floating(typed.type):
            # Codes are compared in the storage type, so that -99.99 matches a float32.
            codes = pa.array([np.nan, *self._missing_numbers]).cast(typed.type)
            is_missing = pc.or_(pc.is_nan(typed), pc.is_in(typed, codes))
            typed = pc.if_else(is_missing, None, typed).cast(pa.float64())
        return Cells(text, typed)

    def parse_cells(
        self, name: str, cells: Cells, known: ParsedValues | None = None
    ) -> tuple[ParsedValues, np.ndarray]:
        """Apply the parser `name`, and return its values and the mask of invalid cells.

        `known` is the parser's result on the text, if that is already computed.
        """
        text, typed = cells
        is_present = np.logical_or.reduce(
            [np.asarray(array.is_valid()) for array in cells if array is not None]
        )
        if known is not None:
            parsed = known
        elif text is not None:
            parsed = self._parsers[name](text)
        else:
            empty_value = self._parsers[name](pa.nulls(1, pa.string())).values
            parsed = ParsedValues(empty_value.repeat(len(is_present)))
        values = parsed.values
        if typed is not None:
            stored = typed.to_numpy(zero_copy_only=False)
            if stored.dtype == values.dtype:
                values = np.where(np.isnan(stored), values, stored)

        is_invalid = ~np.isfinite(values)
        if self._kind == "positive":
            is_invalid |= values <= 0
        if self._kind == "count":
            is_invalid |= (values < 0) | (values != np.floor(values))
        is_invalid &= is_present

        if self._has_missing_codes and text is not None:  # A code matches any spelling of it.
            if name in DECIMAL_MARKS:
                is_coded = np.isin(values, self._missing_numbers)
                values, is_invalid = np.where(is_coded, np.nan, values), is_invalid & ~is_coded
            numbers = parse_numbers_with_either_mark(text.filter(is_invalid))
            is_invalid[is_invalid] = ~np.isin(numbers, self._missing_numbers)
        return parsed._replace(values=values), is_invalid

    def compute_valid_fraction(self, cells: Cells) -> float:
        """Return the fraction of the non-null `cells` that some parser accepts; NaN if none."""
        arrays = [array for array in cells if array is not None]
        present_count = sum(len(array) - array.null_count for array in arrays)
        is_invalid = np.logical_and.reduce([self.parse_cells(n, cells)[1] for n in self.names])
        return 1 - is_invalid.sum() / present_count if present_count else np.nan
