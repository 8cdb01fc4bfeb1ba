"""The figure of Fourier coefficients against their prior sds."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ...analytic import InputError, Posterior
from ...analytic.posterior import Estimate
from ...analytic.protocols import TermSummary
from .axes import add_legend, get_or_create_axes, set_axis_labels
from .components import find_term
from .forest import get_bounds, get_centres
from .regression import require_regression_posterior
from .style import BLUE, TEXT_COLOR


def plot_envelope(exact: Posterior, *, only: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot the size of each Fourier coefficient against its posterior sd and its prior sd.

    Parameters
    ----------
    exact : Posterior
        A regression's posterior.
    only : str, optional
        The label of a term, a key of `exact.components`. By default, the first Fourier term.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InputError
        If there is no such Fourier term.
    """
    regression = require_regression_posterior(exact)
    terms = regression.terms if only is None else [find_term(regression, only)]
    term = next((term for term in terms if term.kind == "fourier" and term.size), None)
    if term is None:
        raise InputError(f"the model must have a Fourier basis, got {exact.model!r}")
    ax = get_or_create_axes(ax)
    draw_envelope(term, exact.estimates()[term.span], ax)
    return ax


def draw_envelope(term: TermSummary, estimates: Sequence[Estimate], ax: Axes) -> None:
    """Draw `plot_envelope` from the `estimates` of the coefficients of a Fourier `term`."""
    harmonics, prior_sd = np.asarray(term.harmonics), term.prior_sd
    sizes = np.abs(get_centres(estimates) - term.prior_mean)
    sd, (lower, upper) = np.array([estimate.sd for estimate in estimates]), get_bounds(estimates)
    sd = np.where(np.isfinite(sd), sd, (upper - lower) / 4)
    marker_size = 4 if term.size < 120 else 2
    ax.plot(harmonics, sizes, "o", color=BLUE, ms=marker_size, mew=0, label="|coefficient|")
    ax.plot(harmonics, sd, color=BLUE, lw=1, alpha=0.6, label="its sd")
    if np.isfinite(prior_sd).any():
        ax.plot(harmonics, prior_sd, "--", color=TEXT_COLOR, lw=1.3, label="prior sd τ")
    # A cutoff lowers τ by up to 30 powers of ten, which must not set the range of the axis.
    top = 3 * max(sizes.max(), sd.max(), prior_sd[np.isfinite(prior_sd)].max(initial=0))
    bottom = max(min(np.quantile(sizes, 0.05), sd.min()) / 3, sd.max() / 1e4)
    ax.set(yscale="log", ylim=(bottom, top))
    ax.minorticks_off()
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    set_axis_labels(ax, "harmonic i")
    add_legend(ax)
