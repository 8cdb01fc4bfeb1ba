"""Models of log y. Their evidence is a density of y, so it includes the Jacobian −Σ log y."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from .inputs.arrays import require_each
from .inputs.observations import Rows
from .row_source import RowSource, SupportsAdd


def validate_log_response(rows: Rows) -> Rows:
    """Return `rows`, or raise `InputError` if a row of positive weight has y ≤ 0."""
    require_each("y", _replace_unweighted(rows), lambda y: y > 0, "be positive for log_y=True")
    return rows


def to_log_response(rows: Rows) -> Rows:
    """Replace y by log y, and by 0 in a row of weight 0. Raise as `validate_log_response` does."""
    y = _replace_unweighted(validate_log_response(rows))
    return replace(rows, y=np.log(y, dtype=np.float64))


def _replace_unweighted(rows: Rows) -> np.ndarray:
    return rows.y if rows.weights is None else np.where(rows.weights > 0, rows.y, 1)


class LogResponseSource:
    """A `RowSource` of log y. After any pass, `log_jacobian` holds −Σ log y."""

    def __init__(self, source: RowSource) -> None:
        self.source, self.predictors, self.log_jacobian = source, source.predictors, 0.0

    def count_rows(self) -> int | None:
        return self.source.count_rows()

    def estimate_y_offset(self) -> float:
        offset = self.source.estimate_y_offset()
        return float(np.log(offset)) if offset > 0 else 0.0

    def sum_partitions[T: SupportsAdd](self, function: Callable[[Rows], T]) -> T:
        total = self.source.sum_partitions(partial(_apply_to_log_response, function))
        self.log_jacobian = total.log_jacobian
        return total.result


@dataclass(frozen=True)
class _ResultWithJacobian[T: SupportsAdd]:
    result: T
    log_jacobian: float

    def __add__(self, other: Self) -> Self:
        return type(self)(self.result + other.result, self.log_jacobian + other.log_jacobian)


def _apply_to_log_response[T: SupportsAdd](
    function: Callable[[Rows], T], rows: Rows
) -> _ResultWithJacobian[T]:
    rows = to_log_response(rows)
    return _ResultWithJacobian(function(rows), -float(rows.y.sum()))
