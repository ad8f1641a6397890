"""Results on disk: `results.json`, and a Parquet file for each table. Nothing in them is code."""

import json
import os
import shutil
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any
from uuid import uuid4

import polars as pl

from strategic_usage.core.errors import InputError
from strategic_usage.run.run import Run
from strategic_usage.study.results import Results, from_runs

FORMAT = 1
_MANIFEST, _UNFINISHED, _PARTIAL = "results.json", "unfinished", ".partial-"
Location = str | os.PathLike[str]


def save(results: Run | Results, folder: Location) -> None:
    """Store a run or other results in a folder that is new, empty, or holds these same results."""
    if isinstance(results, Run):
        results = from_runs("run", {"run": results})
    Folder(folder, results.kind, results.about["identity"]).finish(results)


def load(folder: Location) -> Results:
    """Open stored results. This never imports or runs anything that they name."""
    path = Path(folder)
    manifest = _read_manifest(path)
    if "tables" not in manifest:
        raise InputError(f"The results in {path} are unfinished; the same command will resume them.")
    tables = {name: _read_table(path / f"{name}.parquet") for name in manifest["tables"]}
    return Results(manifest["kind"], manifest["about"], tables)


def write_report(folder: Location) -> Path:
    """Write `report.html` beside stored results, from them alone, and return its path."""
    from strategic_usage.report.page import render

    results, path = load(folder), Path(folder) / "report.html"
    write_whole(path, render(results.kind, results.about, results.tables).encode())
    return path


def write_whole(path: Path, content: bytes) -> None:
    """Write under another name and then rename, so that nobody finds half a file."""
    partial = path.with_name(f"{_PARTIAL}{uuid4().hex}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_free(folder: Location, kind: str, identity: str | None = None) -> None:
    """Refuse a folder that holds anything but these results; without `identity`, results of this kind."""
    path = Path(folder)
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not os.access(nearest, os.W_OK):
        raise InputError(f"Results cannot be stored in {path}, as {nearest} is not writable.")
    if not path.exists() or (
        path.is_dir() and all(file.name.startswith(_PARTIAL) for file in path.iterdir())
    ):
        return
    if not path.is_dir():
        raise InputError(f"{path} is a file, which is never overwritten; name a new folder.")
    try:
        manifest = _read_manifest(path)
    except InputError:
        raise InputError(
            f"{path} holds other files, which are never overwritten; choose a new folder."
        ) from None
    if manifest["kind"] != kind or identity not in (None, manifest["about"].get("identity")):
        raise InputError(f"{path} holds other results, which are never overwritten; choose a new folder.")


class Folder:
    """A folder claimed for one set of results, which may come in parts."""

    def __init__(self, folder: Location, kind: str, identity: str) -> None:
        check_free(folder, kind, identity)
        self.path = Path(folder)
        self.path.mkdir(parents=True, exist_ok=True)
        if not (self.path / _MANIFEST).exists():
            self._write_manifest(kind=kind, about={"identity": identity})

    def add_part(self, part: pl.DataFrame) -> None:
        (self.path / _UNFINISHED).mkdir(exist_ok=True)
        write_whole(self.path / _UNFINISHED / f"part-{uuid4().hex}.parquet", _parquet(part))

    def parts(self) -> Iterator[pl.DataFrame]:
        return map(_read_table, (self.path / _UNFINISHED).glob("part-*.parquet"))

    def finished(self) -> Results | None:
        return load(self.path) if "tables" in _read_manifest(self.path) else None

    def finish(self, results: Results) -> None:
        for name, table in results.tables.items():
            write_whole(self.path / f"{name}.parquet", _parquet(table))
        self._write_manifest(kind=results.kind, about=results.about, tables=list(results.tables))
        shutil.rmtree(self.path / _UNFINISHED, ignore_errors=True)
        for partial in self.path.glob(f"{_PARTIAL}*"):
            partial.unlink(missing_ok=True)

    def _write_manifest(self, **manifest: Any) -> None:
        text = json.dumps({"format": FORMAT, **manifest}, indent=1)
        write_whole(self.path / _MANIFEST, f"{text}\n".encode())


def _read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / _MANIFEST).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        manifest = None
    match manifest:
        case {"format": int(version)} if version > FORMAT:
            raise InputError(f"The results in {folder} have format {version}, which needs a newer release.")
        case {"format": 1, "kind": str(), "about": dict()}:
            names = manifest.get("tables", [])
            if isinstance(names, list) and all(str(name).isidentifier() for name in names):
                return manifest
    raise InputError(f"{folder} holds no stored results: its {_MANIFEST} is missing, damaged or not ours.")


def _parquet(table: pl.DataFrame) -> bytes:
    table.write_parquet(buffer := BytesIO())
    return buffer.getvalue()


def _read_table(path: Path) -> pl.DataFrame:
    try:
        with path.open("rb") as file:
            return pl.read_parquet(file)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"The stored table {path} is missing or damaged ({error}).") from None
