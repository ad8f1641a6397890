import itertools
import runpy
import subprocess
import sys
import threading

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import strategic_usage as su


def make_market(seed, n, m=2):
    return su.Market(su.separable(n, seed=seed), [su.Service(su.HardMargin())] * m)


def norm(run):
    return np.linalg.norm(run.models[0].decision_function(np.eye(2)))


OPTIONS = {"vary": {"n": [10, 30], "m": [1, 3]}, "metrics": {"norm": norm}, "seeds": 4, "rounds": 20}


@pytest.fixture(scope="module")
def alone():
    return su.sweep(make_market, **OPTIONS, jobs=1)


def _assert_same(one, other):
    assert one.about == other.about and list(one.tables) == list(other.tables)
    for name, table in one.tables.items():
        assert_frame_equal(table, other.tables[name], check_exact=True)


def test_each_row_is_what_a_plain_loop_gives(alone):
    loop = itertools.product([10, 30], [1, 3], range(4))
    for row, (n, m, seed) in zip(alone.runs.to_dicts(), loop, strict=True):
        run = su.simulate(make_market(seed, n, m), 20, seed)
        expected = run.row() | {"n": n, "m": m, "norm": norm(run)}
        assert {name: row[name] for name in expected} == expected
    assert alone.cells["norm"][3] == pytest.approx(alone.runs["norm"][12:].mean())


def test_two_workers_give_the_same_tables(alone, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    _assert_same(su.sweep(make_market, **OPTIONS, jobs=2), alone)


def test_dask_gives_the_same_tables(alone, cluster):
    _assert_same(su.sweep(make_market, **OPTIONS, dask=cluster), alone)


@pytest.mark.parametrize("damage", [lambda content: content, lambda _: b"", lambda content: content[:-9]])
def test_an_interrupted_sweep_resumes_even_if_a_part_is_damaged(alone, tmp_path, damage):
    def interrupt(done, total):
        if done > 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        su.sweep(make_market, **OPTIONS, jobs=1, out=tmp_path, progress=interrupt)
    part = next(tmp_path.glob("unfinished/*"))
    part.write_bytes(damage(part.read_bytes()))
    _assert_same(su.sweep(make_market, **OPTIONS, jobs=1, out=tmp_path), alone)
    _assert_same(su.load(tmp_path), alone)


SCRIPT = """
import os, sys
import strategic_usage as su

def make_market(seed, n):
    return su.Market(su.separable(n, seed=seed), [su.Service(su.HardMargin())] * 2)

def progress(done, total):
    counts.append(done)
    if sys.argv[-1] == "die" and done > 1:
        os.kill(os.getpid(), 9)

counts, options = [], dict(vary={"n": [10, 30]}, metrics={"rounds": lambda run: run.rounds}, seeds=20, jobs=1)
resumed = su.sweep(make_market, **options, out="out", progress=progress)
unbroken = su.sweep(make_market, **options)
"""


def test_a_killed_script_resumes_in_another_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "script.py").write_text(SCRIPT)
    assert subprocess.run([sys.executable, "script.py", "die"]).returncode == -9
    names = runpy.run_path("script.py", run_name="__main__")
    _assert_same(names["resumed"], names["unbroken"])
    assert names["counts"][0] > 2


def test_a_market_or_a_metric_that_fails_is_a_failed_run():
    metrics = {"odd": lambda run: [None, np.nan, True, "text"][run.state.seed]}
    runs = su.sweep(make_market, vary={"n": [10, -1]}, metrics=metrics, seeds=4, jobs=1).runs
    assert runs["odd"].to_list()[:4] == [None, None, 1.0, None]
    assert runs["error"].is_null().to_list() == [True] * 3 + [False] * 5
    assert "The metric odd must give a number" in runs["error"][3]


def test_data_can_vary_and_an_infinite_value_can_be_stored(tmp_path):
    def on(seed, people, cap):
        return su.Market(people, [su.Service(su.HardMargin())])

    vary = {"people": [su.separable(10), su.separable(20)], "cap": [1.0, np.inf]}
    su.sweep(on, vary=vary, metrics={"most": lambda run: np.inf}, seeds=2, jobs=1, out=tmp_path)
    cells = su.load(tmp_path).cells
    assert cells.select("people", "cap", "most").row(-1) == ("Population #2", np.inf, np.inf)
    assert "Infinity" not in (tmp_path / "results.json").read_text() and su.write_report(tmp_path).exists()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"population": make_market(0, 10)}, "lambda seed: market"),
        ({"population": lambda seed, n: None}, "must return a Market"),
        ({"vary": {"users": [10]}}, r"called with \(seed, users=…\)"),
        ({"vary": {"n": [10], "seed": [1]}}, "already have a column 'seed'"),
        ({"vary": {"n": [10, 20, 10.0]}}, "n have 10 more than once"),
        ({"population": su.noisy(60), "vary": {"rounds": [2]}, "rounds": 3}, "rounds has no effect"),
        ({"vary": ["n"]}, "Mapping"),
        ({"vary": {"n": range(10**12)}}, "at most 100,000 cells"),
        ({"vary": dict.fromkeys("abcd", range(60))}, "at most 100,000 cells, not 12,960,000"),
        ({"metrics": {"profit": norm}}, "already have a column 'profit'"),
        ({"metrics": {"n": norm}}, "already have a column 'n'"),
        ({"metrics": {"norm": 3}}, "a function of a run"),
        ({"settings": su.Settings()}, "takes no settings"),
        ({"seeds": 100_000_000}, "at most 10,000,000 seeds"),
        ({"seeds": 10**30}, "at most 10,000,000 seeds"),
        ({"seeds": [10**20]}, r"below 2\*\*63"),
        ({"rounds": 0}, "number of rounds"),
        ({"rank_by": "proft"}, "did you mean 'profit'"),
    ],
)
def test_a_mistake_is_refused_before_any_work(given, cause, tmp_path):
    with pytest.raises(su.InputError, match=cause):
        su.sweep(**{"population": make_market, "vary": {"n": [10]}, "out": tmp_path / "out"} | given)
    assert not (tmp_path / "out").exists()


def test_what_cannot_be_sent_to_workers_is_explained(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    lock = threading.Lock()
    with pytest.raises(su.InputError, match=r"could not be sent to the workers \(TypeError: cannot pickle"):
        su.sweep(make_market, vary={"n": [10]}, metrics={"locked": lambda run: lock.locked()}, jobs=2)
