"""The demo: a marketplace with and without memory, and then scammers who alter their listings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import strategic_usage as su
from strategic_usage.cli.options import Out
from strategic_usage.cli.output import draw, progress, say, show, store

if TYPE_CHECKING:
    from strategic_usage.core.roster import Past, Roster
    from strategic_usage.report.text_table import TextTable

PICTURE = "strategic-usage-demo.svg"

_PLATFORMS = 3
_DISCOUNTS = {"Without memory": 0, "With memory": 0.5}
_GAMMA, _FIRST_ACT_ROUNDS = 0.5, 14
_USERS, _SECOND_ACT_ROUNDS, _FIRST_MOVES, _SEED = 160, 12, 4, 4
# A scammer moves up to 1 / √cost: past the middle of the gap between the classes, but not across it.
_HALF_GAP, _COST = 0.8, 0.45
_SETTINGS = {
    "platforms": _PLATFORMS,
    "first act": f"hard margins with an RBF kernel (γ = {_GAMMA}), for {_FIRST_ACT_ROUNDS} rounds",
    "second act": f"{_USERS} other users with binary utility, and linear hard margins, for "
    f"{_SECOND_ACT_ROUNDS} rounds; gaming at a cost of {_COST} from round {_FIRST_MOVES}",
}


def demo(out: Out = None) -> None:
    """Show what memory does to scammers.

    It plays a generated marketplace with and without memory, and then with scammers who fight back.
    """
    from strategic_usage.report.text_table import percent
    from strategic_usage.study.results import from_runs
    from strategic_usage.study.store import check_free

    if out:
        check_free(out, "demo")
    people = su.marketplace()
    with progress():
        runs, gaming = first_act(people), second_act(people.feature_names)
        results = from_runs("demo", runs | {"With altered listings": gaming}, _SETTINGS)
    opening = (
        f"{people.counts['good']} sellers (good users) and {people.counts['bad']} scammers (bad users) list "
        f"on whichever of {_PLATFORMS} platforms approves them. After each round, a platform retrains on "
        "those it remembers."
    )
    endings = results.about["answer"][: len(runs)]
    setting = (
        f"Second act, on a marketplace whose platforms have memory and draw straight boundaries. From round "
        f"{_FIRST_MOVES}, each scammer alters their listing just enough to be approved, if that is worth "
        "its cost."
    )
    inside = [percent(share) for share in gaming.totals["bad_in"]]
    ending = (
        f"The share who get in jumps from {inside[_FIRST_MOVES - 1]} to {inside[_FIRST_MOVES]}. But the "
        "platforms remember what they were shown, so the boundaries follow, and a disguise costs more and "
        f"more. In round {gaming.rounds - 1}, {inside[-1]} get in."
    )
    results.about.update(answer=[opening, *endings], second_act=[setting, ending])
    store(results, out)
    say([opening])
    show([_usage_table(runs)])
    say(["", *endings, "", setting])
    show([_ways_in_table(gaming)])
    say(["", ending])
    draw((out or Path()) / PICTURE, lambda path: _write_picture(path, results))


def first_act(people: "su.Population") -> dict[str, "su.Run"]:
    """Play the same marketplace without memory and with it."""
    learner = su.HardMargin(su.RBF(_GAMMA))
    runs = {}
    for name, p in _DISCOUNTS.items():
        market = su.Market(people, [su.Service(learner, su.Discount(p))] * _PLATFORMS)
        runs[name] = su.simulate(market, _FIRST_ACT_ROUNDS, stop_early=False)
    return runs


def second_act(feature_names: Sequence[str]) -> "su.Run":
    """Play scammers who alter their listings. The users are new, since `Gaming` needs straight boundaries."""

    @dataclass(frozen=True)
    class LateGaming(su.Gaming):
        """Gaming that begins once the platforms have driven the scammers out."""

        def move(self, roster: "Roster", last: "Past | None", context: su.Context) -> "Roster":
            return super().move(roster, last, context) if context.round >= _FIRST_MOVES else roster

    drawn = su.separable(_USERS, margin=_HALF_GAP)
    people = su.Population(drawn.x, drawn.y, feature_names=feature_names, origin=drawn.origin)
    services = [su.Service(su.HardMargin(), su.Discount(0.5))] * _PLATFORMS
    market = su.Market(people, services, su.BestResponse(utility="binary"), gaming=LateGaming(_COST))
    return su.simulate(market, _SECOND_ACT_ROUNDS, _SEED, stop_early=False)


def _usage_table(runs: dict[str, "su.Run"]) -> "TextTable":
    from strategic_usage.report.text_table import TextTable, number, percent

    rows = [[str(t)] for t in range(_FIRST_ACT_ROUNDS)]
    for run in runs.values():
        by_platform = run.history["bad_usage"].to_numpy().reshape(-1, _PLATFORMS)
        for row, usage, inside in zip(rows, by_platform, run.totals["bad_in"], strict=True):
            row += ["".join(f"{number(value):>7}" for value in usage), percent(inside)]
    headers = ["Round", *(header for name in runs for header in (name, "Get in"))]
    return TextTable("Scammers' usage of each platform, and the share of them who get in", headers, rows)


def _ways_in_table(run: "su.Run") -> "TextTable":
    from strategic_usage.report.text_table import TextTable

    ways = {"As they are": "bad_in_as_is", "Altered": "bad_in_disguised"}
    rows = [[way, *(f"{share:.0%}" for share in run.totals[name])] for way, name in ways.items()]
    return TextTable("Scammers who get in", ["Round", *map(str, range(run.rounds))], rows)


def _write_picture(path: Path, results: "su.Results") -> None:
    from strategic_usage.report.charts import to_svg
    from strategic_usage.report.run_page import demo_picture
    from strategic_usage.study.store import write_whole

    write_whole(path, to_svg([demo_picture(results.about, results.tables)])[0].encode())
