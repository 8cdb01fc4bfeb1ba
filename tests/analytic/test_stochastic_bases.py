"""The stochastic and seasonal bases, against the covariance functions that they approximate."""

import numpy as np
import pandas as pd
import pytest
from bayestwin.analytic import (
    CalendarFourier,
    DampedSlope,
    InputError,
    RandomWalk,
    Regression,
    SeasonalDrift,
    SmoothCurve,
)
from bayestwin.analytic.inputs.dates import to_days_since_1970

OUTSIDE = np.array([-30, 9, 20.3, 21.7, 26, 40, 1e4])


def compute_covariance(basis, x):
    columns = basis.columns(x)
    columns = columns * basis.prior_sds(columns.shape[1])
    return columns @ columns.T


def compute_variance(basis, x):
    return compute_covariance(basis, x).diagonal() + basis.compute_extra_variance(x)


def compute_integrated_ou_variance(u, damping):
    """Return the variance of the integral, over a length u, of a process of variance 1."""
    return 2 * (damping * np.abs(u) + np.expm1(-damping * np.abs(u))) / damping**2


def test_random_walk_covariance_at_knots_is_brownian():
    x = np.arange(10.0, 22)
    expected = 9 * (np.minimum.outer(x, x) - 10) / 10
    assert compute_covariance(RandomWalk(10, 20, 10, tau0=3), x) == pytest.approx(expected)


def test_random_walk_variance_grows_linearly_outside_range():
    variance = compute_variance(RandomWalk(10, 20, 10), OUTSIDE)
    assert variance == pytest.approx(np.abs(OUTSIDE - 10) / 10)


@pytest.mark.parametrize("damping", [0.5, 5])
def test_damped_slope_matches_integrated_ornstein_uhlenbeck(damping):
    basis, u = DampedSlope(10, 20, 200, damping=damping), np.linspace(0.1, 1, 7)
    halves = compute_integrated_ou_variance(u, damping) / 2
    expected = (
        halves + halves[:, None] - compute_integrated_ou_variance(u - u[:, None], damping) / 2
    )
    assert compute_covariance(basis, 10 + 10 * u) == pytest.approx(expected, rel=1e-3)
    expected = compute_integrated_ou_variance((OUTSIDE - 10) / 10, damping)
    assert compute_variance(basis, OUTSIDE) == pytest.approx(expected, rel=1e-3)


def test_seasonal_drift_covariance_is_season_times_walk():
    basis, x = SeasonalDrift(2, 3.5, 10, 20, 5), np.arange(10.0, 21, 2)
    angle = 2 * np.pi * (x - x[:, None]) / 3.5
    expected = (np.cos(angle) + np.cos(2 * angle) / 2) * (np.minimum.outer(x, x) - 10) / 10
    assert compute_covariance(basis, x) == pytest.approx(expected)
    assert compute_variance(basis, OUTSIDE) == pytest.approx(1.5 * np.abs(OUTSIDE - 10) / 10)


@pytest.mark.parametrize(("frequency", "offset"), [("MS", 0), ("ME", -1)])
def test_calendar_fourier_months_have_equally_spaced_phases(frequency, offset):
    months = pd.date_range("1895-01-01", periods=240, freq=frequency)
    columns = CalendarFourier(1, "1y", offset=offset).columns(to_days_since_1970(months))
    angle = 2 * np.pi * (months.month.to_numpy() - 1 - offset) / 12
    assert columns == pytest.approx(np.column_stack([np.sin(angle), np.cos(angle)]), abs=1e-9)


def test_calendar_fourier_plain_numbers_raise():
    with pytest.raises(InputError, match="needs dates as x"):
        Regression(CalendarFourier(1, 365.25), sigma=1).fit([1, 2, 3, 4], [1, 3, 2, 4])


def test_smooth_curve_approximates_rbf_kernel_and_does_not_repeat():
    basis = SmoothCurve(60, 30, 1, decay=0, cutoff=20, origin=5)
    x = np.array([0, 0.2, 0.5, 1, 30])
    covariance = compute_covariance(basis, x)[0] + 0.5  # the constant harmonic is omitted
    expected = np.exp(-((x / (30 / np.pi / 20)) ** 2) / 2)
    assert covariance / covariance[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((2, 1, 5), "start must be less than end"),
        ((0, 1, 0), "count must be"),
        ((0, 1, 5, np.inf), "tau0 must be one finite number"),
        ((0, 1, 5, 1, 0), "damping must be positive"),
    ],
)
def test_damped_slope_invalid_setting_raises(arguments, message):
    with pytest.raises(InputError, match=message):
        DampedSlope(*arguments)
