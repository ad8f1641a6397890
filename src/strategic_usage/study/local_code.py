"""A researcher's own code, which workers may be unable to import, and which may change between runs."""

import hashlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BytesIO
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from strategic_usage.engine.market import Market

_INSTALLED = {"site-packages", "dist-packages"}
_Code = type | FunctionType | ModuleType


@contextmanager
def local_code(markets: Iterable[Market]) -> Iterator[list[_Code]]:
    """Gives what the markets use that is not installed; meanwhile that is pickled with its code."""
    parts = [(market.services, market.choice) for market in markets]
    with ExitStack() as stack:
        while True:  # Code that travels by value can lead to further local modules.
            found = [code for code in _code_in(parts) if _is_local(_module(code))]
            names = set(map(_module, found)) - cloudpickle.list_registry_pickle_by_value() - {"__main__"}
            if not names:
                break
            for name in names:
                cloudpickle.register_pickle_by_value(sys.modules[name])
                stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield found


def code_digest(markets: Iterable[Market]) -> str:
    """Changes when a plug-in's file does or, in a script or a notebook, its own definition."""
    with local_code(markets) as found:
        texts = [_definition(code) for code in found]
    for name in sorted(set(map(_module, found)) - {"__main__"}):
        with suppress(OSError):
            texts.append(repr(Path(str(sys.modules[name].__file__)).read_bytes()))
    return hashlib.sha256(repr(sorted(texts)).encode()).hexdigest()


def _code_in(parts: object) -> list[_Code]:
    found = []

    class Finder(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, _Code):
                found.append(value)
            return super().reducer_override(value)

    with suppress(Exception):  # What cannot be pickled can still be played in this process.
        Finder(BytesIO()).dump(parts)
    return found


def _module(code: _Code) -> str:
    return code.__name__ if isinstance(code, ModuleType) else code.__module__ or ""


def _is_local(name: str) -> bool:
    if name == "__main__":
        return True
    if name.partition(".")[0] in {"strategic_usage", *sys.stdlib_module_names}:
        return False
    file = getattr(sys.modules.get(name), "__file__", None) or ""
    return file.endswith(".py") and _INSTALLED.isdisjoint(Path(file).parts)


def _definition(code: _Code) -> str:
    """A function's instructions and the constants that it closes over, or a class's constants."""
    if isinstance(code, FunctionType):
        enclosed = [cell.cell_contents for cell in code.__closure__ or ()]
        return repr((_instructions(code.__code__), _constants([*enclosed, *(code.__defaults__ or ())])))
    members = vars(code).items() if isinstance(code, type) else ()
    return repr(_constants(value for name, value in members if not name.startswith("__")))


def _instructions(code: CodeType) -> tuple[Any, ...]:
    inner = [_instructions(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return code.co_code, code.co_names, _constants(code.co_consts), inner


def _constants(values: Iterable[Any]) -> list[Any]:
    plain = (value for value in values if isinstance(value, int | float | str | tuple))
    return [_constants(value) if isinstance(value, tuple) else value for value in plain]
