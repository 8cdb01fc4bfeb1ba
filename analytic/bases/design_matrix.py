"""The design matrix and the prior of a linear model, for one schema of x."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..inputs.arrays import Array
from ..inputs.schema import PredictorSchema
from ..noise import UnknownSigma
from ..numerics.double_double import DoubleDouble
from ..numerics.feature_map import HarmonicBlock
from ..numerics.gaussian_prior import GaussianPrior
from ..scale_priors import ScalePrior
from .base import Basis, validate_coefficient_count
from .group_term import GroupTerm, bind_groups
from .groups import Groups
from .naming import qualify_names
from .term import Term, bind_terms

_BLOCK_SIZE = 2048  # rows


class Design:
    """The matrix A = φ(x), intercept first, and the prior N(prior_mean, sd prior_sd) on β.

    It is a `FeatureMap`, and is all that the solver and the textbook twin have in common. A holds
    the dense `terms` only: the `group_terms` are sparse. For each of the `scale_terms`, whose
    `tau0` has a prior, `prior_sd` is taken at tau0 = 1.

    Parameters
    ----------
    basis : Basis
    predictors : PredictorSchema
    sigma, intercept, intercept_tau, intercept_mean
        As for `Regression`.
    intercept_name : str, default "intercept"

    Raises
    ------
    InputError
        If a basis does not accept the predictors, or there are no or too many coefficients.
    """

    def __init__(
        self,
        basis: Basis,
        predictors: PredictorSchema,
        *,
        sigma: float | UnknownSigma | ScalePrior,
        intercept: bool = True,
        intercept_tau: float = math.inf,
        intercept_mean: float = 0.0,
        intercept_name: str = "intercept",
    ) -> None:
        self.predictors, self.sigma = predictors, sigma
        self.intercept, self._intercept_name = intercept, intercept_name
        dense = [part for part in basis.terms if not isinstance(part, Groups)]
        groups = [part for part in basis.terms if isinstance(part, Groups)]
        self.terms: list[Term] = bind_terms(dense, predictors, start=int(intercept))
        self.scale_terms = [term for term in self.terms if term.scale_name]
        self.group_terms: list[GroupTerm] = bind_groups(groups, predictors)
        self.size = validate_coefficient_count(intercept + sum(term.size for term in self.terms))
        if not (self.size or groups):
            raise InputError("the model must have a coefficient: add a basis or the intercept")
        self.prior_sd = np.full(self.size, intercept_tau)
        self.prior_mean = np.full(self.size, intercept_mean)
        self.rounding_counts = np.zeros(self.size)
        for term in self.terms:
            self.prior_sd[term.span] = term.basis.prior_sds(term.size)
            self.prior_mean[term.span] = term.basis.prior_means(term.size)
            self.rounding_counts[term.span] = term.basis.count_rounding_operations(term.size)
        self.flat = self.prior_sd == math.inf
        self.prior_mean[self.flat] = 0

    @cached_property
    def names(self) -> tuple[str, ...]:
        """A unique name per column."""
        first = [self._intercept_name] * self.intercept
        labels = [term.label for term in self.terms]
        reserved = ["sigma", *(term.scale_name for term in self.scale_terms)]
        return (
            *first,
            *qualify_names([term.names for term in self.terms], labels, [*first, *reserved]),
        )

    @cached_property
    def effect_spans(self) -> dict[str, slice]:
        """Each group effect's range in the vector [β; u], by variable name."""
        spans, start = {}, self.size
        for term in self.group_terms:
            for variable in term.effect_variables:
                spans[variable.name] = slice(start, start := start + variable.size)
        return spans

    @property
    def group_size(self) -> int:
        """The length of u: the number of levels times effects, summed over the group terms."""
        return sum(len(term.levels) * len(term.effect_names) for term in self.group_terms)

    @property
    def absorbs_offset(self) -> bool:
        """Whether a flat intercept absorbs any constant that is subtracted from y."""
        return self.intercept and bool(self.flat[0])

    @cached_property
    def prior(self) -> GaussianPrior:
        """The prior, as the conjugate solver takes it. A σ with a `ScalePrior` is at its median."""
        sigma = self.sigma
        if isinstance(sigma, UnknownSigma):
            unit, noise = 1.0, (None, sigma.dof, sigma.sum_of_squares)
        else:
            unit = sigma.median if isinstance(sigma, ScalePrior) else sigma
            noise = unit, 0.0, 0.0
        penalty = (unit / self.prior_sd) ** 2
        return GaussianPrior(self.prior_mean, penalty, self.flat, self.absorbs_offset, *noise)

    @property
    def penalty(self) -> Array:
        """(σ/τ_j)², the diagonal that the prior adds to AᵀWA."""
        return self.prior.penalty

    @cached_property
    def harmonic_blocks(self) -> list[HarmonicBlock]:
        """The terms that declare a harmonic series."""
        return [block for term in self.terms if (block := term.harmonic_block)]

    def evaluate_blocks(self, x: Array, without: slice | None = None) -> list[Array]:
        """Evaluate A as one matrix per term, after the intercept's, omitting the span `without`."""
        blocks = [np.ones((len(x), int(self.intercept)))]
        for term in self.terms:
            if term.span != without:
                block = np.asarray(term.basis.columns(term.select_predictors(x)), dtype=np.float64)
                if block.shape != (expected := (len(x), term.size)):
                    raise InputError(f"{term.label} must have shape {expected}, got {block.shape}")
                blocks.append(block)
        return blocks

    def columns(self, x: Array, first_row: int = 0) -> Array:
        """Evaluate A, of shape (N, size).

        Raises
        ------
        InputError
            If an entry is not finite. The message counts rows from `first_row`.
        """
        with np.errstate(over="ignore", invalid="ignore"):
            matrix = np.hstack(self.evaluate_blocks(np.asarray(x, dtype=np.float64)))
        if not np.isfinite(matrix).all():
            row, j = np.argwhere(~np.isfinite(matrix))[0]
            raise InputError(
                f"feature {self.names[j]} must be finite, but row {first_row + row} is not: "
                f"it is {matrix[row, j]} at x = {x[row]}"
            )
        return matrix

    def iter_row_blocks(self, x: np.ndarray) -> Iterator[Array]:
        """Yield the rows of A in blocks. There is always at least one."""
        starts = range(0, len(x) or 1, _BLOCK_SIZE)
        return (self.columns(x[start : start + _BLOCK_SIZE], start) for start in starts)

    def multiply_matrix(self, x: np.ndarray, matrix: Array) -> Array:
        """Compute A @ matrix without storing A."""
        return np.concatenate([block @ matrix for block in self.iter_row_blocks(x)])

    def evaluate_double_double(self, x: Array) -> DoubleDouble:
        """Evaluate A to about 32 digits."""
        ones = DoubleDouble(np.ones((len(x), int(self.intercept))))
        blocks = [
            term.basis.evaluate_double_double(term.select_predictors(x)) for term in self.terms
        ]
        return DoubleDouble.hstack([ones, *blocks])

    def find_column_indices(self, other: Design) -> NDArray[np.intp] | None:
        """Locate these columns among those of `other`, or return None if one is missing."""
        if self.absorbs_offset != other.absorbs_offset or self.intercept > other.intercept:
            return None
        indices = [0] * self.intercept
        for term in self.terms:
            if term.size:
                matches = (t for t in other.terms if term.is_column_prefix_of(t))
                if (match := next(matches, None)) is None:
                    return None
                indices += range(match.span.start, match.span.start + term.size)
        return np.array(indices)

    def format_names(self, mask: NDArray[np.bool_]) -> str:
        """List the first few names of the columns in `mask`, for a message."""
        names = [self.names[j] for j in np.flatnonzero(mask)]
        remainder = f" and {len(names) - 8} more" if len(names) > 8 else ""
        return ", ".join(names[:8]) + remainder
