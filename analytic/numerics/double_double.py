"""Double-double arithmetic: about 32 digits, from pairs of float64 arrays.

Sums and products use the error-free transformations of Knuth and Dekker. Matrix products use
Ozaki's splitting, so that BLAS does the work.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..inputs.arrays import Array

EPS = 2.0**-53  # float64's relative rounding error
DOUBLE_DOUBLE_EPS = 2.0**-104

type Operand = DoubleDouble | Array | float
type _AxisIndex = int | slice | NDArray[np.intp] | None


@dataclass(frozen=True, slots=True, eq=False)
class DoubleDouble:
    """The unevaluated sum hi + lo, where hi is its nearest float64. No `lo` means zero."""

    hi: Array
    lo: Array | float = 0.0

    __array_ufunc__ = None  # NumPy must not treat a DoubleDouble as one element of an array

    @staticmethod
    def from_operand(value: Operand) -> DoubleDouble:
        """Convert a float or an array. A DoubleDouble is returned unchanged."""
        return (
            value
            if isinstance(value, DoubleDouble)
            else DoubleDouble(np.asarray(value, dtype=np.float64))
        )

    @staticmethod
    def hstack(parts: Sequence[DoubleDouble]) -> DoubleDouble:
        """Concatenate columns, as `numpy.hstack` does."""
        lows = [np.broadcast_to(part.lo, part.hi.shape) for part in parts]
        return DoubleDouble(np.hstack([part.hi for part in parts]), np.hstack(lows))

    @staticmethod
    def sqrt(values: Array) -> DoubleDouble:
        """Compute the square root, by one Newton step from float64."""
        root = np.sqrt(values)
        residual = (DoubleDouble(values) - DoubleDouble(root) * root).hi
        return DoubleDouble(root, residual / np.where(root > 0, 2 * root, 1))

    def __getitem__(self, index: _AxisIndex | tuple[_AxisIndex, ...]) -> DoubleDouble:
        lo = self.lo
        return DoubleDouble(
            self.hi[index], lo[index] if isinstance(lo, np.ndarray) and lo.ndim else lo
        )

    def select_submatrix(self, indices: NDArray[np.intp]) -> DoubleDouble:
        """Select the rows at `indices` and the same columns."""
        lo = np.take(self.lo, indices, 0).take(indices, 1) if np.ndim(self.lo) else self.lo
        return DoubleDouble(self.hi.take(indices, 0).take(indices, 1), lo)

    @property
    def T(self) -> DoubleDouble:
        """The transpose."""
        return DoubleDouble(self.hi.T, np.transpose(self.lo))

    def scale(self, power_of_two: Array | float) -> DoubleDouble:
        """Multiply by a power of two, which is exact."""
        return DoubleDouble(self.hi * power_of_two, self.lo * power_of_two)

    def __add__(self, other: Operand) -> DoubleDouble:
        other = DoubleDouble.from_operand(other)
        total = _add_exactly(self.hi, other.hi)
        return _add_exactly(total.hi, total.lo + (self.lo + other.lo))

    def __sub__(self, other: Operand) -> DoubleDouble:
        other = DoubleDouble.from_operand(other)
        return self + DoubleDouble(-other.hi, -other.lo)

    def __mul__(self, other: Operand) -> DoubleDouble:
        other = DoubleDouble.from_operand(other)
        product = self.hi * other.hi
        (a, a_low), (b, b_low) = split_mantissa(self.hi), split_mantissa(other.hi)
        error = ((a * b - product) + a * b_low + a_low * b) + a_low * b_low
        return _add_exactly(product, error + (self.hi * other.lo + self.lo * other.hi))

    def __truediv__(self, divisor: Array | float) -> DoubleDouble:
        quotient = self.hi / divisor
        return _add_exactly(quotient, (self - DoubleDouble(quotient) * divisor).hi / divisor)

    def __matmul__(self, other: DoubleDouble | Array) -> DoubleDouble:
        """Multiply matrices, with an error near `DOUBLE_DOUBLE_EPS` × row scale × column scale."""
        # Slices of this many bits multiply and add up without any rounding.
        bits = (53 - (2 * self.hi.shape[1]).bit_length()) // 2
        a, a_remainders, row_scale = _split_slices(self, bits, axis=1)
        b, b_remainders, column_scale = _split_slices(
            DoubleDouble.from_operand(other), bits, axis=0
        )
        low = a_remainders[3] @ b_remainders[0]
        for i in range(3):
            low += a[i] @ b_remainders[3 - i]
        # Each of the three sums of products is exact.
        middle = _add_exactly(a[0] @ b[1] + a[1] @ b[0], a[0] @ b[2] + a[1] @ b[1] + a[2] @ b[0])
        high = _add_exactly(a[0] @ b[0], middle.hi)
        return _add_exactly(high.hi, high.lo + (middle.lo + low)).scale(row_scale * column_scale)


def split_mantissa[T: (Array, float)](value: T) -> tuple[T, T]:
    """Split `value` into a sum of two 26-bit numbers, whose products are exact (Veltkamp)."""
    scaled = (2.0**27 + 1) * value
    high = scaled - (scaled - value)
    return high, value - high


def round_up_to_power_of_two(values: Array) -> Array:
    """Return the smallest power of two above each magnitude, and 1 for zero."""
    return np.ldexp(1.0, np.frexp(values)[1])


def _add_exactly(a: Array, b: Array | float) -> DoubleDouble:
    """Knuth's TwoSum."""
    total = a + b
    b_virtual = total - a
    return DoubleDouble(total, (a - (total - b_virtual)) + (b - b_virtual))


def _split_slices(
    matrix: DoubleDouble, bits: int, axis: int
) -> tuple[list[Array], list[Array], Array]:
    """Return three leading slices of `matrix`/scale, the four remainders, and the scale."""
    scale = round_up_to_power_of_two(np.abs(matrix.hi).max(axis, keepdims=True, initial=0))
    remainder, low = matrix.hi / scale, matrix.lo / scale
    slices, remainders = [], [remainder]
    for count in 1, 2, 3:
        rounder = 1.5 * 2.0 ** (52 - count * bits)
        slices.append((remainders[-1] + rounder) - rounder)
        remainder = remainder - slices[-1]
        remainders.append(remainder + low)
    return slices, remainders, scale


def compute_sine_and_cosine(phase: DoubleDouble) -> tuple[DoubleDouble, DoubleDouble]:
    """Compute sin and cos of 2π × `phase`, for |phase| ≤ 1: a Taylor series, then 5 doublings."""
    two_pi = DoubleDouble(np.float64(math.tau)[...], 2.4492935982947064e-16)
    angle = (phase * two_pi).scale(2.0**-5)
    square = angle * angle
    one = sine = cosine = DoubleDouble.from_operand(1.0)
    for k in range(20, 0, -2):
        sine = one - sine * square / (k * (k + 1))
        cosine = one - cosine * square / (k * (k - 1))
    sine *= angle
    for _ in range(5):
        sine, cosine = (sine * cosine).scale(2), one - (sine * sine).scale(2)
    return sine, cosine
