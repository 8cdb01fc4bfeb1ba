"""The exact posteriors of the targets that are not one of the library's models."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import NoReturn

import numpy as np
from scipy import stats
from scipy.special import ndtr

from ...analytic import InputError, Posterior
from ...analytic.formatting import TextTable, format_number
from ...analytic.inputs.arrays import Array
from ...analytic.integration import integrate
from ...analytic.layout import Variable, VariableLayout
from ...analytic.posterior import (
    Distribution,
    Estimate,
    compute_normal_scores,
    compute_tail_probabilities,
)
from .density import TargetDensity, compute_normal_log_pdf
from .linear_gaussian import LinearGaussianDensity
from .nonlinear_densities import BananaDensity, LogisticDensity, TwoModeDensity

_INTEGRATION_TOLERANCE = 1e-4


class TargetPosterior(Posterior):
    """A posterior whose sampler's view is `density`. Its last coordinates are log scales."""

    model = None

    def __init__(
        self, density: TargetDensity, variables: Iterable[Variable], scale_count: int = 0
    ) -> None:
        self._density, self._variables = density, VariableLayout(variables)
        self._scales = slice(density.dim - scale_count, None)

    @property
    def variables(self) -> VariableLayout:
        return self._variables

    def estimates(self, prob: float = 0.95) -> list[Estimate]:
        marginals, tails = map(self.marginal, self.parameters), compute_tail_probabilities(prob)
        return [
            Estimate(name, *map(float, (marginal.mean(), marginal.std(), *marginal.ppf(tails))))
            for name, marginal in zip(self.parameters, marginals, strict=True)
        ]

    def as_table(self, prob: float = 0.95) -> TextTable:
        rows = [[name, *map(format_number, values)] for name, *values in self.estimates(prob)]
        tails = [f"{100 * tail:g}%" for tail in compute_tail_probabilities(prob)]
        return TextTable("Exact posterior", ["", "mean", "sd", *tails], rows).truncate()

    def update(self, *data: object, **kwargs: object) -> NoReturn:
        raise InputError("a target's data are fixed, so its posterior cannot be updated")

    def log_pdf(self, points: Array) -> Array:
        u = self._compute_coordinates(points)
        return self.log_density(u) - u[..., self._scales].sum(axis=-1)

    @cached_property
    def initial_point(self) -> Array:  # pyright: ignore[reportIncompatibleMethodOverride]
        u = self._compute_coordinates(self._random_points(101, np.random.default_rng(0)))
        return u[np.argsort(self.log_density(u))[50]]  # the mode of a funnel is not in its bulk

    def constrain(self, u: Array) -> Array:
        points = np.array(u, dtype=np.float64)
        points[..., self._scales] = np.exp(points[..., self._scales])
        return points

    def log_density(self, u: Array) -> Array:
        log_joint = self._density.compute_log_joint(*self._density.convert_coordinates(u))
        return log_joint - self.log_evidence

    def gradient(self, u: Array) -> Array:
        return self._density.compute_gradient(*self._density.convert_coordinates(u))

    def _compute_coordinates(self, points: Array) -> Array:
        u = np.array(points, dtype=np.float64)
        u[..., self._scales] = np.log(u[..., self._scales])
        return u


class IntegratedTargetPosterior(TargetPosterior):
    """A posterior by quadrature over its last `hyperparameter_count` parameters."""

    def __init__(
        self,
        density: LinearGaussianDensity | BananaDensity | LogisticDensity,
        variables: Iterable[Variable],
        hyperparameter_count: int,
    ) -> None:
        has_scales = isinstance(density, LinearGaussianDensity)
        super().__init__(density, variables, hyperparameter_count * has_scales)
        self._compute_latent = density.compute_latent
        self._latent_count = density.dim - hyperparameter_count
        self._mixture = integrate(
            density.build_integrand(self.hyperparameters), _INTEGRATION_TOLERANCE
        )

    @property
    def log_evidence(self) -> float:
        return self._mixture.log_evidence

    @property
    def integration_error(self) -> float:
        return self._mixture.integration_error

    @property
    def hyperparameters(self) -> tuple[str, ...]:
        return self.parameters[self._latent_count :]

    @property
    def joint_score_names(self) -> tuple[str, ...]:
        return self.parameters[: self._latent_count + 1]

    @property
    def hyperparameter_correlation(self) -> Array:
        return self._mixture.score_correlation

    # The mixture lists the hyperparameters first, so its parameters are a rotation of ours.

    def marginal(self, name: str) -> Distribution:
        return self._mixture.get_marginal((self._find_index(name) - self._latent_count) % self.dim)

    def marginal_scores(self, points: Array) -> Array:
        rotated = np.roll(points, -self._latent_count, axis=-1).reshape(-1, self.dim)
        scores = self._mixture.compute_scores(rotated).reshape(points.shape)
        return np.roll(scores, self._latent_count, axis=-1)

    def joint_scores(self, points: Array) -> Array:
        rows, first = points.reshape(-1, self.dim), self._latent_count
        u = self._compute_coordinates(rows)
        whitened = self._mixture.whiten(u[:, first:], self._compute_latent(u))
        scores = np.hstack([whitened, self._mixture.compute_scores(rows[:, first : first + 1])])
        return scores.reshape(*points.shape[:-1], -1)

    def _random_points(self, n: int, rng: np.random.Generator) -> Array:
        return np.roll(self._mixture.draw(n, rng)[2], self._latent_count, axis=-1)


class TwoModePosterior(TargetPosterior):
    """The closed form of `TwoModeDensity`: a mixture of two Normals, and an independent Normal."""

    def __init__(self, density: TwoModeDensity, variables: Iterable[Variable]) -> None:
        super().__init__(density, variables)
        variance = density.prior_sd**2 + 1  # of an observation
        self._sd = density.prior_sd / math.sqrt(variance)
        self._offset, self._weight = density.y * self._sd, density.weight
        self._log_evidence = compute_normal_log_pdf(np.array([density.y, 0]), variance**0.5).sum()

    @property
    def log_evidence(self) -> float:
        return float(self._log_evidence)

    def marginal(self, name: str) -> Distribution:
        if self._find_index(name):
            return stats.norm(0, self._sd)
        return _SymmetricNormalMixture(name="two_modes")(self._offset, self._weight, scale=self._sd)

    def marginal_scores(self, points: Array) -> Array:
        first = compute_normal_scores(self.marginal(self.parameters[0]), points[..., :1])
        return np.concatenate([first, points[..., 1:] / self._sd], axis=-1)

    def joint_scores(self, points: Array) -> Array:
        return self.marginal_scores(points)

    def _random_points(self, n: int, rng: np.random.Generator) -> Array:
        standardized = rng.standard_normal((n, 2))
        standardized[:, 0] += np.where(rng.random(n) < self._weight, self._offset, -self._offset)
        return self._sd * standardized


class _SymmetricNormalMixture(stats.rv_continuous):
    """N(offset, 1) with probability `weight`, and otherwise N(−offset, 1)."""

    def _pdf(self, x: Array, offset: Array, weight: Array) -> Array:  # pyright: ignore[reportIncompatibleMethodOverride]
        return weight * stats.norm.pdf(x - offset) + (1 - weight) * stats.norm.pdf(x + offset)

    def _cdf(self, x: Array, offset: Array, weight: Array) -> Array:  # pyright: ignore[reportIncompatibleMethodOverride]
        return weight * ndtr(x - offset) + (1 - weight) * ndtr(x + offset)

    def _sf(self, x: Array, offset: Array, weight: Array) -> Array:  # pyright: ignore[reportIncompatibleMethodOverride]
        return self._cdf(-x, offset, 1 - weight)

    def _stats(self, offset: Array, weight: Array) -> tuple[Array, Array, None, None]:  # pyright: ignore[reportIncompatibleMethodOverride]
        return offset * (2 * weight - 1), 1 + 4 * weight * (1 - weight) * offset**2, None, None
