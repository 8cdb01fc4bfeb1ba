"""`choose_model`: a regression chosen from the data alone.

    y or log y = line + random-walk level + damped slope + cycles + their drift + curve + noise.

The first three are always there, so a forecast's uncertainty grows with its horizon. Each of the
others stays only if it raises the evidence. Every scale has a prior, which a fit integrates out.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..bases import Basis, Polynomial, Sum
from ..errors import InputError
from ..formatting import quote_value
from ..hierarchical.dense_mixture import MIN_DENSE_TOLERANCE
from ..inputs.arrays import find_extreme_indices, require_rows
from ..inputs.dates import convert_duration_to_days
from ..inputs.observations import Rows
from ..inputs.scalars import validate_positive
from ..inputs.types import ColumnLike, DurationLike, PredictorsLike
from ..noise import UnknownSigma
from ..numerics.threads import single_blas_thread
from ..regression import Regression
from ..scale_priors import LogNormal
from ..spectra.standardized_series import check_series
from .cycle_candidates import MIN_RESIDUAL_ROW_COUNT, compute_max_cycle_count, list_cycle_candidates
from .series_terms import SeriesGrid
from .structure_search import EVIDENCE_ROW_COUNT, StructureSearch

type Period = float | DurationLike

_SEARCH_ROW_COUNT = 2**16
_MIN_LOG_RANGE = 1.25  # over a smaller ratio, log y is nearly a linear function of y


@single_blas_thread  # its matrices are too small to share among threads
def choose_model(
    x: PredictorsLike,
    y: ColumnLike,
    weights: ColumnLike | None = None,
    *,
    sigma: float | UnknownSigma = UnknownSigma(),  # noqa: B008 (immutable)
    period: Period | Sequence[Period] | None = None,
    log_y: bool | None = None,
) -> Regression:
    """Choose a model for one predictor by evidence: a stochastic trend, cycles and a smooth curve.

    Parameters
    ----------
    x, y : array-like, shape (N,)
        At least 3 rows. With dates as `x`, a day, a week and a year are tried as periods.
    weights : array-like, shape (N,), optional
        The precision of each row.
    sigma : float or UnknownSigma, default UnknownSigma()
    period : float, duration or a sequence of them, optional
        Cycles that the model must have.
    log_y : bool, optional
        Whether to model log y. By default the evidence decides, if y is positive and neither
        `weights` nor a scale for `sigma` is given in the units of y.

    Returns
    -------
    Regression
        Its terms and periods are fixed, and a fit integrates over its scales.

    Raises
    ------
    InputError
        If x has several columns, y is constant and `sigma` unknown, a period is out of range, or
        `log_y` is true and a y is not positive.
    """
    if not (log_y is None or isinstance(log_y, bool | np.bool_)):
        raise InputError(f"log_y must be True, False or None, got {quote_value(log_y)}")
    constant = Regression(Polynomial(0), sigma=sigma, log_y=bool(log_y))
    if not isinstance(constant.sigma, float | UnknownSigma):
        raise InputError(f"sigma must be a number or an UnknownSigma, got {quote_value(sigma)}")
    sigma, periods = constant.sigma, _validate_periods(period)
    rows = check_series(x, y, weights, 3)
    lowest, highest = float(rows.y.min()), float(rows.y.max())
    is_scale_free = isinstance(sigma, UnknownSigma) and not sigma.scale
    if is_scale_free and lowest == highest:
        raise InputError(f"y must vary, or sigma be given, but every y is {lowest:g}")
    if log_y:
        require_rows("y", rows.y, rows.y > 0, "be positive for log_y")
    elif log_y is None:
        is_eligible = is_scale_free and weights is None and 0 < lowest < highest / _MIN_LOG_RANGE
        log_y = None if is_eligible and len(rows) >= MIN_RESIDUAL_ROW_COUNT else False

    sample = _sample_rows(rows, _SEARCH_ROW_COUNT)
    if len(points := np.unique(np.asarray(sample.x))) == 1:
        return constant
    if len(rows) > len(sample) < 2 * len(points):  # few ties, so the sample lacks most values
        grid = SeriesGrid(float(points[0]), float(points[-1]), len(rows), len(rows) - 1)
    else:
        grid = SeriesGrid.from_points(points)
    searched = replace(sample, y=np.log(sample.y)) if log_y else sample
    max_cycles = compute_max_cycle_count(rows, points)
    candidates = list_cycle_candidates(searched, periods, grid.point_count, max_cycles)

    mean_weight = 1.0 if rows.weights is None else float(rows.weights.mean())
    search = StructureSearch(grid, _rescale_sigma(sigma, mean_weight), mean_weight)
    sample = _sample_rows(sample, EVIDENCE_ROW_COUNT)
    terms, log_y = search.select_terms(rows, sample, candidates, log_y)
    unit = 1 / math.sqrt(mean_weight) * (sigma if isinstance(sigma, float) else 1)
    basis = Sum(tuple(_convert_scale(term, unit) for term in terms))
    return Regression(basis, sigma=sigma, log_y=log_y, tolerance=MIN_DENSE_TOLERANCE)


def _validate_periods(period: Period | Sequence[Period] | None) -> list[float]:
    given = [] if period is None else np.ravel(np.array(period, dtype=object)).tolist()
    days = (validate_positive("period", convert_duration_to_days("period", p)) for p in given)
    return list(dict.fromkeys(days))


def _sample_rows(rows: Rows, count: int) -> Rows:
    """Return about `count` rows, drawn at random so that no period is aliased, and both ends."""
    if len(rows) <= count:
        return rows
    drawn = np.random.default_rng(0).choice(len(rows), count, replace=False, shuffle=False)
    return rows[np.append(np.sort(drawn), find_extreme_indices(np.asarray(rows.x)))]


def _rescale_sigma(sigma: float | UnknownSigma, mean_weight: float) -> float | UnknownSigma:
    """Return the noise of a row of the mean weight."""
    if isinstance(sigma, UnknownSigma):
        return replace(sigma, scale=sigma.scale / math.sqrt(mean_weight))
    return sigma / math.sqrt(mean_weight)


def _convert_scale(term: Basis, unit: float) -> Basis:
    """Multiply `tau0` by `unit`, and round it for printing."""
    if isinstance(term.tau0, LogNormal):
        mu = round(round(term.tau0.mu, 2) + math.log(unit), 9)
        return replace(term, tau0=LogNormal(mu, term.tau0.sigma))
    return replace(term, tau0=float(f"{float(f'{term.tau0:.3g}') * unit:.12g}"))
