"""The density check, on users' models and on our twins."""

import math
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from bayestwin.analytic import (
    Coin,
    Fourier,
    GammaPoisson,
    InputError,
    Linear,
    NormalMean,
    Polynomial,
    Regression,
    UnknownSigma,
)
from bayestwin.models import get_twin, register_twin
from bayestwin.validation import check_density, check_twin
from scipy import stats

RNG = np.random.default_rng(0)
X = RNG.random(40)
Y = 1 + 2 * X + 0.7 * RNG.standard_normal(40)
LINE = Regression(Linear(tau0=3), sigma=0.7, intercept_tau=3).fit(X, Y)
EVIDENCE = stats.multivariate_normal(cov=9 * (1 + np.outer(X, X)) + 0.49 * np.eye(40)).logpdf(Y)
MANY_X, NOISE = RNG.random(25_000), RNG.standard_normal(25_000)


def build_line(prior=None, sigma=0.7, rows=slice(None)):
    with pm.Model() as model:
        beta = pm.Normal("beta", 0, shape=2, **(prior or {"sigma": 3}))
        sigma = pm.HalfNormal("sigma", 1) if sigma is None else sigma
        pm.Normal("y", beta[0] + beta[1] * X[rows], sigma, observed=Y[rows])
    return model


def create_regression_class(**overrides):
    """Return a subclass of Regression whose twin has some of its functions replaced."""
    model_class = type("AlteredRegression", (Regression,), {})
    register_twin(model_class, replace(get_twin(LINE.model), **overrides))
    return model_class


def assert_passes(verdict, offset):
    assert verdict.status == "pass", verdict
    assert verdict.offset == pytest.approx(offset, abs=1e-5)


def test_check_density_correct_model_offset_is_log_evidence():
    verdict = check_density(build_line(), LINE)
    assert_passes(verdict, EVIDENCE)
    assert str(verdict).startswith("PASS")


@pytest.mark.parametrize(
    "error",
    [{"prior": {"tau": 3}}, {"prior": {"sigma": 3.1}}, {"rows": slice(1, None)}, {"sigma": 0.701}],
    ids=["tau as a precision", "a prior 3% wide", "a dropped row", "a wrong sigma"],
)
def test_check_density_misspecified_model_fails(error):
    verdict = check_density(build_line(**error), LINE)
    assert verdict.status == "fail"
    assert "varies by" in verdict.reasons[0]


def test_check_density_split_variables_in_any_order_pass():
    with pm.Model() as model:
        b, a = pm.Normal("b", 0, 3), pm.Normal("a", 0, 3)
        pm.Normal("y", a + b * X, 0.7, observed=Y)
    assert_passes(check_density(model, LINE, {"a": "intercept", "b": "x"}), EVIDENCE)
    assert check_density(model, LINE, {"b": "intercept", "a": "x"}).status == "fail"
    with pytest.raises(InputError, match="pm_model must hold beta, got the variables b, a"):
        check_density(model, LINE)


@pytest.mark.parametrize(("tau", "status"), [(3, "pass"), (2, "fail")])
def test_check_density_non_centred_model_is_compared_with_jacobian(tau, status):
    y = 1000 * Y
    exact = Regression(Linear(tau0=3), sigma=UnknownSigma(4, 500), intercept_tau=3).fit(X, y)
    with pm.Model(coords={"coef": ["x", "intercept"]}) as model:
        sigma = pm.Deterministic("sigma", pm.math.sqrt(pm.InverseGamma("variance", 2, 2 * 500**2)))
        beta = pm.Deterministic("beta", tau * sigma * pm.Normal("z", dims="coef"), dims="coef")
        pm.Normal("y", beta[1] + beta[0] * X, sigma, observed=y)
    verdict = check_density(model, exact)
    assert verdict.status == status
    if status == "pass":
        shape = 500**2 * (9 * (1 + np.outer(X, X)) + np.eye(40))
        assert_passes(verdict, stats.multivariate_t(shape=shape, df=4).logpdf(y))


def test_check_density_binomial_offset_includes_coefficient():
    exact = Coin().fit([1, 0, 1, 1])
    with pm.Model() as model:
        pm.Binomial("heads", 4, pm.Uniform("q"), observed=3)
    assert_passes(check_density(model, exact), exact.log_evidence + math.log(4))


def test_check_density_bounded_prior_fails():
    with pm.Model() as model:
        pm.Binomial("heads", 4, pm.Uniform("q", 0.5, 1), observed=3)
    verdict = check_density(model, Coin().fit(heads=3, trials=4))
    assert verdict.status == "fail"
    assert "zero or undefined at q = 0." in verdict.reasons[0]


def test_check_density_independent_priors_fail_until_sigma_is_fixed():
    model = build_line(sigma=None)
    conjugate = replace(LINE.model, sigma=UnknownSigma(4, 1)).fit(X, Y)
    for exact, phrase in (conjugate, "Independent priors"), (LINE, "sigma is free"):
        verdict = check_density(model, exact)
        assert verdict.status == "fail"
        assert phrase in verdict.reasons[-1]
        assert "pm.do" in verdict.reasons[-1]
    assert_passes(check_density(pm.do(model, {"sigma": 0.7}), LINE), EVIDENCE)


def test_check_density_wrong_sigma_prior_names_sigma():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), pm.HalfFlat("sigma"), observed=Y)
    assert check_density(model, NormalMean(sigma=UnknownSigma.flat()).fit(Y)).status == "pass"
    verdict = check_density(model, NormalMean(sigma=UnknownSigma()).fit(Y))
    assert "depends on sigma alone" in verdict.reasons[-1]


def test_check_density_latent_layer_is_inconclusive():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", pm.Normal("centre", 0, 3), 4), 1, observed=Y)
    assert check_density(model, NormalMean(0, 5, sigma=1).fit(Y)).status == "inconclusive"


def test_check_density_non_pymc_model_raises():
    with pytest.raises(InputError, match=r"pm_model must be a pm\.Model, got Regression"):
        check_density(LINE.model, LINE)


ILL_CONDITIONED_CASES = {
    "offset": (Regression(Fourier(5, 1, tau0=5), sigma=UnknownSigma()), X, Y + 1e9),
    "offset in blocks": (
        Regression(Fourier(50, 1, tau0=5), sigma=0.3, intercept_tau=1e10),
        *(MANY_X, NOISE + 1e9, np.floor(3 * MANY_X)),
    ),
    "tiny prior sds": (Regression(Fourier(50, 1, tau0=1, cutoff=3), sigma=UnknownSigma()), X, Y),
    "no variance": (NormalMean(sigma=UnknownSigma()), [1, 2]),
    "q rounds to 1": (Coin(0.05, 0.05), [1] * 5),
    "no flips": (Coin(0.05, 0.05), []),
    "large counts": (GammaPoisson(2, 1e-6), RNG.poisson(1e7, 1000)),
}


@pytest.mark.parametrize("case", ILL_CONDITIONED_CASES.values(), ids=ILL_CONDITIONED_CASES)
def test_check_twin_ill_conditioned_case_passes(case):
    verdict = check_twin(*case)
    assert verdict.status == "pass", verdict
    assert verdict.offset == pytest.approx(verdict.log_evidence, abs=2 * verdict.tolerance)


@pytest.mark.parametrize(("name", "basis"), [("Longley", Linear()), ("Filip", Polynomial(10))])
@pytest.mark.slow
def test_check_twin_nist_data_pass(reference_data, name, basis):
    table = pd.read_csv(reference_data / f"nist/{name}.csv")
    y = table.pop("y")
    assert check_twin(Regression(basis, sigma=UnknownSigma()), table.squeeze(), y).status == "pass"


def test_check_twin_below_float64_resolution_is_inconclusive():
    assert check_twin(LINE.model, X, Y + 1e10).status == "inconclusive"


def test_check_twin_missing_row_in_last_block_fails():
    def drop_last_row(model, rows):
        return get_twin(LINE.model).get_row_data(model, rows[rows.x != MANY_X[-1]])

    model_class = create_regression_class(get_row_data=drop_last_row)
    verdict = check_twin(model_class(Fourier(50, 1, tau0=5), sigma=1), MANY_X, NOISE)
    assert verdict.status == "fail"
    assert [reason[:22] for reason in verdict.reasons] == ["In the textbook model:"]


@pytest.mark.parametrize(
    ("prior", "rows"),
    [(UnknownSigma.flat(), slice(None)), (UnknownSigma(), slice(1, None))],
    ids=["another prior", "a dropped row"],
)
def test_check_twin_wrong_compact_form_fails(prior, rows):
    other = Regression(Linear(), sigma=prior).fit(X[rows], Y[rows])
    wrong = get_twin(other.model).build_compact(other, None)
    model_class = create_regression_class(build_compact=lambda exact, load_data: wrong)
    verdict = check_twin(model_class(Linear(), sigma=UnknownSigma()), X, Y)
    assert verdict.status == "fail"
    assert [reason[:20] for reason in verdict.reasons] == ["In the compact form:"]


@pytest.mark.slow
def test_check_twin_memory_is_below_feature_matrix_size():
    x, y = np.tile(MANY_X, 8), np.tile(NOISE, 8)
    tracemalloc.start()
    try:
        verdict = check_twin(Regression(Fourier(50, 1, tau0=5), sigma=1), x, y)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert verdict.status == "pass"
    assert peak < len(x) * 101 * 8 / 2
