"""Replace the files in the output directory with one run's complete set.

All files of a run get the same modification time. That identifies an earlier run's files, so that
they can be deleted without touching a file that the user has added or edited.
"""

import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..analytic import InputError
from ..analytic.atomic_write import write_atomically
from .terminal import handle_termination_signals, raise_system_exit

_FILE_NAMES = (
    *("coefficients.csv", "predictions.csv", "groups.csv", "differences.csv"),
    *("model.json", "draws.nc", "report.html"),
)
# Every run writes one of these files, and each contains its signature.
_SIGNATURES = {"coefficients.csv": b"name,mean,sd,lower,upper\r\n", "report.html": b">bayestwin "}


def validate_output_directory(directory: Path) -> None:
    """Raise `InputError` if `directory` cannot be created or written, before any slow step."""
    nearest = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"--out must be a writable directory, but {nearest} is not")


def write_files(
    directory: Path, files: Mapping[str, bytes | memoryview], input_paths: Sequence[str]
) -> list[Path]:
    """Write all of `files` or none, and delete the other files of the previous run.

    Parameters
    ----------
    directory : Path
    files : mapping from file name to content
    input_paths : sequence of str
        The files that this run has read, which are never replaced or deleted.

    Returns
    -------
    list of Path
        Files with an output's name that remain, although this run neither read nor wrote them.

    Raises
    ------
    InputError
        If an output is a directory or an input, or cannot be written.
    """
    for path in (directory / name for name in files):
        if path.is_dir():
            raise InputError(f"{path} is a directory, so it cannot be written: give another --out")
        if is_input(path, input_paths):
            raise InputError(f"{path} is an input, and would be overwritten: give another --out")
    others = [directory / name for name in _FILE_NAMES if name not in files]
    others = [path for path in others if not is_input(path, input_paths)]
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with (
            handle_termination_signals(raise_system_exit),
            _lock_directory(directory),
            ExitStack() as pending_renames,
        ):
            stale_paths, timestamp = _find_stale_files(directory, others), time.time_ns()
            for name, content in files.items():
                temporary_path = pending_renames.enter_context(write_atomically(directory / name))
                _write_file(temporary_path, content, timestamp)
            with handle_termination_signals(lambda *_: None):  # Stopping now would mix two runs.
                pending_renames.close()
                for path in stale_paths:
                    path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {directory}: {error.strerror or error}") from None
    return [path for path in others if path.exists()]


def _write_file(path: Path, content: bytes | memoryview, timestamp: int) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        if path.is_file():  # not a device
            os.fsync(file.fileno())  # A full disk must raise before any file is renamed.
            os.utime(path, ns=(timestamp, timestamp))


def is_input(path: Path, input_paths: Sequence[str]) -> bool:
    """Return whether `path` is the same file as one of `input_paths`; "-" is standard input."""
    for input_path in input_paths:
        with suppress(OSError):
            status = os.fstat(0) if input_path == "-" else Path(input_path).stat()
            if os.path.samestat(path.stat(), status):
                return True
    return False


def _find_stale_files(directory: Path, candidates: Sequence[Path]) -> list[Path]:
    run_timestamps = {
        path.stat().st_mtime_ns
        for name, signature in _SIGNATURES.items()
        if (path := directory / name).is_file() and signature in path.read_bytes()
    }
    files = [path for path in candidates if path.is_file()]
    # A run that was killed leaves its temporary files; no other run holds the lock now.
    temporary_files = [
        path for name in _FILE_NAMES for path in directory.glob(f".{name}.*.partial")
    ]
    return temporary_files + [path for path in files if path.lstat().st_mtime_ns in run_timestamps]


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Make concurrent runs write one after the other, where the file system supports locks."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(directory, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
