"""What is known of a population beyond its rows: its columns, its calendar and its profile by period."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Literal, NamedTuple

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

    def periods_ended_by(self, day: date) -> int:
        """How many periods are over at the end of this day."""
        day += timedelta(days=day < date.max)
        if self.unit in ("day", "week"):
            return (day - self.first).days // (7 if self.unit == "week" else 1)
        months = 12 * (day.year - self.first.year) + day.month - self.first.month
        return months * int(self.periods_a_year) // 12

    def name(self, period: int) -> str:
        """A period's name, as in 2024, 2024 Q1, 2024-03 or 2024-03-18."""
        day = self.start(period)
        if self.unit == "quarter":
            return f"{day.year} Q{(day.month + 2) // 3}"
        return day.isoformat()[: {"year": 4, "month": 7}.get(self.unit)]


MISSING_NAME = "(missing)"
"""The group or category of the rows whose cell is empty."""


class ColumnChange(NamedTuple):
    """Stops a replay that reaches the `period` in which a column changed its meaning. `problem` says how."""

    period: int
    problem: str


class LastEvent(NamedTuple):
    """The day on which a column of later dates breaks off, as if the extract was made then."""

    column: str
    day: date
    term: int  # The periods in which nine in ten loans close, or 0 if the table holds open ones too.


@dataclass(frozen=True, repr=False)
class Profile:
    """A dated table period by period, from which `cut_history` finds the span that can be replayed.

    Attributes:
        good: The users of each period who turned out good.
        bad: Those who turned out bad.
        declined: Those whose label says that no loan was made.
        pending: The others without an outcome, whose loans may still be running.
        running: Of those, the ones whose label says so.
        covered: The share of each period's days that the table covers: 0 in a gap.
        season: The share of a year that is not a gap in every year.
        left_out: For each period, why it is not replayed, or None.
        label: The label's column.
        pending_labels: The labels of the pending rows. Those that say that a loan is running come first.
        trusted: Whether the caller vouches for the labels, however their rate moves.
        as_of: The day of the extract.
        last_event: Where the later dates break off, if they do.
        changes: Columns that changed part-way.
        first_number: The table's own number for period 0, if it numbers its periods.
        guessed: Whether the reader chose a period other than a month, which a caller may not expect.
        delay: The delay that the history has been cut for, if it has been.
        stretches: The first period of each stretch that was left out, and has enough customers to describe.
    """

    good: tuple[float, ...]
    bad: tuple[float, ...]
    declined: tuple[float, ...]
    pending: tuple[float, ...]
    running: tuple[float, ...]
    covered: tuple[float, ...]
    season: float
    left_out: tuple[str | None, ...]
    label: str
    pending_labels: tuple[str, ...]
    trusted: bool = False
    as_of: date | None = None
    last_event: LastEvent | None = None
    changes: tuple[ColumnChange, ...] = ()
    first_number: int = 0
    guessed: bool = False
    delay: int | None = None
    stretches: tuple[int, ...] = ()

    def __repr__(self) -> str:
        return f"Profile({len(self.good)} periods)"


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
        later_dates: For each column of later dates, the periods until nine in ten bad rows have theirs.
        stakes: The column, or the number, that each row's "gain" and "cost" were read from.
        profile: A dated table's applications and outcomes by period, and the day of its extract.
    """

    public: bool = False
    columns: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    linear: bool = True
    calendar: Calendar | None = None
    date_column: str | None = None
    leaks: tuple[str, ...] = ()
    later_dates: Mapping[str, float] = field(default_factory=dict)
    stakes: Mapping[str, str | float] = field(default_factory=dict)
    profile: Profile | None = None

    def period_name(self, period: int) -> str:
        """A period's date or, without a calendar, its number as the table has it."""
        if self.calendar:
            return self.calendar.name(period)
        return f"period {period + (self.profile.first_number if self.profile else 0)}"

    def span_name(self, periods: range) -> str:
        """As in "2024-03 to 2024-08", or "2024-03" for a single period."""
        return " to ".join(dict.fromkeys(map(self.period_name, (periods[0], periods[-1]))))
