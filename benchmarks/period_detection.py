"""The false-alarm rate and the power of `search_period`, by simulation.

Usage: period_detection.py [RUN_COUNT]. A series with no cycle may be significant in 1% of the
runs. Exits with 1 if a count lies above the 99% binomial interval of that rate.
"""

import sys

import numpy as np
from bayestwin.analytic import search_period
from scipy import signal, stats

ROW_COUNTS = 24, 48, 120, 600


def simulate_white_noise(rng, n):
    return rng.normal(size=n)


def simulate_ar1(rng, n):
    return signal.lfilter([1], [1, -rng.uniform(0.2, 0.95)], rng.normal(size=n + 100))[100:]


def simulate_random_walk(rng, n):
    return rng.normal(size=n).cumsum()


def draw_break(rng, n):
    """Return the distance past a random row, and a size of 1 to 30 noise sds."""
    return np.arange(n) - rng.uniform(0.15, 0.85) * n, 30 ** rng.random()


def simulate_step(rng, n):
    distance, size = draw_break(rng, n)
    return size * (distance > 0) + rng.normal(size=n)


def simulate_kink(rng, n):
    distance, size = draw_break(rng, n)
    return 4 * size * np.maximum(distance, 0) / n + rng.normal(size=n)


BACKGROUNDS = {
    "white noise": simulate_white_noise,
    "AR(1)": simulate_ar1,
    "random walk": simulate_random_walk,
    "step": simulate_step,
    "kink": simulate_kink,
}


def simulate_sinusoid(rng, n):
    """Return a period of 4 to 12 rows, and a sinusoid whose squares sum to 50."""
    period = rng.uniform(4, min(12, n / 3))
    return period, 10 / np.sqrt(n) * np.sin(2 * np.pi * (np.arange(n) / period + rng.random()))


def simulate_slow_sinusoid(rng, n):
    """Return 3 to 5 cycles over the data, with an amplitude of 2 noise sds."""
    period = n / rng.uniform(3, 5)
    return period, 2 * np.sin(2 * np.pi * (np.arange(n) / period + rng.random()))


def simulate_pulse(rng, n):
    """Return a pulse of 8 noise sds in every twelfth row, or every sixth of 24."""
    period = min(12, n // 4)
    return period, 8.0 * (np.arange(n) % period == rng.integers(period))


CYCLES = {
    "sinusoid in white noise": (simulate_sinusoid, simulate_white_noise, 1),
    "sinusoid on AR(1)": (simulate_sinusoid, simulate_ar1, 2),
    "sinusoid on a random walk": (simulate_sinusoid, simulate_random_walk, 2),
    "3 to 5 cycles in white noise": (simulate_slow_sinusoid, simulate_white_noise, 1),
    "pulse in white noise": (simulate_pulse, simulate_white_noise, 1),
    "pulse on a random walk": (simulate_pulse, simulate_random_walk, 1),
}


def count_false_alarms(simulate, n, run_count):
    rng = np.random.default_rng(n)
    return sum(search_period(np.arange(n), simulate(rng, n)).significant for _ in range(run_count))


def count_detections(case, n, run_count):
    """Count the runs that are significant, with a period within half a cycle over the data."""
    (simulate_cycle, simulate_background, scale), rng, count = case, np.random.default_rng(n), 0
    for _ in range(run_count):
        period, cycle = simulate_cycle(rng, n)
        search = search_period(np.arange(n), scale * cycle + simulate_background(rng, n))
        count += search.significant and abs(n / search.period - n / period) < 0.5
    return count


def print_rates(title, cases, count_runs, run_count):
    """Print one row of rates per case, and return the largest count."""
    print(f"{f'{title}, {run_count:,} runs':32}" + "".join(f"{n:>5} rows" for n in ROW_COUNTS))
    max_count = 0
    for name, case in cases.items():
        counts = [count_runs(case, n, run_count) for n in ROW_COUNTS]
        print(f"{name:32}" + "".join(f"{count / run_count:10.1%}" for count in counts), flush=True)
        max_count = max(max_count, *counts)
    return max_count


def main(run_count=1000):
    max_count = print_rates("False alarms", BACKGROUNDS, count_false_alarms, run_count)
    print_rates("Power", CYCLES, count_detections, run_count // 5)
    return int(max_count > stats.binom.ppf(0.995, run_count, 0.01))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
