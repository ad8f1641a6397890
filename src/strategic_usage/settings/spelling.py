"""Making each part of a market, such as a learner or a memory, from the words that a flag spells it in."""

import pkgutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from strategic_usage.core.errors import InputError, check_choice, check_number
from strategic_usage.core.parts import Learner, Memory, Users
from strategic_usage.core.population import Population
from strategic_usage.engine.market import Schedule, Service
from strategic_usage.learners.boosted_trees import BoostedTrees
from strategic_usage.learners.cross_validation import choose_C
from strategic_usage.learners.hard_margin import HardMargin
from strategic_usage.learners.logistic import Logistic
from strategic_usage.learners.models import RBF
from strategic_usage.rules.arrivals import Comeback
from strategic_usage.rules.gaming import Gaming, Mimicry
from strategic_usage.rules.gates import Register
from strategic_usage.rules.memory import Discount, Everything, SupportOnly, Window
from strategic_usage.rules.users import AccuracySeeking, BestResponse, WholeLoans
from strategic_usage.settings.market import Settings

_MODELS = ("logistic", "hard-linear", "hard-rbf", "svm", "trees")


def learner(settings: Settings, population: Population) -> Learner:
    match settings.model:
        case "logistic":
            return Logistic(choose_C(population) if settings.C is None else settings.C)
        case "hard-linear":
            return HardMargin()
        case "hard-rbf":
            return HardMargin(RBF(1 / population.x.shape[1] if settings.gamma is None else settings.gamma))
        case "svm":
            from sklearn.svm import LinearSVC

            C = 1.0 if settings.C is None else settings.C
            check_number("C", C, 0, above=True)
            return _estimator(LinearSVC(C=C, dual=False))
        case "trees":
            return BoostedTrees()
    part = _plug_in("model", settings.model, _MODELS)
    return _estimator(part) if hasattr(part, "get_params") else part


def _estimator(classifier: Any) -> Learner:
    from strategic_usage.learners.estimator import Estimator  # It imports scikit-learn, which is slow.

    return Estimator(classifier)


def is_hard_margin(model: Any) -> bool:
    """Whether a model is a hard margin, which must be known before there is a table to make it for."""
    if isinstance(model, str) and model in _MODELS:
        return model.startswith("hard-")
    return getattr(_plug_in("model", model, _MODELS), "exact", False)


def memory(spelled: Any) -> Memory:
    match spelled.split(":") if isinstance(spelled, str) else None:
        case ["none"]:
            return Discount(0)
        case ["everything"]:
            return Everything()
        case ["support"]:
            return SupportOnly()
        case ["discount", p]:
            return Discount(_number(p))
        case ["window", k]:
            return Window(_number(k))
    return _plug_in("memory", spelled, ("none", "discount:P", "window:K", "everything", "support"))


def user_rule(settings: Settings, population: Population) -> Any:
    """How users choose, as it is spelled, or else the usual rule for this population."""
    usual = "best-response" if population.periods is None else "whole-loans"
    return usual if settings.users is None else settings.users


def users(rule: Any, settings: Settings, services: Sequence[Service]) -> Users:
    match rule:
        case "best-response":
            return BestResponse(settings.q, settings.utility, settings.ties if len(services) > 1 else "even")
        case "accuracy":
            return AccuracySeeking()
        case "whole-loans":
            own_book = sum(service.size for service in services) / services[0].size
            return WholeLoans(own_book if settings.copies is None else settings.copies)
    return _plug_in("user rule", rule, ("best-response", "whole-loans", "accuracy"))


def heeds_sizes(rule: Any) -> bool:
    """Whether users who follow this rule may prefer a larger service. A plug-in's may."""
    return rule not in ("best-response", "accuracy") and type(rule) not in (BestResponse, AccuracySeeking)


def schedule(spelled: str, service: int, services: int) -> Schedule:
    match spelled.split(":"):
        case ["round-robin"]:
            return Schedule(services, service)
        case ["every", *numbers] if len(numbers) in (1, 2):
            return Schedule(*map(_number, numbers))
    raise InputError(f"Unknown schedule {spelled!r}: choose from every:K, every:K:OFFSET, round-robin.")


def pools(spelled: str | tuple[str | tuple[int, ...], ...], services: int) -> tuple[tuple[int, ...], ...]:
    """The members of each pool. Pools add up, whether commas or a list hold them."""
    if not isinstance(spelled, str):
        return tuple(
            pool for one in spelled for pool in (pools(one, services) if isinstance(one, str) else [one])
        )
    found = [_members("pool", pool, services) for pool in spelled.split(",")]
    if any(len(set(pool)) == 1 for pool in found):
        raise InputError(f"A pool needs two or more services, joined by + as in 0+1,2+3, not {spelled!r}.")
    return tuple(filter(None, found))


def _members(kind: str, spelled: str, services: int) -> tuple[int, ...]:
    match [word.strip() for word in spelled.split("+")]:
        case ["none"]:
            return ()
        case ["all"]:
            return tuple(range(services))
        case numbers if all(number.isdecimal() for number in numbers):
            return tuple(map(int, numbers))
    raise InputError(f"Unknown {kind} {spelled!r}: write none, all, or services joined by +, as in 0+1.")


def _number(text: str) -> Any:
    """Read a number. Other text is passed on, for the part to refuse in its own words."""
    try:
        return int(text) if text.strip().isdecimal() else float(text)
    except ValueError:
        return text


def _plug_in(kind: str, spelled: Any, names: tuple[str, ...]) -> Any:
    """Make a part that is given as `package.module:factory`, or take one that is given as itself."""
    if not isinstance(spelled, str):
        return spelled
    if not spelled.partition(":")[2][:1].isidentifier():
        check_choice(kind, spelled, names)
    look_for_plug_ins(Path.cwd())
    try:
        factory = pkgutil.resolve_name(spelled)
        return factory() if callable(factory) else factory
    except Exception as error:
        raise InputError(
            f"The {kind} {spelled!r} could not be made ({type(error).__name__}: {error})."
        ) from error


def look_for_plug_ins(folder: Path) -> None:
    """Let plug-ins be imported from a folder. It goes last, so that no file there can replace a library."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def gaming(settings: Settings, population: Population) -> Gaming | Mimicry | None:
    cost, tries = settings.gaming_cost, settings.mimicry
    if cost is not None and tries is not None:
        raise InputError("Users change their features in one way: give gaming_cost or mimicry, not both.")
    if cost is not None:
        return Gaming(cost, _movable(settings, population), settings.gaming_who)
    return None if tries is None else Mimicry(_movable(settings, population), tries)


def comeback(settings: Settings, population: Population) -> Comeback | None:
    replay = population.periods is not None
    chance = (settings.comeback or 0.0) if replay else 0.0
    anyone_returns = not replay or chance or population.identities is not None
    new_identity = settings.new_identity if anyone_returns else 0.0
    return Comeback(chance, new_identity) if chance or new_identity else None


def register(settings: Settings) -> Register | None:
    spelled = settings.register
    taking_part = _members("register", spelled, settings.services) if isinstance(spelled, str) else spelled
    return Register(taking_part, settings.register_expiry, settings.false_matches) if taking_part else None


def _movable(settings: Settings, population: Population) -> tuple[str, ...] | None:
    """The names of the movable columns. Without a header, the one at position 3 is "column 3"."""
    if settings.movable is None:
        return None
    if not settings.movable:
        raise InputError("Name one or more movable columns, or leave the setting out for all of them.")
    known = population.origin.columns
    return tuple(f"column {name}" if f"column {name}" in known else str(name) for name in settings.movable)
