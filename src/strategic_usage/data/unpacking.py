"""A file's bytes and its kind, unpacked if it is compressed."""

import bz2
import gzip
import io
import lzma
import mmap
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any, BinaryIO, Literal, Self

from strategic_usage.core.english import listed
from strategic_usage.core.errors import InputError
from strategic_usage.core.limits import ALWAYS_UNPACKED, MOST_EXPANSION, check_memory

Bytes = bytes | mmap.mmap


@dataclass(frozen=True, eq=False)
class File:
    """`name` is what messages call it. `path` is where it lies, unless it is only in memory."""

    name: str
    data: Bytes
    path: Path | None = None

    @classmethod
    def at(cls, path: Path) -> Self:
        if path.exists() and not path.is_file():
            raise InputError(
                f"{path} is {'a folder' if path.is_dir() else 'a pipe or a device'}, not a file."
            )
        if not (size := path.stat().st_size):
            raise InputError(f"{path.name} is empty.")
        check_room_to_read(path.name, size)
        with path.open("rb") as stream:
            return cls(path.name, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ), path)

    def open(self) -> BinaryIO:
        return self.path.open("rb") if self.path else io.BytesIO(self.data)


def check_room_to_read(name: str, size: int) -> None:
    """A file's bytes and the cells made from them are in memory together."""
    check_memory(f"Reading {name}", 2 * size)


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


Format = Literal["text", "workbook", "parquet", "zip", "gzip", "bzip2", "xz"]

_READ: dict[Format, bytes] = {
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh\d(1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\0",
    "workbook": rb"\xd0\xcf\x11\xe0",
    "parquet": rb"PAR1(?![\t\r\n -~]{4})",
}
_SAVE = "save it as xlsx or CSV"
_NOT_READ = {
    f"in a format of Excel from before 1995: open it in Excel and {_SAVE}": (
        rb"\x09[\x00\x02\x04\x08][\x04\x06\x08\x10]\x00"
    ),
    f"a web page or XML, as some exports named .xls are: open it in Excel and {_SAVE}": (
        rb"(?i)(\xef\xbb\xbf)?\s*(<(\?xml|!doctype|html|table|meta|style|head)[\s>]|mime-version:)"
    ),
    f"an SPSS file: {_SAVE}": rb"\$FL[23]@",
    f"a SAS file: {_SAVE}": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    f"a Stata file: {_SAVE}": rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\x00",
    "an Arrow or Feather file: save it as Parquet or CSV": rb"ARROW1\0\0",
    "an SQLite database: save the table as CSV": rb"SQLite format 3\0",
    "a PDF document: export the table from its source as xlsx or CSV": rb"%PDF-\d",
    "a tar, 7z, RAR or Zstandard archive: unpack it first": (
        rb"(?s).{257}ustar( {2})?\0|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd"
    ),
}
_SIGNATURE_BYTES = 512
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def format_of(file: File) -> Format:
    """A format that is known and not read is refused, with the way on."""
    start = file.data[:_SIGNATURE_BYTES]
    for what, signature in _NOT_READ.items():
        if re.match(signature, start):
            raise InputError(f"{file.name} is {what}.")
    for kind, signature in _READ.items():
        if re.match(signature, start):
            return "workbook" if kind == "zip" and _holds_workbook(file) else kind
    return "text"


def _holds_workbook(file: File) -> bool:
    with open_zip(file) as archive:
        return any(name.replace("\\", "/").lower() in _WORKBOOK_PARTS for name in archive.namelist())
