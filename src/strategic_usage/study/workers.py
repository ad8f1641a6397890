"""Calling a function on many tasks: in this process, on all cores, or on a Dask cluster."""

import os
import sys
import sysconfig
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from io import BytesIO
from itertools import islice
from pathlib import Path
from pickle import PicklingError
from types import FunctionType, ModuleType
from typing import Any, TypeVar

import cloudpickle
import joblib
import psutil
from threadpoolctl import threadpool_limits

from strategic_usage.core.errors import InputError, check_count
from strategic_usage.solvers.threads import one_thread

_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}


def is_installed(module: str | None) -> bool:
    """Whether a module is part of Python, of this library or of an installed package."""
    if module is None or module == "__main__" or module not in sys.modules:
        return False
    if file := getattr(sys.modules[module], "__file__", None):
        return module.partition(".")[0] == "strategic_usage" or _is_installed_file(file)
    return module.partition(".")[0] in sys.stdlib_module_names


@contextmanager
def sent_by_value(things: object) -> Iterator[None]:
    """Meanwhile, whatever `things` use that is not installed is pickled with its code."""
    with ExitStack() as stack:
        # Code that travels by value can lead to further local modules.
        while names := _local_modules(things) - cloudpickle.list_registry_pickle_by_value():
            for name in names:
                cloudpickle.register_pickle_by_value(sys.modules[name])
                stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield


@cache
def _is_installed_file(file: str) -> bool:
    in_python = file.startswith(sysconfig.get_path("stdlib") + os.sep)
    if in_python or not file.endswith(".py") or not _PACKAGE_FOLDERS.isdisjoint(Path(file).parts):
        return True
    # An installer lists its files, wherever it put them, as with `pip install --target`.
    return any(
        f"\n{Path(file).relative_to(folder).as_posix()}," in "\n" + record.read_text("utf-8")
        for folder in Path(file).parents
        for record in folder.glob("*.dist-info/RECORD")
    )


def _local_modules(things: object) -> set[str]:
    found = set()

    class Finder(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, type | FunctionType | ModuleType):
                found.add(value.__name__ if isinstance(value, ModuleType) else value.__module__)
            return super().reducer_override(value)

    with suppress(Exception):  # Whoever sends them reports what cannot be pickled.
        Finder(BytesIO(), buffer_callback=lambda array: None).dump(things)
    with_files = {name for name in found - {"__main__"} if hasattr(sys.modules.get(name), "__file__")}
    return {name for name in with_files if not is_installed(name)}


Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")

_RESUME = "if results were being stored, the same command resumes"
_CORES = "LOKY_MAX_CPU_COUNT"  # LightGBM, for one, sets its own threads from joblib's count of cores.
_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_TO_CONNECT = 10


def worker_count(jobs: int | None) -> int:
    if jobs is not None:
        check_count("The number of jobs", jobs, 1)
    return min(jobs or joblib.cpu_count(), joblib.cpu_count())


def map_tasks(
    function: Callable[[Shared, Task], Result],
    shared: Shared,
    tasks: Iterable[Task],
    jobs: int | None = None,
    dask: Any = None,
    needed: Callable[[Task], Shared] | None = None,
) -> Generator[tuple[Task, Result], None, None]:
    """Each task with `function(shared, task)`, in the order in which they finish.

    Every call has one thread, so workers never fight for cores and their number cannot change a sum.

    Args:
        function: What to call. If it raises, so does this.
        shared: What all tasks need. Its arrays reach each worker once, and its plug-ins with their code.
        tasks: Small values, which are drawn only as workers become free.
        jobs: How many of this machine's cores to use; all by default.
        dask: A Dask client or a scheduler's address, to use in place of this machine.
        needed: The part of `shared` that a task needs, if it has too many objects to send each time.
    """
    workers = worker_count(jobs)
    if isinstance(tasks, Sized):
        workers = min(workers, len(tasks))
    if workers <= 1 and not dask:
        yield from (_call(function, shared, task) for task in tasks)
        return
    with sent_by_value((function, shared)):
        if dask:
            yield from _on_cluster(function, shared, iter(tasks), dask)
        else:
            calls = ((function, needed(task) if needed else shared, task) for task in tasks)
            yield from _on_this_machine(calls, workers)


def _call(function: Callable[[Shared, Task], Result], shared: Shared, task: Task) -> tuple[Task, Result]:
    with (
        one_thread(),
        threadpool_limits(1),
        joblib.parallel_config(backend="sequential"),
        _one_core_counted(),
    ):
        return task, function(shared, task)


@contextmanager
def _one_core_counted() -> Iterator[None]:
    before = os.environ.get(_CORES)
    os.environ[_CORES] = "1"
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(_CORES, None)
        else:
            os.environ[_CORES] = before


def _on_this_machine(calls: Iterator[tuple[Any, ...]], workers: int) -> Iterator[Any]:
    """Arrays go to the workers once, as shared memory."""
    with joblib.parallel_config(
        "loky", inner_max_num_threads=1, initializer=_end_with, initargs=(os.getpid(),)
    ):
        parallel = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1, max_nbytes="4K")
    arriving = parallel(joblib.delayed(_call)(*call) for call in calls)
    try:
        for finished in arriving:  # noqa: UP028 (`yield from` would close it outside the filter below)
            yield finished
    except BrokenExecutor as error:
        cause = "A worker process died, perhaps out of memory or in a plug-in"
        raise ChildProcessError(f"{cause}; {_RESUME}, and one job shows a plug-in's fault.") from error
    except PicklingError as error:  # A full disk shows as this too, since shared memory is a file.
        raise _unsendable(str(error.__cause__ or error).strip('"\n').rpartition("\n")[2]) from error
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib would warn of the tasks that it cancels.
            arriving.close()


def _unsendable(reason: str) -> InputError:
    return InputError(f"The work could not be sent to the workers ({reason}); with one job, none is sent.")


def _end_with(parent: int) -> None:
    """A worker whose sweep was killed would otherwise idle for minutes."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_SECONDS_BETWEEN_LOOKS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _on_cluster(function: Any, shared: Any, tasks: Iterator[Any], cluster: Any) -> Iterator[Any]:
    try:
        import distributed
    except ImportError:
        raise InputError("Dask is not installed: install this package with its extra, [dask].") from None
    try:
        pickled = cloudpickle.dumps((function, shared))
    except (PicklingError, TypeError) as error:
        raise _unsendable(str(error)) from error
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
            sent = client.submit(cloudpickle.loads, pickled, pure=False)
        running: Any = distributed.as_completed(loop=client.loop, with_results=True, raise_errors=False)
        while True:
            room = 2 * max(1, sum(client.nthreads().values())) - running.count()
            # Pickled, or Dask would take a tuple that begins with a function for a task of its own.
            next_tasks = map(cloudpickle.dumps, islice(tasks, max(room, 0)))
            running.update([client.submit(_call_sent, sent, task, pure=False) for task in next_tasks])
            if running.is_empty():
                return
            future, finished = next(running)
            if future.status not in ("error", "cancelled") and not isinstance(finished, BaseException):
                yield finished
                continue
            cause = finished[1] if isinstance(finished, tuple) else finished
            if isinstance(cause, InputError):
                raise cause
            raise ConnectionError(f"The Dask cluster failed ({cause!r}); {_RESUME}.")


def _call_sent(sent: tuple[Any, Any], task: bytes) -> tuple[Any, Any]:
    return _call(*sent, cloudpickle.loads(task))
