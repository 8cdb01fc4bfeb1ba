"""What a verdict holds and prints, and what `assert_matches` does with it."""

import pickle

import arviz as az
import numpy as np
import pandas as pd
import pytest
from bayestwin.analytic import Coin, InputError
from bayestwin.validation import assert_matches, check
from validation.assertions import FOURIER, LINE, NORMAL, check_points, scale_draws
from validation.samplers import draw_independent, run_metropolis


class TestVerdict:
    def test_table_matches_arviz_and_exact_moments(self):
        u = run_metropolis(LINE.log_density, LINE.initial_point, step=0.2, seed=0, draws=8000)
        table = check(LINE.to_draws(u), LINE).table
        tree = az.from_dict({"posterior": LINE.to_draws(u)})
        summary = az.summary(tree, round_to="none")
        assert list(table.index) == list(LINE.parameters)
        np.testing.assert_allclose(table[["exact_mean", "exact_sd"]].T, [LINE.mean, LINE.sd])
        for column, arviz_column, tolerance in [
            ("mean", "mean", 1e-12),
            ("sd", "sd", 1e-4),
            ("ess", "ess_bulk", 1e-6),
            ("r_hat", "r_hat", 1e-6),
            ("mean_mcse", "mcse_mean", 0.3),  # two estimators, each good to about 10%
            ("sd_mcse", "mcse_sd", 0.3),
        ]:
            np.testing.assert_allclose(table[column], summary[arviz_column], rtol=tolerance)
        error = (table["mean"] - table["exact_mean"]) / table["mean_mcse"]
        np.testing.assert_allclose(table["mean_z"], error)

    def test_repr_many_parameters_lists_worst_first(self):
        points = draw_independent(FOURIER, seed=0)
        points[..., 77] += 0.3 * FOURIER.sd[77]
        verdict = check_points(points, FOURIER)
        assert verdict.worst_first[0] == FOURIER.parameters[77] == "sin 39"
        assert (verdict.chains, verdict.draws, verdict.divergences) == (4, 1000, None)
        assert len(str(verdict).splitlines()) < 20
        assert "<td>sin 39</td>" in verdict._repr_html_()
        assert not verdict
        pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(verdict)).table, verdict.table)

    @pytest.mark.slow
    def test_detectable_errors_have_stated_power(self):
        first = check_points(draw_independent(NORMAL, seed=0), NORMAL)

        def measure_power(shift, sd_error):
            runs = (
                scale_draws(NORMAL, 1 + sd_error, seed) + shift * NORMAL.sd for seed in range(60)
            )
            return np.mean([check_points(points, NORMAL).status == "fail" for points in runs])

        assert (
            min(measure_power(first.detectable_mean, 0), measure_power(0, first.detectable_sd))
            > 0.85
        )
        assert (
            max(
                measure_power(first.detectable_mean / 2, 0),
                measure_power(0, first.detectable_sd / 2),
            )
            < 0.5
        )


class TestAssertMatches:
    def test_assert_matches_pass_returns_verdict(self):
        verdict = assert_matches(NORMAL.draw(4000, 0), NORMAL, mean_error=0.15, sd_error=0.1)
        assert verdict.status == "pass"

    def test_assert_matches_fail_raises_with_reasons(self):
        with pytest.raises(AssertionError, match=r"(?s)FAIL.*sd of mu is 1\.\d+ times.*exact_sd"):
            assert_matches(NORMAL.split(scale_draws(NORMAL, 1.5)), NORMAL)

    def test_assert_matches_inconclusive_raises(self):
        with pytest.raises(AssertionError, match="INCONCLUSIVE"):
            assert_matches(NORMAL.draw(30, 0), NORMAL)

    @pytest.mark.parametrize("name", ["mean_error", "sd_error"])
    def test_assert_matches_low_power_raises(self, name):
        with pytest.raises(AssertionError, match=f"too weak: {name}=0.01"):
            assert_matches(NORMAL.draw(4000, 0), NORMAL, **{name: 0.01})

    @pytest.mark.parametrize("options", [{"alpha": 0}, {"alpha": 5}, {"sd_error": -1}])
    def test_assert_matches_invalid_option_raises(self, options):
        with pytest.raises(InputError, match=next(iter(options))):
            assert_matches(NORMAL.draw(4000, 0), NORMAL, **options)

    def test_assert_matches_model_as_exact_raises(self):
        with pytest.raises(InputError, match=r"exact must be a posterior.*got Coin"):
            assert_matches({"q": [0.5]}, Coin())
