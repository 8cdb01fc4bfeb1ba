"""Open a table with the reader for its format."""

import gzip
import io
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast
from xml.etree.ElementTree import ParseError

import pyarrow as pa
from python_calamine import CalamineError

from ...analytic.errors import InputError
from .excel_files import open_excel_table
from .options import Column, ReadOptions
from .records import OpenTable
from .text_files import open_text_table

_PARQUET_MAGIC, _GZIP_MAGIC = b"PAR1", b"\x1f\x8b"
_EXCEL_MAGICS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_READ_ERRORS = (
    *(OSError, EOFError, zlib.error, zipfile.BadZipFile),
    *(ParseError, CalamineError, pa.ArrowException),
)


@contextmanager
def open_table(path: str, columns: Sequence[Column], options: ReadOptions) -> Iterator[OpenTable]:
    """Open the file `path`, or standard input for "-". Its first bytes determine its format.

    Raises
    ------
    InputError
        If the file cannot be read, now or while its batches are consumed.
    """
    try:
        raw = sys.stdin.buffer if path == "-" else Path(path).open("rb")  # noqa: SIM115
        with io.BufferedReader(cast(io.RawIOBase, raw)) as file:
            magic = file.peek(4)[:4]
            if magic == _PARQUET_MAGIC:
                from .parquet_files import open_parquet_table

                yield open_parquet_table(_make_seekable(file), columns, options)
            elif magic in _EXCEL_MAGICS:
                yield open_excel_table(_make_seekable(file), columns, options)
            elif magic.startswith(_GZIP_MAGIC):
                with gzip.open(file) as decompressed:
                    yield open_text_table(cast(BinaryIO, decompressed), columns, options)
            else:
                yield open_text_table(file, columns, options)
    except _READ_ERRORS as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"cannot be read: {reason}") from None


def _make_seekable(file: BinaryIO) -> BinaryIO:
    return file if file.seekable() else io.BytesIO(file.read())
