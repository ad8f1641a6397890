"""Where a result came from: settings, seeds, versions and a hash of the data, but none of its rows."""

import platform
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from typing import Any
from uuid import uuid4

from strategic_usage import __version__
from strategic_usage.core.population import Population
from strategic_usage.engine.market import Market
from strategic_usage.run.run import traits
from strategic_usage.study.fingerprint import Fingerprints, OpaqueError
from strategic_usage.study.grid import plain, seed_list

UNIQUE = "unique-"
"""Begins the identity of results whose code cannot be fingerprinted, which no others ever have."""

_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "polars")


def provenance(
    markets: Iterable[Market], settings: Mapping[str, Any], seeds: Sequence[int], code: Any = None
) -> dict[str, Any]:
    """`identity` is equal only for the same markets, data, seeds and settings, and the same other `code`.

    Call it before playing, which may change what a plug-in holds.
    """
    fingerprints, data = Fingerprints(), {}

    def digest(value: Any) -> str:
        try:
            return fingerprints.of(value)
        except OpaqueError:
            return UNIQUE

    about: dict[str, Any] = {"settings": plain(settings), "seeds": seed_list(seeds) if seeds else []}
    digests, found = [digest(code)], set[str]()
    for market in markets:
        digests.append(digest(market))
        found |= traits(market)
        sha256 = fingerprints.of(_arrays(people := market.population))
        if sha256 not in data:
            data[sha256] = people.counts | {"sha256": sha256, "notes": list(people.notes)}
    identity = UNIQUE + uuid4().hex if UNIQUE in digests else fingerprints.of([about, digests])
    about["traits"] = sorted(found)
    return about | {"data": list(data.values()), "versions": dict(_versions()), "identity": identity}


def about_market(market: Market) -> dict[str, Any]:
    """The values in use, whatever was left to a default."""
    return {"names": list(market.names), "holdout": market.holdout, **asdict(market.stakes)}


def _arrays(people: Population) -> list[Any]:
    groups = (people.groups.names, people.groups.codes) if people.groups else None
    return [people.x, people.y, people.amount, people.periods, people.identities, people.weights, groups]


@cache
def _versions() -> dict[str, str]:
    ours = {"python": platform.python_version(), "strategic-usage": __version__}
    return ours | {name: version(name) for name in _LIBRARIES}
