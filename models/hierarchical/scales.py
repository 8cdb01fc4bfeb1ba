"""The coordinates and the priors of the scales and the correlations.

There is one scale per block, then σ. Known and unknown scales, and all prior families, share one
formula with different numbers, so that they share compiled code.
"""

import math
from collections.abc import Mapping
from types import ModuleType

import numpy as np
import pytensor.tensor as pt
from scipy.special import ndtr

from ...analytic import HalfCauchy, HalfNormal, LogNormal, Posterior, UnknownSigma
from ...analytic.inputs.arrays import Array
from ...analytic.scale_priors import ScalePrior
from ..gaussian_priors import create_unsupported_prior_error
from ..lkj import compute_partial_correlations, get_jacobian_exponents
from ..twins import Tensor
from .blocks import Block

type Prior = float | ScalePrior | UnknownSigma

_SCORES = np.linspace(-3, 3, 13)  # the Normal scores at which the quantiles are interpolated
_SHARPNESS = 5.0  # of the smoothed corners, per unit of z
_PILOT_DRAW_COUNT = 64


def prepare_scales(blocks: list[Block], sigma: Prior, exact: Posterior) -> dict[str, np.ndarray]:
    """Compute the arrays of `map_scales` and `compute_scale_log_prior`."""
    priors = [*(block.scale for block in blocks), sigma]
    names = [*(block.scale_name for block in blocks), "sigma"]
    unknown = [k for k, prior in enumerate(priors) if isinstance(prior, ScalePrior | UnknownSigma)]
    encoded_priors = [_encode_prior(priors[k]) for k in unknown]
    log_quantiles = np.log(
        [
            exact.marginal(names[k]).ppf(ndtr(_SCORES))
            if k in unknown
            else np.full(len(_SCORES), prior)
            for k, prior in enumerate(priors)
        ]
    )
    slopes = np.diff(log_quantiles[unknown]) / np.diff(_SCORES)
    slopes = np.maximum(slopes, 0.01 * slopes.mean(axis=1, keepdims=True))
    log_median = log_quantiles[:, len(_SCORES) // 2]
    return {
        "log_median": log_median,
        "unknown_indices": np.array(unknown, dtype=np.intp),
        "selection": np.eye(len(priors))[unknown],
        "knots": _SCORES[1:-1] * _SHARPNESS,
        "sharpness": np.array(_SHARPNESS),
        "intercepts": log_quantiles[unknown, 0] - _SCORES[0] * slopes[:, 0] - log_median[unknown],
        "slopes": slopes[:, 0],
        "slope_changes": np.diff(slopes),
        "scale_priors": np.reshape(encoded_priors, (-1, 6)).T,
        "sigma_exponent": np.array(float(isinstance(sigma, UnknownSigma))),
    }


def prepare_correlations(blocks: list[Block], exact: Posterior) -> dict[str, Array]:
    """Compute the arrays for partial correlation = tanh(`partial_centre` + `partial_width` × z)."""
    correlated = [block for block in blocks if block.correlation_name]
    if not correlated:
        return {}
    draws = exact.draw(_PILOT_DRAW_COUNT, seed=0)
    partial = [
        compute_partial_correlations(draws[block.correlation_name][0], block.shape.effect_count, np)
        for block in correlated
    ]
    unconstrained = np.arctanh(np.hstack(partial))
    exponents = [get_jacobian_exponents(block.shape.effect_count) for block in correlated]
    return {
        "partial_centre": np.median(unconstrained, axis=0),
        "partial_width": np.std(unconstrained, axis=0),
        "jacobian_exponents": np.hstack(exponents),
        "etas": np.repeat([block.eta for block in correlated], list(map(len, exponents))),
    }


def map_scales(z: Tensor, data: Mapping[str, Tensor], xp: ModuleType) -> tuple[Tensor, Tensor]:
    """Map a coordinate per unknown scale to all log scales, and the log Jacobian of the scales.

    The map is a smoothed piecewise linear interpolation of the posterior's log quantiles against
    their Normal scores. In log τ itself, NUTS seldom visits the long tail towards τ = 0.
    """
    x = data["sharpness"] * z[..., None] - data["knots"]
    hinges = (data["slope_changes"] * xp.logaddexp(0, x)).sum(axis=-1) / data["sharpness"]
    slope = data["slopes"] + (data["slope_changes"] * (1 + xp.tanh(x / 2)) / 2).sum(axis=-1)
    deviations = data["intercepts"] + data["slopes"] * z + hinges
    log_scales = data["log_median"] + deviations @ data["selection"]
    return log_scales, (log_scales[..., data["unknown_indices"]] + xp.log(slope)).sum(axis=-1)


def _encode_prior(prior: Prior) -> tuple[float, ...]:
    """Return log s₀ and the weights of the five terms of `compute_scale_log_prior`."""
    match prior:
        case HalfNormal():
            return math.log(prior.scale), 0, 0.5, 0, 0, 0
        case HalfCauchy():
            return math.log(prior.scale), 0, 0, 1, 0, 0
        case LogNormal():
            return prior.mu, 1, 0, 0, 0.5 / prior.sigma**2, 0
        case UnknownSigma():
            return (
                math.log(prior.scale or 1),
                prior.dof + 1,
                0,
                0,
                0,
                prior.dof / 2 * bool(prior.scale),
            )
    raise create_unsupported_prior_error(prior)


def compute_scale_log_prior(log_scales: Tensor, data: Mapping[str, Tensor]) -> Tensor:
    """Compute Σ log p(s) = −Σ (a u + b e²ᵘ + c log(1 + e²ᵘ) + d u² + f e⁻²ᵘ), with u = log s/s₀."""
    xp: Tensor = pt
    origin, a, b, c, d, f = (data["scale_priors"][k] for k in range(6))
    u = log_scales[data["unknown_indices"]] - origin
    # An exponent is zeroed with its weight, so that an unused term cannot overflow.
    exponential = b * xp.exp(2 * u * (b > 0)) + f * xp.exp(-2 * u * (f > 0))
    return -(a * u + exponential + c * xp.softplus(2 * u) + d * u**2).sum()
