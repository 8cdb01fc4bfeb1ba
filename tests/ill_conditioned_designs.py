"""Random regressions that are ill-conditioned in float64."""

import numpy as np
from bayestwin.analytic import Fourier, Linear, Polynomial, Regression, UnknownSigma


def draw_ill_conditioned_design(seed, sizes=(3, 6, 12, 40, 90)):
    """Return a model, x, y and weights. Every difficulty is drawn independently of the others."""
    rng = np.random.default_rng(seed)

    def choose(*options):
        return options[rng.integers(len(options))]

    def draw_prior_sd():
        return choose(np.inf, 10 ** rng.uniform(-6, 8), 10 ** rng.uniform(-1, 2))

    n, shift, extent = choose(*sizes), choose(0, 0, 3, 1e9), choose(1, 1, 0.7, 0.3, 20)
    t = rng.uniform(0, extent, n)
    t = choose(t, t, rng.choice(t[: choose(3, 15, 40)], n), np.arange(n) / n * extent)
    x = shift + t
    fourier = Fourier(
        choose(1, 4, 6, 8), 1, draw_prior_sd(), decay=choose(0, 1, 2), mean=choose(0, 0, 2)
    )
    trend = Polynomial(choose(1, 2), draw_prior_sd(), origin=choose(shift, shift, 0))
    basis = choose(
        fourier,
        trend + fourier,
        Polynomial(choose(1, 3, 7), draw_prior_sd(), origin=choose(shift, shift, 0)),
        Linear(draw_prior_sd()),
    )
    if isinstance(basis, Linear):
        x = x[:, None] + 10 ** rng.uniform(-8, 0) * rng.normal(size=(n, choose(2, 5)))

    noise = 10 ** choose(0, -1, rng.uniform(-8, 0))
    signal = choose(np.sin(2 * np.pi * t), 1 + t / extent, np.exp(np.sin(9 * t / extent)))
    y = choose(0, 0, 1e9) + signal + noise * rng.normal(size=n)
    weights = choose(None, None, np.full(n, 0.1), 10 ** rng.uniform(-3, 3, n))
    model = Regression(
        basis,
        sigma=choose(noise, noise, UnknownSigma(), UnknownSigma(4, noise)),
        intercept=choose(True, True, True, False),
        intercept_tau=choose(np.inf, draw_prior_sd()),
    )
    return model, x, y, weights
