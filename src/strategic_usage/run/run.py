"""The record of a finished run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from strategic_usage.core.arrays import Floats, Mask
from strategic_usage.core.english import listed
from strategic_usage.core.figures import YARDSTICK
from strategic_usage.core.limits import FEWEST_DESCRIBED
from strategic_usage.core.parts import Model
from strategic_usage.engine.market import Market
from strategic_usage.engine.outcomes import Outcome
from strategic_usage.engine.round import play
from strategic_usage.engine.state import State
from strategic_usage.learners.cross_validation import Skill, Trial, measure_skill
from strategic_usage.run import privacy
from strategic_usage.run import summary as frames
from strategic_usage.run.ledger import Entry, Tallies, tallies_by_scope
from strategic_usage.run.playing_on import AllRounds, all_rounds
from strategic_usage.run.summary import Spreads, Summary
from strategic_usage.run.yardstick import informed_round, yardstick_tallies

if TYPE_CHECKING:
    import polars as pl

    from strategic_usage.report.charts import Chart


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """What `simulate` returns. Frames and the summary are built when first asked for.

    Attributes:
        state: The last round played, from which `step` can go on.
        outcome: How the run ended.
    """

    state: State
    outcome: Outcome
    _entries: tuple[Entry, ...]
    _rounds_asked: int
    _period: int  # Of the whole state, if the outcome was proved by a repeat.
    _private: bool = False

    def __repr__(self) -> str:
        return f"Run({self.outcome!r}, rounds={self.rounds})"

    @property
    def market(self) -> Market:
        """The market that was played."""
        return self.state.market

    @property
    def rounds(self) -> int:
        """How many rounds were played."""
        return len(self._entries)

    @property
    def models(self) -> tuple[Model, ...]:
        """The models that the last round's users faced."""
        return self.state.models

    @property
    def relapses(self) -> tuple[int, ...]:
        """The rounds played that were not zero-loss after one that was."""
        return self._relapses([entry.zero_loss for entry in self._entries])

    @property
    def unconverged(self) -> int:
        """How many fits their solver gave up on."""
        return sum(own.unconverged for own in self.state.services)

    @property
    def skipped(self) -> int:
        """How often a service kept its model because its learner could not train, as on a single class."""
        return sum(own.skipped for own in self.state.services)

    @cached_property
    def informed(self) -> State | None:
        """The yardstick's round, if there is one: each learner, trained on everyone but the newcomers."""
        return informed_round(self.state)

    @cached_property
    def history(self) -> "pl.DataFrame":
        """A row for each round and service."""
        return self._by_round("service")

    @cached_property
    def totals(self) -> "pl.DataFrame":
        """A row for each round, for the market as a whole."""
        return self._by_round("market")

    @cached_property
    def flows(self) -> "pl.DataFrame":
        """Bad users who went from `source` to `target` in each round; null is no service."""
        return frames.flows(np.array([entry.flows for entry in self._entries]))

    @cached_property
    def summary(self) -> Summary:
        """Who gets in, who is shut out and what is earned, late in the run."""
        entries, places = self._all_rounds
        late = self._late_rounds()
        scopes = {
            scope: self._spreads(scope, tallies.map(lambda values: values[places[late.start :]]))
            for scope, tallies in tallies_by_scope(entries, self.market).items()
        }
        if self.informed:
            scopes = {
                "market": scopes["market"],
                "yardstick": Spreads.of(yardstick_tallies(self.informed)),
            } | scopes
        zero_loss, unconverged, skipped = np.array(
            [(e.zero_loss, e.unconverged, e.skipped) for e in entries]
        )[places].T
        times_in_late = np.bincount(places[late.start :], minlength=len(entries))
        return Summary(
            outcome=self.outcome,
            rounds=late,
            relapses=self._relapses(zero_loss),
            unconverged=int(unconverged.sum()),
            skipped=int(skipped.sum()),
            _market=self.market,
            _scopes=scopes,
            _flows=np.average([entry.flows for entry in entries], axis=0, weights=times_in_late),
        )

    def published(self) -> "Run":
        """This run as it may be printed or stored: no group or period in it has under 10 customers.

        Small groups become one, and a group's figures for too few good users, or bad ones, are null. In
        `history` and `totals`, a replay's thin periods are added to the next. Public data is left as it is.
        """
        market = self.market
        if (
            market.population.origin.public
            or self._private
            or not (market.population.groups or market.periods)
        ):
            return self
        return replace(self, _private=True)

    def row(self) -> dict[str, Any]:
        """This run as a row of a sweep's `runs`."""
        outcome, summary = self.outcome.to_dict(), self.summary
        return {
            "seed": self.state.seed,
            "outcome": "collapse" if self.outcome.collapsed else outcome["kind"],
            "outcome_round": outcome.get("round"),
            "period": outcome.get("period"),
            "proved": outcome["proved"],
            "played": self.rounds,
            "relapses": len(summary.relapses),
            "unconverged": summary.unconverged,
            "skipped": summary.skipped,
            **summary.market,
            **{YARDSTICK + figure: value for figure, value in summary.yardstick.items()},
        }

    def curves(self) -> dict[str, Floats]:
        """The market's figures, and `zero_loss`, in every round asked for, even if the run stopped early.

        In a published replay they are NaN for a period that has too few customers to describe.
        """
        entries, places = self._all_rounds
        tallies = tallies_by_scope(entries, self.market)["market"]
        found = {name: values[places, 0] for name, values in tallies.figures().items()}
        found["zero_loss"] = np.array([entry.zero_loss for entry in entries], float)[places]
        if self._private and self.market.periods:
            firsts, merged = privacy.with_merged_periods(tallies, self.market.population)
            alone = (np.diff(firsts, append=len(places)) == 1) & ~np.isnan(merged.sums["rows"][:, 0, 0])
            shown = np.isin(np.arange(len(places)), firsts[alone])
            found = {name: np.where(shown, values, np.nan) for name, values in found.items()}
        return found

    def states(self) -> Iterator[State]:
        """Every round in full, played again."""
        return islice(play(self.market, self.state.seed), self.rounds)

    def plot(self, kind: str = "usage", round: int | None = None) -> "Chart":
        """An Altair chart, which shows in a notebook and saves as SVG, PNG, PDF or HTML.

        Args:
            kind: What to draw, such as "usage", "loss", "flows" or "boundaries". The docs list them all.
            round: For pictures of two features, the one round to draw, in place of a slider.
        """
        from strategic_usage.run import pictures

        return pictures.plot(self, kind, round)

    @cached_property
    def _all_rounds(self) -> AllRounds:
        return all_rounds(self._entries, self.state, self._period, self._rounds_asked)

    def _late_rounds(self) -> range:
        end, outcome = self._rounds_asked, self.outcome.to_dict()
        if not self.outcome.proved:
            return range(end // 2, end)
        period = outcome.get("period", 1)
        periods = max(1, (end - max(end // 2, outcome["round"])) // period)
        return range(end - periods * period, end)

    def _relapses(self, zero_loss: Any) -> tuple[int, ...]:
        """A replay has none: its zero-loss rounds are just those with few applicants."""
        ends = np.flatnonzero(np.diff(np.array(zero_loss, int)) < 0) + 1
        return () if self.market.periods else tuple(ends.tolist())

    def _spreads(self, scope: str, tallies: Tallies) -> Spreads:
        people, replay = self.market.population, self.market.periods is not None
        if not (self._private and (replay or scope == "group")):
            return Spreads.of(tallies, pooled=replay)
        if scope == "group":
            tallies = privacy.by_group(tallies, people, self._summarised_rows())
        averaged, ranged = privacy.enough_rows(tallies, each_round_is_new=replay)
        if scope == "group" and (replay or self.market.arrivals):  # One round may see only a few of a class.
            ranged = np.zeros_like(ranged)
        return Spreads.of(tallies, pooled=replay, averaged=averaged, ranged=ranged)

    def _summarised_rows(self) -> list[Mask]:
        """Those of each cohort."""
        if self.market.periods:
            return [np.isin(self.market.population.periods, self._late_rounds())]  # type: ignore[arg-type]
        return (
            [self.state.returning, ~self.state.returning] if self.market.holdout else [self.state.returning]
        )

    def _by_round(self, scope: str) -> "pl.DataFrame":
        tallies = tallies_by_scope(self._entries, self.market)[scope]
        rounds, zero_loss = np.arange(self.rounds), np.array([entry.zero_loss for entry in self._entries])
        if self._private and self.market.periods:
            rounds, tallies = privacy.with_merged_periods(tallies, self.market.population)
            zero_loss = np.logical_and.reduceat(zero_loss, rounds)
        return frames.by_round(tallies, rounds, zero_loss, self.market, services=scope == "service")


def traits(market: Market) -> set[str]:
    services = market.services
    has = {
        "replay": market.periods is not None,
        "newcomers": market.holdout > 0,
        "gaming": market.gaming is not None,
        "comeback": market.comeback is not None,
        "register": market.register is not None,
        "own dynamics": bool(market.dynamics),
        "wider view": bool(market.pools) or any(s.audit or s.sees_everyone for s in services),
        "table": not market.population.origin.public,
    }
    return {name for name in has if has[name]}


_NOTHING_TO_LEARN = "It cannot tell good users from bad ones, so do not act on the figures below."
_NEVER_LEARNED = (
    "Either the columns say nothing, or it saw too few outcomes, since it learns only from whom it approves. "
    "A run with --sees-everyone shows which."
)


class SkillMeter:
    """Pass `watch` to `simulate`, and then call `skill`. It measures the first service's kind of model.

    In a replay, that is the service's own models on the applicants of the summary's periods, each scored by
    the model of their day. Otherwise it is the yardstick on the newcomers. Features are the true ones.
    """

    def __init__(self) -> None:
        self._models: list[Model] = []

    def watch(self, state: State) -> None:
        if state.market.periods:
            self._models.append(state.models[0])

    def skill(self, run: Run) -> Skill | None:
        """None if there are too few such users, or they are all of one class."""
        people = run.market.population
        if run.market.periods:
            trials = [Trial(self._models[t], np.flatnonzero(people.periods == t)) for t in run.summary.rounds]
        elif run.market.holdout and (informed := run.informed):
            trials = [Trial(informed.models[0], np.flatnonzero(~informed.returning))]
        else:
            return None
        enough = sum(len(trial.rows) for trial in trials) >= FEWEST_DESCRIBED
        return measure_skill(people, trials) if enough else None


def skill_sentences(skill: Skill, market: Market) -> list[str]:
    auc = f"an AUC of {skill.auc:.3f}"
    if market.periods:
        features = "as they truly were" if market.gaming else "as they were scored"
        found = f"service {market.names[0]}'s model has {auc} on the later half's applicants, {features}"
    else:
        found = f"the model has {auc} on newcomers, when it is trained on everyone else"
    if not skill.signal:
        meaning = _NEVER_LEARNED if market.periods else _NOTHING_TO_LEARN
        return [f"No signal: {found}, and luck alone reaches {skill.chance:.3f}. {meaning}"]
    said = [f"{found[0].upper()}{found[1:]} (0.5 is a coin toss, and 1 is perfect)."]
    if skill.columns:
        columns = listed(f"{name} ({lost:.3f})" for name, lost in skill.columns.items())
        said.append(f"It rests most on {columns}; in brackets is the AUC lost if that column is shuffled.")
    return said
