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
from strategic_usage.solvers.jit import jit

_NO_ROWS = frozen(np.empty(0, np.int64))
_NOT_ON_FILE = -1

_Columns = tuple[Floats, Floats, Indices]


@dataclass(frozen=True, eq=False, kw_only=True)
class Archive:
    """A value, though filing writes in place where it can: only to free rows, and only once for each archive.

    Attributes:
        x: The features of each row.
        y: Its label.
        person: Whose it is.
        permanent: The first this many rows are the population as it truly is, and are never freed.
        free: The rows that hold nothing.
        cache: What parts have computed from these rows.
    """

    x: Floats
    y: Floats
    person: Indices
    permanent: int
    free: Indices = field(default_factory=lambda: _NO_ROWS)
    cache: dict[Any, Any] = field(default_factory=dict)
    _writable: list[_Columns] = field(default_factory=list)  # Empty once some later archive has taken it.

    @classmethod
    def of(cls, roster: Roster) -> "Archive":
        return cls(x=roster.x, y=roster.y, person=roster.person, permanent=len(roster) if roster.whole else 0)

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

        Room is doubled, so that the cost of copying is spread over many rounds.
        """
        size = max(len(self), 2 * (int(np.count_nonzero(held)) + rows) - self.permanent)
        check_memory(f"Keeping {size:,} records on file", 8 * size * self.x.shape[1])
        free = np.concatenate([np.flatnonzero(~held), np.arange(len(self), size)])
        return self._holding(self._copied(size), free)

    def filing(self, roster: Roster, users: Indices) -> tuple["Archive", Indices]:
        """The archive with new records of these users, and their rows. There must be room."""
        try:
            columns = self._writable.pop()
        except IndexError:  # This state has been played on before, and that future is not to be disturbed.
            columns = self._copied(len(self))
        rows = self.free[: len(users)]
        for column, values in zip(columns, (roster.x, roster.y, roster.person), strict=True):
            column[rows] = values if len(users) == len(roster) else values[users]
        return self._holding(columns, self.free[len(users) :]), rows

    def _copied(self, size: int) -> _Columns:
        columns = np.zeros((size, self.x.shape[1])), np.ones(size), np.zeros(size, np.int64)
        for column, values in zip(columns, (self.x, self.y, self.person), strict=True):
            column[: len(self)] = values
        return columns

    def _holding(self, columns: _Columns, free: Indices) -> "Archive":
        x, y, person = columns
        return Archive(
            x=frozen(x.view()),
            y=frozen(y.view()),
            person=frozen(person.view()),
            permanent=self.permanent,
            free=free,
            _writable=[columns],
        )


def refitted(held: Mask, size: int) -> Callable[[Any], Any]:
    """Brings a carry into line with an archive that has made room.

    Any axis of an array in it that has an entry for each row is lengthened to `size`, and is 0 outside
    the `held` rows.
    """
    rows = np.flatnonzero(held)

    def refit(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: refit(item) for key, item in value.items()}
        if isinstance(value, tuple | list):
            return getattr(value, "_make", type(value))(map(refit, value))
        for axis in (axis for axis, length in enumerate(getattr(value, "shape", ())) if length == len(held)):
            by_row = np.moveaxis(value, axis, 0)
            longer = np.zeros((size, *by_row.shape[1:]), by_row.dtype)
            longer[rows] = by_row[rows]
            value = frozen(np.moveaxis(longer, 0, axis))
        return value

    return refit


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
