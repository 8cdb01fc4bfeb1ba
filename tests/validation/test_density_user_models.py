"""`check_density` on the kinds of model that users write, as their sampler sees them."""

import numpy as np
import pandas as pd
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytest
from bayestwin.analytic import Coin, GammaPoisson, Linear, NormalMean, Regression, UnknownSigma
from bayestwin.validation import check_density
from pymc.distributions import transforms

Y = np.array([0.3, -0.8, 0.1, 0.4])
MEAN = NormalMean(0, 2, sigma=1).fit(Y)
X, NOISE = np.random.default_rng(0).normal([[3], [0]], size=(2, 30))
RESPONSE = 1 + 2 * X + NOISE
FLAT_LINE = Regression(Linear(), sigma=UnknownSigma.flat()).fit(X, RESPONSE)


class Sinh(transforms.Transform):
    name = "sinh"

    def forward(self, value, *inputs):
        return pm.math.arcsinh(value)

    def backward(self, value, *inputs):
        return pm.math.sinh(value)

    def log_jac_det(self, value, *inputs):
        return pm.math.log(pm.math.cosh(value))


class SinhWithoutJacobian(Sinh):
    def log_jac_det(self, value, *inputs):
        return 0 * value


def build_mean(y=Y, **options):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 2, **options), 1, observed=y)
    return model


def assert_passes(model, exact=MEAN, names=None):
    verdict = check_density(model, exact, names)
    assert verdict.status == "pass", verdict
    assert verdict.offset == pytest.approx(exact.log_evidence, abs=verdict.tolerance)
    return verdict


def assert_fails(model, phrase, exact=MEAN, names=None):
    verdict = check_density(model, exact, names)
    assert verdict.status == "fail", verdict
    assert phrase in " ".join(verdict.reasons)
    return verdict


@pytest.mark.parametrize("transform", [transforms.log, transforms.Interval(-1, 1.5)])
def test_check_density_transform_restricting_support_fails(transform):
    assert_fails(build_mean(transform=transform), "restricts the support")


def test_check_density_transform_cutting_small_tail_fails():
    y = Y + 1.9  # 0 is 3.7 posterior sds below the mean
    assert_fails(build_mean(y, transform=transforms.log), "restricts", MEAN.model.fit(y))


def test_check_density_ordered_transform_fails():
    with pm.Model() as model:
        beta = pm.Flat("beta", shape=2, transform=transforms.ordered, initval=[0, 1])
        pm.Normal("y", beta[0] + beta[1] * X, pm.HalfFlat("sigma"), observed=RESPONSE)
    assert_fails(model, "restricts the support", FLAT_LINE)


def test_check_density_restricted_deterministic_fails():
    with pm.Model() as model:
        pm.Normal("y", pm.Deterministic("mu", 2 * pm.HalfNormal("z")), 1, observed=Y + 0.5)
    assert_fails(model, "restricts the support", MEAN.model.fit(Y + 0.5))


def test_check_density_verifies_jacobian_of_transform():
    assert_passes(build_mean(transform=Sinh()))
    assert_fails(build_mean(transform=SinhWithoutJacobian()), "varies by")


def test_check_density_mass_outside_exact_support_fails():
    with pm.Model() as model:
        pm.Poisson("y", abs(pm.Laplace("rate", 0, 1)), observed=[1, 0])
    assert_fails(model, "outside the support", GammaPoisson(1, 1).fit([1, 0]))


@pytest.mark.parametrize("initval", [0.1, "prior"])
def test_check_density_initval_passes_and_is_kept(initval):
    model = build_mean(initval=initval)
    assert_passes(model)
    assert model.rvs_to_initial_values[model["mu"]] == initval


@pytest.mark.parametrize("is_centred", [True, False])
def test_check_density_dims_model_passes(is_centred):
    with pm.Model(coords={"coef": ["x", "intercept"], "row": range(30)}) as model:
        if is_centred:
            beta = pmd.Flat("beta", dims="coef")
        else:
            beta = pmd.Deterministic("beta", 1 + pmd.Flat("z", dims="coef"))
        features = pmd.as_xtensor(np.column_stack([X, np.ones(30)]), dims=("row", "coef"))
        observed = pmd.as_xtensor(RESPONSE, dims=("row",))
        pmd.Normal("y", (features * beta).sum("coef"), pmd.HalfFlat("sigma"), observed=observed)
    assert_passes(model, FLAT_LINE)


def test_check_density_invalid_distribution_parameter_fails():
    with pm.Model() as model:
        pm.Bernoulli("y", 1.2 * pm.Beta("q", 1, 1), observed=[1, 0, 1])
    assert_fails(model, "zero or undefined", Coin().fit([1, 0, 1]))


@pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")
def test_check_density_ignores_predictions_and_imputed_values():
    model = build_mean(np.append(Y, np.nan))
    with model:
        pm.Normal("y_new", model["mu"], 1, shape=3)
        pm.Bernoulli("exceeds", logit_p=model["mu"])
    assert_passes(model)


def test_check_density_integrates_out_one_extra_scalar():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 2) + pm.Normal("bias", 0, 3), 4, observed=[1.5])
    assert "bias" in assert_passes(model, NormalMean(0, 2, sigma=5).fit([1.5])).notes[0]
    assert_fails(model, "bias is free", NormalMean(0, 2, sigma=4).fit([1.5]))


def test_check_density_extra_vector_is_inconclusive():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 2) + pm.Normal("e", 0, 0.6, shape=4), 0.8, observed=Y)
    assert check_density(model, MEAN).status == "inconclusive"


def test_check_density_float32_model_uses_float32_tolerance():
    with pytensor.config.change_flags(floatX="float32"):
        assert_passes(build_mean())
        assert_fails(build_mean(Y + 0.1), "varies by")


def build_flat_line(x=X, y=RESPONSE):
    with pm.Model() as model:
        mean = pm.Flat("intercept") + pm.Flat("x") * x
        pm.Normal("y", mean, pm.HalfFlat("sigma"), observed=y)
    return model


def test_check_density_missing_row_names_no_untested_cause():
    verdict = assert_fails(build_flat_line(X[1:], RESPONSE[1:]), "varies by", FLAT_LINE)
    assert len(verdict.reasons) == 1
    assert "prior" not in verdict.reasons[0]


def test_check_density_centred_predictor_fails_with_cause():
    assert_fails(build_flat_line(X - X.mean()), "at the means of the predictors", FLAT_LINE)
    assert len(assert_fails(build_flat_line(X - 1), "varies by", FLAT_LINE).reasons) == 1


@pytest.mark.parametrize(("rows", "status"), [(slice(None), "pass"), (slice(1, None), "fail")])
def test_check_density_bambi_default_centring(rows, status):
    import bambi

    flat = bambi.Prior("Flat")
    priors = {"Intercept": flat, "x": flat, "sigma": bambi.Prior("HalfFlat")}
    model = bambi.Model("y ~ x", pd.DataFrame({"x": X[rows], "y": RESPONSE[rows]}), priors=priors)
    model.build()
    verdict = check_density(model.backend.model, FLAT_LINE, {"Intercept": "intercept"})
    assert verdict.status == status, verdict
