"""The scikit-learn estimator."""

import numpy as np
import pandas as pd
import pytest
from bayestwin.analytic import HalfCauchy, HalfNormal, Linear, Regression, UnknownSigma
from bayestwin.estimators import BayesianRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

rng = np.random.default_rng(0)
X = rng.normal([5, -200, 0], [1, 30, 0.01], (25, 3))
Y = 3 + X @ [1, 0.02, 0] + rng.normal(size=25)


def test_check_estimator_passes():
    results = check_estimator(BayesianRegressor(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


def test_fixed_tau0_matches_ridge():
    fitted = BayesianRegressor(0.5).fit(X, Y)
    expected = make_pipeline(StandardScaler(), Ridge(alpha=4)).fit(X, Y)
    assert fitted.predict(2 * X) == pytest.approx(expected.predict(2 * X))
    assert fitted.coef_ == pytest.approx(expected[1].coef_ / X.std(axis=0))


def test_default_mean_and_std_match_dense_quadrature():
    z, y, count = (X - X.mean(axis=0)) / X.std(axis=0), Y - Y.mean(), len(Y)
    new = np.array([2.0, -1, 3])
    log_weights, means, variances = [], [], []
    for tau in np.exp(np.linspace(-14, 8, 400)):
        precision = z.T @ z + np.eye(3) / tau**2
        beta = np.linalg.solve(precision, z.T @ y)
        rss = y @ y - y @ z @ beta
        log_likelihood = -(np.linalg.slogdet(precision * tau**2)[1] + (count - 1) * np.log(rss)) / 2
        log_weights.append(log_likelihood + np.log(tau / (1 + tau**2)))
        means.append(Y.mean() + new @ beta)
        variances.append(
            rss / (count - 3) * (1 + 1 / count + new @ np.linalg.solve(precision, new))
        )
    weights = np.exp(np.array(log_weights) - max(log_weights))
    mean = np.average(means, weights=weights)
    sd = np.sqrt(np.average(variances + (means - mean) ** 2, weights=weights))
    point = [X.mean(axis=0) + new * X.std(axis=0)]
    found = BayesianRegressor().fit(X, Y).predict(point, return_std=True)
    assert np.ravel(found) == pytest.approx([mean, sd], abs=1e-6 * sd)


def test_default_matches_regression_with_scale_prior():
    z = (X - X.mean(axis=0)) / X.std(axis=0)
    expected = Regression(Linear(tau0=HalfCauchy(1)), sigma=UnknownSigma()).fit(z, Y)
    fitted = BayesianRegressor().fit(z, Y)
    assert fitted.coef_ == pytest.approx(expected.mean[1:], abs=1e-3 * expected.sd.min())
    assert fitted.coef_sd_ == pytest.approx(expected.sd[1:], rel=1e-3)


def test_more_features_than_rows_match_dense_formula():
    features, new = np.random.default_rng(2).normal(size=(2, 6, 9))
    scale = np.sqrt((features**2).mean(axis=0))
    cov = np.linalg.inv(features.T @ features / 4 + np.diag(scale**2) / 9)
    fitted = BayesianRegressor(1.5, sigma=2, fit_intercept=False).fit(features, Y[:6])
    assert fitted.coef_ == pytest.approx(cov @ features.T @ Y[:6] / 4)
    assert fitted.coef_sd_ == pytest.approx(np.sqrt(cov.diagonal()))
    expected_sd = np.sqrt(4 + (new @ cov * new).sum(axis=1))
    assert fitted.predict(new, return_std=True)[1] == pytest.approx(expected_sd)


def test_grid_search_over_pipeline_finds_degree():
    x = np.linspace(-2, 2, 40)[:, None]
    y = x[:, 0] ** 2 + np.random.default_rng(1).normal(0, 0.1, 40)
    grid = {"polynomialfeatures__degree": [1, 2], "bayesianregressor__tau0": [1e-3, HalfNormal(9)]}
    search = GridSearchCV(make_pipeline(PolynomialFeatures(), BayesianRegressor()), grid, cv=3)
    best = search.fit(x, y).best_estimator_
    assert (best[0].degree, best[1].tau0) == (2, HalfNormal(9))
    mean, sd = best.predict([[1.5]], return_std=True)
    assert (mean[0], sd[0]) == pytest.approx((2.25, 0.1), abs=0.06)


def test_masked_or_misaligned_data_raises():
    with pytest.raises(ValueError, match="masked"):
        BayesianRegressor().fit(X, np.ma.masked_greater(Y, 4))
    with pytest.raises(ValueError, match="another order"):
        BayesianRegressor().fit(pd.DataFrame(X), pd.Series(Y).sort_values())
