"""The tables of a run, which the terminal and the page share."""

import csv
import html
import re
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import noisy

import strategic_usage as su
from strategic_usage.report.run_tables import run_tables
from strategic_usage.study.results import from_runs


def tables_of(run):
    results = from_runs("run", {"run": run})
    return {table.title: table for table in run_tables(results.about["cases"][0], results.tables)}


@pytest.fixture(scope="module")
def replay():
    """Ten lenders, of which the last takes a little more risk."""
    settings = su.Settings(services=10, gain=1, cost=2, override={9: {"cost": 1.99}})
    return su.simulate(su.build_market(su.drifting(3000, periods=20), settings))


def test_a_replays_book_has_one_figure_a_cell_and_adds_up(replay):
    tables, people = tables_of(replay), replay.market.population
    dates, books = tables["The books by period and service"], tables["Each service's book"]
    assert all(re.fullmatch(r"-?[\d,.]+%?", cell) for row in dates.rows for cell in row[1:])
    # Until it retrains, a lender's book is the table's.
    y = people.y[people.periods == 0]
    bad = (y < 0).sum()
    assert dates.rows[0][:5] == ["0 *", f"{10 * len(y):,}", "100.0%", str(bad), str(len(y) - 3 * bad)]
    assert "stands for 10 applicants" in dates.note
    assert [float(books.rows[0][k].replace(",", "")) for k in (4, 6)] == [
        sum(float(row[k]) for row in dates.rows[10:]) for k in (3, 4)
    ]


def test_the_periods_of_approving_everyone_are_marked(replay):
    opening = [state.approved.all() for state in replay.states()]
    rows = tables_of(replay)["The books by period and service"].rows
    assert [row[0].endswith("*") for row in rows] == opening and 0 < sum(opening) < 20
    assert "everyone is approved" in replay.plot("approvals").to_json()


def test_the_lender_that_differs_is_shown(replay):
    assert "9: profit" in tables_of(replay)["The books by period and service"].headers
    legend = replay.plot("loss").to_dict()["layer"][-1]["encoding"]["color"]["scale"]["domain"]
    assert legend[-2:] == ["9", "the others"]


def test_a_long_history_is_printed_in_blocks_that_leave_nobody_out():
    run = su.simulate(su.build_market(su.drifting(2000, periods=130), su.Settings(services=1)))
    table = tables_of(run)["The books by period and service"]
    assert [row[0].removesuffix(" *") for row in table.rows] == [str(t) for t in range(0, 130, 3)]
    assert sum(int(row[1]) for row in table.rows) == 2000


def test_all_of_many_groups_are_saved_and_the_cut_is_stated():
    drawn = noisy(0, 6000, 2)
    people = su.Population(drawn.x, drawn.y, group=np.arange(6000) % 250)
    table = tables_of(su.simulate(su.Market(people, [su.Service(su.Logistic())]), 1))["By group"]
    assert len(table.shown_rows) == 200 and "first 200 of 250" in table.footnote
    assert len(list(csv.reader(table.csv().splitlines()))) == 1 + 250


def test_the_page_says_all_that_the_terminal_does(command, loans):
    flags = "--label status --good repaid --rounds 3 --out out"
    printed = command("run", loans, *flags.split()).out
    page = html.unescape(Path("out/report.html").read_text("utf-8"))
    sentences = [line for line in printed.splitlines() if line.endswith(".")]
    assert len(sentences) > 8 and [line for line in sentences if line not in page] == []


def test_a_gap_and_running_loans_are_shown_and_lower_no_figure(command):
    people = su.drifting(6000, periods=24)
    opened = [date(2020 + t // 12, t % 12 + 1, 1) for t in people.periods.tolist()]
    status = np.where(
        (people.periods > 19) & (people.x[:, 0] > 0), None, np.where(people.y > 0, "repaid", "default")
    )
    table = pl.DataFrame(people.x).with_columns(opened=pl.Series(opened), status=pl.Series(status.tolist()))
    table.filter(~np.isin(people.periods, range(12, 17))).write_csv("t.csv")
    flags = "t.csv --label status --good repaid --date opened --gain 1 --cost 2 --services 1 --out out"
    printed = command("run", *flags.split()).out
    stored, page = su.load("out"), Path("out/report.html").read_text("utf-8")

    left_out = [None] * 12 + ["gap"] * 5 + [None] * 3 + ["still running"] * 4
    assert stored.tables["periods"]["left_out"].to_list() == left_out
    first = people.y[people.periods == 0]
    assert re.search(rf"2020-01 +{len(first)} +0.0% +{(first < 0).mean():.1%}", printed)
    assert re.search(r"2021-09 \(still running\)", printed) and "(still running)</td>" in page
    profit = stored.tables["totals"].filter(pl.col("round") >= 10)["profit"].sum()
    assert stored.runs["profit"].item() == pytest.approx(profit / 5)  # Ten months, of which five are missing.
    assert re.search(rf"^0 .*% +{profit:.0f} ", printed, re.MULTILINE)
