"""A small market as Python that builds it again."""

import inspect
from dataclasses import MISSING, Field, fields, is_dataclass
from typing import Any

import numpy as np

from strategic_usage.core.population import Population
from strategic_usage.engine.market import Market
from strategic_usage.learners.models import LinearModel

_PACKAGE = __name__.partition(".")[0]


def script(market: Market, rounds: int) -> str:
    """Parts of a caller's own appear under their names, which must be defined where the script runs."""
    rules = _arguments(market, after=2)
    return "\n".join(
        [
            f"import {_PACKAGE} as su",
            "",
            f"people = {_people(market.population)}",
            "services = [",
            *(f"    {_code(service)}," for service in market.services),
            "]",
            f"market = su.Market({', '.join(['people', 'services', *rules])})",
            f"run = su.simulate(market, {rounds})",
        ]
    )


def _people(people: Population) -> str:
    group = people.groups and [people.groups.names[code] for code in people.groups.codes]
    columns = {name: getattr(people, name) for name in ("amount", "periods", "identities", "weights")}
    given = {"x": people.x, "y": people.y, "group": group, **columns}
    if people.feature_names != Population(people.x, people.y).feature_names:
        given["feature_names"] = people.feature_names
    lines = [f"    {name}={_code(values)},\n" for name, values in given.items() if values is not None]
    return f"su.Population(\n{''.join(lines)})"


def _code(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        return _code(value.tolist())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_code, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_code(item)}" for key, item in value.items()) + "}"
    if isinstance(value, float):
        return repr(value).removesuffix(".0") if np.isfinite(value) else f"float('{value}')"
    if isinstance(value, LinearModel) and value.feature_map is None:
        return f"su.LinearModel({_code(value.weights)}, {_code(value.bias)})"
    if is_dataclass(value) and not isinstance(value, type):
        return f"{_name(type(value))}({', '.join(_arguments(value))})"
    if hasattr(value, "__qualname__"):
        return _name(value)
    return _call(value) if repr(value) == object.__repr__(value) else repr(value)


def _call(part: Any) -> str:
    """A plain object, made again from the attributes that are named as its arguments. Others are `...`."""
    parameters = inspect.signature(type(part)).parameters.values()
    names = [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    arguments = (f"{name}={_code(getattr(part, name)) if hasattr(part, name) else '...'}" for name in names)
    return f"{_name(type(part))}({', '.join(arguments)})"


def _name(thing: Any) -> str:
    is_ours = str(getattr(thing, "__module__", "")).startswith(f"{_PACKAGE}.")
    return f"su.{thing.__name__}" if is_ours else thing.__name__


def _arguments(part: Any, after: int = 0) -> list[str]:
    """Those that are not at their defaults, by position until one is passed over, and then by name."""
    arguments: list[str] = []
    for place, field in enumerate([field for field in fields(part) if field.init][after:]):
        code = _code(getattr(part, field.name))
        if code != _default(field):
            by_position = place == len(arguments) and not field.kw_only
            arguments.append(code if by_position else f"{field.name}={code}")
    return arguments


def _default(field: Field[Any]) -> str | None:
    if field.default_factory is not MISSING:
        return _code(field.default_factory())
    return None if field.default is MISSING else _code(field.default)
