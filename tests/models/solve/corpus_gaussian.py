"""PyMC programs that are Gaussian given a few parameters. Each fills the open model."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor.tensor as pt


def simulate_line(rng, row_count=40):
    x = rng.normal(size=row_count)
    return x, 1 + 2 * x + rng.normal(0, 0.7, row_count)


def simulate_groups(rng, group_count=12, row_count=96):
    group, x = np.arange(row_count) % group_count, rng.normal(size=row_count)
    intercepts, slopes = rng.normal([[1], [0.5]], [[1.2], [0.8]], (2, group_count))
    return group, x, intercepts[group] + slopes[group] * x + rng.normal(0, 0.6, row_count)


def build_half_normal_regression(rng):
    x, y = simulate_line(rng)
    mu = pm.Deterministic("mu", pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * x)
    pm.Normal("y", mu, pm.HalfNormal("sigma", 2), observed=y)


def build_data_containers(rng):
    features = rng.normal(size=(50, 3))
    pm.modelcontext(None).add_coords({"coef": ["u", "v", "w"], "row": range(50)})
    x = pm.Data("x", features, dims=("row", "coef"))
    y = pm.Data("y_data", features @ [1, 0, -2] + rng.normal(size=50), dims="row")
    beta = pm.Normal("beta", 0, 5, dims="coef")
    pm.Normal("y", x @ beta, pm.Exponential("sigma", 1), observed=y, dims="row")


def build_flat_priors_with_slices(rng):
    x = rng.normal(size=(30, 2))
    beta = pm.Flat("beta", shape=3)
    mean = beta[0] + pm.math.dot(x, beta[1:])
    pm.Normal("y", mean, pm.HalfFlat("sigma"), observed=x @ [1, 2] + rng.normal(size=30))


def build_stacked_coefficients(rng):
    x, y = simulate_line(rng)
    beta = pt.stack([pm.Normal("a", 0, 3), pm.Normal("b", 1, 3)])
    mean = (np.column_stack([np.ones(40), x]) * beta).sum(axis=1)
    pm.Normal("y", mean, pm.Uniform("sigma", 0, 100), observed=y)


def build_precision_priors(rng):
    x = rng.normal(size=(60, 8))
    beta = pm.Normal("beta", 0, tau=pm.Gamma("alpha", 2, 1), shape=8)
    y = x @ rng.normal(size=8) + rng.normal(size=60)
    pm.Normal("y", x @ beta, tau=pm.Gamma("precision", 0.001, 0.001), observed=y)


def build_student_t_intercept(rng):
    x = rng.normal(size=(80, 10)) + rng.normal(size=(80, 1))
    mean = pm.StudentT("intercept", 3, mu=8, sigma=10) + x @ pm.Normal("b", 0, 1, shape=10)
    y = 8 + x @ rng.normal(0, 0.5, 10) + rng.normal(size=80)
    pm.Normal("y", mean, pm.HalfStudentT("sigma", 3, sigma=10), observed=y)


def build_truncated_slope(rng):
    x, y = simulate_line(rng)
    slope = pm.TruncatedNormal("slope", 0, 3, lower=0, upper=2)
    sigma = pm.TruncatedNormal("sigma", 1, 2, lower=0)
    pm.Normal("y", pm.Normal("a", 0, 5) + slope * x, sigma, observed=y)


def build_laplace_priors(rng):
    x = rng.normal(size=(25, 2))
    mean = pm.Flat("a") + x @ pm.Laplace("b", 0, 0.3, shape=2)
    pm.Normal("y", mean, 1, observed=x @ [0.1, 1] + rng.normal(size=25))


def build_log_normal_likelihood(rng):
    x, y = simulate_line(rng)
    mean = pm.Normal("a", 0, 5) + pm.Normal("b", 0, 5) * x
    pm.LogNormal("y", mean, pm.HalfCauchy("sigma", 1), observed=np.exp(y))


def build_heteroscedastic(rng):
    x = rng.normal(size=60)
    y = 1 + x + np.exp(0.4 * x) * rng.normal(size=60)
    beta, gamma = pm.Normal("beta", 0, 5, shape=2), pm.Normal("gamma", 0, 1, shape=2)
    pm.Normal("y", beta[0] + beta[1] * x, pt.exp(gamma[0] + gamma[1] * x), observed=y)


def build_exponential_decay(rng):
    t = np.linspace(0, 5, 30)
    mean = pm.Normal("floor", 0, 5) + pm.Normal("height", 0, 10) * pt.exp(-pm.LogNormal("k") * t)
    y = 1 + 4 * np.exp(-0.8 * t) + rng.normal(0, 0.2, 30)
    pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=y)


def build_product_of_normals(rng):
    x, y = simulate_line(rng)
    gain = pm.Normal("gain", 1, 0.2)
    weights = pm.Normal("weights", 0, 3, shape=2)
    pm.Normal("y", gain * (weights[0] + weights[1] * x), 0.7, observed=y)


def build_broken_stick(rng):
    x = np.linspace(0, 10, 50)
    y = 1 + 0.8 * np.maximum(x - 4, 0) + rng.normal(0, 0.3, 50)
    knot, beta = pm.Uniform("knot", 1, 9), pm.Normal("beta", 0, 5, shape=2)
    mean = pt.switch(x < knot, beta[0], beta[0] + beta[1] * (x - knot))
    pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=y)


def build_centered_intercepts(rng):
    group, x, y = simulate_groups(rng)
    alpha = pm.Normal("alpha", pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 2), shape=12)
    pm.Normal("y", alpha[group] + pm.Normal("b") * x, pm.HalfNormal("sigma"), observed=y)


def build_non_centered_slopes(rng):
    group, x, y = simulate_groups(rng)
    offsets, tau = pm.Normal("z", shape=(2, 12)), pm.HalfNormal("tau", 2, shape=2)
    effects = pm.Deterministic(
        "effects", pm.Normal("mu", 0, 3, shape=(2, 1)) + tau[:, None] * offsets
    )
    mean = effects[0, group] + effects[1][group] * x
    pm.Normal("y", mean, pm.Exponential("sigma", 1), observed=y)


def build_group_level_predictor(rng):
    group, x, y = simulate_groups(rng)
    gamma = pm.Normal("gamma", 0, 5, shape=2)
    mean = gamma[0] + gamma[1] * rng.normal(size=12)
    alpha = pm.Normal("alpha", mean, pm.Uniform("tau", 0, 100))
    pm.Normal("y", alpha[group] + pm.Flat("b") * x, pm.Uniform("sigma", 0, 100), observed=y)


def build_nested_groups(rng):
    school, classroom = np.arange(24) % 6, np.arange(120) % 24
    truth = rng.normal(0, 2, 6)[school] + rng.normal(0, 1, 24)
    top = pm.Normal("school", pm.Normal("mu", 0, 5), pm.HalfNormal("tau_school", 3), shape=6)
    middle = pm.Normal("classroom", top[school], pm.HalfNormal("tau_classroom", 2))
    y = truth[classroom] + rng.normal(0, 0.5, 120)
    pm.Normal("y", middle[classroom], pm.HalfNormal("sigma"), observed=y)


def build_crossed_groups(rng):
    y = rng.normal(size=(20, 1)) + rng.normal(size=8) + rng.normal(0, 0.5, (20, 8))
    rows = pm.Normal("rows", 0, pm.HalfNormal("tau_rows"), shape=20)
    columns = pm.Normal("columns", 0, pm.HalfNormal("tau_columns"), shape=8)
    pm.Normal("y", pm.Normal("mu") + rows[:, None] + columns, pm.HalfNormal("sigma"), observed=y)


def build_meta_analysis(rng):
    errors = rng.uniform(0.1, 0.5, 15)
    y = rng.normal(0.3, np.hypot(errors, 0.4))
    sd = pt.sqrt(pm.HalfCauchy("tau", 1) ** 2 + errors**2)
    pm.Normal("y", pm.Flat("mu"), sd, observed=y)


def build_unequal_variances(rng):
    group = np.arange(90) % 3
    y = rng.normal(np.array([0, 2, 5])[group], np.array([0.5, 1, 2])[group])
    mu = pm.Normal("mu", pm.Normal("grand_mean", 0, 5), 3, shape=3)
    pm.Normal("y", mu[group], pm.HalfNormal("sigma", 2, shape=3)[group], observed=y)


def build_correlated_slopes(rng):
    group, x, y = simulate_groups(rng)
    chol, _, _ = pm.LKJCholeskyCov("chol", n=2, eta=2, sd_dist=pm.Exponential.dist(1))
    effects = pm.MvNormal("effects", pm.Normal("mu", 0, 3, shape=2), chol=chol, shape=(12, 2))
    mean = effects[group, 0] + effects[group, 1] * x
    pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=y)


def build_non_centered_correlated_slopes(rng):
    group, x, y = simulate_groups(rng)
    packed = pm.LKJCholeskyCov(
        "packed", n=2, eta=2, sd_dist=pm.HalfNormal.dist(2), compute_corr=False
    )
    effects = (pm.expand_packed_triangular(2, packed) @ pm.Normal("z", shape=(2, 12))).T
    mean = pm.Normal("a", 0, 3) + effects[group, 0] + (pm.Normal("b", 0, 3) + effects[group, 1]) * x
    pm.Normal("y", mean, 0.6, observed=y)


def build_multivariate_normal_prior(rng):
    x = rng.normal(size=(30, 3))
    beta = pm.MvNormal("beta", [1, 0, 0], cov=0.5 + np.eye(3))
    y = x @ [1, 1, -1] + rng.normal(size=30)
    pm.Normal("y", x.dot([1, 0, 0]) + pt.dot(beta, x.T), pm.InverseGamma("sigma", 3, 2), observed=y)


def build_multivariate_likelihood(rng):
    y = rng.multivariate_normal([1, -1], [[1, 0.6], [0.6, 2]], 40)
    rho, sds = pm.Uniform("rho", -1, 1), pm.HalfNormal("sds", 2, shape=2)
    correlation = pt.stack([pt.stack([1, rho]), pt.stack([rho, 1])])
    pm.MvNormal(
        "y", pm.Normal("mu", 0, 5, shape=2), cov=correlation * pt.outer(sds, sds), observed=y
    )


def build_zero_sum_effects(rng):
    group, _, y = simulate_groups(rng)
    effects = pm.ZeroSumNormal("effects", sigma=pm.HalfNormal("tau", 2), shape=12)
    pm.Normal("y", pm.Normal("mu", 0, 5) + effects[group], pm.HalfNormal("sigma"), observed=y)


def build_two_way_zero_sum(rng):
    interaction = pm.ZeroSumNormal("interaction", sigma=1, shape=(3, 4), n_zerosum_axes=2)
    pm.Normal("y", interaction, pm.HalfNormal("sigma"), observed=rng.normal(size=(5, 3, 4)))


def build_random_walk(rng):
    y = rng.normal(0, 0.6, 80).cumsum() + rng.normal(0, 0.6, 80)
    start = pm.Normal.dist(0, 5)
    level = pm.GaussianRandomWalk("level", sigma=pm.HalfNormal("step"), init_dist=start, steps=79)
    pm.Normal("y", level, pm.Gamma("sigma", 8, 12), observed=y)


def build_cumulative_sum(rng):
    y = rng.normal(0, 0.3, 40).cumsum() + rng.normal(0, 0.5, 40)
    level = pm.Normal("start", 0, 3) + (pm.HalfNormal("step") * pm.Normal("z", shape=40)).cumsum()
    pm.Normal("y", level, 0.5, observed=y)


def build_latent_autoregression(rng):
    y = np.convolve(rng.normal(size=70), 0.7 ** np.arange(11), "valid") + rng.normal(0, 0.5, 60)
    rho = pm.Uniform("rho", -1, 1)
    state = pm.AR("state", [rho], pm.HalfNormal("step"), init_dist=pm.Normal.dist(0, 2), steps=59)
    pm.Normal("y", state, 0.5, observed=y)


def build_observed_autoregression(rng):
    y = np.convolve(rng.normal(size=110), 0.6 ** np.arange(11), "valid")
    rho, sigma = pm.Normal("rho", 0, 1, shape=3), pm.HalfCauchy("sigma", 2.5)
    pm.AR("y", rho, sigma, constant=True, init_dist=pm.Normal.dist(0, 3, shape=2), observed=y)


def build_smoothing_potential(rng):
    y = np.sin(np.arange(30) / 4) + rng.normal(0, 0.3, 30)
    curve, precision = pm.Flat("curve", shape=30), pm.Gamma("precision", 4, 0.02)
    differences = pt.diff(curve, n=2)
    pm.Potential(
        "smooth", 14 * pt.log(precision) - precision / 2 * pt.dot(differences, differences)
    )
    pm.Normal("y", curve, 0.3, observed=y)


def build_likelihood_as_potential(rng):
    x, y = simulate_line(rng)
    beta, sigma = pm.Flat("beta", shape=2), pm.HalfFlat("sigma")
    pm.Potential("prior", -pt.log(sigma) + 0.3 * beta[0] - beta[0] ** 2)
    pm.Potential("fit", pm.logp(pm.Normal.dist(beta[0] + beta[1] * x, sigma), y).sum())


def build_several_likelihoods(rng):
    x, y = simulate_line(rng)
    true_x = pm.Normal("true_x", 0, 1, shape=40)
    pm.Normal("x", true_x, 0.3, observed=x + rng.normal(0, 0.3, 40))
    mean = pm.Normal("a", 0, 5) + pm.Normal("b", 0, 5) * true_x
    pm.Normal("y", mean, pm.Gamma("sigma", 10, 12), observed=y)


def build_missing_values(rng):
    x, y = simulate_line(rng)
    y[[3, 17]] = np.nan
    mean = pm.Normal("a", 0, 5) + pm.Normal("b", 0, 5) * x
    pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=y)


def build_reference_level(rng):
    group, _, y = simulate_groups(rng, 4, 40)
    effects = pt.zeros(4)[1:].set(pm.Normal("effects", 0, 3, shape=3))
    shifted = pt.concatenate([pm.Normal("shift", shape=1), np.zeros(39)])[::-1]
    mean = pm.Normal("a", 0, 3) + effects[group] + shifted
    pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=y)


def build_named_dimensions(rng):
    group, x, y = simulate_groups(rng)
    pm.modelcontext(None).add_coords({"group": list("abcdefghijkl"), "row": range(96)})
    group, x, y = (pmd.as_xtensor(values, dims=("row",)) for values in (group, x, y))
    alpha = pmd.Normal("alpha", pmd.Normal("mu", 0, 5), pmd.HalfNormal("tau", 2), dims="group")
    mean = alpha.isel(group=group) + pmd.Normal("b") * x
    pmd.Normal("y", mean, pmd.HalfNormal("sigma"), observed=y)


def build_hilbert_space_process(rng):
    x = np.linspace(0, 10, 60)[:, None]
    kernel = pm.LogNormal("eta", 0, 0.4) ** 2 * pm.gp.cov.Matern52(1, pm.Gamma("length", 12, 6))
    curve = pm.gp.HSGP(m=[20], c=1.5, cov_func=kernel).prior("f", x)
    y = np.sin(x[:, 0]) + rng.normal(0, 0.3, 60)
    pm.Normal("y", curve, pm.HalfNormal("sigma"), observed=y)


def build_latent_process(rng):
    x = np.linspace(0, 5, 15)[:, None]
    curve = pm.gp.Latent(cov_func=pm.gp.cov.Matern32(1, pm.Gamma("length", 6, 4))).prior("f", x)
    pm.Normal("y", curve, 0.3, observed=np.sin(x[:, 0]) + rng.normal(0, 0.3, 15))
