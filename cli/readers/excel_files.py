"""Read a spreadsheet. Numbers, dates and durations keep their types."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook
from python_calamine import CellError as SpreadsheetError

from ...analytic.errors import InputError
from ...analytic.formatting import quote_value, quote_values
from .layout_checks import validate_layout
from .number_parser import parse_numbers_with_either_mark
from .options import Column, ReadOptions
from .records import Batch, CellError, Cells, OpenTable
from .table_layout import HEAD_ROW_COUNT, TableLayout, find_column
from .tokenizer import Row, is_comment
from .xlsx_xml import WorksheetXml

_EPOCH = date(1970, 1, 1)
_TYPE_NAMES: dict[type, str] = {
    **dict.fromkeys([int, float], "a number"),
    **dict.fromkeys([date, datetime], "a date"),
    time: "a time of day",
    timedelta: "a duration",
}
_EARLY_DATE_ADVICE = "Excel has no dates before 1900; store them as text, or save a CSV file"


def open_excel_table(file: BinaryIO, columns: Sequence[Column], options: ReadOptions) -> OpenTable:
    """Read the sheet `options.sheet` of the seekable `file`, as one batch.

    Raises
    ------
    InputError
        If the sheet or a column is absent, the sheet is too large, or a column mixes types.
    """
    workbook = CalamineWorkbook.from_filelike(file)
    sheet_names = quote_values(workbook.sheet_names)
    try:
        sheet_index = find_column(options.sheet or "1", workbook.sheet_names)
    except InputError:
        sheet = quote_value(options.sheet)
        raise InputError(f"no --sheet {sheet}; the sheets are {sheet_names}") from None
    xml = WorksheetXml(file, sheet_index)
    xml.validate_extent()
    sheet = workbook.get_sheet_by_index(sheet_index, load_merged_cells=False)
    values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    numbered_rows = islice(enumerate(values, 1), options.skip_rows, None)
    rows = [(number, cells) for number, cells in numbered_rows if _has_data(cells, options)]
    head = [Row(number, list(map(_format_cell, cells))) for number, cells in rows[:HEAD_ROW_COUNT]]
    layout = TableLayout(head, columns, options)
    try:
        indices, names = layout.find_requested_columns()
    except InputError as error:
        if len(workbook.sheet_names) == 1:
            raise
        location = f"in sheet {quote_value(sheet.name)}; --sheet takes {sheet_names}"
        raise InputError(f"{error} ({location})") from None
    validate_layout(layout, "row")
    first_data_line = layout.first_data_line
    rows = [row for row in rows if row[0] >= first_data_line]

    def iter_batches() -> Iterator[Batch]:
        if not rows:
            return
        row_numbers = np.array([number for number, _ in rows])
        by_column = list(zip(*(cells for _, cells in rows), strict=True))
        selected = []
        for column, i, name in zip(columns, indices, names, strict=True):
            if column.kind in ("flip", "category"):
                selected.append(Cells(pa.array(map(_format_cell, by_column[i]), pa.string())))
                continue
            if time in map(type, by_column[i]):
                _validate_times(by_column[i], xml.find_negative_value(i), name)
            typed = _collect_typed_cells(by_column[i], row_numbers, name, options)
            selected.append(Cells(_collect_text_cells(by_column[i]), typed))
        labels = [_collect_text_cells(cells) for cells in by_column if str in map(type, cells)]
        yield Batch(row_numbers, selected, labels)

    # Only numbers that are stored as text show which decimal mark the text uses.
    text_cells = {(n, i) for n, cells in rows[:HEAD_ROW_COUNT] for i in _find_text_cells(cells)}
    text_rows = [
        Row(n, [cell if (n, i) in text_cells else "0" for i, cell in enumerate(cells)])
        for n, cells in layout.data_rows
    ]
    decimal_hint = TableLayout(text_rows, [], ReadOptions(header=False)).decimal_hint
    return OpenTable(names, iter_batches(), "row", decimal_hint, layout.last_preamble_line)


def _find_text_cells(cells: Sequence[object]) -> list[int]:
    return [i for i, cell in enumerate(cells) if isinstance(cell, str)]


def _has_data(cells: Sequence[object], options: ReadOptions) -> bool:
    """Whether a row is neither blank nor a comment in its first cell."""
    filled_count = len(cells) - cells.count("")
    if filled_count != 1 or not isinstance(cells[0], str) or not cells[0]:
        return filled_count > 0
    return bool(cells[0].strip()) and (options.comments is False or not is_comment(cells[0]))


def _format_cell(cell: object) -> str:
    if isinstance(cell, SpreadsheetError):
        return cell.value
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _collect_text_cells(cells: Sequence[object]) -> pa.Array:
    texts = [None if type(cell) in _TYPE_NAMES else _format_cell(cell) for cell in cells]
    return pa.array(texts, pa.string())


def _validate_times(cells: Sequence[object], negative_row: int | None, name: str) -> None:
    """calamine returns the serial number of a date before 1900 as a time of day."""
    if negative_row or all(cell == time(0) for cell in cells if isinstance(cell, time)):
        location = f"row {negative_row}, " if negative_row else ""
        raise InputError(f"{location}column {quote_value(name)}: {_EARLY_DATE_ADVICE}")


def _collect_typed_cells(
    cells: Sequence[object], row_numbers: np.ndarray, name: str, options: ReadOptions
) -> pa.Array | None:
    codes = set(parse_numbers_with_either_mark(pa.array(options.missing, pa.string())).tolist())
    typed = [cell if type(cell) in _TYPE_NAMES and cell not in codes else None for cell in cells]
    first = next((cell for cell in typed if cell is not None), None)
    if first is None:
        return None
    type_name = _TYPE_NAMES[type(first)]
    for row_number, cell in zip(row_numbers.tolist(), typed, strict=True):
        if cell is not None and (other_name := _TYPE_NAMES[type(cell)]) != type_name:
            is_early_date = {type_name, other_name} == {"a date", "a time of day"}
            raise CellError(
                f"row {row_number}, column {quote_value(name)}: {_format_cell(cell)} is "
                f"{other_name}, but {_format_cell(first)} above it is {type_name}; "
                + (_EARLY_DATE_ADVICE if is_early_date else "give the column one cell format"),
                row_number,
            )
    if isinstance(first, timedelta):
        return pa.array(typed, pa.duration("us"))
    if isinstance(first, date | time):
        return pa.array(map(_to_datetime, typed), pa.timestamp("us"))
    return pa.array(typed, pa.float64())


def _to_datetime(cell: object) -> object:
    if isinstance(cell, time):
        return datetime.combine(_EPOCH, cell)
    return datetime.combine(cell, time(0)) if type(cell) is date else cell
