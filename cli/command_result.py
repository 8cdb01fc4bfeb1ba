"""What a command produces, before anything is printed or written."""

from dataclasses import dataclass, field

from ..validation.check_result import Status


@dataclass(frozen=True)
class CommandResult:
    """The outputs of one command.

    Attributes
    ----------
    text : str
        What is printed by default.
    record : dict
        What `--json` prints.
    status : {"pass", "fail", "inconclusive"} or None
        None if nothing was checked.
    files : dict from file name to content
    """

    text: str = ""
    record: dict[str, object] = field(default_factory=dict)
    status: Status | None = None
    files: dict[str, bytes | memoryview] = field(default_factory=dict)
