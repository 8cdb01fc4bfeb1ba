"""A PyMC model's log density as a function of an exact posterior's parameters θ.

A sampler sees the model in unconstrained coordinates u, with a log density that includes each
transform's Jacobian. The parameters are a function θ(u), so their density is that of u divided by
|det ∂θ/∂u|. The determinant is computed here, so a transform with a wrong Jacobian is detected.
"""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.gradient import jacobian
from pytensor.graph.replace import graph_replace
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.xtensor.type import XTensorType, as_xtensor

from ...analytic.inputs.arrays import Array
from ...models.pymc_adapter import compile_interpreted
from ...models.twins import Tensor
from .model_variables import ModelVariables, to_plain_tensor
from .newton import solve_newton

# A larger variable's transform is taken to have the Jacobian that it declares.
_MAX_VERIFIED_TRANSFORM_SIZE = 1000


class ModelDensity:
    """Evaluates a model by NumPy, with no compilation. Use it inside `isolate_pymc`.

    u holds the coordinates of the `matched` variables, then those of the `unmatched` ones.
    """

    def __init__(self, variables: ModelVariables) -> None:
        self.variables, self.model = variables, variables.model
        self._free = variables.matched + variables.unmatched
        self.dim = variables.count_coordinates(variables.matched)
        initial_values = [variables.get_initial_value(rv) for rv in self._free]
        self.initial_point = np.concatenate([v.ravel() for v in initial_values], dtype=np.float64)
        epsilon = max(np.finfo(value.dtype).eps for value in initial_values)
        self.ulp_ratio = float(epsilon / np.finfo(np.float64).eps)

        self._u = pt.dvector("u", shape=self.initial_point.shape)
        self._values = _split_vector(
            self._u, [self.model.rvs_to_values[rv] for rv in self._free], initial_values
        )
        # The variables whose share of ∂θ/∂u is computed. The others have no transform, or one that
        # imposes a constraint, such as a zero sum, so that their density is by PyMC's convention.
        self._verified = [
            rv
            for rv, value in zip(variables.matched, initial_values, strict=False)
            if not variables.is_direct
            or (
                self.model.rvs_to_transforms[rv] is not None
                and variables.get_size(rv) == value.size <= _MAX_VERIFIED_TRANSFORM_SIZE
            )
        ]

    def set_row_data(self, arrays: Mapping[str, Array]) -> None:
        """Replace the `pm.Data` of one of our own twins, and its row count, without a copy."""
        for name, values in arrays.items():
            data: Tensor = self.model[name]
            data.set_value(values.astype(data.dtype, copy=False), borrow=True)
        row_count: Tensor = self.model.dim_lengths["row"]
        row_count.set_value(len(next(iter(arrays.values()))))

    def compute_point(self, u: Array) -> Array:
        """Return θ(u)."""
        return self._point_function(u)

    def compute_log_prior(self, u: Array) -> float:
        """Return the log density of θ(u) under the free variables' priors and the Potentials."""
        log_prior = float(self._log_prior_function(u))
        if not self._verified:
            return log_prior
        matrix = self._jacobian_function(u)
        if not np.isfinite(matrix).all():
            return np.nan
        if matrix.shape[0] != matrix.shape[1]:  # θ obeys a constraint: use the volume element
            return log_prior - np.linalg.slogdet(matrix.T @ matrix)[1] / 2
        scale = np.abs(matrix).max(axis=1)  # rows of equal magnitude keep the pivoting accurate
        return log_prior - np.linalg.slogdet(matrix / scale[:, None])[1] - np.log(scale).sum()

    def compute_log_likelihood(self, u: Array) -> float:
        """Return the log density of the observed variables."""
        return float(self._log_likelihood_function(u)) if self.model.observed_RVs else 0.0

    def compute_log_joint(self, u: Array) -> float:
        """Return log p(y, θ(u))."""
        return self.compute_log_prior(u) + self.compute_log_likelihood(u)

    def find_coordinates(self, points: Array, scale: Array) -> list[Array]:
        """Return, for each point, a u whose θ is that point, if the model has one.

        `scale` is each parameter's range. Compare `compute_point(u)` with the point to learn
        whether the search succeeded.
        """
        suffix = self.initial_point[self.dim :]
        if self.variables.is_direct:
            return [np.append(self._forward_function(point), suffix) for point in points]

        def search(start: Array, point: Array) -> Array:
            return solve_newton(
                lambda v: (self.compute_point(np.append(v, suffix)) - point) / scale,
                lambda v: self._jacobian_function(np.append(v, suffix)) / scale[:, None],
                start,
            )

        start = search(self.initial_point[: self.dim], points[0])
        return [np.append(search(start, point), suffix) for point in points]

    def _substitute_u(self, graph: Tensor) -> Tensor:
        return graph_replace(to_plain_tensor(graph), self._values, strict=False)

    def _compile(self, argument: Tensor, graph: Tensor) -> Callable[[Array], Array]:
        function = compile_interpreted([argument], [graph])
        return lambda value: function(value)[0]

    def _concatenate_values(self, variables: list[Tensor]) -> Tensor:
        values = self.model.replace_rvs_by_values(variables)
        return self._substitute_u(pt.concatenate([to_plain_tensor(v).ravel() for v in values]))

    @cached_property
    def _source_variables(self) -> list[Tensor]:
        names = dict.fromkeys(source.variable for source in self.variables.sources)
        return [self.model[name] for name in names]

    @cached_property
    def _parameter_indices(self) -> np.ndarray:
        """The index of each parameter among the concatenated `_source_variables`."""
        sizes = [self.variables.get_size(variable) for variable in self._source_variables]
        starts = dict(
            zip((v.name for v in self._source_variables), np.cumsum(sizes) - sizes, strict=True)
        )
        return np.array([starts[s.variable] + s.position for s in self.variables.sources])

    @cached_property
    def _theta(self) -> Tensor:
        values = self._concatenate_values(self._source_variables)
        return values[self._parameter_indices].astype("float64")

    @cached_property
    def _point_function(self) -> Callable[[Array], Array]:
        return self._compile(self._u, self._theta)

    @cached_property
    def _forward_function(self) -> Callable[[Array], Array]:
        """u(θ), by each transform's `forward`. It requires a direct model."""
        theta: Tensor = pt.dvector("theta")
        rvs = self._source_variables
        templates = [np.empty(self.variables.shapes[rv.name]) for rv in rvs]
        values = _split_vector(theta[np.argsort(self._parameter_indices)], rvs, templates)
        coordinates = []
        for rv in self.variables.matched:
            transform = self.model.rvs_to_transforms[rv]
            value = (
                values[rv] if transform is None else transform.forward(values[rv], *rv.owner.inputs)
            )
            coordinates.append(to_plain_tensor(value).ravel())
        u: Tensor = pt.concatenate(coordinates)
        [u] = replace_rvs_by_values([u], rvs_to_values=values)
        return self._compile(theta, u)

    @cached_property
    def _log_prior_function(self) -> Callable[[Array], Array]:
        with_jacobian = self._verified + self.variables.unmatched
        others = [rv for rv in self.variables.matched if rv not in set(self._verified)]
        terms = [
            self.model.logp(variables, jacobian=has_jacobian)
            for variables, has_jacobian in [
                (with_jacobian, True),
                (others + self.model.potentials, False),
            ]
            if variables
        ]
        return self._compile(self._u, self._substitute_u(pt.add(*terms)))

    @cached_property
    def _log_likelihood_function(self) -> Callable[[Array], Array]:
        return self._compile(self._u, self._substitute_u(self.model.logp(self.model.observed_RVs)))

    @cached_property
    def _jacobian_function(self) -> Callable[[Array], Array]:
        """The block of ∂θ/∂u that belongs to the `_verified` variables."""
        is_direct = self.variables.is_direct
        theta = self._concatenate_values(self._verified) if is_direct else self._theta
        theta = rewrite_graph(theta, include=("lower_xtensor", "canonicalize"), clone=True)
        sizes = [self.variables.get_initial_value(rv).size for rv in self._free]
        is_verified = np.repeat([rv in set(self._verified) for rv in self._free], sizes)
        matrix: Tensor = jacobian(theta, self._u, vectorize=True)
        return self._compile(self._u, matrix[:, np.flatnonzero(is_verified)])


def _split_vector(
    vector: Tensor, variables: list[Tensor], templates: list[np.ndarray]
) -> dict[Tensor, Tensor]:
    """Map each variable to a slice of `vector`, with its type and the shape of its template."""
    slices, start = {}, 0
    for variable, template in zip(variables, templates, strict=True):
        value = vector[start : (start := start + template.size)]
        value = value.reshape(template.shape).astype(variable.dtype)
        if isinstance(variable.type, XTensorType):
            value = as_xtensor(value, dims=variable.type.dims)
        slices[variable] = value
    return slices
