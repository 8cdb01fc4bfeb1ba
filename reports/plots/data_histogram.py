"""A histogram of the data against data simulated from the posterior."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ...analytic import Posterior
from ...analytic.inputs.observations import Rows
from ...analytic.inputs.types import DataArgument
from ...validation.goodness_of_fit.posterior_predictive import simulate_exact_replicates
from ...validation.goodness_of_fit.subsampling import subsample_observations
from .axes import add_legend, get_or_create_axes, set_axis_labels
from .style import BLUE, GREY

_REPLICATE_COUNT = 100
_MIN_BIN_COUNT, _MAX_BIN_COUNT = 8, 30


def plot_data(
    exact: Posterior,
    *data: DataArgument,
    y_label: str | None = None,
    ax: Axes | None = None,
    **data_kwargs: DataArgument,
) -> Axes:
    """Plot a histogram of y, with the range of each bar in 90% of simulated data sets.

    Parameters
    ----------
    exact : Posterior
    *data, **data_kwargs
        The data, as given to `fit`. At most about 10,000 rows are counted.
    y_label : str, optional
    ax : matplotlib.axes.Axes, optional
        By default, those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InputError
        If `exact` is not a posterior, or the data are invalid.
    """
    rows, ax = subsample_observations(exact, *data, **data_kwargs), get_or_create_axes(ax)
    draw_data_histogram(exact, rows, y_label or "y", ax)
    return ax


def draw_data_histogram(exact: Posterior, rows: Rows, y_label: str, ax: Axes) -> None:
    """Draw `plot_data` from checked `rows`."""
    set_axis_labels(ax, y_label, "rows")
    if not len(rows) or not len(
        replicates := simulate_exact_replicates(exact, rows, _REPLICATE_COUNT)
    ):
        return
    bulk = np.quantile(replicates, [0.005, 0.995], method="nearest")
    low, high = min(rows.y.min(), bulk[0]), max(rows.y.max(), bulk[1])
    if replicates.dtype.kind in "biu":
        step = np.ceil((high - low + 1) / _MAX_BIN_COUNT)
        edges = np.arange(low - 0.5, high + step, step)
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    else:
        bin_count = int(np.clip(2 * len(rows) ** 0.5, _MIN_BIN_COUNT, _MAX_BIN_COUNT))
        edges = np.histogram_bin_edges([low, high], bin_count)
    centres, widths = (edges[1:] + edges[:-1]) / 2, 0.9 * np.diff(edges)
    ax.bar(centres, np.histogram(rows.y, edges)[0], widths, color=GREY, alpha=0.45, label="data")
    counts = [np.histogram(y, edges)[0] for y in replicates]
    lower, median, upper = np.quantile(counts, [0.05, 0.5, 0.95], axis=0)
    ax.vlines(centres, lower, upper, color=BLUE, lw=1.3)
    ax.plot(centres, median, "o", color=BLUE, ms=3.5, label="model")
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    add_legend(ax)
