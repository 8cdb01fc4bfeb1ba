"""The page of a period search."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from ..analytic import InputError, PeriodSearch
from ..analytic.formatting import TextTable, format_count, format_rounded
from ..analytic.inputs.observations import Rows, check_rows
from ..analytic.inputs.types import ColumnLike, PredictorsLike
from ..validation.fit_result import get_column_name
from ..validation.goodness_of_fit.subsampling import select_subsample
from .formatting import choose_time_unit
from .page import Banner, Page, Panel, Section, build_page, build_reproduction_section
from .plots.axes import add_legend, configure_x_axis, plot_points, to_axis_values
from .plots.periodogram import draw_folded, plot_periodogram
from .plots.style import BLUE
from .predictors import Predictor, encode_points, list_predictors


def spectrum_report(
    x: PredictorsLike,
    y: ColumnLike,
    search: PeriodSearch,
    *,
    weights: ColumnLike | None = None,
    x_label: str | None = None,
    y_label: str | None = None,
    title: str | None = None,
    command: str | None = None,
    notes: Sequence[str] = (),
) -> Page:
    """Render one HTML page on a period search: the periodogram and the folded data.

    Parameters
    ----------
    x, y : array_like of shape (N,)
        The data that were searched.
    search : PeriodSearch
        The result of `search_period`.
    weights : array_like of shape (N,), optional
    x_label, y_label, title, command, notes
        As for `report`.

    Returns
    -------
    Page

    Raises
    ------
    InputError
        If `search` is not a `PeriodSearch`, or the data are invalid or empty.
    """
    if not isinstance(search, PeriodSearch):
        raise InputError(f"search must be what search_period returns, got {type(search).__name__}")
    all_rows = check_rows(x, y, weights)
    if not len(rows := all_rows[select_subsample(all_rows)]):
        raise InputError("x and y must be the data that were searched, but are empty")
    predictor, y_label = list_predictors(rows, x_label)[0], y_label or get_column_name(y) or "y"
    row_count = int(np.count_nonzero(all_rows.precisions))
    unit, unit_length = choose_time_unit(search.period) if predictor.is_in_days else ("", 1.0)
    period_label = f"period, in {unit}s" if unit else f"period, in units of {predictor.label}"

    shortest, longest = map(predictor.format_length, 1 / np.sort(search.frequency)[[-1, 0]])
    searched = (
        f"{format_count(row_count, 'row')} of {y_label}, for {predictor.label} "
        f"{predictor.format_range()}, at periods from {shortest} to {longest}."
    )
    cycle_count = format_rounded(predictor.span / search.period)
    found = [f"The data span {cycle_count} cycles of the best period."]
    if search.significant:
        found.append(f"The cycle's shape takes {format_count(search.harmonics, 'harmonic')}.")

    shown = f"{len(rows):,} of the {row_count:,} rows" if len(rows) < row_count else "The rows"
    panels = [
        Panel(
            "Folded at the best period",
            "All cycles are overlaid. At a true period, the dots gather along one curve.",
            partial(draw_folded, search, rows, y_label),
        ),
        Panel(
            "As given",
            f"{shown}, before detrending.",
            partial(_draw_series, search, rows, predictor, y_label),
        ),
    ]
    peaks = [[f"{peak.period / unit_length:.6g}", f"{peak.power:.1%}"] for peak in search.peaks]
    table = TextTable("The highest peaks", [period_label, "fraction of variance"], peaks)
    code = command or "spectrum_report(x, y, search_period(x, y))"
    return build_page(
        title or f"The period of {y_label}",
        [
            Section("The data", panels=panels, tables=[table]),
            build_reproduction_section(code, libraries=["finufft"]),
        ],
        banner=_build_banner(search, y_label, predictor.format_length(search.period, 6)),
        summaries={
            "What was searched": [searched, *([notes] if isinstance(notes, str) else notes)],
            "What was found": [*found, *search.notes],
        },
        lead=Panel(
            "The periodogram",
            "The fraction of the detrended variance that one sinusoid of each period explains.",
            partial(plot_periodogram, search, unit=unit_length, x_label=period_label),
            is_wide=True,
        ),
    )


def _draw_series(
    search: PeriodSearch, rows: Rows, predictor: Predictor, y_label: str, ax: Axes
) -> None:
    configure_x_axis(ax, predictor, y_label)
    plot_points(ax, to_axis_values(predictor, predictor.values), rows.y, label="data")
    grid = np.linspace(predictor.values.min(), predictor.values.max(), 200)
    if (trend := search.trend(encode_points(rows, grid))).any():
        ax.plot(to_axis_values(predictor, grid), trend, color=BLUE, label="trend", zorder=3)
    add_legend(ax)


def _build_banner(search: PeriodSearch, y_label: str, period: str) -> Banner:
    probability = f"{search.false_alarm:.2g}" if search.false_alarm > 1e-12 else "below 1e-12"
    details = [f"The probability of so strong a cycle in data without one is {probability}."]
    if search.significant:
        return Banner("found", "period", f"{y_label} repeats with a period of {period}.", details)
    headline = f"No significant period was found. The best candidate is {period}."
    return Banner("none", "no period", headline, details)
