"""Atomic replacement of a file: a reader sees the old contents or the complete new ones."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block ends without an exception.

    As with a direct write, a symbolic link is followed, and an existing file keeps its mode and,
    where the process may set them, its owner and group. Missing directories are created. A device
    or a pipe cannot be replaced, so its own path is yielded.

    Raises
    ------
    OSError
        If the file cannot be written. The temporary file is removed.
    """
    try:
        original = Path(path).stat()
    except FileNotFoundError:
        original = None
    if original and not stat.S_ISREG(original.st_mode):
        yield Path(path)
        return
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{target.name[:48]}.{os.urandom(6).hex()}.partial")
    try:
        # The new contents of a private file must not be readable while they are written.
        temporary.touch(0o600 if original else 0o666, exist_ok=False)
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        if original:
            with suppress(OSError, AttributeError):  # Windows has no chown
                os.chown(temporary, original.st_uid, original.st_gid)
            temporary.chmod(stat.S_IMODE(original.st_mode))
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
