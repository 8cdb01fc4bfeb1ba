"""Priors on a scale s, as densities of t = log s with the Jacobian included."""

import math
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from ...analytic.inputs.arrays import Array
from .density import AnyArray, compute_softplus

type LogScalePrior = LogHalfNormal | LogHalfCauchy | LogScaledInverseChi


@dataclass(frozen=True)
class LogHalfNormal:
    """s ~ HalfNormal(scale)."""

    scale: float

    def compute_log_pdf(self, xp: ModuleType, t: AnyArray) -> AnyArray:
        """Return log p(t)."""
        shifted = t - math.log(self.scale)
        return shifted - xp.exp(2 * shifted) / 2 + math.log(2 / math.pi) / 2

    def compute_derivative(self, xp: ModuleType, t: AnyArray) -> AnyArray:
        """Return d log p/dt."""
        return 1 - xp.exp(2 * t) / self.scale**2

    def draw_values(self, count: int, rng: np.random.Generator) -> Array:
        """Draw t."""
        return np.log(self.scale * np.abs(rng.standard_normal(count)))


@dataclass(frozen=True)
class LogHalfCauchy:
    """s ~ HalfCauchy(scale)."""

    scale: float

    def compute_log_pdf(self, xp: ModuleType, t: AnyArray) -> AnyArray:
        """Return log p(t)."""
        shifted = t - math.log(self.scale)
        return shifted - compute_softplus(xp, 2 * shifted) + math.log(2 / math.pi)

    def compute_derivative(self, xp: ModuleType, t: AnyArray) -> AnyArray:
        """Return d log p/dt."""
        return -xp.tanh(t - math.log(self.scale))

    def draw_values(self, count: int, rng: np.random.Generator) -> Array:
        """Draw t."""
        return np.log(self.scale * np.abs(rng.standard_cauchy(count)))


@dataclass(frozen=True)
class LogScaledInverseChi:
    """s² ~ scaled-inverse-χ²(dof, scale²). With both 0, it is the improper p(s) = 1/s."""

    dof: float = 0
    scale: float = 0

    def compute_log_pdf(self, xp: ModuleType, t: AnyArray) -> AnyArray:
        """Return log p(t)."""
        if not self.dof:
            return xp.zeros_like(t)
        shape, rate = self.dof / 2, self.dof * self.scale**2 / 2
        constant = math.log(2) + shape * math.log(rate) - math.lgamma(shape)
        return constant - self.dof * t - rate * xp.exp(-2 * t)

    def compute_derivative(self, xp: ModuleType, t: AnyArray) -> AnyArray:
        """Return d log p/dt."""
        return self.dof * (self.scale**2 * xp.exp(-2 * t) - 1)

    def draw_values(self, count: int, rng: np.random.Generator) -> Array:
        """Draw t."""
        if not self.dof:
            return rng.uniform(-2, 2, count)
        return np.log(self.dof * self.scale**2 / rng.chisquare(self.dof, count)) / 2
