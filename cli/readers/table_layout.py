"""Locate the header, the first data row and the requested columns, from the top of a table."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import multimode

from ...analytic.errors import InputError
from ...analytic.formatting import quote_value
from .label_parser import FLIP_OUTCOMES, FLIP_PAIRS, normalize_flip_label
from .number_parser import MISSING_MARKERS
from .options import Column, ReadOptions
from .tokenizer import Row

HEAD_ROW_COUNT = 500
SKIP_ROWS_ADVICE = "; if the table starts further down, give --skip-rows N"

# Looks like a number, a date or a time. The column parser decides whether it is one.
VALUE_PATTERN = re.compile(
    r"[-+−]?[.,]?\d[\d.'\u00a0\u202f]*(,\d+)?(e[-+]?\d+)?|[-+−]?\d+(,\d{3})+(\.\d*)?"
    r"|\d+[-/.:]\d+([-/.:]\d+)?([T ]\d+:[\d:.+\-Z]+)?( ?[AP]M)?"
    r"|(\d+[- ])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- ](\d+, )?\d+",
    re.IGNORECASE,
)
_UNAMBIGUOUS_DECIMAL = re.compile(r"[-+−]?(?![1-9]\d{0,2}[.,]\d{3}$)\d+([.,])\d+")
_MAX_LISTED_COLUMN_COUNT = 20


def normalize_name(name: str) -> str:
    """Return `name` without differences of case and spacing."""
    return " ".join(name.split()).casefold()


def find_column(key: str, names: Sequence[str]) -> int:
    """Return the index in `names` of the column whose 1-based number or name is `key`.

    Raises
    ------
    InputError
        If no column matches, or several do.
    """
    if key.strip().isdecimal() and 1 <= int(key) <= len(names):
        return int(key) - 1
    matches = [i for i, name in enumerate(names) if normalize_name(name) == normalize_name(key)]
    if len(matches) > 1 and names.count(key) == 1:
        return names.index(key)
    if len(matches) > 1:
        numbers = " and ".join(str(i + 1) for i in matches[:2])
        raise InputError(f"columns {numbers} are each named {quote_value(key)}; give a number")
    if matches:
        return matches[0]
    problem = f"no column {quote_value(key)}"
    if not any(names):
        raise InputError(
            f"{problem}: with no header, give a number from 1 to {len(names)}, or give --header"
        )
    numbered = [(number, name) for number, name in enumerate(names, 1) if name]
    listed = [f"{i} {quote_value(name[:24])}" for i, name in numbered[:_MAX_LISTED_COLUMN_COUNT]]
    if len(numbered) > len(listed):
        listed.append(f"and {len(numbered) - len(listed):,} more")
    raise InputError(f"{problem}; the columns are {', '.join(listed)}")


@dataclass
class TableLayout:
    """The structure of a table, derived from its first `rows`.

    Parameters
    ----------
    rows : list of Row
    columns : sequence of Column
        The requested columns.
    options : ReadOptions
    separator : str, optional
        The separator that produced `rows`; None for a spreadsheet.
    comment_rows : sequence of Row
        The comment lines, split with the same separator.
    """

    rows: list[Row]
    columns: Sequence[Column]
    options: ReadOptions
    separator: str | None = None
    comment_rows: Sequence[Row] = ()

    def __post_init__(self) -> None:
        stripped = (Row(number, [cell.strip() for cell in cells]) for number, cells in self.rows)
        self.rows = [row for row in stripped if any(row.cells)]

    @cached_property
    def modal_column_count(self) -> int:
        """The most frequent number of cells in a row of values."""
        value_rows = [row for row in self.rows if any(map(VALUE_PATTERN.fullmatch, row.cells))]
        return max(multimode(len(row.cells) for row in value_rows or self.rows), default=0)

    @cached_property
    def numbered_columns(self) -> dict[int, Column]:
        """The columns that are requested by number, by index."""
        by_index = {int(c.key) - 1: c for c in self.columns if c.key.strip().isdecimal()}
        return {i: column for i, column in by_index.items() if 0 <= i < self.modal_column_count}

    @cached_property
    def named_header(self) -> Row | None:
        """The first row that contains the requested names; one as wide as the data is preferred."""
        keys = {
            normalize_name(c.key) for c in self.columns if c not in self.numbered_columns.values()
        }
        keys = {key for key in keys if not re.fullmatch(r"\d\d?", key)}  # 2019 is a name; 7 is not.
        if not keys or self.options.header is False:
            return None
        rows = [*self.rows, *self._commented_headers]
        matches = [row for row in rows if keys <= set(map(normalize_name, row.cells))]
        return min(matches, key=lambda row: len(row.cells) != self.modal_column_count, default=None)

    @cached_property
    def _commented_headers(self) -> list[Row]:
        """A comment just above headerless data may name the columns, as NumPy writes them."""
        if self._preamble_row_count or not self.rows:
            return []
        above = [row for row in self.comment_rows if row.line_number < self.rows[0].line_number]
        matching = [row for row in above if len(row.cells) == self.modal_column_count]
        return sorted(matching, key=lambda row: -row.line_number)

    @cached_property
    def header(self) -> Row | None:
        """The row that names the columns, or a title if no row above the data is as wide."""
        if self.named_header or self.options.header is False:
            return self.named_header
        above = self.rows[: self._preamble_row_count][::-1]
        return max(above, key=lambda row: len(row.cells) == self.modal_column_count, default=None)

    @cached_property
    def data_rows(self) -> list[Row]:
        """The rows below the header and any titles."""
        if self.named_header:
            return [row for row in self.rows if row.line_number > self.named_header.line_number]
        return self.rows[self._preamble_row_count :]

    @property
    def first_data_line(self) -> int:
        """The line number of the first data row."""
        return self.data_rows[0].line_number if self.data_rows else self.rows[-1].line_number + 1

    @cached_property
    def names(self) -> list[str]:
        """One name per column; empty where it has none."""
        cells, column_count = self.header.cells if self.header else [], self.modal_column_count
        # Several names over wider rows are not a title: decimal commas have split the rows' cells.
        is_short_header = self.separator == "," and 1 < len(cells) < column_count
        if self.named_header or len(cells) == column_count or is_short_header:
            return [" ".join(cell.split()) for cell in cells]
        return [""] * column_count

    def _get_cells(self, index: int) -> list[str]:
        return [cells[index] for _, cells in self.rows if len(cells) > index and cells[index]]

    @cached_property
    def value_columns(self) -> set[int]:
        """The indices of the columns that hold numbers or dates, not labels or notes."""
        value_counts, cell_counts = Counter[int](), Counter[int]()
        for _, cells in self.rows:
            cells = cells[: self.modal_column_count]
            cell_counts.update(i for i, cell in enumerate(cells) if cell)
            value_counts.update(i for i, cell in enumerate(cells) if VALUE_PATTERN.fullmatch(cell))
        return {i for i, count in value_counts.items() if 3 * count >= cell_counts[i]}

    @cached_property
    def flip_labels(self) -> dict[int, set[str]]:
        """The labels in each numbered column of flips, to tell its first flip from its name."""
        labels_by_index, success = {}, self.options.success
        for i in (i for i, column in self.numbered_columns.items() if column.kind == "flip"):
            counts = Counter(map(normalize_flip_label, reversed(self._get_cells(i))))
            by_frequency = [label for label, _ in counts.most_common()]
            known = next((label for label in by_frequency if label in FLIP_OUTCOMES), None)
            paired = {label for pair in FLIP_PAIRS if known in pair for label in pair}
            labels_by_index[i] = paired if paired and success is None else set(by_frequency[:2])
        return labels_by_index

    def is_missing_marker(self, cell: str) -> bool:
        """Return whether `cell` is a missing-value marker or code, or a spreadsheet's error."""
        name = normalize_name(cell)
        is_code = name in map(normalize_name, self.options.missing)
        return is_code or name in MISSING_MARKERS or name in ("inf", "#div/0!", "#value!", "#ref!")

    def _is_data_row(self, cells: list[str]) -> bool:
        has_value = has_word = False
        for i, cell in enumerate(cells):
            is_label = i in self.numbered_columns and self.numbered_columns[i].kind == "category"
            if i in self.value_columns or (i in self.numbered_columns and not is_label):
                is_flip = normalize_flip_label(cell) in self.flip_labels.get(i, ())
                if is_flip or VALUE_PATTERN.fullmatch(cell):
                    has_value = True
                elif re.match(r"[^\w+-]*[^\W\d]", cell) and not self.is_missing_marker(cell):
                    has_word = True
        is_full = len(cells) == self.modal_column_count
        if has_word:  # A word among values is an invalid cell, not a reason to drop the row.
            return is_full and has_value
        return has_value or (is_full and any(cells[i] for i in self.value_columns))

    @cached_property
    def _preamble_row_count(self) -> int:
        if self.options.header is None:
            return next((i for i, row in enumerate(self.rows) if self._is_data_row(row.cells)), 1)
        widths = [len(row.cells) for row in self.rows]
        first_full_row = widths.index(self.modal_column_count) if widths else 0
        return first_full_row + self.options.header

    @cached_property
    def decimal_hint(self) -> str | None:
        """The decimal mark of the file's unambiguous numbers, such as 0,5 or 12.75."""
        cells = (cell for row in self.data_rows for cell in row.cells)
        marks = {match[1] for match in map(_UNAMBIGUOUS_DECIMAL.fullmatch, cells) if match}
        if len(marks) == 1:
            return "point" if "." in marks else "comma"
        # Locales that separate cells with semicolons also write a thousand as 1.000.
        return "unclear" if marks or self.separator == ";" else None

    def find_requested_columns(self) -> tuple[list[int], list[str]]:
        """Return the index and the display name of each requested column.

        Raises
        ------
        InputError
            If the table is empty or lacks a column.
        """
        if not self.rows:
            skip_rows = self.options.skip_rows
            raise InputError(f"is empty after --skip-rows {skip_rows}" if skip_rows else "is empty")
        try:
            indices = [find_column(column.key, self.names) for column in self.columns]
        except InputError as error:
            is_irregular = len({len(row.cells) for row in self.data_rows}) > 1
            raise InputError(f"{error}{SKIP_ROWS_ADVICE * is_irregular}") from None
        return indices, [self.names[i] or f"column {i + 1}" for i in indices]

    @property
    def last_preamble_line(self) -> int:
        """The last line that may be prose above the table: none if the header was found by name."""
        return 0 if self.named_header else self.rows[-1].line_number
