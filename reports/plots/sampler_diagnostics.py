"""ArviZ's own diagnostic plots, drawn on our axes so that pyplot opens no figure."""

import math
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import arviz as az
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ...analytic.inputs.arrays import Array
from ..page import Panel
from .axes import add_legend, escape_label
from .style import ORANGE

MAX_ABSOLUTE_DRAW = 1e100  # a larger one counts as infinite: its square may overflow
MIN_CHAIN_LENGTH = 40  # per chain, for anything but a trace
_MAX_CHAIN_COUNT, _MAX_CHAIN_LENGTH = 6, 5000
_MAX_RANKED_CHAIN_LENGTH = 250
_SAMPLE_DIMS = ("chain", "draw")
_BY_CHAIN = {"color": ["chain"], "overlay": ["chain"]}


def build_chain_panels(
    points: Array, names: Sequence[str], stats: xr.Dataset | None
) -> list[Panel]:
    """Build the diagnostics that `points`, of shape (chain, draw, name), are valid input for."""
    is_truncated = points.shape[0] > _MAX_CHAIN_COUNT or points.shape[1] > _MAX_CHAIN_LENGTH
    points = points[:_MAX_CHAIN_COUNT, :_MAX_CHAIN_LENGTH]
    points = np.where(np.abs(points) < MAX_ABSOLUTE_DRAW, points, np.nan)
    chain_count, length, _ = points.shape
    if stats is not None:
        stats = stats.isel(chain=slice(chain_count), draw=slice(length))
    by_name = dict(zip(names, np.moveaxis(points, -1, 0), strict=True))
    # ArviZ's ESS is unreliable at tiny scales, and no rank changes by standardising.
    standardized = {
        name: (values - values.mean()) / values.std()
        for name, values in by_name.items()
        if length >= MIN_CHAIN_LENGTH and (np.ptp(values, axis=1) > 0).all()
    }

    def build_panel(
        title: str, caption: str, plot: Callable[..., None], values: dict[str, Array]
    ) -> Panel:
        if is_truncated:
            caption += f" Shown: the first {length:,} draws of {chain_count} chains."
        draw = partial(plot, values, stats)
        return Panel(title, caption, draw, height=max(2.6, 1.3 * len(values)), rows=len(values))

    caption = "Each colour is a chain. They should overlap like noise, with no drift or flat part."
    panels = [build_panel("Trace", caption, _draw_trace, by_name)]
    if standardized and chain_count > 1:
        caption = "Chains that agree stay near zero. Marked points deviate significantly."
        panels.append(build_panel("Rank", caption, _draw_rank, standardized))
    if standardized:
        caption = "How many independent draws each quantile is worth. Aim above the line at 400."
        panels.append(build_panel("Effective sample size", caption, _draw_ess, standardized))
    if stats is not None and "energy" in stats and length >= MIN_CHAIN_LENGTH:
        energy = stats["energy"].to_numpy()
        if np.isfinite(energy).all() and (np.ptp(energy, axis=1) > 0).all():
            caption = "The two should be about as wide. If not, NUTS is slow to reach the tails."
            panels.append(Panel("Energy", caption, partial(_draw_energy, stats), height=2.6))
    return panels


def build_predictive_panel(y: Array, replicates: np.ndarray, y_label: str) -> Panel:
    """Build the posterior predictive figure. `replicates` has shape (data sets, len(y))."""
    if np.isin(replicates, (0, 1)).all():
        caption = (
            "The dot is the proportion of ones in the data. It should lie among the simulated ones."
        )
        visuals: Any = {"title": False, "dist": {"color": ORANGE}}
        plot = partial(az.plot_ppc_tstat, t_stat="mean", kind="hist", visuals=visuals)
        y_label, aes = f"mean of {y_label}", {}
    else:
        replicates = replicates[:20]
        is_smooth = replicates.dtype.kind == "f" and len(np.unique(y)) > 100
        kind, shape = ("kde", "density") if is_smooth else ("ecdf", "cumulative distribution")
        caption = f"The dark line is the data's {shape}. It should look like the simulated ones."
        visuals = {"title": False, "predictive_dist": {"color": ORANGE, "width": 0.8}}
        plot = partial(az.plot_ppc_dist, kind=kind, num_samples=len(replicates), visuals=visuals)
        aes = {"overlay_ppc": ["sample"]}
    draw = partial(_draw_predictive, plot, y, replicates, y_label, aes)
    return Panel("Posterior predictive", caption, draw, height=2.6)


def _build_collection(
    data: xr.Dataset, axes: Sequence[Axes], **aes: list[str]
) -> az.PlotCollection:
    """Wrap `axes` for ArviZ: one axes, or one per parameter if `data` has that dimension."""
    plots = np.array(axes, dtype=object)
    viz = xr.Dataset({"figure": np.array(axes[0].figure, dtype=object)})
    if "parameter" in data.dims:
        viz["plot"] = xr.DataArray(plots, {"parameter": data["parameter"]})
    else:
        viz["plot"] = (), plots.squeeze()
    return az.PlotCollection(data, xr.DataTree(viz), aes=aes, backend="matplotlib")


def _plot_per_parameter(
    plot: Callable[..., object],
    values: dict[str, Array],
    stats: xr.Dataset | None,
    axes: Sequence[Axes],
    aes: dict[str, list[str]],
    **options: object,
) -> None:
    points, dims = np.stack(list(values.values()), axis=-1), (*_SAMPLE_DIMS, "parameter")
    coords = dict(zip(dims, map(np.arange, points.shape), strict=True))
    posterior = xr.Dataset({"value": (dims, points)}, coords)
    groups = {"posterior": posterior}
    if stats is not None:
        groups["sample_stats"] = stats
    collection = _build_collection(posterior, axes, **aes)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "At least one parameter has an ESS")  # the page shows it
        plot(
            xr.DataTree.from_dict(groups),
            plot_collection=collection,
            sample_dims=_SAMPLE_DIMS,
            **options,
        )
    for ax, name in zip(axes, values, strict=True):
        ax.set_title(escape_label(name), pad=7)
        ax.locator_params(axis="y", nbins=3)
        ax.label_outer()


def _draw_trace(values: dict[str, Array], stats: xr.Dataset | None, *axes: Axes) -> None:
    visuals = {"trace": {"width": 0.4, "alpha": 0.7}, "title": False}
    _plot_per_parameter(az.plot_trace, values, stats, axes, _BY_CHAIN, visuals=visuals)


def _draw_rank(values: dict[str, Array], stats: xr.Dataset | None, *axes: Axes) -> None:
    visuals = {"ecdf_lines": {"width": 1}, "title": False}
    # The time of ArviZ's uniformity test grows with the square of the chain length.
    step = math.ceil(next(iter(values.values())).shape[1] / _MAX_RANKED_CHAIN_LENGTH)
    thinned = {name: chains[:, ::step] for name, chains in values.items()}
    _plot_per_parameter(az.plot_rank, thinned, None, axes, _BY_CHAIN, visuals=visuals)


def _draw_ess(values: dict[str, Array], stats: xr.Dataset | None, *axes: Axes) -> None:
    visuals = {"ess": {"color": ORANGE, "size": 22}, "title": False}
    _plot_per_parameter(
        az.plot_ess, values, stats, axes, {}, visuals=visuals, kind="quantile", n_points=9
    )
    for ax in axes:
        ax.set_ylim(0, 1.1 * ax.get_ylim()[1])


def _draw_energy(stats: xr.Dataset, ax: Axes) -> None:
    kinds = ["marginal", "transition"]
    layout = xr.Dataset({"Energy": ("energy", [0, 0])}, {"energy": kinds})
    az.plot_energy(
        xr.DataTree.from_dict({"sample_stats": stats}),
        plot_collection=_build_collection(layout, [ax], color=["energy"]),
        sample_dims=_SAMPLE_DIMS,
        backend="matplotlib",
        kind="kde",
        show_bfmi=False,
        visuals={"legend": False, "title": False},
    )
    ax.set_xlabel("energy")
    add_legend(ax, handles=list(ax.collections), labels=kinds)


def _draw_predictive(
    plot: Callable[..., object],
    y: Array,
    replicates: np.ndarray,
    label: str,
    aes: dict[str, list[str]],
    ax: Axes,
) -> None:
    predicted = xr.Dataset(
        {"y": (("draw", "row"), replicates)}, {"draw": np.arange(len(replicates))}
    )
    predicted = predicted.expand_dims(chain=[0])
    groups = {"posterior_predictive": predicted, "observed_data": xr.Dataset({"y": ("row", y)})}
    layout = predicted.stack(sample=_SAMPLE_DIMS)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Variables y in .* look (binary|discrete)")
        plot(
            xr.DataTree.from_dict(groups),
            plot_collection=_build_collection(layout, [ax], **aes),
            sample_dims=_SAMPLE_DIMS,
        )
    ax.set_xlabel(escape_label(label))
