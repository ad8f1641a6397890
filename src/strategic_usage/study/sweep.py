"""A grid of markets, each played with the same seeds."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

import polars as pl

from strategic_usage.core.errors import InputError, check_choice, check_count, check_type
from strategic_usage.core.figures import FIGURES
from strategic_usage.core.limits import check_memory
from strategic_usage.core.population import Population
from strategic_usage.engine.market import Market
from strategic_usage.run.run import Run
from strategic_usage.settings.market import Settings
from strategic_usage.study import designs
from strategic_usage.study.aggregate import (
    FIGURE_COLUMNS,
    aggregate,
    check_names,
    deciding_cohort,
    in_order,
    runs_frame,
)
from strategic_usage.study.answer import answer
from strategic_usage.study.grid import Grid, seed_list
from strategic_usage.study.playing import Batch, Plan, play_batch
from strategic_usage.study.results import Results
from strategic_usage.study.store import Folder, Location, claim
from strategic_usage.study.workers import map_tasks, worker_count

Progress = Callable[[int, int], None]

_KEYS = ["cell", "seed"]
_NESTED = ("services", "groups")
_BATCH_SECONDS = 0.3
_LARGEST_BATCH = 200
_FASTEST_GROWTH = 8  # From one batch's size to the next.


def play_cells(
    plans: Sequence[Plan],
    labels: pl.DataFrame,
    seeds: Sequence[int],
    folder: Folder | None,
    jobs: int | None,
    dask: Any,
    progress: Progress | None,
) -> dict[str, pl.DataFrame]:
    """The tables `runs`, `services` and `groups`, in the order of the cells and then of the seeds."""
    tables = _Tables(folder, varied=labels.drop("cell").columns)
    done = tables.finished_runs()
    # Seed by seed, so that progress is even however the cells differ in cost.
    waiting = [(c, seed) for seed in seeds for c in range(len(plans)) if (c, seed) not in done]
    count, total = len(done), len(plans) * len(seeds)
    workers = min(worker_count(jobs), max(len(waiting), 1))
    queue = _Queue(waiting, workers)

    def needed(batch: Batch) -> Mapping[int, Plan]:
        return {cell: plans[cell] for cell, _ in batch}

    with closing(map_tasks(play_batch, dict(enumerate(plans)), queue, workers, dask, needed)) as arriving:
        for _, (rows, seconds) in arriving:
            queue.timed(len(rows), seconds)
            tables.add(runs_frame(rows))
            count += len(rows)
            if progress:
                progress(count, total)
    return tables.labelled(labels, seeds)


def label_table(labels: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    """A row for each cell."""
    columns = {key: [own[key] for own in labels] for key in labels[0]}
    return pl.DataFrame({"cell": list(range(len(labels)))} | columns, strict=False)


class _Queue:
    """Hands out batches that take a moment each: long enough to pay for sending, short enough to lose."""

    def __init__(self, waiting: Batch, workers: int) -> None:
        self._waiting, self._workers, self._size = waiting, workers, 1

    def timed(self, runs: int, seconds: float) -> None:
        fitting = int(_BATCH_SECONDS * runs / seconds) if seconds else _LARGEST_BATCH
        self._size = max(1, min(fitting, _FASTEST_GROWTH * runs, _LARGEST_BATCH))

    def __iter__(self) -> Iterator[Batch]:
        start = 0
        while left := len(self._waiting) - start:
            size = min(self._size, 1 + left // (2 * self._workers))  # Smaller at the end, to finish together.
            yield self._waiting[start : start + size]
            start += size


class _Tables:
    """Collects finished runs. One that failed is not stored for resuming, so it is tried again."""

    def __init__(self, folder: Folder | None, varied: list[str]) -> None:
        self._folder, self._parts = folder, {name: list[pl.DataFrame]() for name in ("runs", *_NESTED)}
        if folder and (stored := folder.finished()):
            for name in self._parts.keys() & stored.tables.keys():
                self._parts[name].append(stored.tables[name].drop(varied))
            self._parts["runs"] = [runs.filter(pl.col("error").is_null()) for runs in self._parts["runs"]]
        for part in folder.parts() if folder else ():
            self._unnest(part)

    def finished_runs(self) -> set[tuple[int, int]]:
        return {key for runs in self._parts["runs"] for key in runs.select(_KEYS).rows()}

    def add(self, part: pl.DataFrame) -> None:
        if self._folder and len(sound := part.filter(pl.col("error").is_null())):
            self._folder.add_part(sound)
        self._unnest(part)

    def labelled(self, labels: pl.DataFrame, seeds: Sequence[int]) -> dict[str, pl.DataFrame]:
        order = labels.join(pl.DataFrame({"seed": seeds}), how="cross", maintain_order="left_right")
        tables = {}
        for (name, parts), key in zip(self._parts.items(), ("seed", "service", "group"), strict=True):
            if parts:
                table = in_order(pl.concat(parts, how="diagonal_relaxed"))
                table = table.filter(pl.struct(*{*_KEYS, key}).is_first_distinct())
                tables[name] = order.join(table, on=_KEYS, maintain_order="left_right")
        return tables

    def _unnest(self, part: pl.DataFrame) -> None:
        self._parts["runs"].append(part.drop(_NESTED, strict=False))
        for name in _NESTED:
            if name in part.columns and len(nested := part.filter(pl.col(name).list.len() > 0)):
                rows = nested.select(*_KEYS, name).explode(name).unnest(name)
                self._parts[name].append(rows.cast({pl.Null: pl.Float64}))


# Of a run or one of its services: about 32 numbers, which putting the tables in order copies twice.
_BYTES_A_ROW = 32 * 8 * 3


def sweep(
    population: Population | Callable[..., Market],
    settings: Settings | None = None,
    *,
    vary: Mapping[str, Iterable[Any]] | None = None,
    metrics: Mapping[str, Callable[[Run], Any]] | None = None,
    seeds: int | Iterable[int] = 30,
    rounds: int | None = None,
    rank_by: str | None = None,
    jobs: int | None = None,
    dask: Any = None,
    out: Location | None = None,
    progress: Progress | None = None,
) -> Results:
    """Play every combination of the varied values, a cell, with every seed.

    A run that raises is recorded with its `error`, and the others go on.

    Args:
        population: The users; or a function `make_market(seed, **values)` that returns a `Market`.
        settings: With users, what every cell has in common.
        vary: Values for the function's arguments; or for any fields of `Settings`, or for one service's,
            as "override.0.memory".
        metrics: Figures of your own, by name. Each is a function from a `Run` to a number or None.
        seeds: The seeds, or how many to take from 0 up. All cells share them, so differences are paired.
        rounds: The most rounds of a run; by default those of the settings, or else as in `simulate`.
        rank_by: The figure or metric by which the answer names the best cell; by default profit per user.
        jobs: How many of this machine's cores to use; all by default.
        dask: A Dask `Client` or a scheduler's address, to use in place of this machine.
        out: A folder in which runs are stored as they finish. The same call resumes.
        progress: Called with the number of runs finished and their total.

    >>> import strategic_usage as su
    >>> def make_market(seed, n):
    ...     return su.Market(su.marketplace(n, seed=seed), [su.Service(su.HardMargin(su.RBF(1)))] * 2)
    >>> results = su.sweep(make_market, vary={"n": [20, 40]}, seeds=3, jobs=1)
    >>> results.cells["share_zero_loss"].to_list()
    [1.0, 1.0]
    """
    seeds, metrics = seed_list(seeds), _checked(metrics)
    grid = Grid({} if vary is None else vary, len(seeds))
    check_names(grid.values, metrics)
    check_ranking(rank_by, metrics)
    labels = label_table([own for own, _ in grid.cells()])
    runs = len(labels) * len(seeds)
    at_once = min(worker_count(jobs), 1 if dask else runs)
    if rounds is not None:
        check_count("The number of rounds", rounds, 1)
    if isinstance(population, Population):
        if rounds is not None and "rounds" in grid.values:
            raise InputError("The argument rounds has no effect, since rounds is varied too.")
        design = designs.of_settings(
            population, _with_rounds(settings, rounds), grid, seeds, metrics, at_once
        )
    elif not callable(population):
        raise InputError(
            f"A sweep takes a Population, or a function that makes a Market, not a "
            f"{type(population).__name__}. To play one market with many seeds, pass `lambda seed: market`."
        )
    elif settings is not None:
        raise InputError(
            "A sweep of a function takes no settings, since the function makes the whole market."
        )
    else:
        design = designs.of_function(population, rounds, grid, seeds, metrics, at_once)
    check_memory(f"Holding the tables of {runs:,} runs", runs * (1 + design.most_services) * _BYTES_A_ROW)

    with claim(out, "sweep", design.about["identity"]) as folder:
        tables = play_cells(design.plans, labels, seeds, folder, jobs, dask, progress)
        tables |= aggregate(tables["runs"], labels)
        cohort = deciding_cohort(tables["cells"])
        about = design.about | {
            "varied": list(grid.values),
            "metrics": list(metrics),
            "cohort": cohort,
            "ranked_by": rank_by or f"{cohort}profit_per_user",
        }
        results = Results("sweep", about | {"answer": answer(about, tables)}, tables)
        if folder:
            folder.finish(results)
    return results


def check_ranking(rank_by: Any, metrics: Collection[str]) -> None:
    if rank_by is not None and not (isinstance(rank_by, str) and rank_by in FIGURE_COLUMNS):
        check_choice("figure to rank by", rank_by, [*FIGURES, *metrics])


def _checked(metrics: Mapping[str, Callable[[Run], Any]] | None) -> dict[str, Callable[[Run], Any]]:
    check_type("The metrics", {} if metrics is None else metrics, Mapping)
    for name, metric in (metrics or {}).items():
        if not (isinstance(name, str) and name and callable(metric)):
            raise InputError(f"A metric is a name with a function of a run, not {name!r} with {metric!r}.")
    return dict(metrics or {})


def _with_rounds(settings: Settings | None, rounds: int | None) -> Settings:
    settings = Settings() if settings is None else settings
    check_type("The settings", settings, Settings)
    return settings if rounds is None else settings.changed({"rounds": rounds})
