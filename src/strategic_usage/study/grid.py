"""The seeds of a sweep, the values that it varies, and how values are described in results."""

import inspect
import json
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Set
from dataclasses import fields, is_dataclass
from functools import partial
from itertools import islice, product
from numbers import Integral
from types import ModuleType
from typing import Any

import numpy as np
import polars as pl

from strategic_usage.core.errors import InputError, check_count, check_type
from strategic_usage.core.population import Population

MOST_RUNS = 10_000_000
MOST_CELLS = 100_000

_WHOLE_NUMBERS = range(-(2**63), 2**63)  # What a stored column holds.
_IN_A_CONTAINER, _IN_AN_OBJECT = 12, 40  # The most values that are shown. More may be users' rows.
_LONGEST_VALUE = 60  # In letters.
_MOST_TEXTS, _SHORT_TEXT = 3, re.compile(r"'[\w:. -]{0,20}'")  # In a container.
_DEEPEST = 24


def seed_list(seeds: int | Iterable[int]) -> list[int]:
    """The seeds given, or so many from 0 up."""
    if isinstance(seeds, Integral | str) or not isinstance(seeds, Iterable):
        check_count("The number of seeds", seeds, 1)
        seeds = range(int(seeds))
    if not isinstance(seeds, range):
        seeds = list(islice(seeds, MOST_RUNS + 1))
    if seeds[MOST_RUNS:]:
        raise InputError(f"There can be at most {MOST_RUNS:,} seeds.")
    for seed in seeds:
        if type(seed) is not int or seed < 0:
            check_count("A seed", seed, 0)
    if not seeds or len(set(seeds)) < len(seeds):
        raise InputError("There must be one or more seeds, all different.")
    if max(seeds) >= _WHOLE_NUMBERS.stop:
        raise InputError(f"A seed must be below 2**63, not {max(seeds)}.")
    return [int(seed) for seed in seeds]


class Grid:
    """Every combination of some values, each a cell. The last setting changes fastest.

    Attributes:
        values: For each varied setting, its values.
        labels: The same as tables show them: numbers, truth values or text.
        cells: Each cell's values.
    """

    def __init__(self, vary: Mapping[str, Iterable[Any]], seeds: int) -> None:
        check_type("What to vary", vary, Mapping)
        self.values = {key: _values(key, values) for key, values in vary.items()}
        cells = math.prod(map(len, self.values.values()))
        if cells > MOST_CELLS:
            raise InputError(f"A sweep has at most {MOST_CELLS:,} cells, not {cells:,}.")
        if cells * seeds > MOST_RUNS:
            raise InputError(f"A sweep has at most {MOST_RUNS:,} runs, not {cells * seeds:,}.")
        self.labels = {key: _labels(key, values) for key, values in self.values.items()}
        self.cells = [dict(zip(self.values, own, strict=True)) for own in product(*self.values.values())]

    def table(self) -> pl.DataFrame:
        """A row for each cell, with its number and its labels."""
        columns = zip(self.labels, zip(*product(*self.labels.values()), strict=True), strict=True)
        return pl.DataFrame({"cell": range(len(self.cells))} | dict(columns), strict=False)


def _values(key: str, given: Any) -> list[Any]:
    check_type("The name of a varied setting", key, str)
    is_list = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    values = list(islice(given, MOST_CELLS + 1)) if is_list else []
    if not values:
        raise InputError(f"To vary {key}, give a list of one or more values, not {given!r}.")
    if len(values) > MOST_CELLS:
        raise InputError(f"A sweep has at most {MOST_CELLS:,} cells, and {key} alone has more values.")
    return values


def _labels(key: str, values: list[Any]) -> list[Any]:
    """Label values as themselves if all are numbers or truth values, and else as text.

    Those that read alike, such as two closures, are numbered by their place in the list.
    """
    labels = [value.item() if isinstance(value, np.generic) else value for value in values]
    given = [value for value in labels if value is not None]
    numbers = all(type(v) is float or (type(v) is int and v in _WHOLE_NUMBERS) for v in given)
    if not (numbers or all(type(value) is bool for value in given)):
        labels = [v if v is None or (type(v) is str and "\n" not in v) else describe(v) for v in labels]
    counts = Counter(labels)
    for label, count in counts.items():
        if count > 1 and not isinstance(label, str):
            raise InputError(f"The values of {key} have {label} more than once.")
    return [f"{label} #{k}" if counts[label] > 1 else label for k, label in enumerate(labels, 1)]


def as_json(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as JSON can hold them: parts are described, and infinity is text."""
    text = json.dumps(
        dict(settings), default=lambda v: v.item() if isinstance(v, np.generic) else describe(v)
    )
    return json.loads(text, parse_constant=lambda name: str(float(name)))


def describe(value: Any) -> str:
    """Describe a value as `repr` would, but alike in every process, and without anything like users' rows.

    An array is never shown, nor whatever has more than a few short values in it, at any depth.
    """
    shown: list[str] = []

    def text(part: Any, inside: tuple[int, ...]) -> str:
        kind, before, inner = type(part).__name__, len(shown), partial(text, inside=(*inside, id(part)))
        if isinstance(part, Population) or id(part) in inside or len(inside) == _DEEPEST:
            return kind
        if (inspect.isroutine(part) or isinstance(part, type | ModuleType)) and not isinstance(part, partial):
            return str(getattr(part, "__name__", kind))
        if hasattr(part, "__array__") and (shape := np.shape(part)):
            return f"array of {' × '.join(map(str, shape))}"
        if _is_container(part):
            if len(part) <= _IN_A_CONTAINER:
                items = [
                    inner(k) + (f": {inner(part[k])}" if isinstance(part, Mapping) else "") for k in part
                ]
                if not _may_be_rows(part, shown[before:]):
                    joined = ", ".join(sorted(items) if isinstance(part, Set) else items)
                    return f"{{{joined}}}" if isinstance(part, Mapping | Set) else f"[{joined}]"
            kind += f" of {len(part):,}"
        elif (members := _members(part)) is not None:
            is_call = isinstance(part, partial)
            kind, items = (inner(part.func), [*map(inner, part.args)]) if is_call else (kind, [])
            items += [f"{name}={inner(member)}" for name, member in members.items()]
            if len(shown) - before <= _IN_AN_OBJECT:
                return f"{kind}({', '.join(items)})"
        else:
            plain = part.item() if isinstance(part, np.generic) else part
            shown.append(re.sub(r" at 0x\w+", "", repr(plain)))
            if len(shown[-1]) <= _LONGEST_VALUE:
                return shown[-1]
        del shown[before:]
        return kind

    return text(value, ())


def _is_container(part: Any) -> bool:
    return isinstance(part, Collection) and not isinstance(part, str | bytes | range | np.ndarray)


def _may_be_rows(container: Any, values: list[str]) -> bool:
    """Whether it holds more than a few short `values`, or is nested but neither pools nor a pipeline."""
    items = container.values() if isinstance(container, Mapping) else container
    nested = [item for item in items if _is_container(item)]
    if any(hasattr(part, "get_params") for item in (items, *nested) for part in item):
        return len(values) > _IN_A_CONTAINER
    texts = [value for value in values if value.endswith(("'", '"'))]
    few = len(values) <= _IN_A_CONTAINER and len(texts) <= _MOST_TEXTS
    plain = not nested or all(re.fullmatch(r"\d\d?", value) for value in values)  # Services' numbers.
    return not (few and plain and all(map(_SHORT_TEXT.fullmatch, texts)))


def _members(part: Any) -> dict[str, Any] | None:
    """What an object is made of, or None if it is a plain value. An estimator leaves out its defaults."""
    if isinstance(part, partial):
        return part.keywords
    if is_dataclass(part):
        return {field.name: getattr(part, field.name) for field in fields(part)}
    if hasattr(part, "get_params"):
        defaults = inspect.signature(type(part)).parameters
        given = part.get_params(deep=False).items()
        return {k: v for k, v in given if k not in defaults or repr(v) != repr(defaults[k].default)}
    if getattr(part, "__dict__", None) or " object at 0x" in repr(part):
        return getattr(part, "__dict__", {})
    return None
