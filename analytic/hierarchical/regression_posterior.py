"""The posterior of a regression with scale priors or `Groups`."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from ..bases.base import Basis, Sum
from ..bases.groups import Groups
from ..formatting import TextTable, format_count, format_number
from ..inputs.arrays import Array
from ..numerics.sufficient_statistics import SufficientStatistics
from ..posterior import Estimate, compute_tail_probabilities
from ..prediction import Prediction
from ..protocols import TermSummary
from ..regression_base import RegressionModel, RegressionPosteriorBase
from ..row_source import RowSource
from ..scale_priors import ScalePrior
from .fitting import fit_hierarchical
from .linear_posterior import LinearMixturePosterior
from .prediction import MixturePrediction

_MAX_ROW_COUNT_BY_KIND = {"groups": 8, "fourier": 8, "stochastic": 0, "linear": 100, "other": 100}


class HierarchicalPosterior[M: RegressionModel](
    RegressionPosteriorBase[M], LinearMixturePosterior[M]
):
    """The posterior of a `Regression` whose scales have priors, or that has `Groups`.

    Its variables are `beta`, each group effect (`1|g`, `x|g`), each unknown scale (`tau0`,
    `1|g_sigma`), each factor's correlations (`g_corr`), and `sigma` if that is unknown.
    """

    @cached_property
    def terms(self) -> tuple[TermSummary, ...]:
        """A summary of each basis, and of each group effect."""
        terms = self._summarize_dense_terms(self._prior_sds)
        for term in self.design.group_terms:
            sources = [()] * term.basis.intercept
            sources += [t.predictor_names for t in term.slope_terms for _ in range(t.size)]
            levels = format_count(len(term.levels), "level")
            for effect, variable, predictors in zip(
                term.effect_names, term.effect_variables, sources, strict=True
            ):
                span = self.design.effect_spans[variable.name]
                noun = f"a slope on {effect}" if predictors else "an intercept"
                description = f"{noun} per {term.factor} ({levels})"
                prior = np.zeros(variable.size), self._prior_sds[span]
                terms.append(
                    TermSummary(
                        variable.name,
                        "groups",
                        description,
                        span,
                        *prior,
                        (term.factor, *predictors),
                        is_continuous=False,
                    )
                )
        return tuple(terms)

    def as_table(self, prob: float = 0.95) -> TextTable:
        """Tabulate the dense coefficients, the hyperparameters, and the first few group effects."""
        estimates, size = self.estimates(prob), self.parameterization.size
        dense, effects = _format_rows(estimates[: self.design.intercept]), []
        for term in self.terms:
            shown = estimates[term.span][: _MAX_ROW_COUNT_BY_KIND.get(term.kind, term.size)]
            rows = _format_rows(shown)
            if hidden_count := term.size - len(shown):
                more = " more" if shown else ""
                rows.append([f"({hidden_count:,}{more} of {term.label})", "", "", "", ""])
            (effects if term.kind == "groups" else dense).extend(rows)
        tails = [f"{100 * tail:g}%" for tail in compute_tail_probabilities(prob)]
        caption = "\n".join(
            [f"Exact posterior from {self.n:,} observations", *self.model.describe()]
        )
        rows = [*dense, *_format_rows(estimates[size:]), *effects]
        return TextTable(caption, ["", "mean", "sd", *tails], rows)

    def fix_scales(self) -> M:
        """Return the model with each `ScalePrior` replaced by its posterior geometric mean.

        A fit of the result ignores the uncertainty of the scales. Correlations stay unknown.
        """
        estimates = dict(
            zip(self.hyperparameters, self.central_curve.scales.values[0], strict=True)
        )
        dense_terms, group_terms = iter(self.design.terms), iter(self.design.group_terms)
        bases: list[Basis] = []
        for basis in self.model.basis.terms:
            if isinstance(basis, Groups):
                term = next(group_terms)
                fixed = {k: estimates[v.name] for k, v in term.scale_variables.items()}
                basis = replace(basis, tau0=[fixed.get(k, s) for k, s in enumerate(term.scales)])
            elif name := next(dense_terms).scale_name:
                basis = replace(basis, tau0=estimates[name])
            bases.append(basis)
        sigma = self.design.sigma
        return replace(
            self.model,
            basis=bases[0] if len(bases) == 1 else Sum(tuple(bases)),
            sigma=estimates["sigma"] if isinstance(sigma, ScalePrior) else sigma,
        )

    @property
    def training_error(self) -> float:
        """The weighted mean squared residual at the posterior mean; of log y if `log_y`."""
        statistics = self.fit.statistics
        rss = statistics.compute_rss(self.point_estimate)
        return rss / statistics.dense.total_weight if self.n else math.nan

    @property
    def _dense_statistics(self) -> SufficientStatistics:
        return self.fit.statistics.dense

    def _update(self, source: RowSource) -> Self:
        design = self.model.design(source.predictors)
        return replace(self, fit=fit_hierarchical(design, source, self.fit.tolerance, self.fit))

    def _predict(self, x: Array, weights: Array | float, span: slice | None) -> Prediction:
        return MixturePrediction(self.curves, x, weights, span)

    def _draw_curves(self, x: Array, count: int, rng: np.random.Generator) -> Array:
        nodes, _, parameters = self.mixture.draw(count, rng)
        curves = self.evaluate_curves(x, parameters[:, self._theta_dim :].T).T
        factors = self.parameterization.hyperparameters.constrain(nodes).group_factors
        for term, factor in zip(self.design.group_terms, factors, strict=True):
            codes = term.get_codes(x)
            is_new = codes >= len(term.levels)
            new_codes, indices = np.unique(codes[is_new], return_inverse=True)
            effects = factor @ rng.standard_normal((count, len(term.scales), len(new_codes)))
            columns = term.evaluate_effects(x[is_new])
            curves[:, is_new] += np.einsum("mqn,nq->mn", effects[:, :, indices], columns)
        return curves


def _format_rows(estimates: list[Estimate]) -> list[list[str]]:
    rows = []
    for name, mean, sd, lower, upper in estimates:
        center, *bounds = (format_number(v, (upper - lower) / 4) for v in (mean, lower, upper))
        rows.append([name, center, format_number(sd), *bounds])
    return rows
