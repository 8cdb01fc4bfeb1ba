"""Runs every test. Each compares a mean over Normal scores with its exact value.

`alpha` is split among the families of tests by `ALPHA_WEIGHTS`, and evenly within each family
(Bonferroni), so the probability of any false alarm is at most `alpha` under any dependence.
"""

from dataclasses import dataclass, replace
from functools import partial
from operator import call

import numpy as np
from scipy.special import stdtrit

from ...analytic import Posterior
from ...analytic.numerics.threads import map_in_threads
from .dependence_tests import PairTests, compare_hyperparameter_correlations
from .distribution_tests import (
    INTERVALS,
    TAILS,
    compare_extreme_score,
    compare_far_tails,
    compare_intervals,
    compute_empirical_cdf,
)
from .families import TestFamily
from .mcse import SamplingDesign
from .moment_tests import Moments, compare_distances, compare_skewness
from .normal_scores import Scores, evaluate_scores
from .reference import Reference, find_indices
from .tolerances import Tolerances

# The errors that are hardest to detect get the largest weights.
ALPHA_WEIGHTS = {
    "mean": 8,
    "sd": 22,
    "skewness": 20,
    "tail": 3,
    "interval": 2,
    "far tails": 2,
    "outlier": 1,
    "distance": 29,
    "distance sd": 2,
    "joint mean": 2,
    "joint sd": 3,
    "correlation": 3,
    "curvature": 1,
    "marginal curvature": 1,
    "magnitude correlation": 1,
    "hyperparameter correlation": 4,
}


@dataclass(frozen=True, eq=False)
class DrawTestResults:
    """All families of tests, by their keys in `ALPHA_WEIGHTS`."""

    families: dict[str, TestFamily]
    marginal: Moments
    joint: Moments | None  # None without tests of dependence
    design: SamplingDesign
    tolerance: float  # of a marginal score

    @property
    def detectable_mean(self) -> float:
        """The shift in any one mean that would be rejected, in posterior sds."""
        means = self.families["mean"]
        scale = 1 + self.tolerance
        return self.tolerance + scale * float(np.max(means.detectable_z / np.sqrt(means.ess)))

    @property
    def detectable_sd(self) -> float:
        """The same for an sd that is too large, which is harder to detect than one too small."""
        sds = self.families["sd"]
        ratio = np.exp(np.max(sds.detectable_z / np.sqrt(2 * sds.ess)))
        return float((1 + self.tolerance) * ratio - 1)

    def compute_error_bounds(self, alpha: float) -> tuple[float, float]:
        """Return upper 1 − `alpha` confidence bounds on the largest error of a mean and an sd."""
        means, sds = self.families["mean"], self.families["sd"]
        mean_margin = -stdtrit(means.dof, alpha / 2) * self.marginal.first.mcse
        sd_factor = np.exp(-stdtrit(sds.dof, alpha / 2) / np.sqrt(2 * sds.ess))
        sd_bound = np.maximum(sds.observed * sd_factor - 1, 1 - sds.observed / sd_factor)
        return float(np.max(np.abs(means.observed) + mean_margin)), float(sd_bound.max())


def run_tests(
    scores: Scores, exact: Reference, design: SamplingDesign, tolerances: Tolerances, alpha: float
) -> DrawTestResults:
    """Run every family of tests that applies to `exact`, at the total level `alpha`."""
    is_multivariate = len(exact.parameters) > 1
    has_joint = is_multivariate and isinstance(exact, Posterior)
    marginal, *others = map_in_threads(
        partial(Moments.from_scores, design=design), [scores.marginal] + [scores.joint] * has_joint
    )
    joint = others[0] if others else None
    tasks = [partial(_run_marginal_tests, scores, marginal, design, tolerances.marginal)]
    if joint and isinstance(exact, Posterior):
        tasks += [
            partial(_run_joint_tests, scores, exact, marginal, joint, design, tolerances),
            partial(_run_curvature_tests, scores, exact, marginal, design, tolerances.marginal),
        ]
    families = {kind: tests for part in map_in_threads(call, tasks) for kind, tests in part.items()}
    if not is_multivariate:
        families["far tails"] = compare_far_tails(scores.joint, marginal, design, tolerances.joint)
    unit = alpha / sum(ALPHA_WEIGHTS[kind] for kind in families)
    families = {
        kind: replace(family, alpha=unit * ALPHA_WEIGHTS[kind]) for kind, family in families.items()
    }
    return DrawTestResults(families, marginal, joint, design, tolerances.marginal)


def _run_marginal_tests(
    scores: Scores, marginal: Moments, design: SamplingDesign, tolerance: float
) -> dict[str, TestFamily]:
    cdf = compute_empirical_cdf(scores.marginal, design)
    families = {
        "mean": marginal.compare_means(tolerance),
        "sd": marginal.compare_sds(tolerance),
        "skewness": compare_skewness(scores.marginal, design, tolerance),
    }
    for kind, intervals in ("tail", TAILS), ("interval", INTERVALS):
        families[kind] = compare_intervals(
            intervals, scores.marginal, cdf, marginal, design, tolerance
        )
    if design.weights is None:  # a proposal may reach anywhere, with a negligible weight
        families["outlier"] = compare_extreme_score(scores.marginal, tolerance)
    return families


def _run_joint_tests(
    scores: Scores,
    exact: Posterior,
    marginal: Moments,
    joint: Moments,
    design: SamplingDesign,
    tolerances: Tolerances,
) -> dict[str, TestFamily]:
    pairs = PairTests(scores.joint, joint, design, tolerances.joint)
    families = {
        "far tails": compare_far_tails(scores.joint, joint, design, tolerances.joint),
        "joint mean": joint.compare_means(tolerances.joint),
        "joint sd": joint.compare_sds(tolerances.joint),
        "curvature": pairs.compare_curvatures(),
    }
    families["distance"], families["distance sd"] = compare_distances(
        scores.joint, design, tolerances.joint
    )
    if scores.joint.shape[2] > 1:
        families["correlation"] = pairs.compare_correlations()
        families["magnitude correlation"] = pairs.compare_magnitudes()
    if len(exact.hyperparameters) > 1:
        families["hyperparameter correlation"] = compare_hyperparameter_correlations(
            scores.marginal,
            find_indices(exact, exact.hyperparameters),
            exact.hyperparameter_correlation,
            marginal,
            design,
            tolerances.marginal,
        )
    return families


def _run_curvature_tests(
    scores: Scores, exact: Posterior, marginal: Moments, design: SamplingDesign, tolerance: float
) -> dict[str, TestFamily]:
    """Whitening spreads an error in one pair of parameters over many pairs of joint scores."""
    if not _is_gaussian(scores, exact):
        return {}
    pairs = PairTests(scores.marginal, marginal, design, np.full(len(exact.parameters), tolerance))
    return {"marginal curvature": pairs.compare_curvatures()}


def _is_gaussian(scores: Scores, exact: Posterior) -> bool:
    """Whether all scores are affine in the parameters, as tested at the midpoint of two draws."""
    if exact.hyperparameters:
        return False
    ends = scores.sample[[scores.sample[:, 0].argmin(), scores.sample[:, 0].argmax()]]
    values = np.hstack(evaluate_scores(np.vstack([ends, ends.mean(axis=0)]), exact))
    return bool(np.isfinite(values).all() and np.allclose(values[:2].mean(0), values[2], 0, 1e-6))
