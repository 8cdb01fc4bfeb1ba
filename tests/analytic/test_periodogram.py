"""The periodogram against SciPy, astropy and the regression that defines it."""

import numpy as np
import pytest
from astropy.timeseries import LombScargle
from bayestwin.analytic import Fourier, InputError, Regression, periodogram
from scipy import signal


@pytest.mark.parametrize(
    ("y", "frequency"), [([1, -1, 1, -1], 0.5), (np.cos(4 * np.pi * np.arange(5) / 5), 0.4)]
)
def test_periodogram_unit_sinusoid_has_unit_power(y, frequency):
    found = periodogram(range(len(y)), y)
    assert found.frequency[-1] == pytest.approx(frequency)
    assert found.power == pytest.approx([0, 1], abs=1e-12)


@pytest.mark.parametrize("n", [16, 101, 4000, 4001])  # summed directly, and by transform
def test_periodogram_even_grid_is_twice_scipy_below_nyquist(n):
    y = np.random.default_rng(n).normal(5, 2, n)
    frequency, expected = (v[1:] for v in signal.periodogram(y, fs=4, scaling="spectrum"))
    found = periodogram(1900 + np.arange(n) / 4, y)
    assert found.frequency == pytest.approx(frequency)
    assert found.power == pytest.approx(
        np.where(np.isclose(frequency, 2), 1, 2) * expected, rel=1e-6
    )
    assert found.power != pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("n", [30, 3000])
def test_periodogram_uneven_weighted_rows_matches_astropy(n):
    rng = np.random.default_rng(n)
    x, error = rng.uniform(0, 50, n), rng.uniform(0.1, 2, n)
    y = 3 + np.sin(2 * x) + rng.normal(0, error)
    frequency = rng.permutation(np.geomspace(0.005, 40, 60))
    expected = [np.sum(LombScargle(x, y, error).model_parameters(f)[1:] ** 2) for f in frequency]
    assert periodogram(x, y, error**-2, frequency=frequency).power == pytest.approx(expected, 1e-6)
    assert periodogram(x, y, frequency=frequency).power != pytest.approx(expected, 0.1)


def test_periodogram_even_grid_matches_joint_regression():
    x, y = np.arange(41) / 41, np.random.default_rng(0).normal(size=41)
    beta = Regression(Fourier(20, period=1), sigma=1).fit(x, y).mean
    assert periodogram(x, y).power == pytest.approx(beta[1::2] ** 2 + beta[2::2] ** 2)


def test_periodogram_split_band_matches_single_frequencies():
    rng = np.random.default_rng(0)
    x, y = rng.random((2, 3000))
    frequency = np.r_[1:31, 1e8 + np.arange(30)]
    singly = [periodogram(x, y, frequency=[f]).power[0] for f in frequency[::7]]
    assert periodogram(x, y, frequency=frequency).power[::7] == pytest.approx(singly, rel=1e-3)


def test_periodogram_is_zero_at_unidentifiable_frequency():
    assert periodogram(range(6), [1, 4, 2, 8, 5, 7], frequency=[1, 2]).power.tolist() == [0, 0]


def test_periodogram_dates_give_cycles_per_day():
    days = np.datetime64("2024-01-01", "s") + np.arange(70) * np.timedelta64(1, "D")
    found = periodogram(days, 3 * np.sin(2 * np.pi * np.arange(70) / 7))
    assert repr(found).splitlines()[2].split() == ["0.1429", "7", "9"]


@pytest.mark.parametrize(
    ("x", "kwargs", "message"),
    [
        ([2, 2, 2], {}, "x must vary.*every x is 2"),
        (np.eye(3), {}, r"one predictor.*\(3, 3\)"),
        ([1, 2, 3], {"weights": [0, 0, 1]}, "at least 2 rows.*got 1"),
        ([1, 2, 3], {"frequency": [1, -1]}, "frequency must be positive.*-1"),
    ],
)
def test_periodogram_invalid_input_raises(x, kwargs, message):
    with pytest.raises(InputError, match=message):
        periodogram(x, [1, 3, 2], **kwargs)
