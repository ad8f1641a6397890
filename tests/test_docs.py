"""Every `python` and `sh` block of the manual runs, in order, in an empty folder; so does every example."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

import strategic_usage as su
from strategic_usage.core.figures import FIGURES

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r'^```(python|sh|toml)(?: title="(.+)")?\n((?s:.*?))^```', re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_runs(page, command):
    shutil.copytree(ROOT / "examples", "examples")
    names = {"__name__": "__main__"}
    for language, title, text in BLOCK.findall(page.read_text("utf-8")):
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


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_the_example_is_short_and_runs(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(example), run_name="__main__")
    printed = capsys.readouterr().out
    assert len(example.read_text("utf-8").splitlines()) < 60
    assert (printed or list(tmp_path.iterdir())) and "null" not in printed


@pytest.mark.parametrize("study", sorted(ROOT.glob("examples/*.toml")), ids=lambda path: path.name)
def test_the_study_runs(study, command):
    assert command("sweep", study).status == 0


def test_the_reference_has_every_public_name():
    listed = set(re.findall(r"::: strategic_usage\.(\w+)", (ROOT / "docs/api.md").read_text("utf-8")))
    assert listed == set(su.__all__)


def test_the_table_of_figures_is_their_definition():
    listed = re.findall(
        r"^\| `(\w+)` \| (.+) \|$", (ROOT / "docs/results.md").read_text("utf-8"), re.MULTILINE
    )
    assert listed[: len(FIGURES)] == [(figure.name, figure.meaning) for figure in FIGURES.values()]
