"""A forecast continues the data's own grid."""

import numpy as np
import pandas as pd
import pytest
from bayestwin.analytic import InputError
from bayestwin.cli.forecast_grid import extend_grid
from bayestwin.cli.readers.records import TableColumn

ROW_INDICES = [9, 0, 1, 2, 5, 6, 6, 8]  # out of order, with gaps and a repeat


def extend_values(x, span):
    return extend_grid(TableColumn("x", x), span).values


@pytest.mark.parametrize(
    ("start", "frequency", "days", "count"),
    [
        ("2024-01-01", "D", 7, 7),
        ("2024-01-01 09:30", "D", 7, 7),
        ("2024-01-01", "D", 168, 168),
        ("2024-01-01", "D", 0.1, 1),
        ("2024-01-01", "W", 20, 2),
        ("2024-01-01", "28D", 365.25, 13),
        ("2024-01-01", "5min", 1, 288),
        ("2023-01-01", "MS", 365.25, 12),
        ("2023-01-01", "MS", 90, 3),
        ("2023-01-01", "ME", 365.25, 12),
        ("2023-01-15", pd.DateOffset(months=1), 365.25, 12),
        ("2023-01-01", "QS", 730.5, 8),
        ("2023-01-01", "QE", 730.5, 8),
        ("2001-01-01", "YS", 1826.25, 5),
        ("2001-01-01", "YE", 1826.25, 5),
        ("2001-01-01", "YE-FEB", 1826.25, 5),
    ],
)
def test_extend_grid_dates_with_gaps_stay_on_grid(start, frequency, days, count):
    grid = pd.date_range(start, periods=10 + count, freq=frequency, unit="us").to_numpy()
    assert extend_values(grid[ROW_INDICES], days).tolist() == grid[10:].tolist()


@pytest.mark.parametrize(
    ("x", "span", "expected"),
    [
        ([2020, 2021, 2024, 2025], 3, [2026, 2027, 2028]),
        ([2000, 2005, 2010], 1, [2015]),
        ([-0.4, -0.3, -0.2], 0.5, [-0.1, 0, 0.1, 0.2, 0.3]),
        ([0, 1, 2.5, 4], 48, range(6, 53, 2)),
        ([0, 1, 7, 12, 30, 52], 48, range(54, 101, 2)),
        ([4], 48, range(6, 53, 2)),
        ([-2, -1, 0], 29_999, range(2, 30_000, 3)),
    ],
)
def test_extend_grid_numbers_continue_step(x, span, expected):
    assert extend_values(np.array(x, float), span).tolist() == list(expected)


def test_extend_grid_rounded_decimal_years_give_months():
    months = 2020 + np.arange(72) / 12
    assert extend_values(months[:60].round(3), 1) == pytest.approx(months[60:], rel=0, abs=1e-3)


def test_extend_grid_daylight_saving_in_utc_keeps_daily_step():
    days = pd.date_range("2024-03-25", periods=17, tz="Europe/Paris", unit="us").tz_convert(None)
    assert list(extend_values(days[:10].to_numpy(), 7)) == list(days[10:])


def test_extend_grid_irregular_days_give_whole_days():
    x = np.array(["2024-01-01", "2024-01-03", "2024-01-08", "2024-01-11"], "datetime64[us]")
    assert list(extend_values(x, 3)) == list(pd.date_range("2024-01-12", "2024-01-14"))
    with pytest.raises(InputError, match="at most 10,000 years"):
        extend_values(x, 1e30)


@pytest.mark.parametrize(
    ("frequency", "days", "count"),
    [
        ("B", 14, 10),
        (pd.offsets.CustomBusinessDay(weekmask="Sun Mon Tue Wed Thu"), 14, 10),
        (pd.offsets.CustomBusinessDay(weekmask="Mon Wed Fri"), 14, 6),
        ("bh", 7, 40),
        ("BMS", 365.25, 12),
        ("BME", 365.25, 12),
        ("BQE", 365.25, 4),
        ("WOM-3FRI", 365.25, 12),
        ("LWOM-SUN", 365.25, 12),
        ("SMS", 365.25, 24),
        ("SME", 365.25, 24),
        ("2W", 28, 2),
    ],
    ids=str,
)
def test_extend_grid_matches_pandas_calendar(frequency, days, count):
    grid = pd.date_range("2023-01-02", periods=130 + count, freq=frequency, unit="us").to_numpy()
    assert extend_values(grid[:130], days).tolist() == grid[130:].tolist()


def test_extend_grid_day_30_is_clipped_in_february():
    grid = np.array(
        [pd.Timestamp("2023-01-30") + pd.DateOffset(months=k) for k in range(16)], "M8[us]"
    )
    assert extend_values(grid[:10], 183).tolist() == grid[10:].tolist()
