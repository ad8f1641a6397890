"""Printing. Users' text is never markup, and loses any characters that would steer a terminal."""

import json
import re
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console

    from strategic_usage.report.text_table import Table

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 10.0


def say(sentences: Iterable[str], *, spaced: bool = False) -> None:
    console = _console()
    for sentence in map(_clean, sentences):
        print(
            textwrap.fill(sentence, min(console.width, 100), break_on_hyphens=False)
            if console.is_terminal
            else sentence
        )
        if spaced:
            print()


def notice(sentence: str) -> None:
    print(_clean(sentence), file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False))


def show(tables: Iterable["Table"]) -> None:
    from rich import box
    from rich.table import Column
    from rich.table import Table as RichTable

    console = _console()
    for table in tables:
        columns = (
            Column(_clean(header), justify="left" if k < table.labels else "right", overflow="fold")
            for k, header in enumerate(table.headers)
        )
        drawn = RichTable(
            *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
        )
        for row in table.rows:
            drawn.add_row(*map(_clean, row))
        console.print(f"\n{table.title}", style="bold")
        with console.capture() as capture:
            console.print(drawn)
        print(re.sub(r" +$", "", capture.get(), flags=re.MULTILINE), end="")
        if table.note:
            console.print(table.note.strip(), style="dim")


@contextmanager
def progress(unit: str) -> Iterator[Callable[[int, int], None]]:
    """Progress and the time left, on standard error, once a job has taken long enough to need them."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    console, started = Console(stderr=True), time.monotonic()
    bar = Progress(
        BarColumn(),
        MofNCompleteColumn(),
        f"{unit},",
        TimeRemainingColumn(),
        "left",
        console=console,
        transient=True,
    )
    task, next_line, first = bar.add_task(unit), started + 3 * _QUIET_SECONDS, None

    def update(done: int, total: int) -> None:
        nonlocal next_line, first
        now = time.monotonic()
        first = first or (done, now)
        if console.is_terminal:
            bar.update(task, completed=done, total=total)
            if now > started + _QUIET_SECONDS:
                bar.start()
        elif now > next_line and done > first[0] and now > first[1] + _QUIET_SECONDS:
            left = timedelta(seconds=round((total - done) * (now - first[1]) / (done - first[0])))
            notice(f"{done:,} of {total:,} {unit}, about {left} left")
            next_line = now + _SECONDS_BETWEEN_LINES

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()


def _console() -> "Console":
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 160)


def _clean(text: str) -> str:
    return _CONTROL.sub(" ", text)
