"""The points that `regress` predicts at."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..analytic import InputError
from ..analytic.formatting import format_count, quote_value, quote_values
from ..analytic.inputs.dates import convert_duration_to_days
from ..analytic.inputs.scalars import validate_positive
from .dataset import Dataset, is_number
from .forecast_grid import extend_grid
from .local_time import create_from_local, create_from_utc
from .options import RegressOptions
from .readers.options import Column, ReadOptions
from .readers.records import TableColumn
from .readers.table import parse_option_values, read_table

_EXPLICIT_OFFSET = re.compile(r"(?i)(\dZ|UTC|GMT|(:\d\d|[AP]M)[\d.,]* ?[+-]\d\d(:?\d\d)?)$")


class PredictionPoints(NamedTuple):
    """One column per predictor, or none if no prediction was requested, and notes on them."""

    columns: tuple[TableColumn, ...] = ()
    notes: tuple[str, ...] = ()


def build_prediction_points(options: RegressOptions, dataset: Dataset) -> PredictionPoints:
    """Return one column per predictor, from --predict, --predict-file and --ahead in that order.

    Raises
    ------
    InputError
        If a point does not match the predictors, or is ambiguous.
    """
    parts: list[Sequence[TableColumn]] = []
    if options.predict:
        parts.append(_parse_points(options.predict, dataset, options.data.read))
    notes = []
    if options.predict_file:
        columns, skipped_row_count = _read_points(options.predict_file, dataset, options)
        parts.append(columns)
        if skipped_row_count:
            count = format_count(skipped_row_count, "row")
            notes.append(f"{count} of --predict-file had a missing value, and got no prediction.")
    if options.ahead:
        if len(dataset.predictors) != 1 or dataset.predictors[0].levels is not None:
            raise InputError("--ahead needs one numeric or date predictor: use --predict-file")
        span = validate_positive("--ahead", dataset.parse_length("--ahead", options.ahead))
        validate_unit("--ahead", options.ahead, dataset)
        parts.append([extend_grid(dataset.predictors[0], span)])
    return PredictionPoints(tuple(map(_concatenate, zip(*parts, strict=True))), tuple(notes))


def validate_unit(option: str, text: str, dataset: Dataset) -> None:
    """Check that a bare number, which counts days, is not meant as a number of longer steps.

    Raises
    ------
    InputError
        If x is dates over a day apart, and `text` is a bare number under two of their steps.
    """
    x = dataset.predictors[0]
    if not (x.is_date and is_number(text)):
        return
    gaps = np.diff(np.unique(x.values[-10_000:])) / np.timedelta64(1, "D")
    step = float(np.median(gaps)) if gaps.size else 0
    if step > 1.5 and float(text) < 2 * step and float(text) != step:
        unit = "y" if step > 360 else "mo" if step > 27 else "w"
        raise InputError(
            f"{option} {text} means {text} days, but the dates are {step:.0f} days apart; give a "
            f"unit, such as {text}{unit} or {text}d"
        )


def _parse_points(
    texts: Sequence[str], dataset: Dataset, options: ReadOptions
) -> list[TableColumn]:
    predictors = dataset.predictors
    if len(predictors) != 1:
        points = [text.split(",") for text in texts]
    else:
        points = [[text] for text in texts]
        allows_comma = (
            predictors[0].is_date or predictors[0].levels or dataset.decimal_hint == "comma"
        )
        if not allows_comma and (text := next((text for text in texts if "," in text), None)):
            raise InputError(
                f"--predict: {quote_value(text)} has a comma; separate points with spaces, and "
                "write numbers with a decimal point and no thousands separator"
            )
    for point in points:
        if len(point) != len(predictors):
            raise InputError(
                f"--predict needs {len(predictors)} values joined by commas "
                f"({quote_values(x.name for x in predictors)}), got "
                f"{quote_value(','.join(point))}"
            )
    columns = zip(*points, strict=True)
    return [_parse_like(c, x, options) for c, x in zip(columns, predictors, strict=True)]


def _parse_like(texts: Sequence[str], x: TableColumn, options: ReadOptions) -> TableColumn:
    """Parse `texts` as further values of `x`. A time with no offset is on the clock of `x`."""
    if x.levels is not None:
        return _encode_labels([text.strip() for text in texts], x)
    if x.is_duration:
        days = [t if is_number(t) else convert_duration_to_days("--predict", t) for t in texts]
        return replace(x, values=np.array(days, float))
    values = parse_option_values("--predict", texts, are_dates=x.is_date, options=options).values
    if not x.is_date:
        return replace(x, values=values)
    has_offset = [bool(_EXPLICIT_OFFSET.search(text.strip())) for text in texts]
    return create_from_utc(np.where(has_offset, values, create_from_local(values, x).values), x)


def _read_points(
    path: str, dataset: Dataset, options: RegressOptions
) -> tuple[list[TableColumn], int]:
    """Read the predictors from another file; also return the number of incomplete rows."""
    if not dataset.predictors:
        raise InputError("--predict-file needs a model with a predictor")
    requested = [
        # A column with a header is found by its name, wherever it stands in this file.
        Column(x.name.removeprefix("column "), "number_or_date" if x.levels is None else "category")
        for x in dataset.predictors
    ]
    read_options = replace(options.data.read, sheet=None, skip_rows=None)
    table, columns = read_table(path, requested, read_options), []
    for column, x in zip(table.columns, dataset.predictors, strict=True):
        if column.is_date != x.is_date or (column.is_duration and not x.is_duration):
            kind = "dates" if x.is_date else "durations" if x.is_duration else "numbers"
            raise InputError(f"{path}: {quote_value(x.name)} must hold {kind}, as in the data")
        if x.is_date and column.utc_offsets is None:
            column = (create_from_utc if column.is_utc else create_from_local)(column.values, x)
        columns.append(replace(column, name=x.name))
    return columns, table.skipped_row_count


def _encode_labels(labels: Sequence[str], like: TableColumn) -> TableColumn:
    levels, codes = np.unique(np.array(labels, object), return_inverse=True)
    return replace(like, values=codes.astype(float), levels=tuple(levels))


def _concatenate(columns: Sequence[TableColumn]) -> TableColumn:
    if len(columns) == 1:
        return columns[0]
    if columns[0].levels is not None:
        return _encode_labels([label for c in columns for label in c.get_labels()], columns[0])
    values = np.concatenate([column.values for column in columns])
    if all(column.utc_offsets is None for column in columns):
        return replace(columns[0], values=values)
    offsets = np.concatenate([column.local_times for column in columns]) - values
    return replace(columns[0], values=values, utc_offsets=offsets)
