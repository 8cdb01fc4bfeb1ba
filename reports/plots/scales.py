"""Figures of exact against sampled for a scale, on a log axis, where a funnel's neck is visible."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from ...analytic.inputs.arrays import Array
from ...analytic.protocols import Marginal
from .axes import add_legend, set_axis_labels, set_log_x_axis
from .distributions import BIN_COUNT, configure_density_axes, extend_range
from .style import BLUE, ORANGE

_TAIL_PROBABILITY = 0.001


def draw_log_scale(posterior: Marginal, draws: Array, name: str, ax: Axes) -> None:
    """Draw the density of log `name` over a histogram of its positive, finite `draws`."""
    low, high = np.log(posterior.ppf([_TAIL_PROBABILITY, 1 - _TAIL_PROBABILITY]))
    log_draws = np.log(draws)
    low, high = extend_range(
        low, high, *np.quantile(log_draws, [0.01, 0.99]), limit=5 * (high - low)
    )
    edges, grid = np.linspace(low, high, BIN_COUNT + 1), np.exp(np.linspace(low, high, 300))
    heights = np.histogram(log_draws, edges)[0] / len(draws) / np.diff(edges)
    ax.stairs(heights, np.exp(edges), fill=True, color=ORANGE, alpha=0.5, label="draws")
    ax.plot(grid, grid * posterior.pdf(grid), color=BLUE, label="exact posterior")
    set_log_x_axis(ax, grid[0], grid[-1])
    configure_density_axes(ax, name)


def draw_funnel(
    exact_points: Array, sampled_points: Array, names: tuple[str, str], neck: float | None, ax: Axes
) -> None:
    """Scatter exact and sampled points of shape (N, 2): a parameter, then the scale.

    The range of the scale below `neck`, which the draws did not reach, is shaded.
    """
    for points, color, label in (exact_points, BLUE, "exact"), (sampled_points, ORANGE, "draws"):
        ax.plot(*points.T, "o", color=color, ms=2.4, mew=0, alpha=0.55, label=label)
    ax.set_yscale("log")
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.minorticks_off()
    low, high = np.quantile(exact_points[:, 0], [0.002, 0.998])
    ax.set_xlim(low - (high - low) / 10, high + (high - low) / 10)
    bottom = np.quantile(exact_points[:, 1], 0.003) / 1.2
    ax.set_ylim(bottom, 1.2 * exact_points[:, 1].max())
    if neck is not None:
        ax.axhspan(bottom, neck, color=BLUE, alpha=0.08, lw=0, label="not reached")
    set_axis_labels(ax, *names)
    add_legend(ax, markerscale=2.5)
