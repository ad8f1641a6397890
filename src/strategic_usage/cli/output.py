"""What commands print and store.

Users' text is never markup, and loses any characters that would steer a terminal. Commands store before they
print, as the reader of a pipe may have gone.
"""

import codecs
import json
import os
import re
import shlex
import subprocess
import sys
import textwrap
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Any, TextIO

import strategic_usage as su
from strategic_usage.core.errors import DrawingError

if TYPE_CHECKING:
    from rich.console import Console

    from strategic_usage.report.text_table import TextTable

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_IN_ASCII = {"−": "-", "–": "-", "×": "x", "±": "+/-", "≤": "<=", "≥": ">=", "→": "->", "’": "'"}
_LINE_WIDTH, _PIPED_TABLE_WIDTH = 100, 160
_QUIET_SECONDS_AT_A_TERMINAL, _QUIET_SECONDS_IN_A_LOG = 1.0, 4.0
_SECONDS_BETWEEN_LINES = 10.0


def spell_out_missing_characters() -> None:
    """Print in ASCII any character that the output's encoding lacks, as cp1252 lacks −."""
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
    """Print a value as JSON. That has no infinity, which becomes the text "Infinity"."""
    finite = json.loads(json.dumps(value, default=str), parse_constant=str)
    _write(sys.stdout, json.dumps(finite) + "\n")


def show(tables: Iterable["TextTable"]) -> None:
    from rich import box
    from rich.table import Column, Table

    console = _console()
    for table in tables:
        columns = (
            Column(_clean(header), justify="left" if k < table.labels else "right", overflow="fold")
            for k, header in enumerate(table.headers)
        )
        drawn = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        for row in table.shown_rows:
            drawn.add_row(*map(_clean, row))
        with console.capture() as capture:
            console.print(f"\n{_clean(table.title)}", style="bold")
            console.print(drawn)
            if table.footnote:
                console.print(_clean(table.footnote), style="dim")
        _write(sys.stdout, re.sub(r" +$", "", capture.get(), flags=re.MULTILINE))


@contextmanager
def progress(unit: str = "") -> Iterator[Callable[[int, int], None]]:
    """Show on standard error that a long job is working. Tell the function given how many of `unit` are done.

    The display has a thread of its own, so it moves even in the middle of one long fit.
    """
    from rich.console import Console

    from strategic_usage.solvers.jit import on_compiling

    console, started, ended = Console(stderr=True), time.monotonic(), Event()
    first = latest = (0, 0, started)

    def update(done: int, total: int) -> None:
        nonlocal first, latest
        latest = done, total, time.monotonic()
        first = first if first[1] else latest

    def status() -> str:
        done, total, then = latest
        text = f"Working for {timedelta(seconds=round(time.monotonic() - started))}"
        if total:
            text += f": {done:,} of {total:,} {unit}"
        if first[0] < done < total:  # The first takes longer than the rest, so it sets no pace.
            left = (total - done) * (then - first[2]) / (done - first[0])
            if time.monotonic() - then < left:  # Or else one slow step has made nonsense of it.
                text += f", about {timedelta(seconds=round(left))} left"
        return text

    def keep_showing() -> None:
        if not console.is_terminal:
            wait = _QUIET_SECONDS_IN_A_LOG
            while not ended.wait(wait):
                notice(status())
                wait = _SECONDS_BETWEEN_LINES
        elif not ended.wait(_QUIET_SECONDS_AT_A_TERMINAL):
            with console.status(status()) as line:
                while not ended.wait(0.2):
                    line.update(status())

    def announce() -> None:
        notice("Compiling the solvers. This happens once after installing, and takes a few seconds.")

    display = Thread(target=keep_showing, daemon=True)
    display.start()
    try:
        with on_compiling(announce) if console.is_terminal else nullcontext():
            yield update
    finally:
        ended.set()
        display.join()


def store(results: "su.Results", out: Path | None) -> None:
    """Save results with their page, if there is a folder for them."""
    if out:
        su.save(results, out)
        finish(out)


def finish(out: Path | None) -> None:
    """Add their page, and the command that repeats them, to results that are stored already."""
    from strategic_usage.study.store import note_command

    if out:
        try:
            note_command(out, as_typed(sys.argv[1:], sys.platform))
            notice(f"Wrote {su.write_report(out)}")
        except OSError as error:
            notice(f"The results are in {out}, but not their page ({error.strerror}). `report` writes it.")


def as_typed(arguments: list[str], platform: str) -> str:
    quote = subprocess.list2cmdline if platform == "win32" else shlex.join
    return quote(["strategic-usage", *arguments])


def draw(path: Path, write: Callable[[Path], object]) -> None:
    """Write pictures, or say why not. The printed answer stands either way."""
    try:
        write(path)
    except OSError as error:
        notice(f"Could not write {path} ({error.strerror}); name another folder with --out.")
    except DrawingError as error:
        notice(f"Could not draw {path}: {error}. With --out, report.html draws the same in a browser.")
    else:
        if path.exists():
            notice(f"Wrote {path}")


def _console() -> "Console":
    from rich.console import Console

    width = None if sys.stdout.isatty() else _PIPED_TABLE_WIDTH
    return Console(markup=False, emoji=False, highlight=False, width=width)


def _clean(text: str) -> str:
    return _CONTROL.sub(" ", text)


def _write(stream: TextIO, text: str) -> None:
    """Write at once. If the reader has gone, as `head` does, the work goes on and prints to nowhere."""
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
