"""Cross-validation scores without refits: each fold is reduced once, and the sums recombined."""

import math
import operator
from collections import defaultdict
from functools import cache, partial, reduce
from typing import NamedTuple

import numpy as np

from ..bases.design_matrix import Design
from ..inputs.arrays import Array
from ..inputs.observations import Rows
from ..numerics.gram_accumulation import AccumulationMethod
from ..numerics.normal_equations import factorize
from ..numerics.predictive_moments import MomentEvaluator, evaluate_moments
from ..numerics.solution import Solution
from ..numerics.solver import StatisticsGetter
from ..numerics.sufficient_statistics import SufficientStatistics
from .leave_one_out import (
    compute_loo,
    compute_min_leverage_complement,
    estimate_leverage_error,
    validate_loo_row_count,
)
from .nested_designs import NestedDesignGroup
from .splitters import Split

_MAX_CACHED_ENTRY_COUNT = 2**24  # above it, each fold's statistics are computed twice


class Scores(NamedTuple):
    """One model's mean squared errors."""

    train_error: float
    test_error: float
    standard_error: float


class FoldErrors(NamedTuple):
    """One model's weighted sums of squared errors on one fold, and the sums of the weights."""

    train_rss: float
    train_weight: float
    test_rss: float
    test_weight: float
    row_standard_error: float = math.nan  # between the test rows; used if there is one fold


def combine_folds(folds: list[FoldErrors]) -> Scores:
    """Pool the errors of all folds."""
    train_rss, train_weight, test_rss, test_weight, row_error = np.array(folds).T
    error = row_error[0] if len(folds) == 1 else compute_standard_error(test_rss, test_weight)
    return Scores(train_rss.sum() / train_weight.sum(), test_rss.sum() / test_weight.sum(), error)


def compute_standard_error(squares: Array, weights: Array) -> float:
    """Compute the standard error of Σ squares / Σ weights over independent parts."""
    count = np.count_nonzero(weights)
    scatter = float(((squares - squares.sum() / weights.sum() * weights) ** 2).sum())
    return math.sqrt(scatter * count / (count - 1)) / weights.sum() if count > 1 else math.nan


def score_folds(group: NestedDesignGroup, rows: Rows, split: Split) -> dict[int, Scores]:
    """Score each member of `group` on the test folds of `split`."""
    offset = group.estimate_offset(rows)

    def get_fold(fold: int) -> StatisticsGetter:
        return group.cache_statistics(rows[split.folds[fold]], offset)

    if len(split.folds) * group.largest.size**2 < _MAX_CACHED_ENTRY_COUNT:
        get_fold = cache(get_fold)

    prefix_sums: dict[AccumulationMethod, tuple[int, SufficientStatistics]] = {}

    def sum_first_folds(count: int, method: AccumulationMethod) -> SufficientStatistics:
        """Extend the last sum, since `count` never decreases."""
        start, total = prefix_sums.get(method) or (1, get_fold(0)(method))
        total = reduce(operator.add, (get_fold(k)(method) for k in range(start, count)), total)
        prefix_sums[method] = count, total
        return total

    def sum_training_folds(
        fold: int, get_test: StatisticsGetter, method: AccumulationMethod
    ) -> SufficientStatistics:
        if split.is_forward:
            return sum_first_folds(fold, method)
        return sum_first_folds(len(split.folds), method) - get_test(method)

    leading = {
        i for i, member in group.members.items() if member.is_leading_block_of(group.largest)
    }
    errors = defaultdict(list)
    for fold in split.test_folds:
        get_test = get_fold(fold)
        get_train = cache(partial(sum_training_folds, fold, get_test))
        test = get_test(AccumulationMethod.GRAM)
        shared = factorize(group.largest.prior, get_train(AccumulationMethod.GRAM))
        for index, member in group.members.items():
            context = f"model {index} without fold {split.labels[fold]}"
            solution = member.solve(get_train, context, shared if index in leading else None)
            test_rss, rss_error = test.compute_rss(solution.beta, member.indices)
            row_error = math.nan
            if len(split.test_folds) == 1 or rss_error > 1e-9 * test_rss:
                held_out = rows[split.folds[fold]]
                fitted, _ = evaluate_moments(member.design, solution, np.asarray(held_out.x))
                squares = held_out.precisions * ((held_out.y - offset) - fitted) ** 2
                test_rss = float(squares.sum())
                row_error = compute_standard_error(squares, held_out.precisions)
            train = solution.statistics
            train_rss, _ = train.compute_rss(solution.beta)
            errors[index].append(
                FoldErrors(train_rss, train.total_weight, test_rss, test.total_weight, row_error)
            )
    return {index: combine_folds(folds) for index, folds in errors.items()}


def score_leave_one_out(group: NestedDesignGroup, rows: Rows) -> dict[int, Scores]:
    """Score each member of `group`. Members with the same columns are evaluated together."""
    offset, weights = group.estimate_offset(rows), rows.precisions
    get_statistics = group.cache_statistics(rows, offset)
    solutions_by_columns: dict[bytes, dict[int, Solution]] = defaultdict(dict)
    for index, member in group.members.items():
        solution = member.solve(get_statistics, f"model {index}")
        validate_loo_row_count(member.design, solution)
        solutions_by_columns[member.indices.tobytes()][index] = solution

    scores = {}
    for solutions in solutions_by_columns.values():
        design = group.members[next(iter(solutions))].design
        moments, min_complements = _sum_loo_errors(design, list(solutions.values()), rows, offset)
        for j, (index, solution) in enumerate(solutions.items()):
            statistics, (total, weighted, squared) = solution.statistics, moments[:, j]
            total_weight, count = statistics.total_weight, statistics.n
            if min_complements[j] > compute_min_leverage_complement(
                estimate_leverage_error(solution)
            ):
                mean = total / total_weight
                scatter = max(squared - 2 * mean * weighted + mean**2 * (weights @ weights), 0)
                error = math.sqrt(scatter * count / max(count - 1, 1)) / total_weight
            else:
                residuals = compute_loo(group.members[index].design, solution, rows).residuals
                squares = weights * residuals**2
                total, error = squares.sum(), compute_standard_error(squares, weights)
            train_rss, _ = statistics.compute_rss(solution.beta)
            scores[index] = Scores(train_rss / total_weight, total / total_weight, error)
    return scores


def _sum_loo_errors(
    design: Design, solutions: list[Solution], rows: Rows, offset: float
) -> tuple[Array, Array]:
    """With q = w (r/(1 − H))² per row, return Σq, Σwq and Σq², and min(1 − H), per solution."""
    evaluator = MomentEvaluator(design, solutions, len(rows))
    if evaluator.nufft and len(solutions) > 4:  # sorted phases are much faster
        rows = rows[np.argsort(evaluator.nufft.harmonics.compute_phase(np.asarray(rows.x)))]
    moments, min_complements = np.zeros((3, len(solutions))), np.ones(len(solutions))
    for block in rows.iter_blocks(evaluator.block_size):
        fitted, variance = evaluator.evaluate(np.asarray(block.x))
        weights = block.precisions
        complement = 1 - weights[:, None] * variance
        min_complements = np.minimum(min_complements, complement.min(axis=0))
        with np.errstate(all="ignore"):  # the caller redoes a model whose leverage is too near 1
            squares = (((block.y - offset)[:, None] - fitted) / complement) ** 2
            moments[:2] += np.array([weights, weights**2]) @ squares
            moments[2] += weights**2 @ squares**2
    return moments, min_complements
