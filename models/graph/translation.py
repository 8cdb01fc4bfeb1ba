"""Translates a PyTensor graph into expressions, by running it on symbolic arrays.

An operation on constants is performed at once. One that no rule covers stays correct but opaque:
PyTensor performs it point by point, and all its inputs become hyperparameters.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import sparse, special

from ...analytic import InputError
from ...analytic.inputs.arrays import Array
from ..twins import Tensor
from . import algebra, tensors
from . import pytensor_adapter as adapter
from .expression import Constant, Expression
from .tensors import Shaped, apply_broadcast, apply_function, rearrange, to_shaped

type Value = Shaped | Any  # a constant is whatever PyTensor holds: an array, a slice or None

_IDENTITIES = {
    "SpecifyShape", "SpecifyAssumptions", "ScalarFromTensor", "TensorFromScalar", "ViewOp",
    "DeepCopyOp", "TensorFromXTensor", "XTensorFromTensor", "CheckAndRaise", "Assert", "Print",
}  # fmt: skip
_REARRANGEMENTS = {
    "DimShuffle", "Subtensor", "AdvancedSubtensor", "Reshape", "Alloc", "ExtractDiag", "Split",
    "Repeat",
}  # fmt: skip
_REDUCTIONS: dict[str, Callable[..., Array]] = {
    "All": np.all,
    "Any": np.any,
    "Max": np.max,
    "Min": np.min,
    "Prod": np.prod,
    "LogSumExp": special.logsumexp,
}
_ALONG_AXIS: dict[str, Callable[..., Array]] = {
    "Softmax": special.softmax,
    "LogSoftmax": special.log_softmax,
}
_MAX_SCAN_OPERATION_COUNT = 400_000


def translate(outputs: Sequence[Tensor], known: Mapping[Tensor, Value]) -> list[Value]:
    """Translate `outputs`, given the values of the `known` variables."""
    values = dict(known)
    for node in adapter.sort_nodes(outputs, known):
        args = [values[arg] if arg in values else adapter.get_constant(arg) for arg in node.inputs]
        values.update(zip(node.outputs, _translate_node(node, args), strict=True))
    return [
        values[output] if output in values else adapter.get_constant(output) for output in outputs
    ]


def _translate_node(node: Tensor, args: list[Value]) -> Sequence[Value]:
    op, kind = node.op, type(node.op).__name__
    if kind == "CheckParameterValue":
        conditions = [to_shaped(condition) for condition in args[1:]]
        check = partial(apply_broadcast, partial(algebra.apply, "check"))
        return [_unwrap(reduce(check, conditions, to_shaped(args[0])), node.outputs[0])]
    if kind in _IDENTITIES:
        return args[:1]
    if kind in ("Shape", "Shape_i"):
        shape = np.array(args[0].shape if isinstance(args[0], Shaped) else np.shape(args[0]), int)
        return [shape if kind == "Shape" else np.array(shape[op.i])]
    if kind == "AllocEmpty":
        return [np.zeros(np.asarray(args).tolist(), op.dtype)]
    if kind == "Scan":
        return _unroll_scan(op, args)
    if inner := adapter.get_inner_graph(op):
        return translate(inner[1], dict(zip(inner[0], args, strict=True)))
    if adapter.is_random(op):
        raise InputError(
            f"the log density of pm_model is random: it contains a draw of {op}, which is not one "
            "of the model's variables. Register it in the model, or replace it by data"
        )
    if not any(isinstance(arg, Shaped) for arg in args):
        return adapter.perform(node, args)
    results = _apply_rule(node, kind, args) or _wrap_opaque(node, args)
    return list(map(_unwrap, results, node.outputs))


def _unwrap(result: Shaped, output: Tensor) -> Value:
    if isinstance(result.node, Constant):
        dtype = np.float64 if output.dtype.startswith("float") else output.dtype
        return result.node.value.reshape(result.shape).astype(dtype)
    return result


def _apply_rule(node: Tensor, kind: str, args: list[Value]) -> Sequence[Shaped] | None:
    op, first = node.op, to_shaped(args[0])
    has_constant_tail = not any(isinstance(arg, Shaped) for arg in args[1:])
    if kind in _REARRANGEMENTS and has_constant_tail:
        return list(map(first.take, adapter.perform(node, [first.positions, *args[1:]])))
    if kind in ("IncSubtensor", "AdvancedIncSubtensor"):
        is_constant_index = not any(isinstance(arg, Shaped) for arg in args[2:])
        return [_assign(op, first, to_shaped(args[1]), args[2:])] if is_constant_index else None
    if kind in ("Sum", *_REDUCTIONS, *_ALONG_AXIS):
        axes = list(range(len(first.shape)) if op.axis is None else np.atleast_1d(op.axis))
        if kind == "Sum":
            return [tensors.sum_axes(first, axes)]
        function = (_REDUCTIONS | _ALONG_AXIS)[kind]
        return [
            apply_function(
                kind,
                partial(function, axis=tuple(np.add(axes, 1, dtype=int) if axes else ())),
                first,
            )
        ]
    core = getattr(op, "core_op", op)
    match type(core).__name__:
        case "Elemwise" if len(node.outputs) == 1:
            build = partial(_apply_scalar_op, op.scalar_op, node.outputs[0].dtype)
            return [apply_broadcast(build, *map(to_shaped, args))]
        case "MakeVector":
            return [rearrange(lambda *items: np.array(items), *map(to_shaped, args))]
        case "Join" if core is op:
            return [rearrange(lambda *items: np.concatenate(items, op.axis), *map(to_shaped, args))]
        case "CumOp" if core is op and op.mode == "add":
            return [_accumulate(first, op.axis)]
        case "Dot":
            return [tensors.multiply_matrices(first, to_shaped(args[1]))]
        case "Cholesky" if core.lower:
            return [apply_function("cholesky", tensors.compute_cholesky, first)]
        case "SolveTriangular" if core.lower and core.b_ndim == 1 and not core.unit_diagonal:
            return [tensors.solve_triangular(first, to_shaped(args[1]))]
    return None


def _apply_scalar_op(scalar_op: Tensor, dtype: str, *args: Expression) -> Expression:
    name, first, last = type(scalar_op).__name__.lower(), args[0], args[-1]
    match name:
        case "identity":
            return first
        case "cast":
            if dtype == "bool":
                return algebra.apply("or", first, first)
            return first if dtype.startswith("float") else algebra.apply("trunc", first)
        case "second":
            return algebra.broadcast(last, max(first.size, last.size))
        case "add" | "mul":
            return reduce(partial(algebra.apply, name), args)
        case "neg":
            return algebra.negate(first)
        case "sub":
            return algebra.add(first, algebra.negate(last))
        case "truediv":
            return algebra.multiply(first, algebra.apply("reciprocal", last))
        case "softplus":
            return algebra.negate(algebra.apply("log_sigmoid", algebra.negate(first)))
        case "sqr" | "pow" if name == "sqr" or algebra.is_equal(last, 2):
            return algebra.broadcast(algebra.apply("square", first), max(first.size, last.size))
        case _ if name in algebra.FUNCTIONS:
            return algebra.apply(name, *args)
    return algebra.apply(name, *args, function=adapter.get_array_function(scalar_op))


def _assign(op: Tensor, array: Shaped, update: Shaped, index_values: list[Value]) -> Shaped:
    """Translate `set_subtensor` and `inc_subtensor`."""
    targets = array.positions[adapter.build_index(op, index_values)]
    update = update.broadcast_to(np.shape(targets))
    if op.set_instead_of_inc:
        indices = np.arange(array.node.size)
        indices[np.ravel(targets)] = array.node.size + np.arange(update.node.size)
        return Shaped(algebra.gather([array.node, update.node], indices), array.shape)
    scattered = algebra.sum_by_index(update.node, np.ravel(targets), array.node.size)
    return Shaped(algebra.add(array.node, scattered), array.shape)


def _accumulate(array: Shaped, axis: int | None) -> Shaped:
    """Translate a cumulative sum."""
    positions = array.positions.ravel() if axis is None else array.positions
    lines = np.moveaxis(positions, axis or 0, -1).reshape(-1, positions.shape[axis or 0])
    rows, columns = (lines[:, index].ravel() for index in np.tril_indices(lines.shape[1]))
    matrix = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(positions.size,) * 2)
    return Shaped(algebra.transform(matrix, array.node), positions.shape)


def _wrap_opaque(node: Tensor, args: list[Value]) -> list[Shaped]:
    varying = [index for index, arg in enumerate(args) if isinstance(arg, Shaped)]

    def perform_at(arrays: Sequence[Array]) -> list[Array]:
        inputs = list(args)
        for index, array in zip(varying, arrays, strict=True):
            inputs[index] = np.array(array, node.inputs[index].dtype)
        return adapter.perform(node, inputs)

    examples = perform_at(
        [args[index].node.example.reshape(args[index].shape) for index in varying]
    )

    def perform_each(output: int, *stacks: Array) -> Array:
        results = np.full((len(stacks[0]), *np.shape(examples[output])), np.nan)
        for point, arrays in enumerate(zip(*stacks, strict=True)):
            try:
                results[point] = perform_at(arrays)[output]
            except np.linalg.LinAlgError, ValueError, IndexError:
                continue  # the point stays NaN, and is an error if it matters
        return results

    return [
        apply_function("opaque", partial(perform_each, output), *(args[index] for index in varying))
        for output in range(len(examples))
    ]


def _unroll_scan(op: Tensor, args: list[Value]) -> list[Value]:
    """Translate each step of a loop in turn."""
    loop, step_count = adapter.describe_scan(op, list(args)), int(np.asarray(args[0]))
    if step_count * loop.operation_count > _MAX_SCAN_OPERATION_COUNT:
        raise InputError(
            f"a scan may run at most {_MAX_SCAN_OPERATION_COUNT:,} operations, got {step_count:,} "
            f"steps of {loop.operation_count}: write it with array operations"
        )

    def get_row(array: Value, index: int) -> Value:
        if not isinstance(array, Shaped):
            return np.asarray(array[index])
        width = array.node.size // array.shape[0]
        return array.take(np.arange(index * width, (index + 1) * width).reshape(array.shape[1:]))

    histories = [
        [get_row(buffer, row) for row in range(-min(taps))] for buffer, taps in loop.states
    ]
    histories += [[] for _ in range(loop.stateless_count)]
    carried = loop.carried
    for step in range(step_count):
        inputs = [get_row(sequence, step) for sequence in loop.sequences]
        for history, (_, taps) in zip(histories, loop.states, strict=False):
            inputs += [history[tap] for tap in taps]
        inputs += [*carried, *loop.non_sequences]
        results = translate(loop.outputs, dict(zip(loop.inputs, inputs, strict=True)))
        for history, result in zip(histories, results, strict=False):
            history.append(result)
        carried = results[len(histories) :]
    stacked = [
        rearrange(lambda *rows: np.stack(rows), *map(to_shaped, history))
        if any(isinstance(row, Shaped) for row in history)
        else np.array(history)
        for history in histories
    ]
    return [*stacked, *carried]
