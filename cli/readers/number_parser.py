"""Parse text cells as numbers. An unparsable cell becomes NaN."""

import numpy as np
import pyarrow as pa

from .records import pc

DECIMAL_MARKS = ("point", "comma")
# How R, pandas, spreadsheets and databases write a missing value, in lower case.
MISSING_MARKERS = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "-nan", "nat", "null", "none"})

_DECIMAL_AND_THOUSANDS_MARKS = {"point": (".", ","), "comma": (",", ".")}
_GROUP_SEPARATORS = " '’\u00a0\u2009\u202f"  # valid under either decimal mark


def may_contain(cells: pa.Array, character: str) -> bool:
    """Search the bytes behind `cells`, which is much faster than a search of each cell."""
    if (data := cells.buffers()[2]) is None:
        return False
    return any(character.encode() in part.to_pybytes() for part in (data[:256], data))


def cast_plain_numbers(cells: pa.Array) -> np.ndarray | None:
    """Return the cells as float64, or None unless each is null or written like -12.5e3."""
    try:
        cells[:100].cast(pa.float64())  # A cast is slow to fail, so try a few cells first.
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def parse_numbers(cells: pa.Array, decimal: str) -> np.ndarray:
    """Parse correctly rounded numbers that use a `decimal` "point" or "comma"."""
    mark, thousands_mark = _DECIMAL_AND_THOUSANDS_MARKS[decimal]
    if decimal == "point" or not may_contain(cells, "."):
        plain = cells if decimal == "point" else pc.replace_substring(cells, ",", ".")
        if (values := cast_plain_numbers(plain)) is not None:
            return values

    cells = _replace_characters(cells, "−–", "-")
    separator = f"[{thousands_mark}{_GROUP_SEPARATORS}]"
    integer = rf"(\d+|[1-9]\d{{0,2}}({separator}\d{{3}})+)"
    pattern = rf"^[+-]?({integer}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"
    numbers = pc.if_else(pc.match_substring_regex(cells, pattern), cells, None)
    ungrouped = _replace_characters(numbers, thousands_mark + _GROUP_SEPARATORS, "")
    plain = _replace_characters(ungrouped, ",", ".")
    return plain.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _replace_characters(cells: pa.Array, characters: str, replacement: str) -> pa.Array:
    for character in characters:
        if may_contain(cells, character):
            cells = pc.replace_substring(cells, character, replacement)
    return cells


def parse_numbers_with_either_mark(cells: pa.Array) -> np.ndarray:
    """Parse each cell with a decimal point or, if that fails, with a decimal comma."""
    with_point = parse_numbers(cells, "point")
    return np.where(np.isnan(with_point), parse_numbers(cells, "comma"), with_point)
