"""A stationary Gaussian process, as a Fourier series that does not repeat."""

from dataclasses import dataclass, field
from typing import cast

import numpy as np

from ..formatting import format_count
from ..inputs.arrays import Array
from ..inputs.dates import convert_date_to_days
from ..inputs.scalars import validate_finite
from ..inputs.types import DateLike
from .fourier import Fourier


@dataclass(frozen=True, repr=False)
class SmoothCurve(Fourier):
    """One period of a `Fourier` series about `origin`, which is constant beyond it.

    With `decay=0` and a `cutoff` c, it approximates an RBF kernel of length `period`/(πc). Make
    `period` exceed the range of the data, so that the curve returns to its prior outside them.

    Parameters
    ----------
    order, period, tau0, decay, cutoff, mean, column
        As for `Fourier`.
    origin : float or date, default 0
        The middle of the period.

    Raises
    ------
    InputError
        As for `Fourier`, or if `origin` is not finite.
    """

    origin: float | DateLike = field(default=0, kw_only=True)

    harmonic_series = Fourier.harmonic_series  # pyright: ignore[reportIncompatibleMethodOverride]
    drop_negligible_columns = Fourier.drop_negligible_columns
    term_kind = "fourier"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._record_dated_settings("origin")
        self._store(origin=validate_finite("origin", convert_date_to_days(self.origin)))

    @property
    def label(self) -> str:
        return "smooth curve"

    def describe_term(self, size: int) -> str:
        return f"a smooth curve of {format_count(self.order, 'harmonic')}"

    def compute_phase(self, x: Array) -> Array:
        return ((np.ravel(x) - cast(float, self.origin)) / self._period).clip(-0.5, 0.5)
