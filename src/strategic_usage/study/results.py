"""Results as they are stored and reported: frames, and plain facts about them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import polars as pl

from strategic_usage.run import frames, pictures
from strategic_usage.run.run import Run
from strategic_usage.study.provenance import about_market, provenance

_RUN_COLUMNS: dict[Any, Any] = {
    "seed": pl.Int64,
    "outcome": pl.String,
    "outcome_round": pl.Int64,
    "period": pl.Int64,
    "proved": pl.Boolean,
    "played": pl.Int64,
    "relapses": pl.Int64,
    "unconverged": pl.Int64,
    "error": pl.String,
}


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """What `sweep`, `advise` and `load` return.

    Attributes:
        kind: "run", "demo", "reproduction", "sweep" or "advice".
        about: The `answer` in sentences, the `settings`, `seeds`, `versions` and `data`, as in JSON.
        tables: Every frame, by name.
    """

    kind: str
    about: dict[str, Any]
    tables: dict[str, pl.DataFrame]

    @property
    def runs(self) -> pl.DataFrame:
        """A row for each run: the varied settings, `seed`, `outcome` and the summary's figures."""
        return self.tables["runs"]

    @property
    def cells(self) -> pl.DataFrame:
        """Of a sweep, a row for each cell: shares of each outcome, and means with 95% intervals."""
        return self.tables["cells"]

    def __repr__(self) -> str:
        return "\n".join([*self.about["answer"], f"Tables: {', '.join(self.tables)}."])


def from_runs(
    kind: str, runs: Mapping[str, Run], settings: Mapping[str, Any] | None = None, *, drawn: bool = True
) -> Results:
    """The results of some runs, told apart by a `case` column. `drawn` adds the two-feature pictures."""
    markets, seeds = [run.market for run in runs.values()], sorted({run.state.seed for run in runs.values()})
    if settings is None:
        settings = {field.name: getattr(markets[0], field.name) for field in fields(markets[0])[1:]}
        settings["rounds"] = max(run.rounds for run in runs.values())
    cases, tables = tabulate(runs, drawn=drawn)
    rows = [{"case": case} | run.row() for case, run in runs.items()]
    if len(runs) == 1:
        answer = next(iter(runs.values())).summary.sentences()
    else:
        answer = [f"{case}: {' '.join(run.summary.sentences())}" for case, run in runs.items()]
    about = provenance(markets, settings, seeds) | {"answer": answer, "cases": cases}
    return Results(kind, about, {"runs": runs_frame(rows)} | tables)


def runs_frame(rows: list[dict[str, Any]]) -> pl.DataFrame:
    blank = dict.fromkeys(_RUN_COLUMNS)
    frame = pl.DataFrame(
        [blank | row for row in rows] or {name: [] for name in blank}, infer_schema_length=None
    )
    return in_order(frame.cast(_RUN_COLUMNS).cast({pl.Null: pl.Float64}))


def in_order(frame: pl.DataFrame) -> pl.DataFrame:
    """Keys first, then figures by cohort and name, whichever runs happened to finish first."""
    keys = [name for name in ("case", "cell", *_RUN_COLUMNS, "service", "group") if name in frame.columns]
    figures = sorted(set(frame.columns) - set(keys), key=lambda n: ("yardstick_" in n, "newcomer_" in n, n))
    return frame.select(*keys, *figures)


def tabulate(runs: Mapping[str, Run], *, drawn: bool) -> tuple[list[dict[str, Any]], dict[str, pl.DataFrame]]:
    """What a report needs in order to draw these runs."""
    cases, parts = [], defaultdict(list)
    for case, run in runs.items():
        people, late = run.market.population, run.summary.rounds
        facts = {"case": case, "outcome": run.outcome.to_dict(), "late": [late[0], late[-1]]}
        tables = {
            "history": run.history,
            "totals": run.totals,
            "summary": run.summary.table,
            "flows": frames.mean_flows(run.flows, late),
        }
        if drawn and people.x.shape[1] == 2:
            facts["features"] = list(people.feature_names)
            tables |= {"bins": pictures.bins(people), "boundaries": pictures.boundaries(run.states())}
        cases.append(facts | about_market(run.market))
        for name, table in tables.items():
            parts[name].append(table.select(pl.lit(case).alias("case"), pl.all()))
    return cases, {name: pl.concat(tables, how="diagonal") for name, tables in parts.items()}
