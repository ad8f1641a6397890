"""The century of a year that is written with two digits."""

from datetime import date

import numpy as np
import polars as pl

_LONGEST_TERM = 40  # Years from the first to the last of a column of due dates.
_CLEAR_BREAK = 5


def last_year(days: pl.Series) -> int:
    """The end of the hundred years in which a column's two-digit years are taken to lie.

    The years stay together, so the hundred begin and end in the middle of their longest break. They are
    in the past, unless they run on from it for no longer than a loan does.
    """
    this_year = date.today().year
    years = np.unique(_dates(days).drop_nulls().dt.year().to_numpy() % 100)
    if not len(years):
        return this_year
    breaks = np.diff(years, append=years[0] + 100)
    longest = int(breaks.max())
    if longest < _CLEAR_BREAK:
        return this_year
    latest = this_year - (this_year - int(years[breaks.argmax()])) % 100
    span = 100 - longest
    if span <= _LONGEST_TERM and latest + 100 - span <= this_year:
        latest += 100
    return latest + longest // 2


def ending_in(year: int, days: pl.Series) -> pl.Series:
    """Days since 1970, moved by whole centuries into the hundred years that end with `year`."""
    dates = _dates(days)
    shifts = ((year - dates.dt.year()) // 100 * 100).cast(pl.String) + "y"
    return dates.dt.offset_by(shifts).cast(pl.Float64) + days % 1


def _dates(days: pl.Series) -> pl.Series:
    return days.floor().cast(pl.Int32).cast(pl.Date)
