"""Trials of `advise`. docs/advice.md has their results.

    python benchmarks/advice.py worlds       # against the truth, in 18 generated worlds
    python benchmarks/advice.py later        # advice from a book's first years, scored in its last
    python benchmarks/advice.py shuffled     # labels that mean nothing
    python benchmarks/advice.py real FOLDER  # out of time, on the real tables in FOLDER

Replays are kept in the temporary folder, so a stopped trial resumes, and a new rule for choosing needs no new
ones. After a change to the engine or the reader, pass --afresh.
"""

import argparse
import shelve
import tempfile
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit

import strategic_usage as su
from strategic_usage.advice import inquiry
from strategic_usage.advice.book import open_book
from strategic_usage.advice.memo import basis_of, memo
from strategic_usage.advice.replays import EVERYTHING, Policy, Replays, measured_rounds
from strategic_usage.report.advice_findings import Findings

KINDS = "still", "break", "downturn", "season", "fading score"
TURNS, SIZES, MARGIN = (0.01, 0.02, 0.05, 0.1), (8000, 30_000), 0.05
FRESH, FRESH_UNDER_STRESS = range(1000, 1012), range(1000, 1004)


def loan_book(kind, rows, seed, months):
    """Loans with a weak signal and about 12% of defaults, and each one's true chance of being repaid."""
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    month = np.sort(rng.integers(months, size=rows))
    z = 0.55 * rng.standard_normal((rows, 1)) + 0.83 * rng.standard_normal((rows, 8))
    online = rng.random(rows) < 0.3
    weights = np.tile([0.55, 0.3, 0.2, 0.15, 0.1, 0, 0, 0], (rows, 1))
    if kind == "break":
        weights[month >= 22] = [0.2, -0.1, 0.2, 0.15, 0.1, 0.6, 0, 0]
    if kind == "fading score":
        weights[:, 0], weights[:, 6] = 0.55 * (1 - month / months), 0.55 * month / months
    climate = {
        "downturn": -0.9 * np.exp(-(((month - 36) / 7) ** 2)),
        "season": 0.4 * np.sin(month * np.pi / 6),
    }
    odds = 2.4 + (weights * z).sum(axis=1) - 0.25 * np.minimum(z[:, 1], 0) ** 2 - 0.2 * online
    chance = expit(odds + climate.get(kind, 0))
    columns = {
        "applied": (np.datetime64("2018-01") + month).astype("datetime64[D]") + rng.integers(28, size=rows),
        "bureau": (680 + 55 * z[:, 0]).round(),
        "income": np.exp(10.6 + 0.5 * z[:, 1]).round(-2),
        **{f"v{k}": z[:, k].round(3) for k in range(2, 8)},
        "channel": np.where(online, "online", "branch"),
        "status": np.where(rng.random(rows) < chance, "repaid", "default"),
    }
    return pl.DataFrame(columns), month, chance


class World(NamedTuple):
    """A kind of loan book, or how fast `su.drifting` turns. Its tables end after `known` months."""

    kind: str | float
    rows: int
    delay: int = 6
    months: int = 60
    known: int = 60
    start: int | None = None

    def table(self, seed):
        """A population, each row's chance of being good, and the lender's settings."""
        if self.kind not in KINDS:
            people = su.drifting(self.rows, 8, 36, self.kind, seed)
            angle = self.kind * people.periods
            chance = expit(1 + 2 * (people.x[:, 0] * np.cos(angle) + people.x[:, 1] * np.sin(angle)))
            return people, chance, su.Settings(delay=2, gain=1, cost=2)
        frame, month, chance = loan_book(self.kind, self.rows, seed, self.months)
        frame, chance = frame.filter(month < self.known), chance[month < self.known]
        people = su.read_population(frame, label="status", good="repaid", date="applied", period="month")
        return people, chance, su.Settings(delay=self.delay, gain=1, cost=6, schedule="every:3")


@cache
def fresh_book(world, seed):
    people, chance, settings = world.table(seed)
    book = open_book(people, settings, ["delay"], [0])
    assert len(book.population) == len(chance)
    return replace(book, start=world.start or book.start), chance * (1 + settings.cost) - settings.cost


def truth(world, policy):
    """Expected profit over fresh tables, with each loan counted at its true odds."""

    def expected(seed):
        book, worth = fresh_book(world, seed)
        rounds = measured_rounds(book, policy, 0)
        return sum(state.choice.usage[:, 0] @ worth[state.roster.person] for state in rounds) / book.money[1]

    if (key := repr((world, policy))) not in kept:
        kept[key] = np.mean([expected(seed) for seed in (FRESH_UNDER_STRESS if policy.rivals else FRESH)])
    return kept[key]


def advised(book, key):
    """What `advise` finds, with its replays."""
    replays, skill = Replays(book, jobs=1, played=kept.get(key, {})), inquiry.measure_signal(book)
    found = Findings(skill.signal, skill, basis_of(book), MARGIN)
    found = inquiry.inquire(replays, found) if skill.signal else found
    kept[key] = replays.played
    return found, replays


def judge(world, seed, scored):
    """Advise on a table of one world, and score that in another. Money is a share of the best back-test's."""
    people, _, settings = world.table(seed)
    found, replays = advised(
        open_book(people, replace(settings, services=1), ["delay"], [0]), repr((world, seed))
    )
    row = {"kind": str(world.kind), "rows": world.rows, "months": len(people.applicants)}
    if not found.retention.recommended:
        return row
    book, advice = fresh_book(scored, FRESH[0])[0], Policy(found.retention.recommended, found.retention.infer)
    whole = max(truth(scored, policy) for policy in inquiry.back_tests(book))
    best = max(inquiry.policies(book), key=lambda policy: truth(scored, policy))
    back_test = Policy(found.retention.back_test)
    options = {
        name: policy
        for name, _, policy in inquiry.alternatives(replays, advice, back_test, found.margin_money)
    }

    def loss(policy, rivals=None):
        ours, theirs = (truth(scored, own._replace(rivals=rivals)) for own in (policy, best))
        return (theirs - ours) / whole

    rules = {"advice": advice, "everything": Policy(EVERYTHING), "back-test": back_test}
    row |= {name: loss(policy) for name, policy in rules.items()}
    if least := options.get("least"):
        plain = [  # The same question with the declines dropped.
            policy.window
            for policy in inquiry.policies(replays.book)
            if policy.window and not policy.infer
            if replays.profit(policy, advice).interval()[1] > -found.margin_money
        ]
        row |= {"least": loss(least), "least window": least.window, "without": min(plain, default=None)}
    if scored == world:
        row |= {f"{name}, stress": loss(policy, best) for name, policy in rules.items()}
        row["bound"] = found.retention.most_behind / whole
        for own in found.questions:
            difference = truth(world, options[own.question]) - truth(world, advice)
            row[f"covers {own.question}"] = bool(own.difference_low <= difference <= own.difference_high)
    return row


def report(rows):
    found = pl.DataFrame(rows, infer_schema_length=None)
    print(f"No advice in {found['advice'].null_count()} of {len(found)} tables")
    for name in (name for name in found.columns if name.startswith(("advice", "everything", "back-test"))):
        losses = found[name].drop_nulls()
        print(f"{name:19} loses {losses.mean():6.1%}; within 5% in {(losses <= MARGIN).mean():.1%}", end="")
        print(f"; at worst {losses.max():.1%}")
    if "least" in found.columns:
        least = found.drop_nulls("least")
        print(f"Keep the least: within the margin in {(least['least'] <= MARGIN).sum()} of {len(least)}")
        print(
            f"  its median window is {least['least window'].median():g} periods. With the declines dropped,"
        )
        print(f"  no window is shown safe in {least['without'].null_count()}; in the rest it is")
        both = least.drop_nulls("without")
        print(f"  {both['without'].median()} against {both['least window'].median()}")
    if "bound" in found.columns:
        holds = (found["advice"] <= found["bound"]).mean()
        print(f"The bound holds in {holds:.1%}, and its median is {found['bound'].median():.1%}")
        covers = {name: found[name].drop_nulls() for name in found.columns if name.startswith("covers")}
        for name, covered in (covers | {"covers in all": pl.concat(covers.values())}).items():
            print(f"  {name:22} {covered.sum():4} of {len(covered):4} ({covered.mean():.1%})")
    by_world = found.group_by("kind", "months", "rows", maintain_order=True)
    with pl.Config(tbl_rows=-1, float_precision=3):
        print(by_world.agg(pl.col("advice", "everything", "back-test").mean(), worst=pl.max("advice")))


def try_worlds(pairs, seeds):
    rows = []
    for world, scored in pairs:
        rows += [judge(world, seed, scored) for seed in seeds]
        fresh_book.cache_clear()
        kept.sync()
    report(rows)


def try_shuffled(seeds):
    advice = []
    for kind, seed in product((*KINDS, *TURNS), seeds):
        people, _, settings = World(kind, SIZES[0]).table(seed)
        labels = np.random.default_rng(seed).permutation(people.y)
        noise = su.Population(people.x, labels, periods=people.periods if seed % 2 else None)
        advice.append(su.advise(noise, settings, jobs=1).about["advice"]["retention"]["recommended"])
    print(
        f"Advice was given on {len(advice) - advice.count(None)} of {len(advice)} tables with shuffled labels"
    )


def try_real(folder):
    leaks = ["loan_status", "total_pymnt", "recoveries"]
    tables = {
        "lending_club.csv": (
            {"label": "default_12m", "good": 0, "drop": leaks, "amount": "loan_amnt", "date": "issue_d"},
            su.Settings(delay=12, gain=0.04, cost=0.8, services=1),
        ),
        "electricity.csv": ({"label": "class", "good": "UP", "date": "date"}, su.Settings(services=1)),
    }
    for name, (reading, settings) in tables.items():
        people = su.read_population(folder / name, **reading)
        whole = open_book(people, settings, ["delay"], [0])
        early = open_book(people, replace(settings, rounds=2 * whole.periods // 3), ["delay"], [0])
        found, _ = advised(early, name)
        print(f"{name}, the first {early.periods} periods:", *memo(found, early), sep="\n  ")
        late = Replays(replace(whole, start=early.periods), jobs=1)
        late.play(inquiry.policies(whole) + inquiry.back_tests(whole))
        best, unit = (
            late.best(inquiry.policies(whole)),
            late.profit(late.best(inquiry.back_tests(whole))).mean,
        )
        gap = late.profit(Policy(found.retention.recommended, found.retention.infer), best).interval()
        print(f"In the rest, the best is {best.memory} at a weight of {best.infer:g}. The advice differs")
        print("by {:+.1%} ({:+.1%} to {:+.1%}) of the best back-test's profit".format(*np.divide(gap, unit)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trial", choices=["worlds", "later", "shuffled", "real"])
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--tables", type=int, default=8, help="how many tables of each world to advise on")
    parser.add_argument("--afresh", action="store_true", help="forget the replays that were kept")
    given = parser.parse_args()
    seeds = range(given.tables)
    with shelve.open(
        f"{tempfile.gettempdir()}/advice-trial-{given.trial}", "n" if given.afresh else "c"
    ) as kept:
        if given.trial == "worlds":
            try_worlds([(World(*own), World(*own)) for own in product((*KINDS, *TURNS), SIZES)], seeds)
        elif given.trial == "later":
            books = product(("still", "season"), SIZES, ((6, 24), (12, 36)))
            worlds = [World(kind, rows, delay, 96, known) for kind, rows, (delay, known) in books]
            try_worlds([(world, world._replace(known=96, start=60)) for world in worlds], seeds)
        elif given.trial == "shuffled":
            try_shuffled(seeds)
        else:
            try_real(given.folder)
