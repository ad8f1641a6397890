"""Habits of real exports that were once misread."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import strategic_usage as su

ROWS = 240
LABELS = [k % 3 > 0 for k in range(ROWS)]
NOISE = np.random.default_rng(0).normal(size=ROWS).round(2)
DAYS = [date(2021 + k % 3, 1 + k * 7 % 12, 1) for k in range(ROWS)]
GERMAN = ["Jan", "Feb", "Mär", "Apr", "Mai", "Jun", "Jul", "Aug", "Sep", "Okt", "Nov", "Dez"]


def _read(tmp_path, separator=",", **columns):
    pl.DataFrame(columns | {"y": LABELS}).write_csv(tmp_path / "t.csv", separator=separator)
    return su.read_population(tmp_path / "t.csv", label="y", good=True, prepare="standard")


@pytest.mark.parametrize(
    "spell",
    [
        lambda day: f"{day:%Y%m%d}",
        lambda day: f"{day:%b-%y}",
        lambda day: f"{day:%m/%Y}",
        lambda day: f"{day:%d}. {GERMAN[day.month - 1]} {day:%Y}",
    ],
)
def test_other_spellings_of_dates(tmp_path, spell):
    people, days = _read(tmp_path, opened=list(map(spell, DAYS))), np.array([day.toordinal() for day in DAYS])
    np.testing.assert_allclose(people.x[:, 0], (days - days.mean()) / days.std(), atol=1e-9)
    np.testing.assert_allclose(people.encode(pl.read_csv(tmp_path / "t.csv")), people.x, atol=1e-9)


@pytest.mark.parametrize("never", ["9999-12-31", "0001-01-01", "0000-00-00"])
def test_a_placeholder_date_is_a_gap(tmp_path, never):
    days = [str(date(2022, 1, 1) + timedelta(k)) for k in range(ROWS - 9)]
    np.testing.assert_array_equal(
        _read(tmp_path, d=days + [never] * 9).x, _read(tmp_path, d=days + [None] * 9).x
    )


@pytest.mark.parametrize(
    ("name", "prefix"), [("customer_id", "C"), ("customer_id", ""), ("Kundennummer", "")]
)
def test_an_identifier_that_repeats_is_no_feature(tmp_path, name, prefix):
    people = _read(tmp_path, x=NOISE, **{name: [f"{prefix}{700 + k // 4}" for k in range(ROWS)]})
    assert people.feature_names == ("x",) and "identifier that repeats" in " ".join(people.notes)
    assert len(_read(tmp_path, x=NOISE, branch_id=[f"B{k % 5}" for k in range(ROWS)]).feature_names) == 6


def test_a_column_that_marks_most_bad_users_and_no_good_one_is_pointed_out(tmp_path):
    recovered = [0 if good or k % 30 == 0 else 50 + k * k for k, good in enumerate(LABELS)]
    warnings = [note for note in _read(tmp_path, x=NOISE, recovered=recovered).notes if "Warning" in note]
    assert [note.split()[1] for note in warnings] == ["recovered"]


def test_thousands_or_decimals_between_tabs_are_not_guessed(tmp_path):
    with pytest.raises(su.InputError, match="--decimal"):
        _read(tmp_path, "\t", amount=[f"{10 + k % 80}.400" for k in range(ROWS)])


def test_a_cover_sheet_is_passed_over(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("Cover").write_row(0, 0, ["Prepared by", "Risk"])
        pl.DataFrame({"x": NOISE, "y": LABELS}).write_excel(book, "Data")
    assert len(su.read_population(tmp_path / "t.xlsx", label="y", good=True)) == ROWS
