"""A posterior's observations, and the subsample of them that figures and residual tests use."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...analytic import InputError, Posterior
from ...analytic.coin import Counts
from ...analytic.inputs.arrays import find_extreme_indices
from ...analytic.inputs.observations import Rows
from ...analytic.inputs.types import DataArgument
from ...analytic.protocols import SupportsRegression

MAX_SUBSAMPLE_SIZE = 10_000
_RUN_LENGTH = 4  # consecutive rows are kept together, so that autocorrelation stays measurable


def check_observations(
    exact: Posterior, data: Sequence[DataArgument], data_kwargs: Mapping[str, DataArgument]
) -> Rows:
    """Check the arguments of `fit`, and encode them as `exact` did.

    Returns
    -------
    Rows
        Every row. It is empty if the model's `check_data` returns no `Rows`.

    Raises
    ------
    InputError
        If `exact` is not a posterior, or the data are invalid.
    """
    if not isinstance(exact, Posterior):
        raise InputError(f"exact must be what model.fit returns, got {type(exact).__name__}")
    check = exact.conform_data if isinstance(exact, SupportsRegression) else exact.model.check_data
    rows = check(*data, **data_kwargs)
    if isinstance(rows, Counts):
        return _expand_counts(rows)
    return rows if isinstance(rows, Rows) else Rows(np.empty(0))


def select_subsample(rows: Rows) -> np.ndarray:
    """Return the sorted indices of at most `MAX_SUBSAMPLE_SIZE` rows of positive weight.

    The choice is deterministic, and includes the least and greatest value of the first predictor.
    """
    if rows.weights is not None and not rows.weights.all():
        return np.flatnonzero(rows.weights)[select_subsample(rows.drop_zero_weights())]
    if len(rows) <= MAX_SUBSAMPLE_SIZE:
        return np.arange(len(rows))
    run_indices = np.random.default_rng(0).choice(
        len(rows) // _RUN_LENGTH, MAX_SUBSAMPLE_SIZE // _RUN_LENGTH - 1, replace=False
    )
    selected = (_RUN_LENGTH * run_indices[:, None] + np.arange(_RUN_LENGTH)).ravel()
    if rows.x is not None and rows.x.size:
        selected = np.append(selected, find_extreme_indices(rows.x.reshape(len(rows), -1)[:, 0]))
    return np.unique(selected)


def subsample_observations(
    exact: Posterior, *data: DataArgument, **data_kwargs: DataArgument
) -> Rows:
    """Apply `check_observations`, then `select_subsample`."""
    rows = check_observations(exact, data, data_kwargs)
    return rows[select_subsample(rows)]


def compute_median_weight(rows: Rows) -> float:
    """Compute the weight of a new observation: the median of the positive weights, or 1."""
    if rows.weights is None or not rows.weights.any():
        return 1.0
    return float(np.median(rows.weights[rows.weights > 0]))


def _expand_counts(counts: Counts) -> Rows:
    """Create flips in the proportion of `counts`, shuffled because their order is not known."""
    flip_count = min(counts.trials, MAX_SUBSAMPLE_SIZE)
    heads = round(counts.heads * flip_count / counts.trials) if flip_count else 0
    flips = np.random.default_rng(0).permutation(np.arange(flip_count) < heads)
    return Rows(flips.astype(np.float64))
