"""The base class of the results of all checks: a status and its reasons."""

import textwrap
from dataclasses import dataclass
from html import escape
from typing import Literal

from ..analytic.formatting import TextTable, escape_control_characters

type Status = Literal["pass", "fail", "inconclusive"]

_LINE_WIDTH = 100


@dataclass(frozen=True, repr=False, eq=False)
class CheckResult:
    """The result of a check. It is true only for a pass, so `assert check(…)` is safe.

    Attributes
    ----------
    status : {"pass", "fail", "inconclusive"}
    reasons : tuple of str
        Why it is not a pass: each finding, its meaning and a remedy.
    """

    status: Status
    reasons: tuple[str, ...]

    @property
    def summary(self) -> str:
        """The outcome in one or two sentences."""
        raise NotImplementedError

    def _list_messages(self) -> tuple[str, ...]:
        """Return the items that are printed under the summary."""
        return self.reasons

    def _build_table(self) -> TextTable | None:
        """Return the table that is printed last, if any."""
        return None

    def __bool__(self) -> bool:
        return self.status == "pass"

    def __repr__(self) -> str:
        lines = [textwrap.fill(f"{self.status.upper()}: {self.summary}", _LINE_WIDTH)]
        for message in map(escape_control_characters, self._list_messages()):
            lines.append(
                textwrap.fill(message, _LINE_WIDTH, initial_indent="- ", subsequent_indent="  ")
            )
        table = self._build_table()
        return "\n".join([*lines, "", repr(table)] if table else lines)

    def _repr_html_(self) -> str:
        items = "".join(f"<li>{escape(message)}</li>" for message in self._list_messages())
        table = self._build_table()
        return (
            f"<div><p><strong>{self.status.upper()}</strong>: {escape(self.summary)}</p>"
            f"<ul>{items}</ul>{table._repr_html_() if table else ''}</div>"
        )
