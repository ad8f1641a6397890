"""Playing batches of runs: in this process, on this machine's cores, or on a Dask cluster."""

import os
import threading
import time
import warnings
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack
from itertools import islice
from typing import Any, NamedTuple

import cloudpickle
import joblib
from threadpoolctl import threadpool_limits

from strategic_usage.core.errors import InputError
from strategic_usage.engine.market import Market
from strategic_usage.run.simulate import UnconvergedWarning, simulate
from strategic_usage.study.local_code import local_code

Plans = Mapping[int, tuple[Market, int]]
"""Each cell's market and number of rounds."""

Batch = list[tuple[int, int]]
"""Pairs of a cell and a seed."""

_RESUME = "if results were being stored, the same command resumes"


class Finished(NamedTuple):
    rows: list[dict[str, Any]]  # One for each run, with its `services` and `groups` as lists of rows.
    seconds: float


def play_batch(plans: Plans, batch: Batch) -> Finished:
    """Always on one thread: workers never fight for cores, and their number cannot change a sum."""
    started, rows = time.perf_counter(), []
    with threadpool_limits(1), joblib.parallel_config(backend="sequential"), warnings.catch_warnings():
        warnings.simplefilter("ignore", UnconvergedWarning)  # Each row has the count.
        for cell, seed in batch:
            try:
                run = simulate(*plans[cell], seed)
                row = run.row() | {"error": None}
                row["services"] = [{"service": j} | own for j, own in enumerate(run.summary.services)]
                row["groups"] = [{"group": name} | own for name, own in run.summary.groups.items()]
            except (Exception, SystemExit) as error:
                row = {"seed": seed, "outcome": "error", "error": f"{type(error).__name__}: {error}"}
            rows.append({"cell": cell} | row)
    return Finished(rows, time.perf_counter() - started)


def worker_count(jobs: int | None) -> int:
    return min(jobs or joblib.cpu_count(), joblib.cpu_count())


def play_batches(
    plans: Plans, batches: Iterator[Batch], workers: int, dask: Any
) -> Generator[Finished, None, None]:
    """In the order in which they finish."""
    if workers == 1 and not dask:
        yield from (play_batch(plans, batch) for batch in batches)
        return
    with local_code(market for market, _ in plans.values()):
        yield from _on_cluster(plans, batches, dask) if dask else _on_this_machine(plans, batches, workers)


def _on_this_machine(plans: Plans, batches: Iterator[Batch], workers: int) -> Iterator[Finished]:
    """Arrays go to the workers once, as shared memory."""
    tasks = (joblib.delayed(play_batch)({cell: plans[cell] for cell, _ in batch}, batch) for batch in batches)
    with joblib.parallel_config(
        "loky", inner_max_num_threads=1, initializer=_end_with, initargs=(os.getpid(),)
    ):
        parallel = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1, max_nbytes="4K")
    try:
        yield from parallel(tasks)
    except BrokenExecutor as error:
        cause = "A worker process died, perhaps out of memory or in a plug-in"
        raise ChildProcessError(f"{cause}; {_RESUME}, and one job shows a plug-in's fault.") from error


def _end_with(parent: int) -> None:
    """A worker whose sweep was killed would otherwise idle for minutes."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _on_cluster(plans: Plans, batches: Iterator[Batch], cluster: Any) -> Iterator[Finished]:
    """`cluster` is a Dask client, or a scheduler's address."""
    try:
        import distributed
    except ImportError:
        raise InputError("Dask is not installed: install this package with its extra, [dask].") from None
    with ExitStack() as stack:
        client: Any = cluster
        if isinstance(cluster, str):
            try:
                client = stack.enter_context(distributed.Client(cluster, timeout=10, set_as_default=False))
            except (OSError, ValueError) as error:
                raise InputError(f"No Dask scheduler answers at {cluster} ({error}).") from None
        if not client.nthreads():
            warnings.warn("The Dask scheduler has no workers yet, so the sweep waits for one.", stacklevel=2)
        with warnings.catch_warnings():
            # As a task, and not scattered, the data can be made again if its workers are killed.
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = client.submit(cloudpickle.loads, cloudpickle.dumps(plans), pure=False)
        running: Any = distributed.as_completed(loop=client.loop, with_results=True, raise_errors=False)
        while True:
            room = 2 * max(1, sum(client.nthreads().values())) - running.count()
            running.update(
                [client.submit(play_batch, shared, b, pure=False) for b in islice(batches, max(room, 0))]
            )
            if running.is_empty():
                return
            if not isinstance(finished := next(running)[1], Finished):
                cause = finished[1] if isinstance(finished, tuple) else finished
                raise ConnectionError(f"The Dask cluster failed ({cause!r}); {_RESUME}.")
            yield finished
