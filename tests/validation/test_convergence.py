"""Draws that are hard to judge: too few, stuck, copied or rounded."""

import numpy as np
import pytest
from bayestwin.analytic import Coin, GammaPoisson, Linear, NormalMean, Regression
from bayestwin.validation import check
from validation.assertions import (
    FOURIER,
    LINE,
    NORMAL,
    STANDARD,
    assert_verdict,
    check_points,
    draw_ar1,
    scale_draws,
)
from validation.samplers import draw_independent, run_metropolis


def round_by_format(points, format_spec):
    return np.vectorize(lambda value: float(format(value, format_spec)))(points)


class TestInconclusive:
    def test_check_constant_chains_inconclusive(self):
        assert_verdict(check({"mu": np.ones((4, 1000))}, NORMAL), "inconclusive", "never moves")

    def test_check_constant_parameter_inconclusive(self):
        points = draw_independent(FOURIER, seed=0)
        points[..., 3] = FOURIER.mean[3]
        assert_verdict(check_points(points, FOURIER), "inconclusive", "sin 2 barely change")

    @pytest.mark.parametrize("draws", [1, 3, 19, 30])
    def test_check_short_chain_inconclusive(self, draws):
        verdict = check(NORMAL.draw(draws, seed=0), NORMAL)
        assert_verdict(verdict, "inconclusive", "only")
        assert "INCONCLUSIVE" in str(verdict)

    def test_check_duplicate_chains_inconclusive(self):
        points = draw_independent(LINE, seed=0)
        points[:, 5:] = points[0, 5:]
        assert_verdict(check_points(points, LINE), "inconclusive", "0, 1, 2, 3 are duplicates")

    @pytest.mark.parametrize("offset", [0.2, 2])
    def test_check_disagreeing_chains_inconclusive(self, offset):
        shifts = offset * NORMAL.sd * np.array([1, -1, 1, -1])[:, None, None]
        verdict = check_points(draw_independent(NORMAL, seed=0) + shifts, NORMAL)
        assert_verdict(verdict, "inconclusive", "disagree")

    @pytest.mark.parametrize("seed", range(8))
    def test_check_short_metropolis_run_inconclusive(self, seed):
        u = run_metropolis(LINE.log_density, LINE.initial_point, step=0.1, seed=seed, draws=300)
        assert check(LINE.to_draws(u), LINE).status == "inconclusive"


class TestRounding:
    FAR = NormalMean(sigma=1).fit([200_000])

    def test_check_six_digits_of_large_mean_inconclusive(self):
        verdict = check_points(round_by_format(draw_independent(self.FAR, seed=0), ".6g"), self.FAR)
        # √(1 + 1/12) − 1
        assert_verdict(verdict, "inconclusive", "rounded to 6 significant digits", "4.1%")

    def test_check_insufficient_float32_inconclusive(self):
        exact = NormalMean(sigma=1e-7).fit([1.5])
        verdict = check_points(draw_independent(exact, seed=0).astype(np.float32), exact)
        assert_verdict(verdict, "inconclusive", "single precision")

    def test_check_digits_insufficient_for_correlation_inconclusive(self):
        x = 1e5 + np.arange(10)
        exact = Regression(Linear(), sigma=1).fit(x, 3.0 * np.arange(10))
        verdict = check_points(round_by_format(draw_independent(exact, seed=0), ".6g"), exact)
        assert_verdict(verdict, "inconclusive", "rounding")

    @pytest.mark.parametrize("format_spec", [".7g", ".1f", ".17g"])
    def test_check_sufficient_digits_keep_verdict(self, format_spec):
        assert_verdict(
            check_points(round_by_format(scale_draws(self.FAR, 1), format_spec), self.FAR), "pass"
        )
        assert_verdict(
            check_points(round_by_format(scale_draws(self.FAR, 1.1), format_spec), self.FAR), "fail"
        )

    @pytest.mark.parametrize("format_spec", [".17g", ".6g"])
    @pytest.mark.parametrize(
        ("model", "wrong", "data"),
        [
            (Coin(0.05, 0.05), Coin(0.05, 0.04), [1] * 5),
            (Coin(0.002, 1), Coin(0.0015, 1), [0] * 5),
            (GammaPoisson(0.002, 1), GammaPoisson(0.0015, 1), [0] * 5),
        ],
        ids=["to one", "to zero", "a rate"],
    )
    def test_check_draws_rounded_to_bound_tests_count(self, model, wrong, data, format_spec):
        exact = model.fit(data)
        points = round_by_format(draw_independent(exact, seed=0), format_spec)
        assert np.isin(points, [0, 1]).mean() > 0.1
        verdict = check_points(points, exact)
        assert_verdict(verdict, "pass")
        assert "within rounding of a bound" in verdict.notes[0]
        assert_verdict(
            check_points(round_by_format(draw_independent(wrong.fit(data), 0), format_spec), exact),
            "fail",
        )

    @pytest.mark.parametrize("seed", range(6))
    def test_check_nearly_all_draws_at_bound_inconclusive(self, seed):
        exact = Coin(0.001, 0.001).fit(heads=50, trials=50)
        draws = {"q": exact.draw(800, seed)["q"].reshape(4, 200)}
        assert check(draws, exact).status == "inconclusive"


class TestGrossErrors:
    @pytest.mark.parametrize(("chain_count", "shift"), [(4, 3), (1, 10)])
    def test_check_slow_chains_fail_only_if_shifted(self, chain_count, shift):
        for seed in range(10):
            points = draw_ar1(0.995, chain_count, 1000, seed)
            assert_verdict(check_points(points, STANDARD, alpha=0.01), "inconclusive")
        points += shift - points[:, 500:].mean()
        assert_verdict(check_points(points, STANDARD, alpha=0.01), "fail", "mean of mu")

    def test_check_slow_chains_with_large_sd_fail(self):
        points = 10 * draw_ar1(0.995, 4, 1000)
        assert_verdict(check_points(points - points[:, 500:].mean(), STANDARD), "fail", "sd of mu")

    def test_check_three_distant_draws_fail(self):
        assert_verdict(check({"mu": [50.123456789, 51.1, 49.7]}, STANDARD), "fail", "mean of mu")

    def test_check_included_warm_up_inconclusive(self):
        points = draw_ar1(0, 4, 1000) + 100 * 0.95 ** np.arange(1000)[:, None]
        assert_verdict(check_points(points, STANDARD), "inconclusive")
