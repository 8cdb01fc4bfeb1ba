"""Cross-validation of several regressions on the same folds."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..bases.design_matrix import Design
from ..errors import InputError
from ..formatting import TableReprMixin, TextTable, format_number
from ..inputs.alignment import validate_row_alignment
from ..inputs.arrays import Array
from ..inputs.observations import Rows, check_rows
from ..inputs.scalars import Seed
from ..inputs.schema import ColumnSelection
from ..inputs.types import ColumnLike, PredictorsLike
from ..log_response import to_log_response
from ..numerics.predictive_moments import evaluate_moments
from ..numerics.solver import is_wide
from ..regression import Regression, require_regression
from ..row_source import InMemorySource, fit_design
from .fold_scores import (
    FoldErrors,
    Scores,
    combine_folds,
    compute_standard_error,
    score_folds,
    score_leave_one_out,
)
from .leave_one_out import compute_model_loo, validate_not_empty
from .mixture_scores import FoldPredictor
from .nested_designs import CROSS_VALIDATION_TOLERANCE_FRACTION, group_nested_designs
from .splitters import Folds, HoldOut, Split, split_rows


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(TableReprMixin):
    """Mean squared errors, weighted if the rows are.

    Attributes
    ----------
    models : tuple of Regression
    train_error : ndarray of shape (models,)
        Over the folds' training sets; for "loo", of the fit to all rows.
    test_error : ndarray of shape (models,)
        Over all held-out rows.
    standard_error : ndarray of shape (models,)
        Of `test_error`: between folds, or between rows if there is one fold.
    """

    models: tuple[Regression, ...]
    train_error: Array
    test_error: Array
    standard_error: Array

    @property
    def best_index(self) -> int:
        """The index of `best`."""
        return int(np.argmin(self.test_error))

    @property
    def best(self) -> Regression:
        """The model with the smallest test error."""
        return self.models[self.best_index]

    def as_table(self) -> TextTable:
        """Tabulate the errors of each model."""
        columns = zip(
            self.models, self.train_error, self.test_error, self.standard_error, strict=True
        )
        rows = [
            [f"{index}: {model.basis!r}", *map(format_number, errors)]
            for index, (model, *errors) in enumerate(columns)
        ]
        caption = f"Cross-validation. The best is model {self.best_index}: {self.best!r}"
        return TextTable(caption, ["model", "training error", "test error", "± se"], rows)


def cross_validate(
    models: Iterable[Regression],
    x: PredictorsLike,
    y: ColumnLike | None = None,
    folds: Folds = 5,
    seed: Seed = 0,
    weights: ColumnLike | None = None,
) -> CrossValidation:
    """Compute each model's training and test error.

    Parameters
    ----------
    models : iterable of Regression
    x, y, weights
        As for `Regression.fit`.
    folds : int, "loo", array_like of shape (N,), HoldOut or Forward, default 5
        A number of random folds, leave-one-out, a fold label per row, or a splitter.
    seed : int or numpy.random.Generator, default 0
        For random folds.

    Returns
    -------
    CrossValidation

    Raises
    ------
    InputError
        If the data or the folds are invalid, or a training set has no posterior.
    """
    models = require_models(models)
    if (per_row := folds.rows if isinstance(folds, HoldOut) else folds) is folds or _is_mask(
        per_row
    ):
        validate_row_alignment(x=x, y=y, weights=weights, folds=per_row)
    response = get_response(models, y)
    indices_by_selection: dict[ColumnSelection, list[int]] = defaultdict(list)
    for index, model in enumerate(models):
        indices_by_selection[model.basis.selection].append(index)
    # The folds depend on the columns that any model reads, so that all models get the same ones.
    merged = ColumnSelection.merge(indices_by_selection)
    rows_by_selection: dict[ColumnSelection, Rows] = {
        selection: check_rows(x, response, weights, selection=selection)[:]
        for selection in dict.fromkeys([*indices_by_selection, merged])
    }
    is_loo = isinstance(folds, str) and folds == "loo"
    split = None if is_loo else split_rows(rows_by_selection[merged], folds, seed)

    scores: dict[int, Scores] = {}
    for selection, indices in indices_by_selection.items():
        rows = validate_not_empty(rows_by_selection[selection])
        designs = {}
        for index in indices:
            model, design = models[index], models[index].design(rows.predictors)
            if model.is_conjugate and not model.log_y and not _is_wide(design, rows):
                designs[index] = design
            else:
                scores[index] = _score_by_prediction(model, index, rows, split)
        for group in group_nested_designs(designs):
            scores |= score_folds(group, rows, split) if split else score_leave_one_out(group, rows)
    return CrossValidation(models, *np.array([scores[i] for i in range(len(models))]).T)


def _score_by_prediction(model: Regression, index: int, rows: Rows, split: Split | None) -> Scores:
    """Score a model whose squared errors do not follow from sums over the folds."""
    weights, linear = rows.precisions, to_log_response(rows) if model.log_y else rows
    everything = Split([np.flatnonzero(weights)], ["all"])
    if model.is_conjugate and _is_wide(design := model.design(rows.predictors), rows):
        predict = partial(_predict_from_refit, design, linear, split or everything)
    else:
        predict = FoldPredictor(model, linear, split or everything).predict

    def compute_squares(folds: list[int]) -> Array:
        fitted = predict(folds)
        return weights * (rows.y - (np.exp(fitted) if model.log_y else fitted)) ** 2

    if split is None:
        squares = weights * compute_model_loo(model, rows).residuals ** 2
        errors = compute_squares([0]).sum() / weights.sum(), squares.sum() / weights.sum()
        return Scores(*errors, compute_standard_error(squares, weights))
    results = []
    for fold in split.test_folds:
        others = [k for k in range(fold if split.is_forward else len(split.folds)) if k != fold]
        try:
            squares = compute_squares(others)
        except InputError as error:
            raise InputError(f"model {index} without fold {split.labels[fold]}: {error}") from None
        train, test = np.concatenate([split.folds[k] for k in others]), split.folds[fold]
        sums = squares[train].sum(), weights[train].sum(), squares[test].sum(), weights[test].sum()
        results.append(FoldErrors(*sums, compute_standard_error(squares[test], weights[test])))
    return combine_folds(results)


def _is_wide(design: Design, rows: Rows) -> bool:
    return is_wide(InMemorySource(rows).count_rows(), design.size)


def _predict_from_refit(design: Design, rows: Rows, split: Split, folds: list[int]) -> Array:
    training = InMemorySource(rows[np.concatenate([split.folds[k] for k in folds])])
    solution = fit_design(design, training, None, CROSS_VALIDATION_TOLERANCE_FRACTION)
    return evaluate_moments(design, solution, np.asarray(rows.x))[0] + solution.statistics.offset


def require_models(models: Iterable[Regression]) -> tuple[Regression, ...]:
    """Return `models` as a tuple, or raise `InputError` unless it holds one or more regressions."""
    models = tuple(models) if isinstance(models, Iterable) else (models,)
    if not models:
        raise InputError("models must hold at least one model, got an empty list")
    return tuple(map(require_regression, models))


def get_response(models: Iterable[Regression], y: ColumnLike | None) -> ColumnLike | None:
    """Return `y`, or else the name of the column that all `models` predict."""
    if y is not None:
        return y
    responses = list(dict.fromkeys(model.response for model in models))
    if len(responses) > 1:
        raise InputError(f"models must predict the same column, got the responses {responses}")
    return responses[0]


def _is_mask(values: object) -> bool:
    return getattr(getattr(values, "dtype", None), "kind", "") == "b"
