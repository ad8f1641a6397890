"""The demo: a marketplace with and without memory, and then scammers who alter their listings."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import strategic_usage as su
from strategic_usage.cli.options import Out
from strategic_usage.cli.storing import draw, store
from strategic_usage.cli.terminal import announce_compilation, say, show

if TYPE_CHECKING:
    from strategic_usage.report.drawing import ToSvg
    from strategic_usage.report.text_table import Table

PICTURE = "strategic-usage-demo.svg"
_DISCOUNTS = {"Without memory": 0, "With memory": 0.5}
_PLATFORMS, _GAMMA, _ROUNDS = 3, 0.5, 14


def demo(out: Out = None) -> None:
    """Show what memory does to scammers.

    It plays a generated marketplace with and without memory, and then with scammers who fight back.
    """
    from strategic_usage.cli.warm_up import compiling_on_two_cores
    from strategic_usage.report.drawing import renderer
    from strategic_usage.study.folder import check_free

    if out:
        check_free(out, "demo")
    with renderer() as to_svg, compiling_on_two_cores(announce_compilation):
        runs, gaming = _tell(out)
        draw((out or Path()) / PICTURE, lambda path: _write_picture(path, runs, gaming, to_svg))


def _tell(out: Path | None) -> tuple[dict[str, "su.Run"], "su.Run"]:
    """Play, store and print both acts."""
    from strategic_usage.cli import second_act
    from strategic_usage.study.results import from_runs

    people, learner = su.marketplace(), su.HardMargin(su.RBF(_GAMMA))
    runs = {
        case: su.simulate(
            su.Market(people, [su.Service(learner, su.Discount(p))] * _PLATFORMS), _ROUNDS, stop_early=False
        )
        for case, p in _DISCOUNTS.items()
    }
    opening = (
        f"{people.counts['good']} sellers (good users) and {people.counts['bad']} scammers (bad users) list "
        f"on whichever of {_PLATFORMS} platforms approves them. After each round, a platform retrains on "
        "those it remembers."
    )
    endings = [f"{case}: {' '.join(run.summary.sentences())}" for case, run in runs.items()]
    gaming = second_act.play(people.feature_names, _PLATFORMS)
    setting, ending = second_act.sentences(gaming)
    if out:
        settings = {
            "platforms": _PLATFORMS,
            "first act": f"hard margins with an RBF kernel (γ = {_GAMMA}), for {_ROUNDS} rounds",
            "second act": second_act.SETTINGS,
        }
        results = from_runs("demo", runs | {second_act.CASE: gaming}, settings)
        words = {"answer": [opening, *endings], "second_act": [setting, ending]}
        store(replace(results, about=results.about | words), out)
    say([opening])
    show([_side_by_side(runs)])
    say(["", *endings, "", setting])
    show([second_act.table(gaming)])
    say(["", ending])
    return runs, gaming


def _side_by_side(runs: dict[str, "su.Run"]) -> "Table":
    from strategic_usage.report.text_table import Table, number, percent

    rows = [[str(t)] for t in range(_ROUNDS)]
    for run in runs.values():
        by_platform = run.history["bad_usage"].to_numpy().reshape(_ROUNDS, _PLATFORMS)
        for row, usage, inside in zip(rows, by_platform, run.totals["bad_in"], strict=True):
            row += ["".join(f"{number(value):>7}" for value in usage), percent(inside)]
    headers = ["Round", *(header for case in runs for header in (case, "Get in"))]
    return Table("Scammers' usage of each platform, and the share of them who get in", headers, rows)


def _write_picture(path: Path, runs: dict[str, "su.Run"], gaming: "su.Run", to_svg: "ToSvg") -> None:
    from strategic_usage.report.demo_page import picture
    from strategic_usage.run.pictures import as_case
    from strategic_usage.study.files import write_whole

    with_moves = gaming.totals.filter(gaming.totals["bad_changed"] > 0)["round"]
    honest = [(name, as_case(run)) for name, run in runs.items()]
    chart = picture(honest, as_case(gaming), with_moves[0], with_moves[-1])
    write_whole(path, to_svg([chart])[0].encode())
