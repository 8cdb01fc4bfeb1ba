"""Dask collections as a source of rows: one result per partition, added in a tree."""

import operator
from collections.abc import Callable
from functools import reduce
from itertools import batched

from dask.delayed import Delayed, delayed

from .inputs.observations import Rows
from .inputs.schema import PredictorSchema
from .numerics.gram_accumulation import estimate_y_offset


class DaskSource:
    """A `RowSource` whose rows stay on the workers. Only the statistics are transferred.

    The parameters are the results of `partition_rows`.
    """

    def __init__(self, predictors: PredictorSchema, partitions: list[Delayed]) -> None:
        self.predictors, self.partitions = predictors, partitions

    def count_rows(self) -> None:
        """Return None, because a count would take a pass."""

    def estimate_y_offset(self) -> float:
        """Use the first partition that has rows, which saves a pass over the others."""
        for rows in self.partitions:
            if (offset := delayed(_estimate_partition_offset)(rows).compute()) is not None:
                return offset
        return 0.0

    def sum_partitions[T](self, function: Callable[[Rows], T]) -> T:
        """Apply `function` to each partition, and add the results."""
        level = [delayed(function)(rows) for rows in self.partitions]
        while len(level) > 1:
            batches = batched(level, 8, strict=False)
            level = [delayed(reduce)(operator.add, batch) for batch in batches]
        return level[0].compute()


def _estimate_partition_offset(rows: Rows) -> float | None:
    return estimate_y_offset(rows) if rows.precisions.any() else None
