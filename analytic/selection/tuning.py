"""Empirical Bayes: the prior scales that maximize the evidence."""

from collections.abc import Iterable

from ..bases.base import Basis
from ..errors import InputError
from ..inputs.types import ColumnLike, PredictorsLike
from ..log_response import to_log_response
from ..regression import Regression, require_regression
from .evidence_optimizer import EvidenceOptimizer
from .marginal_likelihood import MarginalLikelihood

# The range of τ|column|/σ. Below it the column has no effect, and above it the prior is
# effectively flat. The solver and the twin both handle every value in between.
_SIGNAL_RATIO_BOUNDS = 1e-4, 1e9
_MAX_SEARCH_ERROR = 1e3  # as a multiple of the solver's tolerance: three digits suffice


def tune(
    model: Regression,
    x: PredictorsLike,
    y: ColumnLike | None = None,
    weights: ColumnLike | None = None,
    *,
    decay: bool = False,
    cutoff: bool = False,
    keep: Iterable[Basis] = (),
) -> Regression:
    """Set the `tau0` of each basis to the value that maximizes the evidence.

    A `tau0` per column keeps its proportions and its flat columns. A basis without a `tau0` field
    is unchanged. A later fit is conditional on the chosen scales, and ignores their uncertainty.

    Parameters
    ----------
    model : Regression
    x, y, weights
        As for `Regression.fit`.
    decay, cutoff : bool, default False
        Whether to tune that parameter of each Fourier basis too.
    keep : iterable of Basis, default ()
        Bases to leave unchanged.

    Returns
    -------
    Regression

    Raises
    ------
    InputError
        If the model is not conjugate or has no posterior, or the optimizer does not converge.
    """
    rows = require_regression(model).check_data(x, y, weights)
    if not model.is_conjugate:
        raise InputError(
            "tune needs a model without Groups or scale priors: fit integrates their scales out, "
            "and the posterior's fix_scales() gives point estimates"
        )
    rows = to_log_response(rows) if model.log_y else rows
    optimizer = EvidenceOptimizer(
        MarginalLikelihood(model, rows, _MAX_SEARCH_ERROR),
        model,
        ["decay"] * decay + ["cutoff"] * cutoff,
        _SIGNAL_RATIO_BOUNDS,
        tuple(keep),
    )
    tuned = optimizer.maximize_evidence()
    tuned.fit(x, y, weights)  # raises, with the cause, if there is no posterior at any scale
    return tuned
