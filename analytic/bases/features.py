"""A basis of user-defined functions."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..inputs.arrays import Array
from ..scale_priors import ScalePrior
from .base import Basis, PerColumn, validate_coefficient_count

type Feature = Callable[[Array], ArrayLike]


@dataclass(frozen=True, repr=False)
class Features(Basis):
    """One column per function of x.

    Parameters
    ----------
    functions : callable, iterable of callable, or mapping from name to callable
        Each maps a float array of shape (N,) or (N, predictors) to shape (N,), row by row.
    tau0 : float, sequence of float or ScalePrior, default inf
        The prior sd, for all columns or per column. Infinity is a flat prior.
    mean : float or sequence of float, default 0
        The prior mean.
    labels : tuple of str, optional
        The coefficients' names. A mapping's keys set them.

    Raises
    ------
    InputError
        If a function is not callable. A fit also raises it if a function fails, returns another
        shape, or depends on other rows.
    """

    functions: Feature | Iterable[Feature] | Mapping[str, Feature]
    tau0: PerColumn | ScalePrior = math.inf
    mean: PerColumn = 0
    labels: tuple[str, ...] = field(default=(), kw_only=True)

    is_continuous = False

    def __post_init__(self) -> None:
        super().__post_init__()
        given = self.functions
        if isinstance(given, Mapping):
            self._store(labels=tuple(map(str, given)))
            given = given.values()
        functions = tuple(given) if isinstance(given, Iterable) else (given,)
        if not all(map(callable, functions)):
            raise InputError(f"functions must be callable, got {functions!r}")
        if self.labels and len(self.labels) != len(functions):
            raise InputError(f"labels must be one per function, got {self.labels!r}")
        validate_coefficient_count(len(functions))
        self._store(functions=functions, labels=tuple(self.labels))

    @property
    def _functions(self) -> tuple[Feature, ...]:
        return cast(tuple[Feature, ...], self.functions)

    def names(self, predictors: tuple[str, ...]) -> Sequence[str]:
        names = [getattr(function, "__name__", "") for function in self._functions]
        return self.labels or [
            name if name.isidentifier() else f"phi {j + 1}" for j, name in enumerate(names)
        ]

    def columns(self, x: Array) -> Array:
        columns = np.empty((len(self._functions), len(x)))
        for j, (name, function) in enumerate(zip(self.names(()), self._functions, strict=True)):
            columns[j] = _evaluate_feature(name, function, x)
            if len(x) > 1 and np.isfinite(columns[j]).all():
                _validate_row_independence(name, function, x, columns[j])
        return columns.T

    def is_column_prefix_of(self, other: Basis) -> bool:
        return (
            type(other) is Features and self._functions == other._functions[: len(self._functions)]
        )


def _evaluate_feature(name: str, function: Feature, x: Array) -> np.ndarray:
    try:
        with np.errstate(all="ignore"):  # a non-finite value is rejected later, with its row
            values = np.asarray(function(np.array(x))) if len(x) else np.empty(0)
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        raise InputError(
            f"feature {name} gets x as a NumPy array, here of shape {x.shape}, so write np.sin(x) "
            f"or x[:, 0]. It raised {type(error).__name__}: {error}"
        ) from error
    if values.dtype.kind not in "biuf" or values.shape not in ((), (len(x),), (len(x), 1)):
        raise InputError(
            f"feature {name} must return one real number per row, shape ({len(x)},), "
            f"got {values.dtype} of shape {values.shape}"
        )
    return values.reshape(-1)


def _validate_row_independence(name: str, function: Feature, x: Array, values: Array) -> None:
    """A feature such as x − x.mean() would silently change between blocks and predictions."""
    row = int(np.argmax(np.abs(values)))
    alone = _evaluate_feature(name, function, x[row : row + 1])[0]
    if not math.isclose(alone, values[row], rel_tol=1e-6):
        raise InputError(
            f"feature {name} must depend on each row's own x alone, but at x = {x[row]} it gives "
            f"{values[row]} among other rows and {alone} alone: fix any mean or scale beforehand"
        )
