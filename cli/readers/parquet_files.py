"""Read a Parquet file in batches. Each logical type is converted or rejected."""

import json
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ...analytic.errors import InputError
from ...analytic.formatting import quote_value, truncate_text
from .options import Column, ReadOptions
from .records import Batch, Cells, OpenTable
from .table_layout import find_column

BATCH_ROW_COUNT = 1 << 18
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())
_BINARY_TYPES = (pa.binary(), pa.large_binary(), pa.binary_view())


def open_parquet_table(
    file: BinaryIO, columns: Sequence[Column], options: ReadOptions
) -> OpenTable:
    """Open the seekable `file`.

    Raises
    ------
    InputError
        If a column is absent or has an unsupported type, or `options.skip_rows` is set.
    """
    if options.skip_rows:
        raise InputError("--skip-rows does not apply to Parquet, which has no rows above its table")
    # At the default of nanoseconds, an INT96 timestamp outside 1677 to 2262 overflows silently.
    parquet = pq.ParquetFile(file, pre_buffer=False, coerce_int96_timestamp_unit="us")
    schema = parquet.schema_arrow
    fields = [schema.field(find_column(column.key, schema.names)) for column in columns]
    names = [field.name for field in fields]
    label_names = [field.name for field in schema if field.type in _TEXT_TYPES][:1]

    def iter_batches() -> Iterator[Batch]:
        row_count = 0
        for batch in parquet.iter_batches(BATCH_ROW_COUNT, columns=list({*names, *label_names})):
            selected = [
                _convert_column(batch[field.name], field, column)
                for field, column in zip(fields, columns, strict=True)
            ]
            labels = [batch[name].cast(pa.string()) for name in label_names]
            yield Batch(row_count + 1 + np.arange(len(batch)), selected, labels)
            row_count += len(batch)

    return OpenTable(names, iter_batches(), "row")


def _convert_column(array: pa.Array, field: pa.Field, column: Column) -> Cells:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    array = _convert_extension(array, field)
    arrow_type, types = array.type, pa.types
    is_text = arrow_type in _TEXT_TYPES + _BINARY_TYPES
    if is_text or types.is_boolean(arrow_type) or types.is_null(arrow_type):
        return Cells(array.cast(pa.string()))
    if column.kind in ("flip", "category") and not types.is_nested(arrow_type):
        return Cells(array.cast(pa.string()))
    if types.is_timestamp(arrow_type) or types.is_date(arrow_type):
        timestamp_type = pa.timestamp("us", getattr(arrow_type, "tz", None))
        return Cells(typed=array.cast(timestamp_type, safe=False))
    if types.is_time(arrow_type):
        microseconds = array.cast(pa.time64("us"), safe=False).cast(pa.int64())
        return Cells(typed=microseconds.cast(pa.timestamp("us")))
    if types.is_duration(arrow_type):
        return Cells(typed=array.cast(pa.duration("us"), safe=False))
    if types.is_decimal(arrow_type):  # Arrow's direct cast is not correctly rounded.
        return Cells(typed=array.cast(pa.string()).cast(pa.float64()))
    if types.is_integer(arrow_type):
        return Cells(typed=array.cast(pa.float64(), safe=False))
    if types.is_floating(arrow_type):
        return Cells(typed=array.cast(pa.float32()) if types.is_float16(arrow_type) else array)
    raise _create_type_error(field, str(arrow_type))


def _convert_extension(array: pa.Array, field: pa.Field) -> pa.Array:
    """An extension type that Arrow has not registered arrives as its storage, with metadata."""
    metadata = field.metadata or {}
    name = metadata.get(b"ARROW:extension:name", b"").decode()
    parameters = metadata.get(b"ARROW:extension:metadata", b"{}")
    if isinstance(array, pa.ExtensionArray):
        name, array, extension = array.type.extension_name, array.storage, array.type
        if name == "pandas.period":
            parameters = extension.__arrow_ext_serialize__()
    if name == "pandas.period":
        ordinals = array.fill_null(np.iinfo(np.int64).min).to_numpy()  # pandas' NaT
        periods = pd.PeriodIndex.from_ordinals(ordinals, freq=json.loads(parameters)["freq"])
        return pa.array(periods.to_timestamp())
    if name:
        raise _create_type_error(field, name)
    return array


def _create_type_error(field: pa.Field, type_name: str) -> InputError:
    return InputError(
        f"column {quote_value(field.name)} has the type {truncate_text(type_name, 60)}; convert it "
        "to numbers, timestamps, durations or text"
    )
