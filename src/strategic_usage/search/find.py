"""Searching small markets for an example or a counterexample."""

import math
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from strategic_usage.core.errors import (
    InputError,
    NotSeparableError,
    TooCloseError,
    check_choice,
    check_count,
)
from strategic_usage.engine.market import Market, Rows, Service
from strategic_usage.engine.round import play
from strategic_usage.run.run import Run
from strategic_usage.run.simulate import simulate
from strategic_usage.search.script import script
from strategic_usage.search.space import Space

if TYPE_CHECKING:
    from strategic_usage.search.markets import Sketch

Figure = str | Callable[[Run], float | None]


def find(
    condition: Callable[[Run], object] | None = None,
    *,
    maximise: Figure | None = None,
    rounds: int = 50,
    tries: int = 5000,
    seed: int = 0,
    quiet: bool = False,
    **options: Any,
) -> Market | None:
    """Search small markets for one whose run meets a condition, or has the highest figure.

    What it finds is shrunk to few users with small whole-number features, and printed as Python that
    plays it again. It returns None if no market that it tried qualifies, which proves nothing, and prints
    how many it judged. An error in a run or in your functions gets a note with that market's script.

    Args:
        condition: Whether a run is of the kind wanted.
        maximise: A function of a run, a key of `Run.row` or "time_to_zero_loss", to make as high as possible
            among the runs that meet the condition. A run whose figure is None is passed over.
        rounds: The most rounds to play of each market, always with the seed 0.
        tries: How many markets to try, before any shrinking.
        seed: Decides which markets are tried.
        quiet: Print nothing.

    Keyword Args:
        memory (Memory): Every service's memory; by default a `Service`'s.
        learner (Learner): Every service's learner; by default `HardMargin()`.
        choice (Users): How users choose; by default `BestResponse()`.
        users (int | range): How many users; by default from 2 to 16.
        services (int | range): How many services; by default from 1 to 3.
        features (int | range): How many features; by default from 1 to 6.
        separable (bool): Whether a plane splits good users from bad, as it does by default.
        adapt (Callable): From each market drawn to the one to play, for pools, delays and the like.

    Example:
        >>> import strategic_usage as su
        >>> market = su.find(lambda run: run.outcome.kind == "cycle", memory=su.Discount(0), quiet=True)
        >>> su.simulate(market).outcome.kind
        'cycle'
    """
    if not (callable(condition) or (condition is None and maximise is not None)):
        raise InputError("`find` needs a condition, which is a function of a run, or a figure to `maximise`.")
    if not (maximise is None or isinstance(maximise, str) or callable(maximise)):
        raise InputError(f"`maximise` takes a figure's name or a function of a run, not {maximise!r}.")
    check_count("The number of rounds", rounds, 1)
    check_count("The number of tries", tries, 1)
    check_count("The seed", seed, 0)
    space = Space.of(**options)
    if not find_spec("hypothesis"):
        raise InputError("Hypothesis is not installed: install this package with its extra, [find].")
    from strategic_usage.search import markets as explore

    inseparable: set[Sketch] = set()

    @cache
    def score(sketch: "Sketch") -> float | None:
        market = sketch.market(space)
        try:
            run = simulate(market, rounds)
            if condition is not None and not condition(run):
                return None
            _check_realisable(run.market)
            return 0.0 if maximise is None else _measured(maximise, run)
        except (NotSeparableError, TooCloseError):
            inseparable.add(sketch)
            return None
        except Exception as error:
            if isinstance(market, Market):
                error.add_note(f"It happened in this market:\n{script(market, rounds)}")
            raise

    enough = 0.0 if maximise is None else math.inf
    if (found := explore.best(space, score, enough=enough, tries=tries, seed=int(seed))) is None:
        if not quiet:
            print(_nothing_found(score.cache_info().currsize, len(inseparable)))
        return None
    market = found.market(space)
    if not quiet:
        figure = "" if maximise is None else f"; the figure is {score(found):g}"
        print(f"{script(market, rounds)}  # {simulate(market, rounds).outcome!r}{figure}")
    return market


def _nothing_found(markets: int, inseparable: int) -> str:
    """Markets that could not be judged are counted apart, or they would pass for evidence."""
    judged = f"Markets judged: {markets - inseparable:,}. None qualifies."
    if not inseparable:
        return judged
    return f"{judged} Passed over, as no hard margin could separate their users: {inseparable:,}."


def _check_realisable(market: Market) -> None:
    """The paper assumes that a hard margin could be right about everyone, so other markets refute nothing."""
    everyone = Rows(range(len(market.population)))
    exact = {id(learner): learner for learner in market.learners if learner.exact}
    if services := [Service(learner, start=everyone) for learner in exact.values()]:
        next(play(Market(market.population, services)))


def _measured(figure: Figure, run: Run) -> float | None:
    if isinstance(figure, str):
        row = run.row()
        row["time_to_zero_loss"] = row["outcome_round"] if row["outcome"] == "zero_loss" else None
        check_choice("figure", figure, row)
        value = row[figure]
    else:
        value = figure(run)
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return None
    if not isinstance(value, Real) or math.isinf(value):
        raise InputError(f"The figure to maximise must be a finite number or None, not {value!r}.")
    return float(value)
