"""A small, seeded part of benchmarks/error_rates.py, and the Monte Carlo error that it rests on."""

from collections import Counter
from functools import partial

import arviz as az
import numpy as np
import pytest
from bayestwin.validation import check
from bayestwin.validation.draws.mcse import compute_split_r_hat, estimate_mean_and_mcse
from scipy import stats
from validation.assertions import FOURIER, STANDARD, check_points, draw_ar1, study


def assert_calibrated(counts, alpha=study.ALPHA):
    """Neither rate is significantly above its limit."""
    for status, limit in ("fail", alpha), ("inconclusive", 0.02):
        assert stats.binom.sf(counts[status] - 1, counts.total(), limit) > 0.001, counts


@pytest.fixture(scope="module")
def nuts_runs():
    runs = (study.generate_nuts("fourier_50", np.random.default_rng(seed)) for seed in range(5))
    return [FOURIER.join(run["draws"]["posterior"]) for run in runs]


def test_check_nuts_false_alarm_rate(nuts_runs):
    assert_calibrated(Counter(check_points(run, FOURIER, study.ALPHA).status for run in nuts_runs))


@pytest.mark.parametrize("fault", study.FAULTS.values(), ids=study.FAULTS)
def test_check_nuts_with_fault_power(nuts_runs, fault):
    rng = np.random.default_rng(0)
    faulty = (study.apply_fault(fault, FOURIER, points, rng) for points in nuts_runs)
    counts = Counter(check(draws, FOURIER, study.ALPHA).status for draws in faulty)
    assert counts["fail"] >= 4, counts


@pytest.mark.parametrize("coefficient", [-0.5, 0.8])
@pytest.mark.parametrize(("name", "run_count"), [("correlated", 80), ("fourier_50", 6)])
@pytest.mark.slow
def test_check_ar1_false_alarm_rate(name, run_count, coefficient):
    scenario = "AR(1)", name, partial(study.generate_ar1, coefficient=coefficient)
    assert_calibrated(study.count_statuses(scenario, run_count))


@pytest.mark.parametrize("scenario", study.CORRECT_SCENARIOS["layouts"], ids=lambda item: item[0])
def test_check_each_layout_false_alarm_rate(scenario):
    assert_calibrated(study.count_statuses(scenario, 10))


@pytest.mark.slow
def test_check_false_alarm_rate_is_near_alpha():
    runs = (draw_ar1(0.5, 1, 1000, seed) for seed in range(300))
    counts = Counter(check_points(points, STANDARD, 0.2).status for points in runs)
    assert_calibrated(counts, 0.2)
    assert counts["fail"] > 300 * 0.1


@pytest.mark.parametrize("shape", [(8, 1000, 1), (40, 400, 1)])
def test_check_correlated_chains_false_alarm_rate(shape):
    rng = np.random.default_rng(0)
    runs = (
        np.sqrt(0.8) * rng.standard_normal(shape[1:]) + np.sqrt(0.2) * rng.standard_normal(shape)
        for _ in range(80)
    )
    assert_calibrated(Counter(check_points(run, STANDARD, study.ALPHA).status for run in runs))


@pytest.mark.parametrize("coefficient", [-0.5, 0, 0.8])
def test_estimate_mean_and_mcse_ratio_follows_student_t(coefficient):
    series = draw_ar1(coefficient, 4000, 1000).reshape(4, 1000, 1000).swapaxes(1, 2)
    estimate = estimate_mean_and_mcse(series)
    expected_ess = 4000 * (1 - coefficient) / (1 + coefficient)
    assert np.median(estimate.ess) == pytest.approx(expected_ess, rel=0.04)
    probabilities = stats.t.cdf(estimate.mean / estimate.mcse, estimate.dof)
    assert stats.kstest(probabilities, "uniform").pvalue > 1e-3


def test_ess_and_r_hat_match_arviz():
    chains = draw_ar1(0.8, 4, 5000)
    assert estimate_mean_and_mcse(chains).ess.item() == pytest.approx(
        az.ess(chains[..., 0]), rel=0.3
    )
    chains[0] += 1
    r_hat = compute_split_r_hat(chains, estimate_mean_and_mcse(chains).variance).item()
    assert r_hat == pytest.approx(az.rhat(chains[..., 0], method="split"))
