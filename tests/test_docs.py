"""Every `python` and `sh` block of the manual runs, in order, in an empty folder; so does every example."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

import strategic_usage as su
from strategic_usage.core.figures import FIGURES

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r'^```(python|sh|toml)(?: title="(.+)")?\n((?s:.*?))^```', re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text("utf-8")) and page.name not in ("directions.md", "find.md")
]
DIRECTIONS = (ROOT / "docs/directions.md").read_text("utf-8")


def _with_few_seeds(path):
    """More seeds would only play the same code again."""
    text = path.read_text("utf-8")
    return re.sub(r"\b(seeds ?= ?)(\d+)", lambda found: f"{found[1]}{min(int(found[2]), 2)}", text)


def _copy_examples():
    Path("examples").mkdir()
    for example in ROOT.glob("examples/*.*"):
        Path("examples", example.name).write_text(_with_few_seeds(example), "utf-8")


def _run(page, command):
    _copy_examples()
    names = {"__name__": "__main__"}
    for language, title, text in BLOCK.findall(_with_few_seeds(page)):
        if title:
            Path(title).write_text(text, "utf-8")
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "sh":
            for program, *arguments in (
                shlex.split(line, comments=True) for line in text.replace("\\\n", "").splitlines()
            ):
                if program == "python":
                    runpy.run_path(*arguments, run_name="__main__")
                else:
                    ended = command(*arguments)
                    assert (program, ended.status) == ("strategic-usage", 0), ended.err
    return names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_runs(page, command):
    _run(page, command)


def test_find_gives_the_slowest_market_of_three_users_and_three_services(command, capsys):
    market = _run(ROOT / "docs/find.md", command)["slowest"]
    assert (len(market.population), len(market.services)) == (3, 3)
    printed = capsys.readouterr().out
    exec(printed[printed.rindex("import strategic_usage") :], names := {})
    assert names["run"].outcome.round >= 4


def _direction(figure):
    """Run the script that draws a figure of the open directions, on its own, and give its names."""
    (script,) = [text for _, _, text in BLOCK.findall(DIRECTIONS) if f'"{figure}.svg"' in text]
    sys.path.insert(0, str(ROOT))
    quick = script.replace("seeds=200", "seeds=20")
    exec(compile(quick, figure, "exec"), names := {"__name__": "__main__"})
    assert len(script.splitlines()) < 30 and not names["results"].runs["error"].count()
    assert Path(f"{figure}.svg").exists() and f"(figures/{figure}.svg)" in DIRECTIONS
    return names


def test_memory_or_inference_helps_with_users_who_cannot_be_separated(command):
    cells = _direction("inseparable")["results"].cells
    assert cells["bad_in_low"][0] > cells["bad_in_high"][1:].max() and not cells["share_zero_loss"].sum()


def test_competing_pays_only_the_first_and_lets_more_bad_users_in(command):
    cells = _direction("competing")["results"].cells
    assert cells["first"].arg_max() == 1 and cells["bad_in"].is_sorted()


def test_a_few_competing_predictors_are_best(command):
    cells = _direction("predictors")["results"].cells
    assert cells["accuracy_low"].max() > cells["accuracy_high"][[0, -1]].max()


def test_planning_gains_but_gets_past_each_memory_only_once(command):
    results = _direction("planning")["results"]
    remembering = results.runs.filter(results.runs["cell"] >= 2)
    assert results.cells["gain"].min() > 0 and (remembering["plain"] + remembering["gain"]).max() == 2


def test_only_memory_keeps_a_stream_of_bad_users_within_the_bound(command):
    names = _direction("stream")
    (none, window, memory), bound = names["longest"]["admits"], names["results"].runs["bound"].max()
    few = names["metrics"]["admits"](su.simulate(names["make_market"](0, 1000, su.SupportOnly())))
    assert none > bound > window > 5 * max(memory, few) > 0


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_the_example_is_short_and_runs(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    _copy_examples()
    runpy.run_path(f"examples/{example.name}", run_name="__main__")
    printed = capsys.readouterr().out
    assert len(example.read_text("utf-8").splitlines()) < 60
    assert (printed or list(tmp_path.glob("*.*"))) and "null" not in printed


@pytest.mark.parametrize("study", sorted(ROOT.glob("examples/*.toml")), ids=lambda path: path.name)
def test_the_study_runs(study, command):
    _copy_examples()
    assert command("sweep", Path("examples", study.name), "--jobs", 1).status == 0


def test_the_reference_has_every_public_name():
    listed = set(re.findall(r"::: strategic_usage\.(\w+)", (ROOT / "docs/api.md").read_text("utf-8")))
    assert listed == set(su.__all__)


def test_the_table_of_figures_is_their_definition():
    listed = re.findall(
        r"^\| `(\w+)` \| (.+) \|$", (ROOT / "docs/results.md").read_text("utf-8"), re.MULTILINE
    )
    assert listed[: len(FIGURES)] == [(figure.name, figure.meaning) for figure in FIGURES.values()]
