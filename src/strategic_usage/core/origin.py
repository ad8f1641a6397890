"""What is known of a population beyond its rows: its columns and its calendar."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Literal

from strategic_usage.core.errors import check_choice

Unit = Literal["day", "week", "month", "quarter", "year"]

PERIODS_A_YEAR: dict[Unit, float] = {"day": 365.25, "week": 365.25 / 7, "month": 12, "quarter": 4, "year": 1}


@dataclass(frozen=True)
class Calendar:
    """Period 0 begins on `first`, and each period lasts one `unit`."""

    first: date
    unit: Unit

    def __post_init__(self) -> None:
        check_choice("period", self.unit, PERIODS_A_YEAR)

    @property
    def periods_a_year(self) -> float:
        return PERIODS_A_YEAR[self.unit]

    def start(self, period: int) -> date:
        """The first day of a period."""
        if self.unit in ("day", "week"):
            return self.first + timedelta(days=period * (7 if self.unit == "week" else 1))
        years, month = divmod(self.first.month - 1 + period * 12 // int(self.periods_a_year), 12)
        return date(self.first.year + years, month + 1, 1)

    def name(self, period: int) -> str:
        """As in 2024, 2024 Q1, 2024-03 or 2024-03-18."""
        day = self.start(period)
        if self.unit == "quarter":
            return f"{day.year} Q{(day.month + 2) // 3}"
        return day.isoformat()[: {"year": 4, "month": 7}.get(self.unit)]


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
