"""Settings as fields of a dataclass, each with its help and its check.

The command line makes its flags from them, so the modules that define them import nothing slow.
"""

from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields, replace
from functools import cache
from typing import Any, Literal, Self

from strategic_usage.core.errors import InputError, check_choice

_LARGEST_WHOLE_NUMBER = 2**63 - 1


def setting(
    default: Any,
    metavar: str,
    help: str,
    *,
    needs: str = "",
    repeats: Literal["columns", "values"] | None = None,
) -> Any:
    """A field that is also a flag.

    Args:
        needs: What a market must have for it to matter. This only words a refusal, and decides nothing.
        repeats: Its flag may be repeated. Commas separate "columns" too, but "values" may hold one.
    """
    metadata = {"metavar": metavar, "help": help, "needs": needs, "repeats": repeats}
    return field(default=default, metadata=metadata)


@cache
def _validator(known: Field[Any]) -> Any:
    from pydantic import TypeAdapter

    annotation: Any = known.type
    return TypeAdapter(annotation)


@dataclass(frozen=True)
class Validated:
    def __post_init__(self) -> None:
        for known in fields(self):
            value = getattr(self, known.name)
            if value is known.default:
                continue
            if isinstance(value, bool) and known.type not in (bool, Any):
                raise InputError(f"The setting {known.name} cannot be {value!r}.")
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
