"""Encoding of x as one matrix, and its comparison with the x of an earlier fit."""

from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..formatting import quote_value, quote_values
from .categories import EncodedLabels, combine_labels, encode_column, recode_levels
from .columns import convert_column
from .schema import (
    ALL_COLUMNS,
    Category,
    ColumnSelection,
    ColumnType,
    EncodedArray,
    PredictorSchema,
    attach_schema,
    find_column,
)
from .tables import TableView

_KIND_DESCRIPTIONS = {"number": "plain numbers", "date": "dates", "duration": "durations"}


def encode_predictors(
    table: TableView, selection: ColumnSelection
) -> tuple[np.ndarray, PredictorSchema]:
    """Encode the selected columns of `table`, and return the matrix and its schema."""
    category_indices = [
        [find_column(table.names, key) for key in category.keys]
        for category in selection.categories
    ]
    if selection == ALL_COLUMNS:
        x, types = _encode_columns(table, list(range(len(table.names))), [], ())
        return x, PredictorSchema(table.names, table.has_header, x.ndim == 1, types, selection)
    if selection.numeric is None:
        excluded = {index for indices in category_indices for index in indices}
        numeric_indices = [index for index in range(len(table.names)) if index not in excluded]
    else:
        numeric_indices = [*dict.fromkeys(find_column(table.names, k) for k in selection.numeric)]
    names = [table.names[index] for index in numeric_indices]
    names += [":".join(table.names[index] for index in indices) for indices in category_indices]
    x, types = _encode_columns(table, numeric_indices, category_indices, selection.categories)
    schema = PredictorSchema(
        tuple(names), table.has_header, x.ndim == 1, types, selection, table.names
    )
    return x, schema


def conform_predictors(
    table: TableView, like: PredictorSchema
) -> tuple[np.ndarray, PredictorSchema]:
    """Encode `table` as the x of an earlier fit. The returned schema has any new levels."""
    source_names = like.source_names or like.names
    if not table.row_count:
        return _reshape(np.empty(0), like), like
    is_by_name = like.named and table.has_header and table.names != source_names
    if not is_by_name:
        _validate_column_count(table, like)
    numeric_names = like.names[: like.numeric_count]
    category_names = [
        [source_names[find_column(source_names, key)] for key in category.keys]
        for category in like.selection.categories
    ]
    required = [*numeric_names, *(name for names in category_names for name in names)]
    available = table.names if is_by_name else source_names
    if missing := [name for name in required if name not in available]:
        raise InputError(
            f"x must have the columns [{quote_values(dict.fromkeys(required))}] of the fit, but "
            f"{quote_value(missing[0])} is missing from [{quote_values(available)}]"
        )
    if available == like.names and not like.selection.categories:  # names may repeat
        numeric_indices = list(range(len(available)))
    else:
        numeric_indices = [find_column(available, name) for name in numeric_names]
    category_indices = [[find_column(available, n) for n in names] for names in category_names]
    x, types = _encode_columns(table, numeric_indices, category_indices, like.selection.categories)
    # A matrix has one dtype, so it can hold the dates of a mixed table only as day counts.
    is_matrix = table.array is not None and not table.has_header and len(table.names) > 1
    if is_matrix and types[0].kind == "number":
        types = tuple(replace(t, kind=None) if t.kind == "number" else t for t in types)
    return _conform_types(_reshape(x, like), types, like)


def conform_encoded(
    x: EncodedArray, like: PredictorSchema | None
) -> tuple[np.ndarray, PredictorSchema] | None:
    """Return an encoded `x` and its schema, or None if it carries none and there is no `like`."""
    schema = x.schema or like
    if schema is None:
        return None
    like = like or schema
    if len(x) and (x.shape[1:] or (1,)) != (len(like.names),):
        raise _create_shape_error(len(like.names), x.shape)
    if like.selection != ALL_COLUMNS and schema.names != like.names:
        raise InputError(
            f"x must have the columns [{quote_values(like.names)}] of the fit, "
            f"got [{quote_values(schema.names)}]"
        )
    array = _reshape(np.asarray(x), like)
    return (array, like) if schema is like else _conform_types(array, schema.types, like)


def mark_encoded(x: np.ndarray, schema: PredictorSchema) -> np.ndarray:
    """Attach `schema` to `x`, unless the plain numbers would be read back the same way."""
    has_time = not {column.kind for column in schema.types}.isdisjoint(("date", "duration"))
    return attach_schema(x, schema) if has_time or schema.selection != ALL_COLUMNS else x


def validate_unit(name: str, unit: str, fitted_unit: str) -> None:
    """Raise `InputError` if both unit labels are known and they differ."""
    if unit and fitted_unit and unit != fitted_unit:
        raise InputError(
            f"{name} must have the unit {quote_value(fitted_unit)}, as in the fit, "
            f"got {quote_value(unit)}"
        )


def _encode_columns(
    table: TableView,
    numeric_indices: list[int],
    category_indices: list[list[int]],
    categories: tuple[Category, ...],
) -> tuple[np.ndarray, tuple[ColumnType, ...]]:
    is_whole_array = not categories and numeric_indices == list(range(len(table.names)))
    if table.array is not None and is_whole_array:
        try:
            x, column_type = convert_column("x", table.array, is_predictor=True)
            return x, (column_type,) * len(numeric_indices)
        except InputError:
            if not table.has_header:  # otherwise the loop below names the column
                raise
    x = np.empty((table.row_count, len(numeric_indices) + len(categories)), order="F")
    types = []
    for target, index in enumerate(numeric_indices):
        label = table.get_label(index)
        x[:, target], column_type = convert_column(label, table.read(index), is_predictor=True)
        types.append(column_type)
    for category, indices in zip(categories, category_indices, strict=True):
        x[:, len(types)], levels = _encode_category(table, indices, category)
        types.append(ColumnType("category", levels=levels))
    return x, tuple(types)


def _encode_category(table: TableView, indices: list[int], category: Category) -> EncodedLabels:
    label = ":".join(map(table.get_label, indices))
    factors = [encode_column(table.get_label(index), table.read(index)) for index in indices]
    labels = combine_labels(label, factors)
    if category.levels is None:
        return labels
    return recode_levels(label, labels, category.levels, is_closed=True)


def _conform_types(
    x: np.ndarray, types: tuple[ColumnType, ...], like: PredictorSchema
) -> tuple[np.ndarray, PredictorSchema]:
    merged_types = list(like.types)
    for index, (given, fitted) in enumerate(zip(types, like.types, strict=True)):
        name = f"x[{quote_value(like.names[index])}]" if len(types) > 1 else "x"
        if given.kind and fitted.kind and given.kind != fitted.kind:
            expected, found = (
                _KIND_DESCRIPTIONS.get(str(t.kind), "labels") for t in (fitted, given)
            )
            raise InputError(
                f"{name} must hold {expected}, as in the fit, got {found}: dates count in days "
                "from 1970 and durations in days, so the kinds do not mix"
            )
        validate_unit(name, given.unit, fitted.unit)
        if fitted.kind == "category" and given.levels != fitted.levels:
            labels = x[:, index].astype(np.intp), given.levels
            x = x.copy(order="K")  # an encoded x belongs to the caller
            x[:, index], levels = recode_levels(name, labels, fitted.levels)
            merged_types[index] = replace(fitted, levels=levels)
    is_unchanged = tuple(merged_types) == like.types
    return x, like if is_unchanged else replace(like, types=tuple(merged_types))


def _validate_column_count(table: TableView, like: PredictorSchema) -> None:
    """Check an x whose columns are matched by position."""
    source_names = like.source_names or like.names
    if like.named and not table.has_header and like.selection != ALL_COLUMNS:
        raise InputError(f"x must be a table with the columns [{quote_values(like.names)}]")
    if len(table.names) != len(source_names):
        shape = (table.row_count, len(table.names))
        raise _create_shape_error(
            len(source_names), table.array.values.shape if table.array else shape
        )
    if like.named and table.series_name not in ("", source_names[0] if source_names else ""):
        raise InputError(
            f"x must be the column {quote_value(source_names[0])} of the fit, got the column "
            f"{quote_value(table.series_name)}: rename it, or pass its values"
        )


def _create_shape_error(column_count: int, shape: tuple[int, ...]) -> InputError:
    return InputError(
        f"x must have the {column_count} predictor(s) of the fit, as shape (N, {column_count}), "
        f"got shape {shape}"
    )


def _reshape(x: np.ndarray, like: PredictorSchema) -> np.ndarray:
    return x.reshape(len(x)) if like.flat else x.reshape(len(x), len(like.names))
