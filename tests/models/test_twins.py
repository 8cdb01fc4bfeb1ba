"""The two routes agree: NUTS on each textbook model against the formulas."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from bayestwin.analytic import (
    Coin,
    Features,
    Fourier,
    GammaPoisson,
    Linear,
    NormalMean,
    Polynomial,
    Regression,
    UnknownSigma,
)
from bayestwin.models import sample
from bayestwin.validation import assert_matches, check

rng = np.random.default_rng(0)
X = rng.uniform(0, 2, 120)
Y = np.sin(3 * np.pi * X) + 5 * X**2 + 3 * rng.normal(size=120)
W = rng.uniform(0.3, 3, 120)
TABLE = pd.DataFrame({"dose": 1000 + X, "age": X + rng.normal(size=120)})
FOURIER = Regression(Fourier(50, period=2, tau0=5), sigma=3)

CASES = {
    "coin": (Coin(2, 5), Y > 8),
    "counts": (GammaPoisson(2, 0.5), [4, 0, 7]),
    "mean": (NormalMean(-4, 3, sigma=2), Y[:3]),
    "mean, σ with a prior": (NormalMean(1, 2, sigma=UnknownSigma(4, 3)), Y[:12], W[:12]),
    "fourier": (FOURIER, X, Y),
    "linear": (Regression(Linear([4, 0.2], mean=1), sigma=3, intercept_tau=50), TABLE, Y),
    "polynomial": (Regression(Polynomial(3, origin=-9), sigma=3), X, Y + 1e9),
    "features": (Regression(Features([np.exp, np.sqrt], 2), sigma=3, intercept=False), X, Y),
    "a sum, weights, σ ∝ 1/σ": (
        Regression(Polynomial(2) + Fourier(5, 0.7, 0.4), sigma=UnknownSigma()),
        X,
        Y,
        W,
    ),
}


# Each of the others compiles a further shape of a model that one of these covers.
QUICK_RUNS = [
    ("coin", True),
    ("mean", False),
    ("fourier", False),
    ("a sum, weights, σ ∝ 1/σ", True),
]
RUNS = [
    pytest.param(*run, marks=[] if run in QUICK_RUNS else pytest.mark.slow)
    for run in product(CASES, [True, False])
]


@pytest.mark.parametrize(("name", "textbook"), RUNS)
def test_sample_each_twin_matches_exact_posterior(name, textbook):
    model, *data = CASES[name]
    draws = sample(model, *data, seed=1, textbook=textbook)
    verdict = assert_matches(draws, model.fit(*data), mean_error=0.3, sd_error=0.3)
    assert verdict.table[["mean_z", "sd_z"]].abs().max().max() < 5
    assert draws.attrs["form"] == ("textbook" if textbook else "compact")


@pytest.mark.parametrize(
    "wrong",
    [
        Regression(Fourier(50, 2, np.sqrt(5), decay=0.5), sigma=3),
        Regression(Fourier(50, 2, 5, decay=0), sigma=3),
        Regression(Fourier(50, 2, 5), sigma=3.6),
    ],
    ids=["τ as a variance", "τ₀ for τ₀/i", "a wrong σ"],
)
def test_check_misspecified_regression_twin_fails(wrong):
    assert check(sample(wrong, X, Y, seed=1), FOURIER.fit(X, Y)).status == "fail"


@pytest.mark.parametrize(
    ("name", "wrong"), [("coin", Coin(5, 2)), ("mean", NormalMean(-4, np.sqrt(3), sigma=2))]
)
def test_check_misspecified_scalar_prior_fails(name, wrong):
    model, *data = CASES[name]
    assert check(sample(wrong, *data, seed=1), model.fit(*data)).status == "fail"
