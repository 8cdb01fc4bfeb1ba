"""What a worked example returns."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps

from ...analytic import InputError
from ..page import Page, Panel, Section, build_page


@dataclass(frozen=True, repr=False, eq=False)
class Example:
    """A worked example. It prints as its text, and a notebook shows its figures too.

    Attributes
    ----------
    title : str
    paragraphs : sequence of str
    panels : sequence of Panel
        The figures.
    results : mapping of str to object
        The numbers behind the text and the figures.
    """

    title: str
    paragraphs: Sequence[str]
    panels: Sequence[Panel]
    results: Mapping[str, object]

    def page(self) -> Page:
        """Render the example as a `Page` of its own."""
        return build_page("A worked example", [Section(self.title, self.paragraphs, self.panels)])

    def __repr__(self) -> str:
        return "\n\n".join([self.title, *self.paragraphs])

    def _repr_html_(self) -> str:
        return self.page()._repr_html_()


def format_call(function: Callable[..., Example], *args: object, **kwargs: object) -> str:
    """Format a call of `function` as Python, with its defaults written out."""
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    return f"{function.__name__}({', '.join(f'{k}={v}' for k, v in bound.arguments.items())})"


def add_call_to_errors[**P](function: Callable[P, Example]) -> Callable[P, Example]:
    """Make an `InputError` name the example's arguments, not those of the models inside it."""

    @wraps(function)
    def run_example(*args: P.args, **kwargs: P.kwargs) -> Example:
        try:
            return function(*args, **kwargs)
        except InputError as error:
            call = format_call(function, *args, **kwargs)
            raise InputError(f"{call} needs other arguments, because {error}") from None

    return run_example
