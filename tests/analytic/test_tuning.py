"""`tune` and `compare` against the evidence as a dense Normal density."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from bayestwin.analytic import (
    Basis,
    Features,
    Fourier,
    InputError,
    Linear,
    Polynomial,
    Regression,
    UnknownSigma,
    compare,
    tune,
)
from bayestwin.analytic.selection import evidence_optimizer
from scipy import optimize, stats

RNG = np.random.default_rng(0)
X, WEIGHTS = RNG.random(60), RNG.uniform(0.5, 2, 60)
NOISE = RNG.normal(0, 0.3, 60) / np.sqrt(WEIGHTS)
Y = 4 * X + 2 * np.exp(np.sin(2 * np.pi * X)) - 2.5 + NOISE


def compute_dense_evidence(slope_tau, tau0, decay=1, cutoff=np.inf, sigma=0.3):
    """For a slope and 12 harmonics. Under UnknownSigma(3, 0.5), y is multivariate t."""
    i = np.arange(1, 13)
    variances = (tau0 / i**decay * np.exp(-((i / cutoff) ** 2))) ** 2
    kernel = np.cos(2 * np.pi * (X[:, None] - X)[..., None] * i) @ variances
    kernel += slope_tau**2 * np.outer(X, X)
    if sigma is None:
        return stats.multivariate_t(shape=0.25 * (kernel + np.diag(1 / WEIGHTS)), df=3).logpdf(Y)
    return stats.multivariate_normal(cov=kernel + np.diag(sigma**2 / WEIGHTS)).logpdf(Y)


@pytest.mark.parametrize("sigma", [0.3, None])
@pytest.mark.parametrize("shape", [False, True])
def test_tune_matches_dense_optimizer(sigma, shape):
    model = Regression(
        Linear() + Fourier(12, 1), sigma=sigma or UnknownSigma(3, 0.5), intercept=False
    )
    line, fourier = tune(model, X, Y, WEIGHTS, decay=shape, cutoff=shape).basis.terms
    best = optimize.minimize(
        lambda logs: -compute_dense_evidence(*np.exp(logs), sigma=sigma),
        np.ones(4 if shape else 2),
        bounds=[(-5, 5), (-5, 5), (-12, np.log(4)), (-0.5, np.log(48))][: 4 if shape else 2],
    )
    tuned = [line.tau0, fourier.tau0, fourier.decay, fourier.cutoff]
    assert compute_dense_evidence(*tuned, sigma=sigma) > -best.fun - 1e-3
    assert (
        compute_dense_evidence(line.tau0, 2 * fourier.tau0, *tuned[2:], sigma=sigma)
        < -best.fun - 0.1
    )
    assert shape or (fourier.decay, fourier.cutoff) == (1, np.inf)


def test_tune_one_slope_matches_closed_form():
    """τ² = β̂² − σ²/Σx², where β̂ is the least-squares slope."""
    tuned = tune(Regression(Linear(1e-30), sigma=2, intercept=False), [1, 2, 3], [3, 4, 8])
    assert tuned.basis.tau0 == pytest.approx(np.sqrt(2.5**2 - 4 / 14), rel=1e-3)


def test_tune_degenerate_scale_stays_finite():
    x, model = np.arange(-2, 3), Regression(Linear(), sigma=UnknownSigma())
    useless, exact = tune(model, x, x**2), tune(model, x, 3 * x)
    assert 0 < useless.basis.tau0 < 0.02 and 1e5 < exact.basis.tau0 < np.inf
    assert useless.fit(x, x**2).mean == pytest.approx([2, 0], abs=1e-9)
    assert exact.fit(x, 3 * x).mean == pytest.approx([0, 3], abs=1e-9)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_tune_is_equivariant_to_units(unit):
    plain = tune(Regression(Linear(), sigma=0.3), X, Y).basis.tau0
    scaled = tune(Regression(Linear(), sigma=0.3 * unit), X / unit, Y * unit).basis.tau0
    assert scaled / unit**2 == pytest.approx(plain, rel=1e-3)


def test_tune_preserves_kept_bases_and_proportions():
    trend = Polynomial(1)
    model = Regression(trend + Fourier(2, 1, tau0=[8, 8, 2, 1]), sigma=0.3)
    kept, fourier = tune(model, X, Y, keep=[trend]).basis.terms
    assert kept == trend and fourier.tau0[0] != pytest.approx(8, rel=0.1)
    assert np.divide(fourier.tau0, fourier.tau0[-1]) == pytest.approx([8, 8, 2, 1])
    assert tune(model, X, Y, keep=model.basis.terms) == model


def test_tune_custom_basis_matches_builtin():
    @dataclass(frozen=True, repr=False)
    class Slope(Basis):
        tau0: float = np.inf

        def names(self, predictors):
            return ["slope"]

        def columns(self, x):
            return x[:, None]

    built_in, *custom = (
        tune(Regression(line + Fourier(30, 1), sigma=0.3), X, Y, cutoff=True).basis.terms[0].tau0
        for line in (Linear(), Slope(), Features([lambda x: x]))
    )
    assert custom == pytest.approx([built_in] * 2, rel=1e-2)


def test_tune_without_posterior_raises():
    with pytest.raises(InputError, match="too few rows"):
        tune(Regression(Linear(), sigma=UnknownSigma()), [1], [2])
    with pytest.raises(InputError, match="fits the data exactly"):
        tune(Regression(Linear(), sigma=UnknownSigma()), [1, 2, 3], [5, 5, 5])


def test_compare_matches_dense_posterior_odds():
    scales = [0.3, 1, 3]
    models = [
        Regression(Linear(4) + Fourier(12, 1, tau0), sigma=0.3, intercept=False) for tau0 in scales
    ]
    expected = np.array([compute_dense_evidence(4, tau0) for tau0 in scales])
    comparison = compare(models, X, Y, WEIGHTS)
    assert comparison.log_evidence == pytest.approx(expected)
    assert comparison.probability == pytest.approx(np.exp(expected) / np.exp(expected).sum())
    assert comparison.best == models[expected.argmax()] and repr(comparison.best) in repr(
        comparison
    )
    assert compare(models, X, Y).log_evidence != pytest.approx(expected)


def test_compare_different_improper_priors_raises():
    line = Regression(Polynomial(1), sigma=UnknownSigma())
    with pytest.raises(InputError, match=r"same flat columns.*model 1 has intercept, x, x\^2"):
        compare([line, replace(line, basis=Polynomial(2))], X, Y)
    with pytest.raises(InputError, match="same flat columns"):
        compare([line, replace(line, basis=Polynomial(1, scale=2))], X, Y)
    with pytest.raises(InputError, match="same improper prior on σ"):
        compare([line, replace(line, sigma=1)], X, Y)
    with pytest.raises(InputError, match="at least one model"):
        compare([], X, Y)


def test_tune_partly_flat_tau0_keeps_flat_column_and_ratio():
    x = np.column_stack([X, np.sin(2 * np.pi * X), np.cos(4 * np.pi * X)])
    tuned = tune(Regression(Linear([np.inf, 4, 1]), sigma=0.3, intercept=False), x, Y).basis.tau0

    def compute_loss(log_tau):
        covariance = x * np.r_[1e4, 4 * np.exp(log_tau), np.exp(log_tau)] ** 2 @ x.T
        factor = np.linalg.cholesky(covariance + 0.09 * np.eye(60))
        return np.log(factor.diagonal()).sum() + (np.linalg.solve(factor, Y) ** 2).sum() / 2

    expected = np.exp(optimize.minimize_scalar(compute_loss, bounds=(-4, 4)).x)
    assert tuned == pytest.approx((np.inf, 4 * expected, expected), rel=1e-2)


def test_tune_basis_without_tau0_field_leaves_it_flat():
    @dataclass(frozen=True)
    class Slope(Basis):
        def __post_init__(self):
            super().__post_init__()

        def names(self, predictors):
            return ["slope"]

        def columns(self, x):
            return x[:, None]

    line = Linear()
    slope, fourier = tune(Regression(Slope() + Fourier(5, 1), sigma=0.3), X, Y).basis.terms
    expected = tune(Regression(line + Fourier(5, 1), sigma=0.3), X, Y, keep=[line]).basis.terms[1]
    assert slope == Slope()
    assert fourier.tau0 == pytest.approx(expected.tau0, rel=1e-3)


def test_tune_at_evaluation_limit_raises(monkeypatch):
    monkeypatch.setattr(evidence_optimizer, "_MAX_EVALUATION_COUNT", 1)
    with pytest.raises(InputError, match="tune did not converge"):
        tune(Regression(Linear() + Fourier(12, 1), sigma=0.3), X, Y, decay=True, cutoff=True)


@pytest.mark.parametrize("row_count", [64, 5000])
def test_compare_different_sparse_flat_columns_raises(row_count):
    x = np.arange(float(row_count))
    first, copy, other = (
        Regression(Features({"spike": lambda x, row=row: x == row}), sigma=1) for row in (1, 1, 3)
    )
    assert compare([first, copy], x, np.sin(x)).probability == pytest.approx([0.5, 0.5])
    with pytest.raises(InputError, match="same flat columns"):
        compare([first, other], x, np.sin(x))
