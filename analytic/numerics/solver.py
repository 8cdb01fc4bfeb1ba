"""Selects the fastest method whose error is within tolerance, or raises with the cause."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .double_double import EPS, round_up_to_power_of_two
from .dual_solution import DualSolution, solve_dual
from .gaussian_prior import GaussianPrior
from .gram_accumulation import AccumulationMethod
from .normal_equations import Cholesky, solve_double_double, solve_float64
from .retained_rows import RetainedRows
from .solution import Solution
from .sufficient_statistics import SufficientStatistics

DEFAULT_TOLERANCE_FRACTION = 0.5  # the remainder is reserved for later updates
# Up to this many entries in A, double-double takes a few milliseconds, so aim for full precision.
MAX_SMALL_DESIGN_SIZE = 4096
SMALL_DESIGN_TOLERANCE_FRACTION = 1e-5
# Up to this many columns the P × P system is fast at any precision, and nested models share it.
MAX_ALWAYS_PRIMAL_SIZE = 256
_MAX_CONDITION_NUMBER = 1e14  # of the flat columns; double-double gives up near 1e12

type AnySolution = Solution | DualSolution
type StatisticsGetter = Callable[[AccumulationMethod], SufficientStatistics]
type NameFormatter = Callable[[NDArray[np.bool_]], str]  # a column mask, as text for a message


def solve_to_tolerance(
    prior: GaussianPrior,
    get_statistics: StatisticsGetter,
    format_names: NameFormatter,
    tolerance_fraction: float = DEFAULT_TOLERANCE_FRACTION,
    *,
    is_update: bool = False,
    shared: Cholesky | None = None,
) -> Solution:
    """Solve the normal equations, raising the precision until the error is small enough.

    Parameters
    ----------
    prior : GaussianPrior
    get_statistics : callable
        Returns the statistics by a given method. Each call may be a pass over the rows.
    format_names : callable
        Names the columns of a mask, for error messages.
    tolerance_fraction : float, default 0.5
        The target error, as a fraction of `RELATIVE_TOLERANCE`.
    is_update : bool, default False
        Whether the statistics include earlier rows, which cannot be read again.
    shared : Cholesky, optional
        The factors of a matrix whose leading block is M.

    Returns
    -------
    Solution

    Raises
    ------
    InputError
        If the posterior is improper, or no method reaches the tolerance.
    """
    statistics = get_statistics(AccumulationMethod.GRAM)
    validate_row_count(prior, statistics.n, format_names)
    is_small = statistics.n * prior.size <= MAX_SMALL_DESIGN_SIZE
    if is_small:
        tolerance_fraction = min(tolerance_fraction, SMALL_DESIGN_TOLERANCE_FRACTION)

    def iter_attempts() -> Iterator[Solution | None]:
        yield (first := solve_float64(prior, statistics, shared))
        if first and first.accumulation_error <= tolerance_fraction:
            yield solve_double_double(prior, statistics)
        if not is_small:
            yield solve_double_double(prior, get_statistics(AccumulationMethod.QR))

    for solution in iter_attempts():
        if solution and solution.strict_error <= tolerance_fraction and not _is_exact_fit(solution):
            return solution
    solution = solve_double_double(prior, get_statistics(AccumulationMethod.DOUBLE_DOUBLE))
    _validate_accuracy(solution, format_names, is_update)
    return solution


def is_wide(row_count: int, column_count: int) -> bool:
    """Test whether the N × N system is an option."""
    return 0 < row_count < column_count and column_count > MAX_ALWAYS_PRIMAL_SIZE


def is_dual_faster(row_count: int, column_count: int) -> bool:
    """Compare the 2N²P operations of the N × N system with the 2P³/3 of the P × P system."""
    return 2 * row_count <= column_count


def solve_wide(
    prior: GaussianPrior,
    rows: RetainedRows,
    format_names: NameFormatter,
    tolerance_fraction: float = DEFAULT_TOLERANCE_FRACTION,
    *,
    prefer_dual: bool = False,
) -> AnySolution:
    """Solve for N < P: by the faster system in float64, by QR, and at last in double-double.

    `prefer_dual` starts with the N × N system even where it is slower. The other parameters and
    the errors are as for `solve_to_tolerance`.
    """
    validate_row_count(prior, rows.n, format_names)
    if rows.n * prior.size <= MAX_SMALL_DESIGN_SIZE:
        tolerance_fraction = min(tolerance_fraction, SMALL_DESIGN_TOLERANCE_FRACTION)
    if not (prefer_dual or is_dual_faster(rows.n, prior.size)):
        primal = solve_float64(prior, rows.reduce(AccumulationMethod.GRAM))
        if primal and primal.strict_error <= tolerance_fraction and not _is_exact_fit(primal):
            return primal
    for is_precise in False, True:
        if (solution := solve_dual(prior, rows, is_precise)) is None:
            continue
        if solution.sd_error <= 1:
            _validate_residuals(solution)
        if solution.strict_error <= tolerance_fraction or (is_precise and solution.error <= 1):
            return solution
    _validate_flat_columns(prior, rows, format_names)  # double-double would take seconds to fail
    return solve_to_tolerance(prior, rows.reduce, format_names, tolerance_fraction)


def validate_row_count(prior: GaussianPrior, row_count: int, format_names: NameFormatter) -> None:
    """Raise `InputError` if `row_count` rows are too few for a proper posterior."""
    flat_count = prior.flat_count
    actual = f"there are {row_count} rows" if row_count else "the data are empty"
    if row_count < flat_count:
        raise InputError(
            f"no posterior: too few rows. The flat priors on {format_names(prior.flat)} "
            f"need at least {flat_count}, and {actual}. Give more rows, or a prior"
        )
    if prior.sigma is None and prior.noise_dof + row_count - flat_count <= 0:
        detail = f" beside the flat priors on {format_names(prior.flat)}" if flat_count else ""
        raise InputError(
            f"no posterior: too few rows. Estimating σ{detail} needs more than "
            f"{flat_count - prior.noise_dof:g}, and {actual}. Give more rows, or give sigma"
        )


def _is_exact_fit(solution: AnySolution) -> bool:
    """Whether σ has no prior scale, and the residuals are only the rounding error of y."""
    prior, statistics, rss = solution.prior, solution.statistics, solution.penalized_rss
    if prior.sigma is not None or prior.noise_sum_of_squares:
        return False
    # A nonzero prior penalty is information about σ, however small it is.
    prior_penalty = prior.penalty @ (solution.beta.hi - prior.mean) ** 2
    y_rounding = (2 * EPS * statistics.offset) ** 2 * statistics.total_weight
    sum_rounding = 1e-27 * statistics.y_squares
    return bool(rss <= sum_rounding + y_rounding * (prior_penalty < rss / 2))


def _validate_residuals(solution: AnySolution) -> None:
    if _is_exact_fit(solution):
        raise InputError(
            "no posterior: the model fits the data exactly, so they say nothing about σ. "
            "Give sigma, or a prior scale for it"
        )


def _create_collinearity_error(names: str) -> InputError:
    return InputError(
        f"no posterior: at these x the flat-prior columns {names} are zero, collinear or "
        "aliased, or too nearly so for float64. Drop a column, give a prior (tau0), or give "
        "a polynomial an origin and a scale"
    )


def _validate_flat_columns(
    prior: GaussianPrior, rows: RetainedRows, format_names: NameFormatter
) -> None:
    columns = rows.features.columns(rows.x)[:, prior.flat]
    columns /= round_up_to_power_of_two(np.abs(columns).max(axis=0))
    _, singular_values, directions = np.linalg.svd(columns, full_matrices=False)
    null_space = directions[singular_values * _MAX_CONDITION_NUMBER <= singular_values[:1]]
    if len(null_space):
        is_collinear = prior.flat.copy()
        is_collinear[prior.flat] = np.abs(null_space).max(axis=0) > 1e-3
        raise _create_collinearity_error(format_names(is_collinear))


def _validate_accuracy(solution: Solution, format_names: NameFormatter, is_update: bool) -> None:
    sum_error = solution.statistics.sum_error + solution.solver_error
    error_by_column = sum_error[:-1] * solution.unit_variance
    if error_by_column.sum() < 1e-6:
        _validate_residuals(solution)
    if solution.error <= 1:
        return
    inaccurate = ~(error_by_column < 1e-6 * np.max(error_by_column))
    names = format_names(inaccurate)
    if is_update:
        raise InputError(
            f"the sums kept from earlier rows have too few digits for {names} after this update: "
            "fit all the rows in one call, or give the basis an origin, a scale or a tighter prior"
        )
    if solution.prior.flat[inaccurate].all():
        raise _create_collinearity_error(names)
    raise InputError(
        f"float64 cannot give six digits for {names}: the columns are nearly collinear and their "
        "prior is too wide to tell them apart. Give a tighter prior, fewer columns, or an origin "
        "and a scale"
    )
