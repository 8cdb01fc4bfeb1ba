"""Examples 5 and 6: what a prior on Fourier coefficients does to the fitted curve."""

from functools import partial
from typing import cast

import numpy as np
from matplotlib.axes import Axes

from ...analytic import Fourier, LogNormal, Regression, RegressionPosterior
from ...analytic.formatting import format_rounded
from ...analytic.inputs.arrays import Array
from ...analytic.inputs.scalars import Seed, create_rng, validate_integer, validate_positive
from ..formatting import format_estimate
from ..page import Panel
from ..plots.axes import add_legend, plot_points, set_axis_labels
from ..plots.distributions import plot_posterior
from ..plots.style import BLUE, GREEN, GREY, ORANGE, TEXT_COLOR
from .example import Example, add_call_to_errors

DECAYS = {"τ₀": 0, "τ₀/i": 1}
COLORS = {"τ₀": ORANGE, "τ₀/i": BLUE}


def evaluate_chirp(x: Array) -> Array:
    """Evaluate the true curve, whose frequency rises with x."""
    return np.sin(6 * np.pi * x) + 5 * np.sin(12 * np.pi * x**2) + 20 * x**2


@add_call_to_errors
def fourier_priors(
    n: int = 120, sigma: float = 2, tau0: float = 5, order: int = 50, seed: Seed = 0
) -> Example:
    """5. The same prior sd for every harmonic, against one that falls as 1/i; then τ₀ unknown.

    Parameters
    ----------
    n : int
        The number of random x, at least 2.
    sigma : float
        The sd of the noise.
    tau0 : float
        The scale τ₀ of the prior.
    order : int
        The number of harmonics.
    seed : int or numpy.random.Generator

    Returns
    -------
    Example
        Its results: `errors` at each of `taus`, and the `integrated` posterior with its error.

    Raises
    ------
    InputError
        If an argument is out of range, or the models cannot be fitted with these values.
    """
    rng, tau0 = create_rng(seed), validate_positive("tau0", tau0)
    x = rng.uniform(0, 1, validate_integer("n", n, minimum=2))
    y, grid = (
        rng.normal(evaluate_chirp(x), validate_positive("sigma", sigma)),
        np.linspace(0, 1, 600),
    )

    def fit_curve(tau: float, decay: float) -> Array:
        model = Regression(Fourier(order, period=1, tau0=tau, decay=decay), sigma=sigma)
        return model.fit(x, y).predict(grid).mean

    taus = tau0 * np.geomspace(0.003, 100, 19)
    errors = {
        name: np.array(
            [np.sqrt(np.mean((fit_curve(tau, decay) - evaluate_chirp(grid)) ** 2)) for tau in taus]
        )
        for name, decay in DECAYS.items()
    }

    # A weak prior on τ₀ replaces the search: its sd is a factor of 10.
    unknown_tau0 = LogNormal(np.log(tau0), np.log(10))
    integrated = Regression(Fourier(order, period=1, tau0=unknown_tau0), sigma=sigma).fit(x, y)
    curve, tau0_estimate = integrated.predict(grid), integrated.estimates()[-1]
    integrated_error = float(np.sqrt(np.mean((curve.mean - evaluate_chirp(grid)) ** 2)))

    def draw_integrated_fit(ax: Axes) -> None:
        plot_points(ax, x, y, ms=2.5, alpha=0.5)
        ax.plot(grid, evaluate_chirp(grid), "--", color=GREY, lw=1, label="truth")
        ax.plot(grid, curve.mean, color=BLUE, lw=1.3, label="fit", zorder=3)
        ax.fill_between(grid, *curve.interval(), color=BLUE, alpha=0.2, lw=0, label="95%")
        set_axis_labels(ax, "x")
        add_legend(ax)

    def draw_fits(name: str, *axes: Axes) -> None:
        for ax, tau in zip(axes, (tau0 / 30, tau0, 30 * tau0), strict=True):
            plot_points(ax, x, y, ms=2.5, alpha=0.5)
            ax.plot(grid, evaluate_chirp(grid), "--", color=GREY, lw=1)
            ax.plot(grid, fit_curve(tau, DECAYS[name]), color=COLORS[name], lw=1.3, zorder=3)
            ax.set(title=f"τ₀ = {tau:.3g}", ylim=(y.min() - 6, y.max() + 6))
        set_axis_labels(axes[-1], "x")

    def draw_errors(ax: Axes) -> None:
        for name, error in errors.items():
            ax.semilogx(taus, error, "o-", color=COLORS[name], ms=3.5, label=f"τᵢ = {name}")
        ax.axhline(integrated_error, color=TEXT_COLOR, ls="--", lw=1, label="τ₀ unknown")
        ax.set_ylim(0, 1.6 * errors["τ₀"][0])
        set_axis_labels(ax, "τ₀", "error against the truth")
        add_legend(ax)

    best = [
        f"{format_rounded(e.min())}, at τ₀ = {format_rounded(taus[e.argmin()])}"
        for e in errors.values()
    ]
    flat = errors["τ₀"]
    paragraphs = [
        f"The curve sin 6πx + 5 sin 12πx² + 20x² is seen at {n} random x with σ = {sigma:g}, and "
        f"fitted with {order} harmonics. A tight prior underfits and a loose one fits the noise. "
        f"With one τ₀ for all harmonics, the root mean squared error is {format_rounded(flat[0])} "
        f"at τ₀ = {format_rounded(taus[0])} and {format_rounded(flat[-1])} at τ₀ = "
        f"{format_rounded(taus[-1])}.",
        f"That prior's least error is {best[0]}. The prior τ₀/i can free the low harmonics while "
        f"it shrinks the high ones, and its least error is {best[1]}.",
        "That search used the true curve, which real data do not come with. Instead, give τ₀ a "
        "wide log-Normal prior and integrate it out. Under τ₀/i the data put τ₀ at "
        f"{format_estimate(tau0_estimate.mean, tau0_estimate.lower, tau0_estimate.upper)}, and the "
        f"error is {format_rounded(integrated_error)}. The band then includes the uncertainty "
        "about τ₀.",
    ]
    caption = "The prior loosens downwards. Dashes mark the truth."
    panels = [
        Panel(f"τᵢ = {name}", caption, partial(draw_fits, name), height=4.2, rows=3)
        for name in DECAYS
    ]
    caption = "Underfitting on the left, overfitting on the right."
    panels.append(Panel("Error against the prior's scale", caption, draw_errors, True, 2.5))
    panels += [
        Panel(
            "With τ₀ unknown", "The band holds the curve with 95% probability.", draw_integrated_fit
        ),
        Panel(
            "The posterior of τ₀",
            "The data alone select the amount of smoothing.",
            lambda ax: plot_posterior(integrated, tau0_estimate.name, ax=ax),
        ),
    ]
    results = {
        "taus": taus,
        "errors": errors,
        "integrated": integrated,
        "integrated_error": integrated_error,
    }
    return Example("From underfit to overfit", paragraphs, panels, results)


@add_call_to_errors
def smoothing_kernel(
    n: int = 200, sigma: float = 1, tau0: float = 0.5, order: int = 20, seed: Seed = 0
) -> Example:
    """6. The fit at one point is a weighted sum of the y.

    Parameters
    ----------
    n : int
        The number of x, at least 2 `order` + 1.
    sigma : float
        The sd of the noise.
    tau0 : float
        The scale τ₀ of the prior.
    order : int
        The number of harmonics.
    seed : int or numpy.random.Generator

    Returns
    -------
    Example
        Its results: `gap_on_grid`, `gap_off_grid`, `dips` and `total`.

    Raises
    ------
    InputError
        If an argument is out of range, or the models cannot be fitted with these values.
    """
    order = validate_integer("order", order, minimum=1)
    n = validate_integer("n", n, minimum=2 * order + 1)  # the closed form needs so many
    even, uneven = np.arange(n) / n, np.sort(create_rng(seed).uniform(0, 1, n))
    centre, grid, i = 0.5, np.linspace(0, 1, 801), np.arange(1, order + 1)

    def compute_kernel(x: Array, decay: float, at: Array) -> Array:
        model = Regression(Fourier(order, period=1, tau0=tau0, decay=decay), sigma=sigma)
        exact = cast(RegressionPosterior, model.fit(x, 0 * x))  # the kernel does not depend on y
        return exact.kernel([centre], at)[0]

    def compute_closed_form(decay: float, at: Array) -> Array:
        cosines = np.cos(2 * np.pi * np.outer(at - centre, i))
        return 1 / n + cosines @ (1 / (n / 2 + (sigma * i**decay / tau0) ** 2))

    on_grid, off_grid = (
        max(
            np.abs(compute_kernel(x, d, x) - compute_closed_form(d, x)).max()
            for d in DECAYS.values()
        )
        for x in (even, uneven)
    )
    side_lobes = {
        name: -compute_kernel(even, d, grid).min() / compute_kernel(even, d, grid).max()
        for name, d in DECAYS.items()
    }
    total = compute_kernel(uneven, 1, uneven).sum()

    def draw_both_priors(ax: Axes) -> None:
        for name, decay in DECAYS.items():
            ax.plot(
                grid, compute_kernel(even, decay, grid), color=COLORS[name], label=f"τᵢ = {name}"
            )
        set_axis_labels(ax, "x′", f"κ({centre}, x′)")
        add_legend(ax)

    def draw_both_forms(ax: Axes) -> None:
        ax.plot(
            grid, compute_closed_form(1, grid), "--", color=TEXT_COLOR, lw=1, label="closed form"
        )
        ax.plot(grid, compute_kernel(uneven, 1, grid), color=GREEN, label="general form")
        ax.plot(uneven, np.full(n, 0.02), "|", color=GREY, transform=ax.get_xaxis_transform())
        ax.margins(y=0.12)
        set_axis_labels(ax, "x′", f"κ({centre}, x′)")
        add_legend(ax)

    paragraphs = [
        f"The fit is ŷ(x) = Σ κ(x, xₖ) yₖ, a weighted average whose weights add up to {total:.3f}. "
        f"On an even grid of {n} points the harmonics are orthogonal, each with Σφ² = N/2 and not "
        "1, so that κ(x, x′) = 1/N + Σ cos 2πi(x − x′) / (N/2 + σ²/τᵢ²). This closed form is "
        f"within {on_grid:.0e} of the general one, φ(x)ᵀM⁻¹φ(x′). At random x it is off by up "
        f"to {off_grid:.2g}, because the general form adapts to where the rows lie.",
        f"With one τ₀ for all {order} harmonics the kernel rings: its deepest dip is "
        f"{side_lobes['τ₀']:.0%} of its peak. Under τ₀/i the dip is {side_lobes['τ₀/i']:.0%}.",
    ]
    panels = [
        Panel(
            "On an even grid",
            f"The weight that the fit at {centre} gives a row at x′.",
            draw_both_priors,
        ),
        Panel("At random x", "The prior is τ₀/i, and the ticks mark the rows.", draw_both_forms),
    ]
    results = {"gap_on_grid": on_grid, "gap_off_grid": off_grid, "dips": side_lobes, "total": total}
    return Example("The smoothing kernel", paragraphs, panels, results)
