"""What all figures share: labels, legends, data points and the axis of a predictor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from numpy.typing import ArrayLike

from ...analytic.formatting import truncate_text
from ...analytic.inputs.arrays import Array
from ...analytic.inputs.dates import to_dates
from ..formatting import choose_time_unit
from ..predictors import Predictor
from .style import GREY, TEXT_COLOR

_MAX_LABEL_LENGTH = 40
_MAX_TICK_LABEL_LENGTH = 22


def get_or_create_axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new pyplot figure if it is None."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def escape_label(text: str, max_length: int = _MAX_LABEL_LENGTH) -> str:
    """Turn a user's text into one short line that Matplotlib does not parse as mathtext."""
    return truncate_text(" ".join(str(text).split()), max_length).replace("$", r"\$")


def set_axis_labels(ax: Axes, x_label: str, y_label: str = "") -> None:
    """Set both axis labels, escaped."""
    ax.set_xlabel(escape_label(x_label))
    ax.set_ylabel(escape_label(y_label))


def set_row_labels(ax: Axes, labels: Sequence[str]) -> None:
    """Label the rows 0, 1, … of a horizontal chart, from the top down."""
    ticks = [escape_label(label, _MAX_TICK_LABEL_LENGTH) for label in labels]
    ax.set_yticks(np.arange(len(labels)), ticks)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=5)


def add_legend(ax: Axes, column_count: int = 4, **entries: Any) -> None:
    """Add a legend above the axes, where it hides no data. `entries` go to `Axes.legend`."""
    ax.legend(
        **entries,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=column_count,
        frameon=False,
        fontsize=9,
        borderaxespad=0.1,
        columnspacing=1,
        handlelength=1.3,
        handletextpad=0.4,
    )


def plot_points(ax: Axes, x: ArrayLike, y: Array, **style: Any) -> None:
    """Plot data points, smaller and fainter the more there are. `style` goes to `Axes.plot`."""
    log_count = np.log10(max(len(y), 1))
    defaults = {
        "color": TEXT_COLOR if len(y) < 400 else GREY,
        "ms": np.interp(log_count, [1, 4], [5.5, 1.6]),
        "alpha": np.interp(log_count, [2, 4], [0.75, 0.45]),
        "mew": 0,
        "zorder": 2,
    }
    ax.plot(x, y, "o", **defaults | style)


def configure_x_axis(ax: Axes, predictor: Predictor, y_label: str) -> None:
    """Set the ticks and labels of `ax` for values from `to_axis_values`."""
    label = predictor.label
    if predictor.kind == "date":
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    elif predictor.kind == "duration":
        label += f", in {choose_time_unit(predictor.span / 2)[0]}s"
    set_axis_labels(ax, label, y_label)


def to_axis_values(predictor: Predictor, values: ArrayLike) -> np.ndarray:
    """Convert encoded `values` of `predictor` to dates, or to the unit of its axis."""
    if predictor.kind == "date":
        return to_dates(values)
    unit_length = choose_time_unit(predictor.span / 2)[1] if predictor.kind == "duration" else 1
    return np.asarray(values) / unit_length


def set_log_x_axis(ax: Axes, low: float, high: float) -> None:
    """Make the x axis logarithmic, with a few plain tick labels between `low` and `high`."""
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    if high < 300 * low:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 5 * low else MaxNLocator(4))
