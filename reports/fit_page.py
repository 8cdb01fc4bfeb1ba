"""The page of one fit, assembled from its `FitResult`."""

from typing import NamedTuple

from ..validation.fit_result import FitResult
from .page import Page, Panel, Section, build_page, build_reproduction_section
from .sections.agreement import build_agreement_section, get_sampler_attributes
from .sections.banner import build_verdict_banner
from .sections.context import ReportContext
from .sections.fit import (
    build_component_section,
    build_effect_section,
    build_fit_panel,
    build_goodness_of_fit_section,
)
from .sections.forecast import build_forecast_section
from .sections.groups import build_group_section
from .sections.posterior import build_parameter_section, build_posterior_panel
from .sections.scales import build_scale_section
from .sections.summary import (
    describe_model,
    describe_results,
    get_default_title,
    list_main_parameters,
)


class Prerendered(NamedTuple):
    """The slow parts of a page: the first figure, the exact sections and ArviZ's diagnostics."""

    lead: Panel
    sections: list[Section]
    diagnostics: Section | None = None


def prerender(result: FitResult, earlier: Prerendered | None = None) -> Prerendered:
    """Draw the slow figures that `result` allows so far, so that this can overlap with its checks.

    Parameters
    ----------
    result : FitResult
    earlier : Prerendered, optional
        The result of an earlier call for the same fit, which is not drawn again.

    Returns
    -------
    Prerendered
        For `render_fit_result`, once the checks have been added to `result`.
    """
    context = ReportContext(result)
    lead, sections, diagnostics = earlier or _build_exact_sections(context)
    if diagnostics is None and result.verdict is not None:
        from .sections.sampler import build_diagnostics_section  # imports ArviZ, which is slow

        diagnostics = build_diagnostics_section(context, result.verdict)
    rendered = [section.render() for section in sections]
    return Prerendered(lead.render(), rendered, diagnostics and diagnostics.render())


def render_fit_result(
    result: FitResult,
    *,
    title: str | None = None,
    command: str | None = None,
    seed: int | None = None,
    prerendered: Prerendered | None = None,
) -> Page:
    """Render the page of a `FitResult`.

    Parameters
    ----------
    result : FitResult
    title, command, seed
        As for `report`.
    prerendered : Prerendered, optional
        The result of `prerender` for the same fit.

    Returns
    -------
    Page
    """
    context, verdict = ReportContext(result), result.verdict
    lead, exact_sections, diagnostics = prerender(result, prerendered)
    sections = [*exact_sections, build_agreement_section(result)]
    attributes, libraries = get_sampler_attributes(result.draws), []
    if verdict is not None:
        scale_section, missed_funnel = build_scale_section(verdict)
        sections += [scale_section, diagnostics]
        if missed_funnel:
            sections.insert(0, Section("The exact fit", panels=[lead]))
            lead = missed_funnel
        libraries = ["arviz", *(["pymc", "nutpie"] if attributes else [])]

    arguments = ", draws=draws" * (verdict is not None)
    code = command or f"model = {result.model!r}\nreport(model, *data{arguments})"
    recorded_seed = attributes.get("seed") if seed is None else seed
    return build_page(
        title or get_default_title(context),
        [*filter(None, sections), build_reproduction_section(code, recorded_seed, libraries)],
        banner=build_verdict_banner(result),
        summaries={
            "What was fitted": describe_model(context),
            "What was found": describe_results(context),
            "Notes": result.notes,
        },
        warnings=result.warnings,
        lead=lead,
    )


def _build_exact_sections(context: ReportContext) -> Prerendered:
    sections, lead_parameter = [build_forecast_section(context)], None
    if regression := context.regression:
        lead = build_fit_panel(context, regression)
        builders = build_component_section, build_effect_section, build_group_section
        sections += [build(context, regression) for build in builders]
    else:
        lead_parameter = list_main_parameters(context)[0]
        lead = build_posterior_panel(context, lead_parameter, is_wide=True)
    sections += [
        build_goodness_of_fit_section(context),
        build_parameter_section(context, lead_parameter),
    ]
    return Prerendered(lead, [*filter(None, sections)])
