import hashlib
import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

import strategic_usage as su
from strategic_usage.paper import banknote as source
from strategic_usage.paper import markets


def test_every_claim_passes(command, banknote):
    ended = command("reproduce", "--banknote", banknote, "--json")
    claims = json.loads(ended.out)
    assert ended.status == 0 and len(claims) > 80 and "Lohweg" in ended.err and "differs" not in ended.err
    assert all(list(claim) == ["name", "expected", "obtained", "status"] for claim in claims)
    assert [claim for claim in claims if claim["status"] != "pass"] == []


def test_a_broken_memory_fails_the_reproduction(command, monkeypatch):
    monkeypatch.setattr(
        su.Discount, "update", lambda self, held, observed, fit, context: su.Held(observed > 0)
    )
    ended = command("reproduce", "five-points", "--json")
    failed = {
        claim["name"]: claim["obtained"] for claim in json.loads(ended.out) if claim["status"] == "fail"
    }
    assert ended.status == 1 and failed["five-points, p = 0.5: outcome"].startswith("Cycle")


def test_offline_the_banknote_claims_are_skipped_and_the_rest_run(command):
    ended = command("reproduce", "--json")
    status = {claim["name"].split(",")[0]: claim["status"] for claim in json.loads(ended.out)}
    assert (ended.status, status["five-points"], status["banknote"]) == (0, "pass", "skipped")
    assert "--banknote FILE" in ended.err and "STRATEGIC_USAGE_BANKNOTE" in ended.err


@pytest.mark.parametrize("name", ["example-6", "proposition-6", "banknote"])
def test_one_experiment_is_stored_with_its_figures(command, name):
    assert command("reproduce", name, "--out", "paper").status == 0
    assert su.load("paper").tables["claims"]["name"].str.starts_with(name).all()
    starts = {path.suffix: path.read_bytes()[:4] for path in Path("paper/figures").glob("*")}
    assert starts == ({".svg": b"<svg", ".png": b"\x89PNG", ".pdf": b"%PDF"} if name == "example-6" else {})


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
        monkeypatch.setattr(source, "URL", f"http://127.0.0.1:{server.server_port}/notes.txt")
        monkeypatch.setattr(source, "SHA256", hashlib.sha256(file.read_bytes()).hexdigest())
        monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
        yield file
        server.shutdown()


def test_the_download_is_cached(served):
    assert len(source.read_banknote()) == 1372
    served.unlink()
    assert len(source.read_banknote()) == 1372


def test_a_download_with_the_wrong_checksum_is_not_kept(served, tmp_path, monkeypatch):
    served.write_text(served.read_text().replace(".5", ".6"))
    with pytest.raises(su.InputError, match="checksum"):
        source.read_banknote()
    assert not list((tmp_path / "cache").iterdir())
    monkeypatch.setenv("STRATEGIC_USAGE_BANKNOTE", str(served))
    assert len(source.read_banknote()) == 1372


def test_another_copy_of_banknote_is_pointed_out(served, command):
    assert (
        "differs from UCI's" in command("reproduce", "banknote-gamma-1", "--banknote", served, "--json").err
    )
