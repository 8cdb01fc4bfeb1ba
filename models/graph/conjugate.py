"""Recognizes the parts of one parameter whose posterior is a Beta or a Gamma distribution.

In the sampler's coordinate u their log densities are, up to a constant,

    Beta(a, b):   a log q + b log(1 − q),  with q = sigmoid(u);
    Gamma(a, b):  a log λ − b λ,           with λ = exp(u).

A part is conjugate if its density fits one of these exactly, however the model was written.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from ...analytic.inputs.arrays import Array
from ...analytic.integration.forms import Indices

if TYPE_CHECKING:
    from ...analytic.posterior import Distribution

_FIT_POINTS = np.array([-9, -5, -2.1, -0.7, 0.3, 1.3, 3.1, 6])
_CHECK_POINTS = np.array([-25, -13, -1.2, 0.8, 10])
_CHECK_SCORES = np.linspace(-6, 6, 49)


@dataclass(frozen=True, eq=False)
class ConjugateParts:
    """Independent Beta or Gamma posteriors, with shape `a` and second shape or rate `b`."""

    is_beta: bool
    indices: Indices  # among the candidates
    a: Array
    b: Array
    log_constant: Array

    @cached_property
    def log_evidence(self) -> float:
        """The log integral of all the densities."""
        a, b = self.a, self.b
        integrals = special.betaln(a, b) if self.is_beta else special.gammaln(a) - a * np.log(b)
        return float(np.sum(self.log_constant + integrals))

    def compute_log_density(self, values: Array) -> Array:
        """Compute the unnormalized log density of u, from `values` of shape (points, parts)."""
        u = special.logit(values) if self.is_beta else np.log(values)
        first, second, _ = _compute_statistics(u, self.is_beta)
        return first @ self.a + second @ self.b + self.log_constant.sum()

    def compute_scores(self, values: Array) -> Array:
        """Compute Φ⁻¹(F(values)) from the nearer tail."""
        distribution = self.get_distribution()
        lower = distribution.cdf(values)
        return np.where(lower < 0.5, special.ndtri(lower), -special.ndtri(distribution.sf(values)))

    def get_distribution(self, index: int | slice = slice(None)) -> Distribution:
        """Get one distribution, or all of them as one that broadcasts."""
        from scipy import stats

        a, b = self.a[index], self.b[index]
        return stats.beta(a, b) if self.is_beta else stats.gamma(a, scale=1 / b)


@np.errstate(all="ignore")
def find_conjugate_parts(
    evaluate: Callable[[Array], tuple[Array, Array]], candidate_count: int
) -> list[ConjugateParts]:
    """Test all candidates at once.

    `evaluate` maps u, shape (points, candidates), to log densities and values of that shape.
    """
    found = []
    fixed = np.repeat(_FIT_POINTS[:, None], candidate_count, axis=1)
    log_density, values = evaluate(fixed)
    for is_beta in True, False:
        expected = special.expit(_FIT_POINTS) if is_beta else np.exp(_FIT_POINTS)
        is_match = np.isclose(values, expected[:, None], rtol=1e-12, atol=0).all(axis=0)
        if not is_match.any():
            continue
        # A second fit, around the posterior, recovers the digits that large counts cost the first.
        a, b, _ = _fit_statistics(fixed, log_density, is_beta)
        u = np.vstack([fixed, np.nan_to_num(np.log(a / b)).clip(-200, 200) + fixed / 3])
        a, b, constant = solution = _fit_statistics(u, evaluate(u)[0], is_beta)
        is_match &= (a > 1e-9) & (b > 1e-12)
        # The check covers the posterior itself, where a truncation or a mixture would show.
        center = np.log(a / b)
        width = np.sqrt(1 / a + is_beta / b).clip(max=3)
        far = np.repeat(_CHECK_POINTS[:, None], candidate_count, axis=1)
        u = np.vstack([fixed, far, center + _CHECK_SCORES[:, None] * width])
        terms = _compute_statistics(u, is_beta) * solution[:, None]
        error = np.abs(evaluate(np.nan_to_num(u))[0] - terms.sum(axis=0))
        is_match &= (error < 1e-10 * (1 + np.abs(terms).sum(axis=0))).all(axis=0)
        if len(indices := np.flatnonzero(is_match)):
            found.append(
                ConjugateParts(is_beta, indices, a[indices], b[indices], constant[indices])
            )
    return found


def _fit_statistics(u: Array, log_density: Array, is_beta: bool) -> Array:
    """Fit a, b and the constant of each candidate by least squares: shape (3, candidates)."""
    design = _compute_statistics(u, is_beta).T
    scale = np.abs(design).max(axis=1)
    return (np.matvec(np.linalg.pinv(design / scale[:, None]), log_density.T) / scale).T


def _compute_statistics(u: Array, is_beta: bool) -> Array:
    if is_beta:
        return np.array([special.log_expit(u), special.log_expit(-u), np.ones(u.shape)])
    return np.array([u, -np.exp(u), np.ones(u.shape)])
