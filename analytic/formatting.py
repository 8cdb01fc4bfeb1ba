"""Formatting of numbers, tables and quoted values, for a terminal and a notebook."""

import math
import re
import reprlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from html import escape
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_MAX_TABLE_ROW_COUNT = 24
_MAX_QUOTED_LENGTH = 80
# C0 and C1 controls, line separators, bidirectional overrides, and unpaired surrogates.
_CONTROL_CHARACTER = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_BOUNDED_REPR = reprlib.Repr(maxlevel=2, maxstring=_MAX_QUOTED_LENGTH, maxother=_MAX_QUOTED_LENGTH)


def escape_control_characters(text: str) -> str:
    r"""Replace each control character, line breaks included, by its Python escape sequence.

    The function is idempotent and leaves all other characters as they are.

    >>> print(escape_control_characters("a\x1b[2Jb"))
    a\x1b[2Jb
    """
    return _CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text)


def truncate_text(text: str, max_length: int = _MAX_QUOTED_LENGTH) -> str:
    """Escape `text` and cut it to `max_length` characters, the last of which is then "…"."""
    escaped = escape_control_characters(text[: max_length + 1])
    return escaped if len(escaped) <= max_length else escaped[: max_length - 1] + "…"


def quote_value(value: object) -> str:
    """Return `repr(value)` for an error message: one escaped line of at most 80 characters."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufUS":
        value = value.item()
    elif isinstance(value, np.datetime64):
        return str(value)
    return truncate_text(_BOUNDED_REPR.repr(value))


def quote_values(values: Iterable[object], max_count: int = 8) -> str:
    """Quote the first `max_count` of `values`, separated by commas, and count the others."""
    values = list(values)
    quoted = ", ".join(map(quote_value, values[:max_count]))
    return quoted + (f" and {len(values) - max_count:,} more" if len(values) > max_count else "")


@dataclass(frozen=True, repr=False)
class TextTable:
    """A table of text, which prints aligned in a terminal and as HTML in a notebook.

    Control characters are escaped, except for the line breaks of the caption.

    Parameters
    ----------
    caption : str
    header : sequence of str
    rows : sequence of sequences of str
        Each is as long as `header`. The first column holds labels.
    """

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __post_init__(self) -> None:
        caption = "\n".join(map(escape_control_characters, self.caption.split("\n")))
        header, *rows = ([*map(escape_control_characters, r)] for r in (self.header, *self.rows))
        vars(self).update(caption=caption, header=header, rows=rows)

    def truncate(self) -> TextTable:
        """Return the table with all but 24 rows replaced by one row that counts them."""
        hidden_count = len(self.rows) - _MAX_TABLE_ROW_COUNT
        if hidden_count <= 1:
            return self
        gap = [f"({hidden_count} more)"] + [""] * (len(self.header) - 1)
        rows = [*self.rows[: _MAX_TABLE_ROW_COUNT - 2], gap, *self.rows[-2:]]
        return TextTable(self.caption, self.header, rows)

    def __repr__(self) -> str:
        rows = [self.header, *self.rows]
        widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
        lines = [self.caption] if self.caption else []
        for label, *cells in rows:
            aligned = map(str.rjust, cells, widths[1:])
            lines.append("  ".join([label.ljust(widths[0]), *aligned]).rstrip())
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        def format_row(tag: str, cells: Sequence[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        caption = escape(self.caption).replace("\n", "<br>")
        body = "".join(format_row("td", cells) for cells in self.rows)
        return f"<table><caption>{caption}</caption>{format_row('th', self.header)}{body}</table>"


class TableReprMixin:
    """Prints as the table that `as_table` returns."""

    def as_table(self) -> TextTable:
        """Return the table that represents this object."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self.as_table())

    def _repr_html_(self) -> str:
        return self.as_table()._repr_html_()


def format_number(value: float, uncertainty: float = math.nan) -> str:
    """Format `value` to four digits, or to as many as show three digits of its `uncertainty`."""
    if math.isnan(value):
        return "undefined"
    digits = 4
    if 0 < uncertainty < abs(value) < math.inf:
        digits = max(digits, 3 + math.ceil(math.log10(abs(value) / uncertainty)))
    return f"{value:.{min(digits, 17)}g}"


def format_as_python(value: DataclassInstance) -> str:
    """Format the call that constructs a dataclass, without the arguments at their default."""
    arguments = []
    for field in fields(value):
        argument = getattr(value, field.name)
        if field.repr and argument != field.default:
            arguments.append(f"{field.name}={_format_literal(argument)}")
    return f"{type(value).__name__}({', '.join(arguments)})"


def _format_literal(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_format_literal, value))}]"
    if isinstance(value, float):
        return (
            repr(float(value)).removesuffix(".0") if math.isfinite(value) else f"float('{value}')"
        )
    return getattr(value, "__name__", None) or repr(value)


def format_rounded(value: float, uncertainty: float = math.nan) -> str:
    """Round `value` at the second digit of its `uncertainty`, or else to three digits."""
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "∞" if value > 0 else "−∞"
    if not 0 < uncertainty < math.inf:
        uncertainty = abs(value) / 10 or 10
    decimals = 1 - math.floor(math.log10(uncertainty))
    size = max(abs(value), uncertainty)
    if 1e-4 <= size < 1e12:
        text = f"{value:z,.{min(max(decimals, 0), 16)}f}"
    else:
        text = f"{value:.{min(decimals + math.floor(math.log10(size)), 16)}e}"
    return text.replace("-", "−")


def format_count(count: int, noun: str) -> str:
    """Format a count with its noun, which takes an "s" in the plural: "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
