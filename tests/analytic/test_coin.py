import math

import numpy as np
import pandas as pd
import pytest
from bayestwin.analytic import Coin, GammaPoisson, InputError
from scipy import integrate, stats


def integrate_moments(joint, upper):
    evidence, first, second = (
        integrate.quad(lambda t, k=k: t**k * joint(t), 0, upper, epsabs=0)[0] for k in range(3)
    )
    return math.log(evidence), first / evidence, second / evidence - (first / evidence) ** 2


def test_coin_matches_quadrature():
    exact = Coin(2.5, 4).fit([1, 0, 0, 1, 1, 1, 0])
    expected = integrate_moments(lambda q: stats.beta.pdf(q, 2.5, 4) * q**4 * (1 - q) ** 3, 1)
    assert (exact.log_evidence, exact.mean, exact.cov) == pytest.approx(expected, rel=1e-8)
    two_of_three = integrate.quad(lambda q: 3 * q**2 * (1 - q) * exact.marginal().pdf(q), 0, 1)[0]
    assert exact.forecast(3).pmf(2) == pytest.approx(two_of_three)


def test_gamma_poisson_matches_quadrature():
    counts = [3, 0, 7, 2]
    exact = GammaPoisson(2.5, 0.4).fit(counts)
    expected = integrate_moments(
        lambda rate: stats.gamma.pdf(rate, 2.5, scale=2.5) * stats.poisson.pmf(counts, rate).prod(),
        50,
    )
    assert (exact.log_evidence, exact.mean, exact.cov) == pytest.approx(expected, rel=1e-8)
    five = integrate.quad(lambda r: stats.poisson.pmf(5, 2 * r) * exact.marginal().pdf(r), 0, 50)[0]
    assert exact.forecast(2).pmf(5) == pytest.approx(five)


def test_coin_matches_published_placenta_previa_table(reference_data):
    table = pd.read_csv(reference_data / "textbook/placenta_previa_table2_1.csv")
    assert len(table) == 7
    for row in table.itertuples():
        a = row.prior_mean * row.prior_size
        exact = Coin(a, row.prior_size - a).fit(heads=row.successes, trials=row.trials)
        found = exact.marginal("q").median(), *exact.interval()
        assert found == pytest.approx((row.median, row.lo95, row.hi95), abs=5e-4)


def test_coin_point_estimates_match_hand_calculation():
    tails, heads = Coin().fit([0] * 10), Coin().fit([True] * 5)
    assert (tails.a, tails.b, tails.mode) == (1, 11, 0)
    assert (heads.a, heads.b, heads.mode, heads.maximum_likelihood) == (6, 1, 1, 1)
    assert heads.mean == 6 / 7
    assert Coin(2, 2).fit(heads=3, trials=4).mode == 4 / 6
    assert math.isnan(Coin().fit([]).mode)
    assert math.isnan(Coin(0.5, 0.2).fit([]).mode)


def test_narrow_integers_do_not_overflow():
    exact = Coin(np.int8(100), np.int8(100)).fit(heads=np.int8(3), trials=np.int8(4))
    assert (exact.a, exact.b, exact.mean) == (103, 101, 103 / 204)
    assert Coin().fit(np.ones(300, dtype=np.int8)).a == 301


def test_from_interval_matches_known_prior():
    prior = Coin.from_interval(0.4, 0.6)
    assert (prior.a, prior.b) == pytest.approx((47.299822, 47.299822))
    assert prior.fit([1] * 5).mean == pytest.approx(0.525100, abs=1e-6)


@pytest.mark.parametrize(
    ("lower", "upper", "prob"),
    [
        (1e-6, 2e-6, 0.9),
        (0.01, 0.999, 0.95),
        (0.1, 0.9, 0.3),
        (0.4999, 0.5001, 0.99),
        (0.9, 0.99, 0.5),
    ],
)
def test_from_interval_gives_equal_tails(lower, upper, prob):
    prior = Coin.from_interval(lower, upper, prob)
    tails = stats.beta.cdf(lower, prior.a, prior.b), stats.beta.sf(upper, prior.a, prior.b)
    assert tails == pytest.approx([(1 - prob) / 2] * 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Coin(0, 1), "a must be positive, got 0"),
        (lambda: Coin(1, math.inf), "b must be a finite number"),
        (lambda: Coin.from_interval(0.6, 0.4), "lower must be below upper"),
        (lambda: Coin().fit(heads=5, trials=4), "heads must not exceed trials"),
        (lambda: Coin().fit(heads=1.5, trials=4), "heads must be an integer"),
        (lambda: Coin().fit(heads=10**21, trials=2 * 10**21), r"trials must be at most 9e\+18"),
        (lambda: Coin(np.timedelta64(1, "D")), "a must be a finite number"),
        (lambda: GammaPoisson().fit([0, 1], [0, 0]), "exposure must be positive.*row 1"),
        (lambda: GammaPoisson().fit([0, 1], [1]), "equally long, got 2 and 1"),
        (lambda: Coin().fit([1], heads=1, trials=1), "either flips, or both"),
        (lambda: Coin().fit(["H", "T"]), "flips must be a number, but row 0"),
        (lambda: Coin().fit([1]).interval(95), "prob must lie strictly between"),
        (lambda: Coin().fit([1]).marginal("p"), "name must be one of q"),
        (lambda: GammaPoisson().fit([1, 2.5]), "integer of at least 0, but row 1"),
    ],
)
def test_bad_input_raises(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_gamma_poisson_with_exposure_matches_quadrature():
    counts, exposure = np.array([3, 0, 7, 0, 2]), np.array([0.5, 0.1, 4, 0, 1])
    exact = GammaPoisson(2.5, 0.4).fit(counts[:4], exposure[:4]).update(counts[4:])

    def compute_joint(rate):
        likelihood = stats.poisson.pmf(counts, rate * exposure).prod()
        return stats.gamma.pdf(rate, 2.5, scale=2.5) * likelihood

    expected = integrate_moments(compute_joint, 50)
    assert (exact.log_evidence, exact.mean, exact.cov) == pytest.approx(expected, rel=1e-8)
    assert exact.forecast(0.25).mean() == pytest.approx(expected[1] / 4)


@pytest.mark.parametrize("trials", [10**10, 10**15, 9 * 10**18])
def test_coin_interval_at_huge_counts_matches_normal_limit(trials):
    exact = Coin().fit(heads=trials // 7, trials=trials)
    scores = (np.array(exact.interval()) - 1 / 7) / math.sqrt(6 / 49 / trials)
    assert scores == pytest.approx([-1.95996, 1.95996], abs=1e-4)
