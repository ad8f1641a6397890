"""Limits of size, checked before any work starts."""

from collections.abc import Iterator
from pathlib import Path

from strategic_usage.core.errors import InputError

MOST_FEATURE_CELLS = 2_000_000_000
"""Rows × features, after encoding: 16 GB."""

MOST_USAGE_CELLS = 500_000_000
"""Users × services: 4 GB for each array of scores or usage."""

MOST_EXPANSION = 200
"""How many times its own size a compressed file may unpack to. Real tables stay far below this."""

ALWAYS_UNPACKED = 50_000_000
"""Up to this many bytes are unpacked, however small the file."""

MOST_GROUPS = 1000
MOST_PERIODS = 100_000

FEWEST_DESCRIBED = 10
"""Nothing that is printed or stored describes fewer of a table's rows than this."""

_ALWAYS_FITS = 50e6  # Asking the system takes longer than a small run does.
_OWN_GROUPS = Path("/proc/self/cgroup")
_ALL_GROUPS = Path("/sys/fs/cgroup")


def check_cells(what: str, cells: int, most: int) -> None:
    if cells > most:
        raise InputError(f"{what} is {cells:,}, above the limit of {most:,} ({8 * cells / 1e9:,.1f} GB).")


def check_memory(job: str, needed: float) -> None:
    """Refuse a job that needs more bytes than are free."""
    if needed > _ALWAYS_FITS and needed > (free := free_memory()):
        raise InputError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free."
        )


def free_memory() -> float:
    """The bytes that this process can still take, from the machine and from any container that it is in."""
    import psutil

    used = psutil.Process().memory_info().rss
    left = [max(limit - used, 0) for limit in _container_limits()]
    return min([psutil.virtual_memory().available, *left])


def _container_limits() -> Iterator[int]:
    """The memory limits of this process's Linux control groups, and of every group above them."""
    for line in _text(_OWN_GROUPS).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers:  # Version 2 has one tree for all controllers.
            tree, setting = _ALL_GROUPS, "memory.max"
        elif "memory" in controllers.split(","):
            tree, setting = _ALL_GROUPS / "memory", "memory.limit_in_bytes"
        else:
            continue
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents):
            if (limit := _text(tree / folder / setting)).isdigit():
                yield int(limit)


def _text(path: Path) -> str:
    """Empty where the system has no such file, or hides it."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
