"""A file's bytes, whether they lie on disk or were unpacked into memory."""

import io
import mmap
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

from strategic_usage.core.errors import InputError
from strategic_usage.core.limits import check_memory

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
