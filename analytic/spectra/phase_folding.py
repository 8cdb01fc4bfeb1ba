"""The shape of a cycle, from its residuals folded onto a few periods.

Sums over phase bins give every harmonic's normal equations through one FFT, so that all numbers of
harmonics, and all small multiples of the period, are compared after one pass over the rows.
"""

import math

import numpy as np

from ..inputs.arrays import Array
from .harmonic_regression import HarmonicFit, compute_nested_rss
from .periodogram import Complex

MAX_HARMONIC_COUNT = 24
MULTIPLES = range(2, 8)
_BINS_PER_CYCLE = 256


class PhaseBins:
    """The weights and residuals of `fit`, summed in bins of phase.

    `max_cycles` is the highest frequency that the sampling resolves, in cycles over the data.
    """

    def __init__(self, fit: HarmonicFit, max_cycles: float) -> None:
        series, residuals = fit.series, fit.detrended - fit.cycle
        self.fit, self.max_cycles = fit, max_cycles
        self.rss = series.w @ residuals**2
        # The irrational offset keeps the rows of an even grid off the edges of the bins.
        index = ((series.t + 0.5) * (fit.cycles * _BINS_PER_CYCLE) + 1 / math.e).astype(np.intp)
        values, common = [series.w, series.w * residuals], _BINS_PER_CYCLE * math.lcm(*MULTIPLES)
        sizes = {multiple: _BINS_PER_CYCLE * multiple for multiple in (1, *MULTIPLES)}
        if len(series) > common // 4:  # fold the rows once, onto a common multiple
            index %= common
            folded = np.array([np.bincount(index, v, common) for v in values])
            self.sums = {m: folded.reshape(2, -1, size).sum(axis=1) for m, size in sizes.items()}
        else:
            self.sums = {
                m: [np.bincount(index % size, v, size) for v in values] for m, size in sizes.items()
            }

    def select_order(self, multiple: int = 1) -> tuple[int, float, float]:
        """Choose by BIC how many harmonics of `multiple` times the period to fit.

        Returns that count, the BIC's improvement on the present fit, and the likelihood ratio
        statistic of the first harmonic that is new.
        """
        n, present = len(self.fit.series), multiple * np.arange(1, self.fit.harmonics + 1)
        resolved = count_resolved_harmonics(self.fit.cycles / multiple, self.max_cycles)
        max_order = min(resolved, n // 4, MAX_HARMONIC_COUNT * min(multiple, 2))
        new = np.arange(1, max_order + 1)
        new = new[(new % multiple > 0) | (new > present[-1])]
        window, sums = np.fft.fft(self.sums[multiple])
        # Orthogonal columns would explain 2|sum|² each. Solve only if twice that could pay.
        if not (np.cumsum(4 * np.abs(sums[new]) ** 2 - 2 * self.rss * math.log(n) / n) > 0).any():
            return int(present[-1]), 0.0, 0.0
        rss, pivots = compute_nested_rss(self._compute_gram(np.append(present, new), window, sums))
        rss, rank = rss[::2][len(present) :], np.cumsum(pivots > 1e-6)[::2][len(present) :]
        ratio = (n - rank[0]) * np.log(rss[0] / rss)
        gain = ratio - (rank - rank[0]) * math.log(n)
        best = int(np.argmax(gain))
        return int(max([present[-1], *new[:best]])), float(gain[best]), float(ratio[1])

    def _compute_gram(self, harmonics: np.ndarray, window: Complex, sums: Complex) -> Array:
        """Return the Gram matrix of [1 | cos, sin of each harmonic | residuals]."""
        # Column j is Re(phase_j e^{−ikθ}), and Re a Re b = Re(ab + ab̄)/2.
        k = np.append(0, harmonics.repeat(2))
        phase = np.append(1, np.tile([1, 1j], len(harmonics)))
        products = phase * window[k[:, None] + k] + phase.conj() * window[k[:, None] - k]
        gram = np.full((len(k) + 1,) * 2, self.rss)
        gram[:-1, :-1] = np.real(phase[:, None] * products) / 2
        gram[-1, :-1] = gram[:-1, -1] = np.real(phase * sums[k])
        return gram


def count_resolved_harmonics(cycles: float, max_cycles: float) -> int:
    """Return how many harmonics of `cycles` lie below `max_cycles`, give or take a peak's width."""
    return max(int((max_cycles + 0.5) / cycles), 1)
