"""Saving results, opening them again, and writing their report."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from strategic_usage.core.errors import InputError
from strategic_usage.run.run import Run
from strategic_usage.study import files
from strategic_usage.study.files import Location, write_whole
from strategic_usage.study.folder import Folder, check_free, claim
from strategic_usage.study.migration import from_format_1
from strategic_usage.study.results import Results, from_runs

__all__ = [
    "Folder",
    "Location",
    "check_free",
    "claim",
    "load",
    "note_command",
    "save",
    "write_report",
    "write_whole",
]

_ALWAYS_ABOUT = ("answer", "settings", "seeds", "data", "versions", "identity")


def save(results: Run | Results, folder: Location) -> None:
    """Store a run or other results in a folder that is new, empty, or holds these same results.

    >>> import strategic_usage as su
    >>> su.save(su.simulate(su.build_market(su.marketplace()), 3), "saved")
    >>> Path("saved/results.json").exists()
    True
    """
    if isinstance(results, Run):
        results = from_runs("run", {"run": results})
    if not isinstance(results, Results):
        raise InputError(f"Only a Run or Results can be stored, not a {type(results).__name__}.")
    with claim(Path(folder), results.kind, results.about["identity"]) as claimed:
        assert claimed
        claimed.finish(results)


def load(folder: Location) -> Results:
    """Open results that any release stored. Nothing that they name is run.

    >>> import strategic_usage as su
    >>> su.save(su.simulate(su.build_market(su.marketplace()), 3), "stored")
    >>> su.load("stored").runs["played"].item()
    3
    """
    path = Path(folder)
    manifest = files.read_manifest(path)
    if "tables" not in manifest:
        release = ", with release 0.1.0," if manifest["format"] == 1 else ""
        raise InputError(f"The results in {path} are unfinished; the same command{release} will resume them.")
    results = Results(manifest["kind"], manifest["about"], files.read_tables(path, manifest))
    with _nothing_missing(path):
        if missing := [key for key in _ALWAYS_ABOUT if key not in results.about]:
            raise KeyError(missing[0])
        return from_format_1(results) if manifest["format"] == 1 else results


def write_report(folder: Location) -> Path:
    """Write `report.html` beside stored results, from them alone, and return its path.

    >>> import strategic_usage as su
    >>> su.save(su.simulate(su.build_market(su.noisy(200)), 3), "reported")
    >>> su.write_report("reported").name
    'report.html'
    """
    from jinja2 import UndefinedError

    from strategic_usage.report.page import render

    results, path = load(folder), Path(folder) / "report.html"
    with _nothing_missing(path.parent, UndefinedError):
        page = render(results.kind, results.about, results.tables)
    write_whole(path, page.encode())
    return path


def note_command(folder: Location, command: str) -> None:
    """Add to stored results the command that repeats them."""
    manifest = files.read_manifest(Path(folder))
    manifest["about"]["command"] = command
    write_whole(Path(folder) / files.MANIFEST, files.manifest_bytes(manifest))


@contextmanager
def _nothing_missing(folder: Path, *others: type[Exception]) -> Iterator[None]:
    signs: tuple[type[Exception], ...] = (KeyError, pl.exceptions.ColumnNotFoundError, *others)
    try:
        yield
    except signs as error:
        missing = str(error).partition("\n")[0].partition(";")[0]
        raise InputError(
            f"The results in {folder} are damaged: a key or column is missing ({missing})."
        ) from error
