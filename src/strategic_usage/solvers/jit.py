"""How loops are compiled: serial, without the GIL, and cached wherever a folder is writable."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _compiler(*freedoms: str, inline: str = "never") -> Callable[[_Function], _Function]:
    def compile_(function: _Function) -> _Function:
        compiled = numba.njit(
            function,
            nogil=True,
            error_model="numpy",
            fastmath=set(freedoms),
            inline=inline,
            no_cfunc_wrapper=True,
        )
        with suppress(RuntimeError):  # Raised for a read-only install with no home.
            compiled.enable_caching()
        return cast(_Function, compiled)

    return compile_


jit = _compiler("contract", "reassoc", "nsz")
"""Sums may be reordered, which lets them use vector instructions."""

jit_in_order = _compiler("contract")
"""For arithmetic whose accuracy depends on its order."""


@jit
def span(start: int, stop: int) -> range:
    """`range`, unsigned: Numba then skips its test for negative indices, and the loop vectorises."""
    return range(np.uint64(start), np.uint64(stop))
