"""What each kind of file holds reaches the table unchanged, or is refused with the way on."""

import bz2
import datetime as dt
import gzip
import io
import lzma
import tarfile
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from strategic_usage.core import limits
from strategic_usage.core.errors import InputError
from strategic_usage.data.columns import read_contents
from strategic_usage.data.formats import open_table

PARQUET = Path(__file__).parent / "parquet"
CSV = b"x,y\n1.5,1\n2.5,0\n3.5,1\n"


def table_of(source):
    return open_table(source, label="y", decimal=None, sheet=None)


def first_column(source):
    return table_of(source).column(0).cells.to_list()


def values(source, decimal=None):
    """The first column as numbers, or as days since 1970 began."""
    table = table_of(source)
    contents = read_contents(table, range(table.frame.width), dates=None, decimal=decimal)
    return contents[0].values.to_list()


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (path := tmp_path / "t").write_bytes(content)
        return path

    return save


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def workbook(cells, *, formats=None, beside="a", edit=lambda sheet: None):
    """A sheet with `cells` under the heading x, then a column of text, then the label."""
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "other", "y"])
        sheet.write_column(1, 0, cells, book.add_format({"num_format": formats or "General"}))
        for row in range(1, len(cells) + 1):
            sheet.write_row(row, 1, [beside, row % 2])
        edit(sheet)
    return content.getvalue()


def parquet(frame):
    frame.write_parquet(content := io.BytesIO())
    return content.getvalue()


def tar():
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("t.csv"))
    return content.getvalue()


PACKERS = {
    "zip": lambda data: zipped({"in/": b"", "in/t": data, "__MACOSX/in/._t": b"x", ".DS_Store": b"x"}),
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
}


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
@pytest.mark.parametrize(
    "content", [CSV, workbook([1.5, 2.5, 3.5]), parquet(pl.read_csv(CSV))], ids=["csv", "xlsx", "parquet"]
)
def test_compressed(saved, pack, content):
    assert first_column(saved(pack(content))) == [1.5, 2.5, 3.5]


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
def test_compressed_and_cut_short(saved, pack):
    with pytest.raises(InputError, match="damaged or cut short"):
        table_of(saved(pack(CSV)[:-6]))


@pytest.mark.parametrize(
    "pack", [*PACKERS.values(), lambda data: zipped({"xl/workbook.xml": data})], ids=[*PACKERS, "xlsx"]
)
def test_a_bomb_is_refused(saved, monkeypatch, pack):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 100_000)
    with pytest.raises(InputError, match="over 200 times its size"):
        table_of(saved(pack(b"0" * 500_000)))


def test_a_bomb_is_refused_before_its_end(saved):
    endless = gzip.compress(b"0" * 10**7) * 1000
    with pytest.MonkeyPatch.context() as patch, pytest.raises(InputError, match=r"0\.1 GB of memory"):
        patch.setattr(limits, "free_memory", lambda: 60e6)
        table_of(saved(endless))


def test_a_parquet_file_is_sized_by_its_rows(saved, monkeypatch):
    path = saved(parquet(pl.select(x=pl.repeat(True, 10**7), y=True)))
    monkeypatch.setattr(limits, "free_memory", lambda: 1e8)
    with pytest.raises(InputError, match=r"needs about 0\.2 GB"):
        table_of(path)


def test_the_download_of_give_me_some_credit(shared_data):
    table = open_table(shared_data("cs-training.csv.zip"), label="SeriousDlqin2yrs", decimal=None, sheet=None)
    assert table.frame.shape == (150_000, 12)


REFUSED = {
    "2 files .'a.csv' and 'b.csv'.": zipped({"a.csv": CSV, "b.csv": CSV}),
    "is empty": zipped({}),
    "t is empty": gzip.compress(b""),
    "itself compressed": gzip.compress(gzip.compress(CSV)),
    "unusual method": zipped({"a.csv": CSV}, zipfile.ZIP_BZIP2),
    "archive: unpack it": gzip.compress(tar()),
    "before 1995.*save it as xlsx or CSV": b"\x09\x00\x04\x00\x02\x00\x10\x00" + bytes(50),
    "before 1995": b"\x09\x04\x06\x00\x00\x00\x10\x00" + bytes(50),
    "web page.*save it as xlsx or CSV": b"\r\n<HTML><table><tr><td>x,y</td></tr></table>",
    "or XML": b'<?xml version="1.0"?><Workbook/>',
    "SPSS": b"$FL2@(#) IBM SPSS STATISTICS",
    "Arrow": pl.read_csv(CSV).write_ipc(None).getvalue(),
    "damaged Parquet": parquet(pl.read_csv(CSV))[:-20],
    "not a workbook": b"\xd0\xcf\x11\xe0" + bytes(600),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refused(saved, message):
    with pytest.raises(InputError, match=message):
        table_of(saved(REFUSED[message]))


@pytest.mark.parametrize("start", ["PAR1", "PK", "BZh", "<30", "ARROW1"])
def test_a_heading_is_no_signature(saved, start):
    assert first_column(saved(start.encode() + b"_" + CSV)) == [1.5, 2.5, 3.5]


@pytest.mark.parametrize(("beside", "decimal"), [("2,50", None), ("a", ","), ("a", "."), ("a", None)])
def test_a_number_cell_is_never_read_again_as_text(saved, beside, decimal):
    cells, expected = [1.125, 2, 3.375, 4, "-", 1.5e-12], [1.125, 2, 3.375, 4, None, 1.5e-12]
    assert values(saved(workbook(cells, beside=beside)), decimal) == expected
    assert values(pd.DataFrame({"x": [Decimal("1.125"), *cells[1:]], "other": beside}), decimal) == expected


def test_text_among_number_cells_has_its_own_convention(saved):
    assert values(saved(workbook([1.125, "2,50", "1.250", 3.375]))) == [1.125, 2.5, 1250, 3.375]


@pytest.mark.parametrize("error", ["#NAME?", "#SPILL!", "#CALC!", "#DIV/0!", "#N/A"])
def test_an_error_cell_is_a_gap(saved, error):
    content = workbook([1.5, 0, 3.5], edit=lambda sheet: sheet.write_formula(2, 0, "=F()", None, error))
    with zipfile.ZipFile(io.BytesIO(content)) as archive:  # The writer takes newer errors for text.
        parts = {name: archive.read(name).replace(b't="str"', b't="e"') for name in archive.namelist()}
    assert first_column(saved(zipped(parts))) == [1.5, None, 3.5]


@pytest.mark.parametrize("last", ["-", None])
@pytest.mark.parametrize(
    ("formats", "cells", "days"),
    [
        ("[h]:mm", [1.125, 0.25, 3], [1.125, 0.25, 3]),
        ("hh:mm", [0.125, 0.25, 0.75], [0.125, 0.25, 0.75]),
        ("dd/mm/yyyy", [25_570, 25_571.5, 2_958_465], [1, 2.5, None]),
    ],
)
def test_times_in_a_workbook(saved, formats, cells, days, last):
    assert values(saved(workbook([*cells, last], formats=formats))) == [*days, None]


def test_a_merged_cell_holds_for_all_its_rows(saved):
    def merge(sheet):
        sheet.merge_range("A2:A13", "north")
        sheet.merge_range("A15:A16", "south")
        sheet.merge_range("A18:C20", "Source: the bank")

    content = workbook([None] * 15, edit=merge)
    assert first_column(saved(content)) == ["north"] * 12 + [None] + ["south"] * 2


def test_open_document(saved):
    cell = '<table:table-cell office:value-type="float" office:value="{}"/>'.format
    rows = "".join(f"<table:table-row>{cell(x)}{cell(1)}</table:table-row>" for x in (1.5, 2))
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest/>",
        "content.xml": f'<document><table:table table:name="s">{rows}</table:table></document>',
    }
    assert first_column(saved(zipped(parts))) == [1.5, 2]


def test_a_sheet_with_no_data(saved):
    assert table_of(saved(workbook([]))).frame.height == 0


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("int96", [dt.datetime(2020, 1, 1), dt.datetime(2021, 1, 1, 12), None, None]),
        ("offset", [dt.datetime(2020, 1, 1, 5, 30), dt.datetime(2021, 1, 1, 17, 30)] * 2),
        ("period", [dt.date(2020, month, 1) for month in (1, 2, 3, 4)]),
        ("interval", ["0 to 1", "1 to 2", "2 to 3", "3 to 4"]),
    ],
)
def test_parquet_from_other_programs(name, expected, capfd):
    assert first_column(PARQUET / f"{name}.parquet") == expected
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/London", "America/Chicago", "Asia/Kolkata", "UTC"])
def test_a_time_with_a_zone_is_the_local_one(saved, zone):
    local = pl.Series("x", [dt.datetime(2021, month, 1) for month in (1, 4, 10)])
    frame = pl.DataFrame({"x": local.dt.replace_time_zone(zone), "y": 1})
    zoned = pd.DataFrame({"x": pd.DatetimeIndex(local.to_list()).tz_localize(zone)})
    days = local.dt.epoch("d").to_list()
    assert values(frame) == values(zoned) == values(zoned.astype(object)) == days
    assert values(saved(frame.write_csv().encode())) == values(saved(parquet(frame))) == days


def test_a_parquet_column_that_cannot_be_read_is_named():
    with pytest.raises(InputError, match="column 'when': decimals of over 38 digits"):
        table_of(PARQUET / "decimal256.parquet")


@pytest.mark.parametrize(
    "cells",
    [
        np.array(["1970-01-02", "1970-01-03", "9999-12-31"], "M8[s]"),
        [dt.date(1970, 1, 2), dt.date(1970, 1, 3), dt.date.max],
        [dt.datetime(1970, 1, 2), dt.datetime(1970, 1, 3), dt.datetime.max],
        [pd.Timestamp("1970-01-02"), pd.Timestamp("1970-01-03"), pd.Timestamp.max],
        pd.Series([pd.Timestamp("1970-01-02"), pd.Timestamp("1970-01-03"), pd.Timestamp.min], dtype=object),
        pd.PeriodIndex(["1970-01-02", "1970-01-03", None], freq="D"),
    ],
)
def test_the_end_of_time_is_a_gap(cells):
    assert values(pd.DataFrame({"x": cells})) == [1, 2, None]


@pytest.mark.parametrize("separator", [b",", b";"])
def test_a_padded_code_far_down_keeps_its_column_text(saved, separator):
    top = b"x,y\n" + b"".join(b"%d,1\n" % code for code in range(10_000, 10_400)) + b"NA,1\n"
    assert first_column(saved((top + b"06378,0\n").replace(b",", separator)))[-1] == "06378"
    assert first_column(saved((top + b"6378,0\n").replace(b",", separator)))[-2:] == [None, 6378]


def test_na_is_a_gap_only_among_numbers(saved):
    table = table_of(saved(b"region,x,z,y\nEU,1.5,?,1\nNA,NA,2,0\nEU,2.5,3,1\n"))
    assert table.frame.row(1) == ("NA", None, 2, 0)
    assert table.frame.row(0) == ("EU", 1.5, None, 1)
