"""The marginal likelihood of a dense regression whose blocks of columns each have one scale.

Project out the flat columns, and factor the remaining Gram matrix once as RᵀR, with as many rows
as its rank r. Those rows stand in for the data, and given the log scales θ they have the covariance

    σ²C,    C = I + Σ_k exp(2θ_k) R_k R_kᵀ.

So each θ costs one r × r Cholesky factorization, however many rows or columns there are.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..inputs.arrays import Array
from ..numerics.lapack import blas, lapack

MAX_SIGNAL_RATIO = 1e6  # of |scale × columns|/σ: float64 then keeps three digits of the I in C
_RANK_TOLERANCE = 1e-14


class NoiseTerm(NamedTuple):
    """σ² ~ scaled-inverse-χ², with `dof` degrees of freedom once the rows are counted in."""

    dof: float
    prior_sum_of_squares: float
    sigma: float | None = None  # if it is known


@dataclass(eq=False)
class Node:
    """The model at one θ. `log_likelihood` omits terms that depend on the row count alone."""

    log_likelihood: float
    noise_variance: float  # s², or σ² if that is known
    factor: Array  # L, with LLᵀ = C, in the lower triangle
    residuals: Array  # L⁻¹y

    def whiten(self, columns: Array) -> Array:
        """Compute L⁻¹ `columns`, overwriting them."""
        if 4 * columns.shape[1] < len(columns):
            return blas.dtrsm(1.0, self.factor, columns, lower=1, overwrite_b=1)
        # OpenBLAS multiplies three times as fast as it substitutes, which repays the inversion.
        return blas.dtrmm(1.0, self._inverse_factor, columns, lower=1, overwrite_b=1)

    @cached_property
    def _inverse_factor(self) -> Array:
        return lapack.dtrtri(self.factor, lower=1)[0]


class DenseLikelihood:
    """p(y | θ), with the coefficients and σ integrated out.

    Parameters
    ----------
    gram : ndarray, shape (P + 1, P + 1)
        The weighted products of the columns [A | y].
    prior_sd : ndarray, shape (P,)
        In multiples of σ, at θ = 0. Infinity is a flat prior, and every prior mean is 0.
    spans : sequence of slice
        The columns that each scale multiplies.
    noise : NoiseTerm

    Raises
    ------
    numpy.linalg.LinAlgError
        If the flat columns are dependent.
    """

    def __init__(
        self, gram: Array, prior_sd: Array, spans: Sequence[slice], noise: NoiseTerm
    ) -> None:
        self.noise, self._flat = noise, np.flatnonzero(prior_sd == math.inf)
        self._prior_sd = np.where(prior_sd == math.inf, 0, prior_sd)
        self._blocks = np.full(len(prior_sd), len(spans))  # the last block has no unknown scale
        for k, span in enumerate(spans):
            self._blocks[span] = k
        self._members = [np.flatnonzero(self._blocks == k) for k in range(len(spans) + 1)]
        flat_factor = np.linalg.cholesky(gram[np.ix_(self._flat, self._flat)])
        self._flat_inverse = np.linalg.inv(flat_factor)
        self._flat_rows = self._flat_inverse @ gram[self._flat]
        self._flat_log_det = float(np.log(flat_factor.diagonal()).sum())

        used = np.flatnonzero(np.append(self._prior_sd, 1) * gram.diagonal())
        norms, rows = np.sqrt(gram.diagonal()[used]), np.zeros((1, len(gram)))
        if len(used):
            projected = gram[used][:, used] - self._flat_rows.T[used] @ self._flat_rows[:, used]
            factor, pivots, rank, _ = lapack.dpstrf(
                (projected / norms / norms[:, None]).T, tol=_RANK_TOLERANCE, overwrite_a=1
            )
            rows = np.zeros((max(rank, 1), len(gram)))
            rows[:rank, used[pivots - 1]] = np.triu(factor[:rank]) * norms[pivots - 1]
        self._y, self._rows = rows[:, -1].copy(), rows[:, :-1] * self._prior_sd
        self._kernels = np.array([(block := self._rows[:, j]) @ block.T for j in self._members])
        self._kernels[-1] += np.eye(len(rows))
        traces = np.trace(self._kernels[:-1], axis1=1, axis2=2)
        self.max_log_scales: Array = np.log(MAX_SIGNAL_RATIO / np.sqrt(traces.clip(1e-200)))

    @property
    def rank(self) -> int:
        """r, the size of C."""
        return len(self._y)

    def evaluate(self, log_scales: Array) -> Node:
        """Factor C at one θ, which should not exceed `max_log_scales`."""
        covariance = self._get_variances(log_scales) @ self._kernels.reshape(-1, self.rank**2)
        factor, _ = lapack.dpotrf(covariance.reshape(-1, self.rank).T, 1, clean=0, overwrite_a=1)
        residuals = lapack.dtrtrs(factor, self._y, lower=1)[0]
        squares, noise = float(residuals @ residuals), self.noise
        if noise.sigma is None:
            variance = max(squares + noise.prior_sum_of_squares, 1e-300) / noise.dof
            deviance = noise.dof * math.log(variance)
        else:
            variance, deviance = noise.sigma**2, squares / noise.sigma**2
        log_det = float(np.log(factor.diagonal()).sum()) + self._flat_log_det
        return Node(-deviance / 2 - log_det, variance, factor, residuals)

    def differentiate(self, log_scales: Array, node: Node) -> tuple[Array, Array]:
        """Compute the gradient in θ, and the average of the observed and expected information."""
        inverse = np.tril(lapack.dpotri(node.factor, lower=1)[0])
        inverse += np.tril(inverse, -1).T
        alpha = inverse @ self._y / math.sqrt(node.noise_variance)
        variances, kernels = np.exp(2 * log_scales), self._kernels[:-1]
        changes = variances[:, None] * (kernels @ alpha)
        squares = changes @ alpha
        gradient = squares - variances * (kernels.reshape(len(kernels), -1) @ inverse.ravel())
        information = 2 * changes @ inverse @ changes.T
        if self.noise.sigma is None:
            information -= 2 * np.outer(squares, squares) / self.noise.dof
        return gradient, information

    def compute_coefficients(self, log_scales: Array, node: Node) -> Array:
        """Compute the coefficients' mean given θ, shape (P,)."""
        alpha = lapack.dtrtrs(node.factor, node.residuals, lower=1, trans=1)[0]
        mean = self._get_variances(log_scales)[self._blocks] * self._prior_sd * (alpha @ self._rows)
        mean[self._flat] = self._flat_rows @ np.append(-mean, 1) @ self._flat_inverse
        return mean

    def draw_deviations(
        self, log_scales: Array, node: Node, count: int, rng: np.random.Generator
    ) -> Array:
        """Draw (β − its mean)/σ given θ, shape (count, P), by Matheron's rule."""
        variances = self._get_variances(log_scales)[self._blocks]
        prior = np.sqrt(variances) * rng.standard_normal((count, len(variances)))
        simulated = self._rows @ prior.T + rng.standard_normal((self.rank, count))
        alpha = lapack.dpotrs(node.factor, simulated, lower=1)[0]
        deviations = self._prior_sd * (prior - variances * (alpha.T @ self._rows))
        flat = (
            rng.standard_normal((count, len(self._flat))) - deviations @ self._flat_rows[:, :-1].T
        )
        deviations[:, self._flat] = flat @ self._flat_inverse
        return deviations

    def compute_moments(
        self, columns: Array, log_scales: Array, nodes: Iterable[Node]
    ) -> tuple[Array, Array]:
        """Compute the means of `columns` @ β and its variances over σ², shape (nodes, rows)."""
        flat = columns[:, self._flat] @ self._flat_inverse.T
        scaled = (columns - flat @ self._flat_rows[:, :-1]) * self._prior_sd
        crossed = np.array([(scaled[:, j] @ self._rows[:, j].T).ravel() for j in self._members])
        squares = np.array([np.vecdot(scaled[:, j], scaled[:, j]) for j in self._members])
        means, variances = np.empty((2, len(log_scales), len(columns)))
        for g, node in enumerate(nodes):
            weights = self._get_variances(log_scales[g])
            solved = node.whiten((weights @ crossed).reshape(-1, self.rank).T).T
            means[g] = solved @ node.residuals
            variances[g] = weights @ squares - np.vecdot(solved, solved)
        return means + flat @ self._flat_rows[:, -1], variances.clip(0) + np.vecdot(flat, flat)

    @staticmethod
    def _get_variances(log_scales: Array) -> Array:
        return np.append(np.exp(2 * log_scales), 1)
