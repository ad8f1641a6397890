"""The users whom a service's first model is fitted to."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from strategic_usage.core.arrays import Floats, Indices
from strategic_usage.core.errors import InputError, check_count


@dataclass(frozen=True)
class Sample:
    """`per_class` random good users and as many bad ones, or all of a class that has fewer.

    They are weighted back to the classes' shares of the population, with a mean weight of 1.
    """

    per_class: int = 1

    def __post_init__(self) -> None:
        check_count("per_class", self.per_class, 1)

    def draw(self, classes: list[Indices], rng: np.random.Generator) -> tuple[Indices, Floats]:
        """Rows from each of these classes, with their weights."""
        classes = [members for members in classes if len(members)]
        drawn = [rng.choice(members, min(self.per_class, len(members)), replace=False) for members in classes]
        sizes, totals = np.array([len(rows) for rows in drawn]), np.array([len(rows) for rows in classes])
        return np.concatenate(drawn), np.repeat(totals / totals.sum() * sizes.sum() / sizes, sizes)


@dataclass(frozen=True, init=False)
class Rows:
    """These rows of the population, counted from 0, each with weight 1."""

    indices: tuple[int, ...]

    def __init__(self, indices: Iterable[int]) -> None:
        rows = np.asarray(list(indices) if isinstance(indices, Iterable) else indices)
        if rows.ndim != 1 or not len(rows) or rows.dtype.kind not in "iu":
            raise InputError(f"Start rows must be a list of one or more whole numbers, not {indices!r}.")
        vars(self)["indices"] = tuple(dict.fromkeys(rows.tolist()))
