"""What columns become, and that new rows become the same."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from strategic_usage.core.errors import InputError
from strategic_usage.data import parsing
from strategic_usage.data.read import read_population


def standardised(values):
    return (np.array(values, float) - np.mean(values)) / np.std(values)


def read(columns, **options):
    return read_population(
        pl.DataFrame(columns), **{"label": "y", "good": 1, "prepare": "standard", **options}
    )


@pytest.mark.parametrize(
    ("text", "decimal", "value"),
    [
        ("$1,234.50", ".", 1234.5),
        ("-$5", ".", -5),
        ("(1,200)", ".", -1200),
        ("12,34,567", ".", 1234567),
        ("1'234.5", ".", 1234.5),
        ("−2e3", ".", -2000),
        ("12,5 %", ",", 0.125),
        ("1\u00a0234,5 EUR", ",", 1234.5),
        ("1.234", ",", 1234),
        ("0.234", ",", None),
        ("1,23", ".", None),
        ("12 34", ".", None),
    ],
)
def test_numbers(text, decimal, value):
    assert parsing.numbers(parsing.tidy(pl.Series([text])), decimal)[0] == value


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("1970-02-03", 33),
        ("3/2/1970", 33),
        ("3rd February 1970", 33),
        ("Tue, 03-Feb-70 6:00 PM", 33.75),
        ("1970-02-03T12:00:00.000+06:00", 33.5),
        ("Feb-1970", 31),
        ("1970-02", 31),
        ("1.2.3", None),
    ],
)
def test_dates(text, days):
    assert parsing.days(parsing.tidy(pl.Series([text])), "day-first")[0] == days


@pytest.mark.parametrize(
    ("content", "options", "values"),
    [
        ("x,y\n0,0\n1,0\n2,1\n3,1\n", {}, [0, 1, 2, 3]),
        ("0,0\n1,0\n2,1\n3,1\n", {"label": 2}, [0, 1, 2, 3]),
        ("1,5;1\n2,5;0\n4,25;1\n", {"label": 2}, [1.5, 2.5, 4.25]),
        ("x;y\n950;1\n1.234;0\n7;1\n", {"decimal": ","}, [950, 1234, 7]),
        ("x;y\n950;1\n1.234;0\n7;1\n", {"decimal": "."}, [950, 1.234, 7]),
        ("x;z;y\n950;0,5;1\n1.234;0,5;0\n7;0,5;1\n", {}, [950, 1234, 7]),
        ("x;y\n" + "5;1\n7;0\n" * 100 + "1.234;0\n", {"decimal": ","}, [5, 7] * 100 + [1234]),
        ("x;y\n" + "5,5;1\n7;0\n" * 100 + "1.234;0\n", {}, [5.5, 7] * 100 + [1234]),
        ("x,y\n1/2/1970,1\n2/1/1970,0\n1/1/1970,1\n", {"dates": "day-first"}, [31, 1, 0]),
        ("x,y\n1/2/1970,1\n2/1/1970,0\n1/1/1970,1\n", {"dates": "month-first"}, [1, 31, 0]),
        ("x,y\n" + "1,1\n2,0\n" * 15_000 + "0.4,1\n", {}, [1, 2] * 15_000 + [0.4]),
        ('x,z,y\n1,"a,\nb",1\n2,"a, b",\n3,"a, b",0\n7,"a, b",0\n', {}, [1, 3, 7]),
        ('x,z,y\n1,5" disk,1\n3,5" disk,0\n7,5" disk,0\n', {}, [1, 3, 7]),
    ],
    ids=lambda value: repr(value)[-24:],
)
def test_values(read_text, content, options, values):
    np.testing.assert_allclose(read_text(content, **options).x, standardised(values)[:, None], atol=1e-11)


def test_spellings_of_labels(read_text):
    assert read_text('x,y\n1,1\n2,1.0\n3,"1"\n4, 1 \n5,0\n', good="1").y.tolist() == [1, 1, 1, 1, -1]
    assert read_text("x,y\n1,Yes\n2,NO\n3,?\n4,yes\n", good="yes").y.tolist() == [1, -1, 1]


def test_three_classes():
    columns = {"x": [1, 2, 4] * 4, "y": ["paid", "unpaid", "late"] * 4}
    assert read(columns, good="paid", bad=["unpaid", "LATE"]).y.tolist() == [1, -1, -1] * 4
    assert read(columns, good=["paid", "late"]).y.tolist() == [1, -1, 1] * 4
    assert read(columns, good="paid", bad="unpaid").y.tolist() == [1, -1] * 4


def test_gaps_are_filled_and_flagged():
    people = read({"x": [1.0, None, 5.0, np.nan, 9.0], "y": [1, 0, 1, 0, 0]})
    assert people.feature_names == ("x", "x is missing")
    np.testing.assert_allclose(people.x.T, [standardised([1, 5, 5, 5, 9]), standardised([0, 1, 0, 1, 0])])


def test_columns_left_out():
    rng = np.random.default_rng(0)
    columns = {
        "a": np.arange(60),
        "CustomerId": rng.permutation(10_000)[:60],
        "code": [f"c{k}" for k in range(60)],
        "remark": [f"called {k} times that week" for k in range(60)],
        "same": [0.1] * 60,
        "income": rng.permutation(10_000)[:60],
        "children": ["0", "1", "2+"] * 20,
        "y": [0, 1] * 30,
    }
    people = read(columns)
    assert people.feature_names == ("income", "children=0", "children=1", "children=2+")
    assert people.notes[2:] == (
        "income: a number.",
        "children: 3 categories.",
        "Left out a (a row number).",
        "Left out CustomerId and code (an identifier).",
        "Left out remark (free text).",
        "Left out same (constant).",
    )
    assert read(columns, features=["a", "INCOME"]).feature_names == ("a", "income")
    assert read(columns, drop="children").feature_names == ("income",)
    assert read({"a": columns["a"], "y": columns["y"]}).feature_names == ("a",)


def test_group_and_amount():
    columns = {"x": [1, 2, 3, 5], "g": ["North", None, "north ", "North"], "a": ["$1", "2", "0", "4.5"]}
    people = read({**columns, "y": [1, 0, 1, 0]}, group="g", amount="a")
    assert people.feature_names == ("x", "a")
    assert read({**columns, "y": [1, 0, 1, 0]}, group="g", amount="a", drop="a").feature_names == ("x",)
    assert (people.groups.names, people.groups.codes.tolist()) == (("North", "(missing)"), [0, 1, 0, 0])
    assert people.amount.tolist() == [1, 2, 0, 4.5]


def test_giveaways():
    rng = np.random.default_rng(0)
    good = rng.random(300) < 0.9
    columns = {
        "noise": rng.normal(size=300),
        "recovered": np.where(good, 0, 1 + rng.random(300)),
        "written_off": np.where(good, np.nan, rng.random(300)),
        "stage": np.where(good, "closed", "court"),
    }
    warned = [
        note.split()[1] for note in read({**columns, "y": good}).notes if "gives the label away" in note
    ]
    assert warned == ["recovered", "written_off", "stage"]


HEADER = ["city", "y", "income", "opened"]
ROWS = [["Oslo", 1, 1.5, "2024-01-31"], ["Rome", 0, None, "2024-03-01"], ["Oslo", 0, 7.0, None]]


@pytest.fixture(scope="module")
def people():
    return pickle.loads(pickle.dumps(read(pl.DataFrame(ROWS, HEADER, orient="row"))))


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        np.array(ROWS, dtype=object)[:, [0, 2, 3]],
        pd.DataFrame(ROWS),
        pd.DataFrame(ROWS, columns=HEADER).astype({"opened": "datetime64[ns]"}),
        pl.DataFrame(ROWS, HEADER, orient="row").select("opened", "income", "city"),
    ],
)
def test_encode_repeats_the_training_encoding(people, rows):
    np.testing.assert_array_equal(people.encode(rows), people.x)


def test_encode_one_unusual_row(people):
    np.testing.assert_array_equal(people.encode([["Lima", None, None]])[0, :4], [0, 0, 0, people.x[1, 3]])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (pl.DataFrame({"city": ["Oslo"]}), "lacks the column 'income'"),
        ([["Oslo", 1]], "has 2 columns"),
        ([["Oslo", "much", None]], "row 1, column 2: 'much' is not a number"),
    ],
)
def test_encode_mistakes(people, rows, message):
    with pytest.raises(InputError, match=message):
        people.encode(rows)
