"""NUTS on a model's twin."""

# Annotations stay text, because they name modules that are imported lazily.
from __future__ import annotations

import sys
from collections.abc import Sized
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from ..analytic import InputError, Model, Posterior
from ..analytic.formatting import quote_value
from ..analytic.inputs.containers import is_dask_collection
from ..analytic.inputs.observations import Rows
from ..analytic.inputs.scalars import Seed, create_rng, validate_integer, validate_probability
from ..analytic.inputs.types import DataArgument
from ..analytic.model import require_data_names
from .registry import fit_unless_given, get_twin
from .twins import CompactModel

if TYPE_CHECKING:
    from xarray import DataTree

MAX_MEMORY_BYTES = 4 * 10**9
# Measured peaks, rounded up. A sampler stores its statistics and every warm-up step, and a value
# is held in the trace, in the stacked chains and in the temporaries of its transform.
_BYTES_PER_STEP = {"nutpie": 500, "pymc": 1000}
_BYTES_PER_VALUE = 32
_BYTES_PER_CHAIN = 50_000


class _TextbookDefaults(NamedTuple):
    tune: int = 1000
    target_accept: float = 0.9
    description: str = "the textbook model over all rows"


def sample(
    model: Model,
    *data: DataArgument,
    draws: int = 1000,
    chains: int = 4,
    seed: Seed = None,
    textbook: bool = False,
    sampler: Literal["nutpie", "pymc"] = "nutpie",
    tune: int | None = None,
    target_accept: float | None = None,
    progress: bool | None = None,
    once: bool = False,
    exact: Posterior | None = None,
    **kwargs: DataArgument,
) -> DataTree:
    """Sample a model's PyMC twin with NUTS.

    Parameters
    ----------
    model : Model
    *data, **kwargs
        The arguments of `model.fit`.
    draws : int, default 1000
        The number of draws per chain, after warm-up.
    chains : int, default 4
    seed : int or numpy.random.Generator, optional
    textbook : bool, default False
        Whether to sample the model that `build` returns. Otherwise the compact form runs, whose
        cost does not depend on the row count, if the model has one.
    sampler : {"nutpie", "pymc"}, default "nutpie"
        The NUTS implementation.
    tune : int, optional
        The number of warm-up steps: by default 300 with scale priors or groups, and otherwise
        150 on the compact form and 1,000 on the textbook one.
    target_accept : float, optional
        The target acceptance rate, between 0 and 1. A higher one takes shorter steps. By default
        it is 0.8 on most conjugate compact forms, and otherwise 0.9.
    progress : bool, optional
        Whether to show progress. By default it shows if standard error is a terminal.
    once : bool, default False
        Whether the process samples only once. The run then starts seconds sooner and is slower
        per draw, and the same seed gives other draws.
    exact : Posterior, optional
        The result of `model.fit` on the same data, which saves repeating a numerical integration.
        It sets the sampler's coordinates and not its target.

    Returns
    -------
    xarray.DataTree
        The groups `posterior`, with one array of shape (chain, draw, …) for each of
        `exact.variables`, `sample_stats` and `observed_data`. `attrs` holds `form` ("compact" or
        "textbook"), a `description` of what was sampled, `sampler`,
        `tuning_steps`, `target_accept` and an integer `seed`.

    Raises
    ------
    InputError
        If `model.fit` rejects the data, the model has no twin, an option is invalid, or the run
        would need more than 4 GB.
    KeyboardInterrupt
        If the run is interrupted. A partial trace is never returned.
    """
    if sampler not in ("nutpie", "pymc"):
        raise InputError(f"sampler must be 'nutpie' or 'pymc', got {quote_value(sampler)}")
    draws = validate_integer("draws", draws, minimum=1)
    chains = validate_integer("chains", chains, minimum=1)
    tune = None if tune is None else validate_integer("tune", tune, minimum=1)
    if target_accept is not None:
        target_accept = validate_probability("target_accept", target_accept)
    rng = create_rng(seed)
    twin = get_twin(model)
    require_data_names(kwargs, model, sample)
    exact = fit_unless_given(model, data, kwargs, exact)
    parameter_count = len(exact.parameters)
    _validate_memory(chains, draws, tune or 1, parameter_count, sampler)  # before any slow step

    from . import nuts_backends
    from .pymc_adapter import isolate_pymc

    load_data = cache(lambda: model.check_data(*data, **kwargs))
    build_compact = None if textbook else twin.build_compact
    with isolate_pymc():
        if build_compact:
            target = build_compact(exact, load_data)
        elif twin.reparameterize:
            target = twin.reparameterize(exact, load_data())
        else:
            target = twin.build(model, load_data())
    defaults = target if isinstance(target, CompactModel) else _TextbookDefaults()
    settings = nuts_backends.NutsSettings(
        draws=draws,
        chains=chains,
        tune=tune or defaults.tune,
        target_accept=target_accept or defaults.target_accept,
        seed=int(rng.integers(1, 2**62)),
        progress=sys.stderr.isatty() if progress is None else progress,
        once=once,
    )
    _validate_memory(chains, draws, settings.tune, parameter_count, sampler)
    run_sampler = nuts_backends.run_nutpie if sampler == "nutpie" else nuts_backends.run_pymc
    values, statistics = run_sampler(target, exact.variables, settings)
    attrs = {
        "form": "compact" if build_compact else "textbook",
        "description": defaults.description,
        "sampler": sampler,
        "tuning_steps": settings.tune,
        "target_accept": settings.target_accept,
    }
    if isinstance(seed, int | np.integer):
        attrs["seed"] = str(seed)
    is_distributed = any(map(is_dask_collection, (*data, *kwargs.values())))
    observed = None if build_compact and is_distributed else _get_observed(model, load_data())
    return _build_datatree(exact, values, statistics, observed, attrs)


def _get_observed(model: Model, rows: Sized) -> np.ndarray | None:
    """Return the twin's observed `y`, or None if the data are not rows."""
    if not isinstance(rows, Rows):
        return None
    y = rows.y if rows.weights is None else rows.y[rows.weights > 0]
    return np.log(y, dtype=np.float64) if getattr(model, "log_y", False) else y


def estimate_memory(chains: int, step_count: int, parameter_count: int, sampler: str) -> int:
    """Return an upper bound on the bytes that a run allocates, for `step_count` steps a chain."""
    step_bytes = _BYTES_PER_STEP[sampler] + _BYTES_PER_VALUE * parameter_count
    return chains * (_BYTES_PER_CHAIN + step_count * step_bytes)


def _validate_memory(
    chains: int, draws: int, tune: int, parameter_count: int, sampler: str
) -> None:
    required = estimate_memory(chains, tune + draws, parameter_count, sampler)
    if required > MAX_MEMORY_BYTES:
        raise InputError(
            f"sampling may use at most {MAX_MEMORY_BYTES // 10**9} GB, but {chains:,} chain(s) × "
            f"({draws:,} draws + {tune:,} warm-up steps) × {parameter_count:,} parameter(s) need "
            f"{-(-required // 10**9):,} GB: reduce the draws or the chains"
        )


def _build_datatree(
    exact: Posterior,
    values: dict[str, np.ndarray],
    statistics: dict[str, np.ndarray],
    observed: np.ndarray | None,
    attrs: dict[str, str | float],
) -> DataTree:
    import xarray as xr

    posterior = exact.variables.to_dataset(values).assign_attrs(attrs)
    dims = ("chain", "draw")
    groups = {
        "/": xr.Dataset(attrs=attrs),
        "posterior": posterior,
        "sample_stats": xr.Dataset(
            {name: (dims, column) for name, column in statistics.items()},
            {dim: posterior[dim] for dim in dims},
        ),
    }
    if observed is not None:
        groups["observed_data"] = xr.Dataset({"y": ("row", observed)})
    return xr.DataTree.from_dict(groups)
