"""Detect rows of totals or averages, which would otherwise be fitted as observations.

A row is a summary if its first cell is a label such as "Total". A row that only mentions such a
word, as "North total" or "Total Recall" does, is a summary if its value is the sum or the mean of
the other rows, or if most such rows are those of the rows just above them. A last row needs
no label if it holds the sum of every column that is read.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ...analytic.errors import InputError
from ...analytic.formatting import quote_value
from .options import ReadOptions
from .records import Batch, TableColumn, pc

_TOTAL_WORD = "(sub)?(totals?|totale|totaal)|sum|summe|somme|suma|gesamt|insgesamt"
_TOTAL_LABEL = rf"(?i)^\W*((grand|sub)[- ]?)?({_TOTAL_WORD})( ?[(\[].*)?\W*$"
_MIN_ADDEND_COUNT = 4
_AVERAGE_LABELS = ("mean", "average", "median")
_SUMMARY_WORD = rf"(?i)\b({_TOTAL_WORD}|mean|average|avg|median|overall|all)\b"


def may_contain_summary(text: str) -> bool:
    """Return whether `text` contains a word that can label a summary row."""
    has_vowel = any(letter in text for letter in "aAuUoO")  # much faster than the search
    return has_vowel and pc.match_substring_regex(pa.scalar(text), _SUMMARY_WORD).as_py()


class SummaryRowDetector:
    """Collects candidate rows from each batch. Messages count in `line_noun`s."""

    def __init__(self, options: ReadOptions, line_noun: str) -> None:
        self._allowed = pa.array([label.strip().lower() for label in options.keep_label], "string")
        self._missing_codes = {code.strip().lower() for code in options.missing}
        self._total_rows: list[int] = []  # whose label is such a code, so they may be left out
        self._line_noun, self._row_count = line_noun, 0
        self._candidates: dict[int, tuple[int, str]] = {}  # row index: (line number, label)
        self._first_cell_rows: set[int] = set()
        self._last_line_number, self._allows_unlabelled = 0, "" in options.keep_label

    def add_batch(self, batch: Batch) -> None:
        """Record the candidates in `batch`.

        Raises
        ------
        InputError
            If the first cell of a row is a label such as "Total".
        """
        is_first_cell = np.ones(len(batch.line_numbers), bool)
        for cells in batch.label_columns:
            cells = pc.utf8_trim_whitespace(cells).fill_null("")
            rows = np.flatnonzero(pc.match_substring_regex(cells, _SUMMARY_WORD))
            is_allowed = pc.is_in(pc.utf8_lower(cells.take(rows)), self._allowed)
            rows = rows[~np.asarray(is_allowed)]
            labels, line_numbers = cells.take(rows), batch.line_numbers[rows].tolist()
            is_total = np.asarray(pc.match_substring_regex(labels, _TOTAL_LABEL))
            for i in np.flatnonzero(is_total & is_first_cell[rows]).tolist():
                if (label := labels[i].as_py()).lower() not in self._missing_codes:
                    raise self._create_error(line_numbers[i], label)
                self._total_rows.append(self._row_count + int(rows[i]))
            candidates = zip(line_numbers, labels.to_pylist(), strict=True)
            self._candidates |= zip((self._row_count + rows).tolist(), candidates, strict=True)
            self._first_cell_rows.update((self._row_count + rows[is_first_cell[rows]]).tolist())
            is_first_cell &= np.asarray(pc.equal(cells, ""))
        self._row_count += len(batch.line_numbers)
        self._last_line_number = int(batch.line_numbers.max(initial=self._last_line_number))

    def validate_columns(self, columns: Sequence[TableColumn]) -> None:
        """Compare each candidate row with the other rows of the parsed `columns`.

        Raises
        ------
        InputError
            If a candidate, or the last row, is a summary row.
        """
        is_checked = not (self._allows_unlabelled or self._row_count - 1 in self._candidates)
        if is_checked and all(map(_ends_with_sum, columns)):
            raise InputError(
                f"{self._line_noun} {self._last_line_number}: {columns[-1].values[-1]:g} is the "
                "sum of the values above it, so this may be a summary row; remove the row, or if "
                'it is an observation give --keep-label ""'
            )
        if not self._candidates:
            return
        rows = np.array(sorted(self._candidates))
        labels = [self._candidates[row][1].lower().rstrip(":") for row in rows.tolist()]
        counts = Counter(labels)
        is_unique = np.array([counts[label] == 1 for label in labels])
        is_summary = is_unique & np.isin(labels, _AVERAGE_LABELS)
        is_summary &= np.isin(rows, list(self._first_cell_rows))
        is_summary |= np.isin(rows, self._total_rows)
        for column in columns:
            if column.levels is None and not column.is_date:
                is_summary |= _match_statistics(column.values, rows, is_unique)
        is_used = ~np.logical_or.reduce([np.isnan(column.values[rows]) for column in columns])
        for row in rows[is_summary & is_used][:1].tolist():
            raise self._create_error(*self._candidates[row])

    def _create_error(self, line_number: int, label: str) -> InputError:
        return InputError(
            f"{self._line_noun} {line_number}: {quote_value(label)} marks a summary row, such as "
            "totals; remove the row, or if it is an observation give --keep-label with that label"
        )


def _ends_with_sum(column: TableColumn) -> bool:
    """Return whether the last value is the largest by far, and the sum of several others."""
    if column.levels is not None or column.is_date or len(column.values) <= _MIN_ADDEND_COUNT:
        return False
    last, others = column.values[-1], column.values[:-1]
    # A sample rejects nearly all data, without a pass over the rest.
    if any((2 * np.abs(part) >= abs(last)).any() for part in (others[::1000], others)):
        return False
    others = others[~np.isnan(others)]
    is_sum = abs(last - others.sum()) <= 1e-3 * np.abs(others).max(initial=0)
    return bool(is_sum and np.count_nonzero(others) >= _MIN_ADDEND_COUNT)


def _match_statistics(values: np.ndarray, rows: np.ndarray, is_unique: np.ndarray) -> np.ndarray:
    """Return which of `values[rows]` are sums or means of the other values."""
    is_other = ~np.isnan(values)
    is_other[rows] = False
    if is_other.sum() < 2:
        return np.zeros(len(rows), bool)
    tolerance = 0.01 * values[is_other].std()  # for rounding

    def is_sum_or_mean(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
        errors = np.abs(values[rows] - np.array([sums, sums / np.maximum(counts, 1)]))
        return (counts >= 2) & (errors.min(axis=0) < tolerance)

    sums, counts = np.cumsum(np.where(is_other, values, 0)), np.cumsum(is_other)
    is_subtotal = is_sum_or_mean(np.diff(sums[rows], prepend=0), np.diff(counts[rows], prepend=0))
    is_total = is_sum_or_mean(np.full(len(rows), sums[-1]), np.full(len(rows), counts[-1]))
    # Among many candidates, a few match by coincidence.
    is_at_edge = (counts[rows] == 0) | (counts[rows] == counts[-1]) | (len(rows) <= 3)
    return (is_total & is_unique & is_at_edge) | (is_subtotal & (is_subtotal.mean() > 0.5))
