"""--predict and --ahead use the file's decimal mark, time zone and calendar."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli.helpers import FIT_ONLY, get_parameter_values

pytestmark = pytest.mark.usefixtures("table")


def write_series(x, y=None, suffix="csv"):
    """Write x and y, by default the row index, and return the start of a command."""
    frame = pd.DataFrame({"x": x, "y": np.arange(len(x)) if y is None else y})
    getattr(frame, f"to_{suffix}")(f"series.{suffix}", index=False)
    return f"regress series.{suffix} --x x --y y --no-sample --no-report"


def get_predictions(record, key):
    return [row[key] for row in record["predictions"]]


@pytest.mark.parametrize("text", ["2009,2010", "100,200", "1,5"])
def test_predict_comma_with_decimal_points_raises(run_failing, text):
    line = write_series([0.5, 1.5, 2.5, 3.5])
    assert "separate points with spaces" in run_failing(f"{line} --linear --predict {text}")


def test_predict_comma_with_decimal_commas_is_one_point(run_json):
    Path("comma.csv").write_text("x;y\n0,5;1\n1,5;3\n2,5;5\n")
    record = run_json("regress comma.csv --x x --y y --linear --sigma 1 --predict 3,5", *FIT_ONLY)
    assert get_predictions(record, "mean") == pytest.approx([7])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("zone", "offset"), [("America/New_York", "-05:00"), ("Asia/Kolkata", "+05:30")]
)
def test_predict_time_without_offset_uses_offset_of_file(run_json, suffix, zone, offset):
    line = write_series(pd.date_range("2024-01-24", periods=24, freq="h", tz=zone), suffix=suffix)
    in_utc = pd.Timestamp("2024-01-25T06:00", tz=zone).tz_convert("UTC").isoformat()
    record = run_json(f"{line} --linear --sigma 1 --predict 2024-01-25T06:00 {in_utc}")
    assert get_predictions(record, "mean") == pytest.approx([30, 30])
    assert get_predictions(record, "x") == [f"2024-01-25T06:00:00{offset}"] * 2


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_local_time_fits_cycle_across_daylight_saving(run_json, suffix):
    times = pd.date_range("2024-03-01", "2024-04-30", freq="h", tz="Europe/Berlin")
    noise = np.random.default_rng(0).normal(0, 0.1, len(times))
    line = write_series(times, 10 * np.sin(2 * np.pi * times.hour / 24) + noise, suffix)
    line += " --fourier 1 --period 1d --tau0 inf --predict 2024-05-02T06:00"
    in_utc, local = run_json(line), run_json(line, "--local-time")
    assert get_parameter_values(in_utc, "mean")[-1] > 0.8
    assert any("--local-time" in note for note in in_utc["notes"])
    assert get_parameter_values(local, "mean")[-1] == pytest.approx(0.1, abs=0.01)
    assert get_predictions(local, "mean") == pytest.approx([10], abs=0.02)
    assert local["notes"][0] == "Cycles in the model: 1 day."


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("zone", "frequency", "span", "count"),
    [
        ("Europe/Berlin", "MS", "3mo", 3),
        ("America/New_York", "ME", "1y", 12),
        ("Australia/Sydney", "QS", "1y", 4),
        ("Europe/Berlin", "W", "52w", 52),
    ],
)
def test_ahead_continues_local_calendar(run_json, suffix, zone, frequency, span, count):
    grid = pd.date_range("2022-01-01", periods=24 + count, freq=frequency, tz=zone)
    record = run_json(
        write_series(grid[:24], suffix=suffix) + f" --linear --sigma 1 --ahead {span}"
    )
    assert get_predictions(record, "x") == grid[24:].strftime("%Y-%m-%d").tolist()


def test_ahead_hourly_grid_crosses_daylight_saving_in_named_zone(run_json):
    grid = pd.date_range("2024-10-26", periods=48, freq="h", tz="Europe/Berlin")
    record = run_json(write_series(grid[:24], suffix="parquet") + " --linear --sigma 1 --ahead 1d")
    assert get_predictions(record, "x") == [time.isoformat() for time in grid[24:]]


@pytest.mark.parametrize(
    ("frequency", "options", "advice"),
    [
        ("MS", "--linear --ahead 24", "24mo"),
        ("MS", "--linear --ahead 36", "36mo"),
        ("YS", "--linear --ahead 5", "5y"),
        ("MS", "--fourier 2 --period 12", "12mo"),
    ],
)
def test_bare_number_under_two_steps_asks_for_unit(run_failing, frequency, options, advice):
    line = write_series(pd.date_range("2000-01-01", periods=36, freq=frequency))
    assert advice in run_failing(f"{line} {options}")


def test_durations_as_x_are_in_days(run_json):
    hours = np.arange(240)
    y = np.sin(2 * np.pi * hours / 12) + np.random.default_rng(0).normal(0, 0.1, 240)
    line = write_series(pd.to_timedelta(hours, unit="h"), y, "parquet")
    record = run_json("spectrum series.parquet --x x --y y --no-report")
    assert record["period"] == pytest.approx(0.5, abs=0.001)
    record = run_json(f"{line} --fourier 1 --period 12h --tau0 inf --predict 243h")
    assert get_predictions(record, "mean") == pytest.approx([1], abs=0.03)
