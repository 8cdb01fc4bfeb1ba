"""A polynomial fit of an expensive log density, for distribution functions that need many nodes."""

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np

from ..inputs.arrays import Array
from .transport import Transport

_MAX_DEGREE = 10
_NODES_PER_COEFFICIENT = 5
_MAX_COEFFICIENT_COUNT = 400
_COMPRESSION = 4.0  # the features are bounded, so that the fit cannot run away in a tail
_MAX_RESIDUAL = 0.02  # its effect on a distribution function is about a tenth of that


def fit_surrogate(
    transport: Transport, nodes: Array, log_density: Array, weights: Array
) -> Callable[[Array], Array] | None:
    """Fit log p − log q, for the transport's density q, or return None if it fits too poorly."""
    dim = nodes.shape[1]
    monomials: list[tuple[int, ...]] = []
    for degree in range(_MAX_DEGREE + 1):
        new = list(combinations_with_replacement(range(dim), degree))
        if len(monomials) + len(new) > min(
            len(nodes) / _NODES_PER_COEFFICIENT, _MAX_COEFFICIENT_COUNT
        ):
            break
        monomials += new
    if len(monomials) <= 1 + dim:
        return None

    def build_features(points: Array) -> Array:
        bounded = np.tanh(transport.to_scores(points).T / (2 * _COMPRESSION)) * 2
        features: dict[tuple[int, ...], Array] = {(): np.ones(len(points))}
        for monomial in monomials[1:]:
            features[monomial] = features[monomial[:-1]] * bounded[monomial[-1]]
        return np.array(list(features.values())).T

    ratios, scale = log_density - transport.compute_log_pdf(nodes), np.sqrt(weights / weights.sum())
    is_used = weights > 1e-6 * weights.max()
    ratios, scale, features = ratios[is_used], scale[is_used], build_features(nodes[is_used])
    coefficients = np.linalg.lstsq(features * scale[:, None], ratios * scale)[0]
    residual = np.linalg.norm((features @ coefficients - ratios) * scale)
    if not residual < _MAX_RESIDUAL * (1 - len(monomials) / len(ratios)):
        return None

    def evaluate(points: Array) -> Array:
        blocks = np.array_split(points, len(points) // 2048 + 1)
        fitted = np.concatenate([build_features(block) @ coefficients for block in blocks])
        return transport.compute_log_pdf(points) + fitted.clip(ratios.min(), ratios.max())

    return evaluate
