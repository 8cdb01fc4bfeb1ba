"""What the sections of one page share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...analytic import Posterior
from ...analytic.formatting import format_count, format_rounded
from ...analytic.inputs.arrays import Array
from ...analytic.inputs.observations import Rows
from ...analytic.posterior import Estimate
from ...analytic.protocols import SupportsRegression, TermSummary
from ...validation.fit_result import FitResult
from ..formatting import format_estimate, format_list
from ..plots.components import ComponentCurve, compute_component
from ..plots.regression import compute_fitted
from ..predictors import Predictor, find_term_predictor, list_predictors

_MAX_POINT_COLUMN_COUNT = 6


@dataclass(frozen=True)
class ReportContext:
    """A `FitResult`, with the values that several sections derive from it."""

    result: FitResult

    @property
    def exact(self) -> Posterior:
        """The posterior."""
        return self.result.exact

    @cached_property
    def regression(self) -> SupportsRegression | None:
        """The posterior, if it is a regression's."""
        return self.exact if isinstance(self.exact, SupportsRegression) else None

    @property
    def rows(self) -> Rows:
        """The rows that figures show."""
        return self.result.goodness_of_fit.subsample

    @cached_property
    def predictors(self) -> list[Predictor]:
        """The columns of `rows.x`."""
        return list_predictors(self.rows, self.result.x_label)

    @property
    def x_label(self) -> str:
        """The label of all predictors together."""
        return (
            self.result.x_label or format_list([p.label for p in self.predictors]) or "a constant"
        )

    @cached_property
    def terms(self) -> list[TermSummary]:
        """The regression's terms that have coefficients."""
        return [term for term in self.regression.terms if term.size] if self.regression else []

    @cached_property
    def fitted(self) -> Array:
        """The curve's median at each of `rows`, for a regression."""
        residuals = self.result.goodness_of_fit.residuals
        if residuals is not None and len(residuals.fitted) == len(self.rows):
            return residuals.fitted
        assert self.regression
        return compute_fitted(self.regression, self.rows)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """Each parameter's estimate, by name."""
        return {estimate.name: estimate for estimate in self.result.estimates}

    @cached_property
    def scales(self) -> list[str]:
        """The parameters that were integrated numerically, and a noise sd."""
        has_noise = self.result.goodness_of_fit.residuals is not None and "sigma" in self.estimates
        return list(dict.fromkeys([*self.exact.hyperparameters, *["sigma"] * has_noise]))

    @cached_property
    def cycles(self) -> dict[TermSummary, ComponentCurve]:
        """One period of each Fourier term that the data repeat."""
        return {
            term: compute_component(self.regression, self.rows, term, predictor)
            for term in self.terms
            if self.regression
            and term.kind == "fourier"
            and (predictor := find_term_predictor(term, self.predictors))
            and predictor.is_cycle(term)
        }

    @property
    def has_stochastic_term(self) -> bool:
        """Whether the curve includes a random walk or the like."""
        return any(term.kind == "stochastic" for term in self.terms)

    def get_estimates(self, term: TermSummary) -> list[Estimate]:
        """Return the estimates of the coefficients of `term`."""
        return self.result.estimates[term.span]

    def format_parameter(self, name: str) -> str:
        """Format the mean of a parameter, or its median if it has none, and its interval."""
        _, mean, _, lower, upper = self.estimates[name]
        centre = mean if np.isfinite(mean) else float(self.exact.marginal(name).median())
        return format_estimate(centre, lower, upper)

    def format_points(self, x: Array) -> list[str]:
        """Format each row of encoded `x`, which may have levels that were not fitted."""
        schema = getattr(x, "schema", None) or self.rows.predictors
        predictors = list_predictors(Rows(np.empty(len(x)), x, predictors=schema))
        if not predictors:
            return ["any row"] * len(x)
        columns = [
            list(map(p.format_value, p.values)) for p in predictors[:_MAX_POINT_COLUMN_COUNT]
        ]
        suffix = ", …" * (len(predictors) > len(columns))
        return [", ".join(values) + suffix for values in zip(*columns, strict=True)]

    def is_cycle(self, term: TermSummary) -> bool:
        """Whether `term` is periodic, and the data cover its period twice."""
        predictor = find_term_predictor(term, self.predictors)
        return predictor is not None and predictor.is_cycle(term)

    def describe_term(self, term: TermSummary) -> str:
        """Return a noun phrase for `term`, with a cycle's period in its natural unit."""
        predictor = find_term_predictor(term, self.predictors)
        if term.kind != "fourier" or not term.period or not predictor or not self.is_cycle(term):
            return term.description
        if predictor.is_in_days:
            return f"a cycle of {predictor.format_length(term.period)}"
        return f"a cycle of period {term.period:.4g}"

    def describe_new_observation(self) -> str:
        """Return "a new observation", with its weight if the data have weights."""
        if self.rows.weights is None:
            return "a new observation"
        return f"a new observation of the median weight ({format_rounded(self.result.new_weight)})"

    def describe_row_count(self, noun: str) -> str:
        """Return the number of rows fitted, as in "12 weighted rows"."""
        is_weighted = self.rows.weights is not None and self.result.goodness_of_fit.residuals
        return format_count(self.exact.n, f"weighted {noun}" if is_weighted else noun)
