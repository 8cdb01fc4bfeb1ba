"""Excel and Parquet cells keep their types."""

import io
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from bayestwin.analytic.errors import InputError
from cli.helpers import to_lists


def to_xlsx(rows, **extra_cells):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        workbook.active.append(row)
    for reference, value in extra_cells.items():
        workbook.active[reference] = value
    workbook.save(file)
    return file.getvalue()


def to_parquet(array, **options):
    file = io.BytesIO()
    pq.write_table(pa.table({"x": array}), file, **options)
    return file.getvalue()


def test_excel_selects_sheet_and_columns(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    sheet = book.create_sheet("Data")
    days = [datetime(2024, 1, 2), datetime(2024, 1, 3, 14, 30)]
    for row in [[], ["Title"], ["x", "y", "z"], [days[0], 1.234, 1], [], [days[1], 5, "?"]]:
        sheet.append(row)
    book.save(file)
    for keys, name in [("x y", "data"), ("1 2", "2")]:
        table = read(file.getvalue(), keys, "number_or_date", sheet=name)
        assert to_lists(table) == [days, [1.234, 5]]
    with pytest.raises(InputError, match="row 6, column 'z'"):
        read(file.getvalue(), "z", sheet="Data")
    for name in [None, "Other"]:
        with pytest.raises(InputError, match=r"--sheet.*'Data'"):
            read(file.getvalue(), sheet=name)


def test_parquet_converts_common_types(read):
    days = [datetime(2024, 1, day) for day in (1, 2, 3)]
    columns = {
        "X": pa.array(days, pa.timestamp("ns", "Europe/Paris")),
        "y": pa.array([0.5, None, -99.99], pa.float32()),
        "price": [Decimal("0.1")] * 3,
        "won": [True, False, True],
        "z": [1, np.nan, 2],
    }
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    table = read(file.getvalue(), "x y 3", "number_or_date", missing=("-99.99",))
    assert (to_lists(table), table.skipped_row_count) == ([days[:1], [0.5], [0.1]], 2)
    assert to_lists(read(file.getvalue(), "won", "flip")) == [[1, 0, 1]]
    assert to_lists(read(file.getvalue(), "z")) == [[1, 2]]
    with pytest.raises(InputError, match=r"row 1.*not a finite number"):
        read(file.getvalue(), "x")


@pytest.mark.parametrize("decimal", [None, "point", "comma"])
def test_excel_numbers_ignore_decimal_mark_of_text(read, decimal):
    content = to_xlsx([["y", "note"], [1.125, "1,2"], [2], [3.375]])
    assert to_lists(read(content, "y", decimal=decimal)) == [[1.125, 2, 3.375]]


def test_excel_column_mixes_numbers_and_numeric_text(read):
    content = to_xlsx([["y"], [1.125], ["2,5"], ["#N/A"], [-99], [20240131]])
    table = read(content, "y", "number_or_date", missing=("-99",))
    assert (to_lists(table), table.skipped_row_count) == ([[1.125, 2.5, 20240131]], 2)


def test_excel_integers_that_look_like_dates_stay_numbers(read):
    content = to_xlsx([["x"], [20240131], [20240201]])
    assert to_lists(read(content, "x", "number_or_date")) == [[20240131, 20240201]]


@pytest.mark.parametrize(
    "days",
    [
        [datetime(year, 1, 1) for year in range(1850, 1880)],
        [datetime(1850, 1, 1, 14, 5), datetime(1851, 1, 1, 9)],
        [datetime(1901, 1, 1), datetime(1899, 12, 30, 3)],
    ],
)
def test_excel_dates_before_1900_raise(read, days):
    with pytest.raises(InputError, match=r"row \d.*before 1900"):
        read(to_xlsx([["x"], *([day] for day in days)]), "x", "number_or_date")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([time(0), time(14, 5)], [datetime(1970, 1, 1), datetime(1970, 1, 1, 14, 5)]),
        ([timedelta(hours=6), timedelta(hours=36)], [0.25, 1.5]),
        ([date(2024, 1, 2), "1850-03-04"], [datetime(2024, 1, 2), datetime(1850, 3, 4)]),
    ],
)
def test_excel_times_durations_and_text_dates(read, cells, expected):
    content = to_xlsx([["x"], *([cell] for cell in cells)])
    assert to_lists(read(content, "x", "number_or_date")) == [expected]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[date(2024, 1, 2)], [45322]], "row 3.*45322 is a number"),
        ([[1], ["#DIV/0!", 1]], "row 3.*#DIV/0!"),
        ([[1], [True]], "row 3.*True"),
        ([[1, "a"], [2, "b"], [3, "Total"], [None, "Source"]], "row 4.*summary"),
    ],
)
def test_excel_invalid_rows_raise(read, rows, message):
    with pytest.raises(InputError, match=message):
        read(to_xlsx([["x", "k"], *rows]), "x", "number_or_date")


def test_excel_skip_rows_and_numeric_header(read):
    content = to_xlsx([[1, 2], ["country", 2019], ["UK", 5], ["FR", 6]])
    with pytest.raises(InputError, match=r"row 2.*--header"):
        read(content, "2", skip_rows=1)
    assert to_lists(read(content, "2", skip_rows=1, header=True)) == [[5, 6]]


@pytest.mark.parametrize("day", [datetime(1659, 1, 1), datetime(2500, 6, 1, 12)])
def test_parquet_int96_outside_nanosecond_range(read, day):
    content = to_parquet(pa.array([day]), use_deprecated_int96_timestamps=True, store_schema=False)
    assert to_lists(read(content, "x", "number_or_date")) == [[day]]


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        *[(pa.array([timedelta(hours=12)], pa.duration(u)), 0.5) for u in ("s", "ms", "us", "ns")],
        (pa.array([time(6)], pa.time32("ms")), datetime(1970, 1, 1, 6)),
        (pa.array([time(6)], pa.time64("ns")), datetime(1970, 1, 1, 6)),
        (pa.array([date(1600, 2, 3)]), datetime(1600, 2, 3)),
        (pa.array(pd.period_range("2024Q2", periods=1, freq="Q")), datetime(2024, 4, 1)),
        (pa.array(np.array([1.125], np.float16)), 1.125),
        (pa.array([20240131]).dictionary_encode(), 20240131),
        (pa.array([2**63], pa.uint64()), 2.0**63),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_parquet_logical_type_is_not_read_as_storage(read, array, expected):
    assert to_lists(read(to_parquet(array), "x", "number_or_date")) == [[expected]]


def test_parquet_unregistered_extension_raises(read):
    schema = pa.schema([pa.field("x", pa.int64(), metadata={"ARROW:extension:name": "lab.cents"})])
    file = io.BytesIO()
    pq.write_table(pa.table([[150]], schema=schema), file)
    with pytest.raises(InputError, match=r"has the type lab\.cents"):
        read(file.getvalue(), "x")


@pytest.mark.parametrize(
    "array", [pa.array([[1.0]]), pa.array([timedelta(1)])], ids=["list", "days"]
)
def test_parquet_non_number_as_response_raises(read, array):
    with pytest.raises(InputError, match="column 'x'"):
        read(to_parquet(array), "x")
