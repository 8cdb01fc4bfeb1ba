"""The densities of the banana, the two modes and the logistic regression."""

import math
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from ...analytic.inputs.arrays import Array
from .density import (
    AnyArray,
    TargetDensity,
    compute_normal_log_pdf,
    compute_sigmoid,
    compute_softplus,
    convert_like,
)

if TYPE_CHECKING:
    from ...analytic.integration import ConditionallyGaussianModel


@dataclass(frozen=True, eq=False)
class NormalPriorDensity(TargetDensity):
    """The base of two-dimensional densities with independent priors N(0, prior_sd)."""

    prior_sd: float
    dim = 2

    def compute_log_prior(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        return xp.sum(compute_normal_log_pdf(u, self.prior_sd), axis=-1)

    def draw_prior(self, count: int, rng: np.random.Generator) -> Array:
        return rng.normal(0, self.prior_sd, (count, self.dim))


@dataclass(frozen=True, eq=False)
class BananaDensity(NormalPriorDensity):
    """One observation y ~ N(u₀ + u₁², noise_sd). Given u₁, the posterior of u₀ is Normal."""

    y: float
    noise_sd: float

    def compute_log_likelihood(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        return compute_normal_log_pdf(self.y - u[..., 0] - u[..., 1] ** 2, self.noise_sd)

    def compute_gradient(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        slope = (self.y - u[..., 0] - u[..., 1] ** 2) / self.noise_sd**2
        return xp.stack([slope, 2 * u[..., 1] * slope], axis=-1) - u / self.prior_sd**2

    def compute_latent(self, u: Array) -> Array:
        """Return the Gaussian part of u."""
        return u[..., :1]

    def build_integrand(self, names: tuple[str, ...]) -> ConditionallyGaussianModel:
        """Describe the model to `integrate`, with u₁ as the hyperparameter."""
        from scipy import sparse

        from ...analytic import integration

        def evaluate_terms(nodes: Array) -> integration.NodeTerms:
            constant = compute_normal_log_pdf(0, self.prior_sd)
            constant += compute_normal_log_pdf(0, self.noise_sd)
            log_density = constant + compute_normal_log_pdf(nodes[:, 0], self.prior_sd)
            coefficients = np.column_stack([np.ones(len(nodes)), nodes**2 - self.y])
            return integration.NodeTerms(coefficients, log_density, nodes)

        # The two terms are u₀ and u₁² − y. The rows are the observation and the prior of u₀.
        rows, terms = np.array([[1, 1], [1, 0]]) / [[self.noise_sd], [self.prior_sd]], np.arange(2)
        return integration.ConditionallyGaussianModel(
            evaluate_terms,
            integration.QuadraticForm(sparse.csr_array(rows.T @ rows), terms, terms, 1),
            integration.AffineMap(sparse.csr_array([[1.0]]), terms[:1], terms[:1]),
            lambda count, rng: self.draw_prior(count, rng)[:, 1:],
            names,
            np.array([[-np.inf, np.inf]]),
        )


@dataclass(frozen=True, eq=False)
class TwoModeDensity(NormalPriorDensity):
    """Observations y ~ N(±u₀, 1), with + in the fraction `weight` of cases, and 0 ~ N(u₁, 1)."""

    y: float
    weight: float

    def compute_log_likelihood(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        positive = math.log(self.weight) + compute_normal_log_pdf(self.y - u[..., 0], 1)
        negative = math.log(1 - self.weight) + compute_normal_log_pdf(self.y + u[..., 0], 1)
        return xp.logaddexp(positive, negative) + compute_normal_log_pdf(u[..., 1], 1)

    def compute_gradient(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        expected_sign = xp.tanh(self.y * u[..., 0] + math.log(self.weight / (1 - self.weight)) / 2)
        centre = xp.stack([self.y * expected_sign, xp.zeros_like(expected_sign)], axis=-1)
        return centre - u - u / self.prior_sd**2


@dataclass(frozen=True, eq=False)
class LogisticDensity(NormalPriorDensity):
    """y ~ Bernoulli(sigmoid(u₀ + u₁ x))."""

    x: Array
    y: Array

    def compute_log_likelihood(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        return -xp.sum(compute_softplus(xp, -self._compute_margins(xp, u)), axis=-1)

    def compute_gradient(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        slopes = compute_sigmoid(xp, -self._compute_margins(xp, u))
        return slopes @ convert_like(xp, self._signed_design.T, u) - u / self.prior_sd**2

    def compute_latent(self, u: Array) -> Array:
        """Return the Gaussian part of u, which is empty."""
        return u[..., :0]

    def build_integrand(self, names: tuple[str, ...]) -> ConditionallyGaussianModel:
        """Describe the model to `integrate`, with both coordinates as hyperparameters."""
        from ...analytic import integration

        def evaluate_terms(nodes: Array) -> integration.NodeTerms:
            return integration.NodeTerms(nodes[:, :0], self.compute_log_joint(np, nodes), nodes)

        return integration.ConditionallyGaussianModel(
            evaluate_terms,
            integration.QuadraticForm.create_empty(),
            integration.AffineMap.create_empty(),
            self.draw_prior,
            names,
            np.tile([-np.inf, np.inf], (self.dim, 1)),
        )

    @property
    def _signed_design(self) -> Array:
        return np.array([np.ones(len(self.x)), self.x]) * (2 * self.y - 1)

    def _compute_margins(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        return u @ convert_like(xp, self._signed_design, u)
