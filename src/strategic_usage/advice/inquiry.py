"""The questions that advice asks of a book: is there a signal, which policy, what else, and who pays."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from strategic_usage.advice.book import Book
from strategic_usage.advice.evidence import log_ratio
from strategic_usage.advice.replays import AUDITED, EVERYTHING, Policy, Replays, can_infer, measured_rounds
from strategic_usage.core.errors import InputError
from strategic_usage.data.periods import out_of_time_skill
from strategic_usage.learners.cross_validation import Skill, cross_validate
from strategic_usage.report.advice_findings import Alternative, Findings, Group, Point, Retention, Verdict
from strategic_usage.run.privacy import merged_groups

FEWEST_DECLINED = 0.02  # Of the applicants. With fewer, a replay is as good as a back-test.
WINDOWS_AND_WEIGHTS = ("today", "everything", "back-test", "no declines", "least")

_WEIGHTS = (0.0, 0.1, 1.0)
_USUAL_ALTERNATIVES = 18  # With their stress cases.


def measure_signal(book: Book) -> Skill:
    """How well a scorecard ranks customers whom it has not seen: out of time, if the table has dates.

    Drift can cancel out over a whole history, so a scorecard of the latest periods is tried too.
    """
    if book.dated:
        windows = None, max(1, book.periods // 8)
        skills = [out_of_time_skill(book.population, book.us.delay, book.start, window) for window in windows]
    else:
        skills = [cross_validate(book.population)]
    if not (skill := max(filter(None, skills), key=lambda skill: skill.auc, default=None)):
        raise InputError("Advice needs at least five good and five bad customers, and in practice hundreds.")
    return replace(skill, chance=0.5 + 2 * (skill.chance - 0.5))  # Four standard errors: noise must not pass.


def policies(book: Book) -> list[Policy]:
    """Each window with each weight for declines: the longest window first, and the lowest weight."""
    memories = [EVERYTHING, *(f"window:{window}" for window in reversed(book.windows))]
    weights = _WEIGHTS if can_infer(book.us) else (0.0,)
    return [Policy(memory, weight) for memory in memories for weight in weights]


def back_tests(book: Book) -> list[Policy]:
    return [policy._replace(change="see all") for policy in policies(book) if not policy.infer]


def inquire(replays: Replays, found: Findings) -> Findings:
    """Add to the findings on the signal all that the replays show."""
    book = replays.book
    replays.play(policies(book) + back_tests(book), to_come=_USUAL_ALTERNATIVES)
    back_test = replays.best(back_tests(book))
    profit, low, high = replays.profit(back_test).interval()
    margin = found.margin * max(profit, 0)
    found = replace(found, profit=profit, profit_low=low, profit_high=high, margin_money=margin)
    if replays.profit(replays.best(policies(book))).mean <= 0:
        return found

    advice = choose(replays)
    questions = price(replays, advice, list(alternatives(replays, advice, back_test, margin)))
    retention = Retention(
        advice.memory,
        advice.infer,
        *replays.profit(advice).interval(),
        most_behind=most_behind(replays, advice, questions),
        back_test=back_test.memory,
        declined=replays.mean(advice, "declined"),
        good_declined=replays.mean(advice, "good_declined"),
        records=replays.mean(advice, "records"),
        curves=[
            Point(
                "back-test" if policy.change else "alone",
                policy.memory,
                policy.window and book.clock.length(policy.window),
                policy.infer,
                replays.profit(policy).mean,
            )
            for policy in reversed(policies(book) + back_tests(book))
        ],
    )
    unconverged = int(replays.runs()["unconverged"].sum())
    groups = who_pays(book, advice)
    return replace(found, retention=retention, questions=questions, groups=groups, unconverged=unconverged)


def choose(replays: Replays) -> Policy:
    """The longest window whose best weight is within one paired standard error of the top earner.

    If that is everything, or a window that the history has not tested and so flatters, plainly keeping
    everything goes first, and then keeping it with declines. A policy that another clearly beats is skipped.
    """
    tried = policies(replays.book)
    leaders = [replays.best(weights) for _, weights in groupby(tried, lambda policy: policy.memory)]
    best = replays.best(leaders)
    preferred = [leader for leader in leaders if (gap := replays.profit(leader, best)).mean >= -gap.error]
    if (preferred[0].window or math.inf) > replays.book.longest_tested:
        preferred = [Policy(EVERYTHING), leaders[0], *preferred]
    return next(
        own for own in preferred if all(replays.profit(own, other).interval()[2] >= 0 for other in tried)
    )


def most_behind(replays: Replays, advice: Policy, rows: list[Alternative]) -> float:
    """How far ahead of the advice any other window and weight could be, at 95%.

    The truly best is among them, so the highest of their one-sided limits holds whichever it is. A winner was
    picked partly for its luck, so its lead over the runner-up does not count. No row's upper end is higher.
    """
    gaps = [replays.profit(policy, advice) for policy in policies(replays.book) if policy != advice]
    lead = max(0.0, -max(gap.mean for gap in gaps))
    shown = [row.difference_high for row in rows if row.question in WINDOWS_AND_WEIGHTS]
    return max([gap.interval(0.05)[2] + lead for gap in gaps] + shown)


def alternatives(
    replays: Replays, advice: Policy, back_test: Policy, margin: float
) -> Iterator[tuple[str, str, Policy]]:
    """What else the lender could do: a name for programs, one for people, and the policy."""
    book, us = replays.book, replays.book.us

    def words(policy: Policy) -> str:
        length = book.clock.words(policy.window) if policy.window else policy.memory
        return f"{length}, declines weigh {policy.infer:g}" if policy.infer else length

    yield "cut-off", "keep your present cut-off alone", Policy(EVERYTHING, 0.0, "approve all")
    if book.stated & {"memory", "infer"}:
        memory = book.settings.of_service(0).memory if "memory" in book.stated else EVERYTHING
        is_tried = memory in [policy.memory for policy in policies(book)]
        today = Policy(memory if is_tried else "today", float(us.infer))
        yield "today", "retrain as today" + (f" ({words(today)})" if is_tried else ""), today
    yield "everything", "keep everything" + (", without declines" if advice.infer else ""), Policy(EVERYTHING)
    yield "back-test", f"follow a back-test ({words(back_test)}, without declines)", Policy(back_test.memory)
    plain = replays.best(policy for policy in policies(book) if not policy.infer)
    if advice.infer:
        yield "no declines", f"do without declines ({words(plain)})", plain
    if least := _least(replays, advice, margin):
        yield "least", f"keep the least ({words(least)})", least
    if us.learner.finds_support:
        yield "support", "keep only the records that shape the model", Policy("support")
    yield "half as often", "refit half as often", advice._replace(change="half as often")
    yield "never again", "never refit again", advice._replace(change="never again")
    if book.feedback.any() and not us.audit:  # Without feedback, no model could gain from more outcomes.
        yield "audit", f"approve {AUDITED:.0%} of declines at random", advice._replace(change="audit")
    if book.feedback.any() or us.size < book.table_size:
        whose = "your declines" if book.covers == "book" else "all the market's applicants"
        yield "outcomes", f"learn how {whose} turned out", Policy(advice.memory, 0.0, "see all")
    if book.bad_applicants_return and 0 not in book.register_members:
        yield "register", "join a fraud register", advice._replace(change="register")


def _least(replays: Replays, advice: Policy, margin: float) -> Policy | None:
    """The shortest tested window that is shown to lose less than the margin, at its best such weight."""
    book = replays.book
    longest = min(book.longest_tested, (advice.window or math.inf) - 1)
    safe = [
        policy
        for policy in policies(book)
        if (policy.window or math.inf) <= longest and replays.profit(policy, advice).interval()[1] > -margin
    ]
    if not safe or replays.mean(advice, "declined") < FEWEST_DECLINED:
        return None
    return replays.best(policy for policy in safe if policy.memory == safe[-1].memory)


def price(replays: Replays, advice: Policy, options: list[tuple[str, str, Policy]]) -> list[Alternative]:
    """Play each option that repeats no other, alone and among competitors, and compare it with the advice."""
    named: dict[Policy, tuple[str, str]] = {}
    for question, instead, policy in options:
        if policy != advice:
            named.setdefault(policy, (question, instead))
    stressed = {policy: policy._replace(rivals=advice) for policy in (advice, *named)}
    competing = len(replays.book.market.services) > 1
    replays.play([*(stressed.values() if competing else ()), *named])

    def row(policy: Policy) -> Alternative:
        difference, low, high = replays.profit(policy, advice).interval()
        verdict: Verdict = "better" if low > 0 else "worse" if high < 0 else "no clear difference"
        stress = replays.profit(stressed[policy], stressed[advice]).mean if competing else None
        figures = replays.mean(policy, "good_declined"), replays.mean(policy, "records")
        return Alternative(
            *named[policy], policy.memory, policy.infer, verdict, difference, low, high, stress, *figures
        )

    return [row(policy) for policy in named]


def who_pays(book: Book, advice: Policy) -> list[Group]:
    """Compare each group's good applicants with the others of their period. Each customer counts once."""
    people = book.population
    if people.groups is None:
        return []
    rounds = [
        (state.roster.person, ~state.approved[:, 0], np.full(len(state.roster), state.round))
        for state in measured_rounds(book, advice, next(iter(book.tables)))
    ]
    rows, declined, periods = (np.concatenate(column) for column in zip(*rounds, strict=True))
    rows, declined, periods = (column[people.y[rows] > 0] for column in (rows, declined, periods))
    groups = merged_groups(people, people.groups, rows)
    customers = rows if people.identities is None else people.identities[rows]
    weights = (1 if people.weights is None else people.weights[rows]) / np.bincount(customers)[customers]
    strata = np.unique(periods, return_inverse=True)[1]
    sizes, cases = np.zeros((2, len(groups.names), strata.max(initial=0) + 1))
    np.add.at(sizes, (groups.codes[rows], strata), weights)
    np.add.at(cases, (groups.codes[rows], strata), weights * declined)

    present, found = np.flatnonzero(sizes.any(axis=1)), []
    for k in present if len(present) > 1 else ():
        ratio = log_ratio(cases[k], sizes[k], cases.sum(axis=0), sizes.sum(axis=0))
        _, low, high = ratio.interval(0.025 / len(present))  # Bonferroni.
        count, share = round(sizes[k].sum()), float(cases[k].sum() / sizes[k].sum())
        mean, least, most = map(math.exp, ratio.interval())
        found.append(Group(groups.names[k], count, share, mean, least, most, differs=low > 0 or high < 0))
    return sorted(found, key=lambda group: (not group.differs, -group.ratio))
