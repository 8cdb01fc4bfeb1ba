"""The first screen's sentences on a regression: its slopes, trend, cycles and groups."""

from collections.abc import Iterator

import numpy as np

from ...analytic.formatting import format_count, format_rounded
from ...analytic.inputs.arrays import Array
from ...analytic.protocols import SupportsRegression, TermSummary, is_log_model
from ..formatting import format_estimate, format_list, format_probability
from ..plots.components import compute_trend
from ..plots.forest import get_bounds, get_centres
from ..predictors import build_reference_points, encode_points, find_term_predictor
from .context import ReportContext

_MAX_EFFECT_COUNT = 3


def describe_regression_results(context: ReportContext, exact: SupportsRegression) -> list[str]:
    """Return the sentences on the curve of `exact`, in the units of the data."""
    return [
        *_describe_slopes(context, exact),
        *_describe_trend(context, exact),
        *_describe_largest_cycle(context, exact),
        *_describe_groups(context),
        *_describe_fit_quality(context, exact),
    ]


def _describe_slopes(context: ReportContext, exact: SupportsRegression) -> Iterator[str]:
    """Describe the three slopes that are farthest from 0, in widths of their intervals."""
    effects: list[tuple[float, str]] = []
    for term in filter(lambda term: _is_slope(context, term), context.terms):
        estimates = context.get_estimates(term)
        values = np.array([get_centres(estimates), *get_bounds(estimates)]).T
        for estimate, (centre, lower, upper) in zip(estimates, values, strict=True):
            factor, phrase = _find_slope_unit(context, exact, term, estimate.name, centre)
            text = _format_change(exact, factor * np.array([centre, lower, upper]))
            effects.append((abs(centre) / (upper - lower or 1), f"{text} {phrase}"))
    if effects:
        texts = [text for _, text in sorted(effects, reverse=True)[:_MAX_EFFECT_COUNT]]
        yield f"{context.result.y_label} changes by {format_list(texts)}."
    if effects and any(":" in term.label for term in context.terms if term.kind == "linear"):
        yield "In an interaction, one predictor's effect is at the other's 0 or first level."


def _is_slope(context: ReportContext, term: TermSummary) -> bool:
    """Whether `term` is linear, and no other trend changes what its coefficient means."""
    if term.kind == "polynomial" and term.size == 1 and len(context.rows):
        return not any(_is_curved_trend(context, other) for other in context.terms)
    return term.kind == "linear"


def _is_curved_trend(context: ReportContext, term: TermSummary) -> bool:
    is_straight = term.kind in ("linear", "groups") or (term.kind, term.size) == ("polynomial", 1)
    return not is_straight and not context.is_cycle(term)


def _find_slope_unit(
    context: ReportContext, exact: SupportsRegression, term: TermSummary, name: str, value: float
) -> tuple[float, str]:
    """Return the factor from coefficient `name` to a change of y, and what that change is per."""
    predictor = next((p for p in context.predictors if p.name == name), None)
    rescaling = 1.0
    if term.kind == "polynomial":  # its x is shifted and scaled
        predictor = find_term_predictor(term, context.predictors)
        if predictor and predictor.span and value:
            ends = np.array([predictor.values.min(), predictor.values.max()])
            points = build_reference_points(context.rows, predictor, ends)
            rise = np.diff(
                exact.components(encode_points(context.rows, points))[term.label].median
            )[0]
            rescaling = rise / predictor.span / value
        else:
            return 1.0, f"per unit of the rescaled {name}"
    if predictor is None:  # a contrast, an interaction or a transformed column
        return 1.0, f"for {name}" if name.endswith("]") else f"per unit of {name}"
    unit, unit_length = predictor.choose_rate_unit()
    source = f" of {predictor.label}" * (predictor.is_in_days and len(context.predictors) > 1)
    return rescaling * unit_length, f"per {unit}{source}"


def _format_change(exact: SupportsRegression, change: Array) -> str:
    """Format a change of the curve and its interval; as percentages for a model of log y."""
    if is_log_model(exact):
        percentages = 100 * np.expm1(change.clip(max=100))
        return format_estimate(*percentages).replace(" (", "% (").replace(")", "%)")
    return format_estimate(*change)


def _describe_trend(context: ReportContext, exact: SupportsRegression) -> Iterator[str]:
    curved = [term for term in context.terms if _is_curved_trend(context, term)]
    predictor = find_term_predictor(curved[0], context.predictors) if curved else None
    if predictor is None or predictor.kind == "category" or not predictor.span:
        return
    ends = np.array([predictor.values.min(), predictor.values.max()])
    first, last = compute_trend(exact, context.rows, predictor, ends)
    points = encode_points(context.rows, build_reference_points(context.rows, predictor, ends))
    precisions = np.ptp(exact.predict(points).interval(), axis=0) / 4
    start, end = map(format_rounded, (first, last), precisions)
    unit, unit_length = predictor.choose_rate_unit()
    unit_count = predictor.span / unit_length
    if is_log_model(exact):
        rate = f"{format_rounded(100 * np.expm1(min(np.log(last / first) / unit_count, 100)))}%"
    else:
        rate = format_rounded((last - first) / unit_count, precisions.max() / unit_count)
    yield f"The trend starts at {start} and ends at {end}: on average, {rate} per {unit}."


def _describe_largest_cycle(context: ReportContext, exact: SupportsRegression) -> Iterator[str]:
    amplitudes = {
        context.describe_term(term): float(np.ptp(curve.prediction.median))
        for term, curve in context.cycles.items()
    }
    if amplitudes:
        name, amplitude = max(amplitudes.items(), key=lambda item: item[1])
        is_log = is_log_model(exact)
        text = format_rounded(100 * np.expm1(amplitude) if is_log else amplitude) + "%" * is_log
        yield f"From trough to peak, {name} adds {text}."


def _describe_groups(context: ReportContext) -> Iterator[str]:
    by_factor: dict[str, list[str]] = {}
    for term in context.terms:
        if term.kind == "groups" and (scale := f"{term.label}_sigma") in context.estimates:
            effect = term.label.partition("|")[0]
            name = "the intercept" if effect == "1" else f"the slope of {effect}"
            text = f"{context.format_parameter(scale)} in {name}"
            by_factor.setdefault(term.predictors[0], []).append(text)
    for factor, texts in list(by_factor.items())[:_MAX_EFFECT_COUNT]:
        yield f"The levels of {factor} differ with an sd of {format_list(texts)}."


def _describe_fit_quality(context: ReportContext, exact: SupportsRegression) -> Iterator[str]:
    if context.has_stochastic_term:
        return  # a stochastic trend follows any series, so R² says nothing
    if 0 <= (r_squared := exact.r_squared) <= 1:
        fraction = format_probability(r_squared)
        y_label = "log " * is_log_model(exact) + context.result.y_label
        yield f"The fit explains {fraction} of the variance of {y_label}."
    if (count := exact.effective_parameters) > context.exact.n / 2 > 0:
        yield f"It has {count:,.1f} effective parameters on {format_count(context.exact.n, 'row')}."
