"""Importance sampling on scrambled Sobol points, for more dimensions than a lattice can fill.

Independent scramblings give independent estimates, whose spread is the standard error.
"""

import math
from collections.abc import Callable

import numpy as np

from ..inputs.arrays import Array
from .integrand import MAX_NODE_ERROR, ConditionallyGaussianModel
from .moments import MomentSums, Reference, Rule
from .proposal import Proposal, adapt_proposal

_REPLICATE_COUNT = 8
_STANDARD_ERROR_COUNT = 3.5  # t with 7 degrees of freedom exceeds it once in 100
_FIRST_REPLICATE_SIZE = 256
_MAX_RESTART_COUNT = 5
_OUTLYING_IMPORTANCE = 400  # times the mean
_MAX_KEPT_NODE_COUNT = 2**18


def integrate_by_sobol(
    model: ConditionallyGaussianModel,
    proposal: Proposal,
    reference: Reference,
    tolerance: float,
    max_node_count: int,
    report: Callable[[int, float], None],
) -> tuple[Rule, Proposal]:
    """Adapt `proposal` and integrate. A run that meets outlying weights adapts it again.

    Returns
    -------
    Rule
        Its `error` exceeds `tolerance` if `max_node_count` is too few.
    Proposal
    """

    def compute_weights(nodes: Array, log_volume: Array) -> Array:
        weights, importance, _ = MomentSums(model, reference).add(nodes, log_volume)
        return np.sqrt(weights) * np.sqrt(weights + importance / 16)

    pilot_size = min(max_node_count // 32, 2**15, round(100 / tolerance))
    proposal = adapt_proposal(proposal, compute_weights, pilot_size)
    restart_count = 0
    while True:
        may_restart = restart_count < _MAX_RESTART_COUNT
        rule, outliers = _refine(
            model, proposal, reference, tolerance, max_node_count, may_restart, report
        )
        if not len(outliers):
            return rule, proposal
        proposal = adapt_proposal(proposal.extend(outliers), compute_weights, pilot_size, 3)
        restart_count += 1


def _refine(
    model: ConditionallyGaussianModel,
    proposal: Proposal,
    reference: Reference,
    tolerance: float,
    max_node_count: int,
    may_restart: bool,
    report: Callable[[int, float], None],
) -> tuple[Rule, Array]:
    """Double the nodes until the error is within `tolerance`, or some nodes dominate it."""
    sums = MomentSums(model, reference, _REPLICATE_COUNT)
    kept_nodes, kept_weights = list[Array](), list[Array]()
    start, stop = 0, proposal.count_units(_FIRST_REPLICATE_SIZE)
    unusable_count, previous_error = 0, math.inf
    while True:
        node_count = stop * int(proposal.shares.sum()) * _REPLICATE_COUNT
        outliers = list[Array]()
        for replicate in range(_REPLICATE_COUNT):
            nodes, log_pdf = proposal.generate_sobol(start, stop, replicate)
            weights, importance, errors = sums.add(nodes, -log_pdf, replicate)
            if importance.max() > _OUTLYING_IMPORTANCE * importance.mean():
                outliers.append(nodes[importance.argmax()])
            unusable_count += _count_relevant(nodes, weights, errors > MAX_NODE_ERROR, proposal)
            if node_count <= _MAX_KEPT_NODE_COUNT or not start:
                kept_nodes.append(nodes)
                kept_weights.append(weights)
        error = _STANDARD_ERROR_COUNT * _estimate_standard_error(sums)
        # An estimate from 8 replicates can be low by luck. The true error at best falls as N^−1.5.
        error, previous_error = max(error, previous_error / 3 if start else 2 * error), error
        error += sums.rounding_error + unusable_count / node_count
        report(node_count, error)
        is_hopeless = node_count > 2**16 and error * node_count / max_node_count > 2 * tolerance
        if error <= 2 * tolerance or not may_restart:
            outliers = []
        if error <= tolerance or 2 * node_count > max_node_count or is_hopeless or outliers:
            nodes, weights = np.vstack(kept_nodes), np.concatenate(kept_weights)
            return sums.build_rule(nodes, weights, 1 / node_count, error), np.array(outliers)
        start, stop = stop, 2 * stop


def _estimate_standard_error(sums: MomentSums) -> float:
    _, pooled_sd = sums.compute_moments()
    estimates = np.array(
        [sums.compute_moments(slice(index, index + 1)) for index in range(_REPLICATE_COUNT)]
    )
    spread = np.append(
        estimates.std(axis=0, ddof=1) / pooled_sd, sums.total.std(ddof=1) / sums.total.mean()
    )
    return float(np.nan_to_num(spread, nan=math.inf).max()) / math.sqrt(_REPLICATE_COUNT)


def _count_relevant(
    nodes: Array, weights: Array, is_unusable: np.ndarray, proposal: Proposal
) -> float:
    """Estimate the weight of the unusable nodes, in units of the mean, from their neighbors."""
    if not is_unusable.any():
        return 0.0
    if is_unusable.mean() > 0.5:
        return float(is_unusable.sum())
    from scipy.spatial import KDTree

    scores = np.nan_to_num(proposal.transport.to_scores(nodes)).clip(-1e6, 1e6)
    _, nearest = KDTree(scores[~is_unusable]).query(scores[is_unusable])
    return float(weights[~is_unusable][nearest].sum() / (weights.mean() or 1))
