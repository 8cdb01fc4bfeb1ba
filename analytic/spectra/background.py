"""The test of a period: a likelihood ratio against a stochastic background.

Both hypotheses are y = line + u + white noise, and the alternative adds the harmonics of a cycle.
The background u is absent, an Ornstein-Uhlenbeck process (AR(1), or a random walk in the limit) or
the integral of one (a wandering slope). Each hypothesis takes the background that suits it best.

A banded operator D turns u into independent innovations of variance q. So Dy has the banded
covariance qI + DW⁻¹Dᵀ, and each likelihood costs O(N).
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import betainc, gammaln

from ..inputs.arrays import Array
from ..numerics.lapack import lapack
from .harmonic_regression import HarmonicFit, compute_nested_rss
from .standardized_series import StandardizedSeries

SIGNIFICANCE_LEVEL = 0.01
MIN_PATTERN_CYCLE_COUNT = 2.5  # below this, harmonics could fit a single step or two outliers
_MIN_DRIFT_CYCLE_COUNT = 8
_SEGMENT_CELL_COUNT = 512
_CELLS_PER_CYCLE = 8
_BACKGROUND_DOF = 2  # spent on the choice of background
_NEGLIGIBLE_FALSE_ALARM = 1e-12


@dataclass(frozen=True)
class _Cells:
    """Weighted means of the rows in short intervals of t, in ascending order."""

    t: Array
    z: Array
    w: Array

    @staticmethod
    def from_series(series: StandardizedSeries, cell_count: float) -> _Cells:
        index = np.rint((series.t + 0.5) * cell_count).astype(np.intp)
        if cell_count > 4 * len(series):
            index = np.unique(index, return_inverse=True)[1]
        w, t, z = (np.bincount(index, series.w * values) for values in (1, series.t, series.z))
        occupied = np.flatnonzero(w)
        return _Cells(t[occupied] / w[occupied], z[occupied] / w[occupied], w[occupied])

    def __getitem__(self, rows: slice) -> _Cells:
        return _Cells(self.t[rows], self.z[rows], self.w[rows])


def compute_false_alarm(
    fit: HarmonicFit, bandwidth: float, multiple: int = 1, *, allow_drift: bool = False
) -> float:
    """Return the probability that the background gives such a cycle in a band of frequencies.

    `bandwidth` is in cycles over the data. With `multiple` above 1, every `multiple`-th harmonic
    belongs to the null hypothesis, so the test is of the long period against the short one.
    `allow_drift` gives a lone sinusoid sidebands, so that its amplitude and phase may change.
    """
    order = fit.harmonics if fit.cycles >= MIN_PATTERN_CYCLE_COUNT or multiple > 1 else 1
    harmonics = np.arange(1, order + 1)
    known = (harmonics % multiple == 0) & (multiple > 1)
    cell_count = max(_CELLS_PER_CYCLE * fit.cycles * order, 2 * _SEGMENT_CELL_COUNT)
    cells = _Cells.from_series(fit.series, cell_count)
    cycles = fit.cycles * np.concatenate([harmonics[known], harmonics[~known]], dtype=np.float64)
    if allow_drift and order == 1 and _MIN_DRIFT_CYCLE_COUNT <= fit.cycles < len(cells.t) / 2:
        cycles = fit.cycles + np.array([0.0, -1, 1, -2, 2])
    # The background of a long series is chosen on its middle, which may already be decisive.
    start = max(len(cells.t) - _SEGMENT_CELL_COUNT, 0) // 2
    is_long = len(cells.t) > 2 * _SEGMENT_CELL_COUNT + 1
    tested = cells[start : start + _SEGMENT_CELL_COUNT] if is_long else cells
    backgrounds = _list_backgrounds(len(tested.t))
    while True:
        deviance, rank = _compute_deviance(tested, cycles, backgrounds)
        deviance, rank = deviance[:, known.sum() :], rank[known.sum() :]
        false_alarm = _compute_davies_bound(deviance.min(axis=0), rank, cells, tested, bandwidth)
        if tested is cells or false_alarm < _NEGLIGIBLE_FALSE_ALARM:
            return false_alarm
        tested, backgrounds = cells, backgrounds[np.union1d(0, deviance.argmin(axis=0)[[0, -1]])]


def _list_backgrounds(row_count: int) -> Array:
    """Return rows of (integration count, correlation time, q), in mean steps. White noise is first.

    A negative correlation time stands for a correlation that alternates in sign.
    """
    endless, lowest = 10.0 * row_count, (4 / row_count) ** 2
    damped = product([(0, -1.5), (0, 1), (0, 3), (0, 10), (1, 3)], [0.05, 0.3, 2, 100])
    return np.array(
        [
            (0, 1, 0),
            *((*process, q) for process, q in damped),
            *((0, endless, q) for q in np.geomspace(lowest, 30, 8)),
            *((1, endless, q) for q in np.geomspace(lowest**2, 30, 12)),
        ]
    )


def _build_whitening_bands(t: Array, processes: Array) -> Array:
    """Return D[i, i − k] as [k, process, i], for rows of (integration count, correlation time)."""
    integrated, time = processes[:, :1] > 0, processes[:, 1:]
    step = np.append(1, np.maximum(np.diff(t) * (len(t) - 1) / np.ptp(t), 0.01))
    lag = np.where(integrated, (step + np.roll(step, 1)) / 2, step)
    correlation = np.sign(time) * np.exp(-lag / np.abs(time))
    correlation[:, 0] = 0
    correlation[integrated[:, 0], 1] = 0
    scale = (np.abs(time) * (1 - correlation**2) / 2) ** -0.5
    own, previous = scale / step, scale * correlation / np.roll(step, 1)
    return np.where(
        integrated, [own, -own - previous, previous], [scale, -scale * correlation, 0 * scale]
    )


def _compute_deviance(cells: _Cells, cycles: Array, backgrounds: Array) -> tuple[Array, Array]:
    """Return −2 log likelihood by [background, sinusoid count], and the rank of those models.

    The line and the noise variance are integrated out (restricted maximum likelihood).
    """
    count, angles = len(cells.t), math.tau * np.outer(cycles, cells.t)
    sinusoids = np.stack([np.cos(angles), np.sin(angles)], axis=1).reshape(-1, count)
    line = [np.ones(count), (cells.t - cells.t.mean()) / cells.t.std()]
    columns = np.vstack([*line, sinusoids, cells.z])
    processes, process = np.unique(backgrounds[:, :2], axis=0, return_inverse=True)
    bands = _build_whitening_bands(cells.t, processes)
    bands[1, :, :1] = bands[2, :, :2] = 0  # so rolls never wrap, and backgrounds stay decoupled
    filtered = sum(bands[k] * np.roll(columns, k, axis=1)[:, None] for k in range(3))
    weighted = [bands[k] * np.roll(cells.w.mean() / cells.w, k) for k in range(3)]
    covariance = np.empty((len(processes), count, 3))  # DW⁻¹Dᵀ, in LAPACK's lower band storage
    for lag in range(3):
        later = np.roll(bands, -lag, axis=2)
        covariance[..., lag] = sum(weighted[k] * later[k + lag] for k in range(3 - lag))
    covariance = covariance[process]
    covariance[..., 0] = covariance[..., 0] * (1 + 1e-14) + backgrounds[:, 2:]

    # One block-diagonal system holds every background.
    factor = lapack.dpbtrf(covariance.reshape(-1, 3).T, lower=1, overwrite_ab=1)[0]
    stacked = np.take(filtered, process, axis=1).reshape(len(columns), -1).T
    white = lapack.dtbtrs(factor, stacked, uplo="L", overwrite_b=1)[0].T
    white = white.reshape(len(columns), -1, count).transpose(1, 0, 2)
    rss, pivots = compute_nested_rss(white @ white.mT / count)
    log_det = 2 * np.log(factor[0].reshape(-1, count) / bands[0, process]).sum(axis=1)
    log_det += np.log(pivots[:, :2]).sum(axis=1)
    rank = np.cumsum(pivots[0] > 1e-6)[1::2]
    return (count - 2) * np.log(rss[:, 1::2]) + log_det[:, None], rank


def _compute_davies_bound(
    deviance: Array, rank: Array, cells: _Cells, tested: _Cells, bandwidth: float
) -> float:
    """Bound the tail of the largest likelihood ratio over frequencies and numbers of harmonics.

    At one frequency, the explained fraction has a beta distribution. Rice's formula adds the
    expected number of upcrossings in the band (Davies' bound; Baluev's for one harmonic).
    """
    order = np.arange(1, len(rank))
    added = np.maximum(rank[1:] - rank[0], 1)
    dof = np.maximum(len(tested.t) - rank[1:] - _BACKGROUND_DOF, 1)
    unexplained = np.exp(np.minimum(deviance[1:] - deviance[0], 0) / (len(tested.t) - 2))
    sd_t = math.sqrt(cells.w @ cells.t**2 - (cells.w @ cells.t) ** 2)
    peak_count = bandwidth * sd_t * np.sqrt(2 * np.pi * (order + 1) * (2 * order + 1) / 3)
    gamma = np.exp(gammaln((added + dof) / 2) - gammaln(added / 2) - gammaln((dof + 1) / 2))
    density = (1 - unexplained) ** ((added - 1) / 2) * unexplained ** ((dof - 1) / 2)
    tail = betainc(dof / 2, added / 2, unexplained) + peak_count * gamma * density
    return min(float((tail * order * (order + 1)).min()), 1.0)  # the weights' inverses sum to 1
