"""Figures of a period search: the periodogram, and the data folded at the period."""

import numpy as np
from matplotlib.axes import Axes

from ...analytic import Fourier, Periodogram, PeriodSearch, Regression
from ...analytic.inputs.arrays import Array
from ...analytic.inputs.observations import Rows, check_rows
from ...analytic.inputs.types import ColumnLike, PredictorsLike
from ...validation.goodness_of_fit.subsampling import select_subsample
from ..predictors import get_x
from .axes import add_legend, get_or_create_axes, plot_points, set_axis_labels, set_log_x_axis
from .style import BLUE, ORANGE

_MAX_POINT_COUNT = 3000


def plot_periodogram(
    result: Periodogram | PeriodSearch,
    ax: Axes | None = None,
    *,
    unit: float = 1,
    x_label: str | None = None,
) -> Axes:
    """Plot a periodogram against frequency, or a search against period with its peaks marked.

    Parameters
    ----------
    result : Periodogram or PeriodSearch
        The result of `periodogram` or of `search_period`.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new pyplot figure.
    unit : float, default 1
        The length of x that the axis counts as 1. With dates, 365.25 makes it years.
    x_label : str, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    ax, is_search = get_or_create_axes(ax), isinstance(result, PeriodSearch)
    x = 1 / (result.frequency * unit) if is_search else result.frequency * unit
    shown = _select_bin_maxima(np.log(x) if is_search else x, result.power)
    ax.plot(x[shown], result.power[shown], color=BLUE, lw=1)
    if isinstance(result, PeriodSearch):
        periods, powers = [p.period / unit for p in result.peaks], [p.power for p in result.peaks]
        ax.plot(periods, powers, "o", color=BLUE, ms=4, label="peaks")
        label = "period found" if result.significant else "best period"
        ax.axvline(result.period / unit, color=ORANGE, lw=2.5, alpha=0.5, zorder=0, label=label)
        set_log_x_axis(ax, x.min(), x.max())
        set_axis_labels(ax, x_label or "period", "fraction of variance")
        add_legend(ax)
    else:
        set_axis_labels(ax, x_label or "frequency", "power")
    ax.set_ylim(0, None)
    return ax


def plot_folded(
    search: PeriodSearch,
    x: PredictorsLike,
    y: ColumnLike,
    weights: ColumnLike | None = None,
    *,
    y_label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the detrended data against their phase, and the cycle's shape if it is significant.

    Parameters
    ----------
    search : PeriodSearch
        The result of `search_period`.
    x, y, weights : array_like of shape (N,)
        The data that were searched. At most about 10,000 rows are drawn.
    y_label : str, optional
    ax : matplotlib.axes.Axes, optional
        By default, those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InputError
        If the data are invalid.
    """
    rows = check_rows(x, y, weights)
    ax = get_or_create_axes(ax)
    draw_folded(search, rows[select_subsample(rows)], y_label or "y", ax)
    return ax


def draw_folded(search: PeriodSearch, rows: Rows, y_label: str, ax: Axes) -> None:
    """Draw `plot_folded` from checked `rows`."""
    trend = search.trend(get_x(rows))
    phase, y = np.ravel(np.asarray(rows.x)) / search.period % 1, rows.y - trend
    plot_points(ax, phase, y, label="data")
    if search.significant:
        # A prior far wider than the data keeps the fit defined at phases that have no rows.
        y_range = float(np.ptp(y)) or 1.0
        model = Regression(Fourier(search.harmonics, 1, tau0=100 * y_range), sigma=y_range)
        grid = np.linspace(0, 1, 300)
        cycle = model.fit(phase, y, rows.precisions / rows.precisions.mean()).predict(grid)
        ax.plot(grid, cycle.median, color=BLUE, lw=2, label="cycle", zorder=3)
    set_axis_labels(ax, "phase, in cycles", y_label + ", detrended" * bool(trend.any()))
    add_legend(ax)


def _select_bin_maxima(x: Array, power: Array) -> np.ndarray:
    """Return the index of the highest `power` in each narrow bin of `x`, so no peak is lost."""
    order = np.argsort(x, kind="stable")
    if len(x) <= _MAX_POINT_COUNT:
        return order
    edges = np.searchsorted(x[order], np.linspace(x.min(), x.max(), _MAX_POINT_COUNT)[1:-1])
    bins = np.split(order, np.unique(edges))
    return np.array([indices[power[indices].argmax()] for indices in bins if len(indices)])
