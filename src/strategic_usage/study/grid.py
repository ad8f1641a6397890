"""The seeds of a sweep, the values that it varies, and their labels."""

import hashlib
import inspect
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import partial
from itertools import islice, product
from math import prod
from numbers import Integral
from typing import Any

import numpy as np

from strategic_usage.core.errors import InputError, check_count, check_type
from strategic_usage.core.population import Population

_DEEPEST = 24


def plain(value: Any) -> Any:
    """A value as JSON can hold it."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | bool | int | float):
        return value
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    return describe(value)


def describe(part: Any, inside: tuple[int, ...] = ()) -> str:
    """Like `repr`, but the same in every process, and with arrays, which may be users' rows, as hashes."""
    inner = partial(describe, inside=(*inside, id(part)))
    if isinstance(part, Population) or id(part) in inside or len(inside) == _DEEPEST:
        return type(part).__name__
    if inspect.isroutine(part) or inspect.ismodule(part) or isinstance(part, type):
        return str(getattr(part, "__name__", type(part).__name__))
    if (hasattr(part, "__array__") and np.ndim(part)) or _is_table(part):
        array = np.asarray(part, object if _is_table(part) else None)
        content = inner(array.ravel().tolist()).encode() if array.dtype == object else array.tobytes()
        return f"array {hashlib.sha256(content).hexdigest()[:12]}"
    if isinstance(part, list | tuple):
        return f"[{', '.join(map(inner, part))}]"
    if isinstance(part, set | frozenset):
        return f"{{{', '.join(sorted(map(inner, part)))}}}"
    if isinstance(part, Mapping):
        return f"{{{', '.join(f'{inner(key)}: {inner(value)}' for key, value in part.items())}}}"
    if isinstance(part, partial):
        return _call(inner(part.func), [*map(inner, part.args)], part.keywords, inner)
    if is_dataclass(part):
        members = {field.name: getattr(part, field.name) for field in fields(part)}
    elif hasattr(part, "get_params"):
        defaults = inspect.signature(type(part)).parameters
        given = part.get_params(deep=False).items()
        members = {k: v for k, v in given if k not in defaults or repr(v) != repr(defaults[k].default)}
    elif getattr(part, "__dict__", None) or " object at 0x" in repr(part):
        members = getattr(part, "__dict__", {})
    else:
        return re.sub(r" at 0x\w+", "", repr(part))
    return _call(type(part).__name__, [], members, inner)


def _call(name: str, arguments: list[str], keywords: Mapping[str, Any], inner: partial[str]) -> str:
    return f"{name}({', '.join([*arguments, *(f'{key}={inner(value)}' for key, value in keywords.items())])})"


def _is_table(part: Any) -> bool:
    """Rows of decimals, held in lists."""
    first = part[0] if isinstance(part, list | tuple) and part else None
    return isinstance(first, list | tuple) and bool(first) and all(isinstance(v, float) for v in first)


MOST_RUNS = 10_000_000
MOST_CELLS = 100_000

_WHOLE_NUMBERS = range(-(2**63), 2**63)  # What a stored column holds.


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
    """Every combination of some values. The last setting changes fastest.

    Attributes:
        values: For each varied setting, its values.
        labels: The same as tables show them: numbers, truth values or text.
    """

    def __init__(self, vary: Mapping[str, Iterable[Any]], seeds: int) -> None:
        check_type("What to vary", vary, Mapping)
        self.values = {key: _values(key, values) for key, values in vary.items()}
        cells = prod(map(len, self.values.values()))
        if cells > MOST_CELLS:
            raise InputError(f"A sweep has at most {MOST_CELLS:,} cells, not {cells:,}.")
        if cells * seeds > MOST_RUNS:
            raise InputError(f"A sweep has at most {MOST_RUNS:,} runs, not {cells * seeds:,}.")
        self.labels = {key: _distinct_labels(key, values) for key, values in self.values.items()}

    def cells(self) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        """Each cell's labels and values."""
        return list(zip(_combinations(self.labels), _combinations(self.values), strict=True))


def _as_column(values: Sequence[Any]) -> list[Any]:
    """Values that are not all of one plain kind become text."""
    given = [value for value in values if value is not None]
    numbers = all(type(v) is float or (type(v) is int and v in _WHOLE_NUMBERS) for v in given)
    if numbers or all(type(value) is bool for value in given):
        return list(values)
    return [None if value is None else str(value) for value in values]


def _values(key: str, given: Any) -> list[Any]:
    check_type("The name of a varied setting", key, str)
    is_list = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    values = list(islice(given, MOST_CELLS + 1)) if is_list else []
    if not values:
        raise InputError(f"To vary {key}, give a list of one or more values, not {given!r}.")
    if len(values) > MOST_CELLS:
        raise InputError(f"A sweep has at most {MOST_CELLS:,} cells, and {key} alone has more values.")
    return values


def _distinct_labels(key: str, values: list[Any]) -> list[Any]:
    """Parts that read alike, such as two closures, are numbered by their place in the list."""
    labels = _as_column([float(value) if isinstance(value, float) else plain(value) for value in values])
    counts = Counter(labels)
    for label, count in counts.items():
        if count > 1 and not isinstance(label, str):
            raise InputError(f"The values of {key} have {label} more than once.")
    return [f"{label} #{k}" if counts[label] > 1 else label for k, label in enumerate(labels, 1)]


def _combinations(axes: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
