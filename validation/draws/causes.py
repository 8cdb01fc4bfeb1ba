"""Common causes of wrong draws. Each is named only if its own prediction fits the draws."""

import numpy as np

from ...analytic import Posterior
from ...analytic.inputs.arrays import Array
from .families import TestFamily
from .hypothesis_tests import DrawTestResults
from .mcse import SamplingDesign
from .moment_tests import Moments
from .normal_scores import Scores
from .weights import check_weights

_MAX_FIT_Z = 3
_MAX_CORRELATION_COLUMN_COUNT = 300
_REFERENCE_DRAW_COUNT = 2000
# The noise sd that a model gets from each misreading of σ is σ to this power.
_POWER_BY_MISREADING = {
    "a variance given as an sd": 2,
    "an sd given as a variance": 0.5,
    "an sd given as a precision": -0.5,
    "a precision given as an sd": -2,
}


def suggest_causes(
    points: Array, scores: Scores, results: DrawTestResults, exact: Posterior
) -> list[str]:
    """Return the most specific description of the error that the evidence supports, if any."""
    message = (
        _describe_lost_correlation(scores, results.design, exact)
        or _describe_missing_jacobian(points, scores, results, exact)
        or _describe_common_scale(results.families["sd"], exact)
    )
    return [message] if message else []


def _describe_lost_correlation(
    scores: Scores, design: SamplingDesign, exact: Posterior
) -> str | None:
    """Whether the most correlated pair of parameters has almost no correlation in the draws."""
    if not 1 < len(exact.parameters) <= _MAX_CORRELATION_COLUMN_COUNT:
        return None
    reference = exact.marginal_scores(exact.join(exact.draw(_REFERENCE_DRAW_COUNT, seed=0))[0])
    with np.errstate(all="ignore"):
        expected = np.nan_to_num(np.triu(np.corrcoef(reference.T), 1))
        i, j = np.unravel_index(np.abs(expected).argmax(), expected.shape)
        cov = np.cov(scores.marginal[..., [i, j]].reshape(-1, 2).T, aweights=design.weights)
        observed = cov[0, 1] / np.sqrt(cov[0, 0] * cov[1, 1])
    if abs(expected[i, j]) < 0.2 or not abs(observed) < abs(expected[i, j]) / 4:
        return None
    return (
        f"{exact.parameters[i]} and {exact.parameters[j]} have a correlation of {observed:z.2f} in "
        f"the draws, and about {expected[i, j]:.2f} in the posterior. This is the pattern of "
        "independent draws of correlated parameters, as from a mean-field approximation or from "
        "columns shuffled apart. Sample them jointly."
    )


def _describe_missing_jacobian(
    points: Array, scores: Scores, results: DrawTestResults, exact: Posterior
) -> str | None:
    """Whether weighting by the Jacobian of a log or logit transform corrects the draws."""
    rejected = results.families["mean"].rejected
    if not len(rejected) or scores.is_far_from_posterior.any():
        return None
    index = rejected[0]
    name, values = exact.parameters[index], points[..., index].ravel()
    distances = [
        abs(values - bound) for bound in exact.marginal(name).support() if np.isfinite(bound)
    ]
    if not distances:
        return None
    weights = np.prod(distances, axis=0)
    if results.design.weights is not None:
        weights *= results.design.weights
    if not weights.any() or check_weights(weights := weights / weights.mean()):
        return None
    design = SamplingDesign(weights, results.design.clusters)
    moments = Moments.from_scores(scores.marginal[..., [index]], design)
    if max(abs(moments.compare_means(0).z[0]), abs(moments.compare_sds(0).z[0])) > _MAX_FIT_Z:
        return None
    return (
        f"Weighted by the Jacobian of its {'logit' if len(distances) == 2 else 'log'} transform, "
        f"the draws of {name} have the right mean and sd. The sampler's density probably lacks "
        "that Jacobian, or has a prior that differs by the same factor."
    )


def _describe_common_scale(sds: TestFamily, exact: Posterior) -> str | None:
    """Whether all sds are off by one factor, and whether a misread σ would give that factor."""
    if not len(sds.rejected):
        return None
    log_ratios, errors = np.log(sds.observed.clip(1e-100)), 1 / np.sqrt(2 * sds.ess)
    common = float(np.median(log_ratios))
    if np.any(np.abs(log_ratios - common) > sds.detectable_z * errors) or abs(sds.z.mean()) < 3:
        return None
    finding = f"Every sd is about {np.exp(common):.3g} times the exact one."
    sigma = getattr(exact.model, "sigma", None)
    for misreading, power in _POWER_BY_MISREADING.items():
        is_known = isinstance(sigma, float)
        if is_known and abs(common - (power - 1) * np.log(sigma)) < _MAX_FIT_Z * errors.min():
            return f"{finding} With σ = {sigma:g}, that is the factor for {misreading}."
    return finding if len(log_ratios) > 1 else None
