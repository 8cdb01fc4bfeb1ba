"""Figures of the studentized residuals."""

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from ...analytic import InputError, Posterior
from ...analytic.inputs.observations import Rows
from ...analytic.inputs.types import DataArgument
from ...analytic.protocols import SupportsResiduals
from ...validation.goodness_of_fit.studentized_residuals import (
    LocatedResiduals,
    bin_by_predictor,
    compute_studentized_residuals,
)
from ...validation.goodness_of_fit.subsampling import subsample_observations
from ..predictors import Predictor, list_predictors
from .axes import (
    add_legend,
    configure_x_axis,
    get_or_create_axes,
    plot_points,
    set_axis_labels,
    to_axis_values,
)
from .regression import find_curve_predictor
from .style import BLUE, ORANGE


def plot_residuals(
    exact: Posterior,
    *data: DataArgument,
    x_label: str | None = None,
    ax: Axes | None = None,
    **data_kwargs: DataArgument,
) -> Axes:
    """Plot studentized residuals against x, or against the fitted value for several predictors.

    Parameters
    ----------
    exact : Posterior
        That of a regression or a Normal mean.
    *data, **data_kwargs
        The data, as given to `fit`. At most about 10,000 rows are drawn.
    x_label : str, optional
    ax : matplotlib.axes.Axes, optional
        By default, those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InputError
        If `exact` has no residuals, or the data are invalid.
    """
    rows = subsample_observations(exact, *data, **data_kwargs)
    residuals, ax = _compute_residuals(exact, rows), get_or_create_axes(ax)
    draw_residuals(residuals, rows, x_label, ax)
    return ax


def plot_quantiles(
    exact: Posterior, *data: DataArgument, ax: Axes | None = None, **data_kwargs: DataArgument
) -> Axes:
    """Plot sorted studentized residuals against the quantiles of a standard Normal.

    Parameters
    ----------
    exact, *data, ax, **data_kwargs
        As for `plot_residuals`.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InputError
        If `exact` has no residuals, or the data are invalid.
    """
    residuals = _compute_residuals(exact, subsample_observations(exact, *data, **data_kwargs))
    ax = get_or_create_axes(ax)
    draw_quantiles(residuals, ax)
    return ax


def draw_residuals(residuals: LocatedResiduals, rows: Rows, x_label: str | None, ax: Axes) -> None:
    """Draw `plot_residuals` from the `residuals` of `rows`."""
    scores, x = residuals.scores, residuals.x[:, 0]
    predictor = find_curve_predictor(list_predictors(rows, x_label))
    if not rows.predictors.names:
        predictor = Predictor(0, "", x_label or "row", "number", x)
    elif predictor is None:
        x = residuals.fitted
        predictor = Predictor(0, "", "fitted value", "number", x)
    configure_x_axis(ax, predictor, "residual, in sds")
    ax.axhspan(-2, 2, color=BLUE, alpha=0.1, lw=0, label="±2 sd")
    ax.axhline(0, color=BLUE, lw=1)
    plot_points(ax, to_axis_values(predictor, x), scores)
    if len(bins := bin_by_predictor(x)) > 2:
        centres, means = np.array([(x[k].mean(), scores[k].mean()) for k in bins]).T
        bin_x = to_axis_values(predictor, centres)
        ax.plot(bin_x, means, color=ORANGE, label="local mean", zorder=3)
    add_legend(ax)


def draw_quantiles(residuals: LocatedResiduals, ax: Axes) -> None:
    """Draw `plot_quantiles` from `residuals`."""
    scores = np.sort(residuals.scores)
    ax.axline((0, 0), slope=1, color=BLUE, lw=1.2, label="Normal noise")
    plot_points(ax, ndtri((np.arange(len(scores)) + 0.5) / len(scores)), scores, ms=3.5, alpha=0.7)
    set_axis_labels(ax, "expected, in sds", "residual, in sds")
    add_legend(ax)


def _compute_residuals(exact: Posterior, rows: Rows) -> LocatedResiduals:
    if not isinstance(exact, SupportsResiduals):
        raise InputError(f"exact must be a regression or a Normal mean, got {exact.model!r}")
    return compute_studentized_residuals(exact, rows)
