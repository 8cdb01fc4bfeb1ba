"""The studentized residuals that are informative, and their grouping along a predictor."""

from dataclasses import dataclass

import numpy as np

from ...analytic.inputs.arrays import Array
from ...analytic.inputs.observations import Rows
from ...analytic.protocols import Residuals, SupportsResiduals

_MIN_LEVERAGE_COMPLEMENT = 0.01  # below it, the fit interpolates the row whatever its y
_MIN_BIN_SIZE, _MAX_BIN_COUNT = 8, 12


@dataclass(frozen=True)
class LocatedResiduals(Residuals):
    """The `Residuals` of the N rows that the fit does not interpolate.

    Attributes
    ----------
    indices : ndarray of shape (N,)
        Each row's index among the rows given.
    x : ndarray of shape (N, predictors)
        For a model with no predictor, one column of row numbers.
    """

    indices: np.ndarray
    x: Array


def compute_studentized_residuals(exact: SupportsResiduals, rows: Rows) -> LocatedResiduals:
    """Compute the residuals of `rows`, and drop those whose leverage is nearly 1."""
    residuals = exact.compute_residuals(rows)
    kept = np.flatnonzero(residuals.leverage_complement > _MIN_LEVERAGE_COMPLEMENT)
    x = np.arange(1.0, len(rows) + 1) if rows.x is None or not rows.predictors.names else rows.x
    return LocatedResiduals(
        residuals.scores[kept],
        residuals.leverage_complement[kept],
        residuals.fitted[kept],
        kept,
        np.column_stack([x])[kept],
    )


def bin_by_predictor(x: Array) -> list[np.ndarray]:
    """Split the indices of `x`, of shape (N,), into up to 12 bins of at least 8, in order of x.

    Tied x share a bin, so the bins do not depend on the order of the rows.
    """
    order = np.argsort(x, kind="stable")
    steps = np.flatnonzero(np.diff(x[order])) + 1
    if not len(steps):
        return [order]
    bin_count = min(len(x) // _MIN_BIN_SIZE, _MAX_BIN_COUNT)
    edges = [0]
    for k in range(1, bin_count):
        edge = steps[np.abs(steps - k * len(x) // bin_count).argmin()]
        if edges[-1] + _MIN_BIN_SIZE <= edge <= len(x) - _MIN_BIN_SIZE:
            edges.append(edge)
    return np.split(order, edges[1:])
