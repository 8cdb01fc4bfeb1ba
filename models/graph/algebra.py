"""Constructors of expressions, which fold constants and apply a few identities.

The identities expose structure (a sum and a product are the only arithmetic), avoid passes over
the rows, and keep log(1 − sigmoid(x)) and its like finite, as a sampler's compiler does.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeGuard

import numpy as np
from scipy import sparse

from ...analytic.inputs.arrays import Array
from ...analytic.integration.forms import Indices, build_summation
from .expression import Constant, Elementwise, Expression, Gather, Linear


def _compute_log_sigmoid(x: Array) -> Array:
    return np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))


FUNCTIONS: dict[str, Callable[..., Array]] = {
    "add": partial(np.add, dtype=np.float64),
    "mul": partial(np.multiply, dtype=np.float64),
    "square": partial(np.square, dtype=np.float64),
    "reciprocal": partial(np.divide, 1.0),
    "log": partial(np.log, dtype=np.float64),
    "exp": partial(np.exp, dtype=np.float64),
    "sigmoid": lambda x: 1 / (1 + np.exp(-1.0 * x)),
    "log_sigmoid": _compute_log_sigmoid,
    "switch": np.where,
    "abs": np.abs,
    "and": np.logical_and,
    "or": np.logical_or,
    "invert": np.logical_not,
    "trunc": np.trunc,
    "check": lambda value, is_valid: np.where(is_valid, value, -np.inf),
}
_RANGES = {"exp": (0, math.inf), "sigmoid": (0, 1)}  # both exclusive
_COMPARISONS = {"gt", "ge", "lt", "le"}


def is_named(node: Expression, *names: str) -> TypeGuard[Elementwise]:
    """Return whether `node` is one of these elementwise functions."""
    return isinstance(node, Elementwise) and node.name in names


def is_equal(node: Expression, value: float) -> bool:
    """Return whether `node` is a constant whose elements all equal `value`."""
    return isinstance(node, Constant) and bool((node.value == value).all())


def gather(args: Sequence[Expression], indices: Indices) -> Expression:
    """Select `indices` from the concatenation of `args`, without reading unused arguments."""
    indices = np.ravel(indices)
    if len(args) > 1:
        sizes = np.array([arg.size for arg in args])
        owners = np.searchsorted(np.cumsum(sizes), indices, side="right")
        is_used = np.bincount(owners, minlength=len(args)) > 0
        indices = indices - np.cumsum(sizes * ~is_used)[owners]
        args = [arg for arg, used in zip(args, is_used, strict=True) if used] or args[:1]
    if len(args) == 1:
        source = args[0]
        if len(indices) == source.size and np.array_equal(indices, np.arange(source.size)):
            return source
        if isinstance(source, Gather):
            return gather(source.args, source.indices[indices])
        if is_named(source, *_RANGES) and len(indices) <= source.size:
            return apply(source.name, gather(source.args, indices))
    return _fold(Gather(args, indices))


def concatenate(args: Sequence[Expression]) -> Expression:
    """Join `args` end to end."""
    return gather(args, np.arange(sum(arg.size for arg in args))) if args else Constant([])


def broadcast(node: Expression, size: int) -> Expression:
    """Repeat a node of size 1."""
    return node if node.size == size else gather([node], np.zeros(size, np.intp))


def transform(matrix: sparse.csr_array | Array, node: Expression) -> Expression:
    """Multiply by a constant matrix."""
    return _fold(Linear(matrix, node))


def sum_by_index(node: Expression, targets: Indices, size: int) -> Expression:
    """Add element k of `node` to element `targets[k]` of a vector of zeros."""
    if isinstance(node, Constant):
        return Constant(np.bincount(targets, node.value, minlength=size))
    return transform(build_summation(targets, size), node)


def sum_all(node: Expression) -> Expression:
    """Add up the elements."""
    return node if node.size == 1 else sum_by_index(node, np.zeros(node.size, np.intp), 1)


def add(first: Expression, second: Expression) -> Expression:
    """Add, elementwise."""
    return apply("add", first, second)


def multiply(first: Expression, second: Expression) -> Expression:
    """Multiply, elementwise."""
    return apply("mul", first, second)


def negate(node: Expression) -> Expression:
    """Change the sign."""
    return multiply(Constant(-1), node)


def apply(name: str, *args: Expression, function: Callable[..., Array] | None = None) -> Expression:
    """Apply an elementwise function, which is `FUNCTIONS[name]` by default."""
    function, size = function or FUNCTIONS[name], max(arg.size for arg in args)
    if not all(arg.size for arg in args):
        return Constant([])
    if name in ("add", "mul"):
        args = tuple(sorted(args, key=lambda arg: not isinstance(arg, Constant)))
    if any(arg.variables for arg in args):
        args = tuple(map(_compress, args))
        vectors = [arg for arg in args if arg.size > 1]
        if len(vectors) == 1 and _is_expansion(vector := vectors[0]):
            inner = [vector.args[0] if arg is vector else arg for arg in args]
            return gather([apply(name, *inner, function=function)], vector.indices)
        return broadcast(
            _simplify(name, function, args) or Elementwise(name, function, *args), size
        )
    return _fold(Elementwise(name, function, *args))


def _fold(node: Expression) -> Expression:
    return node if node.variables else Constant(node.example)


def _compress(node: Expression) -> Expression:
    """Reduce a vector of equal elements to one."""
    if isinstance(node, Constant) and node.size > 1 and is_equal(node, node.value[0]):
        return Constant(node.value[0])
    return node.args[0] if _is_expansion(node) and node.args[0].size == 1 else node


def _is_expansion(node: Expression) -> TypeGuard[Gather]:
    return isinstance(node, Gather) and len(node.args) == 1 and node.args[0].size < node.size


def _split_factor(node: Expression) -> tuple[Constant, Expression] | None:
    if is_named(node, "mul") and isinstance(node.args[0], Constant):
        return node.args[0], node.args[1]
    return None


def _simplify(
    name: str, function: Callable[..., Array], args: tuple[Expression, ...]
) -> Expression | None:
    first, last = args[0], args[-1]
    scaled = _split_factor(last)
    match name:
        case "add" if is_equal(first, 0):
            return last
        case "add" if is_equal(first, 1) and scaled and is_equal(scaled[0], -1):
            inner = scaled[1]
            return apply("sigmoid", negate(inner.args[0])) if is_named(inner, "sigmoid") else None
        case "mul" if is_equal(first, 0) or is_equal(first, 1):
            return first if is_equal(first, 0) else last
        case "mul" if isinstance(first, Constant) and scaled:
            return multiply(multiply(first, scaled[0]), scaled[1])
        case "mul" if first is last:
            return apply("square", first)
        case "reciprocal" | "sqrt" if scaled and (scaled[0].value > 0).all():
            return multiply(*(apply(name, factor, function=function) for factor in scaled))
        case "log" if scaled and (scaled[0].value > 0).all():
            return add(*(apply(name, factor) for factor in scaled))
        case "log" if is_named(first, "exp"):
            return first.args[0]
        case "log" if is_named(first, "sigmoid"):
            return apply("log_sigmoid", *first.args)
        case "log" if is_named(first, "add") and is_equal(first.args[0], 1):
            return apply("log1p", first.args[1], function=np.log1p)
        case "log1p" if is_named(first, "exp"):
            return negate(apply("log_sigmoid", negate(first.args[0])))
        case "log1p" if scaled and is_equal(scaled[0], -1) and is_named(scaled[1], "sigmoid"):
            return apply("log_sigmoid", negate(scaled[1].args[0]))
        case "check" if isinstance(last, Constant):
            return first if last.value.all() else Constant(-np.inf)
        case "switch" if isinstance(first, Constant):
            return _select(first.value != 0, args[1], last)
        case "and" | "or" if isinstance(first, Constant) or isinstance(last, Constant):
            constant, other = (first, last) if isinstance(first, Constant) else (last, first)
            if is_equal(constant, name == "or"):
                return constant
            return other if is_equal(constant, name == "and") else None
        case _ if name in _COMPARISONS and isinstance(last, Constant) and is_named(first, *_RANGES):
            lower, upper = _RANGES[first.name]
            if ((last.value <= lower) | (last.value >= upper)).all():
                return Constant(function(0.5, last.value))
    return None


def _select(condition: np.ndarray, if_true: Expression, if_false: Expression) -> Expression:
    if condition.all() or not condition.any():
        return if_true if condition.all() else if_false
    if is_named(if_true, "log_sigmoid") and is_named(if_false, "log_sigmoid"):
        return apply("log_sigmoid", _select(condition, if_true.args[0], if_false.args[0]))
    positions = np.arange(len(condition))
    indices = np.where(
        condition, positions % if_true.size, if_true.size + positions % if_false.size
    )
    return gather([if_true, if_false], indices)
