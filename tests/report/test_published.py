"""What a page and its stored pictures say, and what they keep back."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import five_points, noisy

import strategic_usage as su
from strategic_usage.report.page import caveats
from strategic_usage.report.section import plain_page
from strategic_usage.report.text_table import TextTable, percent, with_range

FORMAT_1 = Path(__file__).parents[1] / "study/stored/format-1"


def stored(market, folder, rounds=3):
    su.save(su.simulate(market, rounds), folder)
    return su.load(folder)


def dots_in(page):
    specs = map(json.loads, re.findall(r'<script type="application/json">(.*?)</script>', page))
    return [row for spec in specs for data in spec["datasets"].values() for row in data if "users" in row]


def test_a_private_picture_has_no_small_bin_no_move_and_no_outlier(tmp_path):
    drawn = noisy(0, 500, 2)
    people = su.Population(np.vstack([drawn.x, [987, 0]]), np.append(drawn.y, -1))
    tables = stored(su.Market(people, [su.Service(su.Logistic())], gaming=su.Gaming()), tmp_path).tables
    assert tables["bins"]["users"].min() >= 10 and tables["bins"]["users"].sum() > 400
    assert "moves" not in tables
    assert max(tables["bins"]["x"].max(), tables["boundaries"]["x"].list.max().max()) < 3


def test_a_feature_that_sets_one_person_apart_is_neither_drawn_nor_named(tmp_path):
    drawn = noisy(0, 200, 1)
    x = np.column_stack([drawn.x, np.arange(200) == 7])
    people = su.Population(x, drawn.y, feature_names=["income", "town=Tiny"])
    assert "bins" not in stored(su.Market(people, [su.Service(su.Logistic())]), tmp_path).tables
    assert (
        "Tiny" not in su.write_report(tmp_path).read_text("utf-8") + (tmp_path / "results.json").read_text()
    )


def test_a_few_users_are_stored_one_by_one_only_if_they_are_public(tmp_path):
    pictured = {"bins", "boundaries", "user_usage"}
    assert not pictured & set(stored(five_points(su.Discount(0)), tmp_path / "own").tables)
    assert pictured <= set(stored(su.paper.markets.five_points(su.Discount(0)), tmp_path / "paper").tables)


def test_the_small_bins_of_format_1_are_merged_for_its_page(tmp_path):
    folder = shutil.copytree(FORMAT_1 / "run", tmp_path / "run")
    assert su.load(folder).tables["bins"]["users"].min() == 1
    dots = dots_in(su.write_report(folder).read_text("utf-8"))
    assert dots and min(dot["users"] for dot in dots) >= 10


def test_axes_say_when_values_are_standardised():
    drawn = noisy(0, 100, 2)
    table = pl.DataFrame({"income": drawn.x[:, 0] * 900 + 4000, "age": drawn.x[:, 1], "good": drawn.y})
    people = su.read_population(table, label="good", good=1, prepare="standard")
    chart = su.simulate(su.Market(people, [su.Service(su.Logistic())]), 1).plot("boundaries")
    assert '"income (standardised)"' in chart.to_json()


@pytest.mark.parametrize(
    ("options", "said", "unsaid"),
    [
        ({}, "never change", "newcomers"),
        ({"holdout": 0.3}, "decide on newcomers", "replayed"),
        ({"arrivals": su.Replay()}, "replayed period by period", "never change"),
        ({"gaming": su.Mimicry()}, "what was presented", "no disguise"),
        ({"register": su.Register()}, "A register", "replayed"),
    ],
)
def test_the_assumptions_are_those_of_the_market_shown(tmp_path, options, said, unsaid):
    market = su.Market(su.drifting(300, periods=3), [su.Service(su.Logistic())], **options)
    text = " ".join(caveats(stored(market, tmp_path).about))
    assert said in text and unsaid not in text


def test_inference_and_stakes_by_user_are_named_only_where_they_hold(tmp_path):
    drawn = noisy(0, 100, 2)
    priced = su.Population(drawn.x, drawn.y, gain=np.linspace(1, 2, 100))
    markets = {
        "lock in a wrong decline": su.Market(drawn, [su.Service(su.Logistic(), infer=0.3)]),
        "each user's own stakes": su.Market(priced, [su.Service(su.Logistic())]),
    }
    for phrase, market in markets.items():
        text = " ".join(caveats(stored(market, tmp_path / phrase).about))
        assert [said for said in markets if said in text] == [phrase]


@pytest.mark.parametrize("format", ["format-1", "format-2"])
def test_a_plain_page_shows_every_stored_table(format):
    old = su.load(FORMAT_1.parent / format / "advice")
    (frames,) = plain_page("Advice", old.about, old.tables).sections
    assert [len(table.rows) for table in frames.tables] == sorted(map(len, old.tables.values()))


def test_a_csv_has_numbers_as_numbers_and_no_formula():
    data = pl.DataFrame(
        {"=name": ["+SUM(A1)", "-2+3"], "change": [-0.445, 1.0], "change_low": [-0.493, None]}
    )
    table = TextTable(
        "T", ["=name", "Change"], [["+SUM(A1)", "-44.5% (-49.3 to -39.6%)"], ["-2+3", "100%"]], data
    )
    assert list(csv.reader(table.csv().splitlines())) == [
        ["'=name", "change", "change_low"],
        ["'+SUM(A1)", "-0.445", "-0.493"],
        ["'-2+3", "1.0", ""],
    ]
    assert TextTable("Words", ["@a"], [["=b"]]).csv().split() == ["'@a", "'=b"]


def test_a_small_share_keeps_its_sign():
    assert [percent(share) for share in (-0.0015, -0.0002, 0.00003, -1e-12)] == [
        "-0.1%",
        "-0.02%",
        "0.003%",
        "0.0%",
    ]
    assert with_range("newcomer_bad_in", 0.1, -0.0002, 0.2) == "10.0% (-0.02 to 20.0%)"
