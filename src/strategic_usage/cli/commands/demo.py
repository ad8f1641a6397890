"""The demo: a marketplace with and without memory, and then scammers who alter their listings."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import strategic_usage as su
from strategic_usage.cli.options import Out
from strategic_usage.cli.storing import draw, store
from strategic_usage.cli.terminal import say, show

if TYPE_CHECKING:
    from strategic_usage.report.text_table import Table

PICTURE = "strategic-usage-demo.svg"
_DISCOUNTS = {"Without memory": 0, "With memory": 0.5}
_PLATFORMS, _GAMMA, _ROUNDS, _SEED = 3, 0.5, 14, 0

_GAMING = "With altered listings"
_GAMING_ROUNDS, _GAMING_USERS, _GAMING_SEED = 6, 160, 0
# A scammer will move up to 1 / √cost: past the middle of the gap between the classes, but not across it.
_HALF_GAP, _GAMING_COST = 0.8, 0.42


def demo(out: Out = None) -> None:
    """Play a generated marketplace with and without memory, and then with scammers who fight back."""
    from strategic_usage.study.folder import check_free
    from strategic_usage.study.results import from_runs

    if out:
        check_free(out, "demo")
    people, learner = su.marketplace(), su.HardMargin(su.RBF(_GAMMA))
    runs = {
        case: _play(su.Market(people, [su.Service(learner, su.Discount(p))] * _PLATFORMS), _ROUNDS)
        for case, p in _DISCOUNTS.items()
    }
    opening = (
        f"{people.counts['good']} sellers (good users) and {people.counts['bad']} scammers (bad users) list "
        f"on whichever of {_PLATFORMS} platforms approves them. After each round, a platform retrains on "
        "those it remembers."
    )
    endings = [f"{case}: {' '.join(run.summary.sentences())}" for case, run in runs.items()]
    gaming, (setting, ending) = _second_act(people)
    if out:
        settings = {
            "platforms": _PLATFORMS,
            "learner": learner,
            "rounds": _ROUNDS,
            "gaming": gaming.market.gaming,
        }
        results = from_runs("demo", runs | {_GAMING: gaming}, settings)
        words = {"answer": [opening, *endings], "second_act": [setting, ending]}
        store(replace(results, about=results.about | words), out)
    say([opening])
    show([_side_by_side(runs)])
    say(["", *endings, "", setting])
    show([_moves(gaming)])
    say(["", ending])
    draw((out or Path()) / PICTURE, lambda path: _write_picture(path, runs, gaming))


def _play(market: "su.Market", rounds: int) -> "su.Run":
    return su.simulate(market, rounds, _SEED, stop_early=False)


def _second_act(marketplace: "su.Population") -> tuple["su.Run", tuple[str, str]]:
    """The run, and what to say before and after. The users are new, as `Gaming` needs linear models."""
    drawn = su.separable(_GAMING_USERS, margin=_HALF_GAP, seed=_GAMING_SEED)
    people = su.Population(drawn.x, drawn.y, feature_names=marketplace.feature_names, origin=drawn.origin)
    platform = su.Service(su.HardMargin(), su.Discount(0.5))
    honest = su.simulate(su.Market(people, [platform] * _PLATFORMS), seed=_SEED)
    platforms = [replace(platform, start=model) for model in honest.models]
    market = su.Market(people, platforms, su.BestResponse(utility="binary"), gaming=su.Gaming(_GAMING_COST))
    run = _play(market, _GAMING_ROUNDS)
    setting = (
        "Second act. On a marketplace with straight boundaries, memory has driven all "
        f"{people.counts['bad']} scammers out. Now each alters their listing just enough to be approved, if "
        "that costs less than it earns."
    )
    ending = (
        "The platforms remember what they were shown, so the boundaries follow the scammers towards the "
        f"sellers. {' '.join(run.summary.sentences())}"
    )
    return run, (setting, ending)


def _side_by_side(runs: dict[str, "su.Run"]) -> "Table":
    from strategic_usage.report.text_table import Table, number, percent

    rows = [[str(t)] for t in range(_ROUNDS)]
    for run in runs.values():
        by_platform = run.history["bad_usage"].to_numpy().reshape(_ROUNDS, _PLATFORMS)
        for row, usage, inside in zip(rows, by_platform, run.totals["bad_in"], strict=True):
            row += ["".join(f"{number(value):>7}" for value in usage), percent(inside)]
    headers = ["Round", *(header for case in runs for header in (case, "Get in"))]
    return Table("Scammers' usage of each platform, and the share of them who get in", headers, rows)


def _moves(run: "su.Run") -> "Table":
    from strategic_usage.report.text_table import Table, percent

    shares = run.totals.select("bad_in_as_is", "bad_in_disguised").rows()
    rows = [[str(round), *map(percent, row)] for round, row in enumerate(shares)]
    return Table("Scammers who get in", ["Round", "As they are", "With an altered listing"], rows)


def _write_picture(path: Path, runs: dict[str, "su.Run"], gaming: "su.Run") -> None:
    from strategic_usage.report.demo_page import picture
    from strategic_usage.report.drawing import to_svg
    from strategic_usage.run.pictures import as_case
    from strategic_usage.study.files import write_whole

    last_with_moves = gaming.totals.filter(gaming.totals["bad_changed"] > 0)["round"][-1]
    chart = picture([(name, as_case(run)) for name, run in runs.items()], as_case(gaming), last_with_moves)
    write_whole(path, to_svg([chart])[0].encode())
