"""Each group's posterior, its difference from the first, and its probability of being best."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..formatting import TableReprMixin, TextTable, format_number, quote_values
from ..inputs.arrays import Array
from ..inputs.categories import format_level
from ..posterior import Posterior, compute_tail_probabilities
from .marginals import MarginalArray
from .quadrature import integrate_probability_best, solve_difference_quantiles

MAX_GROUP_COUNT = 10_000


class GroupEstimate(NamedTuple):
    """One group's row count, posterior moments, interval and probability of being the largest."""

    name: str
    n: int
    mean: float
    sd: float
    lower: float
    upper: float
    probability_best: float


class GroupDifference(NamedTuple):
    """The posterior of one group's parameter minus that of the first group."""

    name: str
    mean: float
    sd: float
    lower: float
    upper: float
    probability_positive: float


@dataclass(frozen=True, repr=False)
class GroupComparison(TableReprMixin):
    """Independent posteriors of one parameter, compared by quadrature.

    Parameters
    ----------
    posteriors : mapping from str to Posterior
        From 2 to 10,000 groups, of which the first is the reference. The compared parameter is
        the first of each posterior.

    Raises
    ------
    InputError
        If the number of groups is out of range, or their parameters differ.

    Examples
    --------
    >>> from bayestwin.analytic import Coin
    >>> fits = {"A": Coin().fit(heads=0, trials=1), "B": Coin().fit(heads=1, trials=1)}
    >>> GroupComparison(fits).probability_best.round(6)
    array([0.166667, 0.833333])
    """

    posteriors: Mapping[str, Posterior]

    def __post_init__(self) -> None:
        posteriors = {format_level(name): exact for name, exact in self.posteriors.items()}
        validate_group_count(tuple(posteriors))
        if len(posteriors) < len(self.posteriors):
            raise InputError(
                f"the groups must have distinct names: {quote_values(self.posteriors)}"
            )
        if not all(isinstance(exact, Posterior) for exact in posteriors.values()):
            raise InputError("posteriors must map each group's name to what model.fit returns")
        if len(parameters := {exact.parameters[0] for exact in posteriors.values()}) > 1:
            raise InputError(
                f"the groups must estimate one parameter, got {quote_values(sorted(parameters))}"
            )
        vars(self).update(posteriors=posteriors)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the groups."""
        return tuple(self.posteriors)

    @property
    def parameter(self) -> str:
        """The name of the compared parameter: "q", "rate" or "mu"."""
        return self.posteriors[self.names[0]].parameters[0]

    @cached_property
    def _marginals(self) -> MarginalArray:
        name = self.parameter
        return MarginalArray.from_distributions(
            [p.marginal(name) for p in self.posteriors.values()]
        )

    @cached_property
    def probability_best(self) -> Array:
        """Each group's probability of having the largest parameter, of shape (G,)."""
        probabilities = integrate_probability_best(
            self._marginals[np.arange(len(self.names))[None]]
        )
        probabilities.flags.writeable = False
        return probabilities[0]

    def estimates(self, prob: float = 0.95) -> list[GroupEstimate]:
        """Return one row per group, with the equal-tailed interval that holds `prob`."""
        return [
            GroupEstimate(name, exact.n, *exact.estimates(prob)[0][1:], float(best))
            for (name, exact), best in zip(
                self.posteriors.items(), self.probability_best, strict=True
            )
        ]

    def differences(self, prob: float = 0.95) -> list[GroupDifference]:
        """Return one row per group after the first, with the interval that holds `prob`."""
        if prob not in self._differences_by_prob:
            self._differences_by_prob[prob] = self._compute_differences(prob)
        return list(self._differences_by_prob[prob])

    @cached_property
    def _differences_by_prob(self) -> dict[float, list[GroupDifference]]:
        return {}

    def _compute_differences(self, prob: float) -> list[GroupDifference]:
        reference, *estimates = (exact.estimates(prob)[0] for exact in self.posteriors.values())
        others = np.arange(1, len(self.names))
        first = np.zeros_like(others)
        lower, upper = (
            solve_difference_quantiles(self._marginals, others, first, tail).tolist()
            for tail in compute_tail_probabilities(prob)
        )
        pairs = self._marginals[np.column_stack([others, first])]
        positive = integrate_probability_best(pairs)[:, 0].tolist()
        return [
            GroupDifference(
                name, row.mean - reference.mean, math.hypot(row.sd, reference.sd), *rest
            )
            for name, row, *rest in zip(
                self.names[1:], estimates, lower, upper, positive, strict=True
            )
        ]

    def as_table(self, prob: float = 0.95) -> TextTable:
        """Return the groups, then the differences, as one table."""
        rows = [
            [row.name, f"{row.n:,}", *_format_estimate(row), f"{row.probability_best:.4f}", ""]
            for row in self.estimates(prob)
        ]
        rows += [
            [
                f"{row.name} − {self.names[0]}",
                "",
                *_format_estimate(row),
                "",
                f"{row.probability_positive:.4f}",
            ]
            for row in self.differences(prob)
        ]
        tails = [f"{100 * tail:g}%" for tail in compute_tail_probabilities(prob)]
        caption = f"Exact posteriors of {self.parameter} in {len(self.names):,} groups"
        return TextTable(
            caption, ["", "n", "mean", "sd", *tails, "P(best)", "P(> 0)"], rows
        ).truncate()


def validate_group_count(names: tuple[str, ...]) -> None:
    """Raise `InputError` unless there are from 2 to `MAX_GROUP_COUNT` groups."""
    if not 2 <= len(names) <= MAX_GROUP_COUNT:
        raise InputError(
            f"a comparison needs from 2 to {MAX_GROUP_COUNT:,} groups, got {len(names):,}: "
            f"[{quote_values(names, 3)}]"
        )


def _format_estimate(row: GroupEstimate | GroupDifference) -> list[str]:
    width = (row.upper - row.lower) / 4
    mean, lower, upper = (format_number(value, width) for value in (row.mean, row.lower, row.upper))
    return [mean, format_number(row.sd), lower, upper]
