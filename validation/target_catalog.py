"""Problems for a sampler's test suite. Each is difficult in its own way, and solved exactly."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..analytic import (
    Coin,
    Fourier,
    GammaPoisson,
    Linear,
    Model,
    NormalMean,
    Polynomial,
    Posterior,
    Regression,
    UnknownSigma,
)
from ..analytic.inputs.arrays import Array
from ..analytic.layout import Variable
from .sampling_targets.conjugate_densities import (
    BetaBernoulliDensity,
    BidiagonalRegressionDensity,
    GammaPoissonDensity,
)
from .sampling_targets.density import TargetDensity
from .sampling_targets.linear_gaussian import LinearGaussianDensity
from .sampling_targets.nonlinear_densities import BananaDensity, LogisticDensity, TwoModeDensity
from .sampling_targets.scale_priors import LogHalfCauchy, LogHalfNormal, LogScaledInverseChi
from .sampling_targets.target import Target, Targets

type _HardDensity = LinearGaussianDensity | BananaDensity | LogisticDensity | TwoModeDensity


def _create_target(
    name: str,
    about: str,
    model: Model,
    data: tuple[np.ndarray, ...],
    build_density: Callable[..., TargetDensity],
) -> Target:
    for values in data:
        values.flags.writeable = False  # all tests share them
    return Target(name, about, model, data, build_density(*data), partial(model.fit, *data))


def _simulate_target(
    name: str,
    about: str,
    model: Model,
    at: int | Array,
    build_density: Callable[..., TargetDensity],
    **truth: float,
) -> Target:
    data = model.simulate(at, seed=1, **truth).data
    return _create_target(name, about, model, data, build_density)


def _draw_uniform(*shape: int) -> Array:
    return np.random.default_rng(2).random(shape)


def _add_intercept(columns: Array) -> Array:
    return np.column_stack([np.ones(len(columns)), columns])


def _build_fourier_design(x: Array, harmonic_count: int) -> tuple[Array, Array]:
    """Return the columns 1, sin 1, cos 1, sin 2, … of period 1, and the harmonic of each."""
    harmonics = np.repeat(np.arange(1, harmonic_count + 1), 2)
    phases = math.tau * np.outer(x, harmonics)
    columns = np.where(np.arange(len(harmonics)) % 2, np.cos(phases), np.sin(phases))
    return _add_intercept(columns), np.append(1, harmonics)


def _build_fourier_density(x: Array, y: Array) -> TargetDensity:
    design, harmonics = _build_fourier_design(x, 50)
    return LinearGaussianDensity(design, y, prior_sd=5 / harmonics)


def _build_conjugate_density(
    design: Array, y: Array, tau: float, sigma: LogScaledInverseChi
) -> TargetDensity:
    return LinearGaussianDensity(
        design, y, prior_sd=tau, prior_scale=1, noise_scale=1, scale_priors=[sigma]
    )


targets = Targets(
    [
        _simulate_target(
            "normal",
            "one Normal mean",
            NormalMean(1, 3, sigma=2),
            10,
            lambda y: LinearGaussianDensity(
                np.ones((10, 1)), y, noise_sd=2, prior_mean=1, prior_sd=3
            ),
        ),
        _simulate_target(
            "skewed",
            "a coin after five heads in five",
            Coin(),
            5,
            lambda _: BetaBernoulliDensity(1, 1, head_count=5, tail_count=0),
            q=1,
        ),
        _simulate_target(
            "counts",
            "a Poisson rate from few events",
            GammaPoisson(2, 1),
            3,
            partial(GammaPoissonDensity, 2, 1),
            rate=1,
        ),
        _simulate_target(
            "correlated",
            "a line whose intercept and slope have a correlation of −0.98",
            Regression(Linear(tau0=5), sigma=0.5, intercept_tau=5),
            1 + _draw_uniform(30),
            lambda x, y: LinearGaussianDensity(_add_intercept(x), y, noise_sd=0.5, prior_sd=5),
        ),
        _simulate_target(
            "badly_scaled",
            "five coefficients whose sds span eight powers of ten",
            Regression(Linear(tau0=1e5), sigma=2, intercept_tau=10),
            (_draw_uniform(40, 4) - 0.5) * [1e-4, 1e-2, 1e2, 1e4],
            lambda x, y: LinearGaussianDensity(
                _add_intercept(x), y, noise_sd=2, prior_sd=[10] + 4 * [1e5]
            ),
        ),
        _simulate_target(
            "heavy_tailed",
            "a mean and σ from five rows: Student's t with 4 degrees of freedom, in a funnel",
            NormalMean(sigma=UnknownSigma()),
            5,
            lambda y: _build_conjugate_density(np.ones((5, 1)), y, math.inf, LogScaledInverseChi()),
            mu=10,
            sigma=2,
        ),
        _simulate_target(
            "unknown_sigma",
            "a cubic, with σ unknown",
            Regression(Polynomial(3, tau0=4), sigma=UnknownSigma(4, 0.5), intercept_tau=4),
            2 * _draw_uniform(40) - 1,
            lambda x, y: _build_conjugate_density(
                np.vander(x, 4, True), y, 4, LogScaledInverseChi(4, 0.5)
            ),
        ),
        _simulate_target(
            "fourier_50",
            "101 Fourier coefficients from 200 uneven rows, with τ_i = 5/i",
            Regression(Fourier(50, period=1, tau0=5), sigma=1, intercept_tau=5),
            _draw_uniform(200),
            _build_fourier_density,
        ),
    ]
)
"""Targets with closed-form posteriors and one mode."""


def _create_vector(name: str, length: int) -> Variable:
    return Variable(name, (f"{name}_dim_0",), (tuple(range(length)),))


def _create_hard_target(
    name: str,
    about: str,
    density: _HardDensity,
    variables: list[Variable],
    hyperparameter_count: int = 0,
) -> Target:
    solve = partial(_solve_hard_target, density, variables, hyperparameter_count)
    return Target(name, about, None, (), density, solve)


def _solve_hard_target(
    density: _HardDensity, variables: list[Variable], hyperparameter_count: int
) -> Posterior:
    from .sampling_targets import posteriors  # which imports scipy.stats

    if isinstance(density, TwoModeDensity):
        return posteriors.TwoModePosterior(density, variables)
    return posteriors.IntegratedTargetPosterior(density, variables, hyperparameter_count)


def _create_eight_schools() -> Target:
    """The coaching effects of Rubin (1981): θ_j ~ N(μ, τ), μ ~ N(0, 5), τ ~ HalfCauchy(5)."""
    difference = np.eye(9)
    difference[1:, 0] = -1
    density = LinearGaussianDensity(
        np.eye(9)[1:],
        np.array([28.0, 8, -3, 7, -1, 1, 18, 12]),
        noise_sd=[15, 10, 16, 11, 9, 11, 10, 18],
        prior_sd=[5] + 8 * [1],
        prior_scale=[0] + 8 * [1],
        scale_priors=[LogHalfCauchy(5)],
        difference=difference,
    )
    variables = [Variable("mu"), _create_vector("theta", 8), Variable("tau")]
    return _create_hard_target("eight_schools", "the centred funnel", density, variables, 1)


def _create_small_group_scale() -> Target:
    group_count, rng = 20, np.random.default_rng(3)
    indicators = np.repeat(np.eye(group_count), 5, axis=0)
    design = np.hstack([_add_intercept(rng.standard_normal(len(indicators))), indicators])
    coefficients = np.append([1, 0.5], rng.normal(0, 0.1, group_count))
    density = LinearGaussianDensity(
        design,
        rng.normal(design @ coefficients),
        prior_sd=[5, 5] + group_count * [1],
        prior_scale=[0, 0] + group_count * [1],
        noise_scale=2,
        scale_priors=[LogHalfNormal(1), LogHalfNormal(2)],
    )
    variables = [Variable("intercept"), Variable("slope"), _create_vector("effect", group_count)]
    variables += [Variable("tau"), Variable("sigma")]
    about = "a centred regression with 20 group effects, whose scale is a tenth of the noise sd"
    return _create_hard_target("small_group_scale", about, density, variables, 2)


def _create_fourier_unknown_scale() -> Target:
    rng = np.random.default_rng(4)
    design, harmonics = _build_fourier_design(rng.random(60), 20)
    density = LinearGaussianDensity(
        design,
        rng.normal(design @ rng.normal(0, 0.3 / harmonics)),
        prior_sd=np.append(5, 1 / harmonics[1:]),
        prior_scale=[0] + 40 * [1],
        scale_priors=[LogHalfNormal(2)],
    )
    variables = [_create_vector("beta", 41), Variable("tau0")]
    about = "41 Fourier coefficients from 60 uneven rows, with τ_i = τ₀/i and τ₀ unknown"
    return _create_hard_target("fourier_unknown_scale", about, density, variables, 1)


def _create_near_separation() -> Target:
    x = np.linspace(-1, 3, 30)
    y = (x > 1.5).astype(float)
    y[[18, 19]] = y[[19, 18]]  # the two rows next to the boundary
    about = "a logistic regression that only one pair of rows keeps from complete separation"
    variables = [Variable("intercept"), Variable("slope")]
    return _create_hard_target("near_separation", about, LogisticDensity(50, x, y), variables, 2)


def _create_ill_conditioned() -> Target:
    rng = np.random.default_rng(5)
    scales = rng.permutation(np.geomspace(0.1, 10, 500))
    density = BidiagonalRegressionDensity(scales, rho=0.9, prior_sd=10, y=rng.standard_normal(500))
    return _create_target(
        "ill_conditioned",
        "a Gaussian of 500 dimensions: adjacent correlations near 0.9, and sds over a range of 100",
        Regression(Linear(tau0=tuple(density.prior_sd * scales)), sigma=1, intercept=False),
        (density.build_design(), density.y),
        lambda *_: density,
    )


hard_targets = Targets(
    [
        _create_eight_schools(),
        _create_small_group_scale(),
        _create_fourier_unknown_scale(),
        _create_hard_target(
            "banana",
            "a narrow ridge along a parabola",
            BananaDensity(prior_sd=2, y=1, noise_sd=0.25),
            [_create_vector("x", 2)],
            hyperparameter_count=1,
        ),
        _create_hard_target(
            "two_modes",
            "two modes that are 12 sds apart, with 70% and 30% of the mass",
            TwoModeDensity(prior_sd=5, y=6, weight=0.7),
            [_create_vector("x", 2)],
        ),
        _create_near_separation(),
        _create_ill_conditioned(),
    ]
)
"""Targets on which correct samplers can fail, or be inconclusive, at their default settings."""
