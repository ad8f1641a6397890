"""The columns that are not features: the label, the group and the amount."""

from difflib import SequenceMatcher

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Floats, Mask, frozen
from strategic_usage.core.english import listed, quoted
from strategic_usage.core.errors import InputError
from strategic_usage.core.population import Groups
from strategic_usage.data.columns import parsing
from strategic_usage.data.columns.contents import Measures, read_as
from strategic_usage.data.columns.values import Text
from strategic_usage.data.files.table import MISSING_NAME, Column

_MOST_CLASSES = 20
_YES = ("1", "true", "t", "yes", "y")


def read_labels(column: Column, good: object) -> tuple[Mask, Mask, list[str]]:
    """Which rows are good, which have no label, and the labels that count as bad."""
    text = Text(column)
    classes = _classes(text.words)
    sizes = text.sizes(classes)
    sizes.pop("", None)
    where = f"{column.source}, {column.title}"
    if not sizes:
        raise InputError(f"{where}: no row has a label.")
    wanted = _classes(parsing.tidy(pl.Series([str(good)])))[0]
    if wanted not in sizes:
        wanted = {"1": "true", "true": "1", "0": "false", "false": "0"}.get(wanted)
    values = listed(map(quoted, sorted(sizes, key=lambda name: -sizes[name])))
    if len(sizes) > _MOST_CLASSES:
        raise InputError(f"{where}: a label has at most {_MOST_CLASSES} values, but this has {values}.")
    if wanted not in sizes:
        raise InputError(f"{where}: the good value {quoted(good)} does not occur, only {values}.")
    if len(sizes) == 1:
        raise InputError(f"{where}: every label is {values}, but a market needs both good and bad users.")
    if slips := _slips(sizes, wanted):
        problem = f"looks like a slip among the labels {values}, so correct it or empty the cell"
        raise column.fault(text.where(classes.is_in(slips)), problem)
    return (
        text.where(classes == wanted).to_numpy(),
        text.where(classes == "").to_numpy(),
        sorted(sizes.keys() - {wanted}),
    )


def _classes(words: pl.Series) -> pl.Series:
    """One spelling for each number, so that 1, 1.0, +1 and 1,00 are one class."""
    numbers = words.str.replace(r"^(-?\d+),(\d\d?)$", "$1.$2").cast(pl.Float64, strict=False)
    return numbers.cast(pl.String).str.strip_suffix(".0").fill_null(words)


def _slips(sizes: dict[str, int], good: str) -> list[str]:
    """Values beyond the second that may be mistakes for the good one, and so must not count as bad."""

    def resembles_good(name: str) -> bool:
        same_sense = name.startswith(good) or good.startswith(name) or {name, good} <= set(_YES)
        return same_sense or SequenceMatcher(None, name, good).ratio() > 0.6

    users = sum(sizes.values())
    others = sorted(sizes.keys() - {good}, key=lambda name: (-sizes[name], resembles_good(name), name))
    return [
        name
        for name in others[1:]
        if (sizes[name] == 1 and users >= 10)
        or (resembles_good(name) and sizes[name] <= max(1, sizes[good] / 4))
    ]


def read_groups(column: Column) -> Groups:
    """Groups in order of name, each under its commonest spelling."""
    text = Text(column)
    spelled = text.spellings.cast(pl.String).str.strip_chars().str.replace(r"^(-?\d+)\.0$", "$1")
    names = (
        pl.DataFrame({"word": text.words, "name": spelled, "count": text.counts})
        .sort("count", "name", descending=[True, False])
        .unique("word", keep="first")
        .sort(pl.col("word") == "", pl.col("word").cast(pl.Float64, strict=False), "word")
    )
    codes = text.spread(text.codes(names["word"].to_list())).to_numpy()
    return Groups(tuple(name if word else MISSING_NAME for word, name, _ in names.rows()), frozen(codes))


def read_amounts(content: Measures | Text) -> Floats:
    column = content.column
    amounts = read_as(column, "number", content.convention if isinstance(content, Measures) else None)
    if (wrong := (amounts < 0).fill_null(True)).any():
        raise column.fault(wrong, "is no amount: each user needs one of at least 0")
    return np.asarray(amounts.to_numpy(), dtype=np.float64)
