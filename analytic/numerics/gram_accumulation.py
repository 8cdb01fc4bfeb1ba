"""Three methods that reduce rows to `SufficientStatistics`, from fastest to most precise.

| Method          | Correct digits in the posterior, at condition number κ |
|-----------------|--------------------------------------------------------|
| `GRAM`          | 15 − 2 log₁₀ κ                                         |
| `QR`            | 14 − log₁₀ κ                                           |
| `DOUBLE_DOUBLE` | 30 − 2 log₁₀ κ                                         |
"""

import math
from collections.abc import Iterator
from enum import IntEnum
from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..inputs.arrays import Array
from ..inputs.observations import Rows
from ..inputs.scalars import MAX_SCALE, MIN_SCALE
from .double_double import DOUBLE_DOUBLE_EPS, EPS, DoubleDouble
from .feature_map import FeatureMap, select_nufft_block
from .lapack import lapack
from .nufft_gram import accumulate_gram_direct, accumulate_gram_nufft
from .sufficient_statistics import SufficientStatistics
from .threads import map_in_threads

CHUNK_SIZE = 2**20  # rows per float64 accumulation; chunks are added in double-double
# Either size amortizes the fixed cost of the FFTs.
MIN_NUFFT_ROW_COUNT = 1024
MIN_NUFFT_ENTRY_COUNT = 25_000
_MIN_DIRECT_SUM_ENTRY_COUNT = 8192  # below it, forming the columns is as fast
_PARALLEL_COLUMN_COUNTS = range(16, 256)


class AccumulationMethod(IntEnum):
    """How the Gram matrix is accumulated."""

    GRAM = 0
    QR = 1
    DOUBLE_DOUBLE = 2


class _Gram(NamedTuple):
    """A Gram matrix, with errors relative to the column norms."""

    matrix: DoubleDouble
    sum_error: float
    column_error: float
    column_eps: float = EPS  # the precision in which the columns were evaluated


def estimate_y_offset(rows: Rows) -> float:
    """Return the weighted mean of a subsample of y. Subtracting it avoids cancellation."""
    step = len(rows) // 4096 + 1
    y = rows.y[::step].astype(np.float64, copy=False)
    weights = np.ones(len(y)) if rows.weights is None else rows.weights[::step].astype(np.float64)
    mean = float(weights @ y / total) if (total := weights.sum()) else 0.0
    return mean if math.isfinite(mean) else 0.0


def compute_statistics(
    features: FeatureMap, rows: Rows, offset: float, method: AccumulationMethod
) -> SufficientStatistics:
    """Reduce `rows` in one pass, in memory that is independent of their number.

    Raises
    ------
    InputError
        If a column is not finite, or its squares overflow or underflow.
    """
    total = None
    for index, chunk in enumerate(rows.iter_blocks(CHUNK_SIZE)):
        with np.errstate(over="ignore", invalid="ignore"):
            statistics = _compute_chunk_statistics(features, chunk, offset, method)
        _validate_range(features, chunk, statistics, first_row=index * CHUNK_SIZE)
        total = statistics if total is None else total + statistics
    return total or SufficientStatistics.create_empty(
        np.append(features.rounding_counts, 0), offset
    )


def _compute_chunk_statistics(
    features: FeatureMap, rows: Rows, offset: float, method: AccumulationMethod
) -> SufficientStatistics:
    entry_count = len(rows) * features.size
    is_large = len(rows) >= MIN_NUFFT_ROW_COUNT or entry_count >= MIN_NUFFT_ENTRY_COUNT
    if method is AccumulationMethod.DOUBLE_DOUBLE:
        gram = _accumulate_double_double(features, rows, offset)
    elif method is AccumulationMethod.QR:
        gram = _accumulate_qr(features, rows, offset)
    elif entry_count >= _MIN_DIRECT_SUM_ENTRY_COUNT and (harmonics := select_nufft_block(features)):
        accumulate = accumulate_gram_nufft if is_large else accumulate_gram_direct
        matrix, error = accumulate(features, rows, offset, harmonics)
        gram = _Gram(DoubleDouble(matrix), error, 0)
    else:
        gram = _accumulate_dense(features, rows, offset)

    n, total_weight, log_weight = len(rows), float(len(rows)), 0.0
    if rows.weights is not None:
        weights = rows.weights if rows.weights.min() > 0 else rows.weights[rows.weights > 0]
        n, total_weight, log_weight = len(weights), weights.sum(), np.log(weights).sum()
    squares = gram.matrix.hi.diagonal().copy()
    for block in features.harmonic_blocks:  # a sinusoid's error is absolute, also near its zeros
        squares[block.span] = total_weight
    rounding_counts = np.concatenate([features.rounding_counts, [0.0]])
    column_error = gram.column_error + gram.column_eps * (2 + rounding_counts)
    return SufficientStatistics(
        gram.matrix,
        gram.sum_error * squares,
        column_error**2 * squares,
        rounding_counts,
        offset,
        n,
        float(total_weight),
        float(log_weight),
    )


class _Segment(NamedTuple):
    """Consecutive rows of [A | y − offset], as blocks of columns, and their weights."""

    parts: list[Array]
    weights: Array | None

    def iter_weighted_blocks(self, block_size: int) -> Iterator[Array]:
        """Yield √w [A | y − offset] for each block of rows, in one reused buffer."""
        buffer = None
        for start in range(0, len(self.parts[0]), block_size):
            parts = [part[start : start + block_size] for part in self.parts]
            if buffer is None:
                columns = buffer = np.concatenate(parts, axis=1)
            else:
                columns = np.concatenate(parts, axis=1, out=buffer[: len(parts[0])])
            if self.weights is not None:
                columns *= np.sqrt(self.weights[start : start + block_size, None])
            yield columns


def _iter_segments(
    features: FeatureMap, rows: Rows, offset: float, segment_size: int
) -> Iterator[_Segment]:
    """Evaluate the columns of float64 `rows`."""
    x = np.asarray(_get_x(rows))
    for start in range(0, len(rows), segment_size):
        span = slice(start, start + segment_size)
        parts = [*features.evaluate_blocks(x[span]), rows.y[span, None] - offset]
        yield _Segment(parts, None if rows.weights is None else rows.weights[span])


def _get_x(rows: Rows) -> Array:
    return rows.y if rows.x is None else rows.x  # an intercept alone needs only the length


def _accumulate_dense(features: FeatureMap, rows: Rows, offset: float) -> _Gram:
    block_size = 2048 if 24 < features.size < 128 else 4096  # to fit the cache, where possible

    def sum_products(segment: _Segment) -> Array:
        return reduce(iadd, (b.T @ b for b in segment.iter_weighted_blocks(block_size)))

    # BLAS gains little from threads on a narrow matrix, so the segments get them.
    is_parallel = features.size in _PARALLEL_COLUMN_COUNTS and len(rows) >= 32 * block_size
    segments = _iter_segments(features, rows, offset, block_size * (8 if is_parallel else 1))
    matrix = reduce(iadd, (map_in_threads if is_parallel else map)(sum_products, segments))
    # BLAS adds a few hundred terms sequentially, and equal terms all round the same way.
    addition_count = min(len(rows), 512) + len(rows) / block_size
    return _Gram(DoubleDouble(matrix), EPS * (4 + addition_count / 8), 0)


def _accumulate_qr(features: FeatureMap, rows: Rows, offset: float) -> _Gram:
    """Blockwise Householder QR. RᵀR is formed in double-double, so it loses no digits."""
    size = features.size + 1
    factor = np.zeros((size, size), order="F")
    for segment in _iter_segments(features, rows, offset, 2048):
        columns = np.asfortranarray(next(segment.iter_weighted_blocks(2048)))
        factor, *_ = lapack.dtpqrt(0, min(size, 16), factor, columns, 1, 1)  # overwrites both
    column_error = EPS * (8 + math.sqrt(len(rows)) / 4)
    return _Gram(DoubleDouble(factor.T) @ factor, 8 * DOUBLE_DOUBLE_EPS, column_error)


def _accumulate_double_double(features: FeatureMap, rows: Rows, offset: float) -> _Gram:
    matrix = DoubleDouble.from_operand(0.0)
    block_size = max(2**16 // max(features.size, 1), 1024)
    for block in rows.iter_blocks(block_size):
        y = DoubleDouble(block.y[:, None]) - offset
        columns = DoubleDouble.hstack([features.evaluate_double_double(_get_x(block)), y])
        if block.weights is not None:
            columns *= DoubleDouble.sqrt(block.weights[:, None])
        matrix += columns.T @ columns
    sum_error = DOUBLE_DOUBLE_EPS * (4 + len(rows) / block_size / 8)
    return _Gram(matrix, sum_error, 0, 8 * DOUBLE_DOUBLE_EPS)


def _validate_range(
    features: FeatureMap, rows: Rows, statistics: SufficientStatistics, first_row: int
) -> None:
    squares = statistics.sums.hi.diagonal()
    if squares.min() > MIN_SCALE**4 and squares.max() < MAX_SCALE**4:
        return
    if ((squares == 0) | (squares > MIN_SCALE**4) & (squares < MAX_SCALE**4)).all():
        # A zero column is usually exact, as for a knot beyond the data. A sample shows if it is
        # instead in units so small that its squares underflow.
        rows, first_row = rows[:: len(rows) // 2048 + 1], 0
    maxima = np.zeros(features.size + 1)
    for index, block in enumerate(rows.iter_blocks(2048)):
        columns = features.columns(_get_x(block), first_row + index * 2048)
        magnitudes = np.abs(np.column_stack([columns, block.y - statistics.offset]))
        maxima = np.maximum(maxima, magnitudes.max(axis=0))
    out_of_range = ~(squares < MAX_SCALE**4) | ((maxima > 0) & (maxima < MIN_SCALE**2))
    if out_of_range.any():
        j = int(np.argmax(out_of_range))
        raise InputError(
            f"{(*features.names, 'y')[j]} reaches {maxima[j]:.3g}, which float64 cannot square: "
            "change the units, or give the basis an origin and a scale"
        )
