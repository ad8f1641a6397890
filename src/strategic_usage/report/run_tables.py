"""The tables of one run, for the terminal, the page and a notebook alike."""

import math
from collections.abc import Mapping, Sequence
from datetime import date
from operator import call
from typing import Any

import numpy as np
import polars as pl

from strategic_usage.core.english import counted, listed
from strategic_usage.core.figures import FIGURES, NEWCOMER
from strategic_usage.core.limits import FEWEST_DESCRIBED
from strategic_usage.report.section import About, Tables
from strategic_usage.report.text_table import TextTable, figure, number, percent, with_range

_USERS, _LOANS = pl.col("good_users") + pl.col("bad_users"), pl.col("good_usage") + pl.col("bad_usage")
# A share of nobody is null, and counts as none.
_GOOD_IN, _BAD_IN = 1 - pl.col("good_shut_out").fill_null(0), pl.col("bad_in").fill_null(0)
_ADMITTED = pl.col("good_users") * _GOOD_IN + pl.col("bad_users") * _BAD_IN
APPROVED = (_ADMITTED / _USERS).fill_nan(None)
"""The share of a round's users whom a service approves."""

_MOST_COLUMNS, _MOST_DATES = 10, 60
_MOST_ROUNDS, _ROUNDS_AT_EACH_END = 20, 6
_OF_MARKET = ("bad_in", "good_shut_out", "bad_usage_per_user", "profit_per_user", "records")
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


def of_run(tables: Tables, name: str, facts: About) -> pl.DataFrame:
    """One run's rows of a stored table."""
    return tables[name].filter(case=facts["case"]).drop("case")


def run_tables(facts: About, tables: Tables) -> list[TextTable]:
    """The tables that suit a stored run, whose `facts` are one of `about["cases"]`."""
    summary, history = of_run(tables, "summary", facts), of_run(tables, "history", facts)
    market, services, groups = (summary.filter(scope=scope) for scope in ("market", "service", "group"))
    (first, last), replay = facts["late"], facts.get("replay")
    if replay:
        found = [_books(services, facts)]
    else:
        found = [market_table(summary, first, last), _by_name("service", _OF_SERVICE, services)]
    if fighting := [name for name in _OF_FIGHTING_BACK if name in market["figure"]]:
        found.append(market_table(market, first, last, "Fighting back", fighting))
    if len(groups):
        found.append(_by_name("group", {name: FIGURES[name].words for name in _OF_GROUP}, groups))
    return [*found, _by_date(history, facts) if replay else _usage(history, facts)]


def standing_out(history: pl.DataFrame, facts: About, most: int) -> list[list[int]]:
    """The services to show if there is room for only `most`: the first, and those least like the rest.

    Those whose settings differ from the first's come before those that only fare differently. Services that
    fare exactly alike are listed together, and take one place.
    """
    columns = history.select("good_usage", "bad_usage", "good_shut_out", "bad_in", "profit").fill_null(0)
    values = columns.to_numpy().reshape(history["round"].n_unique(), -1, columns.width)
    alike: dict[bytes, list[int]] = {}
    for j in range(values.shape[1]):
        alike.setdefault(values[:, j].tobytes(), []).append(j)
    gaps = np.abs(values - np.median(values, axis=1, keepdims=True)).sum(axis=0)
    oddness = (gaps / np.maximum(gaps.sum(axis=0), np.finfo(float).tiny)).sum(axis=1)
    first, *others = alike.values()
    others.sort(key=lambda own: (own[0] in facts.get("apart", ()), oddness[own[0]]), reverse=True)
    return [first, *sorted(others[: most - 1])]


def first_decline(history: pl.DataFrame) -> int:
    """The first round in which any service may have declined anyone; or else one past the last."""
    declining, withheld = (pl.col("good_shut_out") > 0) | (pl.col("bad_in") < 1 - 1e-9), _USERS.is_null()
    rounds = history.filter(declining | withheld)["round"]
    return rounds[0] if len(rounds) else history["round"][-1] + 1


def market_table(
    summary: pl.DataFrame,
    first: int,
    last: int,
    title: str = "The market",
    figures: Sequence[str] = _OF_MARKET,
) -> TextTable:
    """Some of the market's figures over rounds `first` to `last`, each beside the yardstick's."""
    data = summary.filter(pl.col("scope").is_in(["market", "yardstick"])).drop("name")
    spread = {(scope, name): values for scope, name, *values in data.rows()}
    scopes, cohorts = data["scope"].unique(maintain_order=True), _cohorts(data)
    columns = [(scope, who) for who in cohorts for scope in scopes]

    def cell(scope: str, name: str) -> str:
        return with_range(name, *spread[scope, name]) if (scope, name) in spread else ""

    headers = [cohorts[who].capitalize() if scope == "market" else "Yardstick" for scope, who in columns]
    rows = [[FIGURES[name].words, *(cell(scope, who + name) for scope, who in columns)] for name in figures]
    when = f"round {last}" if first == last else f"rounds {first} to {last}"
    note = f"Over {when}."
    if any("(" in text for row in rows for text in row):
        note = f"Means over {when}. In brackets are the lowest and highest round, not a margin of error."
    if len(scopes) > 1:
        note += " The yardstick is the same model, trained on everyone but the newcomers."
    return TextTable(title, ["", *headers], rows, data, note)


def history_table(periods: pl.DataFrame) -> TextTable:
    """The table itself by period, from `period_table`. A long history is added up in blocks."""
    block = pl.int_range(pl.len()) // math.ceil(len(periods) / _MOST_DATES)
    applications, judged = pl.col("applications"), pl.col("applications") * (1 - pl.col("no_outcome"))
    blocks = periods.group_by(block=block, part=pl.col("left_out").rle_id(), maintain_order=True).agg(
        pl.first("name").str.replace(" to .*", ""),
        pl.first("left_out"),
        pl.when(applications.count() > 0).then(applications.sum()),
        no_outcome=1 - judged.sum() / applications.sum(),
        bad_rate=(pl.col("bad_rate") * judged).sum() / judged.sum(),
        auc=pl.mean("auc"),
    )
    rows = []
    for _, _, name, why, count, unknown, bad, auc in blocks.fill_nan(None).rows():
        figures = number(count), percent(unknown), percent(bad), "–" if auc is None else f"{auc:.2f}"
        rows.append([f"{name} ({why})" if why else name, *figures])
    headers = ["From", "Applications", "No outcome", "Bad rate", "AUC"]
    note = (
        "Each line runs up to the next. In brackets is why it was left out. The AUC is no service's: it is "
        "that of a scorecard from all earlier periods."
    )
    return TextTable("The table by period", headers, rows, periods, note)


def _books(services: pl.DataFrame, facts: About) -> TextTable:
    """Each service's totals in a replay, from the summary's means a period."""
    late = facts["late"][1] - facts["late"][0] + 1
    periods = facts.get("covered", late)
    data = services.pivot("figure", index="name", values="mean").select(
        service="name",
        approved=APPROVED,
        good_declined="good_shut_out",
        loans=_LOANS * periods,
        bad_loans=pl.col("bad_usage") * periods,
        bad_rate=(pl.col("bad_usage") / _LOANS).fill_nan(None),
        profit=pl.col("profit") * periods,
        records="records",
    )
    headers = ["Approves", "Good declined", "Loans", "Bad loans", "Bad rate", "Profit", "Records held"]
    spellings = percent, percent, number, number, percent, number, number
    rows = [[name, *map(call, spellings, values)] for name, *values in data.rows()]
    note = f"Over the last {counted(late, 'period{s}')}. Records are those held in an average one."
    return TextTable("Each service's book", ["Service", *headers], rows, data, note + _copies_note(facts))


def _by_name(kind: str, headings: Mapping[str, str], scope: pl.DataFrame) -> TextTable:
    """A row for each service or group, and each cohort. A single cohort needs no column."""
    cohorts = _cohorts(scope)
    labels = [kind, "users"][: len(cohorts)]
    means = [
        {kind: own["name"], "users": who} | {name: own.get(prefix + name) for name in headings}
        for own in scope.pivot("figure", index="name", values="mean").iter_rows(named=True)
        for prefix, who in cohorts.items()
    ]
    rows: list[list[Any]] = [
        [*(own[label] for label in labels), *(figure(name, own[name]) for name in headings)] for own in means
    ]
    data = pl.DataFrame(means, infer_schema_length=None).select(*labels, *headings)
    note = _WITHHELD if kind == "group" and scope["mean"].null_count() else ""
    headers = [*map(str.capitalize, labels), *headings.values()]
    return TextTable(f"By {kind}", headers, rows, data, note, len(labels))


def _usage(history: pl.DataFrame, facts: About) -> TextTable:
    data = history.select("round", "service", "good_usage", "bad_usage")
    rounds = data["round"].unique(maintain_order=True).to_list()
    if long := len(rounds) > _MOST_ROUNDS:
        del rounds[_ROUNDS_AT_EACH_END:-_ROUNDS_AT_EACH_END]
    figures = {"good_usage": "good", "bad_usage": "bad"}
    headers, cells, note = _side_by_side(data.filter(pl.col("round").is_in(rounds)), figures, history, facts)
    rows = [[str(round), *own] for round, own in zip(rounds, cells, strict=True)]
    if long:
        rows.insert(_ROUNDS_AT_EACH_END, ["…"] + [""] * len(headers))
    return TextTable("Good and bad usage by round and service", ["Round", *headers], rows, data, note.strip())


def _by_date(history: pl.DataFrame, facts: About) -> TextTable:
    """A replay's books by period. A long history is added up in blocks, so that nothing is left out."""
    when = "date" if "date" in history.columns else "round"
    block = (pl.col("round").rank("dense") - 1) // math.ceil(history["round"].n_unique() / _MOST_DATES)
    data = history.group_by(block.alias("block"), "service", maintain_order=True).agg(
        start=pl.first(when),
        opening=pl.max("round") < first_decline(history),
        applicants=_USERS.sum() * facts.get("copies", 1),
        approved=(_ADMITTED.sum() / _USERS.sum()).fill_nan(None),
        bad_loans=pl.sum("bad_usage"),
        profit=pl.sum("profit"),
    )
    figures = {"approved": "approves", "bad_loans": "bad loans", "profit": "profit"}
    headers, cells, left_out = _side_by_side(data, figures, history, facts)
    periods = data.filter(service=0).select("start", "opening", "applicants").rows()
    months = all(isinstance(start, date) and start.day == 1 for start, *_ in periods)
    rows = [
        [(f"{start:%Y-%m}" if months else str(start)) + " *" * opening, number(applicants), *own]
        for (start, opening, applicants), own in zip(periods, cells, strict=True)
    ]
    note = "Each line runs up to the next." + _copies_note(facts) + left_out
    if data["opening"].any():
        note += " * Everyone is approved, as they are until a service has a model of its own."
    headers = ["From" if when == "date" else "Round", "Applicants", *headers]
    return TextTable("The books by period and service", headers, rows, data.drop("block", "opening"), note)


def _side_by_side(
    data: pl.DataFrame, figures: Mapping[str, str], history: pl.DataFrame, facts: About
) -> tuple[list[str], list[list[str]], str]:
    """Headers, rows and a note, with a column for each figure of each service that there is room for."""
    names = facts["names"]
    shown, columns = standing_out(history, facts, _MOST_COLUMNS // len(figures)), {}
    for alike in shown:
        who = "Each" if len(alike) == len(names) > 1 else listed((names[j] for j in alike), 3)
        for name, words in figures.items():
            spell = percent if name == "approved" else number
            columns[f"{who}: {words}"] = [spell(value) for value in data.filter(service=alike[0])[name]]
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    note = f" Of the {len(names)} services, these are the first and those that differ most."
    return list(columns), rows, note if sum(map(len, shown)) < len(names) else ""


def _cohorts(summary: pl.DataFrame) -> dict[str, str]:
    """The prefix of each cohort's figures, and its name."""
    held_out = NEWCOMER + "bad_in" in summary["figure"]
    return {NEWCOMER: "newcomers", "": "returning"} if held_out else {"": "users"}


def _copies_note(facts: About) -> str:
    copies = facts.get("copies", 1)
    return "" if copies == 1 else f" Each row of your table stands for {copies:.3g} applicants in the market."
