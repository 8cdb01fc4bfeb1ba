"""Wall time of two whole commands, against a process that does the least comparable work.

    python benchmarks/commands.py

Each time is the median of 5 alternating runs, after one warm-up run. The ratio is the baseline's
time over the command's.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

COMMAND = Path(sys.executable).with_name("bayestwin")
SUNSPOTS = Path(__file__).parent.parent / "data/sunspots.csv"
ROW_COUNT, RUN_COUNT = 5_000_000, 5


def write_large_table(path):
    """Write a trend, a cycle and noise of sd 1."""
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, 100, ROW_COUNT))
    y = 0.1 * x + np.sin(2 * np.pi * x / 7) + rng.normal(size=ROW_COUNT)
    pa.csv.write_csv(pa.table({"x": x, "y": y}), path, pa.csv.WriteOptions(quoting_header="none"))


def time_process(arguments, directory):
    start = time.perf_counter()
    output = subprocess.check_output(arguments, cwd=directory)
    return time.perf_counter() - start, output


def compare_processes(name, arguments, baseline_code, target_ratio, directory):
    """Print one row, and return the command's JSON output."""
    command_times, baseline_times = [], []
    for _ in range(1 + RUN_COUNT):
        seconds, output = time_process([COMMAND, *arguments, "--json"], directory)
        command_times.append(seconds)
        baseline_times.append(time_process([sys.executable, "-c", baseline_code], directory)[0])
    command, baseline = (statistics.median(times[1:]) for times in (command_times, baseline_times))
    ratio = baseline / command
    print(f"{name:62}{command:8.2f} s{baseline:8.2f} s{ratio:8.2f}{target_ratio:8.2f}", flush=True)
    return json.loads(output)


def run_benchmarks(directory):
    print(f"{'':62}{'command':>10}{'baseline':>10}{'ratio':>8}{'target':>8}")
    write_large_table(directory / "large.csv")
    for model_options in ["--linear"], []:
        options = ["--x", "x", "--y", "y", *model_options, "--no-sample", "--no-report"]
        record = compare_processes(
            f"{' '.join(['regress', *model_options])} on 5 million rows; pandas.read_csv",
            ["regress", "large.csv", *options],
            "import pandas; pandas.read_csv('large.csv')",
            0.5,
            directory,
        )
        assert record["n"] == ROW_COUNT
    assert abs(record["parameters"][-1]["mean"] - 1) < 0.01  # the noise sd

    record = compare_processes(
        "regress on sunspots, sampled and reported; imports alone",
        ["regress", SUNSPOTS, "--x", "year", "--y", "sunspots"],
        "import pymc, nutpie, arviz, matplotlib.pyplot",
        0.4,
        directory,
    )
    assert record["verdict"]["status"] == "pass"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        run_benchmarks(Path(temporary_directory))
