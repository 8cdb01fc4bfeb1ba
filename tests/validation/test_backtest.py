"""The backtest of a forecast."""

import numpy as np
import pandas as pd
import pytest
from bayestwin.analytic import Fourier, Linear, Polynomial, Regression
from bayestwin.validation.backtest import run_backtest

LINE = Regression(Linear(), sigma=1)
X = np.arange(60.0)


def fit_and_backtest(model, x, y, ahead):
    exact = model.fit(x, y)
    return run_backtest(exact, model.check_data(x, y), exact.conform_x(ahead), 0.95)


@pytest.mark.parametrize(("ahead", "holdout_count"), [(60, 6), (69, 10), (1000, 15)])
def test_run_backtest_holdout_follows_horizon(ahead, holdout_count):
    y = np.random.default_rng(0).normal(X)
    order = np.random.default_rng(1).permutation(len(X))
    backtest = fit_and_backtest(LINE, X[order], y[order], [ahead])
    cut = len(X) - holdout_count
    expected = np.polyval(np.polyfit(X[:cut], y[:cut], 1), X[cut:])
    assert backtest.median == pytest.approx(expected)
    assert backtest.error == pytest.approx(np.abs(y[cut:] - expected).mean())
    assert backtest.naive_error == pytest.approx(np.abs(y[cut:] - y[cut - 1]).mean())


def test_run_backtest_late_step_lowers_coverage():
    assert fit_and_backtest(LINE, X, X + 10 * (X >= 56), [69]).covered_count == 6


def test_run_backtest_seasonal_naive_repeats_calendar_months():
    months = pd.date_range("2011-01-01", periods=120, freq="MS")
    y = np.random.default_rng(0).normal(size=120)
    model = Regression(Fourier(2, "1y") + Fourier(1, "30y", tau0=1), sigma=1)
    backtest = fit_and_backtest(model, months, y, pd.to_datetime(["2022-11-20"]))
    assert np.array_equal(backtest.naive, np.tile(y[84:96], 2))


@pytest.mark.parametrize(
    ("model", "row_count", "ahead"),
    [(LINE, 60, 30), (LINE, 8, 10), (Regression(Polynomial(10, scale=12), sigma=1), 12, 13)],
    ids=["interpolation", "few rows", "undetermined"],
)
def test_run_backtest_not_applicable_returns_none(model, row_count, ahead):
    assert fit_and_backtest(model, X[:row_count], X[:row_count], [ahead]) is None
