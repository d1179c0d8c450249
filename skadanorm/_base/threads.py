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


class _SharedLimit:
    """Holds some BLAS libraries to one thread for as long as any caller needs that.

    The setting is global: callers that each saved and restored it could leave it at 1.
    """

    def __init__(self, *, of_scipy: bool) -> None:
        self._of_scipy = of_scipy
        self._lock = threading.Lock()
        self._n_holders = 0
        self._limiter: Any = None

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if self._n_holders == 0:
                self._limiter = _libraries(self._of_scipy).limit(limits=1)
            self._n_holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._n_holders -= 1
                if self._n_holders == 0:
                    self._limiter.restore_original_limits()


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


_numpy_blas = _SharedLimit(of_scipy=False)

# The wheels of NumPy and SciPy each bring a BLAS whose idle threads spin. A solve goes
# back and forth between them, and takes twice as long if both have threads.
single_threaded_scipy = _SharedLimit(of_scipy=True).held


def map_blocks(
    function: Callable[[slice], Result], blocks: list[slice], n_jobs: int | None
) -> Iterator[Result]:
    """Yield the function's results in order, from `n_jobs` threads."""
    if len(blocks) < 2 or effective_n_jobs(n_jobs) == 1:
        yield from map(function, blocks)
        return
    wave = BLOCKS_PER_WAVE * effective_n_jobs(n_jobs)
    with _numpy_blas.held(), Parallel(n_jobs, require="sharedmem") as parallel:
        for start in range(0, len(blocks), wave):
            yield from parallel(map(delayed(function), blocks[start : start + wave]))
