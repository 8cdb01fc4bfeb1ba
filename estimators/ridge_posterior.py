"""The posterior of ridge regression, with its penalty integrated out in one dimension.

The model is y ~ N(Zβ, sd σ/√w) with β_j ~ N(0, sd στ). In the eigenbasis of ZᵀWZ, with the
eigenvalues d_k and b = ZᵀWy, the coefficients given σ and τ are independent:

    β_k ~ N(v_k b_k, σ² v_k),  v_k = 1/(d_k + 1/τ²),
    p(y | σ, τ) ∝ σ^(−ν) Π (1 + τ² d_k)^(−1/2) exp(−S/2σ²),  S = RSS + Σ b_k²/d_k/(1 + τ² d_k).

Under p(σ) ∝ 1/σ, the factors in σ integrate to S^(−ν/2), and E[σ² | τ] = S/(ν − 2). A value of τ
therefore costs O(rank).

`Regression` with a prior on `tau0` has the same posterior, but integrates σ numerically too, which
is slower. It also rejects an exact fit, which a scikit-learn estimator must accept.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..analytic import InputError
from ..analytic.inputs.arrays import Array
from ..analytic.scale_priors import ScalePrior

_RANK_TOLERANCE = 1e-13  # an eigenvalue, relative to the largest
_MIN_RELATIVE_RSS = 1e-18  # relative to the total sum of squares; it keeps an exact fit proper
_NODE_COUNT = 301


@dataclass(frozen=True, eq=False)
class RidgePosterior:
    """The first two posterior moments of β.

    Attributes
    ----------
    eigenvectors : ndarray, shape (P, rank)
    mean : ndarray, shape (P,)
    unit_variances : ndarray, shape (rank,)
        E[σ² v_k]/E[σ²], which is finite even if σ² has no mean.
    unit_null_variance : float
        The same for a direction in which Z does not vary.
    mean_deviations : ndarray, shape (nodes, rank)
        A square root of the covariance of E[β | τ].
    noise_variance : float
        E[σ²].
    """

    eigenvectors: Array
    mean: Array
    unit_variances: Array
    unit_null_variance: float
    mean_deviations: Array
    noise_variance: float

    def compute_variance(self, coordinates: Array, squared_norms: Array, noise: float) -> Array:
        """Compute Var[zᵀβ] + `noise` σ², given z @ eigenvectors and |z|² for each row z."""
        squares = coordinates**2
        unit = squares @ self.unit_variances + noise
        unit += np.maximum(squared_norms - squares.sum(axis=1), 0) * self.unit_null_variance
        between = ((coordinates @ self.mean_deviations.T) ** 2).sum(axis=1)
        return self.noise_variance * unit + between


def fit_ridge(
    z: Array, y: Array, dof: float, tau0: float | ScalePrior, sigma: float | None
) -> RidgePosterior:
    """Compute the posterior from rows that are already multiplied by √w.

    Parameters
    ----------
    z : ndarray, shape (N, P)
    y : ndarray, shape (N,)
    dof : float
        ν: the number of rows, less one if they were centred.
    tau0 : float or ScalePrior
    sigma : float or None

    Raises
    ------
    InputError
        If `tau0` is infinite and `z` does not have full column rank.
    """
    eigenvalues, vectors = _decompose_gram(z)
    has_null_space = len(eigenvalues) < z.shape[1]
    if tau0 == math.inf:
        if has_null_space:
            raise InputError("tau0 must be finite, because the features are collinear or too many")
        dof -= len(eigenvalues)
    least_squares = y @ z @ vectors / eigenvalues
    rss = np.sum((y - z @ (vectors @ least_squares)) ** 2) + _MIN_RELATIVE_RSS * (y @ y or 1)

    def compute_penalized_rss(tau: Array) -> Array:
        return rss + 1 / (1 + np.outer(tau**2, eigenvalues)) @ (least_squares**2 * eigenvalues)

    def compute_log_likelihood(tau: Array) -> Array:
        penalized = compute_penalized_rss(tau)
        deviance = dof * np.log(penalized) if sigma is None else penalized / sigma**2
        return -(np.log1p(np.outer(tau**2, eigenvalues)).sum(axis=1) + deviance) / 2

    if isinstance(tau0, ScalePrior):
        tau, weights = _build_quadrature_rule(compute_log_likelihood, tau0)
    else:
        tau, weights = np.array([tau0]), np.ones(1)
    unit_variances = 1 / (eigenvalues + tau[:, None] ** -2.0)
    means = unit_variances * eigenvalues * least_squares
    if sigma is None:
        noise_weights = weights * compute_penalized_rss(tau)
        noise_variance = noise_weights.sum() / (dof - 2) if dof > 2 else math.inf
        noise_weights /= noise_weights.sum()
    else:
        noise_weights, noise_variance = weights, sigma**2
    return RidgePosterior(
        vectors,
        vectors @ (weights @ means),
        noise_weights @ unit_variances,
        float(noise_weights @ tau**2) if has_null_space else 0,
        np.linalg.qr(np.sqrt(weights)[:, None] * (means - weights @ means), mode="r"),
        float(noise_variance),
    )


def _decompose_gram(z: Array) -> tuple[Array, Array]:
    """Return the nonzero eigenvalues of zᵀz and their eigenvectors, from the smaller product."""
    is_tall = len(z) >= z.shape[1]
    eigenvalues, vectors = np.linalg.eigh(z.T @ z if is_tall else z @ z.T)
    kept = eigenvalues > _RANK_TOLERANCE * eigenvalues.max()
    eigenvalues, vectors = eigenvalues[kept], vectors[:, kept]
    return eigenvalues, vectors if is_tall else z.T @ vectors / np.sqrt(eigenvalues)


def _build_quadrature_rule(
    compute_log_likelihood: Callable[[Array], Array], prior: ScalePrior
) -> tuple[Array, Array]:
    """Return the nodes τ and normalized weights of a trapezoid rule in log τ.

    The range narrows to where the density is within e⁻³⁵ of its maximum, until that fills it.
    """
    center = math.log(prior.median)
    lower, upper = min(center, 0) - 40, max(center, 0) + 40
    while True:
        log_tau = np.linspace(lower, upper, _NODE_COUNT)
        tau = np.exp(log_tau)
        log_density = compute_log_likelihood(tau) + prior.log_pdf(tau) + log_tau
        weights = np.exp(log_density - log_density.max())
        first, last = np.flatnonzero(weights > math.exp(-35))[[0, -1]]
        if last - first > _NODE_COUNT * 0.8 or upper - lower < 1e-6:
            return tau, weights / weights.sum()
        lower, upper = log_tau[[max(first - 1, 0), min(last + 1, _NODE_COUNT - 1)]]
