"""Sending a researcher's own classes to workers, who may not be able to import them."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BytesIO
from pathlib import Path
from types import FunctionType
from typing import Any

import cloudpickle

_INSTALLED = {"site-packages", "dist-packages"}


@contextmanager
def local_code_by_value(parts: object) -> Iterator[None]:
    """Meanwhile, what `parts` use from modules that are not installed is pickled with its code."""
    with ExitStack() as stack:
        # Code sent by value can lead to further local modules.
        while names := _local_modules(parts) - cloudpickle.list_registry_pickle_by_value():
            for name in names:
                cloudpickle.register_pickle_by_value(sys.modules[name])
                stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield


def _local_modules(parts: object) -> set[str]:
    names = set()

    class Finder(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, type | FunctionType):
                names.add(value.__module__)
            return super().reducer_override(value)

    Finder(BytesIO()).dump(parts)
    return set(filter(_is_local, names))


def _is_local(name: str) -> bool:
    file = getattr(sys.modules.get(name), "__file__", None)
    if not file or name.partition(".")[0] in {"strategic_usage", "__main__", *sys.stdlib_module_names}:
        return False
    return file.endswith(".py") and _INSTALLED.isdisjoint(Path(file).parts)
