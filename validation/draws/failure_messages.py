"""Describes rejected tests: the finding, its meaning and what to examine."""

import numpy as np
from scipy.special import ndtr

from ...analytic.inputs.arrays import Array
from ..name_mapping import format_list
from .distribution_tests import BIN_EDGES, FAR_TAIL_PROBABILITY
from .families import TestFamily
from .hypothesis_tests import DrawTestResults
from .normal_scores import MAX_SHIFT, Scores
from .reference import Reference

_MAX_NAMED_PARAMETER_COUNT = 3
_MOMENTS = ("mean", "sd")
# One error rejects several families, so only the first of each group is reported.
_GROUPS = (
    (
        "hyperparameter correlation",
        "distance",
        "distance sd",
        "joint mean",
        "joint sd",
        "correlation",
    ),
    ("skewness", "tail", "far tails", "interval"),
    ("marginal curvature", "curvature", "magnitude correlation"),
    ("outlier",),
)


def describe_non_finite_draws(points: Array, exact: Reference) -> list[str]:
    """Return a reason if `points`, of shape (chain, draw, parameter), hold NaN or infinity."""
    if np.isfinite(points.min()) and np.isfinite(points.max()):
        return []
    is_non_finite = ~np.isfinite(points)
    chain, draw, index = np.unravel_index(is_non_finite.argmax(), points.shape)
    return [
        f"{np.count_nonzero(is_non_finite):,} value(s) are not finite: the first is "
        f"{exact.parameters[index]} = {points[chain, draw, index]} in chain {chain}, draw {draw}. "
        "Look for an overflow, or for a proposal that is accepted when its density is NaN."
    ]


def describe_draws_outside_support(scores: Scores, exact: Reference) -> list[str]:
    """Return a reason for each of the first few parameters with draws outside its support."""
    return [
        f"{scores.out_of_support_count[index]:,} draw(s) of {exact.parameters[index]} lie where "
        "the posterior is zero. If they are on the sampler's unconstrained scale, "
        "exact.to_draws(u) maps them back."
        for index in np.flatnonzero(scores.out_of_support_count)[:_MAX_NAMED_PARAMETER_COUNT]
    ]


def describe_failures(results: DrawTestResults, scores: Scores, exact: Reference) -> list[str]:
    """Return the reasons for a fail. A wrong mean or sd hides the other tests that it fails."""
    failed = {kind for kind, family in results.families.items() if len(family.rejected)}
    kinds = [kind for kind in _MOMENTS if kind in failed]
    if not kinds:
        if "distance" in failed:  # which also fills or empties the tails of the joint scores
            failed -= {"far tails", "magnitude correlation"}
        if "far tails" in failed:  # which says more than either tail alone
            failed.discard("tail")
        firsts = (next((kind for kind in group if kind in failed), None) for group in _GROUPS)
        kinds = [kind for kind in firsts if kind]
    return [_describe_family(kind, results.families[kind], scores, exact) for kind in kinds]


def describe_mean_error(name: str, shift: float, evidence: str) -> str:
    """Describe a mean that is `shift` posterior sds from the exact one."""
    limit = MAX_SHIFT / 2  # a larger shift may have been clipped
    size = f"over {limit:,.0f}" if abs(shift) > limit else f"{abs(shift):.3g}"
    return (
        f"The mean of {name} is {size} posterior sds too {'high' if shift > 0 else 'low'} "
        f"({evidence}). Run check_density to distinguish a wrong model from a wrong sampler."
    )


def describe_sd_error(name: str, ratio: float, evidence: str) -> str:
    """Describe an sd that is `ratio` times the exact one."""
    return (
        f"The sd of {name} is {ratio:.3g} times the exact one ({evidence}). The draws "
        f"{'over' if ratio > 1 else 'under'}state the uncertainty. Run check_density to "
        "distinguish a wrong model from a wrong sampler."
    )


def _describe_family(kind: str, family: TestFamily, scores: Scores, exact: Reference) -> str:
    worst = int(family.rejected[0])
    subject = np.array([worst]) if family.subjects is None else family.subjects[worst]
    observed, z = family.observed[worst], family.z[worst]
    expected = np.nan if family.expected is None else family.expected[worst]
    evidence, name = f"{abs(z):.1f} Monte Carlo errors", exact.parameters[subject[0]]
    match kind:
        case "mean" | "sd":
            if not (scores.is_far_from_posterior[worst] or _is_normal(exact, name)):
                evidence += ", on Normal scores"  # so the figure differs from the table's
            if others := [exact.parameters[index] for index in family.rejected[1:]]:
                evidence += f"; also off: {format_list(others, 4)}"
            describe = describe_mean_error if kind == "mean" else describe_sd_error
            return describe(name, observed, evidence)
        case "skewness":
            return (
                f"The draws of {name} are skewed too far to the {'right' if z > 0 else 'left'}: "
                f"their Normal scores have a skewness of about {observed:.2g} ({evidence}). The "
                "distribution has the wrong shape."
            )
        case "tail" | "interval":
            return (
                f"{observed:.2%} of the draws of {name} lie {_describe_interval(exact, subject)}, "
                f"where the posterior has {expected:.2%} of its mass ({evidence}). The "
                "distribution has the wrong shape."
            )
        case "far tails":
            return (
                f"{observed:.2%} of all values lie in the outer {FAR_TAIL_PROBABILITY:.0%} of the "
                f"posterior ({evidence}). The tails are too {'heavy' if z > 0 else 'light'}. Check "
                "the accept step, and the families of the priors and the likelihood."
            )
        case "outlier":
            return (
                f"In chain {subject[1]}, draw {subject[2]} of {name} is as unlikely as "
                f"{abs(observed):.1f} sds from a Normal's mean. If it is early in the chain, leave "
                "out the warm-up; if not, check the accept step."
            )
        case "distance":
            return (
                f"Taken together, the draws lie {observed:.4g} times as far from the centre as "
                f"they should (Mahalanobis distance, {evidence}). Either every sd is slightly off, "
                "or the dependence between parameters is."
            )
        case "distance sd":
            return (
                f"The draws' distance from the centre varies {observed:.3g} times as much as it "
                f"should ({evidence}). The joint distribution has the wrong shape. Check that the "
                "sampler refreshes its momentum, and that each draw's values belong together."
            )
        case "hyperparameter correlation":
            finding = (
                f"The Normal scores of {name} and {exact.parameters[subject[1]]} have a "
                f"correlation of {observed:.2f}, and {expected:.2f} in the posterior"
            )
        case "marginal curvature":
            finding = f"The draws have {_describe_pair(kind, subject, observed, exact.parameters)}"
        case "joint mean" | "joint sd":
            size = f"{observed:.3g} sds off" if kind == "joint mean" else f"off by ×{observed:.3g}"
            finding = (
                f"With the exact dependence between parameters removed, the "
                f"{kind.removeprefix('joint ')} of {exact.joint_score_names[worst]} is {size}"
            )
        case _:
            pair = _describe_pair(kind, subject, observed, exact.joint_score_names)
            finding = f"With the exact dependence between parameters removed, there remains {pair}"
    return (
        f"{finding} ({evidence}). The draws have the wrong dependence. Check that each update "
        "uses the latest values of the other parameters."
    )


def _describe_pair(kind: str, subject: np.ndarray, observed: float, names: tuple[str, ...]) -> str:
    first, second = (names[index] for index in subject)
    if kind == "correlation":
        return f"a correlation of {observed:.2f} between {first} and {second}"
    second = f"that of {second}" if kind == "magnitude correlation" else second
    return (
        f"a nonlinear dependence: a correlation of {observed:.2f} between the absolute deviation "
        f"of {first} and {second}"
    )


def _describe_interval(exact: Reference, subject: np.ndarray) -> str:
    edges = BIN_EDGES[subject[1:]]
    lower, upper = exact.marginal(exact.parameters[subject[0]]).ppf(ndtr(edges.clip(-4, 4)))
    if np.isinf(edges).any():
        return f"below {upper:.4g}" if np.isinf(edges[0]) else f"above {lower:.4g}"
    return f"between {lower:.4g} and {upper:.4g}"


def _is_normal(exact: Reference, name: str) -> bool:
    return getattr(getattr(exact.marginal(name), "dist", None), "name", None) == "norm"
