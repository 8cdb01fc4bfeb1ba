"""The posterior of a user's PyMC model: the product of its independent parts."""

# Annotations stay text, because they name modules that are imported lazily.
from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Never

import numpy as np
import pymc as pm
from scipy import linalg

from ...analytic import Estimate, InputError, Posterior, VariableLayout
from ...analytic.inputs.arrays import Array
from ...analytic.inputs.scalars import Seed
from ...analytic.integration import GaussianMixture
from ...analytic.posterior import Distribution, compute_tail_probabilities
from ..pymc_adapter import compile_interpreted, isolate_pymc
from .datatree import extend_datatree
from .decomposition import Decomposition
from .expression import Program
from .model_graph import ModelGraph
from .parts import Part, Partition
from .pytensor_adapter import freeze_data

if TYPE_CHECKING:
    from xarray import DataTree


@dataclass(frozen=True)
class ModelSummary:
    """What was solved, and how."""

    lines: tuple[str, ...]

    def describe(self) -> list[str]:
        """Return a line for each kind of part."""
        return list(self.lines)


class SolvedPosterior(Posterior):
    """The posterior of a `pm.Model`'s free variables, as `solve` returns it.

    A sampler's coordinates are PyMC's own: the model's `value_vars`, flattened and joined.

    Attributes
    ----------
    pm_model : pm.Model
    """

    def __init__(
        self,
        graph: ModelGraph,
        decomposition: Decomposition,
        partition: Partition,
        mixtures: list[GaussianMixture],
    ) -> None:
        self.pm_model: pm.Model = graph.model
        self.n = graph.observation_count
        self._graph, self._constant = graph, decomposition.constant
        self._standardize = Program([decomposition.standardized])
        self._log_jacobian = Program([decomposition.log_jacobian])
        self._mixtures: list[tuple[GaussianMixture, Part]] = list(
            zip(mixtures, partition.parts, strict=True)
        )
        self._conjugates, self._coordinate_names = partition.conjugates, graph.coordinate_names
        self._fixed = partition.constant_parameters
        self._fixed_values = partition.example_values[self._fixed]
        self.model = ModelSummary(self._describe_parts())

    @property
    def variables(self) -> VariableLayout:
        return self._graph.layout

    @property
    def names(self) -> tuple[str, ...]:
        """The same as `parameters`."""
        return self.parameters

    @cached_property
    def dim(self) -> int:
        return self._graph.dim

    @property
    def log_evidence(self) -> float:
        parts = (*self._mixtures, *self._conjugates)
        return self._constant + sum(part.log_evidence for part, _ in parts)

    @property
    def integration_error(self) -> float:
        return max(mixture.integration_error for mixture, _ in self._mixtures)

    @property
    def hyperparameters(self) -> tuple[str, ...]:
        return tuple(
            self.parameters[index]
            for mixture, part in self._mixtures
            for index in part.parameters[: mixture.hyperparameter_count]
        )

    @property
    def hyperparameter_correlation(self) -> Array:
        blocks = [mixture.score_correlation for mixture, _ in self._mixtures]
        return np.asarray(linalg.block_diag(*blocks))

    @property
    def mean(self) -> Array:
        """Each parameter's mean, shape (parameters,)."""
        return self._assemble(lambda mixture: mixture.mean, lambda frozen: frozen.mean())

    @property
    def sd(self) -> Array:
        """Each parameter's standard deviation, shape (parameters,)."""
        sds = self._assemble(lambda mixture: mixture.sd, lambda frozen: frozen.std())
        sds[self._fixed] = 0
        return sds

    def interval(self, prob: float = 0.95) -> tuple[Array, Array]:
        """Compute each parameter's equal-tailed interval, as its lower and upper ends."""
        lower, upper = map(self._compute_quantiles, compute_tail_probabilities(prob))
        return lower, upper

    def estimates(self, prob: float = 0.95) -> list[Estimate]:
        columns = self.mean, self.sd, *self.interval(prob)
        return list(map(Estimate, self.parameters, *(column.tolist() for column in columns)))

    def marginal(self, name: str) -> Distribution:
        index = self._find_index(name)
        for mixture, part in self._mixtures:
            if index in part.parameters:
                return mixture.get_marginal(part.parameters.tolist().index(index))
        for conjugate, parameters in self._conjugates:
            if index in parameters:
                return conjugate.get_distribution(parameters.tolist().index(index))
        from scipy import stats

        return stats.norm(self.mean[index], 1e-12)

    def update(self, *data: object, **kwargs: object) -> Never:
        """Raise `InputError`: a PyMC model holds its own data."""
        raise InputError("a solved PyMC model has no update: change its data, and call solve again")

    def to_datatree(self, draws: int = 1000, chains: int = 4, seed: Seed = None) -> DataTree:
        """Draw independently, in the layout of `pm.sample` and with the pointwise log likelihood.

        Parameters
        ----------
        draws : int, default 1000
            The number of draws per chain.
        chains : int, default 4
        seed : int or numpy.random.Generator, optional

        Returns
        -------
        xarray.DataTree
            With the model's dims, coords, Deterministics, observed data and constant data.
        """
        return extend_datatree(super().to_datatree(draws, chains, seed), self._graph)

    def _random_points(self, n: int, rng: np.random.Generator) -> Array:
        return self._assemble(
            lambda mixture: mixture.draw(n, rng)[2],
            lambda frozen: frozen.rvs((n, len(frozen.args[0])), random_state=rng),
            (n,),
        )

    def log_pdf(self, points: Array) -> Array:
        u = self._graph.unconstrain.run_in_batches(points)
        return self.log_density(u) - self._graph.log_jacobian.run_in_batches(u)[..., 0]

    def marginal_scores(self, points: Array) -> Array:
        flat = points.reshape(-1, points.shape[-1])
        scores = np.empty(flat.shape)
        for mixture, part in self._mixtures:
            scores[:, part.parameters] = mixture.compute_scores(flat[:, part.parameters])
        for conjugate, parameters in self._conjugates:
            scores[:, parameters] = conjugate.compute_scores(flat[:, parameters])
        if len(self._fixed):
            # A point mass has no Normal score, so a right value borrows another parameter's.
            borrowed = np.delete(scores, self._fixed, axis=1)[:, :1]
            is_right = np.isclose(flat[:, self._fixed], self._fixed_values, atol=1e-6)
            scores[:, self._fixed] = np.where(is_right, borrowed, 40)
        return scores.reshape(points.shape)

    @property
    def joint_score_names(self) -> tuple[str, ...]:
        names = []
        for mixture, part in self._mixtures:
            names += [
                self.parameters[index] for index in part.parameters[: bool(mixture.model.dim)]
            ]
            names += [self._coordinate_names[index] for index in part.latent_coordinates]
        return (*names, *(self.parameters[j] for _, indices in self._conjugates for j in indices))

    def joint_scores(self, points: Array) -> Array:
        flat, columns = points.reshape(-1, points.shape[-1]), []
        coordinates = self._standardize.run_in_batches(self._graph.unconstrain.run_in_batches(flat))
        for mixture, part in self._mixtures:
            theta = coordinates[:, part.hyperparameter_coordinates]
            columns.append(
                mixture.compute_scores(flat[:, part.parameters[: bool(mixture.model.dim)]])
            )
            columns.append(mixture.whiten(theta, coordinates[:, part.latent_coordinates]))
        for conjugate, parameters in self._conjugates:
            columns.append(conjugate.compute_scores(flat[:, parameters]))
        return np.hstack(columns).reshape(*points.shape[:-1], -1)

    @property
    def initial_point(self) -> Array:
        return self._graph.unconstrain.run_in_batches(self.draw_roughly(1)[0])

    def constrain(self, u: Array) -> Array:
        return self._graph.constrain.run_in_batches(np.asarray(u, dtype=np.float64))

    def log_density(self, u: Array) -> Array:
        unnormalized = self._graph.log_density.run_in_batches(np.asarray(u, dtype=np.float64))
        return unnormalized[..., 0] - self.log_evidence

    def gradient(self, u: Array) -> Array:
        def differentiate(point: Array) -> Array:
            variables = self._graph.variables
            args = [point[v.coordinates.span].reshape(v.coordinate_shape) for v in variables]
            return np.concatenate([np.ravel(part) for part in self._compiled_gradient(*args)])

        return np.apply_along_axis(differentiate, -1, np.asarray(u, dtype=np.float64))

    @cached_property
    def _compiled_gradient(self) -> Callable[..., list[Array]]:
        with isolate_pymc():
            gradient = freeze_data([self.pm_model.dlogp()], self._graph.data)
            return compile_interpreted(self.pm_model.value_vars, gradient)

    def draw_roughly(self, count: int) -> Array:
        """Draw points whose θ are quadrature nodes, which costs no new search."""
        rng = np.random.default_rng(0)
        return self._assemble(
            lambda mixture: mixture.draw_given(
                mixture.nodes[rng.choice(len(mixture.nodes), count, p=mixture.weights)], rng
            )[1],
            lambda frozen: frozen.ppf(rng.uniform(0.4, 0.6, (count, 1))).clip(1e-300),
            (count,),
        )

    def compute_extracted_density(self, u: Array) -> Array:
        """Compute the unnormalized log density of u from the parts that were integrated."""
        coordinates = self._standardize.run_in_batches(u)
        total = self._constant - self._log_jacobian.run_in_batches(u)[:, 0]
        for mixture, part in self._mixtures:
            terms = mixture.model.evaluate_terms(coordinates[:, part.hyperparameter_coordinates])
            latent = coordinates[:, part.latent_coordinates]
            total += (
                terms.log_density - mixture.model.quadratic.evaluate(terms.coefficients, latent) / 2
            )
        for conjugate, parameters in self._conjugates:
            total += conjugate.compute_log_density(self.constrain(u)[:, parameters])
        return total

    def _compute_quantiles(self, probability: float) -> Array:
        return self._assemble(
            lambda mixture: mixture.compute_quantiles(probability),
            lambda frozen: frozen.ppf(probability),
        )

    def _assemble(
        self,
        from_mixture: Callable[[GaussianMixture], Array],
        from_conjugate: Callable[[Distribution], Array],
        leading_shape: tuple[int, ...] = (),
    ) -> Array:
        """Put each part's values in the order of `parameters`."""
        values = np.empty((*leading_shape, len(self.parameters)))
        values[..., self._fixed] = self._fixed_values
        for mixture, part in self._mixtures:
            values[..., part.parameters] = from_mixture(mixture)
        for conjugate, parameters in self._conjugates:
            values[..., parameters] = from_conjugate(conjugate.get_distribution())
        return values

    def _describe_parts(self) -> tuple[str, ...]:
        owners = np.repeat(list(self.variables), [v.size for v in self.variables.values()])
        kinds: dict[str, list[np.ndarray]] = {}
        numerical = f"Integrated numerically, to an error of {self.integration_error:.1g}"
        for mixture, part in self._mixtures:
            hyperparameters, gaussian = np.split(part.parameters, [mixture.hyperparameter_count])
            kinds.setdefault(numerical, []).append(hyperparameters)
            kinds.setdefault("Gaussian, in closed form", []).append(gaussian)
        for conjugate, parameters in self._conjugates:
            kinds[f"{'Beta' if conjugate.is_beta else 'Gamma'}, in closed form"] = [parameters]
        lines = []
        for kind, parts in kinds.items():
            if names := list(dict.fromkeys(owners[np.sort(np.concatenate(parts))].tolist())):
                lines.append(f"{kind}: {', '.join(names[:12])}{', …' * (len(names) > 12)}")
        return tuple(lines)
