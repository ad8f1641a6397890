"""Results of format 1 as today's release would hold them. The files themselves are never changed."""

from dataclasses import replace

import polars as pl

from strategic_usage.study.aggregate import deciding_cohort, endings
from strategic_usage.study.results import Results


def from_format_1(results: Results) -> Results:
    """Every table and column stays. A collapse is told apart, and a sweep's cells gain what they lacked."""
    if "runs" not in results.tables:
        return results
    about, tables, runs = dict(results.about), dict(results.tables), results.runs
    if "good_usage" in runs.columns:  # It is missing if every run failed.
        collapsed = (pl.col("good_usage") == 0) & (pl.col("good_shut_out") == 1)
        tables["runs"] = runs.with_columns(
            outcome=pl.when(collapsed).then(pl.lit("collapse")).otherwise("outcome")
        )
    if results.kind == "sweep":
        tables["cells"] = results.cells.with_columns(endings(tables["runs"], len(results.cells)))
        cohort = deciding_cohort(results.cells)
        about |= {"cohort": cohort, "ranked_by": f"{cohort}profit_per_user", "metrics": []}
    return replace(results, about=about, tables=tables)
