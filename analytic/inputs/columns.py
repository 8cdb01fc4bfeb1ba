"""One conversion per kind of value: numbers as they are, dates and durations as days."""

import math
from collections.abc import Callable
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..formatting import quote_value
from .containers import Container, RawColumn, has_metadata, unpack_container
from .dates import JULIAN_DATE_OF_1970, convert_timedeltas_to_days, to_days_since_1970
from .schema import ColumnKind, ColumnType

_REAL_CALENDARS = ("standard", "gregorian", "proleptic_gregorian", "julian")
_TEXT_REMEDY = (
    ". For dates, convert text with pandas.to_datetime, and periods with to_timestamp. "
    "For categories, use Regression.from_formula or Groups"
)


def require_rows(name: str, values: np.ndarray, valid: np.ndarray, rule: str) -> None:
    """Raise `InputError` for the first element of `values` at which `valid` is false.

    The message starts with "`name` must `rule`", and gives the row and the value.
    """
    if not valid.all():
        index = np.unravel_index(np.argmin(valid), valid.shape)
        raise InputError(
            f"{name} must {rule}, but row {index[0]} is not: "
            f"{name}[{', '.join(map(str, index))}] = {quote_value(values[index])}"
        )


def read_column(name: str, values: object) -> RawColumn:
    """Unpack a container into an array of at least one dimension.

    Raises
    ------
    InputError
        If a value is masked or null, or the container is unsupported.
    """
    column = unpack_container(name, values)
    has_objects = column.values.dtype == object and column.values.ndim and column.mask is None
    if has_objects and any(map(has_metadata, set(map(type, column.values.flat)))):
        column = unpack_container(name, column.values.tolist())
    if column.mask is not None and column.mask.any():
        row = np.argwhere(np.atleast_1d(column.mask))[0, 0]
        raise InputError(f"{name} must be present (not masked or null), but row {row} is not")
    return column if column.values.ndim else replace(column, values=column.values.reshape(1))


def convert_column(
    name: str, column: RawColumn, *, is_predictor: bool
) -> tuple[np.ndarray, ColumnType]:
    """Convert a column to finite numbers. An array of a real dtype is not copied.

    Parameters
    ----------
    name : str
        The argument's name, for error messages.
    column : RawColumn
    is_predictor : bool
        Whether to accept dates and durations, and to reject a categorical type.

    Returns
    -------
    values : ndarray
        Of the shape of `column.values`, and of any real dtype.
    column_type : ColumnType

    Raises
    ------
    InputError
        If a value is missing, infinite or not of an accepted kind.
    """
    array, kind = column.values, column.kind
    if kind == "category":
        if is_predictor:
            raise InputError(
                f"{name} is categorical, but the basis needs numbers: use "
                "Regression.from_formula or Groups, or cast it to a numeric type"
            )
        kind = None
    if array.dtype.kind in "OUST":
        remedy = _TEXT_REMEDY if is_predictor else ""
        array, kind = _convert_objects(name, array.astype(object, copy=False), remedy)
    elif array.dtype.kind == "M":
        array, kind = to_days_since_1970(array), "date"
    elif array.dtype.kind == "m":
        array, kind = convert_timedeltas_to_days(name, array), "duration"
    elif array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, got dtype {array.dtype}")
    if kind in ("date", "duration") and not is_predictor:
        raise InputError(
            f"{name} must hold plain numbers, got {kind}s: convert them to numbers in one unit"
        )
    if not is_finite_array(array):
        require_rows(name, column.values, np.isfinite(array), "be finite")
    return array, ColumnType(kind or ("number" if len(array) else None), column.unit)


def is_finite_array(values: object) -> bool:
    """Return whether `values` is a plain array of finite numbers, which needs no conversion.

    It can be false for finite numbers whose sum overflows.
    """
    if type(values) is not np.ndarray or not values.ndim or values.dtype.kind not in "biuf":
        return False
    # Any NaN or infinity shows in the sum, which needs no boolean array.
    return values.dtype.kind != "f" or math.isfinite(np.einsum(values, range(values.ndim), ()))


def classify_class(cls: type) -> ColumnKind | None:
    """Return the kind of the instances of a scalar class, or None if it is not numeric."""
    if cls.__name__ == "NaTType":  # it is a subclass of datetime
        return None
    if issubclass(cls, date | np.datetime64) or cls.__module__.startswith("cftime"):
        return "date"
    if issubclass(cls, timedelta | np.timedelta64):
        return "duration"
    is_excluded = issubclass(cls, str | bytes | complex | np.complexfloating | np.ndarray)
    return "number" if hasattr(cls, "__float__") and not is_excluded else None


def _convert_objects(
    name: str, cells: np.ndarray, remedy: str
) -> tuple[NDArray[np.float64], ColumnKind | None]:
    if not cells.size:
        return np.empty(cells.shape), None
    kinds: dict[type, ColumnKind | None] = {
        cls: classify_class(cls) for cls in set(map(type, cells.flat))
    }
    first_class = next((cls for cls in map(type, cells.flat) if kinds[cls]), float)
    kind = classify_class(first_class)
    if set(kinds.values()) != {kind}:
        valid = _map_cells(lambda cell: kinds[type(cell)] == kind, cells).astype(bool)
        try:
            require_rows(name, cells, valid, f"be a {kind}")
        except InputError as error:
            is_text = not any(kinds.values())
            raise InputError(f"{error}{remedy if is_text else ''}") from None
    if kind == "duration":
        return _map_cells(lambda cell: _convert_duration(name, cell), cells).astype(float), kind
    if kind == "number":
        try:
            return cells.astype(np.float64), kind
        except (OverflowError, TypeError, ValueError) as error:
            raise InputError(f"{name} must hold numbers that fit in float64: {error}") from None
    if all(issubclass(cls, date | np.datetime64) for cls in kinds):
        return to_days_since_1970(cells), kind
    return _map_cells(lambda cell: _convert_cftime(name, cell), cells).astype(float), kind


def _map_cells(function: Callable[[Container], object], cells: np.ndarray) -> np.ndarray:
    return np.asarray(np.frompyfunc(function, 1, 1)(cells))


def _convert_duration(name: str, cell: timedelta | np.timedelta64) -> float:
    if isinstance(cell, timedelta):
        return cell / timedelta(days=1)
    return float(convert_timedeltas_to_days(name, np.asarray(cell)))


def _convert_cftime(name: str, cell: Container) -> float:
    if isinstance(cell, date | np.datetime64):
        return to_days_since_1970(cell).item()
    if cell.calendar not in _REAL_CALENDARS:
        raise InputError(
            f"{name} has the calendar {quote_value(cell.calendar)}, whose dates are not real "
            "instants: convert them with xarray's convert_calendar, or to numbers with "
            "cftime.date2num"
        )
    seconds = 3600 * cell.hour + 60 * cell.minute + cell.second + cell.microsecond / 1e6
    return cell.toordinal() - (JULIAN_DATE_OF_1970 + 0.5) + seconds / 86400
