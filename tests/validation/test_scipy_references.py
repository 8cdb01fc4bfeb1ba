"""`check` against frozen SciPy distributions."""

import numpy as np
import pytest
from bayestwin.analytic import InputError
from bayestwin.validation import assert_matches, check
from scipy import stats
from validation.assertions import assert_verdict


@pytest.mark.parametrize(
    ("correct", "wrong"),
    [
        (stats.halfcauchy(scale=5), stats.halfcauchy(scale=6)),
        (stats.gamma(a=2), stats.norm(2, 2**0.5)),
        (stats.poisson(3), stats.poisson(3.3)),
        (stats.bernoulli(0.3), stats.bernoulli(0.36)),
        (stats.binom(10, 0.5), stats.poisson(5)),
    ],
    ids=lambda distribution: distribution.dist.name,
)
def test_check_scipy_reference_passes_only_its_own_draws(correct, wrong):
    verdict = assert_matches({"tau": correct.rvs((4, 1000), random_state=0)}, {"tau": correct})
    assert verdict.table["exact_mean"].item() == correct.mean()
    assert "given marginals" in str(verdict)
    assert_verdict(
        check({"tau": wrong.rvs((4, 1000), random_state=0)}, {"tau": correct}), "fail", "tau"
    )


def test_check_scipy_reference_ignores_dependence():
    z = np.random.default_rng(0).standard_normal((4, 1000))
    reference = {"a": stats.norm(), "b": stats.lognorm(1)}
    assert_verdict(check({"a": z, "c": np.exp(z)}, reference, names={"c": "b"}), "pass")


def test_check_array_parameters_describe_each_element():
    reference = stats.norm([0, 10, 20], scale=[1, 2, 3])
    b = reference.rvs((4, 1000, 2, 3), random_state=0)
    verdict = assert_matches({"b": b}, {"b": reference})
    assert list(verdict.table.loc["b[1, 2]", ["exact_mean", "exact_sd"]]) == [20, 3]
    b[..., 1, 1] += 1
    assert_verdict(check({"b": b}, {"b": reference}), "fail", "mean of b[1, 1]")


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ({}, "at least one distribution"),
        ({"x": stats.norm}, "frozen univariate"),
        ({"x": stats.multivariate_normal([0, 0])}, "frozen univariate"),
        ({"x": stats.norm(0, -1)}, "valid parameters"),
        ({"x": stats.norm([0, 1])}, "must have 2 number"),
        ({"y": stats.norm()}, "must hold y"),
    ],
)
def test_check_invalid_reference_raises(reference, message):
    with pytest.raises(InputError, match=message):
        check({"x": np.zeros((4, 100))}, reference)
