"""Examples 1 to 3: how a prior and data combine for a single number."""

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from ...analytic import Coin, NormalMean
from ...analytic.formatting import format_count
from ...analytic.inputs.scalars import Seed, validate_integer
from ..formatting import format_estimate, format_interval, format_percent
from ..page import Panel
from ..plots.axes import add_legend, set_axis_labels
from ..plots.style import BLUE, GREEN, GREY, ORANGE, TEXT_COLOR
from .example import Example, add_call_to_errors


@add_call_to_errors
def coin_flips(n: int = 500, q: float = 0.7, seed: Seed = 0) -> Example:
    """1. A flat prior on a coin's q, updated as flips arrive.

    Parameters
    ----------
    n : int
        The number of flips, at least 1.
    q : float
        The true probability of heads.
    seed : int or numpy.random.Generator

    Returns
    -------
    Example
        Its results: `posteriors` and `normal_gaps`, at up to three stages.

    Raises
    ------
    InputError
        If an argument is out of range, or the models cannot be fitted with these values.
    """
    flips = Coin().simulate(validate_integer("n", n, minimum=1), seed, q=q).y
    posteriors = [
        Coin().fit(flips[:k]) for k in np.unique(np.geomspace(min(5, n), n, 3).round().astype(int))
    ]
    first, last = posteriors[0], posteriors[-1]
    grid = np.linspace(0, 1, 1001)
    cdf_errors = [
        np.abs(exact.marginal().cdf(grid) - stats.norm.cdf(grid, exact.mean, exact.sd)).max()
        for exact in posteriors
    ]

    def draw_densities(ax: Axes) -> None:
        for exact, color in zip(posteriors, (GREEN, ORANGE, BLUE), strict=False):
            density = np.exp(exact.log_pdf(grid[:, None]))
            ax.plot(grid, density, color=color, label=format_count(exact.n, "flip"))
            ax.plot(grid, stats.norm.pdf(grid, exact.mean, exact.sd), ":", color=color)
        set_axis_labels(ax, "q", "density")
        add_legend(ax)

    def draw_path(ax: Axes) -> None:
        row_counts = np.unique(np.geomspace(1, n, 100).round().astype(int))
        fits = [Coin().fit(flips[:k]) for k in row_counts]
        lower, upper = np.transpose([fit.interval() for fit in fits])
        ax.fill_between(row_counts, lower, upper, color=BLUE, alpha=0.13, lw=0)
        ax.semilogx(row_counts, [fit.mean for fit in fits], color=BLUE, label="mean")
        ax.semilogx(row_counts, [fit.mode for fit in fits], color=ORANGE, label="mode")
        ax.axhline(q, color=TEXT_COLOR, ls="--", lw=1, label="truth")
        set_axis_labels(ax, "flips", "q")
        add_legend(ax)

    paragraphs = [
        f"Start with every q equally likely. After {format_count(first.n, 'flip')}, {first.heads} "
        f"of them heads, the posterior is Beta({first.a:g}, {first.b:g}). Its mode, "
        f"{first.mode:.3f}, is the proportion of heads. Its mean, {first.mean:.3f}, counts an "
        "extra head and an extra tail.",
        f"After {format_count(n, 'flip')}, q is {format_estimate(last.mean, *last.interval())} "
        f"against a true {q:g}, and the mode is {last.mode:.3f}. A Normal with the same mean and "
        f"sd misjudges P(q < t) by up to {cdf_errors[0]:.3f} at the first stage, and by "
        f"{cdf_errors[-1]:.3f} at the last.",
    ]
    panels = [
        Panel(
            "The posterior narrows", "Each dotted line is a Normal approximation.", draw_densities
        ),
        Panel("Mean and mode meet", "The band is the posterior's 95% interval.", draw_path),
    ]
    return Example(
        "Flips add up", paragraphs, panels, {"posteriors": posteriors, "normal_gaps": cdf_errors}
    )


@add_call_to_errors
def choosing_a_prior(n: int = 5, within: float = 0.1, prob: float = 0.95) -> Example:
    """2. A prior that is `prob` sure of q lying `within` so much of a half, then n heads.

    Parameters
    ----------
    n : int
        The number of heads in a row, at least 1.
    within : float
        The half-width of the prior interval around 0.5.
    prob : float
        The probability that the prior interval holds.

    Returns
    -------
    Example
        Its results: `posterior`, `flat`, the shortcuts for a, and the `errors` at each `q`.

    Raises
    ------
    InputError
        If an argument is out of range, or the models cannot be fitted with these values.
    """
    n, lower, upper = validate_integer("n", n, minimum=1), 0.5 - within, 0.5 + within
    prior = Coin.from_interval(lower, upper, prob)
    exact, flat = (model.fit(heads=n, trials=n) for model in (prior, Coin()))
    # The shortcut: Beta(a, a) has the sd 1/(2√(2a + 1)). Set z sds equal to `within`.
    z, rounded_z = stats.norm.isf((1 - prob) / 2), 1.6
    by_normal, by_rounding = (
        ((quantile / (2 * within)) ** 2 - 1) / 2 for quantile in (z, rounded_z)
    )
    coverage = float(np.ptp(stats.beta.cdf([lower, upper], by_rounding, by_rounding)))
    # The posterior mean is (Y + a)/(N + 2a). Its bias and variance follow from Y's.
    q = np.linspace(0, 1, 1001)
    errors = {
        name: ((a * (1 - 2 * q)) ** 2 + n * q * (1 - q)) / (n + 2 * a) ** 2
        for name, a in {"Y/N": 0, "flat prior": 1, "this prior": prior.a}.items()
    }
    better_q = q[errors["this prior"] < errors["Y/N"]]

    def draw_densities(ax: Axes) -> None:
        ax.plot(q, stats.beta.pdf(q, prior.a, prior.b), "--", color=GREY, label="prior")
        ax.plot(q, stats.beta.pdf(q, exact.a, exact.b), color=BLUE, label="posterior")
        ax.plot(q, stats.beta.pdf(q, flat.a, flat.b), color=ORANGE, label="from a flat prior")
        set_axis_labels(ax, "q", "density")
        add_legend(ax)

    def draw_errors(ax: Axes) -> None:
        for (name, error), color in zip(errors.items(), (GREY, ORANGE, BLUE), strict=True):
            ax.plot(q, np.sqrt(error), color=color, label=name)
        set_axis_labels(ax, "true q", "root mean squared error")
        add_legend(ax)

    paragraphs = [
        f"To be {format_percent(prob)} sure that q lies between {lower:g} and {upper:g} is to "
        f"hold a Beta(a, a) prior with a = {prior.a:.2f}. Treating it as Normal, with the "
        f"quantile {z:.2f}, gives a = {by_normal:.2f}. With {rounded_z} for that quantile, a "
        f"common mistake, a is {by_rounding:.1f}, and the prior holds {coverage:.1%} in the range.",
        f"Now {n} heads come up in a row. Y/N says q = {exact.maximum_likelihood:g}, a flat prior "
        f"says {flat.mean:.3f}, and this prior says {exact.mean:.3f}, with a mode of "
        f"{exact.mode:.3f}. Pulling towards a half adds bias and takes away variance. The trade "
        f"beats Y/N when the true q is from {better_q.min():.2f} to {better_q.max():.2f}, and not "
        "beyond.",
    ]
    panels = [
        Panel(
            f"After {n} heads",
            "A narrow prior hardly moves; a flat one moves towards 1.",
            draw_densities,
        ),
        Panel("Bias for variance", f"Each estimate's typical error after {n} flips.", draw_errors),
    ]
    results = {"posterior": exact, "flat": flat, "a_by_normal": by_normal, "q": q, "errors": errors}
    results |= {"a_by_rounding": by_rounding, "held_by_rounding": coverage}
    return Example("Choosing a prior", paragraphs, panels, results)


@add_call_to_errors
def shrinkage(n: int = 300, sigma: float = 3, sigma_mu: float = 1, seed: Seed = 0) -> Example:
    """3. A Normal mean moves from the prior's 0 to the data's mean.

    Parameters
    ----------
    n : int
        The number of observations, at least 1.
    sigma : float
        The sd of the noise.
    sigma_mu : float
        The prior sd of the mean.
    seed : int or numpy.random.Generator

    Returns
    -------
    Example
        Its results: `data_share`, the weight of the data at each `n`.

    Raises
    ------
    InputError
        If an argument is out of range, or the models cannot be fitted with these values.
    """
    model, truth = NormalMean(0, sigma_mu, sigma=sigma), 2
    y = model.simulate(validate_integer("n", n, minimum=1), seed, mu=truth).y
    row_counts = np.unique(np.geomspace(1, n, 60).round().astype(int))
    fits = [model.fit(y[:k]) for k in row_counts]
    means, averages = (
        np.array([fit.mean for fit in fits]),
        np.cumsum(y)[row_counts - 1] / row_counts,
    )
    data_weights = means / averages  # the prior mean is 0

    def draw_path(ax: Axes) -> None:
        lower, upper = np.transpose([fit.interval() for fit in fits])
        ax.fill_between(row_counts, lower, upper, color=BLUE, alpha=0.13, lw=0)
        ax.semilogx(row_counts, means, color=BLUE, label="posterior mean")
        ax.semilogx(row_counts, averages, color=ORANGE, label="mean of y")
        ax.axhline(truth, color=TEXT_COLOR, ls="--", lw=1, label="truth")
        set_axis_labels(ax, "observations", "μ")
        add_legend(ax)

    def draw_weights(ax: Axes) -> None:
        ax.stackplot(
            row_counts,
            data_weights,
            1 - data_weights,
            colors=[ORANGE, GREY],
            alpha=0.5,
            labels=["data", "prior"],
        )
        ax.set(xscale="log", ylim=(0, 1), xmargin=0)
        set_axis_labels(ax, "observations", "weight in the posterior mean")
        add_legend(ax)

    paragraphs = [
        f"The prior puts μ at {model.mu0:g} with an sd of {sigma_mu:g}, and the data come from "
        f"μ = {truth} with σ = {sigma:g}. The posterior mean averages the prior mean and the mean "
        f"of y, each weighted by its precision. So the prior is worth as much as "
        f"{(sigma / sigma_mu) ** 2:.3g} observations.",
        f"The data's weight is {data_weights[0]:.0%} after one observation and "
        f"{data_weights[-1]:.0%} after {n:,}, when the interval for μ runs from "
        f"{format_interval(*map(float, fits[-1].interval()))}.",
    ]
    panels = [
        Panel("From prior to data", "The band is the posterior's 95% interval.", draw_path),
        Panel("The two weights", "They are equal where N = σ²/σ_μ².", draw_weights),
    ]
    return Example(
        "Shrinking a mean", paragraphs, panels, {"n": row_counts, "data_share": data_weights}
    )
