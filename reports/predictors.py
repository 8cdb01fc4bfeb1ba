"""How the values of one predictor are printed, and how a grid of them is passed to a posterior."""

import math
from dataclasses import dataclass

import numpy as np

from ..analytic.inputs.arrays import Array
from ..analytic.inputs.dates import to_dates
from ..analytic.inputs.observations import Rows
from ..analytic.inputs.schema import ColumnKind, attach_schema
from ..analytic.protocols import TermSummary
from .formatting import choose_time_unit, format_duration

_TIME_UNITS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")


@dataclass(frozen=True, eq=False)
class Predictor:
    """One column of x.

    Attributes
    ----------
    index : int
        The column's index in `Rows.x`.
    name, label : str
        Its name in the data, and what the page calls it.
    kind : {"number", "date", "duration", "category"}
    values : ndarray of shape (N,)
        Dates and durations are days, and categories are indices into `levels`.
    levels : tuple of str
    """

    index: int
    name: str
    label: str
    kind: ColumnKind
    values: Array
    levels: tuple[str, ...] = ()

    @property
    def is_in_days(self) -> bool:
        """Whether the values are dates or durations."""
        return self.kind in ("date", "duration")

    @property
    def span(self) -> float:
        """The range of `values`."""
        return float(np.ptp(self.values)) if len(self.values) else 0.0

    def format_value(self, value: float) -> str:
        """Format one encoded value as it was in the data."""
        if self.kind == "date":
            date = to_dates(value).flat[0]
            return str(np.datetime_as_string(date, unit="auto")).replace("T", " ")
        if self.kind == "duration":
            return "−" * bool(value < 0) + format_duration(abs(value), 6) if value else "0"
        if self.kind == "category":
            return self.levels[int(value)] if 0 <= value < len(self.levels) else "a new level"
        return f"{value:.12g}"

    def format_length(self, length: float, digits: int = 3) -> str:
        """Format a difference between two values, with its unit if there is one."""
        return format_duration(length, digits) if self.is_in_days else f"{length:.{digits}g}"

    def format_range(self) -> str:
        """Format the range of `values`, as in "from 1700 to 2008"."""
        ends = np.array([self.values.min(), self.values.max()])
        if self.span and self.kind == "number":
            ends = ends.round(4 - math.floor(math.log10(self.span)))
        return f"from {self.format_value(ends[0])} to {self.format_value(ends[1])}"

    def choose_rate_unit(self) -> tuple[str, float]:
        """Return the unit of a slope, such as "year", and its length in encoded values."""
        if self.is_in_days:
            return choose_time_unit(self.span / 2 or 1)
        unit = self.label.lower().removesuffix("s")
        return (unit if unit in _TIME_UNITS else f"unit of {self.label}"), 1.0

    def is_cycle(self, term: TermSummary) -> bool:
        """Whether `values` cover the term's period twice. A longer period is a smooth curve."""
        return term.period is not None and self.span >= 2 * term.period


def list_predictors(rows: Rows, x_label: str | None = None) -> list[Predictor]:
    """List the columns of `rows.x`. `x_label` labels the predictor if there is only one."""
    if rows.x is None:
        return []
    schema = rows.predictors
    columns = np.asarray(rows.x).reshape(len(rows), len(schema.names)).T
    labels = [x_label] if x_label and len(columns) == 1 else schema.names
    return [
        Predictor(j, schema.names[j], labels[j], column.kind or "number", columns[j], column.levels)
        for j, column in enumerate(schema.types)
    ]


def find_term_predictor(term: TermSummary, predictors: list[Predictor]) -> Predictor | None:
    """Return the predictor that `term` depends on, or None if there are several."""
    used = [p for p in predictors if p.name in term.predictors] if term.predictors else predictors
    return used[0] if len(used) == 1 else None


def get_x(rows: Rows) -> Array:
    """Return the encoded x of a regression's `rows`."""
    assert rows.x is not None
    return rows.x


def encode_points(rows: Rows, points: Array) -> Array:
    """Mark `points`, of shape (M, predictors), as encoded like `rows.x`."""
    return attach_schema(points.reshape(len(points), *get_x(rows).shape[1:]), None)


def build_reference_points(rows: Rows, predictor: Predictor, values: Array) -> Array:
    """Set `predictor` to each of `values`, and the others to their median or commonest level."""
    points = np.zeros((len(values), len(rows.predictors.names)))
    for other in list_predictors(rows) if len(rows) else []:
        if other.kind == "category":
            points[:, other.index] = np.bincount(other.values.astype(int)).argmax()
        else:
            points[:, other.index] = np.quantile(other.values, 0.5, method="lower")
    points[:, predictor.index] = values
    return points
