"""Which rows are good, which are bad, and which have no outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from strategic_usage.core.arrays import Mask
from strategic_usage.core.english import listed, quoted
from strategic_usage.core.errors import InputError
from strategic_usage.data.columns import parsing
from strategic_usage.data.columns.text import Text
from strategic_usage.data.files.table import Column

_MOST_VALUES = 20
_SYNONYMS = {"1": "true", "true": "1", "0": "false", "false": "0"}


@dataclass(frozen=True, eq=False)
class Labels:
    """Masks over the rows, and the rows of each value that counts as `good`, as `bad` or as neither."""

    is_good: Mask
    is_empty: Mask
    is_other: Mask
    good: Mapping[str, int]
    bad: Mapping[str, int]
    other: Mapping[str, int]


def read_labels(column: Column, good: Sequence[str], bad: Sequence[str]) -> Labels:
    """`bad` may be empty if only one value is not good."""
    text = Text(column)
    classes = parsing.canonical(text.tidy).set(text.tidy.is_in(parsing.MISSING), "")
    sizes = dict(sorted(text.sizes(classes).items(), key=lambda item: -item[1]))
    sizes.pop("", None)
    names = text.names(classes)
    where = f"{column.source}, {column.title}"
    if not sizes:
        raise InputError(f"{where}: no row has a label.")
    commonest = list(sizes)[: _MOST_VALUES + 1]
    values = listed((quoted(names[word]) for word in commonest), most=_MOST_VALUES)
    if len(sizes) > _MOST_VALUES and not bad:
        raise InputError(f"{where}: a label has at most {_MOST_VALUES} values, but this has {len(sizes):,}.")

    def find(side: str, value: str) -> str:
        word = parsing.canonical(parsing.tidy(pl.Series([value])))[0]
        if (word := word if word in sizes else _SYNONYMS.get(word, word)) not in sizes:
            raise InputError(f"{where}: the {side} value {quoted(value)} does not occur, only {values}.")
        return word

    goods, bads = {find("good", value) for value in good}, {find("bad", value) for value in bad}
    if both := goods & bads:
        raise InputError(f"{where}: {quoted(names[min(both)])} cannot be both good and bad.")
    if not (rest := sizes.keys() - goods):
        raise InputError(f"{where}: every label is {values}, but a market needs both good and bad users.")
    if not bads and len(rest) > 1:
        counts = listed((f"{names[word]!r} ({size:,})" for word, size in sizes.items()), most=_MOST_VALUES)
        question = (
            "say which are --good and which --bad (repeat a flag for several), and the rest are skipped"
        )
        if slips := [word for word in rest if sizes[word] == 1]:
            slip = classes == max(slips, key=lambda word: text.where(classes == word).arg_max() or 0)
            problem = f"looks like a slip among the labels {counts}: correct it, or {question}"
            raise column.fault(text.where(slip), problem)
        raise InputError(f"{where}: the labels are {counts}, so {question}.")
    bads = bads or rest

    def rows(words: set[str]) -> Mask:
        return text.where(classes.is_in(list(words))).to_numpy()

    def tally(words: set[str]) -> dict[str, int]:
        return {names[word]: size for word, size in sizes.items() if word in words}

    return Labels(rows(goods), rows({""}), rows(rest - bads), tally(goods), tally(bads), tally(rest - bads))
