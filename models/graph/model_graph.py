"""A `pm.Model`'s variables and log density, as expressions of a sampler's coordinates u."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
import pymc as pm
from pymc.logprob.transforms import IntervalTransform, LogOddsTransform, LogTransform

from ...analytic import InputError, Variable, VariableLayout
from ...analytic.formatting import quote_values
from ...analytic.inputs.arrays import Array
from ..pymc_adapter import isolate_pymc
from ..twins import Tensor
from . import algebra
from .expression import Expression, Input, Program
from .pytensor_adapter import (
    copy_data,
    evaluate_directly,
    is_random,
    lower_named_dimensions,
    replace_variables,
)
from .tensors import Shaped, to_shaped
from .translation import translate

_MIXTURE_DRAW_COUNT = 300
_SHAPE_PRESERVING_TRANSFORMS = type(None), LogTransform, LogOddsTransform, IntervalTransform


@dataclass(frozen=True, eq=False)
class FreeVariable:
    """One free variable of the model."""

    layout: Variable
    coordinates: Input  # unconstrained
    coordinate_shape: tuple[int, ...]
    value: Expression  # constrained
    log_prior: Expression


class ModelGraph:
    """The translated model. It keeps the values that its `pm.Data` had when it was built.

    Raises
    ------
    InputError
        If the model has no free variable, or a discrete one.
    """

    def __init__(self, model: pm.Model) -> None:
        _validate_variables(model)
        self.model, self._coords = model, dict(model.coords)
        observations = [model.rvs_to_values[rv] for rv in model.observed_RVs]
        self.data = copy_data([*model.named_vars.values(), *observations])
        shapes = _find_coordinate_shapes(model)
        self._inputs = dict(zip(model.value_vars, _create_inputs(shapes), strict=True))
        self.dim = sum(map(math.prod, shapes))
        log_terms: Tensor = model.logp(sum=False)
        self.symbolic_terms = lower_named_dimensions(log_terms)
        symbolic_values = lower_named_dimensions(model.replace_rvs_by_values(model.free_RVs))
        translated = self._translate([*symbolic_values, *self.symbolic_terms])
        values, terms = translated[: len(shapes)], translated[len(shapes) :]
        self.variables = [
            FreeVariable(
                self.describe_variable(rv.name, value.shape),
                coordinates.node,  # pyright: ignore[reportArgumentType]
                coordinates.shape,
                value.node,
                algebra.sum_all(term.node),
            )
            for rv, coordinates, value, term in zip(
                model.free_RVs, self._inputs.values(), values, terms, strict=False
            )
        ]
        self.layout = VariableLayout(variable.layout for variable in self.variables)
        self.terms = [term.node for term in terms]
        observed = terms[len(shapes) : len(shapes) + len(model.observed_RVs)]
        self.observation_count = sum(term.node.size for term in observed)
        self.log_likelihoods = dict(zip(model.observed_RVs, observed, strict=True))

    @cached_property
    def coordinate_names(self) -> list[str]:
        """Each coordinate's name: that of the parameter in the same position of its variable."""
        return [
            name
            for variable in self.variables
            for name in np.resize(variable.layout.parameters, variable.coordinates.size).tolist()
        ]

    @cached_property
    def log_density(self) -> Program:
        """The unnormalized log density of u."""
        return Program(
            [algebra.sum_all(algebra.concatenate(list(map(algebra.sum_all, self.terms))))]
        )

    @cached_property
    def constrain(self) -> Program:
        """The parameters as a function of u."""
        return Program([variable.value for variable in self.variables])

    @cached_property
    def unconstrain(self) -> Program:
        """u as a function of the parameters."""
        rvs, transforms = self.model.free_RVs, self.model.rvs_to_transforms
        with isolate_pymc():
            outputs = [
                transforms[rv].forward(rv, *rv.owner.inputs) if transforms[rv] else rv for rv in rvs
            ]
            return Program([output.node for output in self.translate_from_parameters(outputs)])

    @cached_property
    def mixture_draws(self) -> Array:
        """Prior draws of u for the variables that are mixtures, and NaN for the others.

        A narrow component is a mode that no search from other starts would find.
        """
        rvs = [rv for rv in self.model.free_RVs if "Mixture" in type(rv.owner.op).__name__]
        points = np.full((_MIXTURE_DRAW_COUNT * bool(rvs), len(self.layout.parameters)), np.nan)
        for rv in rvs:
            for seed, point in enumerate(points):
                if draw := evaluate_directly([rv], [], [], np.random.default_rng(seed)):
                    point[self.layout.slices[rv.name]] = np.ravel(draw[0])
        return self.unconstrain.run_in_batches(points) if rvs else np.empty((0, self.dim))

    @cached_property
    def log_jacobian(self) -> Program:
        """What the transforms add to the log density of u."""
        with isolate_pymc():
            plain = self.model.logp(self.model.free_RVs, jacobian=False)
            [log_prior] = self._translate(lower_named_dimensions([plain]))
        with_jacobian = algebra.concatenate([variable.log_prior for variable in self.variables])
        return Program(
            [algebra.add(algebra.sum_all(with_jacobian), algebra.negate(log_prior.node))]
        )

    @np.errstate(all="ignore")
    def translate_from_parameters(self, outputs: Sequence[Tensor]) -> list[Shaped]:
        """Translate functions of the random variables, with the observed ones at their data."""
        model, inputs = self.model, _create_inputs([v.layout.shape for v in self.variables])
        placeholders = {rv: rv.type() for rv in model.free_RVs}
        observed = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        outputs = replace_variables(outputs, placeholders | observed)
        known = self.data | dict(zip(placeholders.values(), inputs, strict=True))
        return list(map(to_shaped, translate(lower_named_dimensions(outputs), known)))

    @np.errstate(all="ignore")
    def _translate(self, outputs: Sequence[Tensor]) -> list[Shaped]:
        return list(map(to_shaped, translate(outputs, self.data | self._inputs)))

    def describe_variable(self, name: str, shape: tuple[int, ...]) -> Variable:
        """Describe a variable with the model's dims and coords, or else with ArviZ's defaults."""
        given = self.model.named_vars_to_dims.get(name) or (None,) * len(shape)
        dims = tuple(dim or f"{name}_dim_{axis}" for axis, dim in enumerate(given))
        coords = [
            self._coords.get(dim) or range(length) for dim, length in zip(dims, shape, strict=True)
        ]
        if tuple(map(len, coords)) != shape:
            raise InputError(
                f"{name} has shape {shape}, but its dims {dims} have the lengths "
                f"{tuple(map(len, coords))}: make the model's coords match its data"
            )
        return Variable(name, dims, tuple(map(tuple, coords)))


def _validate_variables(model: pm.Model) -> None:
    if not model.free_RVs:
        raise InputError("pm_model has no free variable, so it has no posterior")
    if discrete := [rv.name for rv in model.free_RVs if not rv.dtype.startswith("float")]:
        raise InputError(
            f"solve needs continuous parameters, but pm_model has the discrete "
            f"{quote_values(discrete)}: sum it out, for example with pm.Mixture, or observe it"
        )


def _create_inputs(shapes: Sequence[tuple[int, ...]]) -> list[Shaped]:
    stops = accumulate(map(math.prod, shapes))
    return [
        Shaped(Input(slice(stop - math.prod(shape), stop), index), shape)
        for index, (shape, stop) in enumerate(zip(shapes, stops, strict=True))
    ]


def _find_coordinate_shapes(model: pm.Model) -> list[tuple[int, ...]]:
    """Find each unconstrained shape. PyMC's own method compiles, so it is the last resort."""
    shapes = []
    for rv, value in zip(model.free_RVs, model.value_vars, strict=True):
        shape, op = value.type.shape, rv.owner.op
        is_elementwise = type(model.rvs_to_transforms[rv]) in _SHAPE_PRESERVING_TRANSFORMS
        if None in shape and is_elementwise and is_random(op) and not op.ndim_supp:
            try:
                [size] = translate([op.size_param(rv.owner)], {})
            except InputError:  # it depends on another random variable
                size = None
            shape = shape if size is None else tuple(np.asarray(size).tolist())
        if None in shape:
            evaluated = model.eval_rv_shapes()
            return [tuple(map(int, evaluated[value.name])) for value in model.value_vars]
        shapes.append(shape)
    return shapes
