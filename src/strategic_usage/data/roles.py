"""The columns that the caller names: the label, group, customer, amount, stakes and weight."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Indices, Mask, frozen
from strategic_usage.core.english import listed, quoted
from strategic_usage.core.errors import InputError
from strategic_usage.core.limits import FEWEST_DESCRIBED
from strategic_usage.core.origin import MISSING_NAME
from strategic_usage.core.population import Groups
from strategic_usage.data import parsing
from strategic_usage.data.columns import Content, Format, Measures, Text
from strategic_usage.data.table import Column, Table

Columns = Iterable[str | int] | str | int

STAKES = ("gain", "cost")
SIZES = ("amount", *STAKES, "weight")
"""The roles whose columns hold numbers. All but the weight are features too."""

_FEATURES_TOO = ("amount", *STAKES)
_MOST_LABELS = 20
_SYNONYMS = {"1": "true", "true": "1", "0": "false", "false": "0"}
_NO_LOAN = r"declin|reject|refus|denied|withdr|cancel|turned down|not (approved|taken|funded|booked)"
_RUNNING = r"\b(running|current|open|active|live|ongoing|outstanding)\b"
_OUT_OF_LINE = 30  # Times the next largest.
_LARGEST_FEW, _ENOUGH_ROWS = 0.05, 20


class Request:
    """What the caller said of each column, by its index.

    `candidates` may become features, and those `insisted` on do even if they look like identifiers or
    free text. Nothing was said of the `spare` ones, so one of them may be the day of application.
    """

    def __init__(
        self,
        table: Table,
        roles: Mapping[str, str | int | None],
        *,
        features: Columns | None,
        drop: Columns,
        categories: Columns,
        trust: Columns,
        skip: Columns,
    ) -> None:
        def find(columns: Columns) -> frozenset[int]:
            return frozenset(map(table.find, [columns] if isinstance(columns, str | int) else columns))

        self.roles = {role: table.find(column) for role, column in roles.items() if column is not None}
        named = frozenset() if features is None else find(features)
        for role, index in self.roles.items():
            where = table.column(index).place
            if role not in _FEATURES_TOO and index in named:
                raise InputError(f"{where}: the {role} cannot be a feature too.")
            if role != "label" and index == self.roles["label"]:
                raise InputError(f"{where}: the label cannot be the {role} too.")
        self.skipping = find(skip)
        for index in self.skipping - {self.roles.get(role) for role in SIZES}:
            where = table.column(index).place
            raise InputError(f"{where}: --skip is for the column of the amount, gain, cost or weight.")
        taken = {index for role, index in self.roles.items() if role not in _FEATURES_TOO}
        self.dropped, self.categories, self.trusted = find(drop) - taken, find(categories), find(trust)
        free = frozenset(range(table.frame.width)) - taken - self.dropped
        self.candidates = free if features is None else named - self.dropped
        self.insisted = named | self.categories
        self.spare = free - self.insisted - set(self.roles.values())


def as_texts(values: object) -> tuple[str, ...]:
    """One cell's value or several, as text."""
    if values is None:
        return ()
    if isinstance(values, Iterable) and not isinstance(values, str):
        return tuple(map(str, values))
    return (str(values),)


@dataclass(frozen=True, eq=False)
class Labels:
    """What each row's label says, and how many rows have each value that is `good`, `bad` or `other`.

    Of the others, the label's own words may say that the row `is_declined`, or that its loan `is_running`.
    `pending` are the common values that do not say declined, with those that say running first.
    """

    is_good: Mask
    is_empty: Mask
    is_other: Mask
    is_declined: Mask
    is_running: Mask
    good: Mapping[str, int]
    bad: Mapping[str, int]
    other: Mapping[str, int]
    pending: tuple[str, ...]


def read_labels(column: Column, good: Sequence[str], bad: Sequence[str]) -> Labels:
    """Sort the rows by their labels. `bad` may be empty if only one value is not good."""
    text = Text(column)
    classes = _as_label(text.tidy).set(text.tidy.is_in(parsing.MISSING), "")
    sizes = dict(sorted(text.sizes(classes).items(), key=lambda item: -item[1]))
    sizes.pop("", None)
    names, where = text.names(classes), column.place
    if not sizes:
        raise InputError(f"{where}: no row has a label.")
    commonest = list(sizes)[: _MOST_LABELS + 1]
    values = listed((quoted(names[word]) for word in commonest), most=_MOST_LABELS)
    if len(sizes) > _MOST_LABELS and not bad:
        raise InputError(f"{where}: a label has at most {_MOST_LABELS} values, but this has {len(sizes):,}.")

    def find(side: str, value: str) -> str:
        word = _as_label(parsing.tidy(pl.Series([value])))[0]
        if (word := word if word in sizes else _SYNONYMS.get(word, word)) not in sizes:
            raise InputError(f"{where}: the {side} value {quoted(value)} does not occur, only {values}.")
        return word

    goods, bads = {find("good", value) for value in good}, {find("bad", value) for value in bad}
    if both := goods & bads:
        raise InputError(f"{where}: {quoted(names[min(both)])} cannot be both good and bad.")
    if not (rest := sizes.keys() - goods):
        raise InputError(f"{where}: every label is {values}, but a market needs both good and bad users.")
    if not bads and len(rest) > 1:
        counts = listed((f"{names[word]!r} ({size:,})" for word, size in sizes.items()), most=_MOST_LABELS)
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
        return (
            text.where(classes.is_in(list(words))).to_numpy() if words else np.zeros(len(column.cells), bool)
        )

    def tally(words: set[str]) -> dict[str, int]:
        return {names[word]: size for word, size in sizes.items() if word in words}

    others = rest - bads
    declined = {word for word in others if re.search(_NO_LOAN, word)}
    running = {word for word in others - declined if re.search(_RUNNING, word)}
    masks = rows(goods), rows({""}), rows(others), rows(declined), rows(running)
    pending = tally(running) | tally(others - declined)
    common = tuple(name for name, size in pending.items() if size >= FEWEST_DESCRIBED)
    return Labels(*masks, tally(goods), tally(bads), tally(others), common)


def _as_label(tidy: pl.Series) -> pl.Series:
    """One spelling for each label: a full stop at its end says nothing."""
    return parsing.canonical(tidy.str.replace(r"(\p{L})\.$", "$1"))


def read_groups(column: Column) -> Groups:
    """Groups in order of name, each under its commonest spelling."""
    text = Text(column)
    names, word = text.names(text.words), pl.col("word")
    words = pl.DataFrame({"word": list(names)}).sort(word == "", word.cast(pl.Float64, strict=False), word)
    order = words["word"].to_list()
    codes = frozen(text.codes(order).to_numpy())
    return Groups(tuple(names[word] if word else MISSING_NAME for word in order), codes)


def read_identities(column: Column) -> Indices:
    """A number for each customer. Case counts, as in a hash, and a row with a gap is a customer alone."""
    names = column.cells.cast(pl.String).str.strip_chars()
    unknown = names.str.to_lowercase().is_in(parsing.NO_VALUE).fill_null(True).to_numpy()
    numbers = names.rank("dense").fill_null(0).cast(pl.Int64).to_numpy()
    return np.where(unknown, len(names) + unknown.cumsum(), numbers)


def read_numbers(content: Content) -> pl.Series:
    """A column as numbers, whatever it looked like."""
    if isinstance(content, Measures) and content.format.kind == "number":
        return content.values
    return Format("number").read(content.column).values


def unusable_rows(role: str, content: Content, request: Request, good: Mask) -> Mask:
    """The rows whose amount, gain, cost or weight cannot be right. Unless they are to be skipped, stop."""
    index, column, values = request.roles[role], content.column, read_numbers(content)
    is_given, unusable = (values > 0).fill_null(False).to_numpy(), np.zeros(len(values), bool)
    if role in STAKES and abs(is_given[good].mean() - is_given[~good].mean()) > 1 / 2:
        raise realised(role, column)
    for wrong, problem in _mistakes(role, values, column, request):
        if wrong.any() and index not in request.skipping:
            skip = f"skip such rows ({wrong.sum():,}) with --skip {shlex.quote(column.name)}"
            raise column.fault(wrong, f"{problem}, or {skip}")
        unusable |= wrong.to_numpy()
    return unusable


def realised(side: str, column: Column, otherwise: str = "") -> InputError:
    """The error for a stake that leaks. It sets each user's cut-off, even if it is no feature."""
    return InputError(
        f"{column.place}: the {side} gives the label away, as a realised one does. "
        f"Give one that is known at application{otherwise}."
    )


def _mistakes(
    role: str, values: pl.Series, column: Column, request: Request
) -> Iterator[tuple[pl.Series, str]]:
    if role == "amount":
        yield (values < 0).fill_null(True), "is no amount: each user needs one of at least 0, so correct it"
    else:
        known = ", known at application" if role in STAKES else ""
        yield (values <= 0).fill_null(True), f"is no {role}: each row needs one above 0{known}, so correct it"
    sizes, trust = values.filter(values > 0).to_numpy(), f"confirm it with --trust {shlex.quote(column.name)}"
    if role == "weight" or request.roles[role] in request.trusted or len(sizes) < _ENOUGH_ROWS:
        return
    if role == "gain" and "amount" in request.roles and np.median(sizes) > 1:
        yield (values > 1).fill_null(False), f"is more than the whole amount: write 20% as 0.2, {trust}"
    below = len(sizes) - 1 - int(_LARGEST_FEW * len(sizes))
    largest = np.sort(np.partition(sizes, below)[below:])
    for usual in largest[:-1][largest[1:] >= _OUT_OF_LINE * largest[:-1]][:1]:
        problem = f"is over {_OUT_OF_LINE} times any usual {role}, and would decide the profit alone"
        yield (values > usual).fill_null(False), f"{problem}: correct it, {trust}"
