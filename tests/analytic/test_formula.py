"""Formulas: columns against statsmodels, names, default priors and errors."""

import math
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from bayestwin import analytic
from bayestwin.analytic import (
    FormulaTerm,
    Fourier,
    Groups,
    HalfCauchy,
    HalfNormal,
    InputError,
    Regression,
    UnknownSigma,
)
from bayestwin.analytic.bases.formula import list_formula_columns

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": rng.uniform(1, 5, 72),
        "z": rng.normal(size=72),
        "a": np.resize(["u", "w", "v"], 72),
        "b": np.resize(["p", "q"], 72),
        "k": np.repeat([4, 10, 6], 24),
        "date": pd.date_range("2020-01-01", periods=72, freq="11D"),
        "unused": None,
    }
)
TABLE["y"] = 30 + 2 * TABLE.x + (TABLE.a == "v") * TABLE.z + rng.normal(size=72)
TABLE["days"] = (TABLE.date - pd.Timestamp("1970-01-01")).dt.days
SINUSOIDS = "(np.sin(2 * np.pi * days / 365.25) + np.cos(2 * np.pi * days / 365.25))"


def fit_least_squares(formula, table=TABLE):
    return Regression.from_formula(formula, table, tau0=math.inf, sigma=UnknownSigma()).fit(table)


@pytest.mark.parametrize(
    ("formula", "reference"),
    [
        *((formula, formula) for formula in ("1", "x * a", "0 + a + b", "a:b", "x:a - 1", "a / x")),
        *((formula, formula) for formula in ("a * b * z - a:b:z", "(x + z + a)**2", "a:b:C(k)")),
        ("log(x) + I(-z^2 + x * 5e-1) + I(x > 3)", "np.log(x) + I(-z**2 + x / 2) + I(x > 3)"),
        ("scale(x):center(z) + factor(k)", "standardize(x):center(z) + C(k)"),
        ("poly(x, 2) * b", "(x + I(x**2)) * b"),
        ("fourier(date, 1, '1y') + x", f"{SINUSOIDS} + x"),
        ("fourier(date, period='1y', order=1) * b + date", f"{SINUSOIDS} * b + days"),
    ],
)
def test_flat_priors_match_statsmodels(formula, reference):
    exact, expected = fit_least_squares(f"y ~ {formula}"), smf.ols(f"y ~ {reference}", TABLE).fit()
    assert len(exact.names) == len(expected.params)
    # A subset has other means and fewer levels, so this also tests that the fit's are kept.
    other = TABLE[TABLE.a == "w"].drop(columns="y").iloc[::-1, ::-1]
    frame = expected.get_prediction(other).summary_frame()
    lower, upper = exact.predict(other).interval_y()
    np.testing.assert_allclose([lower, upper], [frame.obs_ci_lower, frame.obs_ci_upper], rtol=1e-8)


def test_coefficients_have_bambi_names_and_file_units():
    exact = fit_least_squares("y ~ log(x) + z * a + a:b + C(k, reference=6)")
    expected = smf.ols("y ~ np.log(x) + z * a + a:b + C(k, Treatment(6))", TABLE).fit().params
    names = {
        "intercept": "Intercept",
        "log(x)": "np.log(x)",
        "a[v]": "a[T.v]",
        "z:a[w]": "z:a[T.w]",
        "a:b[u, q]": "a[u]:b[T.q]",
        "C(k, reference=6)[10]": "C(k, Treatment(6))[T.10]",
    }
    found = [exact.marginal(name).mean() for name in names]
    assert found == pytest.approx(expected[list(names.values())].tolist())


def test_categorical_type_sets_reference_level():
    table = TABLE.assign(k=pd.Categorical(TABLE.k, [10, 99, 4, 6]))
    assert fit_least_squares("y ~ k", table).names == ("intercept", "k[4]", "k[6]")


def test_default_priors_match_hand_calculation():
    model = Regression.from_formula("y ~ x + fourier(date, 2, '1y') + (1 | a)", TABLE)
    sd_y = np.std(TABLE.y)
    slope, season, groups = model.basis.terms
    assert slope.tau0 == pytest.approx(2.5 * sd_y / np.std(TABLE.x), rel=5e-6)
    assert (type(season), season.period, season.column) == (Fourier, 365.25, "date")
    assert (type(groups.tau0), type(model.sigma)) == (HalfNormal, HalfCauchy)
    scales = season.tau0.scale, groups.tau0.scale, model.sigma.scale
    assert scales == pytest.approx((2.5 * sd_y, 2.5 * sd_y, sd_y), rel=5e-6)


@pytest.mark.parametrize("formula", ["y ~ year * b", "y ~ year + I(year**2)", "y ~ 0 + a"])
def test_default_priors_are_weak_far_from_origin(formula):
    year = 2000 + TABLE.x
    table = TABLE.assign(year=year, y=1e4 + TABLE.z + 3 * TABLE.x**2 * (1 + (TABLE.b == "q")))
    exact = Regression.from_formula(formula, table, sigma=1).fit(table)
    expected = smf.ols(formula, table).fit().params
    assert sorted(exact.mean) == pytest.approx(sorted(expected), rel=0.01)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("(1 | a)", [Groups("a", 1)]),
        ("(x | a)", [Groups("a", [1, 1], ["x"])]),
        ("(1 + x || a)", [Groups("a", [1, 1], ["x"], correlated=False)]),
        ("(0 + x | C(k))", [Groups("k", 1, ["x"], intercept=False)]),
        ("(1 | a/b)", [Groups("a", 1), Groups(("a", "b"), 1)]),
        ("(log(x) | a)", [Groups("a", [1, 1], [FormulaTerm("log(x)")])]),
        ("(b | a)", [Groups("a", [1, 1], [FormulaTerm("b", levels=[["p", "q"]])])]),
    ],
)
def test_group_term_translates_to_groups(term, expected):
    priors = {
        f"{effect}|{groups.label}": 1
        for groups in expected
        for effect in ["1"] * groups.intercept
        + [slope if isinstance(slope, str) else slope.names()[0] for slope in groups.slopes]
    }
    assert (
        list(Regression.from_formula(f"y ~ {term}", TABLE, priors=priors).basis.terms) == expected
    )


@pytest.mark.parametrize("formula", ["y ~ 1", "log(y) ~ scale(x) * a + poly(z, 2) + (log(x) || k)"])
def test_model_is_plain_data_for_every_container(formula):
    model = Regression.from_formula(formula, TABLE)
    assert eval(str(model), vars(analytic)) == pickle.loads(pickle.dumps(model)) == model
    for table in pl.from_pandas(TABLE), dd.from_pandas(TABLE, 3), TABLE.to_dict("list"):
        assert Regression.from_formula(formula, table) == model


def test_default_posterior_is_invariant_to_units():
    formula = "y ~ x * b + (1 | a)"
    other = TABLE.assign(x=TABLE.x * 2.54e-6, y=TABLE.y * 1.8e5 + 3e7)
    first, second = (Regression.from_formula(formula, t).fit(t).predict(t) for t in (TABLE, other))
    assert (second.mean - 3e7) / 1.8e5 == pytest.approx(first.mean, abs=1e-3 * first.sd.min())
    assert second.sd_y / 1.8e5 == pytest.approx(first.sd_y, rel=1e-3)


def test_varying_intercepts_match_mixed_linear_model():
    generator, group = np.random.default_rng(1), np.arange(900) % 150
    x = generator.normal(size=900)
    y = 5 + 2 * x + generator.normal(0, 3, 150)[group] + generator.normal(size=900)
    table = pd.DataFrame({"x": x, "g": group, "y": y})
    exact = Regression.from_formula("y ~ x + (1 | g)", table).fit(table)
    expected = smf.mixedlm("y ~ x", table, groups=group).fit()
    group_variance = expected.cov_re.iloc[0, 0]
    medians = [exact.marginal(name).median() for name in ("intercept", "x", "1|g_sigma", "sigma")]
    reml = [*expected.fe_params, group_variance**0.5, expected.scale**0.5]
    assert medians == pytest.approx(reml, rel=0.01)
    new_level = exact.predict({"x": [0], "g": ["new"]})
    assert new_level.sd == pytest.approx(group_variance**0.5, rel=0.02)


def test_column_names_and_calls_are_never_executed(tmp_path):
    name = f"open('{tmp_path}/created', 'w')"
    exact = fit_least_squares(f"y ~ `{name}`", TABLE.rename(columns={"x": name}))
    assert exact.names == ("intercept", name)
    for build in lambda: fit_least_squares(f"y ~ {name}"), lambda: FormulaTerm(name):
        with pytest.raises(InputError):
            build()
    assert not list(tmp_path.iterdir())


def test_list_formula_columns_separates_labels():
    columns = list_formula_columns(
        "log(`unit price`) ~ x * C(k) + fourier(t, 1, 7) + (t | s/t) - z"
    )
    assert columns == ("unit price", ("x", "k", "t", "s"), ("k", "s"), True)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + height", "no column 'height': the columns are 'x', 'z'"),
        ("y ~ x +", "cannot parse the formula 'y ~ x \\+': it ends too early"),
        ("y ~ x z", "unexpected 'z'"),
        ("y ~ x + 1 | a", "in parentheses"),
        ("y ~ `x", "backquote is not closed"),
        ("y ~ " + "(" * 2000 + "x" + ")" * 2000, "nested too deeply"),
        ("y ~ " + "*".join(f"x{j}" for j in range(40)), "at most 10 factors"),
        ("x + z", "such as 'y ~ x'"),
        ("sqrt(y) ~ x", "response must be a column or its log"),
        ("y ~ y + x", "must not also be a predictor"),
        ("y ~ x^2", "inside I\\(\\)"),
        ("y ~ bs(x)", "no function 'bs'"),
        ("y ~ log(z)", r"term 'log\(z\)', z must be positive, but row \d"),
        ("y ~ sqrt(z)", r"term 'sqrt\(z\)'.*row \d"),
        ("y ~ I(1 / (k - 10))", "row 24"),
        ("log(z) ~ x", r"z must be positive for log\(z\), but row \d"),
        ("y ~ log(a)", "'a' must hold numbers"),
        ("a ~ x", "a must be a number, but row 0"),
        ("y ~ unused", "unused must be present, but row 0"),
        ("y ~ fourier(date, 2)", r"write fourier\(column, order, period"),
        ("y ~ fourier(x, 2, '1y'):a", "needs dates"),
        ("y ~ C(a, reference='t')", "reference must be one of 'u', 'v', 'w'"),
        ("y ~ one", "'one' is constant"),
        ("y ~ C(one)", "needs at least 2 levels"),
        ("y ~ (1 | one)", "factor 'one' has one group"),
        ("one ~ x", "must vary"),
        ("y ~ (1 | a) + (x | a)", r"'1\|a' occurs twice"),
        ("y ~ x:(1 | a)", "on its own"),
        ("y ~ 0", "no term and no intercept"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_formula_raises(formula, message):
    with pytest.raises(InputError, match=message):
        Regression.from_formula(formula, TABLE.assign(one=1))


def test_unknown_prior_name_raises():
    with pytest.raises(InputError, match="priors has no term 'X': the terms are 'x'"):
        Regression.from_formula("y ~ x", TABLE, priors={"X": 1})


def test_predict_invalid_row_raises():
    exact = fit_least_squares("y ~ log(x) + a")
    with pytest.raises(InputError, match=r"x\['a'\] has the new level 't' in row 1"):
        exact.predict({"x": [1, 2], "a": ["u", "t"]})
    with pytest.raises(InputError, match=r"log\(x\).*row 1"):
        exact.predict({"x": [1, 0], "a": ["u", "u"]})


@pytest.mark.parametrize("is_date", [False, True])
def test_varying_slope_far_from_zero_matches_centered_slope(is_date):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"g": np.repeat(range(8), 6), "step": np.tile(range(6), 8)})
    table["y"] = rng.normal(rng.normal(size=8)[table.g] * (table.step - 2.5), 0.5)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(table.step, unit="D")
    table["t"] = dates if is_date else table.step + 2000
    actual, expected = (
        Regression.from_formula(formula, table).fit(table)
        for formula in ("y ~ t + (t | g)", "y ~ step + (center(step) | g)")
    )
    assert actual.hyperparameters[:2] == ("1|g_sigma", "t|g_sigma")
    for own, other in zip(actual.estimates()[1:], expected.estimates()[1:], strict=True):
        assert own[1:3] == pytest.approx(other[1:3], abs=2e-3 * other.sd)
    assert f"1|g is the effect at t = {'2020-01-03' if is_date else 2002.5}" in str(actual)
    for formula in "y ~ step + (step | g)", "y ~ t + (t || g)":
        assert "origin" not in repr(Regression.from_formula(formula, table))
