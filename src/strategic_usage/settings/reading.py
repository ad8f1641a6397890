"""The settings for reading a table."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from strategic_usage.core.errors import InputError
from strategic_usage.settings.fields import Validated, setting

if TYPE_CHECKING:
    from strategic_usage.core.population import Population

Column = int | str


@dataclass(frozen=True, kw_only=True)
class Reading(Validated):
    """The arguments of `read_population`."""

    label: Column | None = setting(None, "COLUMN", "The label's column: a name, or a position from 1.")
    good: Any = setting(None, "VALUE", "The label of a good user.")
    drop: tuple[Column, ...] = setting((), "COLUMNS", "Columns to leave out.")
    features: tuple[Column, ...] | None = setting(None, "COLUMNS", "The only columns to use.")
    group: Column | None = setting(None, "COLUMN", "Split the results by this column.")
    amount: Column | None = setting(None, "COLUMN", "Scale each user's gain or cost by this column.")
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
        return read_population(path, **vars(self))
