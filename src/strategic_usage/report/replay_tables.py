"""The tables of a replay, in a lender's words."""

import math
from collections.abc import Callable, Sequence
from datetime import date
from typing import Any

import polars as pl

from strategic_usage.core.english import counted
from strategic_usage.report.text_table import MOST_ROWS, Table, number, percent

_MOST_SERVICES, _MOST_DATES = 6, 60
_APPLICANTS = pl.col("good_users") + pl.col("bad_users")
# A share of nobody is null, and counts as none.
_GOOD_DECLINED = (pl.col("good_users") * pl.col("good_shut_out")).fill_null(0)
_BAD_APPROVED = (pl.col("bad_users") * pl.col("bad_in")).fill_null(0)


def books(services: pl.DataFrame, periods: int) -> Table:
    """From the summary's rows for the services, which are means over so many periods."""
    means = services.pivot("figure", index="name", values="mean")
    data = means.select(
        pl.col("name").alias("service"),
        approved=1 - (_GOOD_DECLINED + pl.col("bad_users") - _BAD_APPROVED) / _APPLICANTS,
        good_declined="good_shut_out",
        loans=(pl.col("good_usage") + pl.col("bad_usage")) * periods,
        bad_loans=pl.col("bad_usage") * periods,
        bad_rate=pl.col("bad_usage") / (pl.col("good_usage") + pl.col("bad_usage")),
        profit=pl.col("profit") * periods,
        records="records",
    ).fill_nan(None)
    columns: dict[str, Callable[[Any], str]] = {
        "Service": str,
        "Approves": percent,
        "Good declined": percent,
        "Loans": number,
        "Bad loans": number,
        "Bad rate": percent,
        "Profit": number,
        "Records held": number,
    }
    rows = [
        [spell(value) for spell, value in zip(columns.values(), row, strict=True)]
        for row in data.head(MOST_ROWS).rows()
    ]
    note = f"Over the last {counted(periods, 'period{s}')}. Records are those held in an average one."
    return Table("Each service's book", list(columns), rows, data, note)


def by_date(history: pl.DataFrame, names: Sequence[str]) -> Table:
    """A long history is added up in blocks of periods, so that nothing is left out."""
    when = "date" if "date" in history.columns else "round"
    block = math.ceil(history["round"].n_unique() / _MOST_DATES)
    data = (
        history.group_by((pl.col("round").rank("dense") - 1) // block, "service", maintain_order=True)
        .agg(
            start=pl.col(when).first(),
            applicants=_APPLICANTS.sum(),
            approved=(pl.col("good_users") - _GOOD_DECLINED + _BAD_APPROVED).sum() / _APPLICANTS.sum(),
            bad_loans=pl.col("bad_usage").sum(),
            profit=pl.col("profit").sum(),
        )
        .drop("round")
        .fill_nan(None)
    )
    shown, periods = names[:_MOST_SERVICES], data.partition_by("start")
    rows = [
        [
            start,
            number(period["applicants"][0]),
            *(
                f"{percent(own['approved'])} / {number(own['bad_loans'])} / {number(own['profit'])}"
                for own in period.head(len(shown)).iter_rows(named=True)
            ),
        ]
        for start, period in zip(_spelled([period["start"][0] for period in periods]), periods, strict=True)
    ]
    note = "Each line runs up to the next. Applicants count each row once, or by its weight."
    if len(names) > len(shown):
        note += f" The first {len(shown)} of {len(names)} services."
    headers = ["From" if when == "date" else "Round", "Applicants", *shown]
    return Table("Approved / bad loans / profit, by date and service", headers, rows, data, note)


def _spelled(starts: Sequence[date | int]) -> list[str]:
    """Months need no day."""
    months = all(isinstance(start, date) and start.day == 1 for start in starts)
    return [f"{start:%Y-%m}" if months else str(start) for start in starts]
