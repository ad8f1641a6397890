"""Playing every cell of a design with every seed, and resuming where a folder left off."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import polars as pl

from strategic_usage.core.errors import check_count
from strategic_usage.engine.market import Market
from strategic_usage.study import workers
from strategic_usage.study.results import in_order, runs_frame
from strategic_usage.study.store import Folder
from strategic_usage.study.workers import Batch

Progress = Callable[[int, int], None]

_KEYS = ["cell", "seed"]
_NESTED = ("services", "groups")
_BATCH_SECONDS = 0.3


@dataclass(frozen=True)
class Cell:
    labels: dict[str, Any]
    market: Market
    rounds: int


def play_cells(
    cells: Sequence[Cell],
    seeds: Sequence[int],
    folder: Folder | None,
    jobs: int | None,
    dask: Any,
    progress: Progress | None,
) -> dict[str, pl.DataFrame]:
    """The tables `runs`, `services` and `groups`, in the order of the cells and then of the seeds."""
    if jobs is not None:
        check_count("The number of jobs", jobs, 1)
    tables = _Tables(folder)
    done = tables.finished_runs()
    # Seed by seed, so that progress is even however the cells differ in cost.
    waiting = [(c, seed) for seed in seeds for c in range(len(cells)) if (c, seed) not in done]
    count, total = len(done), len(cells) * len(seeds)
    hands = min(workers.worker_count(jobs), max(len(waiting), 1))
    for cell in cells:
        cell.market.check_fits(cell.rounds, copies=1 if dask else hands)

    queue, plans = _Queue(waiting, hands), {c: (cell.market, cell.rounds) for c, cell in enumerate(cells)}
    with closing(workers.play_batches(plans, iter(queue), hands, dask)) as arriving:
        for rows, seconds in arriving:
            queue.timed(len(rows), seconds)
            tables.add(runs_frame(rows))
            count += len(rows)
            if progress:
                progress(count, total)
    return tables.labelled(labels(cells), seeds)


def labels(cells: Sequence[Cell]) -> pl.DataFrame:
    """A row for each cell. A setting whose values are not all of one plain kind becomes text."""
    columns: dict[str, list[Any]] = {"cell": list(range(len(cells)))}
    for key in cells[0].labels:
        values = [cell.labels[key] for cell in cells]
        kinds = {type(value) for value in values if value is not None}
        plain = kinds <= {int, float} or kinds == {bool}
        columns[key] = values if plain else [value if value is None else str(value) for value in values]
    return pl.DataFrame(columns, strict=False)


class _Queue:
    """Hands out batches that take a moment each: long enough to pay for sending, short enough to lose."""

    def __init__(self, waiting: Batch, hands: int) -> None:
        self._waiting, self._hands, self._size = waiting, hands, 1

    def timed(self, runs: int, seconds: float) -> None:
        self._size = max(1, min(int(_BATCH_SECONDS * runs / max(seconds, 1e-9)), 8 * runs, 200))

    def __iter__(self) -> Iterator[Batch]:
        start = 0
        while left := len(self._waiting) - start:
            size = min(self._size, 1 + left // (2 * self._hands))  # Smaller at the end, to finish together.
            yield self._waiting[start : start + size]
            start += size


class _Tables:
    """Collects finished runs. One that failed is not stored for resuming, so it is tried again."""

    def __init__(self, folder: Folder | None) -> None:
        self._folder, self._parts = folder, {name: list[pl.DataFrame]() for name in ("runs", *_NESTED)}
        if folder and (stored := folder.finished()):
            for name in self._parts.keys() & stored.tables.keys():
                table = stored.tables[name]
                self._parts[name].append(table.select("cell", *table.columns[table.columns.index("seed") :]))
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
