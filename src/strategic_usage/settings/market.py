"""The settings of a market."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from strategic_usage.core.errors import InputError
from strategic_usage.settings.fields import Validated, setting

PER_SERVICE = ("model", "gamma", "memory", "schedule", "delay", "audit", "start", "keep_start", "name")
"""What `override` can set for one service."""


@dataclass(frozen=True, kw_only=True)
class Settings(Validated):
    """A market and the length of its runs, with an analyst's defaults; `build_market` makes it.

    Each field is a flag and a key of a study file. From Python, `model`, `memory` and `users` also
    take the parts themselves, and `override` is a dictionary such as `{0: {"memory": "everything"}}`.
    """

    model: Any = setting(
        "logistic", "MODEL", "logistic, hard-linear, hard-rbf, svm, trees or module:factory."
    )
    gamma: float | None = setting(None, "G", "Of the kernel of hard-rbf; by default 1 / features.")
    services: int = setting(5, "N", "How many services compete.")
    memory: Any = setting(
        "discount:0.5", "RULE", "none, discount:P, window:K, everything, support or module:factory."
    )
    pool: str | tuple[tuple[int, ...], ...] = setting(
        "none", "POOLS", "none, all, or services from 0, as in 0+1,2+3."
    )
    schedule: str = setting("every:1", "WHEN", "When to retrain: every:K, every:K:OFFSET or round-robin.")
    delay: int = setting(0, "N", "Rounds until labels arrive.")
    audit: float = setting(0.0, "SHARE", "The share of declined users whom a service observes anyway.")
    start: int | None = setting(
        None, "N", "Users of each class for a first model; by default 50, or 1 for a hard margin."
    )
    keep_start: bool = setting(False, "", "Train on the starting rows for ever.")
    override: dict[int, dict[str, Any]] | None = setting(
        None, "J.KEY=VALUE", "Set one service apart, as in 0.memory=everything."
    )
    users: Any = setting("best-response", "RULE", "best-response, accuracy or module:factory.")
    utility: Literal["capped", "binary", "linear"] = setting("capped", "KIND", "capped, binary or linear.")
    q: float = setting(2.0, "Q", "How steeply the cost of usage rises.")
    ties: Literal["even", "random"] = setting("even", "RULE", "even or random.")
    active: float = setting(1.0, "SHARE", "The share of users in the market at a time.")
    turnover: float = setting(0.1, "SHARE", "The share of active users replaced each round.")
    holdout: float | None = setting(
        None, "SHARE", "The share held out as newcomers; by default 0.3, or 0 for a hard margin."
    )
    gain: float | None = setting(None, "G", "From a unit of good usage; by default 1.")
    cost: float | None = setting(
        None, "C", "Of a unit of bad usage; by default, approving everyone breaks even."
    )
    tolerance: float = setting(1e-6, "EPSILON", "Decides every tie.")
    rounds: int = setting(50, "N", "The most rounds to play.")

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with other values. A key such as "override.0.memory" sets one service's."""
        plain = {key: value for key, value in changes.items() if not str(key).startswith("override.")}
        settings = super().changed(plain)
        for key in (key for key in changes if key not in plain):  # In order, as a folder's identity needs.
            service, _, name = key.removeprefix("override.").partition(".")
            if not service.isdecimal():
                raise InputError(
                    f"An override names a service by its number, as in 0.memory, not {service!r}."
                )
            others = settings.override or {}
            own = others.get(int(service), {}) | {name: changes[key]}
            settings = replace(settings, override=others | {int(service): own})
        return settings
