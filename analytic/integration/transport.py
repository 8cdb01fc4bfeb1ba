"""A smooth map from a standard Normal vector onto a skewed, heavy-tailed distribution.

    θ = center + frame @ x,  x_j = (sinh(k_j z_j + e_j) − sinh e_j)/(k_j cosh e_j).

Each x_j has Johnson's SU distribution, with tail weight k and skew e. The log of a scale has an
exponential tail on one side and a steep one on the other; in z it is nearly Normal, which saves
most of the nodes of a quadrature rule.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from ..inputs.arrays import Array

FIT_SCORES = np.array([-3, -2, -1, -0.4, 0.4, 1, 2, 3])
_TAIL_WEIGHTS, _SKEWS = (
    grid.ravel()
    for grid in np.meshgrid([0.08, 0.12, 0.17, 0.23, 0.3, 0.4, 0.5, 0.7, 1], np.linspace(-1, 1, 17))
)


@dataclass(frozen=True, eq=False)
class Transport:
    """The map, with `frame` of shape (dim, dim) and the other fields of shape (dim,)."""

    center: Array
    frame: Array
    tail_weight: Array
    skew: Array

    @classmethod
    def from_quantiles(
        cls, center: Array, frame: Array, quantiles: Array, scores: Array = FIT_SCORES
    ) -> Self:
        """Fit x_j(`scores`) to `quantiles`, shape (dim, scores), by least squares in z."""
        shapes = _apply_johnson(scores, _TAIL_WEIGHTS[:, None], _SKEWS[:, None])
        weights = np.cosh(_TAIL_WEIGHTS[:, None] * scores + _SKEWS[:, None]) ** -2
        weights /= weights.sum(axis=1, keepdims=True)
        shape_mean = (weights * shapes).sum(axis=1)
        shapes = shapes - shape_mean[:, None]
        mean, variance = quantiles @ weights.T, (weights * shapes**2).sum(axis=1)
        scale = quantiles @ (weights * shapes).T / variance
        unexplained = quantiles**2 @ weights.T - mean**2 - scale**2 * variance
        best = np.argmin(unexplained / (scale**2 * variance).clip(1e-300), axis=1)
        mean, scale = (values[np.arange(len(best)), best] for values in (mean, scale))
        center = center + frame @ (mean - scale * shape_mean[best])
        return cls(center, frame * scale.clip(1e-6), _TAIL_WEIGHTS[best], _SKEWS[best])

    @classmethod
    def from_sample(cls, points: Array, weights: Array, fallback_frame: Array) -> Self:
        """Fit weighted `points`, shrunk toward `fallback_frame` where they are too few."""
        weights = weights / weights.sum()
        center = weights @ points
        whitened = np.linalg.solve(fallback_frame, (points - center).T)
        shrinkage = min(1.0, (2 * len(center) * (weights @ weights)) ** 2)
        covariance = (whitened * weights) @ whitened.T + shrinkage * np.eye(len(center))
        frame = align_frame(fallback_frame @ np.linalg.cholesky(covariance))
        quantiles = np.empty((len(center), len(FIT_SCORES)))
        for axis, values in enumerate(np.linalg.solve(frame, (points - center).T)):
            order = np.argsort(values)
            cumulative = np.cumsum(weights[order]) - weights[order] / 2
            quantiles[axis] = np.interp(ndtr(FIT_SCORES), cumulative, values[order])
        shrinkage = min(1.0, 30 * (weights @ weights))
        return cls.from_quantiles(center, frame, quantiles + shrinkage * (FIT_SCORES - quantiles))

    def to_nodes(self, scores: Array) -> Array:
        """Map z to θ, both of shape (…, dim)."""
        return self.center + _apply_johnson(scores, self.tail_weight, self.skew) @ self.frame.T

    def to_scores(self, nodes: Array) -> Array:
        """Map θ to z."""
        x = (nodes - self.center) @ np.linalg.inv(self.frame).T
        argument = x * (self.tail_weight * np.cosh(self.skew)) + np.sinh(self.skew)
        return (np.arcsinh(argument) - self.skew) / self.tail_weight

    def compute_log_jacobian(self, scores: Array) -> Array:
        """Compute log |det ∂θ/∂z|."""
        slopes = np.cosh(self.tail_weight * scores + self.skew) / np.cosh(self.skew)
        return np.log(slopes.prod(axis=-1)) + np.linalg.slogdet(self.frame)[1]

    def compute_log_pdf(self, nodes: Array) -> Array:
        """Compute the log density of θ when z is standard Normal."""
        scores = self.to_scores(nodes)
        squares = np.einsum("...j,...j->...", scores, scores) + len(self.center) * math.log(
            math.tau
        )
        return -squares / 2 - self.compute_log_jacobian(scores)


def align_frame(frame: Array) -> Array:
    """Rotate a square root of a covariance so that its columns lie nearest the coordinate axes.

    Skew and heavy tails mostly belong to single hyperparameters.
    """
    left, _, right = np.linalg.svd(frame / np.linalg.norm(frame, axis=1, keepdims=True))
    return frame @ right.T @ left.T


def _apply_johnson(scores: Array, tail_weight: Array, skew: Array) -> Array:
    return (np.sinh(tail_weight * scores + skew) - np.sinh(skew)) / (tail_weight * np.cosh(skew))
