"""Small markets with whole-number features, as Hypothesis draws and shrinks them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from strategic_usage.core.arrays import Indices, Mask
from strategic_usage.core.origin import Origin
from strategic_usage.core.population import Population
from strategic_usage.engine.market import Market
from strategic_usage.engine.service import Service
from strategic_usage.engine.starts import Rows
from strategic_usage.learners.kernels import Threshold
from strategic_usage.learners.models import LinearModel
from strategic_usage.search.space import Space

_NUMBERS = np.array([0, 1, -1, 2, -2, 3, -3])  # The simplest first.
_THREE_IN_FOUR = st.sampled_from([False, True, True, True])

# What a first plane is divided by, as whole scores all have full utility. None is a start from two users.
_SCALES = st.sampled_from([1, 2, 4, 8, None, None, None])

Plane = tuple[float, ...]
"""A linear model's weights, and then its bias."""


@dataclass(frozen=True)
class Sketch:
    """What is drawn for one market. Equal sketches make equal markets."""

    points: tuple[tuple[int, ...], ...]
    good: tuple[bool, ...]
    starts: tuple[Plane | Rows, ...]

    def market(self, space: Space) -> Market:
        people = Population(self.points, self.good, origin=Origin(public=True))
        starts = (s if isinstance(s, Rows) else LinearModel(s[:-1], s[-1]) for s in self.starts)
        services = [Service(space.learner, space.memory, start) for start in starts]
        return space.adapt(Market(people, services, space.choice))

    def smaller(self, space: Space) -> Iterator["Sketch"]:
        """This sketch less one service, or less one user whom no service starts from."""
        if len(self.starts) > min(space.services):
            yield from (replace(self, starts=_without(self.starts, j)) for j in range(len(self.starts)))
        needed = {row for start in self.starts if isinstance(start, Rows) for row in start.indices}
        for user in range(len(self.good)) if len(self.good) > min(space.users) else ():
            if user not in needed and len(set(good := _without(self.good, user))) == 2:
                starts = (
                    Rows(row - (row > user) for row in s.indices) if isinstance(s, Rows) else s
                    for s in self.starts
                )
                yield Sketch(_without(self.points, user), good, tuple(starts))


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
    return sketches(space).map(lambda sketch: sketch.market(space))


@st.composite
def sketches(draw: st.DrawFn, space: Space) -> Sketch:
    """No draw names a user or a feature by its place, so Hypothesis can remove one and keep the rest."""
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

    def start(plane: Indices, point: Indices, scale: int | None) -> Plane | Rows:
        """As in the paper, one good and one bad user to fit to; or any plane, for a linear learner."""
        if scale is None or not space.learner.linear or getattr(space.learner, "kernel", None) == Threshold():
            return Rows([nearest(plane, good), nearest(point, ~good)])
        return tuple((plane[[*kept, -1]] / scale).tolist())

    starts = draw(_lists(st.tuples(planes, points, _SCALES), space.services))
    return Sketch(tuple(map(tuple, x.tolist())), tuple(good.tolist()), tuple(start(*s) for s in starts))


@cache
def _numbers(count: int) -> st.SearchStrategy[Indices]:
    """A byte for each, in one draw: Hypothesis removes only elements of a few draws from a list."""
    drawn = st.binary(min_size=count, max_size=count)
    return drawn.map(lambda each: _NUMBERS[np.array(list(each)) * len(_NUMBERS) // 256])


def _lists(elements: st.SearchStrategy[Any], sizes: range) -> st.SearchStrategy[Any]:
    return st.lists(elements, min_size=min(sizes), max_size=max(sizes))


def _without(items: tuple[Any, ...], place: int) -> tuple[Any, ...]:
    return items[:place] + items[place + 1 :]
