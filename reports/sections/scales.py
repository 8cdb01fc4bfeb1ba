"""Exact against sampled for each hyperparameter, and the funnel that a sampler may have missed."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ...analytic import Posterior
from ...analytic.formatting import format_rounded
from ...analytic.inputs.arrays import Array
from ...analytic.protocols import Marginal
from ...validation import Verdict
from ..page import Panel, Section
from ..plots.distributions import draw_against_draws, get_marginal
from ..plots.scales import draw_funnel, draw_log_scale
from .agreement import get_checked_posterior, select_draws

_MAX_HISTOGRAM_DRAW_COUNT = 100_000
_SCATTER_POINT_COUNT = 1500
_MAX_EXACT_DRAW_SIZE = 3_000_000  # draws × parameters
_MIN_FUNNEL_RATIO = 8  # between a scale's 99% and 1% quantiles
_MIN_MISSED_PROBABILITY = 0.01
_MIN_MISSED_DRAW_COUNT = 20  # that the missed range should have had


@dataclass(frozen=True)
class _Hyperparameter:
    name: str
    index: int
    marginal: Marginal
    draws: Array  # finite, and resampled if they are weighted

    @property
    def is_scale(self) -> bool:
        """Whether the exact posterior and the draws are positive, and vary by a factor of 2."""
        lowest, high = self.marginal.ppf([1e-6, 0.999])
        return bool(0 < 2 * lowest < high and len(self.draws) and self.draws.min() > 0)

    @property
    def missed_probability(self) -> float:
        """The exact probability below the smallest draw, or 0 if that is within sampling error."""
        probability = float(self.marginal.cdf(self.draws.min()))
        threshold = max(_MIN_MISSED_PROBABILITY, _MIN_MISSED_DRAW_COUNT / len(self.draws))
        return probability if probability >= threshold else 0.0


def build_scale_section(verdict: Verdict) -> tuple[Section | None, Panel | None]:
    """Build the section on the hyperparameters.

    Returns
    -------
    section : Section or None
        None if the posterior has no hyperparameters.
    missed_funnel : Panel or None
        For the first screen, if the draws did not pass and missed the small values of a scale.
    """
    exact = get_checked_posterior(verdict)
    indices = [exact.parameters.index(name) for name in exact.hyperparameters]
    columns = select_draws(verdict, _MAX_HISTOGRAM_DRAW_COUNT, indices).T if indices else []
    hyperparameters = [
        _Hyperparameter(name, index, get_marginal(exact, name), draws[np.isfinite(draws)])
        for name, index, draws in zip(exact.hyperparameters, indices, columns, strict=True)
    ]
    if not hyperparameters:
        return None, None
    panels = list(map(_build_histogram_panel, hyperparameters))
    text = "These were integrated numerically. A sampler often fails at a scale's small values."
    funnel, is_missed = _build_funnel_panel(verdict, hyperparameters)
    if funnel and not is_missed:
        panels.append(funnel)
    return Section("Scales and hyperparameters", [text], panels), funnel if is_missed else None


def _build_histogram_panel(parameter: _Hyperparameter) -> Panel:
    name, caption = parameter.name, "The histogram of the draws should fill the exact density."
    if parameter.is_scale:
        draw = partial(draw_log_scale, parameter.marginal, parameter.draws, name)
        caption = f"On a log axis. {caption}"
    else:
        draw = partial(draw_against_draws, parameter.marginal, parameter.draws, None, name)
    return Panel(f"Draws of {name}", caption, draw, height=2.3)


def _build_funnel_panel(
    verdict: Verdict, hyperparameters: list[_Hyperparameter]
) -> tuple[Panel | None, bool]:
    """Build the scatter plot of the scale that was explored least, and say if it was missed."""
    exact = get_checked_posterior(verdict)
    scales = [parameter for parameter in hyperparameters if parameter.is_scale]
    if not scales or len(exact.parameters) == 1:
        return None, False

    def compute_ratio(scale: _Hyperparameter) -> float:
        low, high = scale.marginal.ppf([0.01, 0.99])
        return high / low

    scale = max(scales, key=lambda scale: (scale.missed_probability, compute_ratio(scale)))
    is_missed = verdict.status != "pass" and scale.missed_probability > 0
    if not is_missed and compute_ratio(scale) < _MIN_FUNNEL_RATIO:
        return None, False

    count = int(np.clip(_MAX_EXACT_DRAW_SIZE // len(exact.parameters), 100, _SCATTER_POINT_COUNT))
    exact_points = exact.join(exact.draw(count, seed=0))[0]
    indices = _find_dependent_parameters(exact, exact_points, scale.index)
    name, smallest = " − ".join(exact.parameters[k] for k in indices), float(scale.draws.min())
    title = f"{name} against {scale.name}"
    caption = "The draws should cover the same region as the independent exact draws."
    if is_missed:
        title = f"The sampler missed the funnel of {scale.name}"
        caption = (
            f"No draw has {scale.name} below {format_rounded(smallest)}, where the exact posterior "
            f"has {scale.missed_probability:.1%} of its probability. The spread of {name} changes "
            f"with {scale.name}, so no one step size suits the whole posterior."
        )
    columns, signs = [*indices, scale.index], [1, -1][: len(indices)]
    points = (
        np.column_stack([values[:, :-1] @ signs, values[:, -1]])
        for values in (exact_points[:, columns], select_draws(verdict, count, columns))
    )
    draw = partial(draw_funnel, *points, (name, scale.name), smallest if is_missed else None)
    return Panel(
        title, caption, draw, is_wide=is_missed, height=3.3 if is_missed else 2.3
    ), is_missed


def _find_dependent_parameters(exact: Posterior, points: Array, scale_index: int) -> list[int]:
    """Find the parameter whose spread grows most from the scale's lowest fifth to its highest.

    If it collapses onto a parameter of another variable, as a centred group effect does onto the
    population mean, that one's index follows: their difference shows the neck.
    """
    low, *_, high = np.array_split(points[np.argsort(points[:, scale_index])], 5)
    low_sd = low.std(axis=0)
    ratios = high.std(axis=0) / np.where(low_sd > 0, low_sd, np.inf)
    ratios[scale_index] = -1
    index = int(ratios.argmax())
    difference_sd = (low - low[:, [index]]).std(axis=0)
    difference_sd[scale_index] = np.inf
    for span in exact.variables.slices.values():
        if span.start <= index < span.stop:
            difference_sd[span] = np.inf
    centre = int(difference_sd.argmin())
    return [index, centre] if difference_sd[centre] < low_sd[index] / 2 else [index]
