"""What a command requests from a table: which columns, and how the file is written."""

from dataclasses import dataclass
from typing import Literal

type ColumnKind = Literal[
    "number",
    "positive",
    "count",
    "number_or_date",  # also times of day and durations
    "flip",
    "category",
    "inferred",  # "number_or_date" if most cells parse as such, and "category" otherwise
]


@dataclass(frozen=True)
class Column:
    """A requested column: its name or 1-based number, and the kind of its cells."""

    key: str
    kind: ColumnKind


@dataclass(frozen=True)
class ReadOptions:
    """One field per command-line option that describes a file. None means "detect"."""

    encoding: str = "utf-8"
    missing: tuple[str, ...] = ()
    keep_label: tuple[str, ...] = ()
    decimal: str | None = None  # "point" or "comma"
    date_order: str | None = None  # "dmy", "mdy", "ymd" or "my"
    earliest_year: int | None = None
    local_time: bool = False
    sheet: str | None = None
    skip_rows: int | None = None
    header: bool | None = None
    comments: bool | None = None
    success: str | None = None
