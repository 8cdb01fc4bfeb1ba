"""A `ScoreTable` as a frozen SciPy distribution."""

import math
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import ndtr, ndtri

from ..inputs.arrays import Array
from .marginals import ScoreTable

_DIFFERENCE_STEP = 0.15  # in Normal scores: wide enough to smooth over the knots


class TabulatedDistribution(stats.rv_continuous):
    """The moments are given, because quadrature knows them better than the table does."""

    def __init__(self, table: ScoreTable, mean: float, sd: float, **kwargs: Any) -> None:
        super().__init__(**{"a": table.lower, "b": table.upper, "name": "marginal"} | kwargs)
        self._table, self._mean, self._sd = table, mean, sd

    def _updated_ctor_param(self) -> dict[str, object]:
        """Extend the arguments with which SciPy copies a distribution when it freezes it."""
        own = {"table": self._table, "mean": self._mean, "sd": self._sd}
        return super()._updated_ctor_param() | own

    def _cdf(self, x: Array, *args: float) -> Array:
        return ndtr(self._table.to_scores(x))

    def _sf(self, x: Array, *args: float) -> Array:
        return ndtr(-self._table.to_scores(x))

    def _ppf(self, q: Array, *args: float) -> Array:
        return self._table.to_values(ndtri(q))

    def _isf(self, q: Array, *args: float) -> Array:
        return self._table.to_values(-ndtri(q))

    @np.errstate(all="ignore")
    def _pdf(self, x: Array, *args: float) -> Array:
        scores = self._table.to_scores(x)
        lower, upper = (self._table.to_values(scores + sign * _DIFFERENCE_STEP) for sign in (-1, 1))
        slope = 2 * _DIFFERENCE_STEP / (upper - lower)
        return np.nan_to_num(slope * np.exp(-(scores**2) / 2) / math.sqrt(math.tau), posinf=0)

    def _stats(self, *args: float, **kwargs: str) -> Any:
        return self._mean, self._sd**2, None, None
