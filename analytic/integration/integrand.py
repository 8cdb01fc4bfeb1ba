"""A model that is Gaussian given its hyperparameters, and its marginal density of θ.

    log p(θ, z, data) = log_density(θ) − z̃ᵀG(θ)z̃/2.

The coordinates θ range over all real numbers. The model's *parameters* are the hyperparameters'
values, followed by the affine outputs of z.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..inputs.arrays import Array
from .elimination import GaussianSystem
from .forms import AffineMap, QuadraticForm

_BATCH_COST = 2**20  # array elements: a batch's temporaries stay in the cache
_MAX_BATCH_SIZE = 4096
MAX_NODE_ERROR = 0.05  # of a log density: beyond it a node says nothing


class NodeTerms(NamedTuple):
    """All that depends on θ alone, with a row per node."""

    coefficients: Array  # c(θ), shape (nodes, coefficients)
    log_density: Array  # priors, Jacobians and normalizing constants; NaN if it overflows
    values: Array  # the hyperparameters on their own scale, shape (nodes, hyperparameters)


class Densities(NamedTuple):
    """log p(θ, data) and its estimated rounding error. An unusable node has an infinite error."""

    log_density: Array
    error: Array


class Evaluation(NamedTuple):
    """`Densities`, and each parameter's mean and variance given θ, shape (nodes, parameters)."""

    log_density: Array
    error: Array
    means: Array
    variances: Array


@dataclass(frozen=True, eq=False)
class ConditionallyGaussianModel:
    """The input of `integrate`.

    Parameters
    ----------
    evaluate_terms : callable
        Maps θ, shape (nodes, len(coordinate_names)), to `NodeTerms`.
    quadratic : QuadraticForm
        Its latent variables should be non-centred, or a scale near 0 cancels digits.
    outputs : AffineMap
        The Gaussian parameters, as functions of z.
    draw_starts : callable
        Maps a count and a generator to dispersed values of θ, such as draws from the prior.
    coordinate_names : tuple of str
        What a message calls each coordinate of θ.
    supports : ndarray, shape (hyperparameters, 2)
        The lower and upper bound of each of `NodeTerms.values`.
    latent_names : callable
        Maps an index of z to what a message calls it.
    term_cost : float, default 0
        The approximate number of array elements that `evaluate_terms` touches per node.
    evaluate_values : callable, optional
        Maps θ to `NodeTerms.values` alone, if that is much cheaper.
    ridges : sequence of ndarray, shape (dim θ,), optional
        Directions other than the axes along which the density may decay slowly.
    """

    evaluate_terms: Callable[[Array], NodeTerms]
    quadratic: QuadraticForm
    outputs: AffineMap
    draw_starts: Callable[[int, np.random.Generator], Array]
    coordinate_names: tuple[str, ...]
    supports: Array
    latent_names: Callable[[int], str] = str
    term_cost: float = 0
    evaluate_values: Callable[[Array], Array] | None = None
    ridges: Sequence[Array] = ()

    @cached_property
    def system(self) -> GaussianSystem:
        """The symbolic factorization."""
        return GaussianSystem(self.quadratic, self.outputs)

    @property
    def dim(self) -> int:
        """The number of coordinates of θ."""
        return len(self.coordinate_names)

    @property
    def cost(self) -> float:
        """The approximate number of array elements that one node touches."""
        return 100 + self.term_cost + self.system.cost

    def iter_batches(self, count: int) -> Iterator[slice]:
        """Split `count` nodes into batches of bounded memory."""
        size = int(np.clip(_BATCH_COST // self.cost, 1, _MAX_BATCH_SIZE))
        size = max(size, min(64, int(16 * _BATCH_COST // self.cost)))  # amortizes the interpreter
        return (slice(start, start + size) for start in range(0, count, size))

    def compute_densities(self, nodes: Array) -> Densities:
        """Compute the marginal density at `nodes`, shape (…, dim)."""
        flat = nodes.reshape(np.prod(nodes.shape[:-1], dtype=int), self.dim)
        results = np.empty((2, len(flat)))
        for batch in self.iter_batches(len(flat)):
            results[:, batch] = self.evaluate(flat[batch], with_moments=False)[:2]
        return Densities(*results.reshape(2, *nodes.shape[:-1]))

    @np.errstate(all="ignore")
    def compute_values(self, nodes: Array) -> Array:
        """Compute the hyperparameters' values at `nodes`, shape (nodes, dim)."""
        if self.evaluate_values:
            return self.evaluate_values(nodes)
        batches = self.iter_batches(len(nodes))
        return np.vstack([self.evaluate_terms(nodes[batch]).values for batch in batches])

    @np.errstate(all="ignore")
    def evaluate(self, nodes: Array, *, with_moments: bool = True) -> Evaluation:
        """Evaluate one batch of `nodes`, shape (nodes, dim)."""
        terms = self.evaluate_terms(nodes)
        log_density, error = terms.log_density, np.zeros(len(nodes))
        means, variances = terms.values, np.zeros(terms.values.shape)
        if len(self.quadratic.latent) or len(self.outputs):
            factors = self.system.factorize(terms.coefficients)
            is_possible = log_density != -np.inf
            log_density = np.where(is_possible, log_density + factors.log_integral, -np.inf)
            error = np.where(is_possible, factors.error, 0)
            if with_moments:
                latent = self.system.compute_moments(terms.coefficients, factors)
                means, variances = np.hstack([means, latent[0]]), np.hstack([variances, latent[1]])
        is_usable = (log_density < np.inf) & (error < np.inf)
        return Evaluation(
            np.where(is_usable, log_density, -np.inf),
            np.where(is_usable, error, np.inf),
            means,
            variances,
        )
