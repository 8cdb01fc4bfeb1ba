"""Designs that share one pass over the rows, because their columns are a subset of one design's."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..bases.design_matrix import Design
from ..errors import InputError
from ..inputs.observations import Rows
from ..numerics.gram_accumulation import compute_statistics, estimate_y_offset
from ..numerics.normal_equations import Cholesky
from ..numerics.solution import Solution
from ..numerics.solver import StatisticsGetter, solve_to_tolerance

CROSS_VALIDATION_TOLERANCE_FRACTION = 0.01  # so that it matches a refit to eight digits


@dataclass(frozen=True)
class NestedDesign:
    """A design, and the indices of its columns in the largest design of its group."""

    design: Design
    indices: NDArray[np.intp]

    def is_leading_block_of(self, largest: Design) -> bool:
        """Test whether this design's matrix M is the leading block of that of `largest`."""
        size = self.design.size
        return np.array_equal(self.indices, np.arange(size)) and np.array_equal(
            self.design.penalty, largest.penalty[:size]
        )

    def solve(
        self, get_statistics: StatisticsGetter, context: str, shared: Cholesky | None = None
    ) -> Solution:
        """Solve from the largest design's statistics. `context` prefixes an error message."""
        try:
            return solve_to_tolerance(
                self.design.prior,
                lambda method: get_statistics(method).select_columns(self.indices),
                self.design.format_names,
                CROSS_VALIDATION_TOLERANCE_FRACTION,
                shared=shared,
            )
        except InputError as error:
            raise InputError(f"{context}: {error}") from None


@dataclass
class NestedDesignGroup:
    """The designs whose columns are among those of `largest`, keyed by model index."""

    largest: Design
    members: dict[int, NestedDesign] = field(default_factory=dict)

    def estimate_offset(self, rows: Rows) -> float:
        """Return the constant to subtract from y."""
        return estimate_y_offset(rows) if self.largest.absorbs_offset else 0.0

    def cache_statistics(self, rows: Rows, offset: float) -> StatisticsGetter:
        """Return a function that computes the statistics of `rows` once per method."""
        return cache(lambda method: compute_statistics(self.largest, rows, offset, method))


def group_nested_designs(designs: Mapping[int, Design]) -> list[NestedDesignGroup]:
    """Partition `designs`, which are keyed by model index, into groups."""
    groups: list[NestedDesignGroup] = []
    for index, design in sorted(designs.items(), key=lambda item: -item[1].size):
        for group in groups:
            if (indices := design.find_column_indices(group.largest)) is not None:
                group.members[index] = NestedDesign(design, indices)
                break
        else:
            member = NestedDesign(design, np.arange(design.size))
            groups.append(NestedDesignGroup(design, {index: member}))
    return groups
