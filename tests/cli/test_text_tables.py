"""Each form of text file gives the clean file's values, or a message that names the cause."""

import gzip
import io
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from bayestwin.analytic.errors import InputError
from bayestwin.cli.readers import text_files
from bayestwin.cli.readers.options import Column
from bayestwin.cli.readers.table import read_table
from cli.helpers import to_lists
from hypothesis import given, settings
from hypothesis import strategies as st

X, Y = [1, 2, 3], [1234.5, -2.25, 0.125]
CLEAN = "x,y\n1,1234.5\n2,-2.25\n3,0.125\n"
BODY = CLEAN.removeprefix("x,y\n")


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "aligned": "  x       y\n  1  1234.5\n  2   -2.25\n  3   0.125\n",
    "aligned with decimal commas": "x y\n1,0 1234,5\n2,0 -2,25\n3,0 0,125\n",
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "quoted": '"x","y"\n"1","1234.5"\n"2","-2.25"\n"3","0.125"',
    "quoted, with gaps": '"x","y",n\n\n"1",1234.5,"a, ""b"""\n"2",-2.25,\n\n3,0.125,""\n',
    "quoted after spaces": '"x", "y"\n"1", "1234.5"\n"2", "-2.25"\n"3", "0.125"\n',
    "notes": 'x,y,note\n1,1234.5,"a, b\n# c"\n2,-2.25,5" pipe #2\n3,0.125\n',
    "thousands commas": 'x,y\n1,"1,234.5"\n2,−2.25\n3,1.25E-01\n',
    "thousands points": "x;y\n1;1.234,5\n2;-2,25\n3;0,125\n",
    "thousands spaces": "x;y\n1;1\u00a0234,5\n2;-2,25\n3;,125\n",
    "blank rows": "\nx,y\n\n1,1234.5\n,\n  \n2,-2.25\n3,0.125\n,,,\n",
    "comments": '# x, y\nx,y\n1,1234.5\n# a "remark\n#9,9\n2,-2.25\n3,0.125\n',
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "titles": "Plot of x and y\nExported,2024-01-31,by,me\n\n" + CLEAN,
    "header in a comment": "# x y\n" + BODY.replace(",", " "),
    "names in another case": " X , Y \n" + BODY,
    "trailing separators": "x,y\n" + BODY.replace("\n", ",\n"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("keys", ["x y", "1 2"])
@pytest.mark.parametrize("form", FORMS)
def test_read_table_any_dialect_gives_clean_values(read, form, keys):
    table = read(FORMS[form], keys)
    assert (to_lists(table), table.skipped_row_count) == ([X, Y], 0)


@pytest.mark.parametrize(
    ("content", "keys", "names", "values"),
    [
        (BODY, "2 1", ("column 2", "column 1"), [Y, X]),
        ("Trial run\n" + BODY, "2", ("column 2",), [Y]),
        ("1,5;2,5\n3,5;4,5\n", "2", ("column 2",), [[2.5, 4.5]]),
        ("1,5  2,5\n3,5  4,5\n", "2", ("column 2",), [[2.5, 4.5]]),
        ("ann lee,3\nbo,4\nann lee,5\n", "2", ("column 2",), [[3, 4, 5]]),
        ("S1,3\nS20,4\n", "2", ("column 2",), [[3, 4]]),
        ("0,1\n1,3\n2,5\n", "2", ("column 2",), [[1, 3, 5]]),
        ("x,y\n#DIV/0!,3\n1,4\n", "2", ("y",), [[3, 4]]),
        ("NA,3\n1,4\n2,5\n", "2", ("column 2",), [[3, 4, 5]]),
        ("y\n1,5\n2,5\n", "1", ("y",), [[1.5, 2.5]]),
        ("y\n1,5\n2\n", "Y", ("y",), [[1.5, 2]]),
        ("wing length\n1\n2\n", ["Wing length"], ("wing length",), [[1, 2]]),
        ("wing length   mass\n1   2\n", ["wing length"], ("wing length",), [[1]]),
        ("#,y #2\n1,5\n2,6\n", ["#", "y #2"], ("#", "y #2"), [[1, 2], [5, 6]]),
        ("id,y\n#17,5\n#18,6\n", "y", ("y",), [[5, 6]]),
        ("country,2019\nUK,5\nFR,6\n", "2019", ("2019",), [[5, 6]]),
        ('x,"mass\n(kg)"\n1,5\n', ["mass (kg)"], ("mass (kg)",), [[5]]),
        ("x\ty\n1\t1.234\n", "y", ("y",), [[1.234]]),
        ("x;y\n0,5;1.234\n", "y", ("y",), [[1234]]),
    ],
)
def test_read_table_finds_header_and_first_row(read, content, keys, names, values):
    table = read(content, keys)
    assert (tuple(column.name for column in table.columns), to_lists(table)) == (names, values)


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        ("", "x", "is empty"),
        ("x,y\n", "x y", "no rows of data"),
        ("x,y\n1,\n", "x y", "no usable rows.*'y'"),
        ("Title\n" + CLEAN, "z", "no column 'z'; the columns are 1 'x', 2 'y'"),
        (BODY, "y", "no header.*1 to 2"),
        (BODY, "3", "no column '3'"),
        ("y,y\n1,2\n", "y", "columns 1 and 2"),
        ("# note\n\n" + CLEAN + "4,?\n", "y", r"line 7, column 'y': '\?'.*--missing"),
        (CLEAN + "4,-inf\n", "y", "line 5.*finite"),
        (CLEAN + "#REF!,4\n", "x", "line 5.*#REF!"),
        ("1,oops\n2,3\n4,5\n", "2", "line 1.*oops"),
        (CLEAN + "4,1,234.5\n", "y", "line 5: expected 2 cells but found 3"),
        ("1,2.5\n3,4\n5\n", "1", "line 3: expected 2 cells but found 1"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "1 2", "line 2: expected 2 cells but found 4"),
        ("x y z\n1 2 3\n4   6\n", "y", "line 3: expected 3 cells but found 2"),
        ('x,y,note\n1,2,"open\n3,4,b\n', "y", "line 2: a quote"),
        (CLEAN + "Total,1232.375\n", "y", "line 5.*totals"),
        ('x,y\n1,"1,234"\n', "y", "line 2.*'1,234'.*--decimal"),
        ("x;y\n1;1.234\n", "y", "line 2.*'1.234'.*--decimal"),
        ("x;y\n1;1.5\n2;2,5\n", "y", "line 3.*'2,5'.*'1.5'"),
        ("x,y°\n1,2\n".encode("cp1252"), "x", "--encoding"),
        (CLEAN.encode("utf-16-le"), "x", "--encoding"),
        (b"PAR1 cut short", "x", "cannot be read"),
        (b"PK\x03\x04 cut short", "x", "cannot be read"),
        (gzip.compress(CLEAN.encode())[:-9], "x", "cannot be read"),
    ],
)
def test_read_table_invalid_file_names_cause(read, content, keys, message):
    with pytest.raises(InputError, match=message) as caught:
        read(content, keys)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(("name", "message"), [("absent.csv", "No such file"), ("", "directory")])
def test_read_table_path_is_not_a_file_raises(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        read_table(str(tmp_path / name), [Column("x", "number")])


def test_read_table_options_resolve_encoding_and_decimal_mark(read):
    assert to_lists(read(CLEAN.encode("utf-16"), encoding="utf-16")) == [X, Y]
    assert to_lists(read("x;y\n1;1,234\n", "y", decimal="point")) == [[1234]]
    assert to_lists(read("x;y\n1;1,234\n", "y", decimal="comma")) == [[1.234]]
    assert to_lists(read("1,5\n2,5\n", "1", decimal="comma")) == [[1.5, 2.5]]
    with pytest.raises(InputError, match="--encoding 'klingon'"):
        read(CLEAN, encoding="klingon")


def test_read_table_missing_codes_are_skipped_and_counted(read):
    text = "x;y;z\n1;-99.990;\n2;-99,99;\n;3;\n4;na;\n;;note\n;;\n5;0,5;\n"
    table = read(text, missing=("-99.99", "NA"))
    assert (to_lists(table), table.skipped_row_count) == ([[5], [0.5]], 5)


def test_read_table_small_blocks_give_same_result(read, monkeypatch):
    monkeypatch.setattr(text_files, "BLOCK_LENGTH", 200)
    text = "x,note\n" + '01/02/2024,"a\nb"\n' * 60
    table = read(text + "13/02/2024,c\n", "x", "number_or_date")
    assert to_lists(table) == [[datetime(2024, 2, 1)] * 60 + [datetime(2024, 2, 13)]]
    with pytest.raises(InputError, match="line 122"):
        read(text + "soon,c\n", "x", "number_or_date")


def test_read_table_reads_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert to_lists(read_table("-", [Column("y", "number")])) == [Y]


@pytest.mark.parametrize(
    ("name", "numbers"),
    [("series/co2_mm_mlo_2023.txt", [3, 4]), ("textbook/newcomb_light.txt", [1])],
)
def test_read_table_published_files_match_loadtxt(reference_data, name, numbers):
    path = reference_data / name
    table = read_table(str(path), [Column(str(number), "number_or_date") for number in numbers])
    assert to_lists(table) == [np.loadtxt(path, usecols=number - 1).tolist() for number in numbers]


@pytest.mark.parametrize(
    ("content", "line_number"),
    [
        ("k,y\na,1\nb,2\nc,3\nd,4\nTotal,10\nSource: ONS,\n", 6),
        ("k,y\nGrand total:,10\na,1\nb,2\nc,3\nd,4\n", 2),
        ("k,y\na,1\nb,2\nSubtotal,3\nc,3\nd,4\n", 4),
        ("k,y\na,1\nb,2\nNorth Total,3\nc,3\nd,4\nSouth Total,7\n", 4),
        ("k,y\na,1\nb,2\nc,4\nAverage,2\n", 5),
        (",k,y\n0,a,1\n1,b,2\n2,c,4\n3,All,7\n", 5),
        ('"k","y"\n"a",1\n"b",2\n"c",4\n"Mean of sites",2.33\n"Note",\n', 5),
        ("k,y\na,1\nb,2\nTotal [1],4\n", 4),
        ("k;y\na;1\nb;2\nSumme;3\n", 4),
        ("k y\na 1\nb 2\nTOTAL 3\n", 4),
    ],
)
def test_summary_row_anywhere_raises(read, content, line_number):
    with pytest.raises(InputError, match=f"line {line_number}.*summary row.*--keep-label"):
        read(content, "y")


@pytest.mark.parametrize("content", ["y\n3\n1\n4\n5\n13\n", "k,y\na,3\nb,1\nc,4\nd,5\n,13\n"])
def test_unlabelled_sum_in_last_row_raises_unless_kept(read, content):
    with pytest.raises(InputError, match=r"line 6: 13 is the sum.*--keep-label"):
        read(content, "y")
    assert to_lists(read(content, "y", keep_label=("",))) == [[3, 1, 4, 5, 13]]


@pytest.mark.parametrize(
    "rows",
    ["1,1\n2,1\n3,2\n4,4\n10,8\n", "1,3\n2,1\n3,4\n4,5\n5,13\n", "1,3\n2,1\n3,4\n4,5\n10,14\n"],
)
def test_last_row_that_is_not_sum_of_every_column_is_data(read, rows):
    assert len(to_lists(read("x,y\n" + rows))[0]) == 5


def test_summary_label_as_missing_code_is_skipped_only_in_requested_column(read):
    content = "x,y\n1,5\n2,6\nTotal,12\n"
    assert to_lists(read(content, missing=("total",))) == [[1, 2], [5, 6]]
    with pytest.raises(InputError, match=r"line 4.*summary row"):
        read(content, "y", missing=("total",))


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (["Heat", "Total Recall", "Mean Girls", "Up"], {}),
        (["Good", "Average", "Poor", "Average"], {}),
        (["Shell", "Total", "BP", "Eni"], {"keep_label": ("total",)}),
    ],
)
def test_summary_word_in_ordinary_label_is_data(read, labels, options):
    rows = "".join(f"{label},{y}\n" for label, y in zip(labels, [1, 7, 2, 9], strict=True))
    assert to_lists(read("k,y\n" + rows, "y", **options)) == [[1, 7, 2, 9]]


@pytest.mark.parametrize(
    ("content", "key", "first_value"),
    [
        (pd.Series([101, 104, 110]).to_csv(), "2", 0),
        (pd.Series([101, 104, 110]).to_csv(index=False), "1", 0),
        (pd.DataFrame({0: [0.5, 1.5, 2.5], 1: [101, 104, 110]}).to_csv(index=False), "2", 1),
        ("country,2019\nUK,101\nFR,104\nDE,110\n", "2", 2019),
        ("dose,105\n1,101\n2,104\n3,110\n", "2", 105),
        ("2019,2020\n7,101\n8,104\n9,110\n", "2", 2020),
    ],
)
def test_numeric_header_needs_header_option(read, content, key, first_value):
    with pytest.raises(InputError, match=r"line 1.*--header or --no-header"):
        read(content, key)
    assert to_lists(read(content, key, header=True)) == [[101, 104, 110]]
    assert to_lists(read(content, key, header=False)) == [[first_value, 101, 104, 110]]


@pytest.mark.parametrize("content", ["1,5\n2,25\n", "1,5\n2,25\n3\n", "1.000,5\n-2,25\n"])
def test_headerless_comma_needs_decimal_option(read, content):
    with pytest.raises(InputError, match=r"line 1.*--decimal comma"):
        read(content, "1")
    assert to_lists(read(content, "1", decimal="comma"))[0][1] in (2.25, -2.25)


def test_headerless_comma_with_decimal_point_is_two_cells(read):
    assert to_lists(read("1,5\n2,25\n", "1", decimal="point")) == [[1, 2]]


@pytest.mark.parametrize("labels", ["A #17 B #18 C", "#1 2 3 #4 5", "a b c #d #e"])
@pytest.mark.parametrize("separator", ",\t ")
def test_label_with_hash_needs_comments_option(read, labels, separator):
    rows = [("id", "y"), *zip(labels.split(), "12345", strict=True)]
    content = "".join(separator.join(row) + "\n" for row in rows)
    with pytest.raises(InputError, match=r"comment or a row.*--no-comments"):
        read(content, "y")
    assert to_lists(read(content, "y", comments=False)) == [[1, 2, 3, 4, 5]]
    assert len(read(content, "y", comments=True).columns[0].values) == 3


@pytest.mark.parametrize("keys", ["1 2", "y x"])
def test_prose_above_table_needs_skip_rows(read, keys):
    prose = "Dataset: Example\n  1 Response Variable (y)\n  B0  -0.26  0.23\n  36  2\n\n" * 8
    content = prose + "   0.1   0.2\n 338.8 337.4\n"
    with pytest.raises(InputError, match="--skip-rows"):
        read(content, keys)
    assert to_lists(read(content, "1 2", skip_rows=40)) == [[0.1, 338.8], [0.2, 337.4]]
    with pytest.raises(InputError, match="line 43"):
        read(content + "1 x\n", "1 2", skip_rows=40)
    with pytest.raises(InputError, match="empty after --skip-rows"):
        read(content, "1", skip_rows=10**12)


@pytest.mark.parametrize("cell", ["a" * 200_000, "a, b\n" * 900], ids=["one line", "many lines"])
def test_long_quoted_cell_in_unused_column_is_ignored(read, cell):
    assert to_lists(read(f'y,note\n1,"{cell}"\n2,b\n', "y")) == [[1, 2]]


@settings(max_examples=40)
@given(
    rows=st.lists(
        st.tuples(st.none() | st.integers(-999, 999), st.text('ab ,;"\n', max_size=4)),
        min_size=1,
        max_size=12,
    ),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([0, 1]),
    block_length=st.integers(40, 200),
)
def test_read_table_inverts_to_csv(tmp_path_factory, rows, separator, quoting, block_length):
    frame = pd.DataFrame([(1, "a"), *rows], columns=["y", "note"]).assign(z=0.5)
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    frame.to_csv(path, sep=separator, quoting=quoting, index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_files, "BLOCK_LENGTH", block_length)
        table = read_table(str(path), [Column("y", "number")])
    assert to_lists(table) == [frame.y.dropna().tolist()]
    assert table.skipped_row_count == frame.y.isna().sum()
