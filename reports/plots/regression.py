"""The figure of a regression's data, curve and forecast."""

import numpy as np
from matplotlib.axes import Axes

from ...analytic import InputError, Posterior
from ...analytic.inputs.arrays import Array
from ...analytic.inputs.observations import Rows
from ...analytic.inputs.types import ColumnLike, PredictorsLike
from ...analytic.protocols import SupportsRegression, SupportsResiduals
from ...validation.forecast import Forecast, compute_forecast
from ...validation.goodness_of_fit.subsampling import (
    check_observations,
    compute_median_weight,
    select_subsample,
)
from ..formatting import format_percent
from ..predictors import Predictor, build_reference_points, encode_points, get_x, list_predictors
from .axes import (
    add_legend,
    configure_x_axis,
    get_or_create_axes,
    plot_points,
    set_axis_labels,
    to_axis_values,
)
from .style import BLUE, ORANGE

MIN_GRID_SIZE, _MAX_GRID_SIZE = 500, 1600  # the latter is the width of a figure in pixels
_POINTS_PER_CYCLE = 6
_MAX_MARKER_COUNT = 10  # a longer forecast is a line and a band


def plot_fit(
    exact: Posterior,
    x: PredictorsLike,
    y: ColumnLike | None = None,
    weights: ColumnLike | None = None,
    *,
    predict: PredictorsLike | None = None,
    prob: float = 0.95,
    x_label: str | None = None,
    y_label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the data, the curve and its bands; for several predictors, y against its fitted value.

    Parameters
    ----------
    exact : Posterior
        A regression's posterior.
    x, y, weights : array_like
        The data, as given to `fit`. At most about 10,000 rows are drawn.
    predict : array_like, optional
        The x to forecast at. A new observation has the median weight.
    prob : float, default 0.95
        The probability that each band holds.
    x_label, y_label : str, optional
    ax : matplotlib.axes.Axes, optional
        By default, those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InputError
        If `exact` is not a regression's posterior, or the data do not match its columns.
    """
    regression = require_regression_posterior(exact)
    rows = check_observations(exact, (x, y, weights), {})
    weight = compute_median_weight(rows)
    forecast = None if predict is None else compute_forecast(exact, rows, predict, weight, prob)
    rows, ax = rows[select_subsample(rows)], get_or_create_axes(ax)
    draw_fit(regression, rows, forecast, weight, prob, x_label, y_label or "y", ax)
    return ax


def draw_fit(
    exact: SupportsRegression,
    rows: Rows,
    forecast: Forecast | None,
    weight: float,
    prob: float,
    x_label: str | None,
    y_label: str,
    ax: Axes,
) -> None:
    """Draw `plot_fit` from checked `rows`. `weight` is that of a new observation."""
    predictor = find_curve_predictor(list_predictors(rows, x_label))
    if predictor is None:
        draw_against_fitted(rows.y, compute_fitted(exact, rows), y_label, ax)
        return

    ahead = np.empty(0) if forecast is None else np.ravel(np.asarray(forecast.x))
    grid = build_grid(exact, rows, predictor, np.append(predictor.values, ahead))
    curve = exact.predict(encode_points(rows, grid), np.full(len(grid), weight))
    grid_x = to_axis_values(predictor, grid)
    configure_x_axis(ax, predictor, y_label)
    plot_points(ax, to_axis_values(predictor, predictor.values), rows.y, label="data")
    width = 0.9 if len(grid) > MIN_GRID_SIZE else 1.7
    ax.plot(grid_x, curve.median, color=BLUE, lw=width, label="fit", zorder=3)
    # Blue under the forecast's band would change its colour from that of its legend.
    is_shaded = np.ones(len(grid), dtype=bool)
    if len(ahead) > _MAX_MARKER_COUNT:
        is_shaded = (grid <= ahead.min()) | (grid >= ahead.max())
    for (lower, upper), alpha, label in (
        (curve.interval(prob), 0.3, None),
        (curve.interval_y(prob), 0.13, format_percent(prob)),
    ):
        ax.fill_between(
            grid_x, lower, upper, is_shaded.tolist(), color=BLUE, alpha=alpha, lw=0, label=label
        )
    visible = [rows.y]
    if forecast is not None and len(ahead):
        order = np.argsort(ahead)
        columns = forecast.prediction.median, forecast.lower, forecast.upper
        draw_forecast(ax, to_axis_values(predictor, ahead[order]), *(c[order] for c in columns))
        visible += columns
    _set_y_limits(ax, np.concatenate(visible))
    add_legend(ax)


def draw_against_fitted(y: Array, fitted: Array, y_label: str, ax: Axes) -> None:
    """Draw each `y` against its `fitted` value, with the line on which they would be equal."""
    plot_points(ax, fitted, y, label="data")
    centre = float(fitted.mean()) if len(y) else 0.0
    ax.axline((centre, centre), slope=1, color=BLUE)
    set_axis_labels(ax, f"fitted {y_label}", y_label)


def draw_forecast(ax: Axes, x: np.ndarray, median: Array, lower: Array, upper: Array) -> None:
    """Draw a forecast at sorted `x`: as markers with bars if it is short, and else as a band."""
    if len(x) <= _MAX_MARKER_COUNT:
        ax.vlines(x, lower, upper, color=ORANGE, lw=1.2, zorder=4)
        ax.plot(x, median, "D", color=ORANGE, ms=4, label="forecast", zorder=4)
    else:
        ax.fill_between(x, lower, upper, color=ORANGE, alpha=0.25, lw=0, zorder=1)
        ax.plot(x, median, color=ORANGE, lw=1.8, label="forecast", zorder=4)


def compute_fitted(exact: SupportsRegression, rows: Rows) -> Array:
    """Evaluate the curve at fitted `rows`. Residuals need no integration over the scales."""
    if isinstance(exact, SupportsResiduals):
        return exact.compute_residuals(rows).fitted
    return exact.predict(get_x(rows)).median


def find_curve_predictor(predictors: list[Predictor]) -> Predictor | None:
    """Return the only predictor, if there is just one and it is not a category."""
    return predictors[0] if len(predictors) == 1 and predictors[0].kind != "category" else None


def require_regression_posterior(exact: object) -> SupportsRegression:
    """Return `exact`, or raise `InputError` if it is not a regression's posterior."""
    if not isinstance(exact, SupportsRegression):
        raise InputError(f"exact must be a Regression's posterior, got {type(exact).__name__}")
    return exact


def build_grid(exact: SupportsRegression, rows: Rows, predictor: Predictor, x: Array) -> Array:
    """Return sorted values of `predictor` across `x`, dense enough for the highest frequency."""
    if len(x) and np.ptp(x):
        low, high = float(x.min()), float(x.max())
    else:
        low = float(x[0]) if len(x) else 0.0
        high = low + max((term.period for term in exact.terms if term.period), default=1)
    frequencies = [
        term.harmonics.max(initial=0) / term.period
        for term in exact.terms
        if term.period and term.harmonics is not None
    ]
    required_size = _POINTS_PER_CYCLE * (high - low) * max(frequencies, default=0)
    grid_size = int(np.clip(required_size, MIN_GRID_SIZE, _MAX_GRID_SIZE))
    grid, step = np.linspace(low, high, grid_size, retstep=True)
    if required_size > 2 * _MAX_GRID_SIZE:  # even steps would alias
        grid[1:-1] += step * np.random.default_rng(0).uniform(-0.5, 0.5, grid_size - 2)
    if not all(term.is_continuous for term in exact.terms):
        try:
            exact.predict(encode_points(rows, build_reference_points(rows, predictor, grid)))
        except InputError:
            return np.unique(x)
    return grid


def _set_y_limits(ax: Axes, y: Array) -> None:
    """Keep the y axis near `y`: bands can be huge where there are no data."""
    y = y[np.isfinite(y)]
    if len(y) > 1 and (margin := 1.5 * np.ptp(y)):
        bottom, top = ax.get_ylim()
        ax.set_ylim(max(bottom, y.min() - margin), min(top, y.max() + margin))
