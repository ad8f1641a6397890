"""The files of stored results: `results.json`, and a Parquet file for each table. Nothing in them is code."""

import json
import os
from collections.abc import Mapping
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Any
from uuid import uuid4

import polars as pl

from strategic_usage.core.errors import InputError

FORMAT = 2
MANIFEST, PARTIAL = "results.json", ".partial-"
_OWN_CHECKSUM = "checksum"
Location = str | os.PathLike[str]


def write_whole(path: Path, content: bytes) -> None:
    """Write under another name and then rename, so that nobody finds half a file."""
    write_together({path: content})


def write_together(contents: Mapping[Path, bytes]) -> None:
    """No file is replaced until all are on the disk. They then take their names in order."""
    partials = {path: path.with_name(f"{PARTIAL}{uuid4().hex}") for path in contents}
    try:
        for path, partial in partials.items():
            with partial.open("wb") as file:
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
        for path, partial in partials.items():
            partial.replace(path)
    finally:
        for partial in partials.values():
            partial.unlink(missing_ok=True)


def manifest_bytes(manifest: Mapping[str, Any]) -> bytes:
    whole = {"format": FORMAT, **manifest}
    return f"{json.dumps(whole | {_OWN_CHECKSUM: _checksum_of_manifest(whole)}, indent=1)}\n".encode()


def _checksum_of_manifest(manifest: Mapping[str, Any]) -> str:
    """Of what it says, so that other line endings or indentation are no damage."""
    return checksum(json.dumps({key: manifest[key] for key in manifest if key != _OWN_CHECKSUM}).encode())


def read_manifest(folder: Path) -> dict[str, Any]:
    """It lacks `tables` while the results are unfinished."""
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


def table_bytes(table: pl.DataFrame) -> bytes:
    table.write_parquet(buffer := BytesIO())
    return buffer.getvalue()


def checksum(content: bytes) -> str:
    return sha256(content).hexdigest()


def read_table(path: Path, expected: str | None) -> pl.DataFrame:
    """`expected` is the file's checksum, if one was kept."""
    try:
        content = path.read_bytes()
        if expected in (None, checksum(content)):
            return pl.read_parquet(BytesIO(content))
        cause = f"its checksum is not the one in {MANIFEST}"
    except OSError as error:
        cause = error.strerror or str(error)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error)
    raise InputError(f"The stored table {path} is missing or damaged ({cause}).")


def read_tables(folder: Path, manifest: Mapping[str, Any]) -> dict[str, pl.DataFrame]:
    def expected(name: str) -> str | None:
        return None if manifest["format"] == 1 else manifest.get("sha256", {}).get(name, "none")

    if manifest["format"] > 1 and manifest.get(_OWN_CHECKSUM) != _checksum_of_manifest(manifest):
        raise InputError(f"{folder / MANIFEST} is damaged or was edited (its checksum does not match).")
    return {name: read_table(folder / f"{name}.parquet", expected(name)) for name in manifest["tables"]}
