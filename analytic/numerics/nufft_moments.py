"""Predictive moments of a design with a harmonic block, without forming the block's columns.

With harmonic columns f(x), dense columns z(x) and C = M⁻¹, the mean and the variance are

    f·β + z·β  and  fᵀCf + 2 Σ_j z_j (f·C_j) + zᵀCz,

and every part that contains f is a Fourier series of order at most 2K.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..inputs.arrays import Array
from .double_double import EPS
from .feature_map import FeatureMap, HarmonicBlock
from .nufft import NufftGrid
from .solution import Solution


class NufftMomentEvaluator:
    """Tabulates the series of each solution once, for `row_count` points in total."""

    def __init__(
        self,
        features: FeatureMap,
        solutions: Sequence[Solution],
        row_count: int,
        harmonics: HarmonicBlock,
    ) -> None:
        self.features, self.harmonics = features, harmonics
        span = harmonics.span
        others = np.r_[: span.start, span.stop : features.size]
        # The intercept is harmonic 0, so it needs no series of its own.
        constant, dense = others[: features.intercept], others[features.intercept :]
        series, dense_covariances = [], []
        for solution in solutions:
            beta, factor = solution.beta.hi, solution.inverse_factor.hi
            covariance = factor @ factor.T
            mean, *cross = (
                to_complex_series(vector[span], vector[constant].sum())
                for vector in (beta, *(2 * covariance[dense]))
            )
            variance = _expand_quadratic_form(covariance[span, span])
            for j in constant:
                variance += to_complex_series(2 * covariance[j, span], covariance[j, j])
            series.append([mean, variance, *cross])
            dense_covariances.append(covariance[np.ix_(dense, dense)])
        self.dense_covariances = np.array(dense_covariances)
        self.dense_betas = np.array([solution.beta.hi[dense] for solution in solutions]).T
        sds = np.sqrt([solution.unit_variance for solution in solutions]).T
        self.dense_sds, self.harmonic_sd_sum = sds[dense], np.delete(sds, dense, 0).sum(0)
        stacked = np.array(series).transpose(1, 0, 2).reshape(-1, 2 * harmonics.order + 1)
        self.grid = NufftGrid(2 * harmonics.order, row_count // len(stacked))
        self.tables = self.grid.build_tables(stacked)

    def evaluate(self, x: Array) -> tuple[Array, Array, NDArray[np.intp]]:
        """Return means, unit variances, and the rows where cancellation spoils a variance."""
        values = self.grid.evaluate(self.tables, self.harmonics.compute_phase(x))
        means, variances, *cross = np.split(values, 2 + len(self.dense_sds), axis=1)
        sd_bound = self.harmonic_sd_sum
        if cross:
            z = np.hstack(self.features.evaluate_blocks(x, self.harmonics.span)[1:])
            means += z @ self.dense_betas
            for j, series in enumerate(cross):
                variances += z[:, j, None] * (series + z @ self.dense_covariances[:, j].T)
            sd_bound = sd_bound + np.abs(z) @ self.dense_sds
        accurate = variances > 1e8 * EPS * sd_bound**2
        rows = np.empty(0, np.intp) if accurate.all() else np.flatnonzero(~accurate.all(1))
        return means, variances, rows


def to_complex_series(coefficients: Array, constant: float | Array) -> np.ndarray:
    """Convert by s sin θ + c cos θ = Re (c − js) e^{jθ}, and pad to harmonic 2K."""
    series = np.zeros(len(coefficients) + 1, dtype=complex)
    series[0] = constant
    series[1 : len(coefficients) // 2 + 1] = coefficients[1::2] - 1j * coefficients[::2]
    return series


def _expand_quadratic_form(cov: Array) -> np.ndarray:
    """fᵀCf as a series: a product of harmonics a and b contributes to a + b and |a − b|."""
    order = len(cov) // 2
    ss, sc, cs, cc = cov[::2, ::2], cov[::2, 1::2], cov[1::2, ::2], cov[1::2, 1::2]
    a, b = np.ogrid[1 : order + 1, 1 : order + 1]

    def collect(harmonic: np.ndarray, cosine: Array, sine: Array) -> np.ndarray:
        totals = [np.bincount(harmonic.ravel(), c.ravel(), 2 * order + 1) for c in (cosine, sine)]
        return (totals[0] - 1j * totals[1]) / 2

    at_sum = collect(a + b, cc - ss, sc + cs)
    return at_sum + collect(abs(a - b), cc + ss, np.sign(a - b) * (sc - cs))
