"""The polynomial basis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from ..inputs.arrays import Array
from ..inputs.dates import convert_date_to_days, convert_duration_to_days, to_dates
from ..inputs.scalars import validate_finite, validate_integer, validate_positive
from ..inputs.schema import ALL_COLUMNS, ColumnKey, ColumnSelection
from ..inputs.types import DateLike, DurationLike
from ..numerics.double_double import DoubleDouble
from ..scale_priors import ScalePrior
from .base import Basis, PerColumn, validate_coefficient_count, validate_column_key


@dataclass(frozen=True, repr=False)
class Polynomial(Basis):
    """The powers 1…degree of (x − origin)/scale.

    Parameters
    ----------
    degree : int
    tau0 : float, sequence of float or ScalePrior, default inf
        The prior sd, for all powers or per power. Infinity is a flat prior.
    origin : float or date, default 0
    scale : float or duration, default 1
        A date or a duration, such as "10y", needs dates as x, and is stored in days.
    mean : float or sequence of float, default 0
        The prior mean.
    column : str or int, optional
        The column of x to use, by name or index, if x has several.

    Raises
    ------
    InputError
        If `degree` is not a non-negative integer, or `tau0` or `scale` is not positive.
    """

    degree: int
    tau0: PerColumn | ScalePrior = math.inf
    origin: float | DateLike = 0
    scale: float | DurationLike = 1
    mean: PerColumn = 0
    column: ColumnKey | None = field(default=None, kw_only=True)

    term_kind = "polynomial"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._record_dated_settings("origin", "scale")
        self._store(
            column=None if self.column is None else validate_column_key("column", self.column),
            degree=validate_coefficient_count(validate_integer("degree", self.degree)),
            origin=validate_finite("origin", convert_date_to_days(self.origin)),
            scale=validate_positive("scale", convert_duration_to_days("scale", self.scale)),
        )

    @property
    def _origin_and_scale(self) -> tuple[float, float]:
        return cast(tuple[float, float], (self.origin, self.scale))

    @property
    def selection(self) -> ColumnSelection:
        return ALL_COLUMNS if self.column is None else ColumnSelection((self.column,))

    def names(self, predictors: tuple[str, ...]) -> Sequence[str]:
        self._validate_one_predictor(predictors)
        name = "x" if self.column is None else predictors[0]
        return [f"{name}^{power}" if power > 1 else name for power in range(1, self.degree + 1)]

    def columns(self, x: Array) -> Array:
        origin, scale = self._origin_and_scale
        powers = np.empty((self.degree, len(x)))
        powers[:1] = (np.ravel(x) - origin) / scale
        for j in range(1, self.degree):
            np.multiply(powers[j - 1], powers[0], out=powers[j])
        return powers.T

    def format_origin(self) -> str:
        """Format `origin`: as a date, if it or `scale` was given in units of time."""
        origin = self._origin_and_scale[0]
        if self._dated_setting:
            return str(np.datetime_as_string(to_dates(np.array([origin]))[0], "auto"))
        return f"{origin:.12g}"

    def describe_term(self, size: int) -> str:
        return "a straight trend" if self.degree == 1 else f"a trend of degree {self.degree}"

    def is_column_prefix_of(self, other: Basis) -> bool:
        return (
            type(other) is Polynomial
            and self._origin_and_scale == other._origin_and_scale
            and self.degree <= other.degree
        )

    def evaluate_double_double(self, x: Array) -> DoubleDouble:
        origin, scale = self._origin_and_scale
        powers = [(DoubleDouble(x.reshape(-1, 1)) - origin) / scale]
        while len(powers) < self.degree:
            powers.append(powers[-1] * powers[0])
        return DoubleDouble.hstack(powers)[:, : self.degree]

    def count_rounding_operations(self, size: int) -> Array:
        return 2 * np.arange(1, size + 1, dtype=np.float64)
