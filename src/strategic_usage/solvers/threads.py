"""Spreading independent work over the cores, so that no result depends on their number."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from threading import Event, Lock, get_ident
from typing import Any, Generic, NamedTuple, TypeVar

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")

_alone = ContextVar("alone", default=False)
_abandoned: ContextVar[Event | None] = ContextVar("_abandoned", default=None)
"""Is set once nobody waits for this thread's work."""


def each(work: Callable[[_Item], _Answer], items: Sequence[_Item]) -> list[_Answer]:
    """`work` for every item, in order.

    The caller works through the items, and any idle cores join in. So `work` may call `each` in its turn,
    and the last of a round's fits gets the cores that the others have left.
    """
    if len(items) > 1 and not _alone.get():
        crew = _crew(os.getpid())
        if (idle := crew.cores - len(crew.busy | {get_ident()})) > 0:
            with one_blas_thread():
                return _Job(crew, work, items).run(helpers=min(idle, len(items) - 1))
    return [work(item) for item in items]


def in_parts(work: Callable[[slice], _Answer], rows: int, size: int) -> list[_Answer]:
    """`work` for each run of `size` rows, in order. The cuts do not depend on the number of cores."""
    if rows <= size:
        return [work(slice(0, rows))]
    return each(work, [slice(start, start + size) for start in range(0, rows, size)])


@contextmanager
def one_thread() -> Iterator[None]:
    """Within this block no work is spread, as suits a worker that has one core."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def alone() -> bool:
    """Whether this code runs within `one_thread`."""
    return _alone.get()


def check_interrupt() -> None:
    """Stop a helper whose work nobody waits for. Call it between long stretches of compiled code."""
    if (event := _abandoned.get()) and event.is_set():
        raise KeyboardInterrupt


class _Crew(NamedTuple):
    cores: int
    pool: ThreadPoolExecutor
    busy: set[int]  # The threads that are at work, and not waiting.


@cache
def _crew(process: int) -> _Crew:
    """This process's threads, as none survive a fork. OMP_NUM_THREADS limits them, as it does BLAS."""
    from joblib import cpu_count

    limit = os.environ.get("OMP_NUM_THREADS", "")
    cores = max(min(cpu_count(), int(limit)), 1) if limit.isdecimal() else cpu_count()
    return _Crew(cores, ThreadPoolExecutor(cores, "strategic-usage"), set())


class _Job(Generic[_Item, _Answer]):
    def __init__(self, crew: _Crew, work: Callable[[_Item], _Answer], items: Sequence[_Item]) -> None:
        self.crew, self.work, self.waiting = crew, work, deque(enumerate(items))
        self.answers: list[Any] = [None] * len(items)
        self.errors: dict[int, Exception] = {}
        self.over = Event()

    def run(self, helpers: int) -> list[_Answer]:
        """Do the work. An error is that of the first item to have one, as it would be without threads."""
        busy, me = self.crew.busy, get_ident()
        nested = me in busy
        try:
            busy.add(me)
            called = [self.crew.pool.submit(copy_context().run, self._help) for _ in range(helpers)]
            self._take_turns()
            for helper in called:
                if not helper.cancel():  # Waiting for one that has not begun could be for ever.
                    busy.discard(me)
                    helper.result()
        finally:
            self.over.set()
            (busy.add if nested else busy.discard)(me)
        if self.errors:
            raise self.errors[min(self.errors)]
        return self.answers

    def _help(self) -> None:
        _abandoned.set(self.over)
        self.crew.busy.add(get_ident())
        try:
            self._take_turns()
        finally:
            self.crew.busy.discard(get_ident())

    def _take_turns(self) -> None:
        while not self.errors:
            check_interrupt()
            try:
                place, item = self.waiting.popleft()
            except IndexError:
                return
            try:
                self.answers[place] = self.work(item)
            except Exception as error:
                self.errors[place] = error


def one_blas_thread() -> AbstractContextManager[None]:
    """Within this block BLAS uses one thread, as its rounding depends on their number."""
    process = os.getpid()
    return _limits.get(process) or _limits.setdefault(process, _Limit())


class _Limit:
    """The limit may be the whole process's, so it stays until the last thread that needs it has left."""

    def __init__(self) -> None:
        from threadpoolctl import ThreadpoolController

        self._blas = ThreadpoolController().select(user_api="blas").lib_controllers
        self._lock, self._holders, self._to_undo = Lock(), 0, list[tuple[Any, int]]()

    def __enter__(self) -> None:
        with self._lock:
            for library in self._blas:
                if (threads := library.num_threads) != 1:
                    self._to_undo.append((library, threads))
                    _set_threads(library, 1)
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            while self._to_undo and not self._holders:
                _set_threads(*self._to_undo.pop())


def _set_threads(library: Any, threads: int) -> None:
    # From threadpoolctl 3.8, OpenBLAS's public setter ignores every thread but the first to have called it.
    getattr(library, "_real_set_num_threads", library.set_num_threads)(threads)


_limits: dict[int, _Limit] = {}  # By process, as a fork leaves the holders behind.
