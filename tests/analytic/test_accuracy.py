"""The solver's accuracy, against mpmath and NIST's certified values."""

import json

import numpy as np
import pandas as pd
import pytest
from bayestwin.analytic import (
    Fourier,
    InputError,
    Linear,
    NormalMean,
    Polynomial,
    Regression,
    UnknownSigma,
    row_source,
)
from bayestwin.analytic.numerics import gram_accumulation, solver
from bayestwin.analytic.numerics.double_double import DoubleDouble, compute_sine_and_cosine
from bayestwin.analytic.numerics.dual_solution import DualSolution
from bayestwin.analytic.numerics.gram_accumulation import (
    MIN_NUFFT_ENTRY_COUNT,
    MIN_NUFFT_ROW_COUNT,
    AccumulationMethod,
)
from bayestwin.analytic.numerics.nufft_gram import accumulate_gram_direct
from hypothesis import given, settings
from hypothesis import strategies as st
from ill_conditioned_designs import draw_ill_conditioned_design
from mpmath_reference import ReferencePosterior, evaluate_features, mp


def assert_within_tolerance(exact, reference, x):
    assert reference.compute_tolerance_fraction(exact.mean, exact.sd) <= 1
    # A few points are evaluated directly, and many through the NUFFT tables.
    at = x[:3]
    expected = reference.predict(at)
    for copies in 1, MIN_NUFFT_ROW_COUNT:
        predicted = exact.predict(np.concatenate([at] * copies))
        assert (
            reference.compute_tolerance_fraction(predicted.mean[:3], predicted.sd[:3], *expected)
            <= 1
        )


def fit_and_verify(model, x, y, weights):
    """Assert that the fit is accurate or justly rejected, and return whether it was accepted."""
    reference = ReferencePosterior(model, x, y, weights)
    try:
        exact = model.fit(x, y, weights)
    except InputError as error:
        assert reference.condition > 1e8 or "too few rows" in str(error)
        return False
    if np.isfinite(reference.sigma):
        assert_within_tolerance(exact, reference, x)
    return True


@given(st.integers(0, 2**32))
@settings(max_examples=100)
def test_fit_ill_conditioned_is_accurate_or_rejected(seed):
    fit_and_verify(*draw_ill_conditioned_design(seed))


def test_fit_ill_conditioned_is_rarely_rejected():
    """A third have an offset of 1e9 or fewer rows than columns, often under flat priors."""
    accepted = [
        fit_and_verify(*draw_ill_conditioned_design(seed, sizes=(12, 40))) for seed in range(100)
    ]
    assert np.mean(accepted) > 0.8


def test_fit_ill_conditioned_by_dual_route_is_accurate(monkeypatch):
    """The threshold is lowered, because mpmath is too slow for more than 256 columns."""
    monkeypatch.setattr(solver, "MAX_ALWAYS_PRIMAL_SIZE", 0)
    monkeypatch.setattr(solver, "is_dual_faster", lambda *_: True)
    designs = (draw_ill_conditioned_design(seed, sizes=(3, 6)) for seed in range(130))
    wide = [(m, x, y, w) for m, x, y, w in designs if len(y) < len(evaluate_features(m, x[0])[0])]
    solutions = [m.fit(*data).solution for m, *data in wide if fit_and_verify(m, *data)]
    assert {s.is_precise for s in solutions if isinstance(s, DualSolution)} == {False, True}


@given(st.integers(0, 2**32))
@settings(max_examples=12)
def test_fit_at_nufft_row_threshold_is_accurate(seed):
    fit_and_verify(
        *draw_ill_conditioned_design(seed, sizes=(MIN_NUFFT_ROW_COUNT - 1, MIN_NUFFT_ROW_COUNT))
    )


@pytest.mark.parametrize("extra_rows", [0, 1])
def test_fit_at_nufft_entry_threshold_is_accurate(extra_rows):
    model = Regression(Fourier(15, 1, tau0=5), sigma=0.01)
    rng = np.random.default_rng(2)
    x = rng.uniform(0, 0.7, MIN_NUFFT_ENTRY_COUNT // 31 + extra_rows)
    y = np.exp(x) + 0.01 * rng.normal(size=len(x))
    assert_within_tolerance(model.fit(x, y), ReferencePosterior(model, x, y), x)


@pytest.mark.parametrize("intercept", [False, True])
def test_direct_harmonic_sums_match_dense_gram(intercept):
    model = Regression(Linear() + Fourier(20, 1) + Polynomial(2), sigma=1, intercept=intercept)
    rows = model.check_data(*np.random.default_rng(0).random((3, 200)))
    design = model.design(rows.predictors)
    matrix, error = accumulate_gram_direct(design, rows, 0.5, design.harmonic_blocks[0])
    columns = np.column_stack([design.columns(rows.x), rows.y - 0.5])
    expected = columns.T * rows.weights @ columns
    np.testing.assert_allclose(matrix, expected, rtol=0, atol=error * rows.weights.sum())


def test_fit_by_each_accumulation_method_is_accurate(monkeypatch):
    """Shrinking the covered part of the period raises the condition number from 1 to 1e10."""
    methods = []

    def record_method(design, rows, offset, method):
        methods[-1] = method
        return gram_accumulation.compute_statistics(design, rows, offset, method)

    monkeypatch.setattr(row_source, "compute_statistics", record_method)
    rng = np.random.default_rng(1)
    model = Regression(Fourier(5, 1), sigma=0.01)
    for cover in 1, 0.55, 0.45, 0.35, 0.25, 0.18, 0.14, 0.1:
        x = rng.uniform(0, cover, MIN_NUFFT_ROW_COUNT)
        y = np.exp(x) + 0.01 * rng.normal(size=len(x))
        methods.append(None)
        assert_within_tolerance(model.fit(x, y), ReferencePosterior(model, x, y), x)
    assert methods == sorted(methods)
    assert set(methods) == set(AccumulationMethod)


@pytest.mark.parametrize("degree", [1, 3, 6])
def test_fit_repeated_rows_is_accurate(degree):
    """Equal terms round alike. Three million rows at 12 x equal 12 rows of great weight."""
    x, copies = np.linspace(0.05, 0.6, 12), 2**18
    y = np.cos(7 * x) + 0.1
    basis = Fourier(4, 1, tau0=30) + Polynomial(1, tau0=3) if degree == 1 else Polynomial(degree)
    model = Regression(basis, sigma=0.3)
    exact = model.fit(np.tile(x, copies), np.tile(y, copies), np.full(12 * copies, 0.1))
    assert_within_tolerance(exact, ReferencePosterior(model, x, y, np.full(12, 0.1 * copies)), x)


@given(st.integers(0, 2**32), st.integers(1, 39))
@settings(max_examples=40)
def test_update_ill_conditioned_is_accurate(seed, cut):
    model, x, y, weights = draw_ill_conditioned_design(seed, sizes=(40,))
    weights = np.ones(40) if weights is None else weights
    try:
        first = model.fit(x[:cut], y[:cut], weights[:cut])
        model.fit(x, y, weights)
    except InputError:
        return
    exact = first.update(x[cut:], y[cut:], weights[cut:])
    assert_within_tolerance(exact, ReferencePosterior(model, x, y, weights), x)


def test_reference_rejects_naive_normal_equations():
    x = np.linspace(5, 6, 30)
    y = np.sin(x)
    model = Regression(Polynomial(4), sigma=0.01)
    a = np.vander(x, 5, increasing=True)
    inverse = np.linalg.inv(a.T @ a)
    naive = inverse @ a.T @ y, 0.01 * np.sqrt(np.diag(inverse))
    assert ReferencePosterior(model, x, y).compute_tolerance_fraction(*naive) > 10


def count_correct_digits(values, certified):
    certified = np.array(certified, dtype=float)
    return -np.log10(np.max(np.abs(values / certified - 1)) + 1e-17)


@pytest.mark.parametrize(
    ("name", "min_digits"),
    {"Filip": 7, "Wampler1": 9, "Wampler2": 9, "Longley": 10, "Norris": 10, "NoInt1": 10}.items(),
)
def test_regression_nist_matches_certified_values(reference_data, name, min_digits):
    certified = json.loads((reference_data / "nist/certified.json").read_text())[name]
    table = pd.read_csv(reference_data / f"nist/{name}.csv")
    x, y = table.drop(columns="y"), table["y"]
    basis = Polynomial(certified["degree"]) if "degree" in certified else Linear()
    unknown = Regression(basis, sigma=UnknownSigma(), intercept=certified["intercept"])
    if name.startswith("Wampler"):
        assert (
            count_correct_digits(Regression(basis, sigma=1).fit(x, y).mean, certified["coef"])
            >= min_digits
        )
        with pytest.raises(InputError, match=r"fits the data exactly.*Give sigma"):
            unknown.fit(x, y)
        return
    exact = unknown.fit(x, y)
    assert count_correct_digits(exact.mean, certified["coef"]) >= min_digits
    standard_errors = exact.sd * np.sqrt(1 - 2 / exact.noise.dof)  # a t's scale
    assert count_correct_digits(standard_errors, certified["sd"]) >= min_digits
    assert count_correct_digits(exact.noise.scale, certified["residual_sd"]) >= min_digits
    assert count_correct_digits(exact.r_squared, certified["r_squared"]) >= min_digits


@pytest.mark.parametrize(("name", "min_digits"), [("Michelso", 12), ("NumAcc3", 9)])
def test_normal_mean_nist_matches_certified_values(reference_data, name, min_digits):
    certified = json.loads((reference_data / "nist/certified_univariate.json").read_text())[name]
    exact = NormalMean(sigma=UnknownSigma()).fit(pd.read_csv(reference_data / f"nist/{name}.csv"))
    assert count_correct_digits(exact.mean, certified["mean"]) >= 14
    assert count_correct_digits(exact.noise.scale, certified["sd"]) >= min_digits


def test_fit_tight_prior_with_nonzero_mean_is_accurate():
    x = np.linspace(0, 0.9, 20)
    model = Regression(Fourier(6, 1, tau0=1, decay=35, mean=1), sigma=1)
    assert_within_tolerance(model.fit(x, x), ReferencePosterior(model, x, x), x)


def test_fit_integer_x_does_not_overflow():
    years, y = np.arange(2018, 2025), np.array([3, 1, 4, 1, 5, 9, 2])
    model = Regression(Polynomial(6, tau0=1), sigma=1, intercept_tau=1)
    reference = ReferencePosterior(model, years.astype(float), y.astype(float))
    assert_within_tolerance(model.fit(years, y), reference, years.astype(float))


def test_double_double_matches_mpmath_to_thirty_digits():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 3000)), rng.normal(size=(3000, 1))
    product = (DoubleDouble(a) / 3) @ b
    exact = mp.fdot(a[1], b[:, 0]) / 3
    assert abs(mp.mpf(product.hi[1, 0]) + product.lo[1, 0] - exact) < 1e-28
    phases = np.array([-0.93, 0.01, 0.37])
    for result, function in zip(
        compute_sine_and_cosine(DoubleDouble(phases)), (mp.sinpi, mp.cospi), strict=True
    ):
        for hi, lo, t in zip(result.hi, result.lo, phases, strict=True):
            assert abs(mp.mpf(hi) + lo - function(2 * t)) < 1e-30
