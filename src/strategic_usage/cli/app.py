"""The program: its commands, and how it ends. `demo`, `run` and `advise` have files of their own."""

import atexit
import gc
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

import strategic_usage as su
from strategic_usage.cli.advise import advise
from strategic_usage.cli.demo import demo
from strategic_usage.cli.options import Dask, GroupedHelp, Jobs, Json, Out
from strategic_usage.cli.output import (
    draw,
    finish,
    notice,
    print_json,
    progress,
    say,
    show,
    spell_out_missing_characters,
    store,
)
from strategic_usage.cli.run import run
from strategic_usage.core.errors import InputError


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
            trace=study.trace,
            jobs=jobs,
            dask=dask,
            out=out,
            progress=update,
        )
    finish(out)
    say(["", *results.about["answer"]])
    show(sweep_tables(results.about, results.tables))
    raise typer.Exit(int(results.runs["error"].count() > 0))


FIGURES = Path("strategic-usage-figures")


def reproduce(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...", help="Experiments, or topics such as figure-3 and lemma-2; all by default."
        ),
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
    from strategic_usage import paper
    from strategic_usage.study.store import check_free

    if out:
        check_free(out, "reproduction")
    with progress():
        reproduction = paper.reproduce(names or [], banknote)
    if out:
        store(reproduction.results(), out)
    if as_json:
        print_json(reproduction.claims)
    else:
        say(reproduction.opening())
        show(reproduction.by_topic())
        say(["", repr(reproduction)])
    for sentence in reproduction.notices:
        notice(sentence)
    if out or not as_json:
        draw(out / "figures" if out else FIGURES, reproduction.draw)
    raise typer.Exit(int(reproduction.count("fail") > 0))


def report(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write report.html again from stored results."""
    notice(f"The page is {su.write_report(folder)}")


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
for command in (demo, run, advise, sweep, reproduce, report):
    app.command(cls=GroupedHelp)(command)


def main() -> None:
    """Run the command line. A mistake in the input ends it with one line and the status 2."""
    # Imports make a great many objects, which are not worth searching for garbage, now or at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    warnings.formatwarning = lambda message, *_, **__: f"{message}\n"
    spell_out_missing_characters()
    try:
        app(prog_name="strategic-usage", windows_expand_args=False)  # A column's name may hold % or *.
    except (InputError, OSError) as error:
        notice(str(error))
        sys.exit(2)
    except MemoryError:
        notice("There is not enough memory for this: try fewer rows, services or rounds.")
        sys.exit(2)
