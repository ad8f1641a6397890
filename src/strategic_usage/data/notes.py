"""The account of a reading. It travels in reports, so it has names, labels and counts, but no other cells."""

from collections.abc import Iterator, Mapping, Sequence

from strategic_usage.core.english import counted, listed
from strategic_usage.data.features.standard import Categories, Feature, Quantity
from strategic_usage.data.files.table import Column, Table

_MANY_CATEGORIES = 25


def on_rows(table: Table, label: Column, good: int, bad: Sequence[str]) -> Iterator[str]:
    users = table.frame.height
    header = "" if any(table.headings) else ", with no header"
    yield (
        f"{table.source}: read {users:,} rows of {table.frame.width:,} columns{header}; "
        f"by {label.title}, {good:,} are good and {users - good:,} bad."
    )
    if len(bad) > 1:
        yield (
            f"Warning: all of the labels {listed(map(repr, bad))} count as bad; empty any that mean unknown."
        )
    if table.skipped:
        yield f"Skipped {listed(counted(*skipped) for skipped in table.skipped)}."


def on_columns(
    features: Sequence[Feature], table: Table, left_out: Mapping[int, str], giveaways: Sequence[str]
) -> Iterator[str]:
    users = table.frame.height
    quantities = [feature for feature in features if isinstance(feature, Quantity)]
    categories = [feature for feature in features if isinstance(feature, Categories)]
    dates = sum(quantity.kind == "date" for quantity in quantities)
    kinds = {"numbers": len(quantities) - dates, "dates": dates, "categories": len(categories)}
    parts = [counted(count, f"column{{s}} of {kind}") for kind, count in kinds.items() if count]
    width = sum(len(feature.names) for feature in features)
    yield f"Made {counted(width, 'standardised feature{s}')} from {listed(parts)}."
    if wide := [f"{c.name} ({len(c.words):,})" for c in categories if len(c.words) > _MANY_CATEGORIES]:
        yield f"Check that these really are that many categories: {listed(wide)}."
    if left_out:
        reasons = (f"{table.column(index).name} ({why})" for index, why in sorted(left_out.items()))
        yield f"Left out {listed(reasons, most=20)}."
    if filled := [f"{q.name} ({round(q.missing_share * users):,})" for q in quantities if q.missing_share]:
        yield f"Filled missing values with the mean, and flagged them, in {listed(filled)}."
    if gaps := [f"{c.name} ({round(c.shares[0] * users):,})" for c in categories if not c.words[0]]:
        yield f"Missing values are a category of their own in {listed(gaps)}."
    if mixed := [c.name for c in categories if any(word.replace(".", "", 1).isdecimal() for word in c.words)]:
        yield f"Read as categories, since they mix numbers and words: {listed(mixed)}."
    for name in giveaways[:8]:
        yield f"Warning: {name} alone gives the label away; if it is not known beforehand, use --drop on it."
