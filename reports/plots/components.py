"""Figures of the additive terms of a regression."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from ...analytic import InputError, Posterior
from ...analytic.formatting import quote_value, quote_values
from ...analytic.inputs.arrays import Array
from ...analytic.inputs.observations import Rows
from ...analytic.inputs.types import ColumnLike, PredictorsLike
from ...analytic.protocols import (
    PredictiveDistribution,
    SupportsRegression,
    TermSummary,
    is_log_model,
)
from ...validation.goodness_of_fit.subsampling import subsample_observations
from ..formatting import choose_time_unit
from ..predictors import (
    Predictor,
    build_reference_points,
    encode_points,
    find_term_predictor,
    list_predictors,
)
from .axes import (
    add_legend,
    configure_x_axis,
    escape_label,
    get_or_create_axes,
    plot_points,
    set_axis_labels,
    to_axis_values,
)
from .regression import (
    MIN_GRID_SIZE,
    build_grid,
    compute_fitted,
    find_curve_predictor,
    require_regression_posterior,
)
from .style import BLUE

_MIN_CYCLE_GRID_SIZE, _TREND_GRID_SIZE = 100, 200


def plot_components(
    exact: Posterior,
    x: PredictorsLike,
    y: ColumnLike | None = None,
    weights: ColumnLike | None = None,
    *,
    only: str | None = None,
    prob: float = 0.95,
    x_label: str | None = None,
    y_label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot each term of a regression's curve, with its band.

    Parameters
    ----------
    exact, x, y, weights, prob, x_label, y_label, ax
        As for `plot_fit`.
    only : str, optional
        The label of one term, a key of `exact.components`. It is drawn over its partial residuals,
        and a cycle that the data repeat is drawn once.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InputError
        If `exact` is not a regression's posterior, `only` is not a label, or the terms depend on
        several predictors.
    """
    regression = require_regression_posterior(exact)
    term = None if only is None else find_term(regression, only)
    rows = subsample_observations(exact, x, y, weights)
    predictors = list_predictors(rows, x_label)
    predictor = find_term_predictor(term, predictors) if term else find_curve_predictor(predictors)
    if predictor is None or predictor.kind == "category":
        raise InputError(
            f"x must be one numeric predictor to draw components, got {len(predictors)} columns"
        )
    ax, y_label = get_or_create_axes(ax), y_label or "y"
    if term:
        fitted = compute_fitted(regression, rows)
        curve = compute_component(regression, rows, term, predictor)
        draw_component(regression, rows, fitted, curve, prob, y_label, ax)
        return ax

    grid = build_grid(regression, rows, predictor, predictor.values)
    components, lines = regression.components(encode_points(rows, grid)), []
    grid_x = to_axis_values(predictor, grid)
    configure_x_axis(ax, predictor, _get_term_label(regression, y_label))
    for term in regression.terms:
        lines += ax.plot(grid_x, components[term.label].median, zorder=3)
        lower, upper = components[term.label].interval(prob)
        ax.fill_between(grid_x, lower, upper, color=lines[-1].get_color(), alpha=0.2, lw=0)
    add_legend(ax, 2, handles=lines, labels=[escape_label(t.label) for t in regression.terms])
    return ax


class ComponentCurve(NamedTuple):
    """One term's posterior on a grid of its predictor: over one period, if it is a cycle."""

    predictor: Predictor
    grid: Array
    prediction: PredictiveDistribution
    period: float | None


def compute_component(
    exact: SupportsRegression, rows: Rows, term: TermSummary, predictor: Predictor
) -> ComponentCurve:
    """Evaluate `term`, which depends on `predictor` alone."""
    if period := term.period if predictor.is_cycle(term) else None:
        order = 0 if term.harmonics is None else int(term.harmonics.max(initial=0))
        grid = np.linspace(0, period, np.clip(16 * order, _MIN_CYCLE_GRID_SIZE, MIN_GRID_SIZE))
    else:
        grid = build_grid(exact, rows, predictor, predictor.values)
    points = encode_points(rows, build_reference_points(rows, predictor, grid))
    return ComponentCurve(predictor, grid, exact.components(points)[term.label], period)


def draw_component(
    exact: SupportsRegression,
    rows: Rows,
    fitted: Array,
    curve: ComponentCurve,
    prob: float,
    y_label: str,
    ax: Axes,
) -> None:
    """Draw one term's `curve` over its partial residuals. `fitted` has one value per row."""
    predictor, grid, component, period = curve
    x, y_label = predictor.values, _get_term_label(exact, y_label)
    if period:
        x = x % period
        unit, unit_length = choose_time_unit(period / 2) if predictor.is_in_days else ("", 1)
        grid_x, data_x = grid / unit_length, x / unit_length
        x_label = f"{unit}s into the cycle" if unit else f"{predictor.label}, within the cycle"
        set_axis_labels(ax, x_label, y_label)
    else:
        grid_x, data_x = to_axis_values(predictor, grid), to_axis_values(predictor, x)
        configure_x_axis(ax, predictor, y_label)
    ax.plot(grid_x, component.median, color=BLUE, zorder=3)
    ax.fill_between(grid_x, *component.interval(prob), color=BLUE, alpha=0.2, lw=0)
    residuals = np.log(rows.y / fitted) if is_log_model(exact) else rows.y - fitted
    plot_points(ax, data_x, np.interp(x, grid, component.median) + residuals)


def compute_trend(exact: SupportsRegression, rows: Rows, predictor: Predictor, x: Array) -> Array:
    """Evaluate the curve's median without its cycles, where `predictor` has the values `x`."""
    points = encode_points(rows, build_reference_points(rows, predictor, x))
    median = exact.predict(points).median
    if not (labels := [term.label for term in exact.terms if predictor.is_cycle(term)]):
        return median
    components = exact.components(points)
    cycles = np.sum([components[label].median for label in labels], axis=0)
    return median * np.exp(-cycles) if is_log_model(exact) else median - cycles


def draw_trend(
    exact: SupportsRegression,
    rows: Rows,
    fitted: Array,
    predictor: Predictor,
    y_label: str,
    ax: Axes,
) -> None:
    """Draw `compute_trend` over the seasonally adjusted data."""
    grid = np.linspace(predictor.values.min(), predictor.values.max(), _TREND_GRID_SIZE)
    trend = compute_trend(exact, rows, predictor, grid)
    adjusted = replace_fitted(exact, rows.y, fitted, np.interp(predictor.values, grid, trend))
    configure_x_axis(ax, predictor, y_label)
    plot_points(ax, to_axis_values(predictor, predictor.values), adjusted)
    ax.plot(to_axis_values(predictor, grid), trend, color=BLUE, zorder=3)


def replace_fitted(exact: SupportsRegression, y: Array, fitted: Array, curve: Array) -> Array:
    """Compute partial residuals: move each `y` from around `fitted` to around `curve`."""
    return y / fitted * curve if is_log_model(exact) else y - fitted + curve


def find_term(exact: SupportsRegression, label: str) -> TermSummary:
    """Return the term with `label`, or raise `InputError`."""
    terms = {term.label: term for term in exact.terms}
    if label not in terms:
        raise InputError(f"only must be one of {quote_values(terms)}, got {quote_value(label)}")
    return terms[label]


def _get_term_label(exact: SupportsRegression, y_label: str) -> str:
    return f"added to {'log ' * is_log_model(exact)}{y_label}"
