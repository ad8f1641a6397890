"""What lenders' own systems write: codes, placeholders, and dates in many forms."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import strategic_usage as su

ROWS = 1200
RNG = np.random.default_rng(0)
GOOD = RNG.random(ROWS) < 0.7
INCOME = RNG.lognormal(10, 0.5, ROWS)
OPENED = [date(2019, 1, 1) + timedelta(int(day)) for day in RNG.integers(1095, size=ROWS)]
BORN = [day - timedelta(int(age)) for day, age in zip(OPENED, RNG.integers(7000, 25000, ROWS), strict=True)]
CLOSED = [day + timedelta(400) for day in OPENED]


def read(columns, **options):
    return su.read_population(pl.DataFrame({"y": GOOD} | columns), label="y", good=True, **options)


def every(step, cell, cells):
    return [cell if row % step == 0 else own for row, own in enumerate(cells)]


def written(days, form):
    return [day.strftime(form) for day in days]


def flagged(people):
    return {name.partition("=")[2] for name in people.feature_names if "=" in name}


@pytest.mark.parametrize("codes", [(-9, -8, -7), (9999997, 9999998, 9999999)])
def test_each_of_several_special_codes_is_flagged(codes):
    income = np.concatenate([np.repeat(codes, 50), INCOME[150:]])
    assert flagged(read({"income": income})) == set(map(str, codes))


def test_a_wild_value_does_not_hide_a_code():
    income = np.concatenate([[1e12], np.full(50, 999999), np.zeros(99), INCOME[150:]])
    assert flagged(read({"income": income})) == {"0", "999999"}


def test_small_counts_are_no_codes():
    assert flagged(read({"late": np.minimum(RNG.geometric(0.5, ROWS) - 1, 5)})) == {"0", "5"}


@pytest.mark.parametrize("name", ["purpose_cd", "sic2", "Region", "branch"])
def test_numbers_under_the_name_of_a_code_are_categories(name):
    assert f"{name}: 9 categories." in read({name: np.arange(ROWS) % 9 * 37}).notes


def test_a_foreign_postcode_is_one_more_category():
    codes = every(20, "K1A 0B1", [str(10001 + row % 31) for row in range(ROWS)])
    assert "zip: 32 categories." in read({"zip": codes}).notes


@pytest.mark.parametrize("name", ["DAYS_ID_PUBLISH", "id_score"])
def test_a_quantity_that_mentions_an_id_is_kept(name):
    assert name in read({name: INCOME.round(), "other": INCOME}).feature_names


def test_numbers_with_one_unit_of_time_are_numbers():
    months = RNG.integers(1, 300, ROWS)
    people = read({"at_address": [f"{count} months" for count in months]})
    np.testing.assert_array_equal(people.x, read({"at_address": months}).x)
    np.testing.assert_array_equal(people.encode([[f"{months[0]} months"]]), people.x[:1])
    assert "term: 2 categories." in read({"term": np.where(months > 99, "60 months", "36 months")}).notes


def test_many_words_among_numbers_do_not_lose_the_column():
    cells = [f"reason {chr(97 + row % 20)}" if row < 200 else str(own) for row, own in enumerate(INCOME)]
    with pytest.raises(su.InputError, match="--missing 'reason a'"):
        read({"income": cells, "other": INCOME})


@pytest.mark.parametrize("form", ["%d%b%Y:%H:%M:%S", "%d-%b-%y %I.%M.%S.000000 %p", "%b %d, %y"])
def test_dates_as_sas_and_oracle_write_them(form):
    expected = read({"born": BORN, "opened": OPENED}, date="opened")
    people = read({"born": written(BORN, form), "opened": OPENED}, date="opened")
    np.testing.assert_array_equal(people.x, expected.x)


@pytest.mark.parametrize(
    ("form", "placeholder"),
    [("%Y%m%d", "0"), ("%Y%m%d", "99991231"), ("%Y-%m-%d", "1900-01-01"), ("%Y-%m-%d", "2099-12-31")],
)
def test_a_placeholder_among_earlier_dates_is_a_gap(form, placeholder):
    columns = {"born": every(20, placeholder, written(BORN, form)), "opened": OPENED}
    people = read(columns, date="opened")
    expected = read({"born": every(20, None, BORN), "opened": OPENED}, date="opened")
    np.testing.assert_array_equal(people.x, expected.x)
    np.testing.assert_array_equal(people.encode(pl.DataFrame(columns).head(2)), expected.x[:2])


@pytest.mark.parametrize("form", ["%Y%m%d", "%Y%m"])
def test_later_dates_written_as_numbers_are_a_leak(form):
    closed = every(2, 0, map(int, written(CLOSED, form)))
    people = read({"income": INCOME, "closed": closed, "opened": OPENED}, date="opened")
    assert list(people.origin.columns) == ["income"]
    assert any(note.startswith("Left out closed (a leak") for note in people.notes)


def test_a_common_placeholder_does_not_begin_the_history():
    people = read({"income": INCOME, "opened": every(20, date(1970, 1, 1), OPENED)}, date="opened")
    assert len(people) == ROWS - ROWS // 20 and people.origin.calendar.first.year > 1970


def test_a_few_gaps_do_not_make_a_later_date_the_application():
    with pytest.raises(su.InputError, match="'opened' and 'closed'"):
        read({"income": INCOME, "opened": every(200, None, OPENED), "closed": CLOSED}, date="auto")
    people = read({"income": INCOME, "opened": OPENED, "closed": every(200, None, CLOSED)}, date="auto")
    assert people.origin.date_column == "opened"


def test_recoveries_on_half_of_the_bad_loans_are_a_leak():
    recovered = np.where(GOOD, 0, every(2, 0, RNG.random(ROWS)))
    assert read({"income": INCOME, "recovered": recovered}).origin.leaks == ("recovered",)


@pytest.mark.parametrize("originals", [6, 30])
def test_copies_with_keys_of_their_own_are_found(originals):
    source = np.where(GOOD, np.arange(ROWS), ROWS + np.arange(ROWS) % originals)
    a, b = RNG.normal(size=(2, ROWS + originals))[:, source]
    people = read({"a": a, "b": b, "appl": RNG.permutation(ROWS) * 7})
    assert len(np.unique(people.identities)) == GOOD.sum() + originals


def test_the_notes_show_a_placeholder_among_customers():
    people = read({"income": INCOME, "customer": every(4, 0, range(ROWS))}, id="customer")
    assert "Counted 901 customers; the largest has 300 rows." in people.notes
