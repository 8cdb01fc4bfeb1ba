"""Read the requested columns of a user's table, or report exactly what is wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pyarrow as pa

from ...analytic.errors import InputError
from ...analytic.formatting import quote_value
from .column_parser import MISSING_ADVICE, ColumnParser
from .file_formats import open_table
from .label_parser import CategoryParser, FlipParser
from .options import Column, ColumnKind, ReadOptions
from .records import CellError, Cells, OpenTable, TableColumn
from .summary_rows import SummaryRowDetector
from .table_layout import SKIP_ROWS_ADVICE

_DEFAULT_OPTIONS = ReadOptions()


@dataclass(frozen=True)
class Table:
    """The complete rows of the requested columns.

    Attributes
    ----------
    columns : tuple of TableColumn
        In the order requested.
    skipped_row_count : int
        The number of rows left out because a requested cell was missing.
    decimal_hint : str, optional
        "comma" or "point" if the file's text shows its decimal mark.
    """

    columns: tuple[TableColumn, ...]
    skipped_row_count: int = 0
    decimal_hint: str | None = None


def read_table(
    path: str, columns: Sequence[Column], options: ReadOptions = _DEFAULT_OPTIONS
) -> Table:
    """Read `columns` from a text, Excel or Parquet file; a `path` of "-" is standard input.

    Raises
    ------
    InputError
        If the file is unreadable, invalid or ambiguous, or has no complete row.
    """
    try:
        with open_table(path, columns, options) as table:
            parsed = _parse_columns(table, columns, options)
        missing_masks = [np.isnan(column.values) for column in parsed]
        is_incomplete = reduce(np.logical_or, missing_masks)
        if is_incomplete.all():
            name = table.names[np.argmax([mask.sum() for mask in missing_masks])]
            raise InputError(f"has no usable rows: values are missing from {quote_value(name)}")
    except InputError as error:
        raise InputError(f"{'standard input' if path == '-' else path}: {error}") from None
    if is_incomplete.any():
        parsed = [column.select_rows(~is_incomplete) for column in parsed]
    return Table(tuple(parsed), int(is_incomplete.sum()), table.decimal_hint)


def _parse_columns(
    table: OpenTable, columns: Sequence[Column], options: ReadOptions
) -> list[TableColumn]:
    def create_parser(kind: ColumnKind, name: str) -> ColumnParser | CategoryParser:
        def format_location(line_number: int) -> str:
            column = name if name.startswith("column ") else f"column {quote_value(name)}"
            return f"{table.line_noun} {line_number}, {column}"

        if kind in ("flip", "category"):
            return (FlipParser if kind == "flip" else CategoryParser)(options, format_location)
        return ColumnParser(kind, options, format_location, table.decimal_hint)

    parsers = [create_parser(c.kind, name) for c, name in zip(columns, table.names, strict=True)]
    detector, row_count = SummaryRowDetector(options, table.line_noun), 0
    try:
        for batch in table.batches:
            row_count += len(batch.line_numbers)
            detector.add_batch(batch)
            for parser, cells in zip(parsers, batch.columns, strict=True):
                parser.add_batch(cells, batch.line_numbers)
    except CellError as error:
        may_be_prose = error.line_number <= table.last_preamble_line
        raise InputError(f"{error}{SKIP_ROWS_ADVICE * may_be_prose}") from None
    if not row_count:
        raise InputError("has no rows of data")
    parsed = [parser.build_column(name) for parser, name in zip(parsers, table.names, strict=True)]
    detector.validate_columns(parsed)
    return parsed


def parse_option_values(
    option: str, texts: Sequence[str], *, are_dates: bool, options: ReadOptions
) -> TableColumn:
    """Parse the `texts` given to `option` as a column of dates, or of numbers.

    Raises
    ------
    InputError
        If a text is not of that kind.
    """
    kind = "number_or_date" if are_dates else "number"
    parser = ColumnParser(kind, replace(options, missing=()), lambda _: option)
    expected = "a date, as x is; write it like 2024-01-31" if are_dates else "a number"
    try:
        parser.add_batch(Cells(pa.array(texts, pa.string())), np.arange(len(texts)))
    except CellError as error:
        message = str(error).removesuffix(MISSING_ADVICE).partition("; for a categorical")[0]
        raise InputError(message) from None
    column = parser.build_column(option)
    if (is_invalid := np.isnan(column.values) | (column.is_date != are_dates)).any():
        text = quote_value(texts[int(is_invalid.argmax())])
        raise InputError(f"{option}: {text} is not {expected}")
    return column
