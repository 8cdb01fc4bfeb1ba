"""The figure of one parameter's density, against its prior or against draws."""

from typing import cast

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ...analytic import Posterior
from ...analytic.inputs.arrays import Array
from ...analytic.posterior import compute_tail_probabilities
from ...analytic.protocols import Marginal, SupportsPrior
from ..formatting import format_percent
from .axes import add_legend, get_or_create_axes, set_axis_labels
from .style import BLUE, GREY, ORANGE

BIN_COUNT = 44
MAX_EXACT_ERROR = 0.01  # in posterior sds: a page calls a coarser integration approximate
_GRID_SIZE = 400


def plot_posterior(
    exact: Posterior,
    name: str | None = None,
    *,
    draws: ArrayLike | None = None,
    prob: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Plot one parameter's exact density: against its prior, or over a histogram of `draws`.

    Parameters
    ----------
    exact : Posterior
    name : str, optional
        By default, the first parameter.
    draws : array_like, optional
        Draws of that parameter, of any shape.
    prob : float, default 0.95
        The probability that is shaded, if there are no `draws`.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InputError
        If `name` is not a parameter of `exact`.
    """
    name = exact.parameters[0] if name is None else name
    posterior = get_marginal(exact, name)
    ax = get_or_create_axes(ax)
    if draws is not None:
        draw_against_draws(posterior, np.ravel(draws), None, name, ax)
        return ax

    low, high = compute_plot_range(posterior)
    if (prior := get_prior(exact, name)) is not None:
        low, high = extend_range(low, high, *compute_plot_range(prior), limit=1.5 * (high - low))
    grid, density = draw_density(posterior, low, high, ax)
    lower, upper = posterior.ppf(compute_tail_probabilities(prob))
    is_inside, label = ((lower <= grid) & (grid <= upper)).tolist(), format_percent(prob)
    ax.fill_between(grid, density, where=is_inside, color=BLUE, alpha=0.16, lw=0, label=label)
    if prior is not None:
        ax.plot(grid, prior.pdf(grid), "--", color=GREY, label="prior")
    configure_density_axes(ax, name)
    return ax


def draw_against_draws(
    posterior: Marginal, draws: Array, weights: Array | None, name: str, ax: Axes
) -> None:
    """Draw a density over a histogram of `draws`, of shape (N,), with optional `weights`."""
    low, high = compute_plot_range(posterior)
    is_finite = np.isfinite(draws)
    draws, weights = (
        draws[is_finite],
        (np.ones(len(draws)) if weights is None else weights)[is_finite],
    )
    if weights.any():
        bulk = np.quantile(draws, [0.01, 0.99], weights=weights, method="inverted_cdf")
        low, high = extend_range(low, high, *bulk, limit=20 * (high - low))
        edges = np.linspace(low, high, BIN_COUNT + 1)
        heights = np.histogram(draws, edges, weights=weights / weights.sum())[0] / np.diff(edges)
        ax.stairs(heights, edges, fill=True, color=ORANGE, alpha=0.5, label="draws")
    draw_density(posterior, low, high, ax)
    configure_density_axes(ax, name)


def draw_density(distribution: Marginal, low: float, high: float, ax: Axes) -> tuple[Array, Array]:
    """Draw an exact density from `low` to `high`, and return the grid and its values."""
    grid = np.linspace(low, high, _GRID_SIZE + 2)[1:-1]  # a density may be infinite at its ends
    density = distribution.pdf(grid)
    ax.plot(grid, density, color=BLUE, label="exact posterior")
    return grid, density


def configure_density_axes(ax: Axes, x_label: str) -> None:
    """Hide the y axis, whose scale means little, and add the x label and the legend."""
    ax.set(ylim=(0, None), yticks=[])
    ax.spines["left"].set_visible(False)
    if ax.get_xscale() == "linear":
        ax.locator_params(axis="x", nbins=5)
    set_axis_labels(ax, x_label)
    add_legend(ax)


def get_marginal(exact: Posterior, name: str) -> Marginal:
    """Return the posterior of parameter `name`. SciPy's frozen distributions have no type hints."""
    marginal = cast(Marginal, exact.marginal(name))
    return _SmoothedMarginal(marginal) if needs_smoothing(exact, name) else marginal


def needs_smoothing(exact: Posterior, name: str) -> bool:
    """Return whether the density of `name` comes from so few nodes that each is a spike."""
    return name in exact.hyperparameters and exact.integration_error > MAX_EXACT_ERROR


class _SmoothedMarginal:
    """A marginal whose density is smoothed by a triangular kernel as wide as its quartiles."""

    def __init__(self, marginal: Marginal) -> None:
        self.cdf, self.sf, self.ppf = marginal.cdf, marginal.sf, marginal.ppf
        self.median = marginal.median

    def pdf(self, x: ArrayLike, /) -> Array:
        x, (lowest, lower, upper) = np.asarray(x)[..., None], self.ppf([1e-9, 0.25, 0.75])
        # Near a bound at 0, the kernel narrows so that it stays within the support.
        half_width = np.minimum((upper - lower) / 2, 0.9 * x if lowest >= 0 else np.inf).clip(
            1e-300
        )
        offsets = half_width * np.linspace(0.1, 1, 10)
        probabilities = self.cdf(x + offsets) - self.cdf(x - offsets)
        return probabilities.sum(axis=-1) / (2 * offsets.sum(axis=-1))


def get_prior(exact: Posterior, name: str) -> Marginal | None:
    """Return the prior of parameter `name`, or None if it is improper or not known."""
    return exact.get_prior_marginal(name) if isinstance(exact, SupportsPrior) else None


def compute_plot_range(distribution: Marginal) -> tuple[float, float]:
    """Return a range that holds nearly all of `distribution`, but not the end of a heavy tail."""
    low, inner_low, inner_high, high = distribution.ppf([0.0002, 0.1, 0.9, 0.9998])
    low, high = extend_range(inner_low, inner_high, low, high, limit=1.5 * (inner_high - inner_low))
    min_width = 1e-9 * max(abs(low), abs(high)) or 1e-9  # for a posterior narrower than a float
    return (low, high) if high - low > min_width else (low - min_width, high + min_width)


def extend_range(
    low: float, high: float, new_low: float, new_high: float, *, limit: float
) -> tuple[float, float]:
    """Extend (`low`, `high`) towards (`new_low`, `new_high`), by at most `limit` at each end."""
    return float(np.clip(new_low, low - limit, low)), float(np.clip(new_high, high, high + limit))
