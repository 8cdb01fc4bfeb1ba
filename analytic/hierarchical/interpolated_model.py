"""The fast path for grouping factors with thousands of levels.

So many levels determine each ratio ρ = τ/σ closely, and their elimination is an analytic function
of log ρ alone. It is therefore computed exactly on a small Chebyshev grid, and interpolated at the
quadrature's nodes, each of which then factors only the border. The result is used only if the
interpolant matches an exact evaluation, and the posterior lies inside the grid.
"""

import math
from dataclasses import dataclass, field, fields
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from ..errors import InputError
from ..inputs.arrays import Array
from ..integration import ConditionallyGaussianModel, GaussianMixture, integrate
from ..integration.forms import Indices
from ..integration.integrand import Evaluation
from ..integration.triangular import factor_cholesky, invert_cholesky
from .large_factors import Elimination, LargeFactors
from .parameterization import Parameterization
from .ratio_grid import HALF_WIDTH_IN_SDS, ChebyshevGrid, locate_ratios

_ERROR_FRACTION = 0.1  # of the tolerance, for the interpolation
_MAX_GRID_SIZE = 1000
_ROUNDING_ERROR = 2 * np.finfo(np.float64).eps


class RatioTables:
    """The elimination of `factors` on two grids: a fine one for densities, and one for moments."""

    def __init__(self, factors: LargeFactors, center: Array, sds: Array, max_error: float) -> None:
        self.factors, self.center, self.sds = factors, center, sds
        self.half_width = HALF_WIDTH_IN_SDS * sds
        # The log density varies in proportion to the number of levels.
        self.fine = ChebyshevGrid.create(center, self.half_width, max_error / len(factors.latent))
        self.coarse = ChebyshevGrid.create(center, self.half_width, max_error / 4)

    @cached_property
    def _table(self) -> Array:
        eliminations = (Elimination(self.factors, point) for point in self.fine.points)
        return np.array([np.append(e.correction, e.log_determinant) for e in eliminations])

    def clip(self, log_ratios: Array) -> Array:
        """Move each node into the box."""
        return log_ratios.clip(self.center - self.half_width, self.center + self.half_width)

    def interpolate(self, log_ratios: Array) -> tuple[Array, Array]:
        """Interpolate `correction` and `log_determinant`. Outside the box, the tails are Normal."""
        clipped, size = self.clip(log_ratios), len(self.factors.data_terms)
        values = self.fine.compute_weights(clipped) @ self._table
        excess = ((log_ratios - self.center) ** 2 - (clipped - self.center) ** 2) @ self.sds**-2
        return values[:, :-1].reshape(-1, size, size), values[:, -1] + excess


@dataclass(frozen=True, eq=False)
class InterpolatedModel(ConditionallyGaussianModel):
    """A model whose `evaluate` uses `tables`. Draws and whitening use the exact `system`.

    `effect_coefficients` holds the index in c(θ) of each large factor's τ.
    """

    tables: RatioTables = field(kw_only=True)
    effect_coefficients: Indices = field(kw_only=True)

    @property
    def cost(self) -> float:
        # The second term bounds the memory of a batch of exact factorizations.
        own = len(self.outputs) * (8 + len(self.tables.factors.data_terms) * 2)
        return max(own, 2 * self.tables.factors.dense_size**2, 8 * self.quadratic.latent_count)

    def get_log_ratios(self, coefficients: Array) -> Array:
        """Read log ρ, of shape (nodes, factors), from c(θ)."""
        return np.log(coefficients[:, self.tables.factors.ratio_coefficients])

    @np.errstate(all="ignore")
    def evaluate(self, nodes: Array, *, with_moments: bool = True) -> Evaluation:
        if with_moments and self._output_tables is None:
            return super().evaluate(nodes)
        terms, factors = self.evaluate_terms(nodes), self.tables.factors
        log_ratios, data = self.get_log_ratios(terms.coefficients), factors.data_terms
        correction, log_determinant = self.tables.interpolate(log_ratios)
        # Row k of `to_terms` expresses the border's term k in the border's [z; 1].
        to_terms = self._build_term_map(
            terms.coefficients, factors.border.latent, factors.border.coefficient
        )
        to_data, uncorrected = to_terms[:, data], to_terms.mT @ factors.border_gram @ to_terms
        precision = uncorrected - to_data.mT @ correction @ to_data
        factor = factor_cholesky(precision[:, :-1, :-1].copy())
        covariance, pivots = invert_cholesky(factor), factor.diagonal(0, 1, 2) ** 2
        mean = np.concatenate(
            [-covariance @ precision[:, :-1, -1:], np.ones((len(nodes), 1, 1))], 1
        )
        residual = (precision[:, -1:] @ mean).ravel()
        log_determinant += np.log(pivots).sum(axis=1) - self.quadratic.latent_count * math.log(
            math.tau
        )
        log_density = terms.log_density - (log_determinant + residual) / 2
        diagonal = uncorrected.diagonal(0, 1, 2)
        error = _ROUNDING_ERROR * ((diagonal[:, :-1] / pivots).sum(axis=1) + diagonal[:, -1])

        means, variances = terms.values, np.zeros(terms.values.shape)
        if with_moments:
            loadings, large_variances = self._interpolate_outputs(terms.coefficients, to_data)
            slopes = loadings[:, :, :-1]
            border_variances = np.einsum("nrk,nrk->nr", slopes @ covariance, slopes)
            means = np.hstack([means, (loadings @ mean)[..., 0]])
            variances = np.hstack([variances, large_variances + border_variances])
        is_usable = (log_density < np.inf) & (error < np.inf)
        return Evaluation(
            np.where(is_usable, log_density, -np.inf),
            np.where(is_usable, error, np.inf),
            means,
            variances,
        )

    def _build_term_map(self, coefficients: Array, latent: Indices, index: Indices) -> Array:
        return coefficients[:, index, None] * (latent[:, None] == self._border_latent)

    @cached_property
    def _border_latent(self) -> Indices:
        return np.unique(self.tables.factors.border.latent)

    @cached_property
    def _output_tables(self) -> tuple[Indices, Array, Array, Array] | None:
        """The border's output terms and their matrix, and the large part on the coarse grid.

        None if the outputs are not linear in the effects u, as the prior's residuals are not.
        """
        factors, outputs = self.tables.factors, self.outputs
        position = np.full(self.quadratic.latent_count + 1, -1)
        position[factors.latent] = np.arange(len(factors.latent))
        is_large = position[outputs.latent] >= 0
        large, others = np.flatnonzero(is_large), np.flatnonzero(~is_large)
        columns = position[outputs.latent[large]]
        if (
            outputs.coefficient[large] != self.effect_coefficients[factors.factor_index[columns]]
        ).any():
            return None
        selection = sparse.csr_array(
            (np.ones(len(large)), (large, columns)), shape=(len(is_large), len(factors.latent))
        )
        matrix, slopes, variances = sparse.csr_array(outputs.matrix @ selection), [], []
        for point in self.tables.coarse.points:
            elimination = Elimination(factors, point)
            slopes.append((matrix @ elimination.solution).ravel())
            variances.append(elimination.compute_variances(matrix))
        return others, outputs.matrix[:, others].toarray(), np.array(slopes), np.array(variances)

    def _interpolate_outputs(self, coefficients: Array, to_data: Array) -> tuple[Array, Array]:
        """Return the outputs' means as a map of the border's [z; 1], and their variances."""
        assert self._output_tables is not None
        (others, matrix, slopes, variances), outputs = self._output_tables, self.outputs
        log_ratios = self.get_log_ratios(coefficients)
        weights = self.tables.coarse.compute_weights(self.tables.clip(log_ratios))
        sigma = coefficients[:, self.effect_coefficients[:1]] / np.exp(log_ratios[:, :1])
        to_terms = self._build_term_map(
            coefficients, outputs.latent[others], outputs.coefficient[others]
        )
        interpolated = (sigma * weights @ slopes).reshape(len(weights), len(outputs), -1)
        return matrix @ to_terms - interpolated @ to_data, sigma**2 * weights @ variances


def integrate_large_factors(
    parameterization: Parameterization, tolerance: float
) -> GaussianMixture | None:
    """Integrate by interpolation, or return None if the model does not suit it."""
    if (factors := LargeFactors.find(parameterization)) is None:
        return None
    exact, sigma = parameterization.model, parameterization.design.sigma
    row_count = parameterization.preconditioner.statistics.n
    with np.errstate(all="ignore"):
        located = locate_ratios(factors, row_count, sigma if isinstance(sigma, float) else None)
    if located is None:
        return None
    tables = RatioTables(factors, *located[:2], _ERROR_FRACTION * tolerance)
    if math.prod(tables.fine.counts) > _MAX_GRID_SIZE:
        return None
    settings = {field.name: getattr(exact, field.name) for field in fields(exact)}
    settings["draw_starts"] = partial(_draw_starts, parameterization, tables, located[2])
    effect_coefficients = factors.ratio_coefficients - parameterization.multiplier_count
    model = InterpolatedModel(**settings, tables=tables, effect_coefficients=effect_coefficients)
    try:
        mixture = integrate(model, tolerance)
    except InputError:  # the exact model may differ outside the grid, and will report any cause
        return None

    log_ratios = model.get_log_ratios(model.evaluate_terms(mixture.nodes).coefficients)
    outside_mass = mixture.weights @ (tables.clip(log_ratios) != log_ratios).any(axis=1)
    probes = mixture.nodes[np.argsort(-mixture.weights)[[0, len(mixture.nodes) // 4]]]
    expected = ConditionallyGaussianModel.evaluate(model, probes, with_moments=False).log_density
    error = np.abs(model.compute_densities(probes).log_density - expected).max()
    return mixture if outside_mass < tolerance / 100 and error < tolerance / 2 else None


def _draw_starts(
    parameterization: Parameterization,
    tables: RatioTables,
    sigma: float,
    count: int,
    rng: np.random.Generator,
) -> Array:
    """Draw starts as the exact model does, but with σ and each ρ at their estimates."""
    starts, hyperparameters = (
        parameterization.draw_starts(count, rng),
        parameterization.hyperparameters,
    )
    if "sigma" in hyperparameters.priors:
        starts[:, -1] = math.log(sigma)
    ratios = parameterization.evaluate_terms(starts).coefficients[
        :, tables.factors.ratio_coefficients
    ]
    axes = [hyperparameters.variables.slices[name].start for name in tables.factors.scale_names]
    starts[:, axes] += tables.center - np.log(ratios)
    return starts
