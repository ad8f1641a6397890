"""The outline of a page: sections of text, charts and tables. `page.py` turns it into HTML."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import polars as pl

from strategic_usage.report.text_table import TextTable, as_text, number

if TYPE_CHECKING:
    from strategic_usage.report.charts import Chart

About = Mapping[str, Any]
Tables = Mapping[str, pl.DataFrame]
"""The two parts of stored results, from which alone a page is made."""


@dataclass
class Section:
    """A heading, then paragraphs, captioned charts and tables."""

    title: str
    charts: list[tuple[str, "Chart"]] = field(default_factory=list)
    tables: list[TextTable] = field(default_factory=list)
    text: list[str] = field(default_factory=list)


@dataclass
class Page:
    """A title and sections. Its `template`, in templates/, also gets `about` and each of `values`."""

    title: str
    sections: list[Section]
    template: str = "base.html"
    values: dict[str, Any] = field(default_factory=dict)


def plain_page(title: str, about: About, tables: Tables) -> Page:
    """A page for results that have no design of their own: the answer, and all that is stored, as it is."""
    findings = list(_nested("advice", about.get("advice", {})))
    frames = [_as_it_is(name, frame.columns, frame.rows(), frame) for name, frame in tables.items()]
    sections = [Section("The findings", tables=findings), Section("The stored tables", tables=frames)]
    return Page(title, [section for section in sections if section.tables], values={"assumptions": []})


def _nested(name: str, values: About) -> Iterator[TextTable]:
    """A table of a mapping's plain values, and then one for each mapping or list of mappings in it."""
    inner = {key: value for key, value in values.items() if isinstance(value, dict) or _is_records(value)}
    if plain := [(key, value) for key, value in values.items() if key not in inner]:
        yield _as_it_is(name, ["name", "value"], plain)
    for key, value in inner.items():
        if isinstance(value, dict):
            yield from _nested(f"{name}: {key}", value)
        else:
            frame = pl.json_normalize(value, strict=False, infer_schema_length=None)
            yield _as_it_is(f"{name}: {key}", frame.columns, frame.rows(), frame)


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _as_it_is(name: str, headers: list[str], rows: list[Any], data: pl.DataFrame | None = None) -> TextTable:
    cells = [[number(cell) if isinstance(cell, float) else as_text(cell) for cell in row] for row in rows]
    headers = [header.replace("_", " ") for header in headers]
    return TextTable(name.replace("_", " ").capitalize(), headers, cells, data, labels=len(headers))
