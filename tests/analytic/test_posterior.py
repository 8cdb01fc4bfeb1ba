"""What every model and posterior must do."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from bayestwin import analytic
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
from bayestwin.analytic.noise import NoisePosterior
from scipy import stats

X = np.linspace(0, 0.8, 30)
BASIS = Polynomial(1, tau0=2, mean=1) + Fourier(2, 1, tau0=3)
MODELS = {
    "coin": (Coin(2, 3), 30),
    "counts": (GammaPoisson(3, 0.5), 30),
    "mean": (NormalMean(1, 3, sigma=2), 30),
    "mean, unknown σ": (NormalMean(1, 3, sigma=UnknownSigma(5, 2)), 30),
    "regression": (Regression(BASIS, sigma=0.5, intercept_tau=4), X),
    "regression, unknown σ": (Regression(BASIS, sigma=UnknownSigma(5, 2), intercept_tau=4), X),
}


@pytest.fixture(params=MODELS.values(), ids=MODELS)
def case(request):
    model, at = request.param
    data = model.simulate(at, seed=0).data
    return model, data, model.fit(*data)


def test_values_are_immutable_and_survive_pickling(case):
    model, _, exact = case
    for value in model, exact:
        assert pickle.loads(pickle.dumps(value)) == value
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(value, dataclasses.fields(value)[0].name, 1)
    before = exact.estimates()
    np.atleast_1d(exact.mean)[0] = 99
    assert pickle.loads(pickle.dumps(exact)).estimates() == before


def test_model_repr_evaluates_to_equal_model(case):
    model, _, exact = case
    assert eval(repr(model), vars(analytic)) == eval(str(model), vars(analytic)) == model
    for name in exact.parameters:
        assert name in repr(exact)
        assert f"<td>{name}</td>" in exact._repr_html_()
    assert ("× σ" in repr(exact)) == ("sigma" in exact.variables)


def test_html_repr_escapes_labels():
    exact = Regression(Linear(1), sigma=1).fit(pd.DataFrame({"<b>": [1, 2]}), [1, 2])
    assert "&lt;b&gt;" in exact._repr_html_()


@pytest.mark.parametrize("cuts", [[0], [30], [1, 2, 3], [7, 7, 20], list(range(30))])
def test_update_matches_single_fit(case, cuts):
    model, data, exact = case
    first, *rest = zip(*(np.split(column, cuts) for column in data), strict=True)
    updated = model.fit(*first)
    for part in rest:
        updated = updated.update(*part)
    assert updated.n == 30
    assert updated.log_evidence == pytest.approx(exact.log_evidence, abs=1e-9)
    np.testing.assert_allclose(
        [row[1:] for row in updated.estimates()], [row[1:] for row in exact.estimates()], rtol=1e-9
    )


def test_fit_without_rows_has_zero_log_evidence(case):
    model, data, _ = case
    assert model.fit(*(column[:0] for column in data)).log_evidence == pytest.approx(0, abs=1e-12)


def test_draws_match_moments_and_give_standard_normal_scores(case):
    *_, exact = case
    points = exact.join(exact.draw(20_000, seed=1))[0]
    _, means, sds, *_ = zip(*exact.estimates(), strict=True)
    assert np.abs((points.mean(axis=0) - means) / sds).max() < 4 / np.sqrt(20_000)
    for j, name in enumerate(exact.parameters):
        expected = stats.norm.ppf(exact.marginal(name).cdf(points[:5, j]))
        np.testing.assert_allclose(exact.marginal_scores(points[:5])[:, j], expected, atol=1e-9)
    scores = exact.joint_scores(points)
    np.testing.assert_allclose(scores.T @ scores / 20_000, np.eye(exact.dim), atol=0.04)


def test_log_density_and_gradient_match_finite_differences(case):
    *_, exact = case
    u = exact.initial_point + 0.1 * np.random.default_rng(2).normal(size=exact.dim)
    steps = 1e-6 * np.eye(exact.dim)
    slope = (exact.log_density(u + steps) - exact.log_density(u - steps)) / 2e-6
    np.testing.assert_allclose(exact.gradient(u), slope, rtol=1e-5, atol=1e-6)
    jacobian = (exact.constrain(u + steps) - exact.constrain(u - steps)) / 2e-6
    expected = exact.log_pdf(exact.constrain(u)) + np.linalg.slogdet(jacobian)[1]
    assert exact.log_density(u) == pytest.approx(expected, abs=1e-6)


def test_simulate_flat_prior_requires_truth():
    model = Regression(Linear(), sigma=0.01)
    assert model.simulate([0, 1], seed=0, beta=[5, 2]).y == pytest.approx([5, 7], abs=0.05)
    with pytest.raises(InputError, match="simulate needs a proper prior"):
        model.simulate([0, 1])


@pytest.mark.parametrize(
    ("model", "at"),
    [*MODELS.values(), (NormalMean(sigma=1), 5), (Regression(Linear(), sigma=1), X)],
)
def test_simulate_unknown_name_raises(model, at):
    with pytest.raises(InputError, match="simulate has no variable 'sgima'"):
        model.simulate(at, sgima=3)


@pytest.mark.parametrize(("sigma", "expected_sd"), [(1, 2), (UnknownSigma(5, 0.1), 6)])
def test_simulate_partial_truth_draws_rest_from_conditional_prior(sigma, expected_sd):
    model, rng = NormalMean(10, 2, sigma=sigma), np.random.default_rng(0)
    truths = [model.simulate(5, rng, sigma=3).truth for _ in range(200)]
    assert {truth["sigma"] for truth in truths} == {3}
    means = [truth["mu"] for truth in truths]
    assert stats.kstest(means, stats.norm(10, expected_sd).cdf).pvalue > 0.001


@pytest.mark.parametrize("dof", [1, 49, 50, 1e4])
def test_t_scores_match_scipy(dof):
    expected = np.linspace(-6, 6, 48)
    t = np.copysign(stats.t.isf(stats.norm.sf(np.abs(expected)), dof), expected)
    assert NoisePosterior(1, dof).compute_scores(t) == pytest.approx(expected, abs=1e-8)
