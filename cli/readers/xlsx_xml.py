"""Read from a worksheet's XML what calamine does not report.

calamine allocates the whole rectangle around a sheet's cells before it returns their extent, and
it returns a date before 1900 as a time of day.
"""

import re
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import BinaryIO
from xml.etree import ElementTree

from ...analytic.errors import InputError

# A larger rectangle is accepted only if the XML is large enough to fill a part of it.
MAX_SPARSE_CELL_COUNT = 4_000_000
MAX_CELL_COUNT = 100_000_000
_CHUNK_SIZE = 1 << 22
_CELL = rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)>'


class WorksheetXml:
    """The XML of the sheet `sheet_index` in `file`; empty if that is not an xlsx workbook."""

    def __init__(self, file: BinaryIO, sheet_index: int) -> None:
        self._archive = zipfile.ZipFile(file) if zipfile.is_zipfile(file) else None
        self._path = None
        if self._archive and "xl/workbook.xml" in self._archive.namelist():
            workbook = ElementTree.fromstring(self._archive.read("xl/workbook.xml"))
            attributes = workbook.findall(".//{*}sheet")[sheet_index].attrib
            sheet_id = next(value for key, value in attributes.items() if key.endswith("}id"))
            links = ElementTree.fromstring(self._archive.read("xl/_rels/workbook.xml.rels"))
            target = next(link.attrib["Target"] for link in links if link.get("Id") == sheet_id)
            self._path = str(PurePosixPath("/xl", target)).lstrip("/")

    def _iter_chunks(self) -> Iterator[bytes]:
        """Yield pieces that overlap, so that each cell is complete in one of them."""
        if self._archive and self._path:
            with self._archive.open(self._path) as stream:
                overlap = b""
                while chunk := stream.read(_CHUNK_SIZE):
                    yield overlap + chunk
                    overlap = chunk[-1000:]

    def validate_extent(self) -> None:
        """Check that the rectangle from A1 to the last cell fits in bounded memory.

        Raises
        ------
        InputError
            If it is too large, or nearly empty.
        """
        letters, row_count, byte_count = b"A", 1, 0
        for chunk in self._iter_chunks():
            byte_count += len(chunk)
            if cells := re.findall(_CELL, chunk):
                columns = {letters, *(column for column, _ in cells)}
                letters = max(columns, key=lambda column: (len(column), column))
                row_count = max(row_count, int(cells[-1][1]))
        limit = min(max(MAX_SPARSE_CELL_COUNT, byte_count), MAX_CELL_COUNT)
        if _parse_column_number(letters) * row_count > limit:
            raise InputError(
                f"the sheet extends to {letters.decode()}{row_count}, which is over {limit:,} "
                "cells; delete any stray cells outside the table, or save it as CSV"
            )

    def find_negative_value(self, column_index: int) -> int | None:
        """Return the number of the first row with a negative value in a column, if any."""
        for chunk in self._iter_chunks():
            for letters, row_number in re.findall(_CELL + rb"\s*<(?:\w+:)?v>-", chunk):
                if _parse_column_number(letters) == column_index + 1:
                    return int(row_number)
        return None


def _parse_column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**i for i, letter in enumerate(reversed(letters)))
