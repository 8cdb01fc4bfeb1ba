"""Conversion of data arguments to validated NumPy arrays."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .columns import convert_column, is_finite_array, read_column, require_rows
from .containers import load_container
from .tables import open_named_table

__all__ = [
    "BLOCK_ROW_COUNT",
    "Array",
    "require_each",
    "require_rows",
    "to_numeric_array",
    "to_vector",
]

type Array = NDArray[np.float64]

BLOCK_ROW_COUNT = 2**15  # a block of this many rows fits in the CPU cache


def require_each(
    name: str, values: np.ndarray, predicate: Callable[[np.ndarray], np.ndarray], rule: str
) -> None:
    """Validate `values` as `require_rows` does, in blocks so that memory stays constant."""
    starts = range(0, len(values), BLOCK_ROW_COUNT)
    if not all(predicate(values[start : start + BLOCK_ROW_COUNT]).all() for start in starts):
        require_rows(name, values, predicate(values), rule)


def to_numeric_array(name: str, values: object, *, dates: bool = False) -> np.ndarray:
    """Convert any container to finite numbers. A NumPy array of a real dtype is not copied.

    Parameters
    ----------
    name : str
        The argument's name, for error messages.
    values : array_like or table
    dates : bool, default False
        Whether to accept dates and durations, and convert them to days.

    Returns
    -------
    ndarray
        Of any real dtype, with at least one dimension.

    Raises
    ------
    InputError
        If a value is missing, infinite or not a number, or has a unit that cannot be converted.
    """
    if is_finite_array(values):
        return np.asarray(values)
    values = load_container(name, values)
    table = open_named_table(values)
    if table is None:
        return convert_column(name, read_column(name, values), is_predictor=dates)[0]
    columns = [
        to_numeric_array(name, table.get_container(index), dates=dates)
        for index in range(len(table.names))
    ]
    if not columns or len(set(map(len, columns))) > 1:
        raise InputError(f"{name} must have at least one column, and columns of equal length")
    return np.column_stack(columns)


def to_vector(name: str, values: object) -> np.ndarray:
    """Convert `values` as `to_numeric_array` does, to shape (N,).

    Raises
    ------
    InputError
        Also if the shape is neither (N,) nor (N, 1).
    """
    array = to_numeric_array(name, values)
    if array.shape[1:] not in ((), (1,)):
        raise InputError(f"{name} must be one column, of shape (N,), got shape {array.shape}")
    return array.reshape(-1)


def find_extreme_indices(values: np.ndarray) -> list[int]:
    """Return the indices of the least and the greatest of the finite `values`, of shape (N,)."""
    # `argmin` would copy a read-only array, as pandas gives.
    return [int(np.argmax(values == extreme)) for extreme in (values.min(), values.max())]
