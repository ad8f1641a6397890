"""Flags made from the fields of the settings, so that a flag and a study file's key cannot drift apart."""

import csv
import inspect
from collections.abc import Callable
from dataclasses import Field, fields
from typing import Annotated, Any

import typer

from strategic_usage.core.errors import InputError
from strategic_usage.settings.market import Settings
from strategic_usage.settings.reading import Reading

_REPEATED = ("drop", "features", "override")
_REQUIRED = ("label", "good")


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the command's `**flags` by an option for each setting. Values arrive as text."""
    own = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
    options = [_option(setting) for setting in (*fields(Reading), *fields(Settings))]
    command.__signature__ = inspect.Signature([*own, *options])  # type: ignore[attr-defined]
    command.__annotations__ |= {option.name: option.annotation for option in options}
    return command


def parse(flags: dict[str, Any]) -> tuple[Reading, Settings]:
    given = {name: value for name, value in flags.items() if value not in (None, False, [])}
    reading = {setting.name: given.pop(setting.name) for setting in fields(Reading) if setting.name in given}
    for name in reading.keys() & _REPEATED:
        reading[name] = [column for listed in reading[name] for column in _columns(listed)]
    for override in given.pop("override", []):
        key, equals, value = override.partition("=")
        if not equals:
            raise InputError(f"Write an override as in 0.memory=everything, not {override!r}.")
        given[f"override.{key}"] = value
    return Reading(**reading), Settings().changed(given)


def _columns(listed: str) -> list[str]:
    """Commas separate names; a name that holds one goes in double quotes."""
    return next(csv.reader([listed], skipinitialspace=True), [])


def _option(setting: Field[Any]) -> inspect.Parameter:
    kind = bool if setting.default is False else list[str] | None if setting.name in _REPEATED else str | None
    stated = kind is not bool and setting.default not in (None, ())
    option = typer.Option(
        f"--{setting.name.replace('_', '-')}",
        metavar=setting.metadata["metavar"] or None,
        help=setting.metadata["help"] + f"  [default: {setting.default}]" * stated,
    )
    default = inspect.Parameter.empty if setting.name in _REQUIRED else False if kind is bool else None
    annotation = Annotated[kind, option]  # type: ignore[valid-type]
    return inspect.Parameter(
        setting.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )
