"""The exact half of a period search: least squares for a trend and a cycle together.

    z = Σ_d a_d (2t)^d + Σ_h (α_h cos 2πhct + β_h sin 2πhct) + noise

is linear in all but the number of cycles c, which Gauss-Newton steps find.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.polynomial.polynomial import polyval

from ..inputs.arrays import Array
from .frequency_grid import compute_phasor
from .standardized_series import StandardizedSeries

MIN_RESIDUAL_VARIANCE_FRACTION = 1e-11  # anything smaller is rounding error
_MAX_TREND_DEGREE = 6
_BLOCK_ROW_COUNT = 2**12


@dataclass(frozen=True, eq=False)
class HarmonicFit:
    """A trend, of the degree that the data support, and any number of harmonics of one cycle."""

    series: StandardizedSeries
    cycles: float
    polynomial: Array  # a_0, a_1, …
    amplitudes: Array  # α_1, β_1, α_2, …
    deviance: float  # −2 log likelihood, plus a penalty for the degree
    cycles_error: float  # the standard error of `cycles`

    @property
    def degree(self) -> int:
        return len(self.polynomial) - 1

    @property
    def harmonics(self) -> int:
        return len(self.amplitudes) // 2

    def has_harmonic(self, cycles: float, tolerance: float = 0.5) -> bool:
        """Return whether `cycles` is a multiple of this frequency, to within `tolerance`."""
        return abs(cycles - self.cycles * max(round(cycles / self.cycles), 1)) < tolerance

    @cached_property
    def detrended(self) -> Array:
        """z less the trend, with a weighted mean of 0."""
        if not self.degree:
            return self.series.z
        values = self.series.z - polyval(2 * self.series.t, self.polynomial)
        return values - self.series.w @ values

    @cached_property
    def cycle(self) -> Array:
        """The sum of the harmonics at each row."""
        coefficients = self.amplitudes[::2] - 1j * self.amplitudes[1::2]
        blocks = np.array_split(self.series.t, len(self.series) // (4 * _BLOCK_ROW_COUNT) + 1)
        phasors = (compute_phasor(self.cycles * t) for t in blocks)
        return np.concatenate(
            [np.real(p * np.polyval(coefficients[::-1], p.astype(complex))) for p in phasors]
        )


def fit_trend(series: StandardizedSeries, max_degree: int = _MAX_TREND_DEGREE) -> HarmonicFit:
    """Fit the trend alone."""
    return _fit_at_frequency(series, 0.0, 0, max_degree)[0]


def fit_cycle(
    series: StandardizedSeries, cycles: float, harmonics: int, low: float, high: float
) -> HarmonicFit:
    """Return the best fit near `cycles`, which stays between `low` and `high`."""
    best, step = _fit_at_frequency(series, cycles, harmonics)
    for _ in range(12):
        cycles = min(max(best.cycles + step, low), high)
        # So small a step hardly changes the coefficients: take it, and save a pass over the rows.
        if abs(cycles - best.cycles) < min(best.cycles_error / 2, 0.01):
            return replace(best, cycles=cycles)
        trial, next_step = _fit_at_frequency(series, cycles, harmonics)
        best, step = (trial, next_step) if trial.deviance <= best.deviance else (best, step / 3)
    return best


def compute_nested_rss(gram: Array) -> tuple[Array, Array]:
    """Return the last column's RSS as each other column joins the fit, and the Cholesky pivots.

    `gram` may be a stack of matrices. A slight ridge keeps dependent columns, whose pivots are
    then near 0, from explaining anything.
    """
    diagonal = np.diagonal(gram, axis1=-2, axis2=-1)
    ridge = 1e-12 * (diagonal + np.maximum(diagonal, np.roll(diagonal, 1, axis=-1)))
    ridge[..., -1] = diagonal[..., -1] + 1  # any value will do for the last pivot
    factor = np.linalg.cholesky(gram + ridge[..., None] * np.eye(gram.shape[-1]))
    total = diagonal[..., -1:]
    rss = total - np.cumsum(factor[..., -1, :-1] ** 2, axis=-1)
    pivots = np.diagonal(factor, axis1=-2, axis2=-1)[..., :-1] ** 2
    return np.maximum(rss, MIN_RESIDUAL_VARIANCE_FRACTION * total + 1e-300), pivots


def _fit_at_frequency(
    series: StandardizedSeries, cycles: float, harmonics: int, max_degree: int = _MAX_TREND_DEGREE
) -> tuple[HarmonicFit, float]:
    """Return the fit at exactly `cycles`, and the Gauss-Newton step from there."""
    n, count = len(series), 2 * harmonics
    max_degree = min(max_degree, n // 6)
    gram = _accumulate_gram(series, cycles, harmonics, max_degree)
    rss, pivots = compute_nested_rss(gram[count:, count:])
    deviance = n * np.log(rss[count:]) + np.arange(max_degree + 1) * (math.log(n) + 3)
    degree = int(np.argmin(deviance))
    used = np.flatnonzero(pivots[: count + degree + 1] > 1e-7)
    solved = np.linalg.solve(gram[np.ix_(count + used, count + used)], gram[count + used])
    coefficients = np.zeros(count + degree + 1)
    coefficients[used] = solved[:, -1]
    amplitudes, polynomial = coefficients[:count], coefficients[count:]

    # ∂/∂c of α cos 2πhct + β sin 2πhct is 2πh (β t cos 2πhct − α t sin 2πhct).
    h = np.arange(1, harmonics + 1)[:, None]
    derivative = (math.tau * h * amplitudes.reshape(-1, 2)[:, ::-1] * [1, -1]).ravel()
    projected = gram[:count] - gram[:count, count + used] @ solved
    curvature = max(derivative @ projected[:, :count] @ derivative, MIN_RESIDUAL_VARIANCE_FRACTION)
    step = derivative @ projected[:, -1] / curvature
    max_step = 0.25 / max(harmonics, 1)  # the width of the top of the narrowest peak
    error = math.sqrt(rss[count + degree] / n / curvature)
    fit = HarmonicFit(series, cycles, polynomial, amplitudes, float(deviance[degree]), error)
    return fit, float(min(max(step, -max_step), max_step))


def _accumulate_gram(
    series: StandardizedSeries, cycles: float, harmonics: int, degree: int
) -> Array:
    """Return the weighted Gram matrix of the columns [t × sinusoids | sinusoids | powers | z]."""
    count = 2 * harmonics
    gram = np.zeros((2 * count + degree + 2,) * 2)
    for start in range(0, len(series), _BLOCK_ROW_COUNT):
        rows = slice(start, start + _BLOCK_ROW_COUNT)
        t, columns = series.t[rows], np.empty((len(gram), len(series.t[rows])))
        sinusoids, powers = columns[count : 2 * count], columns[2 * count : -1]
        powers[0], doubled = np.sqrt(series.w[rows]), 2 * t
        for d in range(degree):
            np.multiply(powers[d], doubled, out=powers[d + 1])
        if harmonics:
            harmonic, first = powers[0], compute_phasor(cycles * t)
            for h in range(harmonics):
                harmonic = harmonic * first
                sinusoids[2 * h], sinusoids[2 * h + 1] = harmonic.real, harmonic.imag
        np.multiply(sinusoids, t, out=columns[:count])
        np.multiply(powers[0], series.z[rows], out=columns[-1])
        gram += columns @ columns.T
    return gram
