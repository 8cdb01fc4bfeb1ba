"""Split lines of text into cells, and keep each row's line number."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from io import StringIO
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ...analytic.formatting import quote_value, quote_values
from .records import CellError, pc

_arrow_csv: Any = pyarrow.csv  # It has no type stubs.

WHITESPACE = " "
MULTIPLE_SPACES = "  "  # for aligned columns whose names or dates contain single spaces
SEPARATORS = ("\t", ";", "|", ",", WHITESPACE, MULTIPLE_SPACES)
MAX_LINE_LENGTH = 10_000_000  # characters

_COMMENT = r"^\s*(#|```)"  # A table copied from Markdown includes its code fence.
_SPREADSHEET_ERROR = r"^#(N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)"
_ASCII_SPACES = " \t\v\f\x1c\x1d\x1e\x1f"
_MULTIPLE_SPACES_PATTERN = r"\s{2,}|\t"

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))


class Row(NamedTuple):
    """The cells of one line, or of several lines if a quoted cell spans them."""

    line_number: int
    cells: list[str]


class Dialect(NamedTuple):
    """How a text table is written."""

    separator: str
    has_comments: bool = True


class ColumnBlock(NamedTuple):
    """The non-blank rows of a block of text, by column."""

    line_numbers: np.ndarray
    columns: dict[int, pa.Array]  # by column index


def is_comment(line: str) -> bool:
    """Return whether `line` starts with # or a code fence, other than an error such as #N/A."""
    return bool(re.match(_COMMENT, line)) and not re.match(_SPREADSHEET_ERROR, line)


def split_lines(lines: Iterable[str], dialect: Dialect, first_line: int = 1) -> Iterator[Row]:
    """Split `lines` one at a time. A quoted cell may contain separators and line breaks.

    Raises
    ------
    CellError
        If a quote is not closed.
    """
    separator, numbered_lines = dialect.separator, enumerate(lines, first_line)
    for line_number, line in numbered_lines:
        if dialect.has_comments and is_comment(line):
            continue
        if separator == MULTIPLE_SPACES:
            cells = [cell.strip('"') for cell in re.split(_MULTIPLE_SPACES_PATTERN, line.strip())]
        elif '"' not in line:
            cells = line.rstrip("\n").split(None if separator == WHITESPACE else separator)
        else:
            line = line.expandtabs().strip() if separator == WHITESPACE else line
            reader = csv.reader(
                chain([line], (continuation for _, continuation in numbered_lines)),
                delimiter=separator,
                skipinitialspace=True,
                strict=line.count('"') % 2 == 1,  # or an open quote would consume the rows below
            )
            try:
                cells = next(reader)
            except csv.Error:
                problem = f"a quote is not closed in {quote_value(line.strip())}"
                raise CellError(f"line {line_number}: {problem}", line_number) from None
        yield Row(line_number, cells)


def split_block(
    text: str, first_line: int, dialect: Dialect, cell_counts: range, indices: Collection[int]
) -> ColumnBlock:
    """Split whole lines as `split_lines` does, but vectorized, and return the columns `indices`.

    Raises
    ------
    CellError
        If the number of cells in a row, apart from trailing empty ones, is not in `cell_counts`.
    """
    has_comments = dialect.has_comments and ("#" in text or "`" in text)
    if block := _split_with_arrow(text, first_line, dialect, cell_counts, indices, has_comments):
        return block
    line_numbers, rows = _split_into_lists(text, first_line, dialect, has_comments)

    widths, cells = np.asarray(rows.value_lengths()), rows.flatten()
    starts, row_of_cell = np.cumsum(widths) - widths, np.repeat(np.arange(len(widths)), widths)
    is_filled = np.asarray(pc.not_equal(pc.utf8_trim_whitespace(cells), ""))
    is_kept = np.bincount(row_of_cell[is_filled], minlength=len(widths)) > 0
    is_ragged = is_kept & (widths < cell_counts[0])
    is_surplus = np.arange(len(cells)) - starts[row_of_cell] >= cell_counts[-1]
    is_ragged[row_of_cell[is_filled & is_surplus]] = True
    if is_ragged.any():
        row = int(is_ragged.argmax())
        raise CellError(
            f"line {line_numbers[row]}: expected {cell_counts[-1]} cells but found {widths[row]}, "
            f"{quote_values(rows[row].as_py())}; give every row a cell for each column, and "
            "quote cells that contain the separator",
            int(line_numbers[row]),
        )
    starts, widths = starts[is_kept], widths[is_kept]
    columns = {i: cells.take(pa.array(starts + i, mask=widths <= i)) for i in indices}
    return ColumnBlock(line_numbers[is_kept], columns)


def _split_with_arrow(
    text: str,
    first_line: int,
    dialect: Dialect,
    cell_counts: range,
    indices: Collection[int],
    has_comments: bool,
) -> ColumnBlock | None:
    """Use Arrow's CSV parser, if every line is one complete row that is not blank."""
    if dialect.separator in (WHITESPACE, MULTIPLE_SPACES) or not dialect.separator.isascii():
        return None
    if '"' in text and (' "' in text or text.count('"') % 2):
        return None  # Arrow does not skip spaces before a quote, and accepts an open quote.
    if has_comments and re.search(r"^[^\S\n]*[#`]", text, re.MULTILINE):
        return None
    names, data = [str(i) for i in range(cell_counts[-1])], text.encode()
    selected_names = [names[i] for i in indices]
    try:
        table = _arrow_csv.read_csv(
            pa.py_buffer(data),
            _arrow_csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            _arrow_csv.ParseOptions(delimiter=dialect.separator, ignore_empty_lines=False),
            _arrow_csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(selected_names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                include_columns=selected_names,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if not len(table) or (
        '"' in text and len(table) != text.count("\n") + (not text.endswith("\n"))
    ):
        return None
    columns = {i: table[names[i]].chunk(0) for i in indices}  # The text is one block.
    has_spaces = not text.isascii() or any(space in text for space in _ASCII_SPACES)
    is_blank = np.ones(len(table), bool)
    for cells in columns.values():
        is_empty = pc.utf8_is_space(cells).fill_null(True) if has_spaces else cells.is_null()
        is_blank &= np.asarray(is_empty)
        if not is_blank.any():
            return ColumnBlock(first_line + np.arange(len(table)), columns)
    return None


def _split_into_lists(
    text: str, first_line: int, dialect: Dialect, has_comments: bool
) -> tuple[np.ndarray, pa.ListArray]:
    if '"' in text:
        rows = list(split_lines(StringIO(text), dialect, first_line))
        cells = pa.array([row.cells for row in rows], pa.list_(pa.string()))
        return np.array([row.line_number for row in rows], int), cells
    lines = pc.split_pattern(pa.array([text.removesuffix("\n")]), "\n").flatten()
    line_numbers = first_line + np.arange(len(lines))
    if has_comments:
        is_data = pc.or_(
            pc.invert(pc.match_substring_regex(lines, _COMMENT)),
            pc.match_substring_regex(lines, _SPREADSHEET_ERROR),
        )
        lines, line_numbers = lines.filter(is_data), line_numbers[np.asarray(is_data)]
    if dialect.separator == WHITESPACE:
        return line_numbers, pc.utf8_split_whitespace(pc.utf8_trim_whitespace(lines))
    if dialect.separator == MULTIPLE_SPACES:
        trimmed = pc.utf8_trim_whitespace(lines)
        return line_numbers, pc.split_pattern_regex(trimmed, _MULTIPLE_SPACES_PATTERN)
    return line_numbers, pc.split_pattern(lines, dialect.separator)
