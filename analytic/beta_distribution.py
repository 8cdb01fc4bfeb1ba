"""SciPy's Beta distribution, with quantiles that stay accurate for very large counts.

At a + b = 1e15, SciPy's quantiles are wrong by up to 0.4 sds, and beyond 1e17 they can be NaN.
Once a and b both exceed 1e8, the Cornish-Fisher expansion x = mean + sd (z + skewness (z² − 1)/6)
is used in both directions. Its error is about z³/min(a, b) sds.
"""

from collections.abc import Callable

import numpy as np
from scipy import stats
from scipy.special import ndtr, ndtri

from .inputs.arrays import Array

_MIN_ASYMPTOTIC_SHAPE = 1e8

type _BetaFunction = Callable[[Array, Array, Array], Array]


def _compute_moments(a: Array, b: Array) -> tuple[Array, Array, Array]:
    total = a + b
    sd = np.sqrt(a * b / (total + 1)) / total
    return a / total, sd, 2 * (b - a) / (total * (total + 2) * sd)


def _convert_from_score(z: Array, a: Array, b: Array) -> Array:
    mean, sd, skewness = _compute_moments(a, b)
    return mean + sd * (z + skewness * (z**2 - 1) / 6)


def _convert_to_score(x: Array, a: Array, b: Array) -> Array:
    mean, sd, skewness = _compute_moments(a, b)
    z = np.clip((x - mean) / sd, -50, 50)  # the expansion is monotonic only near the mean
    return z - skewness * (z**2 - 1) / 6


def _dispatch(exact: _BetaFunction, asymptotic: _BetaFunction, *arguments: Array) -> Array:
    x, a, b = np.broadcast_arrays(*arguments)
    is_large = np.minimum(a, b) > _MIN_ASYMPTOTIC_SHAPE
    result = np.empty(x.shape)
    for function, rows in (exact, ~is_large), (asymptotic, is_large):
        result[rows] = function(x[rows], a[rows], b[rows])
    return result


class _Beta(type(stats.beta)):
    def _cdf(self, x: Array, a: Array, b: Array) -> Array:
        return _dispatch(super()._cdf, lambda *args: ndtr(_convert_to_score(*args)), x, a, b)

    def _sf(self, x: Array, a: Array, b: Array) -> Array:
        return _dispatch(super()._sf, lambda *args: ndtr(-_convert_to_score(*args)), x, a, b)

    def _ppf(self, q: Array, a: Array, b: Array) -> Array:
        return _dispatch(super()._ppf, lambda q, *ab: _convert_from_score(ndtri(q), *ab), q, a, b)

    def _isf(self, q: Array, a: Array, b: Array) -> Array:  # pyright: ignore[reportIncompatibleMethodOverride]
        return _dispatch(super()._isf, lambda q, *ab: _convert_from_score(-ndtri(q), *ab), q, a, b)


beta = _Beta(a=0.0, b=1.0, name="beta")
