"""Where a result came from: settings, seeds, versions and a hash of the data, but none of its rows."""

import hashlib
import inspect
import json
import platform
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, is_dataclass
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import numpy as np

from strategic_usage.core.population import Population
from strategic_usage.engine.market import Market
from strategic_usage.study.local_code import code_digest

_LIBRARIES = ("strategic-usage", "numpy", "scipy", "numba", "scikit-learn", "polars")


def provenance(
    markets: Sequence[Market], settings: Mapping[str, Any], seeds: Sequence[int]
) -> dict[str, Any]:
    """`identity` is equal only for the same markets on the same data, seeds and settings."""
    populations = {id(market.population): market.population for market in markets}.values()
    about: dict[str, Any] = {
        "settings": {key: plain(value) for key, value in settings.items()},
        "seeds": list(seeds),
        "data": [_about_data(population) for population in populations],
        "versions": _versions(),
    }
    known_by = [
        about["settings"],
        about["seeds"],
        [data["sha256"] for data in about["data"]],
        _versions()["strategic-usage"],
        [describe(market) for market in markets],
        code_digest(markets),
    ]
    return about | {"identity": hashlib.sha256(json.dumps(known_by).encode()).hexdigest()}


def about_market(market: Market) -> dict[str, Any]:
    """The values in use, whatever was left to a default."""
    return {"names": list(market.names), "holdout": market.holdout, **asdict(market.stakes)}


def plain(value: Any) -> Any:
    """A value as JSON can hold it. Parts become text, which nothing ever evaluates."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | bool | int | float):
        return value
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    return describe(value)


def describe(part: Any, depth: int = 8) -> str:
    """Like `repr`, but the same in every process, and with arrays, which may be rows, as hashes."""
    inner = partial(describe, depth=depth - 1)
    if isinstance(part, Population) or not depth:
        return type(part).__name__
    if hasattr(part, "__array__") and np.ndim(part):
        array = np.asarray(part)
        content = repr(array.tolist()).encode() if array.dtype == object else array.tobytes()
        return f"array {hashlib.sha256(content).hexdigest()[:12]}"
    if isinstance(part, list | tuple):
        return f"[{', '.join(map(inner, part))}]"
    if isinstance(part, set | frozenset):
        return f"{{{', '.join(sorted(map(inner, part)))}}}"
    if isinstance(part, Mapping):
        return f"{{{', '.join(f'{key!r}: {inner(value)}' for key, value in part.items())}}}"
    if inspect.isroutine(part) or isinstance(part, type):
        return str(part.__name__)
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
    return f"{type(part).__name__}({', '.join(f'{name}={inner(value)}' for name, value in members.items())})"


def _about_data(population: Population) -> dict[str, Any]:
    digest, groups = hashlib.sha256(repr(population.x.shape).encode()), population.groups
    for array in (population.x, population.y, population.amount, groups.codes if groups else None):
        digest.update(b"none" if array is None else np.ascontiguousarray(array).data)
    digest.update(json.dumps(groups.names if groups else None).encode())
    return population.counts | {"sha256": digest.hexdigest(), "notes": list(population.notes)}


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
