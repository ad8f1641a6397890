"""Running the experiments, checking their claims and drawing their figures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from strategic_usage.core.errors import check_choice
from strategic_usage.engine.outcomes import Outcome
from strategic_usage.paper import real, small
from strategic_usage.paper.banknote import UnavailableError, banknote_notices, read_banknote
from strategic_usage.report.text_table import as_text
from strategic_usage.run.run import Run
from strategic_usage.run.simulate import simulate
from strategic_usage.study.results import Results, from_runs
from strategic_usage.study.store import write_whole

EXPERIMENTS = small.EXPERIMENTS | real.EXPERIMENTS


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction:
    """What `reproduce` returns.

    Attributes:
        claims: Each has a `name`, `expected`, `obtained`, and a `status` of pass, fail or skipped.
        runs: By experiment and case.
        notices: Why anything was skipped, and whose data was used.
    """

    claims: list[dict[str, Any]]
    runs: dict[str, dict[str, Run]]
    notices: list[str]

    def count(self, status: str) -> int:
        return sum(claim["status"] == status for claim in self.claims)

    def __repr__(self) -> str:
        return "{} claims pass, {} fail and {} are skipped.".format(
            *map(self.count, ("pass", "fail", "skipped"))
        )

    def results(self) -> Results:
        """The claims and the runs in the figures, for storing and reporting."""
        shown: dict[str, Run] = {}
        for name, runs in self.runs.items():
            drawn = {panel[0] for rows in EXPERIMENTS[name].figures.values() for row in rows for panel in row}
            shown |= {f"{name}, {case}": run for case, run in runs.items() if case in drawn}
        results = from_runs("reproduction", shown, {"experiments": list(self.runs)})
        claims = pl.DataFrame(
            [{key: as_text(value) for key, value in claim.items()} for claim in self.claims]
        )
        about = results.about | {"answer": [repr(self), *self.notices]}
        return replace(results, about=about, tables=results.tables | {"claims": claims})

    def draw(self, folder: Path) -> list[str]:
        """Write each figure as SVG, PNG and PDF, and return their names."""
        from strategic_usage.report.panels import render

        names = []
        for experiment, runs in self.runs.items():
            for name, rows in EXPERIMENTS[experiment].figures.items():
                folder.mkdir(parents=True, exist_ok=True)
                panels = [[_panel(runs, *panel) for panel in row] for row in rows]
                for suffix, content in render(panels, ("svg", "png", "pdf")).items():
                    write_whole(folder / f"{name}.{suffix}", content)
                names.append(name)
        return names


def reproduce(names: Sequence[str] = (), banknote: str | PathLike[str] | None = None) -> Reproduction:
    """Run the named experiments, or all, and compare each claim with what is computed."""
    names = [names] if isinstance(names, str) else list(dict.fromkeys(names or EXPERIMENTS))
    for name in names:
        check_choice("experiment", name, EXPERIMENTS)
    people: Any = None
    claims, runs, notices = [], {}, []
    if any(EXPERIMENTS[name].needs_banknote for name in names):
        try:
            people = read_banknote(banknote)
            notices = banknote_notices(people)
        except UnavailableError as error:
            notices = [str(error)]
    for name in names:
        experiment = EXPERIMENTS[name]
        if people or not experiment.needs_banknote:
            markets = experiment.markets(people).items()
            runs[name] = {
                case: simulate(market, experiment.rounds, stop_early=False) for case, market in markets
            }
        for claim in experiment.claims:
            obtained = claim.measure(runs[name]) if name in runs else None
            status = "skipped" if name not in runs else "pass" if claim.holds(obtained) else "fail"
            values = {"expected": _shown(claim.expected), "obtained": _shown(obtained)}
            claims.append({"name": f"{name}, {claim.name}", **values, "status": status})
    return Reproduction(claims, runs, notices)


def _panel(runs: dict[str, Run], case: str, kind: Any, round: int | None = None) -> tuple[str, Any]:
    return case if round is None else f"{case}, round {round}", runs[case].plot(kind, round)


def _shown(value: Any) -> Any:
    if isinstance(value, Outcome):
        return repr(value)
    if value is None or isinstance(value, str | bool):
        return value
    if np.ndim(value):
        return [_shown(item) for item in value]
    number = round(float(value), 4)
    return int(number) if number.is_integer() else number
