"""`strategic-usage advise`."""

from typing import Annotated, Any

import typer

import strategic_usage as su
from strategic_usage.cli.assumptions import say_assumptions
from strategic_usage.cli.flags import parse, with_settings
from strategic_usage.cli.options import Dask, File, Jobs, Json, Out, Seed
from strategic_usage.cli.storing import store
from strategic_usage.cli.terminal import print_json, progress, say, show


@with_settings
def advise(
    file: File,
    margin: Annotated[
        float, typer.Option(metavar="SHARE", help="Of the yardstick's profit: the loss that counts as none.")
    ] = 0.05,
    months_per_round: Annotated[
        float | None, typer.Option(metavar="M", help="State lengths in months too.")
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option(metavar="N", help="How many, from --seed up; by default 20, or 12 above 10,000 rows."),
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    dask: Dask = None,
    out: Out = None,
    as_json: Json = False,
    **flags: Any,
) -> None:
    """Say how long to keep records, whether to pool, and who pays."""
    from strategic_usage.advice.advise import usual_seeds, with_newcomers
    from strategic_usage.report.advice_tables import advice_tables

    reading, settings = parse(flags)
    people = reading.read(file)
    say_assumptions(su.build_market(people, with_newcomers(settings)), settings, as_json)
    with progress("runs") as update:
        results = su.advise(
            people,
            settings,
            seeds=range(seed, seed + (usual_seeds(people) if seeds is None else seeds)),
            margin=margin,
            months_per_round=months_per_round,
            jobs=jobs,
            dask=dask,
            out=out,
            progress=update,
        )
    store(results, out)
    if as_json:
        print_json(
            {"population": people.counts, "answer": results.about["answer"], **results.about["advice"]}
        )
    else:
        say(results.about["answer"], spaced=True)
        show(advice_tables(results.about["advice"], results.tables))
