"""Features' names reach reports, so they show no value that only a few customers have."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import count
from typing import TypeVar

import polars as pl

from strategic_usage.core.arrays import Indices
from strategic_usage.core.limits import FEWEST_DESCRIBED
from strategic_usage.core.origin import MISSING_NAME
from strategic_usage.data.columns.text import Text

_Value = TypeVar("_Value", bound=Hashable)


def discreetly(shown: Mapping[_Value, str], values: pl.Series, customers: Indices | None) -> list[str]:
    """How each of some of a column's `values` is shown: as given, or else as "(rare 1)", "(rare 2)", …

    Without `customers`, each row is one. A table of a few rows is an example, and hides nothing.
    """
    if not shown or len(values) < FEWEST_DESCRIBED:
        return list(shown.values())
    holders = pl.DataFrame({"value": values}).filter(wanted := values.is_in(list(shown)))
    if customers is not None:
        holders = holders.with_columns(customer=pl.Series(customers).filter(wanted)).unique()
    sizes = dict(holders.group_by("value").len().rows())
    numbers = count(1)
    return [
        name if sizes.get(value, 0) >= FEWEST_DESCRIBED else f"(rare {next(numbers)})"
        for value, name in shown.items()
    ]


def shown_words(text: Text, words: Sequence[str], customers: Indices | None) -> list[str]:
    """How each of these categories is shown."""
    shown = {place: word or MISSING_NAME for place, word in enumerate(words)}
    return discreetly(shown, text.codes(words), customers)
