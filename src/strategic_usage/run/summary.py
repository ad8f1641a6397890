"""The figures that a person asks for first."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from strategic_usage.core.arrays import Floats
from strategic_usage.engine.outcomes import Outcome, ZeroLoss
from strategic_usage.run.figures import Named, share

if TYPE_CHECKING:
    import polars as pl


_FEW = 30

Means = dict[str, float | None]


class Spreads(NamedTuple):
    """The mean, least and greatest value of each figure, for each of some names."""

    names: Sequence[str]
    figures: list[str]
    values: Floats  # (mean, low, high) × names × figures

    @classmethod
    def over(cls, rounds: range, names: Sequence[str], figures: Named) -> "Spreads":
        """A round in which a figure has no value is left out of it."""
        values = np.array([by_round[rounds.start : rounds.stop] for by_round in figures.values()], np.float64)
        values = values.reshape(len(figures), len(rounds), len(names)).T
        known = values == values
        mean = share(values.sum(axis=1, where=known), known.sum(axis=1))
        return cls(
            names, list(figures), np.array([mean, np.fmin.reduce(values, 1), np.fmax.reduce(values, 1)])
        )

    def means(self) -> list[Means]:
        rows = self.values[0].tolist()
        return [{f: v if v == v else None for f, v in zip(self.figures, row, strict=True)} for row in rows]


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """Where a run ends up. `summary["bad_in"]` is the market's mean of that figure.

    Attributes:
        outcome: How the run ended.
        rounds: The rounds summarised: one period of a proved pattern, or else the last half.
        relapses: Rounds that were not zero-loss after one that was.
        unconverged: How many fits their solver gave up on.
    """

    outcome: Outcome
    rounds: range
    relapses: tuple[int, ...]
    unconverged: int
    _scopes: dict[str, Spreads]
    _newcomers: tuple[int, ...]  # How many are good and bad; empty without a holdout.

    def __getitem__(self, figure: str) -> float | None:
        return self.market[figure]

    @cached_property
    def market(self) -> Means:
        """The mean of each figure."""
        return self._scopes["market"].means()[0]

    @property
    def yardstick(self) -> Means:
        """The same for the model trained on everyone but the newcomers; empty if there is none."""
        return self._scopes["yardstick"].means()[0] if "yardstick" in self._scopes else {}

    @property
    def services(self) -> list[Means]:
        """The same for each service."""
        return self._scopes["service"].means()

    @property
    def groups(self) -> dict[str, Means]:
        """Who gets in and who is shut out, in each group."""
        groups = self._scopes.get("group")
        return dict(zip(groups.names, groups.means(), strict=True)) if groups else {}

    @cached_property
    def table(self) -> "pl.DataFrame":
        """Everything above with its range: `scope`, `name`, `figure`, `mean`, `low` and `high`."""
        import polars as pl

        parts = []
        for scope, (names, figures, values) in self._scopes.items():
            keys = {
                "scope": scope,
                "name": [n for n in names for _ in figures],
                "figure": figures * len(names),
            }
            spread = dict(zip(("mean", "low", "high"), values.reshape(3, -1), strict=True))
            parts.append(pl.DataFrame(keys | spread, nan_to_null=True))
        return pl.concat(parts)

    def sentences(self) -> list[str]:
        """A proved outcome leads; otherwise who gets in says more."""
        ending = [str(self.outcome)]
        if self.relapses:
            listed = ", ".join(map(str, self.relapses[:8])) + ", …" * (len(self.relapses) > 8)
            ending.append(f"It relapsed from zero loss in round{'s' * (len(self.relapses) > 1)} {listed}.")
        first, last = self.rounds[0], self.rounds[-1]
        when = f"In round {last}" if first == last else f"On average over rounds {first} to {last}"
        shares = [f"{when}, {_who_gets_in(self.market, '')}."]
        if self._newcomers:
            shares = [
                f"{when}, among newcomers, {_who_gets_in(self.market, 'newcomer_')}.",
                f"Among returning users, {_who_gets_in(self.market, '')}.",
            ]
            if min(self._newcomers) < _FEW:
                shares.append(
                    "With only {} good and {} bad newcomers, these shares are rough.".format(*self._newcomers)
                )
            if isinstance(self.outcome, ZeroLoss):
                ending.append("Zero loss is judged on the returning users.")
        return ending + shares if self.outcome.proved else shares + ending

    def to_dict(self) -> dict[str, Any]:
        return {
            "first_round": self.rounds[0],
            "last_round": self.rounds[-1],
            "relapses": list(self.relapses),
            "unconverged": self.unconverged,
            "market": self.market,
            "yardstick": self.yardstick,
            "figures": self.table.to_dicts(),
        }

    def __repr__(self) -> str:
        return "\n".join(self.sentences())


def _who_gets_in(figures: Means, prefix: str) -> str:
    bad, good = figures[f"{prefix}bad_in"], figures[f"{prefix}good_shut_out"]
    return " and ".join(
        [
            "there are no bad users" if bad is None else f"{bad:.1%} of bad users get in somewhere",
            "there are no good users" if good is None else f"{good:.1%} of good users are shut out",
        ]
    )
