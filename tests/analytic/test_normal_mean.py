import math

import numpy as np
import pandas as pd
import pytest
from bayestwin.analytic import InputError, NormalMean, UnknownSigma
from bayestwin.analytic.numerics.sigma_moments import compute_unit_sigma_moments
from mpmath_reference import mp
from scipy import integrate, stats


def test_fit_scales_are_standard_deviations():
    exact = NormalMean(0, 3, sigma=2).fit([2])
    assert (exact.mean, exact.cov) == pytest.approx((18 / 13, 36 / 13))
    assert isinstance(exact.sd, float)
    assert exact.predict().sd_y == pytest.approx(math.sqrt(4 + 36 / 13))
    assert exact.sigma is None


def test_fit_weight_is_precision():
    weighted = NormalMean(0, 1, sigma=1).fit([2], weights=[4])
    assert weighted.log_evidence == pytest.approx(-2.630510, abs=1e-6)
    assert NormalMean(0, 1, sigma=0.5).fit([2]).log_evidence == pytest.approx(weighted.log_evidence)


def test_sd_unknown_sigma_is_t_moment():
    exact = NormalMean(sigma=UnknownSigma()).fit([1, 2, 3, 4, 5])
    assert (exact.sd, exact.predict().sd_y) == pytest.approx((1, math.sqrt(6)))


@pytest.mark.parametrize("prior", [UnknownSigma(), UnknownSigma.flat(), UnknownSigma(3, 2)])
@pytest.mark.parametrize("sigma_mu", [math.inf, 1.5])
def test_fit_unknown_sigma_matches_quadrature(prior, sigma_mu):
    y = np.array([1.2, 3.1, 0.4, 2.2, 5.0, 1.9, 2.6, 3.3, 0.8, 2.0, 4.1, 1.5])
    mu, log_sigma = np.linspace(-20, 24, 2201)[:, None], np.linspace(-2, 4, 301)
    sigma = np.exp(log_sigma)
    joint = stats.norm.pdf(y[:, None, None], mu, sigma).prod(axis=0) * sigma
    joint *= stats.norm.pdf(mu, 1, sigma_mu * sigma) if sigma_mu < math.inf else 1
    if prior.scale:
        joint *= stats.invgamma.pdf(sigma**2, 1.5, scale=6) * 2 * sigma
    else:
        joint /= sigma ** (prior.dof + 1)

    def integrate_joint(values):
        return np.trapezoid(np.trapezoid(values * joint, log_sigma), mu[:, 0])

    exact, evidence = NormalMean(1, sigma_mu, sigma=prior).fit(y), integrate_joint(1)
    assert exact.log_evidence == pytest.approx(math.log(evidence), abs=1e-8)
    for estimate, values in zip(exact.estimates(), (mu, sigma), strict=True):
        mean = integrate_joint(values) / evidence
        sd = math.sqrt(integrate_joint((values - mean) ** 2) / evidence)
        marginal = exact.marginal(estimate.name)
        assert (estimate.mean, estimate.sd) == pytest.approx((mean, sd), rel=1e-6)
        assert (marginal.mean(), marginal.std()) == pytest.approx((mean, sd), rel=1e-6)
        assert integrate.quad(marginal.pdf, estimate.lower, estimate.upper)[0] == pytest.approx(
            0.95
        )


def test_moments_low_dof_are_not_finite():
    model = NormalMean(sigma=UnknownSigma())
    cauchy, two = model.fit([1, 2]), model.fit([1, 2, 4])
    assert np.isnan([cauchy.mean, cauchy.sd, cauchy.cov, cauchy.predict().mean]).all()
    assert cauchy.sigma.mean() == math.inf
    assert np.isfinite(cauchy.interval()).all()
    assert "undefined" in repr(cauchy)
    assert two.mean == pytest.approx(7 / 3)
    assert two.sd == two.cov == two.predict().sd_y == two.sigma.std() == math.inf


def test_sigma_moments_large_dof_match_mpmath():
    for dof in 5, 9999, 10001, 10**9:
        mean = mp.sqrt(mp.mpf(dof) / 2) * mp.gamma(mp.mpf(dof - 1) / 2) / mp.gamma(mp.mpf(dof) / 2)
        expected = float(mean), float(mp.mpf(dof) / (dof - 2) - mean**2)
        assert compute_unit_sigma_moments(dof) == pytest.approx(expected, rel=1e-6, abs=0)


def test_fit_midges_matches_textbook(reference_data):
    y = pd.read_csv(reference_data / "textbook/midge.csv")["wing_length_mm"]
    known = NormalMean(1.9, 0.95, sigma=math.sqrt(0.01687778)).fit(y)
    assert (known.mean, known.cov) == pytest.approx((1.8046426, 0.00187142), rel=3e-6)
    unknown = NormalMean(1.9, 1, sigma=UnknownSigma(1, 0.1)).fit(y)
    assert (unknown.mean, *unknown.interval()) == pytest.approx((1.814, 1.726778, 1.901222))


def test_fit_newcomb_matches_textbook(reference_data):
    y = np.loadtxt(reference_data / "textbook/newcomb_light.txt")
    exact = NormalMean(sigma=UnknownSigma()).fit(y)
    assert (exact.mean, *exact.interval()) == pytest.approx((26.212121, 23.570591, 28.853652))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: NormalMean(sigma=0), "sigma must be positive, got 0"),
        (lambda: NormalMean(0, -1, sigma=1), "sigma_mu must be positive, got -1"),
        (lambda: NormalMean(sigma="1"), "sigma must be a finite number"),
        (lambda: NormalMean(sigma=UnknownSigma()).fit([3]), "too few rows.*give sigma"),
        (lambda: NormalMean(sigma=UnknownSigma()).fit([0.1] * 7), "fits the data exactly"),
        (lambda: NormalMean(sigma=1).fit([1j]), "real numbers"),
        (lambda: NormalMean(sigma=1).fit([1, None]), "row 1"),
        (lambda: NormalMean(sigma=1).fit([1e200, 0]), "change the units"),
        (lambda: UnknownSigma(0, 1), "a scale needs a positive dof"),
        (lambda: UnknownSigma(2, -1), "scale must be positive"),
    ],
)
def test_normal_mean_invalid_input_raises(call, message):
    with pytest.raises(InputError, match=message):
        call()
