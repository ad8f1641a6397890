"""Array types, the conversions that check what callers and plug-ins hand in, and short reprs."""

import math
import reprlib
from dataclasses import MISSING, fields
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from strategic_usage.core.errors import InputError
from strategic_usage.solvers.jit import jit

Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.int64]

_FLOAT = np.dtype(np.float64)
_Array = TypeVar("_Array", bound=NDArray[Any])


def frozen(array: _Array) -> _Array:
    """Make an array of our own read-only, so that states can share it."""
    array.setflags(False)  # type: ignore[call-arg]  # Naming `write` takes three times as long.
    return array


NO_ROWS = frozen(np.empty(0, np.int64))
ONE_EACH = frozen(np.empty(0))  # For compiled code, in place of amounts or weights that are all 1.


def as_floats(name: str, values: Any) -> Floats:
    """A read-only, row-major view of `values`, copied only if its type or layout differs."""
    try:
        array = np.asarray(values)
        if array.dtype is _FLOAT and (flags := array.flags).c_contiguous:
            return frozen(array.view()) if flags.writeable else array
        casting: Any = "same_kind" if array.dtype.kind == "c" else "unsafe"
        return frozen(array.astype(np.float64, order="C", casting=casting, copy=False).view())
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers ({error}).") from None


@jit
def all_finite(values: Floats) -> bool:
    """Whether the values, and their squares, are finite."""
    squares = 0.0
    for i in range(len(values)):
        squares += values[i] * values[i]
    return math.isfinite(squares)


def as_matrix(rows: Any) -> Floats:
    """Finite features, one row for each user. A flat list is one feature."""
    x = as_floats("Features", rows)
    if x.ndim == 1:
        x = x[:, None]
    if x.ndim != 2 or not x.size:
        raise InputError(f"Features must be a table with at least one row and column, not shape {x.shape}.")
    if not all_finite(x.ravel()):
        row, column = np.unravel_index(np.argmax(np.abs(x)), x.shape)
        fault = "NaN" if np.isnan(x[row, column]) else "infinite or too large to square"
        raise InputError(f"Features must be finite, but row {row}, column {column} is {fault}.")
    return x


def brief(value: Any) -> str:
    """A dataclass's repr in a few lines: long arrays and lists are cut, and defaults are left out."""
    short, shown = reprlib.Repr(), []
    short.maxother, short.maxstring, short.maxtuple, short.maxlevel = 300, 60, 3, 2
    for known in fields(value):
        if not known.name.startswith("_"):
            usual = known.default if known.default_factory is MISSING else known.default_factory()
            with np.printoptions(threshold=12, edgeitems=2):
                if (text := short.repr(getattr(value, known.name))) != short.repr(usual):
                    shown.append(f"{known.name}={' '.join(text.split())}")
    return f"{type(value).__name__}({', '.join(shown)})"
