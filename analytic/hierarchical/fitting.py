"""From rows to the mixture over the hyperparameters."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ..bases.design_matrix import Design
from ..errors import InputError
from ..formatting import quote_value
from ..integration import GaussianMixture, integrate
from ..noise import UnknownSigma
from ..numerics.gram_accumulation import AccumulationMethod
from ..row_source import RowSource
from ..scale_priors import HalfCauchy, HalfNormal
from .dense_mixture import DenseMixture
from .diagonalization import diagonalize_largest_term
from .interpolated_model import integrate_large_factors
from .parameterization import Parameterization
from .preconditioning import build_preconditioner
from .statistics import GroupStatistics, HierarchicalStatistics, compute_hierarchical_statistics

type HierarchicalStatisticsGetter = Callable[[AccumulationMethod], HierarchicalStatistics]


class HierarchicalFit(NamedTuple):
    """The result of `integrate_statistics`."""

    parameterization: Parameterization
    statistics: HierarchicalStatistics
    mixture: GaussianMixture
    tolerance: float


def fit_hierarchical(
    design: Design, source: RowSource, tolerance: float, previous: HierarchicalFit | None = None
) -> HierarchicalFit:
    """Fit `design` to the rows of `source`, together with those of `previous`."""
    if previous and previous.statistics.dense.n:
        earlier = previous.statistics.extend_levels(previous.parameterization.design, design)
        offset = earlier.dense.offset
    else:
        earlier, offset = None, source.estimate_y_offset() if design.absorbs_offset else 0.0

    @cache
    def get_statistics(method: AccumulationMethod) -> HierarchicalStatistics:
        reduce_rows = partial(compute_hierarchical_statistics, design, offset=offset, method=method)
        new = source.sum_partitions(reduce_rows)
        return earlier + new if earlier else new

    return integrate_statistics(design, get_statistics, tolerance, is_update=bool(earlier))


def integrate_statistics(
    design: Design,
    get_statistics: HierarchicalStatisticsGetter,
    tolerance: float,
    *,
    is_update: bool = False,
) -> HierarchicalFit:
    """Integrate out the hyperparameters.

    `get_statistics` should cache its results. It is asked for a method other than `GRAM` only if
    the dense columns are ill-conditioned.

    Raises
    ------
    InputError
        If a factor has one level, the posterior is improper, or `tolerance` cannot be reached.
    """
    statistics = get_statistics(AccumulationMethod.GRAM)
    if dense := DenseMixture.create(design, statistics, tolerance):
        return HierarchicalFit(dense.parameterization, statistics, dense, tolerance)
    groups = statistics.groups
    _validate_level_counts(design, groups)
    conditioner = build_preconditioner(design, lambda by: get_statistics(by).dense, is_update)
    if conditioner.is_exact_fit and _allows_zero(design.sigma):
        raise InputError(
            "no posterior: the model fits the data exactly, so the density of σ is unbounded at 0. "
            "Give sigma as a number, or a LogNormal prior"
        )
    parameterization = Parameterization(
        design, diagonalize_largest_term(design, conditioner), groups
    )
    mixture = integrate_large_factors(parameterization, tolerance)
    try:
        mixture = mixture or integrate(parameterization.model, tolerance)
    except InputError as error:
        raise InputError(f"{error}{_describe_distant_slopes(design, groups)}") from None
    statistics = HierarchicalStatistics(conditioner.statistics, groups)
    return HierarchicalFit(parameterization, statistics, mixture, tolerance)


def _allows_zero(sigma: object) -> bool:
    """Test whether the prior density of σ stays positive as σ tends to 0."""
    return (
        not sigma.scale
        if isinstance(sigma, UnknownSigma)
        else isinstance(sigma, HalfNormal | HalfCauchy)
    )


def _describe_distant_slopes(design: Design, groups: GroupStatistics) -> str:
    """Name a varying slope whose predictor is far from 0, which puts the sds on a thin ridge."""
    for term in design.group_terms:
        spans = (design.effect_spans[variable.name] for variable in term.effect_variables)
        first, *slopes = (slice(s.start - design.size, s.stop - design.size) for s in spans)
        for name, span in zip(term.effect_names[1:], slopes, strict=True):
            pairs = (first, first), (first, span), (span, span)
            weight, total, squares = (groups.gram[pair].trace() for pair in pairs)
            if term.basis.intercept and total**2 > 0.99 * weight * squares:
                return (
                    f". The slope on {name} varies by {term.factor}, and the mean of {name}, "
                    f"{total / weight:.4g}, is over 10 sds from 0: subtract it, as center({name}) "
                    "does in a formula"
                )
    return ""


def _validate_level_counts(design: Design, groups: GroupStatistics) -> None:
    for term in design.group_terms:
        start = design.effect_spans[term.effect_variables[0].name].start - design.size
        observed = np.flatnonzero(groups.row_counts[start : start + len(term.levels)])
        if len(observed) == 1:
            raise InputError(
                f"{term.effect_variables[0].name} needs at least 2 groups, but every row has "
                f"{term.factor} = {quote_value(term.levels[observed[0]])}: remove the term"
            )
