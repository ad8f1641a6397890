"""One table, saved in many ways, gives one population."""

import datetime as dt
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from strategic_usage.data.read import read_population

rng = np.random.default_rng(0)
HEADER = ["id", "city", "opened", "income", "y"]
CITY = rng.choice(["Málaga", "São Paulo", "Zürich"], 40)
DAY = rng.integers(0, 700, 40)
INCOME = rng.uniform(500, 90_000, 40).round(2)
GOOD = rng.random(40) < 0.5
ROWS = [
    [k + 1, str(CITY[k]), dt.date(2023, 1, 1) + dt.timedelta(int(DAY[k])), float(INCOME[k]), int(GOOD[k])]
    for k in range(40)
]


def standardised(*columns):
    x = np.column_stack(columns).astype(float)
    return (x - x.mean(0)) / x.std(0)


def check(people):
    expected = standardised(*(city == CITY for city in np.unique(CITY)), DAY, INCOME)
    np.testing.assert_allclose(people.x, expected, atol=1e-10)
    np.testing.assert_array_equal(people.y > 0, GOOD)


def text(separator=",", date="%Y-%m-%d", number=str, word=str):
    rows = [[str(k), word(city), f"{day:{date}}", number(income), str(y)] for k, city, day, income, y in ROWS]
    return "".join(separator.join(row) + "\n" for row in [HEADER, *rows])


def european(number):
    return f"{number:,.2f} €".translate(str.maketrans(",.", ".,"))


SAVED = {
    "plain": text(),
    "tabs": text("\t"),
    "pipes": text(" | "),
    "runs of spaces": text("   ", word='"{}"'.format).replace("\n", " \n  "),
    "padded quotes": text(", ", number='"${:,.2f}"'.format),
    "European": text(";", "%d.%m.%Y", european).encode("cp1252"),
    "Windows-1252": text().encode("cp1252"),
    "UTF-16": text("\t").encode("utf-16"),
    "byte-order mark": text().encode("utf-8-sig"),
    "CRLF": text().replace("\n", "\r\n"),
    "CR": text().replace("\n", "\r"),
    "decomposed accents": text().replace("ü", unicodedata.normalize("NFD", "ü"), 3),
    "case and NUL": text().replace("Zürich", "ZÜRICH \0", 3).replace(",y", ", Y "),
    "month first": text(date="%m/%d/%y"),
    "month names": text(";", "%B %d, %Y"),
    "times": text(date="%Y-%m-%dT%H:%M:%SZ"),
    "title": "Loans, by city\n\n" + text(),
    "padded title": "Loans,,,,\nExported,2024-01-01,,,\n,,,,\n" + text(),
    "units": text().replace("y\n", "y\n,,,EUR,\n", 1),
    "empty rows": text().replace("\n7,", "\n\n,,,,\n  \n7,"),
    "footer": text() + "Total,,,123456.5,21\n\nSource: the bank\n",
    "trailing separators": text().replace("\n", ",\n"),
    "spaces, and decimal commas": text(
        " ", number=lambda x: f"{x:.2f}".replace(".", ","), word='"{}"'.format
    ),
    "titles that split like the rows": "Loan export\nJanuary 2024\n"
    + text(date="%Y-%m-%d 00:00", word=lambda city: city.replace(" ", "-")),
    "row names of R": text().removeprefix("id,"),
}


@pytest.mark.parametrize("name", SAVED)
def test_text_files(read_text, name):
    check(read_text(SAVED[name]))


@pytest.mark.parametrize(
    "name", ["plain", "European", "title", "padded title", "units", "trailing separators"]
)
def test_label_by_position(read_text, name):
    check(read_text(SAVED[name], label=5))


def test_no_header(read_text):
    check(read_text(text().split("\n", 1)[1], label="5"))


@pytest.mark.parametrize("separator", ";\t| ")
def test_no_header_and_a_comma_in_every_line(read_text, separator):
    rows = text(separator, number=lambda x: f"{x:.2f}".replace(".", ","), word='"{}"'.format)
    check(read_text("Loans, 2023\n" + rows.split("\n", 1)[1], label=5))


def test_a_last_letter_that_could_begin_one_of_utf_8(read_text):
    assert read_text("x,y\n1,no\n2,café".encode("cp1252"), good="café").y.tolist() == [-1, 1]


def test_skipped_rows_are_counted(read_text):
    people = read_text("Loans\n\n" + text().replace("\n7,", "\n\n7,") + "41,Zürich,,5,\nTotal,,,9,21\n")
    check(people)
    assert people.notes[1] == (
        "Skipped 2 rows above the table, 1 row of totals or remarks below the table, "
        "1 empty row and 1 row with no label."
    )


@pytest.mark.parametrize("sheet", [None, "loans", 2])
def test_workbook(tmp_path, sheet):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        book.add_worksheet("Cover").write(0, 0, "Confidential")
        loans = book.add_worksheet("Loans")
        for index, row in enumerate([["Loans"], [], HEADER, *ROWS, [], ["Total", None, None, 5.5]]):
            loans.write_row(index + 2, 1, row)
    check(read_population(tmp_path / "t.xlsx", label="y", good=1, sheet=sheet, prepare="standard"))


@pytest.mark.parametrize("name", ["t[1]*.parquet", "t[1]*.csv"])
def test_paths_are_not_patterns(tmp_path, name):
    frame = pl.DataFrame(ROWS, HEADER, orient="row")
    (frame.write_csv if name.endswith("csv") else frame.write_parquet)(tmp_path / name)
    people = read_population(tmp_path / name, label="y", good=1, prepare="standard")
    check(people)
    assert str(tmp_path) not in " ".join(people.notes)


@pytest.mark.parametrize(
    "types",
    [
        {},
        dict.fromkeys(HEADER, str),
        {"id": "Int64", "city": "category", "opened": "datetime64[s]", "income": "Float64", "y": "boolean"},
    ],
)
def test_pandas(types):
    check(
        read_population(
            pd.DataFrame(ROWS, columns=HEADER).astype(types), label="y", good=1, prepare="standard"
        )
    )


def test_first_accent_far_down(read_text):
    content = "x,y\n" + "1,open\n" * 20_000 + "2,réglé\n" * 3
    assert read_text(content.encode("cp1252"), good="réglé").counts["good"] == 3


@pytest.mark.parametrize(
    ("name", "label", "good", "counts"),
    [
        ("data_banknote_authentication.txt", 5, 1, (610, 762, 4)),
        ("german.data", 21, 1, (700, 300, 61)),
        ("crx.data", 16, "+", (307, 383, 53)),
        ("bank.csv", "y", "yes", (521, 4000, 51)),
        ("taiwan_default.csv", "Y", 0, (23364, 6636, 23)),
        ("taiwan_default.csv", "default payment next month", 0, (23364, 6636, 23)),
        ("taiwan_default.csv", 25, 0, (23364, 6636, 23)),
        ("agaricus-lepiota.data", 1, "e", (4208, 3916, 116)),
        ("spambase.data", 58, 0, (2788, 1813, 57)),
    ],
)
def test_public_data(shared_data, name, label, good, counts):
    people = read_population(shared_data(name), label=label, good=good, prepare="standard")
    assert tuple(people.counts.values())[1:] == counts


def test_banknote_is_standardised_exactly(shared_data):
    path = shared_data("data_banknote_authentication.txt")
    x = read_population(path, label=5, good=1, prepare="standard").x
    np.testing.assert_allclose(x, standardised(np.loadtxt(path, delimiter=",")[:, :4]), rtol=0, atol=1e-12)
    assert x.flags.c_contiguous


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("word", ["£5", "€3", "café", "it’s"])
def test_a_lone_special_character(read_text, encoding, word):
    assert read_text(f"x,y\n1,no\n2,{word}\n".encode(encoding), good=word).y.tolist() == [-1, 1]


def test_index_written_by_pandas(read_text):
    frame = pd.DataFrame({"x": INCOME, "y": GOOD})
    assert read_text(frame[frame.x > 20_000].to_csv()).feature_names == ("x",)
