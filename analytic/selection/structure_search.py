"""The greedy search behind `choose_model`, in which each change must gain a margin of evidence."""

import math
from dataclasses import replace
from typing import cast

import numpy as np

from ..bases import Basis, CalendarFourier, Fourier
from ..inputs.observations import Rows
from ..noise import UnknownSigma
from ..scale_priors import LogNormal
from .cycle_candidates import MIN_RESIDUAL_ROW_COUNT, CycleCandidate, fit_cycles
from .series_terms import MAX_KNOT_COUNT, SeriesGrid, compute_centred_priors
from .term_evidence import TermEvidence, TermFit

EVIDENCE_ROW_COUNT = 2**12
_TREND_ROW_COUNT, _CELL_COUNT = 2**19, 2**10
_MIN_KNOT_COUNT, _COARSE_KNOT_COUNT, _SEARCH_KNOT_COUNT = 8, 24, 128
_MAX_FIT_COST = 2e10  # rows × knots²
_MAX_TYPICAL_POINT_COUNT = 1000
_MAX_SCALE_COUNT = 10
_MIN_SIGNAL_RATIO = 0.03  # of a coefficient's prior sd to its standard error
_MIN_CUTOFF = 5  # a smoother curve would correlate the two ends of the data

# The log evidence that each choice must gain: the negative of its log prior odds.
_LOG_Y_MARGIN = -3
_CYCLE_MARGINS = {"given": -math.inf, "calendar": -0.5, "search": 2}
_DRIFT_MARGINS = {"given": -2, "calendar": -2, "search": 2}
_QUADRATIC_MARGIN = 12
_CURVE_MARGIN, _EVEN_GRID_CURVE_MARGIN = 2, 10
_ATYPICAL_MARGIN = 5
_SHORT_SERIES_MARGIN = 300  # over the row count: a short series often looks smooth
_KNOT_MARGIN, _COARSE_MARGIN = 3, -1


class StructureSearch:
    """Chooses terms on `grid`. `sigma` is the noise of a row of the weight `mean_weight`."""

    def __init__(self, grid: SeriesGrid, sigma: float | UnknownSigma, mean_weight: float) -> None:
        self.grid, self.sigma, self.mean_weight = grid, sigma, mean_weight
        self.trend = grid.build_trend(_SEARCH_KNOT_COUNT)
        self.widest_trend = self.trend | {"line": replace(self.trend["line"], degree=2)}
        self.widest_curve = {"curve": grid.build_smooth_curve(math.inf)}
        self.coarse_level = grid.build_trend(_COARSE_KNOT_COUNT)["level"]

    def select_terms(
        self, rows: Rows, sample: Rows, cycles: list[CycleCandidate], log_y: bool | None
    ) -> tuple[list[Basis], bool]:
        """Return the terms, with each `tau0` in multiples of σ, and whether they model log y.

        The cycles are judged on `sample`. If that is a small part of `rows`, the trend is not.
        """
        grid, is_large = self.grid, len(rows) > 2 * len(sample)
        optional = self.widest_curve | {"coarse level": self.coarse_level}
        widest = self.widest_trend | ({} if is_large else optional)
        for k, cycle in enumerate(cycles):
            widest[f"cycle {k}"], widest[f"drift {k}"] = cycle.basis, grid.build_drift(cycle.basis)
        sample = replace(sample, weights=sample.precisions / self.mean_weight)
        evidence = TermEvidence(widest, sample, self.sigma, with_log=log_y is not False)
        fit = self._select_cycles(evidence, cycles, log_y)
        kept = {k: cycle for k, cycle in enumerate(cycles) if f"cycle {k}" in fit.terms}
        # A series with a season of the calendar is a time series, and not a smooth curve.
        is_seasonal = any(
            source == "calendar" or isinstance(basis, CalendarFourier)
            for basis, source, _ in kept.values()
        )
        is_curved = not is_seasonal and len(rows) >= MIN_RESIDUAL_ROW_COUNT
        if is_curved and not is_large:
            fit = _try_term(evidence, fit, "line", self.widest_trend["line"], _QUADRATIC_MARGIN)
            fit = self._select_curve(evidence, fit)
            fit = self._drop_unused_columns(evidence, fit, len(rows))
        terms, priors, is_exact = dict(fit.terms), self._select_priors(fit, rows), fit.is_saturated
        if is_large:
            subset = rows[:: len(rows) // _TREND_ROW_COUNT + 1]
            subset = replace(subset, y=np.log(subset.y)) if fit.log_y else subset
            periods, residuals = fit_cycles(subset, list(kept.values()))
            for k, period in zip(kept, periods, strict=True):
                for role in {f"cycle {k}", f"drift {k}"} & set(terms):
                    terms[role] = replace(terms[role], period=period)
            trend, trend_priors = self._select_binned_trend(replace(subset, y=residuals), is_curved)
            terms, priors = terms | trend, priors | trend_priors
        if terms["level"] == self.trend["level"]:
            terms |= self._select_knots(priors, len(rows))
        if is_exact:  # float64 cannot integrate over such scales, and σ is negligible
            return [replace(t, tau0=priors[role].median) for role, t in terms.items()], fit.log_y
        return [replace(t, tau0=priors[role]) for role, t in terms.items()], fit.log_y

    def _select_cycles(
        self, evidence: TermEvidence, cycles: list[CycleCandidate], log_y: bool | None
    ) -> TermFit:
        """Choose between y and log y, and then whether each cycle stays and whether it drifts."""
        grid = self.grid
        seasons = {f"cycle {k}": grid.build_season(cycle.basis) for k, cycle in enumerate(cycles)}
        fit = evidence.fit(self.trend | seasons, bool(log_y))
        if log_y is None:
            fit = _select_fit(fit, evidence.fit(fit.terms, True, fit), _LOG_Y_MARGIN)
        for k, (basis, source, _) in enumerate(cycles):
            role = f"cycle {k}"
            if basis.order > (1 if source == "search" else 6):
                for decay in (1.5, 3):
                    fit = _try_term(evidence, fit, role, grid.build_season(basis, decay), 0)
            others = {name: term for name, term in fit.terms.items() if name != role}
            fit = _select_fit(evidence.fit(others, fit.log_y, fit), fit, _CYCLE_MARGINS[source])
            can_drift = grid.span >= 2.5 * cast(float, basis.period)
            if role in fit.terms and can_drift and len(fit.terms) < _MAX_SCALE_COUNT - 2:
                is_short = grid.point_count <= _MAX_TYPICAL_POINT_COUNT
                margin = _DRIFT_MARGINS[source if is_short else "search"]
                fit = _try_term(evidence, fit, f"drift {k}", grid.build_drift(basis), margin)
        return fit

    def _select_curve(self, evidence: TermEvidence, fit: TermFit) -> TermFit:
        """Try smooth curves of every resolvable length."""
        margin = _CURVE_MARGIN
        if self.grid.is_even:
            margin = _EVEN_GRID_CURVE_MARGIN + _SHORT_SERIES_MARGIN / self.grid.point_count

        def fit_curve(cutoff: float, start: TermFit | None = None) -> TermFit:
            terms = {**fit.terms, "curve": self.grid.build_smooth_curve(cutoff)}
            return evidence.fit(terms, fit.log_y, start)

        octave_count = max(math.log2(self.widest_curve["curve"].order / _MIN_CUTOFF), 1)
        cutoffs = _MIN_CUTOFF * 2.0 ** np.arange(octave_count)
        best = max(map(fit_curve, cutoffs), key=lambda each: each.log_evidence)
        if best.log_evidence > fit.log_evidence + margin - 3:
            for ratio in (2**0.5, 2**0.25):
                cutoff = cast(Fourier, best.terms["curve"]).cutoff
                for neighbour in (cutoff * ratio, max(cutoff / ratio, _MIN_CUTOFF)):
                    best = _select_fit(best, fit_curve(neighbour, best), 0)
        if _select_fit(fit, best, margin) is best:
            # A curve could also gain by standing in for a random walk between the level's knots.
            walk = replace(self.widest_curve["curve"], decay=1)
            alternative = evidence.fit({**fit.terms, "curve": walk}, fit.log_y)
            return best if best.log_evidence > alternative.log_evidence + margin else fit
        return fit

    def _drop_unused_columns(self, evidence: TermEvidence, fit: TermFit, row_count: int) -> TermFit:
        """Trim a curve's harmonics, and the level's knots if the curve carries the fine detail."""
        if not isinstance(curve := fit.terms.get("curve"), Fourier):
            return fit
        min_sd = _MIN_SIGNAL_RATIO / math.sqrt(row_count / 2)
        at_mode = replace(curve, tau0=math.exp(fit.log_scales["curve"]))
        curve = replace(curve, order=at_mode.drop_negligible_columns(min_sd).order)
        terms = {"coarse level" if role == "level" else role: t for role, t in fit.terms.items()}
        terms |= {"coarse level": self.coarse_level, "curve": curve}
        coarse = evidence.fit(terms, fit.log_y, fit)
        coarse = replace(coarse, terms=dict(zip(fit.terms, terms.values(), strict=True)))
        return _select_fit(fit, coarse, _COARSE_MARGIN)

    def _select_binned_trend(
        self, rows: Rows, is_curved: bool
    ) -> tuple[dict[str, Basis], dict[str, LogNormal]]:
        """Choose the trend and its priors on the means of many `rows` in short cells of x."""
        x, weights = np.asarray(rows.x), rows.precisions / self.mean_weight
        index = np.rint((x - self.grid.start) * (_CELL_COUNT / self.grid.span)).astype(np.intp)
        totals = np.bincount(index, weights)
        x_means, y_means = (
            np.bincount(index, weights * v) / totals.clip(1e-300) for v in (x, rows.y)
        )
        cells = Rows(y_means, x_means, totals).drop_zero_weights()

        # Knots cost time in every later fit, so a trend of one interval is taken where it will do.
        # The cells have a noise of their own, as the rows within one may be correlated.
        plain = self.grid.build_trend(1)
        # One interval cannot tell the level from the line: its scale is at the limit of detection.
        plain["level"] = replace(plain["level"], tau0=LogNormal(-math.log(len(rows)) / 2, 1))
        fit = TermEvidence(plain, cells, UnknownSigma()).fit(plain, False)
        knotted = TermEvidence(self.trend, cells, UnknownSigma()).fit(self.trend, False)
        if is_curved and _select_fit(fit, knotted, _KNOT_MARGIN) is knotted:
            widest = plain | self.widest_curve
            fit = self._select_curve(TermEvidence(widest, cells, UnknownSigma()), fit)
        fit = _select_fit(fit, knotted, _KNOT_MARGIN)

        cell_variance = fit.mode.node.noise_variance
        squares = weights @ (rows.y - y_means[index]) ** 2 + len(cells) * cell_variance
        variance = self.sigma**2 if isinstance(self.sigma, float) else squares / len(rows)
        return dict(fit.terms), compute_centred_priors(fit, math.log(cell_variance / variance) / 2)

    def _select_priors(self, fit: TermFit, rows: Rows) -> dict[str, LogNormal]:
        """Take the priors of a typical short time series, unless the data contradict them."""
        grid = self.grid
        is_series = grid.is_even or rows.predictors.dates
        if is_series and len(rows) <= _MAX_TYPICAL_POINT_COUNT and not fit.is_saturated:
            typical = grid.compute_typical_priors(fit)
            margin = _ATYPICAL_MARGIN + _SHORT_SERIES_MARGIN / len(rows)
            if fit.replace_priors(typical).log_evidence > fit.log_evidence - margin:
                return typical
        return compute_centred_priors(fit)

    def _select_knots(self, priors: dict[str, LogNormal], row_count: int) -> dict[str, Basis]:
        """Give the level and the slope as many knots as the rows resolve and a fit can afford."""
        if self.grid.is_even and self.grid.step_count <= _SEARCH_KNOT_COUNT:
            return {}
        # Eigenfunction k has the signal-to-noise ratio τ√N/(πk), or 4.5τ√N/(πk)² for the slope.
        level, slope = (priors[role].median * math.sqrt(row_count) for role in ("level", "slope"))
        limit = min(MAX_KNOT_COUNT, math.sqrt(_MAX_FIT_COST / row_count))
        counts = {"level": 2 * level, "slope": 4 * math.sqrt(slope)}
        return {
            role: self.grid.build_trend(math.ceil(np.clip(count, _MIN_KNOT_COUNT, limit)))[role]
            for role, count in counts.items()
        }


def _select_fit(incumbent: TermFit, challenger: TermFit, margin: float) -> TermFit:
    return challenger if challenger.log_evidence > incumbent.log_evidence + margin else incumbent


def _try_term(
    evidence: TermEvidence, fit: TermFit, role: str, term: Basis, margin: float
) -> TermFit:
    return _select_fit(fit, evidence.fit({**fit.terms, role: term}, fit.log_y, fit), margin)
