"""Models that have no answer, or none that `solve` can vouch for."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from bayestwin.analytic import InputError
from bayestwin.models import solve
from bayestwin.models.graph import algebra

X = np.linspace(-1, 1, 20)
Y = X + np.random.default_rng(0).normal(0, 0.3, 20)


def build_two_groups_with_flat_scale():
    theta = pm.Normal("theta", pm.Flat("mu"), pm.HalfFlat("tau"), shape=2)
    pm.Normal("y", theta, 1, observed=[0, 3])


def build_log_uniform_group_scale():
    theta = pm.Normal("theta", pm.Normal("mu"), pt.exp(pm.Flat("log_tau")), shape=20)
    pm.Normal("y", theta, 0.1, observed=10 * Y)


def build_collinear_flat_effects():
    pm.Normal(
        "y", pm.Flat("a") + pm.Flat("twin") + pm.Flat("b") * X, pm.HalfNormal("s"), observed=Y
    )


def build_unused_flat_variable():
    pm.Flat("unused")
    pm.Normal("y", pm.Normal("mu"), 1, observed=Y)


def build_separated_logistic():
    pm.Bernoulli("y", logit_p=pm.Flat("a") + pm.Flat("slope") * X, observed=X > 0.3)


def build_exact_fit():
    pm.Normal("y", pm.Normal("mu"), pm.HalfNormal("sigma"), observed=np.ones(5))


def build_unidentified_product():
    pm.Poisson("y", pt.exp(pm.Flat("first") + pm.Flat("second")), observed=[3, 5])


def build_discrete_parameter():
    pm.Normal("y", pm.Poisson("count", 3), 1, observed=Y)


def build_logistic_hierarchy():
    effects = pm.Normal("effects", 0, pm.HalfNormal("tau"), shape=5000)
    pm.Binomial("y", 10, logit_p=effects, observed=np.arange(5000) % 10)


def build_periodic_likelihood():
    pm.Normal("y", pt.sin(pm.Normal("phase", 0, 500)), 0.05, observed=0.3)


def build_impossible_data():
    pm.Poisson("y", pm.HalfNormal("rate"), observed=[-1, 2])


def build_random_density():
    pm.Potential("noise", pm.Normal("mu") * pm.Normal.dist())


@pytest.mark.filterwarnings("ignore:RandomVariables")
@pytest.mark.parametrize(
    ("build", "message"),
    [
        (build_two_groups_with_flat_scale, "improper.*tau increases.*proper prior"),
        (build_log_uniform_group_scale, "improper.*log_tau decreases"),
        (build_collinear_flat_effects, "improper.*determine (twin|a) "),
        (build_unused_flat_variable, "improper.*unused"),
        (build_separated_logistic, "improper.*(slope|a) "),
        (build_exact_fit, "improper.*sigma"),
        (build_unidentified_product, "improper.*(first|second)"),
        (build_discrete_parameter, "discrete .*count.*sum it out"),
        (build_logistic_hierarchy, r"at most 10.*5001: effects \(5000\), tau"),
        (build_periodic_likelihood, "modes.*phase"),
        (build_impossible_data, "−∞"),
        (build_random_density, "random"),
        (lambda: None, "no free variable"),
    ],
)
def test_solve_raises_and_names_the_cause(build, message):
    with pm.Model() as model:
        build()
    with pytest.raises(InputError, match=message):
        solve(model)


def test_solve_rejects_bad_arguments():
    with pytest.raises(InputError, match=r"pm\.Model"):
        solve("model")
    with pytest.raises(InputError, match="tolerance"):
        solve(pm.Model(), tolerance=0)


def test_verification_rejects_a_misread_graph(monkeypatch):
    with pm.Model() as model:
        pm.Poisson("y", pt.exp(pm.Normal("log_rate")), observed=[3, 5])
    solve(model)
    monkeypatch.setitem(algebra.FUNCTIONS, "exp", lambda x: 1.001 * np.exp(x))
    with pytest.raises(InputError, match="cannot read pm_model"):
        solve(model)
