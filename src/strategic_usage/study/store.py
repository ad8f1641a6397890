"""Results on disk: saving them, opening them in any format, and claiming a folder for them."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Any
from uuid import uuid4

import polars as pl
from filelock import FileLock, Timeout

from strategic_usage.core.english import listed
from strategic_usage.core.errors import InputError
from strategic_usage.run.privacy import with_coarse_bins
from strategic_usage.run.run import Run
from strategic_usage.study.provenance import UNIQUE
from strategic_usage.study.results import Results, from_runs
from strategic_usage.study.tables import endings, ranking

FORMAT = 2
MANIFEST, PARTIAL = "results.json", ".partial-"
_OWN_CHECKSUM = "checksum"
_UNFINISHED, _LOCK = "unfinished", ".lock"
_HARMLESS = {_LOCK, ".DS_Store", "Thumbs.db", "desktop.ini", ".directory"}  # File managers leave these.
_FINDER_INFO = "._"  # On a shared or foreign disk, macOS puts such a file beside any other.
_ALWAYS_ABOUT = ("answer", "settings", "seeds", "data", "versions", "identity")
_KEPT = "which are never overwritten; choose a new folder."
_COMPARED = ("seeds", "settings", "metrics", "traced", "data", "versions")

Location = str | os.PathLike[str]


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
    with claim(Path(folder), results.kind, **results.about) as claimed:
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
    manifest = _read_manifest(path)
    if "tables" not in manifest:
        release = ", with release 0.1.0," if manifest["format"] == 1 else ""
        raise InputError(f"The results in {path} are unfinished; the same command{release} will resume them.")
    results = _read_results(path, manifest)
    with _nothing_missing(path):
        if missing := [key for key in _ALWAYS_ABOUT if key not in results.about]:
            raise KeyError(missing[0])
        return _from_format_1(results) if manifest["format"] == 1 else results


def write_report(folder: Location) -> Path:
    """Write `report.html` beside stored results, from them alone, and return its path.

    A page of advice from before release 0.3.0 is left as it is.

    >>> import strategic_usage as su
    >>> su.save(su.simulate(su.build_market(su.noisy(200)), 3), "reported")
    >>> su.write_report("reported").name
    'report.html'
    """
    from jinja2 import UndefinedError

    from strategic_usage.report.advice_page import is_old_advice
    from strategic_usage.report.page import render

    results, path = load(folder), Path(folder) / "report.html"
    with _nothing_missing(path.parent, UndefinedError):
        if is_old_advice(results.about) and path.exists():
            return path  # The release that gave this advice drew a richer page of it than this one can.
        page = render(results.kind, results.about, with_coarse_bins(results.about, results.tables))
    write_whole(path, page.encode())
    return path


def note_command(folder: Location, command: str) -> None:
    """Add to stored results the command that repeats them."""
    manifest = _read_manifest(Path(folder))
    manifest["about"]["command"] = command
    write_whole(Path(folder) / MANIFEST, _manifest_bytes(manifest))


def check_free(folder: Location, kind: str, /, identity: str | None = None, **about: Any) -> None:
    """Refuse a folder that holds anything but these results; without `identity`, results of this kind.

    The rest of what is said `about` them serves to name what differs.
    """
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
        manifest = _read_manifest(path)
    except InputError:
        raise InputError(f"{path} holds other files, {_KEPT}") from None
    refusal, stored = f"{path} holds other results, {_KEPT}", manifest["about"]
    if manifest["format"] < FORMAT:
        still = "They still open" if "tables" in manifest else "Only that release can finish them"
        raise InputError(f"{refusal} They were stored by release 0.1.0. {still}.")
    if names == {MANIFEST} and "tables" not in manifest:  # It was claimed, but no run was ever finished.
        return
    if manifest["kind"] != kind:
        raise InputError(f"{refusal} They are of the kind {manifest['kind']}.")
    if identity not in (None, stored.get("identity")):
        if identity and identity.startswith(UNIQUE):
            refusal += " A plug-in with a lock, an open file or the like may hide edits, so is never resumed."
        elif shared := [key for key in _COMPARED if key in about and key in stored]:
            others = [key.replace("traced", "traces") for key in shared if about[key] != stored[key]]
            refusal += f" They differ in their {listed(others or ['code, or a value that it reads'])}."
        raise InputError(refusal)


@contextmanager
def claim(out: Location | None, kind: str, /, identity: str, **about: Any) -> Iterator["Folder | None"]:
    """Lock a folder for these results, so that nobody else writes to it. With no `out`, give None."""
    if out is None:
        yield None
        return
    check_free(out, kind, identity, **about)  # Before the lock too, so that a refused folder is untouched.
    path, lock = Path(out), FileLock(Path(out) / _LOCK)
    try:
        with _storing(path):
            path.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"{out} is in use by another command, and is never overwritten; wait, or choose a new folder."
        ) from None
    try:
        check_free(path, kind, identity, **about)
        if not (path / MANIFEST).exists() or "tables" not in _read_manifest(path):
            with _storing(path):
                manifest = {"kind": kind, "about": {"identity": identity, **about}}
                write_whole(path / MANIFEST, _manifest_bytes(manifest))
        yield Folder(path)
    finally:
        lock.release()
    with suppress(OSError):  # Its stored results guard the folder from now on.
        (path / _LOCK).unlink()


@dataclass(frozen=True)
class Folder:
    """A claimed folder, which takes work in parts as it is done, and then the finished results."""

    path: Path

    def add_part(self, part: pl.DataFrame) -> None:
        content = _table_bytes(part)
        with _storing(self.path):
            (self.path / _UNFINISHED).mkdir(exist_ok=True)
            write_whole(self.path / _UNFINISHED / f"part-{_checksum(content)}.parquet", content)

    def parts(self) -> Iterator[pl.DataFrame]:
        """Read the stored parts. A damaged one is left out, so that its work is done again."""
        for path in sorted((self.path / _UNFINISHED).glob("part-*.parquet")):
            with suppress(InputError):
                yield _read_table(path, path.stem.removeprefix("part-"))

    def finished(self) -> Results | None:
        """Read the finished results, if there are any and they are undamaged."""
        manifest = _read_manifest(self.path)
        if "tables" in manifest:
            with suppress(InputError):
                return _read_results(self.path, manifest)
        return None

    def finish(self, results: Results, *, keep_parts: bool = False) -> None:
        """Store the results. `keep_parts` keeps the finished work too, for trying the rest again."""
        tables = {name: _table_bytes(table) for name, table in results.tables.items()}
        checksums = {name: _checksum(content) for name, content in tables.items()}
        manifest = {"kind": results.kind, "about": results.about, "tables": list(tables), "sha256": checksums}
        contents = {self.path / f"{name}.parquet": content for name, content in tables.items()}
        with _storing(self.path):
            _write_together(contents | {self.path / MANIFEST: _manifest_bytes(manifest)})
        if not keep_parts:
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


def write_whole(path: Path, content: bytes) -> None:
    """Write under another name and then rename, so that nobody finds half a file."""
    _write_together({path: content})


def _write_together(contents: Mapping[Path, bytes]) -> None:
    """Write several files, and replace none until all are on the disk. They take their names in order."""
    partials = {path: path.with_name(f"{PARTIAL}{uuid4().hex}") for path in contents}
    try:
        for path, partial in partials.items():
            with partial.open("wb") as file:
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
        for path, partial in partials.items():
            partial.replace(path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        for partial in partials.values():
            partial.unlink(missing_ok=True)


def _manifest_bytes(manifest: Mapping[str, Any]) -> bytes:
    whole = {"format": FORMAT, **manifest}
    return f"{json.dumps(whole | {_OWN_CHECKSUM: _checksum_of_manifest(whole)}, indent=1)}\n".encode()


def _checksum_of_manifest(manifest: Mapping[str, Any]) -> str:
    """Hash what a manifest says, so that other line endings or indentation are no damage."""
    return _checksum(json.dumps({key: manifest[key] for key in manifest if key != _OWN_CHECKSUM}).encode())


def _read_manifest(folder: Path) -> dict[str, Any]:
    """Read a folder's results.json, which lacks `tables` while the results are unfinished."""
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        manifest = None
    match manifest:
        case {"format": int(version)} if version > FORMAT:
            raise InputError(f"The results in {folder} have format {version}, which needs a newer release.")
        case {"format": 1 | 2, "kind": str(), "about": dict()}:
            names, checksums = manifest.get("tables", []), manifest.get("sha256", {})
            named = isinstance(names, list) and all(str(name).isidentifier() for name in names)
            if named and isinstance(checksums, dict):
                return manifest
    raise InputError(f"{folder} holds no stored results: its {MANIFEST} is missing, damaged or not ours.")


def _table_bytes(table: pl.DataFrame) -> bytes:
    table.write_parquet(buffer := BytesIO())
    return buffer.getvalue()


def _checksum(content: bytes) -> str:
    return sha256(content).hexdigest()


def _read_table(path: Path, expected: str | None) -> pl.DataFrame:
    """Read a table, and verify it against the `expected` checksum if one was kept."""
    try:
        content = path.read_bytes()
        if expected in (None, _checksum(content)):
            return pl.read_parquet(BytesIO(content))
        cause = f"its checksum is not the one in {MANIFEST}"
    except OSError as error:
        cause = error.strerror or str(error)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error)
    raise InputError(f"The stored table {path} is missing or damaged ({cause}).")


def _read_results(folder: Path, manifest: Mapping[str, Any]) -> Results:
    names = manifest["tables"]
    checksums = dict.fromkeys(names) if manifest["format"] == 1 else manifest.get("sha256", {})
    if manifest["format"] > 1 and manifest.get(_OWN_CHECKSUM) != _checksum_of_manifest(manifest):
        raise InputError(f"{folder / MANIFEST} is damaged or was edited (its checksum does not match).")
    tables = {name: _read_table(folder / f"{name}.parquet", checksums.get(name, "none")) for name in names}
    return Results(manifest["kind"], manifest["about"], tables)


def _from_format_1(results: Results) -> Results:
    """Bring results of format 1 up to date: tell collapses apart, and add what a sweep's cells lacked."""
    if "runs" not in results.tables:
        return results
    about, tables, runs = dict(results.about), dict(results.tables), results.runs
    if "good_usage" in runs.columns:  # It is missing if every run failed.
        collapsed = (pl.col("good_usage") == 0) & (pl.col("good_shut_out") == 1)
        tables["runs"] = runs.with_columns(
            outcome=pl.when(collapsed).then(pl.lit("collapse")).otherwise("outcome")
        )
    if results.kind == "sweep":
        tables["cells"] = results.cells.with_columns(endings(tables["runs"], len(results.cells)))
        about |= ranking(results.cells, None) | {"metrics": []}
    return replace(results, about=about, tables=tables)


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
