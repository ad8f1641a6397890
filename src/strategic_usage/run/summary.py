"""The summary of a run: who gets in, who is shut out and what is earned, in figures and in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from strategic_usage.core.arrays import Floats, Mask
from strategic_usage.core.english import listed
from strategic_usage.core.figures import NEWCOMER
from strategic_usage.core.limits import FEWEST_DESCRIBED
from strategic_usage.engine.market import Market
from strategic_usage.engine.outcomes import Outcome, ZeroLoss
from strategic_usage.run.ledger import Tallies, share

if TYPE_CHECKING:
    import polars as pl


Means = dict[str, float | None]

_FEW_NEWCOMERS = 30
_WAYS_IN = {
    "bad_in_as_is": "as they are",
    "bad_in_disguised": "by changing their features",
    "bad_in_renamed": "under a new identity",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Summary:
    """Where a run ends up. `summary["bad_in"]` is the market's value of that figure.

    It is what playing all the rounds gives, even if the run stopped early. Figures are means over the rounds
    summarised. A replay's periods differ in size, so there a share is of all those periods' users together,
    and a mean counts only the time that the table covers.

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
    _scopes: dict[str, "Spreads"]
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
        return flows_frame(self._flows[None]).drop("round")

    @cached_property
    def table(self) -> "pl.DataFrame":
        """Every figure with its range: `scope`, `name`, `figure`, `mean`, `low` and `high`."""
        import polars as pl

        parts = []
        for scope, (names, figures, values) in self._scopes.items():
            keys = {"name": [name for name in names for _ in figures], "figure": figures * len(names)}
            spread = dict(zip(("mean", "low", "high"), values.reshape(3, -1), strict=True))
            parts.append(pl.DataFrame({"scope": scope} | keys | spread, nan_to_null=True))
        return pl.concat(parts)

    def sentences(self) -> list[str]:
        """The summary in words. A proved outcome leads; otherwise who gets in says more."""
        market, outcome, relapses, figures = self._market, self.outcome, self.relapses, self.market
        shares = [*_shares(_when(market, outcome, self.rounds), figures), *_fighting_back(market, figures)]
        ending = [] if market.periods else [str(outcome)]
        if outcome.collapsed and not isinstance(outcome, ZeroLoss):
            ending.append("The market has collapsed: it serves no good user.")
        if relapses:
            plural = "s" if len(relapses) > 1 else ""
            ending.append(f"It relapsed from zero loss in round{plural} {listed(map(str, relapses))}.")
        if market.holdout and isinstance(outcome, ZeroLoss):
            ending.append("Zero loss is judged on the returning users.")
        return ending + shares if outcome.proved else shares + ending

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

    def _repr_html_(self) -> str:
        from strategic_usage.report.run_tables import market_table

        table = market_table(self.table, self.rounds[0], self.rounds[-1])
        return f"<p>{escape(' '.join(self.sentences()))}</p>{table._repr_html_()}"


def _when(market: Market, outcome: Outcome, rounds: range) -> str:
    first, last, origin = rounds[0], rounds[-1], market.population.origin
    if market.periods and (origin.calendar or origin.profile):
        return f"{'In' if first == last else 'From'} {origin.span_name(rounds)}"
    if outcome.proved:
        return "In the long run"
    return f"In round {last}" if first == last else f"On average over rounds {first} to {last}"


def _shares(when: str, figures: Means) -> Iterator[str]:
    if NEWCOMER + "bad_in" not in figures:
        yield f"{when}, {_who_gets_in(figures, '')}."
        return
    yield f"{when}, among newcomers, {_who_gets_in(figures, NEWCOMER)}."
    yield f"Among returning users, {_who_gets_in(figures, '')}."
    good, bad = (figures[NEWCOMER + count] or 0 for count in ("good_users", "bad_users"))
    if min(good, bad) < _FEW_NEWCOMERS:
        yield f"With only {good:,.0f} good and {bad:,.0f} bad newcomers, these shares are rough."


def _who_gets_in(figures: Means, prefix: str) -> str:
    if figures[f"{prefix}good_users"] is None:  # Withheld from a published run.
        return f"there are under {FEWEST_DESCRIBED} users, which is too few to describe"
    bad, good = figures[f"{prefix}bad_in"], figures[f"{prefix}good_shut_out"]
    get_in = "there are no bad users" if bad is None else f"{bad:.1%} of bad users get in somewhere"
    shut_out = "there are no good users" if good is None else f"{good:.1%} of good users are shut out"
    return f"{get_in} and {shut_out}"


def _fighting_back(market: Market, figures: Means) -> Iterator[str]:
    among = "returning " if market.holdout else ""
    if figures.get("bad_in_disguised") or figures.get("bad_in_renamed"):
        ways = (f"{figures[name]:.1%} get in {way}" for name, way in _WAYS_IN.items() if figures[name])
        yield f"Of all {among}bad users, {listed(ways)}."
    if blocked := figures.get("good_blocked"):
        how = "at a gate" if market.gates else "by the register"
        yield f"{blocked:.1%} of {among}good users are approved by a model, and then declined {how}."


def flows_frame(flows: Floats) -> "pl.DataFrame":
    """An array of rounds × from × to, as a frame of its entries that are not 0."""
    import polars as pl

    rounds, sources, targets = places = np.nonzero(flows)
    frame = pl.DataFrame({"round": rounds, "source": sources, "target": targets, "bad_users": flows[places]})
    return frame.with_columns(pl.col("source", "target").replace(flows.shape[1] - 1, None))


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
        covered: float | None = None,
        averaged: Mask | None = None,
        ranged: Mask | None = None,
    ) -> "Spreads":
        """Summarise some rounds. One in which a figure has no value is left out of that figure.

        Args:
            tallies: Those of the rounds.
            covered: In a replay, how many of these periods the table covers. Totals are divided by it, and a
                share is of all their users together. Otherwise a figure is the mean of the rounds' figures.
            averaged: Cohorts × names: where a mean may be shown, if not everywhere.
            ranged: Rounds × cohorts × names: the values that a range may show.
        """
        together = tallies
        if covered:
            sums = {name: own.sum(axis=0, keepdims=True) / covered for name, own in tallies.sums.items()}
            together = replace(tallies.map(lambda values: values.mean(axis=0, keepdims=True)), sums=sums)
        figures = together.figures(averaged)
        values = np.array(list(figures.values()), np.float64).T
        known = ~np.isnan(values)
        mean = share(values.sum(axis=1, where=known), known.sum(axis=1))
        if covered or ranged is not None:
            values = np.array(list(tallies.figures(ranged).values()), np.float64).T
        low, high = np.fmin.reduce(values, 1), np.fmax.reduce(values, 1)
        return cls(tallies.names, list(figures), np.array([mean, low, high]))

    def means(self) -> list[Means]:
        rows = self.values[0].tolist()
        return [{f: v if v == v else None for f, v in zip(self.figures, row, strict=True)} for row in rows]
