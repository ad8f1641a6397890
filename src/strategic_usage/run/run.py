"""A finished run: its frames, its summary, its charts, and what is stored of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, Mask
from strategic_usage.core.figures import YARDSTICK
from strategic_usage.core.history import periods_covered
from strategic_usage.core.parts import Model
from strategic_usage.engine.market import Market
from strategic_usage.engine.outcomes import Outcome
from strategic_usage.engine.round import play
from strategic_usage.engine.state import State
from strategic_usage.rules.users import WholeLoans
from strategic_usage.run import privacy
from strategic_usage.run.ledger import AllRounds, Entry, Tallies, all_rounds, tallies_by_scope
from strategic_usage.run.summary import Spreads, Summary, flows_frame
from strategic_usage.run.yardstick import informed_round, yardstick_tallies

if TYPE_CHECKING:
    import polars as pl

    from strategic_usage.report.charts import Chart
    from strategic_usage.report.run_charts import RunCharts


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

    def _repr_html_(self) -> str:
        return self.summary._repr_html_()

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
        return flows_frame(np.array([entry.flows for entry in self._entries]))

    @cached_property
    def summary(self) -> Summary:
        """Who gets in, who is shut out and what is earned, late in the run."""
        entries, places = self._all_rounds
        late = self._late_rounds()
        in_late = places[late.start :]
        by_scope = tallies_by_scope(entries, self.market)
        scopes = {scope: self._spreads(scope, tallies, in_late) for scope, tallies in by_scope.items()}
        if self.informed:
            yardstick = Spreads.of(yardstick_tallies(self.informed))
            scopes = {"market": scopes["market"], "yardstick": yardstick} | scopes
        counts = np.array([(entry.zero_loss, entry.unconverged, entry.skipped) for entry in entries])
        zero_loss, unconverged, skipped = counts[places].T
        times_in_late = np.bincount(in_late, minlength=len(entries))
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
        people = self.market.population
        private = not people.origin.public and bool(people.groups or self.market.periods)
        return self if private == self._private else replace(self, _private=private)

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
            shown = privacy.describable_periods(tallies, self.market.population)[places]
            found = {name: np.where(shown, values, np.nan) for name, values in found.items()}
        return found

    def states(self) -> Iterator[State]:
        """Every round in full, played again."""
        return islice(play(self.market, self.state.seed), self.rounds)

    def plot(
        self,
        kind: str = "usage",
        round: int | None = None,
        *,
        x_title: str | None = None,
        y_title: str | None = None,
    ) -> "Chart":
        """An Altair chart, which shows in a notebook and saves as SVG, PNG, PDF or HTML.

        Args:
            kind: What to draw, such as "usage", "loss", "flows" or "boundaries". The docs list them all.
            round: For pictures of two features, the one round to draw, in place of a slider.
            x_title: The title of the horizontal axis, in place of ours.
            y_title: That of the vertical axis, in every panel.
        """
        return charts_of(self).plot(kind, round, x_title, y_title)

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
        """The rounds in which zero loss ends. In a replay that says only that applicants were few."""
        ends = np.flatnonzero(np.diff(np.array(zero_loss, int)) < 0) + 1
        return () if self.market.periods else tuple(ends.tolist())

    def _spreads(self, scope: str, tallies: Tallies, late: Indices) -> Spreads:
        """The figures of one scope over the entries `late`, less what a published run withholds."""
        people, replay = self.market.population, self.market.periods is not None
        summarised = tallies.map(lambda values: values[late])
        covered = periods_covered(people, self._late_rounds()) if replay else None
        if self._private and scope == "group":
            summarised = privacy.by_group(summarised, people, self._summarised_rows())
            # Where users come and go, one round may see only a few of a group.
            return Spreads.of(summarised, covered=covered, ranged=np.array(not self.market.arrivals))
        if self._private and replay:
            averaged = np.array(privacy.describable(people, privacy.rows_in(people, self._late_rounds())))
            ranged = privacy.describable_periods(tallies, people)[late, None, None]
            return Spreads.of(summarised, covered=covered, averaged=averaged, ranged=ranged)
        return Spreads.of(summarised, covered=covered)

    def _summarised_rows(self) -> list[Mask]:
        """For each cohort, the rows that the summary is of."""
        returning, periods = self.state.returning, self.market.population.periods
        if self.market.periods and periods is not None:
            return [np.isin(periods, self._late_rounds())]
        return [returning, ~returning] if self.market.holdout else [returning]

    def _by_round(self, scope: str) -> "pl.DataFrame":
        import polars as pl

        tallies, people = tallies_by_scope(self._entries, self.market)[scope], self.market.population
        rounds, zero_loss = np.arange(self.rounds), np.array([entry.zero_loss for entry in self._entries])
        if self._private and self.market.periods:
            rounds, tallies = privacy.with_merged_periods(tallies, people)
            zero_loss = np.logical_and.reduceat(zero_loss, rounds)
        width = len(tallies.names)
        columns: dict[str, Any] = {"round": rounds.repeat(width)}
        if self.market.periods and (calendar := people.origin.calendar):
            columns["date"] = [calendar.start(round) for round in columns["round"].tolist()]
        if scope == "service":
            columns["service"] = np.tile(np.arange(width), len(rounds))
        columns |= {name: values.ravel() for name, values in tallies.figures().items()}
        return pl.DataFrame(columns | {"zero_loss": zero_loss.repeat(width)}, nan_to_null=True)


def charts_of(run: Run) -> "RunCharts":
    """A run's charts for its caller's own eyes: every user may be drawn."""
    from strategic_usage.report.run_charts import RunCharts
    from strategic_usage.run import pictures

    tables, people = _frames(run), run.market.population

    @cache
    def frame(name: str) -> "pl.DataFrame":
        return tables[name] if name in tables else pictures.frame(name, people, run.states())

    return RunCharts(_facts(run) | {"features": pictures.axis_titles(people)}, frame)


def to_store(run: Run, *, drawn: bool) -> tuple[dict[str, Any], dict[str, "pl.DataFrame"]]:
    """The facts and the frames from which a run's page is made. `drawn` adds the pictures of its users."""
    from strategic_usage.data.periods import period_table
    from strategic_usage.run import pictures

    facts, tables, people = _facts(run), _frames(run), run.market.population
    if run.market.periods and people.periods is not None:
        tables["periods"] = period_table(people, max(service.delay for service in run.market.services))
    if drawn:
        tables |= pictures.publishable(people, run.states, moving="bad_changed" in run.totals.columns)
    if "bins" in tables:
        facts["features"] = pictures.axis_titles(people)
    return facts, tables


def _frames(run: Run) -> dict[str, "pl.DataFrame"]:
    summary = run.summary
    return {"history": run.history, "totals": run.totals, "summary": summary.table, "flows": summary.flows}


def _facts(run: Run) -> dict[str, Any]:
    market, late = run.market, run.summary.rounds
    designs = [repr(replace(service, name=None)) for service in market.services]
    return {
        "names": list(market.names),
        "apart": [j for j, design in enumerate(designs) if design != designs[0]],
        "outcome": run.outcome.to_dict(),
        "late": [late[0], late[-1]],
        "covered": periods_covered(market.population, late),
        "replay": market.periods is not None,
        "copies": market.choice.copies if isinstance(market.choice, WholeLoans) else 1,
        "public": market.population.origin.public,
    }


def traits(market: Market) -> set[str]:
    """What a market has, as far as that decides which of the model's assumptions a page lists."""
    services, people = market.services, market.population
    has = {
        "replay": market.periods is not None,
        "newcomers": market.holdout > 0,
        "gaming": market.gaming is not None,
        "comeback": market.comeback is not None,
        "register": market.register is not None,
        "own dynamics": bool(market.dynamics),
        "wider view": bool(market.pools) or any(s.audit or s.sees_everyone for s in services),
        "inference": any(service.infer for service in services),
        "own stakes": people.gain is not None or people.cost is not None,
        "table": not people.origin.public,
    }
    return {name for name in has if has[name]}
