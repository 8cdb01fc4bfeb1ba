"""The symbolic phase of a sparse Cholesky factorization: its order, and the entries it fills.

Variables that share no entry of the matrix, such as the levels of one grouping factor, can be
eliminated at the same time. They form a *stage*. Varying slopes take a stage per slope, nested
factors a stage per factor, and a random walk is halved by each stage (cyclic reduction). What
remains when no variable is sparse enough is the dense *core*, which ends with the constant 1.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .forms import Indices, build_summation, get_shape, list_pairs

# An indexed update costs about this many times more than a dense one, per side of the matrix.
_INDEXING_OVERHEAD = 6
_MIN_STAGE_FRACTION = 0.02  # of the remaining variables


@dataclass(frozen=True, eq=False)
class Stage:
    """The index arrays that eliminate `pivots`. An *entry* is an off-diagonal of a pivot."""

    pivots: slice  # in elimination order
    diagonal: Indices  # the storage index of each pivot
    entries: Indices  # the storage index of each entry
    entry_pivot: Indices  # counted from the first pivot
    entry_row: Indices
    sum_by_pivot: sparse.csr_array
    first: Indices  # each pair of entries of one pivot updates one later element
    second: Indices
    pair_target: Indices
    targets: Indices  # without repeats
    sum_by_target: sparse.csr_array
    sum_by_first: sparse.csr_array
    sum_by_second: sparse.csr_array  # leaves out the pairs of an entry with itself


class EliminationOrder:
    """The storage of the lower triangle of a symmetric matrix and its fill, column by column.

    Parameters
    ----------
    rows, columns : ndarray of int
        The elements that may be non-zero.
    size : int
        The number of variables, of which the last is the constant.
    """

    def __init__(self, rows: Indices, columns: Indices, size: int) -> None:
        stages, core = _partition_variables(rows, columns, size)
        self.size, self.core_size = size, len(core)
        self.order = np.concatenate([*(pivots for pivots, _ in stages), core])
        self.rank = np.argsort(self.order)
        keys = [self._compute_keys(pivots, pivots) for pivots, _ in stages]
        for pivots, neighbors in stages:
            owners = np.repeat(pivots, np.diff(neighbors.indptr))
            keys.append(self._compute_keys(owners, neighbors.indices))
        self.core_columns, self.core_rows = np.triu_indices(len(core))
        self.core_start = sum(map(len, keys))
        keys.append(self._compute_keys(core[self.core_columns], core[self.core_rows]))
        self._keys = np.sort(np.concatenate(keys))
        self.diagonal = np.searchsorted(self._keys, np.arange(size) * (size + 1))
        bounds = np.cumsum([0, *(len(pivots) for pivots, _ in stages)]).tolist()
        self.stages = list(map(self._build_stage, bounds, bounds[1:]))

    def __len__(self) -> int:
        return len(self._keys)

    def locate(self, rows: Indices, columns: Indices) -> Indices:
        """Find the storage index of each element, given in the original order."""
        return np.searchsorted(self._keys, self._compute_keys(rows, columns))

    def _compute_keys(self, rows: Indices, columns: Indices) -> Indices:
        rows, columns = self.rank[rows], self.rank[columns]
        return np.minimum(rows, columns) * self.size + np.maximum(rows, columns)

    def _build_stage(self, start: int, stop: int) -> Stage:
        span = np.arange(self.diagonal[start], self.diagonal[stop])
        column, row = np.divmod(self._keys[span], self.size)
        entries, pivot, row = (values[row != column] for values in (span, column - start, row))
        first, second = list_pairs(np.searchsorted(pivot, np.arange(stop - start + 1)))
        pair_target = np.searchsorted(self._keys, row[first] * self.size + row[second])
        is_target = np.bincount(pair_target, minlength=len(self)) > 0
        targets, target_index = np.flatnonzero(is_target), (is_target.cumsum() - 1)[pair_target]
        off_diagonal = np.where(first == second, len(entries), second)
        return Stage(
            slice(start, stop),
            self.diagonal[start:stop],
            entries,
            pivot,
            row,
            build_summation(pivot, stop - start),
            first,
            second,
            pair_target,
            targets,
            build_summation(target_index, len(targets)),
            build_summation(first, len(entries)),
            build_summation(off_diagonal, len(entries) + 1)[:-1],
        )


def _partition_variables(
    rows: Indices, columns: Indices, size: int
) -> tuple[list[tuple[Indices, sparse.csr_array]], Indices]:
    """Choose each stage's pivots, with their neighbors at that time, and the core."""
    remaining, stages = np.arange(size), []
    if size <= 2 * _INDEXING_OVERHEAD:
        return stages, remaining
    rows, columns = np.append(rows, remaining), np.append(columns, np.full(size, size - 1))
    graph = sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape=(size, size))
    graph = graph + graph.T + sparse.eye_array(size, dtype=bool)
    while len(pivots := _select_independent_set(graph, remaining)) > max(
        1, _MIN_STAGE_FRACTION * len(remaining)
    ):
        remaining = np.setdiff1d(remaining, pivots, assume_unique=True)
        mask = sparse.diags_array(np.isin(np.arange(size), remaining), dtype=bool)
        neighbors = sparse.csr_array(graph[pivots] @ mask)
        stages.append((pivots, neighbors))
        graph = sparse.csr_array(mask @ graph @ mask + neighbors.T @ neighbors)
    return stages, remaining


def _select_independent_set(graph: sparse.csr_array, remaining: Indices) -> Indices:
    """Select greedily, by increasing degree, sparse variables that are not neighbors."""
    degree = np.diff(graph.indptr)[remaining[:-1]] - 1
    order = np.argsort(degree, kind="stable")
    candidates = remaining[order[_INDEXING_OVERHEAD * degree[order] < len(remaining)]]
    is_blocked, selected = np.zeros(get_shape(graph)[0], bool), []
    boundaries, neighbors = graph.indptr.tolist(), graph.indices
    for variable in candidates.tolist():
        if not is_blocked[variable]:
            selected.append(variable)
            is_blocked[neighbors[boundaries[variable] : boundaries[variable + 1]]] = True
    return np.sort(np.array(selected, dtype=np.intp))
