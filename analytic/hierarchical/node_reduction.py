"""A small quadrature rule with the same low-order moments as a large one.

A prediction costs one conditional solve per node, and a fit can have tens of thousands of nodes.
By Carathéodory's theorem, m of them can be reweighted to reproduce any m weighted sums exactly.
The sums here are those of polynomials in the hyperparameters, so smooth functions keep their mean.
"""

import math
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from ..inputs.arrays import Array
from ..integration.forms import Indices

_MAX_UNREDUCED_NODE_COUNT = 256
_MAX_POLYNOMIAL_COUNT = 130
_MIN_DEGREE, _MAX_DEGREE = 3, 10


def reduce_nodes(
    values: Array, weights: Array, is_scale: NDArray[np.bool_]
) -> tuple[Indices, Array]:
    """Select nodes, and return their indices and new weights.

    Parameters
    ----------
    values : ndarray, shape (nodes, dim)
        The hyperparameters.
    weights : ndarray, shape (nodes,)
    is_scale : ndarray of bool, shape (dim,)
    """
    if len(weights) <= _MAX_UNREDUCED_NODE_COUNT:
        return np.arange(len(weights)), weights
    indices = np.flatnonzero(weights > 1e-13)
    weights = weights[indices] / weights[indices].sum()
    features = _build_features(values[indices], weights, is_scale)
    # Each round merges the nodes into 2m bins, and eliminates half of the bins.
    while len(indices) > (feature_count := features.shape[1]):
        starts = np.unique(np.linspace(0, len(indices), 2 * feature_count, False).astype(np.intp))
        factors = _eliminate_rows(np.add.reduceat(weights[:, None] * features, starts))
        weights = weights * np.repeat(factors, np.diff(starts, append=len(indices)))
        is_kept = weights > 0
        indices, weights, features = indices[is_kept], weights[is_kept], features[is_kept]
    return indices, weights / weights.sum()


def _build_features(values: Array, weights: Array, is_scale: NDArray[np.bool_]) -> Array:
    """Evaluate all monomials up to a degree, and four powers of each scale, for the tails."""
    scales = values[:, is_scale] / np.exp(weights @ np.log(values[:, is_scale]))
    # Conditional moments are smooth in a scale near 0, and in its logarithm far from 0.
    t = np.column_stack([np.arcsinh(scales), values[:, ~is_scale]])
    t = (t - weights @ t) / np.sqrt(weights @ (t - weights @ t) ** 2).clip(1e-300)
    dim, degree = t.shape[1], _MAX_DEGREE
    while degree > _MIN_DEGREE and math.comb(dim + degree, dim) > _MAX_POLYNOMIAL_COUNT:
        degree -= 1
    monomials: dict[tuple[int, ...], Array] = {(): np.ones(len(t))}
    for order in range(1, degree + 1):
        for axes in combinations_with_replacement(range(dim), order):
            monomials[axes] = monomials[axes[:-1]] * t[:, axes[-1]]
    features = np.column_stack([*monomials.values(), *(scales**power for power in range(1, 5))])
    return features / (weights @ np.abs(features)).clip(1e-300)


def _eliminate_rows(matrix: Array) -> Array:
    """Find factors f ≥ 0 with fᵀ matrix = 1ᵀ matrix and at most as many nonzeros as columns."""
    norms = np.linalg.norm(matrix, axis=1)
    null_space = np.linalg.qr(matrix / norms[:, None], "complete").Q[:, matrix.shape[1] :].T.copy()
    factors = norms.copy()
    for index, direction in enumerate(null_space):
        # Step along a null vector, either way, until the first factor reaches 0.
        with np.errstate(divide="ignore", invalid="ignore"):
            steps = np.where(np.abs(direction) > 1e-13, factors / direction, np.inf)
        pivot = np.argmin(np.abs(steps))
        factors = np.maximum(factors - steps[pivot] * direction, 0)
        later = null_space[index + 1 :]
        later -= np.outer(later[:, pivot] / direction[pivot], direction)
        factors[pivot] = later[:, pivot] = 0
    return factors / norms
