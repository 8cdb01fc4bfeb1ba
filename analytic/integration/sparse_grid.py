"""An adaptive sparse grid (Gerstner and Griebel), for many axes that depend on each other weakly.

With Q_k the Gauss rule of k nodes on one axis and Δ_k = Q_k − Q_(k−1), an integral is the sum of
Δ_k1 ⊗ … ⊗ Δ_kd over all orders k. Only the terms that matter are computed, and the last of them
estimate the error. A Sobol sample must confirm the result. Some of the grid's weights are negative,
so that sample, reweighted to the grid's moments, also supplies the returned nodes.
"""

import math
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from scipy import sparse
from scipy.special import softmax

from ..inputs.arrays import Array
from .axis_slice import AxisSlice
from .integrand import MAX_NODE_ERROR, ConditionallyGaussianModel
from .moments import MomentSums, Reference, Rule, compute_distance
from .transport import Transport

type Orders = tuple[int, ...]

_MIN_LEVEL, _MAX_ORDER = 2, 16
_MAX_NODE_COUNT = 2**15  # Sobol points do better than a larger grid
_MAX_STORED_COUNT = 2**25  # terms × sums
_REFINED_FRACTION = 0.7  # of the error, in each round
_GRACE_NODE_COUNT = 1000
_SAMPLE_SIZES, _SAMPLE_COST = (2**12, 2**15), 5e8  # the latter in array elements
_SAFETY_FACTOR = 1.25


class _Grid:
    """The terms so far. Each is a vector of Σ w × [1, x, x², features], for standardized x."""

    def __init__(
        self,
        model: ConditionallyGaussianModel,
        transport: Transport,
        slices: list[AxisSlice],
        reference: Reference,
    ) -> None:
        self.model, self.transport, self.slices, self.reference = (
            model,
            transport,
            slices,
            reference,
        )
        self.products: dict[Orders, Array] = {}
        self.differences: dict[Orders, Array] = {}
        self.node_count, self.weighted_error = 0, 0.0

    @np.errstate(all="ignore")
    def add(self, new: list[Orders]) -> None:
        """Compute the terms `new`, all of whose lower orders are known or come earlier."""
        if not new:
            return
        rules = [self._build_product(orders) for orders in new]
        scores, log_volumes = map(np.concatenate, zip(*rules, strict=True))
        owners = np.repeat(np.arange(len(new)), [len(rule[0]) for rule in rules])
        log_volumes += self.transport.compute_log_jacobian(scores) - self.reference.log_mass
        sums = 0
        for batch in self.model.iter_batches(len(scores)):
            nodes = self.transport.to_nodes(scores[batch])
            log_density, error, means, variances = self.model.evaluate(nodes)
            weights = np.exp(log_density + log_volumes[batch])
            error = np.where(error > MAX_NODE_ERROR, np.inf, error)
            self.weighted_error = max(
                self.weighted_error, np.nan_to_num(weights @ error, nan=np.inf)
            )
            x = (means - self.reference.center) / self.reference.scale
            features = self.build_features(scores[batch], means)
            values = np.c_[np.ones(len(x)), x, x**2 + variances / self.reference.scale**2, features]
            entries = weights, (owners[batch], np.arange(len(x)))
            sums += sparse.csr_array(entries, shape=(len(new), len(x))) @ values
        self.node_count += len(scores)
        self.products |= zip(new, np.asarray(sums), strict=True)
        for orders in new:
            corners = product(*([k, k - 1] if k > 1 else [k] for k in orders))
            terms = [(-1) ** (sum(orders) - sum(c)) * self.products[c] for c in corners]
            self.differences[orders] = np.sum(terms, axis=0)

    def build_features(self, scores: Array, values: Array) -> Array:
        """Evaluate smooth functions of θ, whose means the sample must reproduce."""
        count, (first, second) = len(self.model.supports), np.triu_indices(scores.shape[1], 1)
        x = (values[:, :count] - self.reference.center[:count]) / self.reference.scale[:count]
        return np.hstack([scores, scores**2, scores[:, first] * scores[:, second], x, x**2])

    def _build_product(self, orders: Orders) -> tuple[Array, Array]:
        axes = [each.get_rule(order) for each, order in zip(self.slices, orders, strict=True)]
        scores = np.array(list(product(*(axis.scores for axis in axes))))
        return scores, np.sum(list(product(*(axis.log_volumes for axis in axes))), axis=1)


@np.errstate(all="ignore")
def integrate_on_sparse_grid(
    model: ConditionallyGaussianModel,
    transport: Transport,
    slices: list[AxisSlice],
    reference: Reference,
    tolerance: float,
    max_node_count: int,
    report: Callable[[int, float], None],
) -> Rule | None:
    """Add terms until the last ones sum to `tolerance`, or return None if they will not."""
    grid, size = _Grid(model, transport, slices, reference), len(reference.center)
    max_node_count, finished = min(max_node_count, _MAX_NODE_COUNT), set[Orders]()
    new = [(1,) * model.dim]
    while True:
        grid.add(new)
        last = [orders for orders in grid.products if orders not in finished]
        total = np.sum(list(grid.differences.values()), axis=0)
        mean, variance, changes = _compute_changes(total, [grid.differences[k] for k in last], size)
        error = float(changes.sum(axis=0).max() + grid.weighted_error)
        report(grid.node_count, error)
        # The error falls at least as fast as the nodes grow.
        is_hopeless = error * (grid.node_count - _GRACE_NODE_COUNT) > 4 * tolerance * max_node_count
        if is_hopeless or not (np.isfinite(error) and total[0] > 0):
            return None
        # A term of low order can vanish by symmetry, so it does not speak for those above it.
        selected = [orders for orders in last if sum(orders) - model.dim < _MIN_LEVEL]
        if error <= tolerance and not selected:
            break
        sizes = changes[:, changes.sum(axis=0) > tolerance / 2].max(axis=1, initial=0)
        order = np.argsort(-sizes)
        count = np.searchsorted(sizes[order].cumsum(), _REFINED_FRACTION * sizes.sum()) + 1
        finished.update(selected := selected + [last[index] for index in order[:count]])
        new = sorted({k for orders in selected for k in _iter_next(orders)} - {*grid.products})
        if (
            grid.node_count + sum(map(math.prod, new)) > max_node_count
            or (len(grid.products) + len(new)) * size > _MAX_STORED_COUNT
            or max(map(max, selected)) >= _MAX_ORDER
        ):
            return None

    mean, sd = reference.center + reference.scale * mean, reference.scale * np.sqrt(variance)
    rule = Rule(np.empty(0), np.empty(0), reference.log_mass + math.log(total[0]), mean, sd, error)
    return _verify_on_sample(grid, rule, total[1 + 2 * size :] / total[0], tolerance)


def _iter_next(orders: Orders) -> Iterator[Orders]:
    """Yield the orders one step above `orders` on any axis, and all that lie below those.

    If an order had to wait for all of its predecessors, one with a near-zero term would hide it.
    """
    for axis in range(len(orders)):
        yield from product(*(range(1, k + 1 + (j == axis)) for j, k in enumerate(orders)))


def _compute_changes(total: Array, terms: list[Array], size: int) -> tuple[Array, Array, Array]:
    """Return the means, the variances, and how far each term moves the evidence and the moments."""
    mean, square = total[1 : 1 + 2 * size].reshape(2, size) / total[0]
    variance = (square - mean**2).clip(1e-300)
    mass, first, second, _ = np.split(np.array(terms) / total[0], [1, 1 + size, 1 + 2 * size], 1)
    of_mean = first - mean * mass
    of_variance = second - square * mass - 2 * mean * of_mean
    changes = np.hstack([mass, of_mean / np.sqrt(variance), of_variance / variance / 2])
    return mean, variance, np.abs(changes)


@np.errstate(all="ignore")
def _verify_on_sample(grid: _Grid, rule: Rule, expected: Array, tolerance: float) -> Rule | None:
    """Give `rule` a sample's nodes, or return None if the sample contradicts it.

    The grid moves only a few axes at once, so it can miss an interaction of more, or a threshold.
    `expected` holds its means of the features.
    """
    from scipy.stats import qmc

    model, dim = grid.model, grid.model.dim
    size = 2 ** int(math.log2(np.clip(_SAMPLE_COST / model.cost, *_SAMPLE_SIZES)))
    uniform = qmc.Sobol(dim, rng=0).random(size).T
    axes = [each.draw(u) for each, u in zip(grid.slices, uniform, strict=True)]
    scores = np.column_stack([axis.scores for axis in axes])
    nodes = grid.transport.to_nodes(scores)
    log_density, errors = model.compute_densities(nodes)
    log_weights = log_density + grid.transport.compute_log_jacobian(scores) - rule.log_evidence
    log_weights -= sum(axis.log_pdf for axis in axes)
    log_weights[errors > MAX_NODE_ERROR] = -np.inf

    # The product of the slices has known moments, so it serves as a control variate.
    control = sum(axis.log_ratios for axis in axes)
    change = softmax(log_weights) - softmax(control)
    mean, square = np.transpose([axis.moments for axis in axes])
    mean, square = mean + change @ scores, square + change @ scores**2
    grid_mean, grid_square = expected[:dim], expected[dim : 2 * dim]
    sd, grid_sd = np.sqrt([square - mean**2, grid_square - grid_mean**2])
    log_mass = np.logaddexp.reduce(log_weights) - np.logaddexp.reduce(control)
    distance = np.abs([*((mean - grid_mean) / sd), *(grid_sd / sd - 1), log_mass]).max()
    if not _SAFETY_FACTOR * distance <= tolerance:
        return None

    features = grid.build_features(scores, model.compute_values(nodes)) - expected
    if (weights := _tilt_weights(log_weights, features)) is None:
        return None
    nodes, log_density, weights = (each[weights > 0] for each in (nodes, log_density, weights))
    sums = MomentSums(model, grid.reference)
    sums.add(nodes, np.log(weights) + rule.log_evidence - log_density)
    distance = max(distance, compute_distance(rule, sums.build_rule(nodes, weights, 1, 0)))
    error = max(rule.error, _SAFETY_FACTOR * float(distance))
    return rule._replace(nodes=nodes, weights=weights, error=error) if error <= tolerance else None


def _tilt_weights(log_weights: Array, features: Array) -> Array | None:
    """Find the nearest weights under which each feature has mean 0, by Newton's method."""
    features = features / np.sqrt(softmax(log_weights) @ features**2).clip(1e-150)
    for _ in range(12):
        excess = (weights := softmax(log_weights)) @ features
        if np.abs(excess).max() < 1e-5:
            return weights
        covariance = (features.T * weights) @ features - np.outer(excess, excess)
        step = features @ np.linalg.solve(covariance + 1e-6 * np.eye(len(excess)), excess)
        log_weights = log_weights - step / max(np.abs(step).max(), 1)
    return None
