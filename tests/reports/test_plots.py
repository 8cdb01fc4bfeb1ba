"""The numbers that each figure draws."""

import numpy as np
import pytest
import statsmodels.api as sm
from bayestwin import reports
from bayestwin.analytic import (
    Coin,
    Fourier,
    InputError,
    Linear,
    Periodogram,
    Polynomial,
    Regression,
    cross_validate,
    search_period,
)
from bayestwin.analytic.formatting import format_rounded
from bayestwin.reports.formatting import format_duration
from bayestwin.validation import check
from matplotlib import pyplot
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy import stats

X = np.linspace(0, 6, 120)
Y = np.random.default_rng(0).normal(1 + 2 * X + 3 * np.sin(2 * np.pi * X), 0.1)
LINE = Regression(Linear(), sigma=2).fit(X, Y)
SEASONAL = Regression(Linear() + Fourier(4, 1, tau0=6), sigma=0.1).fit(X, Y)


@pytest.fixture
def ax():
    return Figure().subplots()


def get_line_data(ax, label):
    return next(line for line in ax.lines if line.get_label() == label).get_data()


def test_plot_fit_line_matches_least_squares(ax):
    x, y = get_line_data(reports.plot_fit(LINE, X, Y, predict=[9], ax=ax), "fit")
    assert (x[0], x[-1]) == (0, 9)
    assert y == pytest.approx(np.polyval(np.polyfit(X, Y, 1), x))


@pytest.mark.parametrize(("points", "style"), [(5, "None"), (100, "-")])
def test_plot_fit_forecast_is_sorted_by_x(ax, points, style):
    ahead = np.linspace(7, 9, points)
    x, y = get_line_data(reports.plot_fit(LINE, X, Y, predict=ahead[::-1], ax=ax), "forecast")
    assert x == pytest.approx(ahead)
    assert y == pytest.approx(np.polyval(np.polyfit(X, Y, 1), ahead))
    assert ax.lines[-1].get_linestyle() == style


def test_plot_fit_long_forecast_band_has_legend_color_alone(ax):
    reports.plot_fit(LINE, X, Y, predict=np.linspace(7, 9, 100), ax=ax)
    centre = 8, np.polyval(np.polyfit(X, Y, 1), 8)
    covering = [b for b in ax.collections if any(p.contains_point(centre) for p in b.get_paths())]
    colors = [to_hex(band.get_facecolor()[0]) for band in covering]
    assert colors == [to_hex(ax.get_legend().legend_handles[-1].get_color())]


def test_plot_effect_holds_other_predictors_at_median(ax):
    x = np.random.default_rng(0).normal(size=(51, 2))
    y = 1 + x @ [2, 3]
    exact = Regression(Linear(), sigma=1).fit(x, y)
    points, curve = reports.plot_effect(exact, x, y, predictor="x2", ax=ax).lines
    for line in points, curve:
        assert line.get_ydata() == pytest.approx(1 + 2 * np.median(x[:, 0]) + 3 * line.get_xdata())


def test_plot_forest_intervals_match_statsmodels(ax):
    expected = sm.GLS(Y, sm.add_constant(X)).fit(cov_type="fixed scale", cov_kwds={"scale": 4})
    segments = reports.plot_forest(LINE, ["beta"], ax=ax).collections[0].get_segments()
    assert np.array(segments)[..., 0] == pytest.approx(expected.conf_int())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["intercept", "x"]


def test_plot_fit_dates_use_date_axis(ax):
    days = np.datetime64("2024-01-01") + np.arange(120)
    reports.plot_fit(Regression(Linear(), sigma=2).fit(days, Y), days, Y, ax=ax)
    assert get_line_data(ax, "fit")[0][[0, -1]].tolist() == days[[0, -1]].astype("M8[ms]").tolist()
    assert "Feb" in [label.get_text() for label in ax.get_xticklabels()]


def test_plot_fit_dollar_label_is_not_mathtext(ax):
    reports.plot_fit(LINE, X, Y, x_label=r"$\nosuchcommand$", y_label="from $5 to $6", ax=ax)
    ax.figure.draw_without_rendering()  # raises if Matplotlib parses the label
    literal = ax.text(0, 0, "from $5 to $6", parse_math=False).get_window_extent().width
    assert ax.yaxis.label.get_window_extent().height == pytest.approx(literal)


def test_plot_posterior_without_axes_creates_figure():
    ax = reports.plot_posterior(Coin().fit([1]))
    assert ax.figure.number in pyplot.get_fignums()
    pyplot.close(ax.figure)


def test_plot_components_repeated_cycle_is_folded(ax):
    x, y = reports.plot_components(SEASONAL, X, Y, only="period 1", ax=ax).lines[0].get_data()
    assert (x[0], x[-1]) == (0, 1)
    assert y == pytest.approx(3 * np.sin(2 * np.pi * x), abs=0.1)


def test_plot_components_underscore_label_is_in_legend(ax):
    class Hidden(Linear):
        label = "_trend"

    exact = Regression(Hidden() + Fourier(1, 1), sigma=1).fit(X, Y)
    legend = reports.plot_components(exact, X, Y, ax=ax).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["_trend", "period 1"]


def test_plot_residuals_match_statsmodels(ax):
    weights = np.linspace(0.5, 2, len(X))
    exact, root = Regression(Linear(), sigma=2).fit(X, Y, weights), np.sqrt(weights)
    influence = sm.OLS(Y * root, sm.add_constant(X) * root[:, None]).fit().get_influence()
    expected = influence.get_resid_studentized_external(sigma=2)
    assert reports.plot_residuals(exact, X, Y, weights, ax=ax).lines[
        1
    ].get_ydata() == pytest.approx(expected)
    quantiles = reports.plot_quantiles(exact, X, Y, weights, ax=Figure().subplots())
    assert quantiles.lines[1].get_ydata() == pytest.approx(np.sort(expected))


def test_plot_posterior_coin_matches_beta_densities(ax):
    reports.plot_posterior(Coin(2, 3).fit(heads=7, trials=10), ax=ax)
    for label, beta in {"prior": stats.beta(2, 3), "exact posterior": stats.beta(9, 6)}.items():
        x, density = get_line_data(ax, label)
        assert density == pytest.approx(beta.pdf(x))


def test_plot_envelope_prior_is_tau0_over_i(ax):
    i, tau = get_line_data(reports.plot_envelope(SEASONAL, ax=ax), "prior sd τ")
    assert tau == pytest.approx(6 / i)
    assert get_line_data(ax, "|coefficient|")[1][0] == pytest.approx(3, abs=0.05)


def test_plot_data_bars_count_values(ax):
    flips = [1] * 7 + [0] * 3
    reports.plot_data(Coin().fit(flips), flips, ax=ax)
    assert [bar.get_height() for bar in ax.patches] == [3, 7]


def test_plot_agreement_sorts_errors_in_posterior_sds(ax, draw_chains):
    draws = {"beta": draw_chains(LINE)["beta"] + [0, 2] * LINE.sd}
    reports.plot_agreement(check(draws, LINE), ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["x", "intercept"]
    assert ax.lines[1].get_xdata() == pytest.approx([2, 0], abs=4 / 1000**0.5)


def test_plot_cross_validation_marks_best_model(ax):
    y = np.random.default_rng(1).normal(X**2)
    result = cross_validate([Regression(Polynomial(d), sigma=1) for d in (0, 1, 2)], X, y)
    reports.plot_cross_validation(result, ax, at=[10, 11, 12])
    assert list(get_line_data(ax, "best")[0]) == [12]


def test_plot_periodogram_downsampling_keeps_peak(ax):
    power = np.zeros(200_000)
    power[123_457] = 1
    x, y = (
        reports.plot_periodogram(Periodogram(np.arange(200_000.0), power), ax).lines[0].get_data()
    )
    assert len(x) <= 3000
    assert x[y.argmax()] == 123_457


def test_plot_folded_recovers_cycle(ax):
    phase, y = get_line_data(reports.plot_folded(search_period(X, Y), X, Y, ax=ax), "cycle")
    assert y == pytest.approx(3 * np.sin(2 * np.pi * phase), abs=0.15)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ax: reports.plot_fit(Coin().fit([1]), X, Y, ax=ax), "Regression's posterior"),
        (lambda ax: reports.plot_residuals(Coin().fit([1]), [1], ax=ax), "a Normal mean"),
        (lambda ax: reports.plot_envelope(LINE, ax=ax), "must have a Fourier basis"),
        (
            lambda ax: reports.plot_components(SEASONAL, X, Y, only="z", ax=ax),
            "only must be one of",
        ),
        (lambda ax: reports.plot_effect(LINE, X, Y, predictor="z", ax=ax), "predictor must be"),
        (lambda ax: reports.plot_forest(LINE, ["z"], ax=ax), "names must be parameters"),
    ],
)
def test_plot_unsupported_posterior_raises(call, message, ax):
    with pytest.raises(InputError, match=message):
        call(ax)


def test_format_uses_uncertainty_digits_and_natural_units():
    assert format_rounded(1_000_000.12345, 0.012) == "1,000,000.123"
    assert format_rounded(-0.00004, 0.5) == "0.00"
    assert format_rounded(-1.23456e-9, 2e-11) == "−1.235e−09"
    assert [format_duration(days) for days in (365.25, 7, 0.25)] == [
        "1 year",
        "7 days",
        "6 hours",
    ]
