"""Control of BLAS's threads, and a parallel map that takes their place."""

import contextvars
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, wraps
from typing import Any

_MAX_THREAD_COUNT = 8  # the mapped work is limited by memory bandwidth


@cache
def _list_blas_libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401 (loads SciPy's BLAS, so that it is found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


class _SingleThreadLimit:
    """Keeps BLAS at one thread while any call holds the limit. Each method can be repeated."""

    def __init__(self) -> None:
        self._lock, self._holders = threading.RLock(), set[object]()
        self.thread_counts = list[int]()  # BLAS's own settings, until they have been restored

    def acquire(self, holder: object) -> None:
        with self._lock:
            self._holders.add(holder)
            if not self.thread_counts:
                self.thread_counts = [each.get_num_threads() for each in _list_blas_libraries()]
                for library in _list_blas_libraries():
                    library.set_num_threads(1)

    def release(self, holder: object) -> None:
        with self._lock:
            self._holders.discard(holder)
            if self.thread_counts and not self._holders:
                for library, count in zip(_list_blas_libraries(), self.thread_counts, strict=True):
                    library.set_num_threads(count)
                self.thread_counts = []

    def reset(self) -> None:
        """Release the holders of the threads that a fork has left behind."""
        self._lock, self._holders = threading.RLock(), set[object]()
        self.release(None)


_LIMIT = _SingleThreadLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_LIMIT.reset)


def single_blas_thread[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Decorate `function` to run with BLAS limited to one thread, in the whole process."""

    @wraps(function)
    def call_with_limit(*args: P.args, **kwargs: P.kwargs) -> R:
        holder = object()
        try:
            _LIMIT.acquire(holder)
            result = function(*args, **kwargs)
            _LIMIT.release(holder)
        except BaseException:  # Ctrl-C may also have interrupted the release
            _LIMIT.release(holder)
            raise
        return result

    return call_with_limit


@single_blas_thread
def map_in_threads[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Apply `function` on the threads that BLAS may use, so `OMP_NUM_THREADS` limits both.

    `items` is consumed in the caller's thread, a few ahead of the work.
    """
    if (thread_count := min(max(_LIMIT.thread_counts, default=1), _MAX_THREAD_COUNT)) == 1:
        return list(map(function, items))
    context = contextvars.copy_context()  # which holds NumPy's error state
    with ThreadPoolExecutor(thread_count) as executor:
        results = executor.map(
            lambda item: context.copy().run(function, item), items, buffersize=2 * thread_count
        )
        return list(results)
