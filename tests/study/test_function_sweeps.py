import contextlib
import itertools
import runpy
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import strategic_usage as su
from strategic_usage.study.grid import describe


def make_market(seed, n, m=2):
    return su.Market(su.separable(n, seed=seed), [su.Service(su.HardMargin())] * m)


def norm(run):
    return np.linalg.norm(run.models[0].decision_function(np.eye(2)))


def mine(state):
    return None if state.round == state.seed else norm(state) + state.round / 7


OPTIONS = {"vary": {"n": [10, 30], "m": [1, 3]}, "metrics": {"norm": norm}, "seeds": 4, "rounds": 20}
OPTIONS["trace"] = {"bad": "bad_in", "held": "records", "mine": mine}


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


def test_traces_are_the_means_of_runs_that_are_played_to_the_end(alone):
    assert alone.runs["played"].max() < 20 and len(alone.tables["rounds"]) == 4 * 20
    for (n, m), rounds in alone.tables["rounds"].group_by("n", "m"):
        runs = [su.simulate(make_market(seed, n, m), 20, seed, stop_early=False) for seed in range(4)]
        assert rounds["bad"].to_list() == pytest.approx(np.mean([r.totals["bad_in"] for r in runs], axis=0))
        assert rounds["held"].to_list() == pytest.approx(np.mean([r.totals["records"] for r in runs], axis=0))
        assert rounds["bad_low"].min() >= 0 and rounds["bad_high"].max() <= 1
        values = np.array([[mine(state) for state in run.states()] for run in runs], float)
        for found, own in zip(rounds["mine", "mine_low", "mine_high"].rows(), values.T):
            own = own[~np.isnan(own)]
            assert found == pytest.approx([own.mean(), *stats.ttest_1samp(own, 0).confidence_interval()])


def test_a_true_or_false_trace_has_wilsons_interval_and_counts_its_runs():
    trace = {"a": lambda s: s.seed == 0, "b": lambda s: s.seed if s.seed > s.round else None}
    results = su.sweep(make_market, vary={"n": [10]}, trace=trace, seeds=4, rounds=4, jobs=1)
    rounds, wilson = results.tables["rounds"], stats.binomtest(1, 4).proportion_ci(method="wilson")
    assert rounds["a", "a_low", "a_high"].row(0) == pytest.approx((0.25, *wilson))
    assert rounds["b_runs"].to_list() == [3, 2, 1, 0] and rounds["b"].to_list() == [2, 2.5, 3, None]


@pytest.mark.parametrize("finished", [True, False])
def test_a_refused_folder_is_told_apart_by_what_differs(tmp_path, finished):
    def interrupt(done, total):
        if not finished:
            raise KeyboardInterrupt

    options = {"vary": {"n": [10]}, "metrics": {"a": norm}, "seeds": 2, "jobs": 1, "out": tmp_path}
    with contextlib.suppress(KeyboardInterrupt):
        su.sweep(make_market, **options, progress=interrupt)
    for change, named in [
        ({"seeds": 3}, "seeds"),
        ({"trace": ["bad_in"], "rounds": 7}, "settings and traces"),
        ({"metrics": {"b": norm}}, "metrics"),
        ({"metrics": {"a": lambda run: 0}}, "code, or a value that it reads"),
    ]:
        with pytest.raises(su.InputError, match=rf"differ in their {named}\.$"):
            su.sweep(make_market, **options | change)


def test_a_trace_changes_no_other_table(alone):
    for name, table in su.sweep(make_market, **OPTIONS | {"trace": None}, jobs=1).tables.items():
        assert_frame_equal(table, alone.tables[name], check_exact=True)


def test_a_trace_goes_on_round_a_cycle_and_lasts_as_long_as_its_own_cell():
    vary, trace = {"rounds": [3, 40], "holdout": [0, 0.5]}, ["bad_usage", "newcomer_bad_in"]
    people, settings = su.marketplace(60), su.Settings(model="hard-rbf", memory="none")
    results = su.sweep(people, settings, vary=vary, trace=trace, seeds=1, jobs=1)
    rounds = results.tables["rounds"]
    assert results.runs["outcome"][2] == "cycle" and results.runs["played"][2] < 40
    assert rounds["cell"].to_list() == [0] * 3 + [1] * 3 + [2] * 40 + [3] * 40
    assert (rounds["newcomer_bad_in"].is_null() == (rounds["holdout"] == 0)).all()
    whole = su.simulate(su.build_market(people, settings), 40, stop_early=False)
    assert rounds.filter(cell=2)["bad_usage"].to_list() == pytest.approx(whole.totals["bad_usage"].to_list())


def test_a_trace_describes_no_period_of_a_few_customers():
    generated = su.noisy(103)
    people = su.Population(generated.x, generated.y, periods=[0] * 50 + [1] * 3 + [2] * 50)
    market = su.Market(people, [su.Service(su.Logistic())], arrivals=su.Replay())
    rounds = su.sweep(lambda seed: market, trace=["bad_users"], seeds=1).tables["rounds"]
    assert rounds["bad_users"].to_list() == [(people.y[:50] < 0).sum(), None, None]


def test_only_the_runs_that_failed_are_played_again_and_their_traces_join_the_rest(alone, tmp_path):
    def flaky(seed, n, m):
        if seed == 2 and not (tmp_path / "mended").exists():
            raise OSError("Not now.")
        return make_market(seed, n, m)

    options, counts = OPTIONS | {"jobs": 1, "out": tmp_path / "out"}, []
    assert su.sweep(flaky, **options).runs["error"].count() == 4
    (tmp_path / "mended").touch()
    mended = su.sweep(flaky, **options, progress=lambda done, total: counts.append(done))
    assert counts[0] == 13 and not (tmp_path / "out" / "unfinished").exists()
    for name, table in alone.tables.items():
        assert_frame_equal(mended.tables[name], table, check_exact=True)


def test_what_workers_stored_resumes_here_though_their_plug_ins_are_copies(tmp_path, monkeypatch):
    @dataclass(frozen=True)
    class Mine(su.Window):
        note: object = None

    people, longer = su.separable(2000), lambda k, more=1: k + more

    def on_people(seed):
        return su.Market(people, [su.Service(su.HardMargin(), Mine(longer(seed), longer))])

    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    first, again = (su.sweep(on_people, seeds=2, rounds=2, jobs=jobs, out=tmp_path) for jobs in (2, 1))
    _assert_same(first, again)


def test_two_workers_give_the_same_tables(alone, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    _assert_same(su.sweep(make_market, **OPTIONS, jobs=2), alone)


def test_a_planner_works_in_a_sweep():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "planning_users.py"))
    vary = {"memory": [su.Everything()], "plans": [False, True]}
    results = su.sweep(example["make_market"], vary=vary, seeds=2, rounds=4, jobs=2)
    assert results.runs["bad_usage"].to_list() == [0, 0, 0.5, 0.5]  # The plan lasts rounds 0 to 2.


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
        ({"trace": [norm]}, "a list of figures' names"),
        ({"trace": {"round": norm}}, "already have a column 'round'"),
        ({"trace": {"seed": "bad_in"}}, "already have a column 'seed'"),
        ({"trace": {"a": norm, "a_runs": norm}}, "already have a column 'a_runs'"),
        ({"trace": {"x": 3}}, "figure to trace"),
        ({"trace": ["newcomer_bad_in"]}, "will have the figure newcomer_bad_in"),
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


@dataclass
class Customer:
    name: str
    amount: float


@pytest.mark.parametrize(
    ("value", "label"),
    [
        (["SECRET0,1000.0,default"], "list of 1"),
        ([f"SECRET{k}" for k in range(4)], "list of 4"),
        ([("SECRET", 1000.0, "default")], "list of 1"),
        ([[31.5, 1000], [44.0, 2500]], "list of 2"),
        ({"SECRET": {"amount": 1000}}, "dict of 1"),
        ([Customer(f"SECRET{k}", 1000.0) for k in range(4)], "list of 4"),
        ([[0, 1], [2, 3]], "[[0, 1], [2, 3]]"),
        ({"max_depth": 3, "rate": 0.5}, "{'max_depth': 3, 'rate': 0.5}"),
    ],
)
def test_even_a_few_rows_are_not_described(value, label):
    assert describe(value) == label


def test_a_figure_that_only_a_service_has_is_not_offered():
    for given in {"rank_by": "?"}, {"trace": "?"}:
        with pytest.raises(su.InputError) as refusal:
            su.sweep(make_market, vary={"n": [10]}, **given)
        assert "market_share" not in str(refusal.value)
