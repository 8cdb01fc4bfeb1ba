"""Read a delimited or space-aligned text table in batches."""

import io
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from typing import BinaryIO, TextIO

from ...analytic.errors import InputError
from ...analytic.formatting import quote_value
from .dialect_detection import detect_layout
from .layout_checks import validate_comments, validate_layout
from .options import Column, ReadOptions
from .records import Batch, Cells, OpenTable
from .summary_rows import may_contain_summary
from .table_layout import HEAD_ROW_COUNT
from .tokenizer import MAX_LINE_LENGTH, Dialect, split_block, split_lines

BLOCK_LENGTH = 1 << 22  # characters
_MAX_LINES_PER_CELL = 1000
_BUFFERED_BLOCK_COUNT = 3
# The layout is detected from these lines, and from the further ones within this many characters.
_MIN_HEAD_LINE_COUNT, _HEAD_LENGTH = 5, 500_000


def open_text_table(file: BinaryIO, columns: Sequence[Column], options: ReadOptions) -> OpenTable:
    """Detect the layout of `file` from its first block, and return its batches.

    Raises
    ------
    InputError
        If the file is not text in `options.encoding`, lacks a column, or is ambiguous.
    """
    blocks = _iter_blocks(file, options)
    first_line, head = next(blocks, (1, ""))
    stream = io.StringIO(head)
    head_lines = [*islice(stream, _MIN_HEAD_LINE_COUNT), *stream.readlines(_HEAD_LENGTH)]
    del head_lines[40 * HEAD_ROW_COUNT :]
    dialect, layout = detect_layout(head_lines or [""], first_line, columns, options)
    if not layout.rows:  # Report an open quote, which would hide the rows.
        list(split_lines(head_lines, Dialect(","), first_line))
    indices, names = layout.find_requested_columns()
    validate_layout(layout, "line")
    column_count = len(layout.names)
    # A row may omit trailing notes, but an omitted value would shift the others.
    min_cell_count = min(1 + max([*indices, *layout.value_columns]), column_count)
    cell_counts = range(min_cell_count, column_count + 1)

    def tokenize_block(block: tuple[int, str]) -> Batch:
        line_number, text = block
        if dialect.has_comments:
            validate_comments(text, line_number, layout, indices)
        if line_number == first_line:
            preamble = head_lines[: layout.first_data_line - first_line]
            line_number, text = layout.first_data_line, text[sum(map(len, preamble)) :]
        label_indices = range(column_count if may_contain_summary(text) else 0)
        selected = dict.fromkeys([*indices, *label_indices])
        line_numbers, cells = split_block(text, line_number, dialect, cell_counts, selected)
        labels = [cells[i] for i in label_indices]
        return Batch(line_numbers, [Cells(cells[i]) for i in indices], labels)

    def iter_batches() -> Iterator[Batch]:
        # Arrow releases the GIL, so the next blocks are tokenized while this one is parsed.
        with ThreadPoolExecutor(1) as executor:
            all_blocks = chain([(first_line, head)], blocks)
            batches = executor.map(tokenize_block, all_blocks, buffersize=_BUFFERED_BLOCK_COUNT)
            yield from (batch for batch in batches if len(batch.line_numbers))

    return OpenTable(names, iter_batches(), "line", layout.decimal_hint, layout.last_preamble_line)


def _iter_blocks(file: BinaryIO, options: ReadOptions) -> Iterator[tuple[int, str]]:
    """Yield a few megabytes of whole lines at a time, with the number of the first line."""
    line_number = 1
    try:
        with io.TextIOWrapper(file, options.encoding) as stream:
            while line_number <= (options.skip_rows or 0) and _read_line(stream):
                line_number += 1
            while text := stream.read(BLOCK_LENGTH):
                if "\0" in text:  # UTF-16 decodes as UTF-8, but with these.
                    raise UnicodeError
                text += _read_line(stream, len(text) - 1 - text.rfind("\n"))
                if '"' in text and text.count('"') % 2:
                    text += _read_rest_of_cell(stream)
                yield line_number, text.removeprefix("\ufeff")
                line_number += text.count("\n")
    except LookupError:
        encoding = quote_value(options.encoding)
        raise InputError(f"--encoding {encoding} is not a known text encoding") from None
    except UnicodeError:
        raise InputError(
            f"is not {options.encoding} text; give its --encoding, such as cp1252 or utf-16"
        ) from None


def _read_line(stream: TextIO, length_so_far: int = 0) -> str:
    line = stream.readline(max(0, MAX_LINE_LENGTH + 1 - length_so_far))
    if length_so_far + len(line.removesuffix("\n")) > MAX_LINE_LENGTH:
        raise InputError(
            f"has a line of over {MAX_LINE_LENGTH:,} characters; a table needs one line per row"
        )
    return line


def _read_rest_of_cell(stream: TextIO) -> str:
    """Read up to the line that closes a quoted cell."""
    text = ""
    for _ in range(_MAX_LINES_PER_CELL):
        text += (line := _read_line(stream))
        if line.count('"') % 2 or len(text) > MAX_LINE_LENGTH:
            break
    return text
