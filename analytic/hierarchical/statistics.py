"""The sufficient statistics of a design with `Groups`: dense sums and sparse sums.

The sparse matrix Z has one column per group term, effect and level, in that order of nesting.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..bases.design_matrix import Design
from ..inputs.arrays import Array
from ..inputs.observations import Rows
from ..integration.forms import build_summation
from ..numerics.double_double import DoubleDouble
from ..numerics.gram_accumulation import AccumulationMethod, compute_statistics
from ..numerics.sufficient_statistics import SufficientStatistics

_MAX_BLOCK_ENTRY_COUNT = 2**22


@dataclass(frozen=True, eq=False)
class GroupStatistics:
    """The sums that involve Z.

    Attributes
    ----------
    gram : scipy.sparse.csr_array, shape (U, U)
        ZᵀWZ.
    cross : ndarray, shape (U, P + 1)
        ZᵀW[A | y − offset].
    row_counts : ndarray, shape (U,)
        The rows of positive weight in each column's level.
    """

    gram: sparse.csr_array
    cross: Array
    row_counts: Array

    def __add__(self, other: GroupStatistics) -> GroupStatistics:
        gram = sparse.csr_array(self.gram + other.gram)
        return GroupStatistics(gram, self.cross + other.cross, self.row_counts + other.row_counts)


@dataclass(frozen=True, eq=False)
class HierarchicalStatistics:
    """All that a posterior keeps of its rows. It is additive over rows."""

    dense: SufficientStatistics
    groups: GroupStatistics

    def __add__(self, other: HierarchicalStatistics) -> HierarchicalStatistics:
        return HierarchicalStatistics(self.dense + other.dense, self.groups + other.groups)

    def extend_levels(self, design: Design, extended: Design) -> HierarchicalStatistics:
        """Insert zeros for the levels that `extended` appends to those of `design`."""
        if design.group_size == extended.group_size:
            return self
        pairs = zip(design.effect_spans.values(), extended.effect_spans.values(), strict=True)
        rows = np.concatenate(
            [new.start - extended.size + np.arange(old.stop - old.start) for old, new in pairs]
        )
        embedding = build_summation(rows, extended.group_size)
        groups = self.groups
        gram = sparse.csr_array(embedding @ groups.gram @ embedding.T)
        padded = GroupStatistics(gram, embedding @ groups.cross, embedding @ groups.row_counts)
        return HierarchicalStatistics(self.dense, padded)

    def compute_rss(self, coefficients: Array) -> float:
        """Compute Σ w (y − Aβ − Zu)², for `coefficients` [β; u] with the offset in β₀."""
        size = len(self.dense.sum_error) - 1
        beta, effects = coefficients[:size].copy(), coefficients[size:]
        beta[:1] -= self.dense.offset
        rss = self.dense.compute_rss(DoubleDouble(beta))[0]
        rss += effects @ (self.groups.gram @ effects + 2 * self.groups.cross @ np.append(beta, -1))
        return max(float(rss), 0.0)


def build_group_matrix(design: Design, x: Array) -> sparse.csr_array:
    """Build Z at `x`, of shape (N, U). The entries of a new level are zero."""
    values, columns = [np.empty((len(x), 0))], [np.empty((len(x), 0), np.intp)]
    for term in design.group_terms:
        codes = term.get_codes(x)[:, None]
        is_known = codes < len(term.levels)
        starts = [design.effect_spans[v.name].start - design.size for v in term.effect_variables]
        if term.levels:
            values.append(term.evaluate_effects(x) * is_known)
            columns.append(codes * is_known + starts)
    entries = np.hstack(values)
    boundaries = entries.shape[1] * np.arange(len(x) + 1)
    shape = len(x), design.group_size
    return sparse.csr_array((entries.ravel(), np.hstack(columns).ravel(), boundaries), shape=shape)


def compute_hierarchical_statistics(
    design: Design, rows: Rows, offset: float, method: AccumulationMethod
) -> HierarchicalStatistics:
    """Reduce `rows`. `method` applies to the dense sums, in which the cancellation occurs."""
    dense, size = compute_statistics(design, rows, offset, method), design.group_size
    groups = GroupStatistics(
        sparse.csr_array((size, size)), np.zeros((size, design.size + 1)), np.zeros(size)
    )
    block_size = max(_MAX_BLOCK_ENTRY_COUNT // (design.size + 8), size)
    for block in rows.iter_blocks(block_size) if size else ():
        block = block.drop_zero_weights()
        x = np.asarray(block.x)
        matrix = build_group_matrix(design, x)
        weighted = sparse.csr_array(matrix.T @ sparse.diags_array(block.precisions))
        groups += GroupStatistics(
            sparse.csr_array(weighted @ matrix),
            weighted @ np.column_stack([design.columns(x), block.y - offset]),
            np.bincount(matrix.indices, minlength=size).astype(np.float64),
        )
    return HierarchicalStatistics(dense, groups)
