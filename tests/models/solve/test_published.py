"""Four posteriors of posteriordb: their published moments, Stan's draws, and NUTS on the funnel."""

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytest
from bayestwin.models import solve
from bayestwin.validation import check


@pytest.fixture(scope="module")
def read_table(reference_data):
    return lambda name: pd.read_csv(reference_data / "posteriordb" / f"{name}.csv")


def build_eight_schools(table, is_centered=True):
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        if is_centered:
            theta = pm.Normal("theta", mu, tau, shape=8)
        else:
            theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=8))
        pm.Normal("y", theta, table.sigma.to_numpy(float), observed=table.y.to_numpy(float))
    return model


def assert_estimates(exact, expected, tolerance=1e-3):
    estimates = {estimate.name: estimate for estimate in exact.estimates()}
    for name, (mean, sd) in expected.items():
        assert estimates[name].mean == pytest.approx(mean, abs=tolerance * sd)
        assert estimates[name].sd == pytest.approx(sd, rel=tolerance)


def split_chains(table):
    columns = [name for name in table if name.strip(".") not in ("chain", "draw", "iteration")]
    return {name: table[name].to_numpy().reshape(10, -1) for name in columns}


def test_eight_schools_moments_and_stan_draws(read_table):
    exact = solve(build_eight_schools(read_table("eight_schools")), tolerance=1e-6)
    expected = {"mu": (4.396820714, 3.317704463), "tau": (3.597705484, 3.219958415)}
    assert_estimates(exact, expected, 1e-6)
    draws = split_chains(read_table("eight_schools_draws"))
    assert check(draws, exact).status == "pass"
    assert check(draws | {"tau": 1.1 * draws["tau"]}, exact).status == "fail"


def test_kidiq_moments_and_stan_draws(read_table):
    table = read_table("kidiq")
    with pm.Model() as model:
        beta = pm.Flat("beta", shape=2)
        mean = beta[0] + beta[1] * table.mom_iq.to_numpy()
        pm.Normal("y", mean, pm.HalfCauchy("sigma", 2.5), observed=table.kid_score)
    exact = solve(model)
    expected = {"beta[0]": (25.8, 5.925), "beta[1]": (0.60997, 0.05859), "sigma": (18.2775, 0.6227)}
    assert_estimates(exact, expected)
    assert check(split_chains(read_table("kidiq_draws")), exact).status == "pass"


def test_radon_moments(read_table):
    table = read_table("radon_mn")
    with pm.Model() as model:
        alpha = pm.Normal("alpha", pm.Normal("mu", 0, 10), pm.HalfNormal("sigma_alpha"), shape=85)
        mean = alpha[table.county_idx.to_numpy() - 1]
        mean += pm.Normal("beta", 0, 10) * table.floor_measure.to_numpy()
        pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=table.log_radon)
    expected = {"mu": (1.49234, 0.05059), "beta": (-0.66285, 0.06793)}
    expected |= {"sigma": (0.72678, 0.01771), "sigma_alpha": (0.32120, 0.04473)}
    assert_estimates(solve(model), expected)


def test_wells_moments(read_table):
    table = read_table("wells")
    with pm.Model() as model:
        logit = pm.Flat("alpha") + pm.Flat("beta") * table.dist.to_numpy() / 100
        pm.Bernoulli("y", logit_p=logit, observed=table.switched)
    assert_estimates(solve(model), {"alpha": (0.60658, 0.06034), "beta": (-0.62298, 0.09752)})


def test_centered_funnel_never_passes_and_names_tau(read_table):
    model = build_eight_schools(read_table("eight_schools"))
    exact, compiled = solve(model), nutpie.compile_pymc_model(model)
    for seed in range(20):
        verdict = check(nutpie.sample(compiled, chains=4, seed=seed, progress_bar=False), exact)
        assert verdict.status != "pass"
        assert "tau" in " ".join(verdict.reasons)


def test_non_centered_form_passes(read_table):
    table = read_table("eight_schools")
    model = build_eight_schools(table, is_centered=False)
    draws = pm.sample(model=model, chains=4, target_accept=0.95, random_seed=0, progressbar=False)
    assert check(draws, solve(model)).status == "pass"
    assert check(draws, solve(build_eight_schools(table))).status == "pass"
    assert np.isfinite(draws.posterior["theta"]).all()
