"""The role of each variable of a PyMC model, relative to an exact posterior."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_fn
from pytensor.graph.traversal import ancestors

from ...analytic import Posterior
from ...analytic.layout import Variable
from ...models.pymc_adapter import compile_interpreted, has_default_transform
from ...models.twins import Tensor
from ..name_mapping import Labels, Unlabeled, match_parameters


class ModelVariables:
    """Locates the exact posterior's parameters in a model, and classifies its free variables.

    A free variable that nothing observed depends on, such as a prediction or an imputed value,
    integrates to 1. It is in neither `matched` nor `unmatched`.

    Attributes
    ----------
    sources : list
        The location of each of `exact.parameters` among the model's variables.
    matched : list of TensorVariable
        The free variables that those parameters are, or depend on.
    unmatched : list of TensorVariable
        The other free variables that affect the posterior.
    is_direct : bool
        Whether the parameters are exactly the elements of `matched`.
    initial_values : dict of str to ndarray
        The model's initial point, by the names of its transformed variables.
    shapes : dict of str to tuple of int
        The shape of each free variable and Deterministic.
    """

    def __init__(self, model: pm.Model, exact: Posterior, names: Mapping[str, str] | None) -> None:
        self.model = model
        self.initial_values = make_initial_point_fn(model=model)(0) if model.free_RVs else {}
        self.shapes = self._evaluate_shapes()
        labels = {name: self._get_labels(name) for name in self.shapes}
        self.sources = match_parameters(labels, exact, names, "pm_model")

        usage = Counter(source.variable for source in self.sources)
        matched = set(ancestors([model[name] for name in usage]))
        # A transform of the user's can truncate a variable, which then does not integrate to 1.
        truncated = [rv for rv in model.free_RVs if not has_default_transform(model, rv)]
        relevant = set(ancestors(model.observed_RVs + model.potentials + truncated))
        self.matched = [rv for rv in model.free_RVs if rv in matched]
        self.unmatched = [rv for rv in model.free_RVs if rv in relevant - matched]
        self.is_direct = usage == {rv.name: self.get_size(rv) for rv in self.matched}

    def get_size(self, variable: Tensor) -> int:
        """Return the number of elements of a free variable or a Deterministic."""
        return math.prod(self.shapes[variable.name])

    def get_initial_value(self, variable: Tensor) -> np.ndarray:
        """Return a free variable's initial value, in the sampler's coordinates."""
        return self.initial_values[self.model.rvs_to_values[variable].name]

    def count_coordinates(self, variables: Iterable[Tensor]) -> int:
        """Return the number of coordinates that a sampler uses for some free variables."""
        return sum(self.get_initial_value(variable).size for variable in variables)

    def _evaluate_shapes(self) -> dict[str, tuple[int, ...]]:
        model = self.model
        variables = model.free_RVs + model.deterministics
        outputs = list(map(to_plain_tensor, model.replace_rvs_by_values(variables)))
        evaluate = compile_interpreted(model.value_vars, outputs)
        values = evaluate(*map(self.get_initial_value, model.free_RVs))
        return {
            variable.name: value.shape for variable, value in zip(variables, values, strict=True)
        }

    def _get_labels(self, name: str) -> Labels:
        """Return the label of each element, from the model's coords, or None for a scalar."""
        shape, dims = self.shapes[name], self.model.named_vars_to_dims.get(name, ())
        coords = [self.model.coords.get(dim) for dim in dims]
        if not any(coords):
            return Unlabeled(shape) if shape else None
        axes = (labels or range(size) for labels, size in zip(coords, shape, strict=True))
        return Variable(name, tuple(dims), tuple(map(tuple, axes))).labels


def to_plain_tensor(variable: Tensor) -> Tensor:
    """Drop the dimension names of a `pymc.dims` variable. Any other is returned as it is."""
    return pt.as_tensor(variable, allow_xtensor_conversion=True)
