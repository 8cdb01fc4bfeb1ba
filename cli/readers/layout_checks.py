"""Reject layouts that have two interpretations, and name the option that selects one."""

import re
from collections.abc import Iterator

import numpy as np

from ...analytic.errors import InputError
from ...analytic.formatting import quote_value, quote_values
from .label_parser import FLIP_OUTCOMES, normalize_flip_label
from .table_layout import VALUE_PATTERN, TableLayout
from .tokenizer import Dialect, is_comment, split_lines

_DECIMAL_COMMA_NUMBER = re.compile(r"[-+−]?(\d+|\d{1,3}(\.\d{3})+)(,\d+([eE][-+]?\d+)?)?")
_LABEL_WITH_HASH = re.compile(r"^[^\S\n]*#[^\s#].*", re.MULTILINE)
_DATE_MARK = re.compile(r"\d[-/]\d|[a-z]{3}", re.IGNORECASE)
_YEARS = range(1800, 2101)


def validate_layout(layout: TableLayout, line_noun: str) -> None:
    """Check that a table with no recognized header has only one interpretation.

    Raises
    ------
    InputError
        If its commas may be decimal marks, or its first row may be a header.
    """
    options, rows = layout.options, layout.data_rows
    if any(layout.names) or not rows:
        return
    first = rows[0]
    location = f"{line_noun} {first.line_number}"
    if (
        layout.separator == ","
        and options.decimal is None
        and set(layout.numbered_columns) == {0}
        and all(_DECIMAL_COMMA_NUMBER.fullmatch(",".join(row.cells)) for row in rows)
        and (row := next((row for row in rows if len(row.cells) == 2), None))
    ):
        raise InputError(
            f"line {row.line_number}: {quote_value(','.join(row.cells))} may be one number or two "
            "cells; give --decimal comma for one, or --decimal point for two"
        )
    is_regular = all(len(row.cells) == len(first.cells) for row in rows[1:3])
    if options.header is None and len(rows) > 1 and is_regular and _may_be_header(layout):
        raise InputError(
            f"{location}: {quote_values(first.cells)} may be a header or data; give --header or "
            "--no-header, or name the columns"
        )


def _may_be_header(layout: TableLayout) -> bool:
    """Whether the first data row is unlike the rows below it."""
    first, *others = (row.cells for row in layout.data_rows)
    below = [[cells[i] for cells in others if len(cells) > i] for i in range(len(first))]
    success = normalize_flip_label(layout.options.success or "")
    for i, (cell, column) in enumerate(zip(first, below, strict=True)):
        if layout.is_missing_marker(cell) or (i > 0 and not cell):
            continue
        if i in layout.flip_labels:
            label = normalize_flip_label(cell)
            if label in FLIP_OUTCOMES or label == success:
                continue
        is_text = not VALUE_PATTERN.fullmatch(cell)
        is_date_over_numbers = _DATE_MARK.search(cell) and not any(map(_DATE_MARK.search, column))
        if (is_text or is_date_over_numbers) and _mask_digits(cell) not in map(
            _mask_digits, column
        ):
            return True

    # Numbers as names: pandas' default 0, 1, 2, …, or years.
    if layout.flip_labels or not all(cell.isdecimal() and len(cell) <= 4 for cell in first):
        return False
    numbers = [int(cell) for cell in first]
    are_names = numbers == list(range(len(first))) or all(number in _YEARS for number in numbers)
    return are_names and all(map(_is_unlike_column, numbers, below))


def _mask_digits(cell: str) -> str:
    return re.sub(r"\d+", "0", cell.casefold())


def _to_float(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return np.nan


def _is_unlike_column(number: int, cells: list[str]) -> bool:
    """Whether `number` is the column's only integer, or lies far outside its range."""
    values = np.array([value for value in map(_to_float, cells) if np.isfinite(value)])
    if not values.size:
        return False
    margin = max(np.ptp(values), 2)
    is_outlier = not values.min() - margin <= number <= values.max() + margin
    return is_outlier or not any(cell.lstrip("+-").isdecimal() for cell in cells)


def validate_comments(text: str, first_line: int, layout: TableLayout, indices: list[int]) -> None:
    """Check that no comment in `text` is a complete row whose label starts with #.

    `indices` are those of the requested columns.

    Raises
    ------
    InputError
        If a comment may be such a row.
    """
    kinds = {i: column.kind for i, column in zip(indices, layout.columns, strict=True)}
    requires_value_first = 0 in kinds and kinds[0] != "category" and 0 in layout.value_columns
    if layout.options.comments is not None or requires_value_first or "#" not in text:
        return
    header_line = layout.header.line_number if layout.header else 0
    for line_number, line, cells in _iter_hash_lines(text, first_line, str(layout.separator)):
        is_complete = line_number > header_line and max(indices) < len(cells) <= len(layout.names)
        if is_complete and any(
            VALUE_PATTERN.fullmatch(cell.strip()) or normalize_flip_label(cell) in FLIP_OUTCOMES
            for cell in (cells[i] for i in indices)
        ):
            raise InputError(
                f"line {line_number}: {quote_value(line)} may be a comment or a row; give "
                "--comments to ignore such lines, or --no-comments to read them"
            )


def _iter_hash_lines(
    text: str, first_line: int, separator: str
) -> Iterator[tuple[int, str, list[str]]]:
    line_number, position = first_line, 0
    for match in _LABEL_WITH_HASH.finditer(text):
        line_number += text.count("\n", position, match.start())
        line, position = match[0], match.start()
        if is_comment(line) and line.count('"') % 2 == 0:
            yield line_number, line, next(split_lines([line], Dialect(separator, False))).cells
