"""`check` on the output of real samplers."""

import emcee
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from bayestwin.analytic import Linear, Regression, UnknownSigma
from bayestwin.models import build
from bayestwin.validation import assert_matches, check, targets
from validation.assertions import mark_slow
from validation.samplers import run_hmc


@pytest.fixture
def python_mode():
    """These runs are short enough for PyTensor's Python mode to beat a compilation."""
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


@pytest.mark.parametrize(
    "target", mark_slow(targets, set(targets.names) - {"skewed", "correlated"})
)
def test_check_hmc_fails_only_without_accept_step(target):
    with np.errstate(all="ignore"):  # a rejected trajectory may overflow
        correct, wrong = run_hmc(target, seed=0), run_hmc(target, seed=0, accept_step=False)
    assert_matches(correct, target.exact)
    assert check(wrong, target.exact).status == "fail"


@pytest.mark.parametrize(
    "name",
    [
        "heavy_tailed",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("skewed", "correlated")),
    ],
)
def test_check_emcee_fails_only_on_tempered_density(name):
    target, rng = targets[name], np.random.default_rng(0)

    def run_emcee(power):
        ensemble = emcee.EnsembleSampler(
            32, target.dim, lambda u: power * target.log_density(u), vectorize=True
        )
        start = target.initial_point + 0.01 * rng.standard_normal((32, target.dim))
        seeded = np.random.RandomState(0).get_state()
        ensemble.run_mcmc(emcee.State(start, random_state=seeded), 1800)
        return target.to_draws(ensemble.get_chain(discard=300).swapaxes(0, 1))

    assert_matches(run_emcee(power=1), target.exact)
    assert check(run_emcee(power=1.5), target.exact).status == "fail"


@pytest.mark.usefixtures("python_mode")
@pytest.mark.slow
def test_check_pymc_nuts_with_saved_warm_up_passes():
    target = targets["heavy_tailed"]
    draws = pm.sample(
        800,
        tune=300,
        chains=2,
        cores=1,
        nuts_sampler="pymc",
        random_seed=0,
        discard_tuned_samples=False,
        progressbar=False,
        compute_convergence_checks=False,
        model=build(target.model, *target.data),
    )
    verdict = assert_matches(draws, target.exact)
    assert verdict.divergences == draws["sample_stats"]["diverging"].sum()
    assert "300 saved warm-up draws" in verdict.notes[0]
    other = target.model.fit(target.data[0] + 1)
    assert check(draws, other).status == "fail"


@pytest.mark.usefixtures("python_mode")
@pytest.mark.slow
def test_check_mean_field_advi_fails():
    target = targets["correlated"]
    with build(target.model, *target.data):
        start = {"beta": target.exact.mean}
        fitted = pm.fit(2000, "advi", start=start, random_seed=0, progressbar=False)
        verdict = check(fitted.sample(2000, random_seed=0), target.exact)
    assert verdict.status == "fail"
    assert "mean-field" in verdict.reasons[-1]


def test_check_stan_draws_identify_sigma_prior(reference_data):
    data, table = (
        pd.read_csv(reference_data / f"stan-mesquite/{n}.csv") for n in ("data", "draws")
    )
    draws = table.set_index(["chain", "draw"]).to_xarray()
    flat, jeffreys = (
        Regression(Linear(), sigma=prior).fit(data["log_canopy_volume"], data["log_weight"])
        for prior in (UnknownSigma.flat(), UnknownSigma())
    )
    assert_matches(draws, flat)
    verdict = check(draws, jeffreys)
    assert (verdict.status, verdict.worst_first[0]) == ("fail", "sigma")
    assert verdict.table.loc["sigma", "mean_z"] == pytest.approx(11, abs=1.5)
