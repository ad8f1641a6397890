"""Playing every cell of a design with every seed, and resuming where a folder left off."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

import polars as pl

from strategic_usage.study.columns import in_order, runs_frame
from strategic_usage.study.folder import Folder
from strategic_usage.study.playing import Batch, Plan, play_batch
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
