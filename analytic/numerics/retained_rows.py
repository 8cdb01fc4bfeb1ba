"""The sufficient statistics of a design with more columns than rows: the rows themselves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..inputs.arrays import Array
from ..inputs.observations import Rows
from .feature_map import FeatureMap
from .gram_accumulation import AccumulationMethod, compute_statistics
from .sufficient_statistics import SufficientStatistics


@dataclass(frozen=True, eq=False)
class RetainedRows:
    """N rows of positive weight, with the summaries that `SufficientStatistics` also has.

    Parameters
    ----------
    features : FeatureMap
    x : ndarray of shape (N,) or (N, predictors)
    y, weights : ndarray of shape (N,)
    offset : float
        The constant that a solver subtracts from y.
    """

    features: FeatureMap
    x: Array
    y: Array
    weights: Array
    offset: float

    @staticmethod
    def create(features: FeatureMap, rows: Rows, offset: float) -> RetainedRows:
        """Copy the rows of positive weight, since the caller may modify its arrays later."""
        is_active = rows.precisions > 0
        x, y, weights = (
            np.asarray(values)[is_active].astype(np.float64, copy=False)
            for values in (rows.x, rows.y, rows.precisions)
        )
        return RetainedRows(features, x, y, weights, offset)

    def __add__(self, other: RetainedRows) -> RetainedRows:
        pairs = (self.x, other.x), (self.y, other.y), (self.weights, other.weights)
        x, y, weights = map(np.concatenate, pairs)
        return RetainedRows(self.features, x, y, weights, self.offset)

    def reduce(self, method: AccumulationMethod) -> SufficientStatistics:
        """Compute the Gram matrix, of shape (P + 1, P + 1)."""
        weights = None if (self.weights == 1).all() else self.weights
        return compute_statistics(self.features, Rows(self.y, self.x, weights), self.offset, method)

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.y)

    @property
    def total_weight(self) -> float:
        """Σ w."""
        return float(self.weights.sum())

    @property
    def log_weight(self) -> float:
        """Σ log w."""
        return float(np.log(self.weights).sum())

    @cached_property
    def column_squares(self) -> Array:
        """Σ w b² for each column b of [A | y − offset]."""
        return np.append(self.weights @ self.features.columns(self.x) ** 2, self.y_squares)

    @property
    def column_sums(self) -> Array:
        """Σ w a for each column a of A."""
        return self.weights @ self.features.columns(self.x)

    @property
    def y_squares(self) -> float:
        """Σ w (y − offset)²."""
        return float(self.weights @ (self.y - self.offset) ** 2)

    @property
    def y_squares_error(self) -> float:
        """The error of a sum of squares of y, which here has no cancellation."""
        return 0.0

    @property
    def total_sum_of_squares(self) -> float:
        """Σ w (y − ȳ)²."""
        y = self.y - self.y[0]
        return float(self.weights @ (y - self.weights @ y / self.total_weight) ** 2)

    def to_bytes(self) -> bytes:
        """Return a key for equality tests."""
        return self.x.tobytes() + self.y.tobytes() + self.weights.tobytes()
