"""Lengths of time in a lender's words, and the lengths worth trying."""

from dataclasses import dataclass

from strategic_usage.core.english import counted
from strategic_usage.core.origin import PERIODS_A_YEAR

_MONTHS = (1, 3, 6, 12, 24, 36, 60, 120, 240)
_LENGTHS = {
    "day": (1, 7, 14, 30, 91, 182, 365, 730, 1825),
    "week": (1, 4, 13, 26, 52, 104, 156, 260, 520),
    "quarter": (1, 2, 4, 8, 12, 20, 40, 80),
    "year": (1, 2, 3, 5, 10, 20),
}
_SHARES_OF_TABLE = (1 / 24, 1 / 8, 1 / 4, 1 / 2)
_LONGEST_SHARE = 2 / 3  # Of the known outcomes. A longer memory would seldom differ from keeping everything.


@dataclass(frozen=True)
class Clock:
    """A period lasts `size` of a `unit`: a day, week, month, quarter or year, a period, or an application."""

    unit: str
    size: float = 1

    @property
    def periods_a_year(self) -> float | None:
        return next((count / self.size for unit, count in PERIODS_A_YEAR.items() if unit == self.unit), None)

    def count(self, periods: int) -> float:
        """In the clock's unit. Applications are rounded to three digits."""
        if self.unit == "application":
            return round(float(f"{periods * self.size:.3g}"))
        return round(periods * self.size, 1)

    def words(self, periods: int) -> str:
        count = self.count(periods)
        return counted(int(count), self.unit + "{s}") if count == int(count) else f"{count} {self.unit}s"

    def windows(self, periods: int, delay: int) -> list[int]:
        """Round lengths of time; or, without a time, the same shares of the table however it is dealt."""
        if self.unit == "application":
            lengths = [share * periods for share in _SHARES_OF_TABLE]
        else:
            lengths = [length / self.size for length in _LENGTHS.get(self.unit, _MONTHS)]
        longest = _LONGEST_SHARE * (periods - delay)
        return sorted({window for length in lengths if (window := max(1, round(length))) <= longest})
