"""Comparison of regressions by their evidence."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..bases.design_matrix import Design
from ..errors import InputError
from ..formatting import TableReprMixin, TextTable, format_number
from ..inputs.arrays import Array
from ..inputs.observations import Rows
from ..inputs.types import ColumnLike, PredictorsLike
from ..noise import UnknownSigma
from ..regression import Regression
from .cross_validation import get_response, require_models


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(TableReprMixin):
    """The evidence of several models.

    Attributes
    ----------
    models : tuple of Regression
    log_evidence : ndarray of shape (models,)
    """

    models: tuple[Regression, ...]
    log_evidence: Array

    @property
    def probability(self) -> Array:
        """Each model's posterior probability, for equal prior probabilities."""
        odds = np.exp(self.log_evidence - self.log_evidence.max())
        return odds / odds.sum()

    @property
    def best(self) -> Regression:
        """The model with the largest evidence."""
        return self.models[int(np.argmax(self.log_evidence))]

    def as_table(self) -> TextTable:
        """Tabulate each model's evidence and probability."""
        columns = zip(self.models, self.log_evidence, self.probability, strict=True)
        rows = [
            [repr(model.basis), format_number(evidence, 1), format_number(probability)]
            for model, evidence, probability in columns
        ]
        header = ["model", "log evidence", "probability"]
        return TextTable(f"The best by evidence is {self.best!r}", header, rows)


def compare(
    models: Iterable[Regression],
    x: PredictorsLike,
    y: ColumnLike | None = None,
    weights: ColumnLike | None = None,
) -> Comparison:
    """Rank models by evidence.

    Parameters
    ----------
    models : iterable of Regression
    x, y, weights
        As for `Regression.fit`.

    Returns
    -------
    Comparison

    Raises
    ------
    InputError
        If a model has no posterior, or the models differ in their improper priors, whose
        arbitrary constants would then not cancel.
    """
    models = require_models(models)
    y = get_response(models, y)
    representatives = {model.basis.selection: model for model in models}
    rows_by_selection = {key: m.check_data(x, y, weights) for key, m in representatives.items()}
    rows = [rows_by_selection[model.basis.selection] for model in models]
    designs = [model.design(data.predictors) for model, data in zip(models, rows, strict=True)]
    reference = designs[0]
    for index, design in enumerate(designs):
        if not _have_equal_flat_columns(reference, rows[0], design, rows[index]):
            first, other = (d.format_names(d.flat) or "none" for d in (reference, design))
            raise InputError(
                f"evidence compares only models with the same flat columns, but model 0 has "
                f"{first} and model {index} has {other}: give them a tau0, or use cross_validate"
            )
        if _get_improper_sigma_prior(design) != _get_improper_sigma_prior(reference):
            raise InputError(
                "evidence compares only models with the same improper prior on σ, but model 0 has "
                f"sigma={reference.sigma!r} and model {index} has sigma={design.sigma!r}"
            )
    return Comparison(models, np.array([m.fit(x, y, weights).log_evidence for m in models]))


def _have_equal_flat_columns(first: Design, first_rows: Rows, other: Design, rows: Rows) -> bool:
    if first.flat.sum() != other.flat.sum():
        return False
    if _list_flat_terms(first) == _list_flat_terms(other):
        return True
    return _hash_flat_columns(first, first_rows) == _hash_flat_columns(other, rows)


def _list_flat_terms(design: Design) -> list[object]:
    """Identify the flat columns without evaluating them, by the identity of their bases."""
    terms = (term for term in design.terms if design.flat[term.span].any())
    return [design.absorbs_offset, *((id(term.basis), term.predictor_names) for term in terms)]


def _hash_flat_columns(design: Design, rows: Rows) -> list[bytes]:
    """Hash each flat column over all rows: sparse columns can agree on any subsample."""
    hashes = [hashlib.sha256() for _ in range(design.flat.sum())]
    for block in design.iter_row_blocks(np.asarray(rows.x)):
        for column_hash, column in zip(hashes, block.T[design.flat], strict=True):
            column_hash.update((column + 0.0).tobytes())  # −0.0 + 0.0 is 0.0
    return sorted(column_hash.digest() for column_hash in hashes)


def _get_improper_sigma_prior(design: Design) -> UnknownSigma | None:
    prior = design.sigma
    return prior if isinstance(prior, UnknownSigma) and not prior.scale else None
