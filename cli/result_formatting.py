"""Format a `FitResult` as text, and as records for `--json` and CSV."""

import csv
import io
import json
import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ..analytic.formatting import TextTable, escape_control_characters, format_number
from ..validation.fit_result import FitResult, Forecast
from .dataset import Dataset
from .local_time import format_timestamps
from .readers.records import TableColumn

type Record = dict[str, object]

_MAX_FITTED_VALUE_COUNT = 10_000
_LINE_WIDTH = 100
_VERDICT_KEYS = (
    *("alpha", "chains", "draws", "divergences", "detectable_mean", "detectable_sd"),
    *("tolerance", "max_mean_error", "max_sd_error"),
)


def build_prediction_records(
    points: Sequence[TableColumn], forecast: Forecast | None
) -> list[Record]:
    """Return one record per row of `points`, the columns that `forecast` was computed at."""
    if forecast is None:
        return []
    prediction = forecast.prediction
    columns = {
        "mean": prediction.mean,
        "sd": prediction.sd,
        "sd_y": prediction.sd_y,
        "lower": forecast.lower,
        "upper": forecast.upper,
        "median": prediction.median,
    }
    rows = zip(_format_points(points), *(c.tolist() for c in columns.values()), strict=True)
    return [dict(zip(("x", *columns), row, strict=True)) for row in rows]


def build_fitted_records(result: FitResult, dataset: Dataset) -> list[Record]:
    """Predict at up to 10,000 of the data's own x; for a mean, predict the next observation."""
    stride = (len(dataset.y) - 1) // _MAX_FITTED_VALUE_COUNT + 1
    points = [x.select_rows(slice(None, None, stride)) for x in dataset.predictors]
    if dataset.is_table and not points:  # a formula with no predictor
        return build_prediction_records([], result.predict(dataset.x[:1]))
    return build_prediction_records(points, result.predict(dataset.to_x(points) if points else [0]))


def _format_points(points: Sequence[TableColumn]) -> list[object]:
    columns = [
        format_timestamps(x) if x.is_date else x.get_labels() if x.levels else x.values.tolist()
        for x in points
    ]
    if len(columns) > 1:
        return [list(point) for point in zip(*columns, strict=True)]
    return list(columns[0]) if columns else [None]


def build_verdict_record(result: FitResult) -> Record:
    """Return the `verdict` object of `--json`."""
    return {
        "status": result.status,
        "reasons": result.reasons,
        "density": None if result.density is None else result.density.status,
        **{key: getattr(result.verdict, key, None) for key in _VERDICT_KEYS},
    }


def build_result_record(
    result: FitResult, predictions: list[Record], skipped_row_count: int
) -> Record:
    """Return the object that `--json` prints, apart from `files`."""
    return {
        "n": result.exact.n,
        "skipped": skipped_row_count,
        "model": repr(result.model),
        "prob": result.prob,
        "parameters": [estimate._asdict() for estimate in result.estimates],
        "log_evidence": result.exact.log_evidence,
        "predictions": predictions,
        "verdict": build_verdict_record(result),
        "notes": result.notes,
        "warnings": result.warnings,
    }


def format_result(result: FitResult, points: Sequence[TableColumn]) -> str:
    """Return the text that a fit prints. `points` are those of `result.forecast`."""
    sections = [
        repr(result.model),
        repr(result.exact.as_table(result.prob)),
        format_notes(result.notes),
        _format_forecast(result, points),
        *format_checks(result),
    ]
    return "\n\n".join(filter(None, sections))


def format_notes(notes: Sequence[str]) -> str:
    """Return one wrapped paragraph per note."""
    return "\n".join(textwrap.fill(note, _LINE_WIDTH, subsequent_indent="  ") for note in notes)


def format_checks(result: FitResult) -> Iterator[str]:
    """Yield a section for each check that ran, and one for the warnings."""
    for name, check in ("Density check", result.density), ("Check of the draws", result.verdict):
        if check is not None:
            heading = f"{name}: {check.status}: {check.summary}"
            yield _format_list(heading, [*check.reasons, *getattr(check, "notes", ())])
    if result.warnings:
        yield _format_list("Caution: the model may not suit the data.", result.warnings)


def _format_list(heading: str, items: Sequence[str]) -> str:
    return format_notes([heading, *(f"- {item}" for item in items)])


def _format_forecast(result: FitResult, points: Sequence[TableColumn]) -> str:
    if (forecast := result.forecast) is None:
        return ""
    prediction = forecast.prediction
    is_skewed = getattr(result.model, "log_y", False)
    columns = {
        **({"median": prediction.median} if is_skewed else {"mean": prediction.mean}),
        "sd_y": prediction.sd_y,
        "lower": forecast.lower,
        "upper": forecast.upper,
    }
    labels = [
        ", ".join(map(str, x)) if isinstance(x, list) else str(x) for x in _format_points(points)
    ]
    widths = (forecast.upper - forecast.lower) / 4
    rows = [
        [label, *(format_number(value, width) for value in values)]
        for label, width, *values in zip(labels, widths, *columns.values(), strict=True)
    ]
    caption = f"Predictions of a new observation, with {100 * result.prob:g}% intervals"
    header = ", ".join(x.name for x in points) if len(points) > 1 else "x"
    table = TextTable(caption, [header, *columns], rows).truncate()
    is_shortened = len(table.rows) < len(rows)
    return repr(table) + "\nEvery row is in predictions.csv, or with --json." * is_shortened


def format_json(record: Record) -> str:
    """Return strict JSON, in which an infinite or undefined number is null."""
    return json.dumps(_to_json_value(record), indent=2, allow_nan=False)


def _to_json_value(value: object) -> object:
    match value:
        case dict():
            return {key: _to_json_value(item) for key, item in value.items()}
        case list() | tuple():
            return [_to_json_value(item) for item in value]
        case np.generic():
            return _to_json_value(value.item())
        case float() if not math.isfinite(value):
            return None
    return value


def format_csv(records: Sequence[Mapping[str, object]], x_names: Sequence[str] = ()) -> bytes:
    """Return UTF-8 CSV. A list x becomes the columns `x_names`, by default x1, x2, …."""
    rows = [dict(_iter_csv_cells(record)) for record in records]
    text = io.StringIO()
    header = list(rows[0])
    if x_names and not set(x_names) & set(header[len(x_names) :]):
        header[: len(x_names)] = map(_escape_cell, x_names)
    csv.writer(text).writerows([header, *(row.values() for row in rows)])
    return text.getvalue().encode()


def _iter_csv_cells(record: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    for key, value in record.items():
        if isinstance(value, list):
            yield from _iter_csv_cells({f"{key}{j}": item for j, item in enumerate(value, 1)})
        else:
            yield key, _escape_cell(value) if isinstance(value, str) else value


def _escape_cell(text: str) -> str:
    is_formula = text.lstrip().startswith(tuple("=+-@"))  # to a spreadsheet
    return "'" * is_formula + escape_control_characters(text)
