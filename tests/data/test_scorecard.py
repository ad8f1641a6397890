"""The default preparation: what it makes of a column, and that dirt cannot upset it."""

import pickle
import shlex

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import strategic_usage as su

ROWS = 2000
RNG = np.random.default_rng(0)
RISK = RNG.normal(size=ROWS)
GOOD = RNG.random(ROWS) < expit(1 + 1.5 * RISK)
EVERY = np.arange(ROWS)


def read(columns, **options):
    return su.read_population(pl.DataFrame({"y": GOOD} | columns), label="y", good=True, **options)


def auc(columns, **options):
    people = read(columns, **options)
    return cross_val_score(LogisticRegression(), people.x, people.y, cv=3, scoring="roc_auc").mean()


def test_a_number_becomes_its_rank_and_flags():
    debt = np.where(EVERY % 4 == 0, 0, np.exp(3 * RISK))
    gaps = EVERY % 10 == 1
    people = read({"debt": np.where(gaps, np.nan, debt)})
    assert people.feature_names == ("debt", "debt is far from the middle", "debt=0", "debt is missing")
    ranks = np.zeros(ROWS)
    ranks[~gaps] = ((rankdata(debt[~gaps]) - 0.5) / (~gaps).sum() - 0.5) * 12**0.5
    expected = [ranks, abs(ranks) - 3**0.5 / 2, debt == 0, gaps]
    np.testing.assert_allclose(people.x.T, expected, atol=0.02)
    assert "debt: a number; 0 flagged; 200 gaps." in people.notes
    assert (people.origin.columns, people.origin.linear) == ({"debt": (0, 1, 2, 3)}, False)


def test_rare_categories_are_merged_and_new_ones_join_them():
    people = read({"city": [f"town {k}" if k < 30 else ["Oslo", "Rome"][k % 2] for k in range(ROWS)]})
    assert people.feature_names == ("city=oslo", "city=rome", "city=(other)")
    assert people.encode([["ROME"], ["town 3"], ["Lima"]]).tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 1]]


MIXED = {
    "risk": np.where(EVERY % 7 == 0, -9, RISK.round(2)),
    "rate": ["Exempt" if k % 9 == 0 else f"{k % 41}.5" for k in range(ROWS)],
    "zip": [f"{500 + k % 12 * 3001:05}" for k in range(ROWS)],
    "region": [["NA", "EU", None][k % 3] for k in range(ROWS)],
    "born": [f"15/03/{(45 + k % 58) % 100:02}" for k in range(ROWS)],
}


@pytest.mark.parametrize("prepare", ["scorecard", "standard"])
def test_any_one_row_is_encoded_as_it_was_read(prepare):
    people = pickle.loads(pickle.dumps(read(MIXED, missing=[-9, "exempt"], prepare=prepare)))
    table = pl.DataFrame(MIXED).with_columns(pl.col("zip").cast(int))
    np.testing.assert_array_equal(people.encode(table), people.x)
    for row in (0, 1, 2, 57):
        np.testing.assert_array_equal(people.encode(table[row]), people.x[[row]])


@pytest.mark.parametrize("prepare", ["scorecard", "standard"])
def test_a_table_of_counts_has_the_features_of_its_rows_written_out(prepare):
    table = pl.DataFrame(MIXED | {"y": GOOD}).with_columns(town=pl.Series(EVERY**2 // 90_000).cast(str) + "t")
    counts = np.where(RISK > 1, 9, 1 + EVERY % 2)
    options = {"missing": "Exempt", "prepare": prepare}
    counted = read(table.with_columns(n=counts).to_dict(), weight="n", **options)
    written_out = read(table[EVERY.repeat(counts)].to_dict(), **options)
    np.testing.assert_allclose(counted.x.repeat(counts, axis=0), written_out.x, atol=1e-9)


def test_neither_the_labels_nor_the_order_of_rows_change_a_feature():
    people, order = read(MIXED, missing="Exempt"), RNG.permutation(ROWS)
    shuffled = read(pl.DataFrame(MIXED)[order].to_dict(), missing="Exempt")
    assert shuffled.feature_names == people.feature_names
    np.testing.assert_array_equal(shuffled.x, people.x[order])


@pytest.mark.parametrize(
    "dirty",
    [
        {"risk": np.where(EVERY < 6, 1e300, RISK)},
        {"risk": np.where(RISK < -1, 365243, RISK)},
        {"risk": RISK, "area": [f"a{code}" for code in RNG.integers(400, size=ROWS)]},
        {"born": [f"01JAN{year % 100:02}" for year in (1972 - 8 * RISK).astype(int)]},
    ],
    ids=["wild values", "placeholder", "rare categories", "two-digit years"],
)
def test_dirt_costs_next_to_nothing(dirty):
    assert auc(dirty) > auc({"risk": RISK}, prepare="standard") - 0.01


@pytest.mark.parametrize(
    ("name", "cells", "options", "taken_for"),
    [
        ("area", ["06378", "12537", "19429", "90210"], {}, "4 categories"),
        ("ZipCode", [10001, 12537, 19429, 90210], {}, "4 categories"),
        ("branch", [4, 8, 15, 16], {"categories": "branch"}, "4 categories"),
        ("model", ["Gen 10", "Gen 11"], {}, "2 categories"),
        ("debt", [f"{250 * k:06}" for k in range(200)], {}, "a number"),
        ("late", ["0", "01", "02", "11"], {}, "a number"),
        ("opened", ["Jan 10", "Feb 11"], {}, "a date"),
    ],
)
def test_codes_are_categories_and_quantities_are_not(name, cells, options, taken_for):
    notes = read({name: cells * (ROWS // len(cells))}, **options).notes
    assert notes[2].startswith(f"{name}: {taken_for}")


@pytest.mark.parametrize(
    "years", [range(1945, 2005), range(1950, 1960), range(1921, 1999), range(2015, 2045)]
)
def test_two_digit_years_keep_their_order_and_century(years):
    spelled = {
        width: [f"15/03/{years[k % len(years)]}"[:6] + f"{years[k % len(years)]}"[-width:] for k in EVERY]
        for width in (2, 4)
    }
    short, full = (read({"day": cells}, prepare="standard") for cells in spelled.values())
    np.testing.assert_array_equal(short.x, full.x)
    np.testing.assert_array_equal(short.encode([["1980-01-01"]]), full.encode([["1980-01-01"]]))


@pytest.mark.parametrize("strays", [["Exempt"], [".A", ".B"], ["inf", "-inf"], ["<20%", "20 to 30"], ["5%"]])
def test_a_refusal_gives_flags_that_read_the_table(strays):
    column = {"rate": [f"{k % 30}.5" for k in range(ROWS - len(strays))] + strays}
    with pytest.raises(su.InputError) as refusal:
        read(column)
    words = shlex.split(str(refusal.value).partition(" give ")[2].removesuffix("."))
    missing = [words[k + 1] for k, word in enumerate(words) if word == "--missing"]
    gaps = {"rate": column["rate"][: -len(strays)] + [None] * len(strays)}
    np.testing.assert_array_equal(read(column, missing=missing).x, read(gaps).x)
    assert len(read(column, categories="rate").feature_names) == 30


@pytest.mark.parametrize(("gap", "groups"), [(None, ("EU", "NA", "(missing)")), ("NA", ("EU", "(missing)"))])
def test_na_is_a_region_where_gaps_are_spelled_otherwise(gap, groups):
    assert (
        read({"risk": RISK, "region": ["NA", "EU", "EU", gap] * 500}, group="region").groups.names == groups
    )


@pytest.mark.parametrize("prepare", ["scorecard", "standard"])
def test_no_rare_cell_is_named(prepare):
    columns = {
        "y": ["Quentin"] * 9 + ["paid", "lost"] * 50,
        "job": ["clerk", "cook"] * 50 + ["Xanthippe"] * 9,
        "pay": [*range(0, 300, 3), *[777777] * 9],
    }
    people = su.read_population(pl.DataFrame(columns), label="y", good="paid", bad="lost", prepare=prepare)
    published = " ".join([*people.notes, *people.feature_names]).lower()
    assert "clerk" in published and "'lost' (50)" in published
    assert not any(cell in published for cell in ("quentin", "xanthippe", "777777"))
