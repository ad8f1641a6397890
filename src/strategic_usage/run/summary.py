"""The figures that a person asks for first."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from strategic_usage.core.arrays import Floats, Mask
from strategic_usage.engine.market import Market
from strategic_usage.engine.outcomes import Outcome
from strategic_usage.run import frames
from strategic_usage.run.sentences import Means, summary_sentences
from strategic_usage.run.tallies import Tallies, share

if TYPE_CHECKING:
    import polars as pl


class Spreads(NamedTuple):
    """Each figure over some rounds together, and its least and greatest value in one of them."""

    names: Sequence[str]
    figures: list[str]
    values: Floats  # (mean, low, high) × names × figures

    @classmethod
    def of(
        cls,
        tallies: Tallies,
        *,
        pooled: bool = False,
        averaged: Mask | None = None,
        ranged: Mask | None = None,
    ) -> "Spreads":
        """A round in which a figure has no value is left out of it.

        Args:
            tallies: Those of the rounds.
            pooled: Whether a share is of all the rounds' users together, or a mean of the rounds' shares.
            averaged: Cohorts × names: where a mean may be shown, if not everywhere.
            ranged: Rounds × cohorts × names: the values that a range may show.
        """
        together = tallies.map(lambda values: values.mean(axis=0, keepdims=True)) if pooled else tallies
        figures = together.figures(averaged)
        values = np.array(list(figures.values()), np.float64).T
        known = ~np.isnan(values)
        mean = share(values.sum(axis=1, where=known), known.sum(axis=1))
        if pooled or ranged is not None:
            values = np.array(list(tallies.figures(ranged).values()), np.float64).T
        return cls(
            tallies.names,
            list(figures),
            np.array([mean, np.fmin.reduce(values, 1), np.fmax.reduce(values, 1)]),
        )

    def means(self) -> list[Means]:
        rows = self.values[0].tolist()
        return [{f: v if v == v else None for f, v in zip(self.figures, row, strict=True)} for row in rows]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Summary:
    """Where a run ends up. `summary["bad_in"]` is the market's value of that figure.

    It is what playing all the rounds gives, even if the run stopped early. Figures are means over the rounds
    summarised. A replay's periods differ in size, so there a share is of all those periods' users together.

    Attributes:
        outcome: How the run ended.
        rounds: The rounds summarised: the last half. With a proved outcome, only those in which it holds,
            and whole periods of a cycle.
        relapses: Rounds that were not zero-loss after one that was.
        unconverged: How many fits their solver gave up on.
        skipped: How often a service kept its model because its learner could not train, as on a single class.
    """

    outcome: Outcome
    rounds: range
    relapses: tuple[int, ...]
    unconverged: int
    skipped: int
    _market: Market
    _scopes: dict[str, Spreads]
    _flows: Floats

    def __getitem__(self, figure: str) -> float | None:
        return self.market[figure]

    @cached_property
    def market(self) -> Means:
        """Each figure, for the market as a whole."""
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
        """Who gets in, who is shut out, and their usage and welfare, in each group."""
        groups = self._scopes.get("group")
        return dict(zip(groups.names, groups.means(), strict=True)) if groups else {}

    @property
    def flows(self) -> "pl.DataFrame":
        """The `bad_users` who go from `source` to `target` in an average round; null is no service."""
        return frames.flows(self._flows[None]).drop("round")

    @cached_property
    def table(self) -> "pl.DataFrame":
        """Every figure with its range: `scope`, `name`, `figure`, `mean`, `low` and `high`."""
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
        """The summary in words."""
        return summary_sentences(self._market, self.outcome, self.rounds, self.relapses, self.market)

    def to_dict(self) -> dict[str, Any]:
        """As `run --json` prints it."""
        return {
            "first_round": self.rounds[0],
            "last_round": self.rounds[-1],
            "relapses": list(self.relapses),
            "unconverged": self.unconverged,
            "skipped": self.skipped,
            "market": self.market,
            "yardstick": self.yardstick,
            "figures": self.table.to_dicts(),
        }

    def __repr__(self) -> str:
        return "\n".join(self.sentences())
