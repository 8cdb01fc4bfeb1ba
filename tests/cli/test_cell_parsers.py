"""Numbers, dates, durations, flips and categories in text cells."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from bayestwin.analytic.errors import InputError
from bayestwin.cli.readers.options import ReadOptions
from bayestwin.cli.readers.table import parse_option_values
from cli.helpers import to_lists


@pytest.mark.parametrize(("kind", "cell"), [("positive", "0"), ("count", "-1"), ("count", "1.5")])
def test_column_kind_rejects_values_out_of_range(read, kind, cell):
    with pytest.raises(InputError, match=f"line 3.*'{cell}' is not a {kind}"):
        read(f"y\n2\n{cell}\n", "y", kind)
    assert to_lists(read(f"y\n2\n{cell}\n", "y", kind, missing=(cell,))) == [[2]]


@pytest.mark.parametrize("mark", ".,")
def test_parse_numbers_rounds_correctly(read, mark):
    rng = np.random.default_rng(0)
    texts = [
        f"{value:.25e}" for value in rng.normal(size=500) * 10.0 ** rng.integers(-300, 300, 500)
    ]
    texts += ["9007199254740993.0000001", "2.2250738585072011e-308"]
    table = read("y\n" + "\n".join(texts).replace(".", mark), "y")
    assert to_lists(table) == [[float(text) for text in texts]]


@pytest.mark.parametrize(("header", "key"), [("y\n", "y"), ("y\n", "1"), ("", "1")])
@pytest.mark.parametrize(
    ("cells", "success"),
    [
        ("0 1 1.0", None),
        ("FALSE true True", None),
        ("No yes YES", None),
        ("T H h", None),
        ("tails Heads heads", None),
        ("lost Won won lost", "won"),
        ("1 0 0 1", "0"),
    ],
)
def test_flip_parser_accepts_known_pairs(read, header, key, cells, success):
    table = read(header + cells.replace(" ", "\n"), key, "flip", success=success)
    assert to_lists(table) == [[0, 1, 1, 0][: len(cells.split())]]


@pytest.mark.parametrize(
    ("cells", "key", "success", "message"),
    [
        ("y won lost", "y", None, "line 2.*--success"),
        ("y 0 0.9", "y", None, "line 3.*'0.9'"),
        ("y won lost drew", "y", "won", "line 4.*'drew'"),
        ("y won won", "y", "win", "matches no flip"),
        ("result won won", "1", "won", "'result'.*header"),
    ],
)
def test_flip_parser_invalid_labels_raise(read, cells, key, success, message):
    with pytest.raises(InputError, match=message):
        read(cells.replace(" ", "\n"), key, "flip", success=success)


DATES = {
    "2024-01-31": "2024-01-31",
    "2024-01-31 14:05:06.5": "2024-01-31T14:05:06.5",
    "2024-01-31T14:05:06.123456789Z": "2024-01-31T14:05:06.123456",
    "2024-01-31T14:05+02:00": "2024-01-31T12:05",
    "31/01/2024 14:05 -0330": "2024-01-31T17:35",
    "2024/01/31": "2024-01-31",
    "20240131": "2024-01-31",
    "31.01.2024": "2024-01-31",
    "1/31/2024 12:05 AM": "2024-01-31T00:05",
    "1/31/24 2:05:06 pm": "2024-01-31T14:05:06",
    "31.01.99": "1999-01-31",
    "31 Jan 2024": "2024-01-31",
    "31-Jan-24": "2024-01-31",
    "January 31, 2024": "2024-01-31",
    "Wed, 31st January 2024 14:05:06 GMT": "2024-01-31T14:05:06",
    "2024-01": "2024-01-01",
    "Sept 1650": "1650-09-01",
    "14:05": "1970-01-01T14:05",
}


@pytest.mark.parametrize(("header", "key"), [("x;y\n", "x"), ("", "1")])
@pytest.mark.parametrize("cell", DATES)
def test_parse_dates_accepts_each_format(read, header, key, cell):
    table = read(f"{header}{cell};1\n;2\n{cell};3\n", key, "number_or_date")
    assert (to_lists(table), table.skipped_row_count) == (
        [[datetime.fromisoformat(DATES[cell])] * 2],
        1,
    )


@pytest.mark.parametrize("rest", ["", "   3.5"])
@pytest.mark.parametrize("cell", ["31 Jan 2024", "2024-01-31 14:05:06.5"])
def test_dialect_detection_keeps_spaces_inside_dates(read, cell, rest):
    table = read(f"{cell}{rest}\n", "1", "number_or_date")
    assert to_lists(table) == [[datetime.fromisoformat(DATES[cell])]]


def test_column_parser_decimal_years_are_numbers(read):
    assert to_lists(read("x\n2024.1\n2024.11\n", "x", "number_or_date")) == [[2024.1, 2024.11]]


@pytest.mark.parametrize(
    ("order", "expected"), [("dmy", (2003, 2, 1)), ("mdy", (2003, 1, 2)), ("ymd", (2001, 2, 3))]
)
def test_parse_dates_follows_date_order(read, order, expected):
    table = read("x\n01/02/03\n", "x", "number_or_date", date_order=order)
    assert to_lists(table) == [[datetime(*expected)]]


@pytest.mark.parametrize("cells", ["Dec-99 Jan-20", "12/99 01/20"])
def test_parse_dates_order_my_reads_months(read, cells):
    table = read("x\n" + cells.replace(" ", "\n"), "x", "number_or_date", date_order="my")
    assert to_lists(table) == [[datetime(1999, 12, 1), datetime(2020, 1, 1)]]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("01/01/2024 01/02/2024", "line 3.*ambiguous.*--date-order dmy or mdy"),
        ("31/01/2024 01/31/2024", "line 3.*one --date-order"),
        ("2024-01-31 2024-02-30", "line 3.*2024-02-30"),
        ("Jan-20 Feb-20", "line 2.*day with no year.*--date-order my"),
        ("2024-01-31 today", "line 3.*today"),
        ("2024-01-31 45322", "line 3.*45322"),
    ],
)
def test_parse_dates_invalid_or_ambiguous_raises(read, cells, message):
    with pytest.raises(InputError, match=message):
        read("x\n" + cells.replace(" ", "\n"), "x", "number_or_date")


def test_parse_option_values_matches_kind_of_x():
    def parse(texts, are_dates):
        return parse_option_values("--predict", texts, are_dates=are_dates, options=ReadOptions())

    assert parse(["1.234", "−2"], False).values.tolist() == [1.234, -2]
    assert parse(["31 Jan 2024"], True).values == np.datetime64("2024-01-31")
    for text, dates in [("2024.5", True), ("1/2/2024", True), ("2024-01-31", False), ("", False)]:
        with pytest.raises(InputError, match=f"--predict: '{text}'"):
            parse([text], dates)


@pytest.mark.parametrize("marker", ["NA", "NaN", "nan", "#N/A", "n/a", "NULL", "<NA>", " NA"])
@pytest.mark.parametrize(
    ("kind", "cell"), [("number", "0.5"), ("number_or_date", "2024-01-31"), ("flip", "yes")]
)
def test_missing_marker_is_skipped_and_counted(read, marker, kind, cell):
    table = read(f"y,z\n{marker},1\n{cell},1\n{marker},1\n", "y", kind)
    assert (len(table.columns[0].values), table.skipped_row_count) == (1, 2)


@pytest.mark.parametrize(
    ("cells", "success", "expected"),
    [("T F t", None, [1, 0, 1]), ("T H", None, [0, 1]), ("T T", "T", [1, 1]), ("T T", "H", [0, 0])],
)
def test_flip_parser_resolves_t_from_other_labels(read, cells, success, expected):
    content = "y\n" + cells.replace(" ", "\n")
    assert to_lists(read(content, "y", "flip", success=success)) == [expected]


@pytest.mark.parametrize("cells", ["T T T", "T H F"])
def test_flip_parser_ambiguous_t_names_success(read, cells):
    with pytest.raises(InputError, match=r"line 2.*--success"):
        read("y\n" + cells.replace(" ", "\n"), "y", "flip")


@pytest.mark.parametrize("date_format", ["15/01/{}", "15-Jan-{}", "Jan 15 {} 10:30"])
def test_two_digit_years_across_pivot_need_earliest_year(read, date_format):
    content = "x;y\n" + "".join(date_format.format(year) + ";1\n" for year in range(60, 90))
    with pytest.raises(InputError, match=r"line 2.*--earliest-year"):
        read(content, "x", "number_or_date")
    (column,) = read(content, "x", "number_or_date", earliest_year=1950).columns
    assert [day.year for day in column.values.tolist()] == list(range(1960, 1990))
    assert "1960 to 1989" in column.notes[0]


@pytest.mark.parametrize("cells", ["2024-03-30T12:00+01:00", "30/03/2024 12:00 +0100"])
def test_parse_dates_keeps_utc_offsets(read, cells):
    (column,) = read(f"x;y\n{cells};1\n", "x", "number_or_date").columns
    assert column.values == np.datetime64("2024-03-30T11:00")
    assert column.local_times == np.datetime64("2024-03-30T12:00")
    (local,) = read(f"x;y\n{cells};1\n", "x", "number_or_date", local_time=True).columns
    assert local.values == np.datetime64("2024-03-30T12:00")


def test_durations_written_by_pandas_are_days(read):
    content = pd.DataFrame({"x": pd.to_timedelta([-6, 0, 36], unit="h")}).to_csv()
    (column,) = read(content, "x", "number_or_date").columns
    assert (column.values.tolist(), column.is_duration) == ([-0.25, 0, 1.5], True)


@pytest.mark.parametrize("kind", ["category", "inferred"])
def test_category_keeps_labels_and_skips_missing(read, kind):
    content = "g,y\nb,1\nNA,2\n a ,3\n,4\nNone,5\nb,6\n"
    (column,) = (table := read(content, "g", kind)).columns
    assert [column.levels[int(code)] for code in column.values] == ["b", "a", "None", "b"]
    assert (table.skipped_row_count, "--keep-label NA" in column.notes[0]) == (2, True)
    assert "NA" in read(content, "g", kind, keep_label=("NA",)).columns[0].levels


def test_inferred_kind_mostly_numbers_rejects_stray_word(read):
    assert to_lists(read("x\n1\n2.5\nNA\n", "x", "inferred")) == [[1, 2.5]]
    with pytest.raises(InputError, match=r"line 4.*'oops'.*--missing"):
        read("x\n1\n2.5\noops\n", "x", "inferred")


def test_text_predictor_advises_formula(read):
    with pytest.raises(InputError, match="--formula") as caught:
        read("x,y\nAdelie,1\nGentoo,2\n", "x", "number_or_date")
    assert "--missing" not in str(caught.value)
