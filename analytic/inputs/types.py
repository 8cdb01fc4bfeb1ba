"""Type aliases for the arguments that carry data."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike


class SupportsColumns(Protocol):
    """A table with named columns, from pandas, Polars, Arrow, astropy or Dask."""

    @property
    def columns(self) -> object: ...


type DateLike = date | np.datetime64
"""A date, or a date and time. `pandas.Timestamp` is a subclass of `date`."""

type DurationLike = timedelta | np.timedelta64 | str
"""A duration: a timedelta, or text such as "7d"."""

type ColumnLike = ArrayLike | Sequence[object]
"""One value per row, in any supported container: y, weights, labels, or a single predictor."""

type TableLike = SupportsColumns | Mapping[str, ColumnLike]
"""Named columns of equal length."""

type PredictorsLike = ColumnLike | TableLike | DateLike | timedelta
"""The argument x: a column, a matrix with one row per observation, a table, or a single value."""

type DataArgument = PredictorsLike | None
"""Any argument of a model's `fit`, for functions that forward `*data` and `**kwargs` to it."""
