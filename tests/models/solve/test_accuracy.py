"""The true error of `solve`, against dense quadrature that is written here."""

import numpy as np
import pymc as pm
import pytest
from bayestwin.analytic.integration import product_rule
from bayestwin.models import solve
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

SEEDS = st.integers(0, 2**32 - 1)


def compute_moments(log_weights, means, variances=0.0):
    weights = special.softmax(log_weights, axis=None)
    mean = np.sum(weights * means)
    return mean, np.sqrt(np.sum(weights * (variances + (means - mean) ** 2)))


def assert_moments(exact, name, expected, tolerance):
    index, (mean, sd) = exact.parameters.index(name), expected
    assert exact.integration_error <= tolerance
    assert abs(exact.mean[index] - mean) <= tolerance * sd
    assert abs(exact.sd[index] - sd) <= tolerance * sd


def integrate_groups(y, variance, tau, log_prior):
    """With θ_j integrated out, y_j ~ N(μ, variance + τ²), and μ ~ N(0, 10) integrates too."""
    total = (variance + tau**2)[..., None] + 0 * y
    precision = 0.01 + (1 / total).sum(axis=-1)
    mu = (y / total).sum(axis=-1) / precision
    squares = ((y - mu[..., None]) ** 2 / total).sum(axis=-1) + mu**2 / 100
    log_weights = log_prior - (np.log(total).sum(axis=-1) + np.log(precision) + squares) / 2
    pooling = variance / (variance + tau**2)
    theta = pooling * mu + (1 - pooling) * y[0], pooling * tau**2 + pooling**2 / precision
    return log_weights, {"mu": (mu, 1 / precision), "tau": (tau, 0), "theta[0]": theta}


@settings(max_examples=20)
@given(
    st.integers(2, 5),
    st.sampled_from([1e-12, 1e-6, 0.01, 1, 30]),
    st.sampled_from(["HalfNormal", "HalfCauchy", "LogNormal"]),
    st.sampled_from([1e-3, 1e-6]),
    SEEDS,
)
def test_solve_error_within_tolerance_for_few_groups(count, scale, family, tolerance, seed):
    y = np.random.default_rng(seed).normal(3, np.hypot(1, scale / 2), count)
    arguments, prior = {
        "HalfNormal": ([scale], stats.halfnorm(scale=scale)),
        "HalfCauchy": ([scale], stats.halfcauchy(scale=scale)),
        "LogNormal": ([np.log(scale), 1], stats.lognorm(1, scale=scale)),
    }[family]
    with pm.Model() as model:
        tau = getattr(pm, family)("tau", *map(np.float64, arguments))
        pm.Normal("y", pm.Normal("theta", pm.Normal("mu", 0, 10), tau, shape=count), 1, observed=y)
    exact, tau = solve(model, tolerance), np.exp(np.arange(-70, 40, 0.02))
    log_weights, moments = integrate_groups(y, 1.0, tau, prior.logpdf(tau) + np.log(tau))
    for name, conditional in moments.items():
        assert_moments(exact, name, compute_moments(log_weights, *conditional), tolerance)


@settings(max_examples=10)
@given(st.integers(2, 5), st.sampled_from([0, 0.3, 3]), st.sampled_from([1e-3, 1e-6]), SEEDS)
def test_solve_error_within_tolerance_for_two_scales(count, spread, tolerance, seed):
    rng = np.random.default_rng(seed)
    y = rng.normal(rng.normal(1, spread, count), 1, (4, count))
    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Normal("mu", 0, 10), pm.HalfCauchy("tau", 1), shape=count)
        pm.Normal("y", theta, pm.HalfNormal("sigma", 2), observed=y)
    exact = solve(model, tolerance)
    tau, sigma = np.exp(np.meshgrid(np.arange(-25, 25, 0.1), np.arange(-3, 3, 0.04)))
    log_prior = np.log(tau) - np.log1p(tau**2) + np.log(sigma) - sigma**2 / 8
    log_prior -= 3 * count * np.log(sigma) + 4 * y.var(axis=0).sum() / (2 * sigma**2)
    log_weights, moments = integrate_groups(y.mean(axis=0), sigma**2 / 4, tau, log_prior)
    for name, conditional in (moments | {"sigma": (sigma, 0)}).items():
        assert_moments(exact, name, compute_moments(log_weights, *conditional), tolerance)


@pytest.mark.parametrize("dim", [1, 2, 3, pytest.param(4, marks=pytest.mark.slow)])
@settings(max_examples=3)
@given(st.floats(3.5, 8), SEEDS)
def test_solve_error_within_tolerance_for_heavy_tails(dim, dof, seed):
    rng = np.random.default_rng(seed)
    mixing, center = np.eye(dim) + np.tril(rng.normal(size=(dim, dim)), -1), rng.normal(0, 50, dim)
    with pm.Model() as model:
        x = pm.Flat("x", shape=dim)
        pm.Potential(
            "density", pm.logp(pm.StudentT.dist(dof), np.linalg.inv(mixing) @ (x - center))
        )
    exact, sds = solve(model), np.linalg.norm(mixing, axis=1) * np.sqrt(dof / (dof - 2))
    for index in range(dim):
        assert_moments(exact, f"x[{index}]", (center[index], sds[index]), 1e-3)


@pytest.mark.parametrize("dim", [2, pytest.param(3, marks=pytest.mark.slow)])
@settings(max_examples=5)
@given(st.floats(0.1, 2), st.floats(0.2, 1))
def test_solve_error_within_tolerance_on_curved_ridge(dim, curvature, width):
    with pm.Model() as model:
        x = pm.Normal("x", shape=dim - 1)
        pm.Logistic("y", np.float64(curvature) * (x**2).sum(), np.float64(width))
    sd = np.sqrt(2 * (dim - 1) * curvature**2 + (np.pi * width) ** 2 / 3)
    exact = solve(model)
    assert_moments(exact, "y", ((dim - 1) * curvature, sd), 1e-3)
    assert_moments(exact, "x[0]", (0, 1), 1e-3)


@settings(max_examples=12)
@given(st.floats(0.02, 0.5), st.floats(4, 40), st.floats(0.2, 2), st.sampled_from([1, 2, 3, 5]))
def test_solve_error_within_tolerance_for_distant_modes(weight, distance, width, dim):
    with pm.Model() as model:
        components = [
            pm.MvNormal.dist(np.full(dim, center), np.eye(dim) * sd**2)
            for center, sd in ((-distance, width), (distance / 2, 1))
        ]
        pm.Mixture("x", np.array([weight, 1 - weight]), components)
    log_weights, centers = np.log([weight, 1 - weight]), np.array([-distance, distance / 2])
    expected = compute_moments(log_weights, centers, np.array([width**2, 1]))
    exact = solve(model)
    assert_moments(exact, "x[0]", expected, 1e-3)
    assert exact.log_evidence == pytest.approx(0, abs=2e-3)


@pytest.mark.parametrize("centers", [[-3, 3], [-6, 0, 7]])
def test_solve_covers_every_labeling_of_a_mixture(centers):
    count = len(centers)
    y = np.random.default_rng(0).normal(np.repeat(centers, [20, 50, 30][:count]))
    with pm.Model() as model:
        weights = pm.Dirichlet("weights", np.ones(count))
        pm.NormalMixture("y", weights, pm.Normal("means", 0, 10, shape=count), 1, observed=y)
    exact = solve(model)
    assert np.abs(exact.mean[:count] - 1 / count).max() < 1e-3 * exact.sd[0]


def test_assert_moments_rejects_an_error_above_the_tolerance():
    with pm.Model() as model:
        pm.Logistic("x")
    exact, sd = solve(model), np.pi / np.sqrt(3)
    assert_moments(exact, "x", (0, sd), 1e-3)
    for wrong in (0.002 * sd, sd), (0, 1.002 * sd):
        with pytest.raises(AssertionError):
            assert_moments(exact, "x", wrong, 1e-3)


def test_solve_reaches_tight_tolerance_with_three_hyperparameters():
    with pm.Model() as model:
        shares = pm.Dirichlet("shares", np.array([1.5, 3, 2, 6]))
        pm.Normal("x", shares[0] - shares[3], 0.125)
    exact, reference = solve(model, 1e-6), stats.dirichlet([1.5, 3, 2, 6])
    contrast = np.array([1, 0, 0, -1])
    sd = np.sqrt(contrast @ reference.cov() @ contrast + 0.125**2)
    assert_moments(exact, "x", (contrast @ reference.mean(), sd), 1e-6)
    assert_moments(exact, "shares[1]", (reference.mean()[1], np.sqrt(reference.var()[1])), 1e-6)


@pytest.fixture
def sparse_rules(monkeypatch):
    """What each sparse grid returned: None where it fell back to another rule."""
    rules, integrate = [], product_rule.integrate_on_sparse_grid

    def record_rule(*arguments):
        rules.append(integrate(*arguments))
        return rules[-1]

    monkeypatch.setattr(product_rule, "integrate_on_sparse_grid", record_rule)
    return rules


def test_sparse_grid_falls_back_on_threshold_beyond_its_nodes(sparse_rules):
    with pm.Model() as model:
        pm.Normal("x", pm.math.maximum(pm.Normal("a", shape=6).sum() / 6**0.5 - 2, 0), 0.1)
    exact, tail, density = solve(model), stats.norm.sf(2), stats.norm.pdf(2)
    mean, square = density - 2 * tail, 5 * tail - 2 * density
    assert_moments(exact, "x", (mean, np.sqrt(square - mean**2 + 0.01)), 1e-3)
    assert sparse_rules == [None]


def test_sparse_grid_falls_back_on_interaction_of_four_axes(sparse_rules):
    with pm.Model() as model:
        a = pm.Normal("a", shape=6)
        pm.Normal("y", a[:4].prod() + 1e-9 * (a[4] * a[5]) ** 2, 5, observed=0)
    # Given the product c of three of them, the fourth is Normal with the precision 1 + c²/25.
    z, weights = special.roots_hermitenorm(100)
    precision = 1 + np.einsum("i,j,k", z, z, z) ** 2 / 25
    log_weights = np.log(np.einsum("i,j,k", weights, weights, weights)) - np.log(precision) / 2
    assert_moments(solve(model), "a[0]", compute_moments(log_weights, 0, 1 / precision), 1e-3)
    assert sparse_rules == [None]


@pytest.mark.parametrize(("factor", "is_near_normal"), [(1, False), (20, True)])
def test_sparse_grid_matches_dirichlet_or_falls_back(sparse_rules, factor, is_near_normal):
    concentration = factor * np.array([30, 45, 20, 60, 90, 25, 40, 70])
    with pm.Model() as model:
        shares = pm.Dirichlet("shares", concentration)
        pm.Normal("x", shares[0] - shares[3], 0.015)
    exact, reference = solve(model), stats.dirichlet(concentration)
    assert any(sparse_rules) == is_near_normal
    contrast = np.eye(8)[0] - np.eye(8)[3]
    sd = np.sqrt(contrast @ reference.cov() @ contrast + 0.015**2)
    assert_moments(exact, "x", (contrast @ reference.mean(), sd), 1e-3)
    share = stats.beta(concentration[2], concentration.sum() - concentration[2])
    assert_moments(exact, "shares[2]", (share.mean(), share.std()), 1e-3)
    assert exact.log_evidence == pytest.approx(0, abs=1e-3)
    probabilities = np.linspace(0.01, 0.99, 50)
    actual = exact.marginal("shares[2]").cdf(share.ppf(probabilities))
    assert actual == pytest.approx(probabilities, abs=2e-3)


def test_sparse_grid_matches_balanced_factors_with_six_scales(sparse_rules):
    """In a balanced design, each factor's means tell of its own scale alone."""
    levels = np.indices([3] * 6).reshape(6, -1)
    rng = np.random.default_rng(0)
    y = rng.normal(np.take_along_axis(rng.normal(size=(6, 3)), levels, axis=1).sum(axis=0))
    with pm.Model() as model:
        effects = pm.Normal("effects", 0, pm.HalfNormal("tau", shape=6)[:, None], shape=(6, 3))
        mean = pm.Flat("mu") + effects[np.arange(6)[:, None], levels].sum(axis=0)
        pm.Normal("y", mean, 1, observed=y)
    exact, tau = solve(model), np.linspace(0, 8, 8001)[1:]
    assert any(sparse_rules)
    for index, factor in enumerate(levels):
        variance, means = tau**2 + 1 / 243, np.bincount(factor, y) / 243
        log_weights = -(tau**2) / 2 - np.log(variance) - 3 * means.var() / variance / 2
        assert_moments(exact, f"tau[{index}]", compute_moments(log_weights, tau), 1e-3)
