"""Trials of `advise`. docs/advice.md has their results.

    python benchmarks/advice.py worlds [--size 40] [--table 0]   # against the truth, in generated worlds
    python benchmarks/advice.py undated [--size 40]              # those without drift, their dates removed
    python benchmarks/advice.py named                            # two worlds in which the answer is plain
    python benchmarks/advice.py shuffled [--size 40]             # labels that mean nothing
    python benchmarks/advice.py later FOLDER                     # out of time, on the real tables in FOLDER
    python benchmarks/advice.py steady FOLDER                    # other seeds, row orders and rounds

A world's truth takes a while, and is kept in the temporary folder, so a stopped trial resumes.
"""

import argparse
import tempfile
from dataclasses import replace
from itertools import cycle, islice, product
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import polars as pl
from scipy.special import expit

import strategic_usage as su
from strategic_usage.advice import retention
from strategic_usage.advice.advise import SEEDS
from strategic_usage.advice.design import Design
from strategic_usage.advice.history import DEALT_PERIODS, History
from strategic_usage.advice.plans import ALONE, BACK_TEST, EVERYTHING, RIVALS, window_of
from strategic_usage.advice.replays import Replays
from strategic_usage.learners.cross_validation import choose_C
from strategic_usage.solvers.threads import one_thread

SETTINGS = su.Settings(delay=2, gain=1, cost=2)
MARGIN, LENDERS = 0.05, 5
FRESH_TABLES = range(1000, 1012)

cache = joblib.Memory(Path(tempfile.gettempdir()) / "strategic-usage-advice-trials", verbose=0)


class World(NamedTuple):
    rows: int
    features: int
    periods: int
    turn: float

    def table(self, seed):
        return su.drifting(*self, seed=seed)


def worlds():
    """Each volume with each drift twice, in widths and lengths that take turns; in a mixed order."""
    grid = product((4_000, 10_000, 20_000, 40_000), (0, 0.01, 0.02, 0.05, 0.1), (24, 36))
    found = [World(rows, (3, 8, 20)[k % 3], periods, turn) for k, (rows, turn, periods) in enumerate(grid)]
    return [found[k] for k in np.random.default_rng(0).permutation(len(found))]


def design_of(people, settings=SETTINGS):
    return Design.of(History.of(people, settings.rounds, None, None), settings, (), "book")


def main_comparison(design, seeds=range(SEEDS)):
    """What `advise` does before it turns to the other questions."""
    replays = Replays(design, list(seeds), jobs=1)
    back_test, best = retention.back_test(replays, MARGIN)
    return back_test, retention.compare(replays, design.case, design.memories, MARGIN * best.mean, fully=True)


def expected_profit(world, people, first, memories, seed, *, sees_everyone=False):
    """The first lender's, per 1,000 applications. Each loan counts at its true odds, not by its outcome.

    It takes none of advice's short cuts: the stakes are exact, and every rival is a lender of its own.
    """
    lenders = [
        su.Service(
            su.Logistic(choose_C(people)),
            su.Window(window_of(memory)) if window_of(memory) else su.Everything(),
            delay=SETTINGS.delay,
            schedule=su.Schedule(first=first),
            sees_everyone=sees_everyone,
        )
        for memory in memories
    ]
    stakes = su.Stakes(SETTINGS.gain, SETTINGS.cost)
    market = su.Market(people, lenders, su.WholeLoans(len(lenders)), arrivals=su.Replay(), stakes=stakes)
    angle = world.turn * people.periods
    good = expit(1 + 2 * (people.x[:, 0] * np.cos(angle) + people.x[:, 1] * np.sin(angle)))
    worth, start = stakes.gain * good - stakes.cost * (1 - good), world.periods // 2
    states = islice(su.play(market, seed), start, world.periods)
    total = sum(state.choice.usage[:, 0] @ worth[state.roster.person] for state in states)
    return 1000 * total / np.count_nonzero(people.periods >= start)


@cache.cache
def true_profits(world, memories, first, rivals=(), *, sees_everyone=False):
    """Fresh tables × memories."""
    world = World(*world)
    return np.array(
        [
            [
                expected_profit(world, people, first, [memory, *rivals], seed, sees_everyone=sees_everyone)
                for memory in memories
            ]
            for seed, people in ((seed, world.table(seed)) for seed in FRESH_TABLES)
        ]
    )


def truth(world):
    """The best back-test's profit, and for each scenario every memory's profit less the best."""
    design = design_of(world.table(FRESH_TABLES[0]))
    asked = tuple(world), design.memories, SETTINGS.delay + design.warm_up
    profits = {BACK_TEST: true_profits(*asked, sees_everyone=True), ALONE: true_profits(*asked)}
    best_alone = design.memories[profits[ALONE].mean(axis=0).argmax()]
    profits[RIVALS] = true_profits(*asked, (best_alone,) * (LENDERS - 1))
    means = {scenario: tables.mean(axis=0) for scenario, tables in profits.items()}
    differences = {s: dict(zip(design.memories, own - own.max(), strict=True)) for s, own in means.items()}
    return means[BACK_TEST].max(), differences


def judge(world, back_test, advice):
    """True losses are shares of the best back-test's profit."""
    profit, true = truth(world)
    loss = {memory: -min(true[ALONE][memory], true[RIVALS][memory]) / profit for memory in true[ALONE]}
    curves = {BACK_TEST: back_test, **advice.curves}
    covered = [
        bounds.low <= true[scenario][memory] <= bounds.high
        for scenario, curve in curves.items()
        for memory, bounds in curve.items()
    ]
    return world._asdict() | {
        "advised": advice.recommended,
        "shown": advice.verdict(advice.recommended) == "as good",
        "loss": loss[advice.recommended],
        "lead_alone": -sorted(true[ALONE].values())[-2] / profit,
        "loss_of_everything": loss[EVERYTHING],
        "loss_of_back_test": loss[retention.recommend(back_test, advice.margin)],
        "intervals": len(covered),
        "covered": sum(covered),
        "wrongly_ruled_out": sum(loss[m] <= MARGIN for m in loss if m not in advice.contenders),
        "profit_ratio": advice.margin / MARGIN / profit,
    }


def try_worlds(size, table):
    rows = []
    for k, world in enumerate(worlds()[:size]):
        rows.append(judge(world, *main_comparison(design_of(world.table(100 * table + k)))))
        print(
            "{rows:6} rows, {features:2} features, {periods} periods, turn {turn:4}:".format(**rows[-1]),
            end=" ",
        )
        print(
            "{advised:10} loses {loss:5.1%}; {covered} of {intervals} covered".format(**rows[-1]), flush=True
        )
    summarise(pl.DataFrame(rows))


def try_undated(size):
    steady, rows = [world for world in worlds() if (world.turn, world.periods) == (0, DEALT_PERIODS)], []
    for seed, world in enumerate(islice(cycle(steady), size)):
        people = world.table(seed)
        rows.append(judge(world, *main_comparison(design_of(su.Population(people.x, people.y)))))
    summarise(pl.DataFrame(rows))


def summarise(found):
    within = found["loss"] <= MARGIN
    print(f"Within the margin in {within.sum()} of {len(found)} worlds")
    print(f"  and in {(within & found['shown']).sum()} of the {found['shown'].sum()} where it was shown")
    leads = ", ".join(f"{lead:.1%}" for lead in found.filter(~within)["lead_alone"])
    print(f"  in the others, the best memory alone truly led the next by: {leads}")
    for name in "loss", "loss_of_everything", "loss_of_back_test":
        print(f"Mean {name.replace('_', ' ')}: {found[name].mean():.1%} (worst {found[name].max():.1%})")
    print(f"Intervals that cover the truth: {found['covered'].sum()} of {found['intervals'].sum()}")
    print(f"Memories within the margin that were called clearly worse: {found['wrongly_ruled_out'].sum()}")
    print(f"Best back-test's profit over the true one: {found['profit_ratio'].mean():.3f} on average")


def try_named(size):
    for world, seed in product([World(40_000, 6, 48, 0.1), World(4_000, 20, 48, 0)], range(size)):
        _, advice = main_comparison(design_of(world.table(seed)))
        worse = [memory for memory in advice.losses if memory not in advice.contenders]
        print(f"{world}, table {seed}: {advice.recommended}; clearly worse: {', '.join(worse)}", flush=True)


def try_shuffled(size):
    advised = 0
    for k, world in enumerate(worlds()[:size]):
        people = world.table(k)
        labels = np.random.default_rng(k).permutation(people.y)
        noise = su.Population(people.x, labels, periods=people.periods if k % 2 else None)
        advised += su.advise(noise, SETTINGS, jobs=1).about["advice"]["signal"]
    print(f"A signal was found in {advised} of {size} tables with shuffled labels")


def real_tables(folder):
    loans = su.read_population(
        folder / "lending_club.csv",
        label="default_12m",
        good=0,
        drop=["loan_status", "total_pymnt", "recoveries"],
        amount="loan_amnt",
        date="auto",
    )
    yield "lending_club.csv", loans, su.Settings(delay=12, gain=0.04, cost=0.8)
    prices = su.read_population(folder / "electricity.csv", label="class", good="UP", date="auto")
    yield "electricity.csv", prices, su.Settings()


def try_later(folder):
    for name, people, settings in real_tables(folder):
        whole = design_of(people, settings)
        cut = 2 * whole.history.periods // 3
        _, early = main_comparison(design_of(people, settings.changed({"rounds": cut})))
        _, late = main_comparison(replace(whole, start=cut))
        profit, advised = late.margin / MARGIN, early.recommended
        print(f"{name}: the first {cut} periods advise {advised} ({early.verdict(advised)}). In the rest:")
        for memory, loss in late.losses.items():
            mean, low, high = loss.scaled(1 / profit)
            print(
                f"  {memory:10} {mean:+5.0%} ({low:+.0%} to {high:+.0%}) {late.verdict(memory)}", flush=True
            )


def try_steady(folder):
    german = su.read_population(folder / "german.data", label=21, good=1)
    taiwan = su.read_population(folder / "taiwan_default.csv", label=25, good=0)
    undated = [("german.data", german, su.Settings()), ("taiwan_default.csv", taiwan, su.Settings())]
    for name, people, settings in [*undated, *real_tables(folder)]:
        order = np.random.default_rng(0).permutation(len(people))
        columns = {key: getattr(people, key) for key in ("amount", "periods", "identities")}
        columns = {key: values[order] for key, values in columns.items() if values is not None}
        reordered = su.Population(people.x[order], people.y[order], origin=people.origin, **columns)
        trials = {
            "as it is": (design_of(people, settings), range(SEEDS)),
            "other seeds": (design_of(people, settings), range(100, 100 + SEEDS)),
            "another row order": (design_of(reordered, settings), range(SEEDS)),
        }
        if people.periods is None:
            trials["twice the rounds"] = (
                design_of(people, su.Settings(rounds=2 * DEALT_PERIODS)),
                range(SEEDS),
            )
        for trial, (design, seeds) in trials.items():
            _, advice = main_comparison(design, seeds)
            window = window_of(advice.recommended)
            length = design.history.clock.words(window) if window else EVERYTHING
            print(f"{name}, {trial}: {length} ({advice.verdict(advice.recommended)})", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trial", choices=["worlds", "undated", "named", "shuffled", "later", "steady"])
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--size", type=int, default=40, help="how many worlds, or tables of a named one")
    parser.add_argument("--table", type=int, default=0, help="which table of each world to advise on")
    given = parser.parse_args()
    with one_thread():
        {
            "worlds": lambda: try_worlds(given.size, given.table),
            "undated": lambda: try_undated(given.size),
            "named": lambda: try_named(min(given.size, 5)),
            "shuffled": lambda: try_shuffled(given.size),
            "later": lambda: try_later(given.folder),
            "steady": lambda: try_steady(given.folder),
        }[given.trial]()
