"""`strategic-usage advise`."""

from dataclasses import replace
from typing import Annotated, Any

import typer

import strategic_usage as su
from strategic_usage.cli.options import Dask, File, Jobs, Json, Out, Seed, parse, stated, with_settings
from strategic_usage.cli.storing import finish
from strategic_usage.cli.terminal import notice, print_json, progress, say, show


@with_settings
def advise(
    file: File,
    competitors: Annotated[
        int | None,
        typer.Option(metavar="N", help="How many other lenders there are; by default 4, and varied."),
    ] = None,
    table: Annotated[
        str | None,
        typer.Option(metavar="WHAT", help="book if the file is our own, market if it is everyone's."),
    ] = None,
    span: Annotated[
        float | None, typer.Option(metavar="MONTHS", help="The months that a table without dates covers.")
    ] = None,
    months_per_round: Annotated[
        float | None, typer.Option(metavar="M", help="The months between retrainings; by default one period.")
    ] = None,
    margin: Annotated[
        float,
        typer.Option(metavar="SHARE", help="Of the best back-test's profit: the loss that counts as none."),
    ] = 0.05,
    seeds: Annotated[
        int | None,
        typer.Option(metavar="N", help="The most replays of each market, from --seed up; 10 by default."),
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    dask: Dask = None,
    out: Out = None,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Say how long to keep records, whether to join a pool or a register, and who pays.

    The table is replayed by its date of application, which is looked for unless --date names it or is none.
    """
    from strategic_usage.advice.advise import SEEDS
    from strategic_usage.report.advice_tables import terminal_tables
    from strategic_usage.settings.build import with_preparation

    reading, settings = parse(flags)
    reading = replace(reading, date="auto") if reading.date is None else reading
    people = with_preparation(reading, [settings]).read(file)
    with progress("replays") as update:
        results = su.advise(
            people,
            settings,
            competitors=competitors,
            table=table,  # type: ignore[arg-type]
            span=span,
            months_per_round=months_per_round,
            margin=margin,
            stated=stated(flags).keys(),
            seeds=range(seed, seed + (SEEDS if seeds is None else seeds)),
            jobs=jobs,
            dask=dask,
            out=out,
            progress=update,
        )
    finish(out)
    if as_json:
        print_json(
            {"population": people.counts, "answer": results.about["answer"], **results.about["advice"]}
        )
        for note in people.notes:
            notice(note)
    else:
        say(results.about["answer"])
        show(terminal_tables(results.about["advice"]))
        say(["", *people.notes])
