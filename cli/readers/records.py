"""The records that pass from a file format's reader to the column parsers, and on to a command."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute

from ...analytic.errors import InputError

pc: Any = pyarrow.compute  # Its functions are generated at import, so they have no type stubs.


class CellError(InputError):
    """An invalid cell or row, at `line_number`."""

    def __init__(self, message: str, line_number: int) -> None:
        super().__init__(message)
        self.line_number = line_number


class Cell(NamedTuple):
    """One cell, for an error message."""

    line_number: int
    text: str


class Cells(NamedTuple):
    """Consecutive cells of one column. A cell that is null in both arrays is empty.

    `typed` holds what the file stores as a number, timestamp or duration. Those values never
    pass through a text parser.
    """

    text: pa.Array | None = None
    typed: pa.Array | None = None

    def take_first(self, count: int) -> Cells:
        """Return the first `count` cells."""
        return Cells(*(None if array is None else array[:count] for array in self))

    def format_cell(self, index: int) -> str:
        """Return the cell at `index` as text."""
        arrays = (array for array in self if array is not None)
        return next((str(array[index]) for array in arrays if array[index].is_valid), "")


class Batch(NamedTuple):
    """Consecutive data rows of a table."""

    line_numbers: np.ndarray
    columns: list[Cells]  # one per requested column
    label_columns: Sequence[pa.Array] = ()  # text columns that may label a summary row, in order


class OpenTable(NamedTuple):
    """An open file, positioned at its first data row."""

    names: list[str]  # one per requested column
    batches: Iterator[Batch]
    line_noun: str  # what a message counts: "line" or "row"
    decimal_hint: str | None = None  # "point", "comma", or "unclear" if even 1.234 is ambiguous
    last_preamble_line: int = 0  # errors up to this line may be caused by prose above the table


@dataclass(frozen=True)
class TableColumn:
    """A parsed column.

    Attributes
    ----------
    name : str
    values : ndarray of shape (rows,)
        float64 or datetime64[us]; NaN or NaT where missing. Durations are in days, and
        categories are indices into `levels`.
    levels : tuple of str, optional
        The labels of a categorical column, in order of first appearance.
    is_duration : bool
    utc_offsets : ndarray of timedelta64, shape (rows,), optional
        Local time minus `values`, if the file gives offsets or a time zone.
    time_zone : tzinfo, optional
        The time zone, if the file names one.
    is_utc : bool
        Whether the file marks the timestamps as UTC.
    notes : tuple of str
        Interpretations that the output should state.
    """

    name: str
    values: np.ndarray
    levels: tuple[str, ...] | None = None
    is_duration: bool = False
    utc_offsets: np.ndarray | None = None
    time_zone: tzinfo | None = None
    is_utc: bool = False
    notes: tuple[str, ...] = ()

    @property
    def is_date(self) -> bool:
        """Whether `values` are timestamps."""
        return self.values.dtype.kind == "M"

    @property
    def is_in_days(self) -> bool:
        """Whether a model counts this column in days."""
        return self.is_date or self.is_duration

    @property
    def local_times(self) -> np.ndarray:
        """The timestamps on the file's local clock."""
        return self.values if self.utc_offsets is None else self.values + self.utc_offsets

    def get_labels(self) -> list[str]:
        """Return each row's label, for a categorical column with no missing value."""
        return np.array(self.levels, object)[self.values.astype(np.intp)].tolist()

    def select_rows(self, rows: np.ndarray | slice) -> Self:
        """Return the column restricted to `rows`: a mask, indices or a slice."""
        offsets = None if self.utc_offsets is None else self.utc_offsets[rows]
        return replace(self, values=self.values[rows], utc_offsets=offsets)
