"""The closed-form posterior of a regression.

With A_kj = φ_j(x_k) and M = AᵀWA + diag(σ²/τ_j²), the posterior is β ~ N(M⁻¹AᵀWy, σ²M⁻¹), for
prior means of 0. `numerics` evaluates that formula, and `gaussian` holds the distribution.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from .gaussian import GaussianPosterior
from .inputs.arrays import Array
from .inputs.observations import check_weights
from .inputs.types import ColumnLike, PredictorsLike
from .layout import Variable, VariableLayout
from .numerics.predictive_moments import evaluate_moments
from .numerics.retained_rows import RetainedRows
from .numerics.sufficient_statistics import SufficientStatistics
from .prediction import ConjugatePrediction, Prediction
from .protocols import TermSummary
from .regression_base import RegressionModel, RegressionPosteriorBase
from .row_source import RowSource, fit_design


class RegressionPosterior[M: RegressionModel](RegressionPosteriorBase[M], GaussianPosterior[M]):  # pyright: ignore[reportIncompatibleVariableOverride]
    """The posterior of a conjugate `Regression`: `beta`, intercept first, and `sigma`."""

    @property
    def variables(self) -> VariableLayout:
        beta = Variable.from_labels("beta", "coef", self.names)
        return VariableLayout([beta, *self._get_sigma_variables()])

    @cached_property
    def terms(self) -> tuple[TermSummary, ...]:
        """A summary of each basis."""
        return tuple(self._summarize_dense_terms(self._prior_sds))

    def fix_scales(self) -> M:
        """Return the model, which has no `ScalePrior` to replace."""
        return self.model

    @property
    def ridge_penalties(self) -> Array:
        """λ_j = (σ/τ_j)²: β̄ minimizes Σ w (y − Aβ)² + Σ λ_j (β_j − mean_j)²."""
        return self.design.penalty.copy()

    def kernel(self, x: PredictorsLike, other: PredictorsLike) -> Array:
        """Compute κ(x, x′) = φ(x)ᵀM⁻¹φ(x′), for which ŷ(x) = Σ κ(x, x_k) w_k y_k.

        Returns
        -------
        ndarray of shape (len(x), len(other))
        """
        left, right = self._check_x(x), self._check_x(other)
        if len(left) < len(right):
            return self.kernel(other, x).T
        factor = self.solution.inverse_factor.hi
        whitened = self.design.multiply_matrix(right, factor).T
        return np.concatenate([a @ factor @ whitened for a in self.design.iter_row_blocks(left)])

    def leverage(self, x: PredictorsLike, weights: ColumnLike | None = None) -> Array:
        """Compute H_kk = w_k κ(x_k, x_k) for the fitted rows: shape (N,)."""
        _, variance = evaluate_moments(self.design, self.solution, self._check_x(x))
        precisions = check_weights(weights, len(variance))
        return variance if precisions is None else variance * precisions

    @property
    def training_error(self) -> float:
        return self.solution.rss / self.solution.statistics.total_weight if self.n else math.nan

    @property
    def _dense_statistics(self) -> SufficientStatistics | RetainedRows:
        return self.solution.statistics

    def _update(self, source: RowSource) -> Self:
        return replace(self, solution=fit_design(self.design, source, self.solution.statistics))

    def _predict(self, x: Array, weights: Array | float, span: slice | None) -> Prediction:
        mask, offset = None, self.solution.statistics.offset
        if span is not None:
            mask = np.zeros(self.design.size)
            mask[span] = 1
            offset *= mask[0]
        mean, variance = evaluate_moments(self.design, self.solution, x, mask)
        mean += offset
        for term in self.design.terms:
            if span in (None, term.span) and (extra := term.compute_extra_variance(x)) is not None:
                variance += extra / (self.known_sigma or 1) ** 2
        return ConjugatePrediction(mean, variance, self.noise, weights)

    def _draw_curves(self, x: Array, count: int, rng: np.random.Generator) -> Array:
        beta = self._random_points(count, rng)[:, : self.design.size]
        return self.design.multiply_matrix(x, beta.T).T
