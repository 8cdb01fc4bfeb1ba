"""Weighted nodes for the scales of a `DenseLikelihood`, and for σ given them.

Most posteriors of the scales are near Normal, and a thousand Sobol points about the mode reach a
coarse tolerance. Where they do not, `integrate` searches for other modes and adapts its proposal.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtri

from ..inputs.arrays import Array
from ..integration import AffineMap, ConditionallyGaussianModel, NodeTerms, QuadraticForm, integrate
from ..integration.transport import Transport, align_frame
from ..scale_priors import LogNormal
from .dense_likelihood import DenseLikelihood, Node
from .dense_mode import compute_log_prior, find_mode

_MIN_PILOT_NODE_COUNT, _MAX_CACHED_ENTRY_COUNT = 32, 2**23  # pilot nodes × rank²
_PILOT_NODE_COUNT, _SHORT_SERIES_DOF = 128, 48
_NODE_COUNTS = 2**10, 2**11
_WIDE_FRACTION = 1 / 4
_TAIL_STEP_COUNT = 12
# Pooled, the blocks of a Sobol sequence are more accurate than independent replicates would be.
_BLOCK_COUNT, _STANDARD_ERROR_COUNT = 8, 2


class WeightedNodes(NamedTuple):
    """An importance sample. The mean of its weights estimates the integral of the density."""

    nodes: Array  # the log scales, then log σ if it is unknown
    log_weights: Array

    @property
    def weights(self) -> Array:
        """The weights, with the sum 1."""
        weights = np.exp(self.log_weights - self.log_weights.max())
        return weights / weights.sum()

    def compute_moments(self) -> Array:
        """Compute the mean and the sd of each scale and of σ, shape (2, dim θ)."""
        return compute_mixture_moments(self.weights, np.exp(self.nodes), 0)

    def estimate_error(self) -> float:
        """Estimate the largest error of those moments, in sds, from blocks of the sequence."""
        blocks = zip(*(np.split(part, _BLOCK_COUNT) for part in self), strict=True)
        moments = np.array([WeightedNodes(*block).compute_moments() for block in blocks])
        spread = moments.std(axis=0, ddof=1) / self.compute_moments()[1]
        return _STANDARD_ERROR_COUNT * float(spread.max()) / math.sqrt(_BLOCK_COUNT)


class DenseIntegrator:
    """Integrates `likelihood` over scales with the `priors`, by name."""

    def __init__(self, likelihood: DenseLikelihood, priors: Mapping[str, LogNormal]) -> None:
        self.likelihood, self.names, self.priors = likelihood, tuple(priors), [*priors.values()]

    def __getstate__(self) -> dict[str, object]:
        """Omit `pilot`, whose factorizations take up to 130 MB and are quick to recompute."""
        return {name: value for name, value in vars(self).items() if name != "pilot"}

    @cached_property
    def transport(self) -> Transport:
        """The Laplace approximation, with heavier tails."""
        mode, ones = find_mode(self.likelihood, self.priors), np.ones(len(self.priors))
        frame = np.linalg.inv(np.linalg.cholesky(mode.precision)).T
        return Transport(mode.location, 1.05 * align_frame(frame), 0.25 * ones, 0 * ones)

    @cached_property
    def pilot(self) -> tuple[WeightedNodes, list[Node]]:
        """The first few nodes, and their factorizations."""
        affordable = max(_MAX_CACHED_ENTRY_COUNT // self.likelihood.rank**2, _MIN_PILOT_NODE_COUNT)
        # Few rows leave the scales far from Normal.
        required = _PILOT_NODE_COUNT * (4 if self.likelihood.noise.dof < _SHORT_SERIES_DOF else 1)
        count = min(2 ** int(math.log2(affordable)), required)
        nodes, log_weights, factors = zip(*self._iter_nodes(self.transport, count), strict=True)
        return WeightedNodes(np.array(nodes), np.array(log_weights)), list(factors)

    def integrate(self, tolerance: float) -> tuple[WeightedNodes, float]:
        """Return nodes whose moments are within `tolerance`, and their estimated error.

        Raises
        ------
        InputError
            As `integration.integrate` does.
        """
        pilot, dim = self.pilot[0], len(self.priors)
        fitted = Transport.from_sample(pilot.nodes[:, :dim], pilot.weights, self.transport.frame)
        fitted = replace(fitted, frame=1.2 * fitted.frame, tail_weight=fitted.tail_weight.clip(0.3))
        weighted = self._iter_nodes(fitted, _NODE_COUNTS[-1])
        nodes, log_weights = list[Array](), list[float]()
        for count in _NODE_COUNTS:
            for node, log_weight, _ in islice(weighted, count - len(nodes)):
                nodes.append(node)
                log_weights.append(log_weight)
            sample = WeightedNodes(np.array(nodes), np.array(log_weights))
            if (error := sample.estimate_error() + self._estimate_tail_error(sample)) <= tolerance:
                return sample, error

        mixture = integrate(self._build_integrand(), tolerance, only_sobol=True)
        # Multiples of the golden ratio spread evenly over (0, 1).
        quantiles = (np.arange(1, len(mixture.nodes) + 1) * (math.sqrt(5) - 1) / 2) % 1
        log_weights = np.log(mixture.weights.clip(1e-300) * len(quantiles)) + mixture.log_evidence
        completed = (
            self._complete_node(*pair)[:2] for pair in zip(mixture.nodes, quantiles, strict=True)
        )
        nodes, log_ratios = map(np.array, zip(*completed, strict=True))
        return WeightedNodes(nodes, log_weights + log_ratios), mixture.integration_error

    def _estimate_tail_error(self, sample: WeightedNodes) -> float:
        """Estimate the error of a scale's sd from its tail beyond the last node.

        If a term can interpolate the rows, the likelihood levels off and the prior's tail remains.
        """
        dim, variances = len(self.priors), sample.compute_moments()[1, : len(self.priors)] ** 2
        reach = sample.nodes[:, :dim].max(axis=0)
        return max(
            float(((shares * (tail > reach)).sum(axis=0) / variances).max()) / 2
            for tail, shares in self._tails
        )

    @cached_property
    def _tails(self) -> list[tuple[Array, Array]]:
        """Log scales along each axis and the diagonal, and what each adds to the mean of scale²."""
        integrand, center = self._build_integrand(), self.transport.center
        precision = np.linalg.inv(self.transport.frame @ self.transport.frame.T)
        tails = []
        for direction in [*np.eye(len(center)), np.ones(len(center))]:
            nodes = center + np.outer(np.arange(_TAIL_STEP_COUNT), direction)
            log_density = integrand.evaluate_terms(nodes).log_density
            # Each unit step counts for as much as the mode's peak does per unit of its width.
            peak = math.sqrt(direction @ precision @ direction / math.tau)
            log_shares = log_density[:, None] - log_density[0] + 2 * nodes
            tails.append((nodes, peak * np.exp(log_shares)))
        return tails

    def _iter_nodes(self, transport: Transport, count: int) -> Iterator[tuple[Array, float, Node]]:
        """Yield `count` Sobol nodes, with their log weights and factorizations.

        The proposal mixes `transport` with a wide Normal, because a scale's density often has a
        shoulder where its term replaces another.
        """
        dim, sds = len(self.priors), np.linalg.norm(self.transport.frame, axis=1)
        widths = np.minimum([2 * prior.sigma for prior in self.priors], 4 * sds)
        wide = Transport(self.transport.center, np.diag(widths), np.full(dim, 1e-9), np.zeros(dim))
        uniform = _generate_sobol(dim + 2)[:count]
        is_wide = uniform[:, 0] < _WIDE_FRACTION
        scores = ndtri(uniform[:, 1:-1])
        scales = np.where(is_wide[:, None], wide.to_nodes(scores), transport.to_nodes(scores))
        log_ratios = compute_log_prior(self.priors, scales) - np.logaddexp(
            wide.compute_log_pdf(scales) + math.log(_WIDE_FRACTION),
            transport.compute_log_pdf(scales) + math.log1p(-_WIDE_FRACTION),
        )
        log_ratios[(scales > self._upper_bounds).any(axis=1)] = -1e10
        scales = np.minimum(scales, self._upper_bounds)
        for theta, log_ratio, quantile in zip(scales, log_ratios, uniform[:, -1], strict=True):
            node, log_slope, factors = self._complete_node(theta, quantile)
            yield node, factors.log_likelihood + log_ratio + log_slope, factors

    def _complete_node(self, log_scales: Array, uniform: float) -> tuple[Array, float, Node]:
        """Append an unknown log σ from its conditional. Return the node, log weight and factors.

        σ has the upper tail probability `uniform`^k with k = ν/(ν − 2), so that σ² × weight is
        bounded. Otherwise a few rows would leave the mean of σ² to the rarest nodes.
        """
        factors, noise = self.likelihood.evaluate(log_scales), self.likelihood.noise
        if noise.sigma is not None:
            return log_scales, 0, factors
        k = noise.dof / (noise.dof - 2)
        variance = factors.noise_variance * noise.dof / 2 / gammaincinv(noise.dof / 2, uniform**k)
        log_slope = math.log(k) + (k - 1) * math.log(uniform)
        return np.append(log_scales, math.log(variance) / 2), log_slope, factors

    @property
    def _upper_bounds(self) -> Array:
        return self.likelihood.max_log_scales + 1

    def _build_integrand(self) -> ConditionallyGaussianModel:
        """Describe the scales alone, since `likelihood` has integrated all else."""
        mus, sigmas = np.transpose([(prior.mu, prior.sigma) for prior in self.priors])

        def evaluate_terms(nodes: Array) -> NodeTerms:
            is_inside = (nodes <= self._upper_bounds).all(axis=1)
            log_density = np.where(is_inside, compute_log_prior(self.priors, nodes), -np.inf)
            for index in np.flatnonzero(is_inside):
                log_density[index] += self.likelihood.evaluate(nodes[index]).log_likelihood
            return NodeTerms(nodes[:, :0], log_density, np.exp(nodes))

        return ConditionallyGaussianModel(
            evaluate_terms,
            QuadraticForm.create_empty(),
            AffineMap.create_empty(),
            lambda count, rng: rng.normal(mus, sigmas, (count, len(mus))),
            self.names,
            np.tile([0, np.inf], (len(mus), 1)),
            term_cost=1e4 + 5 * self.likelihood.rank**2,
        )


def compute_mixture_moments(weights: Array, means: Array, variances: Array | float) -> Array:
    """Compute the means and the sds of a mixture, from those of shape (nodes, parameters)."""
    mean = weights @ means
    return np.array([mean, np.sqrt(weights @ (variances + (means - mean) ** 2))])


@cache
def _generate_sobol(dim: int) -> Array:
    from scipy.stats import qmc

    return qmc.Sobol(dim, rng=0).random(_NODE_COUNTS[-1]).clip(1e-9, 1 - 1e-9)
