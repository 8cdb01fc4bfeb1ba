"""The sections on the data and the fitted curve."""

from functools import partial

from ...analytic.formatting import format_count
from ...analytic.protocols import SupportsRegression
from ...validation.goodness_of_fit.lack_of_fit_tests import MIN_ROW_COUNT
from ..formatting import capitalize_first, format_percent
from ..page import Panel, Section
from ..plots.components import compute_component, draw_component, draw_trend
from ..plots.data_histogram import draw_data_histogram
from ..plots.effects import draw_effect, list_grouping_factors
from ..plots.regression import draw_against_fitted, draw_fit, find_curve_predictor
from ..plots.residuals import draw_quantiles, draw_residuals
from ..predictors import find_term_predictor
from .context import ReportContext

MAX_PANEL_COUNT = 4
_MAX_EFFECT_PANEL_COUNT = 12


def build_fit_panel(context: ReportContext, exact: SupportsRegression) -> Panel:
    """Build the figure of the data and the curve."""
    result, rows = context.result, context.rows
    if find_curve_predictor(context.predictors):
        caption = (
            f"The dark band holds the curve, and the light band "
            f"{context.describe_new_observation()}, each with {format_percent(result.prob)} "
            "probability."
        )
        options = result.forecast, result.new_weight, result.prob, result.x_label, result.y_label
        draw = partial(draw_fit, exact, rows, *options)
    else:
        draw = partial(draw_against_fitted, rows.y, context.fitted, result.y_label)
        caption = "Each row against its fitted value. The nearer the line, the better the fit."
    if len(rows) < context.exact.n:
        caption += f" The dots are {len(rows):,} of the {context.exact.n:,} rows fitted."
    return Panel("The data and the fit", caption, draw, is_wide=True, height=3.3)


def build_component_section(context: ReportContext, exact: SupportsRegression) -> Section | None:
    """Build a figure for each term of one predictor that the other figures do not show."""
    rows, result, panels = context.rows, context.result, []
    if not len(rows):
        return None
    curve_predictor, terms = find_curve_predictor(context.predictors), context.terms
    cycles = list(context.cycles)
    if curve_predictor is None or len(terms) == 1:
        terms = cycles
    elif context.has_stochastic_term:
        # The parts of a stochastic trend can replace each other, so only their sum is informative.
        terms = cycles
        if cycles:
            draw = partial(draw_trend, exact, rows, context.fitted, curve_predictor, result.y_label)
            panels.append(Panel("The trend", "The dots are the data less the cycles.", draw))
    for term in terms[:MAX_PANEL_COUNT]:
        if predictor := find_term_predictor(term, context.predictors):
            caption = "The dots are the data less the rest of the fit."
            if predictor.is_cycle(term):
                caption = f"All cycles are overlaid. {caption}"
            else:
                caption += " A wide band means that another term could replace this one."
            curve = context.cycles.get(term) or compute_component(exact, rows, term, predictor)
            options = curve, result.prob, result.y_label
            draw = partial(draw_component, exact, rows, context.fitted, *options)
            panels.append(Panel(capitalize_first(context.describe_term(term)), caption, draw))
    return Section("Components", panels=panels) if panels else None


def build_effect_section(context: ReportContext, exact: SupportsRegression) -> Section | None:
    """Build one effect plot per predictor, unless the first figure already is that plot."""
    if not len(context.rows) or find_curve_predictor(context.predictors):
        return None
    factors = list_grouping_factors(exact, context.predictors)
    predictors = [p for p in context.predictors if p not in factors and p.span]
    result = context.result
    text = (
        "Each figure varies one predictor, and holds any others at their median or commonest "
        f"level. The band or bar holds the curve with {format_percent(result.prob)} probability"
    )
    text += ", for a new group." if factors else "."
    if len(predictors) > _MAX_EFFECT_PANEL_COUNT:
        text += f" These are the first {_MAX_EFFECT_PANEL_COUNT} of {len(predictors):,} predictors."
    panels = [
        Panel(
            f"Effect of {predictor.label}",
            "The dots are the curve plus each row's residual.",
            partial(
                draw_effect,
                exact,
                context.rows,
                context.fitted,
                predictor,
                result.prob,
                result.y_label,
            ),
        )
        for predictor in predictors[:_MAX_EFFECT_PANEL_COUNT]
    ]
    return Section("Effects", [text], panels) if panels else None


def build_goodness_of_fit_section(context: ReportContext) -> Section | None:
    """Build the figures by which to judge the model against the data."""
    exact, result, rows = context.exact, context.result, context.rows
    if not len(rows):
        return None
    if result.warnings:
        text = "Not fully: the caution at the top of the page says why."
    elif len(rows) < MIN_ROW_COUNT:
        text = f"With {format_count(len(rows), 'row')}, there is too little to judge by."
    else:
        text = "No clear sign of lack of fit was found."
    text += " A sampler can agree with the exact posterior of a model that is wrong for the data."
    if len(rows) < exact.n:
        text += (
            f" This section uses {len(rows):,} of the {exact.n:,} rows, and all were searched for "
            "outliers."
        )
    panels = []
    if not context.regression:
        caption = "Each bar should end near its blue line, which covers 90% of simulated data sets."
        draw = partial(draw_data_histogram, exact, rows, result.y_label)
        panels.append(Panel("The data against the model", caption, draw))
    if (residuals := result.goodness_of_fit.residuals) and len(residuals.scores):
        caption = "They should scatter evenly, with no pattern and about 1 in 20 outside the band."
        draw = partial(draw_residuals, residuals, rows, result.x_label)
        panels.append(Panel("Residuals", caption, draw))
        if context.regression:
            caption = "The dots should follow the line. Ends that bend away are heavy tails."
            panels.append(
                Panel("Is the noise Normal?", caption, partial(draw_quantiles, residuals))
            )
    return Section("Does the model fit the data?", [text], panels)
