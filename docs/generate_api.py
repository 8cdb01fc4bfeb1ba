"""Writes docs/api.md from the signatures and the docstrings of the exported names."""

import inspect
import re
from annotationlib import Format
from collections.abc import Callable, Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path

PATH = Path(__file__).with_name("api.md")
PACKAGES = "analytic", "models", "validation", "reports", "estimators"
INTRODUCTION = """# API

`make api` generates this page from the code. `help(name)` gives the parameters, shapes, return
value and errors. Bad input raises `InputError`, a `ValueError`. A `seed` is an integer or a NumPy
generator, and intervals have equal tails. A subclass lists only what it adds to an exported base.
"""


def format_signature(name: str, function: Callable[..., object]) -> str:
    """Format a call without its annotations, and without `self`."""
    signature = inspect.signature(function, annotation_format=Format.STRING)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self" and not parameter.name.startswith("_")
    ]
    text = str(signature.replace(parameters=parameters, return_annotation=signature.empty))
    return name + re.sub(r"<function (\S+) at 0x\w+>", r"\1", text)


def get_summary(value: object) -> str:
    """Get the first paragraph of a docstring, as one table cell."""
    paragraph = (inspect.getdoc(value) or "").split("\n\n")[0]
    return " ".join(paragraph.split()).replace("|", r"\|")


def iter_members(owner: type, exported: list[object]) -> Iterator[tuple[str, str]]:
    """Yield the public methods and properties that no exported base class has."""
    bases = [base for base in owner.__mro__[1:] if base in exported]
    names = {
        name: None
        for base in owner.__mro__
        if base.__module__.startswith("bayestwin.")
        for name in vars(base)
        if not name.startswith("_") and not any(hasattr(other, name) for other in bases)
    }
    for name in sorted(names):
        member = getattr(owner, name)
        summary = get_summary(member.func if isinstance(member, cached_property) else member)
        if isinstance(member, property | cached_property) and summary:
            yield f".{name}", summary
        elif inspect.isroutine(member) and summary and not name.startswith("set_"):
            yield format_signature(f".{name}", member), summary


def generate_page() -> str:
    """Generate the text of the page."""
    modules = [import_module(f"bayestwin.{package}") for package in PACKAGES]
    exported = [getattr(module, name) for module in modules for name in module.__all__]
    lines = [INTRODUCTION]
    for module in modules:
        values = {name: getattr(module, name) for name in module.__all__}
        lines += [f"## `{module.__name__}`", "", "| Name | Purpose |", "|---|---|"]
        for name, value in values.items():
            is_built_by_user = callable(value) and not name.endswith(("Posterior", "Error"))
            call = format_signature(name, value) if is_built_by_user else name
            lines.append(f"| `{call}` | {get_summary(value)} |")
        for name, value in values.items():
            if isinstance(value, type) and (members := list(iter_members(value, exported))):
                lines += ["", f"### `{name}`", "", "| Member | Purpose |", "|---|---|"]
                lines += [f"| `{call}` | {summary} |" for call, summary in members]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PATH.write_text(generate_page(), encoding="utf-8")
