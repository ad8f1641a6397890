import hashlib
import json
import re
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest

import strategic_usage as su
from strategic_usage.paper import beyond, markets

_UPDATE = su.Discount.update


def test_every_claim_passes(command, banknote):
    ended = command("reproduce", "--banknote", banknote, "--json")
    claims = json.loads(ended.out)
    assert ended.status == 0 and len(claims) > 100 and "Lohweg" in ended.err and "differs" not in ended.err
    assert all(list(claim) == ["name", "expected", "obtained", "status"] for claim in claims)
    assert [claim for claim in claims if claim["status"] != "pass"] == []


def test_a_broken_memory_fails_the_reproduction(command, monkeypatch):
    monkeypatch.setattr(su.Discount, "update", _forgetful)
    ended = command("reproduce", "five-points", "--json")
    failed = {
        claim["name"]: claim["obtained"] for claim in json.loads(ended.out) if claim["status"] == "fail"
    }
    assert ended.status == 1 and failed["five-points, p = 0.5: outcome"].startswith("Cycle")


def test_offline_the_banknote_claims_are_skipped_and_the_rest_run(command):
    ended = command("reproduce", "five-points", "banknote", "--json")
    status = {claim["name"].split(",")[0]: claim["status"] for claim in json.loads(ended.out)}
    assert (ended.status, status["five-points"], status["banknote"]) == (0, "pass", "skipped")
    assert "--banknote FILE" in ended.err and "STRATEGIC_USAGE_BANKNOTE" in ended.err


@pytest.mark.parametrize("name", ["example-6", "banknote"])
def test_one_experiment_is_stored_with_its_figures(command, name):
    assert command("reproduce", name, "--out", "paper").status == 0
    assert su.load("paper").tables["claims"]["name"].str.starts_with(name).all()
    starts = {path.suffix: path.read_bytes()[:4] for path in Path("paper/figures").glob("*")}
    assert starts == ({".svg": b"<svg", ".png": b"\x89PNG", ".pdf": b"%PDF"} if name == "example-6" else {})


def _forgetful(self, held, observed, fit, context):
    return _UPDATE(su.Discount(0), held, observed, fit, context)


def _everywhere(self, scores, last, context):
    return su.Choice(np.ones(scores.shape))


@pytest.mark.parametrize(
    ("part", "method", "broken", "failing"),
    [
        (su.Discount, "update", _forgetful, {"lemma-2", "proposition-3", "lemma-4", "theorem-5"}),
        (su.BestResponse, "choose", _everywhere, {"lemma-7", "corollary-8"}),
    ],
)
def test_each_lemma_fails_when_its_part_is_broken(monkeypatch, part, method, broken, failing):
    monkeypatch.setattr(part, method, broken)
    assert set(su.paper.reproduce("random-markets").table.filter(status="fail")["topic"]) == failing


@pytest.mark.parametrize("experiment", ["random-bound", "joint-plans", "random-plans", "noisy-inferring"])
def test_our_own_results_fail_without_memory(monkeypatch, experiment):
    monkeypatch.setattr(su.Discount, "update", _forgetful)
    assert su.paper.reproduce(experiment).count("fail")


def test_a_window_that_is_one_round_too_long_has_no_cycle(monkeypatch):
    outlasting = beyond._outlasting
    monkeypatch.setattr(beyond, "_outlasting", lambda k, memory: outlasting(k, su.Window(k + 1)))
    failed = su.paper.reproduce("windows").table.filter(status="fail")["name"]
    assert len(failed) == 4 and failed.str.contains("cycle").all()


@pytest.mark.usefixtures("without_pictures")
def test_a_section_says_where_it_differs_and_our_results_stand_apart(command):
    assert "γ = 1" in command("reproduce", "figure-3", "planning", "--out", "paper").out
    page = Path("paper/report.html").read_text("utf-8")
    sections = dict(re.findall(r'<section id="([^"]+)">(.*?)</section>', page, re.DOTALL))
    assert "γ = 1" in sections["figure-3"] and "round 5" in sections["figure-3"]
    assert page.index('id="figure-3"') < page.index("<h2>Our own results") < page.index('id="planning"')


def test_users_in_turn_move_one_at_a_time():
    market = replace(markets.five_points(su.Discount(0.5)), choice=markets.InTurn(5))
    usage = np.array([state.usage for state in su.simulate(market, 12, stop_early=False).states()])
    rounds, users = np.nonzero(np.diff(usage, axis=0, prepend=0).any(axis=2))
    assert len(rounds) > 4 and (users == rounds % 5).all()


@pytest.mark.usefixtures("without_pictures")
def test_the_page_goes_by_the_papers_numbers_with_differences_first(command):
    ended = command("reproduce", "example-5", "figure-2", "shut-out", "--out", "paper", "--json")
    assert not [claim for claim in json.loads(ended.out) if "p = 0.1" in claim["name"]]  # That is Figure 4.
    page = Path("paper/report.html").read_text("utf-8")
    sections = dict(re.findall(r'<section id="([^"]+)">(.*?)</section>', page, re.DOTALL))
    assert list(sections) == re.findall(r'href="#([\w-]+)"', page) == ["shut-out", "figure-2", "example-5"]
    assert all('class="chart"' in section and "Expected from" in section for section in sections.values())
    assert "our reference" in sections["shut-out"] and "our reference" not in sections["example-5"]
    assert su.load("paper").about["answer"][0] == "We differ from the paper in 1 place."


def test_a_difference_is_stated_only_if_its_claims_were_borne_out():
    assert su.paper.reproduce("gamma-1").differences == []  # Skipped, with no Banknote.


def test_a_figure_of_eight_panels_has_one_legend_one_scale_and_type_for_print(banknote, tmp_path):
    assert su.paper.reproduce("figure-5", banknote).draw(tmp_path) == ["figure-5"]
    svg = (tmp_path / "figure-5.svg").read_text("utf-8")
    assert svg.count('aria-roledescription="legend"') == 1
    scales = re.findall(r'aria-label="Y-axis[^"]*(values from[^"]*)"', svg)
    assert len(scales) == 8 and len(set(scales)) == 1
    width, text_width = float(re.search(r'width="([\d.]+)"', svg)[1]), 6.5 * 72
    assert min(map(float, re.findall(r'font-size="([\d.]+)px"', svg))) * text_width / width >= 8


def test_mistakes_are_named(command, loans):
    assert "did you mean 'five-points'" in command("reproduce", "five_points").err
    assert command("reproduce", "--banknote", loans).status == 2


def test_the_published_learner_is_not_stopped_at_zero_loss_nor_called_converged(banknote):
    market = markets.as_published(su.paper.read_banknote(banknote), 0.5)
    run = su.simulate(market, 30)
    assert (run.rounds, run.relapses[0], run.outcome.proved) == (30, 21, False)
    assert "relapsed" in str(run.summary)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A table of Banknote's shape on a local server."""
    (tmp_path / "site").mkdir()
    file = tmp_path / "site" / "notes.txt"
    file.write_text(
        "".join(f"{i % 7}.5,{i % 11}.1,{i % 13}.2,{i % 17}.3,{int(i < 610)}\n" for i in range(1372))
    )
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=file.parent)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(markets, "_URL", f"http://127.0.0.1:{server.server_port}/notes.txt")
        monkeypatch.setattr(markets, "_SHA256", hashlib.sha256(file.read_bytes()).hexdigest())
        monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
        yield file
        server.shutdown()


def test_the_download_is_cached(served):
    assert len(markets.read_banknote()) == 1372
    served.unlink()
    assert len(markets.read_banknote()) == 1372


def test_a_download_with_the_wrong_checksum_is_not_kept(served, tmp_path, monkeypatch):
    served.write_text(served.read_text().replace(".5", ".6"))
    with pytest.raises(su.InputError, match="checksum"):
        markets.read_banknote()
    assert not list((tmp_path / "cache").iterdir())
    monkeypatch.setenv("STRATEGIC_USAGE_BANKNOTE", str(served))
    assert len(markets.read_banknote()) == 1372


def test_another_copy_of_banknote_is_pointed_out(served, command):
    assert (
        "differs from UCI's" in command("reproduce", "banknote-gamma-1", "--banknote", served, "--json").err
    )
