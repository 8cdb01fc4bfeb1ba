"""The moments of a scaled-inverse-χ variable."""

import math

from scipy.special import poch


def compute_unit_sigma_moments(dof: float) -> tuple[float, float]:
    """Compute the mean and the variance of √(dof/χ²_dof). A moment that does not exist is inf."""
    if dof <= 1:
        return math.inf, math.inf
    # var σ / E σ² suffers cancellation for large dof, where its series is exact to float64.
    if dof > 1e4:
        fraction = 1 / (2 * (dof - 2)) - 1 / (8 * (dof - 2) ** 2) - 1 / (16 * (dof - 2) ** 3)
        return math.sqrt((1 - fraction) * dof / (dof - 2)), fraction * dof / (dof - 2)
    mean = math.sqrt(dof / 2) / float(poch((dof - 1) / 2, 0.5))
    return mean, dof / (dof - 2) - mean**2 if dof > 2 else math.inf
