"""Priors on σ and on tau0, against dense quadrature, statsmodels and the conjugate fit."""

import pickle
from dataclasses import dataclass, replace

import dask.array as da
import numpy as np
import pytest
import statsmodels.api as sm
from bayestwin.analytic import (
    Basis,
    Fourier,
    HalfCauchy,
    HalfNormal,
    InputError,
    Linear,
    LogNormal,
    NormalMean,
    Polynomial,
    Regression,
    UnknownSigma,
    compare,
    cross_validate,
    loo,
    tune,
)
from dense_quadrature import DenseMixture, build_log_grid
from scipy import stats

RNG = np.random.default_rng(0)
X, WEIGHTS = RNG.random(24), RNG.uniform(0.5, 2, 24)
Y = 3 + np.sin(2 * np.pi * X) + RNG.normal(0, 0.3, 24) / np.sqrt(WEIGHTS)
HARMONICS = np.arange(1, 6).repeat(2)
PRIORS = [
    (HalfNormal(2), stats.halfnorm(scale=2)),
    (HalfCauchy(0.5), stats.halfcauchy(scale=0.5)),
    (LogNormal(-1, 0.7), stats.lognorm(0.7, scale=np.exp(-1))),
]


def build_matrix(x):
    angles = 2 * np.pi * np.outer(x, HARMONICS)
    return np.c_[np.ones(len(x)), np.where(np.arange(10) % 2, np.cos(angles), np.sin(angles))]


def build_model(tau0, sigma, **options):
    basis = Fourier(5, 1, tau0, mean=0.1)
    return Regression(basis, sigma=sigma, intercept_tau=5, intercept_mean=2, **options)


def build_reference(nodes):
    """`nodes` hold (log weight, tau0, σ, the unit of the prior sds)."""
    nodes = [(w, np.diag(np.r_[5, t / HARMONICS] * u) ** 2, s) for w, t, s, u in nodes]
    return DenseMixture(build_matrix(X), Y, nodes, WEIGHTS, np.r_[2, [0.1] * 10])


def assert_matches_reference(exact, reference, values_by_name, tolerance):
    assert np.abs((exact.mean - reference.mean) / reference.sd).max() < tolerance
    np.testing.assert_allclose(exact.sd, reference.sd, rtol=tolerance)
    scale = np.outer(reference.sd, reference.sd)
    np.testing.assert_allclose(exact.cov / scale, reference.cov / scale, atol=2 * tolerance)
    assert exact.log_evidence == pytest.approx(reference.log_evidence, abs=tolerance)
    estimates = {estimate.name: estimate for estimate in exact.estimates()}
    assert exact.hyperparameters == tuple(values_by_name)
    for name, values in values_by_name.items():
        mean, sd = reference.compute_moments(np.array(values))
        assert estimates[name][1:3] == pytest.approx((mean, sd), abs=tolerance * sd)
    predicted, row = exact.predict([0.37], weights=[4]), build_matrix([0.37])[0]
    curve = predicted.mean, predicted.sd, predicted.interval()[1]
    new_y = predicted.mean, predicted.sd_y, predicted.interval_y()[1]
    for actual, extra in (curve, 0), (new_y, reference.sigmas**2 / 4):
        expected = reference.predict(row, extra)
        assert np.ravel(actual) == pytest.approx(expected, abs=5 * tolerance * expected[1])
    assert predicted.distribution_y.cdf(new_y[2]) == pytest.approx(0.975)
    assert predicted.distribution_y.median() == pytest.approx(predicted.median)


@pytest.mark.parametrize(("prior", "scipy_prior"), PRIORS)
def test_scale_prior_matches_scipy(prior, scipy_prior):
    values, q = np.array([1e-3, 0.4, 7]), np.array([0.01, 0.5, 0.99])
    np.testing.assert_allclose(prior.log_pdf(values), scipy_prior.logpdf(values))
    np.testing.assert_allclose(prior.ppf(q), scipy_prior.ppf(q))
    np.testing.assert_allclose(prior.to_scipy().cdf(values), scipy_prior.cdf(values))


@pytest.mark.parametrize(("prior", "scipy_prior"), PRIORS)
def test_fit_unknown_tau0_matches_dense_quadrature(prior, scipy_prior):
    grid = build_log_grid(scipy_prior, 1e-3, 100, 150)
    reference = build_reference([(w, tau0, 0.3, 1) for tau0, w in grid])
    exact = build_model(prior, 0.3, tolerance=1e-6).fit(X, Y, WEIGHTS)
    assert_matches_reference(exact, reference, {"tau0": [tau0 for tau0, _ in grid]}, 1e-6)
    # The same comparison rejects a point estimate of tau0.
    point = exact.fix_scales().fit(X, Y, WEIGHTS)
    assert np.abs(point.sd / reference.sd - 1).max() > 1e-2


@pytest.mark.parametrize(("prior", "scipy_prior"), PRIORS)
def test_fit_unknown_sigma_matches_dense_quadrature(prior, scipy_prior):
    grid = build_log_grid(scipy_prior, 0.05, 5, 100)
    reference = build_reference([(w, 0.8, sigma, 1) for sigma, w in grid])
    exact = build_model(0.8, prior, tolerance=1e-6).fit(X, Y, WEIGHTS)
    assert_matches_reference(exact, reference, {"sigma": reference.sigmas}, 1e-6)


@pytest.mark.parametrize("is_relative", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_fit_two_unknown_scales_matches_dense_quadrature(is_relative):
    """Under UnknownSigma(4, 0.5), σ is inverse-χ, and every prior sd is a multiple of it."""
    sigma_prior = stats.gengamma(2, -2, scale=0.5**0.5) if is_relative else stats.halfnorm()
    nodes = [
        (v + w, tau0, sigma, sigma if is_relative else 1)
        for tau0, v in build_log_grid(stats.halfcauchy(), 0.02, 60, 50)
        for sigma, w in build_log_grid(sigma_prior, 0.1, 2, 40)
    ]
    model = build_model(HalfCauchy(1), UnknownSigma(4, 0.5) if is_relative else HalfNormal(1))
    values = {"tau0": [node[1] for node in nodes], "sigma": [node[2] for node in nodes]}
    assert_matches_reference(model.fit(X, Y, WEIGHTS), build_reference(nodes), values, 1e-3)


@pytest.mark.parametrize("order", [20, pytest.param(150, marks=pytest.mark.slow)])
def test_fit_long_series_matches_dense_quadrature(order):
    """From 32 columns, the series is diagonalized. Both orders have more columns than rows."""
    harmonics = np.arange(1, order + 1).repeat(2)
    angles, is_cosine = np.pi * np.outer([*X, 0.37], harmonics), np.arange(2 * order) % 2
    matrix = np.c_[np.ones(25), [*X, 0.37], np.where(is_cosine, np.cos(angles), np.sin(angles))]
    grid = build_log_grid(stats.halfnorm(), 1e-5, 6, 60)
    nodes = [(w, np.diag(np.r_[5, 2, tau0 / harmonics]) ** 2, 0.3) for tau0, w in grid]
    reference = DenseMixture(matrix[:-1], Y, nodes, WEIGHTS, np.r_[0, 1, 0 * harmonics + 0.01])
    basis = Linear(2, mean=1) + Fourier(order, 2, HalfNormal(1), mean=0.01)
    exact = Regression(basis, sigma=0.3, intercept_tau=5).fit(X, Y, WEIGHTS)
    assert exact.parameterization.preconditioner.diagonal == slice(2, 2 + 2 * order)
    assert np.abs((exact.mean - reference.mean) / reference.sd).max() < 1e-3
    np.testing.assert_allclose(exact.sd, reference.sd, rtol=1e-3)
    assert exact.log_evidence == pytest.approx(reference.log_evidence, abs=1e-3)
    predicted = exact.predict(0.37)
    actual = np.ravel([predicted.mean, predicted.sd, predicted.interval()[1]])
    assert actual == pytest.approx(reference.predict(matrix[-1]), rel=1e-3)
    *beta, tau0 = point = exact.join(exact.draw(1, seed=0))[0, 0]
    prior = stats.norm(np.r_[0, 1, 0 * harmonics + 0.01], np.r_[5, 2, tau0 / harmonics])
    log_joint = stats.norm(matrix[:-1] @ beta, 0.3 / WEIGHTS**0.5).logpdf(Y).sum()
    log_joint += prior.logpdf(beta).sum() + stats.halfnorm.logpdf(tau0)
    assert exact.log_pdf(point) == pytest.approx(log_joint - reference.log_evidence, abs=1e-3)


def test_fit_diffuse_priors_matches_statsmodels_ols():
    """A diffuse log-normal is p(σ) ∝ 1/σ, under which the intervals are those of least squares."""
    peer = sm.OLS(Y, np.vander(X, 3, increasing=True)).fit()
    exact = Regression(Polynomial(2), sigma=LogNormal(0, 100)).fit(X, Y)
    bounds = (np.transpose(exact.interval(0.9)) - peer.conf_int(0.1)) / peer.bse[:, None]
    assert np.abs(bounds).max() < 5e-3
    expected = peer.get_prediction().conf_int(obs=True)
    np.testing.assert_allclose(np.transpose(exact.predict(X).interval_y()), expected, atol=2e-3)
    assert (exact.r_squared, exact.effective_parameters) == pytest.approx((peer.rsquared, 3))
    residuals = exact.compute_residuals(exact.conform_data(X, Y)[:])
    leverage = peer.get_influence().hat_matrix_diag
    np.testing.assert_allclose(residuals.leverage_complement, 1 - leverage)


@pytest.mark.parametrize("noise", [1, 1e-7])
@pytest.mark.parametrize("shift", [0, 1e9])
@pytest.mark.parametrize("tau0", [np.inf, HalfCauchy(1)])
def test_fit_ill_conditioned_matches_conjugate_fit(tau0, shift, noise):
    rng = np.random.default_rng(1)
    t = rng.uniform(0, 100, 6000)
    y = 1e4 + 3 * t + noise * rng.normal(size=len(t))
    x = shift + t if noise == 1 else shift / 1e6 + t
    exact = Regression(Linear(tau0), sigma=HalfCauchy(1)).fit(x, y)
    expected = Regression(Linear(), sigma=UnknownSigma()).fit(x, y)
    assert np.abs((exact.mean - expected.mean) / expected.sd).max() < 2e-3
    np.testing.assert_allclose(exact.sd, expected.sd, rtol=2e-3)
    np.testing.assert_allclose(exact.predict(x[:3]).sd, expected.predict(x[:3]).sd, rtol=2e-3)


def test_normal_mean_scale_prior_matches_dense_quadrature():
    y, grid = Y[:6], build_log_grid(stats.halfnorm(scale=2), 0.05, 20, 150)
    nodes = [(w, [[9.0]], sigma) for sigma, w in grid]
    reference = DenseMixture(np.ones((6, 1)), y, nodes, mean=1)
    exact = NormalMean(1, 3, sigma=HalfNormal(2)).fit(y[:2]).update(y[2:])
    assert isinstance(exact.mean, float) and exact.parameters == ("mu", "sigma")
    actual = exact.mean, exact.sd, exact.log_evidence, exact.predict().interval_y()[1]
    upper = reference.predict(np.ones(1), reference.sigmas**2)[2]
    assert actual == pytest.approx((*reference.mean, *reference.sd, reference.log_evidence, upper))


def test_update_dask_and_pickle_match_one_fit():
    model = build_model(HalfNormal(1), 0.3, tolerance=1e-6)
    expected = model.fit(X, Y)
    updated = pickle.loads(pickle.dumps(model.fit([], []).update(X[:9], Y[:9]))).update(
        X[9:], Y[9:]
    )
    for actual in updated, model.fit(da.from_array(X, 7), da.from_array(Y, 10)):
        np.testing.assert_allclose(actual.mean, expected.mean, atol=1e-6)
        assert actual.log_evidence == pytest.approx(expected.log_evidence)
    assert model.fit(X, Y) == expected != model.fit(X, -Y)
    components = expected.components(X).values()
    np.testing.assert_allclose(sum(part.mean for part in components), expected.predict(X).mean)


def test_loo_with_outlier_matches_refits():
    y = Y + 8 * (np.arange(24) == 1)
    model = build_model(0.8, HalfCauchy(1))
    result = loo(model, X, y, WEIGHTS)
    for k in range(4):
        others = np.arange(24) != k
        predicted = model.fit(X[others], y[others], WEIGHTS[others]).predict(X[k], WEIGHTS[k])
        expected = y[k] - predicted.mean, predicted.distribution_y.logpdf(y[k])
        actual = result.residuals[k], result.log_density[k]
        assert actual == pytest.approx(np.ravel(expected), abs=2e-3)


def test_cross_validate_and_compare_match_refits():
    models, is_test = [build_model(HalfNormal(1), 0.3), build_model(0.05, 0.3)], X < 0.5
    expected = [
        np.mean(
            np.concatenate(
                [Y[f] - model.fit(X[~f], Y[~f]).predict(X[f]).mean for f in (is_test, ~is_test)]
            )
            ** 2
        )
        for model in models
    ]
    assert cross_validate(models, X, Y, is_test).test_error == pytest.approx(expected, rel=1e-3)
    by_row = cross_validate(models[:1], X, Y, "loo")
    assert by_row.test_error == pytest.approx([loo(models[0], X, Y).test_error])
    assert compare(models, X, Y).best == models[0]


@pytest.mark.parametrize("tau0", [2.0, LogNormal(np.log(2), 1e-3)])
def test_predict_adds_extra_variance_of_basis(tau0):
    @dataclass(frozen=True)
    class Slope(Basis):
        tau0: float

        def names(self, predictors):
            return ["slope"]

        def columns(self, x):
            return x[:, None]

        def compute_extra_variance(self, x):
            return np.maximum(x - 1, 0)

    model = Regression(Slope(tau0), sigma=0.3)
    plain = replace(model, basis=Linear(2)).fit(X, Y).predict([0.5, 3])
    actual = model.fit(X, Y).predict([0.5, 3])
    assert actual.sd**2 == pytest.approx(plain.sd**2 + [0, 2**2 * 2], rel=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: HalfNormal(0), "scale must be positive"),
        (lambda: LogNormal(500, 1), "logarithm of a scale"),
        (lambda: Linear([HalfNormal(1), 2]), "one prior for the whole basis"),
        (lambda: NormalMean(sigma=HalfNormal(1)).fit([2.0] * 5), "fits the data exactly"),
        (lambda: Regression(Linear(), sigma=HalfNormal(1)).fit(X, 2 * X), "fits the data exactly"),
        (lambda: Regression(Linear(), sigma=HalfNormal(1)).fit(np.c_[X, X], Y), "collinear"),
        (lambda: tune(build_model(HalfNormal(1), 1), X, Y), "fit integrates their scales out"),
        (lambda: build_model(HalfNormal(1), 1).simulate(X, tau=1), "no variable 'tau'"),
        (lambda: NormalMean(sigma=HalfNormal(1)).simulate(3), "mu has an improper prior"),
    ],
)
def test_scale_prior_invalid_input_raises(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(
    ("order", "tau0", "sigma"),
    [
        (50, LogNormal(0, 2), UnknownSigma()),
        (50, HalfCauchy(1), UnknownSigma()),
        (50, HalfCauchy(1), HalfNormal(1)),
        (10, HalfCauchy(1), UnknownSigma()),
    ],
)
def test_interpolating_basis_matches_kernel_quadrature(order, tau0, sigma):
    """The likelihood stays positive as σ tends to 0, where the normal equations cancel."""
    rng = np.random.default_rng(1)
    x = (np.arange(12) + rng.uniform(0, 0.7, 12)) / 12
    y, at = np.sin(6 * x) + 0.2 * rng.normal(size=12), 0.52
    exact = Regression(Fourier(order, 1.25, tau0), sigma=sigma).fit(x, y)

    # The differences from the first row are free of the flat intercept.
    points, i = np.append(x, at), np.arange(1, order + 1)
    kernel = np.cos(2 * np.pi / 1.25 * (points[:, None] - points)[..., None] * i) @ i**-2.0
    contrasts = np.linalg.svd(np.ones((1, 12)))[2][1:]
    eigenvalues, axes = np.linalg.eigh(contrasts @ kernel[:12, :12] @ contrasts.T)
    rotation, target = axes.T @ contrasts, np.append(np.full(12, -1 / 12), 1)  # f(at) − mean of y
    grid = np.meshgrid(np.arange(-6, 3, 0.04), np.arange(-24, 2, 0.04))
    scale, noise = (np.exp(values.reshape(-1, 1)) for values in grid)
    is_relative = isinstance(sigma, UnknownSigma)
    tau = scale / noise if is_relative else scale
    variances = scale**2 * eigenvalues + noise**2
    log_weights = stats.norm.logpdf(rotation @ y, 0, np.sqrt(variances)).sum(axis=1, keepdims=True)
    is_lognormal = isinstance(tau0, LogNormal)
    log_weights += (stats.lognorm(2) if is_lognormal else stats.halfcauchy).logpdf(tau) + np.log(
        tau
    )
    log_weights += 0 if is_relative else stats.halfnorm.logpdf(noise) + np.log(noise)
    weights = np.exp(log_weights - log_weights.max()).ravel()
    cross = scale**2 * (rotation @ kernel[:12] @ target)
    means = y.mean() + (cross / variances) @ (rotation @ y)
    squares = (scale**2 * (target @ kernel @ target) + noise**2 / 12).ravel()

    def compute_moments(values, variances=0):
        mean = np.average(values, weights=weights)
        return mean, np.sqrt(np.average(variances + (values - mean) ** 2, weights=weights))

    prediction, estimates = exact.predict([at]), {each.name: each for each in exact.estimates()}
    pairs = [
        (estimates["sigma"][1:3], compute_moments(noise.ravel())),
        (
            (prediction.mean[0], prediction.sd[0]),
            compute_moments(means, squares - (cross**2 / variances).sum(axis=1)),
        ),
    ]
    if is_lognormal or not is_relative:
        pairs.append((estimates["tau0"][1:3], compute_moments(tau.ravel())))
    else:
        assert estimates["tau0"].mean == np.inf
    for actual, expected in pairs:
        assert actual == pytest.approx(expected, abs=1e-3 * expected[1])
