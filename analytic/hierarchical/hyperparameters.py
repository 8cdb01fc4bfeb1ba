"""The hyperparameters of a design, and their unconstrained coordinates θ.

The order is: each unknown `tau0`; for each `Groups`, its unknown sds and then its correlations;
and last an unknown σ. A scale's coordinate is its logarithm.
"""

from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np

from ..bases.design_matrix import Design
from ..bases.group_term import GroupTerm
from ..inputs.arrays import Array
from ..layout import Variable, VariableLayout
from ..noise import UnknownSigma
from ..scale_priors import ScalePrior
from .lkj import constrain_correlations, draw_correlation_coordinates, unconstrain_correlations

_MAX_LOG_SCALE = 230  # 1e100: beyond it, products of scales overflow


class Scales(NamedTuple):
    """All that depends on θ, with one row per node. Sds are in the units of their coefficients."""

    values: Array  # the hyperparameters, shape (nodes, dim)
    log_prior: Array  # the log density of θ
    log_jacobian: Array  # log |∂values/∂θ|
    sigma: Array
    unit: Array  # the unit of prior sds: σ under `UnknownSigma`, and otherwise 1
    term_scales: Array  # unit × tau0, shape (nodes, scale terms)
    group_factors: list[Array]  # the Cholesky factor of one level's covariance, (nodes, Q, Q)


class Hyperparameters:
    """The unknown scales and correlations of `design`.

    Attributes
    ----------
    variables : VariableLayout
    priors : dict
        The prior of each scale, by name.
    is_scale : ndarray of bool, shape (dim,)
        False for a correlation.
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        self.priors: dict[str, ScalePrior | UnknownSigma] = {
            term.scale_name: cast(ScalePrior, term.basis.tau0) for term in design.scale_terms
        }
        variables = list(map(Variable, self.priors))
        for term in design.group_terms:
            for index, variable in term.scale_variables.items():
                self.priors[variable.name] = cast(ScalePrior, term.scales[index])
                variables.append(variable)
            variables += filter(None, [term.correlation_variable])
        if isinstance(design.sigma, ScalePrior | UnknownSigma):
            self.priors["sigma"] = design.sigma
            variables.append(Variable("sigma"))
        self.variables = VariableLayout(variables)
        self.dim = len(self.variables.parameters)
        self.is_scale = np.array([name in self.priors for name in self.variables.parameters], bool)

    @property
    def supports(self) -> Array:
        """The lower and the upper bound of each, shape (dim, 2)."""
        return np.where(self.is_scale[:, None], [0, np.inf], [-1, 1])

    @np.errstate(all="ignore")
    def constrain(self, nodes: Array) -> Scales:
        """Evaluate at θ of shape (nodes, dim). The log prior is NaN where a scale overflows."""
        design, count = self.design, len(nodes)
        values = np.exp(nodes)
        named = self.variables.split(values)
        log_jacobian = nodes[:, self.is_scale].sum(axis=1)
        log_prior = log_jacobian + sum(p.log_pdf(named[name]) for name, p in self.priors.items())
        sigma = named["sigma"] if "sigma" in named else np.full(count, design.sigma)
        # A prior sd may underflow, because the coordinates are non-centered. σ is a divisor.
        log_prior[(nodes > _MAX_LOG_SCALE).any(axis=1) | (np.log(sigma) < -_MAX_LOG_SCALE)] = np.nan
        unit = sigma if isinstance(design.sigma, UnknownSigma) else np.ones(count)

        factors = []
        for term in design.group_terms:
            size = len(term.scales)
            sds = np.empty((count, size))
            for index, scale in enumerate(term.scales):
                variable = term.scale_variables.get(index)
                sds[:, index] = unit * (named[variable.name] if variable else cast(float, scale))
            factor = np.eye(size)
            if variable := term.correlation_variable:
                span = self.variables.slices[variable.name]
                correlations = constrain_correlations(nodes[:, span], size, term.basis.eta)
                factor, values[:, span] = correlations.factor, correlations.values
                log_prior += correlations.log_prior
                log_jacobian += correlations.log_jacobian
            factors.append(sds[:, :, None] * factor)
        term_scales = unit[:, None] * values[:, : len(design.scale_terms)]
        return Scales(values, log_prior, log_jacobian, sigma, unit, term_scales, factors)

    @np.errstate(all="ignore")
    def unconstrain(self, values: Array) -> Array:
        """Compute θ from values of shape (nodes, dim). Outside the support it is not finite."""
        nodes = np.log(values)
        for term, span in self._iter_correlations():
            nodes[:, span] = unconstrain_correlations(values[:, span], len(term.scales))
        return nodes

    def draw_prior(self, count: int, rng: np.random.Generator) -> Array:
        """Draw θ from the prior: shape (count, dim). It is NaN for an improper prior on σ."""
        nodes = np.empty((count, self.dim))
        for name, prior in self.priors.items():
            nodes[:, self.variables.slices[name].start] = np.log(prior.draw(rng, count))
        for term, span in self._iter_correlations():
            size = len(term.scales)
            nodes[:, span] = draw_correlation_coordinates(count, size, term.basis.eta, rng)
        return nodes

    def _iter_correlations(self) -> Iterator[tuple[GroupTerm, slice]]:
        for term in self.design.group_terms:
            if variable := term.correlation_variable:
                yield term, self.variables.slices[variable.name]
