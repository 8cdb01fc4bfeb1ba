"""The interface of a target's log density, written once for every array API library."""

import math
from abc import ABC, abstractmethod
from types import ModuleType
from typing import Any

import numpy as np

from ...analytic import InputError
from ...analytic.inputs.arrays import Array

# An array of NumPy, JAX or another array API library. The standard defines no static type for it.
type AnyArray = Any

LOG_ROOT_TAU = math.log(math.tau) / 2


class TargetDensity(ABC):
    """A prior and a likelihood on unconstrained coordinates u, of shape (…, dim).

    Both include their normalizing constants, and the prior includes the Jacobian, so their sum is
    the log posterior density plus the log evidence. `xp` is the array API namespace of u.
    """

    dim: int

    @abstractmethod
    def compute_log_prior(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        """Return log p(u), with shape (…)."""

    @abstractmethod
    def compute_log_likelihood(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        """Return log p(data | u), with shape (…)."""

    @abstractmethod
    def compute_gradient(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        """Return the gradient of the sum of both, with shape (…, dim)."""

    @abstractmethod
    def draw_prior(self, count: int, rng: np.random.Generator) -> Array:
        """Draw u from the prior. A coordinate with an improper prior is uniform on (−2, 2)."""

    def compute_log_joint(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        """Return log p(u, data), with shape (…)."""
        return self.compute_log_prior(xp, u) + self.compute_log_likelihood(xp, u)

    def convert_coordinates(self, u: AnyArray) -> tuple[ModuleType, AnyArray]:
        """Return the namespace of `u`, and `u` as floats. Raise `InputError` on a wrong shape."""
        xp = u.__array_namespace__() if hasattr(u, "__array_namespace__") else np
        if xp is np:
            u = np.asarray(u, dtype=np.float64)
        elif not xp.isdtype(u.dtype, "real floating"):
            u = u * 1.0
        if u.shape[-1:] != (self.dim,):
            raise InputError(f"u must have shape (…, {self.dim}), got shape {u.shape}")
        return xp, u


def convert_like(xp: ModuleType, constant: Array, u: AnyArray) -> AnyArray:
    """Return `constant` in the library and dtype of `u`."""
    return xp.asarray(constant, dtype=u.dtype)


def compute_softplus(xp: ModuleType, values: AnyArray) -> AnyArray:
    """Return log(1 + exp(values)), without overflow."""
    return xp.logaddexp(xp.zeros_like(values), values)


def compute_sigmoid(xp: ModuleType, values: AnyArray) -> AnyArray:
    """Return 1/(1 + exp(−values)), without overflow."""
    return xp.exp(-compute_softplus(xp, -values))


def compute_normal_log_pdf(deviation: AnyArray, sd: float) -> AnyArray:
    """Return the log density of N(0, sd) at `deviation`."""
    return -((deviation / sd) ** 2) / 2 - math.log(sd) - LOG_ROOT_TAU
