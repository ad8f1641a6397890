import json
import re
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import fields
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import strategic_usage as su

LOANS = ["--label", "status", "--good", "repaid"]


def test_json_is_one_object_with_the_librarys_figures(command, loans):
    ended = command("run", loans, *LOANS, "--json", "--rounds", 6, "--seed", 3, "--memory", "window:2")
    printed = json.loads(ended.out)
    people = su.read_population(loans, label="status", good="repaid")
    services = [su.Service(su.Logistic(C := printed["settings"]["C"]), su.Window(2))] * 5
    run = su.simulate(su.Market(people, services, holdout=0.3, stakes=su.Stakes.break_even(people)), 6, 3)
    assert printed["population"] == people.counts and printed["history"] == run.history.to_dicts()
    assert printed["outcome"] == {"kind": "unsettled", "rounds": 6, "proved": False}
    assert "breaks even" in ended.err and f"C = {C:g}," in ended.err


def test_the_plain_answer_leads_with_who_gets_in_and_keeps_text_as_text(command, loans):
    ended = command("run", loans, *LOANS, "--group", "region", "--amount", "size", "--rounds", 30)
    assert (
        ended.out.index("of bad users get in")
        < ended.out.index("Yardstick")
        < ended.out.index("by round and service")
    )
    assert all(name in ended.out for name in ("=1+1", "</script><b>x", "[red]north"))


def test_every_policy_is_reachable_from_flags(command, loans):
    flags = (
        "--C 0.5 --services 3 --pool 0+1 --delay 1 --audit 0.1 --keep-start --start 20 "
        "--active 0.5 --turnover 0.3 "
        "--q 3 --schedule round-robin --ties random --utility binary --gain 2 --cost 5 --holdout 0.2 "
        "--tolerance 1e-5 --override 2.memory=everything --override 2.delay=0 --drop region,size --rounds "
        "7 --json"
    )
    printed = json.loads(command("run", loans, *LOANS, *flags.split()).out)
    services = [
        su.Service(
            su.Logistic(0.5),
            memory,
            su.Sample(20),
            schedule=su.Schedule(3, j),
            delay=delay,
            audit=0.1,
            keep_start=True,
        )
        for j, (memory, delay) in enumerate([(su.Discount(0.5), 1)] * 2 + [(su.Everything(), 0)])
    ]
    market = su.Market(
        su.read_population(loans, label="status", good="repaid", features=["income", "years"]),
        services,
        su.BestResponse(3, "binary", "random"),
        pools=[[0, 1]],
        arrivals=su.Arrivals(0.5, 0.3),
        holdout=0.2,
        stakes=su.Stakes(2, 5),
        tolerance=1e-5,
    )
    assert printed["history"] == su.simulate(market, 7).history.to_dicts()


@pytest.mark.parametrize("model", ["svm", "trees", "mine:make"])
def test_other_models_learn_something(command, loans, model):
    Path("mine.py").write_text(
        "from sklearn.naive_bayes import GaussianNB\n\ndef make():\n    return GaussianNB()\n"
    )
    printed = json.loads(
        command("run", loans, *LOANS, "--model", model, "--rounds", 4, "--services", 2, "--json").out
    )
    assert printed["summary"]["yardstick"]["newcomer_profit_per_user"] > 0.15


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--memory evrything", "did you mean 'everything'"),
        ("--memory window:0", "at least 1"),
        ("--memory discount:x", "p must be a number"),
        ("--memory support", "hard-margin"),
        ("--model nowhere:make", "No module named 'nowhere'"),
        ("--model sklearn.neighbors:KNeighborsClassifier", "KNeighborsClassifier takes no sample weights"),
        ("--model hard-linear", "cannot be separated"),
        ("--services many", "services cannot be 'many'"),
        ("--services 0", "at least 1"),
        ("--pool 0+9", "service 9"),
        ("--override 0.rounds=3", "setting of one service"),
        ("--holdout 1", "holdout"),
        ("--cost -1", "cost"),
        ("--seed -1", "seed"),
        ("--seed 99999999999999999999", "seed"),
        ("--rounds 99999999999999999999", "too large"),
        ("--gain 1e308 --cost 1e-308", "gain"),
        ("--C 0", "C must be"),
        ("--C nan --model svm", "C must be"),
        ("--group nothing", "region"),
        ("--q 2 --users accuracy", "q has no effect"),
        ("--gaming-cost 1 --prepare scorecard", "Mimicry"),
        ("--gaming-cost 1 --mimicry 2", "not both"),
        ("--mimicry 2 --movable incom", "did you mean 'income'"),
    ],
)
def test_a_mistake_exits_with_2_and_one_line(command, loans, flags, cause):
    ended = command("run", loans, *LOANS, *flags.split(), "--out", "results")
    (line,) = (line for line in ended.err.splitlines() if not line.startswith("Working for"))
    assert ended.status == 2 and cause in line
    assert not Path("results").exists()


def test_lists_add_up_and_a_label_may_hold_a_comma(command):
    rng = np.random.default_rng(0)
    status = np.repeat(["paid, early", "paid", "lost", "running"], [50, 40, 30, 20])
    pl.DataFrame({name: rng.random(140) for name in "abcd"} | {"status": status}).write_csv("t.csv")
    flags = "--bad lost --drop a,b --drop c --pool 0+1 --pool 2+3 --rounds 1 --json"
    ended = command(
        "run", "t.csv", "--label", "status", "--good", "paid, early", "--good", "paid", *flags.split()
    )
    printed = json.loads(ended.out)
    assert (printed["population"]["good"], printed["population"]["bad"]) == (90, 30)
    assert printed["settings"]["pool"] == "0+1,2+3" and "a, b and c" in " ".join(printed["notes"])


def test_the_auc_is_that_of_a_model_trained_on_all_but_the_newcomers(command, loans):
    ended = command("run", loans, *LOANS, "--C", 1, "--rounds", 1, "--json", "--out", "results")
    people = su.read_population(loans, label="status", good="repaid")
    known = su.simulate(su.build_market(people), 1).state.returning
    model = LogisticRegression(tol=1e-8).fit(people.x[known], people.y[known])
    skill = json.loads(ended.out)["skill"]
    assert skill["auc"] == pytest.approx(
        roc_auc_score(people.y[~known], model.decision_function(people.x[~known])), abs=1e-3
    )
    assert skill["signal"] and set(list(skill["columns"])[:2]) == {"income", "years"}
    assert su.load("results").about["skill"] == skill


def test_a_panel_of_noise_has_no_signal_since_known_customers_are_not_scored(command):
    rng = np.random.default_rng(0)
    loan = np.arange(150).repeat(12)
    month = loan // 10 + np.tile(np.arange(12), 150)
    columns = {"loan": loan, "month": month + 1, "good": rng.integers(2, size=150)[loan]}
    pl.DataFrame(rng.standard_normal((150, 25))[loan]).with_columns(**columns).filter(month < 15).write_csv(
        "t.csv"
    )
    flags = "--label good --good 1 --date month --id loan --C 10 --services 1 --sees-everyone --json"
    assert not json.loads(command("run", "t.csv", *flags.split()).out)["skill"]["signal"]


def test_no_signal_comes_before_any_figure(command, loans):
    printed = command("run", loans, *LOANS, "--features", "size,region", "--rounds", 2).out
    assert printed.index("No signal") < printed.index("of bad users get in")


def test_fighting_back_is_reachable_from_flags(command, loans):
    flags = (
        "--C 1 --services 2 --holdout 0 --gaming-cost 2 --gaming-who all --movable income --register 0 "
        "--register-expiry 2 --false-matches 0.1 --new-identity 0.3 --rounds 4"
    )
    people = su.read_population(loans, label="status", good="repaid", prepare="standard")
    market = su.Market(
        people,
        [su.Service(su.Logistic())] * 2,
        gaming=su.Gaming(2, ["income"], "all"),
        register=su.Register([0], 2, 0.1),
        comeback=su.Comeback(new_identity=0.3),
        stakes=su.Stakes.break_even(people),
    )
    run = su.simulate(market, 4)
    arguments = "run", loans, *LOANS, *flags.split()
    assert json.loads(command(*arguments, "--json").out)["totals"] == run.totals.to_dicts()
    printed = command(*arguments).out
    assert re.search(f"Good users who change +{run.summary['good_changed']:.1%}", printed)


def test_help_lists_every_setting_and_imports_nothing_slow():
    code = (
        "import sys; from strategic_usage.cli.app import app; app(['run', '--help'], "
        "standalone_mode=False); print(*sys.modules)"
    )
    printed = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert {f"--{field.name.replace('_', '-')}" for field in fields(su.Settings)} <= set(printed)
    assert not {"numpy", "numba", "polars", "altair", "sklearn"} & set(printed)


def test_ctrl_c_stops_a_long_fit():
    code = (
        "import numpy as np, strategic_usage as su\nrng = np.random.default_rng(0)\ndef play(n):\n    "
        "people = su.Population(rng.standard_normal((n, 30)), rng.random(n) < 0.5)\n    "
        "su.simulate(su.Market(people, [su.Service(su.HardMargin(su.RBF(0.02)), start=su.Sample(n))] * "
        "50))\nplay(20); print(flush=True); play(6000)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        try:
            assert b"KeyboardInterrupt" in process.communicate(timeout=10)[1]
        finally:
            process.kill()


FILES = {
    "data_banknote_authentication.txt": (5, 1, 610, 762),
    "german.data": (21, 1, 700, 300),
    "crx.data": (16, "+", 307, 383),
    "bank.csv": ("y", "yes", 521, 4000),
    "taiwan_default.csv": ("Y", 0, 23364, 6636),
    "agaricus-lepiota.data": (1, "e", 4208, 3916),
    "spambase.data": (58, 0, 2788, 1813),
}


def _run(command, shared_data, name, *flags):
    label, good, *_ = FILES[name]
    return json.loads(
        command("run", shared_data(name), "--label", label, "--good", good, "--json", *flags).out
    )


@pytest.mark.parametrize("name", FILES)
def test_public_files_need_only_a_label(command, shared_data, name):
    printed = _run(command, shared_data, name)
    assert (printed["population"]["good"], printed["population"]["bad"]) == FILES[name][2:]
    assert printed["summary"]["unconverged"] == 0 and printed["summary"]["market"]["newcomer_profit"] > 0


def test_mushrooms_reach_zero_loss(command, shared_data):
    assert (
        _run(command, shared_data, "agaricus-lepiota.data", "--model", "hard-linear")["outcome"]["kind"]
        == "zero_loss"
    )


def test_banknote_without_memory_cycles_for_most_seeds(command, shared_data):
    flags = "data_banknote_authentication.txt", "--model", "hard-rbf", "--memory", "none", "--seed"
    assert (
        sum(_run(command, shared_data, *flags, seed)["outcome"]["kind"] == "cycle" for seed in range(10)) > 5
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("german.data", [0.88, 0.25, 0.16, 0.14]),
        ("taiwan_default.csv", [0.86, 0.24, 0.24, 0.20]),
        ("spambase.data", [0.78, 0.13, 0.09, 0.05]),
    ],
)
def test_memory_drives_bad_users_out_of_real_markets(command, shared_data, name, expected):
    flags = "--holdout", 0, "--rounds", 30, "--prepare", "standard", "--C", 1
    summaries = [
        _run(command, shared_data, name, *flags, "--memory", memory)["summary"]
        for memory in ("none", "discount:0.5", "everything")
    ]
    found = [summary["market"] for summary in summaries] + [summaries[0]["yardstick"]]
    np.testing.assert_allclose([figures["bad_usage_per_user"] for figures in found], expected, atol=0.08)


def test_the_demo_tells_the_same_story_each_time_and_says_if_it_compiles(command, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    here = command("demo").out  # In a new checkout, from code that was only just compiled.
    assert "Without memory: The market is in a cycle" in here
    assert "With memory: The market has zero loss" in here
    assert "Usage by bad users" in Path("strategic-usage-demo.svg").read_text()
    # A copy of the package, whose cache lacks one quick function.
    lacking = shutil.ignore_patterns("*all_finite*", "*.tmp.*")
    shutil.copytree(Path(su.__file__).parent, "strategic_usage", ignore=lacking)
    demo = [sys.executable, "-m", "strategic_usage", "demo"]
    first = subprocess.run(demo, capture_output=True, check=True, encoding="utf-8")
    assert "Compiling" in first.stderr and first.stdout == here
