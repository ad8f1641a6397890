import errno
import html
import itertools
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import fitted, noisy
from polars.testing import assert_frame_equal

import strategic_usage as su
from strategic_usage.study.store import claim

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
    generated, learner = su.marketplace(30), su.HardMargin(su.RBF(1))
    people = su.Population(generated.x, generated.y)  # As a user's own arrays, which are private.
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
    [({"format": 99}, "newer release"), ({"tables": ["../x"]}, "damaged"), ({"tables": ["x"]}, "edited")],
)
def test_a_result_that_cannot_be_read_says_why(tmp_path, change, cause):
    su.save(_run(), tmp_path)
    manifest = tmp_path / "results.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(su.InputError, match=cause):
        su.load(tmp_path)


@pytest.mark.parametrize(
    "stored", sorted(FIXTURES.glob("format-*/*")), ids=lambda p: f"{p.parent.name}-{p.name}"
)
def test_results_of_every_format_open_whole_and_give_their_report(tmp_path, stored):
    folder = shutil.copytree(stored, tmp_path / "out")
    before, results = _contents(folder), su.load(folder)
    assert results.about.items() >= json.loads((folder / "results.json").read_text())["about"].items()
    assert set(results.tables) == {path.stem for path in folder.glob("*.parquet")}
    for name, table in results.tables.items():
        written = pl.read_parquet(folder / f"{name}.parquet")
        assert_frame_equal(table[written.columns], written, check_exact=True)
    assert results.about["answer"][0][:25] in html.unescape(
        su.write_report(folder).read_text(encoding="utf-8")
    )
    assert _contents(folder).items() >= before.items()


@pytest.mark.parametrize("format", ["format-1", "format-2"])
def test_the_page_that_an_earlier_release_drew_of_its_advice_is_kept(tmp_path, format):
    for kind, kept in ("advice", True), ("sweep", False):
        folder = shutil.copytree(FIXTURES / format / kind, tmp_path / kind)
        (folder / "report.html").write_text("richer")
        assert (su.write_report(folder).read_text("utf-8") == "richer") == kept


def test_a_sweep_of_format_1_has_its_collapses_told_apart_and_can_be_saved_again(tmp_path):
    folder = shutil.copytree(FIXTURES / "format-1" / "sweep", tmp_path / "old")
    pl.read_parquet(folder / "runs.parquet").with_columns(
        outcome=pl.lit("zero_loss"),
        proved=True,
        outcome_round=pl.Series([1, 2, 3, 4]),
        good_usage=pl.Series([0.0, 0, 0, 5]),
        good_shut_out=pl.Series([1.0, 1, 1, 0]),
    ).write_parquet(folder / "runs.parquet")
    su.save(su.load(folder), tmp_path / "new")
    assert json.loads((tmp_path / "new" / "results.json").read_text())["format"] == 2
    cells = su.load(tmp_path / "new").cells
    assert cells.select("share_collapse", "share_zero_loss", "time_to_zero_loss").rows() == [
        (1, 0, None),
        (0.5, 0.5, 4),
    ]


@pytest.mark.parametrize("finished", [True, False])
def test_a_folder_of_format_1_is_never_written_over(tmp_path, finished):
    folder = shutil.copytree(FIXTURES / "format-1" / "sweep", tmp_path / "old")
    if not finished:
        (folder / "unfinished").mkdir()
        (folder / "runs.parquet").rename(folder / "unfinished" / "part-0.parquet")
        (folder / "results.json").write_text('{"format": 1, "kind": "sweep", "about": {"identity": "0"}}')
        with pytest.raises(su.InputError, match=r"with release 0\.1\.0, will resume"):
            su.load(folder)
    before = _contents(folder)
    with pytest.raises(su.InputError, match=r"stored by release 0\.1\.0"):
        su.sweep(noisy(0), seeds=1, rounds=1, out=folder)
    assert _contents(folder) == before


def _sweep(out, **options):
    return su.sweep(
        noisy(0), su.Settings(services=2), **{"seeds": 3, "rounds": 2, "jobs": 1} | options, out=out
    )


def test_any_flipped_bit_is_noticed_and_the_sweep_mends_its_folder(tmp_path):
    sound, path = _sweep(tmp_path), tmp_path / "runs.parquet"
    content = path.read_bytes()
    for place in np.random.default_rng(0).integers(len(content), size=30):
        path.write_bytes(content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :])
        with pytest.raises(su.InputError, match=r"runs\.parquet is missing or damaged"):
            su.load(tmp_path)
    _sweep(tmp_path)
    assert_frame_equal(su.load(tmp_path).runs, sound.runs)


def test_a_changed_figure_in_the_answer_is_noticed_but_other_line_endings_are_not(tmp_path):
    sound, path = _sweep(tmp_path), tmp_path / "results.json"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert su.load(tmp_path).about["answer"] == sound.about["answer"]
    path.write_bytes(path.read_bytes().replace(b"Played 3", b"Played 7"))
    with pytest.raises(su.InputError, match=r"results\.json is damaged"):
        su.load(tmp_path)
    _sweep(tmp_path)
    assert su.load(tmp_path).about["answer"] == sound.about["answer"]


@pytest.mark.parametrize("lost", ["answer", "varied", "bad_in_low", "outcome"])
def test_a_missing_key_or_column_is_named(tmp_path, lost):
    folder = shutil.copytree(FIXTURES / "format-1" / "sweep", tmp_path / "out")
    manifest = json.loads((folder / "results.json").read_text())
    manifest["about"].pop(lost, None)
    (folder / "results.json").write_text(json.dumps(manifest))
    for path in folder.glob("*.parquet"):
        pl.read_parquet(path.read_bytes()).drop(lost, strict=False).write_parquet(path)
    with pytest.raises(su.InputError, match=f"damaged.*{lost}"):
        su.write_report(folder)


def test_of_those_who_claim_a_new_folder_at_once_only_one_gets_it(tmp_path):
    def store(folder, name, together):
        together.wait()
        with suppress(su.InputError), claim(folder, "sweep", name) as claimed:
            claimed.add_part(pl.DataFrame({"name": [name]}))
            return name
        return None

    with ThreadPoolExecutor(3) as pool:
        for attempt in range(30):
            folder, together = tmp_path / str(attempt), threading.Barrier(3)
            (winner,) = filter(None, pool.map(store, [folder] * 3, "abc", [together] * 3))
            with claim(folder, "sweep", winner) as claimed:
                assert [part.item() for part in claimed.parts()] == [winner]


def test_a_folder_in_use_is_refused_even_before_its_first_run_is_stored(tmp_path):
    with claim(tmp_path, "sweep", "mine"), pytest.raises(su.InputError, match="in use"):
        _sweep(tmp_path)
    assert len(_sweep(tmp_path).runs) == 3


def test_what_a_file_manager_left_does_not_make_a_folder_taken(tmp_path):
    for name in ".DS_Store", "._.DS_Store":
        (tmp_path / name).write_text("icons")
    su.save(_run(), tmp_path)
    assert su.load(tmp_path).kind == "run" and (tmp_path / ".DS_Store").read_text() == "icons"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("room", "jobs"), [(2, 2), (4, 1)])
def test_a_full_disk_is_one_sentence_and_loses_nothing(tmp_path, monkeypatch, room, jobs):
    writes = itertools.count()

    def fsync(file):
        if next(writes) >= room:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    with (
        monkeypatch.context() as full,
        pytest.raises(OSError, match=r"could not be stored in .*No space left"),
    ):
        full.setattr("os.fsync", fsync)
        _sweep(tmp_path, jobs=jobs)
    assert {path.name for path in tmp_path.iterdir()} <= {"results.json", "unfinished", ".lock"}
    counts = []
    assert_frame_equal(_sweep(tmp_path, progress=lambda done, _: counts.append(done)).runs, _sweep(None).runs)
    assert 1 not in counts


def test_a_replays_thin_periods_are_stored_merged(tmp_path):
    people = noisy(0, 103, periods=[0] * 50 + [1] * 3 + [2] * 50)
    su.save(su.simulate(su.Market(people, [su.Service(su.Logistic())], arrivals=su.Replay())), tmp_path)
    totals = su.load(tmp_path).tables["totals"]
    assert (totals["good_users"] + totals["bad_users"]).to_list() == [50, 53]


def test_overrides_keep_their_order_so_that_the_same_command_finds_its_folder():
    settings = su.Settings().changed({f"override.{j}.delay": j for j in range(12)})
    assert list(settings.override) == list(range(12))


def test_a_page_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    def fsync(_):
        raise OSError(28, "No space left on device")

    folder = shutil.copytree(FIXTURES / "format-2" / "traced-sweep", tmp_path / "out")
    monkeypatch.setattr("os.fsync", fsync)
    with pytest.raises(OSError, match=r"No space left.*report\.html"):
        su.write_report(folder)
