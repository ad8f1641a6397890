"""The account of a reading, in sentences. It travels in reports, so it shows no cell of only a few rows."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Indices, Mask
from strategic_usage.core.english import counted, listed
from strategic_usage.core.limits import FEWEST_DESCRIBED
from strategic_usage.core.origin import Origin, Profile
from strategic_usage.data.columns import Content, Text
from strategic_usage.data.dates import Timeline
from strategic_usage.data.features import Recipe
from strategic_usage.data.selection import REPEATED, Parsed, Selection

_MOST_LINES = 200
_MOST_WARNINGS = 8
_ROLES = {
    "group": "splits the results",
    "amount": "scales each gain and cost",
    "gain": "gives each good user's gain",
    "cost": "gives each bad user's cost",
    "id": "names the customer",
    "weight": "says how many users a row stands for",
}

_ENOUGH_BAD = 40  # Expected among the last loans. With fewer, chance alone can halve their rate.


def on_dates(timeline: Timeline | None, origin: Origin, *, searched: bool) -> Iterator[str]:
    if timeline and origin.profile:
        periods = range(len(origin.profile.covered))
        what, unit = ("day", timeline.unit) if origin.calendar else ("period", "period")
        sentence = (
            f"Took {timeline.applied.column.title} as the {what} of application"
            f"{', since no other could be' if searched else ''}: "
            f"{len(periods):,} {unit}s, from {origin.span_name(periods)}."
        )
        if missing := listed(_missing_time(origin, origin.profile.covered[: timeline.periods.max() + 1])):
            also = ", and the months that are empty in every year" if origin.profile.season < 1 else ""
            sentence += f" It has {missing}; money counts only the time that it covers{also}."
        yield sentence
        yield from _falling_bad_rate(origin.profile)
    elif searched:
        yield (
            "Found no day of application (dates with no gaps, over less than 30 years), so the table is "
            "undated. If it has one, give it as --date."
        )


def _falling_bad_rate(profile: Profile) -> Iterator[str]:
    """Say so if the last fifth of the loans has under half the first half's bad rate, and nobody vouches."""
    bad, users = np.array(profile.bad), np.add(profile.good, profile.bad)
    before = users.cumsum() / users.sum()
    early, late = (bad[part].sum() / max(users[part].sum(), 1) for part in (before <= 0.5, before > 0.8))
    if late < early / 2 and early * users.sum() / 5 > _ENOUGH_BAD and not profile.trusted:
        yield (
            f"The bad rate falls from {early:.1%} to {late:.1%} by the end. If the latest loans are too "
            "young to have gone bad, they flatter profit unless --as-of and the full --delay leave them out."
        )


def _missing_time(origin: Origin, covered: Sequence[float]) -> Iterator[str]:
    for share, run in groupby(range(len(covered)), covered.__getitem__):
        if share < 1:
            first, *rest = run
            span = origin.span_name(range(first, first + len(rest) + 1))
            yield f"only {share:.0%} of {span}" if share else f"a gap in {span}"


def on_rows(rows: Parsed) -> Iterator[str]:
    table, labels, users, goods = rows.table, rows.labels, len(rows.good), int(np.count_nonzero(rows.good))
    label = table.column(rows.request.roles["label"])
    header = "" if any(table.headings) else ", with no header"
    yield (
        f"{table.source}: read {users:,} rows of {table.frame.width:,} columns{header}; "
        f"by {label.title}, {goods:,} are good and {users - goods:,} bad."
    )
    if table.skipped:
        yield f"Skipped {listed(counted(*skipped) for skipped in table.skipped)}."
    if len(labels.good) + len(labels.bad) + len(labels.other) > 2:
        sides = {"Good": labels.good, "Bad": labels.bad, "Neither": labels.other}
        yield " ".join(f"{side}: {_values(sizes)}." for side, sizes in sides.items() if sizes)


def _values(sizes: Mapping[str, int]) -> str:
    shown = [f"{name!r} ({size:,})" for name, size in sizes.items() if size >= FEWEST_DESCRIBED]
    rare = len(sizes) - len(shown)
    return listed([*shown, counted(rare, "rare value{s}")] if rare else shown)


def on_columns(rows: Parsed, chosen: Selection, roles: Mapping[str, int], prepare: str) -> Iterator[str]:
    width = sum(len(recipe.features.names) for recipe in chosen.recipes.values())
    made = counted(width, f"{prepare} feature{{s}}")
    yield f"Made {made} from {counted(len(chosen.recipes), 'column{s}')}."
    lines = [
        f"{rows.table.column(k).name}: {_taken_for(rows.contents[k], recipe, chosen.values[k])}."
        for k, recipe in chosen.recipes.items()
    ]
    yield from lines[:_MOST_LINES]
    if len(lines) > _MOST_LINES:
        yield f"And {counted(len(lines) - _MOST_LINES, 'more column{s}')}."
    for role, meaning in _ROLES.items():
        if role in roles:
            found = f", as it is {REPEATED}" if chosen.left_out.get(roles[role]) == REPEATED else ""
            yield f"{rows.table.column(roles[role]).name}: {meaning}{found}."
    left_out = sorted(own for own in chosen.left_out.items() if own[0] != roles.get("id"))
    for why in dict.fromkeys(why for _, why in left_out):
        names = (rows.table.column(k).name for k, reason in left_out if reason == why)
        yield f"Left out {listed(names, most=_MOST_LINES)} ({why})."


def _taken_for(content: Content, recipe: Recipe, values: pl.Series) -> str:
    if isinstance(content, Text):
        count = content.words.filter(content.words != "").n_unique()
        kind = "1 category" if count == 1 else f"{count:,} categories"
        gaps = content.rows(content.words == "")
    else:
        kind = "a date, as days before the application" if recipe.is_age else f"a {content.format.kind}"
        gaps = values.null_count()
        if year := content.format.last_year:
            kind += f", with two-digit years from {year - 99} to {year}"
    return "; ".join(filter(None, [kind, recipe.features.remark, counted(gaps, "gap{s}") if gaps else ""]))


def on_customers(customers: Indices | None) -> Iterator[str]:
    """Count the customers. A placeholder in their column shows as one with very many rows."""
    if customers is not None:
        sizes = np.unique(customers, return_counts=True)[1]
        most = f"; the largest has {sizes.max():,} rows" if sizes.max() >= FEWEST_DESCRIBED else ""
        yield f"Counted {counted(len(sizes), 'customer{s}')}{most}."


def on_copies(originals: Indices | None, good: Mask) -> Iterator[str]:
    if originals is None:
        return
    distinct = originals == np.arange(len(good))
    yield (
        f"Warning: {np.count_nonzero(~distinct):,} rows are copies of others, far beyond chance, so a row "
        f"and its copies are one customer: there are {np.count_nonzero(distinct & good):,} good customers "
        f"and {np.count_nonzero(distinct & ~good):,} bad. Totals still count every row."
    )


def on_leaks(leaks: Sequence[Sequence[str]]) -> Iterator[str]:
    way_on = "Use --drop on what is not known at application, and --trust on what is."
    for names in leaks[:_MOST_WARNINGS]:
        verb = "alone gives" if len(names) == 1 else "together give"
        yield f"Warning: {listed(names)} {verb} the label away. {way_on}"
    if rest := [name for names in leaks[_MOST_WARNINGS:] for name in names]:
        yield f"Warning: so do {listed(rest, most=_MOST_LINES)}."
