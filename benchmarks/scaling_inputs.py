"""Seeded inputs of a given size, for the rows of scaling.py."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pymc as pm


def generate_series(row_count):
    """Return (x, y): a cycle of period 1, a trend and noise of sd 1."""
    rng = np.random.default_rng(row_count)
    x = rng.uniform(0, 20, row_count)
    return x, np.sin(2 * np.pi * x) + 0.1 * x + rng.normal(size=row_count)


def generate_monthly_series(row_count):
    """Return (dates, y): a random walk, a yearly season and noise."""
    rng = np.random.default_rng(row_count)
    season = np.resize(rng.normal(0, 3, 12), row_count)
    y = rng.normal(size=row_count).cumsum() + season + rng.normal(size=row_count)
    return pd.date_range("1900-01-01", periods=row_count, freq="MS"), y


def generate_table(row_count=2000, group_count=20, column_count=1):
    """Return y and flip, numbers x0, x1, …, a category, and the crossed factors g and h."""
    rng = np.random.default_rng([row_count, group_count, column_count])
    x = rng.normal(size=(row_count, column_count))
    g, h, category = (rng.integers(count, size=row_count) for count in (group_count, 10, 4))
    intercepts, slopes = rng.normal(0, [[1], [0.5]], (2, group_count))
    mean = x.sum(axis=1) + intercepts[g] + slopes[g] * x[:, 0] + rng.normal(size=10)[h] + category
    table = pd.DataFrame(x).add_prefix("x").assign(y=rng.normal(mean), g=g, h=h)
    return table.assign(category=np.array(list("abcd"))[category], flip=1 * (table.y > 1))


def generate_grouped_table(group_count):
    """Return a table with 20 rows per level of g."""
    return generate_table(20 * group_count, group_count)


def generate_factor_table(factor_count):
    """Return y and the crossed factors g0, g1, …, each with 10 levels."""
    rng = np.random.default_rng(factor_count)
    levels = rng.integers(10, size=(2000, factor_count))
    effects = np.take_along_axis(rng.normal(size=(10, factor_count)), levels, axis=0)
    return pd.DataFrame(levels).add_prefix("g").assign(y=rng.normal(effects.sum(axis=1)))


def build_multilevel_model(table, sigma=None):
    """Build a PyMC model with a slope per x column and varying intercepts per g column."""
    x = table.filter(regex="^x").to_numpy()
    with pm.Model() as model:
        mean = pm.Normal("intercept", 0, 10)
        if x.size:
            mean += x @ pm.Normal("beta", 0, 5, shape=x.shape[1])
        for name, levels in table.filter(regex="^g").items():
            sd = pm.HalfNormal(f"{name}_sd", 3)
            mean += pm.Normal(name, 0, sd, shape=levels.nunique())[levels.to_numpy()]
        pm.Normal("y", mean, sigma or pm.HalfNormal("sigma", 3), observed=table.y)
    return model


def generate_chains(exact, chain_count, draw_count):
    """Return independent draws, with the axes (chain, draw, …)."""
    draws = exact.draw(chain_count * draw_count, seed=0)
    return {
        name: values.reshape(chain_count, draw_count, *values.shape[2:])
        for name, values in draws.items()
    }


def write_table(path, table):
    write = pa.csv.write_csv if path.suffix == ".csv" else pa.parquet.write_table
    write(pa.table(table), path)


def write_series(path, row_count):
    x, y = generate_series(row_count)
    write_table(path, {"x": x, "y": y, "flip": (y > 1).astype(np.int8)})


def write_monthly_series(path, row_count):
    dates, y = generate_monthly_series(row_count)
    write_table(path, {"date": dates.date, "y": y})


def write_weighted_draws(path, chain_count, draw_count):
    """Write uniform draws of q, weighted to the posterior Beta(2, 2)."""
    q = np.random.default_rng(0).uniform(size=chain_count * draw_count)
    chain = np.repeat(np.arange(chain_count), draw_count)
    write_table(path, {"chain": chain, "q": q, ".log_weight": np.log(q * (1 - q))})
