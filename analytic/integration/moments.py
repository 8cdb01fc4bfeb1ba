"""Posterior moments as sums over weighted nodes, and the distance between two estimates of them.

With the conditional mean m and variance v at each node, a parameter's mean is Σ w m and its
variance Σ w (v + (m − mean)²).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..inputs.arrays import Array
from .integrand import MAX_NODE_ERROR, ConditionallyGaussianModel


@dataclass(frozen=True, eq=False)
class Reference:
    """The units in which the sums stay near 1, and how many moments each parameter has."""

    log_mass: float
    center: Array
    scale: Array
    moment_count: np.ndarray


class NodeWeights(NamedTuple):
    """Each field has one value per node."""

    weight: Array  # relative to the reference
    importance: Array  # the weight times the largest standardized moment that exists
    error: Array


class Rule(NamedTuple):
    """A converged quadrature rule."""

    nodes: Array
    weights: Array  # their sum is 1
    log_evidence: float
    mean: Array
    sd: Array
    error: float


class MomentSums:
    """Σ w, Σ w x and Σ w x² for x = (parameter − center)/scale, for each of several replicates."""

    def __init__(
        self, model: ConditionallyGaussianModel, reference: Reference, replicate_count: int = 1
    ) -> None:
        self.model, self.reference = model, reference
        self.total = np.zeros(replicate_count)
        self.first, self.second = np.zeros((2, replicate_count, len(reference.center)))
        self._weighted_error = 0.0

    @np.errstate(all="ignore")
    def add(self, nodes: Array, log_volume: Array, replicate: int = 0) -> NodeWeights:
        """Add nodes whose weight is the density times exp(`log_volume`)."""
        reference, results = self.reference, np.empty((3, len(nodes)))
        for batch in self.model.iter_batches(len(nodes)):
            log_density, error, means, variances = self.model.evaluate(nodes[batch])
            weight = np.exp((log_density + log_volume[batch] - reference.log_mass).clip(max=300))
            # A node that has cancelled is still usable if even its upper bound is negligible.
            bound = np.where(error < np.inf, weight * np.exp(error.clip(max=300)), np.inf)
            error = np.where(bound < 1e-30, 0, error)
            weight[error > MAX_NODE_ERROR] = 0
            first = (means - reference.center) / reference.scale
            second = first**2 + variances / reference.scale**2
            if (reference.moment_count < 2).any():
                magnitude = np.sqrt(second) * (reference.moment_count == 1)
                second = np.where(reference.moment_count == 2, second, magnitude)
                first = np.where(reference.moment_count > 0, first, 0)
            first[weight == 0] = second[weight == 0] = 0
            importance = weight * second.max(axis=1, initial=1)
            self.total[replicate] += weight.sum()
            self.first[replicate] += weight @ first
            self.second[replicate] += weight @ second
            self._weighted_error += importance @ np.where(weight > 0, error, 0)
            results[:, batch] = weight, importance, error
        return NodeWeights(*results)

    @property
    def rounding_error(self) -> float:
        """What the nodes' own rounding errors may add to a moment."""
        return float(self._weighted_error / self.total.sum())

    @np.errstate(all="ignore")
    def compute_moments(self, replicates: slice = slice(None)) -> tuple[Array, Array]:
        """Compute the standardized means and sds. An sd that does not exist counts as 1."""
        total, first, second = (
            sums[replicates].sum(axis=0) for sums in (self.total, self.first, self.second)
        )
        mean = first / total
        variance = np.where(self.reference.moment_count == 2, second / total - mean**2, 1)
        return mean, np.sqrt(variance.clip(1e-300))

    def build_rule(self, nodes: Array, weights: Array, volume: float, error: float) -> Rule:
        """Finish the rule, for sums that lack the common factor `volume`."""
        reference, (mean, sd) = self.reference, self.compute_moments()
        return Rule(
            nodes[weights > 0],
            weights[weights > 0] / weights.sum(),
            reference.log_mass + float(np.log(self.total.sum() * volume)),
            reference.center + reference.scale * mean,
            reference.scale * sd,
            error,
        )


def compute_distance(one: Rule, other: Rule, scale: Array | None = None) -> float:
    """Compute the largest change of a mean in sds, of an sd as a fraction, or of the evidence."""
    changes = np.abs([one.mean - other.mean, one.sd - other.sd]) / (
        one.sd if scale is None else scale
    )
    return float(np.max(changes, initial=abs(one.log_evidence - other.log_evidence)))
