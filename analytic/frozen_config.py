"""The base class of models, bases and priors."""

from dataclasses import Field
from typing import Any, ClassVar

from .formatting import format_as_python


class FrozenConfig:
    """A frozen dataclass that prints as the Python that constructs it."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    def __repr__(self) -> str:
        return format_as_python(self)

    def _store(self, **validated: object) -> None:
        """Replace fields by their validated values, from `__post_init__`."""
        vars(self).update(validated)
