"""Pages for failing draws, extreme data and bad input, and what a page leaves untouched."""

import re
import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from bayestwin.analytic import (
    Coin,
    Features,
    Fourier,
    InputError,
    Linear,
    NormalMean,
    Regression,
    UnknownSigma,
    search_period,
)
from bayestwin.reports import Page, report, spectrum_report
from bayestwin.validation import check
from matplotlib import pyplot

pytestmark = [
    pytest.mark.filterwarnings(
        "error::UserWarning", "error::RuntimeWarning", "error::FutureWarning"
    ),
    pytest.mark.usefixtures("skip_rasterization"),
]

ARVIZ_VIEWS = {"Trace", "Rank", "Effective sample size", "Energy", "Posterior predictive"}
SMALL = Regression(Linear(tau0=1), sigma=1, intercept=False), [0, 1, 2], [0, 1, 2]


@pytest.mark.parametrize(
    ("corrupt", "status", "views"),
    [
        (lambda b: np.where(np.arange(250)[:, None] == 7, np.nan, b), "fail", {"Trace"}),
        (lambda b: b * 1e200, "fail", {"Trace"}),
        (np.ones_like, "inconclusive", {"Trace"}),
        (lambda b: b[:1], "pass", {"Trace", "Effective sample size"}),
    ],
    ids=["nan", "huge", "constant", "one chain"],
)
def test_report_degenerate_draws_show_only_valid_diagnostics(
    corrupt, status, views, draw_chains, parse_page
):
    model, *data = SMALL
    draws = {"beta": corrupt(draw_chains(model.fit(*data))["beta"])}
    page = parse_page(report(model, *data, draws=draws))
    assert page.status == status
    assert set(page.figures) & ARVIZ_VIEWS - {"Posterior predictive"} == views


def test_report_many_short_chains_render(draw_chains, parse_page):
    model, *data = SMALL
    page = parse_page(report(model, *data, draws=draw_chains(model.fit(*data), 2000, 20)))
    assert page.status == "pass"
    assert "2,000 chains of 20 draws" in page.text
    assert "Trace" in page.figures


def test_report_weighted_draws_show_weights_instead_of_traces(parse_page):
    model, *data = SMALL
    exact = model.fit(*data)
    z = np.random.default_rng(0).normal(0, 2, (1, 8000))
    draws = {"beta": exact.mean + exact.sd * z[..., None], "log_weight": z**2 / 8 - z**2 / 2}
    page = parse_page(report(model, *data, draws=draws))
    assert page.status == "pass"
    assert "Importance weights" in page.figures
    assert "Trace" not in page.figures


def test_report_failed_density_check_overrides_passing_draws(draw_chains, parse_page):
    exact = Coin().fit([])
    verdict = check(draw_chains(exact, chains=1), exact)
    density = SimpleNamespace(status="fail", reasons=("The densities differ.",), notes=())
    page = parse_page(report(Coin(), [], exact=exact, verdict=verdict, density=density))
    assert (verdict.status, page.status) == ("pass", "fail")
    assert "The densities differ." in page.text


def test_report_without_rows_shows_prior(parse_page):
    page = parse_page(report(Regression(Fourier(2, 1, tau0=1), sigma=1, intercept=False), [], []))
    assert "the posterior is the prior" in page.text
    assert page.get_row_numbers("cos 2")[:2] == [0, 0.5]


def test_report_undefined_moments_are_labelled(parse_page):
    model = Regression(Linear(), sigma=UnknownSigma())
    page = parse_page(report(model, [0, 1, 2], [0, 1.2, 2], predict=[5]))
    assert ["x", "undefined", "undefined", "−0.47", "2.47"] in page.rows  # a Cauchy about 1
    assert not re.search(r"\b(nan|inf)\b", page.text)


def test_report_feature_undefined_between_rows_renders(parse_page):
    model = Regression(Features([lambda x: np.sqrt(x**2 - 1)]), sigma=1)
    assert "The data and the fit" in parse_page(report(model, [-3, -2, 2, 4], [1, 2, 3, 4])).figures


@pytest.mark.slow
def test_report_large_fit_has_bounded_size_and_memory(parse_page, monkeypatch):
    monkeypatch.undo()  # the size of the images counts
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 1_000_000)
    y = rng.normal(np.sin(2 * np.pi * x))
    model = Regression(Fourier(500, 1, tau0=1), sigma=1)
    exact = model.fit(x, y)
    tracemalloc.start()
    page = report(model, x, y, exact=exact)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(page.html.encode()) < 3e6
    assert peak < 300e6  # the design matrix would take 8 GB
    assert "of the 1,000,000 rows" in parse_page(page).text


def test_report_leaves_matplotlib_state_unchanged(draw_chains, monkeypatch):
    monkeypatch.undo()  # rasterizing would run LaTeX if it took the user's style
    exact = Coin().fit([1, 0, 1])
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        before, figures = dict(matplotlib.rcParams.copy()), pyplot.get_fignums()
        report(Coin(), [1, 0, 1], draws=draw_chains(exact))
        assert dict(matplotlib.rcParams.copy()) == before
        assert pyplot.get_fignums() == figures


def test_report_without_draws_imports_no_sampler_or_backend():
    script = (
        "import sys; from bayestwin.analytic import Coin; from bayestwin.reports import report;"
        "report(Coin(), [1, 0]);"
        "print(*{'pymc', 'arviz', 'arviz_plots', 'xarray', 'matplotlib.pyplot'} & set(sys.modules))"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == ""


def test_page_save_creates_directory_and_no_temporary_file(tmp_path):
    path = Page("σ").save(tmp_path / "new" / "report.html")
    assert path.read_bytes() == "σ".encode()
    assert list(path.parent.iterdir()) == [path]


def test_spectrum_report_noise_has_no_period(parse_page):
    x, y = np.random.default_rng(0).normal(size=(2, 100))
    page = parse_page(spectrum_report(x, y, search_period(x, y)))
    assert page.status == "none"
    assert "No significant period" in page.text


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: report("coin", [1]), "model must be a model"),
        (lambda: report(Coin(), [1], prob=95), "prob must lie strictly between 0 and 1, got 95"),
        (lambda: report(Coin(), [1], exact=Coin(2, 2).fit([1])), r"exact must be .* Coin\(a=2"),
        (lambda: report(NormalMean(sigma=1), [1], predict=[2]), "predict needs a Regression"),
        (lambda: report(*SMALL, predict=[np.nan]), "predict: x must be finite"),
        (lambda: spectrum_report([1], [1], 7.0), "search must be what search_period returns"),
    ],
)
def test_report_invalid_argument_raises(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("rows", [3, 20_000])
@pytest.mark.parametrize("model", [NormalMean(sigma=1), SMALL[0]])
def test_report_results_of_other_y_raise(model, rows):
    y = np.arange(1.0, rows + 1)
    x = (y,) if isinstance(model, Regression) else ()
    other = model.fit(*x, y + 100)
    with pytest.raises(InputError, match="exact must be the posterior of these data"):
        report(model, *x, y, exact=other)
    with pytest.raises(InputError, match="verdict must come from check, against the posterior"):
        report(model, *x, y, verdict=check(other.draw(100, 0), other))


@pytest.mark.parametrize("change", [np.flip, lambda x: x + 1], ids=["reversed", "shifted"])
def test_report_large_posterior_of_other_x_raises(change):
    x = np.linspace(0, 1, 20_000)
    y = np.random.default_rng(0).normal(x)
    with pytest.raises(InputError, match="exact must be the posterior of these data"):
        report(SMALL[0], x, y, exact=SMALL[0].fit(change(x), y))


def test_report_failed_density_check_without_draws_fails(parse_page):
    density = SimpleNamespace(status="fail", reasons=("The densities differ.",), notes=())
    page = parse_page(report(Coin(), [], density=density))
    assert page.status == "fail"
    assert "The densities differ." in page.text
    assert "Nothing was sampled or checked" not in page.text


def test_report_durations_are_shown_in_time_units(parse_page):
    hours = np.arange(96)
    y = np.random.default_rng(0).normal(3 * hours / 24 + np.sin(2 * np.pi * hours / 12), 0.01)
    model = Regression(Linear() + Fourier(1, "12h"), sigma=0.01)
    page = parse_page(report(model, hours.astype("m8[h]"), y, predict=[np.timedelta64(5, "D")]))
    assert "a cycle of 12 hours" in page.text
    assert float(re.search(r"changes by ([\d.]+) \(.*?\) per day", page.text)[1]) == pytest.approx(
        3, abs=0.005
    )
    assert page.get_row_numbers("5 days")[0] == pytest.approx(15, abs=0.02)


@pytest.mark.parametrize("rows", [30, 20_000])
def test_report_updated_posterior_is_accepted(rows):
    x, noise = np.random.default_rng(0).normal(size=(2, rows))
    data = x, 1e6 + x + noise, np.arange(rows) % 3
    model = Regression(Linear(), sigma=UnknownSigma())
    exact = model.fit(*(v[:10] for v in data)).update(*(v[10:] for v in data))
    assert isinstance(report(model, *data, exact=exact), Page)


def test_report_names_map_draws(parse_page, draw_chains):
    draws = {"theta": draw_chains(Coin().fit([1, 1, 0]))["q"]}
    assert parse_page(report(Coin(), [1, 1, 0], draws=draws, names={"theta": "q"})).status == "pass"
    with pytest.raises(InputError, match=r"report has no argument 'name'.*flips.*names"):
        report(Coin(), [1, 1, 0], draws=draws, name={"theta": "q"})
