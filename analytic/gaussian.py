"""The conjugate posterior of the Normal mean and of the regression.

Given σ, β ~ N(β̄, σ² M⁻¹). An unknown σ has σ² ~ scaled-inverse-χ²(ν, s²), which makes β a
multivariate t with ν degrees of freedom and scale matrix s² M⁻¹.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .bases.design_matrix import Design
from .inputs.arrays import Array
from .inputs.observations import Rows
from .layout import Variable
from .model import Model
from .noise import NoisePosterior
from .numerics.gaussian_prior import compute_log_sigma_integral
from .numerics.lapack import lapack
from .numerics.predictive_moments import evaluate_mean, evaluate_moments
from .numerics.solver import AnySolution
from .posterior import Distribution, Estimate, Posterior, compute_normal_scores
from .protocols import Residuals
from .row_source import get_x


@dataclass(frozen=True, repr=False, eq=False)
class GaussianPosterior[M: Model](Posterior):
    """The posterior of P coefficients, and of σ if it is unknown.

    A sampler's coordinates are the coefficients, then log σ if σ is unknown.

    Attributes
    ----------
    model : Model
    design : Design
    solution : Solution or DualSolution
    log_jacobian : float
        −Σ log y in a model of log y, and otherwise 0.
    """

    model: M  # pyright: ignore[reportIncompatibleVariableOverride]
    design: Design
    solution: AnySolution
    log_jacobian: float = 0.0

    @property
    def n(self) -> int:  # pyright: ignore[reportIncompatibleVariableOverride]
        """The number of rows of positive weight."""
        return self.solution.statistics.n

    @property
    def names(self) -> tuple[str, ...]:
        """The coefficients' names."""
        return self.design.names

    @property
    def unit_variance(self) -> Array:
        """The diagonal of M⁻¹: each coefficient's variance given σ, divided by σ²."""
        return self.solution.unit_variance

    @cached_property
    def noise(self) -> NoisePosterior:
        """The posterior of σ, known or not."""
        return NoisePosterior(self.solution.noise_scale, self.solution.noise_dof)

    @property
    def location(self) -> Array:
        """β̄, of shape (P,): the median and the mode, and the mean if that exists."""
        location = self.solution.beta.hi.copy()
        location[0] += self.solution.statistics.offset
        location[0] += self.solution.beta[0].lo
        return location

    @property
    def mean(self) -> Array:
        """The coefficients' means, or NaN if ν ≤ 1."""
        return self._conform_result(self.noise.compute_mean(self.location))

    @property
    def sd(self) -> Array:
        """The coefficients' sds: infinite if ν ≤ 2, and NaN if ν ≤ 1."""
        return self._conform_result(self.noise.compute_sd(self._unit_sd))

    @property
    def cov(self) -> Array:
        """The coefficients' covariance matrix."""
        factor = self.solution.inverse_factor.hi
        if self.noise.dof <= 2:
            variances = self.noise.compute_sd(self._unit_sd)
            return self._conform_result(np.where(np.eye(len(factor)), variances, math.nan))
        return self._conform_result(factor @ factor.T * self.noise.compute_sd(np.ones(1)) ** 2)

    def interval(self, prob: float = 0.95) -> tuple[Array, Array]:
        """Compute each coefficient's equal-tailed interval (lower, upper) of probability `prob`."""
        lower, upper = self.noise.compute_interval(self.location, self._unit_sd, prob)
        return self._conform_result(lower), self._conform_result(upper)

    @property
    def sigma(self) -> Distribution | None:
        """The posterior of an unknown σ (not σ²), as a SciPy distribution; None if σ is known."""
        return None if self.noise.known else self.noise.sigma_distribution

    def marginal(self, name: str | None = None) -> Distribution:
        j = 0 if name is None and len(self.names) == 1 else self._find_index(str(name))
        if j == len(self.names):
            return self.noise.sigma_distribution
        return self.noise.distribution(self.location[j], self._unit_sd[j])

    def estimates(self, prob: float = 0.95) -> list[Estimate]:
        columns = [np.atleast_1d(part) for part in (self.mean, self.sd, *self.interval(prob))]
        rows = list(map(Estimate, self.names, *(column.tolist() for column in columns)))
        return rows if self.noise.known else [*rows, self.noise.estimate_sigma(prob)]

    @property
    def log_evidence(self) -> float:
        return self.solution.log_evidence + self.log_jacobian

    @property
    def effective_parameters(self) -> float:
        """The trace of the hat matrix: P − Σ λ_j (M⁻¹)_jj."""
        return float(self.design.size - self.design.penalty @ self.unit_variance)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GaussianPosterior) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def _identity(self) -> tuple[object, ...]:
        statistics = self.solution.statistics
        return self.model, self.names, self.n, statistics.offset, statistics.to_bytes()

    def _conform_result(self, values: Array) -> Array:
        return values

    @property
    def _unit_sd(self) -> Array:
        return np.sqrt(self.unit_variance)

    def _get_sigma_variables(self) -> list[Variable]:
        return [] if self.noise.known else [Variable("sigma")]

    # The protocols for priors, residuals and replicates.

    @property
    def _prior_sds(self) -> Array:
        return self.design.prior_sd * (1 if self.noise.known else self.noise.scale)

    def get_prior_marginal(self, name: str) -> Distribution | None:
        """Return a coefficient's prior, at the estimate of σ, or None if it is flat."""
        if name not in self.names or self.design.flat[j := self.names.index(name)]:
            return None
        return NoisePosterior(1).distribution(self.design.prior_mean[j], self._prior_sds[j])

    @property
    def known_sigma(self) -> float | None:
        """σ if it was given, and otherwise None."""
        return self.noise.scale if self.noise.known else None

    @property
    def residual_dof(self) -> float:
        """N − effective parameters + the dof of a proper prior on σ; infinite if σ is known."""
        if self.noise.known:
            return math.inf
        prior = self.design.prior
        prior_dof = prior.noise_dof if prior.noise_sum_of_squares else 0
        return self.n - self.effective_parameters + prior_dof

    def compute_residuals(self, rows: Rows) -> Residuals:
        """Compute the studentized residuals of fitted rows."""
        fitted, variance = evaluate_moments(self.design, self.solution, get_x(rows))
        fitted += self.solution.statistics.offset
        complement = 1 - rows.precisions * variance
        with np.errstate(all="ignore"):
            scores = (rows.y - fitted) * np.sqrt(rows.precisions / complement) / self.noise.scale
        return Residuals(scores, complement, fitted)

    def compute_pearson_residuals(self, rows: Rows) -> Array:
        """Compute √w (y − ŷ)/σ, of shape (N,)."""
        fitted = evaluate_mean(self.design, self.location, get_x(rows))
        return (rows.y - fitted) * np.sqrt(rows.precisions) / self.noise.scale

    def simulate_replicates(self, rows: Rows, points: Array, rng: np.random.Generator) -> Array:
        """Simulate y of shape (M, N) at `rows`, from `points` of shape (M, parameters)."""
        sigma = self.noise.scale if self.noise.known else points[:, -1:]
        noise = rng.standard_normal((len(points), len(rows))) / np.sqrt(rows.precisions)
        curves = self.design.multiply_matrix(get_x(rows), points[:, : self.design.size].T).T
        return curves + sigma * noise

    # The joint distribution.

    @cached_property
    def _precision_factor(self) -> Array:
        """U, with UᵀU = M."""
        return lapack.dtrtri(self.solution.inverse_factor.hi)[0]

    def _append_sigma(self, coefficients: Array, sigma: ArrayLike) -> Array:
        if self.noise.known:
            return coefficients
        return np.concatenate([coefficients, np.asarray(sigma)[..., None]], axis=-1)

    def _whiten(self, points: Array) -> tuple[Array, Array]:
        """Return z = U(β − β̄)/σ, which is standard Normal for any σ, and σ."""
        sigma = np.asarray(self.noise.scale if self.noise.known else points[..., -1])
        deviation = points[..., : len(self.names)] - self.location
        return deviation @ self._precision_factor.T / sigma[..., None], sigma

    def _random_points(self, n: int, rng: np.random.Generator) -> Array:
        sigma = self.noise.draw_sigma(n, rng)
        deviation = self.solution.draw_deviations(n, rng)
        return self._append_sigma(self.location + sigma[:, None] * deviation, sigma)

    def log_pdf(self, points: Array) -> Array:
        z, sigma = self._whiten(points)
        log_pdf = np.log(self._precision_factor.diagonal()).sum() - (z**2).sum(axis=-1) / 2
        log_pdf -= len(self.names) * np.log(math.sqrt(math.tau) * sigma)
        if self.noise.known:
            return log_pdf
        dof, ratio = self.noise.dof, self.noise.scale / sigma
        log_pdf_of_sigma = dof * (np.log(ratio) - ratio**2 / 2) - np.log(sigma)
        return log_pdf + log_pdf_of_sigma - compute_log_sigma_integral(dof, dof)

    def marginal_scores(self, points: Array) -> Array:
        t = (points[..., : len(self.names)] - self.location) / (self.noise.scale * self._unit_sd)
        scores = self.noise.compute_scores(t)
        if self.noise.known:
            return scores
        return self._append_sigma(scores, self._compute_sigma_scores(points[..., -1]))

    def joint_scores(self, points: Array) -> Array:
        z, sigma = self._whiten(points)
        return z if self.noise.known else self._append_sigma(z, self._compute_sigma_scores(sigma))

    def _compute_sigma_scores(self, sigma: Array) -> Array:
        return compute_normal_scores(self.noise.sigma_distribution, sigma)

    @property
    def initial_point(self) -> Array:
        return self._append_sigma(self.location, math.log(self.noise.scale))

    def constrain(self, u: Array) -> Array:
        u = np.asarray(u, dtype=np.float64)
        return u if self.noise.known else self._append_sigma(u[..., :-1], np.exp(u[..., -1]))

    def log_density(self, u: Array) -> Array:
        log_jacobian = 0 if self.noise.known else np.asarray(u)[..., -1]
        return self.log_pdf(self.constrain(u)) + log_jacobian

    def gradient(self, u: Array) -> Array:
        z, sigma = self._whiten(self.constrain(u))
        by_beta = -(z @ self._precision_factor) / sigma[..., None]
        if self.noise.known:
            return by_beta
        from_prior = self.noise.dof * ((self.noise.scale / sigma) ** 2 - 1)
        return self._append_sigma(by_beta, (z**2).sum(axis=-1) - len(self.names) + from_prior)
