"""Every use of nutpie's undocumented interfaces: Python callbacks and the raw Arrow trace."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import nutpie
import pyarrow as pa
from nutpie.compiled_pyfunc import from_pyfunc
from nutpie.sample import CompiledModel

from ..analytic.inputs.arrays import Array

type Arrays = dict[str, np.ndarray]


def wrap_callback(dim: int, evaluate: Callable[[Array], tuple[float, Array]]) -> CompiledModel:
    """Wrap `evaluate(z)`, a log density and its gradient, as a nutpie model that stores `z`."""
    return from_pyfunc(
        dim,
        make_logp_fn=lambda: evaluate,
        make_expand_fn=lambda *_: lambda z: {"z": z},
        expanded_dtypes=[np.dtype(np.float64)],
        expanded_shapes=[(dim,)],
        expanded_names=["z"],
    )


def run_chains(
    compiled: CompiledModel,
    shapes: Mapping[str, tuple[int, ...]],
    statistic_names: Iterable[str],
    *,
    draws: int,
    tune: int,
    **options: Any,
) -> tuple[Arrays, Arrays]:
    """Run `nutpie.sample` with `options`, and return the draws and the sampler's statistics.

    Each variable in `shapes` has the shape (chain, draw, *shape), and each statistic the shape
    (chain, draw). Warm-up is left out. An interrupted run raises `KeyboardInterrupt`.
    """
    run: Any = nutpie.sample(
        compiled,
        draws=draws,
        tune=tune,
        return_raw_trace=True,  # the conversion to ArviZ takes as long as a compact run
        blocking=False,  # a blocking call catches Ctrl-C and returns a partial trace
        **options,
    )
    try:
        draw_tables, statistic_tables = run.wait().get_arrow_trace()
    except BaseException:
        run.cancel()
        raise

    def stack_column(tables: list[Any], name: str, shape: tuple[int, ...]) -> np.ndarray:
        columns = [pa.array(table.column(name)).slice(tune) for table in tables]
        if any(len(column) != draws for column in columns):
            raise KeyboardInterrupt("sampling stopped early")
        flat = (column.flatten() if hasattr(column, "flatten") else column for column in columns)
        return np.stack([v.to_numpy(zero_copy_only=False).reshape(draws, *shape) for v in flat])

    return (
        {name: stack_column(draw_tables, name, shape) for name, shape in shapes.items()},
        {name: stack_column(statistic_tables, name, ()) for name in statistic_names},
    )
