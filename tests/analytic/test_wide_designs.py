"""Regressions with more columns than rows, against dense formulas and the P × P solver."""

import math
import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from bayestwin.analytic import (
    Fourier,
    InputError,
    Linear,
    Polynomial,
    Regression,
    UnknownSigma,
    cross_validate,
    loo,
    tune,
)
from bayestwin.analytic.numerics import solver
from bayestwin.analytic.numerics.dual_solution import DualSolution
from scipy import stats

rng = np.random.default_rng(0)
X = rng.random(90)
Y = 5 + np.sin(9 * X) + 0.1 * rng.normal(size=90)
WEIGHTS = rng.uniform(0.5, 2, 90) * (np.arange(90) != 3)
DATA = X[:20], Y[:20], WEIGHTS[:20]
MODELS = {
    "flat intercept": Regression(Fourier(35, 1, 2), sigma=0.1),
    "no flat column": Regression(Fourier(35, 1, 2, mean=0.1), sigma=0.1, intercept_tau=3),
    "unknown sigma": Regression(Polynomial(2) + Fourier(35, 1, 20), sigma=UnknownSigma()),
    "wide priors": Regression(Polynomial(2, 1e9) + Fourier(35, 1, 2), sigma=UnknownSigma(3, 1)),
    "small sigma": Regression(Fourier(35, 1, 1, decay=0), sigma=1e-3),
    "log y": Regression(Fourier(35, 1, 2), sigma=UnknownSigma(), log_y=True),
}
parametrize_models = pytest.mark.parametrize("model", MODELS.values(), ids=list(MODELS))


@pytest.fixture(autouse=True)
def lower_primal_size_limit(monkeypatch):
    """Small designs keep the double-double reference fast."""
    monkeypatch.setattr(solver, "MAX_ALWAYS_PRIMAL_SIZE", 64)


@pytest.fixture
def call_primal(monkeypatch):
    def call(function, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(solver, "MAX_ALWAYS_PRIMAL_SIZE", math.inf)
            return function(*arguments)

    return call


def assert_same_moments(actual, expected):
    np.testing.assert_allclose((actual.mean - expected.mean) / expected.sd, 0, atol=1e-7)
    np.testing.assert_allclose(actual.sd, expected.sd, rtol=1e-7)


def test_fit_matches_dense_formulas():
    x, y = rng.normal(size=(30, 100)), rng.normal(size=30)
    exact = Regression(Linear(2), sigma=0.5, intercept=False).fit(x, y)
    covariance = np.linalg.inv(x.T @ x / 0.25 + np.eye(100) / 4)
    np.testing.assert_allclose(exact.mean, covariance @ x.T @ y / 0.25, atol=1e-10)
    np.testing.assert_allclose(exact.sd**2, covariance.diagonal())
    np.testing.assert_allclose(exact.cov, covariance, atol=1e-10)
    marginal = stats.multivariate_normal(cov=4 * x @ x.T + np.eye(30) / 4)
    assert exact.log_evidence == pytest.approx(marginal.logpdf(y))


@parametrize_models
def test_posterior_matches_primal_route(model, call_primal, monkeypatch):
    monkeypatch.setattr(solver, "MAX_SMALL_DESIGN_SIZE", 0)
    exact, expected = model.fit(*DATA), call_primal(model.fit, *DATA)
    assert isinstance(exact.solution, DualSolution) and pickle.loads(pickle.dumps(exact)) == exact
    assert_same_moments(exact, expected)
    for name in "n", "log_evidence", "effective_parameters", "r_squared", "column_means":
        assert getattr(exact, name) == pytest.approx(getattr(expected, name), rel=1e-7), name
    assert exact.training_error == pytest.approx(expected.training_error, rel=1e-5, abs=0)
    for x in X, np.linspace(0, 1, 1100):
        for label, component in exact.components(x).items():
            np.testing.assert_allclose(component.sd, expected.components(x)[label].sd, rtol=1e-7)
        assert_same_moments(exact.predict(x), expected.predict(x))
    points = exact._random_points(4000, np.random.default_rng(1))
    np.testing.assert_allclose(exact.log_pdf(points[:5]), expected.log_pdf(points[:5]), atol=1e-6)
    scores = expected.joint_scores(points)
    np.testing.assert_allclose(scores.T @ scores / 4000, np.eye(exact.dim), atol=0.1)


@pytest.mark.parametrize("row_count", [20, 30, 60, 90])
def test_update_matches_batch_fit(row_count):
    model, x = MODELS["unknown sigma"], X[:20].copy()
    first = model.fit(x, *DATA[1:])
    x[:] = 0
    updated = first.update(X[20:row_count], Y[20:row_count], WEIGHTS[20:row_count])
    assert_same_moments(updated, model.fit(X[:row_count], Y[:row_count], WEIGHTS[:row_count]))
    assert isinstance(updated.solution, DualSolution) == (row_count < 37)


@parametrize_models
def test_loo_and_cross_validate_match_primal_route(model, call_primal):
    actual, expected = loo(model, *DATA), call_primal(loo, model, *DATA)
    np.testing.assert_allclose(actual.residuals, expected.residuals, atol=1e-7)
    np.testing.assert_allclose(actual.log_density, expected.log_density, atol=1e-7)
    for folds in 3, "loo":
        arguments = [model], *DATA[:2], folds, 0, DATA[2]
        actual, expected = cross_validate(*arguments), call_primal(cross_validate, *arguments)
        assert actual.test_error == pytest.approx(expected.test_error, rel=1e-6)


def test_fit_nearly_square_design_uses_dual_route_if_float64_fails(call_primal):
    model, data = MODELS["small sigma"], (X[:60], Y[:60])
    exact = model.fit(*data)
    assert isinstance(exact.solution, DualSolution)
    assert_same_moments(exact, call_primal(model.fit, *data))


def test_whitened_objective_is_identity_at_solution():
    solution = MODELS["no flat column"].fit(*DATA).solution
    expected = np.diag([*[1] * 71, solution.penalized_rss])
    np.testing.assert_allclose(solution.compute_whitened_objective(), expected, atol=1e-10)


def test_loo_row_that_determines_flat_column_is_named():
    x = np.column_stack([np.arange(10) == 4, rng.normal(size=(10, 80))])
    with pytest.raises(InputError, match=r"without row 4.*x1 "):
        loo(Regression(Linear([math.inf, *[1] * 80]), sigma=1), x, Y[:10])


def test_tune_maximizes_dense_evidence():
    x = rng.normal(size=(40, 200))
    y = x @ rng.normal(0, 0.3, 200) + rng.normal(size=40)
    tau0 = tune(Regression(Linear(), sigma=1, intercept=False), x, y).basis.tau0
    covariances = ((tau0 * factor) ** 2 * x @ x.T + np.eye(40) for factor in (0.99, 1, 1.01))
    assert np.argmax([stats.multivariate_normal(cov=c).logpdf(y) for c in covariances]) == 1


def test_fit_loo_and_predict_allocate_no_square_matrix():
    model = Regression(Fourier(2000, 1, 1, decay=0), sigma=1e-3)
    tracemalloc.start()
    exact = model.fit(*DATA)
    results = exact.sd, exact.predict(X[:9]).sd, exact.draw(5)["beta"], loo(model, *DATA).residuals
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 4001**2 / 5 and all(np.isfinite(result).all() for result in results)


def test_fit_improper_posterior_names_cause():
    model = Regression(Polynomial(1) + Fourier(1000, 1, 1), sigma=UnknownSigma())
    with pytest.raises(InputError, match="flat-prior columns intercept, x are zero, collinear"):
        model.fit(np.full(20, 0.3), Y[:20])
    for y in np.full(20, 0.1), 2 * X[:20]:
        with pytest.raises(InputError, match="fits the data exactly"):
            model.fit(X[:20], y)
    with pytest.raises(InputError, match="too few rows"):
        replace(model, basis=Fourier(1000, 1)).fit(*DATA)
