"""Correlation matrices under the LKJ prior, p(C) ∝ det(C)^(η − 1).

C is parameterized by its canonical partial correlations p = tanh(u), one per pair (k, i) with
k < i. Under LKJ(η) they are independent, and (1 + p)/2 ~ Beta(b, b) with b = η + (Q − 2 − k)/2
(Lewandowski, Kurowicka and Joe, 2009). Pairs are in the order of `numpy.triu_indices(Q, 1)`.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from ..inputs.arrays import Array


class Correlations(NamedTuple):
    """One correlation matrix per node."""

    factor: Array  # the lower Cholesky factor, shape (nodes, Q, Q)
    values: Array  # the entries above the diagonal, shape (nodes, pairs)
    log_prior: Array  # the log density of u
    log_jacobian: Array  # log |∂values/∂u|


def constrain_correlations(u: Array, size: int, eta: float) -> Correlations:
    """Map coordinates of shape (nodes, pairs) to correlation matrices of `size` × `size`."""
    first, second = np.triu_indices(size, 1)
    log_complement = 2 * (math.log(2) - np.logaddexp(u, -u))  # log(1 − p²)
    factor, remainder = np.zeros((len(u), size, size)), np.ones((len(u), size))
    for pair, (k, i) in enumerate(zip(first, second, strict=True)):
        factor[:, i, k] = np.tanh(u[:, pair]) * remainder[:, i]
        remainder[:, i] *= np.exp(log_complement[:, pair] / 2)
    factor[:, range(size), range(size)] = remainder
    shapes = _compute_beta_shapes(size, eta)
    log_constant = np.sum((2 * shapes - 1) * math.log(2) + betaln(shapes, shapes))
    return Correlations(
        factor,
        np.einsum("npk,npk->np", factor[:, first], factor[:, second]),
        log_complement @ shapes - log_constant,
        log_complement @ (shapes - eta + 1),
    )


def unconstrain_correlations(values: Array, size: int) -> Array:
    """Invert `constrain_correlations`. A matrix that is not positive definite gives NaN."""
    first, second = np.triu_indices(size, 1)
    partial = np.tile(np.eye(size), (len(values), 1, 1))
    partial[:, first, second] = partial[:, second, first] = values
    u = np.empty(values.shape)
    for k in range(size - 1):
        row = partial[:, k, k + 1 :]
        u[:, first == k] = np.arctanh(row)
        complement = np.sqrt(1 - row**2)
        partial[:, k + 1 :, k + 1 :] -= row[:, :, None] * row[:, None, :]
        partial[:, k + 1 :, k + 1 :] /= complement[:, :, None] * complement[:, None, :]
    return u


def draw_correlation_coordinates(
    count: int, size: int, eta: float, rng: np.random.Generator
) -> Array:
    """Draw u from the prior: shape (count, pairs)."""
    shapes = _compute_beta_shapes(size, eta)
    partial = 2 * rng.beta(shapes, shapes, (count, len(shapes))) - 1
    return np.arctanh(partial.clip(-1 + 1e-15, 1 - 1e-15))


def _compute_beta_shapes(size: int, eta: float) -> Array:
    return eta + (size - 2 - np.triu_indices(size, 1)[0]) / 2
