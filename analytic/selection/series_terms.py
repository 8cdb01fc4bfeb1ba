"""The terms of the automatic model and their priors, from the spacing of x alone."""

import math
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from ..bases import (
    Basis,
    CalendarFourier,
    DampedSlope,
    Fourier,
    Polynomial,
    RandomWalk,
    SeasonalDrift,
    SmoothCurve,
)
from ..inputs.arrays import Array
from ..scale_priors import LogNormal
from ..spectra.frequency_range import compute_nyquist_frequency
from .term_evidence import TermFit

MAX_KNOT_COUNT = 256
_MAX_SLOPE_KNOT_COUNT = 24
_MAX_DRIFT_ORDER, _MAX_DRIFT_COLUMN_COUNT = 6, 72
_SMOOTH_PERIOD = 1.5  # in spans of x
_MAX_SMOOTH_ORDER = 256
_MIN_FINEST_STEP_COUNT = 128
_DAMPING = 10
_VAGUE = LogNormal(0, 3.5)


@dataclass(frozen=True)
class SeriesGrid:
    """The range of x, its number of distinct values, and the number of its smaller steps."""

    start: float
    end: float
    point_count: int
    step_count: int

    @staticmethod
    def from_points(points: Array) -> SeriesGrid:
        """Describe the sorted, distinct `points`."""
        step_count = round(2 * compute_nyquist_frequency(points) * float(np.ptp(points)))
        if step_count > 1.5 * len(
            points
        ):  # a fine step among coarse ones is resolved up to a point
            step_count = min(step_count, max(2 * len(points), _MIN_FINEST_STEP_COUNT))
        return SeriesGrid(float(points[0]), float(points[-1]), len(points), step_count)

    @property
    def span(self) -> float:
        """The length of the range."""
        return self.end - self.start

    @property
    def is_even(self) -> bool:
        """Whether x fills most of an even grid, as a time series does."""
        return self.step_count <= 1.5 * self.point_count

    @property
    def middle(self) -> float:
        """The middle of the range, without rounding noise."""
        return float(f"{self.start + self.span / 2:.15g}")

    def build_trend(self, knot_count: int = MAX_KNOT_COUNT) -> dict[str, Basis]:
        """Build a line, a level of up to `knot_count` intervals and a slope, with vague priors."""
        count = min(self.step_count, knot_count)
        slope_count = min(math.ceil(count / 2), _MAX_SLOPE_KNOT_COUNT)
        level_prior = LogNormal(math.log(min(self.point_count, 100)) / 2 - 0.7, 2)
        return {
            "line": Polynomial(1, LogNormal(0, 6), self.middle, float(f"{self.span / 2:.12g}")),
            "level": RandomWalk(self.start, self.end, count, level_prior),
            "slope": DampedSlope(self.start, self.end, slope_count, _VAGUE, _DAMPING),
        }

    def build_smooth_curve(self, cutoff: float) -> SmoothCurve:
        """Build a curve with the harmonics that `cutoff` leaves and that the steps resolve."""
        order = math.ceil(min(3 * cutoff, _SMOOTH_PERIOD * self.step_count / 2, _MAX_SMOOTH_ORDER))
        period, prior = float(f"{_SMOOTH_PERIOD * self.span:.12g}"), LogNormal(0, 2.5)
        return SmoothCurve(order, period, prior, 0, float(f"{cutoff:.3g}"), origin=self.middle)

    def build_season(self, cycle: Fourier, decay: float = 0.5) -> Fourier:
        """Give `cycle` a vague prior."""
        return replace(cycle, tau0=_VAGUE, decay=decay)

    def build_drift(self, cycle: Fourier) -> SeasonalDrift:
        """Build the drift of the first harmonics of `cycle`, with at most one knot per period."""
        order, period = min(cycle.order, _MAX_DRIFT_ORDER), cast(float, cycle.period)
        count = min(math.ceil(self.span / period), _MAX_DRIFT_COLUMN_COUNT // (2 * order))
        offset = cycle.offset if isinstance(cycle, CalendarFourier) else None
        prior = LogNormal(-1, 2)
        return SeasonalDrift(order, period, self.start, self.end, count, prior, offset=offset)

    def compute_typical_priors(self, fit: TermFit) -> dict[str, LogNormal]:
        """Return the priors that forecast short business and economic series best.

        They are relative to the one-step innovation, of level and noise together, in `fit`. The
        constants were tuned on a third of the M3 competition's series.
        """
        log_steps = math.log(self.point_count - 1) / 2  # of √steps
        # A few rows cannot tell a walk from noise, and taking it for noise is the costlier error.
        caution = min((10 / self.point_count) ** 2, 1.4)
        log_ratio = min(fit.log_scales["level"] - log_steps + caution, 1.5)
        unit = float(np.logaddexp(0, 2 * log_ratio)) / 2
        priors = compute_centred_priors(fit) | {
            "level": LogNormal(log_steps - 0.3 + caution, round(1.4 - 0.6 * caution, 2)),
            "slope": LogNormal(unit + log_steps - 0.5, 0.8),
            "line": LogNormal(unit + log_steps - 1.25 - 0.4 * fit.log_y, 0.6),
        }
        for role, basis in fit.terms.items():
            if isinstance(basis, SeasonalDrift):
                log_cycles = math.log(self.span / cast(float, basis.period)) / 2
                priors[role] = LogNormal(unit + log_cycles - 2.3, 0.8)
        return priors


def compute_centred_priors(fit: TermFit, shift: float = 0) -> dict[str, LogNormal]:
    """Return a prior about each log scale's mode, plus `shift`."""
    return {role: LogNormal(log_scale + shift, 1) for role, log_scale in fit.log_scales.items()}
