"""`check` on many short chains, weighted draws, repeated particles and antithetic pairs."""

import numpy as np
import pandas as pd
import pytest
from bayestwin.analytic import InputError
from bayestwin.validation import assert_matches, check, targets
from bayestwin.validation.draws.weights import estimate_pareto_shape, resample_points
from scipy import stats
from validation.assertions import (
    FOURIER,
    LINE,
    STANDARD,
    assert_verdict,
    check_points,
    draw_ar1,
    study,
)


def draw_weighted(scale, shift=0.0, seed=0):
    """Return draws from N(shift, scale), and their log weights for N(0, 1)."""
    proposal = stats.norm(shift, scale)
    mu = proposal.rvs((4, 1000), random_state=seed)
    return mu, stats.norm.logpdf(mu) - proposal.logpdf(mu)


@pytest.mark.parametrize("shape", [(128, 100), (1000, 20)])
class TestShortChains:
    def test_check_stationary_chains_pass(self, shape):
        verdict = check_points(draw_ar1(0.9, *shape), STANDARD)
        assert_verdict(verdict, "pass")
        lags = np.abs(np.subtract.outer(np.arange(shape[1]), np.arange(shape[1])))
        expected_mcse = np.sqrt(np.mean(0.9**lags) / shape[0])
        assert verdict.table["mean_mcse"].item() == pytest.approx(expected_mcse, rel=0.35)

    @pytest.mark.parametrize("shift", [0.3, 3])
    def test_check_shifted_chains_fail(self, shape, shift):
        assert_verdict(check_points(draw_ar1(0.9, *shape) + shift, STANDARD), "fail", "mean of mu")

    def test_check_common_transient_does_not_pass(self, shape):
        points = draw_ar1(0.9, *shape) + 2 * 0.9 ** np.arange(shape[1])[:, None]
        assert check_points(points, STANDARD).status != "pass"

    def test_check_some_stuck_chains_pass_and_all_do_not(self, shape):
        points = draw_ar1(0.9, *shape)
        points[:3] = points[:3, :1]
        assert_verdict(check_points(points, STANDARD), "pass")
        points[:] = points[:, :1]
        assert_verdict(check_points(points, STANDARD), "inconclusive", "never moves")


class TestWeights:
    @pytest.mark.parametrize("name", ["log_weight", ".log_weight"])
    def test_check_weight_column_decides_verdict(self, name):
        mu, log_weights = draw_weighted(2, shift=0.5)
        table = pd.DataFrame({"mu": mu.ravel(), name: log_weights.ravel()})
        assert_verdict(check(table, STANDARD), "pass")
        assert_verdict(check(table[["mu"]], STANDARD), "fail")
        exact_draws, _ = draw_weighted(1)
        assert_verdict(check({"mu": exact_draws, name: -0.2 * exact_draws**2}, STANDARD), "fail")

    def test_table_weighted_draws_match_direct_formulas(self):
        mu, log_weights = draw_weighted(2, shift=0.5)
        verdict = assert_matches({"mu": mu}, STANDARD, log_weights=log_weights + 1000)
        weights = np.exp(log_weights) / np.exp(log_weights).sum()
        np.testing.assert_allclose(verdict.weights, weights)
        mean, row = np.sum(weights * mu), verdict.table.iloc[0]
        assert row["mean"] == pytest.approx(mean)
        assert row["sd"] == pytest.approx(np.sum(weights * (mu - mean) ** 2) ** 0.5)
        assert row["mean_mcse"] == pytest.approx(
            np.sum((weights * (mu - mean)) ** 2) ** 0.5, rel=0.15
        )
        resampled = resample_points(verdict.points, weights * weights.size)
        assert resampled.std() == pytest.approx(row["sd"], rel=0.03)

    @pytest.mark.parametrize("scale", [0.2, 0.4])
    def test_check_heavy_tailed_weights_inconclusive(self, scale):
        mu, log_weights = draw_weighted(scale)
        assert_verdict(
            check({"mu": mu}, STANDARD, log_weights=log_weights), "inconclusive", "weights"
        )

    def test_check_zero_weight_outside_support_passes(self):
        exact, q = targets["skewed"].exact, np.random.default_rng(0).uniform(0, 1.5, 8000)
        assert_verdict(check({"q": q}, exact, log_weights=stats.beta(6, 1).logpdf(q)), "pass")

    @pytest.mark.parametrize(
        ("log_weights", "message"),
        [
            (np.zeros((1000, 4)), r"shape \(chain, draw\) = \(4, 1000\)"),
            (np.full((4, 1000), np.nan), "finite or -inf, got nan in chain 0"),
            (np.full((4, 1000), -np.inf), "positive weight"),
            (np.full((4, 1000), "a"), "real numbers"),
        ],
    )
    def test_check_invalid_weights_raise(self, log_weights, message):
        with pytest.raises(InputError, match=message):
            check({"mu": draw_weighted(1)[0]}, STANDARD, log_weights=log_weights)

    @pytest.mark.parametrize("shape", [-0.3, 0.2, 0.8])
    def test_estimate_pareto_shape_recovers_shape(self, shape):
        weights = stats.genpareto(shape).rvs(200_000, random_state=0)
        assert estimate_pareto_shape(weights) == pytest.approx(
            shape, abs=0.12
        )  # 2.5 standard errors


class TestCopies:
    def test_check_resampled_particles_have_expected_ess(self):
        draws = study.generate_resampled("correlated", np.random.default_rng(0))["draws"]
        verdict = check(draws, LINE)
        assert_verdict(verdict, "pass")
        # The variance of the mean is 1/1000 + 1/4000.
        np.testing.assert_allclose(verdict.table["ess"], 800, rtol=0.3)
        assert_verdict(check({"beta": draws["beta"] + 0.3 * LINE.sd}, LINE), "fail")

    @pytest.mark.parametrize("dtype", [np.float64, np.float32])
    @pytest.mark.parametrize("axis", [0, 1])
    def test_check_antithetic_pairs_count_once_for_sd(self, axis, dtype):
        draws = study.generate_antithetic("fourier_50", np.random.default_rng(0), axis)["draws"]
        verdict = check({"beta": draws["beta"].astype(dtype)}, FOURIER)
        assert_verdict(verdict, "pass")
        relative_mcse = np.median(verdict.table["sd_mcse"] / verdict.table["sd"])
        assert relative_mcse == pytest.approx((2 * 2000) ** -0.5, rel=0.06)
        scaled = FOURIER.mean + 1.02 * (draws["beta"] - FOURIER.mean)
        assert_verdict(check({"beta": scaled}, FOURIER), "fail")

    def test_check_clipped_draws_are_not_taken_for_particles(self):
        mu = np.random.default_rng(0).standard_normal((4, 1000)).clip(-1.7, 1.7)
        assert_verdict(check({"mu": mu}, STANDARD), "fail")
