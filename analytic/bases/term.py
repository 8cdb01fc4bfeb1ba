"""A basis, bound to the columns of x that it reads and to its range in the design matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..inputs.arrays import Array
from ..inputs.schema import PredictorSchema
from ..numerics.feature_map import HarmonicBlock
from ..scale_priors import ScalePrior
from .base import Basis
from .naming import build_scale_names, deduplicate_names


@dataclass(frozen=True)
class Term:
    """One basis in a design.

    Attributes
    ----------
    basis : Basis
    label : str
        Unique within the design.
    span : slice
        Its columns in the design matrix.
    names : sequence of str
        One per column, before any collision with another term is resolved.
    predictor_names : tuple of str
        The columns of x that it reads.
    predictor_indices : list of int, or None
        Their indices in the encoded x, or None for x unchanged.
    scale_name : str
        The variable name of `tau0` if that has a prior, and otherwise "".
    """

    basis: Basis
    label: str
    span: slice
    names: Sequence[str]
    predictor_names: tuple[str, ...]
    predictor_indices: list[int] | None
    scale_name: str

    @property
    def size(self) -> int:
        """The number of columns."""
        return self.span.stop - self.span.start

    def select_predictors(self, x: Array) -> Array:
        """Select the columns of the encoded `x` that the basis reads."""
        if self.predictor_indices is None:
            return x
        return (x if x.ndim == 2 else x[:, None])[:, self.predictor_indices]

    def compute_extra_variance(self, x: Array) -> Array | None:
        """Compute the basis's extra variance at its `tau0`, or at 1 if that has a prior."""
        if type(self.basis).compute_extra_variance is Basis.compute_extra_variance:
            return None
        extra = self.basis.compute_extra_variance(self.select_predictors(np.asarray(x, np.float64)))
        tau0 = self.basis.tau0
        return extra if extra is None or isinstance(tau0, ScalePrior) else extra * np.square(tau0)

    def is_column_prefix_of(self, other: Term) -> bool:
        """Test whether these columns are the first of `other`, for the same schema of x."""
        has_same_input = self.predictor_indices == other.predictor_indices
        return has_same_input and self.basis.is_column_prefix_of(other.basis)

    @property
    def harmonic_block(self) -> HarmonicBlock | None:
        """The declared harmonic series, as a function of the whole encoded x."""
        if (series := self.basis.harmonic_series) is None:
            return None
        return HarmonicBlock(series.order, self.span, self._compute_phase)

    def _compute_phase(self, x: Array) -> Array:
        series = self.basis.harmonic_series
        assert series is not None
        return series.compute_phase(self.select_predictors(x))


def label_terms(bases: Sequence[Basis]) -> list[tuple[Basis, str, str]]:
    """Pair each basis with its `Term.label` and its `Term.scale_name`."""
    labels = deduplicate_names([basis.label for basis in bases], reserved={"intercept"})
    pairs = list(zip(bases, labels, strict=True))
    unknown = [label for basis, label in pairs if isinstance(basis.tau0, ScalePrior)]
    names = dict(zip(unknown, build_scale_names(unknown), strict=True))
    return [(basis, label, names.get(label, "")) for basis, label in pairs]


def bind_terms(bases: Sequence[Basis], predictors: PredictorSchema, start: int) -> list[Term]:
    """Bind each basis to `predictors`, with consecutive spans from column `start`.

    Raises
    ------
    InputError
        If a selected column is missing, or a basis does not accept its columns.
    """
    terms = []
    for basis, label, scale_name in label_terms(bases):
        indices = _find_predictor_indices(basis, predictors)
        if indices is None:
            predictor_names, types = predictors.names, predictors.types
        else:
            predictor_names = tuple(predictors.names[j] for j in indices)
            types = tuple(predictors.types[j] for j in indices)
        basis.validate_predictors(types)
        names = basis.names(predictor_names)
        span = slice(start, start := start + len(names))
        terms.append(Term(basis, label, span, names, predictor_names, indices, scale_name))
    return terms


def _find_predictor_indices(basis: Basis, predictors: PredictorSchema) -> list[int] | None:
    selection = basis.selection
    if selection.numeric is not None:
        numeric = list(map(predictors.get_index, selection.numeric))
    elif predictors.selection.categories:
        numeric = list(range(predictors.numeric_count))
    else:
        return None
    return numeric + list(map(predictors.get_index, selection.categories))
