"""Stopping a fit that runs in a thread. Only the main thread hears Ctrl-C, so it passes the word on."""

from contextvars import ContextVar
from threading import Event

abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)
"""Is set once nobody waits for this thread's work."""


def check_interrupt() -> None:
    """Call between long stretches of compiled code."""
    if (event := abandoned.get()) and event.is_set():
        raise KeyboardInterrupt
