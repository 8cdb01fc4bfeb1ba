"""The density of a linear Gaussian model whose prior sds and noise sd may be unknown scales."""

from collections.abc import Sequence
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ...analytic.inputs.arrays import Array
from .density import LOG_ROOT_TAU, AnyArray, TargetDensity, convert_like
from .scale_priors import LogScalePrior

if TYPE_CHECKING:
    from ...analytic.integration import ConditionallyGaussianModel

_MAX_ABSOLUTE_LOG_SCALE = 200


class LinearGaussianDensity(TargetDensity):
    """y ~ N(Aβ, noise_sd × s[noise_scale]), and (Dβ)_j ~ N(prior_mean_j, prior_sd_j × s[scale_j]).

    The coordinates are β, then log s_1, log s_2, …. The scale s_0 is the constant 1.

    Parameters
    ----------
    design : ndarray, shape (rows, coefficients)
        A.
    y : ndarray, shape (rows,)
    noise_sd : array_like
        One value, or one per row.
    prior_sd, prior_mean, prior_scale : array_like
        One value, or one per coefficient. An infinite sd is a flat prior.
    noise_scale : int, default 0
    scale_priors : sequence
        The priors of s_1, s_2, ….
    difference : ndarray, shape (coefficients, coefficients), optional
        D, with determinant 1. It centres some coefficients on others. The default is the identity.
    """

    def __init__(
        self,
        design: Array,
        y: Array,
        *,
        noise_sd: ArrayLike = 1,
        prior_sd: ArrayLike,
        prior_mean: ArrayLike = 0,
        prior_scale: ArrayLike = 0,
        noise_scale: int = 0,
        scale_priors: Sequence[LogScalePrior] = (),
        difference: Array | None = None,
    ) -> None:
        row_count, size = design.shape
        self.coefficient_count, self.dim = size, size + len(scale_priors)
        self._scale_priors, self._noise_scale = tuple(scale_priors), noise_scale
        self._difference, self._row_count = difference, row_count
        self._prior_mean = np.full(size, prior_mean, float)
        self._prior_scale = np.full(size, prior_scale)
        self._inverse_sd = 1 / np.full(size, prior_sd, float)
        is_proper = self._inverse_sd > 0
        self._prior_constant = float(np.sum(np.log(self._inverse_sd[is_proper]) - LOG_ROOT_TAU))
        # (scale, coefficient): whether the scale multiplies the coefficient's prior sd
        scales = np.arange(1, len(scale_priors) + 1)[:, None]
        self._membership = ((self._prior_scale == scales) & is_proper).astype(float)

        noise_sds = np.full(row_count, noise_sd, float)
        self._design, self._y = design / noise_sds[:, None], y / noise_sds
        self._likelihood_constant = -float(np.sum(np.log(noise_sds) + LOG_ROOT_TAU))
        # With A = QR, |y − Aβ|² = |R(β − origin) − q|² + rss, whose cost does not depend on the
        # rows. An origin near the ridge estimate prevents cancellation.
        augmented = np.vstack([self._design, np.diag(self._inverse_sd)])
        self._origin = np.linalg.lstsq(augmented, np.append(self._y, np.zeros(size)))[0]
        orthogonal, self._factor = np.linalg.qr(self._design)
        residuals = self._y - self._design @ self._origin
        self._projection = orthogonal.T @ residuals
        self._rss = float(np.sum((residuals - orthogonal @ self._projection) ** 2))

    def compute_log_prior(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        standardized, _ = self._standardize_prior(xp, u)
        log_prior = self._prior_constant - xp.sum(standardized**2, axis=-1) / 2
        for index, prior in enumerate(self._scale_priors):
            t = u[..., self.coefficient_count + index]
            log_prior += prior.compute_log_pdf(xp, t) - float(self._membership[index].sum()) * t
        return log_prior

    def compute_log_likelihood(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        rss = xp.sum(self._compute_residuals(xp, u) ** 2, axis=-1) + self._rss
        if not self._noise_scale:
            return self._likelihood_constant - rss / 2
        t = u[..., self.coefficient_count + self._noise_scale - 1]
        return self._likelihood_constant - self._row_count * t - rss * xp.exp(-2 * t) / 2

    def compute_gradient(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        standardized, inverse_sd = self._standardize_prior(xp, u)
        from_prior = standardized * inverse_sd
        if self._difference is not None:
            from_prior = from_prior @ convert_like(xp, self._difference, u)
        residuals = self._compute_residuals(xp, u)
        from_data = residuals @ convert_like(xp, self._factor, u)
        by_scale = []
        for index, prior in enumerate(self._scale_priors):
            t = u[..., self.coefficient_count + index]
            derivative = (standardized**2 - 1) @ convert_like(xp, self._membership[index], u)
            if index + 1 == self._noise_scale:
                precision = xp.exp(-2 * t)
                rss = xp.sum(residuals**2, axis=-1) + self._rss
                from_data = from_data * precision[..., None]
                derivative += rss * precision - self._row_count
            by_scale.append((derivative + prior.compute_derivative(xp, t))[..., None])
        return xp.concat([-from_prior - from_data, *by_scale], axis=-1)

    def draw_prior(self, count: int, rng: np.random.Generator) -> Array:
        log_scales = self._draw_log_scales(count, rng)
        shape, is_proper = (count, self.coefficient_count), self._inverse_sd > 0
        sd = np.exp(log_scales @ self._membership) / np.where(is_proper, self._inverse_sd, 1)
        proper = self._prior_mean + sd * rng.standard_normal(shape)
        beta = np.where(is_proper, proper, rng.uniform(-2, 2, shape))
        if self._difference is not None:
            beta = np.linalg.solve(self._difference, beta.T).T
        return np.hstack([beta, log_scales])

    def compute_latent(self, u: Array) -> Array:
        """Return the non-centred coefficients, which are standard Normal under the prior."""
        return self._standardize_prior(np, u)[0]

    def build_integrand(self, scale_names: tuple[str, ...]) -> ConditionallyGaussianModel:
        """Describe the model to `integrate`. Every prior must be proper, with a mean of 0."""
        from scipy import sparse

        from ...analytic import integration

        size, scale_count = self.coefficient_count, len(self._scale_priors) + 1
        loadings = np.diag(1 / self._inverse_sd)
        if self._difference is not None:
            loadings = np.linalg.solve(self._difference, loadings)
        rows = np.column_stack([self._design @ loadings, -self._y])
        gram = sparse.csr_array(sparse.block_diag([rows.T @ rows, sparse.eye_array(size)]))
        # The coefficients c(θ) are each s_k/σ, then each s_k. The latent index `size` is 1.
        latent = np.r_[: size + 1, :size]
        coefficient = np.r_[self._prior_scale, 0, np.full(size, scale_count)]

        def evaluate_terms(nodes: Array) -> integration.NodeTerms:
            log_scales = np.column_stack([np.zeros(len(nodes)), nodes])
            log_noise = log_scales[:, [self._noise_scale]]
            log_density = self._likelihood_constant - size * LOG_ROOT_TAU
            log_density -= self._row_count * log_noise[:, 0]
            for prior, t in zip(self._scale_priors, nodes.T, strict=True):
                log_density += prior.compute_log_pdf(np, t)
            log_density[np.abs(nodes).max(axis=1) > _MAX_ABSOLUTE_LOG_SCALE] = np.nan
            coefficients = np.exp(np.hstack([log_scales - log_noise, log_scales]))
            return integration.NodeTerms(coefficients, log_density, np.exp(nodes))

        return integration.ConditionallyGaussianModel(
            evaluate_terms,
            integration.QuadraticForm(gram, latent, coefficient, size),
            integration.AffineMap(
                sparse.csr_array(loadings), np.arange(size), scale_count + self._prior_scale
            ),
            self._draw_log_scales,
            scale_names,
            np.tile([0, np.inf], (len(scale_names), 1)),
        )

    def _draw_log_scales(self, count: int, rng: np.random.Generator) -> Array:
        columns = [prior.draw_values(count, rng) for prior in self._scale_priors]
        return np.reshape(columns, (len(columns), count)).T

    def _standardize_prior(self, xp: ModuleType, u: AnyArray) -> tuple[AnyArray, AnyArray]:
        """Return (Dβ − prior mean)/sd, and 1/sd."""
        beta, log_scales = u[..., : self.coefficient_count], u[..., self.coefficient_count :]
        if self._difference is not None:
            beta = beta @ convert_like(xp, self._difference.T, u)
        inverse_sd = convert_like(xp, self._inverse_sd, u)
        for index, is_member in enumerate(self._membership > 0):
            factor = xp.exp(-log_scales[..., index, None])
            inverse_sd = inverse_sd * xp.where(xp.asarray(is_member), factor, 1.0)
        return (beta - convert_like(xp, self._prior_mean, u)) * inverse_sd, inverse_sd

    def _compute_residuals(self, xp: ModuleType, u: AnyArray) -> AnyArray:
        deviation = u[..., : self.coefficient_count] - convert_like(xp, self._origin, u)
        fitted = deviation @ convert_like(xp, self._factor.T, u)
        return fitted - convert_like(xp, self._projection, u)
