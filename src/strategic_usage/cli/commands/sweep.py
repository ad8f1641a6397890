"""`strategic-usage sweep`."""

from pathlib import Path
from typing import Annotated

import typer

import strategic_usage as su
from strategic_usage.cli.options import Dask, Jobs, Out
from strategic_usage.cli.storing import finish
from strategic_usage.cli.terminal import progress, say, show


def sweep(
    path: Annotated[Path, typer.Argument(metavar="STUDY.toml")],
    jobs: Jobs = None,
    dask: Dask = None,
    out: Out = None,
) -> None:
    """Play a grid of settings over many seeds.

    With --out, the same command resumes. Exits with 1 if any run fails.
    """
    from strategic_usage.report.sweep_tables import sweep_tables
    from strategic_usage.study.study_file import read_study

    study = read_study(path)
    say(study.population.notes)
    with progress("runs") as update:
        results = su.sweep(
            study.population,
            study.settings,
            vary=study.vary,
            seeds=study.seeds,
            rank_by=study.rank_by,
            jobs=jobs,
            dask=dask,
            out=out,
            progress=update,
        )
    finish(out)
    say(["", *results.about["answer"]])
    show(sweep_tables(results.about, results.tables))
    raise typer.Exit(int(results.runs["error"].count() > 0))
