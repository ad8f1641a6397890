"""Excel and OpenDocument workbooks."""

import logging
from typing import Any

import polars as pl

from strategic_usage.core.english import listed
from strategic_usage.core.errors import InputError
from strategic_usage.data.files.file import File
from strategic_usage.data.files.in_memory import from_frame
from strategic_usage.data.files.layout import HEAD_ROWS, find_layout
from strategic_usage.data.files.table import Table, fold
from strategic_usage.data.files.trimming import trimmed


def read_workbook(file: File, label: str, wanted: str | int | None) -> Table:
    import fastexcel

    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # It warns of every empty column.

    try:
        book = fastexcel.read_excel(file.data[:])
        names = book.sheet_names
        tops = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string")
            for name in (names if wanted is None else [_sheet_name(file, names, wanted)])
        }
        name, top = max(tops.items(), key=lambda item: _promise(item[1], label))
        source = f"{file.name} (sheet {name!r})" if len(names) > 1 else file.name
        layout = find_layout(source, top.to_polars().fill_null("").rows(), label)
        if layout.start >= top.total_height:
            return layout.table(source, pl.DataFrame())
        body = book.load_sheet(name, header_row=None, skip_rows=layout.start, schema_sample_rows=None)
        cells = from_frame(source, body.to_polars()).frame
    except fastexcel.FastExcelError:
        raise InputError(
            f"{file.name} is not a workbook that can be read: damaged, locked or zipped."
        ) from None
    return trimmed(layout.table(source, cells))


def _promise(top: Any, label: str) -> tuple[bool, ...]:
    """Ranks sheets, so that a cover page or a list of codes is passed over."""
    has_label = any(fold(label) in map(fold, row) for row in top.to_polars().fill_null("").rows())
    is_table = top.width > 1
    return is_table, top.visible == "visible", has_label and not label.isdecimal(), top.total_height > 20


def _sheet_name(file: File, names: list[str], wanted: str | int) -> str:
    choices = {str(k + 1): name for k, name in enumerate(names)} | {fold(name): name for name in names}
    if fold(str(wanted)) not in choices:
        raise InputError(f"{file.name} has no sheet {wanted!r}, only {listed(map(repr, names))}.")
    return choices[fold(str(wanted))]
