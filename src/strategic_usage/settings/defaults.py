"""What was filled in where the settings were silent."""

from collections.abc import Iterator
from typing import Any

from strategic_usage.engine.market import Market
from strategic_usage.rules.whole_loans import WholeLoans
from strategic_usage.settings.market import Settings
from strategic_usage.settings.replay import first_model_round
from strategic_usage.settings.spelling import user_rule


def values_in_use(market: Market, settings: Settings) -> dict[str, Any]:
    """Every setting, with the value that a default came to where the services share one."""
    firsts = {service.schedule.first for service in market.services}
    filled = {
        "C": _chosen_C(market, settings),
        "first": firsts.pop() if market.periods and len(firsts) == 1 else None,
        "users": user_rule(settings, market.population),
        "copies": market.choice.copies if isinstance(market.choice, WholeLoans) else None,
        "holdout": market.holdout,
        "gain": market.stakes.gain,
        "cost": market.stakes.cost,
        "rounds": market.rounds(settings.rounds),
    }
    return {name: filled.get(name) if value is None else value for name, value in vars(settings).items()}


def assumptions(market: Market, settings: Settings) -> list[str]:
    """The same in sentences, where a reader could not guess it."""
    said = [_stakes(market, settings)]
    if C := _chosen_C(market, settings):
        rows = "the earlier half of the history" if market.periods else "the table"
        said.append(
            f"The logistic model has C = {C:g}, by cross-validation on {rows}; lower is more cautious."
        )
    if market.holdout:
        said.append(
            f"{market.holdout * 100:g}% of the users are held out as newcomers, whom nobody learns from."
        )
    return [*said, *(_replay(market, settings) if market.periods else ())]


def _chosen_C(market: Market, settings: Settings) -> float | None:
    for j, learner in enumerate(market.learners):
        own = settings.of_service(j)
        if own.model == "logistic" and own.C is None:
            return vars(learner)["C"]
    return None


def _stakes(market: Market, settings: Settings) -> str:
    loans = isinstance(market.choice, WholeLoans)
    good, bad = ("good loan", "bad one") if loans else ("unit of good usage", "unit of bad usage")
    stakes = f"A {good} gains {market.stakes.gain:.4g} and a {bad} costs {market.stakes.cost:.4g}"
    if market.population.amount is not None:
        stakes += ", times its amount"
    return stakes + (
        ", so approving everyone breaks even." if None in (settings.gain, settings.cost) else "."
    )


def _replay(market: Market, settings: Settings) -> Iterator[str]:
    calendar = market.population.origin.calendar
    rounds = sorted({first_model_round(market, j) for j in range(len(market.services))})
    when = calendar.name(rounds[0]) if calendar else f"round {rounds[0]}"
    yield f"Each service approves everyone until it has a model of its own. The first is due in {when}."
    if not any(service.delay for service in market.services):
        yield "Outcomes are taken to be known as soon as a period ends; if they take longer, give a delay."
    if isinstance(market.choice, WholeLoans) and settings.copies is None and len(market.services) > 1:
        yield (
            f"The table is taken for service {market.names[0]}'s own book, so each row stands for "
            f"{market.choice.copies:.3g} applicants. If it is the whole market, set copies to 1."
        )
