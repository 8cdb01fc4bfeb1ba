"""Finding the period of noisy, unevenly spaced, weighted data.

Remove a trend, scan every frequency, fit the best candidate exactly, test it against a stochastic
background, and then ask whether it is only a harmonic of the true period.
"""

import numpy as np

from .background import MIN_PATTERN_CYCLE_COUNT, SIGNIFICANCE_LEVEL, compute_false_alarm
from .frequency_grid import Scan, scan_frequencies
from .frequency_range import MIN_CYCLE_COUNT
from .harmonic_regression import HarmonicFit, fit_cycle, fit_trend
from .phase_folding import MULTIPLES, PhaseBins
from .standardized_series import StandardizedSeries

_MAX_LOW_FREQUENCY_CYCLES = 8  # up to here, a curved trend may have absorbed the cycle
_MAX_PULSE_CYCLES = 32  # with more repeats, each harmonic of a pulse is significant alone
_DEVIANCE_TIE_THRESHOLD, _DEVIANCE_NOTE_THRESHOLD = 2, 10
_MIN_SUBHARMONIC_CONTRAST = 0.2  # as a fraction of the curve's range


class CycleSearch:
    """One search from `low` to `high` cycles over the data, and the notes that it leaves."""

    def __init__(self, series: StandardizedSeries, low: float, high: float, nyquist: float) -> None:
        self.series, self.low, self.high = series, low, high
        self.step_count, self.nyquist = 2 * nyquist, max(nyquist, high)
        self.notes: list[str] = []
        self.trend = fit_trend(series)
        self.scan = self._scan(self.trend, high)
        self.peak_cycles = low

    def find_cycle(self) -> tuple[HarmonicFit, float]:
        """Return the best cycle and its false-alarm probability."""
        sinusoid, aliases = self._fit_highest_peak()
        best, bins = self._fit_shape(sinusoid)
        false_alarm = compute_false_alarm(best, self.high - self.low)
        if false_alarm > SIGNIFICANCE_LEVEL:  # the highest peak may belong to the background
            other = self._fit(*self._find_most_prominent())
            other_alarm = compute_false_alarm(other, self.high - self.low, allow_drift=True)
            if other_alarm < false_alarm:
                (best, bins), false_alarm, aliases = self._fit_shape(other), other_alarm, []
        self.peak_cycles = best.cycles
        if false_alarm > SIGNIFICANCE_LEVEL:
            self.notes.append("Noise, or a level that wanders, often makes a peak this high.")
            return best, false_alarm
        if best.cycles in (self.low, self.high):
            self.notes.append("The peak lies at an end of the range, and may continue beyond it.")
        best = self._find_fundamental(best, bins)
        periods = [f"{self.series.span / c:.7g}" for c in aliases if not best.has_harmonic(c)]
        if periods:
            self.notes.append(f"Aliases, or other cycles, fit about as well: {', '.join(periods)}.")
        return best, false_alarm

    def list_peaks(self) -> list[tuple[float, float]]:
        """Return (period, power) of the chosen peak, then of others that are not side lobes."""
        cycles, power = (values.tolist() for values in self.scan.find_peaks(0.02, 40))
        own = [p for c, p in zip(cycles, power, strict=True) if abs(c - self.peak_cycles) <= 0.5]
        on_grid = float(np.interp(self.peak_cycles, self.scan.cycles, self.scan.power))
        kept = [(self.peak_cycles, own[0] if own else on_grid)]
        for c, p in zip(cycles, power, strict=True):
            if all(abs(c - at) > 0.5 and p * (np.pi * (c - at)) ** 2 > 2 * top for at, top in kept):
                kept.append((c, p))
        return [(self.series.span / c, min(p, 1.0)) for c, p in kept[:5]]

    def _scan(self, fit: HarmonicFit, high: float) -> Scan:
        return scan_frequencies(self.series, fit.detrended, self.low, min(high, self.high))

    def _fit(self, cycles: float, harmonics: int = 1) -> HarmonicFit:
        fit = fit_cycle(self.series, cycles, harmonics, min(self.low, cycles), self.high)
        if harmonics > 1 and harmonics >= self.step_count / fit.cycles / 4:
            # A pattern with detail down to single rows is likely to repeat in whole steps.
            whole = self.step_count / max(round(self.step_count / fit.cycles), 1)
            if self.low <= whole <= self.high:
                on_grid = fit_cycle(self.series, whole, harmonics, whole, whole)
                if on_grid.deviance < fit.deviance + _DEVIANCE_NOTE_THRESHOLD:
                    return on_grid
        return fit

    def _fit_shape(self, fit: HarmonicFit) -> tuple[HarmonicFit, PhaseBins]:
        """Add the harmonics that the BIC supports."""
        bins = PhaseBins(fit, self.nyquist)
        while (order := bins.select_order()[0]) > bins.fit.harmonics:
            bins = PhaseBins(self._fit(bins.fit.cycles, order), self.nyquist)
        return bins.fit, bins

    def _fit_highest_peak(self) -> tuple[HarmonicFit, list[float]]:
        """Return the longest period that fits best, and the cycles of all that come close."""
        cycles, power = self.scan.find_peaks(0.7)
        starts = [cycles[0]]
        # Noise has many peaks near its highest, and which of them wins is of no interest.
        if power[0] * len(self.series) / 2 > np.log1p(self.high - self.low):
            # Aliases may be countless, so the longest periods among them are added.
            starts = [*cycles[power >= 0.8 * power[0]][:6]]
            starts += sorted(cycles[power >= 0.95 * power[0]])[:2]
        if self.trend.degree > 1 and self.low < _MAX_LOW_FREQUENCY_CYCLES:
            scan = self._scan(fit_trend(self.series, 1), _MAX_LOW_FREQUENCY_CYCLES)
            starts.append(scan.find_peaks(0.7)[0][0])
        fits = [self._fit(float(start)) for start in sorted(set(starts))]
        minimum = min(fit.deviance for fit in fits)
        best = next(fit for fit in fits if fit.deviance <= minimum + _DEVIANCE_TIE_THRESHOLD)
        if best.cycles < _MAX_LOW_FREQUENCY_CYCLES and best.degree < self.trend.degree:
            self.scan = self._scan(best, self.high)
        return best, [f.cycles for f in fits if f.deviance <= minimum + _DEVIANCE_NOTE_THRESHOLD]

    def _find_most_prominent(self) -> tuple[float, int]:
        """Return the cycles and harmonic count whose summed prominence is the least probable."""
        prominence = self.scan.compute_prominence()
        order = np.arange(1, min(12, len(self.series) // 4) + 1)
        pulses = np.arange(MIN_PATTERN_CYCLE_COUNT, min(self.high, _MAX_PULSE_CYCLES), 1 / 32)
        cycles = np.append(self.scan.cycles[np.argmax(prominence)] / order, pulses)
        harmonics = np.outer(cycles := cycles[cycles >= self.low], order)
        sums = np.interp(harmonics, self.scan.cycles, prominence, right=0).cumsum(axis=1)
        # The Chernoff bound on the tail of a gamma variable, and a penalty for each harmonic.
        score = sums - order * (1 + np.log(np.maximum(sums / order, 1))) - np.log(order)
        score[(order > 1) & ((harmonics > self.nyquist + 0.5) | (sums < order))] = -np.inf
        row, column = np.unravel_index(np.argmax(score), score.shape)
        return float(cycles[row]), int(order[column])

    def _find_fundamental(self, fit: HarmonicFit, bins: PhaseBins) -> HarmonicFit:
        """Multiply the period while successive cycles differ, as with unequal or narrow dips."""
        period, notes = self.series.span / fit.cycles, []
        for multiple in MULTIPLES:
            if fit.cycles / multiple < (MIN_CYCLE_COUNT if multiple == 2 else 2):
                break
            order, gain, first_ratio = bins.select_order(multiple)
            # Without power of its own, a long period would only be a second, unrelated cycle.
            if gain <= 0 or first_ratio < _DEVIANCE_NOTE_THRESHOLD:
                continue
            longer = self._fit(fit.cycles / multiple, order)
            if compute_false_alarm(longer, 0, multiple) > SIGNIFICANCE_LEVEL / len(MULTIPLES):
                continue
            contrast = np.ptp(longer.cycle - fit.cycle) / np.ptp(longer.cycle)
            reason = f"successive cycles differ by {contrast:.0%} of the curve's range"
            if contrast >= _MIN_SUBHARMONIC_CONTRAST and longer.cycles >= self.low:
                change = "doubled" if multiple == 2 else f"multiplied by {multiple}"
                self.notes.append(f"The period {period:.7g} was {change}: {reason}.")
                return self._find_fundamental(*self._fit_shape(longer))
            caveat = "beyond the range searched" if longer.cycles < self.low else "a weak sign"
            notes.append(f"The true period may be {multiple * period:.7g} ({caveat}): {reason}.")
        self.notes += notes[:1]
        return fit
