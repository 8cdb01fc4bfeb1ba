"""One view of the columns of any table, matrix or vector."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from ..errors import InputError
from ..formatting import escape_control_characters, quote_value
from .alignment import validate_row_alignment
from .columns import read_column
from .containers import Container, RawColumn, is_instance, is_plain, load_container
from .schema import ColumnKey, find_column


@dataclass(frozen=True)
class TableView:
    """The columns of x, each of which is converted only when it is read.

    Attributes
    ----------
    names : tuple of str
        With control characters escaped. Without a header they are "x", or "x1", "x2" and so on.
    has_header : bool
    get_container : callable
        Returns the column at an index, in its own container.
    row_count : int
    array : RawColumn, optional
        All the columns, if they share one dtype and can be read without a copy.
    series_name : str
        The name that a single column carries, or "".
    """

    names: tuple[str, ...]
    has_header: bool
    get_container: Callable[[int], Container]
    row_count: int
    array: RawColumn | None = None
    series_name: str = ""

    def get_label(self, index: int) -> str:
        """Return how an error message refers to the column at `index`."""
        if self.has_header:
            return f"x[{quote_value(self.names[index])}]"
        return "x" if len(self.names) == 1 else f"x[:, {index}]"

    def read(self, key: ColumnKey) -> RawColumn:
        """Return the column `key`, of shape (row_count,), or raise `InputError`."""
        index = find_column(self.names, key)
        label, column = self.get_label(index), self.get_container(index)
        if not isinstance(column, RawColumn):
            column = read_column(label, column)
        if column.values.shape != (self.row_count,):
            raise InputError(
                f"{label} must have shape ({self.row_count},), got shape {column.values.shape}"
            )
        return column

    def drop(self, names: Iterable[str]) -> Self:
        """Return the view without the columns `names`."""
        dropped = {find_column(self.names, name) for name in names}
        kept = [index for index in range(len(self.names)) if index not in dropped]
        return replace(
            self,
            names=tuple(self.names[index] for index in kept),
            get_container=lambda index: self.get_container(kept[index]),
            array=None,
        )


def open_table(values: Container, name: str = "x") -> TableView:
    """Return a view of a table, a matrix, a vector or a single value.

    Raises
    ------
    InputError
        If `values` has more than two dimensions, or its container is unsupported.
    """
    values = load_container(name, values)
    if (table := open_named_table(values)) is not None:
        return table
    column = read_column(name, values)
    array = column.values
    if array.ndim > 2:
        raise InputError(f"{name} must have shape (N,) or (N, predictors), got shape {array.shape}")
    if array.ndim == 1:
        own_name = getattr(values, "name", None)
        own_name = escape_control_characters(own_name) if isinstance(own_name, str) else ""
        return TableView((own_name or "x",), False, lambda _: column, len(array), column, own_name)
    has_header = is_instance(values, "xarray", "DataArray") and values.dims[1] in values.indexes
    header = values.indexes[values.dims[1]] if has_header else None
    return TableView(
        _build_default_names(array.shape[1]) if header is None else _escape_names(header),
        has_header,
        lambda index: replace(column, values=array[:, index]),
        len(array),
        None if array.dtype == object else column,  # objects may differ in kind by column
    )


def open_named_table(table: Container) -> TableView | None:
    """Return a view of a container with named columns, or None for any other container."""
    if is_plain(table) and not getattr(getattr(table, "dtype", None), "names", None):
        return None
    if is_instance(table, "pandas", "DataFrame"):
        dtypes = set(table.dtypes)
        is_numeric = all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes)
        array = RawColumn(table.to_numpy()) if is_numeric and len(dtypes) == 1 else None
        names = _escape_names(table.columns)
        return TableView(names, True, lambda index: table.iloc[:, index], len(table), array)
    if is_instance(table, "pyarrow", "Table", "RecordBatch"):
        return TableView(_escape_names(table.column_names), True, table.column, len(table))
    if is_instance(table, "xarray", "Dataset"):
        keys = [*table.data_vars]
    elif isinstance(table, Mapping):
        keys = [*table]
    elif isinstance(table, np.ndarray):
        keys = [*(table.dtype.names or ())]
        if not keys:
            return None
    elif is_instance(table, "polars", "DataFrame") or is_instance(table, "astropy.table", "Table"):
        keys = [*table.columns]
    else:
        return None
    names = _escape_names(keys)
    columns = [load_container(name, table[key]) for name, key in zip(names, keys, strict=True)]
    validate_row_alignment(
        **{f"x[{quote_value(n)}]": c for n, c in zip(names, columns, strict=True)}
    )
    return TableView(names, True, columns.__getitem__, count_rows(columns[0]) if columns else 0)


def count_rows(values: Container) -> int:
    """Return the length of a container in memory, or 1 for a single value."""
    if isinstance(values, Mapping):
        return count_rows(next(iter(values.values()), ()))
    try:
        return 1 if isinstance(values, str) else len(values)
    except TypeError:
        return 1


def _escape_names(names: Iterable[object]) -> tuple[str, ...]:
    texts = tuple(map(str, names))
    return texts if "".join(texts).isprintable() else tuple(map(escape_control_characters, texts))


@lru_cache(8)
def _build_default_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{j + 1}" for j in range(count))
