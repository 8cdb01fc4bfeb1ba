"""Adapters from each library's column type to a NumPy array and its metadata.

`numpy.asarray` alone would drop a mask, a unit or a logical type. No library is imported here: a
value can be an instance of its classes only if the caller has imported it.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import chain
from typing import Any

import numpy as np

from ..errors import InputError
from ..formatting import quote_value, truncate_text
from .dates import JULIAN_DATE_OF_1970
from .schema import ColumnKind

type Container = Any  # an object of a library that is not imported

_PLAIN_CLASSES = {np.ndarray, list, tuple, str, type(None)}
_NUMERIC_CLASSES = {bool, int, float, *(np.dtype(code).type for code in "?bhilqBHILQefdg")}


@dataclass(frozen=True)
class RawColumn:
    """The contents of a container.

    Attributes
    ----------
    values : ndarray
        Of any dtype and shape.
    mask : ndarray of bool, optional
        True where a value is missing.
    kind : str, optional
        The logical type, where the dtype does not show it. Dates and durations are then in days.
    unit : str
        A label for the unit, which cannot be converted.
    level_order : sequence
        The categories that a categorical type declares.
    """

    values: np.ndarray
    mask: np.ndarray | None = None
    kind: ColumnKind | None = None
    unit: str = ""
    level_order: Sequence[object] = ()


def is_instance(value: object, module_name: str, *class_names: str) -> bool:
    """Return whether `value` is an instance of a named class, without importing its module."""
    module = None if type(value) in _PLAIN_CLASSES else sys.modules.get(module_name)
    return module is not None and any(
        isinstance(value, getattr(module, class_name, ())) for class_name in class_names
    )


def is_plain(value: object) -> bool:
    """Return whether `value` is of a class that is in memory and labels no rows."""
    return type(value) in _PLAIN_CLASSES


def is_dask_collection(value: Container) -> bool:
    """Return whether `value` is backed by Dask. Every xarray object has `__dask_graph__`."""
    if is_plain(value) or sys.modules.get("dask") is None:
        return False
    if is_instance(value, "xarray", "DataArray", "Dataset", "Variable"):
        return value.__dask_graph__() is not None
    return hasattr(type(value), "__dask_graph__")


def load_container(name: str, values: Container) -> Container:
    """Compute a Dask collection, and return any other container unchanged.

    Raises
    ------
    InputError
        If `values` is a query, such as a Polars `LazyFrame`, or a sparse matrix.
    """
    if is_plain(values):
        return values
    for method, replacement in ("collect", "collect"), ("tocsr", "toarray"):
        if hasattr(type(values), method):
            raise InputError(
                f"{name} must be a dense container in memory, got a {type(values).__name__}: "
                f"call its {replacement}()"
            )
    return values.compute() if is_dask_collection(values) else values


def unpack_container(name: str, values: Container) -> RawColumn:
    """Extract the values and the metadata of any container that is not a table.

    Raises
    ------
    InputError
        If the container has a unit or a logical type that cannot be honoured, or is ragged.
    """
    if type(values) is np.ndarray:
        return RawColumn(values)
    values = load_container(name, values)
    if isinstance(values, list | tuple):
        return _unpack_sequence(name, values)
    if is_instance(values, "pandas", "Series", "Index"):
        is_numpy = isinstance(values.dtype, np.dtype)
        return RawColumn(values.to_numpy()) if is_numpy else _unpack_pandas(name, values.array)
    if is_instance(values, "pandas.api.extensions", "ExtensionArray"):
        return _unpack_pandas(name, values)
    if is_instance(values, "polars", "Series"):
        return _unpack_polars(name, values)
    if is_instance(values, "pyarrow", "Array", "ChunkedArray"):
        return _unpack_arrow(name, values)
    if is_instance(values, "pyarrow", "Scalar"):
        return _unpack_arrow(name, sys.modules["pyarrow"].repeat(values, 1))
    if is_instance(values, "xarray", "DataArray", "Variable"):
        return _unpack_xarray(name, values)
    if is_instance(values, "astropy.time", "Time", "TimeDelta"):
        return _unpack_astropy_time(name, values)
    return _unpack_array(name, values)


def _convert_to_array(name: str, values: Container, dtype: type | None = None) -> np.ndarray:
    try:
        return np.asarray(values, dtype=dtype)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be a rectangular array: {truncate_text(str(error), 200)}"
        ) from None


def _unpack_sequence(name: str, values: Sequence[Container]) -> RawColumn:
    classes = set(map(type, values))
    if classes and classes <= {list, tuple}:
        classes = set(map(type, chain.from_iterable(values)))
    if any(map(has_metadata, classes)):
        return _stack_columns(name, [unpack_container(name, value) for value in values])
    # NumPy would coerce a mixture, such as a timedelta64 and an int, or text and NaN, to one type.
    is_mixed = len(classes) > 1 and not classes <= _NUMERIC_CLASSES
    return RawColumn(_convert_to_array(name, values, object if is_mixed else None))


def has_metadata(cls: type) -> bool:
    """Return whether instances of `cls` can carry a mask, a unit or a logical type."""
    if issubclass(cls, date | timedelta):  # pandas gives these a `unit`, which is a resolution
        return False
    return any(hasattr(cls, key) for key in ("mask", "unit", "units", "as_py", "attrs"))


def _stack_columns(name: str, parts: list[RawColumn]) -> RawColumn:
    if len({(part.kind, part.unit, part.values.dtype.kind in "mM") for part in parts}) > 1:
        raise InputError(f"{name} must hold values of one type and unit, got a mixture")
    masks = [np.broadcast_to(False if p.mask is None else p.mask, p.values.shape) for p in parts]
    values = _convert_to_array(name, [part.values for part in parts])
    return replace(parts[0], values=values, mask=np.array(masks))


def _unpack_pandas(name: str, values: Container) -> RawColumn:
    dtype = values.dtype
    if is_instance(dtype, "pandas", "ArrowDtype"):
        return _unpack_arrow(name, values.__arrow_array__())
    if is_instance(dtype, "pandas", "CategoricalDtype"):
        categories = dtype.categories.to_numpy()
        filled = categories[values.codes] if len(categories) else values.codes
        return RawColumn(filled, values.codes < 0, "category", level_order=categories)
    if is_instance(dtype, "pandas", "DatetimeTZDtype"):
        return RawColumn(np.asarray(values.tz_convert(None)))
    if hasattr(dtype, "units"):
        raise _create_unit_error(name, dtype.units, ".pint.magnitude")
    if is_instance(values, "pandas.arrays", "IntegerArray", "FloatingArray", "BooleanArray"):
        return RawColumn(values.to_numpy(dtype.numpy_dtype, na_value=False), values.isna())
    return RawColumn(_convert_to_array(name, values))


def _unpack_polars(name: str, values: Container) -> RawColumn:
    mask = values.is_null().to_numpy() if values.null_count() else None
    if is_instance(values.dtype, "polars", "Categorical", "Enum"):
        order = values.dtype.categories if is_instance(values.dtype, "polars", "Enum") else ()
        return RawColumn(values.to_numpy(), mask, "category", level_order=list(order))
    if is_instance(values.dtype, "polars", "BaseExtension", "Struct"):
        raise _create_logical_type_error(name, values.dtype)
    if is_instance(values.dtype, "polars", "Int128", "UInt128"):  # NumPy has no such dtype
        return RawColumn(np.array(values.to_list(), dtype=object), mask)
    return RawColumn(values.to_numpy(), mask)


def _unpack_arrow(name: str, values: Container) -> RawColumn:
    if hasattr(values.type, "storage_type"):  # an extension type converts as its storage type
        raise _create_logical_type_error(name, values.type)
    if is_instance(values.type, "pyarrow", "DictionaryType"):
        array = values.combine_chunks() if hasattr(values, "chunks") else values
        decoded = _unpack_arrow(name, array.dictionary_decode())
        order = array.dictionary.to_pylist() if array.type.ordered else ()
        return replace(decoded, kind="category", level_order=order)
    mask = np.asarray(values.is_null()) if values.null_count else None
    return RawColumn(values.to_numpy(zero_copy_only=False), mask)


def _unpack_xarray(name: str, values: Container) -> RawColumn:
    attributes = values.attrs
    unit = str(attributes.get("units", ""))
    if attributes.keys() & {"scale_factor", "add_offset"} or " since " in unit:
        raise InputError(f"{name} is still CF-encoded: decode it with xarray.decode_cf")
    column = unpack_container(name, values.data)
    fill_values = [attributes[key] for key in ("_FillValue", "missing_value") if key in attributes]
    mask = np.isin(column.values, np.hstack(fill_values)) if fill_values else column.mask
    return replace(column, mask=mask, unit=unit)


def _unpack_astropy_time(name: str, values: Container) -> RawColumn:
    mask = np.asarray(values.mask) if values.masked else None
    if is_instance(values, "astropy.time", "TimeDelta"):
        return RawColumn(np.asarray(values.jd1 + values.jd2), mask, "duration")
    if values.scale == "local":
        raise InputError(f"{name} must have a time scale that converts to UTC, got 'local'")
    utc = values.utc
    return RawColumn(np.asarray(utc.jd1 - JULIAN_DATE_OF_1970 + utc.jd2), mask, "date")


def _unpack_array(name: str, values: Container) -> RawColumn:
    """Unpack an array or a scalar of any other class, which may have a mask and a unit."""
    mask = getattr(values, "mask", None)
    mask = np.asarray(mask) if isinstance(mask, np.ndarray | np.bool_ | bool) else None
    unit = getattr(values, "unit", None)
    if is_instance(unit, "astropy.units", "UnitBase", "FunctionUnitBase"):
        return _convert_astropy_unit(name, RawColumn(np.asarray(values), mask), unit)
    if (unit := getattr(values, "units", None)) is not None:  # Pint and unyt
        raise _create_unit_error(name, unit, "its magnitude")
    return RawColumn(_convert_to_array(name, values), mask)


def _convert_astropy_unit(name: str, column: RawColumn, unit: Container) -> RawColumn:
    if is_instance(unit, "astropy.units", "UnitBase"):  # not a logarithmic unit
        if unit.is_equivalent("day"):
            return replace(
                column, values=np.asarray(unit.to("day", column.values)), kind="duration"
            )
        if unit.is_equivalent(""):
            return replace(column, values=np.asarray(unit.to("", column.values)))
    raise _create_unit_error(name, unit, "its .value")


def _create_unit_error(name: str, unit: object, remedy: str) -> InputError:
    return InputError(
        f"{name} has the unit {quote_value(str(unit))}, but priors and results are plain numbers: "
        f"convert it to the unit of the priors and pass {remedy}"
    )


def _create_logical_type_error(name: str, logical_type: object) -> InputError:
    return InputError(
        f"{name} has the unsupported type {truncate_text(str(logical_type))}: "
        "cast it to numbers, dates, durations or text"
    )
