"""Sources of rows, in memory or in Dask, and the fit of a design to one."""

from collections.abc import Callable
from functools import partial
from typing import Protocol, Self

import numpy as np

from .bases.design_matrix import Design
from .inputs.arrays import Array
from .inputs.containers import is_dask_collection
from .inputs.observations import Rows, check_response, check_rows
from .inputs.schema import ALL_COLUMNS, ColumnSelection, PredictorSchema
from .inputs.types import ColumnLike, PredictorsLike
from .numerics.gram_accumulation import AccumulationMethod, compute_statistics, estimate_y_offset
from .numerics.retained_rows import RetainedRows
from .numerics.solver import (
    DEFAULT_TOLERANCE_FRACTION,
    AnySolution,
    is_wide,
    solve_to_tolerance,
    solve_wide,
)
from .numerics.sufficient_statistics import SufficientStatistics


class SupportsAdd(Protocol):
    """A value that is additive over rows."""

    def __add__(self, other: Self, /) -> Self: ...


class RowSource(Protocol):
    """Checked rows that can be read more than once."""

    predictors: PredictorSchema

    def count_rows(self) -> int | None:
        """Return the number of rows of positive weight, or None if that would take a pass."""
        ...

    def estimate_y_offset(self) -> float:
        """Return a central value of y, without a full pass."""
        ...

    def sum_partitions[T: SupportsAdd](self, function: Callable[[Rows], T]) -> T:
        """Apply `function` to each partition of the rows, and add the results."""
        ...


class InMemorySource:
    """A `RowSource` with one partition."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.predictors = rows, rows.predictors

    def count_rows(self) -> int:
        weights = self.rows.weights
        return len(self.rows) if weights is None else int(np.count_nonzero(weights))

    def estimate_y_offset(self) -> float:
        return estimate_y_offset(self.rows)

    def sum_partitions[T: SupportsAdd](self, function: Callable[[Rows], T]) -> T:
        return function(self.rows)


def create_source(
    x: PredictorsLike,
    y: ColumnLike | None,
    weights: ColumnLike | None,
    *,
    like: PredictorSchema | None = None,
    selection: ColumnSelection = ALL_COLUMNS,
) -> RowSource:
    """Check data as `check_rows` does, but leave Dask collections lazy."""
    if x is not None and any(map(is_dask_collection, (x, y, weights))):
        return _create_dask_source(x, y, weights, like, selection)
    return InMemorySource(check_rows(x, y, weights, like=like, selection=selection))


def create_response_source(y: ColumnLike, weights: ColumnLike | None) -> RowSource:
    """As `create_source`, for a model without predictors."""
    if is_dask_collection(y) or is_dask_collection(weights):
        return _create_dask_source(None, y, weights, None, ALL_COLUMNS)
    return InMemorySource(check_response(y, weights))


def _create_dask_source(
    x: object, y: object, weights: object, like: PredictorSchema | None, selection: ColumnSelection
) -> RowSource:
    from .dask_source import DaskSource
    from .inputs.partitions import partition_rows

    return DaskSource(*partition_rows(x, y, weights, like=like, selection=selection))


def get_x(rows: Rows) -> Array:
    """Return x. A model without predictors needs only the number of rows, so y stands in."""
    return rows.y if rows.x is None else rows.x


def fit_design(
    design: Design,
    source: RowSource,
    previous: SufficientStatistics | RetainedRows | None = None,
    tolerance_fraction: float = DEFAULT_TOLERANCE_FRACTION,
    *,
    prefer_dual: bool = False,
) -> AnySolution:
    """Solve for the rows of `source`, together with those that `previous` summarizes.

    `tolerance_fraction` and `prefer_dual` are as for `solve_wide`.
    """
    if previous is not None and previous.n:
        offset = previous.offset
    else:
        offset, previous = source.estimate_y_offset() if design.absorbs_offset else 0.0, None

    if not isinstance(previous, SufficientStatistics):
        count = source.count_rows()
        if count is not None and is_wide(count + (previous.n if previous else 0), design.size):
            rows = source.sum_partitions(partial(RetainedRows.create, design, offset=offset))
            if previous:
                rows = previous + rows if rows.n else previous
            return solve_wide(
                design.prior, rows, design.format_names, tolerance_fraction, prefer_dual=prefer_dual
            )

    def get_statistics(method: AccumulationMethod) -> SufficientStatistics:
        new = source.sum_partitions(
            partial(compute_statistics, design, offset=offset, method=method)
        )
        if isinstance(previous, RetainedRows):
            return previous.reduce(method) + new
        return new if previous is None else previous + new

    return solve_to_tolerance(
        design.prior,
        get_statistics,
        design.format_names,
        tolerance_fraction,
        is_update=isinstance(previous, SufficientStatistics),
    )
