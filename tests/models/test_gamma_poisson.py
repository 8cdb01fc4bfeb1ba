"""Counts of any size, in the exact fit and in both twins."""

import numpy as np
import pytest
from bayestwin.analytic import GammaPoisson, InputError
from bayestwin.models import build, build_compact, sample
from bayestwin.validation import check, check_twin


@pytest.mark.parametrize("size", [3, 1000, 10**9, 10**15])
def test_fit_default_prior_matches_flat_prior(size):
    (rate,) = GammaPoisson().fit([size - 2, size, size + 2]).estimates()
    mean, sd = (3 * size + 1) / 3, np.sqrt(3 * size + 1) / 3
    assert rate.mean == pytest.approx(mean, rel=0, abs=sd / 20)
    assert rate.sd == pytest.approx(sd)


@pytest.mark.slow
def test_sample_textbook_with_distant_prior_passes():
    model, counts = GammaPoisson(), [3, 0, 5]
    assert check(sample(model, counts, seed=0, textbook=True), model.fit(counts)).status == "pass"


def test_build_counts_above_int32_are_exact():
    counts = [3 * 10**9, 10**12]
    twin = build(GammaPoisson(), counts)
    assert twin.rvs_to_values[twin["y"]].eval(mode="FAST_COMPILE").tolist() == counts


@pytest.mark.parametrize("form", [GammaPoisson.fit, build, build_compact])
def test_counts_above_int64_raise(form):
    with pytest.raises(InputError, match=r"at most 9e\+18, but row 1"):
        form(GammaPoisson(), [1, 1e19])


def test_simulate_rate_above_int64_raises():
    with pytest.raises(InputError, match="rate must be at most"):
        GammaPoisson(1, 1e-30).simulate(3, 0)


def test_sample_compact_with_total_above_1e17_passes():
    model, counts = GammaPoisson(), [10**17, 10**17 + 10**8]
    assert check(sample(model, counts, seed=0), model.fit(counts)).status == "pass"


def test_twin_with_exposure_matches_exact_posterior():
    model, counts, exposure = GammaPoisson(2, 1), [3, 0, 25], [1, 0.5, 10]
    verdict = check_twin(model, counts, exposure)
    assert verdict.offset == pytest.approx(verdict.log_evidence)
    draws = sample(model, counts, exposure=exposure, seed=0)
    assert check(draws, model.fit(counts, exposure)).status == "pass"
    assert check(draws, model.fit(counts)).status == "fail"
