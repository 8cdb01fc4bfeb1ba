"""Recenters and decorrelates the fixed effects before their products are summed over the rows.

Sums of squares lose twice the digits that y's offset or collinear columns such as calendar years
cost. Writing z = z₀ + T δ, with z₀ near the posterior mean and T a square root of the covariance,
makes the rows small and orthogonal first. Any z₀ and T give the same posterior.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg, sparse

from ...analytic import InputError
from ...analytic.integration.forms import build_summation
from ...analytic.integration.quadrature import describe_undetermined
from . import algebra
from .decomposition import Decomposition
from .expression import Constant

_MAX_EFFECT_COUNT = 300
_MAX_CANCELLATION = 1e4
_JITTER = 1e-13
_NULL_PRECISION = 1e-10  # after the first pass, a direction with no precision keeps about _JITTER


def condition_fixed_effects(decomposition: Decomposition, names: list[str]) -> Decomposition:
    """Change the coordinates of the effects that are scaled like y, if their sums cancel.

    Raises
    ------
    InputError
        If the effects are collinear. `names` holds the name of each coordinate.
    """
    # The first pass works from cancelled sums, so a second one corrects it.
    conditioned = _condition(decomposition, None)
    return decomposition if conditioned is decomposition else _condition(conditioned, names)


def _condition(decomposition: Decomposition, names: list[str] | None) -> Decomposition:
    latent, coefficient = decomposition.term_latent, decomposition.term_coefficient
    dim, sides = len(decomposition.is_latent), (decomposition.left, decomposition.right)
    is_data_term = np.diff(decomposition.right.tocsc().indptr) > 1
    # An effect can absorb y only if both have the same coefficient.
    is_scaled_like_y = np.isin(coefficient, coefficient[latent == dim])
    effects = np.setdiff1d(latent[is_data_term], [dim, *latent[is_data_term & ~is_scaled_like_y]])
    if not 0 < len(effects) <= _MAX_EFFECT_COUNT:
        return decomposition
    selected = np.append(effects, dim)
    scales = sparse.diags_array(decomposition.coefficients.example[coefficient, 0])
    to_effects = scales @ build_summation(latent, dim + 1)[selected].T
    left, right = (side @ to_effects for side in sides)
    gram = (left.T @ right).toarray()
    if names and (is_null := gram.diagonal()[:-1] < _NULL_PRECISION).any():
        raise InputError(describe_undetermined(names[effects[is_null.argmax()]]))
    gram = (gram + gram.T) / 2 + np.diag(_JITTER * gram.diagonal())
    try:
        lower = np.linalg.cholesky(gram[:-1, :-1])
    except np.linalg.LinAlgError:
        return decomposition
    projected = linalg.solve_triangular(lower, gram[:-1, -1], lower=True, check_finite=False)
    pivots = np.append(lower.diagonal() ** 2, abs(gram[-1, -1] - projected @ projected))
    if not np.isfinite(gram).all() or (gram.diagonal() <= _MAX_CANCELLATION * pivots).all():
        return decomposition

    root = linalg.solve_triangular(lower, np.eye(len(lower)), lower=True).T
    others = np.setdiff1d(np.arange(dim + 1), effects)

    def embed(block: np.ndarray) -> sparse.csr_array:
        """Extend a map of the effects and the constant by the identity."""
        rows, columns = np.nonzero(block)
        entries = np.append(block[rows, columns], np.ones(len(others)))
        indices = np.append(selected[rows], others), np.append(selected[columns], others)
        return sparse.csr_array((entries, indices), shape=(dim + 1, dim + 1))

    change = embed(np.column_stack([root, -root @ projected]))[latent].tocoo()
    keys, columns = np.unique(coefficient[change.row] * (dim + 1) + change.col, return_inverse=True)
    by_term = sparse.csr_array((change.data, (change.row, columns)), shape=(len(latent), len(keys)))
    extended = algebra.concatenate([decomposition.standardized, Constant(1)])
    log_determinant = -np.log(lower.diagonal()).sum()
    return replace(
        decomposition,
        constant=decomposition.constant + log_determinant,
        log_jacobian=algebra.add(decomposition.log_jacobian, Constant(log_determinant)),
        term_latent=keys % (dim + 1),
        term_coefficient=keys // (dim + 1),
        left=sides[0] @ by_term,
        right=sides[1] @ by_term,
        outputs=decomposition.outputs @ by_term,
        standardized=algebra.transform(embed(np.column_stack([lower.T, projected]))[:-1], extended),
    )
