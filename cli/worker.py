"""A second process, which imports PyMC and samples while the main process fits and draws."""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from concurrent.futures import Executor

_THREAD_VARIABLE = "OPENBLAS_NUM_THREADS"


class Worker:
    """Runs calls on `executor`, or without one in this process."""

    def __init__(self, executor: Executor | None = None) -> None:
        self._executor = executor

    @property
    def is_concurrent(self) -> bool:
        """Whether a submitted call runs while the caller continues."""
        return self._executor is not None

    def submit[**P, T](
        self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs
    ) -> Callable[[], T]:
        """Schedule a picklable call. Call the returned function once, to wait for its result."""
        if self._executor is None:
            return partial(function, *args, **kwargs)
        # The executor would pickle in another thread, while the caller fills the arguments' caches.
        payload = pickle.dumps(partial(function, *args, **kwargs))
        return self._executor.submit(_call_pickled, payload).result


@contextmanager
def start_worker(is_needed: bool) -> Iterator[Worker]:
    """Fork a worker process if it `is_needed` and can run in parallel; kill it after the block."""
    # Once NumPy is imported, the process may have threads, and forking is unsafe.
    core_count = os.process_cpu_count() or 1
    can_fork = sys.platform == "linux" and "numpy" not in sys.modules
    if not (is_needed and can_fork and core_count > 1):
        yield Worker()
        return
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    # OpenBLAS's threads wait by spinning, so each process gets its own half of the cores.
    is_limit_ours = not os.environ.keys() & {"OMP_NUM_THREADS", _THREAD_VARIABLE}
    if is_limit_ours:
        os.environ[_THREAD_VARIABLE] = str(core_count // 2)
    switch_interval = sys.getswitchinterval()
    executor = ProcessPoolExecutor(1, multiprocessing.get_context("fork"), _initialize_worker)
    try:
        executor.submit(_import_sampler)
        # A thread passes the draws through a pipe, and needs the interpreter lock for every 64 kB.
        sys.setswitchinterval(1e-4)
        yield Worker(executor)
    finally:
        executor.kill_workers()
        sys.setswitchinterval(switch_interval)
        if is_limit_ours:
            del os.environ[_THREAD_VARIABLE]


def _initialize_worker() -> None:
    """Leave Ctrl-C to the main process, and exit as soon as that does."""
    import multiprocessing

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


def import_with_arviz(*names: str) -> None:
    """Import modules that import ArviZ, and keep it from loading JAX, which takes a second.

    Where JAX is installed, ArviZ registers it as a lazy module. SciPy's next array call loads that.
    """
    was_imported = "jax" in sys.modules
    for name in names:
        import_module(name, __package__)
    if not was_imported:
        sys.modules.pop("jax", None)


def _call_pickled(payload: bytes) -> Any:
    return pickle.loads(payload)()


def _import_sampler() -> None:
    import_with_arviz("pymc", "nutpie", ".sampling")
