"""PyMC programs with other likelihoods, and those that Bambi builds."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
from models.solve.corpus_gaussian import simulate_groups, simulate_line
from scipy.special import expit


def build_logistic_regression(rng):
    x = rng.normal(size=(200, 4))
    y = rng.random(200) < expit(0.5 + x @ [1, -1, 0.5, 0])
    logit = pm.Flat("a") + x @ pm.Normal("b", 0, 2.5, shape=4)
    pm.Bernoulli("y", logit_p=logit, observed=y)


def build_bioassay(rng):
    dose = np.array([-0.86, -0.3, -0.05, 0.73])
    probability = pm.math.invlogit(pm.Flat("a") + pm.Flat("b") * dose)
    pm.Binomial("deaths", 5, probability, observed=[0, 1, 3, 5])


def build_poisson_regression(rng):
    x = np.linspace(-1, 1, 40)
    beta = pm.Uniform("beta", -10, 10, shape=3)
    rate = pt.exp(beta[0] + beta[1] * x + beta[2] * x**2)
    pm.Poisson("y", rate, observed=rng.poisson(np.exp(3 + x - x**2)))


def build_negative_binomial(rng):
    x = rng.normal(size=80)
    y = rng.negative_binomial(3, 3 / (3 + np.exp(1 + 0.5 * x)))
    mean = pt.exp(pm.Normal("a", 0, 3) + pm.Normal("b") * x)
    pm.NegativeBinomial("y", mu=mean, alpha=pm.Exponential("alpha", 0.2), observed=y)


def build_robust_regression(rng):
    x, y = simulate_line(rng)
    y[:3] += 5
    mean = pm.Normal("a", 0, 5) + pm.Normal("b", 0, 5) * x
    pm.StudentT("y", pm.Gamma("nu", 2, 0.1), mu=mean, sigma=pm.HalfNormal("sigma"), observed=y)


def build_growth_curve(rng):
    age = np.r_[1:16, 17:32:2]
    y = 2.65 - 0.97 * 0.87**age + rng.normal(0, 0.09, len(age))
    limit, gap = pm.HalfNormal("limit", 5), pm.HalfNormal("gap", 5)
    mean = limit - gap * pm.Uniform("rate", 0.5, 0.97) ** age
    pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=y)


def build_censored_lifetimes(rng):
    lifetimes = 10 * rng.weibull(1.5, 50)
    weibull = pm.Weibull.dist(pm.Gamma("shape", 2, 1), pm.LogNormal("scale", 2, 1))
    pm.Censored("y", weibull, lower=None, upper=12, observed=lifetimes.clip(max=12))


def build_ordinal_regression(rng):
    x = rng.normal(size=100)
    y = np.digitize(x + rng.logistic(size=100), [-1, 1])
    ordered = pm.distributions.transforms.ordered
    cuts = pm.Normal("cuts", [-1, 1], 2, transform=ordered)
    pm.OrderedLogistic("y", pm.Normal("b") * x, cuts, observed=y, compute_p=False)


def build_ordered_mixture(rng):
    y = rng.normal(np.repeat([-2, 2], [40, 60]), 1)
    means = pm.Normal("means", [-1, 1], 3, transform=pm.distributions.transforms.ordered)
    weights = pm.Dirichlet("weights", [3, 3])
    pm.NormalMixture("y", weights, means, pm.HalfNormal("sigma", 2), observed=y)


def build_multinomial(rng):
    pm.Multinomial("y", 30, pm.Dirichlet("p", np.ones(4)), observed=[2, 5, 10, 13])


def build_zero_inflated_counts(rng):
    y = rng.poisson(4, 60) * (rng.random(60) < 0.7)
    pm.ZeroInflatedPoisson("y", pm.Beta("psi", 2, 2), pm.Gamma("rate", 2, 0.5), observed=y)


def build_marginal_process(rng):
    x = np.linspace(0, 10, 20)[:, None]
    kernel = pm.HalfNormal("eta", 2) ** 2 * pm.gp.cov.ExpQuad(1, pm.Gamma("length", 10, 6))
    y = np.sin(x[:, 0]) + rng.normal(0, 0.3, 20)
    pm.gp.Marginal(cov_func=kernel).marginal_likelihood("y", x, y, sigma=pm.HalfNormal("sigma"))


def build_moving_average_scan(rng):
    y = 1 + np.convolve(rng.normal(size=61), [1, 0.5], "valid")
    mu, theta = pm.Normal("mu", 0, 5), pm.Uniform("theta", -1, 1)
    errors = pytensor.scan(
        lambda value, last, mu, theta: value - mu - theta * last,
        sequences=[pt.as_tensor(y)],
        outputs_info=[pt.zeros((), "float64")],
        non_sequences=[mu, theta],
        return_updates=False,
    )
    pm.Potential("fit", pm.logp(pm.Normal.dist(0, pm.HalfNormal("sigma", 2)), errors))


def build_volatility_scan(rng):
    y = rng.normal(size=80) * np.exp(0.5 * np.sin(np.arange(80) / 5))
    base, shock, memory = pm.HalfNormal("base"), pm.Beta("shock", 2, 4), pm.Beta("memory", 2, 2)
    variances = pytensor.scan(
        lambda last_y, last, base, shock, memory: base + shock * last_y**2 + memory * last,
        sequences=[pt.as_tensor(y[:-1])],
        outputs_info=[pt.ones((), "float64")],
        non_sequences=[base, shock, memory],
        return_updates=False,
    )
    pm.Normal("y", 0, pt.sqrt(variances), observed=y[1:])


def build_custom_distribution(rng):
    def compute_log_density(value, location, scale):
        z = (value - location) / scale
        return -z - pt.exp(-z) - pt.log(scale)

    parameters = pm.Normal("location", 0, 5), pm.HalfNormal("scale", 3)
    pm.CustomDist("y", *parameters, logp=compute_log_density, observed=rng.gumbel(1, 2, 30))


def build_conversion_rates(rng):
    trials = rng.integers(5, 500, 40)
    pm.Binomial("y", trials, pm.Beta("rate", 2, 8, shape=40), observed=rng.binomial(trials, 0.2))


def build_separate_scales(rng):
    group = np.arange(180) % 12
    mu, sigma = pm.Normal("mu", 0, 10, shape=12), pm.HalfNormal("sigma", 3, shape=12)
    pm.Normal("y", mu[group], sigma[group], observed=rng.normal(group, 1 + group / 6))


def build_small_binomial_hierarchy(rng):
    mu, tau = pm.Normal("mu", 0, 1.5), pm.HalfNormal("tau")
    logit = mu + tau * pm.Normal("z", shape=4)
    pm.Binomial("y", 20, logit_p=logit, observed=[3, 8, 10, 14])


def create_bambi_model(formula, rng, **options):
    import bambi

    group, x, y = simulate_groups(rng)
    table = pd.DataFrame({"g": group.astype(str), "h": list("ab") * 48, "x": x, "y": y})
    model = bambi.Model(formula, table.assign(success=(y > 1).astype(int)), **options)
    model.build()
    return model.backend.model


def build_bambi_intercepts(rng):
    return create_bambi_model("y ~ x + (1|g)", rng)


def build_bambi_slopes(rng):
    return create_bambi_model("y ~ x * h + (x|g)", rng)


def build_bambi_logistic(rng):
    return create_bambi_model("success ~ x + h", rng, family="bernoulli")
