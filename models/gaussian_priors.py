"""The priors that the twins of the Normal mean and the regression share."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ..analytic import HalfCauchy, HalfNormal, InputError, LogNormal, UnknownSigma
from ..analytic.inputs.arrays import Array
from ..analytic.scale_priors import ScalePrior
from .distributions import FlatOrNormal, PowerLaw
from .twins import Tensor


def add_scale_prior(name: str, prior: object) -> Tensor:
    """Add the scale `name` to the open model. Raise `InputError` if PyMC lacks its prior."""
    match prior:
        case HalfNormal():
            return pm.HalfNormal(name, sigma=np.float64(prior.scale))
        case HalfCauchy():
            return pm.HalfCauchy(name, beta=np.float64(prior.scale))
        case LogNormal():
            return pm.LogNormal(name, mu=np.float64(prior.mu), sigma=np.float64(prior.sigma))
    raise create_unsupported_prior_error(prior)


def create_unsupported_prior_error(prior: object) -> InputError:
    """Create the error for a user's own `ScalePrior`."""
    return InputError(
        "the PyMC twin takes HalfNormal, HalfCauchy or LogNormal as the prior of a scale, got "
        f"{type(prior).__name__}: use the exact fit without sampling"
    )


def add_noise_prior(prior: float | UnknownSigma | ScalePrior) -> tuple[Tensor, Tensor]:
    """Add `sigma` to the open model if it is unknown. Return σ and the unit of the prior sds."""
    if isinstance(prior, ScalePrior):
        return add_scale_prior("sigma", prior), 1.0
    if not isinstance(prior, UnknownSigma):
        return prior, 1.0
    if prior.scale:
        sigma = pm.CustomDist(
            "sigma",
            np.float64(prior.dof / 2),
            np.float64(prior.sum_of_squares / 2),
            dist=_create_sqrt_inverse_gamma,
            default_transform=pm.distributions.transforms.log,
        )
    else:
        sigma = PowerLaw("sigma", np.float64(-prior.dof - 1))
    return sigma, sigma


def _create_sqrt_inverse_gamma(alpha: Tensor, beta: Tensor, size: Tensor) -> Tensor:
    return pt.sqrt(pm.InverseGamma.dist(alpha, beta, size=size))


def add_coefficient_prior(
    name: str, mean: Array | float, sd: Array | float, unit: Tensor, dims: str | None = None
) -> Tensor:
    """Add `name` ~ Normal(mean, sd × unit) to the open model. It is flat where `sd` is infinite."""
    mean, is_flat = np.asarray(mean, dtype=np.float64), np.isinf(sd)
    if is_flat.all():
        return pm.Flat(name, dims=dims)
    finite_sd = np.where(is_flat, 1.0, sd) * unit
    if is_flat.any():
        return FlatOrNormal(name, mean, finite_sd, is_flat, dims=dims)
    # PyMC's `tau=` is a precision. Our τ is an sd, so it is passed as `sigma=`.
    return pm.Normal(name, mu=mean, sigma=finite_sd, dims=dims)
