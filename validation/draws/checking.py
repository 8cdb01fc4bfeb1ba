"""Tests any sampler's draws against an exact posterior."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ...analytic import InputError, Posterior
from ...analytic.inputs.scalars import validate_finite, validate_positive, validate_probability
from ...analytic.numerics.threads import single_blas_thread
from ...analytic.posterior import Distribution
from .conversion import Draws, get_variable_shapes, unpack_draws
from .decision import decide_status
from .failure_messages import describe_non_finite_draws
from .groups import DrawsLike
from .reference import MarginalReference
from .verdict import Verdict

# The tests need about 60 bytes per value and 150 per draw, so thinning limits them to 1 GB.
MAX_TESTED_VALUE_COUNT = 16_000_000
_VALUE_COUNT_PER_DRAW = 3
_MIN_THINNED_DRAW_COUNT = 4000


@single_blas_thread  # the tests take its threads
def check(
    draws: DrawsLike,
    exact: Posterior | Mapping[str, Distribution],
    alpha: float = 0.001,
    names: Mapping[str, str] | None = None,
    *,
    log_weights: ArrayLike | None = None,
    tolerance: float = 0,
) -> Verdict:
    """Test whether draws follow a posterior: its moments, its shape and its dependence.

    Parameters
    ----------
    draws : xarray.DataTree, pandas.DataFrame or mapping
        A mapping goes from variable to an array of shape (chain, draw, …). A table has one row per
        draw. Variables that `exact` lacks are ignored.
    exact : Posterior, or mapping from variable to a frozen SciPy distribution
        SciPy distributions get the marginal tests only.
    alpha : float, default 0.001
        The largest probability that correct draws fail.
    names : mapping from str to str, optional
        From your variables, or columns such as "beta[1]", to variables or parameters of `exact`.
    log_weights : array_like of shape (chain, draw), optional
        Log importance weights, up to a constant. The default is the variable `log_weight` or
        `.log_weight`, if `draws` has one.
    tolerance : float, default 0
        The error that is allowed in each mean, in posterior sds, and in each sd, as a fraction.

    Returns
    -------
    Verdict
        Its `status` is "pass", "fail" or "inconclusive".

    Raises
    ------
    InputError
        If a variable is missing or has the wrong shape, or an argument is out of range.

    Examples
    --------
    >>> from bayestwin.analytic import Coin
    >>> exact = Coin().fit(heads=3, trials=4)
    >>> check(exact.draw(4000, seed=1), exact).status
    'pass'
    >>> check(Coin().fit(heads=3, trials=5).draw(4000, seed=1), exact).status
    'fail'
    """
    if isinstance(exact, Mapping):
        reference = MarginalReference(exact, get_variable_shapes(draws, names))
    else:
        reference = validate_posterior(exact)
    alpha = validate_probability("alpha", alpha)
    tolerance = validate_finite("tolerance", tolerance)
    if not 0 <= tolerance < 1:
        raise InputError(f"tolerance must be at least 0 and below 1, got {tolerance:g}")
    unpacked = unpack_draws(draws, reference, names, log_weights)
    if reasons := describe_non_finite_draws(unpacked.points, reference):
        status, notes, results = "fail", [], None
    else:
        unpacked = _thin_draws(unpacked)
        status, reasons, notes, results = decide_status(unpacked, reference, alpha, tolerance)
    if unpacked.divergence_count:
        notes.append(
            f"The sampler reported {unpacked.divergence_count:,} divergence(s). They can bias "
            "draws, which is what the tests look for. A higher target_accept makes them rarer."
        )
    return Verdict(
        status=status,
        reasons=tuple(reasons),
        notes=(*unpacked.notes, *notes),
        alpha=alpha,
        tolerance=tolerance,
        divergences=unpacked.divergence_count,
        points=unpacked.points,
        weights=None if unpacked.weights is None else unpacked.weights / unpacked.weights.size,
        exact=reference,
        _results=results,
    )


def assert_matches(
    draws: DrawsLike,
    exact: Posterior | Mapping[str, Distribution],
    *,
    alpha: float = 0.001,
    names: Mapping[str, str] | None = None,
    log_weights: ArrayLike | None = None,
    tolerance: float = 0,
    mean_error: float | None = None,
    sd_error: float | None = None,
) -> Verdict:
    """Run `check` in a test suite, and raise unless the draws pass with enough power.

    Parameters
    ----------
    draws, exact, alpha, names, log_weights, tolerance
        As for `check`.
    mean_error : float, optional
        An error in a mean, in posterior sds, that the draws must be numerous enough to detect.
    sd_error : float, optional
        The same for an sd, as a fraction of it. Both must exceed `tolerance`.

    Returns
    -------
    Verdict
        A pass.

    Raises
    ------
    AssertionError
        If the verdict is not a pass, or an error of the given size would not be detected.
    InputError
        As for `check`.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    requested = {"mean_error": mean_error, "sd_error": sd_error}
    limits = {
        name: validate_positive(name, limit)
        for name, limit in requested.items()
        if limit is not None
    }
    verdict = check(draws, exact, alpha, names, log_weights=log_weights, tolerance=tolerance)
    for name, limit in limits.items():
        if limit <= tolerance:
            raise InputError(f"{name} must exceed tolerance={tolerance:g}, got {limit:g}")
    if verdict.status != "pass":
        raise AssertionError(str(verdict))
    detectable = {"mean_error": verdict.detectable_mean, "sd_error": verdict.detectable_sd}
    for name, limit in limits.items():
        if detectable[name] > limit:
            factor = ((detectable[name] - tolerance) / (limit - tolerance)) ** 2
            raise AssertionError(
                f"The pass is too weak: {name}={limit:g} must be detectable, but only "
                f"{detectable[name]:.3g} is. Take about {factor:.1f} times as many draws."
                f"\n{verdict}"
            )
    return verdict


def validate_posterior(exact: object) -> Posterior:
    """Return `exact`, or raise `InputError` if it is not a `Posterior`."""
    if not isinstance(exact, Posterior):
        raise InputError(
            f"exact must be a posterior, as model.fit returns, got {type(exact).__name__}"
        )
    return exact


def _thin_draws(draws: Draws) -> Draws:
    """Keep every kth draw, or every kth chain if there are more chains, to bound the memory."""
    chain_count, length, parameter_count = draws.points.shape
    max_draw_count = MAX_TESTED_VALUE_COUNT // (parameter_count + _VALUE_COUNT_PER_DRAW)
    stride = math.ceil(chain_count * length / max(max_draw_count, _MIN_THINNED_DRAW_COUNT))
    if stride == 1:
        return draws
    kept = np.s_[::stride] if chain_count > length else np.s_[:, ::stride]
    weights = None if draws.weights is None else draws.weights[kept]
    if weights is not None and not weights.any():
        raise InputError(f"log_weights must have an effective sample size above {stride}")
    note = f"To limit memory, the tests use 1 in {stride} of the {chain_count * length:,} draws."
    return replace(
        draws,
        points=draws.points[kept].copy(),
        weights=None if weights is None else weights / weights.mean(),
        notes=(*draws.notes, note),
    )
