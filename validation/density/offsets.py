"""The test that log p(y, θ) − log p(θ | y), the *offset*, is the same at every θ.

By Bayes' theorem the offset is log p(y). So a model's log density minus the exact one must be
constant, and a few points show whether it is.
"""

import numpy as np

from ...analytic import Posterior
from ...analytic.inputs.arrays import Array
from ..name_mapping import format_list
from .verdict import DensityVerdict

_SOLVER_TOLERANCE = 4e-6  # the solver guarantees 1e-6 posterior sds
_MAX_ULP_ERROR = 64  # of θ, and of a log density
_PERTURBATION_STEPS = (1.1e-4, 2.3e-4, 3.7e-4)
_MAX_REPEATED_DIM = 256
_MAX_INFORMATIVE_TOLERANCE = 0.25
_MIN_INFORMATIVE_POINT_COUNT = 3


def draw_test_points(exact: Posterior, count: int) -> tuple[Array, Array]:
    """Return points inside and outside the support, each of shape (points, parameters).

    They are draws whose distance from the centre is multiplied by 0.25 to 3, in that order.
    """
    points = exact.join(exact.draw(count, seed=0))[0]
    if exact.dim == len(exact.parameters):  # otherwise scaling could violate a constraint
        centre = exact.constrain(exact.initial_point)
        points = centre + np.geomspace(0.25, 3, count)[:, None] * (points - centre)
    log_pdf = exact.log_pdf(points)
    return points[np.isfinite(log_pdf)], points[~(log_pdf > -np.inf)]


def select_evenly(points: Array, count: int) -> Array:
    """Return at most `count` evenly spaced rows of `points`."""
    return points[np.linspace(0, len(points) - 1, min(count, len(points))).astype(int)]


def append_perturbations(coordinates: list[Array]) -> list[Array]:
    """Append points so near the first that their offsets differ from its by rounding alone."""
    first, last = coordinates[0], coordinates[-1]
    return [*coordinates, *(first + step * (last - first) for step in _PERTURBATION_STEPS)]


def format_point(point: Array, exact: Posterior, indices: np.ndarray | None = None) -> str:
    """Format the parameters at `indices`, by default all, as `name = value`."""
    shown = range(len(point)) if indices is None else indices
    return format_list(f"{exact.parameters[j]} = {point[j]:.4g}" for j in shown)


def compare_log_densities(
    points: Array,
    log_joint: Array,
    exact: Posterior,
    ulp_ratio: float = 1,
    log_joint_error: Array | float = 0,
) -> DensityVerdict:
    """Pass if one constant lies within every point's tolerance of its offset.

    Parameters
    ----------
    points : ndarray of shape (points, parameters)
        They end with those of `append_perturbations`.
    log_joint : ndarray of shape (points,)
        The model's log p(y, θ).
    exact : Posterior
    ulp_ratio : float
        The machine epsilon of the model's float type over that of float64.
    log_joint_error : ndarray of shape (points,), or float
        Any known error of `log_joint` beyond rounding.
    """
    perturbation_count = len(_PERTURBATION_STEPS)
    offsets = log_joint - exact.log_pdf(points)
    # Cancellation of large terms inside a density, as in a Poisson's, shows only in this scatter.
    scatter = np.ptp([offsets[0], *offsets[-perturbation_count:]])
    tolerance = _estimate_tolerance(points, log_joint, exact, ulp_ratio) + log_joint_error
    tolerance += 32 * scatter if scatter < np.inf else 0
    informative_count = np.sum(tolerance[:-perturbation_count] < _MAX_INFORMATIVE_TOLERANCE)
    is_usable = np.isfinite(tolerance)
    points, offsets, tolerance = points[is_usable], offsets[is_usable], tolerance[is_usable]
    if not np.isfinite(offsets).all():
        point = points[np.isfinite(offsets).argmin()]
        reason = (
            f"The PyMC model's density is zero or undefined at {format_point(point, exact)}, where "
            "the exact density is positive. It excludes values that the posterior allows."
        )
        return DensityVerdict("fail", (reason,))
    if len(offsets) and np.max(offsets - tolerance) > np.min(offsets + tolerance):
        reason = (
            f"The PyMC model's log density minus the exact one varies by {np.ptp(offsets):.3g} "
            f"over {len(offsets)} points, against a tolerance of {np.median(tolerance):.1g}. It "
            "would be constant for the same model and data."
        )
        return DensityVerdict("fail", (reason,))
    if informative_count < _MIN_INFORMATIVE_POINT_COUNT:
        reason = (
            f"Rounding can move the log density by more than {_MAX_INFORMATIVE_TOLERANCE} at most "
            "test points, which could hide a real difference. Centring and scaling the data "
            "reduces the rounding error."
        )
        return DensityVerdict("inconclusive", (reason,))
    offset = float(offsets[tolerance.argmin()])
    return DensityVerdict("pass", (), offset, exact.log_evidence, float(np.median(tolerance)))


def _estimate_tolerance(
    points: Array, log_joint: Array, exact: Posterior, ulp_ratio: float
) -> Array:
    """Estimate how far rounding and the solver's error can move each point's offset.

    A log density is about −|z|²/2 in joint scores z, so an error δ in z moves it by |z|δ. Moving θ
    by one ULP measures δ. The rows' residuals also multiply δ, by their root mean square.
    """
    signs = np.random.default_rng(0).choice([-1, 1], (4, *points.shape))
    perturbed = points + signs * np.spacing(points) * ulp_ratio
    scores, log_pdf = exact.joint_scores(points), exact.log_pdf(points)
    radius = 1 + np.linalg.norm(scores, axis=-1)
    # In many dimensions every choice of signs moves the scores as far, and each may cost P³.
    scored = perturbed[:1] if exact.dim > _MAX_REPEATED_DIM else perturbed
    score_error = np.linalg.norm(exact.joint_scores(scored) - scores, axis=-1).max(axis=0)
    magnitude = np.abs(np.where(np.isfinite(log_joint), log_joint, 0)) + np.abs(log_pdf)
    rounding_error = (
        score_error * (radius + np.sqrt(2 * magnitude / max(exact.n, 1)))
        + np.abs(exact.log_pdf(perturbed) - log_pdf).max(axis=0)
        + np.spacing(magnitude + exact.n) * ulp_ratio
    )
    # The solver errs in every coordinate, but in many dimensions not along z in all of them.
    return _SOLVER_TOLERANCE * radius * np.minimum(radius, 100) + _MAX_ULP_ERROR * rounding_error
