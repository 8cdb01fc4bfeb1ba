"""The banner that states the result of the checks."""

import math

from ...analytic.formatting import format_count
from ...validation.fit_result import FitResult
from ..page import Banner

NOT_CHECKED_BANNER = Banner(
    "none", "exact", "This is the exact fit. Nothing was sampled or checked."
)
_MAX_REASON_COUNT = 3
_DRAW_HEADLINES = {
    "fail": "The sampler disagrees with the exact posterior.",
    "inconclusive": "These draws cannot show whether the sampler agrees.",
    "pass": "The sampler agrees with the exact posterior.",
}
_DENSITY_HEADLINES = {
    "fail": "The density check failed: the PyMC model is not the one that was solved exactly.",
    "inconclusive": "The density check could not tell whether the PyMC model is the exact one.",
    "pass": "The PyMC model has the exact posterior's density.",
}


def build_verdict_banner(result: FitResult) -> Banner:
    """Build the banner of the worst check that ran."""
    density, verdict, status = result.density, result.verdict, result.status
    if status is None:
        return NOT_CHECKED_BANNER
    if verdict is None or (density is not None and density.status == status != "pass"):
        headline = _DENSITY_HEADLINES[status]
    else:
        headline = _DRAW_HEADLINES[status]
    if verdict is None:
        scope = "No draws were checked."
    else:
        scope = (
            f"{format_count(verdict.chains, 'chain')} of {format_count(verdict.draws, 'draw')}, "
            f"checked on {format_count(verdict.points.shape[-1], 'parameter')}."
        )
        if status == "pass" and math.isfinite(verdict.detectable_mean + verdict.detectable_sd):
            scope += (
                f" That is enough to detect a mean off by {verdict.detectable_mean:.2g} sd, or an "
                f"sd off by {verdict.detectable_sd:.1%}."
            )
    if status == "pass":
        scope += (
            f" This result is about the {'sampler' if verdict else 'PyMC model'}: it does not show "
            f"that the model fits the data{' or forecasts well' * (result.forecast is not None)}."
        )
    details = [scope, *result.reasons[:_MAX_REASON_COUNT]]
    if len(result.reasons) > _MAX_REASON_COUNT:
        details.append("There are more reasons below.")
    return Banner(status, status, headline, details)
