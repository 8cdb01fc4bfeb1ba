"""The range of log ρ that holds the posterior, and polynomial interpolation over it."""

import math
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations, product

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from ..inputs.arrays import Array
from .large_factors import Elimination, LargeFactors

HALF_WIDTH_IN_SDS = 7
_MAX_SD = 0.15  # of a log ratio: a wider posterior needs more grid points than it saves
_MAX_ITERATION_COUNT = 15
_DIFFERENCE_STEP = 0.01


@dataclass(frozen=True, eq=False)
class ChebyshevGrid:
    """A tensor grid of `counts` Chebyshev points on the box `center` ± `half_width`."""

    center: Array
    half_width: Array
    counts: tuple[int, ...]

    @classmethod
    def create(cls, center: Array, half_width: Array, relative_error: float) -> ChebyshevGrid:
        """Choose the counts for a function of log ρ, whose singularities have Im = ±π/2."""
        rates = np.arcsinh(math.pi / 2 / half_width)  # the log of the Bernstein ellipse's size
        counts = np.ceil(-math.log(relative_error) / rates).clip(2).astype(int)
        return cls(center, half_width, tuple(counts.tolist()))

    @property
    def points(self) -> Array:
        """The grid, of shape (points, factors)."""
        return self.center + self.half_width * np.array([*product(*map(chebpts1, self.counts))])

    def compute_weights(self, log_ratios: Array) -> Array:
        """Compute each point's weight in the interpolant at `log_ratios`: shape (nodes, points)."""
        scaled = (log_ratios - self.center) / self.half_width
        by_axis = (
            chebvander(x, len(inverse) - 1) @ inverse
            for x, inverse in zip(scaled.T, self._inverses, strict=True)
        )
        return reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), by_axis)

    @cached_property
    def _inverses(self) -> list[np.ndarray]:
        return [np.linalg.inv(chebvander(chebpts1(count), count - 1)) for count in self.counts]


def locate_ratios(
    factors: LargeFactors, row_count: int, sigma: float | None
) -> tuple[Array, Array, float] | None:
    """Find the maximum-likelihood log ρ by Newton's method, with the border as fixed effects.

    Returns
    -------
    tuple or None
        log ρ, its standard errors, and σ. None if the data do not determine every ρ closely.
    """
    data_gram = factors.border_gram[np.ix_(factors.data_terms, factors.data_terms)]
    y = factors.constant_term.item()
    x = np.delete(np.arange(len(data_gram)), y)

    def evaluate(log_ratios: Array) -> tuple[float, float]:
        elimination = Elimination(factors, log_ratios)
        gram = data_gram - elimination.correction
        if not np.isfinite(gram).all():
            return math.nan, math.nan
        rss = gram[y, y] - gram[y, x] @ np.linalg.lstsq(gram[np.ix_(x, x)], gram[x, y], 1e-10)[0]
        deviance = rss / sigma**2 if sigma else row_count * np.log(rss)
        return (elimination.log_determinant + deviance) / 2, sigma or np.sqrt(rss / row_count)

    # Start where each level's own rows and its prior are about equally informative.
    diagonal = np.append(factors.diagonal, factors.remainder.diagonal())
    level_weights = np.bincount(factors.factor_index, diagonal) / np.bincount(factors.factor_index)
    point = 0.5 - np.log(level_weights) / 2
    steps = _DIFFERENCE_STEP * np.eye(len(point))
    for _ in range(_MAX_ITERATION_COUNT):
        loss, noise_sd = evaluate(point)
        above, below = ([evaluate(point + sign * h)[0] - loss for h in steps] for sign in (1, -1))
        hessian = np.diag(np.add(above, below))
        for i, j in combinations(range(len(point)), 2):
            mixed = evaluate(point + steps[i] + steps[j])[0] - loss - above[i] - above[j]
            hessian[i, j] = hessian[j, i] = mixed
        if not np.isfinite(hessian).all():
            return None
        curvatures, axes = np.linalg.eigh(hessian / _DIFFERENCE_STEP**2)
        covariance = axes / np.abs(curvatures).clip(1e-6) @ axes.T
        step = covariance @ np.subtract(below, above) / (2 * _DIFFERENCE_STEP)
        point, sds = point + step / max(np.abs(step).max(), 1), np.sqrt(covariance.diagonal())
        # The error after a Newton step is of the order of the step's square.
        if curvatures.min() > 0 and (4 * step**2 < sds).all():
            return (point, sds, float(noise_sd)) if sds.max() <= _MAX_SD else None
    return None
