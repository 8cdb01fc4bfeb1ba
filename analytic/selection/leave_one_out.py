"""Leave-one-out in closed form.

Without row k, its residual is r_k/(1 − H_kk), with the variance σ²/(w_k (1 − H_kk)). An unknown σ
loses one degree of freedom, and ν s² loses w_k r_k²/(1 − H_kk).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..bases.design_matrix import Design
from ..errors import InputError
from ..formatting import TableReprMixin, TextTable, format_number
from ..inputs.arrays import Array
from ..inputs.observations import Rows
from ..inputs.types import ColumnLike, PredictorsLike
from ..log_response import to_log_response
from ..noise import NoisePosterior
from ..numerics.double_double import DoubleDouble
from ..numerics.dual_solution import DualSolution
from ..numerics.gram_accumulation import AccumulationMethod, compute_statistics
from ..numerics.normal_equations import solve_double_double
from ..numerics.predictive_moments import (
    MAX_FLOAT64_ERROR_FRACTION,
    evaluate_moments,
    evaluate_moments_double_double,
)
from ..numerics.solution import RELATIVE_TOLERANCE, Solution
from ..numerics.solver import AnySolution, validate_row_count
from ..regression import Regression, require_regression
from ..row_source import InMemorySource, fit_design
from .mixture_scores import compute_mixture_loo
from .nested_designs import CROSS_VALIDATION_TOLERANCE_FRACTION

_MAX_REFIT_COUNT = 8  # with more ill-conditioned rows, one double-double solve is faster
_MIN_DUAL_COMPLEMENT_RATIO = 1e-14  # to the largest possible; its square root is the cancellation

# Per row: y − ŷ, 1 − H_kk, and whether the closed form is too inaccurate.
type _Residuals = tuple[Array, Array, NDArray[np.bool_]]


@dataclass(frozen=True, eq=False, repr=False)
class LeaveOneOut(TableReprMixin):
    """The prediction of each row from all other rows.

    Attributes
    ----------
    residuals : ndarray of shape (N,)
        y minus its predictive mean, or in a model of log y, minus exp of that of log y.
    log_density : ndarray of shape (N,)
        The log predictive density of y, and 0 for a row of weight 0.
    weights : ndarray of shape (N,)
    """

    residuals: Array
    log_density: Array
    weights: Array

    @property
    def elpd(self) -> float:
        """The sum of the log densities, which ArviZ's `loo` estimates."""
        return float(self.log_density.sum())

    @property
    def test_error(self) -> float:
        """The weighted mean squared residual."""
        return float(np.average(self.residuals**2, weights=self.weights))

    def as_table(self) -> TextTable:
        """Tabulate `test_error` and `elpd`."""
        caption = f"Leave-one-out over {len(self.residuals):,} rows"
        rows = [
            ["test error", format_number(self.test_error)],
            ["elpd", format_number(self.elpd, 1)],
        ]
        return TextTable(caption, ["", "value"], rows)


def loo(
    model: Regression,
    x: PredictorsLike,
    y: ColumnLike | None = None,
    weights: ColumnLike | None = None,
) -> LeaveOneOut:
    """Compute each row's residual and log density under the fit to all other rows.

    Parameters
    ----------
    model : Regression
    x, y, weights
        As for `Regression.fit`.

    Returns
    -------
    LeaveOneOut

    Raises
    ------
    InputError
        If the data are invalid, or there is no posterior without one of the rows.
    """
    rows = validate_not_empty(require_regression(model).check_data(x, y, weights)[:])
    return compute_model_loo(model, rows)


def compute_model_loo(model: Regression, rows: Rows) -> LeaveOneOut:
    """Compute leave-one-out for any regression, from checked float64 `rows`."""
    linear = to_log_response(rows) if model.log_y else rows
    if model.is_conjugate:
        design = model.design(rows.predictors)
        result = compute_loo(design, _fit_rows(design, linear), linear)
    else:
        result = LeaveOneOut(*compute_mixture_loo(model, linear), rows.precisions)
    if not model.log_y:
        return result
    residuals = rows.y - np.exp(linear.y - result.residuals)
    return LeaveOneOut(residuals, result.log_density - linear.y, result.weights)


def compute_loo(design: Design, solution: AnySolution, rows: Rows) -> LeaveOneOut:
    """Compute leave-one-out from the `solution` for all `rows`."""
    validate_loo_row_count(design, solution)
    weights = rows.precisions
    residuals, complement, unstable = (
        _compute_dual_residuals(design, solution, rows)
        if isinstance(solution, DualSolution)
        else _compute_primal_residuals(design, solution, rows)
    )
    complement[unstable], residuals[unstable] = 1, 0
    residuals /= complement
    with np.errstate(divide="ignore"):
        unit_sd = 1 / np.sqrt(weights * complement)
    noise = NoisePosterior(solution.noise_scale, solution.noise_dof)
    if noise.known:
        log_density = noise.log_pdf(residuals, unit_sd)
    else:
        squares = noise.dof * noise.scale**2 - weights * complement * residuals**2
        scale = np.sqrt(squares / (noise.dof - 1))
        log_density = NoisePosterior(1, noise.dof - 1).log_pdf(residuals, unit_sd * scale)
    log_density[weights == 0] = 0
    for row in np.flatnonzero(unstable):
        residuals[row], log_density[row] = _predict_from_refit(design, rows, int(row))
    return LeaveOneOut(residuals, log_density, weights)


def _compute_primal_residuals(design: Design, solution: Solution, rows: Rows) -> _Residuals:
    weights, offset = rows.precisions, solution.statistics.offset
    fitted, variance = evaluate_moments(design, solution, np.asarray(rows.x))
    residuals, complement = (rows.y - offset) - fitted, 1 - weights * variance
    minimum = compute_min_leverage_complement(max(estimate_leverage_error(solution), 1e-15))
    unstable = _find_ill_conditioned_rows(solution, complement, weights * residuals**2, minimum)

    if unstable.sum() > _MAX_REFIT_COUNT:
        # Many rows have leverage near 1. Double-double has the digits that 1 − H_kk cancels.
        statistics = compute_statistics(design, rows, offset, AccumulationMethod.DOUBLE_DOUBLE)
        precise = solve_double_double(design.prior, statistics, refine_factor=True)
        subset = rows[unstable]
        fitted, variance = evaluate_moments_double_double(design, precise, np.asarray(subset.x))
        residuals[unstable] = (DoubleDouble(subset.y) - offset - fitted).hi
        complement[unstable] = (DoubleDouble.from_operand(1.0) - variance * subset.precisions).hi
        error = float((statistics.sum_error + precise.solver_error)[:-1] @ precise.unit_variance)
        minimum = compute_min_leverage_complement(error)
        unstable &= _find_ill_conditioned_rows(
            solution, complement, weights * residuals**2, minimum
        )
    return residuals, complement, unstable


def _compute_dual_residuals(design: Design, solution: DualSolution, rows: Rows) -> _Residuals:
    """Here 1 − H_kk is a sum of squares. It cancels only if a flat column depends on row k."""
    weights, factor = rows.precisions, solution.residual_factor
    is_active = weights > 0
    residuals, complement = np.empty(len(rows)), np.ones(len(rows))
    residuals[is_active] = factor @ solution.whitened_residuals / np.sqrt(weights[is_active])
    complement[is_active] = np.einsum("ij,ij->i", factor, factor)
    if not is_active.all():
        fitted, _ = evaluate_moments(design, solution, np.asarray(rows.x)[~is_active])
        residuals[~is_active] = (rows.y[~is_active] - solution.statistics.offset) - fitted
    minimum = _MIN_DUAL_COMPLEMENT_RATIO * complement[is_active].sum()
    unstable = _find_ill_conditioned_rows(solution, complement, weights * residuals**2, minimum)
    return residuals, complement, unstable


def estimate_leverage_error(solution: Solution) -> float:
    """Estimate the relative error of a leverage from `evaluate_moments`."""
    evaluation_error = min(solution.evaluation_error, MAX_FLOAT64_ERROR_FRACTION)
    return RELATIVE_TOLERANCE * max(solution.error, evaluation_error)


def compute_min_leverage_complement(leverage_error: float) -> float:
    """Compute the smallest 1 − H_kk that has eight correct digits."""
    return min(1e8 * leverage_error, 0.5)


def validate_not_empty(rows: Rows) -> Rows:
    """Return `rows`, or raise `InputError` if there are none."""
    if not len(rows):
        raise InputError("leave-one-out needs at least one row, and the data are empty")
    return rows


def validate_loo_row_count(design: Design, solution: AnySolution) -> None:
    """Raise `InputError` if the posterior is improper with one row fewer."""
    try:
        validate_row_count(design.prior, solution.statistics.n - 1, design.format_names)
    except InputError as error:
        raise InputError(f"without any one row there is {error}") from None


def _find_ill_conditioned_rows(
    solution: AnySolution, complement: Array, squares: Array, min_complement: float
) -> NDArray[np.bool_]:
    """Mask the rows where the closed form cancels: in 1 − H_kk, or in the remainder of ν s²."""
    mask = ~(complement > min_complement)
    if solution.prior.sigma is None:
        mask |= squares > 0.99 * complement * solution.noise_dof * solution.noise_scale**2
    return mask


def _fit_rows(design: Design, rows: Rows) -> AnySolution:
    # In the N × N system, 1 − H_kk does not cancel.
    return fit_design(
        design, InMemorySource(rows), None, CROSS_VALIDATION_TOLERANCE_FRACTION, prefer_dual=True
    )


def _predict_from_refit(design: Design, rows: Rows, index: int) -> tuple[float, float]:
    row = rows[index : index + 1]
    try:
        refit = _fit_rows(design, rows[np.arange(len(rows)) != index])
    except InputError as error:
        raise InputError(f"without row {index}: {error}") from None
    fitted, variance = evaluate_moments(design, refit, np.asarray(row.x))
    residual = (row.y - refit.statistics.offset) - fitted
    noise = NoisePosterior(refit.noise_scale, refit.noise_dof)
    return residual.item(), noise.log_pdf(residual, np.sqrt(variance + 1 / row.precisions)).item()
