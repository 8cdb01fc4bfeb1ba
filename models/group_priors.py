"""The prior on the varying intercepts and slopes of one `Groups`."""

import pymc as pm
import pytensor.tensor as pt

from ..analytic.bases.group_term import GroupTerm
from .gaussian_priors import add_scale_prior
from .lkj import add_lkj_prior, build_cholesky, compute_partial_correlations
from .twins import Tensor


def add_group_effects(term: GroupTerm, unit: Tensor) -> list[Tensor]:
    """Add a vector per effect to the open model, with their scales and correlations.

    A level's effects are N(0, diag(τ) LLᵀ diag(τ)), with τ in multiples of `unit`. Each is written
    as a Normal given the earlier ones, so that it is a variable of its own.
    """
    count = len(term.effect_variables)
    cholesky = None
    if variable := term.correlation_variable:
        correlations = add_lkj_prior(variable.name, count, term.basis.eta, variable.dims)
        cholesky = build_cholesky(compute_partial_correlations(correlations, count, pt), count, pt)
    effects, scores = [], []
    for index, variable in enumerate(term.effect_variables):
        scale: Tensor = term.scales[index]
        if index in term.scale_variables:
            scale = add_scale_prior(term.scale_variables[index].name, scale)
        *weights, remainder = cholesky[index] if cholesky else [1.0]
        mean = (
            scale * unit * sum(w * s for w, s in zip(weights, scores, strict=False))
            if weights
            else 0.0
        )
        sd = scale * unit * remainder
        effects.append(pm.Normal(variable.name, mu=mean, sigma=sd, dims=variable.dims))
        scores.append((effects[-1] - mean) / sd)
    return effects
