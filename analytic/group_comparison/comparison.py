"""A separate fit to each group of rows."""

import numpy as np

from ..errors import InputError
from ..formatting import quote_value, quote_values
from ..inputs.alignment import load_aligned
from ..inputs.arrays import to_vector
from ..inputs.categories import encode_labels, format_level
from ..inputs.types import ColumnLike
from ..model import Model, require_data_names
from .result import GroupComparison, validate_group_count


def compare_groups(
    model: Model,
    *data: ColumnLike | None,
    by: ColumnLike,
    reference: object = None,
    **data_kwargs: ColumnLike | None,
) -> GroupComparison:
    """Fit `model` to each group of rows on its own, and compare the posteriors.

    Parameters
    ----------
    model : Coin, GammaPoisson or NormalMean
        Every group has this prior. An unknown σ is estimated in each group separately.
    *data, **data_kwargs : array_like, shape (N,)
        The arguments of `model.fit`, such as `counts` and `exposure`.
    by : array_like, shape (N,)
        Each row's label. Groups are sorted, unless a categorical type declares their order.
    reference : label, optional
        The group to put first, which the differences subtract.

    Returns
    -------
    GroupComparison

    Raises
    ------
    InputError
        If a label is missing, there are fewer than 2 or more than 10,000 groups, or a group
        cannot be fitted.
    """
    posteriors = {}
    for name, (args, kwargs) in split_groups(model, *data, by=by, **data_kwargs).items():
        try:
            posteriors[name] = model.fit(*args, **kwargs)
        except InputError as error:
            raise InputError(f"in group {quote_value(name)}, {error}") from None
    if reference is not None:
        if (name := format_level(reference)) not in posteriors:
            raise InputError(
                f"reference must be one of {quote_values(posteriors)}, got {quote_value(reference)}"
            )
        posteriors = {name: posteriors[name]} | posteriors
    return GroupComparison(posteriors)


type GroupData = tuple[tuple[np.ndarray | None, ...], dict[str, np.ndarray | None]]


def split_groups(
    model: Model, *data: ColumnLike | None, by: ColumnLike, **data_kwargs: ColumnLike | None
) -> dict[str, GroupData]:
    """Return each group's positional and keyword arguments for `model.fit`.

    The parameters and errors are those of `compare_groups`.
    """
    require_data_names(data_kwargs, model, compare_groups)
    if data_kwargs.keys() & {"heads", "trials"}:
        raise InputError("by needs one flip per row: for totals, use GroupComparison({name: fit})")
    arguments = {f"data[{index}]": values for index, values in enumerate(data)} | data_kwargs
    labels, *columns = load_aligned(by=by, **arguments)
    # Validate all rows at once, so that an error gives the row's number in the whole data set.
    rows = model.check_data(
        *columns[: len(data)], **dict(zip(data_kwargs, columns[len(data) :], strict=True))
    )
    if getattr(rows, "x", None) is not None:
        raise InputError("compare_groups needs a model without x: for a regression, use a formula")
    codes, levels = encode_labels("by", labels)
    validate_group_count(levels)
    vectors = [
        None if c is None else to_vector(name, c)
        for name, c in zip(arguments, columns, strict=True)
    ]
    if lengths := {len(vector) for vector in vectors if vector is not None} - {len(codes)}:
        raise InputError(
            f"by must be one label per row: {min(lengths)} rows, got {len(codes)} labels"
        )
    row_indices = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    groups = {}
    for level, indices in zip(levels, row_indices, strict=True):
        parts = [None if vector is None else vector[indices] for vector in vectors]
        groups[level] = (
            tuple(parts[: len(data)]),
            dict(zip(data_kwargs, parts[len(data) :], strict=True)),
        )
    return groups
