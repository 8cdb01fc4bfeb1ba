"""The basis of one term of a formula."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from ...errors import InputError
from ...formatting import quote_value
from ...inputs.arrays import Array
from ...inputs.categories import format_level
from ...inputs.scalars import validate_finite, validate_integer
from ...inputs.schema import Category, ColumnSelection
from ...scale_priors import ScalePrior
from ..base import Basis, PerColumn, validate_coefficient_count
from ..fourier import Fourier
from ..polynomial import Polynomial
from .expansion import Term, format_term, parse_term
from .functions import (
    Moments,
    build_series,
    evaluate_expression,
    get_category_column,
    is_centering_call,
)
from .syntax import Column, Expression, iter_subexpressions, list_columns


@dataclass(frozen=True, repr=False)
class FormulaTerm(Basis):
    """The columns of one term of a formula, such as `log(x)`, `species` or `x:species`.

    `Regression.from_formula` creates these. They hold plain data: `expression` is parsed and
    interpreted, and never run as Python.

    Parameters
    ----------
    expression : str
        Factors joined by ":".
    tau0 : float, sequence of float or ScalePrior, default inf
        The prior sd, for all columns or per column.
    mean : float or sequence of float, default 0
        The prior mean.
    levels : sequence of sequences of str, optional
        Per factor, the levels of a category with the reference first, or nothing if it is numeric.
    full_rank : sequence of int, optional
        The indices of the categorical factors that have a column for the reference level too.
    moments : sequence of (float, float), optional
        The mean and sd of the argument of each `center`, `scale` and `poly`, innermost first.

    Raises
    ------
    InputError
        If `expression` is not one term, or the other arguments do not match its factors.
    """

    expression: str
    tau0: PerColumn | ScalePrior = math.inf
    mean: PerColumn = 0
    _: KW_ONLY
    levels: Sequence[Sequence[str]] = ()
    full_rank: Sequence[int] = ()
    moments: Sequence[Sequence[float]] = ()

    term_kind = "linear"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.expression, str):
            raise InputError(f"expression must be text, got {quote_value(self.expression)}")
        try:
            levels = tuple(tuple(map(format_level, labels)) for labels in self.levels)
            self._store(
                levels=levels if any(levels) else (),
                full_rank=tuple(validate_integer("full_rank", index) for index in self.full_rank),
                moments=tuple(
                    (validate_finite("a mean", mean), validate_finite("an sd", sd))
                    for mean, sd in self.moments
                ),
            )
            self._validate_factors()
        except (TypeError, ValueError) as error:
            raise InputError(
                f"the term {quote_value(self.expression)} is invalid: {error}"
            ) from None

    def _validate_factors(self) -> None:
        if len(self._levels) != len(self._factors):
            raise InputError("levels must have one entry per factor")
        if len(self.moments) != len(list_centering_calls(self._factors)):
            raise InputError("moments must have one entry per center(), scale() and poly()")
        for factor, labels in zip(self._factors, self._levels, strict=True):
            is_category = bool(get_category_column(factor))
            if not isinstance(factor, Column) and is_category != bool(labels):
                raise InputError("levels must be given for C(), and for no other function")
            if len(set(labels)) < len(labels):
                raise InputError("levels must be distinct")
        validate_coefficient_count(math.prod(map(len, self._suffixes)))

    @property
    def _factors(self) -> Term:
        return parse_term(self.expression)

    @property
    def _levels(self) -> Sequence[Sequence[str]]:
        return self.levels or ((),) * len(self._factors)

    @property
    def _moments(self) -> Moments:
        calls = list_centering_calls(self._factors)
        return {call: (mean, sd) for call, (mean, sd) in zip(calls, self.moments, strict=True)}

    def _build_series(self, factor: Expression) -> Fourier | Polynomial | None:
        return build_series(factor, self._moments.get(factor, (0, 1))[0])

    @property
    def _suffixes(self) -> list[Sequence[str]]:
        """Per factor, a label for each of its columns."""
        suffixes: list[Sequence[str]] = []
        for index, (factor, labels) in enumerate(zip(self._factors, self._levels, strict=True)):
            if series := self._build_series(factor):
                suffixes.append(replace(series, column=None).names(("x",)))
            else:
                suffixes.append(labels[index not in self.full_rank :] if labels else [""])
        return suffixes

    @property
    def label(self) -> str:
        return format_term(self._factors)

    @cached_property
    def selection(self) -> ColumnSelection:  # pyright: ignore[reportIncompatibleMethodOverride]
        factors = list(zip(self._factors, self._levels, strict=True))
        return ColumnSelection(
            list_columns(*(factor for factor, labels in factors if not labels)),
            tuple(Category(list_columns(f)[0], tuple(labels)) for f, labels in factors if labels),
        )

    def describe_term(self, size: int) -> str:
        return f"the term {self.label}"

    def names(self, predictors: tuple[str, ...] = ()) -> Sequence[str]:
        """Return one name per column, such as "x:species[Gentoo]"."""
        label = self.label
        suffixes = (", ".join(filter(None, parts)) for parts in product(*self._suffixes))
        return [f"{label}[{suffix}]" if suffix else label for suffix in suffixes]

    def columns(self, x: Array) -> Array:
        x = np.asarray(x, dtype=np.float64).reshape(len(x), self._input_count)
        numeric = dict(zip(map(str, self.selection.numeric or ()), x.T, strict=False))
        codes, moments = iter(x.T[len(numeric) :]), self._moments
        result = np.ones((len(x), 1))
        for index, (factor, labels) in enumerate(zip(self._factors, self._levels, strict=True)):
            with np.errstate(all="ignore"):  # the caller reports a non-finite value, with its row
                if labels:
                    block = next(codes)[:, None] == np.arange(
                        index not in self.full_rank, len(labels)
                    )
                else:
                    values = evaluate_expression(factor, numeric, moments)
                    series = self._build_series(factor)
                    block = series.columns(values) if series else values[:, None]
                column_count = result.shape[1] * block.shape[1]
                result = (result[:, :, None] * block[:, None, :]).reshape(len(x), column_count)
        return result

    @property
    def _input_count(self) -> int:
        return len(self.selection.numeric or ()) + len(self.selection.categories)

    def is_column_prefix_of(self, other: Basis) -> bool:
        return type(other) is FormulaTerm and all(
            getattr(self, name) == getattr(other, name)
            for name in ("expression", "levels", "full_rank", "moments")
        )


def list_centering_calls(term: Term) -> list[Expression]:
    """Return the distinct calls in `term` that need a mean and an sd, innermost first."""
    parts = (part for factor in term for part in iter_subexpressions(factor))
    return list(dict.fromkeys(filter(is_centering_call, parts)))
