"""The routes that use threads give the dense formula's answer, and restore BLAS's settings."""

import itertools
import sys
import threading

import numpy as np
import pytest
from bayestwin.analytic import Features, InputError, Linear, Regression, search_period
from bayestwin.analytic.numerics.threads import map_in_threads, single_blas_thread
from threadpoolctl import threadpool_info, threadpool_limits


@pytest.fixture(autouse=True)
def allow_two_threads():
    with threadpool_limits(2, "blas"):
        yield


def get_blas_thread_counts():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_limit_ends_with_outermost_call_even_after_error():
    @single_blas_thread
    def divide_in_threads():
        assert single_blas_thread(get_blas_thread_counts)() == get_blas_thread_counts() == {1}
        map_in_threads(lambda value: 1 / value, [1, 0])

    with pytest.raises(ZeroDivisionError):
        divide_in_threads()
    assert get_blas_thread_counts() == {2}


def test_limit_is_restored_after_interrupt_at_any_line():
    def interrupt_at_line(line_index):
        counter = itertools.count()

        def trace_line(frame, event, _):
            if not frame.f_code.co_filename.endswith("numerics/threads.py"):
                return None
            if next(counter) == line_index:
                raise KeyboardInterrupt
            return trace_line

        sys.settrace(trace_line)
        try:
            single_blas_thread(int)()
        except KeyboardInterrupt:
            return True
        finally:
            sys.settrace(None)
        return False

    single_blas_thread(int)()
    for line_index in itertools.count():
        was_interrupted = interrupt_at_line(line_index)
        assert get_blas_thread_counts() == {2}, line_index
        if not was_interrupted:
            break
    assert line_index > 15


def test_map_keeps_order_and_error_state_and_follows_blas_limit():
    with np.errstate(divide="raise"):
        results = map_in_threads(lambda index: (index, np.geterr()["divide"]), range(50))
    assert results == [(index, "raise") for index in range(50)]
    assert threading.get_ident() not in map_in_threads(lambda _: threading.get_ident(), range(4))
    with threadpool_limits(1, "blas"):
        assert map_in_threads(lambda _: threading.get_ident(), [0]) == [threading.get_ident()]


@pytest.mark.parametrize("shape", [(140_001, 17), (150, 3600)], ids=["tall", "wide"])
def test_threaded_fit_matches_dense_formula(shape):
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=shape), rng.normal(size=shape[0]), rng.uniform(1, 2, shape[0])
    exact = Regression(Linear(1), sigma=1, intercept=False).fit(x, y, weights)
    u, s, vt = np.linalg.svd(x * np.sqrt(weights)[:, None], full_matrices=False)
    mean = (y * np.sqrt(weights)) @ u * (s / (1 + s**2)) @ vt
    assert exact.mean == pytest.approx(mean, abs=1e-10)
    assert exact.sd == pytest.approx(np.sqrt(1 - s**2 / (1 + s**2) @ vt**2), rel=1e-7)
    assert get_blas_thread_counts() == {2}


def test_features_run_in_callers_thread_and_report_overflow():
    x, thread_ids = np.linspace(0, 1, 140_000), set()

    def evaluate(x):
        thread_ids.add(threading.get_ident())
        return 1e200 * x

    model = Regression(Features({f"f{k}": evaluate for k in range(16)}, tau0=1), sigma=1)
    with pytest.raises(InputError, match="cannot square"):
        model.fit(x, x)
    assert thread_ids == {threading.get_ident()}


def test_threaded_scan_matches_least_squares():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1000, 300)
    y = np.sin(2 * np.pi * x / 0.377) + rng.normal(size=300)
    search = search_period(x, y, 0.05, 100)
    for index in search.power.argmax(), *rng.integers(len(search.power), size=20):
        angles = 2 * np.pi * search.frequency[index] * x
        rss = np.linalg.lstsq(np.c_[np.ones(300), np.sin(angles), np.cos(angles)], y)[1].item()
        assert search.power[index] == pytest.approx(1 - rss / (300 * y.var()), abs=1e-3)
