"""The two NUTS implementations. Each returns plain arrays of shape (chain, draw, …)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import cast

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
from nutpie.compile_pymc import CompiledPyMCModel
from pytensor.gradient import grad
from rich.console import Console

from ..analytic.inputs.arrays import Array
from ..analytic.layout import VariableLayout
from .nutpie_adapter import Arrays, run_chains, wrap_callback
from .pymc_adapter import compile_numba, isolate_pymc, rewrite_like_sampler
from .twins import CompactModel, Tensor

# From nutpie's names to PyMC's, which ArviZ expects.
_STATISTIC_NAMES = {
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "depth": "tree_depth",
    "maxdepth_reached": "reached_max_treedepth",
    "mean_tree_accept": "acceptance_rate",
}
_BLOCK_ENTRY_COUNT = 1 << 18
_MIN_PARALLEL_ENTRY_COUNT = 100_000  # with less data, threads spend their time waiting for the GIL


@dataclass(frozen=True)
class NutsSettings:
    """The validated options of `sample`."""

    draws: int
    chains: int
    tune: int
    target_accept: float
    seed: int
    progress: bool
    once: bool


def run_nutpie(
    target: pm.Model | CompactModel, variables: VariableLayout, settings: NutsSettings
) -> tuple[Arrays, Arrays]:
    """Sample `variables` with nutpie, and return their draws and the sampler's statistics."""
    is_compact = isinstance(target, CompactModel)
    cores = None
    with isolate_pymc(), Console(stderr=True, quiet=not settings.progress).status("Compiling"):
        if not is_compact:
            compiled = nutpie.compile_pymc_model(target, var_names=list(variables))
        elif settings.once or isinstance(target.data, Mapping) or target.evaluate:
            evaluate = target.evaluate or _compile_callback(target)
            evaluate(np.zeros(target.dim))  # compiles here, and not in the sampler's thread
            compiled = wrap_callback(target.dim, evaluate)
            entry_count = sum(values.size for values in target.arrays.values())
            cores = None if target.evaluate and entry_count >= _MIN_PARALLEL_ENTRY_COUNT else 1
        else:
            compiled = _compile_direct(target.log_density, target.dim).with_data(data=target.data)
    values, statistics = run_chains(
        compiled,
        {"z": (target.dim,)} if is_compact else {k: v.shape for k, v in variables.items()},
        _STATISTIC_NAMES,
        cores=cores,
        draws=settings.draws,
        tune=settings.tune,
        chains=settings.chains,
        seed=settings.seed,
        target_accept=settings.target_accept,
        progress_bar=settings.progress,
    )
    return (
        _constrain_draws(target, values["z"], variables) if is_compact else values,
        {_STATISTIC_NAMES[name]: column for name, column in statistics.items()},
    )


def _constrain_draws(target: CompactModel, z: Array, variables: VariableLayout) -> Arrays:
    """Map z, of shape (chain, draw, dim), in blocks, so that the temporaries stay small."""
    flat = z.reshape(-1, target.dim)
    values = {name: np.empty((len(flat), *variable.shape)) for name, variable in variables.items()}
    block_size = max(_BLOCK_ENTRY_COUNT // target.dim, 1)
    for start in range(0, len(flat), block_size):
        block = target.constrain(flat[start : start + block_size], np)
        for name, array in values.items():
            array[start : start + block_size] = block[name]
    return {name: array.reshape(z.shape[:2] + array.shape[1:]) for name, array in values.items()}


@lru_cache(maxsize=32)
def _compile_direct(log_density: Callable[[Tensor, Tensor], Tensor], dim: int) -> CompiledPyMCModel:
    """Compile a compact form with empty data, for calls from C. It stores only z."""
    model = CompactModel(dim, np.empty(0), log_density, lambda z, xp: {}).build()
    return cast(CompiledPyMCModel, nutpie.compile_pymc_model(model))


def _compile_callback(target: CompactModel) -> Callable[[Array], tuple[float, Array]]:
    """Compile a compact form for calls through Python.

    nutpie's C callbacks take seconds to compile in every process, while the density alone loads
    from PyTensor's disk cache. The Python calls cost a few tenths of a second per run.
    """
    arrays = {name: np.array(values, order="C") for name, values in target.arrays.items()}
    # With a free length, one entry of the cache serves every number of coefficients.
    z = pt.vector("z", shape=(target.dim if isinstance(target.data, Mapping) else None,))
    inputs = {k: pt.tensor(k, dtype=v.dtype, shape=(None,) * v.ndim) for k, v in arrays.items()}
    log_density = rewrite_like_sampler(target.build_log_density(z, inputs))
    function = compile_numba([z, *inputs.values()], [log_density, grad(log_density, z)])

    def evaluate(z: Array) -> tuple[float, Array]:
        log_density, gradient = function(z, *arrays.values())
        return float(log_density), gradient

    return evaluate


def run_pymc(
    target: pm.Model | CompactModel, variables: VariableLayout, settings: NutsSettings
) -> tuple[Arrays, Arrays]:
    """Sample `variables` with PyMC's NUTS, and return their draws and the sampler's statistics."""
    try:
        with isolate_pymc():
            tree = pm.sample(
                settings.draws,
                tune=settings.tune,
                chains=settings.chains,
                cores=1,  # worker processes would rerun a script that has no `__main__` guard
                random_seed=settings.seed,
                target_accept=settings.target_accept,
                quiet=not settings.progress,
                nuts_sampler="pymc",
                compute_convergence_checks=False,
                var_names=list(variables),
                model=target.build() if isinstance(target, CompactModel) else target,
            )
    except ValueError as error:
        if "Not enough samples" not in str(error):
            raise
        raise KeyboardInterrupt("sampling stopped during warm-up") from None
    # After Ctrl-C, PyMC returns a partial trace.
    if tree["sample_stats"]["energy"].shape != (settings.chains, settings.draws):
        raise KeyboardInterrupt("sampling stopped early")
    return (
        {name: tree["posterior"][name].to_numpy() for name in variables},
        {name: tree["sample_stats"][name].to_numpy() for name in _STATISTIC_NAMES.values()},
    )
