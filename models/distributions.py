"""Improper priors as PyMC distributions.

Written as Potentials they would give the same posterior, but `pm.compute_log_prior` omits
Potentials, and ArviZ's prior sensitivity would then be 0.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.continuous import PositiveContinuous
from pytensor.tensor.random.op import RandomVariable

from .twins import Tensor


class _ImproperRV(RandomVariable):
    dtype = "float64"

    @classmethod
    def rng_fn(cls, rng: np.random.Generator, *args: object) -> np.ndarray:  # pyright: ignore[reportIncompatibleMethodOverride]
        raise NotImplementedError("Cannot sample from an improper prior")


class FlatOrNormalRV(_ImproperRV):
    """The operator of `FlatOrNormal`. Its parameters are `mean`, `sd` and `is_flat`."""

    name = "flat_or_normal"
    signature = "(),(),()->()"
    _print_name = ("FlatOrNormal", r"\operatorname{FlatOrNormal}")


class FlatOrNormal(pm.Continuous):
    """Independent elements: flat where `is_flat` is true, and otherwise Normal(`mean`, `sd`)."""

    rv_op = FlatOrNormalRV()

    @classmethod
    def dist(cls, mean: Tensor, sd: Tensor, is_flat: Tensor, **kwargs: Tensor) -> Tensor:  # pyright: ignore[reportIncompatibleMethodOverride]
        return super().dist([mean, sd, is_flat], **kwargs)

    @staticmethod
    def support_point(
        rv: Tensor, size: Tensor, mean: Tensor, sd: Tensor, is_flat: Tensor
    ) -> Tensor:
        return pt.broadcast_to(mean, rv.shape)

    @staticmethod
    def logp(value: Tensor, mean: Tensor, sd: Tensor, is_flat: Tensor) -> Tensor:
        return pt.switch(is_flat, 0, pm.logp(pm.Normal.dist(mean, sd), value))


class PowerLawRV(_ImproperRV):
    """The operator of `PowerLaw`. Its parameter is `exponent`."""

    name = "power_law"
    signature = "()->()"
    _print_name = ("PowerLaw", r"\operatorname{PowerLaw}")


class PowerLaw(PositiveContinuous):
    """p(x) ∝ x^`exponent`, for x > 0."""

    rv_op = PowerLawRV()

    @classmethod
    def dist(cls, exponent: Tensor, **kwargs: Tensor) -> Tensor:  # pyright: ignore[reportIncompatibleMethodOverride]
        return super().dist([exponent], **kwargs)

    @staticmethod
    def support_point(rv: Tensor, size: Tensor, exponent: Tensor) -> Tensor:
        return pt.ones(rv.shape)

    @staticmethod
    def logp(value: Tensor, exponent: Tensor) -> Tensor:
        return pt.switch(value > 0, exponent * pt.log(value), -np.inf)
