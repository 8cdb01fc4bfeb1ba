"""Detect a text table's separator: each is tried on the first lines, and the best score wins."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from ...analytic.errors import InputError
from .options import Column, ReadOptions
from .table_layout import HEAD_ROW_COUNT, VALUE_PATTERN, TableLayout
from .tokenizer import SEPARATORS, Dialect, Row, is_comment, split_lines

_MAX_COMMENT_LINE_COUNT = 5000  # examined for a header


def detect_layout(
    lines: list[str], first_line: int, columns: Sequence[Column], options: ReadOptions
) -> tuple[Dialect, TableLayout]:
    """Return the best dialect for `lines`, which start at line `first_line`, and its layout."""
    separators = SEPARATORS
    if declared := re.fullmatch(r'"?sep=(.)"?[,;\s]*', lines[0], re.IGNORECASE):  # Excel's syntax
        separators, lines = [declared[1]], ["", *lines[1:]]

    has_comments = options.comments
    if has_comments is None:  # If every row starts with a label such as #17, # is not a comment.
        rows = (line for line in lines if line.strip() and not re.match(r"\s*#+(\s|$)", line))
        body = list(islice(rows, 1, HEAD_ROW_COUNT))
        has_comments = not body or not all(re.match(r"#\w", line) for line in body)
    numbered_lines = enumerate(lines[:_MAX_COMMENT_LINE_COUNT], first_line)
    comments = [(n, line.replace('"', "")) for n, line in numbered_lines if is_comment(line)]

    def build_layout(separator: str) -> TableLayout:
        rows: list[Row] = []
        with suppress(InputError):  # An open quote is reported when the rows are read.
            split = split_lines(lines, Dialect(separator, has_comments), first_line)
            rows.extend(islice((row for row in split if any(row.cells)), HEAD_ROW_COUNT))
        comment_rows = [
            row
            for line_number, line in comments
            for spelling in (line.lstrip("# "), line)  # The # may be part of the first name.
            for row in split_lines([spelling], Dialect(separator, False), line_number)
        ]
        return TableLayout(rows, columns, options, separator, comment_rows)

    layout = max(map(build_layout, separators), key=_compute_score)
    return Dialect(str(layout.separator), has_comments), layout


def _compute_score(layout: TableLayout) -> tuple[float, ...]:
    """How well `layout` matches the requested table; compared lexicographically."""
    rows, column_count = layout.data_rows, layout.modal_column_count
    values = [cell for row in rows for cell in row.cells if VALUE_PATTERN.fullmatch(cell)]
    has_several_columns = column_count > 1
    if layout.options.decimal == "comma" and not any(layout.names):
        is_consistent = layout.separator != ","
    elif layout.header:
        is_consistent = len(layout.header.cells) == column_count
    else:  # With no header, a line 1,5 is two cells here; `validate_layout` asks for --decimal.
        is_consistent = has_several_columns or not re.search(r"\d,\d", " ".join(values))
    full_row_count = sum(len(row.cells) == len(layout.names) for row in rows)
    return (
        layout.named_header is not None,
        is_consistent and bool(values or layout.flip_labels),
        has_several_columns and any(layout.names),
        full_row_count / max(1, len(rows)),
        # Commas and spaces also occur within values.
        has_several_columns and layout.separator in ("\t", ";", "|"),
        len("".join(values).replace(",", "")),  # This keeps 31 Jan 2024 in one cell.
        has_several_columns,
    )
