"""The progress line of a long numerical integration."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..analytic.integration.quadrature import ProgressCallback

_DELAY_SECONDS = 2.0


@contextmanager
def show_progress(is_enabled: bool | None, tolerance: float) -> Iterator[ProgressCallback]:
    """Yield a callback that rewrites one line on standard error, after a short delay."""
    if is_enabled is None:
        is_enabled = sys.stderr.isatty() or "ipykernel" in sys.modules
    start, width = time.monotonic(), 0

    def report(node_count: int, error: float) -> None:
        nonlocal width
        if is_enabled and (elapsed := time.monotonic() - start) > _DELAY_SECONDS:
            line = (
                f"Integrating: {node_count:,} nodes, error {error:.1g} "
                f"(tolerance {tolerance:g}), {elapsed:.0f} s"
            )
            width = max(width, len(line))
            print(f"\r{line:<{width}}", end="", file=sys.stderr, flush=True)

    try:
        yield report
    finally:
        if width:
            print(f"\r{'':<{width}}\r", end="", file=sys.stderr, flush=True)
