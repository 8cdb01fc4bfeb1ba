import numpy as np
import pandas as pd
import pytest
from bayestwin.analytic import (
    Coin,
    Fourier,
    GammaPoisson,
    Linear,
    NormalMean,
    Polynomial,
    Regression,
    UnknownSigma,
    choose_model,
)
from bayestwin.validation.goodness_of_fit.lack_of_fit_tests import assess_fit
from bayestwin.validation.goodness_of_fit.subsampling import (
    MAX_SUBSAMPLE_SIZE,
    check_observations,
    subsample_observations,
)
from scipy import signal

LINE = Regression(Linear(), sigma=UnknownSigma())
X = np.linspace(0, 1, 300)


def get_warnings(model, *data):
    exact = model.fit(*data)
    return " ".join(assess_fit(exact, check_observations(exact, data, {})).warnings)


def simulate_curve(rng, n):
    model = Regression(Fourier(20, 1, tau0=2), sigma=0.5, intercept_tau=1)
    return model, *model.simulate(rng.uniform(0, 1, n), rng).data


def simulate_weighted_plane(rng, n):
    x, weights = rng.normal(size=(n, 3)), rng.lognormal(0, 1.5, n)
    return LINE, x, rng.normal(x @ [1, 2, 3], 3 / np.sqrt(weights)), weights


def simulate_tied_plane(rng, n):
    x = np.column_stack([np.arange(n) % 2, np.arange(n) % 5 + rng.integers(0, 20, n)])
    return LINE, x, rng.normal(x @ [1, 2])


def make_simulator(model):
    return lambda rng, n: (model, model.simulate(n, rng).y)


@pytest.mark.parametrize(
    ("simulate", "runs"),
    [
        (simulate_curve, 200),
        (simulate_weighted_plane, 200),
        (simulate_tied_plane, 200),
        (make_simulator(NormalMean(1, 3, sigma=2)), 200),
        (make_simulator(Coin(2, 2)), 60),
        (make_simulator(GammaPoisson(2, 0.5)), 60),
    ],
    ids=["curve", "weighted plane", "tied plane", "mean", "coin", "counts"],
)
def test_assess_fit_true_model_rarely_warns(simulate, runs):
    rng = np.random.default_rng(0)
    false_alarm_count = sum(
        bool(get_warnings(*simulate(rng, n))) for n in np.resize([12, 30, 100, 500], runs)
    )
    # Five kinds of test, at one in a thousand each, stay under this in 99 of 100 such studies.
    assert false_alarm_count <= 1 + 0.015 * runs


@pytest.mark.parametrize(
    ("simulate", "expected"),
    [
        (lambda rng: (LINE, X, rng.normal(np.sin(9 * X), 0.5)), "misses a pattern"),
        (lambda rng: (LINE, X, signal.lfilter([1], [1, -0.6], rng.normal(size=300))), "correlated"),
        (lambda rng: (LINE, X, rng.normal(X, 0.1 + X)), "noise changes with x"),
        (lambda rng: (LINE, X, X + rng.standard_t(2, 300)), "heavier tails"),
        (lambda rng: (Regression(Linear(), sigma=1), X, rng.normal(X, 2)), "too narrow"),
        (lambda rng: (NormalMean(sigma=2), rng.normal(size=50)), "too wide"),
        (lambda rng: (LINE, x := rng.normal(size=(300, 2)), rng.normal(x[:, 1] ** 2)), "x2"),
        (lambda rng: (GammaPoisson(), rng.negative_binomial(2, 0.3, 100)), "overdispersed"),
        (lambda rng: (GammaPoisson(), rng.binomial(10, 0.8, 100)), "underdispersed"),
        (lambda rng: (Coin(), rng.binomial(1, np.where(X < 0.5, 0.1, 0.9))), "correlated"),
        (lambda rng: (Coin(500, 500), rng.binomial(1, 0.9, 100)), "prior is at odds"),
    ],
)
def test_assess_fit_wrong_model_names_cause(simulate, expected):
    for seed in range(3):
        assert expected in get_warnings(*simulate(np.random.default_rng(seed)))


@pytest.mark.parametrize(
    ("model", "y", "expected"),
    [
        # Values that alternate, so that neighbours are not correlated.
        (NormalMean(sigma=UnknownSigma()), np.arange(40) / 15 + np.resize([1, -1], 40), "rise"),
        (Coin(), np.r_[[1] * 15, [1, 0] * 15, [0] * 15], "fall"),
    ],
)
def test_assess_fit_detects_trend_in_few_rows(model, y, expected):
    assert f"data {expected} along the rows" in get_warnings(model, y)
    assert not get_warnings(model, np.random.default_rng(0).permutation(y))


def test_assess_fit_subsample_detects_autocorrelation():
    noise = signal.lfilter([1], [1, -0.6], np.random.default_rng(0).normal(size=500_000))
    assert "correlated" in get_warnings(LINE, np.arange(len(noise)), noise)


def test_subsample_keeps_range_of_x_and_drops_zero_weights():
    x = np.random.default_rng(0).permutation(100_000)
    weights, y = (x < 90_000) * 1.0, np.sin(x)
    rows = subsample_observations(LINE.fit(x, y, weights), x, y, weights)
    assert MAX_SUBSAMPLE_SIZE / 2 < len(rows) <= MAX_SUBSAMPLE_SIZE
    assert (rows.x.min(), rows.x.max()) == (0, 89_999)
    assert np.array_equal(rows.y, np.sin(rows.x))


@pytest.mark.parametrize(
    ("degree", "n", "sigma", "warned"),
    [
        (1, 3, UnknownSigma(), True),
        (1, 4, UnknownSigma(), False),
        (8, 10, UnknownSigma(), True),
        (8, 10, UnknownSigma(10, 1), False),
        (8, 10, 1, False),
    ],
)
def test_assess_fit_warns_below_two_residual_dof(degree, n, sigma, warned):
    x, y = np.linspace(-1, 1, n), np.random.default_rng(0).normal(size=n)
    found = get_warnings(Regression(Polynomial(degree), sigma=sigma), x, y)
    assert (f"{degree + 1}.0 effective parameters on {n} rows" in found) == warned


def test_assess_fit_tight_prior_keeps_residual_dof():
    x, y = np.arange(6) / 6, np.random.default_rng(0).normal(size=6)
    tight, loose = (Regression(Fourier(20, 1, tau0), sigma=UnknownSigma()) for tau0 in (0.1, 100))
    assert not get_warnings(tight, x, y)
    assert "cannot be trusted" in get_warnings(loose, x, y)


@pytest.mark.parametrize("columns", [["mom_hs"], ["mom_hs", "mom_iq"]])
def test_assess_fit_kidiq_does_not_depend_on_row_order(columns, reference_data):
    table = pd.read_csv(reference_data / "posteriordb" / "kidiq.csv")
    orders = [table.sort_values(["mom_hs", key]) for key in ("mom_iq", "kid_score")]
    orders += [table, table.sample(frac=1, random_state=0)]
    warnings = {get_warnings(LINE, rows[columns], rows.kid_score) for rows in orders}
    assert len(warnings) == 1
    assert "mom_hs" not in warnings.pop()


@pytest.mark.parametrize("level_count", [3, 10, 60])
@pytest.mark.parametrize("curvature", [0, 8])
def test_assess_fit_tied_x_does_not_depend_on_row_order(level_count, curvature):
    rng = np.random.default_rng(level_count)
    x = rng.integers(0, level_count, 400) / (level_count - 1)
    y = rng.normal(curvature * x**2)
    orders = np.argsort(y), np.argsort(-y), rng.permutation(len(x))
    warnings = {get_warnings(LINE, x[order], y[order]) for order in orders}
    assert len(warnings) == 1
    assert ("misses a pattern" in warnings.pop()) == bool(curvature)


@pytest.mark.parametrize(
    ("model", "simulate", "code"),
    [
        (NormalMean(sigma=UnknownSigma()), lambda rng, x: [rng.normal(20, 1, len(x))], -999999),
        (LINE, lambda rng, x: [x, rng.normal(1000 * x)], 100),  # within the range of y
        (GammaPoisson(), lambda rng, x: [rng.poisson(3, len(x))], 9999),
    ],
    ids=["mean", "regression", "counts"],
)
@pytest.mark.parametrize(("row_count", "code_count"), [(200_000, 1), (100, 1), (100, 5)])
def test_assess_fit_missing_value_code_names_option(model, simulate, code, row_count, code_count):
    data = simulate(np.random.default_rng(0), np.linspace(0, 1, row_count))
    assert not get_warnings(model, *data)
    start = row_count // 2 + 1
    data[-1][start : start + code_count] = code
    warnings = get_warnings(model, *data)
    assert f"--missing={code}." in warnings
    assert any(f"Observation {start + k + 1:,} " in warnings for k in range(code_count))


@pytest.mark.parametrize("period", [0.3, 1e-4], ids=["smooth", "finer than the grid"])
def test_assess_fit_finds_outlier_within_amplitude_of_cycle(period):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 150_000)
    curve = 100 * np.sin(2 * np.pi * x / period)
    y, index = rng.normal(curve), np.abs(curve[70_000:]).argmin() + 70_000
    y[index] += 20
    model = Regression(Fourier(1, period), sigma=UnknownSigma())
    assert f"Observation {index + 1:,} " in get_warnings(model, x, y)


@pytest.mark.parametrize("noise_sd", [0, 1])
def test_assess_fit_random_walk_warns_only_of_changing_variance(noise_sd):
    rng, x = np.random.default_rng(0), np.arange(200.0)
    steps, noise = rng.normal(size=(2, 200))
    y = steps.cumsum() + noise_sd * noise
    assert not get_warnings(choose_model(x, y), x, y)
    scale = np.where(x < 100, 1, 6)
    y = (scale * steps).cumsum() + noise_sd * scale * noise
    assert "noise changes with x" in get_warnings(choose_model(x, y, log_y=False), x, y)


def test_assess_fit_rare_count_is_no_outlier():
    counts = np.zeros(5000)
    counts[[10, 2000, 2500, 4000]] = 1, 1, 2, 1
    assert "--missing" not in get_warnings(GammaPoisson(), counts)


def test_assess_fit_counts_allow_for_exposure():
    rng, exposure = np.random.default_rng(0), np.geomspace(1, 1000, 200)
    counts = rng.poisson(2 * exposure)
    assert not get_warnings(GammaPoisson(), counts, exposure)
    assert get_warnings(GammaPoisson(), counts)
    assert "overdispersed" in get_warnings(
        GammaPoisson(), rng.poisson(rng.gamma(2, exposure)), exposure
    )
