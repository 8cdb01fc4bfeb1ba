"""The mixture of a regression with many dense columns and several log-normal scales.

The general form of the model costs P³ operations a node. Here σ is drawn from its conditional, and
a node costs one factorization at the rank of the data. Predictions use a few nodes; the
parameters' summaries take more, on first use.
"""

import math
from functools import cached_property
from typing import cast

import numpy as np

from ..bases.design_matrix import Design
from ..inputs.arrays import Array
from ..integration import ConditionallyGaussianModel, GaussianMixture, NormalMixtures
from ..integration.forms import Indices
from ..integration.mixture import ImportanceSample
from ..noise import UnknownSigma
from ..numerics.sufficient_statistics import SufficientStatistics
from ..scale_priors import LogNormal
from .dense_likelihood import DenseLikelihood, NoiseTerm
from .dense_rule import (
    DenseIntegrator,
    WeightedNodes,
    compute_mixture_moments,
)
from .node_reduction import reduce_nodes
from .parameterization import Parameterization
from .preconditioning import Preconditioner
from .statistics import HierarchicalStatistics

MIN_DENSE_TOLERANCE = 0.1
_REDUCED_NODE_COUNT = 128  # about what `reduce_nodes` leaves
_MIN_NOISE_DOF = 3  # for σ to have a variance


class DenseMixture(GaussianMixture):
    """A `GaussianMixture` whose attributes are computed on first use. See `create`."""

    def __init__(self, parameterization: Parameterization, tolerance: float) -> None:  # pyright: ignore[reportMissingSuperCall]
        design, statistics = parameterization.design, parameterization.preconditioner.statistics
        self.parameterization, self.tolerance, self._tables = parameterization, tolerance, {}
        self.hyperparameter_count = parameterization.hyperparameters.dim
        self._scale_count = len(design.scale_terms)
        free_count, sigma = statistics.n - int(design.flat.sum()), design.sigma
        self._log_constant = (statistics.log_weight - free_count * math.log(math.tau)) / 2
        if isinstance(sigma, UnknownSigma):
            noise, unit = NoiseTerm(free_count + sigma.dof, sigma.sum_of_squares), 1.0
            # ∫ σ^−(ν + 1) exp(−ν/2σ²) dσ, and the prior's normalizing constant.
            half, one = max(noise.dof, 1) / 2, np.ones(1)
            self._log_constant += math.lgamma(half) - half * math.log(half) - math.log(2)
            self._log_constant += sigma.log_pdf(one).item() + sigma.sum_of_squares / 2
        else:
            noise, unit = NoiseTerm(math.inf, 0, cast(float, sigma)), cast(float, sigma)
            self._log_constant -= free_count * math.log(unit)
        spans = [term.span for term in design.scale_terms]
        self.likelihood = DenseLikelihood(statistics.sums.hi, design.prior_sd / unit, spans, noise)
        priors = {term.scale_name: cast(LogNormal, term.basis.tau0) for term in design.scale_terms}
        self._integrator = DenseIntegrator(self.likelihood, priors)

    @classmethod
    def create(
        cls, design: Design, statistics: HierarchicalStatistics, tolerance: float
    ) -> DenseMixture | None:
        """Return the mixture, or None if the model needs `integrate`.

        This route takes a `tolerance` of at least 0.1, `LogNormal` scales, prior means of 0, a flat
        intercept and no other flat column, no groups, and a noise that float64 can resolve.
        """
        if (
            tolerance < MIN_DENSE_TOLERANCE
            or statistics.dense.n < 2
            or design.group_terms
            or design.prior_mean.any()
            or not design.absorbs_offset
            or design.flat.sum() > 1
            or not isinstance(design.sigma, float | UnknownSigma)
            or not all(isinstance(term.basis.tau0, LogNormal) for term in design.scale_terms)
        ):
            return None
        conditioner = _build_diagonal_preconditioner(design, statistics.dense)
        mixture = cls(Parameterization(design, conditioner, statistics.groups), tolerance)
        if mixture.likelihood.noise.dof < _MIN_NOISE_DOF or not conditioner.y_rms:
            return None
        is_inside = mixture._integrator.transport.center < mixture.likelihood.max_log_scales - 1
        return mixture if is_inside.all() else None

    @property
    def model(self) -> ConditionallyGaussianModel:  # pyright: ignore[reportIncompatibleVariableOverride]
        """The general form of the model, which serves a sampler's view of it."""
        return self.parameterization.model

    # Predictions.

    @property
    def prediction_rule(self) -> tuple[Array, Array]:
        """The nodes, shape (G, dim θ), and weights over which predictions are averaged."""
        return (pilot := self._integrator.pilot[0]).nodes, pilot.weights

    @property
    def mean_node(self) -> Array:  # pyright: ignore[reportIncompatibleVariableOverride]
        """The mean of θ under `prediction_rule`."""
        nodes, weights = self.prediction_rule
        return weights @ nodes

    def compute_curve_moments(self, columns: Array, nodes: Array) -> tuple[Array, Array]:
        """Compute the mean and variance of `columns` @ β at each node, shape (nodes, rows).

        The mean lacks the offset of y.
        """
        scales, (rule, factors) = nodes[:, : self._scale_count], self._integrator.pilot
        evaluated = factors if nodes is rule.nodes else map(self.likelihood.evaluate, scales)
        means, variances = self.likelihood.compute_moments(columns, scales, evaluated)
        return means, variances * self._get_sigmas(nodes)[:, None] ** 2

    def _get_sigmas(self, nodes: Array) -> Array:
        sigma = self.likelihood.noise.sigma
        return np.exp(nodes[:, -1]) if sigma is None else np.full(len(nodes), sigma)

    # The parameters.

    @cached_property
    def _rule(self) -> tuple[WeightedNodes, float]:
        return self._integrator.integrate(self.tolerance)

    nodes = property(lambda self: self._rule[0].nodes)  # pyright: ignore[reportAssignmentType]
    weights = property(lambda self: self._rule[0].weights)  # pyright: ignore[reportAssignmentType]
    integration_error = property(lambda self: self._rule[1])  # pyright: ignore[reportAssignmentType]
    mean = property(lambda self: self._moments[0])  # pyright: ignore[reportAssignmentType]
    sd = property(lambda self: self._moments[1])  # pyright: ignore[reportAssignmentType]

    @cached_property
    def log_evidence(self) -> float:  # pyright: ignore[reportIncompatibleVariableOverride]
        """The log of the mean weight."""
        log_weights = self._rule[0].log_weights
        return self._log_constant + np.logaddexp.reduce(log_weights) - math.log(len(log_weights))

    @cached_property
    def _coefficient_moments(self) -> tuple[Array, Array, Array]:
        """The weights of a reduced rule, and the coefficients' means and variances at its nodes."""
        nodes, weights = self.prediction_rule
        if len(nodes) >= _REDUCED_NODE_COUNT:  # otherwise that many are too costly
            is_scale = self.parameterization.hyperparameters.is_scale
            indices, weights = reduce_nodes(np.exp(self.nodes), self.weights, is_scale)
            nodes = self.nodes[indices]
        means, variances = self.compute_curve_moments(np.eye(self.parameterization.size), nodes)
        means[:, 0] += self.parameterization.preconditioner.statistics.offset
        return weights, means, variances

    @cached_property
    def _moments(self) -> Array:
        scales = self._rule[0].compute_moments()
        return np.hstack([scales, compute_mixture_moments(*self._coefficient_moments)])

    @cached_property
    def _sample(self) -> ImportanceSample:
        return ImportanceSample.from_ratios(self.nodes, self.weights * len(self.nodes))

    @cached_property
    def _mixtures(self) -> tuple[NormalMixtures, Indices]:
        mixtures = NormalMixtures.from_nodes(*self._coefficient_moments)
        return mixtures, np.arange(self.parameterization.size)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Draw the scales from among the nodes, and σ and the coefficients exactly given those."""
        parameterization, likelihood = self.parameterization, self.likelihood
        indices, dof = rng.choice(len(self.nodes), count, p=self.weights), likelihood.noise.dof
        nodes, coefficients = self.nodes[indices], np.empty((count, parameterization.size))
        for index in np.unique(indices):
            rows, scales = np.flatnonzero(indices == index), self.nodes[index, : self._scale_count]
            node = likelihood.evaluate(scales)
            if likelihood.noise.sigma is None:
                nodes[rows, -1] = (
                    np.log(node.noise_variance * dof / rng.chisquare(dof, len(rows))) / 2
                )
            deviations = likelihood.draw_deviations(scales, node, len(rows), rng)
            coefficients[rows] = self._get_sigmas(nodes[rows])[:, None] * deviations
            coefficients[rows] += likelihood.compute_coefficients(scales, node)
        coefficients[:, 0] += parameterization.preconditioner.statistics.offset
        scales = parameterization.hyperparameters.constrain(nodes)
        latent = parameterization.compute_latent(scales, coefficients)[0]
        return nodes, latent, np.hstack([scales.values, coefficients])


def _build_diagonal_preconditioner(
    design: Design, statistics: SufficientStatistics
) -> Preconditioner:
    """Skip the pilot fit: within `max_log_scales`, float64 needs no better coordinates."""
    is_fixed = np.ones(design.size, bool)
    for term in design.scale_terms:
        is_fixed[term.span] = False
    rms = math.sqrt(statistics.total_sum_of_squares / statistics.n)
    diagonal = np.where(design.flat, rms / math.sqrt(statistics.total_weight), design.prior_sd)
    center, scales = np.zeros(design.size), np.full(len(design.scale_terms), rms)
    return Preconditioner(statistics, center, np.diag(diagonal), is_fixed, rms, rms, scales)
