"""Closed forms against brute-force refits."""

import numpy as np
import pandas as pd
import pytest
from bayestwin.analytic import (
    Forward,
    Fourier,
    HoldOut,
    InputError,
    Linear,
    Polynomial,
    Regression,
    UnknownSigma,
    cross_validate,
    loo,
)
from mpmath_reference import ReferencePosterior


def sample_data(n):
    rng = np.random.default_rng(n)
    x = rng.uniform(0, 1, n)
    return x, 300 + np.sin(9 * x) + 0.3 * rng.normal(size=n), rng.uniform(0.3, 3, n)


def compute_loo_by_refit(model, x, y, w, rows=None):
    residuals, densities = [], []
    for k in range(len(y)) if rows is None else rows:
        others = np.arange(len(y)) != k
        predicted = model.fit(x[others], y[others], w[others]).predict(x[[k]], w[[k]])
        residuals.append(y[k] - predicted.location[0])
        densities.append(predicted.distribution_y.logpdf(y[k])[0])
    return residuals, densities


def build_models(sigma):
    return [
        Regression(Polynomial(0), sigma=sigma),
        Regression(Polynomial(4), sigma=sigma),
        Regression(Polynomial(2, 1), sigma=sigma, intercept=False),
        Regression(Fourier(2, 1.3, 2), sigma=sigma),
        Regression(Fourier(6, 1.3, 2), sigma=sigma),
        Regression(Fourier(6, 1.3, 0.1), sigma=sigma),
        Regression(Fourier(6, 1.3, 2), sigma=sigma, intercept_tau=500),
        Regression(Fourier(6, 1.3, 2) + Polynomial(1), sigma=sigma),
    ]


SIGMAS = pytest.mark.parametrize("sigma", [0.3, UnknownSigma()], ids=repr)


@SIGMAS
@pytest.mark.parametrize(
    ("basis", "n"),
    [
        (Polynomial(2), 12),
        (Fourier(5, 1, 2), 2000),
        (Polynomial(8), 12),  # leverage near 1 at the ends
        (Fourier(12, 1, 1e6), 14),  # and at every row
    ],
)
def test_loo_matches_refits(basis, n, sigma):
    model, data = Regression(basis, sigma=sigma), sample_data(n)
    result = loo(model, *data)
    residuals, densities = compute_loo_by_refit(model, *data, rows=range(12))
    np.testing.assert_allclose(result.residuals[:12], residuals, rtol=1e-8)
    np.testing.assert_allclose(result.log_density[:12], densities, rtol=1e-8)


def test_loo_leverage_near_one_matches_mpmath():
    model, (x, y, _) = Regression(Fourier(8, 1, 1e7), sigma=1), sample_data(12)
    fitted, _ = ReferencePosterior(model, x[1:], y[1:]).predict(x[:1])
    assert loo(model, x, y).residuals[0] == pytest.approx(float(y[0] - fitted[0]), rel=1e-8)


def test_loo_dominant_outlier_matches_refits():
    x, y, w = sample_data(15)
    y[3] = 1e9
    model = Regression(Polynomial(1), sigma=UnknownSigma())
    np.testing.assert_allclose(
        loo(model, x, y, w).log_density, compute_loo_by_refit(model, x, y, w)[1], 1e-8
    )


def test_loo_matches_hand_calculation():
    line = Regression(Linear(1e8), sigma=1, intercept_tau=1e8)
    assert loo(line, [0, 1], [1, 3]).residuals == pytest.approx([-0.5, 2])
    slope = Regression(Linear(1), sigma=1, intercept=False)
    assert loo(slope, [1, 1, 10], [1, 1, 0]).log_density[-1] == pytest.approx(-3.334246)
    weighted = loo(slope, [1, 2, 3, 4], [1, 3, 2, 9], weights=[1, 4, 1 / 4, 0])
    assert weighted.residuals[:3] == pytest.approx([-25 / 77, 31 / 17, -13 / 6])
    assert weighted.log_density[3] == 0


def compute_fold_errors_by_refit(model, x, y, w, pairs):
    sums = np.zeros((2, 2))
    for train, test in pairs:
        exact = model.fit(x[train], y[train], w[train])
        for total, rows in zip(sums, (train, test), strict=True):
            total += w[rows] @ (y[rows] - exact.predict(x[rows]).location) ** 2, w[rows].sum()
    return sums[:, 0] / sums[:, 1]


@SIGMAS
@pytest.mark.parametrize("n", [40, 4000])
@pytest.mark.parametrize("kind", ["labels", "forward", "hold-out"])
def test_cross_validate_matches_refits(kind, n, sigma):
    x, y, w = sample_data(n)
    labels, runs = np.arange(n) % 3, np.argsort(np.argsort(x)) // (n // 4)
    folds, pairs = {
        "labels": (np.array(list("abc"))[labels], [(labels != k, labels == k) for k in range(3)]),
        "forward": (Forward(3), [(runs < k, runs == k) for k in (1, 2, 3)]),
        "hold-out": (HoldOut(labels == 1), [(labels != 1, labels == 1)]),
    }[kind]
    result = cross_validate(build_models(sigma), x, y, folds, weights=w)
    expected = np.array(
        [compute_fold_errors_by_refit(model, x, y, w, pairs) for model in result.models]
    )
    np.testing.assert_allclose(result.train_error, expected[:, 0], rtol=1e-8)
    np.testing.assert_allclose(result.test_error, expected[:, 1], rtol=1e-8)
    assert result.best == result.models[expected[:, 1].argmin()]
    assert repr(result.best) in repr(result)


@SIGMAS
@pytest.mark.parametrize("n", [7, 3000])
def test_cross_validate_loo_matches_loo(n, sigma):
    x, y, w = sample_data(n)
    result = cross_validate(build_models(sigma), x, y, "loo", weights=w)
    expected = [loo(model, x, y, w).test_error for model in result.models]
    np.testing.assert_allclose(result.test_error, expected, rtol=1e-8)


def test_cross_validate_standard_error_matches_refits():
    x, y, _ = sample_data(20)
    model = Regression(Polynomial(2), sigma=1)
    squares = np.square(compute_loo_by_refit(model, x, y, np.ones(20))[0])
    for folds in "loo", 20:
        result = cross_validate([model], x, y, folds)
        assert result.test_error == pytest.approx(squares.mean(), rel=1e-8)
        assert result.standard_error == pytest.approx(squares.std(ddof=1) / np.sqrt(20))
    first, again, other = (cross_validate([model], x, y, seed=s).test_error for s in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("models", "folds", "message"),
    [
        ([], 2, "at least one model"),
        (None, 7, "7 folds for 6 rows"),
        (None, 1, "at least 2"),
        (None, "all", "'loo'"),
        (None, [0, 1], "one label per row"),
        (None, [0] * 6, "2 different labels"),
        (None, HoldOut(0.01), "both sets need rows"),
        (None, list("aaabbc"), "model 0 without fold c: no posterior"),
        (None, "loo", "without row 5: no posterior"),
    ],
)
def test_cross_validate_invalid_input_raises(models, folds, message):
    models = [Regression(Linear(), sigma=1)] if models is None else models
    with pytest.raises(InputError, match=message):
        cross_validate(models, [1, 1, 1, 1, 1, 2], [1, 2, 3, 4, 5, 6], folds)


@pytest.mark.parametrize("y", [[0, 1, 2, 8, 3, 4], [0, 1, 8, 2, 3, 4]])
def test_forward_tied_x_stays_in_one_fold(y):
    """The line through (0, 0) and (1, 1) misses only y = 8, by 6, among four test rows."""
    result = cross_validate([Regression(Linear(), sigma=1)], [0, 1, 2, 2, 3, 4], y, Forward(1))
    assert result.test_error == pytest.approx([36 / 4])


@pytest.mark.parametrize("seed", range(5))
def test_forward_heavy_ties_is_independent_of_row_order(seed):
    rng = np.random.default_rng(seed)
    x, y = np.r_[0:5, np.full(40, seed)], rng.normal(size=45)
    models, order = [Regression(Linear(1), sigma=1)], rng.permutation(45)
    expected = compute_fold_errors_by_refit(
        models[0], x, y, np.ones(45), [(x < k, x == k) for k in range(1, 5)]
    )
    actual = cross_validate(models, x[order], y[order], Forward(4)).test_error
    assert actual == pytest.approx(expected[1:])
    with pytest.raises(InputError, match="6 folds for 5 distinct x"):
        cross_validate(models, x, y, Forward(5))


@pytest.mark.parametrize("wrap", [lambda labels: labels, HoldOut])
def test_cross_validate_reordered_fold_index_raises(wrap):
    table = pd.DataFrame({"x": range(6), "y": [1, 3, 2, 5, 4, 7], "fold": [True, False] * 3})
    models = [Regression(Linear(), sigma=1)]
    with pytest.raises(InputError, match="same labels in another order"):
        cross_validate(models, table.x, table.y, wrap(table.fold.sort_values()))
