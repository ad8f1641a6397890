"""Searching small markets for an example or a counterexample, and printing it as Python."""

import inspect
import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from strategic_usage.core.errors import (
    InputError,
    NotSeparableError,
    TooCloseError,
    check_choice,
    check_count,
)
from strategic_usage.core.population import Population
from strategic_usage.engine.market import Market, Rows, Service
from strategic_usage.engine.round import play
from strategic_usage.run.run import Run
from strategic_usage.run.simulate import simulate
from strategic_usage.study.sweep import as_number

_PACKAGE = __name__.partition(".")[0]
_COLUMNS = ("amount", "periods", "identities", "weights", "gain", "cost")


def find(
    condition: Callable[[Run], object] | None = None,
    *,
    maximise: str | Callable[[Run], Any] | None = None,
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
    if not find_spec("hypothesis"):
        raise InputError("Hypothesis is not installed: install this package with its extra, [find].")
    from strategic_usage.search.markets import Draft, Space, best

    space, inseparable = Space.of(**options), set[Draft]()

    @cache
    def score(draft: Draft) -> float | None:
        market = draft.market(space)
        try:
            run = simulate(market, rounds)
            if condition is not None and not condition(run):
                return None
            _check_realisable(run.market)
            return 0.0 if maximise is None else _measured(maximise, run)
        except (NotSeparableError, TooCloseError):
            inseparable.add(draft)
            return None
        except Exception as error:
            if isinstance(market, Market):
                error.add_note(f"It happened in this market:\n{_script(market, rounds)}")
            raise

    enough = 0.0 if maximise is None else math.inf
    if (found := best(space, score, enough=enough, tries=tries, seed=int(seed))) is None:
        if not quiet:
            print(_nothing_found(score.cache_info().currsize, len(inseparable)))
        return None
    market = found.market(space)
    if not quiet:
        figure = "" if maximise is None else f"; the figure is {score(found):g}"
        print(f"{_script(market, rounds)}  # {simulate(market, rounds).outcome!r}{figure}")
    return market


def _nothing_found(markets: int, inseparable: int) -> str:
    """Say how many markets were judged. The others are counted apart, or they would pass for evidence."""
    judged = f"Markets judged: {markets - inseparable:,}. None qualifies."
    passed_over = f"Passed over, as no hard margin could separate their users: {inseparable:,}."
    return f"{judged} {passed_over}" if inseparable else judged


def _check_realisable(market: Market) -> None:
    """Raise unless each hard margin could be right about everyone, as the paper assumes."""
    everyone = Rows(range(len(market.population)))
    exact = {id(learner): learner for learner in market.learners if learner.exact}
    if services := [Service(learner, start=everyone) for learner in exact.values()]:
        next(play(Market(market.population, services)))


def _measured(figure: str | Callable[[Run], Any], run: Run) -> float | None:
    """The figure to maximise. Only proved zero loss has a time, as in a sweep."""
    if isinstance(figure, str):
        row = run.row()
        reached = row["outcome"] == "zero_loss" and row["proved"]
        row["time_to_zero_loss"] = row["outcome_round"] if reached else None
        check_choice("figure", figure, row)
    value = as_number("The figure to maximise", row[figure] if isinstance(figure, str) else figure(run))
    if value is not None and math.isinf(value):
        raise InputError(f"The figure to maximise must be a finite number, not {value}.")
    return value


def _script(market: Market, rounds: int) -> str:
    """Write Python that plays a market again. A caller's own parts appear under their names."""
    people = market.population
    given = {"x": people.x, "y": people.y} | {name: getattr(people, name) for name in _COLUMNS}
    given["group"] = people.groups and [people.groups.names[code] for code in people.groups.codes]
    if people.feature_names != Population(people.x, people.y).feature_names:
        given["feature_names"] = people.feature_names
    columns = "".join(
        f"    {name}={_code(values)},\n" for name, values in given.items() if values is not None
    )
    services = "".join(f"    {_code(service)},\n" for service in market.services)
    rules = "".join(f", {argument}" for argument in _arguments(market, after=2))
    return (
        f"import {_PACKAGE} as su\n\npeople = su.Population(\n{columns})\nservices = [\n{services}]\n"
        f"market = su.Market(people, services{rules})\nrun = su.simulate(market, {rounds})"
    )


def _code(value: Any) -> str:
    """Write Python that makes a value again."""
    if isinstance(value, np.ndarray | np.generic):
        return _code(value.tolist())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_code, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_code(item)}" for key, item in value.items()) + "}"
    if isinstance(value, float):
        return repr(value).removesuffix(".0") if np.isfinite(value) else f"float('{value}')"
    is_ours = str(getattr(value, "__module__", "")).startswith(f"{_PACKAGE}.")
    if hasattr(value, "__qualname__"):
        return "su." * is_ours + value.__name__
    if is_dataclass(value) or repr(value) == object.__repr__(value):
        return f"{_code(type(value))}({', '.join(_arguments(value))})"
    return repr(value)


def _arguments(part: Any, after: int = 0) -> list[str]:
    """Write the arguments that made a part, but for defaults. One that it did not keep is `...`."""
    arguments, known = list[str](), fields(part) if is_dataclass(part) else ()
    made = {own.name: own.default_factory() for own in known if callable(own.default_factory)}
    for place, own in enumerate(list(inspect.signature(type(part)).parameters.values())[after:]):
        code = _code(getattr(part, own.name)) if hasattr(part, own.name) else "..."
        default = _code(made.get(own.name, own.default))
        if own.kind not in (own.VAR_POSITIONAL, own.VAR_KEYWORD) and code != default:
            by_position = place == len(arguments) and own.kind != own.KEYWORD_ONLY
            arguments.append(code if by_position else f"{own.name}={code}")
    return arguments
