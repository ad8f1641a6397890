"""A summary in words."""

from collections.abc import Iterator

from strategic_usage.core.english import listed
from strategic_usage.core.figures import NEWCOMER
from strategic_usage.core.limits import FEWEST_DESCRIBED
from strategic_usage.engine.market import Market
from strategic_usage.engine.outcomes import Outcome, ZeroLoss

Means = dict[str, float | None]

_FEW_NEWCOMERS = 30
_WAYS_IN = {
    "bad_in_as_is": "as they are",
    "bad_in_disguised": "by changing their features",
    "bad_in_renamed": "under a new identity",
}


def summary_sentences(
    market: Market, outcome: Outcome, rounds: range, relapses: tuple[int, ...], figures: Means
) -> list[str]:
    """A proved outcome leads; otherwise who gets in says more."""
    shares = [*_shares(_when(market, outcome, rounds), figures), *_fighting_back(market, figures)]
    ending = [] if market.periods else [str(outcome)]
    if outcome.collapsed and not isinstance(outcome, ZeroLoss):
        ending.append("The market has collapsed: it serves no good user.")
    if relapses:
        plural = "s" if len(relapses) > 1 else ""
        ending.append(f"It relapsed from zero loss in round{plural} {listed(map(str, relapses))}.")
    if market.holdout and isinstance(outcome, ZeroLoss):
        ending.append("Zero loss is judged on the returning users.")
    return ending + shares if outcome.proved else shares + ending


def _when(market: Market, outcome: Outcome, rounds: range) -> str:
    first, last, calendar = rounds[0], rounds[-1], market.population.origin.calendar
    if market.periods and calendar:
        since, until = calendar.name(first), calendar.name(last)
        return f"In {since}" if first == last else f"From {since} to {until}"
    if outcome.proved:
        return "In the long run"
    return f"In round {last}" if first == last else f"On average over rounds {first} to {last}"


def _shares(when: str, figures: Means) -> Iterator[str]:
    if NEWCOMER + "bad_in" not in figures:
        yield f"{when}, {_who_gets_in(figures, '')}."
        return
    yield f"{when}, among newcomers, {_who_gets_in(figures, NEWCOMER)}."
    yield f"Among returning users, {_who_gets_in(figures, '')}."
    good, bad = (figures[NEWCOMER + count] or 0 for count in ("good_users", "bad_users"))
    if min(good, bad) < _FEW_NEWCOMERS:
        yield f"With only {good:,.0f} good and {bad:,.0f} bad newcomers, these shares are rough."


def _who_gets_in(figures: Means, prefix: str) -> str:
    if figures[f"{prefix}good_users"] is None:  # Withheld from a published run.
        return f"there are under {FEWEST_DESCRIBED} users, which is too few to describe"
    bad, good = figures[f"{prefix}bad_in"], figures[f"{prefix}good_shut_out"]
    return " and ".join(
        [
            "there are no bad users" if bad is None else f"{bad:.1%} of bad users get in somewhere",
            "there are no good users" if good is None else f"{good:.1%} of good users are shut out",
        ]
    )


def _fighting_back(market: Market, figures: Means) -> Iterator[str]:
    among = "returning " if market.holdout else ""
    if figures.get("bad_in_disguised") or figures.get("bad_in_renamed"):
        ways = (f"{figures[name]:.1%} get in {way}" for name, way in _WAYS_IN.items() if figures[name])
        yield f"Of all {among}bad users, {listed(ways)}."
    if blocked := figures.get("good_blocked"):
        how = "at a gate" if market.gates else "by the register"
        yield f"{blocked:.1%} of {among}good users are approved by a model, and then declined {how}."
