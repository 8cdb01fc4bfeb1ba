"""The entry point. It imports nothing slow, so that `--help` returns at once."""

import gc
import io
import os
import shlex
import sys
import traceback
from collections.abc import Sequence

from .arguments import build_parser
from .terminal import exit_immediately, handle_termination_signals
from .worker import start_worker

EXIT_BAD_INPUT, EXIT_BUG, EXIT_INTERRUPTED, EXIT_BROKEN_PIPE = 2, 70, 130, 141
_MAX_MESSAGE_LENGTH = 900
# Imports allocate millions of long-lived objects, which frequent collections would scan in vain.
_GC_THRESHOLD = 2_000_000


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command.

    Parameters
    ----------
    argv : sequence of str, optional
        The arguments; by default those of the process.

    Returns
    -------
    int
        The exit status: 0 pass or nothing checked, 1 fail, 2 bad input, 3 inconclusive, 70 a bug,
        130 interrupted, 141 standard output closed.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every terminal can print σ.
    gc_thresholds = gc.get_threshold()
    gc.set_threshold(_GC_THRESHOLD)
    try:
        return _run(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    finally:
        if argv is None:  # The process is about to exit, and collecting would delay that.
            gc.freeze()
        gc.set_threshold(*gc_thresholds)


def _run(argv: list[str]) -> int:
    arguments = vars(build_parser().parse_args(argv))
    arguments["command_line"] = shlex.join(["bayestwin", *argv])
    is_fit = arguments["command"] not in ("spectrum", "examples")
    is_sampling = is_fit and not arguments.keys() & {"no_sample", "draws"}
    with handle_termination_signals(exit_immediately), start_worker(is_sampling) as worker:
        from ..analytic import InputError
        from .commands import run_command

        try:
            text, exit_status = run_command(arguments, worker)
        except (InputError, OSError) as error:
            return _report_error(str(error))
        except MemoryError:
            return _report_error("out of memory: use fewer rows, coefficients or draws")
        except Exception:
            traceback.print_exc()  # Python's own status, 1, would mean a failed check.
            return EXIT_BUG
    try:
        print(text, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the exit flushes again
        if isinstance(error, BrokenPipeError):  # as under `| head`
            return EXIT_BROKEN_PIPE
        return _report_error(f"cannot write to standard output: {error.strerror}")
    return exit_status


def _report_error(message: str) -> int:
    from ..analytic.formatting import truncate_text

    lines = [truncate_text(line, _MAX_MESSAGE_LENGTH) for line in message.split("\n")[:5]]
    print("bayestwin:", "\n".join(lines), file=sys.stderr)
    return EXIT_BAD_INPUT
