"""`strategic-usage reproduce`."""

from pathlib import Path
from typing import Annotated

import typer

from strategic_usage.cli.options import Json, Out
from strategic_usage.cli.storing import draw, store
from strategic_usage.cli.terminal import notice, print_json, say, show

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
    from strategic_usage.paper.topics import TOPICS
    from strategic_usage.report.claims_table import claims_table
    from strategic_usage.study.folder import check_free

    if out:
        check_free(out, "reproduction")
    reproduction = paper.reproduce(names or [], banknote)
    if out:
        store(reproduction.results(), out)
    if as_json:
        print_json(reproduction.claims)
    else:
        say(reproduction.opening())
        claims = reproduction.table
        show(claims_table(TOPICS[key].title, claims.filter(topic=key)) for key in reproduction.topics)
        say(["", repr(reproduction)])
    for sentence in reproduction.notices:
        notice(sentence)
    if out or not as_json:
        draw(out / "figures" if out else FIGURES, reproduction.draw)
    raise typer.Exit(int(reproduction.count("fail") > 0))
