"""Examples 10 to 12: orthogonal sinusoids, and the spectrum that a regression on them gives."""

from functools import partial
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes

from ...analytic import Features, Fourier, Polynomial, Regression, gram
from ...analytic.formatting import format_rounded
from ...analytic.inputs.arrays import Array
from ...analytic.inputs.scalars import Seed, create_rng, validate_integer, validate_positive
from ...analytic.regression import AnyRegressionPosterior
from ..formatting import format_list
from ..page import Panel
from ..plots.axes import add_legend, plot_points, set_axis_labels
from ..plots.style import BLUE, GREEN, GREY, ORANGE, TEXT_COLOR
from .example import Example, add_call_to_errors

FREQUENCIES = (1.5, 5)  # of sin 3πx and sin 10πx, in cycles per unit


def build_sine_basis(order: int) -> Features:
    """Build the basis sin πjx, for j = 1…`order`."""
    return Features([lambda x, j=j: np.sin(np.pi * j * x) for j in range(1, order + 1)])


@add_call_to_errors
def orthogonality(n: int = 2000, sigma: float = 0.2, order: int = 8, seed: Seed = 0) -> Example:
    """10. Add sines, or powers, one at a time, and watch the coefficients already there.

    Parameters
    ----------
    n : int
        The number of random x, at least `order` + 1.
    sigma : float
        The sd of the noise.
    order : int
        The number of terms, at least 3.
    seed : int or numpy.random.Generator

    Returns
    -------
    Example
        Its results: `overlap` and `drift`, for sines and for powers.

    Raises
    ------
    InputError
        If an argument is out of range, or the models cannot be fitted with these values.
    """
    rng, orders = create_rng(seed), range(1, validate_integer("order", order, minimum=3) + 1)
    x = rng.uniform(-1, 1, validate_integer("n", n, minimum=order + 1))
    y = rng.normal(np.tanh(4 * x) * (1 - x**2), validate_positive("sigma", sigma))
    overlaps, paths = {}, {}
    for name, basis in {"sines": build_sine_basis, "powers": Polynomial}.items():
        products = gram(basis(order), x)
        lengths = np.sqrt(products.diagonal())
        overlaps[name] = np.abs(products / np.outer(lengths, lengths))
        paths[name] = np.full((order, order), np.nan)  # a row per fit, a column per coefficient
        for k in orders:
            paths[name][k - 1, :k] = Regression(basis(k), sigma=sigma).fit(x, y).mean[1:]
    max_overlap = {
        name: float((overlap - np.eye(order)).max()) for name, overlap in overlaps.items()
    }
    drift = {name: float(np.ptp(path[:, 0])) for name, path in paths.items()}

    def draw_overlaps(name: str, ax: Axes) -> None:
        cells = ax.pcolormesh(orders, orders, overlaps[name], cmap="Blues", vmin=0, vmax=1)
        ax.figure.colorbar(cells, ax=ax)
        ax.invert_yaxis()
        set_axis_labels(ax, "term", "term")

    def draw_paths(name: str, ax: Axes) -> None:
        ax.plot(orders, paths[name][:, :3], "o-", ms=4, label=["β₁", "β₂", "β₃"])
        set_axis_labels(ax, "terms in the model", "coefficient")
        add_legend(ax)

    paragraphs = [
        "For x uniform on [−1, 1], the product of sin πjx and sin πkx averages zero unless j = "
        f"k. In a sample of {n:,}, no two of the first {order} sines overlap by more than "
        f"{max_overlap['sines']:.2f}, on a scale where the same function scores one. Powers of x "
        f"overlap by up to {max_overlap['powers']:.2f}.",
        "So each sine's coefficient can be found almost alone. While terms are added to a fit of "
        f"one curve, the first sine's coefficient moves by {format_rounded(drift['sines'])}, and "
        f"the coefficient of x by {format_rounded(drift['powers'])}.",
    ]
    caption = "A dark cell off the diagonal marks two terms that can stand in for each other."
    panels = [
        Panel(f"Overlap of {n}", caption, partial(draw_overlaps, n), height=2.5) for n in paths
    ]
    caption = "The first three coefficients, as later terms join."
    panels += [
        Panel(f"Coefficients of {n}", caption, partial(draw_paths, n), height=2.5) for n in paths
    ]
    return Example(
        "Orthogonal features", paragraphs, panels, {"overlap": max_overlap, "drift": drift}
    )


def evaluate_two_tones(x: Array) -> Array:
    """Evaluate sin 3πx + sin 10πx."""
    return np.sin(2 * np.pi * np.outer(x, FREQUENCIES)).sum(axis=1)


def fit_two_tones(
    n: int, sigma: float, order: int, seed: Seed
) -> tuple[Array, Array, AnyRegressionPosterior]:
    """Simulate the two tones on a grid in [0, 1), where harmonics are orthogonal, and fit them."""
    order = validate_integer("order", order, minimum=6)
    x = np.arange(validate_integer("n", n, minimum=2 * order + 1)) / n
    y = create_rng(seed).normal(evaluate_two_tones(x), validate_positive("sigma", sigma))
    return x, y, Regression(Fourier(order, period=1), sigma=sigma).fit(x, y)


def compute_power(exact: AnyRegressionPosterior) -> Array:
    """Compute each harmonic's squared sine coefficient plus its squared cosine coefficient."""
    return (exact.mean[1:].reshape(-1, 2) ** 2).sum(axis=1)


@add_call_to_errors
def leakage(n: int = 500, sigma: float = 0.5, order: int = 100, seed: Seed = 0) -> Example:
    """11. A least-squares Fourier fit to two tones, at `sigma` and at less and more noise.

    Parameters
    ----------
    n : int
        The number of evenly spaced x, at least 2 `order` + 1.
    sigma : float
        The sd of the noise.
    order : int
        The number of harmonics.
    seed : int or numpy.random.Generator

    Returns
    -------
    Example
        Its results: `amplitudes` and `errors` at each of `sigmas`.

    Raises
    ------
    InputError
        If an argument is out of range, or the models cannot be fitted with these values.
    """
    sigmas = validate_positive("sigma", sigma) * np.array([0.1, 1, 4])
    fits = [fit_two_tones(n, level, order, seed) for level in sigmas]
    amplitudes = np.sqrt([compute_power(exact) for _, _, exact in fits])
    errors = [
        np.sqrt(np.mean((e.predict(x).mean - evaluate_two_tones(x)) ** 2)) for x, _, e in fits
    ]

    def draw_fits(*axes: Axes) -> None:
        for ax, (x, y, exact), level in zip(axes, fits, sigmas, strict=True):
            plot_points(ax, x, y, ms=1.8, alpha=0.3)
            ax.plot(x, exact.predict(x).mean, color=BLUE, lw=1, zorder=3)
            ax.set_title(f"σ = {level:g}")
        set_axis_labels(axes[-1], "x")

    def draw_spectra(ax: Axes) -> None:
        for amplitude, level, color in zip(amplitudes, sigmas, (BLUE, GREEN, ORANGE), strict=True):
            shown, layer = amplitude[:15], 3 + 1 / (1 + level)
            harmonics = np.arange(1, len(shown) + 1)
            ax.plot(
                harmonics,
                shown,
                "o-",
                color=color,
                ms=4,
                lw=1,
                zorder=layer,
                label=f"σ = {level:g}",
            )
        ax.vlines(FREQUENCIES, 0, 1.2, GREY, ":")
        set_axis_labels(ax, "harmonic", "amplitude")
        add_legend(ax)

    clean = amplitudes[0]
    paragraphs = [
        f"Fit {order} harmonics of period 1 to sin 3πx + sin 10πx at {n} evenly spaced points. The "
        f"second tone makes {FREQUENCIES[1]} whole cycles and lands on one harmonic, with an "
        f"amplitude of {clean[4]:.2f} at the least noise. The first makes {FREQUENCIES[0]}, so it "
        f"is not periodic here and leaks: the first four harmonics get "
        f"{format_list([f'{value:.2f}' for value in clean[:4]])}.",
        f"With no prior, every coefficient also takes up noise. At σ = "
        f"{format_list([f'{level:g}' for level in sigmas])}, the fit's error against the truth is "
        f"{format_list([format_rounded(error) for error in errors])}.",
    ]
    panels = [
        Panel(
            "The fit at three noise levels",
            "So many free harmonics follow the noise.",
            draw_fits,
            height=3.8,
            rows=3,
        ),
        Panel(
            "The first harmonics",
            "Dotted lines mark the two true frequencies.",
            draw_spectra,
            height=3.8,
        ),
    ]
    results = {"sigmas": sigmas, "amplitudes": amplitudes, "errors": errors}
    return Example("Two tones, and leakage", paragraphs, panels, results)


@add_call_to_errors
def periodogram_by_regression(
    n: int = 500, sigma: float = 0.5, order: int = 100, seed: Seed = 0
) -> Example:
    """12. The squared coefficients of example 11 are SciPy's periodogram, doubled.

    Parameters
    ----------
    n : int
        The number of grid points, at least 2 `order` + 1.
    sigma : float
        The sd of the noise.
    order : int
        The number of harmonics.
    seed : int or numpy.random.Generator

    Returns
    -------
    Example
        Its results: `power`, and its `ratio` to SciPy's.

    Raises
    ------
    InputError
        If an argument is out of range, or the models cannot be fitted with these values.
    """
    from scipy import signal  # slow to import, and needed nowhere else

    _, y, exact = fit_two_tones(n, sigma, order, seed)
    power, harmonics = compute_power(exact), np.arange(1, order + 1)
    # Without the cast, pyright spends minutes on inferring the return type from SciPy's source.
    by_scipy = cast(Any, signal).periodogram(y, fs=n, scaling="spectrum")[1][harmonics]
    ratio, peak = power / by_scipy, power.argmax()

    def draw_periodograms(ax: Axes) -> None:
        ax.semilogy(harmonics, power, color=BLUE, lw=1.2, label="regression")
        ax.semilogy(harmonics, 2 * by_scipy, "o", color=TEXT_COLOR, ms=3, label="2 × SciPy")
        set_axis_labels(ax, "frequency", "power")
        add_legend(ax)

    paragraphs = [
        "The periodogram is the sum of the squared sine and cosine coefficients at each harmonic "
        f"of a least-squares fit. Its peak here is {power[peak]:.3f}, at frequency "
        f"{harmonics[peak]}, where scipy.signal.periodogram gives {by_scipy[peak]:.3f}.",
        f"The ratio is {ratio.mean():.3f}, to within {np.ptp(ratio):.0e}, at every harmonic. Ours "
        "is a sinusoid's squared amplitude. SciPy's “spectrum” is its mean square, and a squared "
        "sine averages a half. Only at the Nyquist frequency, where the cosine is ±1 at every "
        "point, are the two equal.",
    ]
    caption = "The dots lie on the line. Past the two tones, what is left is noise."
    panel = Panel("One spectrum, by two routes", caption, draw_periodograms, is_wide=True)
    return Example(
        "The periodogram is a regression", paragraphs, [panel], {"power": power, "ratio": ratio}
    )
