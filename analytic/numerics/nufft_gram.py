"""The Gram matrix of a design with a harmonic block, without forming the block's columns.

A product of two sinusoids is a sum of sinusoids. So the block's own products follow from
Σ w e^{2πimt} for m ≤ 2K, and its products with another column c from Σ w c e^{2πimt} for m ≤ K.
"""

import numpy as np

from ..inputs.arrays import Array
from ..inputs.observations import Rows
from .double_double import EPS
from .feature_map import FeatureMap, HarmonicBlock
from .nufft import NufftAccumulator, compute_harmonics


def accumulate_gram_nufft(
    features: FeatureMap, rows: Rows, offset: float, harmonics: HarmonicBlock
) -> tuple[Array, float]:
    """Compute the Gram matrix of [A | y − offset], and its error relative to the column norms."""
    count = features.size + 1 - 2 * harmonics.order + (not features.intercept)
    accumulator = NufftAccumulator(2 * harmonics.order, len(rows), count)
    products = []
    for block in rows.iter_blocks(accumulator.block_size):
        x = np.asarray(block.x)
        columns = _build_dense_columns(features, block, offset, harmonics)
        weighted = columns if block.weights is None else columns * block.weights
        accumulator.add(harmonics.compute_phase(x), weighted)
        # NumPy sums pairwise, which loses fewer digits than BLAS would.
        products.append([(weighted[i] * columns[i:]).sum(axis=1) for i in range(count)])
    dense = np.zeros((count, count))
    for i, sums in enumerate(zip(*products, strict=True)):
        dense[i, i:] = dense[i:, i] = np.stack(sums, axis=1).sum(axis=1)

    totals = accumulator.compute_sums()
    matrix = _assemble_gram(features, harmonics.span, dense, totals[0], totals[:, 1:])
    # `dense` holds harmonic 0 too, so the difference measures any error common to all grid cells.
    norms = np.sqrt(dense[0, 0] * dense.diagonal())
    common_error = np.abs(np.real(totals[:, 0]) - dense[0]) / np.where(norms > 0, norms, 1)
    return matrix, accumulator.error + common_error.max()


def accumulate_gram_direct(
    features: FeatureMap, rows: Rows, offset: float, harmonics: HarmonicBlock
) -> tuple[Array, float]:
    """As `accumulate_gram_nufft`, by direct sums, which are faster for a few hundred rows."""
    columns = _build_dense_columns(features, rows, offset, harmonics)
    weighted = columns if rows.weights is None else columns * rows.weights
    powers = compute_harmonics(harmonics.compute_phase(np.asarray(rows.x)), harmonics.order)
    # Harmonic K + m is the product of harmonics K and m.
    sums = np.concatenate([weighted, powers[-1:] * weighted[0]]) @ powers.T
    dense = weighted @ columns.T
    totals = np.concatenate([dense[0, :1], sums[0], sums[-1]])
    matrix = _assemble_gram(features, harmonics.span, (dense + dense.T) / 2, totals, sums[:-1])
    return matrix, EPS * (4 + harmonics.order + len(rows) / 8)


def _build_dense_columns(
    features: FeatureMap, rows: Rows, offset: float, harmonics: HarmonicBlock
) -> Array:
    """Stack as rows: a constant, the columns outside the block, and y − offset."""
    blocks = features.evaluate_blocks(np.asarray(rows.x), harmonics.span)[1:]
    return np.concatenate([np.ones((1, len(rows))), *(a.T for a in blocks), [rows.y - offset]])


def _assemble_gram(
    features: FeatureMap, span: slice, dense: Array, totals: np.ndarray, cross: np.ndarray
) -> Array:
    """`totals` are the weights' sums from harmonic 0, and `cross` each column's from harmonic 1."""
    first = int(not features.intercept)
    dense, order = dense[first:, first:], (span.stop - span.start) // 2
    sines_and_cosines = (1j * cross[first:, :order].conj()).view(np.float64)
    rows = np.concatenate([dense[:, : span.start], sines_and_cosines, dense[:, span.start :]], 1)
    matrix = np.empty((features.size + 1, features.size + 1))
    matrix[: span.start], matrix[span.stop :] = rows[: span.start], rows[span.start :]
    matrix[span, : span.start] = sines_and_cosines[: span.start].T
    matrix[span, span.stop :] = sines_and_cosines[span.start :].T
    _fill_harmonic_products(matrix[span, span], totals)
    return matrix


def _fill_harmonic_products(block: Array, totals: np.ndarray) -> None:
    """2 sin a sin b = cos(a − b) − cos(a + b), and likewise for the other three products."""
    order = len(block) // 2
    # Viewed as complex numbers, a row's entries are (with a sine) + j (with a cosine).
    halved = np.concatenate([totals[order - 1 :: -1], totals[1:].conj()]) / 2
    for first, values, combine in (0, halved, np.subtract), (1, 1j * halved, np.add):
        step, shape = values.itemsize, (order, order)
        toeplitz = np.ndarray(shape, complex, values, (order - 1) * step, (-step, step))
        hankel = np.ndarray(shape, complex, values, (order + 1) * step, (step, step))
        combine(toeplitz, hankel, out=block[first::2].view(np.complex128))
