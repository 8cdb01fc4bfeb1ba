"""The figure of training and test error."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ...analytic import InputError
from ...analytic.formatting import quote_value
from ...analytic.selection.cross_validation import CrossValidation
from .axes import add_legend, get_or_create_axes, set_axis_labels
from .style import BLUE, GREY, ORANGE


def plot_cross_validation(
    result: CrossValidation,
    ax: Axes | None = None,
    *,
    at: Sequence[float] | None = None,
    x_label: str = "model",
) -> Axes:
    """Plot the training error and the test error of each model.

    Parameters
    ----------
    result : CrossValidation
        The result of `cross_validate`.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new pyplot figure.
    at : sequence of float, optional
        Each model's position on the x axis, such as its degree. By default, 0, 1, ….
    x_label : str, default "model"

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    InputError
        If `at` does not have one value per model.
    """
    x = np.arange(len(result.models)) if at is None else np.asarray(at)
    if x.shape != (len(result.models),):
        raise InputError(
            f"at must hold one value per model, {len(result.models)}, got {quote_value(at)}"
        )
    ax, test, error = get_or_create_axes(ax), result.test_error, result.standard_error
    ax.plot(x, result.train_error, "o-", color=GREY, ms=4, label="training")
    ax.plot(x, test, "o-", color=BLUE, ms=4, label="test ± se")
    best = result.best_index
    ax.plot(x[best], test[best], "o", mfc="none", mec=ORANGE, ms=12, mew=1.8, label="best")
    if test.max() > 8 * test.min() > 0:
        # A fit that interpolates has a training error near 1e-30, which is left out of view.
        lowest = max(result.train_error.min(), test.min() / 100)
        ax.set(yscale="log", ylim=(min(lowest, test.min()) / 1.5, 2 * test.max()))
    ax.fill_between(x, test - error, test + error, color=BLUE, alpha=0.15, lw=0)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=x.dtype.kind == "i"))
    set_axis_labels(ax, x_label, "mean squared error")
    add_legend(ax)
    return ax
