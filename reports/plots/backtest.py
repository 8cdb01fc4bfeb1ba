"""The figure of a backtest."""

from matplotlib.axes import Axes

from ...analytic.inputs.arrays import Array
from ...validation.backtest import Backtest
from ..predictors import Predictor
from .axes import add_legend, configure_x_axis, plot_points, to_axis_values
from .regression import draw_forecast
from .style import GREEN, GREY

_CONTEXT_LENGTH = 3  # the fitted rows shown, as a multiple of the held-out length


def draw_backtest(
    backtest: Backtest, predictor: Predictor, y: Array, y_label: str, ax: Axes
) -> None:
    """Draw both forecasts of `backtest`, over the end of the series (`predictor`, `y`)."""
    start = backtest.cutoff - _CONTEXT_LENGTH * (backtest.x[-1] - backtest.cutoff)
    is_shown, x = predictor.values >= start, to_axis_values(predictor, backtest.x)
    configure_x_axis(ax, predictor, y_label)
    data_x = to_axis_values(predictor, predictor.values[is_shown])
    plot_points(ax, data_x, y[is_shown], label="data", zorder=5)
    draw_forecast(ax, x, backtest.median, backtest.lower, backtest.upper)
    label = "seasonal naive" if backtest.period else "naive"
    ax.plot(x, backtest.naive, "--", color=GREEN, lw=1.1, label=label, zorder=3)
    ax.axvline(to_axis_values(predictor, [backtest.cutoff])[0], color=GREY, lw=1, ls=":")
    add_legend(ax)
