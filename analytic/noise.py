"""The conjugate prior on the noise sd σ, and its posterior."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammainccinv, gammaincinv, ndtri, poch, stdtr, stdtrit

from .errors import InputError
from .frozen_config import FrozenConfig
from .inputs.arrays import Array
from .inputs.scalars import validate_finite, validate_positive
from .numerics.gaussian_prior import compute_log_sigma_integral
from .numerics.sigma_moments import compute_unit_sigma_moments
from .posterior import Distribution, Estimate, compute_tail_probabilities

_MIN_EXPANSION_DOF = 50


@dataclass(frozen=True, repr=False)
class UnknownSigma(FrozenConfig):
    """σ² ~ scaled-inverse-χ²(dof, scale²): as if `dof` earlier residuals had the rms `scale`.

    The default is p(σ) ∝ 1/σ. Under any `UnknownSigma`, prior sds are multiples of σ.

    Parameters
    ----------
    dof : float, default 0
        At least −1, which is the flat prior.
    scale : float, default 0
        In the units of y. With 0 the prior is improper.

    Raises
    ------
    InputError
        If `dof` is below −1, or there is a `scale` and `dof` is not positive.
    """

    dof: float = 0
    scale: float = 0

    def __post_init__(self) -> None:
        self._store(
            dof=validate_finite("dof", self.dof), scale=validate_finite("scale", self.scale)
        )
        if self.dof < -1:
            raise InputError(f"dof must be at least -1 (the flat prior), got {self.dof:g}")
        if self.scale and validate_positive("scale", self.scale) and self.dof <= 0:
            raise InputError(f"a scale needs a positive dof, got dof = {self.dof:g}")

    @classmethod
    def flat(cls) -> Self:
        """Create the prior p(σ) ∝ 1."""
        return cls(dof=-1)

    @property
    def sum_of_squares(self) -> float:
        """ν₀s₀², the prior's contribution to the sum of squares."""
        return max(self.dof, 0) * self.scale**2

    def log_pdf(self, value: Array) -> Array:
        """Evaluate the log density of σ. An improper prior has the normalizing constant 1."""
        log_kernel = -(self.dof + 1) * np.log(value)
        if not self.scale:
            return log_kernel
        log_constant = compute_log_sigma_integral(self.dof, self.sum_of_squares)
        return log_kernel - self.sum_of_squares / (2 * value**2) - log_constant

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        """Draw `size` values of σ, which are NaN if the prior is improper."""
        if not self.scale:
            return np.full(size, math.nan)
        return NoisePosterior(self.scale, self.dof).draw_sigma(size, rng)

    def describe(self) -> str:
        """Format the prior as one line."""
        if self.scale:
            return f"σ² ~ scaled-inverse-χ²({self.dof:g}, {self.scale:g}²)"
        return "p(σ) ∝ " + {-1.0: "1", 0.0: "1/σ"}.get(self.dof, f"1/σ^{self.dof + 1:g}")


@dataclass(frozen=True)
class NoisePosterior:
    """σ² ~ scaled-inverse-χ²(dof, scale²). A known σ has infinite `dof`.

    A quantity that is N(location, σ × unit_sd) given σ is t(dof, location, scale × unit_sd).
    The methods describe that quantity, elementwise.
    """

    scale: float
    dof: float = math.inf

    @property
    def known(self) -> bool:
        """Whether σ is known."""
        return self.dof == math.inf

    def compute_mean(self, location: Array) -> Array:
        """Return `location`, or NaN if the mean does not exist."""
        return location if self.dof > 1 else location * math.nan

    def compute_sd(self, unit_sd: Array) -> Array:
        """Compute the sd, which is infinite for dof ≤ 2 and NaN for dof ≤ 1."""
        if self.dof > 2:
            return unit_sd * (self.scale / math.sqrt(1 - 2 / self.dof))
        return np.where(unit_sd > 0, math.inf if self.dof > 1 else math.nan, 0.0)

    def compute_interval(self, location: Array, unit_sd: Array, prob: float) -> tuple[Array, Array]:
        """Compute the equal-tailed interval (lower, upper) of probability `prob`."""
        tail, _ = compute_tail_probabilities(prob)
        half_width = (
            -(ndtri(tail) if self.known else stdtrit(self.dof, tail)) * self.scale * unit_sd
        )
        return location - half_width, location + half_width

    def distribution(self, location: ArrayLike, unit_sd: ArrayLike) -> Distribution:
        """Create the frozen SciPy distribution."""
        from scipy import stats

        scale = np.multiply(self.scale, unit_sd)
        return stats.norm(location, scale) if self.known else stats.t(self.dof, location, scale)

    def compute_scores(self, t: Array) -> Array:
        """Compute the Normal scores Φ⁻¹(F(t)) of deviations `t`, in units of scale × unit_sd."""
        if self.known:
            return t
        if self.dof < _MIN_EXPANSION_DOF:
            return np.copysign(ndtri(stdtr(self.dof, -np.abs(t))), t)
        # Hill's expansion (Algorithm 395) is 20 times as fast, and good to 1e-8 for scores up to 6.
        a = self.dof - 0.5
        y, b = a * np.log1p(t * t / self.dof), 48 * a**2
        correction = (((0.4 * y + 3.3) * y + 24) * y + 85.5) / (0.8 * y * y + 100 + b)
        return np.where(np.isinf(y), t, np.copysign(np.sqrt(y), t) * (1 + (y + 3 - correction) / b))

    def log_pdf(self, deviation: Array, unit_sd: Array) -> Array:
        """Evaluate the log density at `deviation` from the location."""
        scale = unit_sd * self.scale
        square = (deviation / scale) ** 2
        if self.known:
            return -square / 2 - np.log(scale) - math.log(math.tau) / 2
        constant = math.log(poch(self.dof / 2, 0.5) / math.sqrt(math.pi * self.dof))
        return constant - np.log(scale) - (self.dof + 1) / 2 * np.log1p(square / self.dof)

    @property
    def sigma_distribution(self) -> Distribution:
        """An unknown σ, as a frozen SciPy distribution."""
        from .scaled_inverse_chi import scaled_inverse_chi

        return scaled_inverse_chi(self.dof, scale=self.scale)

    def draw_sigma(self, count: int, rng: np.random.Generator) -> Array:
        """Draw `count` values of σ."""
        if self.known:
            return np.full(count, self.scale)
        return self.scale * np.sqrt(self.dof / rng.chisquare(self.dof, count))

    def estimate_sigma(self, prob: float) -> Estimate:
        """Compute the moments of an unknown σ, and its interval of probability `prob`."""
        tail, _ = compute_tail_probabilities(prob)
        shape = self.dof / 2
        lower, upper = (
            self.scale * math.sqrt(shape / quantile(shape, tail))
            for quantile in (gammainccinv, gammaincinv)
        )
        mean, variance = compute_unit_sigma_moments(self.dof)
        return Estimate("sigma", self.scale * mean, self.scale * math.sqrt(variance), lower, upper)
