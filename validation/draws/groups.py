"""Converts any container of draws to ArviZ's groups, with the axes (chain, draw, …)."""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...analytic import InputError
from ..name_mapping import format_list

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

# A variable is anything that NumPy converts, or an xarray DataArray.
type Group = Mapping[Any, Any]
type DrawsLike = xr.DataTree | xr.Dataset | xr.DataArray | pd.DataFrame | Group

LOG_WEIGHT_NAMES = ("log_weight", ".log_weight")
CHAIN_COLUMNS = ("chain", ".chain", "chain__")
_DRAW_COLUMNS = (".iteration", "iteration", "iter__", "draw", ".draw", "draw__")
_DIVERGENCE_COLUMNS = ("divergent__", "diverging")
USED_GROUPS = ("posterior", "sample_stats", "warmup_posterior")


def convert_to_groups(draws: DrawsLike) -> Mapping[str, Group]:
    """Return a mapping with a "posterior" group, and any others that `draws` has."""
    # An object of one of these libraries implies that it is already imported.
    xarray, pandas = sys.modules.get("xarray"), sys.modules.get("pandas")
    container: Any = draws
    if xarray and isinstance(draws, xarray.DataTree) and container.children:
        if "posterior" not in container.children:
            groups = format_list(container.children)
            raise InputError(f"draws must have a posterior group, got {groups}")
        return {name: container[name].to_dataset() for name in USED_GROUPS if name in container}
    if xarray and isinstance(draws, xarray.DataArray):
        return {"posterior": {container.name: draws}}
    if pandas and isinstance(draws, pandas.DataFrame):
        return stack_chains(split_chains(container))
    if not isinstance(draws, Mapping):
        raise InputError(
            "draws must be a DataTree, a DataFrame, or a mapping from variable to an array of "
            f"shape (chain, draw, …), got {type(draws).__name__}: exact.to_draws(u) makes one"
        )
    is_grouped = isinstance(container.get("posterior"), Mapping)
    return container if is_grouped else {"posterior": container}


def order_axes(values: Any) -> Any:
    """Move the named axes `chain` and `draw` first, creating them where needed."""
    dims = getattr(values, "dims", ())
    if "sample" in dims and "draw" not in dims:
        return _unstack_samples(values.transpose("sample", ...))
    if "draw" not in dims or dims[:2] == ("chain", "draw"):
        return values
    if "chain" not in dims:
        values = values.expand_dims("chain")
    return values.transpose("chain", "draw", ...)


def _unstack_samples(values: xr.DataArray) -> xr.DataArray:
    """Invert `az.extract`. A random subset, whose chains differ in length, becomes one chain."""
    import xarray as xr

    keys = [values[name].to_numpy() for name in ("draw", "chain") if name in values.coords]
    array = values.to_numpy()[np.lexsort(keys) if keys else slice(None)]
    lengths = np.unique_counts(values["chain"]).counts if "chain" in values.coords else [0]
    chain_count = len(lengths) if len(set(lengths)) == 1 else 1
    dims = values.dims[1:]
    return xr.DataArray(
        array.reshape(chain_count, len(array) // chain_count, *array.shape[1:]),
        {dim: values.indexes[dim] for dim in dims if dim in values.indexes},
        ("chain", "draw", *dims),
    )


def find_column(table: pd.DataFrame, candidates: Sequence[str]) -> str | None:
    """Return the column with the first of the lowercase `candidates` as its name, if any."""
    present = {str(column).strip().lower(): column for column in table.columns}
    return next((present[name] for name in candidates if name in present), None)


def split_chains(table: pd.DataFrame) -> list[pd.DataFrame]:
    """Split a table with one row per draw by its chain column. Without one, it is one chain."""
    table = table.reset_index(drop=not any(table.index.names)).rename(columns=str)
    if table.columns.has_duplicates:
        repeated = format_list(table.columns[table.columns.duplicated()])
        raise InputError(f"draws must have distinct column names, got {repeated} more than once")
    if table.empty or not (chain_column := find_column(table, CHAIN_COLUMNS)):
        return [table]
    if draw_column := find_column(table, _DRAW_COLUMNS):
        table = table.sort_values(draw_column, kind="stable")
    return [rows for _, rows in table.groupby(chain_column, dropna=False)]


def stack_chains(chains: Sequence[pd.DataFrame]) -> dict[str, xr.Dataset]:
    """Convert tables with equal columns to groups. A `DataTree` cannot hold a name like "km/h"."""
    import pandas as pd
    import xarray as xr

    lengths = [len(chain) for chain in chains]
    if len(set(lengths)) > 1:
        raise InputError(f"chains must be equally long, got [{format_list(lengths)}] draws")
    table = pd.concat(chains)
    posterior, statistics = {}, {}
    for name in table.columns:
        values = ("chain", "draw"), table[name].to_numpy().reshape(len(chains), lengths[0])
        if name in _DIVERGENCE_COLUMNS:
            statistics["diverging"] = values
        elif not name.endswith("__") and name.lower() not in (*CHAIN_COLUMNS, *_DRAW_COLUMNS):
            posterior[name] = values
    return {"posterior": xr.Dataset(posterior), "sample_stats": xr.Dataset(statistics)}
