"""The compact form of a Normal mean or a regression: prior × likelihood, from its statistics.

Write β = center + σ L z. The ridge objective, which is the only way in which the likelihood
and the priors depend on β, is then a quadratic in z:

    |y − Aβ|² + Σ λ_j (β_j − mean_j)² = S − 2σ slope·z + σ² Σ curvature_j z_j².

Its coefficients are computed from the sums and the priors, for whatever center and L are given.
The solver supplies those two, which makes the slope 0 and the curvature 1 if it is right. If it is
wrong, NUTS is slower but has the same target.
"""

import math
from types import ModuleType

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from ..analytic import Model, UnknownSigma
from ..analytic.gaussian import GaussianPosterior
from ..analytic.numerics.dual_solution import DualSolution
from ..analytic.numerics.normal_equations import compute_whitened_objective
from .twins import CompactModel, Tensor


def build_compact_gaussian[M: Model](exact: GaussianPosterior[M]) -> CompactModel:
    """Build the compact form of the conjugate model behind `exact`, from its statistics."""
    solution = exact.solution
    design, size = exact.design, exact.design.size
    quadratic = (
        solution.compute_whitened_objective()
        if isinstance(solution, DualSolution)
        else compute_whitened_objective(solution)
    )
    # Rotating z to the principal axes makes a gradient cost P operations and not P².
    curvature, axes = np.linalg.eigh(quadratic[:size, :size])
    slope, loadings = -quadratic[size, :size] @ axes, solution.inverse_factor.hi @ axes
    scale, width = exact.noise.scale, 1 / math.sqrt(2 * exact.noise.dof)
    name, variable = next(iter(exact.variables.items()))

    def constrain(z: Tensor, xp: ModuleType) -> dict[str, Tensor]:
        sigma: Tensor = scale if exact.noise.known else scale * xp.exp(width * z[..., size:])
        coefficients = exact.location + sigma * (z[..., :size] @ loadings.T)
        values = {name: coefficients if variable.dims else coefficients[..., 0]}
        return values if exact.noise.known else values | {"sigma": sigma[..., 0]}

    data: list[ArrayLike] = [slope / scale, curvature]
    if not isinstance(design.sigma, UnknownSigma):
        return CompactModel(size, np.concatenate(data), _compute_log_density_known_sigma, constrain)
    squares = (design.sigma.sum_of_squares + quadratic[size, size]) / scale**2
    # Powers of 1/σ: its prior, each row and each proper prior, less the Jacobian σ^(P + 1).
    power = (design.sigma.dof + 1) + exact.n + np.sum(~design.flat) - (size + 1)
    data.append([squares, power, width])
    return CompactModel(
        size + 1, np.concatenate(data), _compute_log_density_unknown_sigma, constrain
    )


def _compute_log_density_known_sigma(z: Tensor, data: Tensor) -> Tensor:
    size = z.shape[0]
    slope, curvature = data[:size], data[size:]
    return (slope * z - curvature * z**2 / 2).sum()


def _compute_log_density_unknown_sigma(point: Tensor, data: Tensor) -> Tensor:
    """σ = scale × exp(width × the last coordinate)."""
    size = point.shape[0] - 1
    slope, curvature = data[:size], data[size : 2 * size]
    squares, power, width = (data[k] for k in (-3, -2, -1))
    z, log_sigma = point[:size], width * point[size]
    inverse_sigma: Tensor = pt.exp(-log_sigma)
    of_sigma = -power * log_sigma - squares * inverse_sigma**2 / 2
    return of_sigma + (inverse_sigma * slope * z - curvature * z**2 / 2).sum()
