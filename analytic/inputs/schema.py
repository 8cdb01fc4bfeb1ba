"""The names, kinds and levels of the predictors.

Any x is encoded as one matrix: the numeric columns first, with dates and durations in days, then
one column of integer codes per category. A `ColumnSelection` says which columns a model reads,
and a `PredictorSchema` records what a fit found in them.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from ..errors import InputError
from ..formatting import escape_control_characters, quote_value, quote_values

type ColumnKind = Literal["number", "date", "duration", "category"]
type ColumnKey = str | int  # a column's name, or its index in x


@dataclass(frozen=True)
class Category:
    """A request to encode a column of x as a category.

    Parameters
    ----------
    column : str, int or tuple of str
        A tuple stands for the combinations of several columns, and is named "a:b".
    levels : tuple of str, optional
        The only levels that are allowed, in the order of their codes. By default the levels are
        read from the data, and later data may add to them.
    """

    column: ColumnKey | tuple[str, ...]
    levels: tuple[str, ...] | None = None

    @property
    def keys(self) -> tuple[ColumnKey, ...]:
        """The columns of x that the category reads."""
        return self.column if isinstance(self.column, tuple) else (self.column,)


@dataclass(frozen=True)
class ColumnSelection:
    """The columns of x that a model reads. Any other column is ignored.

    Parameters
    ----------
    numeric : tuple of str or int, optional
        The columns that hold numbers, dates or durations. By default, all but the categories.
    categories : tuple of Category
    """

    numeric: tuple[ColumnKey, ...] | None = None
    categories: tuple[Category, ...] = ()

    @classmethod
    def merge(cls, selections: Iterable[ColumnSelection]) -> Self:
        """Return the union of `selections`, or the default selection if there are none."""
        selections = list(selections)
        keys = (key for selection in selections for key in selection.numeric or ())
        reads_all = not selections or any(selection.numeric is None for selection in selections)
        categories = (category for selection in selections for category in selection.categories)
        return cls(
            None if reads_all else tuple(dict.fromkeys(keys)), tuple(dict.fromkeys(categories))
        )


ALL_COLUMNS = ColumnSelection()


@dataclass(frozen=True)
class ColumnType:
    """The logical type of a column.

    Attributes
    ----------
    kind : {"number", "date", "duration", "category"} or None
        None if unknown, as for a column with no rows. That matches every kind.
    unit : str
        The `units` attribute of an xarray variable, or "".
    levels : tuple of str
        A category's labels. The code of a level is its index here.
    """

    kind: ColumnKind | None = None
    unit: str = ""
    levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class PredictorSchema:
    """The columns of the encoded x of a fit, to which updates and predictions must conform.

    Attributes
    ----------
    names : tuple of str
        One per encoded column, with control characters escaped.
    named : bool
        Whether the names came from a table's header.
    flat : bool
        Whether the encoded x has shape (N,) and not (N, columns).
    types : tuple of ColumnType
        One per encoded column. The kinds are unknown by default.
    selection : ColumnSelection
    source_names : tuple of str
        The names of all the columns of x, if the selection omits or reorders any.
    response_unit : str
        As `ColumnType.unit`, for y.
    """

    names: tuple[str, ...] = ()
    named: bool = False
    flat: bool = True
    types: tuple[ColumnType, ...] = ()
    selection: ColumnSelection = ALL_COLUMNS
    source_names: tuple[str, ...] = ()
    response_unit: str = ""

    def __post_init__(self) -> None:
        if not self.types:
            object.__setattr__(self, "types", (ColumnType(),) * len(self.names))

    @property
    def numeric_count(self) -> int:
        """The number of columns before the categories."""
        return len(self.names) - len(self.selection.categories)

    @property
    def dates(self) -> bool:
        """Whether the first column holds dates."""
        return bool(self.types) and self.types[0].kind == "date"

    @property
    def durations(self) -> bool:
        """Whether the first column holds durations."""
        return bool(self.types) and self.types[0].kind == "duration"

    @property
    def plain(self) -> bool:
        """Whether the first column is known to hold plain numbers."""
        return bool(self.types) and self.types[0].kind == "number"

    def get_index(self, key: ColumnKey | Category) -> int:
        """Return the index in the encoded x of a numeric column or of a category.

        Raises
        ------
        InputError
            If the schema has no such column.
        """
        if isinstance(key, Category):
            if key not in self.selection.categories:
                raise InputError(f"x was not read with the category {quote_value(key.column)}")
            return self.numeric_count + self.selection.categories.index(key)
        source_names = self.source_names or self.names
        name = source_names[find_column(source_names, key)]
        return find_column(self.names[: self.numeric_count], name)

    def get_levels(self, category: Category) -> tuple[str, ...]:
        """Return the labels of `category`, in the order of their codes."""
        return self.types[self.get_index(category)].levels


def find_column(names: tuple[str, ...], key: ColumnKey) -> int:
    """Return the index of the column `key`, or raise `InputError` unless exactly one matches."""
    if not isinstance(key, str):
        if not 0 <= key < len(names):
            raise InputError(f"x has no column at index {key}: it has {len(names)} column(s)")
        return key
    name = escape_control_characters(key)
    if name not in names:
        raise InputError(
            f"there is no column {quote_value(key)}: the columns are {quote_values(names, 12)}"
        )
    if names.count(name) > 1:
        raise InputError(f"{names.count(name)} columns are named {quote_value(key)}: rename them")
    return names.index(name)


class EncodedArray(np.ndarray):
    """An x that is already encoded, and that can be passed back to `fit` or `predict`.

    Attributes
    ----------
    schema : PredictorSchema or None
        The encoding, which a subset of the rows inherits. None stands for that of the fit.
    """

    schema: PredictorSchema | None = None

    def __array_finalize__(self, parent: np.ndarray | None, /) -> None:
        if isinstance(parent, EncodedArray) and parent.shape[1:] == self.shape[1:]:
            self.schema = parent.schema

    def __array_wrap__(
        self, array: np.ndarray, context: object = None, return_scalar: bool = False, /
    ) -> np.ndarray:
        """Return the result of a ufunc as a plain array."""
        return array[()] if return_scalar else array

    def __reduce__(self) -> tuple[object, ...]:
        return attach_schema, (np.asarray(self), self.schema)


def attach_schema(x: np.ndarray, schema: PredictorSchema | None) -> EncodedArray:
    """Return a view of the encoded `x` that carries its `schema`."""
    view = x.view(EncodedArray)
    view.schema = schema
    return view
