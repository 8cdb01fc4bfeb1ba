"""What the conjugate and the hierarchical posterior of a regression have in common."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol, Self, cast

import numpy as np

from .bases.base import Basis
from .bases.design_matrix import Design
from .inputs.alignment import validate_row_alignment
from .inputs.arrays import Array
from .inputs.observations import Rows, check_rows, check_weights, check_x
from .inputs.scalars import Seed, create_rng, validate_integer
from .inputs.schema import PredictorSchema
from .inputs.types import ColumnLike, PredictorsLike
from .log_response import LogResponseSource, to_log_response, validate_log_response
from .model import Model
from .numerics.retained_rows import RetainedRows
from .numerics.sufficient_statistics import SufficientStatistics
from .prediction import LogPrediction, Prediction
from .protocols import Residuals, SupportsReplicates, SupportsResiduals, TermSummary
from .row_source import RowSource, create_source


class RegressionModel(Model, ABC):
    """The members of `Regression` that its posteriors use."""

    basis: Basis
    response: str | None
    log_y: bool

    @abstractmethod
    def design(self, predictors: PredictorSchema) -> Design:
        """Build the design for x of the given schema."""

    def get_y(self, y: ColumnLike | None) -> ColumnLike | None:
        """Return `y`, or else the name of the column that holds it."""
        return self.response if y is None else y


class RegressionPosteriorBase[M: RegressionModel](ABC):
    """A mixin that checks x and handles `log_y`, for a posterior of the linear model."""

    if TYPE_CHECKING:  # the other base class provides these
        model: M
        log_jacobian: float

        @property
        def design(self) -> Design: ...

    @property
    @abstractmethod
    def _dense_statistics(self) -> SufficientStatistics | RetainedRows: ...

    @property
    @abstractmethod
    def training_error(self) -> float:
        """The weighted mean squared residual; of log y if `log_y`."""

    @abstractmethod
    def _update(self, source: RowSource) -> Self: ...

    @abstractmethod
    def _predict(self, x: Array, weights: Array | float, span: slice | None) -> Prediction: ...

    @abstractmethod
    def _draw_curves(self, x: Array, count: int, rng: np.random.Generator) -> Array: ...

    @property
    def predictors(self) -> PredictorSchema:
        """The schema of x, which updates and predictions must match."""
        return self.design.predictors

    def update(
        self, x: PredictorsLike, y: ColumnLike | None = None, weights: ColumnLike | None = None
    ) -> Self:
        """Compute the posterior after further rows, which may have new levels of a `Groups`.

        The parameters and the errors are those of `Regression.fit`.
        """
        if not self._dense_statistics.n:  # a fit to no rows has not fixed the schema of x
            return cast(Self, self.model.fit(x, y, weights))
        source = create_source(x, self.model.get_y(y), weights, like=self.predictors)
        if not self.model.log_y:
            return self._update(source)
        updated = self._update(source := LogResponseSource(source))
        return replace(updated, log_jacobian=self.log_jacobian + source.log_jacobian)  # pyright: ignore[reportArgumentType]

    def predict(self, x: PredictorsLike, weights: ColumnLike | None = None) -> Prediction:
        """Predict the curve f and a new observation, in the units of y.

        Parameters
        ----------
        x : array_like or table, with N rows
            A level of a `Groups` that the fit has not seen adds the variance between groups.
        weights : array_like of shape (N,), optional
            The precisions of the new observations.

        Returns
        -------
        Prediction

        Raises
        ------
        InputError
            If `x` is invalid, or lacks the columns of the fit.
        """
        if weights is not None:
            validate_row_alignment(x=x, weights=weights)
        encoded = self._check_x(x)
        precisions = check_weights(weights, len(encoded))
        prediction = self._predict(encoded, 1.0 if precisions is None else precisions, None)
        return LogPrediction(prediction) if self.model.log_y else prediction

    def components(self, x: PredictorsLike) -> dict[str, Prediction]:
        """Predict each term alone.

        Returns
        -------
        dict
            By label: "intercept", each basis, and each group effect, such as "1|g". The means add
            up to that of f, which is on the scale of log y if `log_y`.

        Raises
        ------
        InputError
            As `predict` does.
        """
        encoded = self._check_x(x)
        spans = {"intercept": slice(0, 1)} if self.design.intercept else {}
        spans |= {term.label: term.span for term in self.design.terms if term.size}
        spans |= self.design.effect_spans
        return {label: self._predict(encoded, 1.0, span) for label, span in spans.items()}

    def draw_curves(self, x: PredictorsLike, n: int = 100, seed: Seed = None) -> Array:
        """Draw `n` curves f jointly, in the units of y: shape (n, N).

        Raises
        ------
        InputError
            As `predict` does, or if `n` is not a positive integer.
        """
        count = validate_integer("n", n, minimum=1)
        curves = self._draw_curves(self._check_x(x), count, create_rng(seed))
        return np.exp(curves) if self.model.log_y else curves

    @property
    def r_squared(self) -> float:
        """1 − training error/var(y), with the mean of y² for var(y) if there is no intercept."""
        statistics = self._dense_statistics
        has_intercept = self.design.intercept
        total = statistics.total_sum_of_squares if has_intercept else statistics.y_squares
        if not total > statistics.y_squares_error:
            return math.nan
        return 1 - self.training_error * statistics.total_weight / float(total)

    @property
    def column_means(self) -> Array:
        """The weighted mean of each dense column of the design, if the model has an intercept."""
        sums = self._dense_statistics.column_sums
        return sums / sums[0]

    def conform_x(self, x: PredictorsLike) -> Array:
        """Check new x against the fit's columns, and encode it as `Rows.x` is."""
        return self._check_x(x).astype(np.float64)

    def conform_data(
        self, x: PredictorsLike, y: ColumnLike | None = None, weights: ColumnLike | None = None
    ) -> Rows:
        """Check the arguments of `fit`, and encode them with the fit's columns and levels."""
        rows = check_rows(x, self.model.get_y(y), weights, like=self.predictors)
        return validate_log_response(rows) if self.model.log_y else rows

    def compute_residuals(self, rows: Rows) -> Residuals:
        """Compute the studentized residuals of fitted rows; of log y if `log_y`."""
        residuals: Residuals = self._linear.compute_residuals(self._transform(rows))
        return (
            replace(residuals, fitted=np.exp(residuals.fitted)) if self.model.log_y else residuals
        )

    def compute_pearson_residuals(self, rows: Rows) -> Array:
        """Compute √w (y − ŷ)/σ, of shape (N,); of log y if `log_y`."""
        return self._linear.compute_pearson_residuals(self._transform(rows))

    def simulate_replicates(self, rows: Rows, points: Array, rng: np.random.Generator) -> Array:
        """Simulate y of shape (M, N) at `rows`, from `points` of shape (M, parameters)."""
        replicates = self._linear.simulate_replicates(rows, points, rng)
        return np.exp(replicates) if self.model.log_y else replicates

    @property
    def _linear(self) -> _LinearPosterior:
        return cast(_LinearPosterior, super())

    def _transform(self, rows: Rows) -> Rows:
        return to_log_response(rows) if self.model.log_y else rows

    def _check_x(self, x: PredictorsLike) -> np.ndarray:
        return check_x(x, self.predictors)[0]

    def _summarize_dense_terms(self, prior_sds: Array) -> list[TermSummary]:
        return [
            TermSummary(
                term.label,
                term.basis.term_kind,
                term.basis.describe_term(term.size),
                term.span,
                self.design.prior_mean[term.span],
                prior_sds[term.span],
                () if term.predictor_indices is None else term.predictor_names,
                term.basis.cycle_period,
                series.harmonics if (series := term.basis.harmonic_series) else None,
                term.basis.is_continuous,
            )
            for term in self.design.terms
            if term.size
        ]


class _LinearPosterior(SupportsResiduals, SupportsReplicates, Protocol):
    """The other base class, which knows nothing of `log_y`."""
