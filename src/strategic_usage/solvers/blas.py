"""Holding BLAS to one thread: more would fight the services' own threads, and round differently."""

import os
from contextlib import AbstractContextManager
from threading import Lock
from typing import Any


def one_blas_thread() -> AbstractContextManager[None]:
    """The limit may be the whole process's, so it stays until the last thread that needs it has left."""
    process = os.getpid()
    return _limits.get(process) or _limits.setdefault(process, _Limit())


class _Limit:
    def __init__(self) -> None:
        from threadpoolctl import ThreadpoolController

        self._blas = ThreadpoolController().select(user_api="blas")
        self._lock, self._holders, self._to_undo = Lock(), 0, list[Any]()

    def __enter__(self) -> None:
        with self._lock:
            if any(library.num_threads != 1 for library in self._blas.lib_controllers):
                self._to_undo.append(self._blas.limit(limits=1))
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            while self._to_undo and not self._holders:
                self._to_undo.pop().restore_original_limits()


_limits: dict[int, _Limit] = {}  # By process, as a fork leaves the holders behind.
