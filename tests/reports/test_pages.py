"""Each kind of page: what it says, and how Chromium lays it out."""

import functools
import html
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from bayestwin import reports
from bayestwin.analytic import (
    Coin,
    Fourier,
    GammaPoisson,
    Linear,
    NormalMean,
    Polynomial,
    Regression,
    UnknownSigma,
    compare_groups,
    search_period,
)
from bayestwin.reports import comparison_report, examples, examples_report, report, spectrum_report
from bayestwin.validation import check
from bayestwin.validation.fit_result import build_fit_result
from scipy import stats

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "error::RuntimeWarning", "error::FutureWarning"
)

ARVIZ_VIEWS = {"Trace", "Rank", "Effective sample size", "Energy", "Posterior predictive"}
OTHER_KINDS = [
    "coin",
    "counts",
    "mean",
    "special characters",
    "spectrum",
    "examples",
    "comparison",
]
# Without these, Chromium itself makes network requests when it starts.
OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]


def as_sampled(draws):
    """A tree like the one that `sample` returns."""
    dims = ("chain", "draw", "coef")
    posterior = xr.Dataset({name: (dims[: v.ndim], v) for name, v in draws.items()})
    energy = np.random.default_rng(2).gamma(5, size=(4, 250))
    stats = xr.Dataset({"energy": (dims[:2], energy), "diverging": (dims[:2], energy < 0)})
    root = xr.Dataset(attrs={"form": "compact", "sampler": "nutpie", "seed": "271828"})
    return xr.DataTree.from_dict({"/": root, "posterior": posterior, "sample_stats": stats})


@pytest.fixture(scope="module")
def co2(shipped_data):
    return pd.read_csv(shipped_data / "co2.csv", parse_dates=["date"]).dropna()


@pytest.fixture(scope="module")
def get_page(co2, draw_chains, parse_page):
    """Each kind of page by its name, built once because drawing is slow."""

    def report_with_draws(model, *data, **options):
        totals = {name: options[name] for name in ("heads", "trials") if name in options}
        return report(
            model, *data, draws=as_sampled(draw_chains(model.fit(*data, **totals))), **options
        )

    def build_dates_page():
        trend = Polynomial(2, origin=np.datetime64("1980"), scale="22y")
        model = Regression(trend + Fourier(3, "1y", tau0=5), sigma=UnknownSigma())
        ahead = np.array(["2003-01-01"], dtype="datetime64[D]")
        notes = ["59 rows with an empty cell were left out."]
        return report_with_draws(
            model, co2.date, co2.co2, predict=ahead, notes=notes, command="run --it"
        )

    def build_special_characters_page():
        rng = np.random.default_rng(3)
        names = ["_cost $\\nosuchcommand$", "<script>alert(1)</script>", "\x1b[2J年齢" + "x" * 150]
        x = pd.DataFrame(rng.normal(size=(60, 3)), columns=names)
        y, weights = rng.normal(x @ [1, 2, 3]), rng.uniform(0.8, 1.2, 60)
        model = Regression(Linear(tau0=5), sigma=1)
        draws = draw_chains(model.fit(x, y, weights))
        draws["beta"] = draws["beta"] + [0, 0.2, 0, 0]
        labels = {"y_label": "<b>$x^$", "title": "</title><i>\x07", "command": "a <u> b"}
        return report(model, x, y, weights=weights, draws=draws, predict=x[:1], **labels)

    builders = {
        "coin": lambda: report_with_draws(Coin(), heads=437, trials=980),
        "counts": lambda: report_with_draws(GammaPoisson(2, 1), [3, 0, 5, 2, 4, 1, 2, 3, 1, 2]),
        "mean": lambda: report(NormalMean(sigma=UnknownSigma()), [1, 2, 3, 4, 5]),
        "dates": build_dates_page,
        "special characters": build_special_characters_page,
        "spectrum": lambda: spectrum_report(co2.date, co2.co2, search_period(co2.date, co2.co2)),
        "examples": examples_report,
        "comparison": lambda: comparison_report(
            compare_groups(Coin(), [0, 1], by=["<b>A", "_B"]), by_label="arm"
        ),
    }
    return functools.cache(lambda kind: parse_page(builders[kind]()))


def test_report_coin_shows_beta_posterior(get_page):
    page, beta = get_page("coin"), stats.beta(438, 544)
    assert page.status == "pass"
    assert page.get_row_numbers("q") == pytest.approx(
        [beta.mean(), beta.std(), *beta.interval(0.95)], abs=5e-4
    )
    assert set(page.figures) >= ARVIZ_VIEWS


def test_report_counts_shows_every_figure(get_page):
    page = get_page("counts")
    assert page.status == "pass"
    assert page.get_row_numbers("rate")[0] == pytest.approx(25 / 11, abs=0.005)
    assert set(page.figures) >= {"Prior and posterior of rate", "Draws of rate", *ARVIZ_VIEWS}


def test_report_without_draws_says_nothing_was_checked(get_page):
    page = get_page("mean")
    assert page.status == "none"
    assert "Nothing was sampled or checked" in page.text
    assert not ARVIZ_VIEWS & set(page.figures)
    interval = stats.t(4, 3, 0.5**0.5).interval(0.95)
    assert page.get_row_numbers("mu") == pytest.approx([3, 1, *interval], abs=0.005)


def test_report_regression_records_command_seed_and_versions(get_page):
    page = get_page("dates")
    for text in ("2,225 rows, from 1958-03-29 to 2001-12-29", "59 rows", "compact form"):
        assert text in page.text
    ending = page.text.rpartition("Repeat this")[2]
    for text in ("run --it", "271828", f"numpy {np.__version__}", "pymc"):
        assert text in ending
    assert set(page.figures) >= {"A cycle of 1 year", "Coefficients of a cycle of 1 year"}


def test_report_forecast_is_labelled_by_date(get_page, co2):
    forecast, _, lower, upper = get_page("dates").get_row_numbers("2003-01-01")
    # A year after the last reading, at about 1.5 ppm a year.
    assert lower < co2.co2.iloc[-1] + 1.5 < upper
    assert forecast == pytest.approx((lower + upper) / 2, abs=0.01)


def test_report_passing_draws_keep_lack_of_fit_warning(get_page):
    page = get_page("dates")
    assert (page.status, page.has_warning) == ("pass", True)
    assert "This result is about the sampler" in page.text
    assert not get_page("counts").has_warning


def test_report_special_characters_are_escaped(get_page):
    page = get_page("special characters")
    assert not page.tags & {"script", "b", "i", "u"}
    for text in ("<script>alert(1)</script>", "<b>$x^$", "</title><i>", "a <u> b"):
        assert text in page.text
    assert not {"\x1b", "\x07"} & set(page.page.html)
    assert r"\x1b[2J年齢" in page.text


def test_report_failing_draws_show_worst_parameter_first(get_page):
    page = get_page("special characters")
    assert page.status == "fail"
    assert next(f for f in page.figures if f.startswith("Draws of")).startswith("Draws of _cost")
    assert "Energy" not in page.figures


def test_page_repr_html_is_iframe(get_page):
    page = get_page("mean").page
    shown = page._repr_html_()
    assert "<style" not in shown
    assert (
        html.unescape(re.fullmatch(r'<iframe [^"]*"[^"]*" srcdoc="([^"]*)".*', shown)[1])
        == page.html
    )


def test_spectrum_report_dates_give_period_in_years(get_page):
    page = get_page("spectrum")
    assert page.status == "found"
    assert float(re.search(r"period of ([\d.]+) year", page.text)[1]) == pytest.approx(1, abs=0.002)


@pytest.mark.slow
def test_examples_report_lists_every_example_with_its_call(get_page):
    page = get_page("examples")
    assert len(examples.EXAMPLES) == 12
    assert len(page.figures) >= 12
    assert all(f"examples.{function.__name__}(n=" in page.text for function in examples.EXAMPLES)


def test_comparison_report_shows_probability_best_and_difference(get_page):
    page = get_page("comparison")
    # Beta(2, 1) exceeds Beta(1, 2) with probability 5/6, and their means differ by 1/3.
    assert "_B has the largest q with probability 83.3%" in page.text
    assert "_B minus <b>A is 0.33 " in page.text
    assert "b" not in page.tags


def test_comparison_report_banner_names_failing_group(draw_chains, parse_page):
    comparison = compare_groups(Coin(), [0, 1], by=["A", "B"])
    draws = draw_chains(comparison.posteriors["A"])
    results = {
        name: replace(build_fit_result(exact, [[exact.heads]]), verdict=check(draws, exact))
        for name, exact in comparison.posteriors.items()
    }
    page = parse_page(comparison_report(comparison, results))
    assert page.status == "fail"
    assert "groups were checked. In B:" in page.text
    assert [row[-1] for row in page.rows[-2:]] == ["pass", "fail"]


def test_report_dates_give_trend_per_year(get_page, co2):
    years = (co2.date - co2.date.iloc[0]).dt.days / 365.25
    rate = float(re.search(r"on average, ([\d.]+) per year", get_page("dates").text)[1])
    ends = np.polyval(np.polyfit(years, co2.co2, 2), [0, years.max()])
    assert rate == pytest.approx(np.ptp(ends) / years.max(), abs=0.01)


def test_report_rescaled_line_gives_slope_in_data_units(parse_page):
    x = np.arange(1990.0, 2020)
    y = np.random.default_rng(0).normal(3 * x)
    model = Regression(Polynomial(1, origin=2005, scale=15), sigma=UnknownSigma())
    text = parse_page(report(model, x, y, x_label="Year")).text
    numbers = re.search(r"changes by (\S+) \((\S+) to (\S+)\) per year", text).groups()
    line = stats.linregress(x, y)
    expected = line.slope, *stats.t.interval(0.95, len(x) - 2, line.slope, line.stderr)
    assert list(map(float, numbers)) == pytest.approx(expected, abs=0.001)


def test_report_forecast_shows_backtest(get_page):
    page = get_page("dates")
    assert "Backtest" in page.figures
    assert {"This model", "Seasonal naive"} <= {row[0] for row in page.rows}


def test_render_fit_result_prerendered_gives_same_page():
    result = build_fit_result(Coin().fit([1, 0, 1]), [[1, 0, 1]])
    prerendered = reports.prerender(result)
    assert reports.render_fit_result(result, prerendered=prerendered) == reports.render_fit_result(
        result
    )


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE_FLAGS)


@pytest.mark.parametrize(
    "kind", ["dates", *(pytest.param(k, marks=pytest.mark.slow) for k in OTHER_KINDS)]
)
def test_page_in_browser_fits_desktop_and_phone(kind, get_page, browser, tmp_path):
    url = get_page(kind).page.save(tmp_path / "report.html").as_uri()
    tab, requests, console_messages = browser.new_page(), set(), []
    tab.on("request", lambda request: requests.add(request.url))
    tab.on("console", lambda message: console_messages.append(message.text))
    for width, height in (1280, 800), (360, 740):
        tab.set_viewport_size({"width": width, "height": height})
        tab.goto(url)
        if kind != "examples":
            verdict = tab.locator("#verdict .headline").bounding_box()
            assert verdict["y"] + verdict["height"] < height
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        sizes = tab.evaluate("[...document.images].map(i => [i.naturalWidth, i.width])")
        assert len(sizes) == len(get_page(kind).figures) > 0
        # At 180 dots an inch, 10-point text is 25 dots high. It must come to 10 pixels or more.
        assert all(natural and 25 * shown / natural >= 10 for natural, shown in sizes)
    tab.close()
    assert {url for url in requests if not url.startswith("data:")} == {url}
    assert not console_messages
