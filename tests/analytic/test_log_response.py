"""`log_y=True`, against SciPy's log-normal and the fit to log y."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from bayestwin.analytic import (
    HalfNormal,
    InputError,
    Linear,
    Regression,
    UnknownSigma,
    compare,
    cross_validate,
    loo,
    tune,
)
from scipy import integrate, stats

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 3, 30)
Y = np.exp(1 + X + RNG.normal(0, 0.3, 30))
SIGMAS = pytest.mark.parametrize("sigma", [0.3, UnknownSigma(), HalfNormal(1)], ids=repr)


def test_log_evidence_is_a_density_of_y():
    model = Regression(Linear(0.4), sigma=0.3, intercept_tau=0.5, log_y=True)
    total, _ = integrate.quad(lambda y: np.exp(model.fit([1.0], [y]).log_evidence), 0, 60)
    assert total == pytest.approx(1, abs=1e-6)


def test_predict_known_sigma_matches_scipy_lognormal():
    model = Regression(Linear(), sigma=0.3)
    linear = model.fit(X, np.log(Y)).predict([1, 5])
    actual = replace(model, log_y=True).fit(X, Y).predict([1, 5])
    curve, new_y = (stats.lognorm(sd, scale=np.exp(linear.mean)) for sd in (linear.sd, linear.sd_y))
    np.testing.assert_allclose(
        [actual.median, actual.mean, actual.sd, actual.sd_y, *actual.interval_y(0.9)],
        [new_y.median(), new_y.mean(), curve.std(), new_y.std(), *new_y.interval(0.9)],
    )
    for method in "logpdf", "cdf", "sf":
        values = [getattr(d, method)([-1, 400]) for d in (actual.distribution_y, new_y)]
        np.testing.assert_allclose(*values)


def test_predict_student_t_has_finite_mean():
    prediction = Regression(Linear(), sigma=UnknownSigma(), log_y=True).fit(X[:3], Y[:3]).predict(1)
    assert prediction.median < prediction.mean < prediction.interval_y()[1]


@SIGMAS
def test_fit_update_and_dask_match_fit_to_log_y(sigma):
    model = Regression(Linear(), sigma=sigma, log_y=True)
    expected = replace(model, log_y=False).fit(X, np.log(Y))
    padded = model.fit([9, *X], [-1, *Y], [0] + [1] * 30)
    updated = model.fit(X[:9], Y[:9]).update(X[9:], Y[9:])
    for actual in padded, updated, model.fit(X, da.from_array(Y, 7)):
        np.testing.assert_allclose(actual.mean, expected.mean, atol=1e-4)
        assert actual.log_evidence == pytest.approx(expected.log_evidence - np.log(Y).sum())
    rows = padded.conform_data(X, Y)[:]
    np.testing.assert_allclose(
        padded.compute_residuals(rows).fitted, np.exp(expected.predict(X).mean), 1e-3
    )


@SIGMAS
def test_loo_and_cross_validate_score_in_units_of_y(sigma):
    model, is_test = Regression(Linear(), sigma=sigma, log_y=True), np.arange(30) % 2 == 0
    result, predicted = loo(model, X, Y), model.fit(X[1:], Y[1:]).predict(X[0])
    expected = np.ravel([Y[0] - predicted.median, predicted.distribution_y.logpdf(Y[0])])
    assert (result.residuals[0], result.log_density[0]) == pytest.approx(expected, rel=1e-3)
    errors = [Y[f] - model.fit(X[~f], Y[~f]).predict(X[f]).median for f in (is_test, ~is_test)]
    actual = cross_validate([model], X, Y, is_test).test_error
    assert actual == pytest.approx([np.mean(np.square(errors))], rel=1e-3)


def test_compare_and_tune_use_log_y():
    plain = Regression(Linear(), sigma=UnknownSigma())
    model = replace(plain, log_y=True)
    assert compare([plain, model], X, Y).best == model
    assert compare([plain, model], X, 1 + 9 * X + RNG.normal(0, 0.3, 30)).best == plain
    assert tune(model, X, Y).basis == tune(plain, X, np.log(Y)).basis
    simulated = model.simulate(X, 0, beta=[1, 1], sigma=1e-9).y
    np.testing.assert_allclose(simulated, np.exp(1 + X))


@pytest.mark.parametrize("method", ["fit", "check_data"])
def test_non_positive_y_raises_with_row(method):
    model = Regression(Linear(), sigma=1, log_y=True)
    with pytest.raises(InputError, match="positive for log_y=True, but row 1"):
        getattr(model, method)([1, 2, 3], [1, 0, 2])
