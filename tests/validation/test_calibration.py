"""Simulation-based calibration."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from bayestwin.analytic import Coin, GammaPoisson, InputError, NormalMean, UnknownSigma
from bayestwin.models import sample
from bayestwin.validation import calibrate, targets
from bayestwin.validation.calibration.rank_tests import run_uniformity_tests
from matplotlib.figure import Figure
from validation.samplers import run_metropolis

MEAN, LINE = NormalMean(1, 3, sigma=2), targets["correlated"]


def create_altered_sampler(change):
    """Return a sampler whose exact draws are then changed."""

    def run_sampler(model, *data, seed):
        exact = model.fit(*data)
        return exact.split(change(exact.join(exact.draw(63, seed)), exact))

    return run_sampler


@pytest.mark.parametrize(
    ("model", "at"),
    [
        (Coin(0.05, 0.05), 5),  # whose draws tie at 1
        (GammaPoisson(2, 0.5), 3),
        (NormalMean(1, 3, sigma=UnknownSigma(3, 2)), 4),
        (targets["unknown_sigma"].model, np.linspace(-1, 1, 6)),
    ],
    ids=["coin", "counts", "mean", "cubic"],
)
def test_calibrate_exact_solver_passes(model, at):
    result = calibrate(model, at=at, replicates=200, seed=0)
    assert result.status == "pass", result
    assert result.ranks.shape == (200, len(result.names))
    assert (result.ranks.min(), result.ranks.max()) == (0, result.draws)


@pytest.mark.slow
def test_calibrate_nuts_passes():
    target = targets["fourier_50"]

    def run_nuts(model, *data, seed):
        return sample(model, *data, seed=seed, chains=1, draws=250)

    result = calibrate(target.model, run_nuts, at=target.data[0], replicates=30, seed=0)
    assert result.status == "pass", result


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        (lambda points, exact: points + 0.5 * exact.sd, "above the truth"),
        (lambda points, exact: points - 0.5 * exact.sd, "below the truth"),
        (lambda points, exact: exact.mean + 0.6 * (points - exact.mean), "too narrow"),
        (lambda points, exact: exact.mean + 1.6 * (points - exact.mean), "too wide"),
        (lambda points, exact: np.random.default_rng(0).permuted(points, axis=1), "log density"),
        (lambda points, exact: points * np.nan, "not finite"),
    ],
    ids=["high", "low", "narrow", "wide", "shuffled", "NaN"],
)
def test_calibrate_wrong_sampler_fails(change, phrase):
    result = calibrate(
        LINE.model, create_altered_sampler(change), at=LINE.data[0], replicates=200, seed=0
    )
    assert result.status == "fail"
    assert phrase in " ".join(result.reasons)


def test_calibrate_solver_ignoring_data_fails():
    class PriorOnly(NormalMean):
        def fit(self, y):
            return super().fit([])

    result = calibrate(PriorOnly(1, 3, sigma=2), replicates=200, seed=0)
    assert (result.status, result.worst_first[0]) == ("fail", "mu along the data")


def test_calibrate_sampler_with_wrong_sigma_fails():
    def run_sampler(model, y, seed):
        return {"m": replace(model, sigma=4).fit(y).draw(63, seed)["mu"]}

    assert calibrate(MEAN, run_sampler, replicates=200, seed=0, names={"m": "mu"}).status == "fail"


def test_calibrate_autocorrelated_draws_or_few_replicates_is_inconclusive():
    def run_run_metropolis(model, y, seed):
        exact = model.fit(y)
        return exact.to_draws(
            run_metropolis(exact.log_density, exact.initial_point, 0.1, seed, 1, 63)
        )

    assert (
        "autocorrelation" in calibrate(MEAN, run_run_metropolis, replicates=30, seed=0).reasons[0]
    )
    assert calibrate(MEAN, replicates=5, seed=0).status == "inconclusive"


def test_uniformity_p_values_match_enumeration():
    outcomes = np.array(list(product(range(4), repeat=5))).T
    sums = outcomes.sum(axis=0)
    expected = [min(1, 2 * min((sums <= s).mean(), (sums >= s).mean())) for s in sums]
    np.testing.assert_allclose(run_uniformity_tests(outcomes, draws=3)["level"].p_values, expected)


def test_calibrate_same_seed_repeats_ranks_and_plot_matches():
    first, again, other = (calibrate(MEAN, replicates=64, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.ranks, again.ranks)
    assert not np.array_equal(first.ranks, other.ranks)
    histograms = {
        steps.get_label(): steps.get_data() for steps in first.plot(Figure().gca()).patches
    }
    np.testing.assert_allclose(
        4 * histograms["mu"].values, np.bincount(first.ranks[:, 0] // 4, None, 16)
    )


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (NormalMean(sigma=1), {}, "proper prior"),
        (LINE.model, {}, "at must hold a regression's values of x"),
        (MEAN, {"replicates": 0}, "replicates"),
        (MEAN, {"sampler": "nuts"}, "sampler must be a function"),
        (MEAN, {"sampler": lambda *_, seed: {"mu": np.ones(9)}}, "at least draws=63 draws, got 9"),
    ],
)
def test_calibrate_invalid_argument_raises(model, options, message):
    with pytest.raises(InputError, match=message):
        calibrate(model, **options)


@pytest.mark.parametrize(
    "model", [NormalMean(0, 1, sigma=UnknownSigma(0.02, 1)), GammaPoisson(0.01, 0.01)]
)
def test_calibrate_prior_beyond_float64_raises(model):
    with pytest.raises(InputError, match=r"draws leave the range.*float64.*use a tighter prior"):
        calibrate(model, seed=0)
