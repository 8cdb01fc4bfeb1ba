"""Computes the arrays that the density needs from the sums, at typical values of the scales.

The density works with w = [1, the blocks in order]. A group effect is its own part of w, and the
dense coefficients are β = `beta_map` @ w[`dense_indices`]. The weighted residual sum of squares is
wᵀGw. The blocks are eliminated from G from last to first, which leaves each one's `precision`
along the axes of its `rotation`, and its `cross` products with the earlier ones.
"""

import numpy as np
from scipy import linalg, sparse

from ...analytic import InputError
from ...analytic.bases.design_matrix import Design
from ...analytic.inputs.arrays import Array
from .blocks import Block
from .sums import RowSums

MAX_DENSE_SIZE = 5000  # coefficients outside the largest factor


def prepare_blocks(
    design: Design, blocks: list[Block], sums: RowSums, ratios: Array
) -> dict[str, Array]:
    """Return the density's arrays by name. `ratios` holds each block's typical σ/prior sd."""
    dense_size = sum(len(block.columns) for block in blocks if block.shape.kind != "diagonal")
    if dense_size > MAX_DENSE_SIZE:
        raise InputError(
            f"sampling takes at most {MAX_DENSE_SIZE:,} coefficients outside the largest grouping "
            f"factor, got {dense_size:,}: use the exact fit without sampling"
        )
    beta_map, prior_rows = _build_preconditioner(design, blocks, sums.factor, ratios)
    # [β; −1] = frame @ [1; the dense part of w], so the residuals are [A | y] @ that.
    frame = np.vstack([beta_map, -np.eye(1, design.size + 1)])
    factor, cross = sums.factor @ frame, sums.cross @ frame
    dense_gram = factor.T @ factor
    order = np.concatenate([[0], *(block.columns + 1 for block in blocks)])
    indices = np.argsort(order)  # of each column in w
    dense_indices, group_indices = np.split(indices, [design.size + 1])

    groups = sparse.coo_array(sparse.triu(sums.group_gram))
    data = {
        "beta_map": beta_map,
        "dense_indices": dense_indices,
        "dense_gram": np.vstack([dense_gram, 2 * cross])[order],
        "row_count": np.array(float(sums.row_count)),
    }
    if design.group_terms:
        data |= {
            "gram_rows": group_indices[groups.row],
            "gram_columns": group_indices[groups.col],
            "gram_values": groups.data * np.where(groups.row == groups.col, 1, 2),
        }
    parts = [[sparse.csr_array(dense_gram), cross.T], [cross, sums.group_gram]]
    gram = sparse.csr_array(sparse.block_array(parts))[order][:, order]
    block_arrays, dense_count = {}, sum(block.shape.kind != "diagonal" for block in blocks)
    for index in reversed(range(dense_count, len(blocks))):
        size = len(blocks[index].columns)
        gram, block_arrays[index] = _eliminate_diagonal(gram, size, ratios[index])
    remainder = gram.toarray()
    for index in reversed(range(dense_count)):
        size = len(blocks[index].columns)
        prior = prior_rows if blocks[index].shape.kind == "fixed" else None
        remainder, block_arrays[index] = _eliminate_dense(remainder, size, ratios[index], prior)
    for index, arrays in block_arrays.items():
        data |= {f"{name}_{index}": values for name, values in arrays.items()}
    return data


def _build_preconditioner(
    design: Design, blocks: list[Block], factor: Array, ratios: Array
) -> tuple[Array, Array]:
    """Return `beta_map`, and the fixed block's prior scores as a matrix to multiply [1; its w].

    A scaled term is measured from its prior mean in prior sds. The fixed block is measured from a
    ridge estimate in the coordinates of a QR factor, which keeps the digits of ill-conditioned
    columns and of a large mean of y.
    """
    beta_map = np.column_stack(
        [design.prior_mean, np.diag(np.where(design.flat, 0, design.prior_sd))]
    )
    for block, ratio in zip(blocks, ratios, strict=True):
        if block.shape.kind != "fixed":
            continue
        columns, size = block.columns, len(block.columns)
        root_precision = np.diag(1 / design.prior_sd[columns])[~design.flat[columns]]
        residual = factor[:, -1] - factor[:, :-1] @ design.prior_mean
        stacked = np.block(
            [
                [factor[:, columns], residual[:, None]],
                [ratio * root_precision, np.zeros((len(root_precision), 1))],
            ]
        )
        triangle = np.linalg.qr(stacked, mode="r")[:size]
        # The columns are the ridge estimate, then the inverse of the triangular factor.
        right_sides = np.column_stack([triangle[:, size], np.eye(size)])
        deviation = linalg.solve_triangular(triangle[:, :size], right_sides)
        beta_map[columns, 0] += deviation[:, 0]
        beta_map[np.ix_(columns, columns + 1)] = deviation[:, 1:]
        return beta_map, root_precision @ deviation
    return beta_map, np.empty((0, 0))


def _eliminate_diagonal(
    gram: sparse.csr_array, size: int, ratio: float
) -> tuple[sparse.csr_array, dict[str, Array]]:
    precision, cross = gram.diagonal()[-size:].clip(0), gram[-size:, :-size]
    remainder = gram[:-size, :-size] - cross.T @ (cross / (precision + ratio**2)[:, None])
    entries = sparse.coo_array(cross)
    arrays = {
        "precision": precision,
        "rows": entries.row.astype(np.intp),
        "columns": entries.col.astype(np.intp),
        "values": entries.data,
    }
    return sparse.csr_array(remainder), arrays | _create_standard_prior(size)


def _eliminate_dense(
    gram: Array, size: int, ratio: float, prior_rows: Array | None
) -> tuple[Array, dict[str, Array]]:
    """The rotation diagonalizes both the data's precision and the prior's, by default I."""
    start = len(gram) - size
    own = gram[start:, start:]
    if prior_rows is None:
        precision, rotation = np.linalg.eigh(own)
        prior = _create_standard_prior(size)
    else:
        offset, matrix = prior_rows[:, 0], prior_rows[:, 1:]
        precision, rotation = linalg.eigh(own, own + ratio**2 * matrix.T @ matrix)
        prior = {
            "prior_precision": ((matrix @ rotation) ** 2).sum(axis=0),
            "prior_cross": offset @ matrix @ rotation,
            "prior_constant": np.array(offset @ offset),
            "prior_count": np.array(float(len(offset))),
        }
    precision, cross = precision.clip(0), rotation.T @ gram[start:, :start]
    total_cross = cross + ratio**2 * np.outer(prior["prior_cross"], np.eye(1, start))
    total_precision = precision + ratio**2 * prior["prior_precision"]
    remainder = gram[:start, :start] - total_cross.T @ (total_cross / total_precision[:, None])
    return remainder, prior | {"precision": precision, "rotation": rotation, "cross": cross}


def _create_standard_prior(size: int) -> dict[str, Array]:
    """A prior has `prior_count` scores, whose squares sum to a quadratic in the deviations v:

    (`prior_constant` + 2 `prior_cross`·v + `prior_precision`·v²)/sd². This one is N(0, sd² I).
    """
    return {
        "prior_precision": np.ones(size),
        "prior_cross": np.zeros(size),
        "prior_constant": np.array(0.0),
        "prior_count": np.array(float(size)),
    }
