"""Playing cells with many seeds, in this process, on all cores or on a Dask cluster, and resuming."""

import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import lru_cache
from io import BytesIO
from itertools import islice
from pickle import PicklingError
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle
import joblib
import polars as pl
import psutil
from threadpoolctl import ThreadpoolController

from strategic_usage.core.errors import InputError, check_count
from strategic_usage.run.simulate import UnconvergedWarning
from strategic_usage.solvers.threads import one_blas_thread, one_thread
from strategic_usage.study.provenance import is_installed
from strategic_usage.study.store import Folder

Progress = Callable[[int, int], None]

Cells = Mapping[Any, Callable[[int], dict[str, Any]]]
"""By each cell's number or name, a function that plays it with a seed and gives a row of results."""

Batch = list[tuple[Any, int]]
"""Pairs of a cell and a seed."""

_BATCH_SECONDS = 0.3
_LARGEST_BATCH = 200
_FASTEST_GROWTH = 8  # From one batch's size to the next.
_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_TO_CONNECT = 10
_RESUME = "if results were being stored, the same command resumes"
_CORES = "LOKY_MAX_CPU_COUNT"  # LightGBM, for one, sets its own threads from joblib's count of cores.


def worker_count(jobs: int | None) -> int:
    """How many of this machine's cores to use: `jobs`, or all."""
    if jobs is not None:
        check_count("The number of jobs", jobs, 1)
    return min(jobs or joblib.cpu_count(), joblib.cpu_count())


def play_cells(
    cells: Cells,
    seeds: Sequence[int],
    *,
    jobs: int | None = None,
    dask: Any = None,
    folder: Folder | None = None,
    progress: Progress | None = None,
) -> Iterator[pl.DataFrame]:
    """Give a row for each cell and seed, a few at a time and in any order, with `cell` and `seed` added.

    Rows that the folder holds are not played again. New ones are stored there, unless they have an `error`.
    If a cell raises, so does this. The other arguments are as in `sweep`.
    """
    # Seed by seed, so that progress is even however the cells differ in cost.
    waiting = {(cell, seed): True for seed in seeds for cell in cells}
    total = len(waiting)
    for part in folder.parts() if folder else ():
        if len(wanted := part.filter([waiting.pop(key, False) for key in part["cell", "seed"].rows()])):
            yield wanted
    if not waiting:
        return
    done, workers = total - len(waiting), min(worker_count(jobs), len(waiting))
    batches = _Batches(list(waiting), workers)
    del waiting
    with closing(_play_batches(cells, iter(batches), workers, dask)) as arriving:
        for rows, seconds in arriving:
            batches.timed(len(rows), seconds)
            part = pl.DataFrame(rows, infer_schema_length=None)
            if folder and len(sound := part.filter([not row.get("error") for row in rows])):
                folder.add_part(sound)
            done += len(rows)
            if progress:
                progress(done, total)
            yield part


class _Batches:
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


class _Played(NamedTuple):
    rows: list[dict[str, Any]]
    seconds: float


def _play_batches(
    cells: Cells, batches: Iterator[Batch], workers: int, dask: Any
) -> Generator[_Played, None, None]:
    if workers == 1 and not dask:
        yield from (_play_batch(cells, batch) for batch in batches)
        return
    with _sent_by_value(cells):
        yield from _on_cluster(cells, batches, dask) if dask else _on_this_machine(cells, batches, workers)


def _play_batch(cells: Cells, batch: Batch) -> _Played:
    """Play with one thread, so that workers never fight for cores and their number cannot change a sum."""
    with (
        _AS_A_WORKER,
        one_thread(),
        one_blas_thread(),
        _thread_pools(len(sys.modules)).limit(limits=1, user_api="openmp"),
        joblib.parallel_config(backend="sequential"),
    ):
        started = time.perf_counter()
        rows = [{"cell": cell, "seed": seed} | cells[cell](seed) for cell, seed in batch]
        return _Played(rows, time.perf_counter() - started)


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """The loaded libraries' pools. Finding them is slow, so it is repeated only after an import."""
    return ThreadpoolController()


class _WorkerSettings:
    """Sets what the whole process shares, from when the first thread enters until the last has left."""

    def __init__(self) -> None:
        self._lock, self._threads, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._threads += 1
            if self._threads == 1:
                if _CORES in os.environ:
                    self._undo.callback(os.environ.update, {_CORES: os.environ[_CORES]})
                else:
                    self._undo.callback(os.environ.pop, _CORES, None)
                os.environ[_CORES] = "1"
                # Rows count the fits that did not converge.
                quiet = warnings.catch_warnings(action="ignore", category=UnconvergedWarning)
                self._undo.enter_context(quiet)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._threads -= 1
            if not self._threads:
                self._undo.close()


_AS_A_WORKER = _WorkerSettings()


@contextmanager
def _sent_by_value(cells: Cells) -> Iterator[None]:
    """Have pickles hold the code of whatever the cells use that is not installed, which workers may lack."""
    with ExitStack() as stack:
        # Code that travels by value can lead to further local modules.
        while names := _local_modules(cells) - cloudpickle.list_registry_pickle_by_value():
            for name in names:
                cloudpickle.register_pickle_by_value(sys.modules[name])
                stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield


def _local_modules(cells: Cells) -> set[str]:
    """Find the modules that a pickle of the cells names and that are not installed, by making one."""
    found = set()

    class Finder(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, type | FunctionType | ModuleType):
                found.add(value.__name__ if isinstance(value, ModuleType) else value.__module__)
            return super().reducer_override(value)

    try:
        Finder(BytesIO(), buffer_callback=lambda array: None).dump(cells)
    except Exception as error:  # Any object's own methods run here.
        raise InputError(
            f"The work could not be sent to the workers ({type(error).__name__}: {error}); "
            "with one job, none is sent."
        ) from error
    with_files = {name for name in found - {"__main__"} if hasattr(sys.modules.get(name), "__file__")}
    return {name for name in with_files if not is_installed(name)}


def _on_this_machine(cells: Cells, batches: Iterator[Batch], workers: int) -> Iterator[_Played]:
    """Play in other processes. Each batch takes its own cells along, and their arrays are shared memory."""
    with joblib.parallel_config(
        "loky", inner_max_num_threads=1, initializer=_end_with, initargs=(os.getpid(),)
    ):
        parallel = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1, max_nbytes="4K")
    play = joblib.delayed(_play_batch)
    arriving = parallel(play({cell: cells[cell] for cell, _ in batch}, batch) for batch in batches)
    try:
        for played in arriving:  # noqa: UP028 (`yield from` would close it outside the filter below)
            yield played
    except BrokenExecutor as error:
        cause = "A worker process died, perhaps out of memory or in a plug-in"
        raise ChildProcessError(f"{cause}; {_RESUME}, and one job shows a plug-in's fault.") from error
    except PicklingError as error:  # The cells have been pickled once, but shared memory is a file.
        cause = "The data could not be shared with the workers, perhaps as the disk is full"
        raise OSError(f"{cause}; with one job, none is shared.") from error
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib would warn of the tasks that it cancels.
            arriving.close()


def _end_with(parent: int) -> None:
    """End this worker when its parent ends. It would otherwise idle for minutes after a kill."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_SECONDS_BETWEEN_LOOKS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _on_cluster(cells: Cells, batches: Iterator[Batch], cluster: Any) -> Iterator[_Played]:
    """Play on a Dask cluster, with two batches under way for each thread that it has at the moment."""
    try:
        import distributed
    except ImportError:
        raise InputError("Dask is not installed: install this package with its extra, [dask].") from None
    with ExitStack() as stack:
        client: Any = cluster
        if isinstance(cluster, str):
            try:
                client = distributed.Client(cluster, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
            except (OSError, ValueError) as error:
                raise InputError(f"No Dask scheduler answers at {cluster} ({error}).") from None
            stack.enter_context(client)
        if not client.nthreads():
            warnings.warn("The Dask scheduler has no workers yet, so the sweep waits for one.", stacklevel=2)
        with warnings.catch_warnings():
            # As a task, and not scattered, the data can be made again if its workers are killed.
            warnings.filterwarnings("ignore", "Sending large graph")
            sent = client.submit(cloudpickle.loads, cloudpickle.dumps(cells), pure=False)
        running: Any = distributed.as_completed(loop=client.loop, with_results=True, raise_errors=False)
        while True:
            room = 2 * max(1, sum(client.nthreads().values())) - running.count()
            for batch in islice(batches, max(room, 0)):
                running.add(client.submit(_play_batch, sent, batch, pure=False))
            if running.is_empty():
                return
            _, played = next(running)
            if isinstance(played, _Played):
                yield played
                continue
            cause = played[1] if isinstance(played, tuple) else played
            if isinstance(cause, InputError):
                raise cause
            raise ConnectionError(f"The Dask cluster failed ({cause!r}); {_RESUME}.")
