"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from strategic_usage.cli.flags import parse, with_settings
from strategic_usage.core.errors import InputError

app = typer.Typer(
    help=(
        "Simulate services that retrain on whoever turns up, and users who turn up wherever they are "
        "approved."
    ),
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

File = Annotated[Path, typer.Argument(metavar="FILE", help="A CSV or a relative, Excel or Parquet.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Store the results and report.html in this folder.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
Seed = Annotated[int, typer.Option(metavar="S", help="Decides every random draw.")]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="How many cores to use; all by default.")]
Dask = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]


@app.command()
def demo(out: Out = None) -> None:
    """Play a generated marketplace with and without memory."""
    from strategic_usage.cli.demo import show_demo

    show_demo(out)


@app.command()
@with_settings
def run(file: File, seed: Seed = 0, out: Out = None, as_json: Json = False, **flags: Any) -> None:
    """Play one market on your own table."""
    from strategic_usage.cli import commands

    commands.run(file, *parse(flags), seed, out, as_json)


@app.command()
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
    from strategic_usage.cli import commands

    commands.advise(file, *parse(flags), seed, seeds, margin, months_per_round, jobs, dask, out, as_json)


@app.command()
def sweep(
    study: Annotated[Path, typer.Argument(metavar="STUDY.toml")],
    jobs: Jobs = None,
    dask: Dask = None,
    out: Out = None,
) -> None:
    """Play a grid of settings over many seeds.

    With --out, the same command resumes. Exits with 1 if any run fails.
    """
    from strategic_usage.cli import commands

    raise typer.Exit(commands.sweep(study, jobs, dask, out))


@app.command()
def reproduce(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Experiments; all by default.")
    ] = None,
    banknote: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A local copy of the Banknote data.")
    ] = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Check the paper's claims, and draw its figures.

    Figures go to DIR/figures or, without --out and --json, to strategic-usage-figures. Exits with 1 if a
    claim fails.
    """
    from strategic_usage.cli import commands

    raise typer.Exit(commands.reproduce(names or [], banknote, out, as_json))


@app.command()
def report(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write report.html again from stored results."""
    from strategic_usage.cli import commands

    commands.report(folder)


def main() -> None:
    # Imports make a great many objects, which are not worth searching for garbage, now or at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    warnings.formatwarning = lambda message, *_, **__: f"{message}\n"
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="strategic-usage")
    except (InputError, OSError) as error:
        from strategic_usage.cli.terminal import notice

        notice(str(error))
        sys.exit(2)
