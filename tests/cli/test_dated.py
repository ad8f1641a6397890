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

    late = [state for state in run.states() if state.round >= 10]
    labels, scores = zip(*((state.roster.y, state.raw_scores[:, 0]) for state in late))
    assert printed["skill"]["auc"] == pytest.approx(roc_auc_score(np.hstack(labels), np.hstack(scores)))


def test_the_book_is_printed_by_date_and_adds_up(command, history):
    printed = command("run", history, *FLAGS, "--services", 2, "--gain", 1, "--cost", 2).out
    lines = re.findall(r"^(\d{4}-\d\d) +(\d+) +(\S+) / (\S+) / (\S+)", printed, re.MULTILINE)
    # Until it retrains, a lender's book is the table's.
    status = pl.read_csv(history).filter(opened="2020-01-01")["status"]
    bad = (status == "default").sum()
    assert lines[0] == ("2020-01", str(len(status)), "100.0%", str(bad), str(len(status) - 3 * bad))
    book = re.search(r"^0 +\S+% +\S+% +\S+ +(\S+) +\S+% +(\S+)", printed, re.MULTILINE)
    assert len(lines) == 20
    assert list(map(float, book.groups())) == [sum(float(line[k]) for line in lines[10:]) for k in (3, 4)]


def test_a_long_history_is_printed_in_blocks_that_leave_nobody_out():
    from strategic_usage.report.run_tables import by_date

    run = su.simulate(su.build_market(su.drifting(2000, periods=130), su.Settings(services=1)))
    table = by_date(run.history, ["us"])
    assert [row[0] for row in table.rows] == [str(t) for t in range(0, 130, 3)]
    assert sum(int(row[1]) for row in table.rows) == 2000


@pytest.mark.parametrize(
    ("flags", "cause"), [("--holdout 0.3", "no holdout"), ("--delay 18", "20 periods, too few")]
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
    assert ended.status == 0 and len(re.findall(r"^\d{4}-\d\d ", ended.out, re.MULTILINE)) == periods
