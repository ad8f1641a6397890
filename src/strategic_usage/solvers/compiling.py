"""Telling whoever waits that code is being compiled, as it is once after each install."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from numba.core import event


def on_compiling(announce: Callable[[], object]) -> AbstractContextManager[Any]:
    """Within this block, call `announce` before the first function that is not in the cache is compiled."""
    return event.install_listener("numba:compile", _FirstCompilation(announce))


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    def __init__(self, announce: Callable[[], object]) -> None:
        self.announce, self.announced = announce, False

    def on_start(self, _: Any) -> None:
        if not self.announced:
            self.announced = True
            self.announce()

    def on_end(self, _: Any) -> None:
        """Numba requires this method."""
