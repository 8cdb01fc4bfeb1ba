"""The range of a period search, in cycles over the data."""

import numpy as np

from ..errors import InputError
from ..inputs.dates import convert_duration_to_days
from ..inputs.scalars import validate_positive
from .frequency_grid import SAMPLES_PER_CYCLE
from .standardized_series import StandardizedSeries

MIN_CYCLE_COUNT = 1.5  # by default: a longer period cannot be told from a trend
_MAX_BANDWIDTH = 5_000_000


def compute_search_range(
    series: StandardizedSeries, shortest: object, longest: object, nyquist: float
) -> tuple[float, float]:
    """Return the lowest and highest number of cycles, from periods that may be None."""

    def count_cycles(name: str, period: object) -> float:
        return series.span / validate_positive(name, convert_duration_to_days(name, period))

    default_high = min(nyquist, max(2**18, len(series) / 2), _MAX_BANDWIDTH)
    low = MIN_CYCLE_COUNT if longest is None else count_cycles("longest", longest)
    high = default_high if shortest is None else count_cycles("shortest", shortest)
    if not low < high:
        raise InputError(
            f"shortest must be less than longest, but the range of periods is empty: "
            f"{series.span / high:g}{' (from the steps in x)' * (shortest is None)} to "
            f"{series.span / low:g}{' (from the span of x)' * (longest is None)}"
        )
    if high - low > _MAX_BANDWIDTH or high > 1e12:
        minimum = series.span / min(low + _MAX_BANDWIDTH, 1e12)
        raise InputError(
            f"shortest must be at least {minimum * 1.01:.3g}, got {series.span / high:g}, which "
            f"takes {(high - low) * SAMPLES_PER_CYCLE:.3g} trial frequencies: raise shortest, "
            "lower longest, or search a shorter range of x"
        )
    return low, high


def compute_nyquist_frequency(t: np.ndarray) -> float:
    """Return the highest frequency that `t` resolves: that of its smaller steps, or of its grid.

    Near-duplicates, the smallest steps that together cover under 0.5% of the span, do not count
    if they come a few at a time on a grid, where higher frequencies are only aliases.
    """
    steps = np.sort(np.diff(np.sort(t)))
    steps = steps[np.searchsorted(steps, 1e-13 * steps.sum()) :]
    long_steps = steps[
        np.searchsorted(steps, steps[np.argmax(steps.cumsum() > steps.sum() / 200)]) :
    ]
    step, grid_step = (values[(len(values) - 1) // 10] for values in (steps, long_steps))
    multiples = long_steps[:: len(long_steps) // 1000 + 1] / grid_step
    is_grid = (
        len(long_steps) >= max(len(steps) / 5, 5) and np.cos(2 * np.pi * multiples).mean() > 0.9
    )
    if is_grid:
        step = grid_step * multiples.sum() / np.rint(multiples).sum()
    return float(0.5 / step)
