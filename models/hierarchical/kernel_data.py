"""The density's arrays, concatenated over the blocks so that all models have the same types."""

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...analytic.inputs.arrays import Array
from .blocks import BlockShape

type Indices = np.ndarray


class KernelData(NamedTuple):
    """The fields have the meaning of the same names in `scales.py` and `elimination.py`.

    `starts` holds each block's first index in w, then the length of w. Each other `…_starts` does
    the same for a concatenation of flattened matrices, or of sparse entries. `pair_indices[block,
    e]` is the index of the block's partial correlation with the earlier effect e.
    """

    log_median: Array
    knots: Array
    sharpness: float
    intercepts: Array
    slopes: Array
    slope_changes: Array
    unknown_indices: Indices
    scale_priors: Array
    sigma_exponent: float
    partial_centre: Array
    partial_width: Array
    jacobian_exponents: Array
    etas: Array
    row_count: float
    dense_indices: Indices
    dense_gram: Array
    gram_rows: Indices
    gram_columns: Indices
    gram_values: Array
    starts: Indices
    effects: Indices
    pair_indices: Indices
    precision: Array
    prior_precision: Array
    prior_cross: Array
    prior_constants: Array
    prior_counts: Array
    rotations: Array
    rotation_starts: Indices
    crosses: Array
    cross_starts: Indices
    rows: Indices
    columns: Indices
    values: Array
    entry_starts: Indices


def pack_kernel_data(shapes: tuple[BlockShape, ...], data: Mapping[str, Array]) -> KernelData:
    """Convert the arrays of `compute_log_density` to those of `evaluate_density`."""

    def get_flat(name: str, dtype: type = np.float64) -> np.ndarray:
        return np.array(data.get(name, []), dtype=dtype).ravel()

    def list_parts(name: str, dtype: type = np.float64) -> list[np.ndarray]:
        return [get_flat(f"{name}_{index}", dtype) for index in range(len(shapes))]

    def find_starts(name: str) -> Indices:
        return np.cumsum([0, *map(len, list_parts(name))])

    starts = 1 + find_starts("precision")
    rows = [part + start for part, start in zip(list_parts("rows", np.intp), starts, strict=False)]
    return KernelData(
        log_median=get_flat("log_median"),
        knots=get_flat("knots"),
        sharpness=float(data["sharpness"]),
        intercepts=get_flat("intercepts"),
        slopes=get_flat("slopes"),
        slope_changes=np.array(data["slope_changes"], order="C"),
        unknown_indices=get_flat("unknown_indices", np.intp),
        scale_priors=np.array(data["scale_priors"], dtype=np.float64, order="C"),
        sigma_exponent=float(data["sigma_exponent"]),
        partial_centre=get_flat("partial_centre"),
        partial_width=get_flat("partial_width"),
        jacobian_exponents=get_flat("jacobian_exponents"),
        etas=get_flat("etas"),
        row_count=float(data["row_count"]),
        dense_indices=get_flat("dense_indices", np.intp),
        dense_gram=get_flat("dense_gram"),
        gram_rows=get_flat("gram_rows", np.uintp),
        gram_columns=get_flat("gram_columns", np.uintp),
        gram_values=get_flat("gram_values"),
        starts=starts,
        effects=np.array([shape.effect for shape in shapes]),
        pair_indices=_list_pair_indices(shapes),
        precision=np.hstack([0, *list_parts("precision")]),
        prior_precision=np.hstack([0, *list_parts("prior_precision")]),
        prior_cross=np.hstack([0, *list_parts("prior_cross")]),
        prior_constants=np.hstack(list_parts("prior_constant")),
        prior_counts=np.hstack(list_parts("prior_count")),
        rotations=np.hstack(list_parts("rotation")),
        rotation_starts=find_starts("rotation"),
        crosses=np.hstack(list_parts("cross")),
        cross_starts=find_starts("cross"),
        # With unsigned indices, Numba omits its test for negative ones.
        rows=np.hstack(rows).astype(np.uintp),
        columns=np.hstack(list_parts("columns", np.uintp)),
        values=np.hstack(list_parts("values")),
        entry_starts=find_starts("values"),
    )


def _list_pair_indices(shapes: tuple[BlockShape, ...]) -> Indices:
    indices = np.zeros((len(shapes), max(shape.effect_count for shape in shapes)), dtype=np.intp)
    pairs = [
        (first + later, earlier)
        for first, shape in enumerate(shapes)
        if shape.effect == 0
        for earlier, later in combinations(range(shape.effect_count), 2)
    ]
    for index, pair in enumerate(pairs):
        indices[pair] = index
    return indices
