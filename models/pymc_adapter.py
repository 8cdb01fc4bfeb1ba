"""Every use of the global state and the undocumented interfaces of PyMC and PyTensor."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import pymc as pm
from pymc.distributions.transforms import _default_transform
from pymc.model.core import MODEL_MANAGER
from pytensor.compile.maker import function
from pytensor.compile.mode import Mode
from pytensor.configdefaults import config
from pytensor.graph.rewriting.utils import rewrite_graph

from ..analytic.inputs.arrays import Array
from .twins import Tensor

# While they compile, PyTensor and nutpie save and restore process-wide flags and warning filters.
# Two threads that interleave would each restore the other's temporary values.
_LOCK = threading.RLock()
# A few evaluations by NumPy take less time than Numba needs to compile one.
_INTERPRETER = Mode(linker="py", optimizer="None")
_SAMPLER_REWRITES = (
    "lower_xtensor",
    "canonicalize",
    "stabilize",
    "local_check_parameter_to_ninf_switch",
)


@contextmanager
def isolate_pymc() -> Iterator[None]:
    """Run a block with no open `pm.Model`, in float64, and in one thread at a time.

    PyTensor has no per-thread float type. If `floatX` is not float64, it is changed for the
    duration of the block.
    """
    with (
        _LOCK,
        nullcontext() if config.floatX == "float64" else config.change_flags(floatX="float64"),
    ):
        open_models, MODEL_MANAGER.active_contexts = MODEL_MANAGER.active_contexts, []
        try:
            yield
        finally:
            MODEL_MANAGER.active_contexts = open_models


def rewrite_like_sampler(graph: Tensor) -> Tensor:
    """Apply a sampler's rewrites to a copy of a graph, or of a list of graphs.

    They make expressions such as log(1 − sigmoid(x)) stable, and make the log density −inf where
    a distribution's parameter is invalid.
    """
    return rewrite_graph(graph, include=_SAMPLER_REWRITES, clone=True)


def compile_interpreted(
    inputs: Sequence[Tensor], outputs: Sequence[Tensor]
) -> Callable[..., list[Array]]:
    """Return a NumPy function of a graph, after `rewrite_like_sampler`."""
    rewritten = rewrite_like_sampler(list(outputs))
    compiled: Any = function(list(inputs), rewritten, mode=_INTERPRETER, on_unused_input="ignore")
    return compiled


def compile_numba(
    inputs: Sequence[Tensor], outputs: Sequence[Tensor]
) -> Callable[..., tuple[Array, ...]]:
    """Return the Numba function of a graph, without PyTensor's per-call overhead.

    It checks no argument, and keeps the current values of the graph's shared variables. Numba
    compiles it, or loads it from the disk cache, on the first call.
    """
    compiled: Any = function(list(inputs), list(outputs), mode="NUMBA", on_unused_input="ignore")
    jitted, shared = compiled.vm.jit_fn, [v.get_value(borrow=True) for v in compiled.get_shared()]
    return (lambda *values: jitted(*values, *shared)) if shared else jitted


def has_default_transform(model: pm.Model, variable: Tensor) -> bool:
    """Return whether a free variable has its distribution's own transform, or none."""
    transform = model.rvs_to_transforms[variable]
    default = _default_transform(variable.owner.op, variable)
    return transform is None or type(transform) is type(default)
