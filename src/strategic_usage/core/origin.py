"""What is known of a population beyond its rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from strategic_usage.core.calendar import Calendar

MISSING_NAME = "(missing)"
"""The group or category of the rows whose cell is empty."""


@dataclass(frozen=True)
class Origin:
    """Where the users came from. The defaults describe arrays of a caller's own.

    Attributes:
        public: Whether the users are generated or published, so that a report may show any of them.
        columns: Each column of the table that is used, with the places of the features made from it.
        linear: Whether a number became one feature by shifting and scaling, so that distances mean something.
        calendar: The dates of the periods.
        date_column: The column that the periods came from.
        leaks: Columns that give the label away, alone or together, and that nobody has vouched for.
        unfinished: For each period, the share of its rows that were skipped for having no outcome yet.
        later_dates: For each column of later dates, the periods until nine in ten bad rows have theirs.
    """

    public: bool = False
    columns: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    linear: bool = True
    calendar: Calendar | None = None
    date_column: str | None = None
    leaks: tuple[str, ...] = ()
    unfinished: tuple[float, ...] = ()
    later_dates: Mapping[str, float] = field(default_factory=dict)
