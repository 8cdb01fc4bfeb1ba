"""The result of `check`, and its table of exact against sampled moments."""

# Annotations stay text, because they name modules that are imported lazily.
from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ...analytic import InputError, Posterior
from ...analytic.formatting import TextTable, format_number
from ...analytic.inputs.arrays import Array
from ..check_result import CheckResult
from .families import POWER
from .hypothesis_tests import DrawTestResults
from .mcse import MIN_CHAIN_LENGTH, SamplingDesign
from .moment_tests import Moments
from .reference import Reference, find_indices

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = (
    *("exact_mean", "mean", "mean_mcse", "mean_z"),
    *("exact_sd", "sd", "sd_mcse", "sd_z"),
    *("ess", "r_hat"),
)
_FORMATS = {"mean_z": "z.1f", "sd_z": "z.1f", "ess": ".0f", "r_hat": ".3f"}
_FORMATS |= {"mean_mcse": ".2g", "sd_mcse": ".2g"}
_MAX_PRINTED_ROW_COUNT = 8
_MAX_ESTIMATES_PARAMETER_COUNT = 200  # above it, a few marginals are quicker than all estimates


@dataclass(frozen=True, repr=False, eq=False)
class Verdict(CheckResult):
    """Whether draws match an exact posterior. It is true only for a pass.

    Attributes
    ----------
    status : {"pass", "fail", "inconclusive"}
    reasons : tuple of str
        Why it is not a pass.
    notes : tuple of str
        Findings that do not decide the status.
    alpha, tolerance : float
        The arguments of `check`.
    divergences : int or None
        The count that the sampler reported, if it did.
    points : ndarray of shape (chain, draw, parameter)
        The draws as checked, in the order of `exact.parameters`.
    weights : ndarray of shape (chain, draw), or None
        The importance weights of `points`, which sum to 1.
    exact : Posterior
        The reference. For SciPy distributions, it has `parameters` and `marginal(name)`.
    """

    notes: tuple[str, ...]
    alpha: float
    tolerance: float
    divergences: int | None
    points: Array
    weights: Array | None
    exact: Reference
    _results: DrawTestResults | None = None  # None if the draws could not be tested at all

    @property
    def chains(self) -> int:
        """The number of chains."""
        return self.points.shape[0]

    @property
    def draws(self) -> int:
        """The number of draws per chain."""
        return self.points.shape[1]

    @property
    def detectable_mean(self) -> float:
        """The smallest error in any one mean that fails 95% of runs, in posterior sds."""
        return self._results.detectable_mean if self._results else math.inf

    @property
    def detectable_sd(self) -> float:
        """The smallest error in any one sd that fails 95% of runs, as a fraction of it."""
        return self._results.detectable_sd if self._results else math.inf

    @property
    def max_mean_error(self) -> float:
        """An upper 1 − `alpha` confidence bound on the error of every mean, in posterior sds."""
        return self._results.compute_error_bounds(self.alpha)[0] if self._results else math.inf

    @property
    def max_sd_error(self) -> float:
        """An upper 1 − `alpha` confidence bound on the error of every sd, as a fraction of it."""
        return self._results.compute_error_bounds(self.alpha)[1] if self._results else math.inf

    @property
    def worst_first(self) -> tuple[str, ...]:
        """The parameters, by the larger of their two |z|."""
        largest = np.maximum(abs(self._get_z("mean")), abs(self._get_z("sd")))
        return tuple(self.exact.parameters[index] for index in np.argsort(-largest, kind="stable"))

    @cached_property
    def table(self) -> pd.DataFrame:
        """The result of `tabulate` for all parameters."""
        return self.tabulate(self.exact.parameters)

    def tabulate(self, names: Iterable[str]) -> pd.DataFrame:
        """Compare the exact and sampled moments of some parameters.

        Parameters
        ----------
        names : iterable of str
            Members of `exact.parameters`.

        Returns
        -------
        pandas.DataFrame
            One row per name. `ess` (bulk) and `r_hat` are ArviZ's, except that for weighted or
            repeated draws `ess` is that of the mean. The z columns are those of the tests, which
            use Normal scores and so stay valid where a moment does not exist. For a Normal
            posterior and no tolerance, they are (sampled − exact)/mcse.

        Raises
        ------
        InputError
            If a name is not a parameter.
        """
        import pandas as pd

        names = tuple(names)
        if unknown := set(names).difference(self.exact.parameters):
            raise InputError(f"names must be in exact.parameters, got {min(map(str, unknown))!r}")
        return pd.DataFrame(self._compute_columns(names), index=pd.Index(names, name="parameter"))

    @property
    def summary(self) -> str:
        """The outcome in one or two sentences."""
        draws = (
            f"{self.chains:,} × {self.draws:,} {'' if self.weights is None else 'weighted '}draws"
        )
        if self.status == "inconclusive":
            return f"these {draws} cannot show whether the sampler is right."
        reference = (
            "the exact posterior" if isinstance(self.exact, Posterior) else "the given marginals"
        )
        settings = f"alpha = {self.alpha:g}"
        if self.tolerance:
            settings += f", tolerance = {self.tolerance:g}"
        if self.status == "fail":
            return f"{draws} disagree with {reference} ({settings})."
        if self.tolerance:
            return (
                f"{draws} match {reference} ({settings}). They leave possible an error of at "
                f"most {self.max_mean_error:.2g} sd in any mean, and of {self.max_sd_error:.1%} "
                "in any sd."
            )
        return (
            f"{draws} match {reference} ({settings}). An error of {self.detectable_mean:.2g} sd in "
            f"any mean, or of {self.detectable_sd:.1%} in any sd, would have been caught "
            f"{POWER:.0%} of the time."
        )

    def _list_messages(self) -> tuple[str, ...]:
        return self.reasons + self.notes

    def _build_table(self) -> TextTable:
        names, caption = self.exact.parameters, ""
        if len(names) > _MAX_PRINTED_ROW_COUNT:
            caption = f"The worst {_MAX_PRINTED_ROW_COUNT} of {len(names):,} parameters"
            names = self.worst_first[:_MAX_PRINTED_ROW_COUNT]
        columns = self._compute_columns(names)
        rows = [
            [name, *(_format_cell(key, columns[key][row], columns["sd"][row]) for key in COLUMNS)]
            for row, name in enumerate(names)
        ]
        return TextTable(caption, ["", *COLUMNS], rows)

    def _get_z(self, kind: str) -> Array:
        if self._results is None:
            return np.full(len(self.exact.parameters), math.nan)
        return self._results.families[kind].z

    def _compute_columns(self, names: tuple[str, ...]) -> dict[str, Array]:
        indices = find_indices(self.exact, names)
        columns = {key: np.full(len(names), math.nan) for key in COLUMNS}
        columns["exact_mean"], columns["exact_sd"] = _compute_exact_moments(self.exact, indices)
        columns["mean_z"], columns["sd_z"] = (
            self._get_z("mean")[indices],
            self._get_z("sd")[indices],
        )
        points = self.points.take(indices, axis=2)
        with np.errstate(all="ignore"):
            # Differences from one draw keep their digits, however far from 0 the draws lie.
            shifted = points - points[0, 0]
            mean = np.average(shifted, (0, 1), self.weights)
            columns["mean"] = points[0, 0] + mean
            columns["sd"] = sd = np.sqrt(np.average((shifted - mean) ** 2, (0, 1), self.weights))
            if self._results and self.draws >= MIN_CHAIN_LENGTH:
                standardized = (shifted - mean) / np.where(sd > 0, sd, 1)
                moments = Moments.from_scores(standardized, self._results.design)
                columns["mean_mcse"] = sd * moments.first.mcse
                columns["sd_mcse"] = sd * moments.second.mcse / 2
                columns |= _compute_diagnostics(standardized, moments, self._results.design)
        return columns


def _compute_exact_moments(exact: Reference, indices: np.ndarray) -> Array:
    """Return the means and the sds of the parameters at `indices`, with shape (2, parameter)."""
    is_few_of_many = max(len(indices) * 20, _MAX_ESTIMATES_PARAMETER_COUNT) < len(exact.parameters)
    if isinstance(exact, Posterior) and not is_few_of_many:
        return np.array([(row.mean, row.sd) for row in exact.estimates()])[indices].T
    marginals = [exact.marginal(exact.parameters[index]) for index in indices]
    return np.array([[item.mean() for item in marginals], [item.std() for item in marginals]])


def _compute_diagnostics(
    points: Array, moments: Moments, design: SamplingDesign
) -> dict[str, Array]:
    if design.weights is not None:
        return {"ess": moments.first.ess}
    from arviz_stats.base.array import array_stats

    statistics: Any = array_stats
    by_parameter = np.moveaxis(points, 2, 0)
    ess = statistics.ess(by_parameter) if design.clusters is None else moments.first.ess
    return {"ess": ess, "r_hat": statistics.rhat(by_parameter)}


def _format_cell(column: str, value: float, sd: float) -> str:
    if math.isnan(value):
        return "-"
    if column.endswith("_z") and abs(value) >= 1e6:
        return f"{value:.2g}"
    return format(value, _FORMATS[column]) if column in _FORMATS else format_number(value, sd)
