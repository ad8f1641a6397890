import os
import subprocess
import sys
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
import polars as pl
import psutil
import pytest
from helpers import noisy
from polars.testing import assert_frame_equal
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_info

import strategic_usage as su

PEOPLE = noisy(0, 200, group=np.arange(200) % 2)
SMALL = su.Settings(services=2, rounds=4)
VARY = {"model": ["logistic", RandomForestClassifier(3)], "memory": ["none", su.Window(2)]}
# Each worker takes a second to import scikit-learn, so not every sweep has a forest.
NO_FOREST = VARY | {"model": ["logistic", su.BoostedTrees(3)]}


def _assert_same(one, other):
    assert list(one.tables) == list(other.tables)
    for name, table in one.tables.items():
        assert_frame_equal(table, other.tables[name], check_exact=True)


@pytest.fixture(scope="module")
def alone():
    return su.sweep(PEOPLE, SMALL, vary=VARY, seeds=5, jobs=1)


@pytest.fixture(scope="module")
def no_forest():
    return su.sweep(PEOPLE, SMALL, vary=NO_FOREST, seeds=5, jobs=1)


def test_the_number_of_workers_changes_nothing(alone, no_forest, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 4)
    _assert_same(su.sweep(PEOPLE, SMALL, vary=VARY, seeds=5, jobs=2), alone)
    _assert_same(su.sweep(PEOPLE, SMALL, vary=NO_FOREST, seeds=5, jobs=4), no_forest)


def test_a_cluster_changes_nothing_even_if_a_worker_is_killed(
    alone, no_forest, cluster, tmp_path, monkeypatch
):
    _assert_same(su.sweep(PEOPLE, SMALL, vary=VARY, seeds=5, dask=cluster.scheduler.address), alone)

    (tmp_path / "only_here.py").write_text(
        "import its_helper, strategic_usage as su\nmake = lambda: Mine(2)\n"
        "class Mine(su.Window):\n    def update(self, *given): return its_helper.update(self, *given)"
    )
    (tmp_path / "its_helper.py").write_text("import strategic_usage as su\nupdate = su.Window.update")
    monkeypatch.syspath_prepend(tmp_path)
    mine = su.sweep(PEOPLE, SMALL, vary={"memory": ["only_here:make", "window:2"]}, seeds=2, dask=cluster)
    assert mine.cells["share_error"].sum() == 0 and mine.cells["profit"].n_unique() == 1

    victims = list(cluster.run(os.getpid).values())[:1]

    def kill(done, total):
        while victims:
            os.kill(victims.pop(), 9)

    _assert_same(su.sweep(PEOPLE, SMALL, vary=NO_FOREST, seeds=5, dask=cluster, progress=kill), no_forest)
    assert not victims


def test_one_rerun_alone_gives_its_row(alone):
    assert alone.runs["seed"].to_list() == list(range(5)) * 4
    market = su.build_market(PEOPLE, SMALL.changed({"model": VARY["model"][1], "memory": "none"}))
    expected, row = su.simulate(market, 4, seed=3).row(), alone.runs.row(13, named=True)
    assert {name: row[name] for name in expected} == expected
    assert (row["model"], row["memory"]) == ("RandomForestClassifier(n_estimators=3)", "none")


def test_intervals_are_students_and_differences_are_paired(alone):
    first, second = (alone.runs.filter(cell=cell)["profit"] for cell in (0, 1))
    for table, test in (
        ("cells", stats.ttest_1samp(second, 0)),
        ("differences", stats.ttest_rel(second, first)),
    ):
        assert alone.tables[table].select("profit_low", "profit_high").row(1) == pytest.approx(
            test.confidence_interval()
        )
    assert alone.cells["share_unsettled"][0] == (alone.runs["outcome"][:5] == "unsettled").mean()


@dataclass(frozen=True)
class Probe(su.Memory):
    def update(self, held, observed, fit, context):
        counted = joblib.cpu_count(only_physical_cores=True)  # What LightGBM takes for its threads.
        raise RuntimeError(
            f"{os.getpid()} {max(counted, *(own['num_threads'] for own in threadpool_info()))}"
        )


@pytest.mark.parametrize("jobs", [1, 64])
def test_workers_times_threads_never_exceeds_the_cores(jobs):
    cores = joblib.cpu_count()
    errors = su.sweep(PEOPLE, su.Settings(memory=Probe()), seeds=40, jobs=jobs).runs["error"]
    assert joblib.cpu_count() == cores
    assert errors.n_unique() <= os.cpu_count() and errors.str.ends_with(" 1").all()


def test_workers_that_are_threads_of_this_process_leave_nothing_changed(alone):
    distributed = pytest.importorskip("distributed")

    def shared():
        return os.environ.get("LOKY_MAX_CPU_COUNT"), threadpool_info(), list(warnings.filters)

    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(
        processes=False, host="127.0.0.1", protocol="tcp://", set_as_default=False, **options
    ) as client:
        before = shared()
        _assert_same(su.sweep(PEOPLE, SMALL, vary=VARY, seeds=5, dask=client), alone)
        assert shared() == before


STUDY = """
seeds = {seeds}
[data]
marketplace = 100
[market]
services = 2
rounds = 6
[vary]
{vary}
"""


def test_a_run_that_raises_is_recorded_and_the_others_go_on(command):
    Path("study.toml").write_text(
        STUDY.format(seeds=3, vary='model = ["hard-linear", "hard-rbf"]\nstart = [50]')
    )
    ended = command("sweep", "study.toml", "--jobs", 1, "--out", "out")
    runs = su.load("out").runs
    assert ended.status == 1 and "3 of them failed" in ended.out
    assert runs["outcome"].to_list() == ["error"] * 3 + ["zero_loss"] * 3
    assert runs["error"][0].startswith("NotSeparableError: Service 0")


@pytest.mark.parametrize(
    ("study", "cause"),
    [
        (STUDY.format(seeds=2, vary='memroy = ["none"]'), "did you mean 'memory'"),
        (STUDY.format(seeds=2, vary='memory = "none"'), "give a list"),
        (STUDY.format(seeds=2, vary='memory = ["none", "windw:3"]'), "did you mean 'window:K'"),
        (STUDY.format(seeds=2, vary="override.0.dealy = [1]"), "did you mean 'delay'"),
        (STUDY.format(seeds=[1, 1], vary=""), "all different"),
        (STUDY.format(seeds=2, vary="").replace("rounds", "round"), "did you mean 'rounds'"),
        (STUDY.format(seeds=2, vary="").replace("[market]", "[markets]"), "did you mean 'market'"),
        ('[data]\npath = "gone.csv"\nlable = 1', "did you mean 'label'"),
        ("[market]\nmemory = ['none']", "under [vary]"),
        ("[market]\nseeds = 3", "at the top"),
        (STUDY.format(seeds=2, vary="rounds = [2, 3]"), "rounds has no effect under [market]"),
        ("seeds = = 3", "line 1"),
        ("seeds = 3", "needs either a path"),
        (STUDY.format(seeds=2, vary="gamma = [1, 2]"), "gamma has no effect in any cell"),
        (STUDY.format(seeds=2, vary="").replace("[vary]", "turnover = 0.1"), "turnover has no effect"),
        (STUDY.format(seeds=2, vary="").replace("100", "5000000000"), "limit"),
        (STUDY.format(seeds=10**8, vary=""), "at most 10,000,000 seeds"),
        (
            'rank_by = "bad_in_renamed"' + STUDY.format(seeds=2, vary=""),
            "will have the figure bad_in_renamed",
        ),
        ('trace = ["bad"]' + STUDY.format(seeds=2, vary=""), "did you mean 'bad_in'"),
        ('rank_by = "proft"' + STUDY.format(seeds=2, vary=""), "did you mean 'profit'"),
    ],
)
def test_a_mistake_in_a_study_is_refused_before_any_work(command, study, cause):
    Path("study.toml").write_text(study)
    ended = command("sweep", "study.toml", "--out", "out")
    assert ended.status == 2 and cause in ended.err and not Path("out").exists()


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_killed_sweep_resumes_without_redoing_what_it_finished(tmp_path, monkeypatch):
    from strategic_usage.study import sweep as playing

    study, out = tmp_path / "study.toml", tmp_path / "out"
    study.write_text(STUDY.format(seeds=150, vary='memory = ["none", "everything"]'))
    with subprocess.Popen([sys.executable, "-m", "strategic_usage", "sweep", study, "--out", out]) as process:
        while process.poll() is None and len(list(out.glob("unfinished/*.parquet"))) < 3:
            time.sleep(0.01)
        orphans = psutil.Process(process.pid).children()
        process.kill()
    deadline = time.monotonic() + 3
    while any(map(_is_alive, orphans)):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    with pytest.raises(su.InputError, match="unfinished"):
        su.load(out)
    finished = sum(len(pl.read_parquet(part)) for part in out.glob("unfinished/*.parquet"))

    def again(**where):
        vary = {"memory": ["none", "everything"]}
        return su.sweep(
            su.marketplace(100), su.Settings(services=2, rounds=6), vary=vary, seeds=150, jobs=1, **where
        )

    unbroken, played, simulate = again(), [], playing.simulate
    monkeypatch.setattr(
        playing, "simulate", lambda *given, **named: played.append(1) or simulate(*given, **named)
    )
    for _ in range(2):
        _assert_same(again(out=out), unbroken)
        assert len(played) == 300 - finished < 300
    _assert_same(su.load(out), unbroken)


def test_a_study_finds_its_data_beside_itself(command, loans):
    study = loans.with_name("study.toml")
    study.write_text(
        'seeds = [7]\n[data]\npath = "loans.csv"\nlabel = 5\ngood = "repaid"\n'
        "[market]\nrounds = 2\npool = [[0, 1]]"
    )
    assert command("sweep", study, "--out", "out").status == 0
    assert su.load("out").runs["seed"].to_list() == [7]


def test_a_study_with_a_date_replays_its_history(command):
    people = su.drifting(600, 2, periods=6)
    columns = {"a": people.x[:, 0], "b": people.x[:, 1], "repaid": people.y > 0}
    pl.DataFrame(columns | {"day": [f"2021-{1 + t:02}-15" for t in people.periods]}).write_csv("loans.csv")
    Path("study.toml").write_text(
        'seeds = [4]\n[data]\npath = "loans.csv"\nlabel = "repaid"\ngood = true\ndate = "day"\n'
        'period = "month"\n[vary]\nmemory = ["window:1", "everything"]'
    )
    assert command("sweep", "study.toml", "--jobs", 1, "--out", "out").status == 0
    history = su.read_population("loans.csv", label="repaid", good=True, date="day", period="month")
    expected = su.simulate(su.build_market(history, su.Settings(memory="everything")), seed=4).row()
    row = su.load("out").runs.row(1, named=True)
    assert {name: row[name] for name in expected} == expected and row["played"] == 6


def test_every_cell_is_measured_on_the_span_that_the_longest_delay_leaves(command):
    people, rng = su.drifting(3000, 2, periods=12), np.random.default_rng(0)
    columns = {"a": people.x[:, 0], "margin": rng.uniform(1, 2, 3000).round(1), "repaid": people.y > 0}
    pl.DataFrame(columns | {"day": [f"2021-{1 + t:02}-15" for t in people.periods]}).write_csv("loans.csv")
    Path("study.toml").write_text(
        'seeds = 1\ntrace = ["profit"]\n[data]\npath = "loans.csv"\nlabel = "repaid"\ngood = true\n'
        'date = "day"\nperiod = "month"\nas_of = 2021-12-31\n'
        '[market]\ngain = "margin"\ncost = 2\nC = 1\n[vary]\ndelay = [0, 3]\ninfer = [0, 1]'
    )
    ended = command("sweep", "study.toml", "--jobs", 1, "--out", "out")
    results = su.load("out")
    assert ended.status == 0 and "2021-10" in ended.out and "gains its margin" in ended.out
    assert results.runs["played"].to_list() == [9] * 4 and results.runs["profit"].n_unique() == 4
    options = {"label": "repaid", "good": True, "date": "day", "period": "month", "gain": "margin"}
    history = su.read_population("loans.csv", **options, as_of="2021-12-31")
    alone = su.simulate(su.build_market(history, su.Settings(cost=2, C=1, delay=3, infer=1)))
    assert results.tables["rounds"].filter(cell=3)["profit"].to_list() == alone.totals["profit"].to_list()

    def make_market(seed, delay):
        return su.Market(history, [su.Service(su.Logistic(), delay=delay)], arrivals=su.Replay())

    assert su.sweep(make_market, vary={"delay": [0, 3]}, seeds=1, jobs=1).runs["played"].to_list() == [9, 9]


def test_a_study_can_deal_generated_users_into_periods(command):
    study = 'seeds = 1\ntrace = ["good_users", "bad_users"]\n[data]\nnoisy = 200\nperiods = 10'
    Path("study.toml").write_text(study)
    assert command("sweep", "study.toml", "--out", "out").status == 0
    rounds = su.load("out").tables["rounds"]
    assert (rounds["good_users"] + rounds["bad_users"]).to_list() == [20] * 10


def test_a_study_of_users_who_change_prints_how_the_bad_ones_get_in(command):
    Path("study.toml").write_text(
        STUDY.format(seeds=1, vary="gaming_cost = [0.5, inf]").replace("marketplace", "noisy")
    )
    ended = command("sweep", "study.toml", "--out", "out", "--jobs", 1)
    disguised = su.load("out").cells["bad_in_disguised"][0]
    assert disguised > 0 and f"{disguised:.1%}" in ended.out.partition("How bad users get in")[2]


def test_a_numpy_grid_stays_numeric():
    cells = su.sweep(PEOPLE, SMALL, vary={"cost": np.array([10.0, 2.0])}, seeds=1, jobs=1).cells
    assert cells["cost"].sort().to_list() == [2.0, 10.0]


@dataclass(frozen=True)
class Quitter(su.Memory):
    leave: object

    def update(self, held, observed, fit, context):
        self.leave(0)


def test_a_plug_in_that_exits_is_a_failed_run_and_a_dead_worker_is_explained(monkeypatch):
    assert (
        su.sweep(PEOPLE, su.Settings(memory=Quitter(sys.exit)), seeds=1).runs["error"].item()
        == "SystemExit: 0"
    )
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    with pytest.raises(ChildProcessError, match="resumes"):
        su.sweep(PEOPLE, su.Settings(memory=Quitter(os._exit)), seeds=4, jobs=2)


@pytest.mark.parametrize(
    ("vary", "who"), [({"model": ["logistic", "hard-rbf"]}, "newcomers"), ({"holdout": [0, 0.3]}, "users")]
)
def test_cells_are_compared_on_a_cohort_that_they_all_have(vary, who):
    answer = su.sweep(su.marketplace(), SMALL, vary=vary, seeds=2, jobs=1).about["answer"][0]
    assert f"of bad {who} get in" in answer
