"""The records on file: rows of features as they were presented, with their true labels.

Memories are masks and weights over these rows. A record never changes while anyone holds it, so a user who
presents something new gets a new row. Rows that nobody holds any longer are used again.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, Mask, frozen
from strategic_usage.core.limits import check_memory
from strategic_usage.core.roster import Roster
from strategic_usage.solvers.jit import jit, span

_NO_ROWS = frozen(np.empty(0, np.int64))
_NOT_ON_FILE = -1
_SPARE_SHARE = 0.25  # Memories pay for free rows in every round, and for making room each time.

_Columns = tuple[Floats, Floats, Indices]


@dataclass(frozen=True, eq=False, kw_only=True)
class Archive:
    """A value, though filing writes in place where it can: only to free rows, and only once for each archive.

    Attributes:
        x: The features of each row.
        y: Its label.
        person: Whose it is.
        permanent: The first this many rows are the population as it truly is, and are never freed.
        reserve: How many rows it may well grow to.
        free: The rows that hold nothing.
        cache: What parts have computed from these rows.
    """

    x: Floats
    y: Floats
    person: Indices
    permanent: int
    reserve: int
    free: Indices = field(default_factory=lambda: _NO_ROWS)
    cache: dict[Any, Any] = field(default_factory=dict)
    _writable: list[_Columns] = field(default_factory=list)  # Empty once some later archive has taken it.

    @classmethod
    def of(cls, roster: Roster, reserve: int = 0) -> "Archive":
        return cls(
            x=roster.x,
            y=roster.y,
            person=roster.person,
            permanent=len(roster) if roster.whole else 0,
            reserve=reserve,
        )

    def __len__(self) -> int:
        return len(self.y)

    def find(self, roster: Roster, last_rows: Indices | None) -> Indices:
        """Each user's row, if they present their true features or their last row's; else −1."""
        if not self.permanent:  # Every application is a record of its own.
            return np.full(len(roster), _NOT_ON_FILE)
        return _find(
            self.x, roster.x, roster.person, roster.person if last_rows is None else frozen(last_rows)
        )

    def with_room(self, rows: int, held: Mask) -> "Archive":
        """The same `held` rows in the same places, with at least this many others free.

        Earlier states may still hold the other rows, so freeing them takes a copy. That waits until they
        are the majority.
        """
        frees = 2 * np.count_nonzero(held) < len(self) - len(self.free)
        free = np.flatnonzero(~held) if frees else self.free
        taken = len(self) - len(free)
        size = max(len(self), taken + max(2 * rows, int(_SPARE_SHARE * taken)))
        check_memory(f"Keeping {size:,} records on file", 8 * size * self.x.shape[1])
        columns = self._copied(size) if frees else self._columns(size)
        columns[1][len(self) : size] = 1
        return self._holding(columns, size, np.concatenate([free, np.arange(len(self), size)]))

    def filing(self, roster: Roster, users: Indices) -> tuple["Archive", Indices]:
        """The archive with new records of these users, and their rows. There must be room."""
        columns, rows = self._columns(len(self)), self.free[: len(users)]
        _write(roster.x, roster.y, roster.person, users, rows, *columns)
        return self._holding(columns, len(self), self.free[len(users) :]), rows

    def _columns(self, size: int) -> _Columns:
        """Columns to write to. A state that has been played on before gets a copy, to spare that future."""
        try:
            columns = self._writable.pop()
        except IndexError:
            return self._copied(size)
        return columns if len(columns[1]) >= size else self._copied(size)

    def _copied(self, size: int) -> _Columns:
        """With room to grow into, which takes no memory until it is written to."""
        room = max(2 * size, self.reserve)
        columns = np.zeros((room, self.x.shape[1])), np.zeros(room), np.zeros(room, np.int64)
        for column, values in zip(columns, (self.x, self.y, self.person), strict=True):
            column[: len(self)] = values
        return columns

    def _holding(self, columns: _Columns, size: int, free: Indices) -> "Archive":
        x, y, person = frozen(columns[0][:size]), frozen(columns[1][:size]), frozen(columns[2][:size])
        return Archive(
            x=x,
            y=y,
            person=person,
            permanent=self.permanent,
            reserve=self.reserve,
            free=free,
            _writable=[columns],
        )


def refitted(old: Archive, new: Archive) -> Callable[[Any], Any]:
    """Brings a carry into line with an archive that has made room.

    Any axis of an array in it that has an entry for each row is lengthened, and is 0 in the free rows.
    """
    freed = new.free[new.free < len(old)]

    def refit(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: refit(item) for key, item in value.items()}
        if isinstance(value, tuple | list):
            return getattr(value, "_make", type(value))(map(refit, value))
        for axis in (axis for axis, length in enumerate(getattr(value, "shape", ())) if length == len(old)):
            by_row = np.moveaxis(value, axis, 0)
            longer = np.zeros((len(new), *by_row.shape[1:]), by_row.dtype)
            longer[: len(old)], longer[freed] = by_row, 0
            value = frozen(np.moveaxis(longer, 0, axis))
        return value

    return refit


@jit
def _write(
    x: Floats,
    y: Floats,
    person: Indices,
    users: Indices,
    rows: Indices,
    to_x: Floats,
    to_y: Floats,
    to_person: Indices,
) -> None:
    for i in range(len(users)):
        user, row = users[i], rows[i]
        to_y[row], to_person[row] = y[user], person[user]
        for k in span(0, x.shape[1]):
            to_x[row, k] = x[user, k]


@jit
def _find(on_file: Floats, x: Floats, true_rows: Indices, last_rows: Indices) -> Indices:
    rows = np.full(len(x), _NOT_ON_FILE)
    for i in range(len(x)):
        for row in (true_rows[i], last_rows[i]):
            differences = 0
            for k in range(x.shape[1]):
                differences += on_file[row, k] != x[i, k]
            if not differences:
                rows[i] = row
                break
    return rows
