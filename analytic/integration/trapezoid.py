"""The trapezoid rule on a lattice in the Normal scores z of a `Transport`.

For a smooth density its error falls exponentially as the step shrinks, so the change from one
step to the next overstates the error of the finer rule. The lattice has no fixed extent: it grows
from its seeds until its boundary holds no mass, and so follows a heavy tail or a curved ridge.
Several modes split the density by a partition of unity, and each share has a lattice of its own.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import log_softmax

from ..inputs.arrays import Array
from .integrand import MAX_NODE_ERROR, ConditionallyGaussianModel
from .moments import MomentSums, Reference, Rule, compute_distance
from .transport import Transport

_FIRST_STEPS = 1.0, 0.8, 1.15  # by dimension: fewer nodes are worth more passes
_SLOW_NODE_COUNT = 2**15
SOBOL_MIN_TOLERANCE = 1e-4  # below it, only a lattice converges in reasonable time
_SEED_RADIUS = 4.5
_BOUNDARY_FRACTION = 0.03  # of the tolerance, per unit of z
# The error at a kink or a jump falls only as a power of the step, and is a few times the change.
_SLOW_CONVERGENCE_FACTOR = 3


class LatticeError(Exception):
    """The lattice reached its limit on nodes, or nodes that float64 cannot evaluate."""

    def __init__(self, node: Array | None = None) -> None:
        self.node = node


def integrate_on_lattice(
    model: ConditionallyGaussianModel,
    transports: list[Transport],
    log_masses: Array,
    reference: Reference,
    tolerance: float,
    max_node_count: int,
    report: Callable[[int, float], None],
) -> Rule:
    """Shrink the step until two successive rules agree within `tolerance`.

    Raises
    ------
    LatticeError
    """

    def compute_log_share(index: int, nodes: Array) -> Array:
        if len(transports) == 1:
            return np.zeros(len(nodes))
        log_pdfs = np.array([transport.compute_log_pdf(nodes) for transport in transports])
        return log_softmax(log_pdfs + log_masses[:, None], axis=0)[index]

    previous, previous_change, is_slow = None, math.inf, False
    rng = np.random.default_rng(0)
    for step in _iter_steps(model.dim):
        sums, nodes, weights = MomentSums(model, reference), [], []
        for index, transport in enumerate(transports):
            seeds = np.zeros((1, model.dim))
            if previous is not None:
                shares = previous.weights * np.exp(compute_log_share(index, previous.nodes))
                is_seed = shares > 10 * tolerance * _BOUNDARY_FRACTION / len(shares)
                seeds = np.vstack([seeds, transport.to_scores(previous.nodes[is_seed])])
            lattice = _Lattice(transport, step, rng.uniform(-0.5, 0.5, model.dim), max_node_count)
            lattice.fill(seeds, sums, partial(compute_log_share, index), tolerance)
            nodes.append(lattice.nodes)
            is_slow |= lattice.has_jump
            if lattice.has_jump and model.dim > 1:
                raise LatticeError
            weights.append(lattice.weights)
        rule = sums.build_rule(np.vstack(nodes), np.concatenate(weights), 1, math.inf)
        change = math.inf if previous is None else compute_distance(rule, previous)
        is_slow |= change > previous_change / 6 and change > tolerance / 10
        if is_slow:
            error = _SLOW_CONVERGENCE_FACTOR * max(change, previous_change / 2)
        elif previous_change < math.inf:  # a change far below the last one may be a coincidence
            error = max(change, previous_change / 30)
        else:  # in one dimension, two rules agree by coincidence too often
            error = _SLOW_CONVERGENCE_FACTOR * change if model.dim > 1 else math.inf
        error += sums.rounding_error + tolerance * _BOUNDARY_FRACTION
        report(len(rule.nodes), error)
        if error <= tolerance:
            return rule._replace(error=error)
        if previous is not None and sums.rounding_error > tolerance / 2:
            raise LatticeError(rule.nodes[np.argmax(rule.weights)])
        # Thin ridges and jumps converge slowly, and in several dimensions Sobol points do better.
        is_large = model.dim > 2 and len(rule.nodes) > _SLOW_NODE_COUNT
        if is_large and change > previous_change / 3 and tolerance >= SOBOL_MIN_TOLERANCE:
            raise LatticeError
        previous, previous_change = rule, change
        reference = replace(reference, log_mass=rule.log_evidence, scale=rule.sd.clip(1e-150))
    raise LatticeError


def _iter_steps(dim: int) -> Iterator[float]:
    """Yield steps that multiply the number of nodes by about 2 to 3."""
    step, ratio = _FIRST_STEPS[min(dim, 3) - 1], min(2.0, 2.6 ** (1 / dim))
    while step > 2.0**-16:
        yield step
        step /= ratio


class _Lattice:
    """The points z = step × (index + offset) that have been visited."""

    def __init__(self, transport: Transport, step: float, offset: Array, max_count: int) -> None:
        self._transport, self._step, self._offset = transport, step, offset
        self._max_count, self._dim = max_count, len(offset)
        self._base = 2 ** (60 // self._dim)
        self.has_jump = False  # to a density of 0, from nodes that hold mass
        self._strides = self._base ** np.arange(self._dim)
        self.nodes, self.weights = np.empty((0, self._dim)), np.empty(0)

    def fill(
        self,
        seeds: Array,
        sums: MomentSums,
        compute_log_share: Callable[[Array], Array],
        tolerance: float,
    ) -> None:
        """Visit the most important neighbors of the visited points, until little is left."""
        new = np.union1d(
            self._encode(np.rint(seeds / self._step - self._offset)), self._list_ball()
        )
        keys, importance = np.empty(0, np.int64), np.empty(0)  # sorted; NaN if unusable
        boundary = keys
        while len(new):
            if len(keys) + len(new) > self._max_count:
                raise LatticeError
            with np.errstate(all="ignore"):
                nodes = self._transport.to_nodes(scores := self._decode(new))
                log_volume = self._transport.compute_log_jacobian(scores) + compute_log_share(nodes)
            added = sums.add(nodes, log_volume + self._dim * math.log(self._step))
            self.nodes = np.vstack([self.nodes, nodes])
            self.weights = np.append(self.weights, added.weight)
            order = np.argsort(keys := np.append(keys, new), kind="stable")
            usable = np.where(added.error > MAX_NODE_ERROR, np.nan, added.importance)
            keys, importance = keys[order], np.append(importance, usable)[order]
            negligible = sums.total.item() * tolerance * _BOUNDARY_FRACTION * min(self._step, 1)
            boundary, new = self._extend(np.append(boundary, new), keys, importance, negligible)

    def _extend(
        self, boundary: np.ndarray, keys: np.ndarray, importance: Array, negligible: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the points that still have an open side, and the neighbors to visit next."""
        neighbors = boundary[:, None] + np.append(self._strides, -self._strides)
        positions = np.searchsorted(keys, neighbors) % len(keys)
        is_open = keys[positions] != neighbors
        around = np.where(is_open, 0, importance[positions])
        own = np.nan_to_num(importance[np.searchsorted(keys, boundary)])[:, None]
        # The importance is expected to keep falling as it did from the opposite neighbor.
        opposite = np.nan_to_num(np.roll(around, self._dim, axis=1))
        expected = own * (own / np.maximum(opposite, own).clip(1e-300))
        self.has_jump |= bool((expected * (~is_open & (around == 0))).sum() > 10 * negligible)
        if (blocked := expected * np.isnan(around)).sum() > 10 * negligible:
            worst = self._decode(boundary[[blocked.sum(axis=1).argmax()]])
            raise LatticeError(self._transport.to_nodes(worst)[0])
        candidates, inverse = np.unique(neighbors[is_open], return_inverse=True)
        expectation = np.zeros(len(candidates))
        np.maximum.at(expectation, inverse, expected[is_open])
        order = np.argsort(expectation)
        threshold = negligible / 3 if expectation.sum() > negligible else math.inf
        new = candidates[order[np.cumsum(expectation[order]) > threshold]]
        return boundary[(is_open | np.isnan(around)).any(axis=1)], new

    def _list_ball(self) -> np.ndarray:
        radius = int(_SEED_RADIUS / self._step)
        if (2 * radius + 1) ** self._dim > 4 * self._max_count:
            raise LatticeError
        indices = np.indices((2 * radius + 1,) * self._dim).reshape(self._dim, -1).T - radius
        distances = self._step * np.linalg.norm(indices + self._offset, axis=1)
        return self._encode(indices[distances < _SEED_RADIUS])

    def _encode(self, indices: np.ndarray) -> np.ndarray:
        return (indices.astype(np.int64) + self._base // 2) @ self._strides

    def _decode(self, keys: np.ndarray) -> Array:
        indices = keys[:, None] // self._strides % self._base - self._base // 2
        return self._step * (indices + self._offset)
