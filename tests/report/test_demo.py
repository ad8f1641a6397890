import subprocess
import sys
from itertools import islice

import numpy as np
import pytest

from strategic_usage.cli import demo


def test_in_the_second_act_scammers_are_driven_out_twice():
    run = demo.second_act(["price", "delivery"])
    people, states = run.market.population, list(run.states())
    bad = people.y < 0
    inside = [state.usage[bad].any(axis=1).mean() for state in states]
    assert inside[0] > 0 and inside[3] == 0 and inside[4] > 0.5 and inside[-1] == 0
    assert [(state.presented != people.x).any() for state in states[:5]] == [False] * 4 + [True]

    def nearest_scammer(state):
        return min(
            -m.decision_function(people.x[bad]).max() / np.linalg.norm(m.weights) for m in state.models
        )

    assert nearest_scammer(states[-1]) > 1.5 * nearest_scammer(states[4])


def test_the_second_acts_picture_shows_why_all_scammers_get_in_once():
    run = demo.second_act(["price", "delivery"])
    for state in islice(run.states(), 3):
        is_named = "approves everyone" in run.plot("moves", state.round).to_json()
        assert is_named == state.approved.all(axis=0).any() == (state.round == 1)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on the address space")
@pytest.mark.usefixtures("without_pictures")
def test_a_later_demo_compiles_nothing_and_a_limit_on_the_address_space_costs_only_the_picture(
    command, tmp_path, monkeypatch
):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("FORCE_COLOR", "1")
    here = command("demo").out
    limited = 'ulimit -c 0 -v 64000000 && exec "$0" -m strategic_usage demo --out out'
    ended = subprocess.run(
        ["bash", "-c", limited, sys.executable], cwd=tmp_path, capture_output=True, encoding="utf-8"
    )
    assert ended.returncode == 0 and ended.stdout == here
    assert "Compiling" not in ended.stderr
    assert "vegaEmbed" in (tmp_path / "out/report.html").read_text("utf-8")
    assert "Could not draw" in ended.stderr and "ulimit -v" in ended.stderr
