"""Each container's mask, unit, index and logical type is honoured or rejected."""

import subprocess
import sys
from datetime import datetime, time, timedelta
from decimal import Decimal

import cftime
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from astropy import units as u
from astropy.nddata import NDDataArray
from astropy.table import MaskedColumn, QTable, Table
from astropy.time import Time, TimeDelta
from astropy.utils.masked import Masked
from bayestwin.analytic import Coin, Fourier, GammaPoisson, InputError, Linear, Regression
from bayestwin.analytic.inputs.categories import encode_labels
from bayestwin.analytic.inputs.observations import check_rows, check_x
from bayestwin.analytic.inputs.schema import Category, ColumnSelection
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

LINE = Regression(Linear(), sigma=1)
X = np.array([3.0, 1, 2])
Y = 2 * X + 1
MASK = np.array([False, True, False])


def get_type_name(value):
    return type(value).__name__


@pytest.mark.parametrize(
    "column",
    [
        np.ma.array(X),
        Masked(X),
        MaskedColumn(X),
        100 * X * u.percent,
        pd.array(X, "Float32"),
        pd.Series(X, dtype="double[pyarrow]"),
        pd.Series(X, dtype="Sparse[float]"),
        pd.Index(X),
        pl.Series(X).cast(pl.Decimal(5, 1)),
        pl.Series(X).cast(pl.Int128),
        pa.chunked_array([X[:1], X[1:]]),
        pa.table({"a": X}),
        list(pa.array(X)),
        xr.DataArray(X, attrs={"units": "K"}),
        xr.Dataset({"a": ("t", X)}),
        Table({"a": X}),
        np.rec.fromarrays([X], names="a"),
        {"a": X},
        [Decimal(3), 1, np.float32(2)],
    ],
    ids=get_type_name,
)
def test_fit_reads_numbers_from_container(column):
    assert LINE.fit(column, Y).mean == pytest.approx([1, 2])
    assert LINE.fit(Y, column).mean == pytest.approx([-0.5, 0.5])


@pytest.mark.parametrize(
    "column",
    [
        np.ma.array([1, 1, 1], mask=MASK),
        Masked([1, 1, 1], mask=MASK),
        Masked([1, 1, 1] * u.one, mask=MASK),
        list(Masked([1, 1, 1], mask=MASK)),
        list(np.ma.array([[1], [1], [1]], mask=MASK)),
        [1, np.ma.masked, 1],
        [[1], [Masked(1, mask=True)], [1]],
        MaskedColumn([1, 1, 1], mask=MASK),
        Table({"a": MaskedColumn([1, 1, 1], mask=MASK)}),
        QTable({"a": Masked([1, 1, 1], mask=MASK)}),
        np.ma.array([(1,), (1,), (1,)], mask=[(0,), (1,), (0,)], dtype=[("a", int)]),
        pd.array([True, None, True]),
        pd.Series([1, None, 1], dtype="int8[pyarrow]"),
        pd.Categorical([1, None, 1]),
        pd.Series([1, pd.NA, 1], dtype=object),
        pl.Series([True, None, True]),
        pa.array([1, 1, 1], mask=MASK),
        pa.array([1, None, 1]).dictionary_encode(),
        NDDataArray(np.ones(3), mask=MASK),
        xr.DataArray([1, -9, 1], attrs={"_FillValue": -9}),
        xr.DataArray(Masked([1, 1, 1], mask=MASK)),
    ],
    ids=get_type_name,
)
def test_masked_value_raises_with_row(column):
    for fit in (
        lambda: LINE.fit(column, Y),
        lambda: LINE.fit(X, column),
        lambda: LINE.fit(X, Y, column),
        lambda: Coin().fit(column),
        lambda: GammaPoisson().fit([1, 2, 3], column),
        lambda: encode_labels("folds", column),
    ):
        with pytest.raises(InputError, match="row 1"):
            fit()


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (X * u.km, "unit 'km'"),
        (X * u.ABmag, "unit 'mag"),
        ([1 * u.m, 2 * u.km, 3 * u.m], "unit 'm'"),
        (Table({"a": X * u.km}), "unit 'km'"),
        (xr.DataArray(X * u.km), "unit 'km'"),
        (xr.DataArray(X, attrs={"scale_factor": 0.1}), "decode_cf"),
        (xr.DataArray(X, attrs={"units": "hours since 2000-01-01"}), "decode_cf"),
        (pa.array(pd.period_range("2020", periods=3, freq="M")), "unsupported type"),
        (pd.period_range("2020", periods=3, freq="M"), "be a number"),
        (pd.interval_range(0, 3), "be a number"),
        (pa.array([time(1), time(2), time(3)]), "be a number"),
        (pl.Series([time(1), time(2), time(3)]), "be a number"),
        (pl.Series(["1", "2", "3"], dtype=pl.Categorical), "categorical|be a number"),
        (np.array(["1", "2", "3"]), "be a number"),
        ([np.timedelta64(1, "h"), 2, 3], "be a duration, but row 1"),
        ([datetime(2020, 1, 1), pd.NaT, datetime(2020, 1, 3)], "be a date, but row 1"),
        ([cftime.Datetime360Day(2000, 2, day) for day in (1, 2, 30)], "calendar '360_day'"),
        ([cftime.DatetimeNoLeap(2000, 2, day) for day in (1, 2, 3)], "calendar 'noleap'"),
        (sparse.csr_array(X[:, None]), "toarray"),
        ([10**400, 1, 2], "float64"),
        (X + 1j, "real numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsupported_logical_type_raises(column, message):
    for arguments in (column, Y), (X, column):
        with pytest.raises(InputError, match=message):
            LINE.fit(*arguments)


HOURS = np.array([6, 12, 36], "m8[h]")
INSTANTS = np.datetime64("1970-01-01") + HOURS


@pytest.mark.parametrize(
    ("kind", "column"),
    [
        ("duration", HOURS),
        ("duration", HOURS.tolist()),
        ("duration", pd.Series(HOURS)),
        ("duration", pl.Series(HOURS.astype("m8[ms]"))),
        ("duration", pd.Series(HOURS).astype("duration[ns][pyarrow]")),
        ("duration", [6, 12, 36] * u.hour),
        ("duration", [6 * u.hour, 720 * u.minute, 1.5 * u.day]),
        ("duration", TimeDelta([6, 12, 36] * u.hour)),
        ("date", Time(INSTANTS.astype("M8[ns]"))),
        ("date", Time(INSTANTS.astype("M8[ns]")).tt),
        ("date", pl.Series(INSTANTS.astype("M8[ms]")).dt.convert_time_zone("Asia/Tokyo")),
        ("date", pa.array(INSTANTS.astype("M8[s]"), pa.timestamp("s", "America/New_York"))),
        ("date", list(pd.DatetimeIndex(INSTANTS, tz="UTC").tz_convert("Asia/Tokyo"))),
        ("date", xr.DataArray(INSTANTS)),
        ("date", cftime.num2date([6, 12, 36], "hours since 1970-01-01", "standard")),
        ("date", cftime.num2date([6, 12, 36], "hours since 1969-12-19", "julian")),
    ],
    ids=get_type_name,
)
def test_times_convert_to_days(kind, column):
    x, schema = check_x(column)
    assert x.tolist() == pytest.approx([0.25, 0.5, 1.5], abs=1e-9)
    assert schema.types[0].kind == kind
    with pytest.raises(InputError, match=f"y must hold plain numbers, got {kind}s"):
        LINE.fit(X, column)


def test_fit_on_durations_takes_duration_period_and_rejects_other_kinds():
    hours = np.arange(48)
    model = Regression(Fourier(1, "12h"), sigma=1)
    exact = model.fit(hours.astype("m8[h]"), np.sin(hours * np.pi / 6))
    assert exact.predict(timedelta(hours=51)).mean == pytest.approx(1)
    for x in [3.0], INSTANTS:
        with pytest.raises(InputError, match="must hold durations, as in the fit"):
            exact.predict(x)


def test_xarray_unit_label_must_match_fit():
    def label(values, unit):
        return xr.DataArray(values, attrs={"units": unit})

    exact = LINE.fit(label(X, "km"), label(Y, "K"))
    with pytest.raises(InputError, match="x must have the unit 'km', as in the fit, got 'm'"):
        exact.predict(label(X, "m"))
    with pytest.raises(InputError, match="y must have the unit 'K'"):
        exact.update(label(X, "km"), label(Y, "degC"))


def test_xarray_fit_without_dask_succeeds():
    program = (
        "import sys; sys.modules['dask'] = None\n"
        "import xarray as xr; from bayestwin.analytic import Linear, NormalMean, Regression\n"
        "x = xr.DataArray([1, 2, 3])\n"
        "assert abs(Regression(Linear(), sigma=1).fit(x, 2 * x).mean[1] - 2) < 1e-12\n"
        "assert abs(NormalMean(sigma=1).fit(x).mean - 2) < 1e-12"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@settings(max_examples=15)
@given(st.permutations(range(4)), st.sampled_from([range(4), list("abcd")]), st.booleans())
def test_permuted_index_raises(order, labels, as_xarray):
    x = pd.Series([3.0, 1, 2, 0], pd.Index(labels, name="row"))
    permuted = x.iloc[order].to_xarray() if as_xarray else x.iloc[order]
    for arguments in (
        (permuted, 2 * x),
        (x.to_frame(), 2 * permuted),
        (x, 2 * x, permuted + 1),
        ({"x": permuted}, 2 * x),
    ):
        if order == sorted(order):
            assert LINE.fit(*arguments).mean == pytest.approx([0, 2], abs=1e-12)
        else:
            with pytest.raises(InputError, match="same labels in another order"):
                LINE.fit(*arguments)


def test_index_with_other_rows_raises_unless_default_and_disjoint():
    table = pd.DataFrame({"x": [1, None, 3, 4], "y": [2, 4, None, 8]})
    with pytest.raises(InputError, match="different labels: row 1 is 2 in x and 1 in y"):
        LINE.fit(table.x.dropna(), table.y.dropna())
    assert LINE.fit(pd.Series(X, list("abc")), pd.Series(Y)).mean == pytest.approx([1, 2])


def test_transposed_xarray_raises():
    x = xr.DataArray(np.eye(3), dims=("feature", "time"))
    with pytest.raises(InputError, match="transpose"):
        LINE.fit(x, xr.DataArray(Y, dims="time"))


@pytest.mark.parametrize("make_table", [pd.DataFrame, pl.DataFrame, pa.table, Table, dict])
def test_predict_matches_columns_by_name(make_table):
    exact = LINE.fit(make_table({"x": X}), Y)
    assert exact.names == ("intercept", "x")
    assert exact.predict(make_table({"note": list("abc"), "x": X})).mean == pytest.approx(Y)
    for other in make_table({"y": Y}), pd.Series(Y, name="y"):
        with pytest.raises(InputError, match=r"'x'.*'y'"):
            exact.predict(other)


def test_predict_checks_kind_of_every_column():
    exact = Regression(Linear(1), sigma=1).fit({"dose": X, "day": INSTANTS}, Y)
    with pytest.raises(InputError, match=r"x\['day'\] must hold dates"):
        exact.predict({"dose": X, "day": X})


@pytest.mark.parametrize("labels", [["Adelie", "Gentoo", "Adelie"], pd.Categorical([4, 6, 4])])
def test_category_given_to_numeric_basis_raises_with_name(labels):
    with pytest.raises(InputError, match=r"x\['species'\].*from_formula"):
        LINE.fit(pd.DataFrame({"x": X, "species": labels}), Y)


@pytest.mark.parametrize(
    "labels",
    [[10, 9, 10], [10.0, 9.0, 10.0], ["10", "9", "10"], pl.Series([10, 9, 10]), [10, "9", 10.0]],
)
def test_encode_labels_gives_same_levels_for_every_type(labels):
    codes, levels = encode_labels("g", labels)
    assert (codes.tolist(), levels) == ([1, 0, 1], ("9", "10"))


def test_new_levels_get_own_codes_and_old_codes_stay():
    selection = ColumnSelection(("x",), (Category("g"), Category(("g", "h"))))
    table = {"unused": [None] * 3, "g": list("bcb"), "h": [1, 1, 2], "x": X, "y": Y}
    rows = check_rows(table, "y", selection=selection)
    assert rows.x.tolist() == [[3, 0, 0], [1, 1, 2], [2, 0, 1]]
    assert rows.predictors.names == ("x", "g", "g:h")
    x, schema = check_x({"x": X, "h": [1, 1, 1], "g": list("cda")}, rows.predictors)
    assert x[:, 1].tolist() == [1, 3, 2]
    assert schema.get_levels(Category("g")) == ("b", "c", "a", "d")
    assert check_x(x[1:2], rows.predictors)[1].get_levels(Category("g")) == ("b", "c", "d")
    assert check_x(rows[1:].x)[1] == rows.predictors
    with pytest.raises(InputError, match="must be a table"):
        check_x(np.asarray(rows.x), rows.predictors)


def test_control_characters_in_names_are_escaped():
    table = pd.DataFrame({"a\x1b[2J\n": X})
    exact = LINE.fit(table, Y)
    assert exact.names[1] == r"a\x1b[2J\n"
    assert exact.predict(table).mean == pytest.approx(Y)


def test_error_message_length_is_bounded():
    text = "\x1b" + "z" * 1_000_000
    for call in (
        lambda: LINE.fit([text], [1]),
        lambda: LINE.fit({"x": X}, Y).predict({f"{text}{j}": X for j in range(30)}),
        lambda: Coin(text),
        lambda: Coin().fit(heads=10**5000, trials=1),
        lambda: Fourier(1, text),
    ):
        with pytest.raises(InputError) as raised:
            call()
        assert len(str(raised.value)) < 1000
        assert "\x1b" not in str(raised.value)
