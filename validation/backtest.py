"""A backtest: refit a model without the end of its series, and forecast that end."""

from dataclasses import dataclass

import numpy as np

from ..analytic import InputError, Posterior
from ..analytic.inputs.arrays import Array
from ..analytic.inputs.observations import Rows
from ..analytic.protocols import SupportsRegression
from .goodness_of_fit.subsampling import select_subsample

_MAX_HOLDOUT_FRACTION = 0.25  # of the range of x
_TARGET_HOLDOUT_ROW_COUNT = 6  # a shorter horizon is extended to so many rows
_MIN_TRAINING_ROW_COUNT = 8


@dataclass(frozen=True, eq=False)
class Backtest:
    """Forecasts of N held-out rows, in order of x. Arrays have shape (N,).

    Attributes
    ----------
    cutoff : float
        The last x that was fitted.
    x, y : ndarray
        The held-out rows, or a subsample of 10,000.
    median, lower, upper : ndarray
        The forecast and its interval.
    naive : ndarray
        The fitted y a multiple of `period` earlier, or the last fitted y if `period` is None.
    period : float or None
        The longest period of the model that the fitted rows cover.
    """

    cutoff: float
    x: Array
    y: Array
    median: Array
    lower: Array
    upper: Array
    naive: Array
    period: float | None

    @property
    def covered_count(self) -> int:
        """The number of held-out values inside their interval."""
        return int(np.count_nonzero((self.lower <= self.y) & (self.y <= self.upper)))

    @property
    def error(self) -> float:
        """The mean absolute error of `median`."""
        return float(np.abs(self.y - self.median).mean())

    @property
    def naive_error(self) -> float:
        """The mean absolute error of `naive`."""
        return float(np.abs(self.y - self.naive).mean())


def run_backtest(exact: Posterior, rows: Rows, ahead: Array, prob: float) -> Backtest | None:
    """Hold out as much of the series as the forecast reaches past it, up to a quarter.

    Parameters
    ----------
    exact : Posterior
        Its model is refitted. Its terms and priors are not chosen again.
    rows : Rows
        Every row that was fitted.
    ahead : ndarray of shape (M,)
        The x of the forecast.
    prob : float
        The probability that each interval holds.

    Returns
    -------
    Backtest or None
        None unless there is one predictor, `ahead` passes its end, and the earlier rows determine
        the model.
    """
    if not isinstance(exact, SupportsRegression) or len(rows.predictors.names) != 1:
        return None
    rows = rows.drop_zero_weights()
    x = np.ravel(np.asarray(rows.x))
    if len(x) <= _MIN_TRAINING_ROW_COUNT or not ahead.size or ahead.max() <= (end := x.max()):
        return None
    last_fitted = np.partition(x, -_TARGET_HOLDOUT_ROW_COUNT - 1)[-_TARGET_HOLDOUT_ROW_COUNT - 1]
    boundary = max(min(2 * end - ahead.max(), last_fitted), end - _MAX_HOLDOUT_FRACTION * np.ptp(x))
    training, holdout = rows[x <= boundary], rows[x > boundary]
    if len(training) < _MIN_TRAINING_ROW_COUNT or not len(holdout):
        return None
    holdout = holdout[select_subsample(holdout)]
    holdout = holdout[np.argsort(np.ravel(np.asarray(holdout.x)), kind="stable")]
    try:
        refit = exact.model.fit(training.x, training.y, training.weights)
        prediction = refit.predict(holdout.x, holdout.weights)
    except InputError:
        return None

    training_x, holdout_x = x[x <= boundary], np.ravel(np.asarray(holdout.x))
    periods = [term.period for term in exact.terms if term.period]
    period = max((period for period in periods if period <= np.ptp(training_x)), default=None)
    naive = _compute_naive_forecast(training_x, training.y, holdout_x, period)
    lower, upper = prediction.interval_y(prob)
    cutoff = float(training_x.max())
    return Backtest(cutoff, holdout_x, holdout.y, prediction.median, lower, upper, naive, period)


def _compute_naive_forecast(x: Array, y: Array, ahead: Array, period: float | None) -> Array:
    """Return the mean y at the x nearest to the same phase of the last cycle, or at the last x."""
    x, tie_group, counts = np.unique(x, return_inverse=True, return_counts=True)
    y = np.bincount(tie_group, y) / counts
    if period is None:
        return np.full(len(ahead), y[-1])
    # Half a step of slack keeps calendar dates, whose spacing varies, in their own cycle.
    last = x[-1] + (x[-1] - x[-2]) / 2
    source = ahead - period * np.ceil((ahead - last) / period)
    return y[np.rint(np.interp(source, x, np.arange(len(x)))).astype(int)]
