"""`run` on a dated table."""

import json
import re

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import strategic_usage as su

FLAGS = ["--label", "status", "--good", "repaid", "--date", "opened", "--period", "month"]


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    people = su.drifting(2000, features=2, periods=20)
    columns = {
        "income": people.x[:, 0],
        "years": people.x[:, 1],
        "opened": np.datetime_as_string(np.datetime64("2020-01") + people.periods, "D"),
        "status": np.where(people.y > 0, "repaid", "default"),
    }
    pl.DataFrame(columns).write_csv(path := tmp_path_factory.mktemp("data") / "history.csv")
    return path


def test_a_replay_is_reachable_from_flags(command, history):
    flags = (
        "--services 3 --C 0.1 --memory window:3 --delay 2 --gain 1 --cost 2 --override 0.size=2 --json "
        "--override 1.cost=4 --override 1.first=6 --override 2.approval_rate=0.5 "
        "--override 2.sees_everyone=true"
    )
    printed = json.loads(command("run", history, *FLAGS, *flags.split()).out)
    people = su.read_population(history, label="status", good="repaid", date="opened", period="month")

    def lender(first=4, **own):
        return su.Service(su.Logistic(0.1), su.Window(3), delay=2, schedule=su.Schedule(first=first), **own)

    lenders = [
        lender(size=2),
        lender(6, stakes=su.Stakes(1, 4)),
        lender(approval_rate=0.5, sees_everyone=True),
    ]
    run = su.simulate(
        su.Market(people, lenders, su.WholeLoans(2), arrivals=su.Replay(), stakes=su.Stakes(1, 2))
    )
    assert printed["history"] == run.history.cast({"date": pl.String}).to_dicts()

    late = [(state.roster.y, state.offers.raw[:, 0]) for state in run.states() if state.round >= 10]
    pairs = [(y > 0).sum() * (y < 0).sum() for y, _ in late]
    within_periods = np.average([roc_auc_score(*period) for period in late], weights=pairs)
    assert printed["skill"]["auc"] == pytest.approx(within_periods)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--holdout 0.3", "no holdout"),
        ("--delay 18", "20 months is too short for a delay of 18 months"),
        ("--first 19", "20 periods, too few"),
    ],
)
def test_what_cannot_be_replayed_is_refused(command, history, flags, cause):
    ended = command("run", history, *FLAGS, *flags.split())
    assert ended.status == 2 and cause in ended.err


@pytest.mark.parametrize(
    ("name", "flags", "periods"),
    [
        ("electricity.csv", "--label class --good UP --date date --memory window:3", 32),
        ("bank_dated.csv", "--label y --good yes --date month --drop duration", 31),
    ],
)
def test_real_histories_are_replayed(command, shared_data, name, flags, periods):
    ended = command("run", shared_data(name), *flags.split())
    books = ended.out.partition("The books by period")[2]
    assert ended.status == 0 and len(re.findall(r"^\d{4}-\d\d ", books, re.MULTILINE)) == periods
