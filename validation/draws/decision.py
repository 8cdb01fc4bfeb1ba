"""Decides the status of draws: which conditions are examined, and in which order."""

from typing import NamedTuple

import numpy as np

from ...analytic import Posterior
from ..check_result import Status
from .causes import suggest_causes
from .clusters import find_clusters
from .convergence import (
    check_chain_integrity,
    check_chain_length,
    check_convergence,
    check_storage_precision,
)
from .conversion import Draws
from .failure_messages import describe_draws_outside_support, describe_failures
from .funnels import diagnose_funnels
from .gross_errors import describe_gross_errors
from .hypothesis_tests import DrawTestResults, run_tests
from .mcse import SamplingDesign
from .normal_scores import compute_scores
from .reference import Reference
from .tolerances import compute_tolerances
from .weights import check_weights


class Decision(NamedTuple):
    """The fields of a `Verdict` that depend on the tests."""

    status: Status
    reasons: list[str]
    notes: list[str]
    results: DrawTestResults | None


def decide_status(draws: Draws, exact: Reference, alpha: float, tolerance: float) -> Decision:
    """Test finite `draws`, with the arguments of `check`."""
    points = draws.points
    weights = None if draws.weights is None else draws.weights.ravel()
    scores = compute_scores(points, exact, weights)
    tolerances = compute_tolerances(scores, exact, tolerance)
    results = None
    if not (length_reasons := check_chain_length(points)):
        design = SamplingDesign(weights, find_clusters(points, scores))
        results = run_tests(scores, exact, design, tolerances, alpha)
    if reasons := describe_draws_outside_support(scores, exact):
        return Decision("fail", reasons, [], results)

    notes = [
        f"{scores.bound_fraction[index]:.1%} of the draws of {exact.parameters[index]} are within "
        "rounding of a bound, so their count is tested and not their values."
        for index in np.flatnonzero(scores.bound_fraction)
    ]
    if reasons := check_weights(weights) or check_storage_precision(scores, exact):
        return Decision("inconclusive", reasons, notes, results)
    if results is None:
        errors = []
        if weights is None:
            errors = describe_gross_errors(scores, exact, None, 1, tolerances.marginal, alpha)
        return Decision("fail" if errors else "inconclusive", errors + length_reasons, notes, None)

    funnel = diagnose_funnels(scores, results, exact, draws.divergence_count)
    integrity_reasons = check_chain_integrity(points, exact, weights)
    if reasons := integrity_reasons or check_convergence(scores, results, exact):
        errors = []
        if weights is None:
            chain_count = len(points) if results.design.clusters is None else 1
            errors = describe_gross_errors(
                scores, exact, results.marginal.first, chain_count, tolerances.marginal, alpha
            )
        status = "fail" if errors else "inconclusive"
        return Decision(status, errors + reasons + funnel.messages, notes, results)
    if reasons := describe_failures(results, scores, exact):
        if isinstance(exact, Posterior) and not funnel.is_missed:
            reasons += suggest_causes(points, scores, results, exact)
        return Decision("fail", reasons + funnel.messages, notes, results)
    if funnel.is_missed and not tolerance:
        return Decision("inconclusive", funnel.messages, notes, results)
    return Decision("pass", [], notes + (funnel.messages if funnel.is_missed else []), results)
