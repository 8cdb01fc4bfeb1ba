"""Parses a pickle into inert records. No name in it is imported, and none is called."""

import io
import pickle
import re
from collections.abc import Container
from typing import Any, ClassVar, Self

from ..errors import InputError
from ..formatting import quote_value


class Record:
    """An object in a pickle. The subclass stands for a class or function that the pickle names.

    Attributes
    ----------
    name : str
        The module and the qualified name of that class or function.
    arguments : tuple
        What it would have been called with.
    state : object
        What `__setstate__` would have received.
    """

    name: ClassVar[str]
    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: object) -> Self:
        target = cls
        if cls.name.endswith("reg._reconstructor"):  # how protocols 0 and 1 create an instance
            target, arguments = arguments[0], ()
        record = object.__new__(target)  # pyright: ignore[reportArgumentType]
        record.arguments = arguments
        return record

    def __setstate__(self, state: object) -> None:
        self.state = state


def is_pickle(content: bytes) -> bool:
    """Test whether `content` begins as a pickled object does, in any protocol."""
    return bool(re.match(rb"\x80[\x02-\x05]|c[\w.]+\n\w+\n", content))


def parse_pickle(content: bytes, allowlist: Container[str]) -> object:
    """Return the pickled value, with a `Record` in place of each instance of a class.

    Raises
    ------
    InputError
        If the pickle names a class or a function that is not in `allowlist`.
    """

    class RecordUnpickler(pickle.Unpickler):
        def find_class(self, module_name: str, global_name: str, /) -> type[Record]:
            if (name := f"{module_name}.{global_name}") not in allowlist:
                raise InputError(
                    f"it is a pickle that refers to {quote_value(name)}, which is not part of a "
                    "model or posterior of bayestwin 0.1.0. If that is your own basis or a "
                    "function of Features, pass it to load_legacy_pickle(path, allowed=[…])"
                )
            return type("Record", (Record,), {"name": name})

    return RecordUnpickler(io.BytesIO(content)).load()
