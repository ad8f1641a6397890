"""The commands' options: a flag for each setting, listed under headings, and the flags that they share."""

import csv
import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from strategic_usage.core.errors import InputError
from strategic_usage.settings.market import Reading, Settings

_SETTINGS = {setting.name: setting for setting in (*fields(Reading), *fields(Settings))}
_REQUIRED = ("label", "good")

Command = Callable[..., None]
USUAL, RUNNING = "Usual options", "Running"


class GroupedHelp(TyperCommand):
    """A command whose help lists options under their headings. Those that have none are the usual ones."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {"Arguments": [], USUAL: []}
        for parameter in sorted(self.get_params(ctx), key=lambda parameter: not parameter.required):
            heading = getattr(parameter, "rich_help_panel", None) or USUAL
            if record := parameter.get_help_record(ctx):
                is_argument = parameter.param_type_name == "argument"
                groups.setdefault("Arguments" if is_argument else heading, []).append(record)
        for heading in sorted(filter(groups.get, groups), key=lambda heading: heading == RUNNING):
            with formatter.section(heading):
                formatter.write_dl(groups[heading])


def takes_settings(
    *, usual: Collection[str], refused: Collection[str] = (), reworded: Mapping[str, str] = {}
) -> Callable[[Command], Command]:
    """Replace a command's `**flags` by an option for each setting. Values arrive as text.

    Args:
        usual: The settings that its help lists first. The others come under their own headings.
        refused: Those that it does not offer. They are still parsed, so that it can say why it refuses one.
        reworded: The help of those whose meaning or default differs in this command.
    """

    def decorate(command: Command) -> Command:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        options = [_option(name, name in usual, name in refused, reworded.get(name)) for name in _SETTINGS]
        command.__signature__ = inspect.Signature([*own, *options])  # type: ignore[attr-defined]
        command.__annotations__ |= {option.name: option.annotation for option in options}
        return command

    return decorate


def stated(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that were given. One that was repeated is a list."""
    given = {name: value for name, value in flags.items() if value not in (None, False, [])}
    for name, value in given.items():
        if _SETTINGS[name].metadata.get("repeats") == "columns":
            # Each is a list with commas, in which a name that holds one goes in double quotes.
            rows = (next(csv.reader([listed], skipinitialspace=True), []) for listed in value)
            given[name] = [column for row in rows for column in row]
    return given


def parse(flags: dict[str, Any]) -> tuple[Reading, Settings]:
    """Sort the flags into those for reading the table and those for the market."""
    given = stated(flags)
    of_market = {setting.name for setting in fields(Settings)}
    reading = {name: given.pop(name) for name in list(given) if name not in of_market}
    if "pool" in given:
        given["pool"] = ",".join(given["pool"])
    for override in given.pop("override", []):
        key, equals, value = override.partition("=")
        if not equals:
            raise InputError(f"Write an override as in 0.memory=everything, not {override!r}.")
        given[f"override.{key}"] = value
    return Reading(**reading), Settings().changed(given)


def _option(name: str, usual: bool, hidden: bool, reworded: str | None) -> inspect.Parameter:
    setting, required = _SETTINGS[name], name in _REQUIRED
    repeats, help = setting.metadata.get("repeats"), setting.metadata["help"]
    kind = bool if setting.default is False else list[str] | None if repeats else str | None
    if kind is not bool and setting.default not in (None, ()):
        help += f"  [default: {setting.default}]"
    option = typer.Option(
        f"--{name.replace('_', '-')}",
        metavar=setting.metadata["metavar"] or None,
        help=reworded or help,
        hidden=hidden,
        rich_help_panel=USUAL if usual or required else setting.metadata.get("heading"),
    )
    default = inspect.Parameter.empty if required else False if kind is bool else None
    annotation = Annotated[kind, option]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


File = Annotated[Path, typer.Argument(metavar="FILE", help="A table: CSV or other text, Excel or Parquet.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Store the results and report.html in this folder.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
Seed = Annotated[int, typer.Option(metavar="S", help="Decides every random draw.", rich_help_panel=RUNNING)]
Jobs = Annotated[
    int | None,
    typer.Option(metavar="N", help="How many cores to use; all by default.", rich_help_panel=RUNNING),
]
Dask = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.", rich_help_panel=RUNNING),
]
