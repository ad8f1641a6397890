"""Results as they are stored and reported: frames, and plain facts about them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from html import escape
from textwrap import shorten
from typing import TYPE_CHECKING, Any

import polars as pl

from strategic_usage.core.errors import InputError
from strategic_usage.report.sweep_tables import short_table
from strategic_usage.run.run import Run, to_store
from strategic_usage.study.provenance import provenance
from strategic_usage.study.tables import runs_table

if TYPE_CHECKING:
    from strategic_usage.report.charts import Chart


_MOST_SENTENCES, _MOST_LETTERS, _MOST_ROWS = 12, 600, 10  # Of what results display by themselves.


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

    def plot(
        self,
        x: str | None = None,
        y: str | None = None,
        figure: str | None = None,
        *,
        x_title: str | None = None,
        y_title: str | None = None,
    ) -> "Chart":
        """Draw a sweep's curves with their 95% intervals, or its heat map, as wide as a paper's column.

        The Altair chart shows in a notebook, and saves as SVG, PNG, PDF or HTML. Any other varied setting
        gets a curve, or a heat map, for each of its values.

        Args:
            x: The varied setting that runs across, by default the first; or "round", for a trace.
            y: A second one, for a heat map. With neither `x` nor `y`, the second is used if there is one.
            figure: A figure, a metric, a share such as "share_cycle", or "time_to_zero_loss". By default,
                the one by which the cells were ranked. By round, a trace; by default the first.
            x_title: The title of the axis across, in place of the setting's name.
            y_title: The title of the other axis.

        >>> import strategic_usage as su
        >>> vary = {"services": [1, 2]}
        >>> results = su.sweep(su.marketplace(100), vary=vary, seeds=2, rounds=3, jobs=1)
        >>> chart = results.plot(x="services", figure="bad_in")
        """
        from strategic_usage.report.sweep_charts import plot

        if self.kind != "sweep":
            raise InputError(f"Only a sweep's results can be plotted, and these are of the kind {self.kind}.")
        return plot(self.about, self.tables, x, y, figure, x_title, y_title)

    def __repr__(self) -> str:
        said = [shorten(line, _MOST_LETTERS) for line in self.about["answer"]]
        if len(said) > _MOST_SENTENCES:
            said[_MOST_SENTENCES:] = ['The rest is in about["answer"].']
        return "\n".join([*said, f"Tables: {', '.join(self.tables)}."])

    def _repr_html_(self) -> str:
        *said, tables = (f"<p>{escape(line)}</p>" for line in repr(self).splitlines())
        if self.kind == "sweep":
            said.append(short_table(self.about, self.cells, _MOST_ROWS)._repr_html_())
        return "".join([*said, tables])


def from_runs(
    kind: str,
    runs: Mapping[str, Run],
    settings: Mapping[str, Any] | None = None,
    *,
    drawn: bool = True,
    about: Mapping[str, Any] | None = None,
) -> Results:
    """Make results of some runs, told apart by a `case` column.

    `drawn` adds the two-feature pictures. `about` is the runs' provenance, if that is known already.
    """
    runs = {case: run.published() for case, run in runs.items()}
    markets, seeds = [run.market for run in runs.values()], sorted({run.state.seed for run in runs.values()})
    if settings is None:
        settings = {field.name: getattr(markets[0], field.name) for field in fields(markets[0])[1:]}
        settings["rounds"] = max(run.rounds for run in runs.values())
    cases, rows, parts = [], [], defaultdict(list)
    for case, run in runs.items():
        facts, own = to_store(run, drawn=drawn)
        in_use = {"names": list(run.market.names), "holdout": run.market.holdout, **asdict(run.market.stakes)}
        cases.append({"case": case} | facts | in_use)
        rows.append({"case": case} | run.row())
        for name, table in own.items():
            parts[name].append(table.select(pl.lit(case).alias("case"), pl.all()))
    tables = {"runs": runs_table([pl.DataFrame(rows, infer_schema_length=None)])}
    tables |= {name: pl.concat(own, how="diagonal") for name, own in parts.items()}
    if len(runs) == 1:
        answer = next(iter(runs.values())).summary.sentences()
    else:
        answer = [f"{case}: {' '.join(run.summary.sentences())}" for case, run in runs.items()]
    about = about or provenance(markets, settings, seeds)
    return Results(kind, {**about, "answer": answer, "cases": cases}, tables)
