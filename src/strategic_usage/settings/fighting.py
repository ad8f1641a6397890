"""From settings to the parts by which users fight back, and the register that answers them."""

from strategic_usage.core.errors import InputError
from strategic_usage.core.population import Population
from strategic_usage.rules.comeback import Comeback
from strategic_usage.rules.gaming import Gaming
from strategic_usage.rules.mimicry import Mimicry
from strategic_usage.rules.register import Register
from strategic_usage.settings.market import Settings
from strategic_usage.settings.spelling import members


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
    taking_part = members("register", spelled, settings.services) if isinstance(spelled, str) else spelled
    return Register(taking_part, settings.register_expiry, settings.false_matches) if taking_part else None


def _movable(settings: Settings, population: Population) -> tuple[str, ...] | None:
    """In a table without a header, the column at position 3 is called "column 3"."""
    if settings.movable is None:
        return None
    if not settings.movable:
        raise InputError("Name one or more movable columns, or leave the setting out for all of them.")
    known = population.origin.columns
    return tuple(f"column {name}" if f"column {name}" in known else str(name) for name in settings.movable)
