"""The period search on published series, and on curves whose period is known."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from astropy.timeseries import LombScargle
from bayestwin.analytic import InputError, find_period, search_period
from bayestwin.analytic.spectra.background import _Cells, _compute_deviance
from scipy import optimize, signal, stats

PERIOD = 7.31
# NIST Statistical Reference Datasets: monthly pressure differences, Easter Island less Darwin.
ENSO = """
12.9 11.3 10.6 11.2 10.9 7.5 7.7 11.7 12.9 14.3 10.9 13.7 17.1 14 15.3 8.5 5.7 5.5 7.6 8.6 7.3 7.6
12.7 11 12.7 12.9 13 10.9 10.4 10.2 8 10.9 13.6 10.5 9.2 12.4 12.7 13.3 10.1 7.8 4.8 3 2.5 6.3 9.7
11.6 8.6 12.4 10.5 13.3 10.4 8.1 3.7 10.7 5.1 10.4 10.9 11.7 11.4 13.7 14.1 14 12.5 6.3 9.6 11.7 5
10.8 12.7 10.8 11.8 12.6 15.7 12.6 14.8 7.8 7.1 11.2 8.1 6.4 5.2 12 10.2 12.7 10.2 14.7 12.2 7.1
5.7 6.7 3.9 8.5 8.3 10.8 16.7 12.6 12.5 12.5 9.8 7.2 4.1 10.6 10.1 10.1 11.9 13.6 16.3 17.6 15.5 16
15.2 11.2 14.3 14.5 8.5 12 12.7 11.3 14.5 15.1 10.4 11.5 13.4 7.5 0.6 0.3 5.5 5 4.6 8.2 9.9 9.2
12.5 10.9 9.9 8.9 7.6 9.5 8.4 10.7 13.6 13.7 13.7 16.5 16.8 17.1 15.4 9.5 6.1 10.1 9.3 5.3 11.2
16.6 15.6 12 11.5 8.6 13.8 8.7 8.6 8.6 8.7 12.8 13.2 14 13.4 14.8
"""


def compute_sinusoid(x, period=PERIOD):
    return np.sin(2 * np.pi * x / period + 1)


def compute_dips(x, second, period=PERIOD, width=0.05):
    """A dip of depth 1, and half a period later one of depth `second`."""
    first, other = (((x / period - at + 0.5) % 1 - 0.5) / width for at in (0, 0.5))
    return -np.exp(-(first**2) / 2) - second * np.exp(-(other**2) / 2)


def draw_uneven_noise(n=400, sd=0.1, seed=0):
    rng = np.random.default_rng(seed)
    return rng.uniform(0, 200, n), rng.normal(0, sd, n)


def has_note(search, text):
    return any(text in note for note in search.notes)


@pytest.mark.parametrize("bounds", [("1h", timedelta(days=1)), (None, None)])
@pytest.mark.parametrize("weighted", [False, True])
def test_find_period_variable_star_matches_published_value(reference_data, bounds, weighted):
    star = pd.read_csv(reference_data / "series" / "LINEAR_11375941.csv")
    days = find_period(star.t, star.mag, *bounds, star.magerr**-2 if weighted else None)
    assert 24 * days == pytest.approx(2.58014, abs=0.0002)


def test_search_period_co2_finds_year_and_trend(shipped_data):
    co2 = pd.read_csv(shipped_data / "co2.csv", parse_dates=["date"]).dropna()
    search = search_period(co2.date, co2.co2)
    assert search.significant and search.period == pytest.approx(365.25, abs=0.5)
    assert search.peaks[1].period == pytest.approx(365.25 / 2, abs=0.5)
    assert np.std(co2.co2 - search.trend(co2.date)) < 2.5 < np.std(co2.co2)


@pytest.mark.parametrize("rows", [slice(None), slice(200), slice(50, None), slice(100, None)])
def test_find_period_sunspots_is_near_eleven_years(shipped_data, rows):
    spots = pd.read_csv(shipped_data / "sunspots.csv")[rows]
    assert 10 < find_period(spots.year, spots.sunspots) < 12


def test_search_period_single_transient_is_not_significant(reference_data):
    crash = pd.read_csv(reference_data / "series" / "mcycle.csv")
    search = search_period(crash.times, crash.accel)
    assert not search.significant and has_note(search, "wanders")


def test_find_period_with_weights_matches_curve_fit():
    x, noise = draw_uneven_noise(sd=1)
    error = np.linspace(0.05, 2, len(x))
    y = compute_sinusoid(x) + noise * error

    def compute_curve(x, period, c, a, b):
        return c + a * np.sin(2 * np.pi * x / period) + b * np.cos(2 * np.pi * x / period)

    best, cov = optimize.curve_fit(compute_curve, x, y, [PERIOD, 0, 0.5, 0.8], sigma=error)
    expected = pytest.approx(best[0], abs=cov[0, 0] ** 0.5 / 20)
    assert find_period(x, y, weights=error**-2) == expected
    assert find_period(x, y) != expected


@pytest.mark.parametrize("period", [2.2, PERIOD, 10, 63])
def test_search_period_exact_sinusoid_has_exact_period_and_no_notes(period):
    x = np.arange(120)
    search = search_period(x, compute_sinusoid(x, period))
    assert search.period == pytest.approx(period, rel=1e-6)
    assert search.notes == () and not search.trend(x).any()


def test_find_period_noisy_sinusoid_is_not_multiplied():
    for seed in range(30):
        x, noise = draw_uneven_noise(100, sd=0.6, seed=seed)
        assert find_period(x, compute_sinusoid(x) + noise, shortest=1) == pytest.approx(
            PERIOD, rel=0.02
        )


def test_search_period_power_matches_astropy():
    x, noise = draw_uneven_noise(sd=3)
    y = compute_sinusoid(x) + noise
    search = search_period(x, y, 0.01, 1e4)  # wide enough to take several bands
    reference = LombScargle(x, y)
    subset = slice(20, None, 97)
    assert search.power[subset] == pytest.approx(
        reference.power(search.frequency[subset], method="cython"), abs=1e-4
    )
    top = reference.power(1 / search.period)
    assert search.peaks[0].power == pytest.approx(top, rel=0.01)


def test_search_period_white_noise_false_alarm_is_near_twice_baluev_bound():
    x, noise = draw_uneven_noise(sd=3)
    y = compute_sinusoid(x) + noise
    search, reference = search_period(x, y, 0.01, 1e4), LombScargle(x, y)
    top = reference.power(1 / search.period)
    expected = reference.false_alarm_probability(top, method="baluev", maximum_frequency=100)
    # A lone sinusoid has half of the level, and the line and the background cost 3 rows.
    assert 1e-9 < expected < 0.1 and 2 < search.false_alarm / expected < 3


@pytest.mark.parametrize("background", [(0, 1, 0), (0, 3, 2), (0, 300, 0.1), (1, 3, 0.3)])
def test_background_deviance_matches_dense_restricted_likelihood(background):
    rng, n, (integration_count, time, q) = np.random.default_rng(0), 30, background
    x, z, w = np.cumsum(rng.uniform(0.3, 2, n)), rng.normal(size=n), rng.uniform(1, 3, n)
    x *= (n - 1) / np.ptp(x)
    points = (x[1:] + x[:-1]) / 2 if integration_count else x
    covariance = q * time / 2 * np.exp(-np.abs(points[:, None] - points) / time)
    if integration_count:  # the sum of slope × step
        summation = np.tri(n, n - 1, -1) * np.diff(x)
        covariance = summation @ covariance @ summation.T
    precision = np.linalg.inv(covariance + np.diag(w.mean() / w))
    line = np.column_stack([np.ones(n), (x - x.mean()) / x.std()])
    expected = []
    for design in (line, np.column_stack([line, np.cos(np.pi * x / 3), np.sin(np.pi * x / 3)])):
        residuals = z - design @ np.linalg.solve(
            design.T @ precision @ design, design.T @ precision @ z
        )
        log_det = np.linalg.slogdet(line.T @ precision @ line / n)[1]
        log_det -= np.linalg.slogdet(precision)[1]
        expected.append((n - 2) * np.log(residuals @ precision @ residuals / n) + log_det)
    deviance, _ = _compute_deviance(_Cells(x, z, w), np.array([1 / 6]), np.array([background]))
    assert deviance[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "trend", [lambda x: x / 2, lambda x: np.exp(x / 40), lambda x: 20 * np.tanh(x / 40 - 2)]
)
def test_search_period_large_trend_is_removed(trend):
    x, noise = draw_uneven_noise()
    search = search_period(x, trend(x) + compute_sinusoid(x) + noise)
    assert search.significant and search.period == pytest.approx(PERIOD, rel=1e-3)
    assert np.std(search.trend(x) - trend(x)) < 0.02 * np.std(trend(x))
    assert has_note(search, "trend")


def test_find_period_weak_cycle_on_random_walk_is_found():
    x = np.arange(3000)
    walk = np.random.default_rng(0).normal(size=3000).cumsum()
    assert find_period(x, walk + compute_sinusoid(x)) == pytest.approx(PERIOD, rel=1e-3)
    assert not search_period(x, walk).significant


@pytest.mark.parametrize("sign", [1, -1])  # in magnitudes, a dip points up
@pytest.mark.parametrize(("second", "width"), [(0.7, 0.05), (0.5, 0.08), (0.7, 0.015)])
def test_search_period_unequal_dips_double_the_period(sign, second, width):
    x, noise = draw_uneven_noise(1500, sd=0.05)
    search = search_period(x, sign * compute_dips(x, second, width=width) + noise)
    assert search.period == pytest.approx(PERIOD, rel=1e-3)
    assert search.peaks[0].period < 0.51 * PERIOD and has_note(search, "doubled")


def test_find_period_unequal_dips_with_odd_step_count_are_detected():
    x, noise = np.arange(400), draw_uneven_noise(sd=0.03)[1]
    assert find_period(x, compute_dips(x, 0.6, period=25) + noise) == pytest.approx(25, rel=1e-3)


@pytest.mark.parametrize(("second", "is_noted"), [(0.88, True), (1, False)])
def test_search_period_nearly_equal_dips_are_only_noted(second, is_noted):
    x, noise = draw_uneven_noise(1500, sd=0.05)
    search = search_period(x, compute_dips(x, second) + noise)
    assert search.period == pytest.approx(PERIOD / 2, rel=1e-3)
    assert has_note(search, "weak sign") == is_noted


def test_search_period_doubling_stays_in_range():
    x, noise = draw_uneven_noise()
    search = search_period(x, compute_dips(x, 0.6) + noise / 3, longest=5)
    assert search.period == pytest.approx(PERIOD / 2, rel=1e-3) and has_note(
        search, "beyond the range"
    )


def test_find_period_narrow_pulse_returns_fundamental():
    for seed in range(8):  # its first several harmonics are about equally high
        x, noise = draw_uneven_noise(1000, seed=seed)
        y = compute_dips(x, 0, width=0.015) + noise
        assert find_period(x, y, shortest=0.5) == pytest.approx(PERIOD, rel=1e-3)


def test_search_period_prefers_longest_alias_only_on_a_tie():
    x, noise = np.arange(400.0), draw_uneven_noise()[1]
    short = 1 / (1 + 1 / PERIOD)
    search = search_period(x, compute_sinusoid(x, short) + noise, shortest=0.02)
    assert search.period == pytest.approx(PERIOD, rel=1e-3) and has_note(search, "Aliases")
    x += draw_uneven_noise(sd=0.03, seed=1)[1]
    assert find_period(x, compute_sinusoid(x, short) + noise, shortest=0.2) == pytest.approx(
        short, rel=1e-3
    )


@pytest.mark.slow
def test_search_period_uneven_white_noise_keeps_false_alarm_rate():
    alarms = sum(
        search_period(*draw_uneven_noise(60, seed=seed)).significant for seed in range(300)
    )
    assert alarms <= stats.binom.ppf(0.999, 300, 0.01)


@pytest.mark.parametrize(
    "add_background",
    [
        lambda x, noise: signal.lfilter([1], [1, -0.6], noise),
        lambda x, noise: noise.cumsum(),
        lambda x, noise: 10 * (x >= 15) + noise,
        lambda x, noise: 2 * np.abs(x - 12) + noise,
    ],
    ids=["ar1", "random_walk", "step", "kink"],
)
def test_search_period_short_series_without_cycle_keeps_false_alarm_rate(add_background):
    x, noises = np.arange(30), np.random.default_rng(0).normal(size=(80, 30))
    count = sum(search_period(x, add_background(x, noise)).significant for noise in noises)
    assert count <= stats.binom.ppf(0.99, 80, 0.01)


@pytest.mark.parametrize("row_count", [60, 600, 20_000])
def test_search_period_step_is_not_significant(row_count):
    x = np.arange(row_count)
    y = np.random.default_rng(0).normal(np.where(x < row_count / 2, 5, 15), 0.5)
    assert not search_period(x, y).significant


@pytest.mark.parametrize("strongest", [2, 3, 4, 5])
def test_find_period_dominant_harmonic_returns_fundamental(strongest):
    months = pd.date_range("2015-01-01", periods=96, freq="MS")
    angle, rng = np.pi * months.month.to_numpy() / 6, np.random.default_rng(0)
    y = np.arange(96) / 5 + np.sin(angle) + 3 * np.sin(strongest * angle + 1)
    assert find_period(months, rng.normal(y, 0.5)) == pytest.approx(365.25, rel=0.005)


def test_search_period_near_duplicate_x_do_not_extend_range():
    rng = np.random.default_rng(0)
    for jitter in rng.normal(0, 1e-4, (5, 60)):
        x = np.add.outer(np.arange(60) + jitter, [0, 1 / 1440]).ravel()
        search = search_period(x, rng.normal(compute_sinusoid(x), 0.5))
        assert search.frequency.max() == pytest.approx(0.5, rel=0.01)
        assert search.significant and search.period == pytest.approx(PERIOD, rel=0.02)


def test_find_period_distant_campaigns_keep_their_short_steps():
    x = np.append(np.arange(60), 1e5 + np.arange(60))
    y = np.random.default_rng(0).normal(compute_sinusoid(x), 0.2)
    assert find_period(x, y) == pytest.approx(PERIOD, rel=0.02)


def test_search_period_enso_finds_year_without_contradiction():
    pressure = np.array(ENSO.split(), dtype=float)
    search = search_period(np.arange(1, 169), pressure)
    assert search.significant and search.period == pytest.approx(12, abs=0.1)
    assert not has_note(search, "wanders")


@pytest.mark.parametrize("years", [3, 4, 5])
def test_find_period_few_annual_pulses_returns_year(years):
    rng = np.random.default_rng(0)
    months = pd.date_range("2020-01-01", periods=12 * years, freq="MS")
    plain, peaks = np.arange(len(months)) + rng.normal(0, 3, len(months)), 40 * (months.month == 12)
    assert find_period(months, plain + peaks) == pytest.approx(365.25, rel=0.005)
    assert not search_period(months, plain + rng.permutation(peaks)).significant


def test_find_period_weekly_pattern_is_not_aliased():
    rng = np.random.default_rng(0)
    weekdays = pd.bdate_range("2023-01-02", periods=300)
    y = np.array([20, 0, 0, 5, -15])[weekdays.day_of_week] + rng.normal(0, 2, 300)
    assert find_period(weekdays, y) == pytest.approx(7, rel=0.005)
    days = np.arange(84)
    for noise in rng.normal(size=(30, 84)):
        assert find_period(days, 60 * (days % 7 == 3) + noise) == pytest.approx(7, rel=0.005)


def test_find_period_noise_or_trend_raises():
    x, noise = draw_uneven_noise()
    for y in (noise, 2 * x + 1):
        assert repr(search_period(x, y)).startswith("No significant period")
        with pytest.raises(InputError, match=r"no significant period.*search_period"):
            find_period(x, y)


def test_find_period_is_invariant_to_units_origins_and_zero_weights():
    x, noise = draw_uneven_noise()
    y = compute_dips(x, 0.6) + noise + x / 100
    moved = np.r_[1.7e9 + 3600 * x, 0], np.r_[1e-20 * y, 5]
    period = find_period(*moved, weights=np.r_[np.full(len(x), 1e9), 0])
    assert period / 3600 == pytest.approx(find_period(x, y), rel=1e-8)


@pytest.mark.parametrize(
    ("y", "bounds", "message"),
    [
        (np.full(50, 0.1), (), "y must vary.*every y is 0.1"),
        (np.arange(4), (), "at least 5 rows"),
        (np.arange(50), (9, 3), "range of periods is empty: 9 to 3"),
        (np.arange(50), (40,), "empty: 40 to .*span of x"),
        (np.arange(50), (0,), "shortest must be positive"),
        (np.arange(50), (2, "soon"), "longest must be a number or a duration"),
        (np.arange(50), (1e-9,), "shortest must be at least.*1e-09.*raise shortest"),
    ],
)
def test_search_period_invalid_input_raises(y, bounds, message):
    with pytest.raises(InputError, match=message):
        search_period(np.arange(len(y)), y, *bounds)
