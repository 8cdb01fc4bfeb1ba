"""The fitted curve aᵀβ̄ and its unit variance aᵀM⁻¹a at many x, with a = φ(x)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..inputs.arrays import Array
from .double_double import DoubleDouble, round_up_to_power_of_two
from .dual_solution import DualSolution, evaluate_columns
from .feature_map import FeatureMap, select_nufft_block
from .gram_accumulation import MIN_NUFFT_ROW_COUNT
from .nufft import NUFFT_BLOCK_SIZE, NufftGrid
from .nufft_moments import NufftMomentEvaluator, to_complex_series
from .solution import Solution
from .solver import DEFAULT_TOLERANCE_FRACTION

MAX_FLOAT64_ERROR_FRACTION = 0.01  # of the tolerance; above it, predictions use double-double


def evaluate_moments(
    features: FeatureMap,
    solution: Solution | DualSolution,
    x: np.ndarray,
    mask: Array | None = None,
) -> tuple[Array, Array]:
    """Evaluate aᵀβ̄ (without the offset of y) and aᵀM⁻¹a. Each has shape (len(x),).

    `mask`, of shape (P,), is 1 for the columns to include and 0 for the others.
    """
    if isinstance(solution, DualSolution):
        # A point costs 4NP operations. For many, the P × P system and a NUFFT are faster.
        is_many = len(x) > max(features.size**2 / solution.statistics.n / 4, MIN_NUFFT_ROW_COUNT)
        if not (is_many and select_nufft_block(features) and solution.float64_primal):
            return _evaluate_dual_moments(solution, x, mask)
        solution = solution.float64_primal
    if mask is not None:
        solution = mask_solution(solution, mask)
    mean, variance = np.empty((2, len(x)))
    evaluator = MomentEvaluator(features, [solution], len(x))
    for start in range(0, len(x), evaluator.block_size):
        rows = slice(start, start + evaluator.block_size)
        means, variances = evaluator.evaluate(x[rows].astype(np.float64, copy=False), start)
        mean[rows], variance[rows] = means[:, 0], variances[:, 0]
    return mean, variance


def _evaluate_dual_moments(
    solution: DualSolution, x: np.ndarray, mask: Array | None
) -> tuple[Array, Array]:
    mean, variance = np.empty((2, len(x)))
    is_precise = solution.is_precise and solution.evaluation_error > DEFAULT_TOLERANCE_FRACTION
    block_size = max(2**19 // solution.prior.size, 128)
    for start in range(0, len(x), block_size):
        rows = slice(start, start + block_size)
        block = np.asarray(x[rows], dtype=np.float64)
        columns = evaluate_columns(solution.statistics, block, is_precise, start)
        if mask is not None:
            columns *= mask
        mean[rows] = columns @ solution.beta.hi
        variance[rows] = solution.factorization.compute_variances(columns)
    return mean, variance


def mask_solution(solution: Solution, mask: Array) -> Solution:
    """Set to zero the coefficients at which `mask`, of shape (P,), is 0 and not 1."""
    inverse_factor = solution.inverse_factor.scale(mask[:, None])
    return replace(solution, beta=solution.beta.scale(mask), inverse_factor=inverse_factor)


def evaluate_mean(features: FeatureMap, beta: Array, x: np.ndarray) -> Array:
    """Evaluate Aβ in float64, of shape (len(x),), without the cost of the variances."""
    mean = np.empty(len(x))
    harmonics = select_nufft_block(features) if len(x) >= MIN_NUFFT_ROW_COUNT else None
    if harmonics is None:
        for start in range(0, len(x), 2048):
            mean[start : start + 2048] = features.columns(x[start : start + 2048], start) @ beta
        return mean
    grid = NufftGrid(harmonics.order, len(x))
    series = to_complex_series(beta[harmonics.span], 0.0)[: harmonics.order + 1]
    tables, dense_beta = grid.build_tables(series[None]), np.delete(beta, harmonics.span)
    for start in range(0, len(x), NUFFT_BLOCK_SIZE):
        block = x[start : start + NUFFT_BLOCK_SIZE].astype(np.float64, copy=False)
        values = grid.evaluate(tables, harmonics.compute_phase(block))[:, 0]
        dense = np.hstack(features.evaluate_blocks(block, harmonics.span))
        mean[start : start + NUFFT_BLOCK_SIZE] = values + dense @ dense_beta
    return mean


def evaluate_moments_double_double(
    features: FeatureMap, solution: Solution, x: Array
) -> tuple[DoubleDouble, DoubleDouble]:
    """As `evaluate_moments`, in double-double and for one block of rows."""
    # A double-double product's error is relative to the largest entry, so equilibrate the columns.
    scale = round_up_to_power_of_two(np.sqrt(solution.unit_variance))
    columns = features.evaluate_double_double(x).scale(scale)
    whitened = columns @ solution.inverse_factor.scale(1 / scale[:, None])
    variance = (whitened * whitened) @ np.ones((len(scale), 1))
    return (columns @ solution.beta.scale(1 / scale)[:, None])[:, 0], variance[:, 0]


class MomentEvaluator:
    """Evaluates several solutions for the same `features`, at `row_count` points in total."""

    def __init__(self, features: FeatureMap, solutions: Sequence[Solution], row_count: int) -> None:
        self.features, self.solutions = features, solutions
        self.block_size = max(2**17 // features.size, 256)
        self.nufft = None
        if (
            row_count >= MIN_NUFFT_ROW_COUNT
            and (harmonics := select_nufft_block(features))
            and all(each.evaluation_error <= MAX_FLOAT64_ERROR_FRACTION for each in solutions)
        ):
            self.nufft = NufftMomentEvaluator(features, solutions, row_count, harmonics)
            self.block_size = max(2 * NUFFT_BLOCK_SIZE // self.nufft.tables.shape[2], 512)

    def evaluate(self, x: Array, first_row: int = 0) -> tuple[Array, Array]:
        """Return the means and the unit variances, each of shape (len(x), len(solutions))."""
        if self.nufft is None:
            return self._evaluate_dense(x, first_row)
        with np.errstate(over="ignore", invalid="ignore"):
            means, variances, inaccurate_rows = self.nufft.evaluate(x)
        if not np.isfinite(means).all():
            self.features.columns(x, first_row)  # raises, and names the feature and the row
        for start in range(0, len(inaccurate_rows), 1024):
            rows = inaccurate_rows[start : start + 1024]
            means[rows], variances[rows] = self._evaluate_dense(x[rows])
        return means, variances

    def _evaluate_dense(self, x: Array, first_row: int = 0) -> tuple[Array, Array]:
        columns = self.features.columns(x, first_row)
        means, variances = np.empty((2, len(x), len(self.solutions)))
        for j, solution in enumerate(self.solutions):
            if solution.evaluation_error > MAX_FLOAT64_ERROR_FRACTION:
                mean, variance = evaluate_moments_double_double(self.features, solution, x)
                means[:, j], variances[:, j] = mean.hi, variance.hi
            else:
                whitened = columns @ solution.inverse_factor.hi
                means[:, j] = columns @ solution.beta.hi
                variances[:, j] = np.einsum("ij,ij->i", whitened, whitened)
        return means, variances
