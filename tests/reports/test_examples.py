"""Each worked example has the results that its text states."""

import inspect

import numpy as np
import pytest
from bayestwin.analytic import InputError
from bayestwin.reports import examples

SEEDS = range(5)


def test_coin_flips_posterior_narrows_and_becomes_normal():
    results = examples.coin_flips().results
    first, middle, last = results["posteriors"]
    assert first.mean == pytest.approx((first.heads + 1) / (first.n + 2))
    assert first.mode == pytest.approx(first.heads / first.n)
    assert first.sd > middle.sd > last.sd
    assert results["normal_gaps"][-1] < min(0.01, results["normal_gaps"][0])


def test_choosing_a_prior_trades_bias_for_variance():
    example = examples.choosing_a_prior()
    results = example.results
    assert results["posterior"].mean == pytest.approx(0.525100, abs=1e-6)
    assert results["flat"].mean == pytest.approx(6 / 7)
    assert results["a_by_normal"] == pytest.approx(47.52, abs=0.005)
    assert results["a_by_rounding"] == pytest.approx(31.5)
    assert results["held_by_rounding"] == pytest.approx(0.8898, abs=5e-5)
    gain = results["errors"]["Y/N"] - results["errors"]["this prior"]
    assert np.interp(0.5, results["q"], gain) > 0 > np.interp(0.9, results["q"], gain)


def test_shrinkage_data_weight_is_fraction_of_precision():
    results = examples.shrinkage(sigma=4, sigma_mu=2).results
    assert results["data_share"] == pytest.approx(results["n"] / (results["n"] + 4))


def test_ridge_path_matches_ridge_and_converges():
    results = examples.ridge_path(sigma=2).results
    assert results["path"] == pytest.approx(results["ridge"])
    gaps = np.abs(results["growing"] - results["limit"]).max(axis=1)
    assert gaps[-1] < gaps[0] / 20
    loose, tight = results["interaction"]
    assert abs(tight) < abs(loose) / 2


@pytest.mark.parametrize("seed", [0, *(pytest.param(k, marks=pytest.mark.slow) for k in SEEDS[1:])])
def test_fourier_priors_decaying_prior_has_least_error(seed):
    results = examples.fourier_priors(seed=seed).results
    errors = results["errors"]
    # Without the true curve, integrating over τ₀ comes near the best fixed τ₀.
    assert results["integrated_error"] < 1.1 * errors["τ₀/i"].min()
    assert all(min(error[0], error[-1]) > 1.5 * error.min() for error in errors.values())
    assert errors["τ₀/i"].min() < errors["τ₀"].min()


def test_smoothing_kernel_closed_form_needs_even_grid():
    results = examples.smoothing_kernel(sigma=2).results
    assert results["gap_on_grid"] < 1e-12 < 1e-3 < results["gap_off_grid"]
    assert results["total"] == pytest.approx(1)
    assert results["dips"]["τ₀/i"] < results["dips"]["τ₀"]


@pytest.mark.parametrize("seed", SEEDS)
def test_rising_degree_r_squared_reaches_one_as_error_grows(seed):
    results = examples.rising_degree(seed=seed).results
    assert (np.diff(results["r_squared"]) > -1e-12).all()
    assert results["r_squared"][-1] == pytest.approx(1)
    assert results["errors"][-1] > results["errors"][3]


@pytest.mark.parametrize("seed", SEEDS)
def test_training_and_test_error_has_interior_minimum(seed):
    result = examples.training_and_test(seed=seed).results["cross_validation"]
    assert (np.diff(result.train_error) < 0).all()
    assert 2 <= result.best_index < len(result.models) - 1


def test_bias_and_variance_formula_matches_simulation():
    results = examples.bias_and_variance(highest=6).results
    exact, simulated = results["exact"], results["simulated"]
    assert exact["bias²"][2] > 0.01 > 1e-20 > exact["bias²"][3:].max()
    assert (np.diff(exact["variance"]) > 0).all()
    assert exact["test error"].argmin() == 3
    # A variance from 100 replicates has a relative error of at most √(2/99).
    assert simulated["variance"] == pytest.approx(exact["variance"], rel=4 * (2 / 99) ** 0.5)


def test_orthogonality_sine_coefficients_are_stable():
    results = examples.orthogonality().results
    assert results["overlap"]["sines"] < 4 / 2000**0.5
    # x⁶ against x⁸ under a uniform x: √(13 × 17)/15.
    assert results["overlap"]["powers"] == pytest.approx((13 * 17) ** 0.5 / 15, abs=0.005)
    assert results["drift"]["sines"] < results["drift"]["powers"] / 50


def test_leakage_amplitudes_match_fourier_series():
    results = examples.leakage(sigma=0.1).results
    i = np.arange(1, 5)
    series = 12 / (np.pi * np.abs(9 - 4 * i**2))  # the Fourier series of sin 3πx on [0, 1]
    assert results["amplitudes"][0][:5] == pytest.approx([*series, 1], abs=0.005)
    # Least squares keeps the noise in 201 of 500 directions.
    assert results["errors"][-1] == pytest.approx(0.4 * (201 / 500) ** 0.5, rel=0.2)


def test_periodogram_by_regression_is_twice_scipy():
    results = examples.periodogram_by_regression().results
    assert results["ratio"] == pytest.approx(2)
    assert results["power"].argmax() + 1 == 5


@pytest.mark.parametrize("function", examples.EXAMPLES)
@pytest.mark.usefixtures("skip_rasterization")
def test_example_text_depends_on_arguments(function):
    defaults = {name: p.default for name, p in inspect.signature(function).parameters.items()}
    quick = {"replicates": 5} if "replicates" in defaults else {}
    quick |= {"order": 10} if function is examples.fourier_priors else {}
    usual, other = (function(n=defaults["n"] + more, **quick) for more in (0, 3))
    assert repr(usual) != repr(other)
    assert "nan" not in repr(other).split()
    assert other.page().html.count("<img") == len(other.panels) > 0
    with pytest.raises(InputError, match="n must be an integer"):
        function(n=-1)


@pytest.mark.parametrize(
    ("function", "arguments", "shown"),
    [
        (examples.rising_degree, {"n": 30}, "n=30"),
        (examples.orthogonality, {"order": 40}, "order=40"),
        (examples.training_and_test, {"n": 13}, "n=13.*highest=14"),
        (examples.bias_and_variance, {"n": 5}, "n=5.*highest=10"),
    ],
)
def test_example_unfittable_model_error_names_arguments(function, arguments, shown):
    with pytest.raises(InputError, match=rf"^{function.__name__}\(.*{shown}"):
        function(**arguments)
