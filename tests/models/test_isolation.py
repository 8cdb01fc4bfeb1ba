"""Our calls change no open model and no global setting, and the adapters' assumptions hold."""

import logging
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from bayestwin.analytic import Coin, InputError, Linear, NormalMean, Regression, UnknownSigma
from bayestwin.models import build, build_compact, sample
from bayestwin.models.nutpie_adapter import run_chains, wrap_callback
from bayestwin.models.pymc_adapter import compile_interpreted, compile_numba, has_default_transform
from bayestwin.validation import assert_matches, check_density, check_twin

MEAN, Y = NormalMean(0, 1, sigma=1), [1, 2]
CALLS = {
    "build": lambda: build(MEAN, Y),
    "build_compact": lambda: build_compact(MEAN, Y),
    "sample": lambda: sample(MEAN, Y, draws=10),
    "sample once": lambda: sample(MEAN, Y, draws=10, once=True),
    "check_twin": lambda: check_twin(MEAN, Y),
    "check_density": lambda: check_density(build(MEAN, Y), MEAN.fit(Y)),
}


def get_global_state():
    names = ["mode", "floatX", "linker", "optimizer", "traceback__limit", "on_opt_error"]
    flags = [getattr(pytensor.config, name) for name in names]
    return flags, logging.getLogger("pymc").level, list(warnings.filters), np.geterr()


@pytest.mark.parametrize("name", CALLS)
def test_call_inside_open_model_leaves_it_unchanged(name):
    with pm.Model(name="user", coords={"row": ["a"]}) as model:
        pm.Normal("mu")
        assert CALLS[name]()
        assert pm.modelcontext(None) is model
    assert list(model.named_vars) == ["user::mu"]
    assert model.coords == {"row": ("a",)}


def test_error_inside_open_model_restores_context():
    with pm.Model() as model:
        with pytest.raises(InputError):
            check_density(model, MEAN.fit(Y))
        assert pm.modelcontext(None) is model


def test_sample_from_threads_keeps_global_state_and_draws():
    def run(once):
        return sample(MEAN, Y, seed=0, draws=50, once=once)["posterior/mu"]

    options = [True, False, True]
    expected = [run(once) for once in options]
    state = get_global_state()
    with ThreadPoolExecutor(3) as pool:
        assert all(a.equals(b) for a, b in zip(pool.map(run, options), expected, strict=True))
    assert get_global_state() == state


def test_twins_under_float32_flag_work_in_float64():
    x, y = np.arange(5), 1e6 + np.array([0.01, 0.03, 0.02, 0.05, 0.04])
    model = Regression(Linear(tau0=1), sigma=UnknownSigma())
    with pytensor.config.change_flags(floatX="float32"):
        assert {value.dtype for value in build(model, x, y).value_vars} == {"float64"}
        assert check_twin(model, x, y).status == "pass"
        assert_matches(sample(Coin(), [1, 0, 1], seed=0, once=True), Coin().fit([1, 0, 1]))
        assert pytensor.config.floatX == "float32"


def test_compile_numba_keeps_values_of_shared_variables():
    x = pt.dvector("x")
    function = compile_numba([x], [x * pytensor.shared(np.array([3.0, 4.0]))])
    assert function(np.array([1.0, 2.0]))[0].tolist() == [3, 8]


def test_compile_interpreted_applies_sampler_rewrites():
    x = pt.dscalar("x")
    outputs = [pt.log(1 - pt.sigmoid(x)), pm.logp(pm.Bernoulli.dist(x), 1)]
    assert compile_interpreted([x], outputs)(100.0) == [-100, -np.inf]


def test_has_default_transform_detects_user_transform():
    with pm.Model() as model:
        pm.Normal("a"), pm.HalfNormal("b")
        pm.Normal("c", transform=pm.distributions.transforms.log)
    assert [has_default_transform(model, rv) for rv in model.free_RVs] == [True, True, False]


def test_run_chains_on_callback_returns_draws_without_warm_up():
    compiled = wrap_callback(2, lambda z: (-((z - 50) @ (z - 50)) / 2, 50 - z))
    options = {"draws": 100, "tune": 100, "chains": 2, "seed": 1, "progress_bar": False}
    draws, statistics = run_chains(compiled, {"z": (2,)}, ["logp"], cores=1, **options)
    assert draws["z"].shape == (2, 100, 2)
    assert np.abs(draws["z"] - 50).max() < 5
    np.testing.assert_allclose(statistics["logp"], -((draws["z"] - 50) ** 2).sum(axis=-1) / 2)
