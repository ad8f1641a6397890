"""What commands leave on disk. They store before they print, as the reader of a pipe may have gone."""

import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import strategic_usage as su
from strategic_usage.cli.terminal import notice
from strategic_usage.core.errors import DrawingError

if TYPE_CHECKING:
    from strategic_usage.study.results import Results


def store(results: "Results", out: Path | None) -> None:
    if out:
        su.save(results, out)
    finish(out)


def finish(out: Path | None) -> None:
    """To results that are stored already, add the command that repeats them, and their page."""
    from strategic_usage.study.store import note_command

    if out:
        note_command(out, as_typed(sys.argv[1:], sys.platform))
        notice(f"Wrote {su.write_report(out)}")


def as_typed(arguments: list[str], platform: str) -> str:
    quote = subprocess.list2cmdline if platform == "win32" else shlex.join
    return quote(["strategic-usage", *arguments])


def draw(path: Path, write: Callable[[Path], object]) -> None:
    """Pictures are a bonus: where they cannot be written, the printed answer still stands."""
    try:
        write(path)
    except OSError as error:
        notice(f"Could not write {path} ({error.strerror}); name another folder with --out.")
    except DrawingError as error:
        notice(f"Could not draw {path}: {error}. With --out, report.html draws the same in a browser.")
    else:
        if path.exists():
            notice(f"Wrote {path}")
