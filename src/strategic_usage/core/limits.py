"""Limits of size, checked before any work starts."""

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


def check_cells(what: str, cells: int, most: int) -> None:
    """Refuse an array of more than `most` numbers."""
    if cells > most:
        raise InputError(f"{what} is {cells:,}, above the limit of {most:,} ({8 * cells / 1e9:,.1f} GB).")


def check_free_memory(job: str, needed: float) -> None:
    """Refuse a job that needs more bytes than are free."""
    if needed > _ALWAYS_FITS and needed > (free := free_memory()):
        raise InputError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free."
        )


def free_memory() -> float:
    """The bytes that the machine has free."""
    import psutil

    return psutil.virtual_memory().available
