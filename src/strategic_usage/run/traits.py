"""The ways in which a market departs from the paper's, on which a report's list of assumptions depends."""

from strategic_usage.engine.market import Market


def traits(market: Market) -> set[str]:
    services = market.services
    has = {
        "replay": market.periods is not None,
        "newcomers": market.holdout > 0,
        "gaming": market.gaming is not None,
        "comeback": market.comeback is not None,
        "register": market.register is not None,
        "own dynamics": bool(market.dynamics),
        "wider view": bool(market.pools) or any(s.audit or s.sees_everyone for s in services),
        "table": not market.population.origin.public,
    }
    return {name for name in has if has[name]}
