"""Conversion between models and JSON values.

An object is `{"kind": class name, field: value, …}`, a sum of bases is a list, and infinity is
"inf". Decoding calls the constructors in `_CLASSES`, which validate every field.
"""

import math
from collections.abc import Iterator
from dataclasses import MISSING, fields

from .. import bases
from ..bases.formula import FormulaTerm
from ..coin import Coin
from ..errors import InputError
from ..formatting import quote_value
from ..frozen_config import FrozenConfig
from ..gamma_poisson import GammaPoisson
from ..noise import UnknownSigma
from ..normal_mean import NormalMean
from ..regression import Regression
from ..scale_priors import HalfCauchy, HalfNormal, LogNormal

type Json = bool | int | float | str | list[Json] | dict[str, Json] | None

_VERSION_1_CLASSES = (Regression, bases.Fourier, bases.Polynomial, bases.Linear, UnknownSigma)
_CLASSES: dict[str, type[FrozenConfig]] = {
    cls.__name__: cls
    for cls in (
        *_VERSION_1_CLASSES,
        *(bases.Groups, FormulaTerm, bases.CalendarFourier, bases.SmoothCurve),
        *(bases.RandomWalk, bases.DampedSlope, bases.SeasonalDrift),
        *(HalfNormal, HalfCauchy, LogNormal),
        *(Coin, GammaPoisson, NormalMean),
    )
}
_VERSION_2_FIELDS = {"column", "response", "log_y", "tolerance"}  # omitted at their defaults
_TEXT_FIELDS = {"column", "response", "slopes", "expression", "levels"}  # here "inf" is a name
_INFINITY = "inf"  # strict JSON has no such number


def encode_model(value: object) -> Json:
    """Convert a model, or one of its fields, to JSON values."""
    if value is None or isinstance(value, bool | int | float | str):
        return _INFINITY if value == math.inf else value
    if isinstance(value, tuple):
        return list(map(encode_model, value))
    if type(value) is bases.Sum:
        return encode_model(value.terms)
    if not isinstance(value, FrozenConfig) or type(value) not in _CLASSES.values():
        raise InputError(
            f"a model must be built from bayestwin's own bases and priors to be saved, got "
            f"{type(value).__name__}: its Python code cannot be stored as JSON. Compute its "
            "columns beforehand and use Linear, or write the terms as a formula"
        )
    encoded = {
        field.name: encode_model(getattr(value, field.name))
        for field in fields(value)
        if field.name not in _VERSION_2_FIELDS or getattr(value, field.name) != field.default
    }
    return {"kind": type(value).__name__, **encoded}


def find_minimum_version(encoded: Json) -> int:
    """Return the oldest version of the model format that can express `encoded`."""
    kinds = [cls.__name__ for cls in _VERSION_1_CLASSES]
    is_version_1 = all(
        item["kind"] in kinds and _VERSION_2_FIELDS.isdisjoint(item)
        for item in _iter_objects(encoded)
    )
    return 1 if is_version_1 else 2


def decode_model(value: Json, field_name: str = "") -> object:
    """Invert `encode_model`, for the value of the field `field_name`."""
    if isinstance(value, list):
        return tuple(decode_model(item, field_name) for item in value)
    if not isinstance(value, dict):
        return math.inf if value == _INFINITY and field_name not in _TEXT_FIELDS else value
    kind = value.get("kind")
    if not isinstance(kind, str) or kind not in _CLASSES:
        raise InputError(f"kind must be one of {', '.join(_CLASSES)}, got {quote_value(kind)}")
    arguments = {name: decode_model(item, name) for name, item in value.items() if name != "kind"}
    _validate_arguments(_CLASSES[kind], arguments)
    if "basis" in arguments:
        arguments["basis"] = _build_sum(arguments["basis"])
    if isinstance(slopes := arguments.get("slopes"), tuple):
        arguments["slopes"] = tuple(map(_build_sum, slopes))
    return _CLASSES[kind](**arguments)


def _iter_objects(value: Json) -> Iterator[dict[str, Json]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _iter_objects(item)


def _validate_arguments(cls: type[FrozenConfig], arguments: dict[str, object]) -> None:
    defaults = {field.name: field.default for field in fields(cls)}
    for name, value in arguments.items():
        if name not in defaults:
            raise InputError(
                f"{cls.__name__} has no setting {quote_value(name)}: it has {', '.join(defaults)}"
            )
        # The constructors would accept "no" as true.
        if isinstance(defaults[name], bool) and not isinstance(value, bool):
            raise InputError(f"{name} must be true or false, got {quote_value(value)}")
    for name, default in defaults.items():
        if default is MISSING and name not in arguments:
            raise InputError(f"{cls.__name__} must have the setting {name!r}")


def _build_sum(value: object) -> object:
    if not isinstance(value, tuple):
        return value
    if not all(isinstance(part, bases.Basis) for part in value):
        raise InputError(
            f"basis must be a basis or a list of bases, got {quote_value(list(value))}"
        )
    return bases.Sum(value)
