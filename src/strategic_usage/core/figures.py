"""Every figure of a run, defined once. The ledger, summaries, sweeps, tables, charts and docs read this."""

from dataclasses import dataclass, replace
from typing import Literal

NEWCOMER, YARDSTICK = "newcomer_", "yardstick_"
"""Prefixes of a figure's name: for the newcomers, and for the model that is trained on everyone else."""


@dataclass(frozen=True)
class Figure:
    """A number that is measured in every round: one of the ledger's sums, or the ratio of two.

    Attributes:
        name: Its column in frames, and its key in JSON.
        words: Its heading for a reader.
        meaning: What it is, for the market as a whole.
        unit: How it is printed.
        better: The direction in which services would like it to go, if there is one.
        tally: The sum that the ledger keeps for it, if that has another name.
        over: The tally that it is a share or an average of.
    """

    name: str
    words: str
    meaning: str
    unit: Literal["share", "users", "usage", "money", "number"] = "number"
    better: Literal["higher", "lower"] | None = None
    tally: str | None = None
    over: str | None = None


def _share(name: str, words: str, meaning: str, of: str) -> Figure:
    return Figure(name, words, meaning, "share", "lower", over=f"{of}_users")


_ALL = [
    Figure("good_users", "Good users", "good users in the market", "users"),
    Figure("bad_users", "Bad users", "bad users in the market", "users"),
    Figure("good_usage", "Good usage", "total usage by good users", "usage", "higher"),
    Figure("bad_usage", "Bad usage", "total usage by bad users", "usage", "lower"),
    Figure("loss", "Loss", "the sum of usage × loss", better="lower"),
    _share("bad_in", "Bad users who get in", "the share of bad users whom some service approves", "bad"),
    _share("good_shut_out", "Good users shut out", "the share of good users whom none does", "good"),
    Figure(
        "bad_usage_per_user",
        "Usage per bad user",
        "bad usage over the number of bad users",
        "usage",
        "lower",
        "bad_usage",
        "bad_users",
    ),
    Figure("profit", "Profit", "the sum of usage × amount × (gain if good, −cost if bad)", "money", "higher"),
    Figure(
        "profit_per_user", "Profit per user", "profit over the users", "money", "higher", "profit", "users"
    ),
    Figure(
        "market_share", "Market share", "a service's share of all usage", "share", None, "usage", "all_usage"
    ),
    Figure("records", "Records held", "the records stored as the round begins", "users", "lower"),
    Figure(
        "good_welfare", "Good users' welfare", "what a good user's usage is worth to them", over="good_users"
    ),
    Figure("bad_welfare", "Bad users' welfare", "what a bad user's usage is worth to them", over="bad_users"),
    _share("bad_in_as_is", "Bad get in as they are", "the part of `bad_in` who needed no change", "bad"),
    _share(
        "bad_in_disguised", "Bad get in by changing", "the part of `bad_in` who had to change features", "bad"
    ),
    _share(
        "bad_in_renamed",
        "Bad get in under a new identity",
        "the rest of `bad_in`, who have a new identity",
        "bad",
    ),
    _share("good_changed", "Good users who change", "the share of good users who change features", "good"),
    _share("bad_changed", "Bad users who change", "the share of bad users who change features", "bad"),
    Figure(
        "good_effort",
        "Good users' cost of changing",
        "what changes cost a good user",
        better="lower",
        over="good_users",
    ),
    Figure("bad_effort", "Bad users' cost of changing", "what changes cost a bad user", over="bad_users"),
    _share(
        "good_blocked",
        "Good users blocked by mistake",
        "the share of good users whom a model approves and a gate, such as a register, declines",
        "good",
    ),
]

FIGURES = {figure.name: figure for figure in _ALL}


def figure_named(name: str) -> Figure:
    """The figure in a column, under any prefix. One that is not ours, such as a metric, is a plain number."""
    known = FIGURES.get(name.removeprefix(YARDSTICK).removeprefix(NEWCOMER))
    return (
        replace(known, name=name)
        if known
        else Figure(name, name[:1].upper() + name[1:].replace("_", " "), name)
    )
