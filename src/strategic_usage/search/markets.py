"""Small markets with whole-number features, as Hypothesis draws and shrinks them.

Markets are made from random bytes, through Hypothesis's door for fuzzers. Its own way of generating
favours zeros and repeats, which seldom make a market that does anything.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cache
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, Self

import hypothesis
import numpy as np
from hypothesis import assume
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.database import InMemoryExampleDatabase

from strategic_usage.core.arrays import Indices, Mask
from strategic_usage.core.errors import InputError, check_choice, check_count
from strategic_usage.core.origin import Origin
from strategic_usage.core.parts import Learner, Memory, Users, check_part
from strategic_usage.core.population import Population
from strategic_usage.engine.market import Market, Rows, Service
from strategic_usage.learners.hard_margin import HardMargin
from strategic_usage.learners.models import LinearModel, Threshold
from strategic_usage.rules.memory import Discount
from strategic_usage.rules.users import BestResponse

# The fewest and the most of each. Hypothesis draws only so many numbers for one example.
_SIZES = {"users": (2, 50), "services": (1, 10), "features": (1, 10)}
_BYTES = 2048  # More than the largest market takes.
_BYTES_CHANGED = 4
_FRESH_SHARE = 0.5  # Of the tries; the rest vary the best market so far.
_NUMBERS = np.array([0, 1, -1, 2, -2, 3, -3])  # The simplest first.
_THREE_IN_FOUR = st.sampled_from([False, True, True, True])

# What a first plane is divided by, as whole scores all have full utility. None is a start from two users.
_SCALES = st.sampled_from([1, 2, 4, 8, None, None, None])

Weights = tuple[float, ...]
"""A linear model's weights, and then its bias."""


@dataclass(frozen=True)
class Space:
    """The markets among which a search looks. `find` explains each field."""

    memory: Memory = field(default_factory=Discount)
    learner: Learner = field(default_factory=HardMargin)
    choice: Users = field(default_factory=BestResponse)
    users: range = range(2, 17)
    services: range = range(1, 4)
    features: range = range(1, 7)
    separable: bool = True
    adapt: Callable[[Market], Market] = lambda market: market

    @classmethod
    def of(cls, **options: Any) -> Self:
        for name in options:
            check_choice("option", name, [known.name for known in fields(cls)])
        options.update({name: _sizes(name, options[name]) for name in _SIZES if name in options})
        space = cls(**options)
        check_part(space.learner, Learner)
        return space


def _sizes(name: str, given: Any) -> range:
    fewest, most = _SIZES[name]
    if not isinstance(given, range):
        check_count(f"The number of {name}, unless it is a range,", given, fewest)
        given = range(given, given + 1)
    if not given or given.step != 1 or given[0] < fewest or given[-1] > most:
        raise InputError(f"A search takes from {fewest} to {most} {name}, in steps of 1, not {given!r}.")
    return given


@dataclass(frozen=True)
class Draft:
    """What is drawn for one market. Equal drafts make equal markets."""

    points: tuple[tuple[int, ...], ...]
    good: tuple[bool, ...]
    starts: tuple[Weights | Rows, ...]

    def market(self, space: Space) -> Market:
        people = Population(self.points, self.good, origin=Origin(public=True))
        starts = (s if isinstance(s, Rows) else LinearModel(s[:-1], s[-1]) for s in self.starts)
        services = [Service(space.learner, space.memory, start) for start in starts]
        return space.adapt(Market(people, services, space.choice))

    def smaller(self, space: Space) -> Iterator["Draft"]:
        """This draft less one service, or less one user whom no service starts from."""
        if len(self.starts) > min(space.services):
            yield from (replace(self, starts=_without(self.starts, j)) for j in range(len(self.starts)))
        needed = {row for start in self.starts if isinstance(start, Rows) for row in start.indices}
        for user in range(len(self.good)) if len(self.good) > min(space.users) else ():
            if user not in needed and len(set(good := _without(self.good, user))) == 2:
                starts = (
                    Rows(row - (row > user) for row in s.indices) if isinstance(s, Rows) else s
                    for s in self.starts
                )
                yield Draft(_without(self.points, user), good, tuple(starts))


def small_markets(**options: Any) -> st.SearchStrategy[Market]:
    """The markets that `find` tries, for a property test. It takes the same options for them.

    >>> from hypothesis import given, settings
    >>> import strategic_usage as su
    >>> @settings(max_examples=5, deadline=None, database=None)
    ... @given(small_markets(memory=su.Everything(), users=range(2, 6)))
    ... def test_memory_ends_in_zero_loss(market):
    ...     assert su.simulate(market).outcome.kind == "zero_loss"
    >>> test_memory_ends_in_zero_loss()
    """
    space = Space.of(**options)
    return drafts(space).map(lambda draft: draft.market(space))


@st.composite
def drafts(draw: st.DrawFn, space: Space) -> Draft:
    """Draw a market. No draw names a user or a feature by its place, so that Hypothesis can remove one."""
    width = max(space.features)
    wanted = [draw(_THREE_IN_FOUR) for _ in range(width)]
    kept = np.sort(np.argsort(np.logical_not(wanted), stable=True)[: max(sum(wanted), min(space.features))])
    points, planes = _numbers(width), _numbers(width + 1)
    if space.separable:
        x = np.array(draw(_lists(points, space.users)))[:, kept]
        truth = draw(planes)
        good = x @ truth[kept] + truth[-1] > 0
    else:
        rows, labels = zip(*draw(_lists(st.tuples(points, st.booleans()), space.users)), strict=True)
        x, good = np.array(rows)[:, kept], np.array(labels)
    assume(good.any() and not good.all())

    def nearest(point: Indices, among: Mask) -> int:
        return int(np.where(among, np.square(x - point[kept]).sum(axis=1), np.inf).argmin())

    def start(plane: Indices, point: Indices, scale: int | None) -> Weights | Rows:
        """Pick a start: one good and one bad user to fit to, as in the paper; or a plane, if it is linear."""
        if scale is None or not space.learner.linear or getattr(space.learner, "kernel", None) == Threshold():
            return Rows([nearest(plane, good), nearest(point, ~good)])
        return tuple((plane[[*kept, -1]] / scale).tolist())

    starts = draw(_lists(st.tuples(planes, points, _SCALES), space.services))
    return Draft(tuple(map(tuple, x.tolist())), tuple(good.tolist()), tuple(start(*s) for s in starts))


@cache
def _numbers(count: int) -> st.SearchStrategy[Indices]:
    """Draw small numbers in one go, as Hypothesis removes from a list only elements of a few draws."""
    drawn = st.binary(min_size=count, max_size=count)
    return drawn.map(lambda each: _NUMBERS[np.array(list(each)) * len(_NUMBERS) // 256])


def _lists(elements: st.SearchStrategy[Any], sizes: range) -> st.SearchStrategy[Any]:
    return st.lists(elements, min_size=min(sizes), max_size=max(sizes))


def _without(items: tuple[Any, ...], place: int) -> tuple[Any, ...]:
    return items[:place] + items[place + 1 :]


Score = Callable[[Draft], float | None]
"""Rates a market, and gives None for one that does not qualify."""


class _Reached(Exception):
    """Marks a market as good enough, since Hypothesis shrinks only an example that raises."""


def best(space: Space, score: Score, *, enough: float, tries: int, seed: int) -> Draft | None:
    """The market with the highest score, or the first whose score is `enough`, shrunk."""
    with TemporaryDirectory(prefix="hypothesis-") as folder:
        set_hypothesis_home_dir(folder)  # Its cache stays out of the working folder.
        try:
            highest, leader = _climb(space, score, enough, tries, Random(seed))
            return _shrunk(space, score, highest, leader) if leader else None
        finally:
            set_hypothesis_home_dir(None)


def _climb(space: Space, score: Score, enough: float, tries: int, random: Random) -> tuple[float, bytes]:
    """The highest score, and the bytes that make its market; they are empty if none qualified."""
    drawn: list[Draft] = []
    draw = _property(space, drawn.append).hypothesis.fuzz_one_input
    highest, leader = -math.inf, b""
    for _ in range(tries):
        start = _varied(leader, random) if leader and random.random() > _FRESH_SHARE else b""
        used = draw(start + random.randbytes(_BYTES))
        # Taking ties lets it cross a plateau.
        if used and (value := score(drawn.pop())) is not None and value >= highest:
            highest, leader = value, used
        if highest >= enough:
            break
    return highest, leader


def _shrunk(space: Space, score: Score, highest: float, leader: bytes) -> Draft:
    reached: list[Draft] = []

    def reaches(draft: Draft) -> bool:
        return (value := score(draft)) is not None and value >= highest

    def falls_short(draft: Draft) -> None:
        if reaches(draft):
            reached.append(draft)
            raise _Reached

    test = _property(space, falls_short)
    with suppress(_Reached):
        test.hypothesis.fuzz_one_input(leader)
    with suppress(_Reached):
        test()  # Takes up that example, and ends on the smallest.
    # Hypothesis gives up after a run of failures, at times with an idle service or user still there.
    smallest = reached[-1]
    while smaller := next(filter(reaches, smallest.smaller(space)), None):
        smallest = smaller
    return smallest


def _property(space: Space, check: Callable[[Draft], None]) -> Any:
    @hypothesis.settings(
        database=InMemoryExampleDatabase(),
        phases=(hypothesis.Phase.reuse, hypothesis.Phase.shrink),
        deadline=None,
        derandomize=False,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.seed(0)  # For the order of the shrinker's steps.
    @hypothesis.given(drafts(space))
    def test(draft: Draft) -> None:
        check(draft)

    return test


def _varied(original: bytes, random: Random) -> bytes:
    varied = bytearray(original)
    for place in random.choices(range(len(varied)), k=_BYTES_CHANGED):
        varied[place] = random.getrandbits(8)
    return bytes(varied)
