"""A product of Gauss rules, one per axis of a `Transport`.

Where the axes are nearly independent, a few nodes per axis suffice: far fewer than a
lattice or a Sobol sequence needs. But its nodes stay near the mode, so the rule is accepted only
if a probe of the far region finds no more mass there than that independence implies. With
many axes, a sparse grid of the same rules replaces the full product.
"""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np
from scipy import special

from ..inputs.arrays import Array
from .axis_slice import AxisRule, AxisSlice
from .integrand import MAX_NODE_ERROR, ConditionallyGaussianModel
from .moments import MomentSums, Reference, Rule, compute_distance
from .sparse_grid import integrate_on_sparse_grid
from .transport import Transport

_MAX_FIRST_ORDER, _MAX_ORDER = 12, 20
# A larger product gives way to a sparse grid, unless its nodes are needed for a tight tolerance.
_MAX_PRODUCT_COUNT, _MIN_SPARSE_TOLERANCE = 2000, 1e-3
_FAR_PROBABILITY = 1e-3  # of a Normal vector
_FAR_DIRECTION_COUNT = 16  # per dimension
_FAR_STEPS = np.array([1.25, 2.25, 3.5])
_FAR_ALLOWANCES = np.array(
    [8, 40, 400]
)  # times a Normal: smooth growth, which the rule extrapolates
_SAFETY_FACTOR = 1.5


def integrate_by_product_rule(
    model: ConditionallyGaussianModel,
    transport: Transport,
    reference: Reference,
    tolerance: float,
    max_node_count: int,
    report: Callable[[int, float], None],
) -> Rule | None:
    """Raise the orders until two successive rules agree, or return None if they will not."""

    def apply_rule(scores: Array, log_weights: Array) -> Rule:
        sums, nodes = MomentSums(model, reference), transport.to_nodes(scores)
        log_volume = log_weights + transport.compute_log_jacobian(scores)
        weights, _, errors = sums.add(nodes, log_volume)
        with np.errstate(all="ignore"):
            error = math.inf if errors.max() > MAX_NODE_ERROR else sums.rounding_error
            return sums.build_rule(nodes, weights, 1, error)

    slices, orders, slice_error = [], [], 0.0
    for axis in np.eye(model.dim):
        if (axis_slice := AxisSlice.scan(model, transport, axis)) is None:
            return None
        # Each axis starts at the order that reproduces the trapezoid rule along it.
        fine = apply_rule(np.outer(axis_slice.scores, axis), axis_slice.log_volumes)
        for order in range(3, _MAX_FIRST_ORDER + 1):
            scores, log_volumes, _ = axis_slice.get_rule(order)
            rule = apply_rule(np.outer(scores, axis), log_volumes)
            if (distance := compute_distance(rule, fine, reference.scale)) < tolerance / 2:
                slices.append(axis_slice)
                orders.append(order)
                slice_error = max(slice_error, distance)
                break
        else:
            return None

    min_node_count = math.prod(order + 1 for order in orders)  # one rule alone has no error
    if min_node_count > (
        _MAX_PRODUCT_COUNT if tolerance >= _MIN_SPARSE_TOLERANCE else max_node_count
    ):
        arguments = model, transport, slices, reference, 0.9 * tolerance, max_node_count, report
        if rule := integrate_on_sparse_grid(*arguments):
            error = rule.error + _estimate_far_excess(model, transport, reference, rule, slices)
            return rule._replace(error=error) if error <= tolerance else None
    if min_node_count > max_node_count:
        return None
    previous, previous_change = None, math.inf
    while math.prod(orders) <= max_node_count and max(orders) <= _MAX_ORDER:
        axes = [each.get_rule(order) for each, order in zip(slices, orders, strict=True)]
        rule = apply_rule(*_build_product(axes, tolerance))
        change = math.inf if previous is None else compute_distance(rule, previous)
        error = _SAFETY_FACTOR * max(change, slice_error / 4) + rule.error
        report(len(rule.nodes), error)
        if error <= tolerance:
            excess = _estimate_far_excess(model, transport, reference, rule, slices)
            if error + excess <= tolerance:
                return rule._replace(error=error + excess)
            if not excess < 0.9 * tolerance:
                return None
        if previous is not None and not change < min(3 * previous_change, 50 * tolerance):
            return None
        previous, previous_change, orders = rule, change, [order + 1 for order in orders]
    return None


def _build_product(axes: list[AxisRule], tolerance: float) -> tuple[Array, Array]:
    """Build the product rule, without the corners that hold no weight."""
    scores = np.stack(np.meshgrid(*(axis.scores for axis in axes), indexing="ij"), axis=-1)
    scores = scores.reshape(-1, len(axes))
    log_weights = reduce(np.add.outer, [axis.log_volumes for axis in axes]).ravel()
    masses = reduce(np.multiply.outer, [axis.masses for axis in axes]).ravel()
    importance = masses * (1 + np.einsum("nj,nj->n", scores, scores))
    order = np.argsort(importance)
    kept = order[np.cumsum(importance[order]) > tolerance / 100]
    return scores[kept], log_weights[kept]


def _estimate_far_excess(
    model: ConditionallyGaussianModel,
    transport: Transport,
    reference: Reference,
    rule: Rule,
    slices: list[AxisSlice],
) -> float:
    """Estimate what the far region adds to the moments, beyond what smooth growth explains."""
    dim = model.dim
    directions = np.random.default_rng(0).standard_normal((_FAR_DIRECTION_COUNT * dim // 2, dim))
    directions = (
        np.vstack([directions, -directions])
        / np.tile(np.linalg.norm(directions, axis=1), 2)[:, None]
    )
    radii = math.sqrt(special.chdtri(dim, _FAR_PROBABILITY)) + _FAR_STEPS
    scores = (radii[:, None, None] * directions).reshape(-1, dim)
    sphere_area = 2 * math.pi ** (dim / 2) / math.gamma(dim / 2)
    shells = np.log(sphere_area * radii ** (dim - 1) * np.gradient(radii) / len(directions))
    log_volume = np.repeat(shells, len(directions))
    weights, importance, errors = MomentSums(model, reference).add(
        transport.to_nodes(scores), log_volume + transport.compute_log_jacobian(scores)
    )
    log_product = sum(each.interpolate_log_pdf(z) for each, z in zip(slices, scores.T, strict=True))
    # A node may overflow where its slices have ended, as a scale does on its way to 0.
    if errors.max(where=np.isfinite(log_product), initial=0) > MAX_NODE_ERROR:
        return math.inf
    # The rule has integrated the product of the slices, as well as anything Normal.
    log_normal = -(np.repeat(radii, len(directions)) ** 2 + dim * math.log(math.tau)) / 2
    normal = np.exp(log_volume + np.maximum(log_normal, log_product))
    weights_over_total = weights * math.exp(reference.log_mass - rule.log_evidence)
    excess = (
        (weights_over_total - np.repeat(_FAR_ALLOWANCES, len(directions)) * normal).clip(0)
        * importance
        / weights.clip(1e-300)
    )
    return float(excess.sum()) / 2  # an sd moves by half as much as a variance
