"""Settings and parts as text, for labels and for the record. Nothing ever evaluates it."""

import hashlib
import inspect
import math
import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from typing import Any

import numpy as np

from strategic_usage.core.population import Population

_DEEPEST = 24


def plain(value: Any) -> Any:
    """A value as JSON can hold it."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | bool | int | float):
        return value
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    return describe(value)


def describe(part: Any, inside: tuple[int, ...] = ()) -> str:
    """Like `repr`, but the same in every process, and with arrays, which may be users' rows, as hashes."""
    inner = partial(describe, inside=(*inside, id(part)))
    if isinstance(part, Population) or id(part) in inside or len(inside) == _DEEPEST:
        return type(part).__name__
    if inspect.isroutine(part) or inspect.ismodule(part) or isinstance(part, type):
        return str(getattr(part, "__name__", type(part).__name__))
    if (hasattr(part, "__array__") and np.ndim(part)) or _is_table(part):
        array = np.asarray(part, object if _is_table(part) else None)
        content = inner(array.ravel().tolist()).encode() if array.dtype == object else array.tobytes()
        return f"array {hashlib.sha256(content).hexdigest()[:12]}"
    if isinstance(part, list | tuple):
        return f"[{', '.join(map(inner, part))}]"
    if isinstance(part, set | frozenset):
        return f"{{{', '.join(sorted(map(inner, part)))}}}"
    if isinstance(part, Mapping):
        return f"{{{', '.join(f'{inner(key)}: {inner(value)}' for key, value in part.items())}}}"
    if isinstance(part, partial):
        return _call(inner(part.func), [*map(inner, part.args)], part.keywords, inner)
    if is_dataclass(part):
        members = {field.name: getattr(part, field.name) for field in fields(part)}
    elif hasattr(part, "get_params"):
        defaults = inspect.signature(type(part)).parameters
        given = part.get_params(deep=False).items()
        members = {k: v for k, v in given if k not in defaults or repr(v) != repr(defaults[k].default)}
    elif getattr(part, "__dict__", None) or " object at 0x" in repr(part):
        members = getattr(part, "__dict__", {})
    else:
        return re.sub(r" at 0x\w+", "", repr(part))
    return _call(type(part).__name__, [], members, inner)


def _call(name: str, arguments: list[str], keywords: Mapping[str, Any], inner: partial[str]) -> str:
    return f"{name}({', '.join([*arguments, *(f'{key}={inner(value)}' for key, value in keywords.items())])})"


def _is_table(part: Any) -> bool:
    """Rows of decimals, held in lists."""
    first = part[0] if isinstance(part, list | tuple) and part else None
    return isinstance(first, list | tuple) and bool(first) and all(isinstance(v, float) for v in first)
