"""`Groups`, bound to the columns and the levels of x."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..inputs.arrays import Array
from ..inputs.schema import PredictorSchema
from ..layout import Variable
from ..scale_priors import ScalePrior
from .groups import Groups, Scale
from .naming import to_variable_name
from .term import Term, bind_terms


@dataclass(frozen=True)
class GroupTerm:
    """The J levels and the Q effects of one `Groups`.

    Attributes
    ----------
    basis : Groups
    factor : str
        The name of the grouping column.
    levels : tuple of str
        The labels, in the order of their codes.
    code_index : int
        The column of the encoded x that holds the codes.
    slope_terms : list of Term
    """

    basis: Groups
    factor: str
    levels: tuple[str, ...]
    code_index: int
    slope_terms: list[Term]

    @cached_property
    def effect_names(self) -> tuple[str, ...]:
        """The effects' names: "1" for the intercept, then one per slope column."""
        slopes = (name for term in self.slope_terms for name in term.names)
        return (*["1"] * self.basis.intercept, *slopes)

    @cached_property
    def scales(self) -> tuple[Scale, ...]:
        """Each effect's sd between levels, or its prior."""
        return self.basis.get_scales(len(self.effect_names))

    @property
    def is_correlated(self) -> bool:
        """Whether there is an unknown correlation matrix."""
        return self.basis.correlated and len(self.effect_names) > 1

    @cached_property
    def effect_variables(self) -> tuple[Variable, ...]:
        """One variable of shape (J,) per effect, such as `Days|Subject`."""
        dims, coords = (to_variable_name(f"{self.factor}__factor_dim"),), (self.levels,)
        names = (to_variable_name(f"{name}|{self.factor}") for name in self.effect_names)
        return tuple(Variable(name, dims, coords) for name in names)

    @cached_property
    def scale_variables(self) -> dict[int, Variable]:
        """By effect index, a scalar such as `Days|Subject_sigma` for each sd that has a prior."""
        return {
            index: Variable(f"{variable.name}_sigma")
            for index, variable in enumerate(self.effect_variables)
            if isinstance(self.scales[index], ScalePrior)
        }

    @cached_property
    def correlation_variable(self) -> Variable | None:
        """The correlations above the diagonal, in the order of `numpy.triu_indices`."""
        if not self.is_correlated:
            return None
        pairs = tuple(map(", ".join, combinations(self.effect_names, 2)))
        factor = to_variable_name(self.factor)
        return Variable(f"{factor}_corr", (f"{factor}__pair_dim",), (pairs,))

    def get_codes(self, x: Array) -> NDArray[np.intp]:
        """Return each row's level, of shape (N,). A code of J or more is a new level."""
        return np.asarray(x if x.ndim == 1 else x[:, self.code_index]).astype(np.intp)

    def evaluate_effects(self, x: Array) -> Array:
        """Evaluate the effects' columns, of shape (N, Q).

        Raises
        ------
        InputError
            If an entry is not finite.
        """
        x = np.asarray(x, dtype=np.float64)
        with np.errstate(all="ignore"):
            slopes = [term.basis.columns(term.select_predictors(x)) for term in self.slope_terms]
        effects = np.hstack([np.ones((len(x), int(self.basis.intercept))), *slopes])
        if not np.isfinite(effects).all():
            row, index = np.argwhere(~np.isfinite(effects))[0]
            raise InputError(
                f"the slope {self.effect_variables[index].name} must be finite, but it is "
                f"{effects[row, index]} at x = {x[row]}"
            )
        return effects


def bind_groups(bases: Sequence[Groups], predictors: PredictorSchema) -> list[GroupTerm]:
    """Bind each of `bases` to `predictors`.

    Raises
    ------
    InputError
        If a column is missing, `tau0` has the wrong length, or two terms have the same variable.
    """
    terms, names = [], set()
    for basis in bases:
        index = predictors.get_index(basis.category)
        slope_terms = bind_terms(basis.slope_bases, predictors, start=0)
        term = GroupTerm(
            basis, predictors.names[index], predictors.types[index].levels, index, slope_terms
        )
        basis.get_scales(len(term.effect_names))
        for variable in filter(None, [*term.effect_variables, term.correlation_variable]):
            if variable.name in names:
                raise InputError(
                    f"the model has {variable.name} twice: put the effects that vary with "
                    f"{term.factor} in one Groups"
                )
            names.add(variable.name)
        terms.append(term)
    return terms
