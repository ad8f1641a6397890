"""The tables of a sweep, for the terminal and the page alike."""

from collections.abc import Sequence

import polars as pl

from strategic_usage.report.section import Tables
from strategic_usage.report.text_table import MOST_ROWS, Table, percent, with_range

HEADLINES = {"bad_in": "Bad get in", "good_shut_out": "Good shut out", "profit_per_user": "Profit per user"}
OUTCOMES = ("zero_loss", "fixed_point", "cycle", "unsettled", "error")


def cell_labels(cells: pl.DataFrame, varied: Sequence[str]) -> list[str]:
    return [", ".join(str(row[key]) for key in varied) or "all runs" for row in cells.iter_rows(named=True)]


def deciding_cohort(cells: pl.DataFrame) -> tuple[str, str]:
    """The prefix and name of those on whom cells are compared: newcomers, if every cell has them."""
    everywhere = (
        "newcomer_bad_in" in cells.columns and cells["newcomer_bad_in"].count() == cells["bad_in"].count()
    )
    return ("newcomer_", "newcomers") if everywhere else ("", "users")


def sweep_tables(varied: Sequence[str], tables: Tables) -> list[Table]:
    cells, differences = tables["cells"].head(MOST_ROWS), tables["differences"].head(MOST_ROWS)
    labels, first = cell_labels(cells, varied), ", ".join(varied).capitalize()
    cut = f" The first {MOST_ROWS} of {len(tables['cells']):,} cells." * (len(tables["cells"]) > MOST_ROWS)
    kinds = [kind for kind in OUTCOMES if cells[f"share_{kind}"].sum()]
    shares = [
        [label, *(percent(row[f"share_{k}"]) for k in kinds)]
        for label, row in zip(labels, cells.to_dicts(), strict=True)
    ]
    headers = [first, *(kind.replace("_", " ").capitalize() for kind in kinds)]
    found = [Table("How the runs end", headers, shares, cells.select(*varied, pl.col("^share_.*$")), cut)]

    def means(title: str, frame: pl.DataFrame, prefix: str, note: str) -> Table:
        columns = {prefix + name: label for name, label in HEADLINES.items()} | (
            {} if prefix else {"records": "Records"}
        )
        rows = [
            [
                label,
                *(with_range(name, row[name], row[f"{name}_low"], row[f"{name}_high"]) for name in columns),
            ]
            for label, row in zip(labels, frame.to_dicts(), strict=True)
        ]
        return Table(title, [first, *columns.values()], rows, frame, note + cut)

    cohorts = (
        {"newcomer_": "Newcomers", "": "Returning users"}
        if "newcomer_bad_in" in cells.columns
        else {"": "Users"}
    )
    if "bad_in" in cells.columns:
        found += [
            means(who, cells, prefix, "Means over seeds, with 95% intervals.")
            for prefix, who in cohorts.items()
        ]
        if len(cells) > 1:
            prefix, who = deciding_cohort(cells)
            found.append(
                means(
                    f"{who.capitalize()}, less the first row",
                    differences,
                    prefix,
                    "Paired by seed, with 95% intervals.",
                )
            )
    return found
