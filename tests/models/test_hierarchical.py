"""Scale priors, groups and formulas: the fit, `solve` of the twin and NUTS on the twin agree."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from bayestwin.analytic import (
    DampedSlope,
    Fourier,
    Groups,
    HalfCauchy,
    HalfNormal,
    InputError,
    Linear,
    LogNormal,
    NormalMean,
    Polynomial,
    RandomWalk,
    Regression,
    ScalePrior,
    UnknownSigma,
)
from bayestwin.models import build, get_twin, register_twin, sample, solve
from bayestwin.models.pymc_adapter import compile_interpreted
from bayestwin.validation import assert_matches, calibrate, check, check_density, check_twin
from scipy import stats

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": RNG.normal(1, 1, 360),
        "v": RNG.normal(size=360),
        "g": np.arange(360) % 12,
        "h": RNG.choice(list("abcde"), 360),
        "pupil": np.arange(360) % 120,  # nested in g, and too many levels for a rotated block
    }
)
TABLE["y"] = (
    50
    + (2 + RNG.normal(0, 0.5, 12)[TABLE.g]) * TABLE.x
    + RNG.normal(size=12)[TABLE.g]
    + RNG.normal(0, 0.5, 120)[TABLE.pupil]
    + RNG.normal(size=360)
)
X, Y, WEIGHTS = TABLE.x.to_numpy(), TABLE.y.to_numpy(), RNG.choice([0, 0.5, 2], 360)
TIME = np.arange(30.0)
SERIES = np.exp(3 + 0.05 * RNG.normal(size=30).cumsum() + 0.05 * RNG.normal(size=30))
SCHOOLS = (
    pd.DataFrame({"school": list("ABCDEFGH")}),
    [28, 8, -3, 7, -1, 1, 18, 12],
    np.array([15, 10, 16, 11, 9, 11, 10, 18]) ** -2.0,
)
SLOPE = Linear(tau0=5, column="x")

CASES = {
    "mean": (NormalMean(48, 3, sigma=HalfCauchy(1)), Y[:6], WEIGHTS[:6]),
    "line, large offset": (Regression(Polynomial(2, origin=-99), sigma=HalfNormal(3)), X, Y + 1e6),
    "fourier": (Regression(Fourier(15, 8, HalfNormal(5)), sigma=LogNormal(0, 1)), X[:60], Y[:60]),
    "eight schools": (
        Regression(Groups("school", HalfCauchy(5)), sigma=1, intercept_tau=5),
        *SCHOOLS,
    ),
    "known scales": (Regression(Groups("g", 2.0), sigma=2, intercept=False), TABLE, Y - 52),
    "correlated slopes": (
        Regression(SLOPE + Groups("g", HalfNormal(2), ["x"]), sigma=1.1),
        *(TABLE, Y, WEIGHTS),
    ),
    "uncorrelated slopes, relative scales": (
        Regression(
            SLOPE + Groups("g", [HalfNormal(2), 0.5], ["x"], correlated=False),
            sigma=UnknownSigma(3, 1),
        ),
        *(TABLE, Y),
    ),
    "nested": (
        Regression(SLOPE + Groups("g", HalfNormal(2)) + Groups("pupil", HalfNormal(1)), sigma=1.2),
        *(TABLE, Y),
    ),
    "crossed formula": (Regression.from_formula("y ~ x + (1 | g) + (1 | h)", TABLE), TABLE),
    "series, log y": (
        Regression(
            RandomWalk(0, 29, 10, LogNormal(-1, 1)) + DampedSlope(0, 29, 10, 0.1),
            sigma=UnknownSigma(),
            log_y=True,
        ),
        *(TIME, SERIES),
    ),
}
SLOW_CASES = [
    "line, large offset",
    "known scales",
    "uncorrelated slopes, relative scales",
    "crossed formula",
]
CASE_NAMES = [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW_CASES)) for name in CASES]
THREE_EFFECTS = (
    Regression(SLOPE + Groups("pupil", 0.5, ["x", "v"], eta=3) + Groups("g", 1.0), sigma=1.2),
    *(TABLE, Y),
)


@cache
def fit_case(name):
    model, *data = CASES[name]
    return model, data, model.fit(*data)


@pytest.mark.parametrize("name", CASE_NAMES)
def test_twin_density_and_nuts_match_fit(name):
    model, data, exact = fit_case(name)
    verdict = check_twin(model, *data, exact=exact)
    assert verdict.status == "pass", verdict
    draws = sample(model, *data, seed=0, chains=2, exact=exact)
    assert_matches(draws, exact, mean_error=0.3, sd_error=0.3)
    assert draws["sample_stats/diverging"].mean() < 0.005
    assert "sums over the rows" in draws.attrs["description"]


def test_sample_target_is_independent_of_given_posterior():
    model, (y, weights), exact = fit_case("mean")
    other_y = 2 * y - 47
    draws = sample(model, other_y, weights, seed=0, exact=exact)
    assert_matches(draws, model.fit(other_y, weights))
    with pytest.raises(InputError, match="exact must be the result of model"):
        sample(replace(model, mu0=0), y, exact=exact)


@pytest.mark.parametrize("name", CASE_NAMES)
def test_solve_of_twin_matches_fit(name):
    model, data, exact = fit_case(name)
    estimates = {estimate.name: estimate for estimate in solve(build(model, *data)).estimates()}
    for expected in exact.estimates():
        actual = estimates.get(f"beta[{expected.name}]") or estimates[expected.name]
        assert actual.mean == pytest.approx(expected.mean, abs=2e-3 * expected.sd), expected.name
        assert actual.sd == pytest.approx(expected.sd, rel=2e-3), expected.name


@pytest.mark.slow
def test_sample_textbook_form_matches_fit_and_rejects_other_prior():
    model, *data = CASES["eight schools"]
    draws = sample(model, *data, seed=0, textbook=True)
    assert draws.attrs["form"] == "textbook"
    assert "textbook model over all rows" in draws.attrs["description"]
    assert_matches(draws, model.fit(*data), mean_error=0.2, sd_error=0.2)
    other = replace(model, basis=Groups("school", HalfCauchy(10)))
    assert check(draws, other.fit(*data)).status == "fail"


@pytest.mark.slow
def test_sample_conjugate_log_y_observes_log_y():
    model = Regression(Linear(), sigma=UnknownSigma(), log_y=True)
    assert check_twin(model, TIME, SERIES).status == "pass"
    draws = sample(model, TIME, SERIES, seed=0, once=True)
    assert_matches(draws, replace(model, log_y=False).fit(TIME, np.log(SERIES)))
    np.testing.assert_allclose(draws["observed_data/y"], np.log(SERIES))


@pytest.mark.parametrize(
    "case", [CASES["series, log y"], pytest.param(THREE_EFFECTS, marks=pytest.mark.slow)]
)
def test_kernel_matches_compact_graph_and_textbook_graph(case):
    model, *data = case
    exact, rows, twin = model.fit(*data), model.check_data(*data), get_twin(model)
    compact, textbook = twin.build_compact(exact, lambda: rows), twin.reparameterize(exact, rows)
    z = pt.dvector("z", shape=(exact.dim,))
    arrays = {name: pt.constant(values) for name, values in compact.arrays.items()}
    graph = compact.build_log_density(z, arrays)
    outputs = [graph, pt.grad(graph, z), textbook.build_log_density(z, arrays) - graph]
    evaluate, offsets = compile_interpreted([z], outputs), []
    for point in np.random.default_rng(1).normal(size=(3, exact.dim)):
        expected_value, expected_gradient, offset = evaluate(point)
        value, gradient = compact.evaluate(point)
        assert value == pytest.approx(expected_value)
        np.testing.assert_allclose(gradient, expected_gradient, atol=1e-7)
        offsets.append(offset)
    assert np.ptp(offsets) < 1e-8


def test_compact_declared_jacobian_matches_finite_differences():
    model = Regression(Groups("h", [HalfNormal(1), 0.5], ["x"]), sigma=2)
    exact = model.fit(TABLE, Y)
    compact = get_twin(model).build_compact(exact, lambda: model.check_data(TABLE, Y))
    points, steps = np.random.default_rng(3).normal(size=(4, 1, exact.dim)), np.eye(exact.dim) / 1e5
    upper, lower = (exact.join(compact.constrain(points + step, np)) for step in (steps, -steps))
    log_determinants = np.linalg.slogdet(upper - lower)[1]
    assert np.ptp(log_determinants - compact.log_jacobian(points[:, 0])) < 1e-5


@pytest.mark.parametrize(("scale", "status"), [(5, "pass"), (6, "fail")])
def test_check_density_non_centred_user_model_against_groups(scale, status):
    (_, y, weights), exact = fit_case("eight schools")[1:]
    with pm.Model() as model:
        tau, mu = pm.HalfCauchy("tau", scale), pm.Normal("mu", 0, 5)
        effects = pm.Deterministic("effects", tau * pm.Normal("z", shape=8))
        pm.Normal("y", mu + effects, weights**-0.5, observed=y)
    names = {"mu": "intercept", "effects": "1|school", "tau": "1|school_sigma"}
    verdict = check_density(model, exact, names)
    assert verdict.status == status, verdict
    assert verdict or "depends on 1|school_sigma alone" in verdict.reasons[-1]


def test_build_correlated_effects_prior_matches_multivariate_normal():
    model = Regression(Groups("h", [1.0, 2.0, 0.5], ["x", "v"], eta=3), sigma=1)
    twin = pm.model.transform.conditioning.remove_value_transforms(build(model, TABLE, Y))
    names = ["1|h", "x|h", "v|h"]
    outputs = [twin.logp([twin[name] for name in names]), twin.logp([twin["h_corr"]])]
    values = [twin.rvs_to_values[twin[name]] for name in ["h_corr", *names]]
    effects = np.random.default_rng(2).normal(size=(3, 5))
    log_prior, log_lkj = compile_interpreted(values, outputs)(np.array([0.5, -0.3, 0.2]), *effects)
    correlation = np.array([[1, 0.5, -0.3], [0.5, 1, 0.2], [-0.3, 0.2, 1]])
    covariance = correlation * np.outer([1, 2, 0.5], [1, 2, 0.5])
    assert log_prior == pytest.approx(
        stats.multivariate_normal(cov=covariance).logpdf(effects.T).sum()
    )
    # The LKJ density is det(C)^(η − 1), normalized here by a midpoint rule over the cube.
    a, b, c = np.meshgrid(*[np.linspace(-0.99, 0.99, 100)] * 3, sparse=True)
    normalizer = ((1 + 2 * a * b * c - a**2 - b**2 - c**2).clip(0) ** 2).sum() * 0.02**3
    assert log_lkj == pytest.approx(np.log(np.linalg.det(correlation) ** 2 / normalizer), abs=1e-4)
    # Each correlation of an LKJ(η) matrix of size 3 has the variance 1/(2η + 2).
    prior = pm.draw(twin["h_corr"], 3000, random_seed=0, mode="FAST_COMPILE")
    np.testing.assert_allclose(prior.var(axis=0), 1 / 8, rtol=0.1)


def test_check_twin_wrong_lkj_prior_fails_in_both_forms():
    model, data = Regression(Groups("g", 1.0, ["x"]), sigma=1), (TABLE, Y)
    twin, other = get_twin(model), replace(model, basis=Groups("g", 1.0, ["x"], eta=1))
    model_class = type("AlteredRegression", (Regression,), {})
    altered = replace(
        twin,
        build=lambda model, rows: twin.build(other, rows),
        build_compact=lambda exact, load_rows: twin.build_compact(other.fit(*data), load_rows),
    )
    register_twin(model_class, altered)
    verdict = check_twin(model_class(model.basis, sigma=model.sigma), *data)
    assert (verdict.status, len(verdict.reasons)) == ("fail", 2)


def test_calibrate_hierarchical_model_passes_and_rejects_wrong_prior():
    model = Regression(Groups("school", HalfNormal(1)), sigma=1, intercept_tau=1)

    def run_nuts(model, *data, seed):
        return sample(model, *data, seed=seed, chains=1, draws=130, tune=70)

    def draw_with_wide_prior(model, *data, seed):
        return replace(model, basis=Groups("school", LogNormal(1, 0.3))).fit(*data).draw(63, seed)

    options = {"at": SCHOOLS[0], "seed": 0}
    result = calibrate(model, run_nuts, replicates=30, **options)
    assert result.status == "pass", result
    assert calibrate(model, draw_with_wide_prior, replicates=20, **options).status == "fail"


def test_twin_of_user_scale_prior_raises():
    @dataclass(frozen=True, repr=False)
    class Exponential(ScalePrior):
        def log_pdf(self, value):
            return -np.asarray(value)

        def differentiate_log_pdf(self, value):
            return -value

        def ppf(self, q):
            return -np.log1p(-np.asarray(q))

        def to_scipy(self):
            return stats.expon()

        def describe(self):
            return "Exponential(1)"

    for function in build, sample:
        with pytest.raises(InputError, match="takes HalfNormal, HalfCauchy or LogNormal"):
            function(NormalMean(sigma=Exponential()), Y[:5])


@pytest.mark.slow
def test_sample_pymc_backend_with_scale_prior_matches_fit():
    model, data, exact = fit_case("mean")
    assert_matches(sample(model, *data, seed=0, chains=2, sampler="pymc"), exact)
