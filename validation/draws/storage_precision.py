"""Detects how draws were stored: to a number of digits or decimals, or in single precision."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...analytic.inputs.arrays import Array

_MAX_DIGIT_COUNT = 12  # more digits cannot be distinguished from float64's own rounding


@dataclass(frozen=True)
class StoragePrecision:
    """Each field has one entry per parameter."""

    digit_count: Array  # significant digits; infinite if the values were never decimal text
    decimal_unit: Array  # the smallest power of ten in use, such as 0.001; or 0
    is_float32: np.ndarray

    @classmethod
    def from_sample(cls, sample: Array, is_discrete: np.ndarray) -> Self:
        """Infer the precision from `sample`, of shape (draw, parameter)."""
        magnitude = _compute_decimal_magnitude(sample)
        digit_counts = np.full(sample.shape, np.inf)
        mantissa = sample / magnitude
        # A constant, such as 1.0 at a bound, is no evidence of rounding. Nor is a discrete value.
        is_constant = np.isclose(sample, sample[0], rtol=10.0**-_MAX_DIGIT_COUNT, atol=0).all(0)
        is_informative = ~is_constant & ~is_discrete
        is_decimal = is_informative & _has_at_most_digits(mantissa, _MAX_DIGIT_COUNT).all(axis=0)
        if is_decimal.any():
            for digit_count in range(_MAX_DIGIT_COUNT, 0, -1):
                digit_counts[is_decimal & _has_at_most_digits(mantissa, digit_count)] = digit_count
        units = np.where(sample == 0, np.inf, magnitude * 10.0 ** (1 - digit_counts)).min(axis=0)
        with np.errstate(over="ignore"):
            is_float32 = is_informative & (sample.astype(np.float32) == sample).all(axis=0)
        decimal_unit = np.where(units < np.inf, units, 0)
        return cls(digit_counts.max(axis=0), decimal_unit, is_float32 & ~is_decimal)

    @property
    def is_reduced(self) -> bool:
        """Whether any parameter has less precision than float64."""
        return bool(self.is_float32.any() or np.isfinite(self.digit_count).any())

    def compute_spacing(self, points: Array) -> Array:
        """Return the distance from each value to the next one that could have been stored."""
        spacing = np.maximum(np.spacing(np.abs(points)), np.finfo(np.float64).tiny)
        if not self.is_reduced:
            return spacing
        float32_spacing = np.maximum(spacing * 2**29, np.finfo(np.float32).tiny)
        decimal_spacing = _compute_decimal_magnitude(points) * 10.0 ** (1 - self.digit_count)
        return np.maximum(
            np.where(self.is_float32, float32_spacing, spacing),
            np.maximum(decimal_spacing, self.decimal_unit),
        )

    def describe_parameter(self, index: int) -> str:
        """Return the precision of one parameter, such as "6 significant digits"."""
        if np.isfinite(self.digit_count[index]):
            return f"{self.digit_count[index]:.0f} significant digits"
        return "single precision" if self.is_float32[index] else "double precision"


def _compute_decimal_magnitude(values: Array) -> Array:
    """Return 100 for 365.25."""
    return 10.0 ** np.floor(np.log10(np.maximum(np.abs(values), 1e-300)))


def _has_at_most_digits(mantissa: Array, digit_count: int) -> np.ndarray:
    shifted = mantissa * 10.0 ** (digit_count - 1)
    return np.abs(shifted - np.rint(shifted)) <= 1e-15 * 10.0**digit_count
