"""The targets' densities and exact answers, under NumPy and JAX."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from bayestwin.analytic import InputError
from bayestwin.validation import check, hard_targets, targets
from scipy import stats
from scipy.special import logsumexp, softmax
from validation.assertions import assert_verdict, check_points, mark_slow
from validation.samplers import draw_independent

ALL_TARGETS = [*targets, *hard_targets]


def draw_near_initial_point(target, count=3):
    return target.initial_point + 0.01 * np.random.default_rng(0).standard_normal(
        (count, target.dim)
    )


@pytest.mark.parametrize("target", [target for target in ALL_TARGETS if target.model])
def test_log_density_matches_fitted_model(target):
    u, fitted = draw_near_initial_point(target), target.model.fit(*target.data)
    np.testing.assert_allclose(target.log_density(u), fitted.log_density(u), rtol=1e-9, atol=1e-9)
    parts = target.log_prior(u) + target.log_likelihood(u)
    np.testing.assert_allclose(parts - target.log_density(u), fitted.log_evidence, rtol=1e-9)


@pytest.mark.parametrize(
    "target",
    mark_slow(
        ALL_TARGETS, ["normal", "correlated", "heavy_tailed", "fourier_50", "fourier_unknown_scale"]
    ),
)
def test_gradient_matches_jax_under_jit_and_vmap(target):
    def evaluate_all(u):
        return *jax.value_and_grad(target.log_density)(u), target.gradient(u)

    u = draw_near_initial_point(target)
    with jax.enable_x64():
        log_density, automatic, explicit = jax.jit(jax.vmap(evaluate_all))(jnp.asarray(u))
    np.testing.assert_allclose(log_density, target.log_density(u), rtol=1e-9)
    for gradient in automatic, explicit:
        np.testing.assert_allclose(gradient, target.gradient(u), rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize(
    "target", [target for target in ALL_TARGETS if target.name != "badly_scaled"]
)
@pytest.mark.slow
def test_log_density_in_float32_is_accurate(target):
    u = draw_near_initial_point(target)
    log_density = jax.jit(target.log_density)(jnp.asarray(u, jnp.float32))
    assert log_density.dtype == jnp.float32
    np.testing.assert_allclose(log_density, target.log_density(u), atol=2e-3)


@pytest.mark.parametrize("name", ["normal", "skewed", "counts", "two_modes", "banana"])
def test_initial_points_weighted_by_likelihood_follow_posterior(name):
    target = (targets if name in targets.names else hard_targets)[name]
    u = target.draw_initial_points(40_000, seed=0)
    log_weights = target.log_likelihood(u)
    assert_verdict(check(target.to_draws(u), target.exact, log_weights=log_weights), "pass")
    assert logsumexp(log_weights) - np.log(len(u)) == pytest.approx(
        target.exact.log_evidence, abs=0.1
    )


@pytest.mark.parametrize("target", ALL_TARGETS)
def test_draw_initial_points_is_seeded_and_dispersed(target):
    u = target.draw_initial_points(200, seed=0)
    np.testing.assert_array_equal(u, target.draw_initial_points(200, seed=0))
    assert np.isfinite(target.gradient(u)).all()
    assert np.median(target.log_density(u)) < target.log_density(target.initial_point)


@pytest.mark.parametrize(
    ("name", "limits"),
    [
        ("banana", [(-14, 4), (-4, 4)]),
        ("two_modes", [(-12, 12), (-6, 6)]),
        ("near_separation", [(-160, 5), (-5, 110)]),
    ],
)
def test_exact_two_dimensional_moments_match_dense_grid(name, limits):
    target, axes = hard_targets[name], [np.linspace(*pair, 400) for pair in limits]
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    log_density = target.log_density(grid)
    cell_area = np.prod([axis[1] - axis[0] for axis in axes])
    assert np.exp(log_density).sum() * cell_area == pytest.approx(1, abs=1e-4)
    mean = softmax(log_density) @ grid
    sd = np.sqrt(softmax(log_density) @ (grid - mean) ** 2)
    actual = np.array([(row.mean, row.sd) for row in target.exact.estimates()]).T
    np.testing.assert_allclose((actual - [mean, sd]) / sd, 0, atol=2e-4)


def test_eight_schools_matches_scipy_density_and_reference_moments():
    target = hard_targets["eight_schools"]
    u = draw_near_initial_point(target)[0]
    mu, theta, tau = u[0], u[1:9], np.exp(u[9])
    log_prior = stats.norm(0, 5).logpdf(mu) + stats.norm(mu, tau).logpdf(theta).sum()
    assert target.log_prior(u) == pytest.approx(
        log_prior + stats.halfcauchy(0, 5).logpdf(tau) + u[9]
    )
    rows = {row.name: (row.mean, row.sd) for row in target.exact.estimates()}
    assert rows["mu"] == pytest.approx((4.396820714, 3.317704463), abs=3e-4)
    assert rows["tau"] == pytest.approx((3.597705484, 3.219958415), abs=3e-4)


@pytest.mark.parametrize("target", hard_targets)
def test_exact_draws_satisfy_stein_identity_and_pass(target):
    points = draw_independent(target.exact, seed=0, draws=500)
    assert_verdict(check_points(points, target.exact), "pass")
    u = points.reshape(-1, target.dim).copy()
    is_scale = np.isin(target.exact.parameters, ["tau", "tau0", "sigma"])
    u[:, is_scale] = np.log(u[:, is_scale])
    # E[(u − c) ∂log p/∂u] = −1. A funnel's gradient has infinite variance, except along log scales.
    terms = ((u - u.mean(axis=0)) * target.gradient(u))[:, is_scale if is_scale.any() else slice(9)]
    assert np.abs((terms.mean(axis=0) + 1) / stats.sem(terms)).max() < 4
    points[..., -1] *= 1.2
    assert_verdict(check_points(points, target.exact), "fail")


@pytest.mark.parametrize("target", ALL_TARGETS)
def test_log_density_pickles_for_worker_process(target):
    expected = target.log_density(target.initial_point)
    assert pickle.loads(pickle.dumps(target.log_density))(target.initial_point) == expected


def test_targets_have_stated_difficulty():
    line, scaled = targets["correlated"].exact, targets["badly_scaled"].exact
    assert line.cov[0, 1] / line.sd.prod() == pytest.approx(-0.98, abs=0.005)
    assert np.log10(scaled.sd.max() / scaled.sd.min()) == pytest.approx(8, abs=0.5)
    assert targets["skewed"].exact.marginal().stats("s") < -1
    assert targets["heavy_tailed"].exact.marginal("mu").args[0] == 4
    assert targets["fourier_50"].dim == 101
    assert np.linalg.cond(hard_targets["ill_conditioned"].exact.cov) == pytest.approx(2e5, rel=0.05)
    assert hard_targets["two_modes"].exact.marginal("x[0]").sf(0) == pytest.approx(0.7)


def test_targets_index_by_name_or_raise():
    assert targets[0] is targets["normal"]
    with pytest.raises(InputError, match=r"one of normal, skewed.*got 'banana'"):
        targets["banana"]


@pytest.mark.parametrize("target", ALL_TARGETS)
def test_log_density_wrong_shape_raises(target):
    shapes = {(), (1,), (4, 1), (target.dim + 1,), (target.dim, 7)}
    for shape in shapes - {(target.dim,), (4, target.dim)}:
        for function in (
            target.log_density,
            target.log_prior,
            target.log_likelihood,
            target.gradient,
        ):
            with pytest.raises(InputError, match=rf"u must have shape \(…, {target.dim}\)"):
                function(np.zeros(shape))
