"""What all tests share. Slow imports are inside functions, as the workers start only once this is loaded."""

import gc
import os
import socket
import sys
from collections import namedtuple
from contextlib import nullcontext
from pathlib import Path

import joblib
import pytest
from filelock import FileLock

from strategic_usage.cli.app import main

Ended = namedtuple("Ended", "status out err")
SHARED = Path(__file__).parents[2] / "shared"


def pytest_xdist_auto_num_workers(config):
    """The whole suite runs on up to four cores, and tests that are named run in this process."""
    if config.args_source != config.ArgsSource.TESTPATHS:
        return 0
    # Idle threads sleep, and leave the core to another worker. Limiting them would hide faults from tests.
    os.environ.update(OMP_WAIT_POLICY="passive", OPENBLAS_THREAD_TIMEOUT="4")
    return min(joblib.cpu_count(), 4)


def pytest_configure(config):
    gc.set_threshold(100_000)  # By default, collecting among so many modules takes a tenth of the time.
    # Tests start many processes, and each would otherwise compile the package's Python anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    if hasattr(config, "workerinput"):
        _compile_in_turn(Path(config.option.basetemp).parent)


def pytest_collection_modifyitems(items):
    """The tests of reading tables need little compiled code, so they run while another worker compiles."""
    items.sort(key=lambda item: item.path.parent.name != "data")


def _compile_in_turn(folder):
    """A worker that needs a function which another is compiling waits, and loads it from Numba's cache."""
    from numba.core.compiler_lock import global_compiler_lock
    from numba.core.dispatcher import Dispatcher

    compile = Dispatcher.compile

    def in_turn(self, signature):
        ours = str(self.py_func.__module__).startswith("strategic_usage")
        lock = (
            FileLock(folder / f"{self.py_func.__name__}.lock", is_singleton=True) if ours else nullcontext()
        )
        with global_compiler_lock, lock:
            return compile(self, signature)

    Dispatcher.compile = in_turn


@pytest.fixture(scope="session", autouse=True)
def _one_job_by_default():
    """The cores are taken, so only a sweep that asks for `jobs` starts workers."""
    from strategic_usage.study import workers

    count = workers.worker_count
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workers, "worker_count", lambda jobs: count(1 if jobs is None else jobs))
        yield


def _finder(folder):
    def find(name):
        path = SHARED / folder / name
        if not path.exists():
            pytest.skip(f"{name} is not part of the repository, and is not in ../shared/{folder}")
        return path

    return find


@pytest.fixture(scope="session")
def shared_data():
    return _finder("data")


@pytest.fixture(scope="session")
def shared_reference():
    return _finder("reference")


@pytest.fixture(scope="session")
def banknote(shared_data):
    return shared_data("data_banknote_authentication.txt")


@pytest.fixture(scope="session", autouse=True)
def _never_download(tmp_path_factory):
    """A download that a test did not mean goes to a port of ours that refuses it."""
    with socket.socket() as refusing, pytest.MonkeyPatch.context() as patch:
        refusing.bind(("127.0.0.1", 0))
        patch.setenv("https_proxy", f"http://127.0.0.1:{refusing.getsockname()[1]}")
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("STRATEGIC_USAGE_BANKNOTE", raising=False)
        yield


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Runs the command line in this process, in an empty folder."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["strategic-usage", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Ended(ended.value.code or 0, *capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield run
    # Another test may write a plug-in of the same name.
    for script in tmp_path.glob("*.py"):
        if getattr(sys.modules.get(script.stem), "__file__", None) == str(script):
            del sys.modules[script.stem]


@pytest.fixture
def without_pictures(monkeypatch):
    """Commands write their page but no picture files, which take a process of their own to draw."""
    monkeypatch.setattr("strategic_usage.cli.demo._write_picture", lambda *_: None)
    monkeypatch.setattr("strategic_usage.paper.reproduction.Reproduction.draw", lambda *_: [])


@pytest.fixture(scope="session")
def loans(tmp_path_factory):
    """An analyst's table, with group names that a page or a spreadsheet could mistake for code."""
    import numpy as np
    import polars as pl
    from helpers import noisy

    people, rng = noisy(0, 600, 2, signal=2.5), np.random.default_rng(1)
    path = tmp_path_factory.mktemp("data") / "loans.csv"
    columns = {
        "income": people.x[:, 0] * 9000 + 41000,
        "years": people.x[:, 1] + 6,
        "region": rng.choice(["=1+1", "</script><b>x", "[red]north"], 600),
        "size": rng.integers(1, 9, 600),
        "status": np.where(people.y > 0, "repaid", "default"),
    }
    pl.DataFrame(columns).write_csv(path)
    return path
