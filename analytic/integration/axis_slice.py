"""Gauss rules whose weight function is the density along one axis of a `Transport`.

A product of such rules is exact for a density that is the product of its slices, however skewed
they are. Only the dependence between the axes, and the moments, then need a higher order.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp, softmax

from ..inputs.arrays import Array
from .integrand import MAX_NODE_ERROR, ConditionallyGaussianModel
from .transport import Transport

_STEP = 0.4  # of the trapezoid rule, in Normal scores
_FIRST_RADIUS, _EXTENSION, _MAX_RADIUS = 15, 6, 50  # in steps
_NEGLIGIBLE_FALL = 16  # of the log density
_BIN_COUNT, _TEMPERATURE = 2048, 0.8  # of a proposal, whose density is the slice's to that power


class AxisRule(NamedTuple):
    """Scores z, the log weights for ∫ f(z) dz, and each node's share of the slice's mass."""

    scores: Array
    log_volumes: Array
    masses: Array


class AxisSample(NamedTuple):
    """Scores from a proposal, and a histogram of the slice that they can be reweighted to."""

    scores: Array
    log_pdf: Array  # of the proposal
    log_ratios: Array  # of the histogram's density to the proposal's
    moments: tuple[Array, Array]  # the histogram's mean and mean square


class AxisSlice:
    """The density on a trapezoid grid of `scores`, whose log weights are `log_volumes`."""

    def __init__(self, evaluate: Callable[[Array], Array], scores: Array, values: Array) -> None:
        self._evaluate, self.scores = evaluate, scores
        self.log_volumes = np.full(len(scores), math.log(_STEP))
        self._log_mass = float(np.asarray(logsumexp(values + self.log_volumes)))
        self._log_pdf = values - self._log_mass
        self._masses = np.exp(values + self.log_volumes - self._log_mass)
        self.get_rule = cache(self._build_rule)

    @classmethod
    def scan(
        cls, model: ConditionallyGaussianModel, transport: Transport, axis: Array
    ) -> Self | None:
        """Evaluate outward until the density is negligible, or return None if it is not usable."""

        def evaluate(scores: Array) -> Array:
            points = np.outer(scores, axis)
            log_density, error = model.compute_densities(transport.to_nodes(points))
            log_density += transport.compute_log_jacobian(points)
            return np.where(error < MAX_NODE_ERROR, log_density, -np.inf)

        steps = np.arange(-_FIRST_RADIUS, _FIRST_RADIUS + 1)
        values = evaluate(np.float64(_STEP) * steps)
        while (is_open := values[[0, -1]] > values.max() - _NEGLIGIBLE_FALL).any():
            if np.abs(steps).max() > _MAX_RADIUS:
                return None
            offsets = np.arange(1, _EXTENSION + 1)
            left, right = steps[0] - offsets[::-1], steps[-1] + offsets
            left, right = left[: _EXTENSION * is_open[0]], right[: _EXTENSION * is_open[1]]
            new = evaluate(_STEP * np.append(left, right))
            steps, values = (
                np.r_[left, steps, right],
                np.r_[new[: len(left)], values, new[len(left) :]],
            )
        # A density that ends abruptly has a jump, or has lost its digits.
        is_finite = np.isfinite(values)
        edges = (
            values[:-1][is_finite[:-1] & ~is_finite[1:]],
            values[1:][is_finite[1:] & ~is_finite[:-1]],
        )
        if not is_finite.any() or (np.concatenate(edges) > values.max() - _NEGLIGIBLE_FALL).any():
            return None
        return cls(evaluate, np.float64(_STEP) * steps[is_finite], values[is_finite])

    def interpolate_log_pdf(self, scores: Array) -> Array:
        """Interpolate the slice's normalized log density, which is −∞ beyond the grid."""
        return np.interp(scores, self.scores, self._log_pdf, -np.inf, -np.inf)

    def draw(self, uniform: Array) -> AxisSample:
        """Map `uniform` to scores, with a slightly wider density than the slice's."""
        edges, width = np.linspace(self.scores[0], self.scores[-1], _BIN_COUNT + 1, retstep=True)
        centers = (edges[1:] + edges[:-1]) / 2
        log_pdf = self.interpolate_log_pdf(centers)
        own, wider = softmax(log_pdf), softmax(_TEMPERATURE * log_pdf)
        scores = np.interp(uniform, np.append(0, wider.cumsum()), edges)
        bins = np.searchsorted(edges[1:-1], scores, side="right")
        moments = own @ centers, own @ centers**2 + width**2 / 12
        return AxisSample(
            scores, np.log(wider[bins] / width), np.log(own[bins] / wider[bins]), moments
        )

    def _build_rule(self, order: int) -> AxisRule:
        """Golub-Welsch: the nodes are the eigenvalues of the Lanczos matrix of the grid."""
        vectors = np.sqrt(self._masses)[None]
        for _ in range(min(order, np.count_nonzero(self._masses > 1e-30)) - 1):
            vector = self.scores * vectors[-1]
            for _ in range(2):  # orthogonalizing twice is enough
                vector -= (vectors @ vector) @ vectors
            vectors = np.vstack([vectors, vector / np.linalg.norm(vector)])
        scores, eigenvectors = np.linalg.eigh(vectors * self.scores @ vectors.T)
        masses = (eigenvectors[0] ** 2).clip(1e-300)
        return AxisRule(scores, np.log(masses) + self._log_mass - self._evaluate(scores), masses)
