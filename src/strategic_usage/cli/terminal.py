"""Printing. Users' text is never markup, and loses any characters that would steer a terminal."""

import codecs
import json
import os
import re
import sys
import textwrap
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from functools import wraps
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from rich.console import Console

    from strategic_usage.report.text_table import Table

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_IN_ASCII = {"−": "-", "–": "-", "×": "x", "±": "+/-", "≤": "<=", "≥": ">=", "→": "->", "’": "'"}
_LINE_WIDTH, _PIPED_TABLE_WIDTH = 100, 160
_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 10.0


def spell_out_missing_characters() -> None:
    """Where the output's encoding lacks a character, as cp1252 lacks −, print what stands for it in ASCII."""
    codecs.register_error("spell-out", _spelled_out)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="spell-out")  # type: ignore[union-attr]


def say(sentences: Iterable[str]) -> None:
    console = _console()
    for sentence in map(_clean, sentences):
        if console.is_terminal:
            sentence = textwrap.fill(sentence, min(console.width, _LINE_WIDTH), break_on_hyphens=False)
        _write(sys.stdout, sentence + "\n")


def notice(sentence: str) -> None:
    _write(sys.stderr, _clean(sentence) + "\n")


def print_json(value: Any) -> None:
    """JSON has no infinity, so that becomes the text "Infinity"."""
    finite = json.loads(json.dumps(value, default=str), parse_constant=str)
    _write(sys.stdout, json.dumps(finite) + "\n")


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
        with console.capture() as capture:
            console.print(f"\n{_clean(table.title)}", style="bold")
            console.print(drawn)
            if table.note:
                console.print(_clean(table.note).strip(), style="dim")
        _write(sys.stdout, re.sub(r" +$", "", capture.get(), flags=re.MULTILINE))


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


def announce_compilation() -> None:
    notice("Compiling the solvers. This happens once after installing, and takes a few seconds.")


def announcing_compilation(command: Callable[..., None]) -> Callable[..., None]:
    """Tell whoever waits at a terminal why the first command after an install is slow."""

    @wraps(command)
    def announcing(**options: Any) -> None:
        from strategic_usage.solvers.jit import on_compiling

        with on_compiling(announce_compilation) if sys.stderr.isatty() else nullcontext():
            command(**options)

    return announcing


def _console() -> "Console":
    from rich.console import Console

    return Console(
        markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else _PIPED_TABLE_WIDTH
    )


def _clean(text: str) -> str:
    return _CONTROL.sub(" ", text)


def _write(stream: TextIO, text: str) -> None:
    """A reader that has gone, as `head` does, must not stop the work: the rest is printed to nowhere."""
    try:
        stream.write(text)
        stream.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _spelled_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    unadorned = unicodedata.normalize("NFKD", character).encode("ascii", "ignore").decode()
    return _IN_ASCII.get(character) or unadorned or ascii(character).strip("'"), error.start + 1
