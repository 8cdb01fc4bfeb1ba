"""Validated data, in the form that the solver, the twins and the reports take."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..errors import InputError
from ..formatting import quote_value
from .alignment import load_aligned
from .arrays import require_rows, to_vector
from .columns import is_finite_array
from .containers import Container, is_instance
from .predictors import (
    conform_encoded,
    conform_predictors,
    encode_predictors,
    mark_encoded,
    validate_unit,
)
from .schema import (
    ALL_COLUMNS,
    ColumnSelection,
    ColumnType,
    EncodedArray,
    PredictorSchema,
    find_column,
)
from .tables import TableView, open_table

_NO_PREDICTORS = PredictorSchema()
_VECTOR_OF_NUMBERS = PredictorSchema(("x",), types=(ColumnType("number"),))


@dataclass(frozen=True, eq=False)
class Rows:
    """Observations y, with the other columns that the model has.

    The arrays keep the caller's dtype, so that a large input is not copied.

    Attributes
    ----------
    y : ndarray, shape (N,)
    x : ndarray, shape (N,) or (N, columns), optional
        Encoded as `predictors` describes. It can be passed back to `fit` and `predict`.
    weights : ndarray, shape (N,), optional
        Precisions: a row's noise has the sd σ/√weight.
    predictors : PredictorSchema
    exposure : ndarray, shape (N,), optional
        For counts: the multiple of the rate that each row expects.
    """

    y: np.ndarray
    x: np.ndarray | None = None
    weights: np.ndarray | None = None
    predictors: PredictorSchema = _NO_PREDICTORS
    exposure: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, index: slice | np.ndarray) -> Self:
        """Select rows by a slice, a mask or row numbers, and convert them to float64."""
        x, y, weights, exposure = (
            None if values is None else values[index].astype(np.float64, copy=False)
            for values in (self.x, self.y, self.weights, self.exposure)
        )
        x = None if x is None else mark_encoded(x, self.predictors)
        return replace(self, y=y, x=x, weights=weights, exposure=exposure)

    def iter_blocks(self, row_count: int) -> Iterator[Self]:
        """Iterate over consecutive blocks of at most `row_count` rows, as float64."""
        return (self[start : start + row_count] for start in range(0, len(self), row_count))

    def drop_zero_weights(self) -> Self:
        """Return the rows of positive weight, as float64."""
        return self[slice(None) if self.weights is None else self.weights > 0]

    @property
    def precisions(self) -> np.ndarray:
        """The weights, or ones if none were given."""
        return np.ones(len(self)) if self.weights is None else self.weights


def check_rows(
    x: object,
    y: object,
    weights: object = None,
    *,
    like: PredictorSchema | None = None,
    selection: ColumnSelection = ALL_COLUMNS,
) -> Rows:
    """Validate and encode the data of a regression. Dask collections are computed.

    Parameters
    ----------
    x : array_like or table, shape (N,) or (N, columns)
    y : array_like of shape (N,), or the name of a column of `x`
    weights : array_like of shape (N,), or the name of a column of `x`, optional
    like : PredictorSchema, optional
        The schema of an earlier fit. The result has the same one, with any new levels appended.
    selection : ColumnSelection, optional
        The columns to read, if there is no `like`.

    Returns
    -------
    Rows

    Raises
    ------
    InputError
        If a value is invalid, the lengths or the indexes differ, or `x` does not match `like`.
    """
    return convert_rows(*load_aligned(x=x, y=y, weights=weights), like=like, selection=selection)


def convert_rows(
    x: Container,
    y: Container,
    weights: Container,
    *,
    like: PredictorSchema | None,
    selection: ColumnSelection,
) -> Rows:
    """Convert containers as `check_rows` does, once they are in memory and aligned."""
    if y is None:
        raise InputError("y is missing: pass its values, or the name of its column in x")
    if column_names := [key for key in (y, weights) if isinstance(key, str)]:
        table = open_table(x)
        if not table.has_header:
            raise InputError(f"x must be a table to have the column {quote_value(column_names[0])}")
        y, weights = (
            table.get_container(find_column(table.names, key)) if isinstance(key, str) else key
            for key in (y, weights)
        )
        reads_all = (like.selection if like else selection).numeric is None
        x = table.drop(column_names) if reads_all else table
    x, predictors = check_x(x, like, selection)
    unit = str(y.attrs.get("units", "")) if is_instance(y, "xarray", "DataArray") else ""
    validate_unit("y", unit, predictors.response_unit)
    if unit and like is None:
        predictors = replace(predictors, response_unit=unit)
    y = to_vector("y", y)
    if len(x) != len(y):
        raise InputError(f"x and y must be equally long, got {len(x)} and {len(y)} rows")
    return Rows(y, x, check_weights(weights, len(y)), predictors)


def check_response(y: object, weights: object = None) -> Rows:
    """Validate the data of a model that has no x, as `check_rows` does."""
    y, weights = load_aligned(y=y, weights=weights)
    values = to_vector("y", y)
    return Rows(values, weights=check_weights(weights, len(values)))


def check_weights(weights: object, row_count: int) -> np.ndarray | None:
    """Return `weights` as an array of shape (row_count,), or None if there are none.

    Raises
    ------
    InputError
        If a weight is negative or invalid, or the length differs.
    """
    if weights is None:
        return None
    values = to_vector("weights", weights)
    if len(values) != row_count:
        raise InputError(
            f"weights must be one per row: {row_count} rows, got {len(values)} weights"
        )
    if row_count and values.min() < 0:
        require_rows("weights", values, values >= 0, "be at least 0")
    return values


def check_x(
    x: object, like: PredictorSchema | None = None, selection: ColumnSelection = ALL_COLUMNS
) -> tuple[np.ndarray, PredictorSchema]:
    """Validate and encode x alone. The parameters and errors are those of `check_rows`.

    Returns
    -------
    x : ndarray, shape (N,) or (N, columns)
    schema : PredictorSchema
    """
    is_default = like == _VECTOR_OF_NUMBERS if like else selection == ALL_COLUMNS
    if is_default and isinstance(x, np.ndarray) and x.ndim == 1 and len(x) and is_finite_array(x):
        return x, _VECTOR_OF_NUMBERS  # the general route would take as long as a small prediction
    if not isinstance(x, EncodedArray) or (result := conform_encoded(x, like)) is None:
        table = x if isinstance(x, TableView) else open_table(x)
        result = conform_predictors(table, like) if like else encode_predictors(table, selection)
    array, schema = result
    return mark_encoded(array, schema), schema
