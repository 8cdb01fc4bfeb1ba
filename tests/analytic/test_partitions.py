"""Alignment of Dask partitions, on the synchronous scheduler."""

from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from bayestwin.analytic import InputError
from bayestwin.analytic.inputs.observations import check_rows
from bayestwin.analytic.inputs.partitions import partition_rows
from bayestwin.analytic.inputs.schema import Category, ColumnSelection
from hypothesis import given, settings
from hypothesis import strategies as st

X = np.arange(100) / 100
TABLE = pd.DataFrame({"x": X, "y": 2 * X, "g": np.repeat(list("dcba"), 25)})


@pytest.fixture(scope="module", autouse=True)
def synchronous_scheduler():
    with dask.config.set(scheduler="synchronous"):
        yield


def split_rows(values, *cuts, restart_index=False):
    parts = [values.iloc[start:stop] for start, stop in pairwise([0, *cuts, len(values)])]
    parts = [part.reset_index(drop=True) if restart_index else part for part in parts]
    return dd.from_delayed(list(map(dask.delayed, parts)), meta=values.iloc[:0])


def assert_rows_are_paired(x, y, expected_x=X):
    for blocks in dask.compute(*partition_rows(x, y)[1]), [check_rows(x, y)]:
        assert np.concatenate([block.x.ravel() for block in blocks]).tolist() == expected_x.tolist()
        assert np.concatenate([block.y for block in blocks]).tolist() == (2 * expected_x).tolist()


CUTS = st.lists(st.integers(0, 100), max_size=3).map(sorted)


@settings(max_examples=10)
@given(CUTS, CUTS, st.booleans())
def test_series_with_any_partitions_are_paired(x_cuts, y_cuts, restart_index):
    x = split_rows(TABLE.x, *x_cuts, restart_index=restart_index)
    assert_rows_are_paired(x, split_rows(TABLE.y, *y_cuts, restart_index=restart_index))
    assert_rows_are_paired(x, TABLE.y)


def test_series_split_30_70_and_60_40_are_paired():
    assert_rows_are_paired(split_rows(TABLE.x, 30), split_rows(TABLE.y, 60))


def test_arrays_of_unknown_length_are_paired():
    table, x = dd.from_pandas(TABLE, 3), da.from_array(X, 15)
    assert_rows_are_paired(table.x.values, table.y.values)
    assert_rows_are_paired(table[["x"]].values, list(2 * X))
    assert_rows_are_paired(x[x > 0.2], 2 * X[X > 0.2], X[X > 0.2])
    assert_rows_are_paired(x[x > 2], [], X[:0])


def test_parquet_and_xarray_are_paired_with_numpy(tmp_path):
    dd.from_pandas(TABLE, 3).to_parquet(tmp_path, write_index=False)
    assert_rows_are_paired(dd.read_parquet(tmp_path).x, 2 * X)
    lazy = xr.DataArray(X, coords={"t": X}).chunk(30)
    assert_rows_are_paired(lazy, 2 * X)
    assert_rows_are_paired(X, (2 * lazy).chunk(45))


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (split_rows(TABLE.x[::-1], 50), split_rows(TABLE.y, 50), "indexes of x and y"),
        (split_rows(TABLE.x[::-1], 50), TABLE.y, "indexes of x and y"),
        (xr.DataArray(X, coords={"t": X}).chunk(30), xr.DataArray(X, {"t": X[::-1]}), "indexes"),
        (da.from_array(X, 30), X[1:], "equally long"),
        (X, da.ma.masked_equal(da.from_array(X, 30), 0.5), "masked"),
    ],
)
def test_conflicting_collections_raise(x, y, message):
    with pytest.raises(InputError, match=message):
        dask.compute(*partition_rows(x, y)[1])
    with pytest.raises(InputError, match=message):
        check_rows(x, y)


def test_columns_of_one_table_are_read_once():
    loaded = []

    def load_partition(start):
        loaded.append(start)
        return TABLE.iloc[start : start + 25]

    table = dd.from_map(load_partition, [0, 25, 50, 75], meta=TABLE.iloc[:0])
    dask.compute(*partition_rows(table.x, 2 * table.y)[1])
    assert sorted(loaded) == [0, 0, 25, 50, 75]  # the first also gives the schema


def test_partitions_share_category_codes():
    selection = ColumnSelection(("x",), (Category("g"),))
    schema, partitions = partition_rows(dd.from_pandas(TABLE, 3), "y", selection=selection)
    assert schema.get_levels(Category("g")) == tuple("abcd")
    codes = np.concatenate([rows.x[:, 1] for rows in dask.compute(*partitions)])
    assert codes.tolist() == np.repeat([3, 2, 1, 0], 25).tolist()
