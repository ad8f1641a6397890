"""The dates of a history's periods."""

from dataclasses import dataclass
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
