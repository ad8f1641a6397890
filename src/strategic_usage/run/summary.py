"""The figures that a person asks for first."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from strategic_usage.engine.outcomes import Outcome
from strategic_usage.run.figures import Named

if TYPE_CHECKING:
    import polars as pl


class Line(NamedTuple):
    """One figure's mean and range, for the "market", the "yardstick", a "service" or a "group"."""

    scope: str
    name: str
    figure: str
    mean: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True, repr=False)
class Summary:
    """Where a run ends up. `summary["bad_in"]` is the market's mean of that figure.

    Attributes:
        outcome: How the run ended.
        rounds: The rounds summarised: one period of a proved pattern, or else the last half.
        relapses: Rounds that were not zero-loss after one that was.
        unconverged: How many fits their solver gave up on.
        lines: Every figure; `table` has them as a frame.
    """

    outcome: Outcome
    rounds: range
    relapses: tuple[int, ...]
    unconverged: int
    lines: tuple[Line, ...]

    def __getitem__(self, figure: str) -> float | None:
        return self.market[figure]

    @cached_property
    def market(self) -> dict[str, float | None]:
        return {line.figure: line.mean for line in self.lines if line.scope == "market"}

    @cached_property
    def yardstick(self) -> dict[str, float | None]:
        """The same figures for the model trained on everyone but the newcomers; empty if there is none."""
        return {line.figure: line.mean for line in self.lines if line.scope == "yardstick"}

    @cached_property
    def table(self) -> "pl.DataFrame":
        import polars as pl

        schema = dict(zip(Line._fields, [pl.String] * 3 + [pl.Float64] * 3, strict=True))
        return pl.DataFrame(self.lines, schema, orient="row")

    def sentences(self) -> list[str]:
        said = [str(self.outcome)]
        if self.relapses:
            listed = ", ".join(map(str, self.relapses[:8])) + ", …" * (len(self.relapses) > 8)
            said.append(f"It relapsed from zero loss in round{'s' * (len(self.relapses) > 1)} {listed}.")
        first, last = self.rounds[0], self.rounds[-1]
        when = f"In round {last}" if first == last else f"On average over rounds {first} to {last}"
        if "newcomer_bad_in" in self.market:
            said.append(f"{when}, among newcomers, {_who_gets_in(self.market, 'newcomer_')}.")
            said.append(f"Among returning users, {_who_gets_in(self.market, '')}.")
        else:
            said.append(f"{when}, {_who_gets_in(self.market, '')}.")
        return said

    def to_dict(self) -> dict[str, Any]:
        return {
            "first_round": self.rounds[0],
            "last_round": self.rounds[-1],
            "relapses": list(self.relapses),
            "unconverged": self.unconverged,
            "market": self.market,
            "yardstick": self.yardstick,
            "figures": [line._asdict() for line in self.lines],
        }

    def __repr__(self) -> str:
        return "\n".join(self.sentences())


def summarise(scope: str, names: Sequence[str], figures: Named, rounds: range) -> Iterator[Line]:
    """A line for each figure and name, over those of the rounds in which it has a value."""
    values = np.array([by_round[rounds.start : rounds.stop] for by_round in figures.values()], np.float64)
    values = values.reshape(len(figures), len(rounds), len(names))
    known = np.count_nonzero(~np.isnan(values), axis=1)
    mean = np.nansum(values, axis=1) / np.where(known, known, np.nan)
    spreads = np.stack([mean, np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)], axis=-1)
    for name, by_figure in zip(names, spreads.swapaxes(0, 1).tolist(), strict=True):
        for figure, spread in zip(figures, by_figure, strict=True):
            yield Line(scope, name, figure, *((None, None, None) if math.isnan(spread[0]) else spread))


def _who_gets_in(figures: dict[str, float | None], prefix: str) -> str:
    bad, good = figures[f"{prefix}bad_in"], figures[f"{prefix}good_shut_out"]
    return " and ".join(
        [
            "there are no bad users" if bad is None else f"{bad:.1%} of bad users get in somewhere",
            "there are no good users" if good is None else f"{good:.1%} of good users are shut out",
        ]
    )
