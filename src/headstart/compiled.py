"""Compiled kernels, and running them on several cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar, cast

import numba

from headstart.progress import track

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")


def kernel(function: Function, **options: Any) -> Function:
    """Compile a function with Numba: serial, free of the GIL, and cached on disk.

    Keep a kernel in one file with the kernels it calls, or its cache goes stale.
    """
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No folder is writable, as in a read-only install.
        return cast(Function, numba.njit(**options)(function))


def fast_kernel(function: Function) -> Function:
    """Compile a kernel whose sums may be reordered, so that its loops use vector instructions."""
    return kernel(function, fastmath={"reassoc", "contract", "arcp", "afn", "nsz"})


def count_threads(n_jobs: int | None) -> int:
    """Return the threads that `n_jobs` asks for: None is one, -1 every core, -2 all but one."""
    if n_jobs is not None and n_jobs < 0:
        from joblib import cpu_count

        return max(1, int(cpu_count()) + 1 + n_jobs)
    return n_jobs or 1


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], n_threads: int, description: str = ""
) -> list[Result]:
    """Return `work(item)` for each item, in order, under a progress bar if it has a description.

    These threads share memory, so they stay local when joblib's backend is a cluster.
    """
    if n_threads == 1 and not description:
        return [work(item) for item in items]
    items = list(items)
    with ThreadPoolExecutor(n_threads) as pool:
        results = pool.map(work, items)
        return list(track(results, description, len(items)) if description else results)


def one_blas_thread() -> AbstractContextManager[Any]:
    """Keep matrix products serial within a block: their last bits depend on the thread count."""
    return cast(AbstractContextManager[Any], _thread_pools().limit(limits=1, user_api="blas"))


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
