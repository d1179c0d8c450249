"""Threads over blocks of rows, and limits that keep BLAS's own from competing."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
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
            with _single_threaded(of_scipy=False):
                results = parallel(map(delayed(function), blocks[start : start + wave]))
            yield from results


def single_threaded_scipy() -> Any:
    """Hold the BLAS of SciPy's wheel to one thread, as a context or a decorator.

    The wheels of NumPy and SciPy each bring a BLAS whose idle threads spin. A solve
    goes back and forth between them, and takes twice as long if both have threads.
    """
    return _single_threaded(of_scipy=True)


@contextmanager
def _single_threaded(*, of_scipy: bool) -> Iterator[None]:
    # The setting is the process's, so threads that each saved and restored it could
    # leave it at 1. No lock helps: threadpoolctl 3.8 ignores all threads but one.
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    # A library that is at 1 may be held there by another thread, and is left to it.
    libraries = _libraries(of_scipy)
    paths = [each["filepath"] for each in libraries.info() if each["num_threads"] != 1]
    with libraries.select(filepath=paths).limit(limits=1):
        yield


@cache
def _libraries(of_scipy: bool) -> Any:
    """The BLAS bundled with SciPy's wheel, or all the others."""
    blas = ThreadpoolController().select(user_api="blas")
    paths = [Path(library["filepath"]) for library in blas.info()]
    return blas.select(
        filepath=[
            str(path)
            for path in paths
            if bool({"scipy.libs", "scipy"} & set(path.parts[-3:-1])) == of_scipy
        ]
    )
