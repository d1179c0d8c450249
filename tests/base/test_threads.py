"""Threads over blocks, and BLAS's settings left as they were found."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import joblib
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from skadanorm._base.threads import map_blocks, one_threaded_blas

BLOCKS = [slice(start, start + 1) for start in range(40)]


def blas_threads():
    libraries = sorted(threadpool_info(), key=lambda each: each["filepath"])
    return [each["num_threads"] for each in libraries if each["user_api"] == "blas"]


@pytest.fixture
def found():
    """Give BLAS two threads, from a thread that ends and so claims no control of it."""

    def elsewhere(function, *arguments):
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(function, *arguments).result()

    limits = elsewhere(threadpool_limits, 2, "blas")
    if set(blas_threads()) != {2}:
        pytest.skip("This BLAS has no threads to set.")
    yield blas_threads()
    elsewhere(limits.restore_original_limits)


class Holder:
    """Enters and leaves a context on a thread of its own, when told to."""

    def __init__(self, make_context):
        self.thread, self.stack = ThreadPoolExecutor(1), ExitStack()
        self.thread.submit(lambda: self.stack.enter_context(make_context())).result()

    def leave(self):
        self.thread.submit(self.stack.close).result()


@pytest.mark.parametrize("config", [{}, {"backend": "threading"}, {"backend": "loky"}])
def test_n_jobs_of_none_follows_parallel_config(config):
    both_running = threading.Barrier(2, timeout=30)

    def meet(block):
        both_running.wait()
        return block

    with joblib.parallel_config(n_jobs=2, **config):
        assert list(map_blocks(meet, BLOCKS, None)) == BLOCKS


def test_n_jobs_of_none_is_otherwise_this_thread():
    threads = map_blocks(lambda block: threading.current_thread(), BLOCKS, None)
    assert set(threads) == {threading.current_thread()}


def test_blas_is_limited_only_while_blocks_run(found):
    results = map_blocks(lambda block: blas_threads(), BLOCKS[:2], 2)
    assert 1 in next(results)
    assert blas_threads() == found


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 0, 2)])
def test_solves_in_threads_leave_blas_as_it_was(found, order):
    contexts = (
        one_threaded_blas,
        one_threaded_blas,
        lambda: threadpool_limits(1),
    )
    holders = [Holder(make) for make in contexts]
    for position in order:
        holders[position].leave()
    assert blas_threads() == found


def test_a_limit_that_another_thread_lifts_stays_lifted(found):
    other = Holder(lambda: threadpool_limits(1))
    with one_threaded_blas():
        other.leave()
    assert blas_threads() == found


def test_other_threads_can_set_limits_after_a_solve(found):
    with one_threaded_blas():
        pass
    other = Holder(lambda: threadpool_limits(1))
    during = blas_threads()
    other.leave()
    assert set(during) == {1}
