"""Pages for posteriors with scales: groups, log y, and a user's own PyMC model."""

import re

import numpy as np
import pandas as pd
import pytest
from bayestwin.analytic import (
    Groups,
    HalfNormal,
    InputError,
    Linear,
    Regression,
    UnknownSigma,
    choose_model,
)
from bayestwin.reports import report
from bayestwin.reports.sections.context import ReportContext
from bayestwin.reports.sections.groups import build_group_section
from bayestwin.validation.fit_result import build_fit_result
from matplotlib.figure import Figure

pytestmark = [
    pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning:bayestwin"),
    pytest.mark.usefixtures("skip_rasterization"),
]


@pytest.fixture(scope="module")
def eight_schools():
    import pymc as pm
    from bayestwin.models import solve

    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        theta = pm.Normal("theta", mu, tau, shape=8)
        sd = [15, 10, 16, 11, 9, 11, 10, 18]
        pm.Normal("y", theta, sd, observed=[28, 8, -3, 7, -1, 1, 18, 12])
    return model, solve(model)


def test_report_pymc_model_with_exact_draws_passes(eight_schools, parse_page):
    model, exact = eight_schools
    page = parse_page(report(model, draws=exact.to_datatree(250, seed=0)))
    assert page.status == "pass"
    # By quadrature.
    assert page.get_row_numbers("tau")[:2] == pytest.approx([3.5977, 3.22], abs=0.05)
    assert "Draws of tau" in page.figures
    assert "missed the funnel" not in page.text


def test_report_pymc_model_shows_missed_funnel(eight_schools, parse_page):
    model, exact = eight_schools
    draws = {name: values[0] for name, values in exact.draw(2000, seed=0).items()}
    kept = np.flatnonzero(draws["tau"] > np.quantile(draws["tau"], 0.2))
    draws = {
        name: values[kept].reshape(4, 400, *values.shape[1:]) for name, values in draws.items()
    }
    page = parse_page(report(model, draws=draws, exact=exact))
    assert page.status == "fail"
    assert page.figures[0] == "The sampler missed the funnel of tau"
    missed = float(re.search(r"has ([\d.]+)% of its probability", page.text)[1])
    assert missed == pytest.approx(20, abs=3 * 100 * np.sqrt(0.2 * 0.8 / 2000))
    assert re.search(r"The spread of theta\[\d\] − mu changes", page.text)


def test_report_pymc_model_invalid_arguments_raise(eight_schools):
    model, exact = eight_schools
    with pytest.raises(InputError, match="holds its own data"):
        report(model, [1, 2])
    with pytest.raises(InputError, match="must come from solve of this model"):
        report(type(model)(), exact=exact)


def test_shrinkage_plot_matches_group_means_and_precision_weights():
    counts = np.array([1, 3, 10, 30])
    x = pd.DataFrame({"g": np.repeat(list("abcd"), counts)})
    y = pd.Series(np.random.default_rng(0).normal(np.repeat([4, -3, 2, 1], counts)))
    exact = Regression(Groups("g", tau0=0.5), sigma=1, intercept=False).fit(x, y)
    section = build_group_section(ReportContext(build_fit_result(exact, (x, y))), exact)
    section.panels[-1].draw(ax := Figure().subplots())
    raw, pooled = (line.get_xdata() for line in ax.lines[1:])
    groups = y.groupby(x.g).agg(["mean", "size"]).sort_values("mean", ascending=False)
    assert raw == pytest.approx(groups["mean"])
    assert pooled == pytest.approx(groups["mean"] * groups["size"] / (groups["size"] + 4))
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels == [f"{level} ({size})" for level, size in groups["size"].items()]


def test_report_formula_with_groups_shows_effects_and_scales(parse_page):
    rng, index = np.random.default_rng(0), np.arange(120)
    table = pd.DataFrame({"x": rng.normal(size=120), "kind": np.resize(["u", "v"], 120)})
    table["site"] = [f"<i>{k}" for k in index // 10]
    table["y"] = rng.normal(2 * table.x + index % 2 + rng.normal(size=12)[index // 10])
    model = Regression.from_formula("y ~ x + kind + (1 | site)", table)
    page = parse_page(report(model, table, predict=table[:1].assign(x=0, site="new")))
    assert set(page.figures) >= {
        *("Effect of x", "Effect of kind", "Coefficients", "Group effects 1|site"),
        *("Shrinkage of site", "Prior and posterior of 1|site_sigma"),
    }
    assert "Effect of site" not in page.figures
    assert "The forecast at 0, u, new is" in page.text
    assert not page.has_warning
    assert "i" not in page.tags


def test_report_automatic_model_shows_trend_scales_and_backtest(parse_page):
    rng, months = np.random.default_rng(0), pd.date_range("2010", periods=84, freq="MS")
    y = rng.normal(2 * np.sin(np.arange(72) * np.pi / 6) + rng.normal(0, 0.5, 72).cumsum(), 0.3)
    page = parse_page(report(choose_model(months[:72], y), months[:72], y, predict=months[72:]))
    assert set(page.figures) >= {"Backtest", "The trend", "A cycle of 1 year"}
    assert "Prior and posterior of tau0 (level)" in page.figures
    assert not any(row[0].startswith("level ") for row in page.rows)
    assert not page.has_warning


def test_report_log_y_gives_slope_in_percent(parse_page):
    dates = pd.Series(pd.date_range("2000-01-01", periods=40, freq="QS"), name="date")
    y = 1.05 ** (np.arange(40) / 4) * np.random.default_rng(0).lognormal(0, 1e-3, 40)
    text = parse_page(report(Regression(Linear(), sigma=UnknownSigma(), log_y=True), dates, y)).text
    percentage = float(re.search(r"changes by ([\d.]+)% \(.*?\) per year", text)[1])
    assert percentage == pytest.approx(5, abs=0.02)


def test_build_fit_result_small_groups_do_not_warn_of_shrinkage():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"x": rng.normal(size=1000), "g": np.arange(1000) // 2})
    y = rng.normal(0.1 * x.x + rng.normal(size=500)[x.g])
    exact = Regression(Linear() + Groups("g", HalfNormal(2)), sigma=HalfNormal(2)).fit(x, y)
    result = build_fit_result(exact, (x, y))
    residuals = result.goodness_of_fit.residuals
    assert np.corrcoef(residuals.scores, residuals.fitted)[0, 1] > 0.15
    assert not result.warnings
