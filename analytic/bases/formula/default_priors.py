"""The scales of the default priors.

A least-squares coefficient satisfies |β_j| ≤ s_y/s_j. Here s_y is the sd of y, and s_j is the
root mean square of what remains of column j after regression on the other columns. A prior sd of
2.5 s_y/s_j is therefore weak for any data, and it changes with the units as β_j does.

For one predictor, s_j is its sd, which is the rule of rstanarm and Bambi. That rule would be too
tight for correlated columns, such as those of `year * group` or `x + I(x**2)`.
"""

from collections.abc import Iterable

import numpy as np

from ...inputs.arrays import Array

_COLLINEARITY_TOLERANCE = 1e-13  # an eigenvalue of the correlation matrix, relative to the largest


def compute_coefficient_scales(blocks: Iterable[Array], *, has_intercept: bool) -> Array:
    """Compute 1/s_j = √(N (AᵀA)⁻¹_jj), in one pass over blocks of rows.

    Parameters
    ----------
    blocks : iterable of ndarray, shape (rows, P)
        The design matrix A, without a column for the intercept.
    has_intercept : bool

    Returns
    -------
    ndarray, shape (P,), or (1 + P,) with the intercept first
        Exactly collinear columns get at least the reciprocal of their own sd. A column that is
        zero, or constant beside an intercept, gets NaN.
    """
    row_count, total, gram, shift = 0, 0.0, 0.0, np.empty(0)
    for block in blocks:
        if not row_count:  # so that the sums of squares do not cancel
            shift = block[0] * has_intercept
        shifted = block - shift
        row_count += len(block)
        total, gram = total + shifted.sum(axis=0), gram + shifted.T @ shifted
    shifted_mean = np.asarray(total) / row_count * has_intercept
    covariance = gram / row_count - np.outer(shifted_mean, shifted_mean)
    sd = np.sqrt(np.maximum(covariance.diagonal(), 0))
    varies = sd > 0
    correlation = covariance[varies][:, varies] / np.outer(sd[varies], sd[varies])
    eigenvalues, vectors = np.linalg.eigh(correlation)
    kept = eigenvalues > _COLLINEARITY_TOLERANCE * eigenvalues.max(initial=0)
    inverse_root = vectors[:, kept] / np.sqrt(eigenvalues[kept])
    scales = np.full(len(sd), np.nan)
    scales[varies] = np.maximum(np.linalg.norm(inverse_root, axis=1), 1) / sd[varies]
    if not has_intercept:
        return scales
    distance = np.linalg.norm((shifted_mean + shift)[varies] / sd[varies] @ inverse_root)
    return np.append(np.hypot(1, distance), scales)
