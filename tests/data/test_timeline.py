"""Dated tables: their periods, and what becomes of their other dates."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import strategic_usage as su
from strategic_usage.core.origin import Calendar

ROWS = 1200
RNG = np.random.default_rng(0)
FIRST = date(2021, 3, 17)


def days(offsets):
    return [FIRST + timedelta(int(offset)) for offset in offsets]


OPENED = RNG.permutation(np.arange(ROWS) * 700 // ROWS)
AGE = RNG.integers(7000, 25000, ROWS)
LOANS = pl.DataFrame({"opened": days(OPENED), "x": RNG.normal(size=ROWS), "y": RNG.random(ROWS) < 0.7})


def read(table=LOANS, **options):
    return su.read_population(table, **{"label": "y", "good": True, "date": "opened", **options})


@pytest.mark.parametrize(
    ("period", "cut"), [("day", "1d"), ("week", "1w"), ("month", "1mo"), ("quarter", "1q"), ("year", "1y")]
)
def test_each_row_is_in_the_period_of_its_date(period, cut):
    people = read(period=period)
    starts = [people.origin.calendar.start(int(k)) for k in people.periods]
    assert starts == LOANS["opened"].dt.truncate(cut).to_list() and people.periods.min() == 0
    assert list(people.origin.columns) == ["x"] and people.origin.date_column == "opened"


@pytest.mark.parametrize(
    ("opened", "unit"),
    [
        (days(OPENED), "month"),
        (days(OPENED // 5), "week"),
        (days(OPENED // 30), "day"),
        (days(OPENED * 6), "quarter"),
        ([f"2021-{1 + k % 6:02}" for k in OPENED], "month"),
        ([202101 + k % 6 for k in OPENED], "month"),
        ([f"{2020 + k % 2} Q{1 + k // 2 % 4}" for k in OPENED], "quarter"),
        ([2010 + k % 5 for k in OPENED], "year"),
        ([datetime(2021, 1, 1) + timedelta(hours=int(k)) for k in OPENED], "day"),
    ],
)
def test_the_period_suits_the_dates(opened, unit):
    assert read(LOANS.with_columns(opened=pl.Series(opened))).origin.calendar.unit == unit


def test_earlier_dates_are_ages_and_later_ones_leaks():
    closed = days(OPENED + np.where(LOANS["y"], 1000, 183))
    table = LOANS.with_columns(born=pl.Series(days(OPENED - AGE)), closed=pl.Series(closed))
    people = read(table, prepare="standard")
    assert people.feature_names == ("x", "born")
    np.testing.assert_allclose(people.x[:, 1], (AGE - AGE.mean()) / AGE.std())
    assert people.origin.later_dates == {"closed": pytest.approx(6, abs=0.1)}
    assert any(note.startswith("Left out closed (a leak") for note in people.notes)
    np.testing.assert_array_equal(people.encode(table.select("born", "x", "opened")[:3]), people.x[:3])
    with pytest.raises(su.InputError, match="lacks the column 'opened'"):
        people.encode(table.drop("opened"))
    assert "closed" in read(table, trust="closed").origin.columns


def test_rows_without_a_date_or_an_outcome_are_skipped_and_counted():
    row, late = pl.int_range(pl.len()), pl.col("opened") >= date(2023, 1, 1)
    status = pl.when(late & (row % 2 == 0)).then(pl.lit("open")).otherwise(pl.col("y").cast(str))
    table = LOANS.with_columns(opened=pl.when(row >= 5).then(pl.col("opened").cast(str)), y=status)
    people = read(table, bad=False)
    dated = table.drop_nulls()
    by_month = dated.group_by(pl.col("opened").str.head(7)).agg((pl.col("y") == "open").mean()).sort("opened")
    own = people.origin.profile
    shares = own.pending / np.sum([own.pending, own.good, own.bad], axis=0)
    assert shares == pytest.approx(by_month["y"].to_list())
    assert len(people) == (dated["y"] != "open").sum()
    assert f"{(table[:5]['y'] != 'open').sum()} rows with no date" in people.notes[2]


def test_the_date_is_looked_for_only_when_asked():
    table = LOANS.with_columns(born=pl.Series(days(OPENED - AGE)))
    for features in (None, ["x"]):
        found = read(table, date="auto", features=features)
        assert found.origin.date_column == "opened" and "'opened'" in found.notes[0]
    for asked in (None, "none"):
        assert read(table, date=asked).periods is None
    undated = read(table, date="auto", drop="opened")
    assert undated.periods is None and "undated" in undated.notes[0]
    with pytest.raises(su.InputError, match=r"any of 'opened' and 'paid'.*--date"):
        read(table.with_columns(paid=pl.Series(days(OPENED + 3))), date="auto")


@pytest.mark.parametrize(
    ("opened", "options", "message"),
    [
        (days(OPENED % 30), {"period": "month"}, "only 2 months.*shorter --period"),
        (days(OPENED * 0), {}, "a replay needs 3 periods.*leave --date out"),
        (OPENED + 5000, {}, "must be a date"),
        (OPENED / 7, {}, "must be a date"),
        (OPENED, {"period": "month"}, "own numbers, so leave --period out"),
        (OPENED, {"as_of": "2024-01-31"}, "--as-of needs the day of application"),
        (days(OPENED), {"as_of": "31/01/2024"}, "as in 2024-12-31"),
        ([None] * ROWS, {}, "both good and bad rows must be left after skipping 1,200 rows with no date"),
        (days(OPENED), {"period": "fortnight"}, "Unknown period"),
        (days(OPENED), {"date": None, "period": "month"}, "give --date"),
        (days(OPENED), {"date": "y"}, "label cannot be the date"),
    ],
)
def test_mistakes(opened, options, message):
    with pytest.raises(su.InputError, match=message):
        read(LOANS.with_columns(opened=pl.Series(opened)), **options)


@pytest.mark.parametrize("options", [{}, {"missing": "1900-01-01"}, {"date": "auto"}])
@pytest.mark.parametrize("others", [[], [date(2012, 5, 1), date(2020, 11, 2), date(2032, 1, 1)]])
def test_stray_dates_are_skipped(others, options):
    strays = [date(1900, 1, 1), *others]
    people = read(LOANS.with_columns(opened=pl.Series([*strays, *days(OPENED[len(strays) :])])), **options)
    np.testing.assert_array_equal(people.periods, read(LOANS[len(strays) :]).periods)


@pytest.mark.parametrize(
    "written",
    [
        lambda day: 44272 + day,
        lambda day: [f"{44272 + k},5" for k in day],
        lambda day: 1615939200 + 86400 * day + 86399,
        lambda day: 1000 * (1615939200 + 86400 * day),
    ],
)
def test_a_named_date_may_be_a_count_of_days_or_seconds(written):
    table = LOANS.with_columns(born=pl.Series(days(OPENED - AGE)))
    counts = table.with_columns(opened=pl.Series(written(OPENED)))
    dated, people = read(table), read(counts, decimal=",")
    assert people.origin.calendar == dated.origin.calendar and (people.periods == dated.periods).all()
    np.testing.assert_array_equal(people.encode(counts[:3]), dated.x[:3])


def test_lending_club(shared_data):
    people = read(shared_data("lending_club.csv"), label="default_12m", good=0, date="auto")
    assert (people.origin.calendar, people.periods.max()) == (Calendar(date(2007, 6, 1), "month"), 54)
    assert list(people.origin.later_dates) == ["last_pymnt_d"]
    assert {"total_pymnt", "recoveries", "loan_status"} <= set(people.origin.leaks)
