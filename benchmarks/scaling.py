"""Time and peak memory of functions and commands, at a usual size and at ten times that size.

    python benchmarks/scaling.py [--cpu] [PATTERN]

PATTERN is a regular expression that selects rows by "work, dimension". `--cpu` measures CPU time
instead of wall time. A function's memory is what it allocates beyond its input. Tracing that takes
a second call, so it is omitted above one second. A command's memory is its peak resident set size.
"""

import argparse
import re
import shlex
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

from scaling_cases import COMMAND_CASES, FUNCTION_CASES

COMMAND = Path(sys.executable).with_name("bayestwin")
MAX_TRACED_SECONDS = 1
MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024
# A child inherits its parent's peak memory, so a small process launches the command.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""
HEADER = (
    "| Work | Dimension | Size | Seconds | Seconds at 10× | Growth | MB at 10× |\n"
    "|---|---|--:|--:|--:|--:|--:|"
)


def measure_function(case, use_cpu_time):
    """Return the seconds at both sizes, and the peak bytes at the larger size or None."""
    clock = time.process_time if use_cpu_time else time.perf_counter
    case.run(*case.generate_input(case.size))  # imports and compiles
    seconds = []
    for size in (case.size, 10 * case.size):
        arguments = case.generate_input(size)
        start = clock()
        case.run(*arguments)
        seconds.append(clock() - start)
    if seconds[1] > MAX_TRACED_SECONDS:
        return seconds, None
    tracemalloc.start()
    case.run(*arguments)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak_bytes


def measure_command(case, use_cpu_time):
    """Return the seconds at both sizes, and the peak bytes at the larger size."""
    seconds = []
    for size in (case.size, 10 * case.size):
        with tempfile.TemporaryDirectory() as directory:
            case.write_input(Path(directory), size)
            arguments = shlex.split(case.arguments.format(size=size))
            start = time.perf_counter()
            usage = subprocess.check_output(
                [sys.executable, "-c", LAUNCHER, COMMAND, *arguments], cwd=directory
            )
            wall_seconds = time.perf_counter() - start
        cpu_seconds, max_rss = map(float, usage.split())
        seconds.append(cpu_seconds if use_cpu_time else wall_seconds)
    return seconds, max_rss * MAXRSS_BYTES


def format_row(case, seconds, peak_bytes):
    cells = [
        case.work,
        case.dimension,
        f"{case.size:,}",
        *(f"{value:.3g}" for value in seconds),
        f"{seconds[1] / seconds[0]:.1f}",
        "–" if peak_bytes is None else f"{peak_bytes / 1e6:,.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--cpu", action="store_true")
    options = parser.parse_args()
    print(HEADER)
    for cases, measure in [(FUNCTION_CASES, measure_function), (COMMAND_CASES, measure_command)]:
        for case in cases:
            if re.search(options.pattern, f"{case.work}, {case.dimension}"):
                print(format_row(case, *measure(case, options.cpu)), flush=True)


if __name__ == "__main__":
    main()
