"""Products with chosen rows of a matrix, without copying them.

Rows go four at a time: they share the loop's overhead, and their loads from memory overlap.
"""

from strategic_usage.solvers.jit import jit, span
from strategic_usage.solvers.kernels import Floats, Indices


@jit
def score_rows(x: Floats, rows: Indices, weights: Floats, bias: float, out: Floats) -> None:
    """out = x[rows] @ weights + bias."""
    last = len(rows) - 1
    for i in range(0, len(rows), 4):
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        first, second, third, fourth = rows[i], rows[j], rows[k], rows[m]
        a = b = c = d = bias
        for feature in span(0, x.shape[1]):
            weight = weights[feature]
            a += weight * x[first, feature]
            b += weight * x[second, feature]
            c += weight * x[third, feature]
            d += weight * x[fourth, feature]
        out[i], out[j], out[k], out[m] = a, b, c, d


@jit
def add_rows(x: Floats, rows: Indices, shares: Floats, total: Floats) -> None:
    """total += shares @ x[rows]. `shares` is padded with zeros to a multiple of four."""
    last = len(rows) - 1
    for i in range(0, len(rows), 4):
        first, second = rows[i], rows[min(i + 1, last)]
        third, fourth = rows[min(i + 2, last)], rows[min(i + 3, last)]
        a, b, c, d = shares[i], shares[i + 1], shares[i + 2], shares[i + 3]
        for feature in span(0, x.shape[1]):
            total[feature] += (
                a * x[first, feature]
                + b * x[second, feature]
                + c * x[third, feature]
                + d * x[fourth, feature]
            )
