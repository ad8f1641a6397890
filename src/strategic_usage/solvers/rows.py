"""Reading chosen rows of a matrix in place. The processor fetches ahead only when there are no gaps."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from strategic_usage.solvers.jit import jit, jit_allocating, span
from strategic_usage.solvers.kernels import Floats, Indices

_AHEAD = 24
_CELLS_PER_LINE = 8


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """In compiled code, `_prefetch(matrix, row, column)` starts loading that cell, and changes nothing."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(matrix)(context, builder, arguments[0])
        cell = cgutils.get_item_pointer(context, builder, matrix, array, arguments[1:])
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cell.type, flag, flag, flag])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [cell, flag(0), flag(3), flag(1)])  # For reading; keep it near; it is data.
        return context.get_dummy_value()

    return types.void(matrix, types.intp, types.intp), generate


@jit
def fetch_ahead(x: Floats, rows: Indices, i: int) -> None:
    """Call before using `x[rows[i]]`, to have a later row ready in its turn."""
    later = rows[min(i + _AHEAD, len(rows) - 1)]
    for feature in range(0, x.shape[1], _CELLS_PER_LINE):
        _prefetch(x, later, feature)


@jit_allocating
def score_rows(x: Floats, rows: Indices, weights: Floats, bias: float) -> Floats:
    """x[rows] @ weights + bias."""
    scores = np.empty(len(rows))
    for i in range(len(rows)):
        fetch_ahead(x, rows, i)
        row, score = rows[i], bias
        for feature in span(0, len(weights)):
            score += x[row, feature] * weights[feature]
        scores[i] = score
    return scores
