"""The staged factorization against dense linear algebra."""

import numpy as np
import pytest
from bayestwin.analytic.integration import AffineMap, QuadraticForm
from bayestwin.analytic.integration.elimination import GaussianSystem
from scipy import linalg, sparse


def build_rows(structure, rng):
    rows = np.arange(300)
    if structure == "dense":
        return rng.normal(size=(300, 30))
    if structure == "chain":
        return np.eye(300, 200) - np.eye(300, 200, 1) + np.eye(300, 200, -100)
    groups = np.eye(60)[rows % 60]
    other = {
        "slopes": groups * rng.normal(size=(300, 1)),
        "nested": np.eye(20)[rows % 20],
        "crossed": np.eye(25)[rng.integers(25, size=300)],
    }[structure]
    return np.column_stack([rng.normal(size=(300, 2)), groups, other])


def evaluate_densely(matrix, latent, coefficient, coefficients):
    return (matrix * coefficients[coefficient]) @ np.eye(latent.max() + 1)[latent]


@pytest.mark.parametrize("structure", ["dense", "chain", "slopes", "nested", "crossed"])
@pytest.mark.parametrize("node_count", [2, 40])
def test_factorization_matches_dense_formulas(structure, node_count):
    rng = np.random.default_rng(0)
    design = build_rows(structure, rng)
    size = design.shape[1]
    data = np.column_stack([design, rng.normal(size=(300, 2))])
    residuals = linalg.block_diag(data, np.eye(size))
    latent = np.r_[:size, size, size, :size]
    coefficient = rng.integers(4, size=len(latent))
    outputs = np.vstack([residuals[::7], rng.normal(size=len(latent)) * (latent < 12)])
    quadratic = QuadraticForm(sparse.csr_array(residuals.T @ residuals), latent, coefficient, size)
    system = GaussianSystem(quadratic, AffineMap(sparse.csr_array(outputs), latent, coefficient))
    assert bool(system.order.stages) == (structure != "dense")

    coefficients = rng.uniform(0.5, 2, (node_count, 4))
    factors = system.factorize(coefficients)
    means, variances = system.compute_moments(coefficients, factors)
    scores = rng.normal(size=(node_count, size))
    points = factors.solve(scores)
    np.testing.assert_allclose(factors.whiten(points), scores, atol=1e-9)
    for node in 0, node_count - 1:
        rows = evaluate_densely(residuals, latent, coefficient, coefficients[node])
        loadings = evaluate_densely(outputs, latent, coefficient, coefficients[node])
        covariance = np.linalg.inv(rows[:, :-1].T @ rows[:, :-1])
        mean = np.append(-covariance @ rows[:, :-1].T @ rows[:, -1], 1)
        minimum = np.sum((rows @ mean) ** 2)
        expected = (np.linalg.slogdet(2 * np.pi * covariance)[1] - minimum) / 2
        assert factors.log_integral[node] == pytest.approx(expected, abs=1e-9)
        np.testing.assert_allclose(means[node], loadings @ mean, atol=1e-9)
        expected = np.diag(loadings[:, :-1] @ covariance @ loadings[:, :-1].T)
        np.testing.assert_allclose(variances[node], expected, atol=1e-10)
        squares = np.sum((rows @ np.append(points[node], 1)) ** 2)
        assert squares == pytest.approx(minimum + scores[node] @ scores[node])
        assert quadratic.evaluate(coefficients, points)[node] == pytest.approx(squares)
