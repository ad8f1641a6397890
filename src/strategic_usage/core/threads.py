"""Spreading a round's independent work over the cores. Each piece is serial, so no result depends on it."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Event
from typing import TypeVar

from strategic_usage.solvers.blas import one_blas_thread
from strategic_usage.solvers.interrupts import abandoned

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")

_alone = ContextVar("alone", default=False)


@contextmanager
def one_thread() -> Iterator[None]:
    """For workers that already have a core each."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def alone() -> bool:
    """Whether this is such a worker."""
    return _alone.get()


def each(work: Callable[[_Item], _Answer], items: Sequence[_Item], *, threads: bool) -> list[_Answer]:
    """`work` for every item, in order. `threads` says that several at once is safe and worth it."""
    pool = _pool(os.getpid()) if threads and len(items) > 1 and not _alone.get() else None
    if pool is None:
        return [work(item) for item in items]
    over = Event()

    def work_until_abandoned(item: _Item) -> _Answer:
        abandoned.set(over)
        return work(item)

    try:
        with one_blas_thread():
            return list(pool.map(work_until_abandoned, items))
    finally:
        over.set()


@cache
def _pool(process: int) -> ThreadPoolExecutor | None:
    """One for each process, as threads do not survive a fork. OMP_NUM_THREADS limits it, as it does BLAS."""
    from joblib import cpu_count

    limit = os.environ.get("OMP_NUM_THREADS", "")
    cores = min(cpu_count(), int(limit)) if limit.isdecimal() else cpu_count()
    # Work that is already in the pool must not wait for the pool.
    return ThreadPoolExecutor(cores, "strategic-usage", _alone.set, (True,)) if cores > 1 else None
