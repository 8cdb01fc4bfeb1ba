"""Simulation-based calibration.

Draw θ from the prior and data given θ. Then θ is itself a draw from the posterior of those data, so
its rank among a correct sampler's draws is uniform.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ...analytic import InputError, Model, Posterior, Regression
from ...analytic.formatting import quote_value
from ...analytic.inputs.arrays import Array
from ...analytic.inputs.scalars import Seed, create_rng, validate_integer, validate_probability
from ...analytic.inputs.types import PredictorsLike
from ...analytic.model import Simulation
from ..check_result import Status
from ..draws.conversion import unpack_draws
from ..draws.failure_messages import describe_non_finite_draws
from ..draws.groups import DrawsLike
from ..draws.weights import resample_points
from .rank_tests import DERIVED_QUANTITIES, describe_rank_deviations
from .result import Calibration

_MIN_REPLICATE_COUNT = 20
_MAX_AUTOCORRELATION = 0.3  # this much increases the ranks' variance by about 1%


def calibrate(
    model: Model,
    sampler: Callable[..., DrawsLike] | None = None,
    *,
    at: int | PredictorsLike = 20,
    replicates: int = 500,
    draws: int = 63,
    seed: Seed = None,
    alpha: float = 0.001,
    names: Mapping[str, str] | None = None,
) -> Calibration:
    """Test whether a sampler, or the exact solver, is calibrated over a model's whole prior.

    Parameters
    ----------
    model : Model
        Its prior must be proper.
    sampler : callable, optional
        `sampler(model, *data, seed=seed)` returns draws in any form that `check` takes, as
        `models.sample` does. By default the exact posterior's own draws are tested.
    at : int or array_like, default 20
        The row count of each data set, or a regression's x.
    replicates : int, default 500
        The number of simulated data sets.
    draws : int, default 63
        The number of evenly spaced draws among which each true value is ranked.
    seed : int or numpy.random.Generator, optional
    alpha : float, default 0.001
        The probability that a correct sampler fails.
    names : mapping of str to str, optional
        From the sampler's variables to the model's, as for `check`.

    Returns
    -------
    Calibration

    Raises
    ------
    InputError
        If an argument is invalid, the prior is improper, or the sampler returns too few draws.
    """
    if not isinstance(model, Model):
        raise InputError(f"model must be a model, got {type(model).__name__}")
    if sampler is not None and not callable(sampler):
        raise InputError(f"sampler must be a function or None, got {quote_value(sampler)}")
    if isinstance(model, Regression) and np.isscalar(at):
        raise InputError(f"at must hold a regression's values of x, got {quote_value(at)}")
    replicates = validate_integer("replicates", replicates, minimum=1)
    draws = validate_integer("draws", draws, minimum=3)
    alpha, rng = validate_probability("alpha", alpha), create_rng(seed)

    rank_rows, data_means, autocorrelations, invalid_draws = [], [], [], []
    parameters: Sequence[str] = []
    for replicate in range(replicates):
        simulation = model.simulate(at, rng)
        exact = model.fit(*simulation.data)
        if sampler is None:
            points = exact.join(exact.draw(draws, rng))
        else:
            output = sampler(model, *simulation.data, seed=int(rng.integers(2**31)))
            unpacked = unpack_draws(output, exact, names)
            points = resample_points(unpacked.points, unpacked.weights)
        invalid_draws = invalid_draws or [
            f"In replicate {replicate}: {r}" for r in describe_non_finite_draws(points, exact)
        ]
        values = _compute_quantities(_thin_draws(points, draws), simulation, exact)
        rank_rows.append(_compute_ranks(values[0], values[1:], rng))
        data_means.append(simulation.y.mean() if simulation.y.size else 0)
        autocorrelations.append(_estimate_autocorrelation(values[1:]))
        parameters = exact.parameters
    quantities = (*parameters, *(name.format(parameters[0]) for name in DERIVED_QUANTITIES))

    # Ranks are uniform whatever the data, so also when mirrored for the data sets of low mean. That
    # detects a sampler, or a solver, that ignores the data and returns the prior.
    ranks = np.array(rank_rows)
    mirrored = np.where(data_means > np.median(data_means), ranks[:, 0], draws - ranks[:, 0])
    ranks = np.column_stack([ranks, mirrored])

    def create_result(status: Status, reasons: list[str]) -> Calibration:
        return Calibration(status, tuple(reasons), ranks, quantities, draws, alpha)

    if invalid_draws:
        return create_result("fail", invalid_draws)
    if reasons := _describe_unmet_preconditions(np.array(autocorrelations), quantities):
        return create_result("inconclusive", reasons)
    reasons = describe_rank_deviations(ranks, draws, quantities, alpha)
    return create_result("fail" if reasons else "pass", reasons)


def _thin_draws(points: Array, count: int) -> Array:
    flat = points.reshape(-1, points.shape[2])
    if len(flat) < count:
        raise InputError(f"sampler must return at least draws={count} draws, got {len(flat)}")
    return flat[np.linspace(0, len(flat) - 1, count).round().astype(int)]


def _compute_quantities(points: Array, simulation: Simulation, exact: Posterior) -> Array:
    """Return a row for the truth, then one per draw. The log density detects a wrong dependence."""
    points = np.vstack([exact.join(simulation.truth), points])
    with np.errstate(all="ignore"):
        return np.column_stack([points, exact.log_pdf(points)])


def _compute_ranks(truth: Array, values: Array, rng: np.random.Generator) -> np.ndarray:
    """Ties, such as draws that round to a bound, are broken at random."""
    tie_counts = np.count_nonzero(values == truth, axis=0)
    return np.count_nonzero(values < truth, axis=0) + rng.integers(tie_counts + 1)


def _estimate_autocorrelation(values: Array) -> Array:
    """Estimate each column's lag-1 autocorrelation from its signs about the median."""
    with np.errstate(invalid="ignore"):
        signs = np.nan_to_num(np.sign(values - np.median(values, axis=0)))
    return np.sin(np.pi / 2 * (signs[1:] * signs[:-1]).mean(axis=0))  # exact for a Normal


def _describe_unmet_preconditions(
    autocorrelations: Array, quantities: tuple[str, ...]
) -> list[str]:
    if len(autocorrelations) < _MIN_REPLICATE_COUNT:
        return [
            f"There are only {len(autocorrelations)} replicate(s), too few for the tests to have "
            "any power. Use hundreds."
        ]
    means = autocorrelations.mean(axis=0)
    if means.max() > _MAX_AUTOCORRELATION:
        return [
            f"After thinning, the draws of {quantities[means.argmax()]} have an autocorrelation "
            f"of {means.max():.2f}. That alone concentrates ranks at the ends. Run longer chains, "
            "or rank among fewer draws."
        ]
    return []
