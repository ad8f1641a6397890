"""The outline of a page: sections of text, charts and tables. `page.py` turns it into HTML."""

from collections.abc import Mapping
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
    """A page for results that have no design of their own: their answer, and their tables as they are."""
    section = Section("The stored tables")
    for name, frame in sorted(tables.items(), key=lambda item: len(item[1])):  # Findings before raw runs.
        rows = [[number(c) if isinstance(c, float) else as_text(c) for c in row] for row in frame.rows()]
        heading, *headers = (words.replace("_", " ") for words in (name.capitalize(), *frame.columns))
        section.tables.append(TextTable(heading, headers, rows, frame, labels=len(headers)))
    return Page(title, [section], values={"assumptions": []})
