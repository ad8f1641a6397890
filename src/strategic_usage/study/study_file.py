"""Reading a study file: a sweep of settings, written as TOML."""

import tomllib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from strategic_usage.core.errors import InputError, check_choice
from strategic_usage.core.population import Population
from strategic_usage.data.generated import drifting, marketplace, noisy, separable
from strategic_usage.settings.build import build_markets, with_preparation
from strategic_usage.settings.market import Reading, Settings
from strategic_usage.settings.spelling import look_for_plug_ins
from strategic_usage.study.grid import Grid, seed_list
from strategic_usage.study.sweep import check_ranking, checked_traces

_GENERATORS: dict[str, Callable[..., Population]] = {
    make.__name__: make for make in (marketplace, separable, noisy, drifting)
}
_AT_THE_TOP = ("seeds", "rank_by", "trace")
_LISTS = ("pool", "register", "movable")  # One value of each of these settings can be a list.


@dataclass(frozen=True)
class Study:
    """The arguments of `sweep` that a study file gives."""

    population: Population
    settings: Settings
    vary: dict[str, list[Any]]
    seeds: list[int]
    rank_by: str | None
    trace: dict[str, str]


def read_study(path: Path) -> Study:
    """Read a study file and its data. Every key is checked before the data is read."""
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path.name} cannot be read as a study file: {error}.") from None
    for key, value in content.items():
        check_choice("key", key, (*_AT_THE_TOP, "data", "market", "vary"))
        if key not in _AT_THE_TOP and not isinstance(value, dict):
            raise InputError(f"In {path.name}, {key} must be a table, headed [{key}].")
    data, market, vary = content.get("data", {}), content.get("market", {}), _dotted(content.get("vary", {}))
    for key in data:
        check_choice("key of [data]", key, ["path", "periods", *_GENERATORS, *asdict(Reading())])
    for key, value in market.items():
        if key in _AT_THE_TOP:
            raise InputError(f"In {path.name}, {key} goes at the top, above [data].")
        if isinstance(value, list) and key not in _LISTS:
            raise InputError(f"In {path.name}, {key} has a list of values, which goes under [vary].")
    if twice := sorted(_dotted(market).keys() & vary.keys()):
        raise InputError(
            f"In {path.name}, {twice[0]} has no effect under [market], since [vary] sets it too."
        )
    table = data.pop("path", None)
    generated = {name: data.pop(name) for name in _GENERATORS if name in data}
    options = {"periods": data.pop("periods")} if generated and "periods" in data else {}
    if not (table is None and len(generated) == 1 and not data if generated else isinstance(table, str)):
        raise InputError(
            f"The [data] of {path.name} needs either a path, or only a generator with its number of users "
            "and any periods, as in marketplace = 400."
        )
    reading, settings = Reading().changed(data), Settings().changed(market)
    seeds, rank_by = seed_list(content.get("seeds", 30)), content.get("rank_by")
    check_ranking(rank_by, metrics=())
    trace = checked_traces(content.get("trace"))
    cells = [settings.changed(values) for values in Grid(vary, len(seeds)).cells]
    look_for_plug_ins(path.parent.resolve())
    if generated:
        name, users = generated.popitem()
        population = _GENERATORS[name](users, **options)
    else:
        population = with_preparation(reading, cells).read(path.parent / table)
    # Only the file shows that a setting was spelled out with its default value.
    markets = build_markets(population, cells, stated=[*market, *vary])
    return Study(markets[0].population, settings, vary, seeds, rank_by, trace)


def _dotted(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flatten nested tables into dotted keys, as TOML nests `override.0.memory`."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        is_table = value and isinstance(value, dict)
        flat |= _dotted(value, f"{prefix}{key}.") if is_table else {prefix + key: value}
    return flat
