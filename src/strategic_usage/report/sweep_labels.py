"""Labels of a sweep's cells that fit a chart, and still differ."""

import re
from collections.abc import Sequence
from itertools import takewhile

import polars as pl

from strategic_usage.report.sweep_tables import label_text

_LONGEST = 22
_LONGEST_NAMED = 12
_WORDS = re.compile(r"[\w.=:#+-]+|.", re.DOTALL)


def short_values(values: pl.Series) -> list[str]:
    """One setting's value in each cell. Long ones lose what they all share, or are cut and numbered."""
    texts = [label_text(value) for value in values]
    distinct = list(dict.fromkeys(texts))
    short = {text: text for text in distinct}
    if len(long := [text for text in distinct if len(text) > _LONGEST]) > 1:
        short |= zip(long, _differing_parts(long), strict=True)
    short = {text: own if len(own) <= _LONGEST else own[: _LONGEST - 1] + "…" for text, own in short.items()}
    if len(set(short.values())) < len(short):
        short = {text: f"{own} #{k}" for k, (text, own) in enumerate(short.items(), 1)}
    return [short[text] for text in texts]


def short_names(cells: pl.DataFrame, varied: Sequence[str], separator: str = ", ") -> list[str]:
    """A name for each cell. Long values speak for themselves, but short ones need their setting's name."""
    columns = []
    for key in varied:
        texts = short_values(cells[key])
        columns.append(texts if max(map(len, texts)) > _LONGEST_NAMED else [f"{key} = {t}" for t in texts])
    return [separator.join(parts) for parts in zip(*columns, strict=True)] or ["all runs"] * len(cells)


def _differing_parts(texts: list[str]) -> list[str]:
    words = [_WORDS.findall(text) for text in texts]
    start = _shared_start(words)
    end = _shared_start([own[start:][::-1] for own in words])
    before, after = "…" if start else "", "…" if end else ""
    return [before + "".join(own[start : len(own) - end]) + after for own in words]


def _shared_start(words: list[list[str]]) -> int:
    return len(list(takewhile(lambda alike: len(set(alike)) == 1, zip(*words, strict=False))))
