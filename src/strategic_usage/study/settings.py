"""The settings that flags and study files both spell.

The command line makes its flags from these fields, so this module imports nothing that is slow.
"""

from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from strategic_usage.core.errors import InputError, check_choice

if TYPE_CHECKING:
    from strategic_usage.core.population import Population

PER_SERVICE = ("model", "gamma", "memory", "schedule", "delay", "audit", "start", "keep_start", "name")
"""What `override` can set for one service."""

Column = int | str


def _setting(default: Any, metavar: str, help: str) -> Any:
    return field(default=default, metadata={"metavar": metavar, "help": help})


@cache
def _validator(setting: Field[Any]) -> Any:
    from pydantic import TypeAdapter

    annotation: Any = setting.type
    return TypeAdapter(annotation)


@dataclass(frozen=True)
class _Validated:
    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if value is setting.default:
                continue
            if isinstance(value, bool) and setting.type not in (bool, Any):
                raise InputError(f"The setting {setting.name} cannot be {value!r}.")
            try:
                vars(self)[setting.name] = _validator(setting).validate_python(value)
            except ValueError as error:
                reason = error.errors()[0]["msg"].removeprefix("Input")  # type: ignore[attr-defined]
                raise InputError(f"The setting {setting.name} cannot be {value!r}: it{reason}.") from None

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with other values. An unknown key is refused with the nearest right one."""
        for key in changes:
            check_choice("setting", key, [setting.name for setting in fields(self)])
        return replace(self, **changes)


@dataclass(frozen=True, kw_only=True)
class Reading(_Validated):
    """The arguments of `read_population`."""

    label: Column | None = _setting(None, "COLUMN", "The label's column: a name, or a position from 1.")
    good: Any = _setting(None, "VALUE", "The label of a good user.")
    drop: tuple[Column, ...] = _setting((), "COLUMNS", "Columns to leave out.")
    features: tuple[Column, ...] | None = _setting(None, "COLUMNS", "The only columns to use.")
    group: Column | None = _setting(None, "COLUMN", "Split the results by this column.")
    amount: Column | None = _setting(None, "COLUMN", "Scale each user's gain or cost by this column.")
    dates: Literal["day-first", "month-first"] | None = _setting(
        None, "ORDER", "day-first or month-first, where the file does not show it."
    )
    decimal: Literal[".", ","] | None = _setting(
        None, "MARK", "The decimal mark, where the file does not show it."
    )
    sheet: Column | None = _setting(None, "SHEET", "The sheet of a workbook.")

    def read(self, path: Path) -> "Population":
        from strategic_usage.data.read import read_population

        if self.label is None or self.good is None:
            raise InputError(f"Say which column of {path.name} is the `label`, and which value is `good`.")
        return read_population(path, **vars(self))


@dataclass(frozen=True, kw_only=True)
class Settings(_Validated):
    """A market and the length of its runs, with an analyst's defaults; `build_market` makes it.

    Each field is a flag and a key of a study file. From Python, `model`, `memory` and `users` also
    take the parts themselves, and `override` is a dictionary such as `{0: {"memory": "everything"}}`.
    """

    model: Any = _setting(
        "logistic", "MODEL", "logistic, hard-linear, hard-rbf, svm, trees or module:factory."
    )
    gamma: float | None = _setting(None, "G", "Of the kernel of hard-rbf; by default 1 / features.")
    services: int = _setting(5, "N", "How many services compete.")
    memory: Any = _setting(
        "discount:0.5", "RULE", "none, discount:P, window:K, everything, support or module:factory."
    )
    pool: str | tuple[tuple[int, ...], ...] = _setting(
        "none", "POOLS", "none, all, or services from 0, as in 0+1,2+3."
    )
    schedule: str = _setting("every:1", "WHEN", "When to retrain: every:K, every:K:OFFSET or round-robin.")
    delay: int = _setting(0, "N", "Rounds until labels arrive.")
    audit: float = _setting(0.0, "SHARE", "The share of declined users whom a service observes anyway.")
    start: int | None = _setting(
        None, "N", "Users of each class for a first model; by default 50, or 1 for a hard margin."
    )
    keep_start: bool = _setting(False, "", "Train on the starting rows for ever.")
    override: dict[int, dict[str, Any]] | None = _setting(
        None, "J.KEY=VALUE", "Set one service apart, as in 0.memory=everything."
    )
    users: Any = _setting("best-response", "RULE", "best-response, accuracy or module:factory.")
    utility: Literal["capped", "binary", "linear"] = _setting("capped", "KIND", "capped, binary or linear.")
    q: float = _setting(2.0, "Q", "How steeply the cost of usage rises.")
    ties: Literal["even", "random"] = _setting("even", "RULE", "even or random.")
    active: float = _setting(1.0, "SHARE", "The share of users in the market at a time.")
    turnover: float = _setting(0.1, "SHARE", "The share of active users replaced each round.")
    holdout: float | None = _setting(
        None, "SHARE", "The share held out as newcomers; by default 0.3, or 0 for a hard margin."
    )
    gain: float | None = _setting(None, "G", "From a unit of good usage; by default 1.")
    cost: float | None = _setting(
        None, "C", "Of a unit of bad usage; by default, approving everyone breaks even."
    )
    tolerance: float = _setting(1e-6, "EPSILON", "Decides every tie.")
    rounds: int = _setting(50, "N", "The most rounds to play.")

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
