"""Dask input, on a local cluster of worker processes."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from bayestwin.analytic import (
    Coin,
    Fourier,
    GammaPoisson,
    InputError,
    Linear,
    NormalMean,
    Polynomial,
    Regression,
    UnknownSigma,
)
from distributed import Client, LocalCluster

rng = np.random.default_rng(0)
X = rng.uniform(0, 3, 30_000)
Y, W = 1e6 + np.sin(7 * X) + rng.normal(size=len(X)), rng.uniform(0.5, 2, len(X))


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(processes=True, host="127.0.0.1", **options) as cluster, Client(cluster) as c:
        yield c


def assert_same(found, expected):
    assert (found.n, found.names) == (expected.n, expected.names)
    assert np.max(np.abs(found.mean - expected.mean) / expected.sd) < 1e-6
    assert found.log_evidence == pytest.approx(expected.log_evidence, rel=1e-9)


@pytest.mark.parametrize("basis", [Polynomial(1) + Fourier(8, 1, 5), Polynomial(9)], ids=repr)
def test_fit_unequal_chunks_matches_in_memory(basis):
    model = Regression(basis, sigma=UnknownSigma())
    found = model.fit(da.from_array(X, 2500), da.from_array(Y, 7000), W)
    assert_same(found, model.fit(X, Y, W))


def test_fit_and_update_table_match_in_memory():
    table = pd.DataFrame({"k": np.arange(len(X)), "t": X, "w": W, "y": Y})
    lazy = dd.from_pandas(table, npartitions=5)
    lazy, table = lazy[lazy.k > 7000], table[table.k > 7000]  # empties a partition
    model = Regression(Linear(), sigma=1)
    found, expected = (model.fit(t[["t", "w"]], t["y"]) for t in (lazy, table))
    assert_same(found, expected)
    more = np.c_[X, W]
    assert_same(found.update(da.from_array(more, (9000, 1)), Y), expected.update(more, Y))


def test_scalar_models_match_in_memory():
    mean, flips = NormalMean(sigma=2), Y > 1e6
    assert_same(mean.fit(da.from_array(Y, 9000)), mean.fit(Y))
    for model in Coin(), GammaPoisson():
        assert_same(model.fit(da.from_array(flips, 9000)), model.fit(flips))


def test_bad_row_error_names_partition():
    y = Y.copy()
    y[9005] = np.nan
    with pytest.raises(InputError, match="in partition 1, y must be finite, but row 5"):
        Regression(Linear(), sigma=1).fit(da.from_array(X, 9000), da.from_array(y, 9000))
