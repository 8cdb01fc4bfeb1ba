"""The automatic choice, judged against the curves that made its data."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from bayestwin import analytic
from bayestwin.analytic import Fourier, InputError, choose_model, loo

GRID = np.linspace(0, 1, 201)


def simulate(compute_truth, n=150, sd=0.1, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    return x, compute_truth(x) + rng.normal(0, sd, n)


def predict(x, y, at, **options):
    return choose_model(x, y, **options).fit(x, y, options.get("weights")).predict(at)


def list_periods(model):
    return [term.period for term in model.basis.terms if isinstance(term, Fourier)]


def compute_bump_and_cycle(x):
    return 3 * x + np.exp(-(((x - 0.4) / 0.1) ** 2)) + np.sin(2 * np.pi * x / 0.07)


@pytest.mark.parametrize(
    "compute_truth",
    [
        lambda x: np.exp(2 * x),
        lambda x: 2 * np.tanh(12 * x - 6),
        lambda x: np.sin(25 * x**2),
        compute_bump_and_cycle,
    ],
)
def test_choose_model_interval_coverage(compute_truth):
    x, y = simulate(compute_truth)
    new_x, new_y = simulate(compute_truth, 600, seed=1)
    prediction = predict(x, y, new_x)
    lower, upper = prediction.interval_y()
    assert np.std(prediction.mean - compute_truth(new_x)) < 0.1  # closer than a row is
    assert 0.9 < np.mean((lower < new_y) & (new_y < upper)) < 0.99


def test_choose_model_ends_do_not_wrap_around():
    x, y = simulate(lambda x: 4 * (x > 0.5), 100)
    ends = [-0.02, 0.01, 0.99, 1.02]
    assert predict(x, y, ends).mean == pytest.approx([0, 0, 4, 4], abs=1)
    periodic = analytic.tune(analytic.Regression(Fourier(30, 1), sigma=0.1), x, y)
    assert periodic.fit(x, y).predict(ends).mean != pytest.approx([0, 0, 4, 4], abs=1)


@pytest.mark.parametrize("slope", [0, 5])
def test_choose_model_noise_or_line_rarely_gets_cycle_or_curve(slope):
    models = [choose_model(*simulate(lambda x: slope * x, 40, seed=seed)) for seed in range(10)]
    assert sum(not list_periods(model) for model in models) >= 8


def test_choose_model_two_cycles_are_extrapolated():
    def compute_truth(x):
        return x + np.sin(2 * np.pi * x / 0.11) + 0.6 * np.cos(2 * np.pi * x / 0.043)

    x, y = simulate(compute_truth)
    model = choose_model(x, y)
    assert list_periods(model) == pytest.approx([0.11, 0.043], rel=0.005)
    exact, ahead = model.fit(x, y), 1 + GRID / 2
    assert len(exact.names) <= 60
    assert exact.predict(ahead).mean == pytest.approx(compute_truth(ahead), abs=0.2)


@pytest.mark.parametrize("sigma", [None, 0.1])
def test_choose_model_is_invariant_to_units_and_origins(sigma):
    x, y = simulate(compute_bump_and_cycle, 100)
    plain = predict(x, y, GRID, **{"sigma": sigma} if sigma else {})
    options = {"sigma": 37e5 * sigma} if sigma else {}
    moved = predict(1.7e9 + 86400 * x, 5e8 - 37e5 * y, 1.7e9 + 86400 * GRID, **options)
    assert (5e8 - moved.mean) / 37e5 == pytest.approx(plain.mean, abs=1e-4)
    assert moved.sd / 37e5 == pytest.approx(plain.sd, rel=1e-3)


def test_choose_model_repr_evaluates_to_equal_model():
    model = choose_model(*simulate(compute_bump_and_cycle, 100))
    assert eval(repr(model), vars(analytic)) == model


def test_choose_model_weights_discount_outliers():
    x, y = simulate(lambda x: np.sin(9 * x**2), 80)
    weights = np.where(np.arange(80) % 4, 1, 1e-4)
    y = np.where(weights < 1, y + 10, y)
    errors = [predict(x, y, x, weights=w).mean - np.sin(9 * x**2) for w in (weights, None)]
    assert np.abs(errors[0]).mean() < 0.1 < 1 < np.abs(errors[1]).mean()


def test_choose_model_given_period_is_kept_on_short_record():
    days = pd.date_range("2023-01-01", periods=60, freq="W")
    y = np.sin(2 * np.pi * np.arange(60) * 7 / 365.25) + simulate(np.zeros_like, 60)[1]
    assert 365.25 in list_periods(choose_model(days, y, period="1y"))
    assert 365.25 not in list_periods(choose_model(days, y))


def test_choose_model_accepts_several_periods():
    x, y = simulate(lambda x: np.sin(2 * np.pi * x / 0.11))
    assert list_periods(choose_model(x, y, period=[0.3, 0.11]))[:2] == [0.3, 0.11]


def test_choose_model_detects_seasonal_pulse_in_four_periods():
    months = pd.date_range("2020-01-01", periods=60, freq="MS")
    truth = 100 + np.arange(60) + 40 * (months.month == 12)
    y = np.random.default_rng(0).normal(truth, 2)
    assert predict(months[:48], y[:48], months[48:]).mean == pytest.approx(truth[48:], abs=6)


def test_choose_model_widening_gaps_do_not_oscillate():
    def compute_truth(dose):
        return 100 * dose / (dose + 5)

    doses, between = np.repeat([0, 1, 2, 5, 10, 20, 50, 100], 5), np.array([15, 35, 75])
    for y in np.random.default_rng(0).normal(compute_truth(doses), 3, (5, len(doses))):
        assert predict(doses, y, between).mean == pytest.approx(compute_truth(between), abs=20)


def test_choose_model_few_rows_keep_their_noise():
    x, y = np.arange(8), [5, 7, 6, 9, 8, 11, 10, 12]
    line = np.sqrt(np.polyfit(x, y, 1, full=True)[1][0] / 6)
    model = choose_model(x, y)
    assert not list_periods(model) and model.fit(x, y).predict([8]).sd_y > line


@pytest.mark.parametrize(
    ("x", "y", "at", "expected"),
    [
        ([1, 2, 3], [2, 4, 6], 4, 8),
        (range(12), np.arange(12) ** 2, 13, 169),
        ([7, 7, 7, 7], [1, 2, 3, 6], 7, 3),
        ([0, 1] * 10, np.tile([1, 5.001, 1.001, 5], 5), 1, 5.0005),
        (range(40), [1, -1] * 20, 41, -1),
    ],
)
def test_choose_model_exact_tiny_or_tied_data_is_reproduced(x, y, at, expected):
    assert predict(x, y, [at]).mean == pytest.approx([expected], abs=1e-3)


def test_choose_model_variable_star_has_published_period(reference_data):
    star = pd.read_csv(reference_data / "series" / "LINEAR_11375941.csv")
    model = choose_model(star.t, star.mag, star.magerr**-2)
    assert 24 * list_periods(model)[0] == pytest.approx(2.58014, abs=0.0002)
    fixed = model.fit(star.t, star.mag, star.magerr**-2).fix_scales()
    assert loo(fixed, star.t, star.mag, star.magerr**-2).test_error < star.mag.var() / 4


def test_choose_model_many_rows_keep_short_cycle_in_bounded_memory():
    x = np.arange(300_000.0)
    y = np.sin(2 * np.pi * x / 5.3) + np.random.default_rng(0).normal(size=len(x))
    tracemalloc.start()
    model = choose_model(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert list_periods(model) == pytest.approx([5.3], rel=1e-6)
    assert peak < 150e6  # the widest design matrix alone would take 1.2 GB


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        ([1, 2], [1, 2], {}, "at least 3 rows"),
        ([1, 2, 3], [4, 4, 4], {}, "y must vary, or sigma be given.*4"),
        (np.eye(3), [1, 2, 4], {}, "one predictor"),
        ([1, 2, 3], [1, 2, 4], {"sigma": -1}, "sigma must be positive"),
        ([1, 2, 3], [1, 0, 4], {"log_y": True}, "y must be positive"),
        ([1, 2, 3], [1, 2, 4], {"log_y": "yes"}, "log_y must be True, False or None"),
        ([1, 2, 3], [1, 2, 4], {"period": 0}, "period must be positive"),
        ([1, 2, 3], [1, 2, 4], {"period": 1e-20}, "period must lie between"),
    ],
)
def test_choose_model_invalid_input_raises(x, y, options, message):
    with pytest.raises(InputError, match=message):
        choose_model(x, y, **options)
