"""The posterior of σ as a SciPy distribution.

SciPy's `gengamma` has the same density, but gives numbers for moments that do not exist.
"""

import numpy as np
from scipy import special, stats

from .inputs.arrays import Array
from .numerics.sigma_moments import compute_unit_sigma_moments


class ScaledInverseChi(stats.rv_continuous):
    """scale × √(dof/χ²_dof)."""

    def _logpdf(self, x: Array, *shapes: Array) -> Array:
        half = shapes[0] / 2
        return stats.gamma.logpdf(half / x**2, half) + np.log(2 * half) - 3 * np.log(x)

    def _pdf(self, x: Array, *shapes: Array) -> Array:
        return np.exp(self._logpdf(x, *shapes))

    def _cdf(self, x: Array, *shapes: Array) -> Array:
        return special.chdtrc(shapes[0], _to_chi_square(x, shapes[0]))

    def _sf(self, x: Array, *shapes: Array) -> Array:
        return special.chdtr(shapes[0], _to_chi_square(x, shapes[0]))

    def _ppf(self, q: Array, *shapes: Array) -> Array:
        return np.sqrt(shapes[0] / stats.chi2.isf(q, shapes[0]))

    def _isf(self, q: Array, *shapes: Array) -> Array:
        return np.sqrt(shapes[0] / stats.chi2.ppf(q, shapes[0]))

    def _stats(self, *shapes: Array, **kwargs: object) -> tuple[Array | None, ...]:  # pyright: ignore[reportIncompatibleMethodOverride]
        return *np.vectorize(compute_unit_sigma_moments)(shapes[0]), None, None

    def _munp(self, n: Array, *shapes: Array) -> Array:
        half = shapes[0] / 2
        return np.where(shapes[0] > n, half ** (n / 2) * special.poch(half, -n / 2), np.inf)


@np.errstate(over="ignore", divide="ignore")  # far in a tail, 0 and infinity are the right limits
def _to_chi_square(x: Array, dof: Array) -> Array:
    return dof / x**2


scaled_inverse_chi = ScaledInverseChi(a=0, name="scaled_inverse_chi", shapes="dof")
