"""The periodogram: at each frequency f, the least-squares fit of c + β sin 2πfx + α cos 2πfx.

Write the sinusoid as e^{iθ} and the coefficients as γ = α + iβ. With weights that add up to 1 and a
centred y, the normal equations are aγ + bγ̄ = 2z, where

    z = Σ w y e^{iθ},    m = Σ w e^{iθ},    a = 1 − |m|²,    b = Σ w e^{2iθ} − m².

Non-uniform FFTs give the three sums at every frequency at once.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..formatting import TableReprMixin, TextTable, format_number
from ..inputs.arrays import Array, require_rows, to_vector
from ..inputs.types import ColumnLike, PredictorsLike
from .standardized_series import StandardizedSeries, check_series

type Complex = NDArray[np.complexfloating]

_MAX_DIRECT_TERM_COUNT = 2**16  # rows × frequencies below which a transform is slower
_MAX_BANDWIDTH = 2**22  # cycles over the data that one transform may cover, to bound its memory


@dataclass(frozen=True, eq=False, repr=False)
class Periodogram(TableReprMixin):
    """`power` is β² + α², the squared amplitude, at each `frequency` in cycles per unit of x."""

    frequency: Array
    power: Array

    def as_table(self) -> TextTable:
        top = np.argsort(-self.power, kind="stable")[:5]
        peaks = zip(self.frequency[top].tolist(), self.power[top].tolist(), strict=True)
        rows = [
            [format_number(f), format_number(1 / f), format_number(power)] for f, power in peaks
        ]
        caption = f"Periodogram: the strongest of {len(self.power):,} frequencies"
        return TextTable(caption, ["frequency", "period", "power"], rows)


def periodogram(
    x: PredictorsLike,
    y: ColumnLike,
    weights: ColumnLike | None = None,
    *,
    frequency: ColumnLike | None = None,
) -> Periodogram:
    """Compute the squared amplitude of the best sinusoid, beside a constant, at each frequency.

    Parameters
    ----------
    x, y, weights : array-like, shape (N,)
        At least 2 rows. `x` holds numbers or dates, and the optional `weights` are precisions.
    frequency : array-like, shape (F,), optional
        By default k/(nΔ) for k = 1…n/2, with n distinct x at a mean distance Δ. On an even grid
        the power is then twice that of SciPy's "spectrum", and equal to it at k = n/2.

    Returns
    -------
    Periodogram

    Raises
    ------
    InputError
        If x is constant, or a frequency is not positive.

    Examples
    --------
    >>> print(periodogram([0, 1, 2, 3], [1, -1, 1, -1]).power.round(9))
    [0. 1.]
    """
    series = StandardizedSeries.from_rows(check_series(x, y, weights, 2))
    if frequency is None:
        n = len(np.unique(series.t))
        frequencies = np.arange(1, n // 2 + 1, dtype=np.float64) * ((n - 1) / n / series.span)
    else:
        frequencies = to_vector("frequency", frequency).astype(np.float64)
        require_rows("frequency", frequencies, frequencies > 0, "be positive")
    cycles = frequencies * series.span
    error = 1e-14 * float(cycles.max(initial=10))  # of the phases, from the rounding of x
    z = _sum_phasors(series.t, series.w * series.z, cycles, error)
    first, second = (_sum_phasors(series.t, series.w, k * cycles, error) for k in (1, 2))
    amplitude = np.abs(solve_sinusoid(z, first, second, error)) * series.spread
    return Periodogram(frequencies, amplitude**2)


def solve_sinusoid(z: Complex, first: Complex, second: Complex, error: float) -> Complex:
    """γ = 2(az − bz̄)/(a² − |b|²), from z, Σ w e^{iθ} and Σ w e^{2iθ}, each good to `error`."""
    a, b = 1 - (first.real**2 + first.imag**2), second - first**2
    determinant = a**2 - (b.real**2 + b.imag**2)
    # At the Nyquist frequency one of the two columns vanishes, and at twice that both do.
    singular = np.flatnonzero((determinant < 30 * error * a) | (a < 30 * error))
    determinant[singular] = 1
    gamma = (a * z - b * z.conj()) * (2 / determinant)
    gamma[singular] = z[singular] / np.where(a[singular] < 30 * error, np.inf, a[singular])
    return gamma


def _sum_phasors(t: Array, values: Array, cycles: Array, error: float) -> np.ndarray:
    """Σ_k values_k e^{2πi c t_k} for each c in `cycles`."""
    if len(cycles) <= 8 or len(t) * len(cycles) <= _MAX_DIRECT_TERM_COUNT:
        return np.array([np.exp(1j * math.tau * c * t) @ values for c in cycles], dtype=complex)
    if np.ptp(cycles) > _MAX_BANDWIDTH:
        low = cycles < cycles.min() + np.ptp(cycles) / 2
        sums = np.empty(len(cycles), dtype=complex)
        for half in (low, ~low):
            sums[half] = _sum_phasors(t, values, cycles[half], error)
        return sums
    import finufft

    eps = min(error, 1e-6)
    return finufft.nufft1d3(math.tau * t, values.astype(complex), cycles, eps=eps, nthreads=1)
