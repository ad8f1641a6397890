"""The demo: a marketplace with and without memory, and then scammers who alter their listings.

Numba compiles one function at a time in a process. So while the demo compiles the hard-margin solver, another
process compiles the rest of its loops, and the demo then finds those in the cache. No result depends on it.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import DEVNULL, Popen
from typing import TYPE_CHECKING

import numpy as np

import strategic_usage as su
from strategic_usage.cli.options import Out
from strategic_usage.cli.storing import draw, store
from strategic_usage.cli.terminal import announce_compilation, say, show
from strategic_usage.core.roster import Past, Roster
from strategic_usage.report.text_table import Table, percent
from strategic_usage.solvers import active_set
from strategic_usage.solvers.hard_margin import NO_OFFSET
from strategic_usage.solvers.jit import on_compiling

if TYPE_CHECKING:
    from strategic_usage.report.charts import ToSvg
    from strategic_usage.report.text_table import Table


@contextmanager
def compiling_on_two_cores(announce: Callable[[], None]) -> Iterator[None]:
    """If anything in this block needs compiling, call `announce` and start the other process."""

    def start() -> None:
        announce()
        command = [sys.executable, "-P", "-m", __name__]
        ending.callback(ending.enter_context(Popen(command, stdin=DEVNULL, stderr=DEVNULL)).kill)

    with ExitStack() as ending, on_compiling(start):
        yield


def use_all_but_the_solver() -> None:
    """In the order in which the demo needs them."""
    people, kernel = su.separable(20), su.RBF(1)
    su.KernelModel(kernel, people.x, people.y, 0.0).decision_function(people.x)
    rows = active_set.gather(people.x, people.y, NO_OFFSET, np.zeros(2), np.arange(2))
    geometry = active_set.Geometry(kernel.formula, 1.0, True, 1.0)
    active_set.admit_all(geometry, active_set.empty_set(2, 2), 0, rows)
    never = su.Schedule(first=9)
    service = su.Service(su.HardMargin(), start=su.LinearModel([1, 1]), schedule=never)
    for gaming in None, su.Gaming(0.1):
        su.simulate(su.Market(people, [service], gaming=gaming), 3)


if __name__ == "__main__":
    use_all_but_the_solver()


CASE = "With altered listings"

_USERS, _ROUNDS, _FIRST_MOVES, _SEED = 160, 12, 4, 4
# A scammer moves up to 1 / √cost: past the middle of the gap between the classes, but not across it.
_HALF_GAP, _COST = 0.8, 0.45

SETTINGS = (
    f"{_USERS} other users with binary utility, and linear hard margins, for {_ROUNDS} rounds; "
    f"gaming at a cost of {_COST} from round {_FIRST_MOVES}"
)


@dataclass(frozen=True)
class LateGaming(su.Gaming):
    """Gaming that begins once the platforms have driven the scammers out."""

    def move(self, roster: Roster, last: Past | None, context: su.Context) -> Roster:
        return super().move(roster, last, context) if context.round >= _FIRST_MOVES else roster


def play(feature_names: Sequence[str], platforms: int) -> su.Run:
    """The users are not those of the first act, since `Gaming` needs straight boundaries."""
    drawn = su.separable(_USERS, margin=_HALF_GAP)
    people = su.Population(drawn.x, drawn.y, feature_names=feature_names, origin=drawn.origin)
    services = [su.Service(su.HardMargin(), su.Discount(0.5))] * platforms
    market = su.Market(people, services, su.BestResponse(utility="binary"), gaming=LateGaming(_COST))
    return su.simulate(market, _ROUNDS, _SEED, stop_early=False)


def sentences(run: su.Run) -> tuple[str, str]:
    """What to say before the table, and after it."""
    inside = run.totals["bad_in"]
    return (
        f"Second act, on a marketplace whose platforms have memory and draw straight boundaries. From round "
        f"{_FIRST_MOVES}, each scammer alters their listing just enough to be approved, if that is worth "
        "its cost.",
        f"The share who get in jumps from {percent(inside[_FIRST_MOVES - 1])} to "
        f"{percent(inside[_FIRST_MOVES])}. But the platforms remember what they were shown, so the "
        f"boundaries follow, and a disguise costs more and more. In round {run.rounds - 1}, "
        f"{percent(inside[-1])} get in.",
    )


def table(run: su.Run) -> Table:
    ways = {"As they are": "bad_in_as_is", "Altered": "bad_in_disguised"}
    rows = [[way, *(f"{share:.0%}" for share in run.totals[name])] for way, name in ways.items()]
    return Table("Scammers who get in", ["Round", *map(str, range(run.rounds))], rows)


PICTURE = "strategic-usage-demo.svg"
_DISCOUNTS = {"Without memory": 0, "With memory": 0.5}
_PLATFORMS, _GAMMA, _ROUNDS_DEMO = 3, 0.5, 14


def demo(out: Out = None) -> None:
    """Show what memory does to scammers.

    It plays a generated marketplace with and without memory, and then with scammers who fight back.
    """
    from strategic_usage.report.charts import renderer
    from strategic_usage.study.store import check_free

    if out:
        check_free(out, "demo")
    with renderer() as to_svg, compiling_on_two_cores(announce_compilation):
        runs, gaming = _tell(out)
        draw((out or Path()) / PICTURE, lambda path: _write_picture(path, runs, gaming, to_svg))


def _tell(out: Path | None) -> tuple[dict[str, "su.Run"], "su.Run"]:
    """Play, store and print both acts."""
    from strategic_usage.study.results import from_runs

    people, learner = su.marketplace(), su.HardMargin(su.RBF(_GAMMA))
    runs = {
        case: su.simulate(
            su.Market(people, [su.Service(learner, su.Discount(p))] * _PLATFORMS),
            _ROUNDS_DEMO,
            stop_early=False,
        )
        for case, p in _DISCOUNTS.items()
    }
    opening = (
        f"{people.counts['good']} sellers (good users) and {people.counts['bad']} scammers (bad users) list "
        f"on whichever of {_PLATFORMS} platforms approves them. After each round, a platform retrains on "
        "those it remembers."
    )
    endings = [f"{case}: {' '.join(run.summary.sentences())}" for case, run in runs.items()]
    gaming = play(people.feature_names, _PLATFORMS)
    setting, ending = sentences(gaming)
    if out:
        settings = {
            "platforms": _PLATFORMS,
            "first act": f"hard margins with an RBF kernel (γ = {_GAMMA}), for {_ROUNDS_DEMO} rounds",
            "second act": SETTINGS,
        }
        results = from_runs("demo", runs | {CASE: gaming}, settings)
        words = {"answer": [opening, *endings], "second_act": [setting, ending]}
        store(replace(results, about=results.about | words), out)
    say([opening])
    show([_side_by_side(runs)])
    say(["", *endings, "", setting])
    show([table(gaming)])
    say(["", ending])
    return runs, gaming


def _side_by_side(runs: dict[str, "su.Run"]) -> "Table":
    from strategic_usage.report.text_table import Table, number, percent

    rows = [[str(t)] for t in range(_ROUNDS_DEMO)]
    for run in runs.values():
        by_platform = run.history["bad_usage"].to_numpy().reshape(_ROUNDS_DEMO, _PLATFORMS)
        for row, usage, inside in zip(rows, by_platform, run.totals["bad_in"], strict=True):
            row += ["".join(f"{number(value):>7}" for value in usage), percent(inside)]
    headers = ["Round", *(header for case in runs for header in (case, "Get in"))]
    return Table("Scammers' usage of each platform, and the share of them who get in", headers, rows)


def _write_picture(path: Path, runs: dict[str, "su.Run"], gaming: "su.Run", to_svg: "ToSvg") -> None:
    from strategic_usage.report.demo_page import picture
    from strategic_usage.run.pictures import as_case
    from strategic_usage.study.store import write_whole

    with_moves = gaming.totals.filter(gaming.totals["bad_changed"] > 0)["round"]
    honest = [(name, as_case(run)) for name, run in runs.items()]
    chart = picture(honest, as_case(gaming), with_moves[0], with_moves[-1])
    write_whole(path, to_svg([chart])[0].encode())
