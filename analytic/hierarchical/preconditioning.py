"""Well-conditioned coordinates for the dense coefficients.

The integration works in float64, so the cancellation that is common to all θ is removed first:

    β = center + transform @ t.

A coefficient whose prior sd is known, or flat, is *fixed*: its t is whitened. For the others, t is
the deviation at tau0 = 1, and their columns are orthogonalized against the fixed ones. The
coordinates come from a pilot fit without the groups, and affect only the rounding error.
"""

import math
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from numpy.typing import NDArray

from ..bases.design_matrix import Design
from ..inputs.arrays import Array
from ..noise import UnknownSigma
from ..numerics.double_double import EPS, DoubleDouble, round_up_to_power_of_two
from ..numerics.gaussian_prior import GaussianPrior
from ..numerics.gram_accumulation import AccumulationMethod
from ..numerics.normal_equations import solve_double_double, solve_float64
from ..numerics.solver import StatisticsGetter, solve_to_tolerance, validate_row_count
from ..numerics.sufficient_statistics import SufficientStatistics
from ..scale_priors import ScalePrior

_PILOT_SIGNAL_RATIO = 10  # a term's prior rms in the pilot fit, over the rms of y
_MAX_PILOT_SCALE_RATIO = 1e7
_MAX_PILOT_ITERATION_COUNT = 8
# A term is centered on the pilot fit only above this |signal|²/σ², which rules out tau0 ≈ 0.
_MIN_CENTERED_SIGNAL = 1e7
_MIN_RELATIVE_SIGMA = 1e-13
_MAX_FLOAT64_CANCELLATION = 1e5


@dataclass(frozen=True, eq=False)
class Preconditioner:
    """The coordinates t, and rough estimates of the scales.

    Attributes
    ----------
    statistics : SufficientStatistics
        By the fastest method that is accurate enough.
    center : ndarray, shape (P,)
        For y − `statistics.offset`.
    transform : ndarray, shape (P, P)
    is_fixed : ndarray of bool, shape (P,)
    sigma, y_rms : float
        The rms of the pilot's residuals, and of y − offset, at the weight 1.
    term_scales : ndarray, shape (scale terms,)
        The sd at which each term alone would explain y.
    gram : ndarray, shape (P + 1, P + 1), optional
        The result of `transform_gram`, if its block at `diagonal` has been made diagonal.
    diagonal : slice, optional
    """

    statistics: SufficientStatistics
    center: Array
    transform: Array
    is_fixed: NDArray[np.bool_]
    sigma: float
    y_rms: float
    term_scales: Array
    gram: Array | None = None
    diagonal: slice | None = None

    @property
    def is_exact_fit(self) -> bool:
        """Whether the pilot's residuals are only the rounding error of y."""
        statistics = self.statistics
        if statistics.n < 2:
            return False
        rounding = (
            2 * EPS * abs(statistics.offset) * math.sqrt(statistics.total_weight / statistics.n)
        )
        return (
            not statistics.sums.hi[-1, -1]
            or self.sigma <= _MIN_RELATIVE_SIGMA * self.y_rms + rounding
        )

    @property
    def frame(self) -> Array:
        """V, with [β; −1] = V [t; 1]."""
        last_row = -np.eye(1, len(self.center) + 1, len(self.center))
        return np.vstack([np.column_stack([self.transform, self.center]), last_row])

    def transform_gram(self) -> Array:
        """Compute VᵀGV for the Gram matrix G, in double-double if float64 would cancel."""
        if self.gram is not None:
            return self.gram
        frame, sums = self.frame, self.statistics.sums
        gram, norms = frame.T @ sums.hi @ frame, np.sqrt(np.abs(sums.hi.diagonal()))
        if not ((norms @ np.abs(frame)) ** 2 <= _MAX_FLOAT64_CANCELLATION * gram.diagonal()).all():
            unit = round_up_to_power_of_two(norms)[:, None]
            equilibrated = sums.scale(1 / unit).scale(1 / unit.T)
            gram = (DoubleDouble((frame * unit).T) @ (equilibrated @ (frame * unit))).hi
        return (gram + gram.T) / 2


def build_preconditioner(
    design: Design, get_statistics: StatisticsGetter, is_update: bool
) -> Preconditioner:
    """Run the pilot fit.

    Raises
    ------
    InputError
        If the flat-prior columns are collinear or outnumber the rows, as a conjugate fit does.
    """
    statistics, size = get_statistics(AccumulationMethod.GRAM), design.size
    validate_row_count(design.prior, statistics.n, design.format_names)
    squares = statistics.sums.hi.diagonal()
    y_rms = math.sqrt(squares[-1] / max(statistics.n, 1)) or design.prior.sigma or 1.0
    is_fixed, pilot_sd, term_scales = np.ones(size, bool), design.prior_sd.copy(), []
    unit = y_rms if isinstance(design.sigma, UnknownSigma) else 1
    for term in design.scale_terms:
        signal = squares[term.span] @ design.prior_sd[term.span] ** 2 / max(statistics.n, 1)
        term_scales.append(y_rms / (math.sqrt(signal) or 1))
        is_fixed[term.span] = False
        # The prior's own median matters if the fixed columns cancel most of this term.
        minimum = _PILOT_SIGNAL_RATIO * term_scales[-1]
        median = cast(ScalePrior, term.basis.tau0).median * unit
        pilot_sd[term.span] *= min(max(median, minimum), _MAX_PILOT_SCALE_RATIO * minimum)

    is_sigma_known = isinstance(design.sigma, float)
    sigma = design.sigma if isinstance(design.sigma, float) else y_rms
    is_relative = is_fixed & isinstance(design.sigma, UnknownSigma)
    prior, beta = design.prior, np.zeros(size)
    for _ in range(_MAX_PILOT_ITERATION_COUNT if size else 0):
        penalty = (np.where(is_relative, 1, sigma) / pilot_sd) ** 2
        prior = replace(design.prior, penalty=penalty, sigma=sigma)
        pilot = solve_to_tolerance(prior, get_statistics, design.format_names, is_update=is_update)
        statistics, beta = pilot.statistics, pilot.beta.hi
        dof = statistics.n - size + penalty @ pilot.unit_variance
        if is_sigma_known or dof < 2:
            break
        previous = sigma
        sigma = max(
            math.sqrt(statistics.compute_rss(pilot.beta)[0] / dof), _MIN_RELATIVE_SIGMA * y_rms
        )
        if sigma > previous / 10:
            break

    transform = np.diag(np.where(is_fixed, 0, design.prior_sd))
    fixed, scaled = np.flatnonzero(is_fixed), np.flatnonzero(~is_fixed)
    if len(fixed):
        factor = _factor_fixed_block(prior, statistics, fixed)
        transform[np.ix_(fixed, fixed)] = sigma * factor
        projection = factor @ (factor.T @ statistics.sums.hi[np.ix_(fixed, scaled)])
        transform[np.ix_(fixed, scaled)] = -projection * design.prior_sd[scaled]
    center = beta.copy()
    for term in design.scale_terms:
        t = (beta - design.prior_mean)[term.span] / design.prior_sd[term.span]
        shift = transform[:, term.span] @ t
        if shift @ statistics.sums.hi[:-1, :-1] @ shift < _MIN_CENTERED_SIGNAL * sigma**2:
            center -= shift
            center[term.span] = design.prior_mean[term.span]
    scales = np.array(term_scales)
    return Preconditioner(statistics, center, transform, is_fixed, sigma, y_rms, scales)


def _factor_fixed_block(
    prior: GaussianPrior, statistics: SufficientStatistics, fixed: NDArray[np.intp]
) -> Array:
    """Return the upper triangular R for which RRᵀ inverts the block of M at `fixed`."""
    prior = replace(
        prior, mean=prior.mean[fixed], penalty=prior.penalty[fixed], flat=prior.flat[fixed]
    )
    statistics = statistics.select_columns(fixed)
    solution = solve_float64(prior, statistics)
    if solution is None or solution.solver_error[:-1] @ solution.unit_variance > 1e-3:
        solution = solve_double_double(prior, statistics)
    return solution.inverse_factor.hi
