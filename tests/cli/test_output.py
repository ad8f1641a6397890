"""Where the output goes: a closed pipe, an old code page, and Windows."""

import io
import json
import os
import sys
import time

import pytest
import typer

import strategic_usage as su
from strategic_usage.cli import app, options, output

LOANS = ["--label", "status", "--good", "repaid", "--rounds", "2"]


def test_a_closed_pipe_loses_nothing(command, loans, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        ended = command("run", loans, *LOANS, "--out", "results")
    assert ended.status == 0 and "Traceback" not in ended.err
    assert su.load("results").runs["played"].item() == 2


def test_a_character_that_the_encoding_lacks_keeps_its_meaning(monkeypatch):
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, io.TextIOWrapper(io.BytesIO(), "cp1252", newline=""))
    output.spell_out_missing_characters()
    output.say(["−5% ≥ café, Plzeň, 北"])
    assert sys.stdout.buffer.getvalue().decode("cp1252") == "-5% >= café, Plzen, \\u5317\n"


def test_windows_is_told_not_to_expand_arguments(command, monkeypatch):
    told = {}
    monkeypatch.setattr(app, "app", lambda **options: told.update(options) or sys.exit())
    command("run", "rate%x%", "*")
    assert told["windows_expand_args"] is False


@pytest.mark.parametrize(("platform", "quoted"), [("linux", "'Fully Paid'"), ("win32", '"Fully Paid"')])
def test_the_repeat_command_is_quoted_for_the_shell(platform, quoted):
    assert output.as_typed(["--good", "Fully Paid"], platform) == f"strategic-usage --good {quoted}"


def test_an_infinite_setting_is_still_json(command, loans):
    ended = command("run", loans, *LOANS, "--gaming-cost", "inf", "--json", "--out", "results")
    printed = json.loads(ended.out, parse_constant=pytest.fail)
    assert float(printed["settings"]["gaming_cost"]) == float("inf")


@pytest.mark.parametrize("terminal", [False, True])
def test_a_long_fit_shows_that_it_is_working_before_any_round_ends(capsys, monkeypatch, terminal):
    monkeypatch.setattr(output, "_QUIET_SECONDS_AT_A_TERMINAL" if terminal else "_QUIET_SECONDS_IN_A_LOG", 0)
    if terminal:
        monkeypatch.setenv("FORCE_COLOR", "1")
        monkeypatch.setenv("TERM", "xterm")
    with output.progress("rounds"):
        for _ in range(3000):
            time.sleep(0.01)
            if "Working for 0:00:" in (printed := capsys.readouterr()).err:
                break
    assert "Working for 0:00:" in printed.err and not printed.out


def test_help_lists_the_usual_options_first_and_none_that_is_refused(capsys):
    @options.takes_settings(usual=["tolerance"], refused=["keep_start"], reworded={"memory": "As today."})
    def command(**flags):
        """Does nothing."""

    (program := typer.Typer(rich_markup_mode=None)).command(cls=options.GroupedHelp)(command)
    program(["--help"], standalone_mode=False)
    listed = capsys.readouterr().out
    places = [
        listed.index(text) for text in ("Usual options:", "--tolerance", "Reading the table:", "--sheet")
    ]
    assert places == sorted(places) and "--keep-start" not in listed
    assert "As today." in listed and "discount:0.5" not in listed
