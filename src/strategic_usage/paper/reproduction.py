"""Running the experiments, checking their claims and drawing their figures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from strategic_usage.core.english import counted
from strategic_usage.core.errors import check_choice
from strategic_usage.engine.outcomes import Outcome
from strategic_usage.paper import beyond, experiments
from strategic_usage.paper.markets import UnavailableError, banknote_notices, read_banknote
from strategic_usage.paper.topics import SMALL_CORRECTIONS, TOPICS
from strategic_usage.report.text_table import TextTable, as_text
from strategic_usage.run.run import Run
from strategic_usage.run.simulate import simulate
from strategic_usage.study.provenance import provenance
from strategic_usage.study.results import Results, from_runs
from strategic_usage.study.store import write_whole

EXPERIMENTS = experiments.EXPERIMENTS | beyond.EXPERIMENTS


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction:
    """The claims that `reproduce` checked, and the runs that it measured them on.

    Attributes:
        claims: Each has a `name`, `expected`, `obtained`, and a `status` of pass, fail or skipped.
        runs: By experiment and case.
        notices: Why anything was skipped, and whose data was used.
        origins: By a claim's name, its `topic` and the `source` of its expected value.
    """

    claims: list[dict[str, Any]]
    runs: dict[str, dict[str, Run]]
    notices: list[str]
    origins: dict[str, dict[str, str]]

    def count(self, status: str) -> int:
        """How many claims have this status: "pass", "fail" or "skipped"."""
        return sum(claim["status"] == status for claim in self.claims)

    def __repr__(self) -> str:
        passed, failed, skipped = map(self.count, ("pass", "fail", "skipped"))
        return f"{passed} claims pass, {failed} fail and {skipped} are skipped."

    @cached_property
    def table(self) -> pl.DataFrame:
        """The claims as text, with their origins."""
        rows = (claim | self.origins[claim["name"]] for claim in self.claims)
        return pl.DataFrame([{key: as_text(value) for key, value in row.items()} for row in rows])

    @property
    def topics(self) -> list[str]:
        """The topics that have claims here, in the order of the report."""
        return [key for key in TOPICS if key in self.table["topic"]]

    @property
    def differences(self) -> list[str]:
        """Where these runs differ from the paper, in sentences."""
        borne_out = [key for key in self.topics if (self.table.filter(topic=key)["status"] == "pass").all()]
        return [TOPICS[key].finding for key in borne_out if TOPICS[key].finding]

    def by_topic(self) -> list[TextTable]:
        """A table of claims for each topic, with a note where it differs from the paper."""
        from strategic_usage.report.reproduction_page import claims_table

        return [
            replace(claims_table(TOPICS[key].title, self.table.filter(topic=key)), note=TOPICS[key].unlike)
            for key in self.topics
        ]

    def results(self) -> Results:
        """The claims and the runs in the figures, for storing and reporting."""
        return self._results

    def draw(self, folder: Path) -> list[str]:
        """Write each figure as SVG, PNG and PDF, and return their names."""
        from strategic_usage.report.charts import in_every_format, to_svg
        from strategic_usage.report.reproduction_page import figures

        if not (charts := figures(self._results.about, self._results.tables)):
            return []
        drawn = to_svg(list(charts.values()))
        folder.mkdir(parents=True, exist_ok=True)
        for name, svg in zip(charts, drawn, strict=True):
            for suffix, content in in_every_format(svg).items():
                write_whole(folder / f"{name}.{suffix}", content)
        return list(charts)

    @cached_property
    def _results(self) -> Results:
        shown: dict[str, Run] = {}
        topics: dict[str, dict[str, Any]] = {
            key: TOPICS[key]._asdict() | {"key": key, "panels": []} for key in self.topics
        }
        tables = {"claims": self.table}
        for experiment, runs in self.runs.items():
            for key, panels in EXPERIMENTS[experiment].figures.items():
                for case, kind, round in panels if key in topics else ():
                    name = f"{experiment}, {case}"
                    topics[key]["panels"].append({"case": name, "title": case, "kind": kind, "round": round})
                    if kind == "bound":
                        tables["bound"] = pl.DataFrame(experiments.rounds_needed(runs))
                    else:
                        shown[name] = runs[case]
        settings = {"experiments": list(self.runs), "topics": self.topics}
        origin = provenance([run.market for run in shown.values()], settings, seeds=[0])
        results = from_runs("reproduction", shown, settings, about=origin)
        about = {
            "answer": [*self.opening(), repr(self), *self.notices],
            "topics": list(topics.values()),
            "corrections": SMALL_CORRECTIONS,
        }
        return replace(results, about=results.about | about, tables=results.tables | tables)

    def opening(self) -> list[str]:
        """The differences from the paper, under a sentence that counts them."""
        if not (differences := self.differences):
            return []
        return [f"We differ from the paper in {counted(len(differences), 'place{s}')}.", *differences]


def reproduce(names: Sequence[str] = (), banknote: str | PathLike[str] | None = None) -> Reproduction:
    """Run the named experiments or topics, or all, and compare each claim with what is computed.

    >>> reproduce(["figure-1"])
    2 claims pass, 0 fail and 0 are skipped.
    """
    chosen = _chosen([names] if isinstance(names, str) else names or list(EXPERIMENTS))
    people: Any = None
    claims, runs, notices, origins = [], {}, [], {}
    if any(EXPERIMENTS[name].needs_banknote for name in chosen):
        try:
            people = read_banknote(banknote)
            notices = banknote_notices(people)
        except UnavailableError as error:
            notices = [str(error)]
    for name, topics in chosen.items():
        experiment = EXPERIMENTS[name]
        if people or not experiment.needs_banknote:
            markets = experiment.markets(people).items()
            runs[name] = {
                case: simulate(market, experiment.rounds, stop_early=False) for case, market in markets
            }
        for topic in topics:
            for claim in experiment.claims[topic]:
                obtained = claim.measure(runs[name]) if name in runs else None
                status = "skipped" if name not in runs else "pass" if claim.holds(obtained) else "fail"
                values = {"expected": _shown(claim.expected), "obtained": _shown(obtained)}
                claims.append({"name": f"{name}, {claim.name}", **values, "status": status})
                origins[claims[-1]["name"]] = {"topic": topic, "source": claim.source}
    return Reproduction(claims, runs, notices, origins)


def _chosen(names: Sequence[str]) -> dict[str, list[str]]:
    """Find the experiments, and the topics wanted of each. A name of both kinds means the experiment."""
    chosen: dict[str, list[str]] = {}
    for name in names:
        check_choice("experiment", name, [*EXPERIMENTS, *(key for key in TOPICS if key not in EXPERIMENTS)])
        if name in EXPERIMENTS:
            chosen[name] = list(EXPERIMENTS[name].claims)
            continue
        for owner, experiment in EXPERIMENTS.items():
            if name in experiment.claims and name not in chosen.setdefault(owner, []):
                chosen[owner].append(name)
    return chosen


def _shown(value: Any) -> Any:
    if isinstance(value, Outcome):
        return repr(value)
    if value is None or isinstance(value, str | bool):
        return value
    if np.ndim(value):
        return [_shown(item) for item in value]
    number = round(float(value), 4)
    return int(number) if number.is_integer() else number
