"""The solution of the normal equations, its evidence, and an estimate of its rounding error."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..inputs.arrays import Array
from .double_double import EPS, DoubleDouble
from .gaussian_prior import GaussianPrior, compute_log_sigma_integral
from .retained_rows import RetainedRows
from .sufficient_statistics import SufficientStatistics

RELATIVE_TOLERANCE = 1e-6  # of each posterior sd, for that sd and for its mean
Y_TOLERANCE = 1e-12  # errors that this relative perturbation of y could cause are also allowed


class SolutionBase(ABC):
    """What follows from the minimum of the ridge objective, however it was found."""

    prior: GaussianPrior
    beta: DoubleDouble
    penalized_rss: float

    if TYPE_CHECKING:  # a field of each subclass

        @property
        def statistics(self) -> SufficientStatistics | RetainedRows: ...

    @property
    @abstractmethod
    def log_determinant(self) -> float:
        """log det M."""

    @property
    @abstractmethod
    def rss(self) -> float:
        """Σ w (y − offset − Aβ)²."""

    @abstractmethod
    def draw_deviations(self, count: int, rng: np.random.Generator) -> Array:
        """Draw from N(0, M⁻¹): shape (count, P)."""

    @cached_property
    def noise_dof(self) -> float:
        """ν = ν₀ + N − (flat coefficients), or infinity if σ is known."""
        if self.prior.sigma is not None:
            return math.inf
        return self.prior.noise_dof + self.statistics.n - self.prior.flat_count

    @property
    def noise_scale(self) -> float:
        """s, where ν s² = ν₀ s₀² + S, or σ if it is known."""
        if self.prior.sigma is not None:
            return self.prior.sigma
        return math.sqrt((self.prior.noise_sum_of_squares + self.penalized_rss) / self.noise_dof)

    @property
    def log_evidence(self) -> float:
        """log p(y). An improper prior's normalizing constant counts as 1.

        With F flat coefficients and τ_j in units of σ,

            p(y | σ) = (2πσ²)^(−(N − F)/2) Π √w Π τ_j⁻¹ |M|^(−1/2) exp(−S/2σ²).
        """
        prior, scale = self.prior, self.noise_scale
        residual_dof = self.statistics.n - prior.flat_count
        total = (self.statistics.log_weight - residual_dof * math.log(math.tau)) / 2
        total += np.log(prior.penalty[~prior.flat]).sum() / 2
        total -= self.log_determinant / 2
        if prior.sigma is not None:
            return float(total - residual_dof * math.log(scale) - self.penalized_rss / scale**2 / 2)
        if prior.noise_sum_of_squares:
            total -= compute_log_sigma_integral(prior.noise_dof, prior.noise_sum_of_squares)
        return float(total + compute_log_sigma_integral(self.noise_dof, self.noise_dof * scale**2))

    @property
    def y_perturbation(self) -> float:
        """The length of a perturbation of y whose effects count as no error."""
        statistics, is_centered = self.statistics, self.prior.absorbs_offset
        squares = statistics.total_sum_of_squares if is_centered else statistics.y_squares
        return Y_TOLERANCE * math.sqrt(abs(squares))


@dataclass(frozen=True, eq=False)
class Solution(SolutionBase):
    """The minimum of the ridge objective |y − Aβ|² + Σ penalty_j (β_j − mean_j)².

    With M = AᵀWA + diag(penalty), the posterior given σ is N(beta, σ²M⁻¹).

    Parameters
    ----------
    prior : GaussianPrior
    statistics : SufficientStatistics
    beta : DoubleDouble of shape (P,)
        The minimizer, for y − `statistics.offset`.
    inverse_factor : DoubleDouble of shape (P, P)
        Upper triangular R, with RRᵀ = M⁻¹.
    penalized_rss : float
        S, the objective at its minimum.
    solver_error : ndarray of shape (P + 1,)
        As `statistics.sum_error`, but for the sums about the prior mean.
    """

    prior: GaussianPrior
    statistics: SufficientStatistics  # pyright: ignore[reportIncompatibleMethodOverride]
    beta: DoubleDouble
    inverse_factor: DoubleDouble
    penalized_rss: float
    solver_error: Array

    @cached_property
    def unit_variance(self) -> Array:
        """The diagonal of M⁻¹."""
        return np.einsum("ij,ij->i", self.inverse_factor.hi, self.inverse_factor.hi)

    @property
    def log_determinant(self) -> float:
        return -2 * float(np.log(self.inverse_factor.hi.diagonal()).sum())

    @property
    def rss(self) -> float:
        return self.statistics.compute_rss(self.beta)[0]

    def draw_deviations(self, count: int, rng: np.random.Generator) -> Array:
        return rng.standard_normal((count, self.prior.size)) @ self.inverse_factor.hi.T

    # Every error below is a fraction of the tolerance: at most 1 is acceptable.

    @property
    def error(self) -> float:
        """The estimated error of the means and sds."""
        return self._errors[0]

    @property
    def strict_error(self) -> float:
        """The larger of `error` and the error of `penalized_rss`, on which the evidence depends."""
        return max(self._errors)

    @property
    def accumulation_error(self) -> float:
        """The part of `strict_error` that comes from the statistics and not from the solver."""
        return max(self._propagate_errors(self.statistics))

    @cached_property
    def evaluation_error(self) -> float:
        """The error that evaluating a prediction in float64 would add."""
        squares = self.statistics.sums.hi.diagonal()
        column_error = (EPS * (4 + self.statistics.rounding_counts)) ** 2 * squares
        rounded = replace(self.statistics, sum_error=0 * squares, column_error=column_error)
        return self._propagate_errors(rounded)[0]

    @cached_property
    def _errors(self) -> tuple[float, float]:
        return self._propagate_errors(self.statistics, self.solver_error)

    def _propagate_errors(
        self, statistics: SufficientStatistics, solver_error: Array | None = None
    ) -> tuple[float, float]:
        """First-order perturbation theory. Errors in different columns add in quadrature."""
        sigma, is_sigma_known = self.noise_scale, self.prior.sigma is not None
        rss = self.penalized_rss
        if not sigma > 0:
            return math.inf, math.inf
        v_squared = np.concatenate([self.beta.hi, [1.0]]) ** 2
        sum_error, from_solver = statistics.sum_error, 0.0
        if solver_error is not None:
            shift = (self.beta.hi - self.prior.mean) + self.beta.lo
            sum_error = sum_error + solver_error
            from_solver = solver_error[:-1] @ shift**2 + solver_error[-1]
        # The errors in the sums, and in the columns, as amplified by M⁻¹.
        from_sums = math.sqrt(sum_error[:-1] @ self.unit_variance)
        from_columns = math.sqrt(statistics.column_error[:-1] @ self.unit_variance)
        sd_error = from_sums**2 + 2 * from_columns
        mean_error = (
            from_sums * math.sqrt(statistics.sum_error @ v_squared + from_solver)
            + math.sqrt(statistics.column_error @ v_squared)
            + from_columns * statistics.alignment * math.sqrt(rss)
        ) / sigma
        squares = (
            rss + (statistics.n + 1) * sigma**2 if is_sigma_known else self.noise_dof * sigma**2
        )
        rss_error = (statistics.estimate_rss_error(v_squared, rss) + from_solver) / squares / 2

        floor = self.y_perturbation
        error = max(
            sd_error / RELATIVE_TOLERANCE, mean_error / (RELATIVE_TOLERANCE + floor / sigma)
        )
        if not is_sigma_known:
            error = max(error, rss_error / (RELATIVE_TOLERANCE + floor / math.sqrt(squares)))
        if not math.isfinite(error):
            return math.inf, math.inf
        return error, rss_error / RELATIVE_TOLERANCE
