"""Getting at memory quickly: reading and scoring chosen rows of a matrix, and reusing freed blocks."""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, config, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from strategic_usage.solvers.jit import Floats, Indices, jit, jit_inner, span
from strategic_usage.solvers.threads import in_parts

_COMPILED = not config.DISABLE_JIT
_AHEAD = 24
_CACHE_LINE = 64  # Bytes.
_PART_CELLS = 2**20  # Threads share out parts of this size.
_LARGEST_KEPT = 31 * 2**20  # Bytes: just under glibc's limit.
_ALL = np.empty(0, np.int64)


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch_row(typing: Any, matrix: Any, row: Any) -> Any:
    """In compiled code, `_prefetch_row(matrix, row)` starts loading that row, and changes nothing."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(matrix)(context, builder, arguments[0])
        size = builder.extract_value(array.strides, 0)
        start = builder.mul(size, arguments[1])
        flag, line = ir.IntType(32), size.type(_CACHE_LINE)
        kind = ir.FunctionType(ir.VoidType(), [array.data.type, flag, flag, flag])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        with cgutils.for_range_slice(builder, start, builder.add(start, size), line) as (byte, _):
            address = cgutils.pointer_add(builder, array.data, byte)
            builder.call(hint, [address, flag(0), flag(3), flag(1)])  # For reading; keep it near; it is data.
        return context.get_dummy_value()

    return types.void(matrix, types.intp), generate


@jit_inner
def fetch_ahead(x: NDArray[Any], rows: NDArray[Any], i: int) -> None:
    """Start loading a row that comes a little after `x[rows[i]]`, to have it ready in its turn.

    By itself, the processor fetches ahead only where there are no gaps.
    """
    if _COMPILED:
        _prefetch_row(x, rows[np.uint64(min(i + _AHEAD, len(rows) - 1))])


def linear_scores(x: Floats, weights: Floats, bias: float, rows: Indices | None = None) -> Floats:
    """x @ weights + bias, for all rows or some.

    Not in BLAS, whose rounding depends on its number of threads: a noisy market would amplify that.
    """
    scores = np.empty(len(x if rows is None else rows))
    weights, size = np.array(weights), 1 + _PART_CELLS // (x.shape[1] + 1)

    def score(part: slice) -> None:
        table, picked = (x[part], _ALL) if rows is None else (x, rows[part])
        _linear_scores(table, weights, bias, picked, scores[part])

    in_parts(score, len(scores), size)
    return scores


@jit
def _linear_scores(x: Floats, weights: Floats, bias: float, rows: Indices, out: Floats) -> None:
    """Score a row from each quarter at a time: four streams from memory are faster than one."""
    quarter, last = (len(out) + 3) // 4, len(out) - 1
    for i in range(quarter):
        places = i, min(i + quarter, last), min(i + 2 * quarter, last), min(i + 3 * quarter, last)
        first, second, third, fourth = places
        if len(rows):
            first, second, third, fourth = rows[first], rows[second], rows[third], rows[fourth]
            for place in places:
                fetch_ahead(x, rows, place)
        a = b = c = d = bias
        for k in span(0, len(weights)):
            a += x[first, k] * weights[k]
            b += x[second, k] * weights[k]
            c += x[third, k] * weights[k]
            d += x[fourth, k] * weights[k]
        out[places[0]], out[places[1]], out[places[2]], out[places[3]] = a, b, c, d


@cache
def keep_freed_memory() -> None:
    """Have the allocator keep freed blocks, as each round makes arrays of the sizes that the last dropped.

    Taking them back from the system, page by page, can be a fifth of a run. Once glibc has freed a block, it
    keeps blocks up to that size: see M_MMAP_THRESHOLD in mallopt(3). This one is never written to, so it
    takes no memory, and other allocators ignore it.
    """
    np.empty(_LARGEST_KEPT, np.uint8)
