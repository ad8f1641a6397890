"""Claiming a folder for one set of results, which may come in parts. Nothing else is ever overwritten."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl
from filelock import FileLock, Timeout

from strategic_usage.core.errors import InputError
from strategic_usage.study import files
from strategic_usage.study.files import MANIFEST, PARTIAL, Location
from strategic_usage.study.provenance import UNIQUE
from strategic_usage.study.results import Results

_UNFINISHED, _LOCK = "unfinished", ".lock"
_HARMLESS = {_LOCK, ".DS_Store", "Thumbs.db", "desktop.ini", ".directory"}  # File managers leave these.
_FINDER_INFO = "._"  # On a shared or foreign disk, macOS puts such a file beside any other.


def check_free(folder: Location, kind: str, identity: str | None = None) -> None:
    """Refuse a folder that holds anything but these results; without `identity`, results of this kind."""
    path = Path(folder)
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, which is never overwritten; name a new folder.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"Results cannot be stored in {path}, as {nearest} is not writable.")
    names = {file.name for file in path.iterdir()} - _HARMLESS if path.exists() else set()
    if not (names := {name for name in names if not name.startswith((PARTIAL, _FINDER_INFO))}):
        return
    try:
        manifest = files.read_manifest(path)
    except InputError:
        raise InputError(
            f"{path} holds other files, which are never overwritten; choose a new folder."
        ) from None
    refusal = f"{path} holds other results, which are never overwritten; choose a new folder."
    if manifest["format"] < files.FORMAT:
        still = "They still open" if "tables" in manifest else "Only that release can finish them"
        raise InputError(f"{refusal} They were stored by release 0.1.0. {still}.")
    if names == {MANIFEST} and "tables" not in manifest:  # It was claimed, but no run was ever finished.
        return
    if manifest["kind"] != kind or identity not in (None, manifest["about"].get("identity")):
        if identity and identity.startswith(UNIQUE):
            refusal += (
                " A plug-in that holds something like a lock or an open file cannot be checked for edits,"
                " so its results are never resumed."
            )
        raise InputError(refusal)


@contextmanager
def claim(out: Location | None, kind: str, identity: str) -> Iterator["Folder | None"]:
    """The folder, which nobody else can write to meanwhile; or None, if nothing is to be stored."""
    if out is None:
        yield None
        return
    check_free(out, kind, identity)  # Before the lock too, so that a refused folder is left as it is.
    lock = FileLock(Path(out) / _LOCK)
    try:
        with _storing(Path(out)):
            Path(out).mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"{out} is in use by another command, and is never overwritten; wait, or choose a new folder."
        ) from None
    try:
        yield Folder(out, kind, identity)
    finally:
        lock.release()
    with suppress(OSError):  # Its stored results guard the folder from now on.
        (Path(out) / _LOCK).unlink()


class Folder:
    """What `claim` gives."""

    def __init__(self, folder: Location, kind: str, identity: str) -> None:
        check_free(folder, kind, identity)
        self.path = Path(folder)
        if not (self.path / MANIFEST).exists() or "tables" not in files.read_manifest(self.path):
            with _storing(self.path):
                manifest = files.manifest_bytes({"kind": kind, "about": {"identity": identity}})
                files.write_whole(self.path / MANIFEST, manifest)

    def add_part(self, part: pl.DataFrame) -> None:
        content = files.table_bytes(part)
        with _storing(self.path):
            (self.path / _UNFINISHED).mkdir(exist_ok=True)
            files.write_whole(self.path / _UNFINISHED / f"part-{files.checksum(content)}.parquet", content)

    def parts(self) -> Iterator[pl.DataFrame]:
        """A damaged one is left out, so that its work is done again."""
        for path in sorted((self.path / _UNFINISHED).glob("part-*.parquet")):
            with suppress(InputError):
                yield files.read_table(path, path.stem.removeprefix("part-"))

    def finished(self) -> Results | None:
        """None too if a table is damaged, so that the work is done again."""
        manifest = files.read_manifest(self.path)
        if "tables" in manifest:
            with suppress(InputError):
                return Results(manifest["kind"], manifest["about"], files.read_tables(self.path, manifest))
        return None

    def finish(self, results: Results) -> None:
        tables = {name: files.table_bytes(table) for name, table in results.tables.items()}
        checksums = {name: files.checksum(content) for name, content in tables.items()}
        manifest = {"kind": results.kind, "about": results.about, "tables": list(tables), "sha256": checksums}
        contents = {self.path / f"{name}.parquet": content for name, content in tables.items()}
        with _storing(self.path):
            files.write_together(contents | {self.path / MANIFEST: files.manifest_bytes(manifest)})
        shutil.rmtree(self.path / _UNFINISHED, ignore_errors=True)
        for partial in self.path.glob(f"{PARTIAL}*"):
            partial.unlink(missing_ok=True)


@contextmanager
def _storing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(
            f"Results could not be stored in {path} ({error.strerror}). "
            "What is there already is kept, and the same command resumes."
        ) from error
