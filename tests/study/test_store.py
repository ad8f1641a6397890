import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from helpers import fitted, noisy
from polars.testing import assert_frame_equal

import strategic_usage as su

FIXTURES = Path(__file__).parent / "stored"


def _run(seed=0):
    return su.simulate(su.build_market(noisy(0)), 3, seed)


def _contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_comes_back_whole(tmp_path):
    run = _run()
    su.save(run, tmp_path / "a [1]*")
    stored = su.load(tmp_path / "a [1]*")
    assert_frame_equal(stored.tables["history"].drop("case"), run.history, check_exact=True)
    assert stored.runs["newcomer_bad_in"].item() == run.summary["newcomer_bad_in"]
    assert stored.about["seeds"] == [0] and "numpy" in stored.about["versions"]
    assert {path.suffix for path in _contents(tmp_path)} == {".json", ".parquet"}


def test_other_results_and_other_files_are_never_overwritten(tmp_path):
    su.save(_run(), tmp_path / "results")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "runs.parquet").write_text("precious")
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / "results.json").write_text("[1]")
    before = _contents(tmp_path)
    for folder in "results", "mine", "theirs", "mine/runs.parquet":
        with pytest.raises(su.InputError, match="never overwritten"):
            su.save(_run(seed=1), tmp_path / folder)
        with pytest.raises(su.InputError, match="never overwritten"):
            su.sweep(noisy(0), seeds=1, out=tmp_path / folder)
    assert _contents(tmp_path) == before


@pytest.mark.parametrize(
    "change", [{"seeds": 3}, {"population": noisy(1)}, {"settings": su.Settings(rounds=3)}]
)
def test_a_sweep_resumes_only_itself(tmp_path, change):
    first = {
        "population": noisy(0),
        "settings": su.Settings(rounds=2),
        "seeds": 2,
        "jobs": 1,
        "out": tmp_path,
    }
    su.sweep(**first)
    with pytest.raises(su.InputError, match="other results"):
        su.sweep(**first | change)


def test_no_row_is_stored_even_when_a_model_is_made_of_rows(tmp_path):
    people, learner = su.marketplace(30), su.HardMargin(su.RBF(1))
    su.save(
        su.simulate(su.Market(people, [su.Service(learner, start=fitted(learner, people).models[0])])),
        tmp_path,
    )
    tables = su.load(tmp_path).tables.values()
    text = (tmp_path / "results.json").read_text() + "".join(table.write_json() for table in tables)
    assert not [value for value in np.abs(people.x).ravel() if str(value)[:7] in text]


def test_loading_runs_nothing_that_the_result_names(tmp_path, monkeypatch):
    (tmp_path / "trap.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    folder = shutil.copytree(FIXTURES / "format-1" / "sweep", tmp_path / "out")
    manifest = folder / "results.json"
    manifest.write_text(manifest.read_text().replace('"logistic"', '"trap:make"'))
    assert su.load(folder).about["settings"]["model"] == "trap:make"
    assert "trap:make" in su.write_report(folder).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format": 99}, "newer release"), ({"tables": ["../x"]}, "damaged"), ({"tables": ["x"]}, "missing")],
)
def test_a_result_that_cannot_be_read_says_why(tmp_path, change, cause):
    su.save(_run(), tmp_path)
    manifest = tmp_path / "results.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(su.InputError, match=cause):
        su.load(tmp_path)


@pytest.mark.parametrize(("kind", "runs"), [("run", 1), ("sweep", 4), ("advice", 42)])
def test_results_of_format_1_still_open(tmp_path, kind, runs):
    folder = shutil.copytree(FIXTURES / "format-1" / kind, tmp_path / kind)
    stored = su.load(folder)
    assert (stored.kind, len(stored.runs)) == (kind, runs)
    assert set(stored.tables) == {path.stem for path in folder.glob("*.parquet")}
    assert stored.about["answer"][0][:25] in su.write_report(folder).read_text(encoding="utf-8")


@dataclass(frozen=True)
class Rule(su.Memory):
    keep: object

    def update(self, held, observed, fit, context):
        return su.Held(self.keep(held.seen, observed > 0))


def test_results_of_other_code_are_other_results(tmp_path):
    def run(keep):
        return su.simulate(su.Market(su.marketplace(30), [su.Service(su.HardMargin(su.RBF(1)), Rule(keep))]))

    for _ in range(2):
        su.save(run(lambda old, new: old | new), tmp_path)
    with pytest.raises(su.InputError, match="other results"):
        su.save(run(lambda old, new: new), tmp_path)


def test_an_edited_plug_in_file_does_not_resume(command):
    Path("study.toml").write_text(
        'seeds = 1\n[data]\nmarketplace = 50\n[market]\nmodel = "edited:Mine"\nrounds = 1'
    )
    for comment, status in ("", 0), ("", 0), ("# edited", 2):
        source = f"import sklearn.linear_model as lm\nclass Mine(lm.LogisticRegression): pass\n{comment}"
        Path("edited.py").write_text(source)
        assert command("sweep", "study.toml", "--out", "out").status == status


def test_overrides_keep_their_order_so_that_the_same_command_finds_its_folder():
    settings = su.Settings().changed({f"override.{j}.delay": j for j in range(12)})
    assert list(settings.override) == list(range(12))
