"""The posterior of coefficients and hyperparameters: a mixture of Gaussians over θ."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..bases.design_matrix import Design
from ..inputs.arrays import Array
from ..integration import GaussianMixture
from ..layout import Variable, VariableLayout
from ..model import Model
from ..posterior import Distribution, Estimate, Posterior, compute_tail_probabilities
from .fitting import HierarchicalFit
from .parameterization import Parameterization

_DIFFERENCE_STEP = 1e-3  # for the derivative of c(θ), by a five-point rule


@dataclass(frozen=True, repr=False, eq=False)
class MixturePosterior[M: Model](Posterior):
    """The parameters are the dense coefficients, the group effects, and the hyperparameters.

    `names`, `mean`, `sd`, `cov`, `location` and `interval` cover the coefficients and the group
    effects. A sampler's coordinates are the non-centered z, then θ.

    Attributes
    ----------
    model : Model
    fit : HierarchicalFit
    log_jacobian : float
        −Σ log y in a model of log y, and otherwise 0.
    """

    model: M  # pyright: ignore[reportIncompatibleVariableOverride]
    fit: HierarchicalFit
    log_jacobian: float = 0.0

    @property
    def design(self) -> Design:
        """The design, with the levels seen so far."""
        return self.parameterization.design

    @property
    def parameterization(self) -> Parameterization:
        """The map between a sampler's coordinates and the parameters."""
        return self.fit.parameterization

    @property
    def mixture(self) -> GaussianMixture:
        """The result of the integration. It orders the hyperparameters first."""
        return self.fit.mixture

    @property
    def n(self) -> int:  # pyright: ignore[reportIncompatibleVariableOverride]
        """The number of rows of positive weight."""
        return self.fit.statistics.dense.n

    @cached_property
    def variables(self) -> VariableLayout:  # pyright: ignore[reportIncompatibleMethodOverride]
        effects = (v for term in self.design.group_terms for v in term.effect_variables)
        hyperparameters = self.parameterization.hyperparameters.variables.values()
        return VariableLayout([*self._get_dense_variables(), *effects, *hyperparameters])

    def _get_dense_variables(self) -> list[Variable]:
        return [Variable.from_labels("beta", "coef", self.design.names)] * bool(self.design.size)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the coefficients and the group effects."""
        return self.parameters[: self.parameterization.size]

    @property
    def hyperparameters(self) -> tuple[str, ...]:
        return self.parameters[self.parameterization.size :]

    @property
    def integration_error(self) -> float:
        return self.mixture.integration_error

    @property
    def log_evidence(self) -> float:
        return self.mixture.log_evidence + self.log_jacobian

    # Marginals.

    @property
    def mean(self) -> Array:
        """The posterior means. One that does not exist is infinite or NaN."""
        return self._select_coefficients(self.mixture.mean)

    @property
    def sd(self) -> Array:
        """The posterior sds. One that does not exist is infinite or NaN."""
        return self._select_coefficients(self.mixture.sd)

    @property
    def location(self) -> Array:
        """The posterior medians, which always exist."""
        return self.mixture.compute_quantiles(0.5)[self._theta_dim :]

    def interval(self, prob: float = 0.95) -> tuple[Array, Array]:
        """Compute the equal-tailed intervals (lower, upper) of probability `prob`."""
        lower, upper = map(self.mixture.compute_quantiles, compute_tail_probabilities(prob))
        return self._select_coefficients(lower), self._select_coefficients(upper)

    @property
    def sigma(self) -> Distribution | None:
        """The posterior of an unknown σ, as a SciPy distribution; None if σ is known."""
        return self.marginal("sigma") if "sigma" in self.hyperparameters else None

    def marginal(self, name: str | None = None) -> Distribution:
        index = 0 if name is None and len(self.names) == 1 else self._find_index(str(name))
        return self.mixture.get_marginal((index + self._theta_dim) % self.dim)

    def estimates(self, prob: float = 0.95) -> list[Estimate]:
        bounds = map(self.mixture.compute_quantiles, compute_tail_probabilities(prob))
        columns = self._from_mixture_order(np.array([self.mixture.mean, self.mixture.sd, *bounds]))
        return list(map(Estimate, self.parameters, *columns.tolist()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MixturePosterior) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def _identity(self) -> tuple[object, ...]:
        dense, cross = self.fit.statistics.dense, self.fit.statistics.groups.cross
        sums = dense.sums.hi.tobytes(), cross.tobytes()
        return self.model, self.parameters, self.n, dense.offset, sums

    @property
    def _theta_dim(self) -> int:
        return self.parameterization.hyperparameters.dim

    def _select_coefficients(self, values: Array) -> Array:
        return self._conform_result(values[self._theta_dim :].copy())

    def _conform_result(self, values: Array) -> Array:
        return values

    def _from_mixture_order(self, values: Array) -> Array:
        return np.roll(values, -self._theta_dim, axis=-1)

    # The joint distribution.

    def _random_points(self, n: int, rng: np.random.Generator) -> Array:
        return self._from_mixture_order(self.mixture.draw(n, rng)[2])

    @np.errstate(all="ignore")
    def _unconstrain(self, points: Array) -> tuple[Array, Array, Array]:
        """Return z, θ and log |∂points/∂(z, θ)|, with one row per point."""
        coefficients, values = self._split_rows(points)
        hyperparameters = self.parameterization.hyperparameters
        nodes = hyperparameters.unconstrain(values)
        scales = hyperparameters.constrain(nodes)
        latent, log_jacobian = self.parameterization.compute_latent(scales, coefficients)
        return latent, nodes, log_jacobian + scales.log_jacobian

    def _split_rows(self, values: Array) -> tuple[Array, Array]:
        rows = np.asarray(values, dtype=np.float64).reshape(-1, self.dim)
        return rows[:, : self.parameterization.size], rows[:, self.parameterization.size :]

    def log_pdf(self, points: Array) -> Array:
        latent, nodes, log_jacobian = self._unconstrain(points)
        log_pdf = self.log_density(np.hstack([latent, nodes])) - log_jacobian
        log_pdf[~np.isfinite(nodes).all(axis=1)] = -math.inf
        return log_pdf.reshape(np.shape(points)[:-1])[()]

    def marginal_scores(self, points: Array) -> Array:
        scores = self.mixture.compute_scores(np.hstack(self._split_rows(points)[::-1]))
        return self._from_mixture_order(scores).reshape(np.shape(points))

    @property
    def joint_score_names(self) -> tuple[str, ...]:
        return self.parameters[: self.parameterization.size + 1]

    def joint_scores(self, points: Array) -> Array:
        """Whiten z by its conditional at each point's own θ, and score the first hyperparameter."""
        latent, nodes, _ = self._unconstrain(points)
        first = self.mixture.compute_scores(self._split_rows(points)[1][:, :1])
        scores = np.hstack([self.mixture.whiten(nodes, latent), first])
        return scores.reshape(*np.shape(points)[:-1], -1)

    @property
    def hyperparameter_correlation(self) -> Array:
        return self.mixture.score_correlation

    # A sampler's view.

    @property
    def central_node(self) -> Array:
        """The posterior mean of θ, shape (1, dim θ): each scale is at its geometric mean."""
        return self.mixture.mean_node[None]

    @property
    def initial_point(self) -> Array:
        model = self.mixture.model
        factors = model.system.factorize(model.evaluate_terms(self.central_node).coefficients)
        return np.append(factors.solve(), self.central_node)

    def constrain(self, u: Array) -> Array:
        (latent, nodes), model = self._split_rows(u), self.mixture.model
        terms = self.parameterization.evaluate_terms(nodes)
        coefficients = model.outputs.evaluate(terms.coefficients, latent)
        return np.hstack([coefficients, terms.values]).reshape(np.shape(u))

    @np.errstate(all="ignore")
    def log_density(self, u: Array) -> Array:
        (latent, nodes), model = self._split_rows(u), self.mixture.model
        terms = self.parameterization.evaluate_terms(nodes)
        log_joint = terms.log_density - model.quadratic.evaluate(terms.coefficients, latent) / 2
        log_joint[np.isnan(log_joint)] = -math.inf  # a scale has overflowed
        return (log_joint - self.mixture.log_evidence).reshape(np.shape(u)[:-1])[()]

    @np.errstate(all="ignore")
    def gradient(self, u: Array) -> Array:
        (latent, nodes), model = self._split_rows(u), self.mixture.model
        coefficients = self.parameterization.evaluate_terms(nodes).coefficients
        by_coefficient, by_latent = model.quadratic.differentiate(coefficients, latent)
        offsets, stencil = np.array([[-2, -1, 1, 2], [1 / 12, -2 / 3, 2 / 3, -1 / 12]])
        by_node = np.empty(nodes.shape)
        for axis, step in enumerate(_DIFFERENCE_STEP * np.eye(self._theta_dim)):
            shifted = nodes + offsets[:, None, None] * step
            terms = self.parameterization.evaluate_terms(shifted.reshape(-1, self._theta_dim))
            change = terms.coefficients.reshape(4, *coefficients.shape) - coefficients
            values = terms.log_density.reshape(4, -1) - (change * by_coefficient).sum(axis=2) / 2
            by_node[:, axis] = stencil @ values / _DIFFERENCE_STEP
        return np.hstack([-by_latent / 2, by_node]).reshape(np.shape(u))
