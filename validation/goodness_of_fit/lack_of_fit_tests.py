"""Which goodness-of-fit tests run on a posterior. A sampler's pass says nothing of the fit."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...analytic import Posterior
from ...analytic.formatting import format_count
from ...analytic.inputs.arrays import Array
from ...analytic.inputs.observations import Rows
from ...analytic.protocols import SupportsRegression, SupportsResiduals
from .outliers import MIN_OUTLIER_SCORE, detect_outlier, find_extreme_row
from .posterior_predictive import run_posterior_predictive_checks, simulate_exact_replicates
from .residual_tests import (
    SIGNIFICANCE_LEVEL,
    detect_heavy_tails,
    detect_heteroscedasticity,
    detect_pattern,
    detect_trend,
    detect_wrong_sigma,
)
from .studentized_residuals import LocatedResiduals, compute_studentized_residuals
from .subsampling import MAX_SUBSAMPLE_SIZE, select_subsample

MIN_ROW_COUNT = 8
_MIN_RESIDUAL_DOF = 2
_MAX_TESTED_PREDICTOR_COUNT = 20
_REPLICATE_COUNT = 400
_ROUNDING_ERROR = 1e-6  # scores that span less come from an exact fit


@dataclass(frozen=True)
class GoodnessOfFit:
    """The result of `assess_fit`.

    Attributes
    ----------
    subsample : Rows
        The rows that were tested: all, or about 10,000 that include the most extreme.
    residuals : LocatedResiduals or None
        Those of `subsample`, if the posterior has `SupportsResiduals`.
    warnings : tuple of str
        One per sign of lack of fit.
    """

    subsample: Rows
    residuals: LocatedResiduals | None = None
    warnings: tuple[str, ...] = ()


class _Axis(NamedTuple):
    """A variable along which residuals are tested."""

    name: str
    values: Array
    has_zero_mean: bool = True  # whether the model implies residuals of mean 0 at each value


def assess_fit(exact: Posterior, rows: Rows, x_label: str | None = None) -> GoodnessOfFit:
    """Test whether the model of `exact` fits `rows`.

    Parameters
    ----------
    exact : Posterior
    rows : Rows
        Every row that was fitted.
    x_label : str, optional
        What the warnings call a single predictor. By default, its column's name.

    Returns
    -------
    GoodnessOfFit
    """
    indices = select_subsample(rows)
    if not len(indices):
        return GoodnessOfFit(rows[indices])
    if len(rows) > MAX_SUBSAMPLE_SIZE:
        extreme = find_extreme_row(exact, rows)
        if rows.weights is None or rows.weights[extreme]:
            indices = np.union1d(indices, [extreme])
    subsample = rows[indices]
    if not isinstance(exact, SupportsResiduals):
        warnings = _test_replicates(exact, rows, indices)
        return GoodnessOfFit(subsample, None, tuple(filter(None, warnings)))

    residuals = compute_studentized_residuals(exact, subsample)
    warnings = [_detect_interpolation(exact)]
    if not any(warnings) and len(residuals.scores) >= MIN_ROW_COUNT:
        scores, dof = residuals.scores, residuals.leverage_complement.sum()
        if exact.known_sigma is not None:
            warnings.append(detect_wrong_sigma(residuals, exact.known_sigma))
        if np.ptp(scores) > _ROUNDING_ERROR:
            warnings.insert(0, detect_outlier(scores, dof, rows, indices[residuals.indices]))
            warnings += _test_axes(scores, _list_axes(exact, residuals, rows, x_label))
            warnings.append(detect_heavy_tails(scores))
    return GoodnessOfFit(subsample, residuals, tuple(filter(None, warnings)))


def _test_replicates(exact: Posterior, rows: Rows, indices: np.ndarray) -> list[str | None]:
    if len(subsample := rows[indices]) < MIN_ROW_COUNT:
        return []
    y, replicates = subsample.y, simulate_exact_replicates(exact, subsample, _REPLICATE_COUNT)
    if len(replicates) < _REPLICATE_COUNT / 2:
        return []
    # The mean and sd of a row are pooled over the rows wherever they must be equal.
    axis = None if all(v is None for v in (rows.x, rows.weights, rows.exposure)) else 0
    errors, sd = y - replicates.mean(axis=axis), replicates.std(axis=axis)
    scores = errors / np.where(sd > 0, sd, 1)
    # A count of 2 is many sds from a rate near 0, and yet no outlier.
    if replicates.dtype.kind == "f" or np.abs(errors).max() > MIN_OUTLIER_SCORE:
        outlier = detect_outlier(scores, len(y) - 1, rows, indices)
        if outlier:
            return [outlier]  # the other statistics would only repeat it
    if subsample.exposure is not None:
        y, replicates = y / subsample.exposure, replicates / subsample.exposure
    return [*run_posterior_predictive_checks(y, replicates)] or [
        detect_trend(scores, np.arange(float(len(y))), "the rows", SIGNIFICANCE_LEVEL)
    ]


def _detect_interpolation(exact: Posterior) -> str | None:
    if not isinstance(exact, SupportsResiduals) or not isinstance(exact, SupportsRegression):
        return None
    if round(exact.residual_dof, 1) >= _MIN_RESIDUAL_DOF:
        return None
    return (
        f"The fit has {exact.effective_parameters:.1f} effective parameters on "
        f"{format_count(exact.n, 'row')}, so it nearly interpolates them, and σ and the intervals "
        "cannot be trusted. Give σ, or use fewer terms or more rows."
    )


def _list_axes(
    exact: Posterior, residuals: LocatedResiduals, rows: Rows, x_label: str | None
) -> list[_Axis]:
    names = rows.predictors.names
    if len(names) <= 1:
        return [_Axis(x_label or (*names, "the rows")[0], residuals.x[:, 0])]
    axes = list(map(_Axis, names[:_MAX_TESTED_PREDICTOR_COUNT], residuals.x.T))
    # Files are often sorted within tied x, so the row order counts only where there are no ties.
    if all(len(np.unique(axis.values)) == len(axis.values) for axis in axes):
        axes.append(_Axis("the rows", residuals.indices.astype(np.float64)))
    # Equal x can give fitted values that differ by rounding error. This ties them again.
    fitted = residuals.fitted - residuals.fitted.min()
    fitted = np.round(fitted / (fitted.max() or 1), 8)
    # Shrinkage makes residuals rise with the fitted value even under the model.
    terms = exact.terms if isinstance(exact, SupportsRegression) else ()
    is_shrunk = any(term.kind in ("groups", "stochastic") for term in terms)
    return [*axes, _Axis("the fitted value", fitted, has_zero_mean=not is_shrunk)]


def _test_axes(scores: Array, axes: list[_Axis]) -> list[str | None]:
    """Return the first pattern and the first change of variance, at a Bonferroni level."""
    alpha = SIGNIFICANCE_LEVEL / len(axes)
    patterns = (detect_pattern(scores, a.values, a.name, alpha) for a in axes if a.has_zero_mean)
    variances = (detect_heteroscedasticity(scores, a.values, a.name, alpha) for a in axes)
    return [next(filter(None, warnings), None) for warnings in (patterns, variances)]
