"""Conversion between a `PredictorSchema` and JSON values."""

from dataclasses import asdict
from typing import Any

from ..inputs.schema import Category, ColumnSelection, ColumnType, PredictorSchema


def encode_schema(schema: PredictorSchema) -> dict[str, object]:
    """Convert `schema` to values that `json.dumps` accepts."""
    return asdict(schema)


def decode_schema(encoded: dict[str, Any]) -> PredictorSchema:
    """Invert `encode_schema`, after a round trip through JSON."""
    numeric, categories = (encoded["selection"][name] for name in ("numeric", "categories"))
    selection = ColumnSelection(
        _to_tuple(numeric),
        tuple(Category(_to_tuple(c["column"]), _to_tuple(c["levels"])) for c in categories),
    )
    return PredictorSchema(
        tuple(encoded["names"]),
        encoded["named"],
        encoded["flat"],
        tuple(ColumnType(t["kind"], t["unit"], tuple(t["levels"])) for t in encoded["types"]),
        selection,
        tuple(encoded["source_names"]),
        encoded["response_unit"],
    )


def _to_tuple[T](value: T) -> T:
    return tuple(value) if isinstance(value, list) else value  # pyright: ignore[reportReturnType]
