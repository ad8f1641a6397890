"""Compressed files. They are unpacked in memory, so that no copy of a table is left on disk."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO, Any

from strategic_usage.core.english import listed
from strategic_usage.core.errors import InputError
from strategic_usage.core.limits import ALWAYS_UNPACKED, MOST_EXPANSION, check_memory
from strategic_usage.data.files.file import File, check_room_to_read

_STREAMS: dict[str, Callable[[IO[bytes]], Any]] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
PACKED = ("zip", *_STREAMS)

_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    UnicodeError,
    NotImplementedError,
)
_CHUNK = 1 << 24
_ENCRYPTED = 0x1  # Among a zip member's flags.


def unpacked(file: File, kind: str) -> File:
    """The one file inside."""
    if kind == "zip":
        with open_zip(file) as archive:
            member = _only_member(file, archive)
            name = f"{PurePosixPath(member.filename).name} in {file.name}"
            return _inflated(file, name, archive.open(member))
    with _refusing_damage(file), file.open() as stream:
        return _inflated(file, file.name, _STREAMS[kind](stream))


@contextmanager
def open_zip(file: File) -> Iterator[zipfile.ZipFile]:
    """A zip archive or a workbook, once the sizes that it declares are known to be within the limits."""
    with _refusing_damage(file), file.open() as stream, zipfile.ZipFile(stream) as archive:
        members = archive.infolist()
        if any(member.flag_bits & _ENCRYPTED for member in members):
            raise InputError(f"{file.name} is locked with a password: unpack it first.")
        # Python stops at the declared size with these methods only.
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
            raise InputError(f"{file.name} is zipped by an unusual method: unpack it first.")
        size = sum(member.file_size for member in members)
        _check_expansion(file, size)
        check_room_to_read(file.name, size)
        yield archive


@contextmanager
def _refusing_damage(file: File) -> Iterator[None]:
    try:
        yield
    except _DAMAGE:
        raise InputError(f"{file.name} is damaged or cut short: it cannot be unpacked.") from None


def _only_member(file: File, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    """Folders and hidden files, such as those that macOS adds, do not count."""
    members = [
        member
        for member in archive.infolist()
        if not member.filename.endswith("/") and not PurePosixPath(member.filename).name.startswith(".")
    ]
    if not members:
        raise InputError(f"{file.name} is empty.")
    if len(members) > 1:
        names = listed(repr(member.filename) for member in members)
        raise InputError(f"{file.name} holds {len(members):,} files ({names}): unpack the one to read.")
    return members[0]


def _inflated(file: File, name: str, stream: IO[bytes]) -> File:
    """A stream need not say how long it is, so the limits are checked as it grows."""
    content = io.BytesIO()
    with stream:
        while content.write(stream.read(_CHUNK)):
            _check_expansion(file, content.tell())
            check_memory(f"Reading {file.name}", content.tell())  # As much again, for its cells.
    if not content.tell():
        raise InputError(f"{name} is empty.")
    return File(name, content.getvalue())


def _check_expansion(file: File, size: int) -> None:
    if size > max(ALWAYS_UNPACKED, MOST_EXPANSION * len(file.data)):
        raise InputError(
            f"{file.name} unpacks to over {MOST_EXPANSION} times its size, which is unlike a table: "
            "if you trust it, unpack it or save it as CSV yourself."
        )
