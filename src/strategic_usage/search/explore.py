"""Driving Hypothesis: seeded, silent, and leaving no file behind.

Markets are made from random bytes, through Hypothesis's door for fuzzers. Its own way of generating
favours zeros and repeats, which seldom make a market that does anything.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import hypothesis
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.database import InMemoryExampleDatabase

from strategic_usage.search.sketches import Sketch, sketches
from strategic_usage.search.space import Space

Score = Callable[[Sketch], float | None]
"""None for a market that does not qualify."""

_BYTES = 2048  # More than the largest market takes.
_BYTES_CHANGED = 4
_FRESH_SHARE = 0.5  # Of the tries; the rest vary the best market so far.


class _Reached(Exception):
    """Hypothesis shrinks only an example that raises."""


def best(space: Space, score: Score, *, enough: float, tries: int, seed: int) -> Sketch | None:
    """The market with the highest score, or the first whose score is `enough`, shrunk."""
    with _no_files():
        highest, leader = _climb(space, score, enough, tries, Random(seed))
        return _shrunk(space, score, highest, leader) if leader else None


def _climb(space: Space, score: Score, enough: float, tries: int, random: Random) -> tuple[float, bytes]:
    """The highest score, and the bytes that make its market; they are empty if none qualified."""
    drawn: list[Sketch] = []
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


def _shrunk(space: Space, score: Score, highest: float, leader: bytes) -> Sketch:
    reached: list[Sketch] = []

    def reaches(sketch: Sketch) -> bool:
        return (value := score(sketch)) is not None and value >= highest

    def falls_short(sketch: Sketch) -> None:
        if reaches(sketch):
            reached.append(sketch)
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


def _property(space: Space, check: Callable[[Sketch], None]) -> Any:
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
    @hypothesis.given(sketches(space))
    def test(sketch: Sketch) -> None:
        check(sketch)

    return test


def _varied(original: bytes, random: Random) -> bytes:
    varied = bytearray(original)
    for place in random.choices(range(len(varied)), k=_BYTES_CHANGED):
        varied[place] = random.getrandbits(8)
    return bytes(varied)


@contextmanager
def _no_files() -> Iterator[None]:
    """Hypothesis would leave a cache in the working folder."""
    with TemporaryDirectory(prefix="hypothesis-") as folder:
        set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            set_hypothesis_home_dir(None)
