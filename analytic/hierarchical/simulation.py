"""Draws from the prior of a design, with some variables held at given values."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from ..bases.design_matrix import Design
from ..errors import InputError
from ..formatting import quote_value, quote_values
from ..inputs.arrays import Array, to_vector
from ..inputs.scalars import validate_positive
from .hyperparameters import Hyperparameters


def draw_truth(
    design: Design, dense_name: str, given: Mapping[str, ArrayLike], rng: np.random.Generator
) -> dict[str, Array]:
    """Draw the hyperparameters and then the coefficients, except for those that are `given`.

    `dense_name` is the variable that holds the dense coefficients. An effect that is correlated
    with a given one is drawn from its own prior, and not conditionally.

    Raises
    ------
    InputError
        If a name is unknown, a value is invalid, or a missing variable has an improper prior.
    """
    hyperparameters = Hyperparameters(design)
    sizes = {dense_name: design.size} if design.size else {}
    sizes |= {name: span.stop - span.start for name, span in design.effect_spans.items()}
    sizes |= {name: variable.size for name, variable in hyperparameters.variables.items()}
    for name in given:
        if name not in sizes and name != "sigma":
            raise InputError(
                f"simulate has no variable {quote_value(name)}: the model has "
                f"{quote_values(list(sizes))}"
            )
    vectors = {name: _to_truth_vector(name, given[name], sizes.get(name, 1)) for name in given}

    values = hyperparameters.constrain(hyperparameters.draw_prior(1, rng)).values
    for name in vectors.keys() & hyperparameters.variables.keys():
        if name in hyperparameters.priors:
            validate_positive(name, vectors[name][0])
        values[0, hyperparameters.variables.slices[name]] = vectors[name]
    nodes = hyperparameters.unconstrain(values)
    if np.isnan(values).any() or (design.flat.any() and dense_name not in given):
        name = "sigma" if np.isnan(values).any() else dense_name
        raise InputError(
            f"simulate needs a proper prior, or the true parameters by name ({name} has an "
            "improper prior)"
        )
    if not np.isfinite(nodes).all():
        raise InputError("the given correlations must form a positive definite matrix")
    scales = hyperparameters.constrain(nodes)

    multipliers = np.full(design.size, scales.unit[0])
    for term, scale in zip(design.scale_terms, scales.term_scales[0], strict=True):
        multipliers[term.span] = scale
    deviation = multipliers * design.prior_sd * rng.standard_normal(design.size)
    truth = {dense_name: design.prior_mean + deviation} if design.size else {}
    for term, factor in zip(design.group_terms, scales.group_factors, strict=True):
        effects = factor[0] @ rng.standard_normal((len(term.scales), len(term.levels)))
        truth |= zip((variable.name for variable in term.effect_variables), effects, strict=True)
    truth |= {name: vectors[name] for name in vectors.keys() & truth.keys()}
    named = hyperparameters.variables.split(values[0])
    if "sigma" in vectors:  # it may also replace a known σ
        named["sigma"] = vectors["sigma"][0]
    return truth | {name: value[()] for name, value in named.items()}


def _to_truth_vector(name: str, value: ArrayLike, size: int) -> Array:
    vector = to_vector(name, value).astype(np.float64)
    if len(vector) != size:
        raise InputError(f"{name} must hold {size} value(s), got {len(vector)}")
    return vector
