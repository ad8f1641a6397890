"""What the caller has said about a table's columns, checked against the table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from strategic_usage.core.errors import InputError
from strategic_usage.data.files.table import Table

Columns = Iterable[str | int] | str | int


@dataclass(frozen=True)
class Request:
    """Columns by their index.

    `candidates` may become features, and those `insisted` on do even if they look like identifiers or
    free text. Nothing was said of the `spare` ones, so one of them may be the day of application.
    """

    roles: Mapping[str, int]
    candidates: frozenset[int]
    spare: frozenset[int]
    dropped: frozenset[int]
    categories: frozenset[int]
    insisted: frozenset[int]
    trusted: frozenset[int]

    @classmethod
    def of(
        cls,
        table: Table,
        roles: Mapping[str, str | int | None],
        *,
        features: Columns | None,
        drop: Columns,
        categories: Columns,
        trust: Columns,
    ) -> "Request":
        def find(columns: Columns) -> frozenset[int]:
            return frozenset(map(table.find, [columns] if isinstance(columns, str | int) else columns))

        found = {role: table.find(column) for role, column in roles.items() if column is not None}
        named = frozenset() if features is None else find(features)
        for role, index in found.items():
            where = f"{table.source}, {table.column(index).title}"
            if role != "amount" and index in named:
                raise InputError(f"{where}: the {role} cannot be a feature too.")
            if role != "label" and index == found["label"]:
                raise InputError(f"{where}: the label cannot be the {role} too.")
        taken = {index for role, index in found.items() if role != "amount"}
        dropped, codes = find(drop) - taken, find(categories)
        free = frozenset(range(table.frame.width)) - taken - dropped
        candidates = free if features is None else named - dropped
        spare = free - named - codes - set(found.values())
        return cls(found, candidates, spare, dropped, codes, named | codes, find(trust))


def as_texts(values: object) -> tuple[str, ...]:
    """One cell's value or several, as text."""
    if values is None:
        return ()
    if isinstance(values, Iterable) and not isinstance(values, str):
        return tuple(map(str, values))
    return (str(values),)
