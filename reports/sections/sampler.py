"""The section of sampler diagnostics."""

from functools import partial

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ...analytic.inputs.arrays import Array
from ...validation import Verdict
from ...validation.goodness_of_fit.posterior_predictive import simulate_replicates
from ..page import Panel, Section
from ..plots.axes import set_axis_labels
from ..plots.sampler_diagnostics import (
    MAX_ABSOLUTE_DRAW,
    MIN_CHAIN_LENGTH,
    build_chain_panels,
    build_predictive_panel,
)
from ..plots.style import GREY, ORANGE
from .agreement import get_checked_posterior, get_weights, select_draws
from .context import ReportContext

_MAX_TRACE_COUNT = 2
_MAX_PREDICTIVE_ROW_COUNT, _PREDICTIVE_DRAW_COUNT = 2000, 300


def build_diagnostics_section(context: ReportContext, verdict: Verdict) -> Section:
    """Build ArviZ's figures of the worst parameters, or for weighted draws, of the weights."""
    if (weights := get_weights(verdict)) is not None:
        text = "Weighted draws are not chains, so there are no traces, ranks or energies."
        caption = (
            "Equal weights follow the dashed line. A curve that rises at once means that a few "
            "draws dominate."
        )
        panels = [Panel("Importance weights", caption, partial(_draw_weights, weights), height=2.6)]
    else:
        names = verdict.worst_first[:_MAX_TRACE_COUNT]
        points = verdict.points[..., [verdict.exact.parameters.index(name) for name in names]]
        stats = _get_sample_stats(context.result.draws, points.shape[:2])
        panels = build_chain_panels(points, names, stats)
        text = "These are ArviZ's figures, worst parameters first."
        if not {panel.title for panel in panels} >= {"Rank", "Effective sample size"}:
            text += (
                f" Ranks and ESS need chains of at least {MIN_CHAIN_LENGTH} finite draws that "
                "vary, and ranks need several chains."
            )
        if stats is None or "energy" not in stats:
            text += " The draws have no energies to show."
    panels += _build_predictive_panels(context, verdict)
    return Section("Sampler diagnostics", [text], panels)


def _draw_weights(weights: Array, ax: Axes) -> None:
    cumulative = np.append(0, np.cumsum(np.sort(weights)[::-1]))
    ranks = np.unique(np.geomspace(1, len(cumulative), 300).round().astype(int)) - 1
    ax.plot([0, 1], [0, 1], "--", color=GREY, lw=1)
    ax.plot(ranks / len(weights), cumulative[ranks], color=ORANGE)
    set_axis_labels(ax, "fraction of the draws, heaviest first", "fraction of the weight")


def _get_sample_stats(draws: object, shape: tuple[int, ...]) -> xr.Dataset | None:
    """Return the energies and divergences of `draws`, if there is one of each per draw."""
    if not isinstance(draws, xr.DataTree) or "sample_stats" not in draws:
        return None
    stats, dims = draws["sample_stats"], ("chain", "draw")
    variables = {
        name: (dims, stats[name].to_numpy().astype(dtype))
        for name, dtype in (("energy", float), ("diverging", bool))
        if name in stats and stats[name].shape == shape
    }
    coords = dict(zip(dims, map(np.arange, shape), strict=True))
    return xr.Dataset(variables, coords) if variables else None


def _build_predictive_panels(context: ReportContext, verdict: Verdict) -> list[Panel]:
    rows = context.rows
    if len(rows) < 2:
        return []
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:_MAX_PREDICTIVE_ROW_COUNT]]
    points = select_draws(verdict, _PREDICTIVE_DRAW_COUNT, slice(None))
    points = points[(np.abs(points) < MAX_ABSOLUTE_DRAW).all(axis=1)]
    with np.errstate(all="ignore"):
        replicates = simulate_replicates(get_checked_posterior(verdict), rows, points)
    replicates = replicates[np.isfinite(replicates).all(axis=1)]
    if len(replicates) < 2 or not np.ptp(replicates.mean(axis=1)):  # as when every count is zero
        return []
    return [build_predictive_panel(rows.y, replicates, context.result.y_label)]
