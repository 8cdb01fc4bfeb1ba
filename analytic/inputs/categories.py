"""Encoding of labels as integer codes.

A level is identified by its text, so that 308, 308.0 and "308" are one level in every container.
"""

import math
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..formatting import escape_control_characters, quote_value, quote_values
from .columns import read_column, require_rows
from .containers import RawColumn
from .dates import convert_duration_to_days, to_dates, to_days_since_1970
from .tables import open_named_table

type EncodedLabels = tuple[NDArray[np.intp], tuple[str, ...]]


def encode_labels(name: str, values: object) -> EncodedLabels:
    """Encode one label per row as an integer code.

    Parameters
    ----------
    name : str
        The argument's name, for error messages.
    values : array_like, shape (N,)
        Text, numbers, booleans or dates, in any supported container.

    Returns
    -------
    codes : ndarray of int, shape (N,)
    levels : tuple of str
        The labels that occur, in the order that a categorical type declares, or else sorted.

    Raises
    ------
    InputError
        If a label is missing, or `values` is not one column.

    Examples
    --------
    >>> encode_labels("group", ["b", "a", "b"])
    (array([1, 0, 1]), ('a', 'b'))
    """
    table = open_named_table(values)
    if table is not None and len(table.names) != 1:
        raise InputError(f"{name} must be one column, got {len(table.names)} columns")
    return encode_column(name, read_column(name, table.get_container(0) if table else values))


def encode_column(name: str, column: RawColumn) -> EncodedLabels:
    """Encode an unpacked column, as `encode_labels` does."""
    array = to_dates(column.values) if column.kind == "date" else column.values
    if array.shape[1:] not in ((), (1,)):
        raise InputError(f"{name} must hold one label per row, got shape {array.shape}")
    array = array.reshape(-1)
    if array.dtype == object:
        code_by_value: dict[object, int] = {}
        try:
            codes = [code_by_value.setdefault(cell, len(code_by_value)) for cell in array.tolist()]
        except TypeError as error:
            raise InputError(f"{name} must hold one label per row: {error}") from None
        distinct, codes = list(code_by_value), np.array(codes, dtype=np.intp)
    else:
        distinct, codes = np.unique(array, return_inverse=True)
    labels = list(map(format_level, distinct))
    if "" in labels:
        require_rows(name, array, np.array(list(map(bool, labels)))[codes], "be present")
    present = set(labels)
    if len(column.level_order):
        declared = dict.fromkeys(map(format_level, column.level_order))
        levels = tuple(label for label in declared if label in present)
    else:
        levels = sort_levels(present)
    return recode_levels(name, (codes, tuple(labels)), levels)


def format_level(value: object) -> str:
    """Return the text that identifies a level, or "" for a missing value."""
    if isinstance(value, str):
        return escape_control_characters(str(value))
    if isinstance(value, bytes):
        return escape_control_characters(value.decode(errors="backslashreplace"))
    if value is None or type(value).__name__ == "NAType" or value != value:
        return ""
    if isinstance(value, date | np.datetime64):
        instant = to_dates(to_days_since_1970(value))[0]
        return str(np.datetime_as_string(instant, unit="auto"))
    if isinstance(value, timedelta | np.timedelta64):
        return f"{convert_duration_to_days('a level', value):.15g}d"
    if (
        isinstance(value, float | np.floating | Decimal)
        and abs(float(value)) < 2**63
        and value % 1 == 0
    ):
        return str(int(value))
    return escape_control_characters(str(value))


def sort_levels(levels: Iterable[str]) -> tuple[str, ...]:
    """Sort `levels` by value if all are numbers, and as text otherwise."""
    levels = sorted(levels)
    try:
        values = {level: float(level) for level in levels}
    except ValueError:
        return tuple(levels)
    is_ordered = not any(map(math.isnan, values.values()))
    return tuple(sorted(levels, key=values.__getitem__) if is_ordered else levels)


def combine_labels(name: str, factors: Sequence[EncodedLabels]) -> EncodedLabels:
    """Encode the combinations that occur of several factors, with levels such as "a:b"."""
    codes, levels = factors[0]
    for other_codes, other_levels in factors[1:]:
        pairs, codes = np.unique(codes * len(other_levels) + other_codes, return_inverse=True)
        indices = zip(*np.divmod(pairs, max(len(other_levels), 1)), strict=True)
        levels = tuple(f"{levels[first]}:{other_levels[second]}" for first, second in indices)
        if len(set(levels)) < len(levels):
            raise InputError(f"{name} has ambiguous levels: remove ':' from the labels")
    return codes, levels


def recode_levels(
    name: str, labels: EncodedLabels, known_levels: tuple[str, ...], *, is_closed: bool = False
) -> EncodedLabels:
    """Express `labels` in the codes of `known_levels`, to which any new level is appended.

    Raises
    ------
    InputError
        If `is_closed` and a row has a new level.
    """
    codes, levels = labels
    if levels == known_levels:
        return labels
    code_by_level = {level: code for code, level in enumerate(known_levels)}
    mapping = np.zeros(len(levels), dtype=np.intp)
    for code in np.flatnonzero(np.bincount(codes, minlength=len(levels))).tolist():
        if is_closed and levels[code] not in code_by_level:
            raise InputError(
                f"{name} has the new level {quote_value(levels[code])} in row "
                f"{np.argmax(codes == code)}, for which the model has no coefficient: its levels "
                f"are {quote_values(known_levels)}. Only a pooled term, such as (1 | group), "
                "accepts new levels"
            )
        mapping[code] = code_by_level.setdefault(levels[code], len(code_by_level))
    return mapping[codes], tuple(code_by_level)
