"""Forest plots: one interval per parameter, and the shrinkage of group means."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from ...analytic import InputError, Posterior
from ...analytic.formatting import format_rounded, quote_value
from ...analytic.inputs.arrays import Array
from ...analytic.posterior import Estimate
from .axes import add_legend, get_or_create_axes, set_axis_labels, set_row_labels
from .style import BLUE, GREY, TEXT_COLOR

MAX_LABELLED_ROW_COUNT = 24
MAX_ROW_COUNT = 200
_MAX_WIDTH_RATIO = 30


def plot_forest(
    exact: Posterior,
    names: Sequence[str] | None = None,
    *,
    prob: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Plot each parameter's mean and interval.

    Up to 24 parameters are labelled, in the order given. More are sorted by their mean, and at
    most 200 evenly spaced ranks are drawn.

    Parameters
    ----------
    exact : Posterior
    names : sequence of str, optional
        Parameters, or variables such as "1|Subject". By default, every parameter.
    prob : float, default 0.95
        The probability that each interval holds.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InputError
        If a name is neither a parameter nor a variable of `exact`.
    """
    by_name = {estimate.name: estimate for estimate in exact.estimates(prob)}
    estimates = []
    for name in by_name if names is None else [names] if isinstance(names, str) else names:
        if name not in by_name and name not in exact.variables:
            raise InputError(f"names must be parameters or variables, got {quote_value(name)}")
        parameters = (name,) if name in by_name else exact.variables[name].parameters
        estimates += [by_name[parameter] for parameter in parameters]
    ax = get_or_create_axes(ax)
    draw_forest(estimates, "value", ax)
    return ax


def draw_forest(
    estimates: Sequence[Estimate], x_label: str, ax: Axes, *, reference: float | None = 0
) -> None:
    """Draw `plot_forest` from `estimates`, with a vertical line at `reference`."""
    centres, lower, upper = get_centres(estimates), *get_bounds(estimates)
    if is_labelled := len(estimates) <= MAX_LABELLED_ROW_COUNT:
        shown = np.arange(len(estimates))
        set_row_labels(ax, [estimate.name for estimate in estimates])
    else:
        shown = select_ranks(centres, MAX_ROW_COUNT)
        ax.set_yticks([])
    positions = np.arange(len(shown))
    if reference is not None:
        ax.axvline(reference, color=GREY, lw=1)
    width, alpha, size = (2, 1, 5) if is_labelled else (0.9, 0.45, 2)
    ax.hlines(positions, lower[shown], upper[shown], color=BLUE, lw=width, alpha=alpha)
    ax.plot(centres[shown], positions, "o", color=BLUE, ms=size)
    set_axis_labels(
        ax, x_label, "" if is_labelled else f"{len(shown)} of {len(estimates):,}, sorted"
    )


def draw_coefficients(estimates: Sequence[Estimate], ax: Axes) -> None:
    """Draw a forest plot of values in different units, rescaled if their widths are far apart."""
    lower, upper = get_bounds(estimates)
    widths, centres = upper - lower, get_centres(estimates)
    if widths.max() <= _MAX_WIDTH_RATIO * widths.min() or not widths.all():
        draw_forest(estimates, "coefficient", ax)
        return
    rescaled = [
        Estimate(name, *(value / width for value in values))
        for (name, *values), width in zip(estimates, widths, strict=True)
    ]
    draw_forest(rescaled, "coefficient ÷ width of its interval", ax)
    values = ax.secondary_yaxis("right")
    values.set_yticks(np.arange(len(widths)), list(map(format_rounded, centres, widths / 4)))
    values.spines["right"].set_visible(False)


def draw_shrinkage(
    labels: Sequence[str], raw: Array, pooled: Array, x_label: str, ax: Axes
) -> None:
    """Draw a line from each level's `raw` mean to its `pooled` estimate, in order of `raw`."""
    order, positions = np.argsort(-raw), np.arange(len(raw))
    ax.axvline(0, color=GREY, lw=1)
    ax.hlines(positions, raw[order], pooled[order], color=GREY, lw=1)
    ax.plot(raw[order], positions, "o", mfc="white", mec=TEXT_COLOR, ms=5, label="raw")
    ax.plot(pooled[order], positions, "o", color=BLUE, ms=5, label="pooled")
    set_row_labels(ax, [labels[int(k)] for k in order])
    set_axis_labels(ax, x_label)
    add_legend(ax)


def compute_forest_height(row_count: int) -> float:
    """Return the height, in inches, of a forest plot of `row_count` rows."""
    return 1.1 + 0.17 * min(row_count, MAX_LABELLED_ROW_COUNT)


def get_bounds(estimates: Sequence[Estimate]) -> tuple[Array, Array]:
    """Return the lower and the upper ends of the intervals."""
    return np.array([e.lower for e in estimates]), np.array([e.upper for e in estimates])


def get_centres(estimates: Sequence[Estimate]) -> Array:
    """Return each mean, or the middle of the interval where there is no mean."""
    means = np.array([estimate.mean for estimate in estimates])
    return np.where(np.isfinite(means), means, np.mean(get_bounds(estimates), axis=0))


def select_ranks(values: Array, count: int) -> np.ndarray:
    """Return the indices of at most `count` evenly spaced ranks of `values`, smallest first."""
    ranks = np.linspace(0, len(values) - 1, min(count, len(values))).round().astype(int)
    return np.argsort(values, kind="stable")[ranks]
