"""How loops are compiled: serial, without the GIL, and cached wherever a folder is writable."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable
from numpy.typing import NDArray

_Function = TypeVar("_Function", bound=Callable[..., Any])

_IN_ORDER = {"contract"}
_ANY_ORDER = {"contract", "reassoc", "nsz"}  # Sums may be reordered, so that they vectorise.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
ZERO = cast(int, np.int64(0))
"""To pass to a helper. For a literal 0, Numba would compile the helper once more."""

_SOLVERS = sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def jit(function: _Function) -> _Function:
    """Compile a function that Python calls. It may call compiled code in its own file or in `solvers`."""
    # Numba files its cache under this name, and by itself notices changes to the function's own file only.
    function.__qualname__ += f"_{_fingerprint(function)}"
    compiled = numba.njit(function, nogil=True, fastmath=_ANY_ORDER, **_OPTIONS)
    with suppress(RuntimeError):  # Raised for a read-only install with no home.
        compiled.enable_caching()
    return cast(_Function, compiled)


def jit_inner(function: _Function) -> _Function:
    """For a function that only compiled code calls. It compiles sooner, as it needs no door from Python.

    It is always inlined. Otherwise fresh and cached code may call copies of it that round differently.
    """
    return register_jitable(fastmath=_ANY_ORDER, forceinline=True, **_OPTIONS)(function)


def jit_inlined(function: _Function) -> _Function:
    """For a helper with one caller and large callees, which would be optimised once more for its sake."""
    return cast(_Function, numba.njit(function, inline="always"))


def jit_in_order(function: _Function) -> _Function:
    """As `jit_inner`, for arithmetic whose accuracy depends on its order."""
    return register_jitable(fastmath=_IN_ORDER, forceinline=True, **_OPTIONS)(function)


def jit_shared(function: _Function) -> _Function:
    """For a large helper with many callers, which is not copied into each. Its arithmetic stays in order."""
    return register_jitable(fastmath=_IN_ORDER, **_OPTIONS)(function)


def _fingerprint(function: Callable[..., Any]) -> str:
    """Of what compiled code takes in from other files: the solvers, and the numbers that it names."""
    named = (function.__globals__.get(name) for name in function.__code__.co_names)
    digest = _SOLVERS.copy()
    digest.update(repr([value for value in named if isinstance(value, int | float)]).encode())
    return digest.hexdigest()[:8]


@jit_inner
def span(start: int, stop: int) -> range:
    """`range`, unsigned: Numba then skips its test for negative indices, and the loop vectorises."""
    return range(np.uint64(start), np.uint64(stop))


BLOCK = 2048


@jit_inner
def block_end(mask: NDArray[np.bool_], start: int, size: int) -> int:
    """The end of the block of rows from `start`; or `start` itself, if the mask has none of them."""
    stop, found = min(start + size, len(mask)), False
    for i in span(start, stop):  # Without an early exit, it vectorises.
        found |= mask[i]
    return stop if found else start


def on_compiling(announce: Callable[[], object]) -> AbstractContextManager[Any]:
    """Within this block, call `announce` before the first function that is not in the cache is compiled."""
    return event.install_listener("numba:compile", _FirstCompilation(announce))


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    def __init__(self, announce: Callable[[], object]) -> None:
        self.announce, self.announced = announce, False

    def on_start(self, _: Any) -> None:
        if not self.announced:
            self.announced = True
            self.announce()

    def on_end(self, _: Any) -> None:
        """Numba requires this method."""
