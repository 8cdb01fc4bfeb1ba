"""Varying intercepts and slopes: partial pooling over the levels of a category."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import cast

import numpy as np

from ..errors import InputError
from ..inputs.arrays import Array
from ..inputs.scalars import validate_positive
from ..inputs.schema import Category, ColumnKey, ColumnSelection
from ..scale_priors import ScalePrior
from .base import Basis, validate_column_key
from .linear import Linear

type Scale = float | ScalePrior


@dataclass(frozen=True, repr=False)
class Groups(Basis):
    """One intercept, and optionally slopes, per level of a column.

    A row of level j adds Σ_e u_je v_e(x), where the *effects* v are the constant 1 and the slopes'
    columns. The vectors u_j are independent N(0, diag(τ) C diag(τ)), with C ~ LKJ(eta) or C = I.
    The effects have mean 0, so a slope's population mean needs a `Linear` term too.

    Parameters
    ----------
    column : str, int or tuple of str
        The column of x that holds the labels. A tuple groups by the combinations of several
        columns, which is how one factor is nested in another.
    tau0 : float, ScalePrior, or sequence of them
        The sd between levels, for all effects or per effect. A prior gives each effect its own sd.
    slopes : sequence of str, int or Basis, default ()
        The numeric columns of x whose slopes vary. A basis contributes each of its columns.
    intercept : bool, default True
        Whether the intercept varies.
    correlated : bool, default True
        Whether the effects of one level are correlated.
    eta : float, default 2
        The LKJ concentration: 1 is uniform over correlation matrices, and more favours small ones.

    Raises
    ------
    InputError
        If there is no effect, or `tau0` or `eta` is not positive and finite.
    """

    column: ColumnKey | tuple[str, ...]
    tau0: Scale | Sequence[Scale] = field()  # pyright: ignore[reportIncompatibleVariableOverride]
    slopes: Sequence[ColumnKey | Basis] = ()
    _: KW_ONLY
    intercept: bool = True
    correlated: bool = True
    eta: float = 2

    term_kind = "groups"
    is_continuous = False

    def __post_init__(self) -> None:
        column, tau0 = self.column, self.tau0
        slopes = self.slopes if isinstance(self.slopes, list | tuple) else (self.slopes,)
        self._store(
            column=tuple(column)
            if isinstance(column, list | tuple) and column
            else validate_column_key("column", column),
            tau0=tuple(map(_validate_scale, tau0))
            if isinstance(tau0, list | tuple | np.ndarray)
            else _validate_scale(tau0),
            slopes=tuple(
                slope if isinstance(slope, Basis) else validate_column_key("a slope", slope)
                for slope in slopes
            ),
            intercept=bool(self.intercept),
            correlated=bool(self.correlated),
            eta=validate_positive("eta", self.eta),
        )
        for key in self.category.keys:
            validate_column_key("column", key)
        if not (self.intercept or self.slopes):
            raise InputError("Groups must have an effect: give slopes, or keep intercept=True")
        if any(isinstance(basis, Groups) for basis in self.slope_bases):
            raise InputError("a slope cannot be Groups: nest factors with column=('a', 'b')")

    @property
    def category(self) -> Category:
        """The grouping factor."""
        return Category(self.column)

    @property
    def slope_bases(self) -> tuple[Basis, ...]:
        """The slopes, with a `Linear` basis for each plain column."""
        bases = (s if isinstance(s, Basis) else Linear(column=s) for s in self.slopes)
        return tuple(term for basis in bases for term in basis.terms)

    @property
    def selection(self) -> ColumnSelection:
        own = ColumnSelection((), (self.category,))
        return ColumnSelection.merge([own, *(basis.selection for basis in self.slope_bases)])

    @property
    def label(self) -> str:
        return ":".join(map(str, self.category.keys))

    def names(self, predictors: tuple[str, ...]) -> Sequence[str]:
        """Return no names: the effects are stored sparsely, outside the dense design matrix."""
        return ()

    def columns(self, x: Array) -> Array:
        return np.empty((len(x), 0))

    def get_scales(self, effect_count: int) -> tuple[Scale, ...]:
        """Return `tau0` per effect, or raise `InputError` if its length is wrong."""
        if not isinstance(self.tau0, tuple):
            return (cast(Scale, self.tau0),) * effect_count
        if len(self.tau0) != effect_count:
            raise InputError(
                f"tau0 must be one value or one per effect: the groups of {self.label} have "
                f"{effect_count} effect(s), got {len(self.tau0)} values"
            )
        return self.tau0


def _validate_scale(value: object) -> Scale:
    return value if isinstance(value, ScalePrior) else validate_positive("tau0 of Groups", value)
