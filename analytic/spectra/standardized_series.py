"""One predictor and its y, without units, so that no choice can depend on them."""

import math
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..inputs.arrays import Array
from ..inputs.observations import Rows, check_rows
from ..inputs.types import ColumnLike, PredictorsLike


def check_series(
    x: PredictorsLike, y: ColumnLike, weights: ColumnLike | None, min_row_count: int
) -> Rows:
    """Return the rows of positive weight, with x as a vector."""
    rows = check_rows(x, y, weights)
    x = np.asarray(rows.x)
    if x.shape[1:] not in ((), (1,)):
        raise InputError(f"x must be one predictor, of shape (N,), got shape {x.shape}")
    rows = Rows(rows.y, x.reshape(-1), rows.weights, rows.predictors).drop_zero_weights()
    if len(rows) < min_row_count:
        raise InputError(
            f"x and y must hold at least {min_row_count} rows that count, got {len(rows)}"
        )
    return rows


@dataclass(frozen=True, eq=False)
class StandardizedSeries:
    """Rows with x = middle + span × t and y = level + spread × z.

    t runs from −½ to ½, so that a frequency is a number of cycles over the data. Under the weights
    w, which add up to 1, z has mean 0 and variance 1 (or is 0, if y is constant).
    """

    t: Array
    z: Array
    w: Array
    middle: float
    span: float
    level: float
    spread: float

    @staticmethod
    def from_rows(rows: Rows) -> StandardizedSeries:
        x = np.asarray(rows.x)
        first, span = float(x.min()), float(np.ptp(x))
        if not span:
            raise InputError(f"x must vary to have a period, but every x is {first:g}")
        w = rows.precisions / rows.precisions.max()
        w /= w.sum()
        y_range = float(np.ptp(rows.y)) or 1.0  # dividing by it first keeps the squares in range
        z = (rows.y - rows.y[0]) / y_range
        z -= (mean := float(w @ z))
        z /= (sd := math.sqrt(w @ z**2)) or 1.0
        level = float(rows.y[0]) + y_range * mean
        return StandardizedSeries(
            (x - first) / span - 0.5, z, w, first + span / 2, span, level, y_range * sd
        )

    def __len__(self) -> int:
        return len(self.t)
