"""The figure of sampled moments against exact ones."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from ...analytic import InputError
from ...analytic.formatting import quote_value
from ...validation import Verdict
from .axes import get_or_create_axes, set_row_labels
from .style import BLUE, ORANGE

if TYPE_CHECKING:
    import pandas as pd

type Moment = Literal["mean", "sd"]

MAX_PARAMETER_COUNT = 10


def plot_agreement(verdict: Verdict, moment: Moment = "mean", *, ax: Axes | None = None) -> Axes:
    """Plot the error of the ten worst sampled means or sds, with Monte Carlo error bars.

    Parameters
    ----------
    verdict : Verdict
        The result of `check`.
    moment : {"mean", "sd"}, default "mean"
    ax : matplotlib.axes.Axes, optional
        By default, those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InputError
        If `moment` is neither "mean" nor "sd".
    """
    if moment not in ("mean", "sd"):
        raise InputError(f"moment must be 'mean' or 'sd', got {quote_value(moment)}")
    ax = get_or_create_axes(ax)
    draw_moment_errors(
        build_worst_parameter_table(verdict), compute_bar_length(verdict), moment, ax
    )
    return ax


def build_worst_parameter_table(verdict: Verdict) -> pd.DataFrame:
    """Return the rows of `verdict.table` for the ten worst parameters, worst first."""
    return verdict.tabulate(verdict.worst_first[:MAX_PARAMETER_COUNT])


def compute_bar_length(verdict: Verdict) -> float:
    """Return the half-length, in standard errors, at which all bars cover in 99% of right runs."""
    return float(-ndtri(0.005 / verdict.points.shape[-1]))


def draw_moment_errors(table: pd.DataFrame, bar_length: float, moment: Moment, ax: Axes) -> None:
    """Draw `plot_agreement` from rows of a verdict's table."""
    unit = table["exact_sd"].to_numpy() / (100 if moment == "sd" else 1)
    with np.errstate(all="ignore"):
        error = (table[moment] - table[f"exact_{moment}"]).to_numpy() / unit
        half_width = bar_length * table[f"{moment}_mcse"].to_numpy() / unit
        error[~np.isfinite(error * unit)] = np.nan
    half_width[~np.isfinite(half_width)] = 0
    positions = np.arange(len(table))
    ax.axvline(0, color=BLUE)
    ax.hlines(positions, error - half_width, error + half_width, ORANGE)
    ax.plot(error, positions, "o", color=ORANGE, ms=5)
    set_row_labels(ax, list(table.index))
    ax.set_xlabel("sampled − exact, in " + ("sds" if moment == "mean" else "% of the sd"))
