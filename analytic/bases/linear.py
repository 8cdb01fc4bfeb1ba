"""The linear basis: the predictors themselves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..formatting import format_count
from ..inputs.arrays import Array
from ..inputs.schema import ALL_COLUMNS, ColumnKey, ColumnSelection
from ..scale_priors import ScalePrior
from .base import Basis, PerColumn, validate_column_key


@dataclass(frozen=True, repr=False)
class Linear(Basis):
    """The columns of x, unchanged. A table's column names become the coefficients' names.

    Parameters
    ----------
    tau0 : float, sequence of float or ScalePrior, default inf
        The prior sd, for all columns or per column. Infinity is a flat prior.
    mean : float or sequence of float, default 0
        The prior mean.
    column : str, int or tuple of them, optional
        The columns of x to use, by name or index. By default, all that are not categories.

    Raises
    ------
    InputError
        If `tau0` is not positive, or `mean` is not finite.
    """

    tau0: PerColumn | ScalePrior = math.inf
    mean: PerColumn = 0
    column: ColumnKey | Sequence[ColumnKey] | None = field(default=None, kw_only=True)

    term_kind = "linear"

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.column, list | tuple):
            self._store(column=tuple(validate_column_key("column", key) for key in self.column))
        elif self.column is not None:
            self._store(column=validate_column_key("column", self.column))

    @property
    def selection(self) -> ColumnSelection:
        if self.column is None:
            return ALL_COLUMNS
        is_single = isinstance(self.column, str | int)
        return ColumnSelection((self.column,) if is_single else tuple(self.column))  # pyright: ignore[reportArgumentType]

    def names(self, predictors: tuple[str, ...]) -> Sequence[str]:
        return predictors

    def columns(self, x: Array) -> Array:
        return x if x.ndim == 2 else x[:, None]

    def describe_term(self, size: int) -> str:
        return "a slope" if size == 1 else format_count(size, "slope")

    def is_column_prefix_of(self, other: Basis) -> bool:
        return type(other) is Linear
