"""Diagnoses the funnel of a hierarchical posterior: the region where a scale is near 0."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from .hypothesis_tests import DrawTestResults
from .normal_scores import Scores
from .reference import Reference, find_indices

_TAIL_PROBABILITIES = (0.2, 0.1, 0.05, 0.025, 0.01)
_MIN_EXPECTED_TAIL_COUNT = 20
_MAX_VISITED_FRACTION = 0.25  # of its probability, for a tail to count as missed
# A scale forms a funnel if its 1% quantile is below this fraction of its median.
_MAX_QUANTILE_RATIO = 0.25
_MIN_SCALE_ESS = 400
_MAX_EXAMINED_COUNT = 3
_REMEDY = (
    "If the model is centred, use the non-centred form (group effect = mean + {name} × a standard "
    "Normal). A higher target_accept also helps."
)


class FunnelDiagnosis(NamedTuple):
    """What the draws of the scale parameters show."""

    messages: list[str]  # for a verdict that is not a pass
    is_missed: bool  # if so, the draws must not pass


def diagnose_funnels(
    scores: Scores, results: DrawTestResults, exact: Reference, divergence_count: int | None
) -> FunnelDiagnosis:
    """Find the scales whose lower tail the draws miss, or explore slowly."""
    indices = find_indices(exact, exact.hyperparameters)
    if len(indices) in (0, len(exact.parameters)):
        return FunnelDiagnosis([], is_missed=False)
    values = scores.marginal.take(indices, axis=2).reshape(-1, len(indices))
    tails = [p for p in _TAIL_PROBABILITIES if p * len(values) >= _MIN_EXPECTED_TAIL_COUNT]
    fractions = {tail: results.design.compute_mean(values < ndtri(tail)) for tail in tails}
    ess, messages, is_missed = results.marginal.ess[indices], [], False
    for column in np.argsort(ess):
        name = exact.hyperparameters[column]
        missed = [p for p in tails if fractions[p][column] < _MAX_VISITED_FRACTION * p]
        is_slow = ess[column] < _MIN_SCALE_ESS or (bool(divergence_count) and not messages)
        if len(messages) == _MAX_EXAMINED_COUNT or not (missed or is_slow):
            continue
        distribution = exact.marginal(name)
        if distribution.support()[0] != 0:
            continue
        lower, median, quantile = distribution.ppf([0.01, 0.5, missed[0] if missed else 0.5])
        if lower > _MAX_QUANTILE_RATIO * median:
            continue
        if missed:
            is_missed = True
            finding = (
                f"The sampler missed the funnel of {name}: {fractions[missed[0]][column]:.1%} of "
                f"the draws have {name} below {quantile:.3g}, where the posterior has "
                f"{100 * missed[0]:g}% of its mass."
            )
        else:
            finding = (
                f"The posterior of {name} reaches toward 0, where it can form a funnel, and its "
                f"draws have an effective sample size of about {ess[column]:.0f}."
            )
        messages.append(f"{finding} {_REMEDY.format(name=name)}")
    return FunnelDiagnosis(messages, is_missed)
