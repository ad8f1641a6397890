"""Where a result came from, and the identity by which it is resumed: a digest of its data and its code.

A pickle will not do as that digest: it names imported code without holding it, and its bytes depend on the
order of sets and on which equal objects happen to be one.
"""

import copyreg
import dis
import os
import pickle
import platform
import sys
import sysconfig
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from hashlib import sha256
from importlib import import_module
from importlib.metadata import version
from importlib.util import resolve_name
from inspect import ismodule
from itertools import pairwise
from pathlib import Path
from types import (
    CellType,
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    MethodType,
    ModuleType,
)
from typing import Any
from uuid import uuid4

import numpy as np

from strategic_usage import __version__
from strategic_usage.core.population import Population
from strategic_usage.engine.market import Market
from strategic_usage.run.run import traits
from strategic_usage.study.grid import as_json, seed_list

UNIQUE = "unique-"
"""Begins the digest of what cannot be looked into, such as a lock or an open file. No two are equal."""

_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "polars")
_PLAIN = {type(None), bool, int, float, complex, str, bytes}
_KNOWN_BY_VERSION = {"numpy", "scipy", "numba", "sklearn", "polars", "pandas"}  # Too large to read.
_TRANSPARENT_WRAPPERS = {"functools", "numba"}  # Caching and compiling change no answer.
_LOADS_A_GLOBAL, _LOADS_A_MEMBER = {"LOAD_GLOBAL", "LOAD_NAME"}, {"LOAD_ATTR", "LOAD_METHOD"}
_READS_ANY_GLOBAL = {"globals", "eval", "exec"}
_READS_ANY_ATTRIBUTE = {"getattr", "vars", "__dict__"}
_ANNOTATIONS = {"__annotate__", "__annotate_func__"}  # From Python 3.14. They run nothing in a market.
_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
_PICKLE_PROTOCOL = 4


def provenance(
    markets: Iterable[Market], settings: Mapping[str, Any], seeds: Sequence[int], code: Any = None
) -> dict[str, Any]:
    """Record the settings, seeds, versions and a hash of the data, but none of its rows.

    `identity` is equal only for the same markets, settings and seeds, and the same other `code`. Call this
    before playing, which may change what a plug-in holds.
    """
    about: dict[str, Any] = {"settings": as_json(settings), "seeds": seed_list(seeds) if seeds else []}
    digests, data, found = Digests(), {}, set[str]()
    parts = [digests.of((settings, code))]
    for market in markets:
        parts.append(digests.of(market))
        found |= traits(market)
        if (hashed := digests.of(people := market.population)) not in data:
            data[hashed] = people.counts | {"sha256": hashed, "notes": list(people.notes)}
    identity = next((part for part in parts if part.startswith(UNIQUE)), digests.of([about["seeds"], parts]))
    about |= {"traits": sorted(found), "data": list(data.values())}
    return about | {"versions": dict(_versions()), "identity": identity}


@cache
def _versions() -> dict[str, str]:
    ours = {"python": platform.python_version(), "strategic-usage": __version__}
    return ours | {name: version(name) for name in _LIBRARIES}


class Digests:
    """Hashes a value with all that it can reach, alike in every process. What it has seen is not read again.

    Without `code`, classes and functions count by name, so that a copy on a worker hashes as its original.
    """

    def __init__(self, *, code: bool = True) -> None:
        self._parts = _parts if code else _parts_but_code
        self._known: dict[int, tuple[weakref.ref[Any], str]] = {}

    def of(self, value: Any) -> str:
        try:
            return self._digest(value, {})
        except Exception:  # Any object's own methods run here.
            return UNIQUE + uuid4().hex

    def _digest(self, value: Any, path: dict[int, int]) -> str:
        """Hash a value. `path` has the depth of each one that it is inside, so that cycles end."""
        if type(value) in _PLAIN:
            return repr(value)
        if (key := id(value)) in path:
            return f"<{len(path) - path[key]} up>"
        if key in self._known and self._known[key][0]() is value:
            return self._known[key][1]
        if type(value) in (np.ndarray, np.memmap) and value.dtype.kind not in "OVT":
            digest = sha256(f"{value.dtype.str}{value.shape}".encode())
            digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        else:
            path[key] = len(path)
            parts = [self._digest(part, path) for part in self._parts(value)]
            del path[key]
            if isinstance(value, set | frozenset):
                parts.sort()
            digest = sha256(repr((type(value).__name__, parts)).encode())
        with suppress(TypeError):  # Lists and the like take no weak reference.
            self._known[key] = weakref.ref(value), digest.hexdigest()
        return digest.hexdigest()


def _parts_but_code(value: Any) -> list[Any]:
    if isinstance(value, FunctionType):
        return [value.__name__, *_bound_values(value)]
    return [value.__name__] if isinstance(value, type | ModuleType) else _parts(value)


def _parts(value: Any) -> list[Any]:
    """All that a value's behaviour depends on."""
    if type(value) in (list, tuple, set, frozenset):
        return list(value)
    if type(value) in (dict, MappingProxyType):
        return [part for item in value.items() for part in item]
    match value:
        case type():
            return _class(value)
        case FunctionType():
            return _function(value)
        case ModuleType():
            return _module(value, None)
        case CodeType():  # Without its file and line numbers.
            signature = value.co_varnames, value.co_argcount, value.co_kwonlyargcount, value.co_flags
            return [value.co_code, value.co_consts, value.co_names, value.co_exceptiontable, signature]
        case MethodType():
            return [value.__func__, value.__self__]
        case GetSetDescriptorType():  # A field of a compiled class.
            return [value.__qualname__]
        case property():
            return [value.fget, value.fset]
        case cached_property():
            return [value.func]
        case staticmethod() | classmethod():
            return [value.__func__]
        case np.ndarray() if value.dtype.names:  # Field by field, as the bytes between them are arbitrary.
            return [{name: value[name] for name in value.dtype.names}]
        case Population():  # How it was read and what was said of it change no run.
            state = _without_caches(value, vars(value))
            return [{name: state[name] for name in sorted(state.keys() - {"encoder", "notes"})}]
    if _package(type(value).__module__) in _TRANSPARENT_WRAPPERS and hasattr(value, "__wrapped__"):
        return [value.__wrapped__]
    reduce = copyreg.dispatch_table.get(type(value))
    recipe = reduce(value) if reduce else value.__reduce_ex__(_PICKLE_PROTOCOL)
    if isinstance(recipe, str):  # It is pickled by its name, which fails if that does not lead back to it.
        pickle.dumps(value)
        return [type(value), getattr(value, "__module__", None), recipe]
    parts = [list(part) if isinstance(part, Iterator) else part for part in recipe]
    return [type(value), *(_without_caches(value, p) if type(p) is dict else p for p in parts)]


def _without_caches(owner: object, state: dict[str, Any]) -> dict[str, Any]:
    kind = type(owner)
    return {k: v for k, v in state.items() if not isinstance(getattr(kind, str(k), None), cached_property)}


def _class(kind: type) -> list[Any]:
    compiled = "__module__" not in vars(kind)  # Such a class, like that of None, may have no name to import.
    if compiled or (is_installed(kind.__module__) and _is_named(kind)):
        return [kind.__module__, kind.__qualname__, _release(_package(kind.__module__))]
    members = {
        name: member
        for name, member in vars(kind).items()
        if name not in _ANNOTATIONS
        and (
            callable(member)
            or hasattr(member, "__get__")
            or not (name.startswith("_abc_") or _is_special(name))
        )
    }
    return [kind.__name__, type(kind), kind.__bases__, members, _source(kind.__module__)]


def _function(function: FunctionType) -> list[Any]:
    module = function.__globals__.get("__name__")
    if is_installed(module) and is_installed(function.__module__) and _is_named(function):
        return [function.__module__, function.__qualname__, _release(_package(function.__module__))]
    outside = None if is_installed(module) else _read_from_outside(function)
    return [function.__code__, *_bound_values(function), vars(function), outside, _source(module)]


def _bound_values(function: FunctionType) -> list[Any]:
    closure = [_contents(cell) for cell in function.__closure__ or ()]
    return [function.__defaults__, function.__kwdefaults__, closure]


def _read_from_outside(function: FunctionType) -> list[Any]:
    """The globals that it names, and the modules that it imports as it runs."""
    steps = [step for step in _instructions(function.__code__) if step.opname != "EXTENDED_ARG"]
    names = {step.argval for step in steps if step.opcode in dis.hasname}
    loads = [(step.argval, then.opname) for step, then in pairwise(steps) if step.opname in _LOADS_A_GLOBAL]
    loaded, scope = {name for name, _ in loads}, function.__globals__
    if loaded & _READS_ANY_GLOBAL:
        loaded = {name for name in scope if not _is_special(name)}
    # Of a module that is only ever followed by a dot, the named members are enough.
    dotted = {name for name, _ in loads} - {name for name, then in loads if then not in _LOADS_A_MEMBER}
    read = {name: scope[name] for name in sorted(loaded & scope.keys())}
    read |= {name: _module(read[name], names) for name in read if name in dotted and ismodule(read[name])}
    return [read, [_module(module, names) for module in _imported(steps, scope.get("__package__"))]]


def _module(module: ModuleType, names: set[str] | None, inside: tuple[ModuleType, ...] = ()) -> list[Any]:
    """What a module stands for: its release if it is installed, or else the members that may be read."""
    if is_installed(module.__name__):
        return [module.__name__, _release(_package(module.__name__))]
    if module in inside:
        return [module.__name__]
    members = {
        name: _module(member, names, (*inside, module)) if isinstance(member, ModuleType) else member
        for name, member in sorted(vars(module).items())
        if not _is_special(name) and (names is None or name in names or names & _READS_ANY_ATTRIBUTE)
    }
    return [module.__name__, members, _source(module.__name__)]


def _imported(steps: list[dis.Instruction], package: str | None) -> Iterator[ModuleType]:
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            name = "." * level.argval + step.argval
            for target in (name, *(f"{name.removesuffix('.')}.{member}" for member in members.argval or ())):
                with suppress(ImportError):  # A member need not be a module, and an import may be optional.
                    yield import_module(resolve_name(target, package))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _contents(cell: CellType) -> Any:
    with suppress(ValueError):  # The variable has no value yet.
        return cell.cell_contents
    return None


def _is_named(code: type | FunctionType) -> bool:
    """Whether importing its name gives this very thing, which was then not made on the fly."""
    found: Any = sys.modules[code.__module__]
    for name in code.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is code


def _is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


def _source(name: str | None) -> bytes | None:
    """A hash of a local module's file. Not of a script, which also holds what is done with results."""
    file = getattr(sys.modules.get(name or ""), "__file__", None)
    if name == "__main__" or is_installed(name) or not (file and Path(file).is_file()):
        return None
    return sha256(Path(file).read_bytes()).digest()


@cache
def _release(package: str) -> str:
    """What tells installed code apart: a hash of its files, as they can change under one version."""
    if package in sys.stdlib_module_names or package not in sys.modules:
        return ""
    members: Mapping[str, Any] = vars(sys.modules[package])
    if package in _KNOWN_BY_VERSION:
        return members["__version__"]
    files = [file for folder in members.get("__path__", ()) for file in sorted(Path(folder).rglob("*.py"))]
    digest = sha256()
    for file in files or [Path(members["__file__"])]:
        digest.update(file.read_bytes())
    return digest.hexdigest()


def is_installed(module: str | None) -> bool:
    """Whether a module is part of Python, of this library or of an installed package."""
    if module is None or module == "__main__" or module not in sys.modules:
        return False
    if file := getattr(sys.modules[module], "__file__", None):
        return _package(module) == "strategic_usage" or _is_installed_file(file)
    return _package(module) in sys.stdlib_module_names


@cache
def _is_installed_file(file: str) -> bool:
    in_python = file.startswith(sysconfig.get_path("stdlib") + os.sep)
    if in_python or not file.endswith(".py") or not _PACKAGE_FOLDERS.isdisjoint(Path(file).parts):
        return True
    # An installer lists its files, wherever it put them, as with `pip install --target`.
    return any(
        f"\n{Path(file).relative_to(folder).as_posix()}," in "\n" + record.read_text("utf-8")
        for folder in Path(file).parents
        for record in folder.glob("*.dist-info/RECORD")
    )
