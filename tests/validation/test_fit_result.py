"""The record of a run: its forecast, its notes and its status."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from bayestwin.analytic import Coin, Linear, Regression
from bayestwin.validation.fit_result import build_fit_result
from scipy import stats

LINE = Regression(Linear(), sigma=2)


def build_result(model, *data, **options):
    return build_fit_result(model.fit(*data), data, **options)


def test_forecast_many_rows_uses_median_of_all_positive_weights():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 30_000))
    weights = rng.lognormal(0, 3, len(x)) * (np.arange(len(x)) % 3 > 0)
    forecast = build_result(LINE, x, y, weights, predict=[1], prob=0.9).forecast
    design, point = np.column_stack([np.ones(len(x)), x]), np.ones(2)
    covariance = np.linalg.inv(design.T * weights @ design)
    mean = point @ covariance @ design.T @ (weights * y)
    sd = 2 * np.sqrt(point @ covariance @ point + 1 / np.median(weights[weights > 0]))
    assert (*forecast.lower, *forecast.upper) == pytest.approx(stats.norm.interval(0.9, mean, sd))


@pytest.mark.parametrize(
    ("point", "expected"), [((5, 0.5), None), ((12, 0.5), None), ((5, 9), "b"), ((-20, 0.5), "a")]
)
def test_notes_name_predictor_of_far_extrapolation(point, expected):
    x = pd.DataFrame({"a": np.arange(11.0), "b": np.arange(11) % 2})
    notes = build_result(LINE, x, x.a, predict=pd.DataFrame([point], columns=x.columns)).notes
    assert len(notes) == bool(expected)
    assert all(f"far outside the range of {expected} " in note for note in notes)


@pytest.mark.parametrize(
    ("density", "verdict", "expected"),
    [
        (None, None, None),
        ("fail", None, "fail"),
        ("inconclusive", "pass", "inconclusive"),
        ("inconclusive", "fail", "fail"),
    ],
)
def test_status_is_worst_of_checks(density, verdict, expected):
    density, verdict = (status and SimpleNamespace(status=status) for status in (density, verdict))
    result = replace(build_result(Coin(), [1, 0]), density=density, verdict=verdict)
    assert result.status == expected


def test_build_fit_result_dask_input_matches_in_memory():
    dask_array = pytest.importorskip("dask.array")
    x = np.linspace(0, 1, 100)
    y = np.random.default_rng(0).normal(20 * x**2)
    lazy_x, lazy_y = dask_array.from_array(x, 30), dask_array.from_array(y, 60)
    lazy = build_result(LINE, lazy_x[lazy_x > 0.2], lazy_y[lazy_x > 0.2], predict=[1])
    expected = build_result(LINE, x[x > 0.2], y[x > 0.2], predict=[1])
    assert lazy.y_label == "y"
    assert lazy.warnings == expected.warnings != ()
    assert lazy.forecast.upper == pytest.approx(expected.forecast.upper)
