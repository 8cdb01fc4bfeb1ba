"""The section that compares the draws, and the PyMC model's density, with the exact posterior."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ...analytic import Posterior
from ...analytic.formatting import TextTable, format_count, format_rounded
from ...analytic.inputs.arrays import Array
from ...validation import DensityVerdict, Verdict
from ...validation.fit_result import FitResult
from ..formatting import format_percent
from ..page import Panel, Section
from ..plots.distributions import draw_against_draws, get_marginal
from ..plots.moment_errors import (
    MAX_PARAMETER_COUNT,
    Moment,
    build_worst_parameter_table,
    compute_bar_length,
    draw_moment_errors,
)

if TYPE_CHECKING:
    import pandas as pd

_FORMS = ("compact", "textbook")
_MOMENT_TITLES: tuple[tuple[str, Moment], ...] = ("Means", "mean"), ("Sds", "sd")
# For each moment's table: the title, column and precision of the diagnostic beside it.
_DIAGNOSTICS = {"mean": ("ESS", "ess", 10), "sd": ("R-hat", "r_hat", 0.01)}


def get_sampler_attributes(draws: object) -> Mapping[str, object]:
    """Return the form, sampler and seed that `sample` records; empty for other draws."""
    attributes = getattr(draws, "attrs", {})
    return attributes if str(attributes.get("form")) in _FORMS else {}


def get_checked_posterior(verdict: Verdict) -> Posterior:
    """Return the posterior that the draws were checked against. Its scales may have been fixed."""
    assert isinstance(verdict.exact, Posterior)
    return verdict.exact


def get_weights(verdict: Verdict) -> Array | None:
    """Return the normalized importance weights, flattened, or None for unweighted draws."""
    return None if verdict.weights is None else verdict.weights.ravel()


def select_draws(verdict: Verdict, count: int, columns: list[int] | slice) -> Array:
    """Return up to `count` draws of the parameters at `columns`, resampled if they are weighted."""
    points, weights = verdict.points.reshape(-1, verdict.points.shape[-1]), get_weights(verdict)
    rng, count = np.random.default_rng(0), min(count, len(points))
    return points[:, columns][rng.choice(len(points), count, weights is not None, weights)]


def build_agreement_section(result: FitResult) -> Section | None:
    """Build the section on the checks, or None if none ran."""
    verdict, paragraphs = result.verdict, _describe_density_check(result.density)
    if verdict is None:
        return Section("The density check", paragraphs) if paragraphs else None
    paragraphs = [
        _describe_run(verdict, result.draws),
        *verdict.reasons,
        *verdict.notes,
        *paragraphs,
    ]

    exact, names = get_checked_posterior(verdict), verdict.worst_first
    panels = [
        Panel(
            f"Draws of {name}",
            "The histogram of the draws should fill the exact density.",
            partial(
                draw_against_draws,
                get_marginal(exact, name),
                verdict.points[..., exact.parameters.index(name)].ravel(),
                get_weights(verdict),
                name,
            ),
            height=2.5,
        )
        for name in [name for name in names if name not in exact.hyperparameters][:2]
    ]
    table, bar_length = build_worst_parameter_table(verdict), compute_bar_length(verdict)
    if np.isfinite(table["exact_sd"] * table["sd"]).any():
        caption = f"Bars span ±{bar_length:.1f} Monte Carlo errors, and should cross the blue line."
        if len(names) > MAX_PARAMETER_COUNT:
            caption += f" These are the worst {MAX_PARAMETER_COUNT} of {len(names):,} parameters."
        height = 1.1 + 0.2 * len(table)
        panels[:0] = [
            Panel(
                title,
                caption,
                partial(draw_moment_errors, table, bar_length, moment),
                height=height,
            )
            for title, moment in _MOMENT_TITLES
        ]
    tables = [_build_moment_table(table, "mean"), _build_moment_table(table, "sd")]
    has_moments = np.isfinite(table["mean"]).any()
    return Section("Exact against sampled", paragraphs, panels, tables if has_moments else [])


def _describe_run(verdict: Verdict, draws: object) -> str:
    attributes, sentences = get_sampler_attributes(draws), []
    if attributes:
        detail = f": {attributes['description']}" if "description" in attributes else ""
        sentences.append(f"NUTS ran on the {attributes['form']} form{detail}.")
    if "sampler" in attributes:
        sentences.append(f"The sampler was {attributes['sampler']}.")
    if get_weights(verdict) is not None:
        sentences.append("The draws have importance weights, which every figure here applies.")
    alpha = format_percent(verdict.alpha)
    sentences.append(f"A correct sampler fails this check in at most about {alpha} of runs.")
    if verdict.divergences is not None:
        sentences.append(f"The run had {format_count(verdict.divergences, 'divergence')}.")
    return " ".join(sentences)


def _describe_density_check(density: DensityVerdict | None) -> list[str]:
    if density is None:
        return []
    if density.status != "pass":
        return [
            f"The density check's result is “{density.status}”.",
            *density.reasons,
            *density.notes,
        ]
    return [
        "The density check passed: the PyMC model's log density is the exact one plus a constant, "
        f"{format_rounded(density.offset, 0.1)}. That is the log evidence, unless the model omits "
        "a constant factor.",
        *density.notes,
    ]


def _build_moment_table(table: pd.DataFrame, moment: Moment) -> TextTable:
    title, column, precision = _DIAGNOSTICS[moment]
    columns = [f"exact_{moment}", moment, f"{moment}_mcse", f"{moment}_z", column]
    rows = [
        [
            str(name),
            format_rounded(exact, 3 * mcse),
            format_rounded(sampled, 3 * mcse),
            format_rounded(z, 1),
            format_rounded(diagnostic, precision),
        ]
        for name, exact, sampled, mcse, z, diagnostic in table[columns].itertuples()
    ]
    header = ["", "exact", "sampled", "z", title]
    return TextTable(f"Each {moment}; z is in Monte Carlo errors", header, rows)
