"""The evidence as a function of the prior, from one pass over the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from ..bases.base import Basis, Sum
from ..bases.design_matrix import Design
from ..inputs.observations import Rows
from ..numerics.dual_solution import solve_dual
from ..numerics.gram_accumulation import AccumulationMethod, compute_statistics, estimate_y_offset
from ..numerics.normal_equations import solve_double_double, solve_float64
from ..numerics.retained_rows import RetainedRows
from ..numerics.solver import AnySolution, is_dual_faster, is_wide, validate_row_count
from ..numerics.sufficient_statistics import SufficientStatistics
from ..regression import Regression
from ..row_source import InMemorySource


class MarginalLikelihood:
    """Solves designs that have the columns of `largest`, or a subset of them, under any prior.

    Parameters
    ----------
    largest : Regression
    rows : Rows
    max_error : float
        The error that a solution may have, as a multiple of the solver's tolerance.
    """

    def __init__(self, largest: Regression, rows: Rows, max_error: float) -> None:
        self.design, self.max_error = largest.design(rows.predictors), max_error
        offset = estimate_y_offset(rows) if self.design.absorbs_offset else 0.0
        self._rows = None
        if is_wide(InMemorySource(rows).count_rows(), self.design.size):
            self._rows = RetainedRows.create(self.design, rows, offset)
        self._get_all = cache(lambda method: compute_statistics(self.design, rows, offset, method))
        self._get_subset = lru_cache(2)(
            lambda method, indices: self._get_all(method).select_columns(np.array(indices))
        )

    def get_statistics(self, design: Design) -> SufficientStatistics | RetainedRows:
        """Return the statistics of the columns of `design`."""
        if self._rows and is_wide(self._rows.n, design.size):
            return replace(self._rows, features=design)
        return self._get_sums(design, AccumulationMethod.GRAM)

    def _get_sums(self, design: Design, method: AccumulationMethod) -> SufficientStatistics:
        indices = design.find_column_indices(self.design)
        # A user-defined basis is not recognized under another prior, and is never truncated.
        if indices is None or np.array_equal(indices, range(self.design.size)):
            return self._get_all(method)
        return self._get_subset(method, tuple(indices.tolist()))

    def solve(self, design: Design) -> AnySolution | None:
        """Return the solution for `design`, or None if its error would exceed `max_error`."""
        statistics = self.get_statistics(design)
        validate_row_count(design.prior, statistics.n, design.format_names)
        solutions = self._iter_solutions(design, statistics)
        return next((s for s in solutions if s and s.strict_error <= self.max_error), None)

    def _iter_solutions(
        self, design: Design, statistics: SufficientStatistics | RetainedRows
    ) -> Iterator[AnySolution | None]:
        """Yield solutions from the fastest to the most precise."""
        if not (isinstance(statistics, RetainedRows) and is_dual_faster(statistics.n, design.size)):
            yield solve_float64(design.prior, self._get_sums(design, AccumulationMethod.GRAM))
        if isinstance(statistics, RetainedRows):
            yield solve_dual(design.prior, statistics, is_precise=False)
            yield solve_dual(design.prior, statistics, is_precise=True)
        else:
            yield solve_double_double(design.prior, self._get_sums(design, AccumulationMethod.QR))


def replace_terms(model: Regression, terms: Sequence[Basis]) -> Regression:
    """Return `model` with the sum of `terms` as its basis."""
    return replace(model, basis=terms[0] if len(terms) == 1 else Sum(tuple(terms)))
