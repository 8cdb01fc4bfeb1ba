import numpy as np
import pytest
from bayestwin.analytic import (
    Fourier,
    InputError,
    Polynomial,
    Regression,
    UnknownSigma,
    bias_variance,
    gram,
    simulate_bias_variance,
)

X, AT = np.linspace(-1, 1, 15), np.array([-0.9, 0.1, 1.2])


def truth(x):
    return 1 - x**2 + 0.9 * x**3


def test_bias_variance_matches_simulation():
    model = Regression(Polynomial(2, tau0=0.3), sigma=0.5)
    exact = bias_variance(model, X, truth, AT)
    simulated = simulate_bias_variance(model, X, truth, AT, replicates=2000)
    assert (abs(simulated.bias - exact.bias) < 3 * simulated.bias_standard_error).all()
    assert (abs(simulated.variance - exact.variance) < 3 * simulated.variance_standard_error).all()
    # The posterior's variance is another quantity, which the simulation tells apart.
    posterior = model.fit(X, truth(X)).predict(AT).sd ** 2
    assert abs(simulated.variance - posterior)[-1] > 5 * simulated.variance_standard_error[-1]


def test_bias_variance_constant_matches_hand_calculation():
    model = Regression(Polynomial(0), sigma=UnknownSigma())
    exact = bias_variance(model, X, truth, AT, sigma=2)
    assert exact.test_error == pytest.approx((truth(X).mean() - truth(AT)) ** 2 + 4 / 15 + 4)
    # At random x the mean also varies with the x that were drawn: var x = 1/3.
    random = simulate_bias_variance(
        model, lambda rng: rng.uniform(-1, 1, 5), lambda x: x, [0], sigma=0.1, replicates=2000
    )
    assert abs(random.variance - (1 / 3 + 0.01) / 5) < 3 * random.variance_standard_error
    with pytest.raises(InputError, match="sigma must be given"):
        bias_variance(model, X, truth)


def test_gram_matches_exact_integrals():
    grid = np.arange(5000) / 5000
    np.testing.assert_allclose(gram(Fourier(3, 1), grid), np.eye(6) / 2, atol=1e-14)
    np.testing.assert_allclose(gram(Polynomial(2), grid), [[1 / 3, 1 / 4], [1 / 4, 1 / 5]], 1e-3)
