"""Splitting rows into training and test sets."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..formatting import quote_value
from ..inputs.arrays import to_vector
from ..inputs.categories import encode_labels
from ..inputs.observations import Rows
from ..inputs.scalars import Seed, create_rng, validate_finite, validate_integer
from ..inputs.types import ColumnLike

type Indices = NDArray[np.intp]


@dataclass(frozen=True)
class HoldOut:
    """One test set, for `cross_validate`.

    Parameters
    ----------
    rows : float or array_like, default 0.25
        A fraction of the rows to draw at random, a Boolean mask of shape (N,), or row indices.
    """

    rows: float | ColumnLike = 0.25


@dataclass(frozen=True)
class Forward:
    """Forward chaining, for `cross_validate`: each fold is predicted from the earlier rows.

    The rows are sorted by x and cut into `folds` + 1 runs of about equal size. Rows with equal x
    are in one run. With several predictors, the order of the rows is taken as time.

    Parameters
    ----------
    folds : int, default 5
        The number of test sets.
    """

    folds: int = 5


type Folds = int | str | ColumnLike | HoldOut | Forward


@dataclass(frozen=True)
class Split:
    """Disjoint folds. A test fold is predicted from all others, or from the earlier ones."""

    folds: list[Indices]
    labels: list[str]
    first_test_fold: int = 0
    is_forward: bool = False

    @property
    def test_folds(self) -> range:
        """The indices of the folds that are predicted."""
        return range(self.first_test_fold, len(self.folds))


def split_rows(rows: Rows, folds: Folds, seed: Seed) -> Split:
    """Split the rows of positive weight.

    `folds` is a number of random folds, a label per row, a `HoldOut` or a `Forward`.
    """
    active = np.flatnonzero(rows.precisions > 0)
    if isinstance(folds, HoldOut):
        return _split_hold_out(folds.rows, len(rows), active, seed)
    if isinstance(folds, Forward):
        return _split_forward(rows, validate_integer("folds", folds.folds, minimum=1) + 1, active)
    if isinstance(folds, str):
        raise InputError(
            f"folds must be a number, 'loo' or a label per row, got {quote_value(folds)}"
        )
    if np.ndim(folds) == 0:  # pyright: ignore[reportArgumentType]
        count = validate_integer("folds", folds, minimum=2)
        _validate_fold_count(count, len(active), "rows")
        parts = np.array_split(create_rng(seed).permutation(active), count)
        return Split([np.sort(part) for part in parts], list(map(str, range(count))))
    return _split_by_label(folds, len(rows), active)


def _validate_fold_count(fold_count: int, limit: int, noun: str) -> None:
    if fold_count > limit:
        raise InputError(
            f"folds must not outnumber the {noun}, got {fold_count} folds for {limit} {noun}"
        )


def _split_forward(rows: Rows, count: int, active: Indices) -> Split:
    _validate_fold_count(count, len(active), "rows")
    labels = list(map(str, range(count)))
    if rows.predictors.numeric_count != 1:
        return Split(np.array_split(active, count), labels, 1, is_forward=True)
    x = np.asarray(rows.x)[active].reshape(len(active), -1)[:, 0]
    order = np.argsort(x, kind="stable")
    boundaries = np.flatnonzero(np.diff(x[order])) + 1  # where x changes
    _validate_fold_count(count, len(boundaries) + 1, "distinct x")
    # Move each cut of an equal split to the nearest boundary, and leave no run empty.
    step = np.arange(count - 1)
    size, remainder = divmod(len(active), count)
    targets = (step + 1) * size + np.minimum(step + 1, remainder)
    nearest = np.searchsorted((boundaries[:-1] + boundaries[1:]) / 2, targets)
    slack = np.maximum.accumulate(nearest - step).clip(0, len(boundaries) - len(step))
    return Split(np.split(active[order], boundaries[slack + step]), labels, 1, is_forward=True)


def _split_by_label(labels: ColumnLike, row_count: int, active: Indices) -> Split:
    codes, levels = encode_labels("folds", labels)
    if len(codes) != row_count:
        raise InputError(
            f"folds must hold one label per row, shape ({row_count},), got {codes.shape}"
        )
    order = active[np.argsort(codes[active], kind="stable")]
    present, starts = np.unique(codes[order], return_index=True)
    if len(present) < 2:
        raise InputError(f"folds must hold at least 2 different labels, got {len(present)}")
    return Split(np.split(order, starts[1:]), [levels[code] for code in present])


def _split_hold_out(
    selection: float | ColumnLike, row_count: int, active: Indices, seed: Seed
) -> Split:
    if np.ndim(selection) == 0:  # pyright: ignore[reportArgumentType]
        if not 0 < (fraction := validate_finite("HoldOut.rows", selection)) < 1:
            raise InputError(f"a held-out fraction must lie between 0 and 1, got {selection}")
        indices = create_rng(seed).permutation(active)[: round(fraction * len(active))]
    else:
        indices = to_vector("HoldOut.rows", selection)
    is_test = np.zeros(row_count, dtype=bool)
    try:
        is_test[indices] = True
    except IndexError as error:
        raise InputError(f"held-out rows must be a mask or row indices: {error}") from None
    folds = [active[~is_test[active]], active[is_test[active]]]
    if not all(map(len, folds)):
        raise InputError(f"both sets need rows, got {len(folds[1])} of {len(active)} held out")
    return Split(folds, ["training", "held-out"], first_test_fold=1)
