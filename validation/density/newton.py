"""Newton's method with backtracking, to invert a model's map from coordinates to parameters."""

from collections.abc import Callable

import numpy as np

from ...analytic.inputs.arrays import Array

_MAX_STEP_COUNT = 100
_MAX_HALVING_COUNT = 100
_TOLERANCE = 1e-9
# The search has stagnated if this many steps together reduce the norm by less than this fraction.
_STAGNATION_STEP_COUNT = 6
_MIN_REDUCTION = 0.01


def solve_newton(
    compute_residual: Callable[[Array], Array],
    compute_jacobian: Callable[[Array], Array],
    start: Array,
) -> Array:
    """Return a root of the residual, or else the point at which its norm stops decreasing."""
    x, residual = start, compute_residual(start)
    norms = [np.inf] * _STAGNATION_STEP_COUNT + [float(np.linalg.norm(residual))]
    for _ in range(_MAX_STEP_COUNT):
        if not _TOLERANCE < norms[-1] < (1 - _MIN_REDUCTION) * norms[-1 - _STAGNATION_STEP_COUNT]:
            break
        matrix = np.nan_to_num(compute_jacobian(x))
        try:
            step = np.linalg.solve(matrix, residual)
        except np.linalg.LinAlgError:  # singular or not square
            step = np.linalg.lstsq(matrix, residual)[0]
        for halving in range(_MAX_HALVING_COUNT):
            residual = compute_residual(trial := x - step / 2**halving)
            if (norm := float(np.linalg.norm(residual))) < norms[-1]:
                break
        else:
            break
        x = trial
        norms.append(norm)
    return x
