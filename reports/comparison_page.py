"""The page of a comparison between groups."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from ..analytic import InputError
from ..analytic.formatting import TextTable, format_count
from ..analytic.group_comparison import GroupComparison, GroupDifference, GroupEstimate
from ..analytic.posterior import Estimate
from ..analytic.protocols import SupportsDescription
from ..validation.fit_result import FitResult, find_worst_status
from .formatting import build_estimate_table, format_estimate, format_percent, format_probability
from .page import Banner, Page, Panel, Section, build_page, build_reproduction_section
from .plots.axes import add_legend, escape_label, set_axis_labels, set_row_labels
from .plots.distributions import compute_plot_range, configure_density_axes, get_marginal
from .plots.forest import MAX_LABELLED_ROW_COUNT, compute_forest_height, draw_forest
from .plots.style import BLUE, GREEN, GREY, ORANGE, PURPLE
from .sections.banner import NOT_CHECKED_BANNER, build_verdict_banner

_COLORS = BLUE, ORANGE, GREEN, PURPLE, GREY
_MAX_SENTENCE_COUNT = 3


def comparison_report(
    comparison: GroupComparison,
    results: Mapping[str, FitResult] | None = None,
    *,
    differences: Sequence[GroupDifference] | None = None,
    by_label: str = "group",
    y_label: str = "y",
    title: str | None = None,
    command: str | None = None,
    seed: int | None = None,
    prob: float = 0.95,
    notes: Sequence[str] = (),
) -> Page:
    """Render one HTML page on groups: their posteriors, differences and probability of being best.

    Parameters
    ----------
    comparison : GroupComparison
        The result of `compare_groups`.
    results : mapping of str to FitResult, optional
        The warnings and checks of some or all groups, by name.
    differences : sequence of GroupDifference, optional
        `comparison.differences(prob)`, if it is at hand.
    by_label : str, default "group"
        The name of the grouping column.
    y_label, title, command, seed, prob, notes
        As for `report`.

    Returns
    -------
    Page

    Raises
    ------
    InputError
        If `comparison` is not a `GroupComparison`, or `prob` is not a probability.
    """
    if not isinstance(comparison, GroupComparison):
        raise InputError(
            f"comparison must be what compare_groups returns, got {type(comparison).__name__}"
        )
    results, groups = results or {}, comparison.estimates(prob)
    differences = comparison.differences(prob) if differences is None else differences
    parameter, reference = comparison.parameter, comparison.names[0]
    exact, row_count = comparison.posteriors[reference], sum(group.n for group in groups)
    estimand = (
        exact.describe_estimand(y_label) if isinstance(exact, SupportsDescription) else parameter
    )
    fitted = [
        f"The {estimand} in each of {len(groups):,} levels of {by_label}, computed exactly from "
        f"{format_count(row_count, 'observation')} in all.",
        f"The model of each group is {'; '.join(exact.model.describe())}.",
    ]
    warnings = [
        f"In {name}: {text}" for name, result in results.items() for text in result.warnings
    ]
    sections = [
        _build_group_section(groups, parameter, by_label, prob),
        _build_difference_section(differences, parameter, reference, prob),
        *_build_check_sections(results, by_label),
        build_reproduction_section(command or "comparison_report(comparison)", seed),
    ]
    return build_page(
        title or f"{y_label} by {by_label}",
        sections,
        banner=_build_banner(results, len(groups)),
        summaries={
            "What was fitted": [*fitted, *([notes] if isinstance(notes, str) else notes)],
            "What was found": _describe_results(groups, differences, parameter, prob),
        },
        warnings=_truncate_messages(warnings),
        lead=_build_lead_panel(comparison, groups, prob),
    )


def _describe_results(
    groups: list[GroupEstimate], differences: Sequence[GroupDifference], parameter: str, prob: float
) -> list[str]:
    best = max(groups, key=lambda group: group.probability_best)
    clearest = sorted(differences, key=lambda row: -abs(row.probability_positive - 0.5))
    return [
        f"{best.name} has the largest {parameter} with probability "
        f"{format_probability(best.probability_best)}. Its {parameter} is {_format_row(best)}.",
        *(
            f"{row.name} minus {groups[0].name} is {_format_row(row)}, which is positive with "
            f"probability {format_probability(row.probability_positive)}."
            for row in clearest[:_MAX_SENTENCE_COUNT]
        ),
        f"Intervals hold {format_percent(prob)} of the probability.",
    ]


def _format_row(row: GroupEstimate | GroupDifference) -> str:
    centre = row.mean if np.isfinite(row.mean) else (row.lower + row.upper) / 2
    return format_estimate(centre, row.lower, row.upper)


def _to_estimates(rows: Sequence[GroupEstimate | GroupDifference]) -> list[Estimate]:
    return [Estimate(row.name, row.mean, row.sd, row.lower, row.upper) for row in rows]


def _build_banner(results: Mapping[str, FitResult], group_count: int) -> Banner:
    checked = {name: result for name, result in results.items() if result.status}
    if not (status := find_worst_status(result.status for result in checked.values())):
        return NOT_CHECKED_BANNER
    name = next(name for name, result in checked.items() if result.status == status)
    banner = build_verdict_banner(checked[name])
    scope = f"{len(checked):,} of the {group_count:,} groups were checked. In {name}:"
    return replace(banner, details=[f"{scope} {banner.details[0]}", *banner.details[1:]])


def _truncate_messages(messages: list[str]) -> list[str]:
    omitted_count = len(messages) - _MAX_SENTENCE_COUNT
    return messages[:_MAX_SENTENCE_COUNT] + [f"And {omitted_count:,} more."] * (omitted_count > 0)


def _build_lead_panel(
    comparison: GroupComparison, groups: list[GroupEstimate], prob: float
) -> Panel:
    title = f"The posterior of {comparison.parameter} in each group"
    if len(groups) <= len(_COLORS):
        caption = "The less two densities overlap, the clearer their difference."
        return Panel(title, caption, partial(_draw_densities, comparison), is_wide=True)
    draw = partial(draw_forest, _to_estimates(groups), comparison.parameter, reference=None)
    caption = f"Each group's mean and {format_percent(prob)} interval."
    return Panel(title, caption, draw, is_wide=True, height=compute_forest_height(len(groups)))


def _draw_densities(comparison: GroupComparison, ax: Axes) -> None:
    lines = []
    for exact, color in zip(comparison.posteriors.values(), cycle(_COLORS)):
        marginal = get_marginal(exact, comparison.parameter)
        grid = np.linspace(*compute_plot_range(marginal), 402)[1:-1]
        lines += ax.plot(grid, density := marginal.pdf(grid), color=color, label="group")
        ax.fill_between(grid, density, color=color, alpha=0.16, lw=0)
    configure_density_axes(ax, comparison.parameter)
    add_legend(ax, 3, handles=lines, labels=[escape_label(name, 14) for name in comparison.names])


def _build_group_section(
    groups: list[GroupEstimate], parameter: str, by_label: str, prob: float
) -> Section:
    ranked = sorted(groups, key=lambda group: -group.probability_best)[:MAX_LABELLED_ROW_COUNT]

    def draw_probabilities(ax: Axes) -> None:
        ax.barh(np.arange(len(ranked)), [group.probability_best for group in ranked], color=BLUE)
        set_row_labels(ax, [group.name for group in ranked])
        ax.set_xlim(0, 1)
        set_axis_labels(ax, "probability")

    caption = f"Best means the largest {parameter}. The probabilities of all groups add up to 1."
    height = compute_forest_height(len(ranked))
    shown = groups if len(groups) == len(ranked) else ranked
    table = build_estimate_table(
        f"{parameter} in each group" if shown is groups else f"{parameter} in the likeliest best",
        [by_label, "mean", "sd"],
        _to_estimates(shown),
        prob,
        {
            "rows": [f"{group.n:,}" for group in shown],
            "P(best)": [format_probability(group.probability_best) for group in shown],
        },
    )
    panel = Panel("Probability of being best", caption, draw_probabilities, height=height)
    return Section("Groups", panels=[panel], tables=[table])


def _build_difference_section(
    differences: Sequence[GroupDifference], parameter: str, reference: str, prob: float
) -> Section:
    estimates, title = _to_estimates(differences), f"Each group minus {reference}"
    probabilities = {
        "P(> 0)": [format_probability(row.probability_positive) for row in differences]
    }
    panel = Panel(
        title,
        f"Each difference's mean and {format_percent(prob)} interval.",
        partial(draw_forest, estimates, f"difference in {parameter}"),
        height=compute_forest_height(len(estimates)),
    )
    table = build_estimate_table(title, ["", "mean", "sd"], estimates, prob, probabilities)
    return Section("Differences", panels=[panel], tables=[table])


def _build_check_sections(results: Mapping[str, FitResult], by_label: str) -> list[Section]:
    rows = [
        [
            name,
            *("–" if check is None else check.status for check in (result.density, result.verdict)),
        ]
        for name, result in results.items()
        if result.status
    ]
    reasons = [f"In {name}: {text}" for name, result in results.items() for text in result.reasons]
    table = TextTable("Each group's PyMC twin", [by_label, "density check", "draws"], rows)
    return [Section("Checks", _truncate_messages(reasons), tables=[table.truncate()])] * bool(rows)
