"""Predictions of new observations, computed once for the text, the files and the page."""

from dataclasses import dataclass

import numpy as np

from ..analytic import InputError, Posterior
from ..analytic.inputs.arrays import Array
from ..analytic.inputs.observations import Rows, check_x
from ..analytic.inputs.types import PredictorsLike
from ..analytic.protocols import PredictiveDistribution, SupportsPrediction, SupportsRegression

_MAX_EXTRAPOLATION = 0.5  # as a fraction of a predictor's range


@dataclass(frozen=True, eq=False)
class Forecast:
    """Predictions of a new observation at N points.

    Attributes
    ----------
    x : ndarray of shape (N,) or (N, predictors)
        The points, encoded as `Rows.x` is: dates are days.
    prediction : PredictiveDistribution
        Its `median`, `mean`, `sd` and `sd_y` have shape (N,).
    lower, upper : ndarray of shape (N,)
        The interval of a new observation.
    """

    x: Array
    prediction: PredictiveDistribution
    lower: Array
    upper: Array


def compute_forecast(
    exact: Posterior, rows: Rows, x: PredictorsLike, weight: float, prob: float
) -> Forecast:
    """Predict an observation of precision `weight` at each `x`, with intervals that hold `prob`.

    Raises
    ------
    InputError
        If `exact` cannot predict, or `x` does not have the columns of `rows`.
    """
    if not isinstance(exact, SupportsPrediction):
        raise InputError(f"predict needs a posterior with a predict method, got {exact.model!r}")
    try:
        if isinstance(exact, SupportsRegression):
            encoded = exact.conform_x(x)
        else:
            encoded = check_x(x, None if rows.x is None else rows.predictors)[0].astype(np.float64)
    except InputError as error:
        raise InputError(f"predict: {error}") from None
    if rows.weights is None:
        prediction = exact.predict(encoded)
    else:
        prediction = exact.predict(encoded, np.full(len(encoded), weight))
    return Forecast(encoded, prediction, *prediction.interval_y(prob))


def describe_extrapolation(rows: Rows, x: Array) -> list[str]:
    """Return a note if any `x` is outside a predictor's range by more than half of that range."""
    if rows.x is None or not rows.precisions.any() or not x.size:
        return []
    fitted = rows.x.reshape(len(rows), -1)
    fitted = fitted if rows.weights is None else fitted[rows.weights > 0]
    low, high = fitted.min(axis=0).astype(np.float64), fitted.max(axis=0).astype(np.float64)
    points = np.asarray(x).reshape(len(x), -1)
    is_far = np.maximum(low - points, points - high) > _MAX_EXTRAPOLATION * (high - low)
    is_far[:, rows.predictors.numeric_count :] = False
    if not (far_count := int(is_far.any(axis=1).sum())):
        return []
    names = [rows.predictors.names[j] for j in np.flatnonzero(is_far.any(axis=0))[:3]]
    subject = f"{far_count:,} of the {len(x):,} predictions lie{'s' * (far_count == 1)}"
    return [
        f"{'The prediction lies' if len(x) == 1 else subject} far outside the range of "
        f"{', '.join(names)} in the data. Such extrapolation assumes that the model still "
        "holds there."
    ]
