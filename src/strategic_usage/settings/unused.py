"""Refusing a setting that can have no effect.

Each part is made by code that reads only the settings which that part takes. So a setting has an effect just
if something read it while the markets were made, and no list of what goes with what is kept.
"""

from collections.abc import Collection, Sequence
from dataclasses import fields
from typing import Any, cast

from strategic_usage.core.errors import InputError
from strategic_usage.settings.market import Settings

_FIELDS = {field.name: field for field in fields(Settings)}
_OFF = (0, "none")  # To switch off what is not there is no mistake.


class _Watched:
    def __init__(self, settings: Settings, service: int | None, read: set[str]) -> None:
        self._values = settings if service is None else settings.of_service(service)
        own = () if service is None else settings.overrides(service)
        self._keys, self._read = {name: f"override.{service}.{name}" for name in own}, read

    def __getattr__(self, name: str) -> Any:
        self._read.add(self._keys.get(name, name))
        return getattr(self._values, name)


def watched(settings: Settings, read: set[str], service: int | None = None) -> Settings:
    """The common settings, or one service's. Each that is read from them adds its key to `read`."""
    return cast(Settings, _Watched(settings, service, read))


def refuse_unused(cells: Sequence[Settings], stated: Collection[str], read: set[str]) -> None:
    """A setting was asked for if it is `stated`, is an override, or differs from its default in any cell."""
    for settings in cells:
        asked = {
            name: name
            for name, field in _FIELDS.items()
            if getattr(settings, name) != field.default or (name in stated and field.default not in _OFF)
        }
        for j, own in (settings.override or {}).items():
            asked |= {f"override.{j}.{name}": name for name in own}
        for key, name in asked.items():
            if key not in read and name not in ("override", "name"):
                where = "here" if len(cells) == 1 else "in any cell"
                raise InputError(f"The setting {key} has no effect {where}: {_reason(settings, key, name)}.")


def _reason(settings: Settings, key: str, name: str) -> str:
    if key == name and all(name in settings.overrides(j) for j in range(settings.services)):
        return "every service overrides it"
    return f"it needs {_FIELDS[name].metadata['needs']}"
