"""The section on the parameters of the exact posterior."""

from functools import partial

import numpy as np

from ...analytic.formatting import format_rounded
from ...analytic.posterior import Estimate
from ..formatting import build_estimate_table, format_percent
from ..page import Panel, Section
from ..plots.distributions import get_prior, needs_smoothing, plot_posterior
from ..plots.envelope import draw_envelope
from ..plots.forest import (
    MAX_LABELLED_ROW_COUNT,
    compute_forest_height,
    draw_coefficients,
    draw_forest,
    get_bounds,
    get_centres,
)
from .context import ReportContext
from .fit import MAX_PANEL_COUNT
from .summary import list_main_parameters

_MAX_SCALE_COUNT = 10
_MAX_TABLE_LENGTH = 24


def build_parameter_section(context: ReportContext, excluded: str | None) -> Section:
    """Build the figures and the table of the parameters. `excluded` has a figure elsewhere."""
    exact, prob = context.exact, context.result.prob
    if context.regression:
        panels = [*_build_coefficient_panels(context), *_build_envelope_panels(context)]
        names = [] if exact.hyperparameters else _select_plotted_coefficients(context)
    else:
        panels, names = _build_variable_panels(context), list_main_parameters(context)
    names = dict.fromkeys([*names, *exact.hyperparameters[:_MAX_SCALE_COUNT]])
    if exact.hyperparameters:
        names |= dict.fromkeys(context.scales[:_MAX_SCALE_COUNT])
    panels += [build_posterior_panel(context, name) for name in names if name != excluded]

    estimates = _select_tabulated_estimates(context)
    table = build_estimate_table("The exact posterior", ["", "mean", "sd"], estimates, prob)
    text = f"The log evidence is {format_rounded(exact.log_evidence, 0.1)}."
    description = exact.model.describe()
    if any("flat" in line.lower() or "∝" in line for line in description):
        text += " It compares only models that have the same improper priors."
    if omitted_count := len(context.estimates) - len(estimates):
        text += f" The table omits {omitted_count:,} parameters, which exact.estimates() lists."
    return Section("Parameters", [text], panels, [table], "\n".join(description))


def build_posterior_panel(context: ReportContext, name: str, *, is_wide: bool = False) -> Panel:
    """Build the figure of the posterior of `name`, with its prior if that is proper."""
    exact, prob = context.exact, context.result.prob
    title = f"The posterior of {name}"
    caption = f"The shaded part holds {format_percent(prob)} of the posterior."
    if get_prior(exact, name) is not None:
        title = f"Prior and posterior of {name}"
        caption += " The flatter the prior looks beside it, the more the data determine it."
        if context.scales and name not in context.scales:
            caption += " The prior is drawn with each unknown scale at its estimate."
    if needs_smoothing(exact, name):
        caption += " The density is smoothed, because the integration is coarse."
    height = 2.9 if is_wide else 2.3
    return Panel(
        title, caption, lambda ax: plot_posterior(exact, name, prob=prob, ax=ax), is_wide, height
    )


def _build_coefficient_panels(context: ReportContext) -> list[Panel]:
    terms = [term for term in context.terms if term.kind in ("linear", "other")]
    estimates = [estimate for term in terms for estimate in context.get_estimates(term)]
    if len(estimates) < 2:
        return []
    caption = f"Each coefficient's mean and {format_percent(context.result.prob)} interval."
    if len(estimates) > MAX_LABELLED_ROW_COUNT:
        caption += f" Of {len(estimates):,}, these are the {MAX_LABELLED_ROW_COUNT} clearest of 0."
        ranks = np.argsort(-_compute_signal_to_noise(estimates))[:MAX_LABELLED_ROW_COUNT]
        estimates = [estimates[k] for k in np.sort(ranks)]
    draw, height = partial(draw_coefficients, estimates), compute_forest_height(len(estimates))
    return [Panel("Coefficients", caption, draw, is_wide=True, height=height)]


def _build_envelope_panels(context: ReportContext) -> list[Panel]:
    return [
        Panel(
            f"Coefficients of {context.describe_term(term)}",
            "The data determine the dots above the solid line. Where that line meets the prior's, "
            "the prior dominates.",
            partial(draw_envelope, term, context.get_estimates(term)),
            height=2.3,
        )
        for term in context.terms
        if term.kind == "fourier" and term.size > 2 and not context.has_stochastic_term
    ][:MAX_PANEL_COUNT]


def _build_variable_panels(context: ReportContext) -> list[Panel]:
    """Build a forest plot of each of the first few variables that are arrays."""
    layout, caption = (
        context.exact.variables,
        f"Means and {format_percent(context.result.prob)} intervals.",
    )
    return [
        Panel(
            f"Elements of {name}",
            caption,
            partial(
                draw_forest,
                context.result.estimates[layout.slices[name]],
                name,
                reference=None,
            ),
            height=compute_forest_height(variable.size),
        )
        for name, variable in layout.items()
        if variable.size > 1
    ][:MAX_PANEL_COUNT]


def _select_plotted_coefficients(context: ReportContext) -> list[str]:
    """Select the coefficient that is clearest of 0, and the one that its prior constrains most."""
    terms = [term for term in context.terms if term.kind not in ("groups", "stochastic")]
    estimates = [estimate for term in terms for estimate in context.get_estimates(term)]
    last = context.exact.parameters[-1]
    if not estimates:
        return [context.exact.parameters[0], last]
    lower, upper = get_bounds(estimates)
    width_ratios = (upper - lower) / np.concatenate([term.prior_sd for term in terms])
    clearest = estimates[_compute_signal_to_noise(estimates).argmax()].name
    return [clearest, estimates[width_ratios.argmax()].name if width_ratios.any() else last]


def _compute_signal_to_noise(estimates: list[Estimate]) -> np.ndarray:
    lower, upper = get_bounds(estimates)
    return np.abs(get_centres(estimates)) / np.where(upper > lower, upper - lower, 1)


def _select_tabulated_estimates(context: ReportContext) -> list[Estimate]:
    """Omit the latent values of groups and stochastic terms, or else the largest variables."""
    estimates = context.result.estimates
    is_shown = np.ones(len(estimates), dtype=bool)
    for term in context.terms:
        is_shown[term.span] = term.kind not in ("groups", "stochastic")
    if not context.regression and len(estimates) > _MAX_TABLE_LENGTH:
        layout = context.exact.variables
        for name in sorted(layout, key=lambda name: layout[name].size)[:0:-1]:
            if is_shown.sum() > _MAX_TABLE_LENGTH:
                is_shown[layout.slices[name]] = False
    return [estimates[k] for k in np.flatnonzero(is_shown)]
