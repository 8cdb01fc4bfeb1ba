"""`solve` against a warm `pm.sample` of 4 × 1,000 draws, with the error that NUTS is left with.

python benchmarks/solve_comparison.py [WORD]    # only the rows whose name holds WORD
"""

import logging
import sys
import time
import tracemalloc
import warnings

import numpy as np
import pymc as pm
from bayestwin.models import solve
from scipy import special, stats


def build_regression(rng):
    x = rng.normal(100, 15, 434)
    beta = pm.Flat("beta", shape=2)
    y = rng.normal(26 + 0.6 * x, 18)
    pm.Normal("y", beta[0] + beta[1] * x, pm.HalfCauchy("sigma", 2.5), observed=y)


def build_eight_schools(rng):
    theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=8)
    errors = [15, 10, 16, 11, 9, 11, 10, 18]
    pm.Normal("y", theta, errors, observed=[28, 8, -3, 7, -1, 1, 18, 12])


def build_correlated_predictors(rng):
    x = rng.normal(size=(5000, 1)) + 0.1 * rng.normal(size=(5000, 24))
    mean = pm.StudentT("intercept", 3, mu=8, sigma=10) + x @ pm.Normal("beta", shape=24)
    y = rng.normal(8 + x @ rng.normal(0, 0.3, 24), 0.12)
    pm.Normal("y", mean, pm.HalfStudentT("sigma", 3, sigma=10), observed=y)


def build_varying_intercepts(rng):
    county, floor = rng.integers(386, size=12_573), rng.random(12_573) < 0.2
    y = rng.normal(rng.normal(1, 0.6, 386)[county] - 0.7 * floor, 0.9)
    alpha = pm.Normal("alpha", pm.Normal("mu", 0, 10), pm.HalfNormal("tau"), shape=386)
    mean = alpha[county] + pm.Normal("beta", 0, 10) * floor
    pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=y)


def build_varying_slopes(rng, group_count=30, rows_per_group=5):
    group = np.arange(group_count).repeat(rows_per_group)
    day = np.tile(np.linspace(-14, 14, rows_per_group), group_count)
    truth = rng.normal([[240], [6]], [[14], [0.5]], (2, group_count))
    alpha, beta = (
        pm.Normal(
            name,
            pm.Normal(f"mu_{name}", 0, 500),
            pm.HalfNormal(f"tau_{name}", 20),
            shape=group_count,
        )
        for name in ("alpha", "beta")
    )
    y = rng.normal(truth[0, group] + truth[1, group] * day, 6)
    pm.Normal("y", alpha[group] + beta[group] * day, pm.HalfNormal("sigma", 20), observed=y)


def build_logistic_regression(rng):
    x = rng.normal(size=(3020, 4))
    y = rng.random(3020) < special.expit(0.3 + x @ [-0.9, 0.5, 0.2, -0.2])
    pm.Bernoulli("y", logit_p=pm.Flat("alpha") + x @ pm.Flat("beta", shape=4), observed=y)


def build_random_walk(rng):
    y = rng.normal(rng.normal(0, 0.3, 500).cumsum(), 1)
    start = pm.Normal.dist(0, 5)
    level = pm.GaussianRandomWalk("level", sigma=pm.HalfNormal("step"), init_dist=start, steps=499)
    pm.Normal("y", level, pm.HalfNormal("sigma", 2), observed=y)


def build_conversion_rates(rng):
    trials = rng.integers(50, 5000, 40)
    pm.Binomial("y", trials, pm.Beta("rate", 1, 1, shape=40), observed=rng.binomial(trials, 0.1))


MODELS = {
    "Regression, half-Cauchy σ": build_regression,
    "Eight schools, centred": build_eight_schools,
    "24 correlated predictors, 5,000 rows": build_correlated_predictors,
    "Intercepts of 386 groups, 12,573 rows": build_varying_intercepts,
    "Intercepts and slopes of 30 groups": build_varying_slopes,
    "Logistic regression, 3,020 rows": build_logistic_regression,
    "Random walk of 500 steps": build_random_walk,
    "40 conversion rates": build_conversion_rates,
}


def create_model(build, **sizes):
    with pm.Model() as model:
        build(np.random.default_rng(1), **sizes)
    return model


def measure_call(function, *args, **kwargs):
    start = time.perf_counter()
    result = function(*args, **kwargs)
    return time.perf_counter() - start, result


def compare_with_nuts(name, build):
    options = {"chains": 4, "random_seed": 1, "progressbar": False}
    pm.sample(2, tune=2, model=create_model(build), **options)  # fills the compiler's cache
    nuts_seconds, tree = measure_call(pm.sample, 1000, model=create_model(build), **options)
    runs = [measure_call(solve, create_model(build)) for _ in range(3)]
    seconds, exact = min(runs, key=lambda run: run[0])
    points = exact.join({key: tree.posterior[key].values for key in exact.variables})
    error = np.max(np.abs(points.mean(axis=(0, 1)) - exact.mean) / exact.sd)
    assert error < 0.5, f"{name}: NUTS and solve disagree by {error:.2f} sds"
    cells = len(exact.parameters), len(exact.hyperparameters), f"{seconds:.2f}"
    cells += f"{nuts_seconds:.1f}", f"{nuts_seconds / seconds:.0f}", f"{error:.2f}"
    print(f"| {name} | {' | '.join(map(str, cells))} |", flush=True)
    return nuts_seconds / seconds


def measure_memory():
    model = create_model(build_varying_slopes, group_count=400, rows_per_group=30)
    seconds, _ = measure_call(solve, model)
    tracemalloc.start()
    solve(model).estimates()
    peak = tracemalloc.get_traced_memory()[1]
    print(f"400 groups with slopes on 12,000 rows: {seconds:.2f} s, {peak / 1e6:.0f} MB allocated")


if __name__ == "__main__":
    logging.getLogger("pymc").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    word = "".join(sys.argv[1:])
    print(
        "| Model | Parameters | Hyperparameters | `solve`, s | `pm.sample`, s | Ratio "
        "| NUTS's error, sds |"
    )
    print("|---" * 7 + "|")
    if ratios := [compare_with_nuts(name, build) for name, build in MODELS.items() if word in name]:
        print(f"Geometric mean of the ratios: {stats.gmean(ratios):.0f}; least: {min(ratios):.1f}")
    measure_memory()
