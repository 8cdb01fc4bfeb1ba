"""Tests possible causes of a failed density check. Only a confirmed cause is reported."""

from typing import TYPE_CHECKING

import numpy as np

from ...analytic import Posterior
from ...analytic.gaussian import GaussianPosterior
from ...analytic.inputs.arrays import Array
from ..name_mapping import format_list
from .evaluation import compare_at
from .verdict import DensityVerdict

if TYPE_CHECKING:
    from .model_density import ModelDensity

_MAX_VARIABLE_COUNT = 12  # each costs one more offset test
_MIN_INTERACTION = 1e-6


def compare_centred(
    density: ModelDensity, points: Array, exact: Posterior
) -> DensityVerdict | None:
    """Return a pass if the model's intercept is the regression's value at the predictors' means."""
    means = getattr(exact, "column_means", None)
    if means is None or exact.parameters[0] != "intercept":
        return None
    to_centred, from_centred = np.eye(points.shape[1]), np.eye(points.shape[1])
    to_centred[0, 1 : len(means)], from_centred[0, 1 : len(means)] = means[1:], -means[1:]
    centred = points @ to_centred.T
    coordinates = density.find_coordinates(centred, np.ptp(centred, axis=0))
    return compare_at(density, coordinates, exact, from_centred) or None


def describe_causes(
    density: ModelDensity, points: Array, scale: Array, exact: Posterior
) -> list[str]:
    """Return a message for each cause of a varying offset that a further test confirms."""
    if _has_independent_priors(density, points, scale, exact):
        return [
            "The PyMC model's prior on the coefficients does not depend on sigma: the difference "
            "between the densities couples them exactly as our prior does, whose sds are multiples "
            "of sigma. Independent priors are a different model. Compare it with solve(pm_model), "
            "or fix sigma with pm.do and compare it with a model whose sigma is known."
        ]
    if not 2 <= len(exact.variables) <= _MAX_VARIABLE_COUNT:
        return []
    first, varied = exact.split(np.broadcast_to(points[0], points.shape)), exact.split(points)
    statuses = {}
    for name in exact.variables:
        coordinates = density.find_coordinates(exact.join(first | {name: varied[name]}), scale)
        statuses[name] = compare_at(density, coordinates, exact).status
    failed = [name for name, status in statuses.items() if status == "fail"]
    passed = [name for name, status in statuses.items() if status == "pass"]
    if len(failed) != 1 or len(passed) != len(statuses) - 1:
        return []
    return [
        f"With one variable varied at a time, the difference depends on {failed[0]} alone, and "
        f"not on {format_list(passed)}."
    ]


def _has_independent_priors(
    density: ModelDensity, points: Array, scale: Array, exact: Posterior
) -> bool:
    """Test whether the model has our likelihood's coupling of β and σ, and none from its prior.

    The coupling of a function f is f(β₀, σ₀) − f(β₀, σ₁) − f(β₁, σ₀) + f(β₁, σ₁). That of the
    offset is then minus that of our log prior, −Σ (β_j − mean_j)²/2τ_j²σ².
    """
    if not isinstance(exact, GaussianPosterior) or exact.noise.known:
        return False
    ends = points[[0, len(points) // 2]]
    corners = np.array([np.append(a[:-1], b[-1]) for a in ends for b in ends])
    coordinates = density.find_coordinates(corners, scale)
    offsets = np.array([density.compute_log_joint(u) for u in coordinates]) - exact.log_pdf(corners)
    scores = (corners[:, :-1] - exact.design.prior_mean) / exact.design.prior_sd / corners[:, -1:]
    signs = np.array([1, -1, -1, 1])
    expected = float(signs @ (scores**2).sum(axis=1) / 2)
    return abs(expected) > _MIN_INTERACTION and abs(float(signs @ offsets) / expected - 1) < 1e-3
