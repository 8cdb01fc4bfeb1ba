"""Compares the extracted model with the user's own log density, before any result is returned."""

import numpy as np

from ...analytic import InputError
from ...analytic.inputs.arrays import Array
from ..pymc_adapter import compile_interpreted
from .model_graph import ModelGraph
from .pytensor_adapter import evaluate_directly

_ROUNDING = {"float64": 1e-9, "float32": 1e-4}  # relative to the sum of the terms' magnitudes
_ABSOLUTE_TOLERANCE = 1e-5


def validate_constant(graph: ModelGraph, constant: float) -> None:
    """Require that the part of the log density that no parameter enters is finite."""
    if not np.isfinite(constant):
        variables = graph.model.basic_RVs + graph.model.potentials
        is_finite = [np.isfinite(term.example).all() for term in graph.terms]
        raise InputError(
            f"the log density of {variables[np.argmin(is_finite)].name} is −∞ or NaN for all "
            "parameters: check that its data and constants are finite, and possible under it"
        )


@np.errstate(all="ignore")
def verify_density(graph: ModelGraph, u: Array, extracted: Array, constant: float) -> None:
    """Require that PyTensor gives the log density `extracted` at each row of `u`.

    Raises
    ------
    InputError
        If it does not.
    """
    inputs, compiled = graph.model.value_vars, None
    rounding = max(_ROUNDING[variable.dtype] for variable in inputs)
    slack = _ABSOLUTE_TOLERANCE + 1e-14 * abs(constant)  # a large constant cancels in each term
    for point, value in zip(u, extracted, strict=True):
        args = [
            point[variable.coordinates.span].reshape(variable.coordinate_shape).astype(symbol.dtype)
            for variable, symbol in zip(graph.variables, inputs, strict=True)
        ]

        def is_match(terms: list[Array], value: float = value) -> bool:
            magnitude = sum(np.abs(term).sum() for term in terms)
            error = abs(sum(np.sum(term, dtype=np.float64) for term in terms) - value)
            return bool(error < slack + rounding * magnitude < np.inf)

        # Rewriting the graph as a sampler does is slow, and needed only where it would overflow.
        terms = None if compiled else evaluate_directly(graph.symbolic_terms, inputs, args)
        if terms and is_match(terms):
            continue
        compiled = compiled or compile_interpreted(inputs, graph.symbolic_terms)
        if not is_match(terms := compiled(*args)):
            variables = graph.model.free_RVs + graph.model.observed_RVs + graph.model.potentials
            invalid = [
                v.name
                for v, term in zip(variables, terms, strict=True)
                if not np.isfinite(term).all()
            ]
            raise InputError(
                f"solve cannot read pm_model: at a posterior draw, its log density is "
                f"{sum(map(np.sum, terms)):.10g}, but the extracted model gives {value:.10g}."
                + (
                    f" The density of {invalid[0]} is not finite there: give its parameters priors "
                    "or transforms that keep them valid"
                    if invalid
                    else " Centre and scale the data, or use pm.sample"
                )
            )
