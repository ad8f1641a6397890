"""What a page is made from, and what it is made of."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import polars as pl

from strategic_usage.report.text_table import Table

if TYPE_CHECKING:
    from strategic_usage.report.charts import Chart

About = Mapping[str, Any]
Tables = Mapping[str, pl.DataFrame]


@dataclass
class Section:
    """A heading, then paragraphs, captioned charts and tables."""

    title: str
    charts: list[tuple[str, "Chart"]] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    text: list[str] = field(default_factory=list)


@dataclass
class Page:
    """`template` is a file in templates/. It also gets `about`, and each of `values` by name."""

    title: str
    sections: list[Section]
    template: str = "base.html"
    values: dict[str, Any] = field(default_factory=dict)
