"""Every use that the graph reader makes of PyTensor's operator interfaces."""

from collections.abc import Callable, Collection, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant, clone_get_equiv
from pytensor.graph.replace import clone_replace
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors, graph_inputs, toposort
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.subtensor import unflatten_index_variables

from ...analytic import InputError
from ...analytic.inputs.arrays import Array
from ..twins import Tensor


class Loop(NamedTuple):
    """A `scan`. Its step maps sequences, lagged states, carried values and the rest to outputs."""

    inputs: list[Tensor]
    outputs: list[Tensor]  # states, stateless outputs, carried values
    sequences: list[object]
    states: list[tuple[object, tuple[int, ...]]]  # each one's initial rows, and its negative lags
    stateless_count: int
    carried: list[object]
    non_sequences: list[object]
    operation_count: int


def sort_nodes(outputs: Sequence[Tensor], known: Collection[Tensor]) -> list[Tensor]:
    """List the operations between the `known` variables and `outputs`, inputs first."""
    return list(toposort(outputs, blockers=known))


def get_constant(variable: Tensor) -> Any:
    """Get the value of a constant or of a `pm.Data`."""
    if isinstance(variable, Constant):
        return variable.data
    if isinstance(variable, SharedVariable):
        return variable.get_value()
    raise InputError(f"pm_model depends on the symbolic input {variable}, which has no value")


def copy_data(outputs: Sequence[Tensor]) -> dict[Tensor, Array]:
    """Copy the current value of each `pm.Data`, and each length of a dimension, in a graph."""
    return {
        variable: variable.get_value()
        for variable in ancestors(outputs)
        if isinstance(variable, SharedVariable) and hasattr(variable.type, "dtype")
    }


def replace_variables(
    outputs: Sequence[Tensor], replacements: dict[Tensor, Tensor]
) -> list[Tensor]:
    """Copy a graph, with some variables replaced."""
    return clone_replace(list(outputs), replacements, rebuild_strict=False)


def freeze_data(outputs: Sequence[Tensor], data: dict[Tensor, Array]) -> list[Tensor]:
    """Copy a graph, with constants in place of the variables in `data`."""
    return replace_variables(outputs, {key: key.type.make_constant(data[key]) for key in data})


def get_inner_graph(op: Tensor) -> tuple[list[Tensor], list[Tensor]] | None:
    """Get the inputs and outputs of an operator that is defined by a graph."""
    return (list(op.inner_inputs), list(op.inner_outputs)) if isinstance(op, OpFromGraph) else None


def is_random(op: Tensor) -> bool:
    """Return whether an operator draws random numbers."""
    return isinstance(op, RandomVariable)


def perform(node: Tensor, args: Sequence[object]) -> list[Any]:
    """Run the reference implementation of one operation."""
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.prepare_node(node, None, None, "py")
    node.op.perform(node, list(args), storage)
    return [cell[0] for cell in storage]


def get_array_function(scalar_op: Tensor) -> Callable[..., Array]:
    """Get the NumPy or SciPy function that a scalar operator names, or else vectorize it."""
    if specification := getattr(scalar_op, "nfunc_spec", None):
        module, _, name = specification[0].rpartition(".")
        function = getattr(import_module(module or "numpy"), name)
    else:
        function = np.vectorize(scalar_op.impl, otypes=[np.float64])
    return lambda *args: function(*(np.asarray(arg, np.float64) for arg in args))


def build_index(op: Tensor, index_values: Sequence[object]) -> tuple[Any, ...]:
    """Build the NumPy index of a `set_subtensor` or an `inc_subtensor`."""
    return tuple(unflatten_index_variables(list(index_values), op.idx_list))


def describe_scan(op: Tensor, args: list[object]) -> Loop:
    """Sort the arguments of a `scan` by their role."""
    info = op.info
    if info.as_while or info.n_mit_mot:
        raise InputError(
            "pm_model has a scan with a stop condition or a gradient, which solve cannot unroll: "
            "give it a fixed number of steps"
        )
    buffers = [*op.outer_mitsot(args), *op.outer_sitsot(args)]
    lags = [*info.mit_sot_in_slices, *info.sit_sot_in_slices]
    return Loop(
        list(op.inner_inputs),
        list(op.inner_outputs),
        list(op.outer_seqs(args)),
        list(zip(buffers, lags, strict=True)),
        info.n_nit_sot,
        list(op.outer_untraced_sit_sot(args)),
        list(op.outer_non_seqs(args)),
        len(sort_nodes(op.inner_outputs, ())),
    )


def lower_named_dimensions(outputs: Sequence[Tensor]) -> list[Tensor]:
    """Rewrite the operations of `pymc.dims` as those on plain tensors, in a copy of the graph."""
    if not any(hasattr(variable.type, "dims") for variable in ancestors(outputs)):
        return list(outputs)
    plain = [output.values if hasattr(output.type, "dims") else output for output in outputs]
    copies: Any = clone_get_equiv(list(graph_inputs(plain)), plain, False, False)
    lowered: Any = rewrite_graph([copies[output] for output in plain], include=("lower_xtensor",))
    return list(lowered)


def evaluate_directly(
    outputs: Sequence[Tensor],
    inputs: Sequence[Tensor],
    args: Sequence[Array],
    rng: np.random.Generator | None = None,
) -> list[Array] | None:
    """Evaluate a graph by PyTensor's reference implementations, without compiling it.

    Random variables are drawn from `rng`. Returns None if a parameter check fails, or if an
    operator needs a compiler.
    """
    values: dict[Tensor, Any] = dict(zip(inputs, args, strict=True))
    for node in sort_nodes(outputs, inputs):
        operands = [values[arg] if arg in values else get_constant(arg) for arg in node.inputs]
        if rng and is_random(node.op):
            operands[0] = rng.spawn(1)[0]
        if inner := get_inner_graph(node.op):
            results = evaluate_directly(inner[1], inner[0], operands, rng)
        elif type(node.op).__name__ in ("TensorFromXTensor", "XTensorFromTensor"):
            results = operands
        else:
            try:
                results = perform(node, operands)
            except ValueError, NotImplementedError, AttributeError:
                return None
        if results is None:
            return None
        values.update(zip(node.outputs, results, strict=True))
    return [values[output] if output in values else get_constant(output) for output in outputs]
