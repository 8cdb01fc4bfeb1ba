"""The regression's formulas, against dense algebra, peers and hand calculations."""

import math
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
import statsmodels.api as sm
from bayestwin.analytic import (
    Basis,
    Features,
    Fourier,
    Linear,
    Polynomial,
    Regression,
    UnknownSigma,
)
from scipy import stats
from sklearn.linear_model import Ridge


def build_harmonics(x, order, period):
    angles = 2 * np.pi * np.outer(x, np.arange(1, order + 1)) / period
    return np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(len(x), -1)


def sample_data(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-3, 5, n)
    return x, 4 + x + np.sin(3 * x) + rng.normal(size=n), rng.uniform(0.2, 3, n)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("n", [9, 150, 3000])
def test_posterior_matches_dense_algebra(n, intercept):
    x, y, w = sample_data(n)
    basis = Polynomial(2, [3, 0.5], origin=1, scale=2, mean=[1, -1])
    basis += Fourier(20, 2.5, tau0=5, decay=1.5, cutoff=30) + Fourier(1, 0.7, tau0=2)
    model = Regression(basis, sigma=0.7, intercept=intercept, intercept_tau=9, intercept_mean=2)
    exact = model.fit(x, y, w)

    t, i, first = (x - 1) / 2, np.arange(1, 21).repeat(2), int(not intercept)
    a = np.column_stack([t**0, t, t**2, build_harmonics(x, 20, 2.5), build_harmonics(x, 1, 0.7)])[
        :, first:
    ]
    tau = np.r_[9, 3, 0.5, 5 / i**1.5 * np.exp(-((i / 30) ** 2)), 2, 2][first:]
    mean = np.r_[2, 1, -1, np.zeros(42)][first:]
    cov = np.linalg.inv(a.T * w @ a / 0.49 + np.diag(tau**-2))
    beta = cov @ (a.T @ (w * y) / 0.49 + mean / tau**2)
    variance = np.einsum("ij,jk,ik->i", a, cov, a)

    def assert_close(actual, expected):
        np.testing.assert_allclose(actual, expected, rtol=1e-8, atol=1e-11)

    predicted = exact.predict(x, w)
    assert_close(exact.mean, beta)
    assert_close(exact.cov, cov)
    assert_close(predicted.mean, a @ beta)
    assert_close(predicted.sd**2, variance)
    assert_close(predicted.sd_y**2, variance + 0.49 / w)
    assert_close(exact.ridge_penalties, 0.49 / tau**2)
    assert_close(exact.kernel(x[:3], x), a[:3] @ cov @ a.T / 0.49)
    assert_close(exact.leverage(x, w), w * variance / 0.49)
    assert_close(exact.effective_parameters, w @ variance / 0.49)
    centered = y - intercept * np.average(y, weights=w)
    assert_close(exact.r_squared, 1 - w @ (y - a @ beta) ** 2 / (w @ centered**2))
    assert_close(
        exact.log_pdf(beta + 1e-3), stats.multivariate_normal(beta, cov).logpdf(beta + 1e-3)
    )

    components = exact.components(x)
    trend = slice(1 - first, 3 - first)
    assert_close(sum(component.mean for component in components.values()), a @ beta)
    assert_close(
        components["polynomial"].sd ** 2, np.diag(a[:, trend] @ cov[trend, trend] @ a[:, trend].T)
    )


@pytest.mark.parametrize("n", [5, 40])
def test_log_evidence_matches_marginal_density(n):
    x, y, w = sample_data(n)
    a = np.column_stack([np.ones(n), build_harmonics(x, 4, 3)])
    shape = a * np.r_[2, 5 / np.arange(1, 5).repeat(2)] ** 2 @ a.T
    prior = {"intercept_tau": 2, "intercept_mean": 3}
    known = Regression(Fourier(4, 3, 5), sigma=0.7, **prior).fit(x, y, w)
    normal = stats.multivariate_normal(np.full(n, 3), shape + np.diag(0.49 / w))
    assert known.log_evidence == pytest.approx(normal.logpdf(y), rel=1e-10)
    unknown = Regression(Fourier(4, 3, 5), sigma=UnknownSigma(3, 0.7), **prior).fit(x, y, w)
    t = stats.multivariate_t(np.full(n, 3), 0.49 * (shape + np.diag(1 / w)), df=3)
    assert unknown.log_evidence == pytest.approx(t.logpdf(y), rel=1e-10)


def test_log_evidence_flat_prior_has_unit_density():
    x, y, _ = sample_data(20)
    flat, diffuse = (Regression(Linear(tau), sigma=2).fit(x, y) for tau in (math.inf, 1e7))
    assert flat.log_evidence == pytest.approx(diffuse.log_evidence - stats.norm.logpdf(0, 0, 1e7))


@pytest.mark.parametrize("shape", [(50, 4), (6, 15), (5000, 30)])
def test_mean_matches_sklearn_ridge(shape):
    rng = np.random.default_rng(1)
    x, y = rng.normal(3, 1, shape), rng.normal(7, 2, shape[0])
    ridge = Ridge(alpha=(2 / 0.5) ** 2).fit(x, y)
    exact = Regression(Linear(0.5), sigma=2).fit(x, y)
    np.testing.assert_allclose(exact.mean, [ridge.intercept_, *ridge.coef_], rtol=1e-8)


@pytest.mark.parametrize("weighted", [False, True])
def test_interval_flat_prior_matches_statsmodels(weighted):
    x, y, w = sample_data(25)
    a = np.vander(x, 3, increasing=True)
    peer = (sm.WLS(y, a, w) if weighted else sm.OLS(y, a)).fit()
    exact = Regression(Polynomial(2), sigma=UnknownSigma()).fit(x, y, w if weighted else None)
    np.testing.assert_allclose(np.transpose(exact.interval(0.9)), peer.conf_int(0.1), rtol=1e-10)
    assert exact.r_squared == pytest.approx(peer.rsquared)
    predicted, expected = exact.predict(x, w if weighted else None), peer.get_prediction()
    np.testing.assert_allclose(np.transpose(predicted.interval()), expected.conf_int(), rtol=1e-9)
    np.testing.assert_allclose(
        np.transpose(predicted.interval_y()), expected.conf_int(obs=True), rtol=1e-9
    )


def test_draw_curves_returns_joint_draws():
    x, y, _ = sample_data(30)
    exact = Regression(Polynomial(1), sigma=2).fit(x, y)
    curves = exact.draw_curves([0, 1, 2], 20_000, seed=0)
    np.testing.assert_allclose(np.diff(curves, 2), 0, atol=1e-12)  # each is a straight line
    np.testing.assert_allclose(curves.std(axis=0), exact.predict([0, 1, 2]).sd, rtol=0.02)


def test_fit_column_shaped_y_is_not_broadcast():
    exact = Regression(Linear(1), sigma=1, intercept=False).fit([1, 2, 3], [[1], [2], [3]])
    assert (exact.mean.item(), exact.cov.item()) == pytest.approx((14 / 15, 1 / 15))


def test_fit_no_rows_returns_prior():
    prior = Regression(Fourier(2, 1, tau0=1), sigma=1, intercept=False).fit([], [])
    assert prior.predict([0, 0.3, 7]).sd ** 2 == pytest.approx([1.25] * 3)


def test_fit_one_row_matches_hand_calculation():
    exact = Regression(Fourier(1, 1, tau0=1), sigma=1, intercept_tau=1).fit([0], [3])
    assert exact.mean == pytest.approx([1, 0, 1])
    assert exact.sd**2 == pytest.approx([2 / 3, 1, 2 / 3])


def test_predict_unsorted_x_keeps_order():
    x, y, _ = sample_data(30)
    exact = Regression(Fourier(3, 1, 2), sigma=1).fit(x, y)
    together = exact.predict([0.9, 0.1, 0.9, 0.5]).mean
    assert together == pytest.approx([exact.predict(at).mean[0] for at in (0.9, 0.1, 0.9, 0.5)])


def test_fit_large_origin_matches_hand_calculation():
    model = Regression(Polynomial(1, tau0=1, origin=1.7e9 + 1), sigma=1, intercept_tau=1)
    assert model.fit(1.7e9 + np.arange(3), [0, 1, 2]).mean == pytest.approx([3 / 4, 2 / 3])


def test_fit_zero_weight_row_is_ignored():
    x, y, w = sample_data(30)
    model = Regression(Polynomial(2), sigma=UnknownSigma())
    padded = model.fit([50, *x], [1e12, *y], [0, *w])
    exact = model.fit(x, y, w)
    assert padded.n == 30
    assert (*padded.sd, padded.log_evidence) == pytest.approx((*exact.sd, exact.log_evidence))


def test_update_matches_fit_in_constant_memory():
    x, y, w = sample_data(60_000)
    model = Regression(Polynomial(1) + Fourier(10, 2, 5), sigma=UnknownSigma())
    streamed = model.fit(x[:5], y[:5], w[:5])
    for rows in np.array_split(np.arange(5, len(x)), 30):
        streamed = streamed.update(x[rows], y[rows], w[rows])
    exact = model.fit(x, y, w)
    assert np.abs((streamed.mean - exact.mean) / exact.sd).max() < 1e-8
    assert len(pickle.dumps(streamed)) < 30_000


def test_fit_custom_basis_recovers_coefficients():
    @dataclass(frozen=True)
    class Hinge(Basis):
        knot: float
        tau0: float = math.inf

        def names(self, predictors):
            return ["hinge"]

        def columns(self, x):
            return np.maximum(x - self.knot, 0)[:, None]

    x = np.arange(6)
    y = 1 + 2 * x + 3 * np.maximum(x - 2, 0)
    for hinge in Hinge(2), Features({"hinge": lambda x: np.maximum(x - 2, 0)}):
        exact = Regression(Linear() + hinge, sigma=1).fit(x, y)
        assert exact.names == ("intercept", "x", "hinge")
        assert exact.mean == pytest.approx([1, 2, 3])
