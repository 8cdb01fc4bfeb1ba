"""The effect plot: a regression's curve along one predictor, with the others held fixed."""

import numpy as np
from matplotlib.axes import Axes

from ...analytic import InputError, Posterior
from ...analytic.formatting import quote_value, quote_values
from ...analytic.inputs.arrays import Array
from ...analytic.inputs.observations import Rows
from ...analytic.inputs.types import ColumnLike, PredictorsLike
from ...analytic.protocols import SupportsRegression
from ...validation.goodness_of_fit.subsampling import subsample_observations
from ..predictors import Predictor, build_reference_points, encode_points, list_predictors
from .axes import (
    configure_x_axis,
    get_or_create_axes,
    plot_points,
    set_axis_labels,
    set_row_labels,
    to_axis_values,
)
from .components import replace_fitted
from .regression import build_grid, compute_fitted, require_regression_posterior
from .style import BLUE

MAX_LEVEL_COUNT = 12


def plot_effect(
    exact: Posterior,
    x: PredictorsLike,
    y: ColumnLike | None = None,
    weights: ColumnLike | None = None,
    *,
    predictor: str,
    prob: float = 0.95,
    y_label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the curve along one predictor, over the partial residuals.

    The other predictors are at their median or commonest level. Grouping columns are at a new
    level, so the band includes the variation between groups.

    Parameters
    ----------
    exact, x, y, weights, prob, y_label, ax
        As for `plot_fit`.
    predictor : str
        The name of a column of `x`. Of a category, the 12 commonest levels are drawn.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InputError
        If `exact` is not a regression's posterior, or `predictor` is not one of its columns.
    """
    regression = require_regression_posterior(exact)
    rows = subsample_observations(exact, x, y, weights)
    predictors = {column.name: column for column in list_predictors(rows)}
    if predictor not in predictors:
        raise InputError(
            f"predictor must be one of {quote_values(predictors)}, got {quote_value(predictor)}"
        )
    ax = get_or_create_axes(ax)
    fitted = compute_fitted(regression, rows)
    draw_effect(regression, rows, fitted, predictors[predictor], prob, y_label or "y", ax)
    return ax


def draw_effect(
    exact: SupportsRegression,
    rows: Rows,
    fitted: Array,
    predictor: Predictor,
    prob: float,
    y_label: str,
    ax: Axes,
) -> None:
    """Draw `plot_effect` from checked `rows`. `fitted` has one value per row."""
    x = predictor.values
    if predictor.kind == "category":
        levels, counts = np.unique(x, return_counts=True)
        grid = np.sort(levels[np.argsort(-counts, kind="stable")[:MAX_LEVEL_COUNT]])
    else:
        grid = build_grid(exact, rows, predictor, x)
    points = build_reference_points(rows, predictor, grid)
    for factor in list_grouping_factors(exact, list_predictors(rows)):
        if factor.index != predictor.index:
            points[:, factor.index] = len(factor.levels)
    curve = exact.predict(encode_points(rows, points))
    partial_residuals = replace_fitted(exact, rows.y, fitted, np.interp(x, grid, curve.median))

    if predictor.kind == "category":
        is_shown, positions = np.isin(x, grid), np.arange(len(grid))
        jitter = np.random.default_rng(0).uniform(-0.22, 0.22, is_shown.sum())
        data_positions = np.searchsorted(grid, x[is_shown]) + jitter
        plot_points(ax, partial_residuals[is_shown], data_positions, alpha=0.25)
        ax.hlines(positions, *curve.interval(prob), color=BLUE, lw=3, zorder=3)
        ax.plot(curve.median, positions, "o", color=BLUE, mec="white", ms=8, zorder=4)
        set_row_labels(ax, [predictor.format_value(level) for level in grid])
        set_axis_labels(ax, y_label)
    else:
        grid_x = to_axis_values(predictor, grid)
        configure_x_axis(ax, predictor, y_label)
        plot_points(ax, to_axis_values(predictor, x), partial_residuals)
        ax.plot(grid_x, curve.median, color=BLUE, zorder=3)
        ax.fill_between(grid_x, *curve.interval(prob), color=BLUE, alpha=0.2, lw=0)


def list_grouping_factors(
    exact: SupportsRegression, predictors: list[Predictor]
) -> list[Predictor]:
    """List the predictors that are used only as the grouping column of group effects."""
    factors, others = set(), set()
    for term in exact.terms:
        start = int(term.kind == "groups")
        factors.update(term.predictors[:start])
        others.update(term.predictors[start:])
    return [predictor for predictor in predictors if predictor.name in factors - others]
