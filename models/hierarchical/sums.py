"""One pass over the rows, which reduces them to sums whose size does not depend on their count."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...analytic.bases.design_matrix import Design
from ...analytic.inputs.arrays import Array
from ...analytic.inputs.observations import Rows
from ...analytic.numerics.lapack import lapack

_BLOCK_ENTRY_COUNT = 1 << 20


@dataclass(frozen=True)
class RowSums:
    """Products of the dense columns D = [A | y] and the sparse group columns Z, rows × √weight.

    Z has the levels of each effect of each `Groups`, in order.

    Attributes
    ----------
    factor : ndarray of shape (k, P + 1)
        R, with RᵀR = DᵀD. It comes from QR, which does not square the condition number.
    cross : ndarray of shape (G, P + 1)
        ZᵀD.
    group_gram : sparse array of shape (G, G)
        ZᵀZ.
    row_count : int
    """

    factor: Array
    cross: Array
    group_gram: sparse.csr_array
    row_count: int


def sum_rows(design: Design, rows: Rows) -> RowSums:
    """Accumulate the sums block by block."""
    size = sum(len(term.levels) * len(term.effect_names) for term in design.group_terms)
    width = design.size + 1
    factor, cross = np.zeros((width, width), order="F"), np.zeros((size, width))
    group_gram, row_count = sparse.csr_array((size, size)), 0
    for block in rows.iter_blocks(max(_BLOCK_ENTRY_COUNT // width, 4 * design.size)):
        block = block.drop_zero_weights()
        x = np.asarray(block.y if block.x is None else block.x)  # a constant ignores x
        root_weights = np.sqrt(block.precisions)[:, None]
        dense = np.column_stack([design.columns(x), block.y]) * root_weights
        factor = lapack.dtpqrt(0, min(width, 16), factor, dense, overwrite_a=True)[0]
        row_count += len(block)
        if size:
            groups = _build_group_columns(design, x, root_weights)
            cross += groups.T @ dense
            group_gram = group_gram + groups.T @ groups
    return RowSums(factor, cross, sparse.csr_array(group_gram), row_count)


def _build_group_columns(design: Design, x: Array, root_weights: Array) -> sparse.csr_array:
    columns = [
        sparse.csr_array(
            (values, term.get_codes(x), np.arange(len(x) + 1)), (len(x), len(term.levels))
        )
        for term in design.group_terms
        for values in (term.evaluate_effects(x) * root_weights).T
    ]
    return sparse.csr_array(sparse.hstack(columns))
