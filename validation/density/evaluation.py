"""Compares a model's density with the exact one at given coordinates."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logsumexp

from ...analytic import Posterior
from ...analytic.inputs.arrays import Array
from .offsets import append_perturbations, compare_log_densities
from .verdict import DensityVerdict

if TYPE_CHECKING:
    from .model_density import ModelDensity

_NODES = np.linspace(-5, 5, 81)  # of the trapezoid rule, before a sinh map


def compare_at(
    density: ModelDensity, coordinates: list[Array], exact: Posterior, basis: Array | None = None
) -> DensityVerdict:
    """Run the offset test at `coordinates`, with any unmatched scalar integrated out.

    `basis`, a matrix of determinant 1, maps the model's parameters to the exact posterior's.
    """
    coordinates = append_perturbations(coordinates)
    points = np.array([density.compute_point(u) for u in coordinates])
    if density.variables.unmatched:
        log_joint, error = np.transpose([_integrate_last(density, u) for u in coordinates])
    else:
        log_joint, error = np.array([density.compute_log_joint(u) for u in coordinates]), 0
    points = points if basis is None else points @ basis.T
    return compare_log_densities(points, log_joint, exact, density.ulp_ratio, error)


def _integrate_last(density: ModelDensity, u: Array) -> tuple[float, float]:
    """Integrate the density over the last coordinate. Return the log integral and its error."""
    from scipy.optimize import minimize_scalar

    def evaluate(value: float) -> float:
        log_joint = density.compute_log_joint(np.append(u[:-1], value))
        return -np.inf if np.isnan(log_joint) else log_joint

    result = minimize_scalar(lambda value: -evaluate(value), (u[-1], u[-1] + 0.1))
    mode, peak = float(result.x), -float(result.fun)  # pyright: ignore[reportAttributeAccessIssue]
    if not np.isfinite(peak):
        return peak, 0
    # The distance at which the log density has fallen by 1 is about the width of the peak.
    widths = 4.0 ** np.arange(-20, 20)
    width = next((w for w in widths if evaluate(mode + w) < peak - 1), widths[-1]) / 2
    terms = np.array([evaluate(mode + width * np.sinh(t)) for t in _NODES])
    terms += np.log(width * np.cosh(_NODES) * (_NODES[1] - _NODES[0]))
    fine, coarse = np.array([logsumexp(terms), logsumexp(terms[::2]) + np.log(2)])
    return fine, abs(fine - coarse) + 10 * np.exp(terms[[0, -1]] - fine).sum()
