"""Comparison of groups, against closed forms and independent quadrature."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from bayestwin.analytic import Coin, GammaPoisson, HalfCauchy, InputError, NormalMean, UnknownSigma
from bayestwin.analytic.group_comparison import GroupComparison, compare_groups
from scipy import integrate, special, stats


def compare_totals(model, *totals):
    return GroupComparison({k: model.fit(heads=h, trials=n) for k, (h, n) in enumerate(totals)})


@pytest.mark.parametrize(
    "totals",
    [((120, 1000), (150, 1000)), ((0, 3), (0, 5000)), ((40, 40), (7, 7)), ((1, 2), (30, 10**9))],
)
def test_coin_probability_best_matches_finite_sum(totals):
    (a, b), (c, d) = ((heads + 1, trials - heads + 1) for heads, trials in totals)
    # For integer c, P(q₂ > x) = Σ_{i<c} C(d + i − 1, i) xⁱ (1 − x)ᵈ.
    i = np.arange(c)
    log_terms = special.betaln(a + i, b + d) - special.betaln(1 + i, d) - special.betaln(a, b)
    expected = (np.exp(log_terms) / (d + i)).sum()
    comparison = compare_totals(Coin(), *totals)
    assert comparison.probability_best == pytest.approx([1 - expected, expected], abs=1e-8)
    assert comparison.differences()[0].probability_positive == pytest.approx(expected, abs=1e-8)


def test_difference_of_uniforms_is_triangular():
    (row,) = compare_totals(Coin(), (0, 0), (0, 0)).differences(0.9)
    bound = 1 - math.sqrt(0.1)
    assert row[1:] == pytest.approx((0, math.sqrt(1 / 6), -bound, bound, 0.5), abs=1e-8)


@pytest.mark.parametrize("totals", [((3, 20), (9, 25)), ((0, 10), (1, 1000)), ((19, 20), (25, 25))])
def test_coin_difference_interval_matches_quadrature(totals):
    first, second = (stats.beta(h + 1, n - h + 1) for h, n in totals)
    (row,) = compare_totals(Coin(), *totals).differences()
    for bound, expected in (row.lower, 0.025), (row.upper, 0.975):
        found = integrate.quad(
            lambda q, d=bound: second.pdf(q) * first.sf(q - d), 0, 1, points=[0.01, bound % 1]
        )[0]
        assert found == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("trials", [10**9, 10**12, 10**15, 10**18])
def test_huge_counts_match_normal_limit(trials):
    heads, excess = trials // 4, math.isqrt(trials)
    comparison = compare_totals(Coin(), (heads, trials), (heads + excess, trials))
    limit = stats.norm(excess / trials, math.sqrt(3 / 8 / trials))
    (row,) = comparison.differences()
    assert row.probability_positive == pytest.approx(limit.sf(0), abs=1e-4)
    assert (row.lower, row.upper) == pytest.approx(limit.interval(0.95), abs=1e-3 * limit.std())
    estimate = comparison.estimates()[0]
    assert (estimate.upper - estimate.mean) / estimate.sd == pytest.approx(1.95996, abs=1e-4)


def test_hundreds_of_groups_without_failures_match_power_law():
    # With no tails, F_i(q) = q^a_i, so P(i is best) = a_i/Σa.
    trials = np.random.default_rng(0).integers(1, 10**15, 300).tolist()
    expected = [float(Fraction(n + 1, sum(trials) + 300)) for n in trials]
    comparison = compare_totals(Coin(), *((n, n) for n in trials))
    assert comparison.probability_best == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("shape", "counts"), [(1, (4, 30)), (0.5, (0, 2)), (0.001, (0, 0))])
def test_rates_with_exposure_match_incomplete_beta(shape, counts):
    comparison = compare_groups(GammaPoisson(shape, 1), counts, exposure=[2, 8], by=["a", "b"])
    expected = special.betainc(shape + counts[0], shape + counts[1], 3 / 12)
    assert comparison.probability_best[1] == pytest.approx(expected, abs=1e-7)


def test_three_normal_means_match_quadrature():
    y, labels = [1.0, 2, 3, 2.5, 1.8, 2.2], list("aaabcc")
    comparison = compare_groups(NormalMean(sigma=1), y, by=labels)
    means = [stats.norm(2, 3**-0.5), stats.norm(2.5, 1), stats.norm(2, 2**-0.5)]
    x = np.linspace(-8, 12, 2001)
    maximum = np.prod([mean.cdf(x) for mean in means], axis=0)
    expected = [np.trapezoid(mean.pdf(x) * maximum / mean.cdf(x), x) for mean in means]
    assert comparison.probability_best == pytest.approx(expected, abs=1e-8)
    assert [row.n for row in comparison.estimates()] == [3, 1, 2]
    difference = stats.norm(0.5, math.sqrt(4 / 3))
    expected = (0.5, difference.std(), *difference.interval(0.8), difference.sf(0))
    assert comparison.differences(0.8)[0][1:] == pytest.approx(expected, abs=1e-7)


def test_two_rows_per_group_give_cauchy_difference():
    comparison = compare_groups(NormalMean(sigma=UnknownSigma()), [0, 2, 5, 5.5], by=[1, 1, 2, 2])
    expected, (row,) = stats.cauchy(4.25, 1.25), comparison.differences()
    assert row[3:] == pytest.approx((*expected.interval(0.95), expected.sf(0)), rel=1e-7)
    assert math.isnan(row.mean)


def test_means_with_scale_prior_match_dense_quadrature():
    samples = [np.array([9.0, 10.5, 9.6, 11]), np.array([11.0, 12.5, 10.2, 11.7, 13])]
    mu, sigma = np.linspace(3, 17, 2801), np.exp(np.linspace(-4, 8, 400))[:, None]
    densities = []
    for y in samples:
        likelihood = np.prod([stats.norm.pdf(value, mu, sigma) for value in y], axis=0)
        density = (likelihood * sigma / (4 + sigma**2)).sum(axis=0) * stats.norm.pdf(mu, 10, 1)
        densities.append(density / density.sum())
    masses = np.convolve(densities[1], densities[0][::-1])
    grid, cdf = np.linspace(-14, 14, len(masses)), masses.cumsum() - masses / 2
    model = NormalMean(10, 1, sigma=HalfCauchy(2))
    comparison = compare_groups(model, np.concatenate(samples), by=[0] * 4 + [1] * 5)
    (row,) = comparison.differences()
    found = np.interp([row.lower, row.upper, 0], grid, cdf)
    assert found == pytest.approx([0.025, 0.975, comparison.probability_best[0]], abs=2e-4)
    assert row.probability_positive == pytest.approx(1 - found[2], abs=2e-4)


def test_group_order_is_sorted_declared_or_chosen():
    flips, labels = [1, 0, 1], ["old", "new", "old"]
    assert compare_groups(Coin(), flips, by=labels).names == ("new", "old")
    assert compare_groups(Coin(), flips, by=labels, reference="old").names == ("old", "new")
    comparison = compare_groups(Coin(), flips, by=pd.Categorical(labels, ["x", "old", "new"]))
    assert [(row.name, row.mean) for row in comparison.estimates()] == [
        ("old", 3 / 4),
        ("new", 1 / 3),
    ]
    assert "new − old" in repr(comparison)


@pytest.mark.parametrize(
    ("model", "y", "by", "message"),
    [
        (Coin(), [1, 0], ["a", "a"], r"from 2 to 10,000 groups, got 1: \['a'\]"),
        (Coin(), np.ones(10_001), np.arange(10_001), "got 10,001"),
        (Coin(), [1, 0, 2], list("abb"), "0 or 1, but row 2"),
        (Coin(), [1, 0, 1], ["a", None, "b"], "by must be present, but row 1"),
        (Coin(), [1, 0, 1], ["a", "b"], "3 rows, got 2 labels"),
        (Coin(), pd.Series([1, 0]), pd.Series(["a", "b"], [1, 0]), "another order"),
        (NormalMean(sigma=UnknownSigma()), [1, 2, 3], list("aab"), "in group 'b', "),
    ],
)
def test_compare_groups_bad_input_raises(model, y, by, message):
    with pytest.raises(InputError, match=message):
        compare_groups(model, y, by=by)
