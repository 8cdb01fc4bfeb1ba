"""Validation of scalar arguments.

Each `validate_*` function takes the argument's `name`, for the error message, and its `value`.
It returns a Python float or int, so that a narrow NumPy integer type cannot overflow later.
"""

import math
from numbers import Integral, Real

import numpy as np

from ..errors import InputError
from ..formatting import quote_value

type Seed = int | np.random.Generator | None

# Squares and products of numbers in this range neither overflow nor underflow.
MIN_SCALE, MAX_SCALE = 1e-70, 1e70
MAX_COUNT = 9 * 10**18  # NumPy and PyMC store counts as int64


def _convert_to_float(value: object) -> float:
    """Return NaN for anything but a real number that has neither a unit nor a mask."""
    if type(value) is np.ndarray and value.ndim == 0:
        value = value[()]
    # NumPy registers timedelta64 as an integer type.
    if not isinstance(value, (float, int, Real, np.bool_)) or isinstance(value, np.timedelta64):
        return math.nan
    try:
        return float(value)
    except OverflowError:
        return math.nan


def validate_finite(name: str, value: object) -> float:
    """Return `value` as a float, or raise `InputError` unless it is a finite real number."""
    number = _convert_to_float(value)
    if not math.isfinite(number):
        raise InputError(f"{name} must be a finite number, got {quote_value(value)}")
    return number


def validate_positive(name: str, value: object, *, allow_infinity: bool = False) -> float:
    """Return a scale as a float, or raise `InputError` unless it is within the supported range.

    The range is `MIN_SCALE` to `MAX_SCALE`. `allow_infinity` adds infinity, for a flat prior.
    """
    number = _convert_to_float(value)
    if allow_infinity and number == math.inf:
        return number
    if number <= 0 or (isinstance(value, float) and math.isnan(value)):
        raise InputError(f"{name} must be positive, got {quote_value(value)}")
    if not MIN_SCALE <= validate_finite(name, value) <= MAX_SCALE:
        raise InputError(
            f"{name} must lie between {MIN_SCALE} and {MAX_SCALE}, got {number}: change its units"
        )
    return number


def validate_integer(name: str, value: object, *, minimum: int = 0) -> int:
    """Return `value` as an int, or raise `InputError` unless it is an integer ≥ `minimum`."""
    number = validate_finite(name, value)
    if number < minimum or not number.is_integer():
        raise InputError(
            f"{name} must be an integer of at least {minimum}, got {quote_value(value)}"
        )
    return int(value) if isinstance(value, Integral) else int(number)


def validate_probability(name: str, value: object) -> float:
    """Return `value` as a float, or raise `InputError` unless 0 < `value` < 1."""
    number = validate_finite(name, value)
    if not 0 < number < 1:
        raise InputError(f"{name} must lie strictly between 0 and 1, got {quote_value(value)}")
    return number


def create_rng(seed: Seed) -> np.random.Generator:
    """Return a generator for `seed`, or raise `InputError` if NumPy rejects the seed."""
    try:
        return np.random.default_rng(seed)
    except TypeError, ValueError:
        raise InputError(
            f"seed must be an integer of at least 0, got {quote_value(seed)}"
        ) from None
