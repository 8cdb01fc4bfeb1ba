"""Sums and series of harmonics e^{2πimt} at non-uniform phases t, to full float64 precision.

Round each phase to a fine grid, t = (g + d)/G with |d| ≤ ½. Then

    e^{2πimt} = e^{2πimg/G} · Σ_p (2πim/G)ᵖ dᵖ/p!,

so a few FFTs over the grid, one per power p, replace N × m sines and cosines. This is a
non-uniform FFT. FINUFFT stops near 1e-13; the three further digits keep a trend beside a
Fourier series within tolerance in float64.
"""

import math
from functools import lru_cache
from itertools import pairwise

import numpy as np

from ..inputs.arrays import Array
from .double_double import EPS

NUFFT_BLOCK_SIZE = 2**13  # rows per block, so that the working set stays in the CPU cache


def compute_harmonics(phase: Array, order: int) -> np.ndarray:
    """Compute e^{2πimt} for m = 1…`order` directly: shape (order, len(phase))."""
    # Harmonic m + k is the product of harmonics m and k, so each step doubles their number.
    powers = np.empty((order, len(phase)), dtype=np.complex128)
    powers[:1], count = np.exp(1j * math.tau * phase), 1
    while count < order:
        factors = powers[: min(count, order - count)]
        np.multiply(factors, powers[count - 1], out=powers[count : 2 * count])
        count *= 2
    return powers


class NufftGrid:
    """A grid for harmonics 0…`max_harmonic`, with the fastest resolution for `row_count` phases."""

    def __init__(self, max_harmonic: int, row_count: int) -> None:
        self.size = 1 << max(8 * max_harmonic, min(row_count // 32, 2**12 - 1)).bit_length()
        self.taylor = _compute_taylor_factors(max_harmonic, self.size)

    def _locate(self, phase: Array) -> tuple[np.ndarray, Array]:
        position = phase * self.size
        nearest = np.rint(position)
        return nearest.astype(np.intp) & (self.size - 1), position - nearest

    def evaluate(self, tables: Array, phase: Array) -> Array:
        """Evaluate the series from `build_tables`: shape (len(phase), series)."""
        cell, d = self._locate(phase)
        starts = [0, *(np.flatnonzero(np.diff(cell)) + 1)] if tables.shape[2] > 8 else range(len(d))
        if 16 * len(starts) < len(d):  # sorted phases: a matrix product for each run in one cell
            powers = np.vander(d, len(tables), increasing=True)
            runs = pairwise([*starts, len(d)])
            return np.concatenate([powers[a:b] @ tables[:, cell[a]] for a, b in runs])
        d = np.repeat(d, tables.shape[2]).reshape(len(d), -1)
        total = tables[-1].take(cell, axis=0)
        term = np.empty_like(total)
        for table in tables[-2::-1]:
            total *= d
            total += table.take(cell, axis=0, out=term, mode="wrap")
        return total

    def build_tables(self, series: np.ndarray) -> Array:
        """Tabulate Re Σ_m series[j, m] e^{2πimt} for each j: shape (power, cell, j)."""
        terms = self.taylor[:, None, :] * series
        terms[..., 1:] /= 2  # irfft counts each harmonic above 0 twice
        tables = np.fft.irfft(terms, self.size, norm="forward")
        return np.ascontiguousarray(tables.transpose(0, 2, 1))


class NufftAccumulator(NufftGrid):
    """Accumulates Σ_k c_jk e^{2πimt_k} for several real columns c_j."""

    def __init__(self, max_harmonic: int, row_count: int, column_count: int) -> None:
        super().__init__(max_harmonic, row_count)
        self.column_count = column_count
        # Each block loads the whole grid into the cache, so amortize that over several rows a cell.
        self.block_size = min(max(NUFFT_BLOCK_SIZE, 4 * self.size), 8 * NUFFT_BLOCK_SIZE)
        self.counts = np.zeros(self.size, dtype=np.intp)
        # Two real columns are packed into one complex number, which halves the scattered additions.
        shape = (column_count + 1) // 2, len(self.taylor), self.size
        self.moments = np.zeros(shape, dtype=np.complex128)

    def add(self, phase: Array, columns: Array) -> None:
        """Add rows: `phase` has shape (N,) and `columns` shape (column_count, N)."""
        cell, d = self._locate(phase)
        d = np.repeat(d, 2)
        self.counts += np.bincount(cell, minlength=self.size)
        for first, moments in zip(range(0, self.column_count, 2), self.moments, strict=True):
            pair = np.zeros(len(cell), dtype=complex)
            pair.real = columns[first]
            if first + 1 < self.column_count:
                pair.imag = columns[first + 1]
            parts = pair.view(np.float64)
            for moment in moments:
                np.add.at(moment, cell, pair)
                parts *= d

    def compute_sums(self) -> np.ndarray:
        """Return the sums, of shape (column, harmonic)."""
        columns = [part for pair in self.moments for part in (pair.real, pair.imag)][
            : self.column_count
        ]
        transforms = (np.fft.rfft(column)[:, : self.taylor.shape[1]].conj() for column in columns)
        return np.array([(transform * self.taylor)[::-1].sum(axis=0) for transform in transforms])

    @property
    def error(self) -> float:
        """The estimated error relative to Σ|c|, where the first column holds the weights.

        Equal terms in one cell round alike, so a cell with many rows loses digits.
        """
        mass = np.real(self.moments[0, 0])
        return EPS * (3 + float(np.linalg.norm(self.counts * (mass / (mass.sum() or 1)))) / 4)


@lru_cache(maxsize=16)
def _compute_taylor_factors(max_harmonic: int, size: int) -> np.ndarray:
    """(2πim/G)ᵖ/p! for each power p above float64's precision, and each harmonic m."""
    step = 1j * math.tau * np.arange(max_harmonic + 1) / size
    factors = [np.ones(max_harmonic + 1, dtype=complex)]
    while abs((next_factor := factors[-1] * step / len(factors))[-1]) / 2 ** len(factors) > EPS:
        factors.append(next_factor)
    return np.array(factors)
