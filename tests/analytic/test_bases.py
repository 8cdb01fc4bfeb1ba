"""Subclasses of the built-in bases, and the selection of columns by name."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from bayestwin.analytic import (
    Features,
    Fourier,
    InputError,
    Linear,
    NormalMean,
    Polynomial,
    Regression,
    UnknownSigma,
    cross_validate,
    model_to_json,
)


def create_log_subclass(parent):
    @dataclass(frozen=True, repr=False)
    class OfLog(parent):
        def columns(self, x):
            return super().columns(np.log(x))

    return OfLog


@pytest.mark.parametrize("row_count", [30, 3000])  # the double-double solver, and the NUFFT
@pytest.mark.parametrize(
    ("parent", "arguments"), [(Linear, ()), (Polynomial, (3,)), (Fourier, (8, 3.0, 2.0))]
)
def test_subclass_is_not_treated_as_parent(parent, arguments, row_count):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 9, row_count)
    y = np.log(x) + 1e-6 * rng.normal(size=row_count)
    child, base = (
        Regression(kind(*arguments), sigma=UnknownSigma())
        for kind in (create_log_subclass(parent), parent)
    )
    actual, expected = child.fit(x, y), base.fit(np.log(x), y)
    np.testing.assert_allclose(actual.mean, expected.mean, atol=1e-8)
    np.testing.assert_allclose(actual.predict(x).mean, expected.predict(np.log(x)).mean, atol=1e-8)
    separate = [cross_validate([base], points, y).test_error[0] for points in (x, np.log(x))]
    assert cross_validate([base, child], x, y).test_error == pytest.approx(separate, rel=1e-5)
    assert cross_validate([child, base], x, y).test_error == pytest.approx(separate[::-1], rel=1e-5)
    with pytest.raises(InputError, match="got OfLog"):
        model_to_json(child)


@pytest.mark.parametrize("row_count", [40, 3000])
def test_column_selection_matches_dense_design(row_count):
    rng = np.random.default_rng(1)
    t, price, y = rng.uniform(0, 5, (3, row_count))
    table = pd.DataFrame({"note": "text", "price": price, "t": t, "y": y})
    basis = Fourier(6, 2, column="t") + Polynomial(2, column="price")
    exact = Regression(basis, sigma=1, response="y").fit(table)
    angles = np.pi * np.outer(t, np.arange(1, 7))
    harmonics = np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(row_count, -1)
    design = np.column_stack([t**0, harmonics, price, price**2])
    beta = np.linalg.lstsq(design, y)[0]
    assert exact.names[:2] + exact.names[-2:] == ("intercept", "sin 1 (t)", "price", "price^2")
    np.testing.assert_allclose(exact.mean, beta, atol=1e-9)
    np.testing.assert_allclose(exact.predict(table[["t", "price"]]).mean, design @ beta, atol=1e-9)
    residuals = exact.compute_pearson_residuals(exact.conform_data(table)[:])
    np.testing.assert_allclose(residuals, y - design @ beta, atol=1e-9)


def test_cross_validate_same_basis_on_different_columns_shares_no_statistics():
    x, y = np.random.default_rng(2).normal(size=(30, 2)), np.arange(30.0)
    models = [Regression(Linear(column=j), sigma=1) for j in (0, 1)]
    line = Regression(Features(lambda x: x), sigma=1)
    expected = [cross_validate([line], x[:, j], y).test_error[0] for j in (0, 1)]
    assert cross_validate(models, x, y).test_error == pytest.approx(expected)


def test_simulate_unknown_name_raises_under_flat_prior():
    with pytest.raises(InputError, match="no variable 'sgima'"):
        NormalMean(sigma=1).simulate(5, mu=0, sgima=3)
    with pytest.raises(InputError, match="no variable 'sgima'"):
        Regression(Linear(), sigma=1).simulate([1, 2], beta=[0, 1], sgima=3)


def test_simulate_partial_truth_draws_the_rest():
    model = NormalMean(0, 2, sigma=UnknownSigma(5, 1))
    means = [model.simulate(1, seed, sigma=3).truth["mu"] for seed in range(400)]
    assert np.std(means) == pytest.approx(2 * 3, rel=0.15)
