"""Read a command's x, y and weights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..analytic import InputError
from ..analytic.formatting import escape_control_characters, quote_value
from ..analytic.inputs.categories import sort_levels
from ..analytic.inputs.dates import convert_duration_to_days
from .local_time import format_offset
from .options import DataOptions
from .readers.options import Column
from .readers.records import TableColumn
from .readers.table import read_table
from .terminal import show_spinner


@dataclass(frozen=True)
class Dataset:
    """The complete rows of a command's columns.

    Attributes
    ----------
    response : TableColumn
    predictors : tuple of TableColumn
    weights : ndarray of shape (rows,), optional
        1 / error bar².
    exposure : ndarray of shape (rows,), optional
    groups : TableColumn, optional
        The categorical column of --by.
    is_table : bool
        Whether the model selects its columns by name, as one from a formula does.
    skipped_row_count : int
        The number of rows left out for a missing value.
    decimal_hint : str, optional
        "point" or "comma", if the file shows its decimal mark.
    """

    response: TableColumn
    predictors: tuple[TableColumn, ...] = ()
    weights: np.ndarray | None = None
    exposure: np.ndarray | None = None
    groups: TableColumn | None = None
    is_table: bool = False
    skipped_row_count: int = 0
    decimal_hint: str | None = None

    @property
    def x(self) -> pd.Series | pd.DataFrame:
        """The predictors, as `fit` takes them."""
        return self.to_x([*self.predictors, self.response] if self.is_table else self.predictors)

    def to_x(self, columns: Sequence[TableColumn]) -> pd.Series | pd.DataFrame:
        """Label `columns` with their names, which become the coefficients' names."""
        series = list(map(to_series, columns))
        return series[0] if len(series) == 1 and not self.is_table else pd.concat(series, axis=1)

    @property
    def y(self) -> np.ndarray:
        """The response."""
        return self.response.values

    @property
    def x_label(self) -> str | None:
        """The name of the predictor, if there is exactly one."""
        names = [column.name for column in self.predictors]
        return escape_control_characters(names[0]) if len(names) == 1 else None

    @property
    def y_label(self) -> str:
        """The name of the response."""
        return escape_control_characters(self.response.name)

    @property
    def notes(self) -> list[str]:
        """What the output should say about how the file was read."""
        count = self.skipped_row_count
        rows = "1 row was" if count == 1 else f"{count:,} rows were"
        notes = [f"{rows} left out for an empty or missing value."] if count else []
        for column in filter(None, (*self.predictors, self.response, self.groups)):
            notes += [*column.notes, *_describe_times(column)]
        return notes

    def parse_length(self, option: str, text: str) -> float:
        """Parse a period or a span, in the units of x: days for dates and durations.

        Raises
        ------
        InputError
            If `text` is neither a number nor a duration, or is a duration and x is plain numbers.
        """
        if is_number(text):
            return float(text)
        days, x = convert_duration_to_days(option, text), self.predictors[0]
        if not x.is_in_days:
            raise InputError(
                f"{option} {text} is a duration, but {quote_value(x.name)} holds plain numbers: "
                "give a number in their units"
            )
        return float(days)


def is_number(text: str) -> bool:
    """Return whether `float` accepts `text`."""
    try:
        float(text)
    except ValueError:
        return False
    return True


def to_series(column: TableColumn) -> pd.Series:
    """Convert `column`; a categorical one gets its labels, sorted."""
    if column.levels is None:
        return pd.Series(column.values, name=column.name, copy=False)
    labels = pd.Categorical.from_codes(column.values.astype(np.intp), pd.Index(column.levels))
    return pd.Series(labels.reorder_categories(sort_levels(column.levels)), name=column.name)


def _describe_times(column: TableColumn) -> Iterator[str]:
    name, offsets = quote_value(column.name), column.utc_offsets
    if column.is_duration:
        yield f"The durations in {name} are in days."
    if offsets is not None and offsets.min() != offsets.max():
        yield (
            f"The UTC offset of {name} changes between {format_offset(offsets.min())} and "
            f"{format_offset(offsets.max())}, and the fit uses UTC. For a cycle that follows the "
            "local clock, give --local-time."
        )
    if column.is_date and _is_crossing_midnight(column.values):
        yield (
            f"The times in {name} have no date and go back across midnight, so they are all on "
            "one day. If they continue into the next day, add their dates."
        )


def _is_crossing_midnight(times: np.ndarray) -> bool:
    """Times with no date are parsed as times on 1 January 1970."""
    days = np.array([times.min(), times.max()], "datetime64[D]")
    return not days.astype(int).any() and bool((np.diff(times) < np.timedelta64(-12, "h")).any())


def read_dataset(
    options: DataOptions,
    response: Column,
    predictors: Sequence[Column] = (),
    *,
    is_table: bool = False,
) -> Dataset:
    """Read `response`, `predictors` and any other column that `options` name.

    With `is_table`, each column is named by its key, which may differ in case from the header.

    Raises
    ------
    InputError
        If the file or a column cannot be read.
    """
    assert options.file is not None
    optional_columns = {
        "error": options.y_error and Column(options.y_error, "positive"),
        "exposure": options.exposure and Column(options.exposure, "positive"),
        "groups": options.by and Column(options.by, "category"),
    }
    extras = {role: column for role, column in optional_columns.items() if column}
    requested = [*predictors, response, *extras.values()]
    with show_spinner("Reading the file"):
        table = read_table(options.file, requested, options.read)
    columns, count = table.columns, len(predictors)
    if is_table:
        columns = tuple(replace(c, name=r.key) for c, r in zip(columns, requested, strict=True))
    by_role = dict(zip(extras, columns[count + 1 :], strict=True))
    return Dataset(
        response=columns[count],
        predictors=columns[:count],
        weights=by_role["error"].values ** -2.0 if "error" in by_role else None,
        exposure=by_role["exposure"].values if "exposure" in by_role else None,
        groups=by_role.get("groups"),
        is_table=is_table,
        skipped_row_count=table.skipped_row_count,
        decimal_hint=options.read.decimal or table.decimal_hint,
    )


def read_series(options: DataOptions, *, is_y_positive: bool = False) -> Dataset:
    """Read the columns of --x and --y.

    Raises
    ------
    InputError
        If either option is absent, or the file or a column cannot be read.
    """
    if not (options.x and options.y):
        raise InputError("give --x and --y, or --formula")
    response = Column(options.y, "positive" if is_y_positive else "number")
    return read_dataset(options, response, [Column(key, "number_or_date") for key in options.x])
