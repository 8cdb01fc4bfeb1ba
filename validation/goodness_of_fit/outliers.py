"""The outlier test. It searches every row, because one missing-value code can dominate a fit."""

from collections.abc import Callable

import numpy as np
from scipy.special import stdtrit

from ...analytic import Posterior
from ...analytic.inputs.arrays import BLOCK_ROW_COUNT, Array
from ...analytic.inputs.observations import Rows
from ...analytic.protocols import SupportsRegression, SupportsResiduals, is_log_model
from .residual_tests import SIGNIFICANCE_LEVEL

MIN_OUTLIER_SCORE = 10  # in sds of the other rows
_MIN_DOF = 3
_GRID_SIZE = 4096
_MAX_INTERPOLATION_ERROR = 0.25  # as a fraction of the largest residual


def find_extreme_row(exact: Posterior, rows: Rows) -> int:
    """Return the index of the row farthest from the fit. `rows` must have a positive weight.

    Without `SupportsResiduals`, the distance is from the mean of y per unit of exposure.
    """
    if isinstance(exact, SupportsResiduals):
        compute_distances = exact.compute_pearson_residuals
    else:
        total_exposure = len(rows) if rows.exposure is None else rows.exposure.sum()
        mean = rows.y.sum(dtype=np.float64) / total_exposure

        def compute_distances(rows: Rows) -> Array:
            exposure = 1 if rows.exposure is None else rows.exposure
            return (rows.y - mean * exposure) * np.sqrt(rows.precisions / exposure)

    candidates = _screen_by_interpolation(exact, rows)
    if candidates is None:
        candidates = _find_block_maxima(compute_distances, rows)
    return int(candidates[np.abs(compute_distances(rows[candidates])).argmax()])


def _find_block_maxima(compute_distances: Callable[[Rows], Array], rows: Rows) -> np.ndarray:
    """Return the index of the row with the largest absolute distance in each block of `rows`."""
    maxima = [np.abs(compute_distances(b)).argmax() for b in rows.iter_blocks(BLOCK_ROW_COUNT)]
    return maxima + BLOCK_ROW_COUNT * np.arange(len(maxima))


def _screen_by_interpolation(exact: Posterior, rows: Rows) -> np.ndarray | None:
    """Apply `_find_block_maxima` to a curve of one predictor, interpolated from a grid.

    That takes constant time per row, however many coefficients there are. Return None if it does
    not apply, or if the grid is too coarse, which shows at the maxima because it attracts them.
    """
    if not isinstance(exact, SupportsRegression) or not isinstance(exact, SupportsResiduals):
        return None
    if len(rows) <= BLOCK_ROW_COUNT or rows.x is None:
        return None
    if rows.x.size != len(rows) or rows.predictors.numeric_count != 1:
        return None
    low, high = float(rows.x.min()), float(rows.x.max())
    if low == high or not all(term.is_continuous for term in exact.terms):
        return None
    transform, row_shape = np.log if is_log_model(exact) else np.asarray, rows.x.shape[1:]

    def compute_fitted(x: Array) -> Array:
        x = x.reshape(-1, *row_shape)
        return transform(exact.compute_residuals(Rows(np.ones(len(x)), x)).fitted)

    grid, step = np.linspace(low, high, _GRID_SIZE, retstep=True)
    curve = compute_fitted(grid)
    slopes = np.diff(curve, append=curve[-1])

    def compute_errors(block: Rows) -> Array:
        position = (np.ravel(np.asarray(block.x)) - low) / step
        index = position.astype(np.intp)
        return transform(block.y) - curve[index] - slopes[index] * (position - index)

    def compute_distances(block: Rows) -> Array:
        errors = compute_errors(block)
        return errors if block.weights is None else errors * np.sqrt(block.weights)

    candidates = _find_block_maxima(compute_distances, rows)
    maxima = rows[candidates]
    errors = transform(maxima.y) - compute_fitted(np.asarray(maxima.x))
    is_accurate = np.allclose(compute_errors(maxima), errors, rtol=_MAX_INTERPOLATION_ERROR, atol=0)
    return candidates if is_accurate else None


def detect_outlier(scores: Array, dof: float, rows: Rows, indices: np.ndarray) -> str | None:
    """Test the row with the largest score against the others, with a Bonferroni correction.

    All rows with its y are set aside together, so that repeats of a code do not mask each other.

    Parameters
    ----------
    scores : ndarray of shape (N,)
        The standardized residuals of a subsample that includes the most extreme row.
    dof : float
        The residual degrees of freedom of that subsample.
    rows : Rows
        Every row.
    indices : ndarray of shape (N,)
        The subsample's indices in `rows`.

    Returns
    -------
    str or None
        The warning, if the row is an outlier.
    """
    y, index = rows.y[indices], int(indices[np.abs(scores).argmax()])
    value, is_suspect = float(rows.y[index]), y == rows.y[index]
    others, dof = scores[~is_suspect], dof - is_suspect.sum() - 1
    is_minority = 0 < is_suspect.sum() < len(others)
    if not is_minority or dof < _MIN_DOF or not np.ptp(y[~is_suspect]) or not others.std():
        return None
    score = np.abs(scores[is_suspect] - others.mean()).max() / others.std(ddof=1)
    critical_value = -stdtrit(dof, SIGNIFICANCE_LEVEL / 2 / len(rows))
    if score < max(MIN_OUTLIER_SCORE, critical_value):
        return None
    repeat_count = np.count_nonzero(rows.y == rows.y[index]) - 1
    repeats = f" (like {repeat_count:,} more)" if repeat_count else ""
    return (
        f"Observation {index + 1:,} has the value {value:.15g}{repeats}, which is {score:,.0f} "
        "sds from the other rows and may dominate the fit. If it is a code for a missing value, "
        f"leave it out: on the command line, with --missing={value:.15g}."
    )
