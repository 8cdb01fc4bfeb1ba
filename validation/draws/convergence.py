"""The conditions that make draws inconclusive. Each reason states a finding and a remedy."""

import math

import numpy as np

from ...analytic.inputs.arrays import Array
from ..name_mapping import format_list
from .clusters import hash_rows
from .conversion import AXIS_ORDER
from .hypothesis_tests import DrawTestResults
from .mcse import MIN_CHAIN_LENGTH, MIN_MANY_CHAIN_COUNT, compute_split_r_hat
from .normal_scores import Scores
from .reference import Reference, find_indices, get_discrete_mask

# The usual thresholds, 1.01 and 400, reject correct chains once there are many parameters. These
# can be lenient because the tests allow for the remaining autocorrelation.
MAX_R_HAT = 1.05
MIN_MEDIAN_ESS, MIN_ESS = 100, 40
_STATIONARITY_ALPHA = 1e-4
_MAX_BOUND_FRACTION = 0.9
_MIN_WEIGHT_DOF = 2.5


def check_chain_length(points: Array) -> list[str]:
    """Return the reason, if any, that the chains are too short for a Monte Carlo error."""
    chain_count, length, _ = points.shape
    if length >= MIN_CHAIN_LENGTH:
        return []
    hint = f" If the axes are swapped, {AXIS_ORDER}." if chain_count > length else ""
    return [
        f"Each chain has only {length} draw(s). A Monte Carlo error needs {MIN_CHAIN_LENGTH}, and "
        f"a useful test needs hundreds in all. Draw more.{hint}"
    ]


def check_chain_integrity(points: Array, exact: Reference, weights: Array | None) -> list[str]:
    """Return a reason if chains are stuck or duplicated in their second halves."""
    chain_count, length, _ = points.shape
    if get_discrete_mask(exact).all() or (weights is not None and not weights.all()):
        return []  # equal draws are then expected
    hashes = hash_rows(points[:, length // 2 :])
    stuck = np.flatnonzero((hashes == hashes[:, :1]).all(axis=1))
    # Among many short chains, a few are expected to reject every proposal.
    if len(stuck) > (chain_count // 2 if chain_count >= MIN_MANY_CHAIN_COUNT else 0):
        return [
            f"Chain {stuck[0]} never moves in its second half. It is stuck, and holds no "
            "information. Check the starting point, the step size and the accept step."
        ]
    chains_by_hash: dict[bytes, list[int]] = {}
    for chain in np.delete(np.arange(chain_count), stuck):
        chains_by_hash.setdefault(hashes[chain].tobytes(), []).append(chain)
    duplicates = max(chains_by_hash.values(), key=len)
    if len(duplicates) == 1:
        return []
    return [
        f"Chains {format_list(duplicates)} are duplicates: they end in the same "
        f"{hashes.shape[1]:,} draws. They hold one chain's information. Give each chain its own "
        "seed, or pass only one."
    ]


def check_storage_precision(scores: Scores, exact: Reference) -> list[str]:
    """Return a reason if rounding could move a test of an sd by a third of its standard error."""
    chain_count, length, parameter_count = scores.marginal.shape
    limit = math.sqrt(2 / (chain_count * length)) / 3 / 2  # the jitter doubles the added variance
    variance = scores.rounding_variance
    if variance.max() > limit or variance.mean() > limit / math.sqrt(parameter_count):
        index = int(variance.argmax())
        return [
            f"The draws of {exact.parameters[index]} are rounded to "
            f"{scores.precision.describe_parameter(index)}. That rounding alone adds "
            f"{math.sqrt(1 + variance[index]) - 1:.1%} to the sd in the posterior's narrowest "
            "direction, so it would be mistaken for the sampler's error. Save more digits "
            "(sig_figs=17 in CmdStan), or centre the data."
        ]
    if scores.bound_fraction.max() > _MAX_BOUND_FRACTION:
        index = int(scores.bound_fraction.argmax())
        return [
            f"{scores.bound_fraction[index]:.0%} of the draws of {exact.parameters[index]} are "
            "within rounding of its bound, which leaves too few to test. Try the sampler on a "
            "less extreme posterior."
        ]
    return []


def check_convergence(scores: Scores, results: DrawTestResults, exact: Reference) -> list[str]:
    """Return the reasons that the chains are not stationary, or have too small an ESS."""
    return _check_stationarity(scores, results, exact) + _check_ess(results, exact)


def _check_stationarity(scores: Scores, results: DrawTestResults, exact: Reference) -> list[str]:
    first, second = results.marginal.first, results.marginal.second
    p_values = np.minimum(first.stationarity_p_value, second.stationarity_p_value**0.5)
    index, evidence = int(p_values.argmin()), ""
    is_stationary = p_values[index] >= _STATIONARITY_ALPHA / len(p_values)
    # R-hat is large for short stationary chains too, and it ignores weights.
    if len(scores.marginal) < MIN_MANY_CHAIN_COUNT and results.design.weights is None:
        r_hat = compute_split_r_hat(scores.marginal, first.variance)
        if r_hat.max() > MAX_R_HAT:
            index, is_stationary = int(r_hat.argmax()), False
        evidence = f" (R-hat {r_hat[index]:.3f})"
    if is_stationary:
        return []
    return [
        f"The chains, or their halves, disagree about {exact.parameters[index]}{evidence}. They "
        "have not converged to one distribution. Leave out the warm-up, or run them for longer."
    ]


def _check_ess(results: DrawTestResults, exact: Reference) -> list[str]:
    first, ess = results.marginal.first, results.marginal.ess
    is_constant = first.variance < 1e-24 + 1e-13 * first.mean**2
    if is_constant.any():
        return [
            f"The draws of {format_list(np.array(exact.parameters)[is_constant])} barely change. "
            "The sampler is stuck there. Check that it updates every parameter."
        ]
    if results.design.weight_dof < _MIN_WEIGHT_DOF:
        return [
            "One or two particles hold so much of the weight, or are repeated so often, that the "
            "Monte Carlo error cannot be estimated. Use more particles, or a better proposal."
        ]
    if results.joint:
        np.minimum.at(ess, find_indices(exact, exact.joint_score_names), results.joint.ess)
    if ess.min() >= MIN_ESS and np.median(ess) >= MIN_MEDIAN_ESS:
        return []
    index = int(ess.argmin())
    return [
        f"The draws of {exact.parameters[index]} have an effective sample size of only about "
        f"{ess[index]:.0f}, which is too small to distinguish an error from noise. Run at least "
        f"{math.ceil(4 * MIN_MEDIAN_ESS / max(ess[index], 1))} times as long, or tune the sampler."
    ]
