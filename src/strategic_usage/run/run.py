"""The record of a finished run."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal

from strategic_usage.core.errors import InputError, check_choice
from strategic_usage.core.parts import Model
from strategic_usage.engine.market import Market
from strategic_usage.engine.outcomes import Cycle, Outcome
from strategic_usage.engine.round import fully_informed, play
from strategic_usage.engine.state import State
from strategic_usage.run import frames
from strategic_usage.run.figures import Figures, Named, yardstick_figures
from strategic_usage.run.ledger import Entry
from strategic_usage.run.summary import Spreads, Summary

if TYPE_CHECKING:
    import polars as pl

    from strategic_usage.report.charts import Chart


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """What `simulate` returns. Frames and the summary are built when first asked for.

    Attributes:
        state: The last round played, from which `step` can go on.
        outcome: How the run ended.
        relapses: Rounds that were not zero-loss after one that was.
    """

    state: State
    outcome: Outcome
    relapses: tuple[int, ...]
    _entries: tuple[Entry, ...]

    def __repr__(self) -> str:
        return f"Run({self.outcome!r}, rounds={self.rounds})"

    @property
    def market(self) -> Market:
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
    def unconverged(self) -> int:
        """How many fits their solver gave up on."""
        return sum(own.unconverged for own in self.state.services)

    @cached_property
    def history(self) -> "pl.DataFrame":
        """A row for each round and service."""
        return frames.by_round(self._figures.by_service, self._entries, service=range(len(self.models)))

    @cached_property
    def totals(self) -> "pl.DataFrame":
        """A row for each round, for the market as a whole."""
        return frames.by_round(self._figures.market, self._entries)

    @cached_property
    def flows(self) -> "pl.DataFrame":
        """Bad users who went from `source` to `target` in each round; null is no service."""
        return frames.flows(self._figures.flows)

    @cached_property
    def summary(self) -> Summary:
        """Who gets in, who is shut out and what is earned, late in the run."""
        if self.outcome.proved:
            first = self.rounds - (self.outcome.period if isinstance(self.outcome, Cycle) else 1)
        else:
            first = self.rounds // 2
        late, figures, groups = range(first, self.rounds), self._figures, self.market.population.groups
        scopes = {"market": Spreads.over(late, [""], figures.market)}
        if yardstick := self._yardstick():
            scopes["yardstick"] = Spreads.over(range(1), [""], yardstick)
        scopes["service"] = Spreads.over(late, self.market.names, figures.by_service)
        if groups:
            scopes["group"] = Spreads.over(late, groups.names, figures.by_group)
        return Summary(self.outcome, late, self.relapses, self.unconverged, scopes, figures.newcomers)

    def row(self) -> dict[str, Any]:
        """This run as a row of a sweep's `runs`."""
        outcome, summary = self.outcome.to_dict(), self.summary
        return {
            "seed": self.state.seed,
            "outcome": outcome["kind"],
            "outcome_round": outcome.get("round"),
            "period": outcome.get("period"),
            "proved": outcome["proved"],
            "played": self.rounds,
            "relapses": len(self.relapses),
            "unconverged": self.unconverged,
            **summary.market,
            **{f"yardstick_{figure}": value for figure, value in summary.yardstick.items()},
        }

    def states(self) -> Iterator[State]:
        """Every round in full, played again."""
        return islice(play(self.market, self.state.seed), self.rounds)

    def plot(
        self,
        kind: Literal["usage", "loss", "flows", "users", "boundaries"] = "usage",
        round: int | None = None,
    ) -> "Chart":
        """An Altair chart, which shows in a notebook and saves as SVG, PNG, PDF or HTML.

        Args:
            kind: "usage" and "loss" are by round and service; "flows" is of bad users between
                services; "users" is usage by user, for small markets; "boundaries" is for two features.
            round: The one round whose boundaries to draw, in place of a slider.
        """
        from strategic_usage.report import charts
        from strategic_usage.run import pictures

        check_choice("chart", kind, ("usage", "loss", "flows", "users", "boundaries"))
        names, outcome, people = self.market.names, self.outcome.to_dict(), self.market.population
        match kind:
            case "usage":
                return charts.usage(self.history, names, outcome)
            case "loss":
                return charts.loss(self.history, names, outcome)
            case "flows":
                return charts.flows(frames.mean_flows(self.flows, self.summary.rounds), names)
            case "users":
                return charts.usage_by_user(pictures.usage_by_user(self.states()), names)
        lines = pictures.boundaries(self.states())
        if round is not None and round not in lines["round"]:
            raise InputError(f"Boundaries are drawn for rounds 0 to {lines['round'][-1]}, not {round!r}.")
        return charts.boundaries(pictures.users(people), lines, names, people.feature_names, round)

    @cached_property
    def _figures(self) -> Figures:
        return Figures(self._entries, self.market.stakes)

    def _yardstick(self) -> Named:
        if not (self.market.holdout or any(learner.weighted for learner in self.market.learners)):
            return {}  # A hard margin is right about everyone that it is trained on.
        try:
            return yardstick_figures(fully_informed(self.state))
        except InputError:  # The whole population can be inseparable, or of one class.
            return {}
