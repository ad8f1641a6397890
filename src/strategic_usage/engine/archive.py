"""The records on file: rows of features as they were presented, with their true labels.

Memories are masks and weights over these rows. A record never changes while anyone holds it, so a user who
presents something new gets a new row. Rows that nobody holds any longer are used again.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strategic_usage.core.arrays import NO_ROWS, Floats, Indices, Mask, frozen
from strategic_usage.core.limits import check_free_memory
from strategic_usage.core.roster import Roster
from strategic_usage.solvers.jit import jit

_SPARE_SHARE = 0.25  # Memories pay for free rows in every round, and for making room each time.

_Columns = tuple[Floats, Floats, Indices]


@dataclass(eq=False, repr=False, slots=True)
class Archive:
    """The records of one round. Filing gives a new archive, and changes no record that this one holds.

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
    free: Indices
    _writable: list[_Columns]  # The memory behind the columns, until the next archive takes it.
    cache: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, roster: Roster, reserve: int = 0) -> "Archive":
        """An archive of just these users."""
        return cls(roster.x, roster.y, roster.person, len(roster) * roster.whole, reserve, NO_ROWS, [])

    def __len__(self) -> int:
        return len(self.y)

    def find(self, roster: Roster, last_rows: Indices | None) -> Indices:
        """Each user's row, if they present their true features or those in `last_rows`; else −1."""
        return _find(self.x, roster.x, roster.person, roster.person if last_rows is None else last_rows)

    def with_room(self, rows: int, held: Mask) -> "Archive":
        """The same `held` rows in the same places, with at least this many others free.

        Earlier states may still hold the other rows, so freeing them takes a copy. That waits until they
        are the majority.
        """
        frees = 2 * np.count_nonzero(held) < len(self) - len(self.free)
        free = np.flatnonzero(~held) if frees else self.free
        taken = len(self) - len(free)
        size = max(len(self), taken + max(2 * rows, int(_SPARE_SHARE * taken)))
        check_free_memory(f"Keeping {size:,} records on file", 8 * size * self.x.shape[1])
        columns = self._copied(size) if frees else self._columns(size)
        columns[1][len(self) : size] = 1
        return self._holding(columns, size, frozen(np.concatenate([free, np.arange(len(self), size)])))

    def filing(self, x: Floats, y: Floats, person: Indices) -> tuple["Archive", Indices]:
        """The archive with these new records, and their rows. There must be room."""
        size, rows = len(self.y), self.free[: len(y)]
        columns = self._columns(size)
        columns[0][rows], columns[1][rows], columns[2][rows] = x, y, person
        return self._holding(columns, size, self.free[len(y) :]), rows

    def lengthened(self, values: NDArray[Any] | None) -> Any:
        """An array over the rows of this archive or an earlier one, with 0 in every row that is free."""
        if values is None:
            return None
        longer = np.zeros((len(self), *values.shape[1:]), values.dtype)
        longer[: len(values)] = values
        longer[self.free] = np.zeros((), values.dtype)
        return frozen(longer)

    def _columns(self, size: int) -> _Columns:
        """Columns to write to. A state that has been played on before gets a copy, to spare that future."""
        try:
            columns = self._writable.pop()
        except IndexError:
            return self._copied(size)
        return columns if len(columns[1]) >= size else self._copied(size, self.reserve)

    def _copied(self, size: int, reserve: int = 0) -> _Columns:
        """A copy of the columns with room to grow into, which takes no memory until it is written to."""
        room = max(2 * size, reserve)
        columns = np.zeros((room, self.x.shape[1])), np.zeros(room), np.zeros(room, np.int64)
        for column, values in zip(columns, (self.x, self.y, self.person), strict=True):
            column[: len(self)] = values
        return columns

    def _holding(self, columns: _Columns, size: int, free: Indices) -> "Archive":
        x, y, person = frozen(columns[0][:size]), frozen(columns[1][:size]), frozen(columns[2][:size])
        return Archive(x, y, person, self.permanent, self.reserve, free, [columns])


@jit
def _find(on_file: Floats, x: Floats, true_rows: Indices, last_rows: Indices) -> Indices:
    rows = np.full(len(x), -1)
    for i in range(len(x)):
        for row in (true_rows[i], last_rows[i]):
            differences = 0
            for k in range(x.shape[1]):
                differences += on_file[row, k] != x[i, k]
            if not differences:
                rows[i] = row
                break
    return rows
