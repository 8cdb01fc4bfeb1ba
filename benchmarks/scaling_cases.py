"""The rows of scaling.py. Each varies one dimension, from `size` to ten times `size`."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import scaling_inputs as inputs
from bayestwin import analytic as bt
from bayestwin.models import build, sample, solve
from bayestwin.reports import report
from bayestwin.validation import calibrate, check, check_density, check_twin


class FunctionCase(NamedTuple):
    """Times `run(*generate_input(size))`."""

    work: str
    dimension: str
    size: int
    run: Callable
    generate_input: Callable = inputs.generate_series


class CommandCase(NamedTuple):
    """Times `bayestwin arguments` after `write_input(directory, size)`, with {size} replaced."""

    work: str
    dimension: str
    size: int
    arguments: str
    write_input: Callable


FOURIER = bt.Regression(bt.Fourier(50, 1, 5), sigma=1, intercept_tau=10)
FOURIER_FIT = FOURIER.fit(*inputs.generate_series(200))
CANDIDATES = [bt.Regression(bt.Fourier(order, 1, 5), sigma=1) for order in (5, 20, 50)]
POLYNOMIAL = bt.Regression(bt.Polynomial(10), sigma=1)
INTERCEPTS, SLOPES, CROSSED = "y ~ x0 + (1 | g)", "y ~ x0 + (x0 | g)", "y ~ x0 + (1 | g) + (1 | h)"


def update_ten_times(x, y):
    exact = FOURIER.fit([], [])
    for _ in range(10):
        exact = exact.update(x, y)


def build_scale_prior_model(order=20):
    return bt.Regression(bt.Fourier(order, 1, bt.HalfCauchy(1)), sigma=bt.HalfNormal(3))


def fit_formula(formula, table, **options):
    return bt.Regression.from_formula(formula, table, **options).fit(table).interval()


def fit_all_columns(term_template, table, **options):
    columns = table.filter(regex=r"^[xg]\d").columns
    return fit_formula("y ~ " + " + ".join(map(term_template.format, columns)), table, **options)


def predict_interval(exact, x):
    return exact.predict(x).interval_y()


def forecast_months(dates, y, month_count=12):
    future = pd.date_range(dates[-1], periods=month_count + 1, freq="MS")[1:]
    return predict_interval(bt.choose_model(dates, y).fit(dates, y), future)


def generate_group_prediction(point_count):
    table = inputs.generate_table()
    exact = bt.Regression.from_formula(INTERCEPTS, table).fit(table)
    return exact, inputs.generate_table(point_count, group_count=25)


def generate_weighted_draws(draw_count):
    log_weights = np.random.default_rng(0).normal(0, 0.5, (1, draw_count))
    return FOURIER_FIT.draw(draw_count, 0), log_weights


def create_table_case(work, dimension, size, run, generate_table):
    return FunctionCase(work, dimension, size, run, lambda size: [generate_table(size)])


def create_solve_case(dimension, size, generate_table, sigma=None):
    return FunctionCase(
        "`solve`",
        dimension,
        size,
        lambda model: solve(model).interval(),
        lambda size: [inputs.build_multilevel_model(generate_table(size), sigma)],
    )


def generate_wide_table(column_count):
    return inputs.generate_table(column_count=column_count)


FUNCTION_CASES = [
    FunctionCase("`Coin.fit`", "rows", 10**5, lambda x, y: bt.Coin().fit(y > 0)),
    FunctionCase("`GammaPoisson.fit`", "rows", 10**5, lambda x, y: bt.GammaPoisson().fit(y > 0)),
    FunctionCase("`NormalMean.fit`", "rows", 10**5, lambda x, y: bt.NormalMean(sigma=1).fit(y)),
    FunctionCase("`fit`, 50 harmonics", "rows", 10**6, FOURIER.fit),
    FunctionCase("`fit`, by QR", "rows", 10**4, lambda x, y: POLYNOMIAL.fit(x / 20, y)),
    FunctionCase("`fit`, double-double", "rows", 10**4, lambda x, y: POLYNOMIAL.fit(x / 20 + 1, y)),
    FunctionCase(
        "`fit`, 200 rows",
        "columns",
        400,
        lambda model: model.fit(*inputs.generate_series(200)).sd,
        lambda size: [bt.Regression(bt.Fourier(size // 2, 25, 1), sigma=1)],
    ),
    FunctionCase("`update`, ten calls", "rows", 10**6, update_ten_times),
    FunctionCase("`simulate`", "rows", 10**5, lambda x, y: FOURIER.simulate(x, 0)),
    FunctionCase("`predict`", "points", 10**5, lambda x, y: FOURIER_FIT.predict(x).sd),
    FunctionCase("`components`", "points", 10**5, lambda x, y: FOURIER_FIT.components(x)),
    FunctionCase("`draw_curves`", "points", 10**4, lambda x, y: FOURIER_FIT.draw_curves(x)),
    FunctionCase("`kernel`", "points", 10**4, lambda x, y: FOURIER_FIT.kernel([0.5], x)),
    FunctionCase("`loo`", "rows", 10**5, partial(bt.loo, FOURIER)),
    FunctionCase("`cross_validate`", "rows", 10**5, partial(bt.cross_validate, CANDIDATES)),
    FunctionCase(
        "`cross_validate`",
        "folds",
        10,
        partial(bt.cross_validate, CANDIDATES),
        lambda size: [*inputs.generate_series(20_000), size],
    ),
    FunctionCase(
        "`cross_validate`, `Forward`",
        "folds",
        30,
        partial(bt.cross_validate, CANDIDATES),
        lambda size: [*inputs.generate_series(20_000), bt.Forward(size)],
    ),
    FunctionCase("`compare`", "rows", 10**5, partial(bt.compare, CANDIDATES)),
    FunctionCase("`tune`", "rows", 10**5, partial(bt.tune, FOURIER, cutoff=True)),
    FunctionCase("`choose_model`", "rows", 10**5, bt.choose_model),
    FunctionCase(
        "`bias_variance`", "rows", 10**4, lambda x, y: bt.bias_variance(FOURIER, x, np.sin)
    ),
    FunctionCase(
        "`simulate_bias_variance`",
        "rows",
        10**4,
        lambda x, y: bt.simulate_bias_variance(FOURIER, x, np.sin, [0], replicates=50),
    ),
    FunctionCase("`gram`", "rows", 10**5, lambda x, y: bt.gram(FOURIER.basis, x)),
    FunctionCase("`periodogram`", "rows", 10**5, bt.periodogram),
    FunctionCase("`search_period`", "rows", 10**5, bt.search_period),
    FunctionCase("`build`", "rows", 10**4, partial(build, FOURIER)),
    FunctionCase("`sample`", "rows", 10**5, partial(sample, FOURIER, seed=0, progress=False)),
    FunctionCase(
        "`check_density`",
        "rows",
        10**4,
        lambda x, y: check_density(build(FOURIER, x, y), FOURIER.fit(x, y)),
    ),
    FunctionCase("`check_twin`", "rows", 10**5, partial(check_twin, FOURIER)),
    FunctionCase(
        "`calibrate`", "rows", 10**4, lambda x, y: calibrate(FOURIER, at=x, replicates=50, seed=0)
    ),
    FunctionCase("`report`", "rows", 10**5, partial(report, FOURIER)),
    FunctionCase(
        "`check`", "draws", 4000, check, lambda size: [FOURIER_FIT.draw(size, 0), FOURIER_FIT]
    ),
    FunctionCase(
        "`check`, 50 draws a chain",
        "chains",
        100,
        check,
        lambda size: [inputs.generate_chains(FOURIER_FIT, size, 50), FOURIER_FIT],
    ),
    FunctionCase(
        "`check`, weighted",
        "draws",
        4000,
        lambda draws, log_weights: check(draws, FOURIER_FIT, log_weights=log_weights),
        generate_weighted_draws,
    ),
    create_solve_case("rows", 10**4, inputs.generate_table),
    create_solve_case("columns", 10, generate_wide_table),
    create_solve_case("groups", 100, inputs.generate_grouped_table),
    create_solve_case("hyperparameters", 1, inputs.generate_factor_table, sigma=1),
    FunctionCase(
        "Scale priors", "rows", 10**5, lambda x, y: build_scale_prior_model().fit(x, y).interval()
    ),
    FunctionCase(
        "Scale priors",
        "columns",
        40,
        lambda model: model.fit(*inputs.generate_series(2000)).interval(),
        lambda size: [build_scale_prior_model(size // 2)],
    ),
    FunctionCase(
        "Scale priors, `predict`",
        "points",
        1000,
        predict_interval,
        lambda size: [
            build_scale_prior_model().fit(*inputs.generate_series(200)),
            np.linspace(0, 1, size),
        ],
    ),
    FunctionCase("Scale priors, `loo`", "rows", 1000, partial(bt.loo, build_scale_prior_model())),
    FunctionCase(
        "Scale priors, `cross_validate`",
        "folds",
        5,
        partial(bt.cross_validate, [build_scale_prior_model()]),
        lambda size: [*inputs.generate_series(2000), size],
    ),
    create_table_case(
        "Varying intercepts", "rows", 10**5, partial(fit_formula, INTERCEPTS), inputs.generate_table
    ),
    create_table_case(
        "Varying intercepts",
        "groups",
        1000,
        partial(fit_formula, INTERCEPTS),
        inputs.generate_grouped_table,
    ),
    FunctionCase(
        "Varying intercepts, `predict`", "points", 1000, predict_interval, generate_group_prediction
    ),
    create_table_case(
        "Correlated slopes",
        "groups",
        100,
        partial(fit_formula, SLOPES),
        inputs.generate_grouped_table,
    ),
    create_table_case(
        "Two crossed factors",
        "groups",
        100,
        partial(fit_formula, CROSSED),
        inputs.generate_grouped_table,
    ),
    create_table_case(
        "Crossed factors",
        "hyperparameters",
        1,
        partial(fit_all_columns, "(1 | {})", sigma=1),
        inputs.generate_factor_table,
    ),
    create_table_case(
        "Formula with an interaction",
        "rows",
        10**5,
        partial(fit_formula, "y ~ x0 * category"),
        inputs.generate_table,
    ),
    create_table_case(
        "Formula", "columns", 20, partial(fit_all_columns, "{}"), generate_wide_table
    ),
    create_table_case(
        "`compare_groups`",
        "groups",
        20,
        lambda table: bt.compare_groups(bt.Coin(), table.flip, by=table.g).as_table(),
        inputs.generate_grouped_table,
    ),
    FunctionCase("Monthly forecast", "rows", 120, forecast_months, inputs.generate_monthly_series),
    FunctionCase(
        "Monthly forecast",
        "points",
        12,
        forecast_months,
        lambda size: [*inputs.generate_monthly_series(120), size],
    ),
]


def write_csv_series(directory, row_count):
    inputs.write_series(directory / "data.csv", row_count)


def write_parquet_series(directory, row_count):
    inputs.write_series(directory / "data.parquet", row_count)


def write_grouped_table(directory, group_count):
    inputs.write_table(directory / "data.csv", inputs.generate_grouped_table(group_count))


def write_prediction_tables(directory, point_count):
    inputs.write_table(directory / "data.csv", inputs.generate_table())
    inputs.write_table(directory / "new.csv", inputs.generate_table(point_count, group_count=25))


FIT_ONLY = "--no-sample --no-report"
CYCLE = "--x x --y y --poly 1 --fourier 50 --period 1"
COMMAND_CASES = [
    CommandCase("`bayestwin coin`", "rows", 10**5, "coin data.csv --y flip", write_csv_series),
    CommandCase(
        "`bayestwin counts`, fit only",
        "rows",
        10**5,
        f"counts data.csv --y flip {FIT_ONLY}",
        write_csv_series,
    ),
    CommandCase(
        "`bayestwin mean`, fit only",
        "rows",
        10**5,
        f"mean data.csv --y y {FIT_ONLY}",
        write_csv_series,
    ),
    CommandCase(
        "`bayestwin regress`, CSV, fit only",
        "rows",
        10**6,
        f"regress data.csv {CYCLE} {FIT_ONLY}",
        write_csv_series,
    ),
    CommandCase(
        "`bayestwin regress`, CSV", "rows", 10**5, f"regress data.csv {CYCLE}", write_csv_series
    ),
    CommandCase(
        "`bayestwin regress`, Parquet, fit only",
        "rows",
        10**5,
        f"regress data.parquet {CYCLE} {FIT_ONLY}",
        write_parquet_series,
    ),
    CommandCase(
        "`bayestwin regress`, automatic model",
        "rows",
        10**5,
        "regress data.parquet --x x --y y",
        write_parquet_series,
    ),
    CommandCase(
        "`bayestwin spectrum`",
        "rows",
        10**5,
        "spectrum data.parquet --x x --y y",
        write_parquet_series,
    ),
    CommandCase(
        "`bayestwin regress --fourier`, fit only",
        "harmonics",
        20,
        f"regress data.csv --x x --y y --fourier {{size}} --period 1 {FIT_ONLY}",
        lambda directory, size: write_csv_series(directory, 2000),
    ),
    CommandCase(
        "`bayestwin regress --formula`, fit only",
        "rows",
        10**5,
        f"regress data.csv --formula 'y ~ x0 * category + (1 | g)' {FIT_ONLY}",
        lambda directory, size: inputs.write_table(
            directory / "data.csv", inputs.generate_table(size)
        ),
    ),
    CommandCase(
        "`bayestwin regress --formula`",
        "groups",
        30,
        f"regress data.csv --formula '{INTERCEPTS}'",
        write_grouped_table,
    ),
    CommandCase(
        "`bayestwin regress --predict-file`, fit only",
        "points",
        1000,
        f"regress data.csv --formula '{INTERCEPTS}' --predict-file new.csv --out out {FIT_ONLY}",
        write_prediction_tables,
    ),
    CommandCase(
        "`bayestwin regress --ahead`, fit only",
        "rows",
        120,
        f"regress data.csv --x date --y y --ahead 1y {FIT_ONLY}",
        lambda directory, size: inputs.write_monthly_series(directory / "data.csv", size),
    ),
    CommandCase(
        "`bayestwin coin --by`, fit only",
        "groups",
        20,
        f"coin data.csv --y flip --by g {FIT_ONLY}",
        write_grouped_table,
    ),
    CommandCase(
        "`bayestwin coin --draws`, weighted",
        "chains",
        100,
        "coin --heads 1 --trials 2 --draws draws.csv --no-report",
        lambda directory, size: inputs.write_weighted_draws(directory / "draws.csv", size, 100),
    ),
]
