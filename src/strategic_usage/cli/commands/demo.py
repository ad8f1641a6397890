"""The demo: one marketplace, played with and without memory."""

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


def demo(out: Out = None) -> None:
    """Play a generated marketplace with and without memory."""
    from strategic_usage.study.results import from_runs
    from strategic_usage.study.store import check_free, write_whole

    if out:
        check_free(out, "demo")
    people, learner = su.marketplace(), su.HardMargin(su.RBF(_GAMMA))
    runs = {
        case: su.simulate(
            su.Market(people, [su.Service(learner, su.Discount(p))] * _PLATFORMS),
            _ROUNDS,
            _SEED,
            stop_early=False,
        )
        for case, p in _DISCOUNTS.items()
    }
    results = from_runs(
        "demo", runs, {"platforms": _PLATFORMS, "learner": learner, "rounds": _ROUNDS}, drawn=bool(out)
    )
    store(results, out)
    counts = people.counts
    say(
        [
            f"{counts['good']} sellers (good users) and {counts['bad']} scammers (bad users) list on "
            f"whichever of {_PLATFORMS} platforms approves them. After each round, a platform retrains on "
            "those it remembers."
        ]
    )
    show([_side_by_side(runs)])
    say(["", *results.about["answer"]])
    draw((out or Path()) / PICTURE, lambda path: write_whole(path, _picture(runs)))


def _side_by_side(runs: dict[str, "su.Run"]) -> "Table":
    from strategic_usage.report.text_table import Table, number, percent

    rows = [[str(t)] for t in range(_ROUNDS)]
    for run in runs.values():
        by_platform = run.history["bad_usage"].to_numpy().reshape(_ROUNDS, _PLATFORMS)
        for row, usage, inside in zip(rows, by_platform, run.totals["bad_in"], strict=True):
            row += ["".join(f"{number(value):>7}" for value in usage), percent(inside)]
    headers = ["Round", *(header for case in runs for header in (case, "Get in"))]
    return Table(
        "Scammers' usage of each platform, and the share of them who get in", headers, rows, run.history
    )


def _picture(runs: dict[str, "su.Run"]) -> bytes:
    from strategic_usage.report import charts, panels

    rows, last = [], _ROUNDS - 1
    for case, run in runs.items():
        _, scammers = charts.usage_panels(run.history, run.market.names, run.outcome.to_dict())
        rows.append([(case, scammers), (f"Boundaries in round {last}", run.plot("boundaries", last))])
    return panels.render(rows, ["svg"])["svg"]
