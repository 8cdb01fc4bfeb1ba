"""Leave-one-out and cross-validation for models that the closed forms do not cover.

Given θ, leave-one-out has the conjugate closed form. Over θ it needs no refit either:

    1/p(y_k | y_−k) = Σ_g w_g / p(y_k | y_−k, θ_g),

provided that the nodes θ_g also cover the posterior without row k. Other rows are refitted.
"""

import math
import operator
from functools import cache, partial, reduce

import numpy as np
from scipy.special import logsumexp

from ..bases.design_matrix import Design
from ..errors import InputError
from ..hierarchical.fitting import fit_hierarchical, integrate_statistics
from ..hierarchical.regression_posterior import HierarchicalPosterior
from ..hierarchical.statistics import HierarchicalStatistics, compute_hierarchical_statistics
from ..inputs.arrays import Array
from ..inputs.observations import Rows
from ..numerics.gram_accumulation import AccumulationMethod, estimate_y_offset
from ..numerics.predictive_moments import evaluate_moments
from ..numerics.solver import solve_to_tolerance
from ..regression import Regression
from ..row_source import InMemorySource
from .splitters import Split

# Limits on the χ² divergence of the posterior without a row from the posterior with it.
_MAX_DIVERGENCE = 3.0
_MAX_DIVERGENCE_OF_REDUCED_RULE = 0.25
_MIN_LEVERAGE_COMPLEMENT = 1e-7


def compute_mixture_loo(model: Regression, rows: Rows) -> tuple[Array, Array]:
    """Compute each row's residual and log density. For `log_y`, `rows` hold log y."""
    design = model.design(rows.predictors)
    posterior = _fit_rows(model, design, rows)
    curves = posterior.curves
    is_reduced = len(curves.nodes) < len(posterior.mixture.nodes)
    max_divergence = _MAX_DIVERGENCE_OF_REDUCED_RULE if is_reduced else _MAX_DIVERGENCE
    weights, variance_y = curves.weights[:, None], curves.scales.sigma[:, None] ** 2
    residuals, log_density = np.empty((2, len(rows)))
    needs_refit = np.zeros(len(rows), bool)
    for block, means, variances in curves.iter_moments(np.asarray(rows.x)):
        precisions = rows.precisions[block]
        complement = 1 - precisions * variances / variance_y
        is_accurate = complement > _MIN_LEVERAGE_COMPLEMENT
        complement = np.maximum(complement, _MIN_LEVERAGE_COMPLEMENT)
        errors, precision = (
            (rows.y[block] - means) / complement,
            precisions * complement / variance_y,
        )
        with np.errstate(divide="ignore"):
            log_pdfs = (np.log(precision / math.tau) - precision * errors**2) / 2
        log_pdfs[:, precisions == 0] = 0
        log_density[block] = -np.asarray(logsumexp(-log_pdfs, axis=0, b=weights))
        ratios = np.exp(log_density[block] - log_pdfs)
        residuals[block] = (weights * ratios * errors).sum(axis=0)
        divergence = (weights * ratios**2).sum(axis=0) - 1
        inaccurate_mass = (weights * np.maximum(ratios, 1) * ~is_accurate).sum(axis=0)
        needs_refit[block] = ~(divergence < max_divergence) | (inaccurate_mass > 1e-5)

    for index in np.flatnonzero(needs_refit):
        row = rows[index : index + 1]
        try:
            refit = _fit_rows(model, design, rows[np.arange(len(rows)) != index])
        except InputError as error:
            raise InputError(f"without row {index}: {error}") from None
        prediction = refit._predict(np.asarray(row.x), row.precisions, None)
        residuals[index] = (row.y - prediction.mean).item()
        log_density[index] = prediction.distribution_y.logpdf(row.y).item()  # pyright: ignore[reportAttributeAccessIssue]
    return residuals, log_density


def _fit_rows(model: Regression, design: Design, rows: Rows) -> HierarchicalPosterior[Regression]:
    return HierarchicalPosterior(
        model, fit_hierarchical(design, InMemorySource(rows), model.tolerance)
    )


class FoldPredictor:
    """Fits `model` to any union of folds, from one pass. For `log_y`, `rows` hold log y."""

    def __init__(self, model: Regression, rows: Rows, split: Split) -> None:
        self.model, self.rows, self.split = model, rows, split
        self.design = model.design(rows.predictors)
        self.offset = estimate_y_offset(rows) if self.design.absorbs_offset else 0.0
        self._get_fold = cache(self._reduce_fold)

    def predict(self, folds: list[int]) -> Array:
        """Compute the posterior mean of f at every row, given the rows of `folds`."""
        design, x = self.design, np.asarray(self.rows.x)
        get_statistics = cache(partial(self._sum_folds, folds))
        if not self.model.is_conjugate:
            fit = integrate_statistics(design, get_statistics, self.model.tolerance)
            posterior = HierarchicalPosterior(self.model, fit)
            return posterior.evaluate_curves(x, posterior.point_estimate)
        solution = solve_to_tolerance(
            design.prior, lambda method: get_statistics(method).dense, design.format_names
        )
        return evaluate_moments(design, solution, x)[0] + self.offset

    def _reduce_fold(self, fold: int, method: AccumulationMethod) -> HierarchicalStatistics:
        rows = self.rows[self.split.folds[fold]]
        return compute_hierarchical_statistics(self.design, rows, self.offset, method)

    def _sum_folds(self, folds: list[int], method: AccumulationMethod) -> HierarchicalStatistics:
        return reduce(operator.add, (self._get_fold(fold, method) for fold in folds))
