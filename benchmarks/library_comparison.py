"""The ratio of each peer's time to ours, in one run, with a check that both results agree.

python benchmarks/library_comparison.py [WORD]    # only the rows whose name contains WORD
"""

import logging
import subprocess
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from bayestwin.analytic import (
    Forward,
    Fourier,
    Linear,
    Polynomial,
    Regression,
    UnknownSigma,
    cross_validate,
    find_period,
    loo,
    tune,
)
from bayestwin.models import build, sample
from bayestwin.validation import assert_matches, calibrate, check
from sklearn.linear_model import BayesianRidge, Ridge, RidgeCV
from sklearn.model_selection import PredefinedSplit, cross_val_score

TAU0 = 5
RIDGE_MODEL = Regression(Linear(1), sigma=1)  # its posterior mean is that of Ridge()


def measure_time(function, budget_seconds=1.5):
    """Return the minimum time of the calls that start within the budget, and the result."""
    times, deadline = [], time.perf_counter() + budget_seconds
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def assert_agreement(actual, expected, tolerance=1e-6):
    """Assert that the largest difference is below `tolerance` times the largest value."""
    error = np.abs(np.subtract(actual, expected)).max() / np.abs(expected).max()
    assert error < tolerance, f"the results differ by {error:.1e}"


def compare_times(ours, peer, tolerance=1e-6):
    """Return our time and the peer's, and assert that the results agree.

    The two take turns, so that a slow spell of the machine affects both.
    """
    rounds, deadline = [], time.perf_counter() + 4
    while time.perf_counter() < deadline:
        (our_time, actual), (peer_time, expected) = measure_time(ours, 0.5), measure_time(peer, 0.5)
        rounds.append((our_time, peer_time))
    assert_agreement(actual, expected, tolerance)
    return np.min(rounds, axis=0).tolist()


# Data and models.


def simulate_curve(row_count, coverage=1.0):
    """Simulate x on the fraction `coverage` of the period, and y."""
    rng = np.random.default_rng(row_count)
    x = rng.uniform(0, coverage, row_count)
    return x, np.sin(6 * np.pi * x) + 5 * np.sin(12 * np.pi * x**2) + rng.normal(size=row_count)


def simulate_linear(row_count, column_count):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(row_count, column_count))
    return x, x @ rng.normal(size=column_count) + rng.normal(size=row_count)


def compute_prior_sds(order):
    return TAU0 / np.arange(1, order + 1).repeat(2)


def build_features(x, order):
    """Build the peer's columns, scaled by τ_i so that one ridge penalty gives the same prior."""
    angles = 2 * np.pi * np.outer(x, np.arange(1, order + 1))
    columns = np.empty((len(x), 2 * order))
    np.sin(angles, out=columns[:, ::2])
    np.cos(angles, out=columns[:, 1::2])
    columns *= compute_prior_sds(order)
    return columns


def create_fourier_model(order, tau0=TAU0, **options):
    return Regression(Fourier(order, 1, tau0), sigma=1, **options)


def fit_with_sds(model, *data):
    """Compute the means and the sds, and return the means that follow the intercept."""
    exact = model.fit(*data)
    return np.array([exact.mean, exact.sd])[0, 1:]


# Fits and predictions. Each benchmark returns our time and the peer's.


def compare_fourier_fit(order, row_count):
    x, y = simulate_curve(row_count)
    return compare_times(
        lambda: fit_with_sds(create_fourier_model(order), x, y),
        lambda: Ridge().fit(build_features(x, order), y).coef_ * compute_prior_sds(order),
    )


def compare_trend_fit():
    x, y = simulate_curve(10**6)
    y += 20 * x**2
    weights = np.random.default_rng(1).uniform(0.5, 2, len(x))
    model = Regression(Polynomial(2, 10) + Fourier(50, 1, TAU0), sigma=UnknownSigma())

    def fit_peer():
        columns = np.column_stack([10 * x, 10 * x**2, build_features(x, 50)])
        return Ridge().fit(columns, y, weights).coef_ * np.r_[10, 10, compute_prior_sds(50)]

    return compare_times(partial(fit_with_sds, model, x, y, weights), fit_peer)


def compare_prediction():
    x, y = simulate_curve(2000)
    new_x = simulate_curve(10**6)[0]
    peer = BayesianRidge(fit_intercept=False).fit(build_features(x, 50), y)
    basis = Fourier(50, 1, TAU0 * peer.lambda_**-0.5)
    exact = Regression(basis, sigma=peer.alpha_**-0.5, intercept=False).fit(x, y)

    def predict_ours():
        prediction = exact.predict(new_x)
        return prediction.mean, prediction.sd_y

    return compare_times(
        predict_ours, lambda: peer.predict(build_features(new_x, 50), return_std=True)
    )


def compare_ridge_fit(row_count, column_count):
    x, y = simulate_linear(row_count, column_count)
    return compare_times(partial(fit_with_sds, RIDGE_MODEL, x, y), lambda: Ridge().fit(x, y).coef_)


def compare_bayesian_ridge_fit(row_count, column_count):
    """Our model takes the scales that the peer estimates."""
    x, y = simulate_linear(row_count, column_count)
    peer_time, peer = measure_time(partial(BayesianRidge().fit, x, y))
    model = Regression(Linear(peer.lambda_**-0.5), sigma=peer.alpha_**-0.5)
    our_time, means = measure_time(partial(fit_with_sds, model, x, y))
    assert_agreement(means, peer.coef_)
    return our_time, peer_time


def compare_small_sigma_fit():
    """The reference is our own fit at σ = 1. The result is checked against `Ridge`."""
    x, y = simulate_curve(200)
    models = [Regression(Fourier(1000, 1, 1, decay=0), sigma=sigma) for sigma in (1e-3, 1)]
    (our_time, means), (reference_time, _) = (
        measure_time(partial(fit_with_sds, model, x, y)) for model in models
    )
    columns = build_features(x, 1000) / compute_prior_sds(1000)
    assert_agreement(means, Ridge(1e-6, solver="svd").fit(columns, y).coef_)
    return our_time, reference_time


def compare_calendar_year_fit():
    """The reference is our own fit to the same years, counted from the first."""
    index, y = np.arange(20.0), simulate_curve(20)[1]
    model = Regression(Linear(), sigma=UnknownSigma())
    return compare_times(*(partial(fit_with_sds, model, x, y) for x in (2000 + index, index)))


# Model selection.


def compare_leave_one_out_grid():
    x, y = simulate_curve(10**5)
    scales = np.geomspace(0.01, 100, 50)
    peer = RidgeCV((TAU0 / scales) ** 2, store_cv_results=True)
    create_model = partial(create_fourier_model, 50)
    return compare_times(
        lambda: cross_validate(map(create_model, scales), x, y, "loo").test_error,
        lambda: peer.fit(build_features(x, 50), y).cv_results_.mean(axis=0),
    )


def compare_wide_leave_one_out():
    x, y = simulate_linear(100, 1000)
    peer = RidgeCV([1.0], store_cv_results=True)
    return compare_times(
        lambda: loo(RIDGE_MODEL, x, y).residuals ** 2, lambda: peer.fit(x, y).cv_results_[:, 0]
    )


def compare_wide_tuning():
    """Both maximize the evidence over τ, at the peer's σ and with no intercept."""
    x, y = simulate_linear(100, 1000)
    peer_time, peer = measure_time(partial(BayesianRidge(fit_intercept=False, tol=1e-6).fit, x, y))
    model = Regression(Linear(), sigma=peer.alpha_**-0.5, intercept=False)
    our_time, tuned = measure_time(partial(tune, model, x, y))
    assert_agreement(tuned.basis.tau0, peer.lambda_**-0.5, 1e-2)
    return our_time, peer_time


def compute_peer_test_error(columns, y, splits):
    return -cross_val_score(Ridge(), columns, y, cv=splits, scoring="neg_mean_squared_error").mean()


def compare_five_folds():
    x, y = simulate_curve(10**5)
    folds, orders = np.arange(len(x)) % 5, range(1, 51)
    splits = PredefinedSplit(folds)
    return compare_times(
        lambda: cross_validate(map(create_fourier_model, orders), x, y, folds).test_error,
        lambda: [compute_peer_test_error(build_features(x, k), y, splits) for k in orders],
    )


def compare_forward_folds():
    """The reference is our own 300 random folds. The result is checked against `Ridge`."""
    fold_size, models = 67, [create_fourier_model(10)]
    x, y = simulate_curve(301 * fold_size)
    our_time, result = measure_time(partial(cross_validate, models, x, y, Forward(300)))
    order, starts = np.argsort(x), range(fold_size, len(x), fold_size)
    splits = [(order[:start], order[start : start + fold_size]) for start in starts]
    assert_agreement(result.test_error, compute_peer_test_error(build_features(x, 10), y, splits))
    return our_time, measure_time(partial(cross_validate, models, x, y, 300))[0]


def compare_period_search(row_count, peer):
    import nifty_ls
    from astropy.timeseries import LombScargle

    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, 1000, row_count))
    y = np.sin(2 * np.pi * x / 0.377) + 3 * rng.normal(size=row_count)

    def search_with_astropy():
        frequency, power = LombScargle(x, y).autopower(minimum_frequency=0.01, maximum_frequency=50)
        return 1 / frequency[power.argmax()]

    def search_with_nifty_ls():
        result = nifty_ls.lombscargle(x, y, fmin=0.01, fmax=50)
        return 1 / result.freq()[result.power.argmax()]

    search = search_with_nifty_ls if peer == "nifty-ls" else search_with_astropy
    return compare_times(
        partial(find_period, x, y, 0.02, 100), search, 1e-4
    )  # the peer's grid step


# Sampling and checking.


def measure_seconds_per_ess(run_sampler, exact, budget_seconds=0.0):
    import arviz as az

    seconds, draws = measure_time(run_sampler, budget_seconds)
    verdict = check(draws, exact)
    assert verdict.status != "fail", verdict
    return seconds / float(az.ess(draws, var_names="beta")["beta"].min())


def compare_nuts(row_count, coverage, peer):
    import nutpie
    import pymc as pm

    model, (x, y) = create_fourier_model(50), simulate_curve(row_count, coverage)
    exact, twin = model.fit(x, y), build(model, x, y)
    assert_matches(sample(model, x, y, seed=1), exact)
    ours = measure_seconds_per_ess(partial(sample, model, x, y, seed=2, progress=False), exact, 2)
    if peer == "pm.sample":
        run = partial(pm.sample, model=twin, chains=4, random_seed=1, progressbar=False)
        run(draws=5, tune=5)
        return ours, measure_seconds_per_ess(run, exact)
    run = partial(
        nutpie.sample, nutpie.compile_pymc_model(twin), chains=4, seed=1, progress_bar=False
    )
    samplers = (partial(run, adaptation=name) for name in ("diag", "draw_diag", "low_rank"))
    return ours, min(measure_seconds_per_ess(sampler, exact) for sampler in samplers)


def compare_calibration():
    import simuk

    model, (x, y) = create_fourier_model(5, intercept_tau=1), simulate_curve(50)
    calibrate(model, sample, at=x, replicates=20, seed=0)
    ours, result = measure_time(partial(calibrate, model, sample, at=x, replicates=100, seed=1), 0)
    assert result.status == "pass", result
    options = {"chains": 4, "progressbar": False}
    peer = simuk.SBC(
        build(model, x, y), num_simulations=10, sample_kwargs=options, seed=1, progress_bar=False
    )
    seconds, _ = measure_time(peer.run_simulations, 0)
    ranks = peer.simulations["prior_sbc"]["beta"].to_numpy() / 4000
    assert abs(ranks.mean() - 0.5) < 4 / np.sqrt(12 * ranks.size), "simuk's ranks are not uniform"
    return ours / 100, seconds / 10


def compare_check():
    import arviz as az

    model, (x, y) = create_fourier_model(50), simulate_curve(200)
    exact, draws = model.fit(x, y), sample(model, x, y, seed=1)
    peer_time, table = measure_time(partial(az.summary, draws, round_to="none"))
    np.testing.assert_allclose(check(draws, exact).table["mean"], table["mean"], atol=1e-12)
    return measure_time(partial(check, draws, exact))[0], peer_time


def measure_process_time(*command):
    return measure_time(partial(subprocess.run, command, check=True, capture_output=True))[0]


def compare_first_call(once):
    """Each call is a new process, with a warm compiler cache on disk."""
    setup = (
        "import numpy as np, pymc; from bayestwin.analytic import *;"
        "from bayestwin.models import *;"
        "x = np.random.default_rng(0).random(200); model = Regression(Fourier(50, 1, 5), sigma=1);"
    )
    calls = f"sample(model, x, x, once={once})", "pymc.sample(model=build(model, x, x), chains=4)"
    commands = [(sys.executable, "-c", setup + call) for call in calls]
    rounds = [[measure_process_time(*command) for command in commands] for _ in range(3)]
    return np.min(rounds, axis=0).tolist()


def compare_startup():
    ours = measure_process_time(Path(sys.executable).with_name("bayestwin"), "--help")
    return ours, measure_process_time(sys.executable, "-c", "import numpy")


# The work, the peer, the target ratio or 0 for none, the benchmark, and its arguments.
BENCHMARKS = [
    ("Fourier fit, K = 50, N = 200", "Ridge", 3, compare_fourier_fit, 50, 200),
    ("Fourier fit, K = 50, N = 1e6", "Ridge", 50, compare_fourier_fit, 50, 10**6),
    ("Fourier fit with trend, weights, unknown σ", "Ridge", 20, compare_trend_fit),
    ("Fourier fit, K = 500, N = 1e5", "Ridge", 100, compare_fourier_fit, 500, 10**5),
    ("Few rows, K = 200, N = 500", "Ridge", 0, compare_fourier_fit, 200, 500),
    ("Few rows, K = 200, N = 30", "Ridge", 0, compare_fourier_fit, 200, 30),
    ("Few rows, K = 1000, N = 300", "Ridge", 0, compare_fourier_fit, 1000, 300),
    ("Few rows, K = 1000, N = 200, σ = 0.001", "ours at σ = 1", 0, compare_small_sigma_fit),
    ("Few rows, 20 calendar years", "ours from 0", 0, compare_calendar_year_fit),
    ("Predict at 1e6 points", "BayesianRidge", 30, compare_prediction),
    ("Dense fit, 1e6 × 50", "BayesianRidge", 15, compare_bayesian_ridge_fit, 10**6, 50),
    ("Dense fit, 1e6 × 50", "Ridge", 2, compare_ridge_fit, 10**6, 50),
    ("Wide fit, 200 × 2,000", "Ridge", 0.6, compare_ridge_fit, 200, 2000),
    ("Wide fit, 200 × 8,000", "Ridge", 0.6, compare_ridge_fit, 200, 8000),
    ("Wide fit, 200 × 2,000", "BayesianRidge", 100, compare_bayesian_ridge_fit, 200, 2000),
    ("Wide fit, 200 × 8,000", "BayesianRidge", 100, compare_bayesian_ridge_fit, 200, 8000),
    ("Wide loo, 100 × 1,000", "RidgeCV", 1, compare_wide_leave_one_out),
    ("Wide tune, 100 × 1,000", "BayesianRidge", 0, compare_wide_tuning),
    ("Leave-one-out at 50 values of τ₀", "RidgeCV", 10, compare_leave_one_out_grid),
    ("Five folds at K = 1…50", "cross_val_score", 250, compare_five_folds),
    ("Forward(300), N = 20,167", "300 random folds", 0.5, compare_forward_folds),
    ("Period search, N = 1e5", "LombScargle", 4, compare_period_search, 10**5, "astropy"),
    ("Period search, N = 5,000", "nifty-ls", 1.5, compare_period_search, 5000, "nifty-ls"),
    ("Period search, N = 1e5", "nifty-ls", 1.5, compare_period_search, 10**5, "nifty-ls"),
    *(
        (
            f"NUTS per ESS, N = {n:,} on {coverage:.0%}",
            peer,
            target,
            compare_nuts,
            n,
            coverage,
            peer,
        )
        for peer, targets in (("pm.sample", (15, 50, 500)), ("nutpie", (2, 2, 2)))
        for (n, coverage), target in zip(((200, 1), (10**4, 1), (2000, 0.7)), targets, strict=True)
    ),
    ("Calibration, per replicate", "simuk", 10, compare_calibration),
    ("Check of K = 50 draws", "az.summary", 10, compare_check),
    ("First call of sample", "pm.sample", 1, compare_first_call, False),
    ("First call, once=True as in the commands", "pm.sample", 1, compare_first_call, True),
    ("bayestwin --help", "import numpy", 1 / 3, compare_startup),
]

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    print(f"{'work':44}{'peer':17}{'ours, ms':>10}{'peer, ms':>11}{'ratio':>9}{'target':>8}")
    for work, peer, target, run_benchmark, *arguments in BENCHMARKS:
        if "".join(sys.argv[1:]) in work:
            our_time, peer_time = run_benchmark(*arguments)
            ratio = peer_time / our_time
            times = f"{1e3 * our_time:10.4g}{1e3 * peer_time:11.5g}{ratio:9.2f}"
            outcome = f"{target:8.3g}{'  MISSED' * (ratio < target)}" if target else ""
            print(f"{work:44}{peer:17}{times}{outcome}", flush=True)
