"""The two kinds of sweep, of settings and of a function, each as plans that workers can play."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from strategic_usage.core.errors import InputError
from strategic_usage.core.population import Population
from strategic_usage.engine.market import Market
from strategic_usage.settings.build import assumptions, build_markets
from strategic_usage.settings.market import Settings
from strategic_usage.study.answer import holdout_sentence, stakes_sentence
from strategic_usage.study.grid import Grid
from strategic_usage.study.playing import Metrics, Plan
from strategic_usage.study.provenance import provenance


@dataclass(frozen=True)
class Design:
    """`about` is the provenance, with what was `assumed` in sentences."""

    plans: list[Plan]
    about: dict[str, Any]
    most_services: int


def of_settings(
    population: Population, settings: Settings, grid: Grid, seeds: list[int], metrics: Metrics, at_once: int
) -> Design:
    """`at_once` is how many runs this machine will have in memory together."""
    cells = [settings.changed(values) for _, values in grid.cells()]
    markets = build_markets(population, cells, stated=grid.values)
    if settings.holdout is None and "holdout" not in grid.values:  # All cells learn from the same users.
        holdout = max(market.holdout for market in markets)
        markets = [
            market if market.holdout == holdout else replace(market, holdout=holdout) for market in markets
        ]
    plans, said = [], []
    for market, own in zip(markets, cells, strict=True):
        plans.append(Plan(market, own.rounds, metrics))
        market.check_size(own.rounds, copies=at_once)
        said.append(assumptions(market, own))
    assumed = [sentence for sentence in said[0] if all(sentence in own for own in said)]
    if len(set(stakes := [market.stakes for market in markets])) > 1:
        assumed.insert(0, stakes_sentence(stakes))
    if len(set(holdouts := [market.holdout for market in markets])) > 1 or not holdouts[0]:
        assumed.append(holdout_sentence(holdouts))
    about = provenance(markets, vars(settings) | grid.labels, seeds, code=dict(metrics))
    return Design(plans, about | {"assumed": assumed}, max(len(market.services) for market in markets))


def of_function(
    make: Callable[..., Market],
    rounds: int | None,
    grid: Grid,
    seeds: list[int],
    metrics: Metrics,
    at_once: int,
) -> Design:
    """Each cell's market is made here once, with the first seed, and is part of the results' identity.

    That notices an edit to a file that the function reads, and a market that is too large.
    """
    _check_arguments(make, list(grid.values))
    makers = [partial(_market, make, values) for _, values in grid.cells()]
    stakes, holdouts, services = [], [], [1]

    def first_markets() -> Iterator[Market]:  # One at a time, as each may have data of its own.
        for maker in makers:
            try:
                market = maker(seeds[0])
            except _NoMarketError:
                raise
            except (Exception, SystemExit):  # Its run will record why.
                continue
            market.check_size(rounds, copies=at_once)
            stakes.append(market.stakes)
            holdouts.append(market.holdout)
            services.append(len(market.services))
            yield market

    settings = {"make_market": make, "rounds": rounds} | grid.labels
    about = provenance(first_markets(), settings, seeds, code=(make, grid.values, dict(metrics), rounds))
    for data in about["data"]:
        data["notes"].append(f"This is the data that was made with seed {seeds[0]}.")
    about["assumed"] = [stakes_sentence(stakes), holdout_sentence(holdouts)] if stakes else []
    return Design([Plan(maker, rounds, metrics) for maker in makers], about, max(services))


class _NoMarketError(InputError):
    pass


def _market(make: Callable[..., Market], values: dict[str, Any], seed: int) -> Market:
    market = make(seed, **values)
    if not isinstance(market, Market):
        raise _NoMarketError(
            f"The function that is swept must return a Market, not a {type(market).__name__}."
        )
    return market


def _check_arguments(make: Callable[..., Market], varied: Sequence[str]) -> None:
    try:
        inspect.signature(make).bind(0, **dict.fromkeys(varied))
    except TypeError as error:
        call = ", ".join(["seed", *(f"{name}=…" for name in varied)])
        raise InputError(f"The function that is swept is called with ({call}): {error}.") from None
