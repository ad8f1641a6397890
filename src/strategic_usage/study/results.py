"""Results as they are stored and reported: frames, and plain facts about them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import polars as pl

from strategic_usage.core.errors import InputError, check_choice
from strategic_usage.report.charts import Chart
from strategic_usage.report.sweep_charts import curve, heat_map
from strategic_usage.report.sweep_tables import cell_figure
from strategic_usage.run.run import Run, to_store
from strategic_usage.study.aggregate import runs_frame
from strategic_usage.study.provenance import about_market, provenance

if TYPE_CHECKING:
    from strategic_usage.report.charts import Chart


def plot(
    about: Mapping[str, Any], cells: pl.DataFrame, x: str | None, y: str | None, figure: str | None
) -> Chart:
    varied = about["varied"]
    if not varied:
        raise InputError("This sweep varies nothing, so there is nothing to plot it against.")
    changing = [name for name in varied if cells[name].n_unique() > 1]
    if x is None:
        x, *others = [name for name in changing or varied if name != y] or varied
        if y is None and changing and others:
            y = others[0]
    for name in [x] if y is None else [x, y]:
        check_choice("varied setting", name, varied)
    if x == y:
        raise InputError(f"A heat map needs two different settings, not {x} twice.")
    figure = about["ranked_by"] if figure is None else figure
    check_choice("figure", figure, [name for name in cells.columns if f"{name}_low" in cells.columns])
    others = [name for name in changing if name not in (x, y)]
    if y is None:
        return curve(cells, x, others, cell_figure(figure))
    return heat_map(cells, x, y, others, cell_figure(figure))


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
        """Of a sweep, a row for each cell: outcomes, time to zero loss and means, with 95% intervals."""
        return self.tables["cells"]

    def plot(self, x: str | None = None, y: str | None = None, figure: str | None = None) -> "Chart":
        """A sweep's curve with its 95% interval, or its heat map, as wide as a paper's column.

        The Altair chart shows in a notebook, and saves as SVG, PNG, PDF or HTML. Any other varied setting
        gets a curve, or a heat map, for each of its values.

        Args:
            x: The varied setting that runs across; by default the first.
            y: A second one, for a heat map. With neither `x` nor `y`, the second is used if there is one.
            figure: A figure, a metric, a share such as "share_cycle", or "time_to_zero_loss". By default,
                the one by which the cells were ranked.

        >>> import strategic_usage as su
        >>> vary = {"services": [1, 2]}
        >>> results = su.sweep(su.marketplace(100), vary=vary, seeds=2, rounds=3, jobs=1)
        >>> chart = results.plot(x="services", figure="bad_in")
        """

        if self.kind != "sweep":
            raise InputError(f"Only a sweep's results can be plotted, and these are of the kind {self.kind}.")
        return plot(self.about, self.cells, x, y, figure)

    def __repr__(self) -> str:
        return "\n".join([*self.about["answer"], f"Tables: {', '.join(self.tables)}."])


def from_runs(
    kind: str,
    runs: Mapping[str, Run],
    settings: Mapping[str, Any] | None = None,
    *,
    drawn: bool = True,
    about: Mapping[str, Any] | None = None,
) -> Results:
    """The results of some runs, told apart by a `case` column.

    `drawn` adds the two-feature pictures. `about` is the runs' provenance, if that is known already.
    """
    runs = {case: run.published() for case, run in runs.items()}
    markets, seeds = [run.market for run in runs.values()], sorted({run.state.seed for run in runs.values()})
    if settings is None:
        settings = {field.name: getattr(markets[0], field.name) for field in fields(markets[0])[1:]}
        settings["rounds"] = max(run.rounds for run in runs.values())
    cases, tables = _tabulate(runs, drawn=drawn)
    rows = [{"case": case} | run.row() for case, run in runs.items()]
    if len(runs) == 1:
        answer = next(iter(runs.values())).summary.sentences()
    else:
        answer = [f"{case}: {' '.join(run.summary.sentences())}" for case, run in runs.items()]
    about = about or provenance(markets, settings, seeds)
    return Results(kind, {**about, "answer": answer, "cases": cases}, {"runs": runs_frame(rows)} | tables)


def _tabulate(
    runs: Mapping[str, Run], *, drawn: bool
) -> tuple[list[dict[str, Any]], dict[str, pl.DataFrame]]:
    """What a report needs in order to draw these runs."""
    cases, parts = [], defaultdict(list)
    for case, run in runs.items():
        late, (facts, pictured) = run.summary.rounds, to_store(run, drawn=drawn)
        tables = {
            "history": run.history,
            "totals": run.totals,
            "summary": run.summary.table,
            "flows": run.summary.flows,
        }
        cases.append({"case": case, "late": [late[0], late[-1]]} | facts | about_market(run.market))
        for name, table in (tables | pictured).items():
            parts[name].append(table.select(pl.lit(case).alias("case"), pl.all()))
    return cases, {name: pl.concat(tables, how="diagonal") for name, tables in parts.items()}
