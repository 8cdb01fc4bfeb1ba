"""Examples 7 to 9: what a polynomial gains and loses as its degree rises."""

import numpy as np
from matplotlib.axes import Axes

from ...analytic import (
    Polynomial,
    Regression,
    bias_variance,
    cross_validate,
    simulate_bias_variance,
)
from ...analytic.formatting import format_rounded
from ...analytic.inputs.arrays import Array
from ...analytic.inputs.scalars import Seed, create_rng, validate_integer, validate_positive
from ..page import Panel
from ..plots.axes import add_legend, plot_points, set_axis_labels
from ..plots.cross_validation import plot_cross_validation
from ..plots.style import BLUE, GREEN, GREY, ORANGE, PURPLE, TEXT_COLOR
from .example import Example, add_call_to_errors

GRID = np.linspace(-1, 1, 201)
TRUE_DEGREE = 3


def evaluate_cubic(x: Array) -> Array:
    """Evaluate the true curve, 1 − x² + 0.9x³."""
    return 1 - x**2 + 0.9 * x**3


def build_least_squares_model(degree: int, sigma: float) -> Regression:
    """Build a polynomial model with flat priors, whose posterior mean is the least-squares fit."""
    return Regression(Polynomial(degree), sigma=sigma)


def simulate_cubic(n: int, sigma: float, seed: Seed) -> tuple[Array, Array]:
    """Simulate `n` evenly spaced (x, y) from the true curve, with noise of sd `sigma`."""
    x = np.linspace(-1, 1, n)
    return x, create_rng(seed).normal(evaluate_cubic(x), validate_positive("sigma", sigma))


@add_call_to_errors
def rising_degree(n: int = 12, sigma: float = 0.2, seed: Seed = 0) -> Example:
    """7. Polynomials of every degree, up to the one that passes through all n points.

    Parameters
    ----------
    n : int
        The number of points, at least 5.
    sigma : float
        The sd of the noise.
    seed : int or numpy.random.Generator

    Returns
    -------
    Example
        Its results: `r_squared` and `errors`, by degree.

    Raises
    ------
    InputError
        If an argument is out of range, or the models cannot be fitted with these values.
    """
    x, y = simulate_cubic(validate_integer("n", n, minimum=TRUE_DEGREE + 2), sigma, seed)
    fits = [build_least_squares_model(degree, sigma).fit(x, y) for degree in range(n)]
    r_squared = np.array([fit.r_squared for fit in fits])
    errors = np.array(
        [np.sqrt(np.mean((f.predict(GRID).mean - evaluate_cubic(GRID)) ** 2)) for f in fits]
    )

    def draw_fits(ax: Axes) -> None:
        plot_points(ax, x, y, zorder=3)
        ax.plot(GRID, evaluate_cubic(GRID), "--", color=GREY, lw=1.2, label="truth")
        for degree, color in {1: GREEN, TRUE_DEGREE: BLUE, n - 1: ORANGE}.items():
            ax.plot(GRID, fits[degree].predict(GRID).mean, color=color, label=f"degree {degree}")
        ax.set_ylim(y.min() - 0.8, y.max() + 0.8)
        set_axis_labels(ax, "x", "y")
        add_legend(ax, 2)

    def draw_scores(ax: Axes) -> None:
        ax.plot(r_squared, "o-", color=BLUE, ms=4, label="R²")
        ax.plot(errors, "o-", color=ORANGE, ms=4, label="error against the truth")
        ax.set_ylim(-0.05, 1.1)
        set_axis_labels(ax, "degree")
        add_legend(ax)

    paragraphs = [
        f"Take {n} points from 1 − x² + 0.9x³ with σ = {sigma:g}. R² never falls as a term is "
        f"added: it is {r_squared[1]:.3f} for a line, {r_squared[TRUE_DEGREE]:.3f} for a cubic, "
        f"and {r_squared[-1]:.3f} at degree {n - 1}, which passes through every point.",
        "But that curve has fitted the noise. Its root mean squared error against the truth is "
        f"{format_rounded(errors[-1])}, and the cubic's is {format_rounded(errors[TRUE_DEGREE])}. "
        "R² cannot choose a model.",
    ]
    panels = [
        Panel("Three fits", "The highest degree oscillates between the points.", draw_fits),
        Panel("R² only rises", "The error falls with it at first, and then turns.", draw_scores),
    ]
    return Example("A perfect R²", paragraphs, panels, {"r_squared": r_squared, "errors": errors})


@add_call_to_errors
def training_and_test(
    n: int = 40, sigma: float = 0.2, highest: int = 14, seed: Seed = 0
) -> Example:
    """8. Cross-validation over the degrees up to `highest`.

    Parameters
    ----------
    n : int
        The number of rows, at least 5.
    sigma : float
        The sd of the noise.
    highest : int
        The highest degree.
    seed : int or numpy.random.Generator

    Returns
    -------
    Example
        Its results: `cross_validation`, and the `simplest` adequate degree.

    Raises
    ------
    InputError
        If an argument is out of range, or the models cannot be fitted with these values.
    """
    x, y = simulate_cubic(validate_integer("n", n, minimum=5), sigma, seed)
    models = [
        build_least_squares_model(d, sigma)
        for d in range(validate_integer("highest", highest, minimum=1) + 1)
    ]
    fold_count = 5
    result = cross_validate(models, x, y, folds=fold_count, seed=seed)
    train, test, best = result.train_error, result.test_error, result.best_index
    simplest = int(np.argmax(test <= test[best] + result.standard_error[best]))
    paragraphs = [
        f"Split {n} rows into {fold_count} folds, and predict each fold from the others. The "
        f"training error falls all the way, from {format_rounded(train[0])} at degree 0 to "
        f"{format_rounded(train[-1])} at degree {highest}. The test error is least at degree "
        f"{best}, where it is {format_rounded(test[best])}, and is {format_rounded(test[-1])} at "
        f"degree {highest}.",
        "The bottom of the U is flat and the errors are themselves noisy, so a common rule takes "
        f"the lowest degree within one standard error of the best, which is {simplest}. The truth "
        f"has degree {TRUE_DEGREE}, and its own error on these rows is "
        f"{format_rounded(np.mean((y - evaluate_cubic(x)) ** 2))}: a training error far below "
        "that is fitted noise.",
    ]
    panel = Panel(
        "The U of the test error",
        "Underfitting on the left, overfitting on the right.",
        lambda ax: plot_cross_validation(result, ax, x_label="degree"),
        is_wide=True,
    )
    return Example(
        "Training and test error",
        paragraphs,
        [panel],
        {"cross_validation": result, "simplest": simplest},
    )


@add_call_to_errors
def bias_and_variance(
    n: int = 20, sigma: float = 0.3, highest: int = 10, replicates: int = 100, seed: Seed = 0
) -> Example:
    """9. The test error's three parts, from the formula and from replicate data sets.

    Parameters
    ----------
    n : int
        The number of rows in each data set, at least 2.
    sigma : float
        The sd of the noise.
    highest : int
        The highest degree.
    replicates : int
        The number of simulated data sets.
    seed : int or numpy.random.Generator

    Returns
    -------
    Example
        Its results: the `exact` and `simulated` parts, by degree.

    Raises
    ------
    InputError
        If an argument is out of range, or the models cannot be fitted with these values.
    """
    x, rng = np.linspace(-1, 1, validate_integer("n", n, minimum=2)), create_rng(seed)
    models = [
        build_least_squares_model(d, sigma)
        for d in range(validate_integer("highest", highest, minimum=2) + 1)
    ]
    exact = [bias_variance(model, x, evaluate_cubic, GRID) for model in models]
    simulated = [
        simulate_bias_variance(model, x, evaluate_cubic, GRID, replicates=replicates, seed=rng)
        for model in models
    ]
    parts = {"bias²": "bias_squared", "variance": "variance", "test error": "test_error"}
    by_formula, by_simulation = (
        {
            name: np.array([getattr(s, part).mean() for s in decompositions])
            for name, part in parts.items()
        }
        for decompositions in (exact, simulated)
    )

    def draw_replicate_fits(*axes: Axes) -> None:
        for ax, degree in zip(axes, (1, highest), strict=True):
            ax.plot(GRID, np.asarray(simulated[degree].fits)[:20].T, color=BLUE, lw=0.7, alpha=0.4)
            ax.plot(GRID, evaluate_cubic(GRID), "--", color=TEXT_COLOR)
            ax.set_title(f"degree {degree}")
        axes[-1].locator_params(axis="x", nbins=4)
        set_axis_labels(axes[-1], "x")

    def draw_decomposition(ax: Axes) -> None:
        for name, color in zip(parts, (ORANGE, BLUE, PURPLE), strict=True):
            ax.plot(by_formula[name], color=color, label=name)
            ax.plot(by_simulation[name], "o", color=color, ms=4)
        ax.axhline(sigma**2, color=GREY, ls="--", lw=1, label="noise")
        set_axis_labels(ax, "degree", "mean over x")
        add_legend(ax)

    bias, variance, total = by_formula.values()
    max_relative_error = np.abs(by_simulation["test error"] / total - 1).max()
    paragraphs = [
        f"Fit {replicates} data sets of {n} rows, all from the same cubic. A line misses in the "
        f"same way each time: its bias² is {bias[1]:.3f} and its variance {variance[1]:.3f}. "
        f"Degree {highest} misses differently each time: {bias[-1]:.3f} and {variance[-1]:.3f}.",
        f"The expected test error is bias² + variance + σ², with σ² = {sigma**2:.3g}. It is least "
        f"at degree {total.argmin()}. The simulation is always within {max_relative_error:.1%} of "
        "the formula.",
    ]
    panels = [
        Panel(
            "Fits to replicates",
            "The dashed line is the truth.",
            draw_replicate_fits,
            height=3.2,
            rows=2,
        ),
        Panel(
            "The three parts",
            "Lines are exact, and dots are simulated.",
            draw_decomposition,
            height=3.2,
        ),
    ]
    results = {"exact": by_formula, "simulated": by_simulation}
    return Example("Bias and variance", paragraphs, panels, results)
