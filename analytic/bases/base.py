"""Basis functions φ_j, each with the Normal prior on its coefficients. Bases add with `+`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np

from ..errors import InputError
from ..formatting import format_count, quote_value
from ..frozen_config import FrozenConfig
from ..inputs.arrays import Array
from ..inputs.dates import DATE_OR_DURATION
from ..inputs.scalars import validate_finite, validate_positive
from ..inputs.schema import ALL_COLUMNS, ColumnKey, ColumnSelection, ColumnType
from ..numerics.double_double import DoubleDouble
from ..scale_priors import ScalePrior

MAX_COEFFICIENT_COUNT = 10_000

type PerColumn = float | Sequence[float] | Array
type TermKind = Literal["linear", "polynomial", "fourier", "stochastic", "groups", "other"]

# These members make claims about `columns`, which a subclass may change, so none is inherited.
_NON_INHERITED_MEMBERS = (
    "term_kind",
    "describe_term",
    "harmonic_series",
    "is_column_prefix_of",
    "drop_negligible_columns",
    "evaluate_double_double",
    "count_rounding_operations",
)


class HarmonicSeries(NamedTuple):
    """Declares the columns sin 2πit, cos 2πit for i = 1…order, with t = compute_phase(x)."""

    order: int
    period: float
    compute_phase: Callable[[Array], Array]

    @property
    def harmonics(self) -> Array:
        """Each column's i: 1, 1, 2, 2, …."""
        return np.arange(1.0, self.order + 1).repeat(2)


class ShapeParameter(NamedTuple):
    """A field other than `tau0` that `prior_sds` depends on, and that `tune` can vary."""

    name: str
    lower: float
    upper: float
    is_logarithmic: bool = False  # whether it is optimized on a log scale


class Basis(FrozenConfig, ABC):
    """Columns φ_j(x), whose coefficients have the prior N(mean, sd tau0).

    A new basis is a frozen dataclass that implements `names` and `columns`. It has a `tau0` field
    unless its prior is flat, and may have a `mean` field. Each is one number, or one per column.
    `tau0` may also be a `ScalePrior`, which makes it one unknown scale for all the columns.

    The fast and high-precision paths are optional, and are not inherited: a subclass of `Fourier`
    that keeps the NUFFT declares `harmonic_series = Fourier.harmonic_series` in its body.
    """

    tau0: PerColumn | ScalePrior = math.inf
    mean: PerColumn = 0.0
    term_kind: ClassVar[TermKind] = "other"
    is_continuous: ClassVar[bool] = True  # whether the columns are defined between observed x
    _dated_setting: str = ""  # a field that was given as a date or a duration; not compared

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name in _NON_INHERITED_MEMBERS:
            if name not in vars(cls):
                setattr(cls, name, vars(Basis)[name])

    def __post_init__(self) -> None:
        self._store(
            tau0=self.tau0
            if isinstance(self.tau0, ScalePrior)
            else _validate_per_column("tau0", self.tau0, _validate_prior_sd),
            mean=_validate_per_column("mean", self.mean, validate_finite),
        )

    @abstractmethod
    def names(self, predictors: tuple[str, ...]) -> Sequence[str]:
        """Return one name per column, given the names of the columns of x."""

    @abstractmethod
    def columns(self, x: Array) -> Array:
        """Evaluate the basis.

        Parameters
        ----------
        x : ndarray of shape (N,) or (N, predictors)
            A block of rows, so each result must depend on its own row alone.

        Returns
        -------
        ndarray of shape (N, columns)
        """

    def __add__(self, other: Basis) -> Sum:
        return Sum(self.terms + other.terms) if isinstance(other, Basis) else NotImplemented

    @property
    def label(self) -> str:
        """The key of this basis in a posterior's `components`."""
        return type(self).__name__.lower()

    @property
    def terms(self) -> tuple[Basis, ...]:
        """The bases of a sum, or this basis alone."""
        return (self,)

    @property
    def selection(self) -> ColumnSelection:
        """The columns of x that `names` and `columns` receive: by default, all numeric ones.

        With an explicit selection, x has shape (N, selected), with the categories' codes last.
        """
        return ALL_COLUMNS

    @property
    def cycle_period(self) -> float | None:
        """The period of the cycle that this basis belongs to, in the units of x, if any."""
        return series.period if (series := self.harmonic_series) else None

    def describe_term(self, size: int) -> str:
        """Return a noun phrase for the `size` columns, such as "a trend of degree 2"."""
        return format_count(size, "feature")

    # The prior.

    def prior_sds(self, size: int) -> Array:
        """Return the prior sd of each of the `size` coefficients.

        Infinity is a flat prior. If `tau0` is a `ScalePrior`, these are the sds at tau0 = 1.
        """
        tau0 = 1.0 if isinstance(self.tau0, ScalePrior) else self.tau0
        return self._broadcast_per_column("tau0", tau0, size)

    def prior_means(self, size: int) -> Array:
        """Return the prior mean of each of the `size` coefficients."""
        return self._broadcast_per_column("mean", self.mean, size)

    @property
    def shape_parameters(self) -> tuple[ShapeParameter, ...]:
        """The hyperparameters other than `tau0`."""
        return ()

    def describe_sd(self) -> str:
        """Format the prior sd."""
        return "τ₀" if isinstance(self.tau0, ScalePrior) else _format_per_column(self.tau0)

    def describe_mean(self) -> str:
        """Format the prior mean."""
        return _format_per_column(self.mean)

    def compute_extra_variance(self, x: Array) -> Array | None:
        """Compute the variance of f(x) that the columns do not represent, per unit of tau0².

        Predictions add it, and the fit ignores it. A random walk has some beyond its last knot.

        Returns
        -------
        ndarray of shape (N,), or None if there is none
        """
        return None

    # Optional fast paths.

    @property
    def harmonic_series(self) -> HarmonicSeries | None:
        """The Fourier series that the columns form, if any. It enables the NUFFT."""
        return None

    def is_column_prefix_of(self, other: Basis) -> bool:
        """Test whether these columns are the first of `other`, so that one pass serves both."""
        return self is other

    def drop_negligible_columns(self, min_sd: float) -> Self:
        """Return a prefix of this basis, without trailing columns of prior sd below `min_sd`."""
        return self

    # Inputs to the error estimate. By default, the float64 `columns` define the basis exactly.

    def evaluate_double_double(self, x: Array) -> DoubleDouble:
        """Evaluate `columns` to about 32 digits."""
        return DoubleDouble(np.asarray(self.columns(x), dtype=np.float64))

    def count_rounding_operations(self, size: int) -> Array:
        """Return the number of float64 roundings in one entry of each of the `size` columns."""
        return np.zeros(size)

    # Validation.

    def validate_predictors(self, types: Sequence[ColumnType]) -> None:
        """Raise `InputError` if a setting is a date or a duration and x holds plain numbers."""
        if self._dated_setting and types and types[0].kind == "number":
            raise InputError(
                f"{type(self).__name__} has {self._dated_setting}, which needs dates as x, but x "
                "holds plain numbers: give a number in their units"
            )

    def _record_dated_settings(self, *names: str) -> None:
        for name in names:
            if isinstance(value := getattr(self, name), DATE_OR_DURATION):
                self._store(_dated_setting=f"{name}={value!r}")

    def _validate_one_predictor(self, predictors: tuple[str, ...]) -> None:
        if len(predictors) != 1:
            raise InputError(
                f"{type(self).__name__} needs x of shape (N,), got shape (N, {len(predictors)}): "
                "name one with column=, or use Linear or Features for several predictors"
            )

    def _broadcast_per_column(self, name: str, values: PerColumn, size: int) -> Array:
        if np.ndim(values) and np.size(values) != size:
            raise InputError(
                f"{name} must be one number or one per column: "
                f"{self.label} has {size} columns, got {np.size(values)} values"
            )
        return np.full(size, values, dtype=np.float64)


@dataclass(frozen=True, repr=False)
class Sum(Basis):
    """The columns of several bases, each with its own prior. `+` creates it.

    Parameters
    ----------
    parts : tuple of Basis, default ()
    """

    parts: tuple[Basis, ...] = ()

    @property
    def terms(self) -> tuple[Basis, ...]:
        return self.parts

    @property
    def selection(self) -> ColumnSelection:
        return ColumnSelection.merge(part.selection for part in self.parts)

    def names(self, predictors: tuple[str, ...]) -> Sequence[str]:
        return [name for part in self.parts for name in part.names(predictors)]

    def columns(self, x: Array) -> Array:
        return np.hstack([np.empty((len(x), 0)), *(part.columns(x) for part in self.parts)])

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.parts)) or "Sum()"


def validate_coefficient_count(count: int) -> int:
    """Return `count`, or raise `InputError` if it exceeds `MAX_COEFFICIENT_COUNT`."""
    if count > MAX_COEFFICIENT_COUNT:
        raise InputError(
            f"a model may have at most {MAX_COEFFICIENT_COUNT:,} coefficients, got {count:,}"
        )
    return count


def validate_column_key(name: str, key: object) -> ColumnKey:
    """Return `key`, or raise `InputError` unless it is a column's name or index."""
    if isinstance(key, str):
        return key
    if isinstance(key, int | np.integer) and not isinstance(key, bool):
        return int(key)
    raise InputError(f"{name} must be a column's name or index, got {quote_value(key)}")


def _validate_prior_sd(name: str, value: object) -> float:
    if isinstance(value, ScalePrior):
        raise InputError(
            "tau0 must be one prior for the whole basis, not one per column: "
            "add one basis per unknown scale, such as Linear(prior, column=name)"
        )
    return validate_positive(name, value, allow_infinity=True)


def _validate_per_column(
    name: str, values: PerColumn, validate: Callable[[str, object], float]
) -> float | tuple[float, ...]:
    if hasattr(values, "keys"):
        raise InputError(
            f"{name} must be a number, or a list in the order of the columns, got a "
            f"{type(values).__name__}, whose labels would be ignored"
        )
    if isinstance(values, float | int) or not np.ndim(values):
        return validate(name, values)
    return tuple(validate(name, value) for value in values)


def _format_per_column(values: PerColumn) -> str:
    texts = [f"{value:.4g}" for value in np.atleast_1d(values)]
    if not np.ndim(values):
        return texts[0]
    return f"[{', '.join(texts if len(texts) <= 6 else [*texts[:5], '…'])}]"
