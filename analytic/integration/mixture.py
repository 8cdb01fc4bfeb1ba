"""The posterior of a conditionally Gaussian model: a mixture of Gaussians over the nodes θ."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import chdtri, ndtri

from ..inputs.arrays import Array
from .forms import AffineMap, Indices
from .integrand import MAX_NODE_ERROR, ConditionallyGaussianModel
from .marginals import NormalMixtures, ScoreTable
from .moments import Rule
from .proposal import Proposal, adapt_proposal
from .surrogate import fit_surrogate
from .transport import Transport

if TYPE_CHECKING:
    from scipy.stats._distn_infrastructure import rv_frozen

_MAX_MOMENT_COUNT = 2**22  # nodes × outputs at a time
_MAX_MIXTURE_NODE_COUNT = 2**14
_MAX_FIT_NODE_COUNT = 2**11
_MAX_SAMPLE_ERROR = 3e-3  # of a mean or an sd of θ, in sds
_MIN_SAMPLE_SIZE, _MAX_SAMPLE_SIZE = 2**9, 2**16
_FIT_COST, _SAMPLE_COST = 3e6, 1e9  # array elements


class ImportanceSample(NamedTuple):
    """Nodes from a proposal, and the posterior's density over the proposal's at each."""

    nodes: Array
    ratios: Array

    @classmethod
    def from_ratios(cls, nodes: Array, ratios: Array) -> ImportanceSample:
        """Keep the nodes that have any weight."""
        return cls(nodes[ratios > 1e-200], ratios[ratios > 1e-200])


class GaussianMixture:
    """The result of `integrate`. Its parameters are the hyperparameters, then the outputs.

    Attributes
    ----------
    nodes : ndarray, shape (nodes, dim θ)
    weights : ndarray, shape (nodes,)
        Positive, with the sum 1.
    mean, sd : ndarray, shape (parameters,)
        Infinite or NaN where the moment does not exist.
    log_evidence, integration_error : float
    """

    def __init__(
        self,
        model: ConditionallyGaussianModel,
        rule: Rule,
        transports: list[Transport],
        masses: Array,
        proposal: Proposal | None = None,
    ) -> None:
        self.model = model
        self.nodes, self.weights, self.mean, self.sd = rule.nodes, rule.weights, rule.mean, rule.sd
        self.log_evidence, self.integration_error = rule.log_evidence, float(rule.error)
        self.hyperparameter_count = len(model.supports)
        self._transports, self._masses, self._rule_proposal = transports, masses, proposal
        self._tables: dict[int, ScoreTable] = {}

    @cached_property
    def mean_node(self) -> Array:
        """The posterior mean of θ."""
        return self.weights @ self.nodes

    def iter_conditional_moments(
        self, outputs: AffineMap, nodes: Array | None = None
    ) -> Iterator[tuple[slice, Array, Array]]:
        """Yield some rows of `outputs`, and their means and variances of shape (nodes, rows)."""
        nodes = self.nodes if nodes is None else nodes
        row_count = max(_MAX_MOMENT_COUNT // len(nodes), int(self.model.system.cost // 50), 1)
        for start in range(0, len(outputs), row_count):
            rows, model = slice(start, start + row_count), self.model
            if outputs is not model.outputs or len(outputs) > row_count:
                model = replace(model, outputs=outputs.select_rows(rows))
            means, variances = np.empty((2, len(nodes), len(model.outputs)))
            for batch in model.iter_batches(len(nodes)):
                moments = np.array(model.evaluate(nodes[batch])[2:])
                means[batch], variances[batch] = moments[..., self.hyperparameter_count :]
            yield rows, means, variances

    def compute_quantiles(self, probability: float) -> Array:
        """Compute each parameter's quantile, shape (parameters,)."""
        score = np.array(ndtri(probability))
        tables = map(self.get_table, range(self.hyperparameter_count))
        quantiles = [table.to_values(score) for table in tables]
        if not len(self.model.outputs):
            return np.array(quantiles)
        mixtures, order = self._mixtures
        return np.append(quantiles, mixtures.compute_quantiles(probability)[order])

    def get_table(self, index: int) -> ScoreTable:
        """Get the distribution function of the parameter at `index`."""
        if index not in self._tables:
            if index < self.hyperparameter_count:
                table = ScoreTable.from_sample(
                    self._sample_values[:, index], self._sample.ratios, *self.model.supports[index]
                )
            else:
                mixtures, order = self._mixtures
                table = mixtures.tabulate(order[index - self.hyperparameter_count])
            self._tables[index] = table
        return self._tables[index]

    def get_marginal(self, index: int) -> rv_frozen:
        """Get the parameter at `index` as a frozen SciPy distribution."""
        from .tabulated_distribution import TabulatedDistribution

        return TabulatedDistribution(self.get_table(index), self.mean[index], self.sd[index])()

    def compute_scores(self, values: Array) -> Array:
        """Compute Φ⁻¹(F(value)) for the leading parameters, shape (points, parameters)."""
        scores = np.empty(values.shape)
        for index, column in enumerate(values.T):
            scores[:, index] = self.get_table(index).to_scores(column)
        return scores

    @cached_property
    def score_correlation(self) -> Array:
        """The correlation matrix of the hyperparameters' Normal scores."""
        if not self.hyperparameter_count:
            return np.eye(0)
        scores = self.compute_scores(self._sample_values).clip(-8, 8)
        covariance = np.atleast_2d(np.cov(scores.T, aweights=self._sample.ratios, ddof=0))
        return covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))

    @np.errstate(all="ignore")
    def whiten(self, nodes: Array, latent: Array) -> Array:
        """Standardize each z, shape (points, dim z), by the conditional at its own θ."""
        scores = np.empty(latent.shape)
        for batch in self.model.iter_batches(len(nodes) * bool(latent.shape[1])):
            coefficients = self.model.evaluate_terms(nodes[batch]).coefficients
            scores[batch] = self.model.system.factorize(coefficients).whiten(latent[batch])
        return scores

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Draw independently, giving θ, z and the parameters, each with `count` rows."""
        nodes = self._draw_nodes(count, rng)
        return nodes, *self.draw_given(nodes, rng)

    @np.errstate(all="ignore")
    def draw_given(self, nodes: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw z and the parameters at each θ in `nodes`."""
        model, count = self.model, len(nodes)
        latent = rng.standard_normal((count, model.quadratic.latent_count))
        parameters = np.empty((count, len(self.mean)))
        for batch in model.iter_batches(count):
            terms = model.evaluate_terms(nodes[batch])
            parameters[batch, : self.hyperparameter_count] = terms.values
            if latent.shape[1]:
                latent[batch] = model.system.factorize(terms.coefficients).solve(latent[batch])
                outputs = model.outputs.evaluate(terms.coefficients, latent[batch])
                parameters[batch, self.hyperparameter_count :] = outputs
        return latent, parameters

    def _draw_nodes(self, count: int, rng: np.random.Generator) -> Array:
        """Draw θ by rejection, under a bound that leaves out less than 1e-5 of the mass."""
        if not self.model.dim:
            return np.empty((count, 0))
        ratios = np.sort(self._sample.ratios)[::-1]
        excess = np.cumsum(ratios) - ratios * np.arange(1, len(ratios) + 1)
        bound = max(ratios[np.searchsorted(excess, 1e-5 * ratios.sum()) - 1], 1.0)
        accepted = np.empty((0, self.model.dim))
        while (missing_count := count - len(accepted)) > 0:
            nodes, log_pdf = self._proposal.draw(
                min(int(1.05 * bound * missing_count) + 4, 2**20), rng
            )
            weights = self._compute_weights(nodes, -log_pdf)
            accepted = np.vstack([accepted, nodes[bound * rng.random(len(nodes)) < weights]])
        return accepted[:count]

    def _compute_weights(self, nodes: Array, log_volume: Array) -> Array:
        log_density, error = self.model.compute_densities(nodes)
        log_weights = log_density + log_volume - self.log_evidence
        return np.exp(np.where(error < MAX_NODE_ERROR, log_weights, -np.inf))

    def _count_affordable_nodes(self, cost: float) -> int:
        return int(np.clip(cost / self.model.cost, _MIN_SAMPLE_SIZE, _MAX_SAMPLE_SIZE))

    @cached_property
    def _proposal(self) -> Proposal:
        if self._rule_proposal:
            return self._rule_proposal
        proposal = Proposal.from_transports(self._transports, self._masses)
        if self._is_near_normal:
            return proposal
        # The rule's nodes already cover the posterior, so a first fit to them costs no evaluation.
        nodes, weights = _subsample_nodes(self.nodes, self.weights, _MAX_FIT_NODE_COUNT)
        weights = weights + 0.3 * np.sqrt(weights) / np.sqrt(weights).sum()
        while len(proposal.masses) < 8 and len(nodes) > 16 * self.model.dim * len(proposal.masses):
            proposal = proposal.split(nodes, weights).fit(nodes, weights, 6)
        pilot_size = self._count_affordable_nodes(_SAMPLE_COST / 64)
        return adapt_proposal(proposal, self._compute_weights, min(pilot_size, 4096))

    @cached_property
    def _is_near_normal(self) -> bool:
        """Whether the scores of the one transport have about a Normal's variances and tails."""
        if len(self._transports) > 1:
            return False
        scores = self._transports[0].to_scores(self.nodes)
        deviation = (scores.T * self.weights) @ scores - np.eye(self.model.dim)
        squares = np.einsum("nj,nj->n", scores, scores)
        tail_mass = self.weights @ (squares > chdtri(self.model.dim, 1e-4))
        return bool(np.abs(deviation).max() < 0.4 and tail_mass < 3e-3)

    @cached_property
    @np.errstate(all="ignore")
    def _sample(self) -> ImportanceSample:
        """Weighted nodes that are dense along every axis, which those of a product rule are not."""
        if self._rule_proposal:
            return ImportanceSample(self.nodes, self.weights * len(self.weights))
        proposal = self._proposal

        def generate(node_count: int) -> tuple[Array, Array]:
            return proposal.generate_sobol(0, proposal.count_units(node_count), 0)

        size = _MAX_SAMPLE_SIZE // (4 if self.model.dim < 3 else 1)
        if self._is_near_normal and size * self.model.cost > 4 * _FIT_COST:
            nodes, log_pdf = generate(min(self._count_affordable_nodes(_FIT_COST), 2048))
            ratios = self._compute_weights(nodes, -log_pdf)
            if surrogate := fit_surrogate(
                proposal.transport, nodes, np.log(ratios) + log_pdf, ratios
            ):
                nodes, log_pdf = generate(size)
                if self._is_consistent(
                    sample := ImportanceSample.from_ratios(
                        nodes, np.exp(surrogate(nodes) - log_pdf)
                    )
                ):
                    return sample
        max_size = int(
            np.clip(_SAMPLE_COST / self.model.cost, _MIN_SAMPLE_SIZE, 8 * _MAX_SAMPLE_SIZE)
        )
        size = min(size, 2**14, max_size)
        while True:
            nodes, log_pdf = generate(size)
            sample = ImportanceSample.from_ratios(nodes, self._compute_weights(nodes, -log_pdf))
            if (size := 4 * size) > max_size or self._is_consistent(sample):
                return sample

    def _is_consistent(self, sample: ImportanceSample) -> bool:
        """Compare compressed functions of θ, whose moments exist however heavy the tails are."""
        center = self.weights @ self.nodes
        scale = 3 * self.weights @ np.abs(self.nodes - center)
        moments = []
        for nodes, weights in (self.nodes, self.weights), sample:
            bounded = np.arcsinh((nodes - center) / scale)
            moments.append(weights @ np.hstack([2.4 * bounded, 3 * bounded**2]) / weights.sum())
        return bool(np.abs(moments[0] - moments[1]).max() < _MAX_SAMPLE_ERROR)

    @cached_property
    def _sample_values(self) -> Array:
        return self.model.compute_values(self._sample.nodes)

    @cached_property
    def _mixtures(self) -> tuple[NormalMixtures, Indices]:
        """The outputs' marginals, and the index of each output among them."""
        outputs, parts, is_lumpy = self.model.outputs, [], []
        nodes, weights = _subsample_nodes(self.nodes, self.weights)
        for _, means, variances in self.iter_conditional_moments(outputs, nodes):
            parts.append(NormalMixtures.from_nodes(weights, means, variances))
            # A lattice's components do not overlap if the mean moves faster than the sd spreads.
            movement = weights @ np.abs(means - weights @ means)
            is_lumpy.append(movement > np.exp(weights @ np.log(variances.clip(1e-300)) / 2))
        order, lumpy = np.arange(len(outputs)), np.flatnonzero(np.concatenate(is_lumpy))
        if len(lumpy) and not self._rule_proposal:
            order[lumpy] = len(outputs) + np.arange(len(lumpy))
            nodes, weights = _subsample_nodes(*self._sample)
            for _, *moments in self.iter_conditional_moments(outputs.select_rows(lumpy), nodes):
                parts.append(NormalMixtures.from_nodes(weights, *moments))
        return NormalMixtures.concatenate(parts), order


def _subsample_nodes(
    nodes: Array, weights: Array, max_count: int = _MAX_MIXTURE_NODE_COUNT
) -> tuple[Array, Array]:
    """Bound the number of nodes by systematic resampling along the first coordinate."""
    if len(nodes) <= max_count:
        return nodes, weights / weights.sum()
    order = np.argsort(nodes[:, 0], kind="stable")
    # Selection in proportion to √weight keeps nodes far out in the tails.
    rates = np.sqrt(weights[order])
    rates = (rates * (max_count / rates.sum())).clip(max=1)
    is_kept = np.diff(np.floor(np.cumsum(rates) + 0.5), prepend=0) > 0
    kept_weights = weights[order[is_kept]] / rates[is_kept]
    return nodes[order[is_kept]], kept_weights / kept_weights.sum()
