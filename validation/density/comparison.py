"""Tests whether a user's PyMC model has an exact posterior, with no sampling."""

# Annotations stay text, because they name modules that are imported lazily.
from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ...analytic import InputError, Posterior
from ...analytic.inputs.arrays import Array
from ..draws.checking import validate_posterior
from ..name_mapping import format_list
from .diagnosis import compare_centred, describe_causes
from .evaluation import compare_at
from .offsets import draw_test_points, format_point, select_evenly
from .verdict import DensityVerdict

if TYPE_CHECKING:
    import pymc as pm

    from .model_density import ModelDensity
    from .model_variables import ModelVariables

_CANDIDATE_COUNT = 400
_POINT_COUNT = 12
_MAX_OUTSIDE_POINT_COUNT = 4
_MAX_INVERSION_ERROR = 1e-4  # as a fraction of a parameter's range over the test points
_NEGLIGIBLE_LOG_DENSITY = -30  # relative to the centre
_CENTRED_INTERCEPT = "intercept is the regression's value at the means of the predictors"


def check_density(
    pm_model: pm.Model, exact: Posterior, names: Mapping[str, str] | None = None
) -> DensityVerdict:
    """Test whether a PyMC model, as its sampler sees it, has an exact posterior.

    The two log densities must have the same support, and differ by a constant. The model is
    neither sampled, compiled nor changed.

    Parameters
    ----------
    pm_model : pymc.Model
        Each of `exact.parameters` is an element of a free variable or of a Deterministic.
    exact : Posterior
    names : mapping of str to str, optional
        From the model's variables to those of `exact`, as for `check`.

    Returns
    -------
    DensityVerdict

    Raises
    ------
    InputError
        If an argument has the wrong type, or a parameter is not found in the model.
    """
    import pymc as pm

    from ...models.pymc_adapter import isolate_pymc
    from .model_density import ModelDensity
    from .model_variables import ModelVariables

    validate_posterior(exact)
    if not isinstance(pm_model, pm.model.core.BaseModel):
        raise InputError(f"pm_model must be a pm.Model, got {type(pm_model).__name__}")
    with isolate_pymc(), np.errstate(all="ignore"):
        variables = ModelVariables(pm_model, exact, names)
        if reason := _describe_dimension_mismatch(variables, exact):
            return DensityVerdict("inconclusive", (reason,))
        verdict = _compare_model(ModelDensity(variables), exact)
    if not variables.unmatched:
        return verdict
    note = f"{variables.unmatched[0].name} is free in the PyMC model only, and was integrated out."
    if verdict:
        return replace(verdict, notes=(*verdict.notes, note))
    advice = "To compare the rest with a model that knows its value, fix it with pm.do."
    return replace(verdict, reasons=(*verdict.reasons, f"{note} {advice}"))


def _describe_dimension_mismatch(variables: ModelVariables, exact: Posterior) -> str | None:
    advice = "Fix the extra variables with pm.do, or sample the model and check the draws."
    free = variables.matched + variables.unmatched
    if discrete := [rv.name for rv in free if not rv.dtype.startswith("float")]:
        return f"The PyMC model has discrete free variables: {format_list(discrete)}. {advice}"
    dim = variables.count_coordinates(variables.matched)
    # One unmatched scalar is integrated out.
    if dim == exact.dim and variables.count_coordinates(variables.unmatched) <= 1:
        return None
    return (
        f"The PyMC model has {variables.count_coordinates(free)} free coordinates, in "
        f"{format_list(rv.name for rv in free)}, and the exact posterior has {exact.dim}. Only "
        f"densities of the same dimension can be compared. {advice}"
    )


def _compare_model(density: ModelDensity, exact: Posterior) -> DensityVerdict:
    inside, outside = draw_test_points(exact, _CANDIDATE_COUNT)
    scale = np.ptp(inside, axis=0).clip(1e-300)
    points = select_evenly(inside, _POINT_COUNT)
    # Each parameter's extremes find a bound that cuts off only a small tail.
    extremes = inside[np.unique([inside.argmin(axis=0), inside.argmax(axis=0)])]
    all_points = np.vstack([points, select_evenly(extremes, 2 * _POINT_COUNT)])
    coordinates = density.find_coordinates(all_points, scale)
    is_missed = _find_missed_parameters(density, coordinates, all_points, scale)
    if is_missed.any():
        return _describe_restricted_support(density, all_points, is_missed, exact)

    verdict = compare_at(density, coordinates, exact)
    if verdict and len(outside):
        outside = outside[:_MAX_OUTSIDE_POINT_COUNT]
        return _check_outside_support(density, points[0], outside, scale, exact, verdict)
    if verdict.status != "fail" or density.variables.unmatched:
        return verdict
    if centred := compare_centred(density, points, exact):
        # Bambi centres the predictors in its model, and converts the intercept in its draws.
        if "__obs__" in density.model.coords and "Intercept" in density.model.named_vars:
            return replace(centred, notes=(f"In Bambi's model the {_CENTRED_INTERCEPT}.",))
        causes = [
            f"The densities agree if the PyMC model's {_CENTRED_INTERCEPT}. Add the uncentred "
            "intercept as a pm.Deterministic, and map that to intercept with names."
        ]
    else:
        causes = describe_causes(density, points, scale, exact)
    return DensityVerdict("fail", (*verdict.reasons, *causes))


def _find_missed_parameters(
    density: ModelDensity, coordinates: list[Array], points: Array, scale: Array
) -> np.ndarray:
    """Return a mask of the shape of `points`: true where θ(u) differs from the requested value."""
    reached = np.array([density.compute_point(u) for u in coordinates])
    rounding_error = 64 * density.ulp_ratio * np.spacing(np.abs(points))
    return ~(np.abs(reached - points) <= _MAX_INVERSION_ERROR * scale + rounding_error)


def _describe_restricted_support(
    density: ModelDensity, points: Array, is_missed: np.ndarray, exact: Posterior
) -> DensityVerdict:
    index = is_missed.any(axis=1).argmax()
    location = format_point(points[index], exact, np.flatnonzero(is_missed[index]))
    if is_missed.any(axis=1).all() and not density.variables.is_direct:
        reason = f"Newton's method found no values of the free variables that give {location}."
        return DensityVerdict("inconclusive", (reason,))
    reason = (
        f"The PyMC model's density is zero or undefined at {location}, where the exact density is "
        "positive. Its sampler cannot reach that value: a transform or a Deterministic restricts "
        "the support."
    )
    return DensityVerdict("fail", (reason,))


def _check_outside_support(
    density: ModelDensity,
    centre: Array,
    outside: Array,
    scale: Array,
    exact: Posterior,
    verdict: DensityVerdict,
) -> DensityVerdict:
    """Return `verdict`, unless the model has mass where the exact posterior has none."""
    points = np.vstack([centre, outside])
    coordinates = density.find_coordinates(points, scale)
    is_reached = ~_find_missed_parameters(density, coordinates, points, scale).any(axis=1)
    threshold = density.compute_log_joint(coordinates[0]) + _NEGLIGIBLE_LOG_DENSITY
    for index in np.flatnonzero(is_reached)[1:]:
        if threshold < density.compute_log_joint(coordinates[index]) < np.inf:
            reason = (
                f"The PyMC model's density is positive at {format_point(points[index], exact)}, "
                "which is outside the support of the exact posterior."
            )
            return DensityVerdict("fail", (reason,))
    return verdict
