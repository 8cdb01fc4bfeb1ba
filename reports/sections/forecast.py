"""The section on a forecast, with its backtest."""

from functools import partial

from ...analytic.formatting import TextTable, format_count, format_rounded
from ...analytic.posterior import Estimate
from ...validation.backtest import Backtest, run_backtest
from ..formatting import build_estimate_table, capitalize_first, format_percent
from ..page import Panel, Section
from ..plots.backtest import draw_backtest
from .context import ReportContext


def build_forecast_section(context: ReportContext) -> Section | None:
    """Build the table of the forecast, and a backtest if it reaches past the end of a series."""
    result = context.result
    if (forecast := result.forecast) is None or not len(forecast.x):
        return None
    columns = forecast.prediction.median, forecast.prediction.sd_y, forecast.lower, forecast.upper
    estimates = map(Estimate, context.format_points(forecast.x), *columns)
    caption = f"{result.y_label}, for {context.describe_new_observation()}"
    table = build_estimate_table(
        caption, [context.x_label, "forecast", "sd"], estimates, result.prob
    )
    backtest = run_backtest(context.exact, result.rows, forecast.x, result.prob)
    if backtest is None:
        return Section("Forecast", tables=[table])
    panel = Panel(
        "Backtest",
        "Both forecasts were made from the rows left of the dotted line.",
        partial(draw_backtest, backtest, context.predictors[0], context.rows.y, result.y_label),
        is_wide=True,
    )
    paragraphs = [_describe_backtest(context, backtest)]
    return Section("Forecast", paragraphs, [panel], [table, _build_backtest_table(backtest)])


def _describe_backtest(context: ReportContext, backtest: Backtest) -> str:
    predictor, row_count = context.predictors[0], len(backtest.y)
    if backtest.period:
        period = predictor.format_length(backtest.period)
        naive = f"the seasonal naive forecast, which repeats the last cycle of {period}"
    else:
        naive = "the naive forecast, which repeats the last value"
    return (
        "As a backtest, the model was fitted again to the rows up to "
        f"{predictor.format_value(backtest.cutoff)}, and forecast "
        f"{format_count(row_count, 'row')} after that. Its {format_percent(context.result.prob)} "
        f"intervals held {backtest.covered_count:,} of them, a coverage of "
        f"{backtest.covered_count / row_count:.0%}. Its mean absolute error was "
        f"{format_rounded(backtest.error)}, against {format_rounded(backtest.naive_error)} for "
        f"{naive}. The terms and priors were not chosen again, so the backtest is optimistic if "
        "they were chosen from all the rows."
    )


def _build_backtest_table(backtest: Backtest) -> TextTable:
    coverage = f"{backtest.covered_count / len(backtest.y):.0%}"
    naive = capitalize_first("seasonal naive" if backtest.period else "naive")
    rows = [
        ["This model", format_rounded(backtest.error), coverage],
        [naive, format_rounded(backtest.naive_error), "–"],
    ]
    return TextTable("Backtest", ["", "mean absolute error", "coverage"], rows)
