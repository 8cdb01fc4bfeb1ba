"""The sufficient statistics of a linear model: sums of fixed size, additive over rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..inputs.arrays import Array
from .double_double import DOUBLE_DOUBLE_EPS, EPS, DoubleDouble


@dataclass(frozen=True, eq=False)
class SufficientStatistics:
    """The Gram matrix BᵀWB of B = [A | y − offset], with an estimate of its error.

    The sums are those of columns that are each perturbed by a vector of length √column_error[j],
    and entry (i, j) has a further error of √(sum_error[i] × sum_error[j]). Both add over rows.

    Parameters
    ----------
    sums : DoubleDouble of shape (P + 1, P + 1)
    sum_error, column_error : ndarray of shape (P + 1,)
    rounding_counts : ndarray of shape (P + 1,)
        The float64 roundings in one entry of each column.
    offset : float
        The constant that was subtracted from y.
    n : int
        The number of rows of positive weight.
    total_weight, log_weight : float
        Σ w and Σ log w.
    """

    sums: DoubleDouble
    sum_error: Array
    column_error: Array
    rounding_counts: Array
    offset: float = 0.0
    n: int = 0
    total_weight: float = 0.0
    log_weight: float = 0.0

    @staticmethod
    def create_empty(rounding_counts: Array, offset: float) -> SufficientStatistics:
        """Create the statistics of zero rows."""
        size = len(rounding_counts)
        sums = DoubleDouble(np.zeros((size, size)))
        return SufficientStatistics(sums, np.zeros(size), np.zeros(size), rounding_counts, offset)

    def __add__(self, other: SufficientStatistics) -> SufficientStatistics:
        if not (self.n and other.n):
            return self if self.n else other
        sums = self.sums + other.sums
        return SufficientStatistics(
            sums,
            self.sum_error + other.sum_error + DOUBLE_DOUBLE_EPS * sums.hi.diagonal(),
            self.column_error + other.column_error,
            self.rounding_counts,
            self.offset,
            self.n + other.n,
            self.total_weight + other.total_weight,
            self.log_weight + other.log_weight,
        )

    def __sub__(self, part: SufficientStatistics) -> SufficientStatistics:
        """Subtract statistics that were added earlier, together with their errors."""
        if part.n == self.n:
            return SufficientStatistics.create_empty(self.rounding_counts, self.offset)
        return SufficientStatistics(
            self.sums - part.sums,
            self.sum_error * (1 + 4 * EPS) - part.sum_error,
            self.column_error * (1 + 4 * EPS) - part.column_error,
            self.rounding_counts,
            self.offset,
            self.n - part.n,
            self.total_weight - part.total_weight,
            self.log_weight - part.log_weight,
        )

    def select_columns(self, indices: NDArray[np.intp]) -> SufficientStatistics:
        """Return the statistics of a model that has only the columns of A at `indices`."""
        indices = np.append(indices, -1)
        return SufficientStatistics(
            self.sums.select_submatrix(indices),
            self.sum_error[indices],
            self.column_error[indices],
            self.rounding_counts[indices],
            self.offset,
            self.n,
            self.total_weight,
            self.log_weight,
        )

    def compute_rss(
        self, beta: DoubleDouble, indices: NDArray[np.intp] | slice = slice(-1)
    ) -> tuple[float, float]:
        """Compute Σ w (y − offset − Aβ)² and its error, in float64 if that keeps ten digits.

        `indices` locates the coefficients of a model that has only some of the columns.
        """
        v, v_low = np.zeros((2, len(self.sum_error)))
        v[indices], v_low[indices], v[-1] = beta.hi, beta.lo, -1
        rss, v_squared = float(v @ self.sums.hi @ v), v * v
        if 8 * EPS * (v_squared @ self.sums.hi.diagonal()) > 1e-10 * rss:
            precise = DoubleDouble(v, v_low)[:, None]
            rss = (precise.T @ (self.sums @ precise)).hi.item()
        return max(rss, 0.0), self.estimate_rss_error(v_squared, max(rss, 0.0))

    @property
    def column_squares(self) -> Array:
        """Σ w b² for each column b of B."""
        return self.sums.hi.diagonal()

    @property
    def column_sums(self) -> Array:
        """Σ w a for each column a of A, provided that the first is the intercept."""
        return self.sums.hi[0, :-1]

    @property
    def y_squares(self) -> float:
        """Σ w (y − offset)²."""
        return float(self.sums.hi[-1, -1])

    @property
    def y_squares_error(self) -> float:
        """The error of `y_squares`."""
        return float(self.sum_error[-1])

    def to_bytes(self) -> bytes:
        """Return a key for equality tests."""
        return self.sums.hi.tobytes()

    @property
    def total_sum_of_squares(self) -> float:
        """Σ w (y − ȳ)², provided that the first column is the intercept."""
        weight, total, squares = self.sums.hi[0, 0], self.sums.hi[0, -1], self.sums.hi[-1, -1]
        if (from_mean := total * (total / weight) if weight else 0) <= squares / 2:
            return float(squares - from_mean)
        precise = self.sums[-1, -1] * self.sums[0, 0] - self.sums[0, -1] * self.sums[0, -1]
        return max(float(precise.hi / weight), 0.0)

    def estimate_rss_error(self, v_squared: Array, rss: float) -> float:
        """Estimate the error of `rss` = |Bv|²."""
        shift = float(self.column_error @ v_squared) ** 0.5
        return float(self.sum_error @ v_squared) + shift * (shift + 2 * self.alignment * rss**0.5)

    @property
    def alignment(self) -> float:
        """The fraction of a column's error that may be parallel to the residuals."""
        return 4 / max(self.n, 16) ** 0.5
