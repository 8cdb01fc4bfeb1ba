"""What `solve` returns, against closed forms."""

import arviz as az
import cloudpickle
import numpy as np
import pymc as pm
import pytensor.tensor as pt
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
)
from bayestwin.models import build, progress, solve
from bayestwin.validation import check, check_density
from scipy import special, stats

X = np.random.default_rng(0).uniform(0, 4, 30)
Y = np.sin(X) + np.random.default_rng(1).normal(0, 0.3, 30)
EFFECTS = np.array([2.8, 0.8, -0.3, 0.7, -0.1])


@pytest.fixture(scope="module")
def schools():
    with pm.Model(coords={"school": list("abcde")}) as model:
        errors = pm.Data("errors", np.linspace(1, 2, 5), dims="school")
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 2), dims="school")
        pm.Deterministic("doubled", 2 * theta, dims="school")
        pm.Normal("y", theta, errors, observed=EFFECTS, dims="school")
    return solve(model)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (Coin(2, 3), [[1, 0, 0, 1, 1]]),
        (Coin(0.05, 0.02), [[0, 0]]),
        (GammaPoisson(), [[3, 0, 5]]),
        (GammaPoisson(), [[10**9, 10**9 + 5]]),
        (NormalMean(1, 2, sigma=0.5), [Y]),
        (NormalMean(sigma=UnknownSigma()), [Y + 1e9]),
        (Regression(Fourier(8, 5, tau0=2), sigma=0.3), [X, Y, 1 + X]),
        (Regression(Linear(tau0=3, mean=1), sigma=UnknownSigma(3, 0.5)), [X, Y]),
        (Regression(Polynomial(2), sigma=UnknownSigma.flat()), [X + 2000, Y + 1e6]),
    ],
    ids=repr,
)
def test_solve_of_twin_equals_fit(model, data):
    exact, expected = solve(build(model, *data)), model.fit(*data)
    estimates = exact.estimates()
    ordered = [
        row for name in expected.variables for row in estimates[exact.variables.slices[name]]
    ]
    for estimate, reference in zip(ordered, expected.estimates(), strict=True):
        assert estimate[1:3] == pytest.approx(reference[1:3], abs=1e-3 * reference.sd)
        assert estimate[3:] == pytest.approx(reference[3:], abs=5e-3 * reference.sd)
    assert exact.log_evidence == pytest.approx(expected.log_evidence, abs=1e-3)


def test_conjugate_pairs_are_closed_forms():
    heads, trials = np.arange(40), np.arange(40) + 50
    with pm.Model() as model:
        pm.Binomial("heads", trials, pm.Uniform("rate", 0, 1, shape=40), observed=heads)
        pm.Poisson("count", pm.Exponential("intensity", 2) * np.array([1, 3]), observed=[2, 9])
    exact = solve(model)
    assert exact.integration_error == 0
    expected = stats.beta(1 + heads, 1 + trials - heads)
    np.testing.assert_allclose(exact.mean, [*expected.mean(), 12 / 6], rtol=1e-10)
    np.testing.assert_allclose(exact.sd, [*expected.std(), np.sqrt(12) / 6], rtol=1e-10)
    assert exact.marginal("rate[7]").cdf(0.1) == pytest.approx(expected.cdf(0.1)[7])


def test_constraint_between_rates_is_not_treated_as_independent():
    with pm.Model() as model:
        rates = pm.Beta("rates", 1, 1, shape=2)
        pm.Potential("order", pt.switch(rates[0] < rates[1], 0, -np.inf))
    exact = solve(model)
    np.testing.assert_allclose(exact.mean, [1 / 3, 2 / 3], atol=1e-3 / np.sqrt(18))
    np.testing.assert_allclose(exact.sd, 1 / np.sqrt(18), rtol=1e-3)


def test_truncated_rate_is_not_treated_as_conjugate():
    with pm.Model() as model:
        rate = pm.Beta("rate", 1, 1)
        pm.Potential("limit", pt.switch(rate < 0.9, 0, -np.inf))
    assert solve(model).mean[0] == pytest.approx(0.45, abs=1e-3 * 0.26)


@pytest.mark.parametrize(("group_count", "moment_count"), [(3, 0), (4, 1), (5, 2)])
def test_flat_group_scale_has_moments_by_group_count(group_count, moment_count):
    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Flat("mu"), pm.HalfFlat("tau"), shape=group_count)
        pm.Normal("y", theta, 1, observed=EFFECTS[:group_count])
    estimates = {estimate.name: estimate for estimate in solve(model).estimates()}
    tau = estimates["tau"]
    assert [np.isfinite(tau.mean), np.isfinite(tau.sd)] == [moment_count > 0, moment_count > 1]
    assert np.isfinite([tau.upper, estimates["theta[0]"].sd]).all()


def test_cauchy_has_quantiles_but_no_mean():
    with pm.Model() as model:
        pm.Cauchy("x", 3, 2)
    [estimate] = solve(model).estimates(0.9)
    assert np.isnan([estimate.mean, estimate.sd]).all()
    assert estimate[3:] == pytest.approx(stats.cauchy(3, 2).interval(0.9), rel=5e-3)


def test_names_follow_coords(schools):
    assert schools.parameters[2:4] == ("theta[a]", "theta[b]")
    assert schools.hyperparameters == ("tau",)
    assert "theta[e]" in repr(schools)


def test_marginal_and_evidence_match_quadrature(schools):
    tau = np.linspace(0, 12, 2401)
    covariances = 25 + np.eye(5) * (np.linspace(1, 2, 5) ** 2 + tau[:, None, None] ** 2)
    density = [stats.multivariate_normal(cov=matrix).pdf(EFFECTS) for matrix in covariances]
    cumulative = np.cumsum(density * stats.halfnorm(scale=2).pdf(tau)) * 0.005
    cumulative = (cumulative[1:] + cumulative[:-1] - cumulative[0]) / 2
    assert schools.log_evidence == pytest.approx(np.log(cumulative[-1]), abs=1e-3)
    marginal = schools.marginal("tau")
    np.testing.assert_allclose(marginal.cdf(tau[1:]), cumulative / cumulative[-1], atol=5e-4)
    assert marginal.support() == (0, np.inf)


def test_datatree_stands_in_for_sample(schools):
    tree = schools.to_datatree(seed=0)
    theta = tree.posterior["theta"]
    assert theta.dims == ("chain", "draw", "school")
    assert len(np.unique(tree.posterior["tau"])) == 4000
    np.testing.assert_allclose(tree.posterior["doubled"], 2 * theta)
    np.testing.assert_array_equal(tree.observed_data["y"], EFFECTS)
    expected = stats.norm(theta, np.linspace(1, 2, 5)).logpdf(EFFECTS)
    np.testing.assert_allclose(tree.log_likelihood["y"], expected)
    assert "theta[a]" in az.summary(tree).index
    assert np.isfinite(az.loo(tree).elpd)
    predictive = pm.sample_posterior_predictive(
        tree.isel(draw=slice(20)),
        model=schools.pm_model,
        progressbar=False,
        compile_kwargs={"mode": "FAST_COMPILE"},
    )
    assert predictive.posterior_predictive["y"].shape == (4, 20, 5)


def test_check_rejects_draws_with_right_marginals_but_no_funnel(schools):
    draws = schools.draw(4000, seed=0)
    assert check(draws, schools).status == "pass"
    shuffled = np.random.default_rng(0).permutation(draws["tau"], axis=1)
    assert check(draws | {"tau": shuffled}, schools).status == "fail"


def test_sampler_view_is_the_normalized_model_density(schools):
    u = schools.initial_point + np.random.default_rng(0).normal(0, 0.1, (3, schools.dim))
    mu, tau, theta = u[:, :1], np.exp(u[:, 1:2]), u[:, 2:]
    terms = stats.norm(mu, tau).logpdf(theta) + stats.norm(theta, np.linspace(1, 2, 5)).logpdf(
        EFFECTS
    )
    priors = stats.norm(0, 5).logpdf(mu) + stats.halfnorm(scale=2).logpdf(tau)
    expected = terms.sum(axis=1) + priors[:, 0] - schools.log_evidence
    np.testing.assert_allclose(schools.log_pdf(schools.constrain(u)), expected, atol=1e-6)
    np.testing.assert_allclose(schools.log_density(u), expected + u[:, 1], atol=1e-6)
    steps = 1e-6 * np.eye(schools.dim)
    differences = (schools.log_density(u[0] + steps) - schools.log_density(u[0] - steps)) / 2e-6
    np.testing.assert_allclose(schools.gradient(u)[0], differences, rtol=1e-5, atol=1e-6)
    assert check_density(schools.pm_model, schools).status == "pass"


def test_posterior_survives_cloudpickle_as_its_model_does(schools):
    restored = cloudpickle.loads(cloudpickle.dumps(schools))
    assert restored.estimates() == schools.estimates()


def test_solve_leaves_the_model_and_an_open_model_unchanged():
    with pm.Model() as model:
        data = pm.Data("data", Y)
        pm.Normal("y", pm.Normal("mu", initval=0.3), pm.HalfNormal("sigma"), observed=data)
        before = model.str_repr(), dict(model.named_vars), dict(model.rvs_to_initial_values)
        exact = solve(model)
        assert (model.str_repr(), model.named_vars, model.rvs_to_initial_values) == before
        pm.set_data({"data": Y + 5})
    np.testing.assert_array_equal(exact.to_datatree(5).observed_data["y"], Y)
    assert solve(model).mean[0] > exact.mean[0] + 4


def test_correlation_matrix_has_constant_entries():
    with pm.Model() as model:
        pm.LKJCorr("correlation", n=2, eta=3)
    exact = solve(model)
    varying = exact.sd > 1e-9
    assert exact.sd[varying].max() == pytest.approx(1 / np.sqrt(7), rel=1e-3)
    assert check(exact.to_datatree(seed=0), exact).status == "pass"


def test_thousands_of_latent_parameters_match_the_closed_form():
    y = np.random.default_rng(0).normal(0, 2, 5000)
    with pm.Model() as model:
        theta = pm.Normal("theta", 0, pm.HalfFlat("tau"), shape=5000)
        pm.Normal("y", theta, 1, observed=y)
    tau = np.linspace(1.5, 2, 500)
    weights = special.softmax(stats.norm(0, np.hypot(1, tau)).logpdf(y[:, None]).sum(axis=0))
    expected = np.append(weights @ tau, y * (weights @ (tau**2 / (1 + tau**2))))
    np.testing.assert_allclose(solve(model).mean, expected, atol=1e-5)


def test_long_solve_shows_progress(schools, monkeypatch, capsys):
    solve(schools.pm_model, progress=True)
    assert not capsys.readouterr().err
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    solve(schools.pm_model, progress=True)
    assert "nodes, error" in capsys.readouterr().err
