"""`strategic-usage advise`."""

from dataclasses import replace
from typing import Annotated, Any

import typer

import strategic_usage as su
from strategic_usage.cli import options
from strategic_usage.cli.output import finish, notice, print_json, progress, say, show

_USUAL = ("bad", "drop", "date", "as_of", "delay", "amount", "gain", "cost", "group", "memory", "infer")
_NOT_OFFERED = (
    *("users", "copies", "utility", "q", "ties", "active", "turnover"),
    *("gaming_cost", "gaming_who", "holdout", "keep_start", "sees_everyone", "tolerance"),
)
_REWORDED = {
    "delay": "The periods until an outcome is certain. Without it one is assumed, and the memo says which.",
    "memory": "What you train on today: window:K (the last K periods), everything, discount:P or none.",
    "infer": "The weight at which you train on your declines today.",
    "first": "The period after which you first retrain; by default, once an eighth of the outcomes are in.",
    "movable": "The columns that declined bad applicants fake; by default none.",
    "pool": "Who shares records in the stress case: none, all, or lenders from 0 (you), as in 0+1,2+3.",
    "false_matches": "The share of good applicants whom a register matches by mistake; by default 0.005.",
}


@options.takes_settings(usual=_USUAL, refused=_NOT_OFFERED, reworded=_REWORDED)
def advise(
    file: options.File,
    months_per_round: Annotated[
        float | None, typer.Option(metavar="M", help="The months between retrainings; by default one period.")
    ] = None,
    span: Annotated[
        float | None, typer.Option(metavar="MONTHS", help="The months that a table without dates covers.")
    ] = None,
    margin: Annotated[
        float,
        typer.Option(metavar="SHARE", help="Of the best back-test's profit: the loss that counts as none."),
    ] = 0.05,
    competitors: Annotated[
        int | None,
        typer.Option(metavar="N", help="Other lenders, in the stress case and --table market; by default 4."),
    ] = None,
    table: Annotated[
        str | None,
        typer.Option(
            metavar="WHAT", help="book if the file is your own (the default), market if you get only a share."
        ),
    ] = None,
    seeds: Annotated[
        int,
        typer.Option(
            metavar="N",
            help="Replays of each policy, from --seed up. They differ where something is drawn at random.",
            rich_help_panel=options.RUNNING,
        ),
    ] = 1,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    dask: options.Dask = None,
    out: options.Out = None,
    as_json: options.Json = False,
    **flags: Any,
) -> None:
    """Say how to retrain, and what each alternative would cost.

    The table is replayed by its date of application, which is looked for unless --date names it or is none.
    """
    from strategic_usage.report.advice_findings import stored_findings
    from strategic_usage.report.advice_tables import terminal_tables
    from strategic_usage.settings.build import with_preparation

    reading, settings = options.parse(flags)
    reading = replace(reading, date="auto") if reading.date is None else reading
    with progress("replays") as update:
        results = su.advise(
            with_preparation(reading, [settings]).read(file),
            settings,
            competitors=competitors,
            table=table,  # type: ignore[arg-type]
            span=span,
            months_per_round=months_per_round,
            margin=margin,
            stated=options.stated(flags).keys() & vars(settings).keys(),
            seeds=range(seed, seed + seeds),
            jobs=jobs,
            dask=dask,
            out=out,
            progress=update,
        )
    finish(out)
    about, [data] = results.about, results.about["data"]
    if as_json:
        counts = {key: data[key] for key in ("users", "good", "bad", "features")}
        print_json({"population": counts, "answer": about["answer"], **about["advice"]})
        for note in data["notes"]:
            notice(note)
    else:
        say(about["answer"])
        show(terminal_tables(stored_findings(about["advice"])))
        say(["", *data["notes"]])
