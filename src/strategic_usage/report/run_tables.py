"""The tables of one run, for the terminal and the page alike."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any

import polars as pl

from strategic_usage.core.english import counted
from strategic_usage.core.figures import FIGURES, NEWCOMER
from strategic_usage.core.limits import FEWEST_DESCRIBED
from strategic_usage.report.text_table import MOST_ROWS, Table, figure, number, percent, with_range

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


Cohorts = dict[str, str]
"""The prefix of each cohort's figures, and its heading."""

_MOST_COLUMNS = 8
_MOST_ROUNDS, _ROUNDS_AT_EACH_END = 20, 6
_OF_MARKET = ("bad_in", "good_shut_out", "bad_usage_per_user", "profit_per_user")
_OF_FIGHTING_BACK = (
    *("bad_in_as_is", "bad_in_disguised", "bad_in_renamed", "bad_changed", "bad_effort"),
    *("good_changed", "good_effort", "good_blocked"),
)
_OF_GROUP = ("good_users", "good_shut_out", "bad_users", "bad_in")
_WITHHELD = (
    f"A dash is a share of nobody, or a figure withheld so that none describes under {FEWEST_DESCRIBED} "
    "people, even by subtraction."
)
_OF_SERVICE = {
    "bad_in": "Bad approved",  # One service's verdict lets nobody in, and shuts nobody out.
    "good_shut_out": "Good declined",
    **{name: FIGURES[name].words for name in ("bad_usage", "profit", "market_share", "records")},
}


def of_case(tables: Mapping[str, pl.DataFrame], name: str, case: Mapping[str, Any]) -> pl.DataFrame:
    return tables[name].filter(case=case["case"]).drop("case")


def run_tables(case: Mapping[str, Any], tables: Mapping[str, pl.DataFrame]) -> list[Table]:
    summary, names = of_case(tables, "summary", case), case["names"]
    history, services = of_case(tables, "history", case), summary.filter(scope="service")
    cohorts = {NEWCOMER: "newcomers", "": "returning"} if case["holdout"] else {"": "users"}
    (first, last), replay = case["late"], case.get("replay")
    if replay:
        found = [books(services, last - first + 1)]
    else:
        when = f"round {last}" if first == last else f"rounds {first} to {last}"
        found = [_market(summary, cohorts, when), _by_name("service", _OF_SERVICE, services, cohorts)]
    if fighting := _fighting_back(summary.filter(scope="market"), cohorts):
        found.append(fighting)
    if len(groups := summary.filter(scope="group")):
        found.append(_by_name("group", {name: FIGURES[name].words for name in _OF_GROUP}, groups, cohorts))
    if len(flows := of_case(tables, "flows", case)):
        found.append(_flows(flows, names))
    return [*found, by_date(history, names) if replay else _usage(history, names)]


def _usage(history: pl.DataFrame, names: Sequence[str]) -> Table:
    good, bad = (history[column].to_numpy().reshape(-1, len(names)) for column in ("good_usage", "bad_usage"))
    rounds, shown = len(good), range(min(len(names), _MOST_COLUMNS))

    def row(t: int) -> list[str]:
        return [str(t), *(f"{number(good[t, j])} / {number(bad[t, j])}" for j in shown)]

    if rounds <= _MOST_ROUNDS:
        rows = [row(t) for t in range(rounds)]
    else:
        gap = ["…"] + [""] * len(shown)
        rows = [
            *map(row, range(_ROUNDS_AT_EACH_END)),
            gap,
            *map(row, range(rounds - _ROUNDS_AT_EACH_END, rounds)),
        ]
    headers = ["Round", *(names[j] for j in shown)]
    data = history.select("round", "service", "good_usage", "bad_usage")
    return Table("Good / bad usage by round and service", headers, rows, data, _first_of(names))


def _market(summary: pl.DataFrame, cohorts: Cohorts, when: str) -> Table:
    data = summary.filter(pl.col("scope").is_in(["market", "yardstick"])).drop("name")
    spread = {(scope, name): values for scope, name, *values in data.rows()}
    scopes = data["scope"].unique(maintain_order=True)
    columns = [(scope, prefix) for prefix in cohorts for scope in scopes]

    def cell(scope: str, name: str) -> str:
        """Blank for newcomers' records: nobody holds any."""
        return with_range(name, *spread[scope, name]) if (scope, name) in spread else ""

    headers = [
        cohorts[prefix].capitalize() if scope == "market" else "Yardstick" for scope, prefix in columns
    ]
    rows = [
        [FIGURES[name].words, *(cell(scope, prefix + name) for scope, prefix in columns)]
        for name in (*_OF_MARKET, "records")
    ]
    note = f"Over {when}."
    if any("(" in text for row in rows for text in row):
        note = f"Means over {when}. In brackets are the lowest and highest round, not a margin of error."
    if len(scopes) > 1:
        note += " The yardstick is the same model, trained on everyone but the newcomers."
    return Table("The market", ["", *headers], rows, data, note)


def _fighting_back(market: pl.DataFrame, cohorts: Cohorts) -> Table | None:
    """Only a market with gaming, comebacks or a register has these figures."""
    (means,) = _means(market).values()
    if not (names := [name for name in _OF_FIGHTING_BACK if name in means]):
        return None
    rows = [
        [FIGURES[name].words, *(figure(name, means[prefix + name]) for prefix in cohorts)] for name in names
    ]
    shown = [prefix + name for prefix in cohorts for name in names]
    data = market.filter(pl.col("figure").is_in(shown)).drop("scope", "name")
    note = "Shares are of all bad users, or of all good ones, and costs are per user."
    return Table("Fighting back", ["", *map(str.capitalize, cohorts.values())], rows, data, note)


def _by_name(kind: str, headings: Mapping[str, str], data: pl.DataFrame, cohorts: Cohorts) -> Table:
    """A row for each service or group, and each cohort. A single cohort needs no column."""
    rows = [
        [
            name,
            *([who] if len(cohorts) > 1 else []),
            *(figure(f, means[prefix + f]) if prefix + f in means else "" for f in headings),
        ]
        for name, means in _means(data).items()
        for prefix, who in cohorts.items()
    ]
    labels = [kind.capitalize(), "Users"][: len(cohorts)]
    note = f"The first {MOST_ROWS} of {len(rows):,} rows." if len(rows) > MOST_ROWS else ""
    if kind == "group" and data["mean"].null_count():
        note = f"{note} {_WITHHELD}".strip()
    headers = [*labels, *headings.values()]
    return Table(f"By {kind}", headers, rows[:MOST_ROWS], data.drop("scope"), note, len(labels))


def _flows(flows: pl.DataFrame, names: Sequence[str]) -> Table:
    places: dict[int | None, str] = {**dict(enumerate(names[:_MOST_COLUMNS])), None: "no service"}
    moved = {(source, target): users for source, target, users in flows.rows()}
    rows = [
        [name, *(number(moved.get((source, target), 0)) for target in places)]
        for source, name in places.items()
    ]
    rows[-1][-1] = ""
    headers = ["From \\ to", *places.values()]
    return Table("Bad users who move in a round", headers, rows, flows, _first_of(names))


def _means(scope: pl.DataFrame) -> dict[str, dict[str, Any]]:
    means: dict[str, dict[str, Any]] = {}
    for name, figure_name, mean in scope.select("name", "figure", "mean").rows():
        means.setdefault(name, {})[figure_name] = mean
    return means


def _first_of(names: Sequence[str]) -> str:
    return f"The first {_MOST_COLUMNS} of {len(names)} services." if len(names) > _MOST_COLUMNS else ""
