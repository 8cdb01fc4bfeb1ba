"""The variables of a posterior: names, shapes, dimensions and coordinates.

A *variable* is what a sampler names (`q`, `beta`, `sigma`). A *parameter* is one element of a
variable. A *point* is an array whose last axis runs over all parameters, variable by variable, in
row-major order.
"""

# Annotations stay text, because they name modules that are imported lazily.
from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, product
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from .inputs.arrays import Array

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Variable:
    """One named array of parameters. `Variable("mu")` is a scalar.

    Parameters
    ----------
    name : str
        The name that a sampler's output uses.
    dims : tuple of str, default ()
        One dimension name per axis.
    coords : tuple of tuple, default ()
        The labels along each axis. Their lengths are the shape.
    is_named_by_label : bool, default False
        Whether a vector's parameters are named by their labels alone (`intercept`), instead of
        ArviZ's flat names (`beta[intercept]`).
    """

    name: str
    dims: tuple[str, ...] = ()
    coords: tuple[tuple[Hashable, ...], ...] = ()
    is_named_by_label: bool = False

    @classmethod
    def from_labels(cls, name: str, dim: str, labels: Sequence[str]) -> Self:
        """Create a vector whose parameters are named by `labels` alone."""
        return cls(name, (dim,), (tuple(labels),), is_named_by_label=True)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return tuple(map(len, self.coords))

    @property
    def size(self) -> int:
        """The number of parameters."""
        return math.prod(self.shape)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """Each element's coordinates as text, such as `Aitkin` or `0, 1`."""
        return tuple(", ".join(map(str, index)) for index in product(*self.coords))

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """Each element's name."""
        if not self.dims:
            return (self.name,)
        if self.is_named_by_label:
            return self.labels
        return tuple(f"{self.name}[{label}]" for label in self.labels)


class VariableLayout(Mapping[str, Variable]):
    """The variables of a posterior, by name, in the order of a point's last axis.

    Parameters
    ----------
    variables : iterable of Variable
    """

    def __init__(self, variables: Iterable[Variable]) -> None:
        self._variables = {variable.name: variable for variable in variables}

    def __getitem__(self, name: str) -> Variable:
        return self._variables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)

    def __repr__(self) -> str:
        return f"VariableLayout({list(self.values())})"

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """Every parameter's name."""
        return tuple(name for variable in self.values() for name in variable.parameters)

    @cached_property
    def slices(self) -> dict[str, slice]:
        """Each variable's range along a point's last axis."""
        stops = accumulate(variable.size for variable in self.values())
        return {
            name: slice(stop - self[name].size, stop)
            for name, stop in zip(self, stops, strict=True)
        }

    def split(self, points: Array) -> dict[str, Array]:
        """Split points of shape (…, parameters) into arrays of shape (…, *variable.shape)."""
        return {
            name: points[..., span].reshape(points.shape[:-1] + self[name].shape)
            for name, span in self.slices.items()
        }

    def join(self, values: Mapping[str, ArrayLike]) -> Array:
        """Invert `split`."""
        columns = []
        for name, variable in self.items():
            array = np.asarray(values[name])
            batch_shape = array.shape[: array.ndim - len(variable.shape)]
            columns.append(array.reshape(*batch_shape, variable.size))
        return np.concatenate(columns, axis=-1, dtype=np.float64)

    def to_dataset(self, values: Mapping[str, Array]) -> xr.Dataset:
        """Label arrays of shape (chain, draw, *variable.shape), as in ArviZ's posterior group."""
        import xarray as xr

        chain_count, draw_count = values[next(iter(self))].shape[:2]
        coords: dict[str, object] = {"chain": np.arange(chain_count), "draw": np.arange(draw_count)}
        for variable in self.values():
            coords |= zip(variable.dims, map(list, variable.coords), strict=True)
        arrays = {name: (("chain", "draw", *self[name].dims), values[name]) for name in self}
        return xr.Dataset(arrays, coords)
