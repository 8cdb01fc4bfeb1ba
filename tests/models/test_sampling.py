import _thread
import re
import signal
import sys
import threading
from dataclasses import replace
from pathlib import Path

import arviz as az
import numpy as np
import pymc as pm
import pytest
from bayestwin.analytic import (
    Coin,
    Fourier,
    InputError,
    Linear,
    NormalMean,
    Regression,
    UnknownSigma,
    loo,
)
from bayestwin.analytic.numerics.double_double import DoubleDouble
from bayestwin.models import build, sample
from bayestwin.models.gaussian_compact import build_compact_gaussian
from bayestwin.models.sampling import estimate_memory
from bayestwin.validation import assert_matches, check_twin
from scipy import stats

rng = np.random.default_rng(1)
X = rng.uniform(0, 1, 60)
Y = np.sin(2 * np.pi * X) + 0.5 * rng.normal(size=60)
FOURIER = Regression(Fourier(2, 1, 2), sigma=0.5, intercept_tau=3)
MEAN = NormalMean(0, 1, sigma=1)
INTERPRETED = {"mode": "FAST_COMPILE"}


def compute_log_joint(twin, **point):
    return twin.compile_logp(jacobian=False, mode="FAST_COMPILE")(point)


def test_sample_same_seed_repeats_draws():
    first, again, other = (
        sample(FOURIER, X, Y, seed=s, draws=50)["posterior/beta"] for s in (0, 0, 1)
    )
    assert first.equals(again)
    assert not np.isin(first, other).any()
    assert len(np.unique(first[:, -1, 0])) == 4


@pytest.mark.slow
def test_sample_output_in_arviz_loo_matches_exact():
    draws = sample(FOURIER, X, Y, seed=2)
    assert list(az.summary(draws).index) == [f"beta[{name}]" for name in FOURIER.fit(X, Y).names]
    pm.stats.compute_log_likelihood(
        draws, model=build(FOURIER, X, Y), progressbar=False, compile_kwargs=INTERPRETED
    )
    psis, exact = az.loo(draws, pointwise=True), loo(FOURIER, X, Y)
    # The Monte Carlo error of importance sampling, from the weights 1/p(y_k | β).
    weights = np.exp(-draws["log_likelihood/y"])
    errors = az.mcse(weights) / weights.mean(("chain", "draw"))
    assert (abs(psis.elpd_i - exact.log_density) < 4 * errors).all()
    in_sample = np.log((1 / weights).mean(("chain", "draw")))
    assert (abs(in_sample - exact.log_density) > 4 * errors).any()


@pytest.mark.slow
def test_compile_cache_uses_current_data():
    for model, *data in [
        (FOURIER, X, Y),
        (replace(FOURIER, basis=Fourier(3, 1, 2)), X, Y),
        (MEAN, [1, 2]),
        (MEAN, [0.5, 1.5]),
    ]:
        assert_matches(sample(model, *data, seed=3), model.fit(*data))


@pytest.mark.parametrize("model", [FOURIER, replace(FOURIER, sigma=UnknownSigma())])
@pytest.mark.slow
def test_sample_once_is_correct_and_repeatable(model):
    first, again = (sample(model, X, Y, seed=3, once=True) for _ in range(2))
    assert first["posterior"].equals(again["posterior"])
    assert_matches(first, model.fit(X, Y), mean_error=0.2, sd_error=0.2)


def test_sample_pymc_backend_passes():
    draws = sample(MEAN, [1, 2], seed=4, sampler="pymc", draws=500)
    assert draws.attrs["sampler"] == "pymc"
    assert_matches(draws, MEAN.fit([1, 2]))


def test_sample_coin_with_mass_at_bound_passes():
    model = Coin(0.05, 0.05)
    draws = sample(model, heads=5, trials=5, seed=5, draws=4000)
    assert (draws["posterior/q"] == 1).mean() > 0.1
    assert_matches(draws, model.fit(heads=5, trials=5))


def test_compact_density_is_independent_of_solution():
    exact = replace(FOURIER, sigma=UnknownSigma(3, 1)).fit(X, Y)
    solution = exact.solution
    corrupted = replace(
        solution,
        beta=solution.beta + 0.3,
        inverse_factor=DoubleDouble(np.eye(5)),
        penalized_rss=99.0,
    )
    twin = build_compact_gaussian(replace(exact, solution=corrupted)).build()
    outputs = [twin.logp(), *twin.replace_rvs_by_values([twin["beta"], twin["sigma"]])]
    evaluate = twin.compile_fn(outputs, inputs=twin.value_vars, mode="FAST_COMPILE")
    offsets = []
    for z in rng.normal(size=(4, 6)):
        logp, beta, sigma = evaluate({"z": z})
        offsets.append(logp - exact.log_pdf(np.append(beta, sigma)) - 6 * np.log(sigma))
    assert np.ptp(offsets) < 1e-9


@pytest.fixture
def default_sigint_handler():
    """A background job starts with SIGINT ignored, and `interrupt_main` then has no effect."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.usefixtures("default_sigint_handler")
@pytest.mark.parametrize("options", [{}, {"sampler": "pymc"}, {"once": True}], ids=str)
def test_sample_interrupted_raises(options):
    sample(MEAN, [1, 2], **options, draws=10, chains=1)  # compiles before the timer starts
    timer = threading.Timer(1.5 if options else 0.2, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        sample(MEAN, [1, 2], **options, draws=1_000_000, chains=1)
    timer.join()


def test_build_result_can_be_extended():
    twin = build(FOURIER, X, Y)
    assert twin.coords["coef"] == ("intercept", "sin 1", "cos 1", "sin 2", "cos 2")
    with twin:
        pm.Deterministic("doubled", 2 * twin["beta"], dims="coef")
    prior = pm.draw(twin["doubled"], 2000, random_seed=0, mode="FAST_COMPILE")
    assert prior.std(axis=0) == pytest.approx([6, 4, 4, 2, 2], rel=0.06)


@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, lambda a: np.tile(a, 2)[:, :1]])
def test_build_accepts_column_vectors_in_any_memory_order(layout):
    column = layout(np.array([[1], [2], [3]]))
    twin = build(Regression(Linear(1), sigma=1, intercept=False), column, column)
    difference = compute_log_joint(twin, beta=np.ones(1)) - compute_log_joint(
        twin, beta=np.zeros(1)
    )
    assert difference == pytest.approx(np.diff(stats.norm.logpdf([0, 1], 14 / 15, 15**-0.5))[0])


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (Coin(), [[0.9, 0.9, 1]], r"flips must be 0 or 1, but row 0 is not: flips\[0\] = 0.9"),
        (MEAN, [[1, np.nan, 3]], "y must be finite, but row 1"),
        (MEAN, [np.ma.masked_invalid([1, np.nan, 3])], "row 1"),
        (MEAN, [np.ma.masked_equal([1, 2, 3], 2)], r"not masked.*row 1"),
        (NormalMean(sigma=1), [[]], "the data are empty"),
        (FOURIER, [[1, 2, 3], [1, 2]], "equally long, got 3 and 2"),
        (FOURIER, [[1, np.inf], [1, 2]], "x must be finite, but row 1"),
        (Regression(Linear(), sigma=1), [[1, 1], [1, 2]], "collinear"),
    ],
)
def test_invalid_data_raise_same_error_in_fit_build_and_sample(model, data, message):
    messages = set()
    for route in type(model).fit, build, sample:
        with pytest.raises(InputError, match=message) as error:
            route(model, *data)
        messages.add(str(error.value))
    assert len(messages) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 0}, "draws"),
        ({"seed": -1}, "seed"),
        ({"sampler": "x"}, "sampler"),
        ({"target_accept": 1}, "target_accept"),
        ({"draws": 10**12}, "at most 4 GB"),
        ({"draws": 5 * 10**7}, "at most 4 GB"),
        ({"tune": 10**9}, "at most 4 GB"),
        ({"chains": 10**6, "draws": 1, "tune": 1}, "at most 4 GB"),
    ],
)
def test_sample_invalid_option_raises(options, message):
    with pytest.raises(InputError, match=message):
        sample(MEAN, [1], **options)


def test_sample_unknown_option_lists_valid_options():
    with pytest.raises(InputError, match=r"sample has no argument 'random_seed'.*chains, seed"):
        sample(Coin(), [1, 0], random_seed=1)


def test_sample_higher_target_accept_takes_shorter_steps():
    low, high = (sample(FOURIER, X, Y, seed=0, draws=200, target_accept=p) for p in (0.6, 0.99))
    assert high.attrs["target_accept"] == 0.99
    assert high["sample_stats/acceptance_rate"].mean() > 0.97
    assert high["sample_stats/step_size"].mean() < low["sample_stats/step_size"].mean() / 2


@pytest.mark.parametrize(("heads", "trials"), [(3 * 10**9, 10**10), (10**15, 8 * 10**15)])
def test_coin_twin_with_large_totals_is_exact(heads, trials):
    data = {"heads": heads, "trials": trials}
    twin = build(Coin(), **data)
    assert twin.rvs_to_values[twin["heads"]].data == heads
    assert_matches(sample(Coin(), **data, seed=0), Coin().fit(**data))


@pytest.mark.parametrize("function", [build, sample, check_twin])
def test_coin_twin_with_totals_beyond_float64_raises(function):
    with pytest.raises(InputError, match="trials must be at most"):
        function(Coin(), heads=10**21, trials=2 * 10**21)


@pytest.mark.parametrize("sigma", [1, UnknownSigma()], ids=["known", "unknown"])
def test_build_mixed_flat_and_normal_prior_is_in_log_prior(sigma):
    model = Regression(Linear(tau0=0.1), sigma=sigma)
    draws, twin = model.fit(X, Y).to_datatree(5, 1, seed=0), build(model, X, Y)
    pm.stats.compute_log_prior(draws, model=twin, progressbar=False, compile_kwargs=INTERPRETED)
    scale = 1 if sigma == 1 else draws["posterior/sigma"].values
    expected = stats.norm.logpdf(draws["posterior/beta"].values[..., 1], 0, 0.1 * scale)
    np.testing.assert_allclose(draws["log_prior/beta"].sum("coef"), expected)
    if sigma != 1:
        np.testing.assert_allclose(draws["log_prior/sigma"], -np.log(scale))


def test_arviz_prior_sensitivity_with_flat_intercept_matches_wide_intercept():
    x, noise = np.random.default_rng(0).normal(size=(2, 30))
    sensitivities = []
    for intercept_tau in np.inf, 1e3:
        model = Regression(Linear(tau0=0.1), sigma=1, intercept_tau=intercept_tau)
        draws = model.fit(x, 2 * x + noise).to_datatree(500, 2, seed=0)
        options = {"model": build(model, x, 2 * x + noise), "compile_kwargs": INTERPRETED}
        pm.stats.compute_log_prior(draws, progressbar=False, **options)
        pm.stats.compute_log_likelihood(draws, progressbar=False, **options)
        sensitivities.append(az.psense_summary(draws)["prior"].iloc[1])
    assert sensitivities[0] == pytest.approx(sensitivities[1], abs=0.002)
    assert sensitivities[0] > 0.3


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_estimate_memory_bounds_measured_peak():
    def read_peak_bytes():
        return 1024 * int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0])

    sample(MEAN, [1], draws=5)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak to the current value
    baseline = read_peak_bytes()
    sample(MEAN, [1], draws=70_000, chains=2)
    assert read_peak_bytes() - baseline < estimate_memory(2, 70_150, 1, "nutpie")
