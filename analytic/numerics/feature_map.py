"""The interface through which the numerical routines read a design matrix."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Protocol

from ..inputs.arrays import Array
from .double_double import DoubleDouble


class HarmonicBlock(NamedTuple):
    """Adjacent columns sin 2πt, cos 2πt, …, cos 2πKt, which a NUFFT never has to form."""

    order: int  # K
    span: slice
    compute_phase: Callable[[Array], Array]  # x ↦ t, in cycles


class FeatureMap(Protocol):
    """A map from predictors x, of shape (N, …), to a matrix A of shape (N, size)."""

    size: int
    intercept: bool  # whether column 0 is all ones
    rounding_counts: Array  # the float64 roundings in one entry of each column

    @cached_property
    def harmonic_blocks(self) -> list[HarmonicBlock]:
        """The blocks of columns that form a Fourier series."""
        ...

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The column names, for error messages."""
        ...

    def columns(self, x: Array, first_row: int = 0) -> Array:
        """Evaluate A, and raise `InputError` if an entry is not finite."""
        ...

    def evaluate_blocks(self, x: Array, without: slice | None = None) -> list[Array]:
        """Evaluate A as a list of column blocks, the intercept's first, omitting `without`."""
        ...

    def evaluate_double_double(self, x: Array) -> DoubleDouble:
        """Evaluate A to about 32 digits."""
        ...


def select_nufft_block(features: FeatureMap) -> HarmonicBlock | None:
    """Return the largest harmonic block, if a NUFFT is faster than forming its columns."""
    block = max(features.harmonic_blocks, key=lambda block: block.order, default=None)
    if block is None:
        return None
    dense_count = features.size + 1 - 2 * block.order  # each needs its own transform
    # Measured costs, in nanoseconds per row.
    nufft_cost = 16 * dense_count + 0.3 * dense_count**2
    dense_cost = 4 * features.size + 0.04 * features.size**2
    return block if nufft_cost < dense_cost and block.order >= 4 and dense_count <= 128 else None
