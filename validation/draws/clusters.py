"""Finds draws that are copies of each other: repeated particles and antithetic pairs.

Such draws can be far apart in a chain, or in different chains, where no autocorrelation shows
their dependence. Each set of copies is a cluster, which counts as one draw in a Monte Carlo error.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from ...analytic.inputs.arrays import Array
from .mcse import MIN_CHAIN_LENGTH
from .normal_scores import Scores

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MIN_PAIRS_PER_DRAW = 0.005  # fewer pairs of copies inflate a variance by under 1%
_MAX_HASHED_COLUMN_COUNT, _MAX_PROJECTED_COLUMN_COUNT = 16, 8
_MIN_MIRROR_TOLERANCE = 1e-9


def _select_hashed_columns(values: Array) -> Array:
    return values[..., :: math.ceil(values.shape[-1] / _MAX_HASHED_COLUMN_COUNT)]


def hash_rows(values: Array) -> np.ndarray:
    """Return a 64-bit hash of evenly spaced entries along the last axis of float64 `values`."""
    bits = np.ascontiguousarray(_select_hashed_columns(values)).view(np.uint64)
    multipliers = np.random.default_rng(0).integers(2**63, size=bits.shape[-1], dtype=np.uint64)
    # Folding the high bits down lets a difference in sign or exponent alone reach the product.
    return (bits ^ (bits >> 32)) @ (2 * multipliers + 1)


def find_clusters(points: Array, scores: Scores) -> csr_array | None:
    """Return the (cluster, draw) indicator matrix, or None if the draws need no clusters.

    Clusters are in the order of their first draws. Repeats that are only consecutive, as from a
    rejected proposal, are ordinary autocorrelation.
    """
    values = points.reshape(-1, points.shape[2])
    hashes = hash_rows(values)
    _, first_indices, labels = np.unique(hashes, return_index=True, return_inverse=True)
    pair_labels = _label_antithetic_pairs(values, scores, first_indices)
    if pair_labels is not None:
        _, first_indices, labels = np.unique(
            pair_labels[labels], return_index=True, return_inverse=True
        )
    elif not _has_repeated_particles(labels, scores):
        return None
    from scipy.sparse import csr_array

    rows = np.argsort(np.argsort(first_indices))[labels]
    shape = max(len(first_indices), MIN_CHAIN_LENGTH), len(rows)
    return csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))), shape=shape)


def _has_repeated_particles(labels: np.ndarray, scores: Scores) -> bool:
    """Whether many values recur after a gap, more often than rounding explains."""
    run_counts = np.bincount(labels[np.diff(labels, prepend=-1) != 0])
    # A few values that recur often, as at a clipping bound, are an error for the tests to find.
    if np.mean(run_counts > 1) < _MIN_PAIRS_PER_DRAW:
        return False
    pair_count = run_counts @ (run_counts - 1) / 2
    tie_probability = np.prod(_select_hashed_columns(scores.tie_probability))
    expected_pair_count = run_counts.sum() ** 2 / 2 * tie_probability
    return bool(pair_count > 2 * expected_pair_count + _MIN_PAIRS_PER_DRAW * len(labels))


@np.errstate(all="ignore")  # draws far from the posterior may overflow
def _label_antithetic_pairs(
    values: Array, scores: Scores, indices: np.ndarray
) -> np.ndarray | None:
    """Label the distinct draws at `indices` so that mirror images share a label, if there are any.

    The centre of reflection is that of the posterior in scores, or that of the draws in values.
    """
    columns = slice(_MAX_PROJECTED_COLUMN_COUNT)
    if len(values) * np.prod(scores.tie_probability[columns]) > 1:
        return None  # values on a coarse lattice are mirror images by coincidence
    deviations = values[:, columns] - values[0, columns]
    spaces = [deviations / scores.sample[:, columns].std(axis=0).clip(1e-300)]
    spaces += [
        array.reshape(len(values), -1)[:, columns] for array in (scores.marginal, scores.joint)
    ]
    tolerance = _MIN_MIRROR_TOLERANCE + 6 * math.sqrt(scores.rounding_variance[columns].mean())
    min_link_count = len(indices) * (_MIN_PAIRS_PER_DRAW + len(indices) * tolerance / 2)
    direction = np.random.default_rng(0).uniform(0.5, 1, _MAX_PROJECTED_COLUMN_COUNT)
    for space in spaces:
        unit = direction[: space.shape[1]]
        projection = (space @ (unit / np.linalg.norm(unit)))[indices]
        if space is spaces[0]:
            projection -= projection.mean()
        order = np.argsort(np.abs(projection))
        ordered = projection[order]
        is_linked = (np.abs(ordered[1:] + ordered[:-1]) < tolerance) & (ordered[1:] != ordered[:-1])
        if np.count_nonzero(is_linked) > min_link_count:
            labels = np.empty(len(indices), int)
            labels[order] = np.concatenate([[0], np.cumsum(~is_linked)])
            return labels
    return None
