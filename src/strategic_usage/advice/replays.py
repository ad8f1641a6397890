"""Playing each plan once for each draw, on all cores, and resuming where a folder left off."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from typing import Any

import numpy as np
import polars as pl

from strategic_usage.advice.design import Design
from strategic_usage.advice.evidence import Estimate, estimate
from strategic_usage.advice.plans import Draw, Plan, shifts
from strategic_usage.advice.tally import Scorer, Tally, tally
from strategic_usage.core.arrays import Floats
from strategic_usage.learners.cross_validation import choose_C, weights_of
from strategic_usage.study.store import Folder
from strategic_usage.study.workers import map_tasks

Progress = Callable[[int, int], None]

_FIRST_DRAWS = 4
_SECONDS_BETWEEN_SAVES = 2.0
_APPLICATIONS = 1000  # Where the table has no time, money is for this many.


class Replays:
    """All that has been played. Every plan gets the first few draws, and a close comparison gets the rest.

    Money comes out a year, or for 1,000 of the table's applications if the table has no time.
    """

    def __init__(
        self,
        design: Design,
        seeds: Sequence[int],
        *,
        jobs: int | None = None,
        dask: Any = None,
        folder: Folder | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.design, self.scorer = design, Scorer.of(design)
        self._chooses_C = any(left.C for left in design.left)
        self.first = min(len(seeds), max(_FIRST_DRAWS, len(seeds) // _FIRST_DRAWS))
        spread = shifts(self.first) + shifts(len(seeds) - self.first)
        self.draws = [Draw(k, seed, spread[k], self._C(seed)) for k, seed in enumerate(seeds)]
        self.played: dict[Plan, list[Tally]] = {}
        self.expected = 0  # How many replays there will be in all, as far as the caller can tell.
        self._workers, self._folder, self._progress = (jobs, dask), folder, progress
        self._finished = {
            row.pop("task"): Tally(**row)
            for part in (folder.parts() if folder else ())
            for row in part.to_dicts()
        }

        history = design.history
        rows = np.flatnonzero(history.measured(design.start))
        self._sizes = np.bincount(self.scorer.blocks[rows], weights_of(history.population, rows)).astype(
            float
        )
        periods, a_year = history.periods_from(design.start), history.clock.periods_a_year
        applications = self._sizes.sum() * (1 if history.dated else periods / history.periods)
        self._unit = periods / a_year if a_year else applications / _APPLICATIONS

    def play(self, plans: Iterable[Plan], *, fully: bool = False) -> None:
        draws = self.draws if fully else self.draws[: self.first]
        tasks = [
            (plan, draw) for plan in dict.fromkeys(plans) for draw in draws[len(self.played.get(plan, ())) :]
        ]
        # Longest memories first: they take longest, and a hard margin that cannot be fitted fails in them.
        waiting = [task for task in reversed(tasks) if repr(task) not in self._finished]
        done = sum(map(len, self.played.values())) + len(tasks) - len(waiting)
        total = max(self.expected, done + len(waiting))
        unsaved, saved_at = list[dict[str, Any]](), time.monotonic()
        with closing(map_tasks(tally, self.scorer, waiting, *self._workers)) as arriving:
            for count, (task, counted) in enumerate(arriving, 1):
                self._finished[repr(task)] = counted
                unsaved.append({"task": repr(task)} | counted._asdict())
                if self._folder and (
                    count == len(waiting) or time.monotonic() > saved_at + _SECONDS_BETWEEN_SAVES
                ):
                    self._folder.add_part(pl.DataFrame(unsaved))
                    unsaved, saved_at = [], time.monotonic()
                if self._progress:
                    self._progress(done + count, total)
        for task in tasks:
            self.played.setdefault(task[0], []).append(self._finished[repr(task)])

    def profit(self, plan: Plan, less: Plan | None = None) -> Estimate:
        """Our profit under a plan; or how much more it is than under another, on the draws that both have."""
        profits = self.profits(plan)
        if less:
            others = self.profits(less)
            profits = profits[: len(others)] - others[: len(profits)]
        moved = np.array([draw.shift for draw in self.draws[: len(profits)]])
        return estimate(profits, moved, self._sizes, in_order=self.design.history.dated)

    def profits(self, plan: Plan) -> Floats:
        """Draws × blocks."""
        return np.array([counted.profit for counted in self.played[plan]]) / self._unit

    def figures(self, plan: Plan, draws: int | None = None) -> dict[str, float]:
        """The shares of good applicants whom we decline and whom all do, and the records that we hold."""
        tallies = self.played[plan][:draws]
        good = sum(sum(counted.good) for counted in tallies) or 1.0
        return {
            "good_declined": sum(sum(counted.declined) for counted in tallies) / good,
            "good_shut_out": sum(sum(counted.shut_out) for counted in tallies) / good,
            "records": float(np.mean([counted.records for counted in tallies])),
        }

    def runs(self) -> pl.DataFrame:
        """A row for each replay."""
        rows = [
            plan.case._asdict()
            | {name: value for name, value in plan._asdict().items() if name != "case"}
            | {"rivals": plan.rivals[draw.number] if plan.rivals else None}
            | {"seed": draw.seed, "shift": draw.shift, "C": draw.C}
            | {"profit": sum(counted.profit) / self._unit}
            | {"records": counted.records, "unconverged": counted.unconverged}
            for plan, tallies in self.played.items()
            for draw, counted in zip(self.draws, tallies, strict=False)
        ]
        frame = pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.String})
        return frame if self._chooses_C else frame.drop("C")

    def _C(self, seed: int) -> float:
        history = self.design.history
        if not self._chooses_C:
            return 1.0
        return choose_C(history.population if history.dated else history.table(seed))
