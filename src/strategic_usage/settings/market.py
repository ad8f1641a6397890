"""The settings of a market, and of reading its table: each is a flag, and a key of a study file.

The command line makes its options from these fields, so this module imports nothing slow.
"""

import datetime
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import Field, dataclass, field, fields, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from strategic_usage.core.errors import InputError, check_choice
from strategic_usage.core.origin import Unit

if TYPE_CHECKING:
    from strategic_usage.core.population import Population

ColumnName = int | str
"""A name, or a position counted from 1."""

Stake = float | str | None
"""A number, or the name of a column."""

_LARGEST_WHOLE_NUMBER = 2**63 - 1


def _setting(
    heading: str, default: Any, metavar: str, help: str, *, needs: str = "", repeats: bool = False
) -> Any:
    """Declare a field that is also a flag, which `--help` lists under `heading`.

    Args:
        needs: What a market must have for it to matter. This only words a refusal, and decides nothing.
        repeats: Its flag may be repeated. So may any that takes COLUMNS, which commas separate too.
    """
    several = "columns" if metavar == "COLUMNS" else "values" if repeats else None
    metadata = {"heading": heading, "metavar": metavar, "help": help, "needs": needs, "repeats": several}
    return field(default=default, metadata=metadata)


_table = partial(_setting, "Reading the table")
_history = partial(_setting, "A dated history")
_stakes = partial(_setting, "Stakes and measuring")
_training = partial(_setting, "Models and retraining")
_market = partial(_setting, "Services, and what they share")
_users = partial(_setting, "Users")
_fighting = partial(_setting, "Users who fight back")


@cache
def _validator(known: Field[Any]) -> Any:
    from pydantic import TypeAdapter

    annotation: Any = known.type
    return TypeAdapter(annotation)


@dataclass(frozen=True)
class Validated:
    """Fields that are checked against their types, and converted from the text of a flag."""

    def __post_init__(self) -> None:
        for known in fields(self):
            value = getattr(self, known.name)
            if value is known.default:
                continue
            if isinstance(value, bool) and known.type not in (bool, Any):
                raise InputError(f"The setting {known.name} cannot be {value!r}.")
            if known.type is Stake and isinstance(value, str):
                with suppress(ValueError):
                    value = float(value)
            try:
                vars(self)[known.name] = _validator(known).validate_python(value)
            except ValueError as error:
                reason = error.errors()[0]["msg"].removeprefix("Input")  # type: ignore[attr-defined]
                raise InputError(f"The setting {known.name} cannot be {value!r}: it{reason}.") from None
            if isinstance(value := getattr(self, known.name), int) and abs(value) > _LARGEST_WHOLE_NUMBER:
                raise InputError(f"The setting {known.name} cannot be {value!r}: it is too large.")

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with other values. An unknown key is refused with the nearest right one."""
        for key in changes:
            check_choice("setting", key, [known.name for known in fields(self)])
        return replace(self, **changes)


@dataclass(frozen=True, kw_only=True)
class Reading(Validated):
    """The arguments of `read_population`. Whoever knows the model may choose `prepare` where it is None."""

    label: ColumnName | None = _table(None, "COLUMN", "The label's column: a name, or a position from 1.")
    good: Any = _table(None, "VALUE", "The label of a good user. Repeat it for several.", repeats=True)
    bad: Any = _table(
        None, "VALUE", "The label of a bad user. Rows with any other label are skipped.", repeats=True
    )
    drop: tuple[ColumnName, ...] = _table((), "COLUMNS", "Columns to leave out.")
    features: tuple[ColumnName, ...] | None = _table(None, "COLUMNS", "The only columns to use.")
    categories: tuple[ColumnName, ...] = _table(
        (), "COLUMNS", "Columns that hold categories, not quantities."
    )
    missing: Any = _table((), "VALUE", "A cell that stands for a gap, such as -9 or Exempt.", repeats=True)
    trust: tuple[ColumnName, ...] = _table(
        (), "COLUMNS", "Columns that look like leaks or mistakes, and are not."
    )
    group: ColumnName | None = _table(None, "COLUMN", "Split the results by this column.")
    id: ColumnName | None = _table(None, "COLUMN", "Rows with the same value here are one customer.")
    weight: ColumnName | None = _table(None, "COLUMN", "How many users each row stands for.")
    prepare: Literal["scorecard", "standard"] | None = _table(
        None, "METHOD", "scorecard (ranks; the default) or standard (z-scores; the default for hard margins)."
    )
    dates: Literal["day-first", "month-first"] | None = _table(
        None, "ORDER", "day-first or month-first, where the file does not show it."
    )
    decimal: Literal[".", ","] | None = _table(
        None, "MARK", "The decimal mark, where the file does not show it."
    )
    sheet: ColumnName | None = _table(None, "SHEET", "The sheet of a workbook.")
    date: ColumnName | None = _history(
        None, "COLUMN", "The day of application, to replay history; auto or none."
    )
    period: Unit | None = _history(
        None, "UNIT", "A replay's round: day, week, month, quarter or year. By default it suits the dates."
    )
    as_of: datetime.date | str | None = _history(
        None, "DAY", "The day of the extract, as 2024-12-31. Loans that were too young to judge are left out."
    )
    amount: ColumnName | None = _stakes(None, "COLUMN", "Scale each user's gain or cost by this column.")
    skip: tuple[ColumnName, ...] = _stakes(
        (), "COLUMNS", "Skip the rows whose amount, gain, cost or weight in these is unusable."
    )
    gain: Stake = None  # The flags are those of `Settings`.
    cost: Stake = None

    def read(self, path: Path) -> "Population":
        from strategic_usage.data.read import read_population

        if self.label is None or self.good is None:
            raise InputError(f"Say which column of {path.name} is the `label`, and which value is `good`.")
        return read_population(path, **{key: value for key, value in vars(self).items() if value is not None})


PER_SERVICE = (
    *("model", "C", "gamma", "memory", "schedule", "first", "delay", "audit", "infer", "sees_everyone"),
    *("start", "keep_start", "size", "gain", "cost", "approval_rate", "name"),
)
"""What `override` can set for one service."""

_UNDATED, _RESPONDING, _REGISTER = "a table that is not replayed", "users = best-response", "a register"


@dataclass(frozen=True, kw_only=True)
class Settings(Validated):
    """A market and the length of its runs, with an analyst's defaults; `build_market` makes it.

    Each field is a flag and a key of a study file. From Python, `model`, `memory` and `users` also
    take the parts themselves, and `override` is a dictionary such as `{0: {"memory": "everything"}}`.

    >>> Settings(memory="window:3").changed({"override.0.delay": 2}).of_service(0).delay
    2
    """

    model: Any = _training(
        "logistic",
        "MODEL",
        "What services fit: logistic, hard-linear, hard-rbf, svm, trees or module:factory.",
    )
    C: float | None = _training(
        None,
        "NUMBER",
        "How closely the model fits its records; by default chosen from the data, or 1 for svm.",
        needs="model = logistic or svm",
    )
    gamma: float | None = _training(
        None, "G", "How narrow the kernel of hard-rbf is; by default 1 / features.", needs="model = hard-rbf"
    )
    memory: Any = _training(
        "discount:0.5",
        "RULE",
        "What services train on: none (the last round only), window:K (the last K rounds), discount:P "
        "(all, with old rounds weighed less), everything, support or module:factory.",
    )
    schedule: str = _training("every:1", "WHEN", "When to retrain: every:K, every:K:OFFSET or round-robin.")
    first: int | None = _training(
        None, "ROUND", "No retraining until this round is over; in a replay, the delay + periods / 10."
    )
    delay: int = _training(0, "N", "Rounds until labels arrive.")
    audit: float = _training(
        0.0,
        "SHARE",
        "The share of declined users whom a service observes anyway.",
        needs="a service that does not see everyone",
    )
    infer: float = _training(
        0.0,
        "WEIGHT",
        "Reject inference: also train on declines at this weight, labelled by the model's own score.",
        needs="a service that declines users and does not learn their outcomes",
    )
    sees_everyone: bool = _training(
        False, "", "Learn every user's label, approved or not, as in a back-test."
    )
    start: int | None = _training(
        None,
        "N",
        "Users of each class for a first model; by default 50, or 1 for a hard margin.",
        needs=_UNDATED,
    )
    keep_start: bool = _training(False, "", "Train on the starting rows for ever.", needs=_UNDATED)
    approval_rate: float | None = _training(
        None, "SHARE", "Approve the best of each round's users, up to this share, whatever the stakes."
    )
    services: int = _market(5, "N", "How many services compete.")
    size: float = _market(
        1.0,
        "NUMBER",
        "A service's size beside the others', for whole loans.",
        needs="users = whole-loans, and an override that sets one of several services apart",
    )
    override: dict[int, dict[str, Any]] | None = _market(
        None, "J.KEY=VALUE", "Set one service apart, as in 0.memory=everything.", repeats=True
    )
    pool: str | tuple[str, ...] | tuple[tuple[int, ...], ...] = _market(
        "none",
        "POOLS",
        "Who shares records: none, all, or services from 0, as in 0+1,2+3.",
        needs="two or more services, one of which does not see everyone",
        repeats=True,
    )
    register: str | tuple[int, ...] = _market(
        "none", "MEMBERS", "Who shares a list of bad identities: none, all, or services, as in 0+1."
    )
    register_expiry: int | None = _market(
        None, "N", "Rounds for which an entry stands; for ever by default.", needs=_REGISTER
    )
    false_matches: float = _market(
        0.0, "SHARE", "The share of good users whom the register matches by mistake.", needs=_REGISTER
    )
    users: Any = _users(
        None,
        "RULE",
        "How users choose: best-response (the default), whole-loans (the default in a replay), "
        "accuracy or module:factory.",
    )
    copies: float | None = _users(
        None,
        "NUMBER",
        "Applicants for each row: 1 if the table is the whole market; by default it is service 0's own book.",
        needs="users = whole-loans",
    )
    utility: Literal["capped", "binary", "linear"] = _users(
        "capped",
        "KIND",
        "What an approval is worth to a user: capped (its score, up to 1), binary (1) or linear (its score).",
        needs=_RESPONDING,
    )
    q: float = _users(2.0, "Q", "How steeply the cost of usage rises.", needs=_RESPONDING)
    ties: Literal["even", "random"] = _users(
        "even",
        "RULE",
        "How a user splits a tie between services: even or random.",
        needs=f"{_RESPONDING}, and two or more services",
    )
    active: float = _users(1.0, "SHARE", "The share of users in the market at a time.", needs=_UNDATED)
    turnover: float = _users(
        0.1, "SHARE", "The share of active users replaced each round.", needs="active below 1"
    )
    gaming_cost: float | None = _fighting(
        None, "KAPPA", "Let users change their features; a move of d standard deviations costs KAPPA*d*d/2."
    )
    gaming_who: Literal["bad", "good", "all"] = _fighting(
        "bad", "WHO", "Who pays to change features: bad, good or all.", needs="gaming_cost"
    )
    mimicry: int | None = _fighting(None, "TRIES", "Let a declined bad user copy up to this many good ones.")
    movable: tuple[int | str, ...] | None = _fighting(
        None,
        "COLUMNS",
        "The columns that can be changed or copied; all by default.",
        needs="gaming_cost or mimicry",
    )
    comeback: float | None = _fighting(
        None, "CHANCE", "The chance that a bad applicant applies again in the next period.", needs="a replay"
    )
    new_identity: float = _fighting(
        0.0,
        "CHANCE",
        "The chance that a bad user who comes back has a new identity.",
        needs="bad users who come back: in a replay, comeback or id",
    )
    gain: Stake = _stakes(
        None, "NUMBER|COLUMN", "The gain from a good loan, or a unit of good usage; by default 1."
    )
    cost: Stake = _stakes(
        None,
        "NUMBER|COLUMN",
        "The cost of a bad loan, or a unit of bad usage; by default, approving everyone breaks even.",
    )
    holdout: float | None = _stakes(
        None, "SHARE", "The share held out as newcomers; by default 0.3, or 0 for a hard margin or a replay."
    )
    tolerance: float = _stakes(1e-6, "EPSILON", "Scores this close count as equal.")
    rounds: int | None = _stakes(None, "N", "The most rounds to play; by default 50, or the whole history.")

    def overrides(self, service: int) -> dict[str, Any]:
        """What sets one service apart."""
        return (self.override or {}).get(service, {})

    def of_service(self, service: int) -> Self:
        """One service's settings: its overrides in place of the common values."""
        own = self.overrides(service)
        for key in own:
            check_choice("setting of one service", key, PER_SERVICE)
        return self.changed({key: own[key] for key in own if key != "name"}) if own else self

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
