"""Example 4: a Normal prior on slopes is ridge regression."""

import numpy as np
from matplotlib.axes import Axes

from ...analytic import Features, Linear, Regression
from ...analytic.formatting import format_rounded
from ...analytic.inputs.arrays import Array
from ...analytic.inputs.scalars import Seed, create_rng, validate_integer, validate_positive
from ..page import Panel
from ..plots.axes import add_legend, set_axis_labels
from ..plots.style import BLUE, ORANGE, TEXT_COLOR
from .example import Example, add_call_to_errors

SLOPES, COVARIANCE = np.array([2.0, -1.0]), np.array([[1, 0.7], [0.7, 1]])


@add_call_to_errors
def ridge_path(n: int = 30, sigma: float = 1, tau0: float = 0.3, seed: Seed = 0) -> Example:
    """4. Two correlated predictors: the posterior mean across τ, and as N grows.

    Parameters
    ----------
    n : int
        The number of rows, at least 4.
    sigma : float
        The sd of the noise.
    tau0 : float
        The scale τ₀ of the prior.
    seed : int or numpy.random.Generator

    Returns
    -------
    Example
        Its results: `path` and `ridge` by τ, `growing` by row count, `limit` and `interaction`.

    Raises
    ------
    InputError
        If an argument is out of range, or the models cannot be fitted with these values.
    """
    n, rng = validate_integer("n", n, minimum=4), create_rng(seed)
    row_counts = np.unique(np.geomspace(n, max(20_000, n), 25).astype(int))
    all_x = rng.multivariate_normal([0, 0], COVARIANCE, row_counts[-1])
    all_y = rng.normal(all_x @ SLOPES, validate_positive("sigma", sigma))
    x, y = all_x[:n], all_y[:n]

    def compute_posterior_mean(basis: Linear | Features, row_count: int = n) -> Array:
        return (
            Regression(basis, sigma=sigma, intercept=False)
            .fit(all_x[:row_count], all_y[:row_count])
            .mean
        )

    taus = np.geomspace(0.01, 10, 31)
    path = np.array([compute_posterior_mean(Linear(tau)) for tau in taus])
    ridge = np.array(
        [np.linalg.solve(x.T @ x + (sigma / t) ** 2 * np.eye(2), x.T @ y) for t in taus]
    )
    means_by_row_count = np.array(
        [compute_posterior_mean(Linear(tau0), row_count) for row_count in row_counts]
    )
    # With unlimited data, cov(x) β = cov(x, y).
    moments = np.cov(np.column_stack([all_x, all_y]).T)
    limit = np.linalg.solve(moments[:2, :2], moments[:2, 2])
    terms = [lambda x: x[:, 0], lambda x: x[:, 1], lambda x: x[:, 0] * x[:, 1]]
    loose_tau, tight_tau = 10, 0.05
    loose, tight = (
        compute_posterior_mean(Features(terms, [loose_tau, loose_tau, tau]))[2]
        for tau in (loose_tau, tight_tau)
    )

    def draw_ridge_path(ax: Axes) -> None:
        for j, color in enumerate((BLUE, ORANGE)):
            ax.semilogx(taus, path[:, j], color=color, label=f"β{'₁₂'[j]}")
        ax.plot(taus[::2].repeat(2), ridge[::2].ravel(), "o", color=TEXT_COLOR, ms=3, label="ridge")
        set_axis_labels(ax, "prior sd τ", "posterior mean")
        add_legend(ax)

    def draw_convergence(ax: Axes) -> None:
        for j, color in enumerate((BLUE, ORANGE)):
            ax.semilogx(row_counts, means_by_row_count[:, j], color=color, label=f"β{'₁₂'[j]}")
        ax.hlines(limit, n, row_counts[-1], TEXT_COLOR, "--", lw=1, label="covariance equations")
        set_axis_labels(ax, "rows", "posterior mean")
        add_legend(ax)

    paragraphs = [
        f"Here y has the slopes {_format_pair(SLOPES)} on two correlated predictors. From {n} "
        f"rows, the posterior means go from {_format_pair(path[0])} at τ = {taus[0]:g} to "
        f"{_format_pair(path[-1])} at τ = {taus[-1]:g}. That is the path of ridge regression with "
        f"λ = (σ/τ)²: the two differ by at most {np.abs(path - ridge).max():.0e}.",
        f"More data outweigh a prior. At τ = {tau0:g}, {n} rows give "
        f"{_format_pair(means_by_row_count[0])} and {row_counts[-1]:,} rows give "
        f"{_format_pair(means_by_row_count[-1])}, where solving cov(x) β = cov(x, y) gives "
        f"{_format_pair(limit)}.",
        "Each coefficient may have its own prior. An interaction x₁x₂, which the truth lacks, "
        f"comes out at {format_rounded(loose)} under τ = {loose_tau}, and at "
        f"{format_rounded(tight)} under τ = {tight_tau}.",
    ]
    panels = [
        Panel("The ridge path", "A small τ pulls both slopes to zero.", draw_ridge_path),
        Panel(
            "The influence of the prior",
            f"The same prior, τ = {tau0:g}, with more and more rows.",
            draw_convergence,
        ),
    ]
    results = {"path": path, "ridge": ridge, "growing": means_by_row_count, "limit": limit}
    return Example(
        "Priors as ridge penalties", paragraphs, panels, results | {"interaction": (loose, tight)}
    )


def _format_pair(values: Array) -> str:
    return " and ".join(format_rounded(value, 0.1) for value in values)
