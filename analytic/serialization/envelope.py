"""What model files and posterior files share: the format marker, the version and the errors."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from zipfile import BadZipFile

from ..atomic_write import write_atomically
from ..errors import InputError
from ..formatting import quote_value
from .model_codec import Json

type PathLike = str | os.PathLike[str]

_DECODING_ERRORS = (
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError),
    *(EOFError, MemoryError, UnpicklingError, BadZipFile, zlib.error),
)


def validate_envelope(document: Json, noun: str, max_version: int) -> dict[str, Json]:
    """Return `document` if its format is "bayestwin-`noun`" and its version can be read."""
    marker = f"bayestwin-{noun}"
    if not isinstance(document, dict) or document.get("format") != marker:
        raise InputError(f'it is not a saved {noun}, which would have "format": "{marker}"')
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise InputError(
            f"version must be a whole number of at least 1, got {quote_value(version)}"
        )
    if version > max_version:
        raise InputError(
            f"it has version {version}, from a newer release, and this one reads up to version "
            f"{max_version}: upgrade bayestwin"
        )
    return document


@contextmanager
def translate_load_errors(noun: str, path: PathLike) -> Iterator[None]:
    """Raise each failure to read or decode `path` as an `InputError` that names the file."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
    except InputError as error:
        cause = error
    except _DECODING_ERRORS as error:
        cause = f"it is damaged, or not a saved {noun} ({error})"
    else:
        return
    raise InputError(f"cannot load a {noun} from {path}: {cause}") from None


@contextmanager
def write_file(noun: str, path: PathLike) -> Iterator[Path]:
    """Yield the temporary path of an atomic write, and raise `OSError` as `InputError`."""
    try:
        with write_atomically(path) as temporary:
            yield temporary
    except OSError as error:
        raise InputError(f"cannot write the {noun} to {path}: {error.strerror}") from None
