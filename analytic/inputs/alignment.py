"""Rows are paired by position, so containers that label their rows must agree on the labels."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from ..errors import InputError
from ..formatting import quote_value
from .containers import Container, is_dask_collection, is_instance, is_plain, load_container


def get_row_labels(values: Container) -> Container | None:
    """Return the pandas index of the first axis of `values`, or None if it has none."""
    if is_instance(values, "pandas", "Series", "DataFrame"):
        return values.index
    if dimensions := _get_dimensions(values):
        return values.indexes.get(dimensions[0])
    columns = values.values() if isinstance(values, Mapping) else ()
    return next((labels for labels in map(get_row_labels, columns) if labels is not None), None)


def _get_dimensions(values: Container) -> tuple[str, ...]:
    return tuple(values.dims) if is_instance(values, "xarray", "DataArray", "Dataset") else ()


def is_row_counter(labels: Container) -> bool:
    """Return whether `labels` are 0, 1, 2, …, possibly restarting at 0 as Dask partitions do."""
    if labels.dtype.kind != "i":
        return False
    numbers = np.asarray(labels)
    return bool(np.all((numbers == 0) | (np.diff(numbers, prepend=-1) == 1)))


def validate_row_alignment(**arguments: object) -> None:
    """Check that the pandas and xarray containers among `arguments` label their rows alike.

    The default index 0, 1, 2, … also matches any index with which it shares no label. Containers
    of different lengths are left to the caller's check of lengths.

    Raises
    ------
    InputError
        If two indexes differ, or two xarray objects have their rows along different dimensions.
    """
    for (name, values), (other_name, other) in combinations(_get_labelled(arguments).items(), 2):
        dimensions, other_dimensions = _get_dimensions(values), _get_dimensions(other)
        if {*dimensions[:1]} & {*other_dimensions[1:]} or {*dimensions[1:]} & {
            *other_dimensions[:1]
        }:
            raise InputError(
                f"{name} and {other_name} must have their rows along the same first "
                f"dimension, got {quote_value(dimensions)} and "
                f"{quote_value(other_dimensions)}: transpose one"
            )
        labels, other_labels = get_row_labels(values), get_row_labels(other)
        if labels is None or other_labels is None or labels.equals(other_labels):
            continue
        has_default = is_row_counter(labels) or is_row_counter(other_labels)
        if not has_default or _has_common_label(labels, other_labels):
            validate_equal_labels(name, labels, other_name, other_labels)


def _get_labelled(arguments: dict[str, object]) -> dict[str, Container]:
    return {
        name: values
        for name, values in arguments.items()
        if not is_plain(values) and (_get_dimensions(values) or get_row_labels(values) is not None)
    }


def _has_common_label(labels: Container, other_labels: Container) -> bool:
    return bool(labels.to_flat_index().isin(other_labels.to_flat_index()).any())


def validate_equal_labels(
    name: str, labels: Container, other_name: str, other_labels: Container
) -> None:
    """Raise `InputError` if two pandas indexes of equal length differ at any row."""
    if len(labels) != len(other_labels) or labels.equals(other_labels):
        return
    # As objects, so that equal labels of different dtypes or time zones compare equal.
    first, second = (index.to_flat_index().astype(object) for index in (labels, other_labels))
    codes = first.append(second).factorize()[0].reshape(2, -1)
    if (codes[0] == codes[1]).all():
        return
    row = int(np.argmax(codes[0] != codes[1]))
    is_permutation = np.array_equal(np.sort(codes[0]), np.sort(codes[1]))
    raise InputError(
        f"the indexes of {name} and {other_name} hold "
        f"{'the same labels in another order' if is_permutation else 'different labels'}: row "
        f"{row} is {quote_value(first[row])} in {name} and {quote_value(second[row])} in "
        f"{other_name}. Take both from one table, or pass .to_numpy() to pair rows by position"
    )


def load_aligned(**arguments: object) -> list[Container]:
    """Compute any Dask collection among `arguments`, check their indexes, and return them.

    Raises
    ------
    InputError
        As `validate_row_alignment` does.
    """
    if all(map(is_plain, arguments.values())):
        return list(arguments.values())
    loaded = {name: load_container(name, values) for name, values in arguments.items()}
    labelled = _get_labelled(loaded)
    if any(map(is_dask_collection, arguments.values())):
        indexes = map(get_row_labels, labelled.values())
        if all(labels is not None and is_row_counter(labels) for labels in indexes):
            labelled = {}  # they depend on the partitioning, and identify no row
    validate_row_alignment(**labelled)
    return list(loaded.values())
