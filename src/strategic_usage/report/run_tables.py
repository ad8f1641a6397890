"""The tables of one run, for the terminal and the page alike."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from strategic_usage.report.text_table import MOST_ROWS, Table, figure, number, with_range

_MOST_COLUMNS = 8
_FIRST_ROUNDS, _LAST_ROUNDS = 6, 6
_LEAD = {
    "bad_in": "Bad users who get in",
    "good_shut_out": "Good users shut out",
    "bad_usage_per_user": "Usage per bad user",
    "profit_per_user": "Profit per user",
}
_BY_SERVICE = {
    "bad_in": "Bad approved",
    "good_shut_out": "Good declined",
    "bad_usage": "Bad usage",
    "profit": "Profit",
    "market_share": "Market share",
}


def of_case(tables: Mapping[str, pl.DataFrame], name: str, case: Mapping[str, Any]) -> pl.DataFrame:
    return tables[name].filter(case=case["case"]).drop("case")


def run_tables(case: Mapping[str, Any], tables: Mapping[str, pl.DataFrame]) -> list[Table]:
    summary, names = of_case(tables, "summary", case), case["names"]
    cohorts = {"newcomer_": "newcomers", "": "returning"} if case["holdout"] else {"": "users"}
    first, last = case["late"]
    when = f"Round {last}." if first == last else f"Means over rounds {first} to {last}."
    found = [_market(summary, cohorts, when), _services(summary.filter(scope="service"), cohorts)]
    if len(groups := summary.filter(scope="group")):
        found.append(_groups(groups, cohorts))
    if len(flows := of_case(tables, "flows", case)):
        found.append(_flows(flows, names))
    return [*found, usage_table(of_case(tables, "history", case), names)]


def usage_table(history: pl.DataFrame, names: Sequence[str]) -> Table:
    good, bad = (history[column].to_numpy().reshape(-1, len(names)) for column in ("good_usage", "bad_usage"))
    rounds, shown = len(good), range(min(len(names), _MOST_COLUMNS))

    def row(t: int) -> list[str]:
        return [str(t), *(f"{number(good[t, j])} / {number(bad[t, j])}" for j in shown)]

    if rounds <= 20:
        rows = [row(t) for t in range(rounds)]
    else:
        gap = ["…"] + [""] * len(shown)
        rows = [*map(row, range(_FIRST_ROUNDS)), gap, *map(row, range(rounds - _LAST_ROUNDS, rounds))]
    headers = ["Round", *(names[j] for j in shown)]
    data = history.select("round", "service", "good_usage", "bad_usage")
    return Table("Good / bad usage by round and service", headers, rows, data, _first_of(names))


def _market(summary: pl.DataFrame, cohorts: dict[str, str], when: str) -> Table:
    data = summary.filter(pl.col("scope").is_in(["market", "yardstick"])).drop("name")
    spread = {(scope, name): values for scope, name, *values in data.rows()}
    scopes = data["scope"].unique(maintain_order=True)
    columns = [(scope, prefix) for prefix in cohorts for scope in scopes]
    headers = [
        "",
        *(cohorts[prefix].capitalize() if scope == "market" else "Yardstick" for scope, prefix in columns),
    ]
    rows = [
        [label, *(with_range(name, *spread[scope, prefix + name]) for scope, prefix in columns)]
        for name, label in _LEAD.items()
    ]
    rows.append(
        [
            "Records held",
            *("" if prefix else number(spread[scope, "records"][0]) for scope, prefix in columns),
        ]
    )
    yardstick = " The yardstick is the same model, trained on everyone but the newcomers." * (len(scopes) > 1)
    return Table("The market", headers, rows, data, when + yardstick)


def _services(services: pl.DataFrame, cohorts: dict[str, str]) -> Table:
    rows = [
        [
            name,
            who,
            *(figure(f, means[prefix + f]) for f in _BY_SERVICE),
            "" if prefix else number(means["records"]),
        ]
        for name, means in _means(services).items()
        for prefix, who in cohorts.items()
    ]
    return _by_name(
        "By service", ["Service", "Users", *_BY_SERVICE.values(), "Records"], rows, services, cohorts
    )


def _groups(groups: pl.DataFrame, cohorts: dict[str, str]) -> Table:
    figures = {
        "good_users": "Good users",
        "good_shut_out": "Shut out",
        "bad_users": "Bad users",
        "bad_in": "Get in",
    }
    rows = [
        [name, who, *(figure(f, means[prefix + f]) for f in figures)]
        for name, means in _means(groups).items()
        for prefix, who in cohorts.items()
    ]
    return _by_name("By group", ["Group", "Users", *figures.values()], rows, groups, cohorts)


def _by_name(
    title: str, headers: list[str], rows: list[list[str]], data: pl.DataFrame, cohorts: dict[str, str]
) -> Table:
    """With a single cohort, its column says nothing and is left out."""
    if len(cohorts) == 1:
        headers, *rows = (row[:1] + row[2:] for row in [headers, *rows])
    note = f"The first {MOST_ROWS} of {len(rows):,} rows." * (len(rows) > MOST_ROWS)
    return Table(title, headers, rows[:MOST_ROWS], data.drop("scope"), note, len(cohorts))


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
    return f"The first {_MOST_COLUMNS} of {len(names)} services." * (len(names) > _MOST_COLUMNS)
