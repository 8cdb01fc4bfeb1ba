"""Solvers for β̄ = M⁻¹AᵀWy and M⁻¹, in float64 and in double-double.

Both solve for β − (prior mean), so that a tight prior has no large right-hand side to cancel.
"""

import math
from typing import NamedTuple

import numpy as np

from ..inputs.arrays import Array
from .double_double import DOUBLE_DOUBLE_EPS, EPS, DoubleDouble, round_up_to_power_of_two
from .gaussian_prior import GaussianPrior
from .lapack import blas, lapack
from .solution import Solution
from .sufficient_statistics import SufficientStatistics


class Cholesky(NamedTuple):
    """M = LLᵀ and M⁻¹ = RRᵀ. Their leading blocks factorize the leading block of M."""

    lower: Array  # L
    inverse_factor: Array  # R


def factorize(prior: GaussianPrior, statistics: SufficientStatistics) -> Cholesky | None:
    """Compute factors that nested models share, or None if M is singular in float64."""
    lower = _compute_lower_factor(prior, statistics)
    return None if lower is None else Cholesky(lower, _invert_lower_factor(lower))


def _invert_lower_factor(lower: Array, overwrite: bool = False) -> Array:
    """Invert by substitution. Multiplying the inverses of blocks is faster, but unstable."""
    if 32 < len(lower) <= 128:  # OpenBLAS inverts these sizes more slowly than it substitutes
        identity = np.eye(len(lower)).T
        return blas.dtrsm(1.0, lower, identity, side=1, lower=True, trans_a=True, overwrite_b=True)
    return lapack.dtrtri(lower, lower=True, overwrite_c=overwrite)[0].T


def _compute_lower_factor(prior: GaussianPrior, statistics: SufficientStatistics) -> Array | None:
    matrix = statistics.sums.hi[:-1, :-1].copy().T  # symmetric, so this is M in Fortran order
    matrix.T.reshape(-1)[:: prior.size + 1] += prior.penalty
    lower, info = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
    return None if info else lower


def solve_float64(
    prior: GaussianPrior, statistics: SufficientStatistics, shared: Cholesky | None = None
) -> Solution | None:
    """Solve in float64, or return None if M is not numerically positive definite.

    `shared` holds the factors of a matrix whose leading block is M, and replaces factorizing.
    """
    sums, size = statistics.sums.hi, prior.size
    lower = shared.lower[:size, :size] if shared else _compute_lower_factor(prior, statistics)
    if lower is None:
        return None
    factor = np.asfortranarray(lower)
    right, squares, has_mean = sums[-1, :size], sums[-1, -1], np.count_nonzero(prior.mean)
    if has_mean:
        at_mean = sums @ (v := np.append(-prior.mean, 1))
        right, squares = at_mean[:size], v @ at_mean
    diagonal = sums.diagonal()[:-1] + prior.penalty
    solver_error = EPS * _estimate_solver_error(prior, statistics, diagonal)
    projected = blas.dtrsv(factor, right, lower=True)
    shift = DoubleDouble(blas.dtrsv(factor, projected, lower=True, trans=True))
    penalized_rss = max(float(squares - projected @ projected), 0.0)
    beta = shift + prior.mean if has_mean else shift
    inverse = (
        shared.inverse_factor[:size, :size]
        if shared
        else _invert_lower_factor(factor, overwrite=True)
    )
    return Solution(prior, statistics, beta, DoubleDouble(inverse), penalized_rss, solver_error)


def _estimate_solver_error(
    prior: GaussianPrior, statistics: SufficientStatistics, diagonal: Array
) -> Array:
    """The backward error of a Cholesky solve, in units of the working precision."""
    squares = statistics.sums.hi.diagonal()
    y_squares = squares[-1] + squares[:-1] @ prior.mean**2
    return (2 + math.sqrt(prior.size) / 2) * np.concatenate([diagonal, [y_squares]])


def build_augmented_precision(
    prior: GaussianPrior, statistics: SufficientStatistics
) -> DoubleDouble:
    """Build M, bordered by the right-hand side and the sum of squares of y − A × (prior mean)."""
    sums = statistics.sums
    if prior.mean.any():
        unit = round_up_to_power_of_two(np.sqrt(np.abs(sums.hi.diagonal())))[:, None]
        v = np.append(-prior.mean, 1)[:, None] * unit
        at_mean = sums.scale(1 / unit).scale(1 / unit.T) @ v
        last = DoubleDouble.hstack([at_mean.scale(unit)[:-1].T, at_mean.T @ v])
        upper = DoubleDouble.hstack([sums[:-1, :-1], last.T[:-1]])
        sums = DoubleDouble.hstack([upper.T, last.T])
    return sums + np.diag(np.append(prior.penalty, 0))


def compute_whitened_objective(solution: Solution) -> Array:
    """Compute the matrix of the ridge objective as a quadratic form in [z; 1], at β̄ + Rz."""
    prior = solution.prior
    # (β − mean, −1) = frame @ (z, 1)
    frame = DoubleDouble.hstack([solution.inverse_factor, (solution.beta - prior.mean)[:, None]])
    frame = DoubleDouble.hstack([frame.T, DoubleDouble(-np.eye(prior.size + 1)[:, -1:])]).T
    sums = build_augmented_precision(prior, solution.statistics)
    unit = round_up_to_power_of_two(np.sqrt(np.abs(sums.hi.diagonal())))[:, None]
    sums, frame = sums.scale(1 / unit).scale(1 / unit.T), frame.scale(unit)
    return (frame.T @ (sums @ frame)).hi


def solve_double_double(
    prior: GaussianPrior, statistics: SufficientStatistics, *, refine_factor: bool = False
) -> Solution:
    """Solve to about 30 − 2 log₁₀ κ digits, for a design of condition number κ.

    A float64 Cholesky factor preconditions M. The preconditioned matrix, formed in double-double,
    is factorized in turn, and its border corrects β. For a singular M the inverse factor grows
    without bound, so the error estimate rejects the result and identifies the columns. The
    variances have 16 digits, or with `refine_factor` as many as the means.
    """
    augmented, size = build_augmented_precision(prior, statistics), prior.size
    squares = np.abs(augmented.hi.diagonal())
    unit = 1 / round_up_to_power_of_two(np.sqrt(squares))
    augmented = augmented.scale(unit[:, None]).scale(unit)

    # With the frame F = [[R, −β], [0, 1]], Fᵀ (augmented) F is diag(I, S) at the solution.
    frame, transformed, converged = np.eye(size + 1), augmented.hi, False
    for _ in range(3):
        frame = frame @ _compute_frame(transformed)[0]
        transformed = (DoubleDouble(frame.T) @ (augmented @ frame)).hi
        converged = np.linalg.norm(transformed[:size, :size] - np.eye(size)) < 0.5
        # The last correction subtracts the squared gradient from S in float64.
        gradient, v = transformed[:size, size], frame[:, size]
        if converged and EPS * (gradient @ gradient) <= DOUBLE_DOUBLE_EPS * (v @ v):
            break
    correction, penalized_rss = _compute_frame(transformed, start_shifted=not converged)
    product = DoubleDouble(frame[:size]) @ correction
    inverse, negated_beta = product[:, :size], product[:, size]
    if refine_factor:
        excess = (inverse.T @ (augmented[:size, :size] @ inverse) - np.eye(size)).hi
        inverse -= inverse.hi @ (np.triu(excess) - np.diag(excess.diagonal()) / 2)

    # A zero column has no norm to scale its error by, and must not be taken as exact.
    diagonal = np.where(squares, squares, 1)[:-1]
    return Solution(
        prior,
        statistics,
        negated_beta.scale(-unit[:-1] / unit[-1]) + prior.mean,
        inverse.scale(unit[:-1, None]),
        max(penalized_rss, 0.0) / unit[-1] ** 2,
        DOUBLE_DOUBLE_EPS * _estimate_solver_error(prior, statistics, diagonal),
    )


def _compute_frame(augmented: Array, start_shifted: bool = True) -> tuple[Array, float]:
    """Solve in float64, and return the frame and S. M gets the least shift that it needs."""
    size = len(augmented) - 1
    shift = 8 * EPS * size * start_shifted
    while True:
        factor, info = lapack.dpotrf(augmented[:size, :size] + shift * np.eye(size))
        if not info:
            break
        shift = max(16 * shift, EPS)
    frame = np.eye(size + 1)
    frame[:size, :size] = inverse = lapack.dtrtri(factor)[0]
    projected = augmented[:size, size] @ inverse
    frame[:size, size] = -(inverse @ projected)
    return frame, float(augmented[size, size] - projected @ projected)
