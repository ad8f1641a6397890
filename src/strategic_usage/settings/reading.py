"""The settings for reading a table."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from strategic_usage.core.calendar import Unit
from strategic_usage.core.errors import InputError
from strategic_usage.settings.fields import Validated, setting

if TYPE_CHECKING:
    from strategic_usage.core.population import Population

Column = int | str


def _several(default: Any, items: Literal["columns", "values"], help: str) -> Any:
    """A setting whose flag may be repeated. Commas separate columns too, but a value may hold one."""
    metavar = "COLUMNS" if items == "columns" else "VALUE"
    return field(default=default, metadata={"metavar": metavar, "help": help, "repeats": items})


@dataclass(frozen=True, kw_only=True)
class Reading(Validated):
    """The arguments of `read_population`. Whoever knows the model may choose `prepare` where it is None."""

    label: Column | None = setting(None, "COLUMN", "The label's column: a name, or a position from 1.")
    good: Any = _several(None, "values", "The label of a good user. Repeat it for several.")
    bad: Any = _several(None, "values", "The label of a bad user. Rows with any other label are skipped.")
    drop: tuple[Column, ...] = _several((), "columns", "Columns to leave out.")
    features: tuple[Column, ...] | None = _several(None, "columns", "The only columns to use.")
    categories: tuple[Column, ...] = _several((), "columns", "Columns that hold categories, not quantities.")
    missing: Any = _several((), "values", "A cell that stands for a gap, such as -9 or Exempt.")
    trust: tuple[Column, ...] = _several((), "columns", "Columns that look like leaks, and are not.")
    group: Column | None = setting(None, "COLUMN", "Split the results by this column.")
    amount: Column | None = setting(None, "COLUMN", "Scale each user's gain or cost by this column.")
    date: Column | None = setting(None, "COLUMN", "The day of application, to replay history; auto or none.")
    period: Unit | None = setting(
        None, "UNIT", "A replay's round: day, week, month, quarter or year. By default it suits the dates."
    )
    id: Column | None = setting(None, "COLUMN", "Rows with the same value here are one customer.")
    weight: Column | None = setting(None, "COLUMN", "How many users each row stands for.")
    prepare: Literal["scorecard", "standard"] | None = setting(
        None, "METHOD", "scorecard (ranks; the default) or standard (z-scores; the default for hard margins)."
    )
    dates: Literal["day-first", "month-first"] | None = setting(
        None, "ORDER", "day-first or month-first, where the file does not show it."
    )
    decimal: Literal[".", ","] | None = setting(
        None, "MARK", "The decimal mark, where the file does not show it."
    )
    sheet: Column | None = setting(None, "SHEET", "The sheet of a workbook.")

    def read(self, path: Path) -> "Population":
        from strategic_usage.data.read import read_population

        if self.label is None or self.good is None:
            raise InputError(f"Say which column of {path.name} is the `label`, and which value is `good`.")
        return read_population(path, **{key: value for key, value in vars(self).items() if value is not None})
