"""A researcher's own code, which is not installed, so that workers may be unable to import it."""

import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from io import BytesIO
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}


def is_installed(module: str | None) -> bool:
    """Whether a module is part of Python, of this library or of an installed package."""
    if module is None or module == "__main__" or module not in sys.modules:
        return False
    if file := getattr(sys.modules[module], "__file__", None):
        return module.partition(".")[0] == "strategic_usage" or _is_installed_file(file)
    return module.partition(".")[0] in sys.stdlib_module_names


@contextmanager
def sent_by_value(things: object) -> Iterator[None]:
    """Meanwhile, whatever `things` use that is not installed is pickled with its code."""
    with ExitStack() as stack:
        # Code that travels by value can lead to further local modules.
        while names := _local_modules(things) - cloudpickle.list_registry_pickle_by_value():
            for name in names:
                cloudpickle.register_pickle_by_value(sys.modules[name])
                stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield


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


def _local_modules(things: object) -> set[str]:
    found = set()

    class Finder(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, type | FunctionType | ModuleType):
                found.add(value.__name__ if isinstance(value, ModuleType) else value.__module__)
            return super().reducer_override(value)

    with suppress(Exception):  # Whoever sends them reports what cannot be pickled.
        Finder(BytesIO(), buffer_callback=lambda array: None).dump(things)
    with_files = {name for name in found - {"__main__"} if hasattr(sys.modules.get(name), "__file__")}
    return {name for name in with_files if not is_installed(name)}
