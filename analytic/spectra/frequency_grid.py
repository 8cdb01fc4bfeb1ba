"""The coarse half of a period search: the generalized Lomb-Scargle periodogram on a grid.

Frequencies are in cycles over the data, where every peak is about one cycle wide.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..inputs.arrays import BLOCK_ROW_COUNT, Array
from ..numerics.threads import map_in_threads
from .periodogram import Complex, solve_sinusoid
from .standardized_series import StandardizedSeries

SAMPLES_PER_CYCLE = 4
_TOLERANCE = 1e-4  # enough to find the peaks, which are then fitted exactly
_MIN_PARALLEL_SIZE = 2**15  # rows plus frequencies
_UPSAMPLING, _TAP_COUNT, _BLOCK_SIZE = 3, 24, 48
# Maps the modes about a block of the grid to that block: a sinc under a Kaiser window.
_LAGS = (
    np.arange(_BLOCK_SIZE) / _UPSAMPLING
    - np.arange(-_TAP_COUNT // 2, _BLOCK_SIZE // _UPSAMPLING + _TAP_COUNT // 2)[:, None]
)
_WINDOW = np.i0(9.3 * np.sqrt((1 - (2 * _LAGS / _TAP_COUNT) ** 2).clip(0))) - 1
_FILTER = (np.sinc(_LAGS) * _WINDOW / _WINDOW.max()).astype(np.complex64)


@dataclass(frozen=True, eq=False)
class Scan:
    """The `power`, or fraction of the variance that a sinusoid explains, at each of `cycles`."""

    cycles: Array
    power: Array

    def find_peaks(self, min_fraction: float, max_count: int | None = None) -> tuple[Array, Array]:
        """Return the cycles and power of the maxima above `min_fraction` of the top, best first.

        Each is the vertex of the parabola through a grid point and its two neighbours.
        """
        power, last = self.power, len(self.power) - 1
        threshold = min_fraction * power.max()
        if max_count and last > 64 * max_count:  # the maxima of that many slices are all above this
            slices = power[: last - last % max_count].reshape(max_count, -1)
            threshold = max(threshold, 0.9 * slices.max(axis=1).min())
        k = np.flatnonzero(power >= threshold)
        left, top, right = power[np.abs(k - 1)], power[k], power[last - np.abs(last - k - 1)]
        is_peak = top >= np.maximum(left, right)
        k, left, top, right = k[is_peak], left[is_peak], top[is_peak], right[is_peak]
        shift = (right - left) / (2 * (2 * top - left - right) + 1e-300)
        height = top + shift * (right - left) / 4
        order = np.argsort(-height, kind="stable")[:max_count]
        return (self.cycles[k] + shift * (self.cycles[1] - self.cycles[0]))[order], height[order]

    def compute_prominence(self) -> Array:
        """Return the power over its running median, scaled to a mean of 1 under the background."""
        edges = [0]
        while edges[-1] < len(self.power):  # bands that widen with frequency
            edges.append(edges[-1] + max(8 * SAMPLES_PER_CYCLE, edges[-1] // 3))
        bands = [slice(*ends) for ends in pairwise([*edges[: max(len(edges) - 2, 1)], None])]
        centres = [np.log(self.cycles[band].mean()) for band in bands]
        levels = [np.log(np.median(self.power[band]) / math.log(2) + 1e-300) for band in bands]
        return self.power / np.exp(np.interp(np.log(self.cycles), centres, levels))


def scan_frequencies(series: StandardizedSeries, values: Array, low: float, high: float) -> Scan:
    """Scan `values`, whose weighted mean is 0, from `low` to `high` cycles."""
    count = max(math.ceil((high - low) * SAMPLES_PER_CYCLE) + 1, 3)
    step = (high - low) / (count - 1)
    # Each band costs a pass over the rows, and narrow bands keep the transform in the cache.
    band_count = math.ceil(count / np.clip(4 * len(series), 2**17, 2**23))
    block_count = math.ceil(count / band_count / _BLOCK_SIZE)
    power, weighted = np.empty((band_count, block_count * _BLOCK_SIZE)), series.w * values
    transform = _BandTransform(
        series.t, step * _UPSAMPLING, block_count * _BLOCK_SIZE // _UPSAMPLING
    )
    map_tasks = map_in_threads if count + len(series) > _MIN_PARALLEL_SIZE else map
    for index, band in enumerate(power):
        start, width = low + index * len(band) * step, len(band) * step
        # The sums at twice the frequency lie two steps apart, so they cover two bands.
        tasks = [(weighted, start, 1), (series.w, start, 1)]
        tasks += [(series.w, 2 * start, 2), (series.w, 2 * start + width, 2)]
        z, first, *halves = map_tasks(lambda task: transform.compute_sums(*task), tasks)
        second = np.concatenate(halves)
        for k in (slice(start, start + 2**13) for start in range(0, len(band), 2**13)):
            band[k] = (solve_sinusoid(z[k], first[k], second[k], _TOLERANCE) * z[k].conj()).real
    power /= float(weighted @ values) or 1.0
    return Scan(np.linspace(low, high, count), power.clip(0, 1, out=power).ravel()[:count])


class _BandTransform:
    """Σ_k w_k e^{2πi c t_k} on an even grid of c, in single precision.

    As |t| ≤ ½, the sum is band-limited in c. So a NUFFT at every third grid point is enough, and a
    windowed sinc filter interpolates the rest. FINUFFT lets threads share a plan.
    """

    def __init__(self, t: Array, mode_step: float, mode_count: int) -> None:
        import finufft

        self.t, size = t, mode_count + _TAP_COUNT
        self.plan = finufft.Plan(
            1, (size,), eps=_TOLERANCE, nthreads=1, upsampfac=1.25, spread_sort=int(size > 2**17)
        )
        self.plan.setpts(math.tau * mode_step * t)
        self.offset = (size // 2 - _TAP_COUNT // 2) * mode_step  # the modes are centred on 0

    def compute_sums(self, weights: Array, start: float, stride: int) -> Complex:
        """Return every `stride`-th sum from c = `start`."""
        strengths = np.empty(len(self.t), dtype=complex)
        for rows in (slice(k, k + BLOCK_ROW_COUNT) for k in range(0, len(self.t), BLOCK_ROW_COUNT)):
            phasor = compute_phasor((start + self.offset) * self.t[rows])
            np.multiply(phasor, weights[rows], out=strengths[rows])
        modes = self.plan.execute(strengths).astype(np.complex64)
        windows = sliding_window_view(modes, len(_FILTER))[:: _BLOCK_SIZE // _UPSAMPLING]
        return (windows.copy() @ _FILTER[:, ::stride].copy()).ravel()


def compute_phasor(phase: Array) -> Complex:
    """Return e^{2πi phase} to seven digits: on a reduced phase, float32 sines are far faster."""
    angle = np.multiply(phase - np.rint(phase), math.tau, dtype=np.float32, casting="unsafe")
    values = np.empty(len(phase), dtype=np.complex64)
    values.real, values.imag = np.cos(angle), np.sin(angle)
    return values
