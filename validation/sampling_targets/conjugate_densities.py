"""The densities of the conjugate targets that `LinearGaussianDensity` does not cover."""

import math
from dataclasses import dataclass
from types import ModuleType

import numpy as np
from scipy.special import betaln, gammaln

from ...analytic.inputs.arrays import Array
from .density import (
    AnyArray,
    TargetDensity,
    compute_normal_log_pdf,
    compute_sigmoid,
    compute_softplus,
    convert_like,
)


@dataclass(frozen=True)
class BetaBernoulliDensity(TargetDensity):
    """q ~ Beta(a, b), and each flip ~ Bernoulli(q). The coordinate is logit q."""

    a: float
    b: float
    head_count: int
    tail_count: int
    dim = 1

    def compute_log_prior(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        return _compute_log_powers(xp, u[..., 0], self.a, self.b) - float(betaln(self.a, self.b))

    def compute_log_likelihood(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        return _compute_log_powers(xp, u[..., 0], self.head_count, self.tail_count)

    def compute_gradient(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        a, b = self.a + self.head_count, self.b + self.tail_count
        return a * compute_sigmoid(xp, -u) - b * compute_sigmoid(xp, u)

    def draw_prior(self, count: int, rng: np.random.Generator) -> Array:
        return np.log(rng.gamma(self.a, size=(count, 1)) / rng.gamma(self.b, size=(count, 1)))


def _compute_log_powers(xp: ModuleType, logit: AnyArray, a: float, b: float) -> AnyArray:
    """Return log(qᵃ (1 − q)ᵇ)."""
    return a * logit - (a + b) * compute_softplus(xp, logit)


@dataclass(frozen=True, eq=False)
class GammaPoissonDensity(TargetDensity):
    """rate ~ Gamma(a, b), and each count ~ Poisson(rate). The coordinate is log rate."""

    a: float
    b: float
    counts: np.ndarray
    dim = 1

    def compute_log_prior(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        constant = self.a * math.log(self.b) - math.lgamma(self.a)
        return self.a * u[..., 0] - self.b * xp.exp(u[..., 0]) + constant

    def compute_log_likelihood(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        total, log_factorials = float(self.counts.sum()), float(gammaln(self.counts + 1).sum())
        return total * u[..., 0] - len(self.counts) * xp.exp(u[..., 0]) - log_factorials

    def compute_gradient(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        return self.a + float(self.counts.sum()) - (self.b + len(self.counts)) * xp.exp(u)

    def draw_prior(self, count: int, rng: np.random.Generator) -> Array:
        return np.log(rng.gamma(self.a, 1 / self.b, (count, 1)))


@dataclass(frozen=True, eq=False)
class BidiagonalRegressionDensity(TargetDensity):
    """y_j ~ N(v_j − ρ v_(j−1), 1) with v = β/scales, and each v_j ~ N(0, prior_sd).

    The posterior of v is close to an AR(1) series, and a gradient costs O(dim).
    """

    scales: Array
    rho: float
    prior_sd: float
    y: Array

    @property
    def dim(self) -> int:  # pyright: ignore[reportIncompatibleVariableOverride]
        """The number of coefficients."""
        return len(self.scales)

    def build_design(self) -> Array:
        """Return the same regression's dense design matrix."""
        return (np.eye(self.dim) - self.rho * np.eye(self.dim, k=-1)) / self.scales

    def compute_log_prior(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        log_pdf = compute_normal_log_pdf(u / convert_like(xp, self.scales, u), self.prior_sd)
        return xp.sum(log_pdf, axis=-1) - float(np.log(self.scales).sum())

    def compute_log_likelihood(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        return xp.sum(compute_normal_log_pdf(self._compute_residuals(xp, u), 1), axis=-1)

    def compute_gradient(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        residuals, scales = self._compute_residuals(xp, u), convert_like(xp, self.scales, u)
        following = xp.concat([residuals[..., 1:], xp.zeros_like(u[..., :1])], axis=-1)
        return (residuals - self.rho * following - u / scales / self.prior_sd**2) / scales

    def draw_prior(self, count: int, rng: np.random.Generator) -> Array:
        return self.prior_sd * self.scales * rng.standard_normal((count, self.dim))

    def _compute_residuals(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        v = u / convert_like(xp, self.scales, u)
        preceding = xp.concat([xp.zeros_like(v[..., :1]), v[..., :-1]], axis=-1)
        return convert_like(xp, self.y, u) - v + self.rho * preceding
