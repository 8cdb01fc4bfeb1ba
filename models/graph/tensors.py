"""Expressions with a shape, and the array operations that have a structure worth keeping."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...analytic.inputs.arrays import Array
from ...analytic.integration.forms import Indices
from ...analytic.integration.triangular import factor_cholesky, solve_lower
from . import algebra
from .expression import Constant, Expression, Function

_MAX_EXPANDED_PRODUCT_SIZE = 2**15  # of a product of two matrices that both vary


@dataclass(frozen=True)
class Shaped:
    """An array whose elements, in row-major order, are those of `node`."""

    node: Expression
    shape: tuple[int, ...]

    @property
    def positions(self) -> Indices:
        """Each element's index in `node`. Rearranging them shows what an operation does."""
        return np.arange(self.node.size).reshape(self.shape)

    def take(self, positions: Indices) -> Shaped:
        """Rearrange the elements as `positions` are."""
        return Shaped(algebra.gather([self.node], positions), np.shape(positions))

    def broadcast_to(self, shape: tuple[int, ...]) -> Shaped:
        """Broadcast, as NumPy does."""
        if math.prod(shape) == self.node.size:
            return Shaped(self.node, shape)
        return self.take(np.broadcast_to(self.positions, shape))


def to_shaped(value: Shaped | np.ndarray) -> Shaped:
    """Wrap a constant array."""
    return value if isinstance(value, Shaped) else Shaped(Constant(value), np.shape(value))


def apply_broadcast(function: Callable[..., Expression], *args: Shaped) -> Shaped:
    """Apply an elementwise constructor to the broadcast `args`."""
    shape = np.broadcast_shapes(*(arg.shape for arg in args))
    nodes = [arg.node if arg.node.size == 1 else arg.broadcast_to(shape).node for arg in args]
    return Shaped(function(*nodes), shape)


def rearrange(function: Callable[..., np.ndarray], *args: Shaped) -> Shaped:
    """Apply a `function` that only moves and copies the elements of `args`."""
    offsets = np.cumsum([0, *(arg.node.size for arg in args)])
    indices = function(
        *(arg.positions + offset for arg, offset in zip(args, offsets, strict=False))
    )
    return Shaped(algebra.gather([arg.node for arg in args], indices), np.shape(indices))


def apply_function(name: str, function: Callable[..., Array], *args: Shaped) -> Shaped:
    """Apply a `function` of arrays that have an extra first axis."""
    shape = function(*(arg.node.example.reshape(1, *arg.shape) for arg in args)).shape[1:]
    node = Function(name, function, [arg.node for arg in args], [arg.shape for arg in args])
    return Shaped(node if node.variables else Constant(node.example), shape)


def sum_axes(array: Shaped, axes: Sequence[int]) -> Shaped:
    """Sum over `axes`, which count from 0."""
    kept = tuple(1 if axis in axes else length for axis, length in enumerate(array.shape))
    targets = np.broadcast_to(np.arange(math.prod(kept)).reshape(kept), array.shape)
    shape = tuple(length for axis, length in enumerate(array.shape) if axis not in axes)
    if math.prod(kept) == array.node.size:
        return Shaped(array.node, shape)
    return Shaped(algebra.sum_by_index(array.node, targets.ravel(), math.prod(kept)), shape)


def multiply_matrices(left: Shaped, right: Shaped) -> Shaped:
    """Multiply stacks of matrices, as `numpy.matmul` does."""
    stack = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    rows, inner, columns = *left.shape[-2:], right.shape[-1]
    shape = (*stack, rows, columns)
    if isinstance(left.node, Constant) and right.node.size == inner:
        return Shaped(algebra.transform(left.node.value.reshape(-1, inner), right.node), shape)
    if isinstance(right.node, Constant) and left.node.size == inner:
        matrix = right.node.value.reshape(right.shape).mT.reshape(-1, inner)
        return Shaped(algebra.transform(matrix, left.node), shape)
    is_large = min(rows, columns) > 8 and math.prod(shape) * inner > _MAX_EXPANDED_PRODUCT_SIZE
    if is_large and left.node.variables and right.node.variables:
        left, right = (side.broadcast_to(stack + side.shape[-2:]) for side in (left, right))
        return apply_function("matmul", np.matmul, left, right)
    products = apply_broadcast(
        algebra.multiply,
        Shaped(left.node, (*left.shape, 1)),
        Shaped(right.node, (*right.shape[:-2], 1, inner, columns)),
    )
    return sum_axes(products, [len(shape) - 1])


def multiply_vectors(matrices: Shaped, vectors: Shaped) -> Shaped:
    """Multiply a stack of matrices by a stack of vectors."""
    product = multiply_matrices(matrices, Shaped(vectors.node, (*vectors.shape, 1)))
    return Shaped(product.node, product.shape[:-1])


def compute_cholesky(matrices: Array) -> Array:
    """Compute lower factors, which are NaN where a matrix is not positive definite."""
    return factor_cholesky(matrices.reshape(-1, *matrices.shape[-2:])).reshape(matrices.shape)


def compute_lower_solution(factors: Array, vectors: Array) -> Array:
    """Solve triangular systems, for stacks that broadcast."""
    size = vectors.shape[-1]
    stack = np.broadcast_shapes(factors.shape[:-2], vectors.shape[:-1])
    factors = np.broadcast_to(np.tril(factors), (*stack, size, size)).reshape(-1, size, size)
    vectors = np.broadcast_to(vectors, (*stack, size)).reshape(-1, size)
    return solve_lower(factors, vectors).reshape(*stack, size)


def invert_lower(factors: Shaped) -> Shaped:
    """Invert a stack of lower triangular matrices."""
    identity = np.eye(factors.shape[-1])
    return apply_function(
        "inverse",
        lambda stack: compute_lower_solution(stack[..., None, :, :], identity).mT,
        factors,
    )


def solve_triangular(factors: Shaped, vectors: Shaped) -> Shaped:
    """Solve lower triangular systems, whose stacks have the same number of axes."""
    if not factors.node.variables:
        return multiply_vectors(invert_lower(factors), vectors)
    stack = np.broadcast_shapes(factors.shape[:-2], vectors.shape[:-1])
    vectors = vectors.broadcast_to(stack + vectors.shape[-1:])
    return apply_function("solve_lower", compute_lower_solution, factors, vectors)
