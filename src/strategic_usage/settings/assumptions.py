"""What was filled in where the settings were silent."""

from strategic_usage.engine.market import Market
from strategic_usage.settings.market import Settings


def chosen_C(market: Market, settings: Settings) -> float | None:
    """The C that came from the data, if any service has it."""
    for j, learner in enumerate(market.learners):
        own = settings.of_service(j)
        if own.model == "logistic" and own.C is None:
            return vars(learner)["C"]
    return None


def assumptions(market: Market, settings: Settings) -> list[str]:
    gain, cost = market.stakes.gain, market.stakes.cost
    stakes = f"A unit of good usage gains {gain:.4g} and a unit of bad usage costs {cost:.4g}"
    said = [
        stakes + (", so approving everyone breaks even." if None in (settings.gain, settings.cost) else ".")
    ]
    if C := chosen_C(market, settings):
        said.append(
            f"The logistic model has C = {C:g}, chosen by cross-validation; a lower C is more cautious."
        )
    if market.holdout:
        said.append(
            f"{market.holdout * 100:g}% of the users are held out as newcomers, whom nobody learns from."
        )
    return said
