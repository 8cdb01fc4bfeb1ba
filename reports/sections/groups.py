"""The section on group effects: their forest plots, and the shrinkage of each factor."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from ...analytic.inputs.arrays import Array
from ...analytic.inputs.observations import Rows
from ...analytic.protocols import SupportsRegression, SupportsResiduals, TermSummary, is_log_model
from ..formatting import format_percent
from ..page import Panel, Section
from ..plots.forest import (
    MAX_LABELLED_ROW_COUNT,
    MAX_ROW_COUNT,
    compute_forest_height,
    draw_forest,
    draw_shrinkage,
    get_centres,
    select_ranks,
)
from ..predictors import Predictor, get_x
from .context import ReportContext

_MAX_FACTOR_COUNT = 3
_MAX_EFFECT_COUNT = 3  # per factor
_MAX_SLOPE_ROW_COUNT, _MAX_RESIDUAL_ROW_COUNT = 100, 2000  # per level


def build_group_section(context: ReportContext, exact: SupportsRegression) -> Section | None:
    """Build a forest plot per group effect, and a shrinkage plot per grouping factor."""
    terms_by_factor: dict[str, list[TermSummary]] = {}
    for term in context.terms:
        if term.kind == "groups":
            terms_by_factor.setdefault(term.predictors[0], []).append(term)
    panels = []
    for name, terms in list(terms_by_factor.items())[:_MAX_FACTOR_COUNT]:
        factor = next(p for p in context.predictors if (p.name, p.kind) == (name, "category"))
        height = compute_forest_height(terms[0].size)
        panels += [
            _build_forest_panel(context, t, factor, height) for t in terms[:_MAX_EFFECT_COUNT]
        ]
        caption = (
            "Each level's mean difference from the rest of the fit: from its own rows alone, and "
            "pooled. A level with few rows, in brackets, moves farther towards 0."
        )
        if terms[0].size > MAX_LABELLED_ROW_COUNT:
            caption += f" These are {MAX_LABELLED_ROW_COUNT} of {terms[0].size:,} levels."
        if isinstance(exact, SupportsResiduals) and len(context.rows):
            draw = partial(_draw_factor_shrinkage, context, exact, terms, factor)
            panels.append(Panel(f"Shrinkage of {name}", caption, draw, height=height))
    return Section("Groups", panels=panels) if panels else None


def _build_forest_panel(
    context: ReportContext, term: TermSummary, factor: Predictor, height: float
) -> Panel:
    estimates = context.get_estimates(term)
    estimates = [
        estimates[k]._replace(name=factor.format_value(k))
        for k in np.argsort(-get_centres(estimates)).tolist()
    ]
    caption = f"Each level's mean and {format_percent(context.result.prob)} interval."
    if term.size > MAX_ROW_COUNT:
        caption += f" These are {MAX_ROW_COUNT} evenly spaced ranks of {term.size:,} levels."
    draw = partial(draw_forest, estimates, "difference from the population")
    return Panel(f"Group effects {term.label}", caption, draw, height=height)


def _draw_factor_shrinkage(
    context: ReportContext,
    exact: SupportsRegression,
    terms: list[TermSummary],
    factor: Predictor,
    ax: Axes,
) -> None:
    """Draw the raw mean of a level as its pooled effect plus its mean residual."""
    levels = select_ranks(get_centres(context.get_estimates(terms[0])), MAX_LABELLED_ROW_COUNT)
    rows = context.result.rows  # not the subsample, whose means are noisier than the data's
    codes = np.asarray(rows.x).reshape(len(rows), -1)[:, factor.index]
    selected = np.flatnonzero(np.isin(codes, levels) & (rows.precisions > 0))
    levels, counts = np.unique(codes[selected], return_counts=True)
    by_level = [selected[codes[selected] == level] for level in levels]

    def compute_level_means(evaluate: Callable[[Rows], Array], max_count: int) -> Array:
        """Average `evaluate` over at most `max_count` evenly spaced rows of each level."""
        thinned = [indices[:: math.ceil(len(indices) / max_count)] for indices in by_level]
        subset = rows[np.concatenate(thinned)]
        level, weights = np.repeat(np.arange(len(levels)), [*map(len, thinned)]), subset.precisions
        return np.bincount(level, weights * evaluate(subset)) / np.bincount(level, weights)

    def compute_effects(subset: Rows) -> Array:
        components = exact.components(get_x(subset))
        return np.sum([components[term.label].median for term in terms], axis=0)

    if any(len(term.predictors) > 1 for term in terms):  # slopes
        pooled = compute_level_means(compute_effects, _MAX_SLOPE_ROW_COUNT)
    else:
        pooled = get_centres(context.get_estimates(terms[0]))[levels.astype(int)]
    raw = pooled + compute_level_means(partial(_compute_errors, context), _MAX_RESIDUAL_ROW_COUNT)
    labels = [f"{factor.format_value(k)} ({n:,})" for k, n in zip(levels, counts, strict=True)]
    y_label = "log " * is_log_model(exact) + context.result.y_label
    draw_shrinkage(labels, raw, pooled, f"difference in {y_label}", ax)


def _compute_errors(context: ReportContext, rows: Rows) -> Array:
    """Compute y − ŷ, in log units for a model of log y, without the variances of a prediction."""
    exact, known = context.exact, context.rows
    assert isinstance(exact, SupportsResiduals)
    errors = np.log(known.y / context.fitted) if is_log_model(exact) else known.y - context.fitted
    # Pearson residuals are √w (y − ŷ)/σ. The subsample, whose ŷ is known, gives their σ.
    norm = np.linalg.norm(exact.compute_pearson_residuals(known))
    sigma = np.linalg.norm(errors * np.sqrt(known.precisions)) / (norm or 1)
    return sigma * exact.compute_pearson_residuals(rows) / np.sqrt(rows.precisions)
