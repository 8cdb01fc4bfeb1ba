"""The parts of a mixture posterior that evaluate the curve: covariance, residuals, replicates."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from ..bases.base import validate_coefficient_count
from ..inputs.arrays import Array
from ..inputs.observations import Rows
from ..integration import AffineMap, QuadraticForm
from ..model import Model
from ..noise import NoisePosterior
from ..numerics.predictive_moments import evaluate_mean
from ..posterior import Distribution
from ..protocols import Residuals
from ..row_source import get_x
from ..scale_priors import ScalePrior
from .curves import ConditionalCurves
from .dense_mixture import DenseMixture
from .node_reduction import reduce_nodes
from .posterior import MixturePosterior
from .statistics import build_group_matrix

_MIN_REDUCED_TOLERANCE = 1e-3  # for a smaller tolerance, predictions use every node


class LinearMixturePosterior[M: Model](MixturePosterior[M]):
    """The mixture posterior of a linear model: a regression, or a Normal mean."""

    @cached_property
    def curves(self) -> ConditionalCurves:
        """The nodes over which predictions are averaged."""
        if isinstance(self.mixture, DenseMixture):
            return ConditionalCurves(self.fit, *self.mixture.prediction_rule)
        nodes, weights = self.mixture.nodes, self.mixture.weights
        if self.fit.tolerance >= _MIN_REDUCED_TOLERANCE:
            hyperparameters = self.parameterization.hyperparameters
            values = hyperparameters.constrain(nodes).values
            indices, weights = reduce_nodes(values, weights, hyperparameters.is_scale)
            nodes = nodes[indices]
        return ConditionalCurves(self.fit, nodes, weights)

    @cached_property
    def central_curve(self) -> ConditionalCurves:
        """The conditional posterior at `central_node`."""
        return ConditionalCurves(self.fit, self.central_node, np.ones(1))

    @cached_property
    def point_estimate(self) -> Array:
        """The means of [β; u], or the medians if a mean does not exist."""
        mean = self.mixture.mean[self._theta_dim :]
        return mean if np.isfinite(mean).all() else self.location

    def evaluate_curves(self, x: Array, coefficients: Array) -> Array:
        """Evaluate Aβ + Zu for `coefficients` of shape (size,) or (size, M). New levels add 0."""
        design = self.design
        beta, effects = coefficients[: design.size], coefficients[design.size :]
        dense = (
            evaluate_mean(design, beta, x) if beta.ndim == 1 else design.multiply_matrix(x, beta)
        )
        return dense + build_group_matrix(design, x) @ effects if len(effects) else dense

    @property
    def cov(self) -> Array:
        """The covariance matrix of the coefficients and the group effects, for at most 10,000."""
        size = validate_coefficient_count(self.parameterization.size)
        mean, covariance = self.point_estimate, np.zeros((size, size))
        for weight, (center, root) in zip(self.curves.weights, self._iter_roots(), strict=True):
            covariance += weight * (root.T @ root + np.outer(center - mean, center - mean))
        # The diagonal comes from all the nodes, and shows a variance that does not exist.
        sd = self.mixture.sd[self._theta_dim :]
        ratio = np.where(np.isfinite(sd), sd / np.sqrt(covariance.diagonal()), math.nan)
        return self._conform_result(
            np.where(np.eye(size), sd**2, covariance * np.outer(ratio, ratio))
        )

    def _iter_roots(self) -> Iterator[tuple[Array, Array]]:
        """Yield each node's conditional mean, and an R whose RᵀR is the conditional covariance."""
        model, size = self.mixture.model, self.parameterization.size
        for coefficients in model.evaluate_terms(self.curves.nodes).coefficients:
            terms = _build_term_matrix(model.quadratic, coefficients, size)
            augmented = (terms.T @ model.quadratic.gram @ terms).toarray()
            lower = np.linalg.cholesky(augmented[:-1, :-1])
            outputs = model.outputs.matrix @ _build_term_matrix(model.outputs, coefficients, size)
            outputs = sparse.csr_array(outputs).toarray()
            root = solve_triangular(lower, outputs[:, :-1].T, lower=True)
            projected = solve_triangular(lower, augmented[:-1, -1], lower=True)
            yield outputs[:, -1] - projected @ root, root

    @cached_property
    def effective_parameters(self) -> float:
        """The trace of the hat matrix, at `central_node`."""
        residuals = self.parameterization.prior_residuals
        blocks = self.mixture.iter_conditional_moments(residuals, self.central_node)
        return self.parameterization.size - sum(float(block[2].sum()) for block in blocks)

    # The protocols for priors, residuals and replicates.

    @cached_property
    def _prior_sds(self) -> Array:
        """The prior sd of each of [β; u], at `central_node`."""
        design, scales = self.design, self.central_curve.scales
        sds = np.append(design.prior_sd * scales.unit, np.empty(design.group_size))
        for term, scale in zip(design.scale_terms, scales.term_scales[0], strict=True):
            sds[term.span] = design.prior_sd[term.span] * scale
        for term, factor in zip(design.group_terms, scales.group_factors, strict=True):
            for variable, row in zip(term.effect_variables, factor[0], strict=True):
                sds[design.effect_spans[variable.name]] = np.linalg.norm(row)
        return sds

    def get_prior_marginal(self, name: str) -> Distribution | None:
        """Return a scale's prior, or a coefficient's at `central_node`; None for any other."""
        prior = self.parameterization.hyperparameters.priors.get(name)
        if isinstance(prior, ScalePrior):
            return prior.to_scipy()
        if name not in self.names or self._prior_sds[j := self.names.index(name)] == math.inf:
            return None
        mean = self.design.prior_mean[j] if j < self.design.size else 0.0
        return NoisePosterior(1).distribution(mean, self._prior_sds[j])

    @property
    def known_sigma(self) -> float | None:
        """σ if it was given, and otherwise None."""
        return self.design.sigma if isinstance(self.design.sigma, float) else None

    @property
    def residual_dof(self) -> float:
        """Infinite, because the uncertainty of every scale is integrated out."""
        return math.inf

    def compute_residuals(self, rows: Rows) -> Residuals:
        """Compute the studentized residuals of fitted rows, at `central_node`."""
        sigma, (fitted, variance) = self.central_curve.scales.sigma, np.empty((2, len(rows)))
        for block, means, variances in self.central_curve.iter_moments(get_x(rows)):
            fitted[block], variance[block] = means[0], variances[0]
        complement = 1 - rows.precisions * variance / sigma**2
        with np.errstate(all="ignore"):
            scores = (rows.y - fitted) * np.sqrt(rows.precisions / complement) / sigma
        return Residuals(scores, complement, fitted)

    def compute_pearson_residuals(self, rows: Rows) -> Array:
        """Compute √w (y − ŷ)/σ, of shape (N,)."""
        fitted = self.evaluate_curves(get_x(rows), self.point_estimate)
        return (rows.y - fitted) * np.sqrt(rows.precisions) / self.central_curve.scales.sigma

    def simulate_replicates(self, rows: Rows, points: Array, rng: np.random.Generator) -> Array:
        """Simulate y of shape (M, N) at `rows`, from `points` of shape (M, parameters)."""
        sigma = self.known_sigma or points[:, -1:]
        noise = rng.standard_normal((len(points), len(rows))) / np.sqrt(rows.precisions)
        coefficients = points[:, : self.parameterization.size]
        return self.evaluate_curves(get_x(rows), coefficients.T).T + sigma * noise


def _build_term_matrix(
    form: AffineMap | QuadraticForm, coefficients: Array, latent_count: int
) -> sparse.csr_array:
    """Build the matrix that maps [z; 1] to the terms of `form`, at one node."""
    count = len(form.latent)
    entries = coefficients[form.coefficient], form.latent, np.arange(count + 1)
    return sparse.csr_array(entries, shape=(count, latent_count + 1))
