"""Progress on a terminal, and signal handling."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import FrameType
from typing import NoReturn

type SignalHandler = Callable[[int, FrameType | None], object]

_SHOW_CURSOR = b"\x1b[?25h\n"
_TERMINATION_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")


def show_spinner(description: str) -> AbstractContextManager[object]:
    """Show a spinner while the block runs, if standard error is a terminal."""
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console

    return Console(stderr=True).status(description)


@contextmanager
def handle_termination_signals(handler: SignalHandler) -> Iterator[None]:
    """Call `handler` on SIGINT, SIGTERM and SIGHUP while the block runs."""
    numbers = [getattr(signal, name) for name in _TERMINATION_SIGNALS if hasattr(signal, name)]
    # nohup ignores SIGHUP, and that must hold.
    numbers = [n for n in numbers if n == signal.SIGINT or signal.getsignal(n) != signal.SIG_IGN]
    previous_handlers = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, previous_handler in previous_handlers.items():
            signal.signal(number, previous_handler)


def exit_immediately(signal_number: int, _: FrameType | None) -> NoReturn:
    """End the process without unwinding, since the compiler's callbacks can swallow exceptions."""
    if os.isatty(2):
        os.write(2, _SHOW_CURSOR)
    os._exit(128 + signal_number)


def raise_system_exit(signal_number: int, _: FrameType | None) -> NoReturn:
    """End the process by an exception, so that temporary files are removed."""
    raise SystemExit(128 + signal_number)
