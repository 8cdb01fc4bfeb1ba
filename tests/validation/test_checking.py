"""What `check` concludes from right and wrong draws."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from bayestwin.analytic import (
    Coin,
    Fourier,
    GammaPoisson,
    Linear,
    NormalMean,
    Regression,
    UnknownSigma,
)
from bayestwin.validation import check, targets
from scipy import special, stats
from validation.assertions import (
    FOURIER,
    LINE,
    NORMAL,
    STANDARD,
    assert_verdict,
    check_points,
    draw_ar1,
    scale_draws,
    study,
)
from validation.samplers import draw_independent, run_metropolis


@pytest.mark.parametrize("target", targets)
def test_check_one_chain_passes_unless_shifted(target):
    points = draw_independent(target.exact, seed=0, chains=1, draws=4000)
    assert_verdict(check_points(points, target.exact), "pass")
    points[..., -1] += 0.2 * points[..., -1].std()
    assert check_points(points, target.exact).status == "fail"


def test_check_scipy_beta_draws_pass():
    q = stats.beta(4, 2).rvs((4, 1000), random_state=0)
    assert_verdict(check({"q": q}, Coin().fit(heads=3, trials=4)), "pass")


@pytest.mark.parametrize("scale", [1e-60, 1e-10, 1e10, 1e60])
def test_check_any_scale_gives_same_verdict(scale):
    z = np.random.default_rng(0).standard_normal((4, 1000))
    exact, unit = NormalMean(sigma=scale).fit([0]), NormalMean(sigma=1).fit([0])
    row, expected = check({"mu": scale * z}, exact).table, check({"mu": z}, unit).table
    for column in ("mean_z", "sd_z", "ess", "r_hat"):
        assert row[column].item() == pytest.approx(expected[column].item())
    assert_verdict(check({"mu": 1.1 * scale * z}, exact), "fail", "sd of mu")


@pytest.mark.parametrize("y", [[1, 2], [1, 2, 4]])
def test_check_posterior_without_moments_detects_error(y):
    exact = NormalMean(sigma=UnknownSigma()).fit(y)
    assert not np.isfinite(exact.sd)
    points = draw_independent(exact, seed=0)
    assert_verdict(check_points(points, exact), "pass")
    assert_verdict(check_points(points * [1, 1.2], exact), "fail", "sigma")


def test_check_more_parameters_than_draws_detects_error():
    x = np.random.default_rng(0).random(50)
    exact = Regression(Fourier(500, period=1, tau0=5), sigma=1).fit(x, np.sin(6 * x))
    points = draw_independent(exact, seed=0, draws=100)
    assert_verdict(check_points(points, exact), "pass")
    assert_verdict(check_points(exact.mean + 1.01 * (points - exact.mean), exact), "fail")


@pytest.mark.parametrize("exact", [NORMAL, LINE, FOURIER], ids=["mean", "line", "fourier"])
def test_check_sd_five_percent_low_fails(exact):
    points = exact.mean + 0.95 * (draw_independent(exact, seed=0, draws=2000) - exact.mean)
    assert_verdict(check_points(points, exact), "fail", "understate")


def test_check_shuffled_columns_reports_lost_correlation():
    points = np.random.default_rng(0).permuted(draw_independent(LINE, seed=0), axis=1)
    assert_verdict(check_points(points, LINE), "fail", "independent draws of correlated parameters")


def test_check_one_wrong_correlation_names_pair():
    exact = Regression(Linear(tau0=1), sigma=1, intercept=False).fit(np.eye(100), np.zeros(100))
    points = draw_independent(exact, seed=0)
    points[..., 70] = 0.15 * points[..., 6] + np.sqrt(1 - 0.15**2) * points[..., 70]
    assert_verdict(check_points(points, exact), "fail", "x7 and x71")


def test_check_sigma_independent_of_mean_fails():
    exact = targets["heavy_tailed"].exact
    points = np.random.default_rng(0).permuted(draw_independent(exact, seed=0), axis=1)
    assert_verdict(check_points(points, exact), "fail", "Mahalanobis")


def test_check_constant_radius_fails():
    z = np.random.default_rng(0).standard_normal((4, 1000, FOURIER.dim))
    z *= np.sqrt(FOURIER.dim) / np.linalg.norm(z, axis=2, keepdims=True)
    points = FOURIER.mean + z @ np.linalg.cholesky(FOURIER.cov).T
    assert_verdict(check_points(points, FOURIER), "fail", "distance from the centre varies")


@pytest.mark.parametrize(
    ("shape", "phrase"),
    [
        (stats.uniform(), "too light"),
        (stats.t(5), "too heavy"),
        (stats.gamma(6), "skewed too far to the right"),
    ],
    ids=["uniform", "t", "skewed"],
)
def test_check_wrong_shape_with_exact_moments_fails(shape, phrase):
    z = shape.rvs((4, 1000, 1), random_state=0)
    assert_verdict(
        check_points(NORMAL.mean + NORMAL.sd * stats.zscore(z, None), NORMAL), "fail", phrase
    )


def test_check_outlier_reports_index():
    points = draw_independent(NORMAL, seed=0)
    points[2, 17] = NORMAL.mean + 8 * NORMAL.sd
    assert_verdict(check_points(points, NORMAL), "fail", "chain 2, draw 17")


def test_check_squared_sigma_reports_cause():
    x, y = targets["correlated"].data
    correct, wrong = (Regression(Linear(), sigma=sigma).fit(x, y) for sigma in (2, 4))
    assert_verdict(
        check(wrong.draw(4000, 0), correct), "fail", "about 2", "a variance given as an sd"
    )


def test_check_missing_prior_fails():
    x = np.linspace(-1, 1, 9)
    correct, wrong = (Regression(Linear(tau0), sigma=1).fit(x, x) for tau0 in (0.5, np.inf))
    assert_verdict(check(wrong.draw(4000, 0), correct), "fail", "sd of x")


def test_check_missing_jacobian_reports_cause():
    exact = Coin().fit(heads=3, trials=4)

    def compute_log_density_without_jacobian(u):
        return 3 * special.log_expit(u[:, 0]) + special.log_expit(-u[:, 0])

    u = run_metropolis(compute_log_density_without_jacobian, [0.0], step=3, seed=0, draws=3000)
    assert special.expit(u).mean() == pytest.approx(3 / 4, abs=0.015)  # Beta(3, 1)
    assert_verdict(check(exact.to_draws(u), exact), "fail", "Jacobian")
    u = run_metropolis(exact.log_density, [0.0], step=2, seed=0, draws=3000)
    assert_verdict(check(exact.to_draws(u), exact), "pass")


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_check_non_finite_draw_fails(value):
    points = draw_independent(LINE, seed=0)
    points[1, 5, 1] = value
    verdict = check_points(points, LINE)
    assert_verdict(verdict, "fail", "not finite", "chain 1, draw 5")
    assert list(verdict.table.index) == ["intercept", "x"]
    assert "FAIL" in str(verdict)


def test_check_draw_outside_support_fails():
    exact = targets["skewed"].exact
    points = draw_independent(exact, seed=0)
    points[0, 0] = 1.0001
    assert_verdict(check_points(points, exact), "fail", "1 draw(s) of q lie where")


def test_check_on_target_imports_no_optional_library():
    script = (
        "import sys; from bayestwin.validation import check, targets\n"
        "exact = targets['unknown_sigma'].exact\n"
        "print(check(exact.draw(2000, 0), exact).status,"
        " *{'pymc', 'pytensor', 'arviz', 'matplotlib', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "pass\n"


class TestDrawsFarFromPosterior:
    Y = np.random.default_rng(0).normal(0, 0.1, 1000)

    @pytest.mark.parametrize("trials", [300, 1000, 10_000])
    def test_check_mirrored_coin_reports_only_mean(self, trials):
        low, high = (Coin().fit(heads=k * trials // 5, trials=trials) for k in (1, 4))
        verdict = check(high.draw(4000, 0), low)
        a, b = 1 + trials / 5, 1 + 4 * trials / 5
        shift = (b - a) / (a + b) / stats.beta(a, b).std()
        assert_verdict(verdict, "fail", "The mean of q", "too high")
        (reason,) = verdict.reasons
        assert float(reason.split()[5]) == pytest.approx(shift, rel=0.01)
        assert max(map(len, str(verdict).splitlines())) <= 100

    def test_check_wrong_rate_reports_mean(self):
        low, high = (GammaPoisson().fit(np.full(1000, count)) for count in (3, 30))
        assert_verdict(check(low.draw(4000, 0), high), "fail", "mean of rate", "too low")

    @pytest.mark.parametrize("sigma", [0.1, UnknownSigma()])
    @pytest.mark.parametrize(("shift", "size"), [(20, "e+03"), (1e6, "over 250,000")])
    def test_check_large_shift_reports_size(self, sigma, shift, size):
        exact = NormalMean(sigma=sigma).fit(self.Y)  # its sd is about 0.1/√1000
        draws = exact.draw(4000, 0)
        verdict = check(draws | {"mu": draws["mu"] + shift}, exact)
        assert_verdict(verdict, "fail", "mean of mu", f"{size} posterior sds too high")
        assert len(verdict.reasons) == 1

    @pytest.mark.parametrize(("rows", "power"), [(1000, -2), (1000, 2), (3, 4)])
    def test_check_power_of_sigma_fails(self, rows, power):
        exact = NormalMean(sigma=UnknownSigma()).fit(self.Y[:rows])
        draws = exact.draw(4000, 0)
        verdict = check(draws | {"sigma": draws["sigma"] ** power}, exact)
        assert_verdict(verdict, "fail", "of sigma")

    def test_check_parameter_stuck_far_away_fails(self):
        exact = NormalMean(sigma=UnknownSigma()).fit(self.Y)
        verdict = check(exact.draw(4000, 0) | {"mu": np.full((1, 4000), 20.0)}, exact)
        assert_verdict(verdict, "fail", "stuck")
        assert max(map(len, str(verdict).splitlines())) <= 110


class TestShape:
    @pytest.mark.parametrize(
        ("name", "fault", "phrase"),
        [
            ("normal", study.add_skewness, "skewed"),
            ("normal", study.add_gap, "0.00% of the draws of mu lie between"),
            ("correlated", study.add_curvature, "wrong"),
            ("fourier_50", study.add_curvature, "nonlinear dependence"),
        ],
    )
    def test_check_shape_error_fails(self, name, fault, phrase):
        options = study.generate_whitened_fault(name, np.random.default_rng(0), fault)
        assert_verdict(check(exact=targets[name].exact, alpha=0.01, **options), "fail", phrase)

    def test_check_gap_by_rejection_reports_interval(self):
        z = np.random.default_rng(0).standard_normal(5000)
        z = z[np.abs(np.abs(z) - 1) > 0.1][:4000]
        assert_verdict(check({"mu": z}, STANDARD, tolerance=0.05), "fail", "0.00% of the draws")

    def test_check_common_scale_in_one_pair_names_pair(self):
        exact = Regression(Linear(tau0=1), sigma=1, intercept=False).fit(np.eye(30), np.zeros(30))
        points = draw_independent(exact, seed=0)
        points[:, ::3, 20] = np.copysign(points[:, ::3, 4], points[:, ::3, 20])
        assert_verdict(check_points(points, exact), "fail", "deviation of x5 and that of x21")


class TestCauses:
    def test_check_unadjusted_langevin_names_no_cause(self):
        # With the step h, the chain is AR(1) at 1 − h/2, and its variance is 1/(1 − h/4).
        z = draw_ar1(1 - 1.03 / 2, 4, 1000) / np.sqrt(1 - 1.03 / 4)
        verdict = check_points(NORMAL.mean + NORMAL.sd * z, NORMAL)
        assert_verdict(verdict, "fail", "sd of mu is 1.1")
        assert not any(word in str(verdict) for word in ("variance", "precision", "prior"))

    def test_check_wrong_data_does_not_blame_jacobian(self):
        verdict = check(Coin().fit(heads=2, trials=4).draw(4000, 0), Coin().fit(heads=3, trials=4))
        assert_verdict(verdict, "fail", "mean of q")
        assert "Jacobian" not in str(verdict)


class TestTolerance:
    @pytest.mark.parametrize("exact", [NORMAL, LINE, FOURIER], ids=["mean", "line", "fourier"])
    def test_check_tolerance_allows_only_smaller_errors(self, exact):
        for factor, shift, status in [(1.02, 0, "pass"), (0.96, 0.04, "pass"), (1, 0.2, "fail")]:
            points = scale_draws(exact, factor) + shift * exact.sd
            assert_verdict(check_points(points, exact, tolerance=0.05), status)
        assert_verdict(check_points(scale_draws(exact, 1.1), exact, 0.01, tolerance=0.05), "fail")

    def test_check_tolerance_with_many_draws_bounds_error(self):
        mu = 0.03 + 1.02 * np.random.default_rng(0).standard_normal((4, 100_000))
        assert_verdict(check({"mu": mu}, STANDARD), "fail")
        verdict = check({"mu": mu}, STANDARD, tolerance=0.05)
        assert_verdict(verdict, "pass")
        # The margin is about 3.3/√400,000 = 0.005.
        assert 0.03 < verdict.max_mean_error < 0.04
        assert 0.02 < verdict.max_sd_error < 0.03
        assert f"at most {verdict.max_mean_error:.2g} sd" in verdict.summary

    @pytest.mark.parametrize("exact", [LINE, FOURIER], ids=["line", "fourier"])
    def test_check_tolerance_still_rejects_shuffled_columns(self, exact):
        points = np.random.default_rng(0).permuted(draw_independent(exact, seed=0), axis=1)
        assert_verdict(check_points(points, exact, tolerance=0.05), "fail")


def test_check_above_value_limit_thins_draws(monkeypatch):
    monkeypatch.setattr("bayestwin.validation.draws.checking.MAX_TESTED_VALUE_COUNT", 20_000)
    mu = np.random.default_rng(0).standard_normal((4, 5000))
    verdict = check({"mu": mu}, STANDARD)
    assert (verdict.status, verdict.draws) == ("pass", 1250)
    assert "1 in 4 of the 20,000 draws" in verdict.notes[0]
    mu[0, 1] = np.nan  # which thinning would skip
    assert_verdict(check({"mu": mu}, STANDARD), "fail", "not finite")


def test_check_peak_memory_is_bounded_per_draw():
    mu = np.random.default_rng(0).standard_normal((4, 100_000))
    tracemalloc.start()
    try:
        assert check({"mu": mu}, STANDARD)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 250 * mu.size
