"""The Fourier basis, whose prior sd decays with the harmonic."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Self, cast

import numpy as np

from ..formatting import format_count
from ..inputs.arrays import Array
from ..inputs.dates import convert_duration_to_days
from ..inputs.scalars import validate_finite, validate_integer, validate_positive
from ..inputs.schema import ALL_COLUMNS, ColumnKey, ColumnSelection
from ..inputs.types import DurationLike
from ..numerics.double_double import DoubleDouble, compute_sine_and_cosine, split_mantissa
from ..numerics.nufft import compute_harmonics
from ..scale_priors import ScalePrior
from .base import (
    Basis,
    HarmonicSeries,
    PerColumn,
    ShapeParameter,
    validate_coefficient_count,
    validate_column_key,
)

# Bounds |log τ_i/τ₀|, because a small cutoff would otherwise underflow τ_i to zero.
_MAX_LOG_SD_RATIO = math.log(1e30)


@dataclass(frozen=True, repr=False)
class Fourier(Basis):
    """sin(2πix/period) and cos(2πix/period) for i = 1…order, in the order sin 1, cos 1, sin 2, ….

    Both columns of harmonic i have the prior sd τ_i = tau0 / i^decay × exp(−(i/cutoff)²).

    Parameters
    ----------
    order : int
        The number of harmonics.
    period : float or duration
        A duration, such as "1y", needs dates as x, and is stored in days.
    tau0 : float, sequence of float or ScalePrior, default inf
        For all columns or per column. Infinity is a flat prior.
    decay : float, default 1
    cutoff : float, default inf
    mean : float or sequence of float, default 0
        The prior mean.
    column : str or int, optional
        The column of x to use, by name or index, if x has several.

    Raises
    ------
    InputError
        If `order` is not a non-negative integer, or `period`, `tau0` or `cutoff` is not positive.
    """

    order: int
    period: float | DurationLike
    tau0: PerColumn | ScalePrior = math.inf
    decay: float = 1
    cutoff: float = math.inf
    mean: PerColumn = 0
    column: ColumnKey | None = field(default=None, kw_only=True)

    term_kind = "fourier"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._record_dated_settings("period")
        self._store(
            column=None if self.column is None else validate_column_key("column", self.column),
            order=validate_integer("order", self.order),
            period=validate_positive("period", convert_duration_to_days("period", self.period)),
            decay=validate_finite("decay", self.decay),
            cutoff=validate_positive("cutoff", self.cutoff, allow_infinity=True),
        )
        validate_coefficient_count(2 * self.order)

    @property
    def _period(self) -> float:
        return cast(float, self.period)

    @property
    def label(self) -> str:
        return f"period {self.period:.6g}"

    @property
    def harmonics(self) -> Array:
        """Each column's i: 1, 1, 2, 2, …."""
        return np.arange(1.0, self.order + 1).repeat(2)

    @property
    def selection(self) -> ColumnSelection:
        return ALL_COLUMNS if self.column is None else ColumnSelection((self.column,))

    def names(self, predictors: tuple[str, ...]) -> Sequence[str]:
        self._validate_one_predictor(predictors)
        return _build_names(self.order, "" if self.column is None else f" ({predictors[0]})")

    def describe_term(self, size: int) -> str:
        return f"a curve of {format_count(self.order, 'harmonic')}"

    def prior_sds(self, size: int) -> Array:
        return super().prior_sds(size) / _compute_sd_ratios(self.order, self.decay, self.cutoff)

    @property
    def shape_parameters(self) -> tuple[ShapeParameter, ...]:
        return (
            ShapeParameter("decay", 0, 4),
            ShapeParameter("cutoff", math.exp(-0.5), 4 * self.order, is_logarithmic=True),
        )

    def describe_sd(self) -> str:
        decay = {0.0: "", 1.0: "/i"}.get(self.decay, f"/i^{self.decay:.4g}")
        cutoff = f" × exp(−(i/{self.cutoff:.4g})²)" if self.cutoff < math.inf else ""
        return super().describe_sd() + decay + cutoff

    def compute_phase(self, x: Array) -> Array:
        """Compute x/period minus its nearest integer, to full precision for any size of x."""
        x, period = np.ravel(x), self._period
        if len(x) and np.abs(x).max() > 2**26 * period:
            x = np.fmod(x, period)  # also exact, but many times slower
        cycles = np.rint(x / period)
        high, low = split_mantissa(period)
        return (x - cycles * high - cycles * low) / period

    def columns(self, x: Array) -> Array:
        powers = compute_harmonics(self.compute_phase(x), self.order)
        columns = np.empty((2 * self.order, len(x)))
        columns[::2], columns[1::2] = np.imag(powers), np.real(powers)
        return columns.T

    @property
    def harmonic_series(self) -> HarmonicSeries | None:
        return HarmonicSeries(self.order, self._period, self.compute_phase)

    def is_column_prefix_of(self, other: Basis) -> bool:
        return type(other) is Fourier and self.period == other.period and self.order <= other.order

    def drop_negligible_columns(self, min_sd: float) -> Self:
        if not isinstance(self.tau0, float) or self.mean:
            return self
        significant = np.flatnonzero(self.prior_sds(2 * self.order)[::2] > min_sd)
        order = int(significant[-1]) + 1 if len(significant) else self.order
        return self if order == self.order else replace(self, order=order)

    def evaluate_double_double(self, x: Array) -> DoubleDouble:
        phase = DoubleDouble(np.fmod(x.reshape(-1, 1), self._period)) / self._period
        sin, cos = compute_sine_and_cosine(phase)
        while (count := sin.hi.shape[1]) < self.order:
            s, c = sin[:, : self.order - count], cos[:, : self.order - count]
            last_sin, last_cos = sin[:, -1:], cos[:, -1:]
            sin = DoubleDouble.hstack([sin, s * last_cos + c * last_sin])
            cos = DoubleDouble.hstack([cos, c * last_cos - s * last_sin])
        interleaved = np.arange(2 * self.order).reshape(2, -1).T.ravel()
        return DoubleDouble.hstack([sin, cos])[:, interleaved]

    def count_rounding_operations(self, size: int) -> Array:
        return 4 * self.harmonics


@lru_cache(16)
def _compute_sd_ratios(order: int, decay: float, cutoff: float) -> Array:
    """Compute τ₀/τ_i for each column."""
    i = np.arange(1.0, order + 1).repeat(2)
    log_ratio = decay * np.log(i) + (i / cutoff) ** 2
    return np.exp(log_ratio.clip(-_MAX_LOG_SD_RATIO, _MAX_LOG_SD_RATIO))


@lru_cache
def _build_names(order: int, suffix: str) -> tuple[str, ...]:
    return tuple(
        f"{function} {i}{suffix}" for i in range(1, order + 1) for function in ("sin", "cos")
    )
