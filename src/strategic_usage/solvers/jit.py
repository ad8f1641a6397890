"""How loops are compiled: serial, without the GIL, and cached wherever a folder is writable."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _compiler(*freedoms: str, allocates: bool = False) -> Callable[[_Function], _Function]:
    def compile_(function: _Function) -> _Function:
        options = {"nogil": True, "error_model": "numpy", "fastmath": set(freedoms), "no_cfunc_wrapper": True}
        compiled = numba.njit(function, _nrt=allocates, **options)
        with suppress(RuntimeError):  # Raised for a read-only install with no home.
            compiled.enable_caching()
        return cast(_Function, compiled)

    return compile_


jit = _compiler("contract", "reassoc", "nsz")
"""Sums may be reordered, so that they vectorise. No array is made, so no references are counted."""

jit_allocating = _compiler("contract", "reassoc", "nsz", allocates=True)
"""The same, for a function that makes arrays."""

jit_in_order = _compiler("contract")
"""For arithmetic whose accuracy depends on its order."""


@jit
def span(start: int, stop: int) -> range:
    """`range`, unsigned: Numba then skips its test for negative indices, and the loop vectorises."""
    return range(np.uint64(start), np.uint64(stop))
