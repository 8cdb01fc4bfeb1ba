"""Accepted dtypes, dates and tables, and the errors for invalid data."""

import math
import tracemalloc
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from bayestwin.analytic import (
    Coin,
    Features,
    Fourier,
    GammaPoisson,
    InputError,
    Linear,
    Polynomial,
    Regression,
    UnknownSigma,
)

X = np.random.default_rng(0).integers(0, 100, (14, 2)).astype(float)
Y = np.arange(14.0) ** 2 % 11
LINE = Regression(Linear(), sigma=1)
DAYS = np.datetime64("2024-02-20") + np.arange(14)


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        lambda a: a.repeat(2, axis=0)[::2],
        *(lambda a, t=t: a.astype(t) for t in ("i1", "u2", "f2", "f4", ">f8", "g", object)),
        pd.DataFrame,
        lambda a: pd.DataFrame(a).astype("Int64"),
        pl.DataFrame,
    ],
)
def test_fit_any_dtype_or_layout_matches_lstsq(convert):
    expected = np.linalg.lstsq(np.column_stack([np.ones(14), X]), Y)[0]
    assert LINE.fit(convert(X), convert(Y)).mean == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    "dates",
    [
        *(DAYS.astype(f"datetime64[{unit}]") for unit in ("D", "s", "ms", "us", "ns")),
        DAYS.tolist(),
        pd.Series(DAYS),
        pd.DatetimeIndex(DAYS).tz_localize("UTC").tz_convert("Asia/Tokyo"),
        pd.Series(DAYS).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        pd.DataFrame({"day": DAYS}),
        pl.Series(DAYS),
    ],
)
def test_fit_on_dates_counts_days_from_1970(dates):
    basis = Polynomial(1, origin=date(2024, 2, 20), scale="1w") + Fourier(2, timedelta(days=7), 1)
    exact = Regression(basis, sigma=1).fit(dates, Y)
    plain = Regression(Polynomial(1, origin=19773, scale=7) + Fourier(2, 7, 1), sigma=1)
    expected = plain.fit(19773 + np.arange(14), Y)
    assert exact.mean.tolist() == expected.mean.tolist()
    assert exact.predict(np.datetime64("2024-02-21T12")).mean == expected.predict(19774.5).mean


def test_prior_accepts_dates_and_numbers():
    prior = Regression(Fourier(1, "1y", tau0=2), sigma=1, intercept=False).fit([], [])
    for x in DAYS, Y:
        assert prior.predict(x).sd == pytest.approx(2)  # τ₀ √(sin² + cos²)
    assert prior.update(DAYS, Y).n == 14


def test_fit_table_of_dates_and_numbers_matches_day_counts():
    table = pd.DataFrame({"dose": X[:, 0], "day": DAYS})
    expected = LINE.fit(np.column_stack([X[:, 0], 19773 + np.arange(14)]), Y)
    assert LINE.fit(table, Y).mean == pytest.approx(expected.mean)


@pytest.mark.parametrize(
    ("period", "days"),
    [
        ("1y", 365.25),
        ("24h", 1),
        ("2 weeks", 14),
        (np.timedelta64(36, "h"), 1.5),
        (pd.Timedelta("7D"), 7),
        (np.timedelta64(1, "Y"), 365.25),
    ],
)
def test_duration_converts_to_days(period, days):
    assert Fourier(1, period).period == days


def test_table_header_names_coefficients_and_orders_columns():
    table = pd.DataFrame(X, columns=["dose", "age"])
    exact = LINE.fit(table, Y)
    assert exact.names == ("intercept", "dose", "age")
    assert exact.predict(table[["age", "dose"]]).mean == pytest.approx(exact.predict(X).mean)
    with pytest.raises(InputError, match=r"must have the columns \['dose', 'age'\]"):
        exact.predict(table.rename(columns={"age": "height"}))


def test_clashing_names_become_unique():
    basis = Fourier(1, 7, 1) + Fourier(1, 365.25, 1) + Features([np.sqrt, lambda x: x], 1)
    assert Regression(basis, sigma=1).fit(Y, Y).names == (
        "intercept",
        *(f"{name} 1 (period {period})" for period in (7, 365.25) for name in ("sin", "cos")),
        "sqrt",
        "phi 2",
    )
    table = pd.DataFrame(np.tile(X, 2), columns=["sigma", "intercept", "a", "a"])
    exact = Regression(Linear(1) + Linear(2), sigma=UnknownSigma()).fit(table, Y)
    assert len(set(exact.parameters)) == 10


def test_fourier_small_cutoff_keeps_prior_sds_positive():
    assert Regression(Fourier(200, 1, 1, cutoff=2), sigma=1).fit(Y / 11, Y).sd.min() > 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LINE.fit(X, Y, np.r_[1, 1, -2, np.ones(11)]), r"at least 0, but row 2.*-2"),
        (lambda: LINE.fit(X, Y, [1, 2]), "14 rows, got 2 weights"),
        (lambda: LINE.fit(X, X), r"y must be one column.*\(14, 2\)"),
        (lambda: LINE.fit([[1, 2], [3]], [1, 2]), "rectangular"),
        (lambda: LINE.fit(np.array(["2024-01-01", "NaT"], "M8[D]"), [1, 2]), "row 1"),
        (lambda: LINE.fit(pd.Series([1, None, 2], dtype="Int64"), [1, 2, 3]), "row 1"),
        (lambda: LINE.fit(X, Y).predict([1, 2]), r"2 predictor\(s\).*shape \(2,\)"),
        (lambda: LINE.fit(X, Y).update(X[:, :1], Y), r"2 predictor\(s\).*shape \(14, 1\)"),
        (lambda: LINE.fit(X[:2], Y[:2]), "too few rows.*intercept, x1, x2"),
        (lambda: LINE.fit(np.c_[X, X[:, 0] / 10], Y), "columns x1, x3 are zero, collinear"),
        (lambda: LINE.fit(np.c_[X, 0 * Y], Y), "columns x3 are zero"),
        (lambda: LINE.fit(np.c_[X, 0 * Y + 0.3], Y), "columns intercept, x3 are"),
        (lambda: Regression(Fourier(5, 1), sigma=1).fit(np.arange(14) / 10, Y), "sin 5 are"),
        (lambda: Regression(Fourier(1, 1), sigma=1).fit(X, Y), r"needs x of shape \(N,\)"),
        (lambda: Regression(Linear([1, 2, 3]), sigma=1).fit(X, Y), "has 2 columns, got 3"),
        (lambda: Regression(Polynomial(5), sigma=1).fit(1e9 + Y, Y), "an origin and a scale"),
        (lambda: Regression(Linear(1e20), sigma=1).fit(np.c_[X, X], Y), "tighter prior"),
        (lambda: Regression(Features([np.log]), sigma=1).fit([1, 2, -1], Y[:3]), "log.*row 2"),
        (lambda: Regression(Features([np.diff]), sigma=1).fit(Y, Y), r"shape \(14,\)"),
        (lambda: Regression(Features([lambda x: x - x.mean()]), sigma=1).fit(Y, Y), "own x"),
        (lambda: Regression(Linear(), sigma=UnknownSigma()).fit(X, X @ [0.1, 3]), "Give sigma"),
        (lambda: Linear(pd.Series({"b": 1, "a": 2})), "tau0 must be.*labels would be ignored"),
        (lambda: Linear(1, mean={"b": 1, "a": 2}), "mean must be.*labels would be ignored"),
        (lambda: Regression(Features([math.sin]), sigma=1).fit(Y, Y), "sin gets x as a NumPy"),
        (
            lambda: Regression(Features({"dose": lambda x: x["a"]}), sigma=1).fit(X, Y),
            r"dose gets x as a NumPy array, here of shape \(14, 2\).*IndexError",
        ),
        (lambda: LINE.fit(pl.DataFrame(X).lazy(), Y), r"LazyFrame: call its collect\(\)"),
        (lambda: LINE.fit(DAYS.astype(str), Y), "row 0.*pandas.to_datetime"),
        (lambda: LINE.fit(pd.DatetimeIndex(DAYS).to_period("D"), Y), "row 0.*to_timestamp"),
        (lambda: LINE.fit(DAYS, Y).predict([2005.25]), "must hold dates.*got plain numbers"),
        (lambda: LINE.fit(DAYS, Y).update(Y, Y), "must hold dates.*got plain numbers"),
        (lambda: LINE.fit(2000 + Y, Y).predict(DAYS), "must hold plain numbers.*got dates"),
        (lambda: Regression(Fourier(1, "1y"), sigma=1).fit(Y, Y), "period='1y', which needs dates"),
        (lambda: Regression(Polynomial(1, origin=DAYS[0]), sigma=1).fit(Y, Y), "origin=.*dates"),
        (lambda: Fourier(2, 0), "period must be positive"),
        (lambda: Fourier(2, "3 moons"), "duration such as 7d"),
        (lambda: Fourier(2.5, 1), "order must be an integer"),
        (lambda: Fourier(2, 1, tau0=math.nan), "tau0 must be positive"),
        (lambda: Fourier(10**12, 1), "at most 10,000 coefficients"),
        (lambda: LINE.fit(np.broadcast_to(1.0, (2, 20_000)), [1, 2]), "at most 10,000"),
    ],
)
def test_bad_input_raises(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(
    "fit",
    [
        lambda x, flips: Regression(Fourier(50, 1, 5), sigma=1).fit(x, x),
        lambda x, flips: Coin().fit(flips),
        lambda x, flips: GammaPoisson().fit(flips),
    ],
    ids=["regression", "coin", "counts"],
)
def test_fit_memory_is_constant_in_row_count(fit):
    def measure_peak_memory(n):
        x = np.random.default_rng(0).random(n, dtype=np.float32)
        flips = x > 0.5
        tracemalloc.start()
        fit(x, flips)
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    assert measure_peak_memory(6_000_000)[0] < 1.2 * measure_peak_memory(3_000_000)[0]


@pytest.mark.parametrize("model", [Coin(), GammaPoisson()])
def test_bad_row_in_late_block_is_named(model):
    with pytest.raises(InputError, match="row 100000 is not"):
        model.fit(np.append(np.ones(100_000), 0.5))
