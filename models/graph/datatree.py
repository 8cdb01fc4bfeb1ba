"""Adds to independent draws what `pm.sample` would return beside them."""

from typing import TYPE_CHECKING

import numpy as np

from ...analytic import VariableLayout
from ...analytic.inputs.arrays import Array
from ..pymc_adapter import isolate_pymc
from .expression import Program
from .model_graph import ModelGraph
from .tensors import Shaped

if TYPE_CHECKING:
    import xarray as xr

_MAX_LOG_LIKELIHOOD_SIZE = 2**26  # draws × observations: 0.5 GB


def extend_datatree(tree: xr.DataTree, graph: ModelGraph) -> xr.DataTree:
    """Add the Deterministics, the pointwise log likelihood, and the observed and constant data."""
    import xarray as xr

    model, posterior = graph.model, tree["posterior"].to_dataset()
    points = graph.layout.join({name: posterior[name].to_numpy() for name in graph.layout})

    def evaluate(arrays: dict[str, Shaped], inputs: Array) -> xr.Dataset:
        layout = VariableLayout(
            graph.describe_variable(name, array.shape) for name, array in arrays.items()
        )
        values = Program([array.node for array in arrays.values()]).run_in_batches(inputs)
        return layout.to_dataset(layout.split(values))

    with isolate_pymc():
        translated = graph.translate_from_parameters(model.deterministics)
        observed = graph.translate_from_parameters(model.observed_RVs)
    observations = {model.rvs_to_values[rv] for rv in model.observed_RVs}
    data = {
        "observed_data": {
            rv.name: array.node.example.reshape(array.shape).astype(rv.dtype)
            for rv, array in zip(model.observed_RVs, observed, strict=True)
        },
        "constant_data": {
            variable.name: graph.data[variable]
            for variable in model.data_vars
            if variable in graph.data and variable not in observations
        },
    }
    groups = {"posterior": posterior}
    if translated:
        names = [variable.name for variable in model.deterministics]
        groups["posterior"] = posterior.merge(
            evaluate(dict(zip(names, translated, strict=True)), points)
        )
    if 0 < graph.observation_count * points[..., 0].size <= _MAX_LOG_LIKELIHOOD_SIZE:
        terms = {rv.name: term for rv, term in graph.log_likelihoods.items()}
        groups["log_likelihood"] = evaluate(terms, graph.unconstrain.run_in_batches(points))
    for group, arrays in data.items():
        variables = [
            graph.describe_variable(name, np.shape(array)) for name, array in arrays.items()
        ]
        coords = {
            dim: list(labels)
            for v in variables
            for dim, labels in zip(v.dims, v.coords, strict=True)
        }
        if variables:
            groups[group] = xr.Dataset(
                {v.name: (v.dims, arrays[v.name]) for v in variables}, coords
            )
    return xr.DataTree.from_dict(groups)
