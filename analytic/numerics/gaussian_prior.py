"""The conjugate prior of a Gaussian linear model, as arrays."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..inputs.arrays import Array


@dataclass(frozen=True, eq=False)
class GaussianPrior:
    """β_j | σ ~ N(mean_j, σ²/penalty_j), with σ known or scaled-inverse-χ.

    Parameters
    ----------
    mean : ndarray of shape (P,)
        Zero for a flat coefficient.
    penalty : ndarray of shape (P,)
        (σ/τ_j)², the diagonal that the prior adds to AᵀWA.
    flat : ndarray of bool, shape (P,)
        Where τ_j is infinite.
    absorbs_offset : bool
        Whether column 0 is a flat intercept, so that a constant may be subtracted from y.
    sigma : float or None
        None if σ is unknown, with p(σ) ∝ σ^(−noise_dof − 1) exp(−noise_sum_of_squares/2σ²).
    noise_dof, noise_sum_of_squares : float, default 0
    """

    mean: Array
    penalty: Array
    flat: NDArray[np.bool_]
    absorbs_offset: bool
    sigma: float | None
    noise_dof: float = 0.0
    noise_sum_of_squares: float = 0.0

    @property
    def size(self) -> int:
        """The number of coefficients, P."""
        return len(self.mean)

    @property
    def flat_count(self) -> int:
        """The number of coefficients with a flat prior."""
        return int(np.count_nonzero(self.flat))


def compute_log_sigma_integral(dof: float, sum_of_squares: float) -> float:
    """Compute log ∫ σ^(−dof − 1) exp(−sum_of_squares/2σ²) dσ."""
    return math.lgamma(dof / 2) - dof / 2 * math.log(sum_of_squares / 2) - math.log(2)
