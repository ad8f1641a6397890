"""Compiling loops with Numba: serial, without the GIL, and cached wherever a folder is writable."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import register_jitable
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]

_Function = TypeVar("_Function", bound=Callable[..., Any])

_IN_ORDER = {"contract"}
_ANY_ORDER = {"contract", "reassoc", "nsz"}  # Sums may be reordered, so that they vectorise.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
# Unless helpers are inlined, fresh and cached code may call copies of them that round differently.
# Without Numba's runtime, they count no references to their arrays, which is much of a small fit's time.
_HELPER = _OPTIONS | {"forceinline": True, "_nrt": False}
ZERO = cast(int, np.int64(0))
"""To pass to a helper. For a literal 0, Numba would compile the helper once more."""

_SOLVERS = sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def jit(function: _Function) -> _Function:
    """Compile a function that Python calls. It may call compiled code in its own file or in `solvers`."""
    # Numba files its cache under this name, and by itself notices changes to the function's own file only.
    function.__qualname__ += f"_{_fingerprint(function)}"
    compiled = numba.njit(function, nogil=True, fastmath=_ANY_ORDER, **_OPTIONS)
    with suppress(RuntimeError):  # Raised for a read-only install with no home.
        compiled._cache = _Cache(function)
    return cast(_Function, compiled)


def jit_inner(function: _Function) -> _Function:
    """Compile a helper that only compiled code calls. It cannot make an array, or return one."""
    return register_jitable(fastmath=_ANY_ORDER, **_HELPER)(function)


def jit_in_order(function: _Function) -> _Function:
    """Compile a helper as `jit_inner` does, but keep its arithmetic in the order written."""
    return register_jitable(fastmath=_IN_ORDER, **_HELPER)(function)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, except that a damaged file or a full disk only costs the time to compile."""

    def load_overload(self, *signature: Any) -> Any:
        try:
            return super().load_overload(*signature)
        except Exception:  # Unpickling a damaged file can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *compiled: Any) -> None:
        try:
            super().save_overload(*compiled)
        except Exception as error:
            cause = getattr(error, "strerror", None) or "a file there is damaged"
            advice = "Clear that folder, or set NUMBA_CACHE_DIR to another."
            _warn_once(f"Compiled code cannot be kept in {self.cache_path}: {cause}. {advice}")


_warn_once = cache(warnings.warn)


def _fingerprint(function: Callable[..., Any]) -> str:
    """A hash of what compiled code takes in from other files: the solvers, and the numbers that it names."""
    named = (function.__globals__.get(name) for name in function.__code__.co_names)
    digest = _SOLVERS.copy()
    digest.update(repr([value for value in named if isinstance(value, int | float)]).encode())
    return digest.hexdigest()[:8]


@jit_inner
def span(start: int, stop: int) -> range:
    """`range`, unsigned: Numba then skips its test for negative indices, and the loop vectorises."""
    return range(np.uint64(start), np.uint64(stop))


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
