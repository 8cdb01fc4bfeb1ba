"""A graph of flat vectors, which are functions of one input vector.

A value has shape (size, points). Shapes and axes are resolved when the graph is built, so every
way of indexing, broadcasting or stacking is a `Gather`, and every sum is a `Linear`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from itertools import count

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ...analytic.inputs.arrays import Array
from ...analytic.integration.forms import Indices

_serial_numbers = count()


class Expression(ABC):
    """One node.

    Attributes
    ----------
    example : ndarray, shape (size, 1)
        The value at an arbitrary input.
    variables : int
        A bit mask of the model's variables on which the value depends.
    serial : int
        Greater than that of each argument.
    """

    def __init__(self, *args: Expression, example: Array | None = None, variables: int = 0) -> None:
        self.args, self.serial, self.variables = args, next(_serial_numbers), variables
        for arg in args:
            self.variables |= arg.variables
        self.example = self.evaluate(*(arg.example for arg in args)) if example is None else example
        self.size = len(self.example)

    @abstractmethod
    def evaluate(self, *values: Array) -> Array:
        """Compute the value from those of `args`."""


class Constant(Expression):
    """A vector that does not depend on the input."""

    def __init__(self, value: ArrayLike) -> None:
        self.value = np.asarray(value, dtype=np.float64).ravel()
        super().__init__()

    def evaluate(self, *values: Array) -> Array:
        return self.value[:, None]


class Input(Expression):
    """The elements `span` of the input vector, which belong to the variable at `index`."""

    def __init__(self, span: slice, index: int) -> None:
        self.span = span
        example = np.random.default_rng(index).uniform(0.2, 0.8, (span.stop - span.start, 1))
        super().__init__(example=example, variables=1 << index)

    def evaluate(self, *values: Array) -> Array:
        return values[0]


class Gather(Expression):
    """The elements at `indices` of the concatenated arguments."""

    def __init__(self, args: Sequence[Expression], indices: Indices) -> None:
        self.indices = indices
        super().__init__(*args)

    def evaluate(self, *values: Array) -> Array:
        if len(values) == 1:
            return values[0][self.indices]
        point_count = max(value.shape[1] for value in values)
        widened = [np.broadcast_to(value, (len(value), point_count)) for value in values]
        return np.concatenate(widened)[self.indices]


class Linear(Expression):
    """A constant matrix times the argument."""

    def __init__(self, matrix: sparse.csr_array | Array, arg: Expression) -> None:
        self.matrix = matrix
        super().__init__(arg)

    def evaluate(self, *values: Array) -> Array:
        return self.matrix @ values[0]


class Elementwise(Expression):
    """A function of corresponding elements. An argument of size 1 is broadcast."""

    def __init__(self, name: str, function: Callable[..., Array], *args: Expression) -> None:
        self.name, self.function = name, function
        super().__init__(*args)

    def evaluate(self, *values: Array) -> Array:
        return self.function(*values)


class Function(Expression):
    """Any other operation. `function` maps arrays that have the points on their first axis."""

    def __init__(
        self,
        name: str,
        function: Callable[..., Array],
        args: Sequence[Expression],
        shapes: Sequence[tuple[int, ...]],
    ) -> None:
        self.name, self.function, self.shapes = name, function, shapes
        super().__init__(*args)

    def evaluate(self, *values: Array) -> Array:
        arrays = [
            value.T.reshape(value.shape[1], *shape)
            for value, shape in zip(values, self.shapes, strict=True)
        ]
        result = self.function(*arrays)
        return np.ascontiguousarray(result.reshape(len(result), math.prod(result.shape[1:])).T)


def sort_ancestors(
    outputs: Iterable[Expression],
    get_args: Callable[[Expression], Iterable[Expression]] = lambda node: node.args,
) -> list[Expression]:
    """List `outputs` and all that they depend on, arguments first."""
    stack = list(outputs)
    found = set(stack)
    while stack:
        new = set(get_args(stack.pop())) - found
        found |= new
        stack += new
    return sorted(found, key=lambda node: node.serial)


class Program:
    """Evaluates `outputs`, and frees each intermediate value after its last use.

    If `coordinates` are given, a point holds only these elements of the input, and the rest are 0.
    """

    def __init__(self, outputs: Sequence[Expression], coordinates: Indices | None = None) -> None:
        self._outputs, self._nodes = outputs, sort_ancestors(outputs)
        self._rows: dict[Expression, slice | Indices] = {}
        for node in self._nodes:
            if isinstance(node, Input) and coordinates is None:
                self._rows[node] = node.span
            elif isinstance(node, Input) and coordinates is not None:
                own = np.arange(node.span.start, node.span.stop)
                positions = np.searchsorted(coordinates, own)
                self._rows[node] = np.where(np.isin(own, coordinates), positions, -1)
        last_use = {arg: node for node in self._nodes for arg in node.args}
        self._expired: dict[Expression, list[Expression]] = {node: [] for node in self._nodes}
        for arg in last_use.keys() - set(outputs):
            self._expired[last_use[arg]].append(arg)
        self.cost = sum(
            node.size * (1 + len(node.args) * max(map(len, node.shapes), default=0) * 4)
            if isinstance(node, Function)
            else node.size
            for node in self._nodes
            if node.variables
        )

    @np.errstate(all="ignore")
    def run(self, points: Array) -> list[Array]:
        """Evaluate at `points`, shape (points, inputs), giving arrays of shape (size, points)."""
        source, values = np.vstack([points.T, np.zeros(len(points))]), dict[Expression, Array]()
        for node in self._nodes:
            args = (
                [source[self._rows[node]]]
                if node in self._rows
                else map(values.__getitem__, node.args)
            )
            values[node] = node.evaluate(*args)
            for arg in self._expired[node]:
                del values[arg]
        return [np.broadcast_to(values[node], (node.size, len(points))) for node in self._outputs]

    def run_in_batches(self, points: Array) -> Array:
        """Evaluate in bounded memory, giving the joined outputs with shape (…, size)."""
        flat = points.reshape(math.prod(points.shape[:-1]), points.shape[-1])
        size = max(2**23 // (self.cost + 1), 1)
        batches = [self.run(flat[start : start + size]) for start in range(0, len(flat) or 1, size)]
        result = np.hstack([np.vstack(batch, dtype=np.float64) for batch in batches]).T
        return result.reshape(*points.shape[:-1], result.shape[1])
