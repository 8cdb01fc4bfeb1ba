"""Alignment of Dask collections: x, y and weights, cut at the same rows.

The rows stay where Dask has them. Partitions are cut at the union of all boundaries, so every
piece is a slice of one partition and keeps its container's mask, index and types.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, combinations, pairwise

import dask.array as da
import numpy as np
from dask.base import compute
from dask.delayed import Delayed, delayed

from ..errors import InputError
from .alignment import get_row_labels, is_row_counter, validate_equal_labels, validate_row_alignment
from .arrays import to_vector
from .categories import sort_levels
from .containers import Container, is_dask_collection, is_instance, load_container
from .observations import Rows, check_weights, convert_rows
from .schema import ALL_COLUMNS, ColumnSelection, PredictorSchema
from .tables import count_rows


def partition_rows(
    x: object,
    y: object,
    weights: object = None,
    *,
    like: PredictorSchema | None = None,
    selection: ColumnSelection = ALL_COLUMNS,
) -> tuple[PredictorSchema, list[Delayed]]:
    """Split data of which any part is a Dask collection into lazily validated `Rows`.

    The parameters are those of `check_rows`, and `x` is None for a model without predictors.
    Unknown partition lengths cost one more pass over the rows, unless all arguments come from one
    Dask table. So do the levels of a category.

    Returns
    -------
    schema : PredictorSchema
    partitions : list of Delayed
        Each computes to `Rows` with that schema, or raises an `InputError` that names it.

    Raises
    ------
    InputError
        If the lengths differ, or a partition that had to be read is invalid.
    """
    arguments = {"x": x, "y": y, "weights": weights}
    columns = {name: v for name, v in arguments.items() if v is not None and not isinstance(v, str)}
    validate_row_alignment(**{name: v for name, v in columns.items() if _is_xarray(v)})
    pieces, labelled_names = _align_partitions(columns)

    def build_partitions(schema: PredictorSchema | None) -> list[Delayed]:
        # One graph node for the schema, whose levels can be large.
        shared = delayed(_Arguments(schema, selection, labelled_names), traverse=False)
        return [
            delayed(_convert_partition)(
                index, shared, **(arguments | dict(zip(pieces, parts, strict=True)))
            )
            for index, parts in enumerate(zip(*pieces.values(), strict=True))
        ]

    schema = like
    if x is None:
        schema = PredictorSchema()
    elif schema is None:
        for rows in build_partitions(None):
            schema, row_count = delayed(_summarize_partition)(rows).compute()
            if row_count:
                break
    assert schema is not None  # there is at least one partition
    if any(category.levels is None for category in schema.selection.categories):
        summaries = compute(*map(delayed(_summarize_partition), build_partitions(schema)))
        schema = _merge_levels(schema, [found for found, _ in summaries], is_update=bool(like))
    return schema, build_partitions(schema)


class _Arguments:
    """What every partition's task shares. Dask would search a tuple or a dataclass for tasks."""

    def __init__(
        self, like: PredictorSchema | None, selection: ColumnSelection, labelled_names: list[str]
    ) -> None:
        self.like, self.selection, self.labelled_names = like, selection, labelled_names


def _convert_partition(index: int, shared: _Arguments, **parts: Container) -> Rows:
    try:
        labels = {name: get_row_labels(parts[name]) for name in shared.labelled_names}
        labelled = [(name, found) for name, found in labels.items() if found is not None]
        for first, second in combinations(labelled, 2):
            validate_equal_labels(*first, *second)
        if parts["x"] is not None:
            return convert_rows(**parts, like=shared.like, selection=shared.selection)
        y = to_vector("y", parts["y"])
        return Rows(y, weights=check_weights(parts["weights"], len(y)))
    except InputError as error:
        raise InputError(f"in partition {index}, {error}") from None


def _summarize_partition(rows: Rows) -> tuple[PredictorSchema, int]:
    return rows.predictors, len(rows)


def _merge_levels(
    schema: PredictorSchema, partition_schemas: list[PredictorSchema], *, is_update: bool
) -> PredictorSchema:
    types = list(schema.types)
    for category in schema.selection.categories:
        if category.levels is None:
            index = schema.get_index(category)
            known = types[index].levels if is_update else ()
            found = {level for other in partition_schemas for level in other.types[index].levels}
            types[index] = replace(types[index], levels=known + sort_levels(found - set(known)))
    return replace(schema, types=tuple(types))


def _align_partitions(columns: dict[str, Container]) -> tuple[dict[str, list[Delayed]], list[str]]:
    """Return each argument's pieces, and the arguments whose row labels must agree."""
    if _is_from_one_table(list(columns.values())):
        pieces = {name: c.to_delayed(optimize_graph=False) for name, c in columns.items()}
        return pieces, list(columns)
    partitions = {name: _split_collection(name, column) for name, column in columns.items()}
    (layouts,) = compute(
        {name: _describe_layout(columns[name], p) for name, p in partitions.items()}
    )
    ends = {name: [*accumulate(count for count, _ in layout)] for name, layout in layouts.items()}
    lengths = [column_ends[-1] for column_ends in ends.values()]
    if len(set(lengths)) > 1:
        raise InputError(f"{' and '.join(columns)} must be equally long, got {lengths} rows")
    boundaries = sorted({0}.union(*ends.values())) if lengths[0] else [0, 0]
    pieces = {name: _split_partitions(partitions[name], ends[name], boundaries) for name in columns}
    # A row counter identifies no row, but it can contradict other integer labels.
    kinds = {name: {kind for count, kind in layout if count} for name, layout in layouts.items()}
    has_integer_labels = any("integer" in found for found in kinds.values())
    return pieces, [name for name in columns if has_integer_labels or kinds[name] != {"counter"}]


def _is_from_one_table(columns: list[Container]) -> bool:
    if not all(is_instance(c, "dask.dataframe", "DataFrame", "Series", "Index") for c in columns):
        return False
    from dask.dataframe.dask_expr._expr import are_co_aligned  # Dask has no public equivalent

    return are_co_aligned(*(column.expr for column in columns))


def _is_xarray(values: object) -> bool:
    return is_instance(values, "xarray", "DataArray", "Dataset")


def _get_chunk_lengths(values: Container) -> Sequence[float]:
    """Return the lengths of a lazy array's chunks, which are NaN if unknown, or else nothing."""
    if isinstance(values, da.Array):
        return values.chunks[0]
    is_chunked = _is_xarray(values) and is_dask_collection(values)
    return values.chunksizes[next(iter(values.dims))] if is_chunked else ()


def _split_collection(name: str, values: Container) -> list[Container]:
    """Return the partitions as Delayed objects. A container in memory is its only partition."""
    if not is_dask_collection(values) or isinstance(values, Delayed):
        return [load_container(name, values)]
    if isinstance(values, da.Array):
        whole_rows = values.rechunk(dict.fromkeys(range(1, values.ndim), -1))  # pyright: ignore[reportArgumentType]
        return list(whole_rows.to_delayed().ravel())
    if _is_xarray(values):
        boundaries = accumulate(map(int, _get_chunk_lengths(values)), initial=0)
        return [delayed(_select_rows(values, *bounds)) for bounds in pairwise(boundaries)]
    return values.to_delayed(optimize_graph=False)


def _describe_layout(values: Container, partitions: list[Container]) -> list[Container]:
    """Return `_describe_partition` of each partition, lazily if it has to be read."""
    if not isinstance(partitions[0], Delayed):
        return [_describe_partition(partitions[0])]
    lengths = _get_chunk_lengths(values)
    if lengths and not np.isnan(lengths).any():
        return [(length, _classify_labels(values)) for length in lengths]
    return list(map(delayed(_describe_partition), partitions))


def _describe_partition(values: Container) -> tuple[int, str]:
    return count_rows(values), _classify_labels(values)


def _classify_labels(values: Container) -> str:
    labels = get_row_labels(values)
    if labels is None or labels.dtype.kind not in "iu":
        return "other"
    return "counter" if is_row_counter(labels) else "integer"


def _split_partitions(
    partitions: list[Container], ends: list[int], boundaries: list[int]
) -> list[Delayed]:
    pieces = []
    for start, stop in pairwise(boundaries):
        index = int(np.searchsorted(ends, stop))
        partition, offset = partitions[index], ends[index - 1] if index else 0
        if not isinstance(partition, Delayed):
            pieces.append(delayed(_select_rows(partition, start, stop), traverse=False))
        elif (start, stop) == (offset, ends[index]):
            pieces.append(partition)
        else:
            pieces.append(delayed(_select_rows)(partition, start - offset, stop - offset))
    return pieces


def _select_rows(values: Container, start: int, stop: int) -> Container:
    if _is_xarray(values):
        return values.isel({next(iter(values.dims)): slice(start, stop)})
    if isinstance(values, Mapping):
        return {key: _select_rows(column, start, stop) for key, column in values.items()}
    is_pandas = is_instance(values, "pandas", "Series", "DataFrame")
    return (values.iloc if is_pandas else values)[start:stop]
