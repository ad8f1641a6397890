"""The page of advice that release 0.1.0 stored. Its tables are not those of today's advice."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from strategic_usage.report.format_1_charts import policy_charts
from strategic_usage.report.run_page import case_sections
from strategic_usage.report.section import About, Page, Section, Tables
from strategic_usage.report.text_table import Table, figure, number, percent, with_range

_HEADLINES = {"bad_in": "Bad get in", "good_shut_out": "Good shut out", "profit_per_user": "Profit per user"}


def format_1_page(about: About, tables: Tables) -> Page:
    sections = case_sections(about, tables)
    if "policies" in tables:
        advice = about["advice"]
        sections.insert(0, Section("The policies compared", policy_charts(advice, tables["policies"])))
        sections.append(Section("The evidence", tables=_evidence(advice, tables)))
    market = about if "gain" in about else None
    return Page("How long to keep records", sections, "base.html", {"market": market})


def _evidence(advice: Mapping[str, Any], tables: Tables) -> list[Table]:
    found = [
        _policies(advice, tables["policies"]),
        _who_pays(tables["policies"].filter(services=advice["services"])),
    ]
    if "policy_groups" in tables:
        found.append(_groups(advice, tables["policy_groups"]))
    if "alone" in tables:
        found.append(
            _change("If only we keep records", "who", tables["alone"], "From everyone keeping one round.")
        )
        found.append(
            _change(
                "If we join a pool", "utility", tables["pool"], "From us outside a pool of all the others."
            )
        )
    return found


def _policies(advice: Mapping[str, Any], policies: pl.DataFrame) -> Table:
    rows = [
        [
            row["policy"],
            "" if row["policy"] == "everything" else _verdict(row),
            _difference(row),
            number(row["records_per_service"]),
        ]
        for row in policies.filter(services=advice["services"]).to_dicts()
    ]
    note = (
        "Profit on newcomers less that of keeping everything, as a share of the yardstick's, with a paired "
        f"95% interval. Enough: the whole interval is above −{advice['margin'] * 100:g}%. A short "
        "window can hold more records, since it approves more users."
    )
    return Table(
        "Policies, if every service adopts them",
        ["Policy", "Verdict", "Profit", "Records a service"],
        rows,
        policies,
        note,
        2,
    )


def _who_pays(policies: pl.DataFrame) -> Table:
    rows = [
        [
            row["policy"],
            *(f"{figure(name, row[f'newcomer_{name}'])} / {figure(name, row[name])}" for name in _HEADLINES),
        ]
        for row in policies.to_dicts()
    ]
    return Table("Who pays", ["Policy", *_HEADLINES.values()], rows, policies, "Newcomers / returning users.")


def _groups(advice: Mapping[str, Any], groups: pl.DataFrame) -> Table:
    policies = groups["policy"].unique(maintain_order=True).to_list()
    largest = groups.filter(policy=policies[0]).sort(
        "newcomer_good_users", descending=True, maintain_order=True
    )
    names = largest["group"].head(6).to_list()
    shut_out = {
        (policy, group): f"{percent(new)} / {percent(old)}" for policy, group, _, new, old in groups.rows()
    }
    rows = [[policy, *(shut_out[policy, name] for name in names)] for policy in policies]
    note = "Newcomers / returning users."
    if len(largest) > len(names):
        note += f" The {len(names)} largest of {len(largest):,} groups."
    return Table("Good users shut out, by group", ["Policy", *names], rows, groups, note)


def _change(title: str, key: str, frame: pl.DataFrame, note: str) -> Table:
    figures = {
        "newcomer_bad_in": "Bad approved",
        "newcomer_good_shut_out": "Good declined",
        "newcomer_market_share": "Market share",
        "profit_per_user": "Profit per returning user",
    }
    rows = [
        [
            row[key],
            _verdict(row),
            _difference(row),
            *(
                " → ".join(figure(name, row[f"{name}_{when}"]) for when in ("before", "after"))
                for name in figures
            ),
        ]
        for row in frame.to_dicts()
    ]
    note += (
        " On newcomers, but for the last column; profit is a share of one service's part of the yardstick's."
    )
    return Table(title, [key.capitalize(), "Verdict", "Profit", *figures.values()], rows, frame, note, 2)


def _verdict(row: Mapping[str, Any]) -> str:
    return row["verdict"] + ("; shuts out more good users" if row["shuts_out_more"] else "")


def _difference(row: Mapping[str, Any]) -> str:
    return with_range("share", row["difference"], row["difference_low"], row["difference_high"])
