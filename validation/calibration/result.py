"""The result of a simulation-based calibration, and its plot."""

# Annotations stay text, because they name modules that are imported lazily.
from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..check_result import CheckResult
from .rank_tests import compute_min_p_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BIN_COUNT = 16


@dataclass(frozen=True, repr=False, eq=False)
class Calibration(CheckResult):
    """The rank of the true parameters among a sampler's draws, in many simulated data sets.

    Attributes
    ----------
    status : {"pass", "fail", "inconclusive"}
    reasons : tuple of str
        Why the status is not a pass.
    ranks : ndarray of shape (replicates, quantities)
        Integers from 0 to `draws`.
    names : tuple of str
        The quantities: the parameters, the exact log density, and the first parameter mirrored
        for the data sets of low mean.
    draws : int
        The number of draws among which each true value is ranked.
    alpha : float
        The significance level of all the tests together.
    """

    ranks: np.ndarray
    names: tuple[str, ...]
    draws: int
    alpha: float

    @property
    def summary(self) -> str:
        """The outcome, in one sentence."""
        subject = (
            f"the ranks of the truth among {self.draws} draws, in {len(self.ranks):,} replicates,"
        )
        if self.status == "inconclusive":
            return f"{subject} cannot show whether the sampler is calibrated."
        uniform = "uniform" if self.status == "pass" else "not uniform"
        return f"{subject} are {uniform} (alpha = {self.alpha:g})."

    @property
    def worst_first(self) -> tuple[str, ...]:
        """`names`, in ascending order of their smallest p-value."""
        order = np.argsort(compute_min_p_values(self.ranks, self.draws), kind="stable")
        return tuple(self.names[index] for index in order)

    def plot(self, ax: Axes | None = None, max_count: int = 4) -> Axes:
        """Plot the rank histograms of the least uniform quantities.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default, the axes of a new figure.
        max_count : int, default 4
            The number of quantities to plot.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from scipy.stats import binom

        if ax is None:
            import matplotlib.pyplot as plt

            ax = plt.figure(layout="constrained").add_subplot()
        edges = np.unique(np.linspace(0, self.draws + 1, _BIN_COUNT + 1).round())
        probabilities = np.diff(edges) / (self.draws + 1)
        expected = len(self.ranks) * probabilities
        lower, upper = binom.interval(0.99, len(self.ranks), probabilities) / expected
        ax.stairs(
            upper, edges, baseline=lower, fill=True, color="0.88", label="99% of uniform bins"
        )
        for name in self.worst_first[:max_count]:
            counts, _ = np.histogram(self.ranks[:, self.names.index(name)], edges)
            label = name.replace("$", r"\$")  # Matplotlib would parse it as mathematics
            ax.stairs(counts / expected, edges, baseline=None, linewidth=1.5, label=label)
        ax.set(xlabel=f"rank of the truth among {self.draws} draws", ylabel="count / expected")
        ax.set(xlim=edges[[0, -1]], ylim=(0, None))
        ax.legend(fontsize="small", ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
        return ax
