"""Threads over blocks of rows, and limits that keep BLAS's own from competing."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

# Results are made in waves of this many blocks a thread, so unread ones cannot pile up.
BLOCKS_PER_WAVE = 8


def map_blocks(
    function: Callable[[slice], Result], blocks: list[slice], n_jobs: int | None
) -> Iterator[Result]:
    """Yield the function's results in order, from `n_jobs` threads."""
    # Left to Parallel, None would ignore parallel_config, whose default is processes.
    n_threads = 1 if len(blocks) < 2 else effective_n_jobs(n_jobs)
    if n_threads == 1:
        yield from map(function, blocks)
        return
    wave = BLOCKS_PER_WAVE * n_threads
    with Parallel(n_threads, require="sharedmem") as parallel:
        for start in range(0, len(blocks), wave):
            with _hold_blas(n_spared=0):
                results = parallel(map(delayed(function), blocks[start : start + wave]))
            yield from results


def one_threaded_blas() -> Any:
    """Let only one BLAS library use its threads, as a context or a decorator.

    The wheels of NumPy and SciPy each bring a BLAS whose idle threads spin. A solve
    goes back and forth between them, and takes twice as long if both have threads.
    """
    return _hold_blas(n_spared=1)


@contextmanager
def _hold_blas(n_spared: int) -> Iterator[None]:
    # The setting is the process's, so threads that each saved and restored it could
    # leave it at 1. No lock helps: threadpoolctl 3.8 ignores all threads but one.
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    # A library that is at 1 may be held there by another thread, and is left to it.
    libraries = _blas().info()
    paths = sorted(each["filepath"] for each in libraries if each["num_threads"] != 1)
    with _blas().select(filepath=paths[n_spared:]).limit(limits=1):
        yield


@cache
def _blas() -> Any:
    """The libraries, which take milliseconds to find."""
    return ThreadpoolController().select(user_api="blas")
