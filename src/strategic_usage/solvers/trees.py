"""Gradient-boosted trees for the logistic loss, grown from histograms.

Each tree takes a Newton step, as in Chen and Guestrin (2016), "XGBoost". Of two siblings, only the lighter
one's histogram is counted, and the other's is the parent's less that, as in Ke et al. (2017), "LightGBM".
Trees are complete: node k has the children 2k + 1 and 2k + 2, and a node with no split sends everyone left.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from strategic_usage.solvers.jit import jit, jit_inner, span
from strategic_usage.solvers.kernels import Floats, Indices, exp_negative

Sums: TypeAlias = NDArray[np.complex128]
"""Of the loss's slopes, as the real part, and of its curvatures, as the imaginary part."""

_BINS = 64  # At most, for a feature; about half as many if its values are all distinct.
_BINNED_ROWS = 4096  # The sample that sets the bins' edges.
_LEARNING_RATE = 0.1
_RIDGE = 1.0
_LEAST_CURVATURE = 2.0  # Of a leaf. A record of weight 1 has at most 1/4.
_CLEARLY = 1e-9  # By how much a split must beat an earlier one, so that rounding breaks no tie.


class Forest(NamedTuple):
    """A score is `bias` plus a leaf of each tree. A row goes right if its feature exceeds the threshold."""

    features: Indices  # trees × inner nodes
    thresholds: Floats
    leaves: Floats  # trees × leaves
    bias: float


class _Bins(NamedTuple):
    """All the features' bins, numbered in one series. A bin holds the values up to its edge."""

    edges: Floats
    first: Indices  # Each feature's first bin, and lastly the number of bins.
    commonest: Indices  # Each feature's fullest bin. It is never counted, but found as what is left over.


class _Table(NamedTuple):
    """The rows, binned."""

    places: NDArray[np.uint8]  # features × rows: the bin, counted from the feature's first.
    uncommon: NDArray[np.uint32]  # Row after row, its bins that are not the commonest.
    starts: Indices  # Where each row begins in `uncommon`, and lastly where they end.


def fit_forest(x: Floats, rows: Indices, signs: Floats, weights: Floats, trees: int, depth: int) -> Forest:
    """Boost on `x[rows]`, whose `signs` must hold both classes."""
    bins = _Bins(*_cut(np.sort(x[rows[:: 1 + len(rows) // _BINNED_ROWS]].T.copy())))
    table = _Table(*_binned(x, rows, bins))
    bias = float(np.log(weights[signs > 0].sum()) - np.log(weights[signs < 0].sum()))
    inner = trees, 2**depth - 1
    forest = Forest(np.zeros(inner, np.int64), np.full(inner, np.inf), np.zeros((trees, 2**depth)), bias)
    scores, histograms = np.full(len(rows), bias), np.empty((inner[1], len(bins.edges)), np.complex128)
    for tree in range(trees):
        _grow(bins, table, signs, weights, scores, histograms, forest, tree)
    return forest


@jit
def forest_scores(forest: Forest, x: Floats) -> Floats:
    features, thresholds, leaves, bias = forest
    scores, nodes = np.empty(len(x)), np.empty(len(leaves), np.uint64)
    for i in span(0, len(x)):
        for tree in span(0, len(nodes)):
            nodes[tree] = 0
        width = 1
        while width < leaves.shape[1]:  # A level of all the trees at once, so that none waits for another.
            for tree in span(0, len(nodes)):
                node = nodes[tree]
                right = x[i, np.uint64(features[tree, node])] > thresholds[tree, node]
                nodes[tree] = node + node + np.uint64(1 + right)
            width *= 2
        score = bias
        for tree in span(0, len(nodes)):
            score += leaves[tree, nodes[tree] - np.uint64(features.shape[1])]
        scores[i] = score
    return scores


@jit
def _cut(columns: Floats) -> tuple[Floats, Indices, Indices]:
    """Cut each sorted column between its values, into bins of about equal counts."""
    features, count = columns.shape
    edges, first, commonest = (
        np.empty(features * _BINS),
        np.zeros(features + 1, np.int64),
        np.empty(features, np.int64),
    )
    quota, made = 1 + 2 * count // _BINS, 0
    for feature in range(features):
        values, last, fullest = columns[feature], 0, 0
        for i in range(1, count + 1):
            if i < count:
                common_value_follows = i + quota <= count and values[i] == values[i + quota - 1]
                due = (i - last >= quota or common_value_follows) and made - first[feature] < _BINS - 1
                if not due or values[i] == values[i - 1]:
                    continue
            edges[made] = (values[i - 1] + values[i]) / 2 if i < count else np.inf
            if i - last > fullest:
                commonest[feature], fullest = made, i - last
            made, last = made + 1, i
        first[feature + 1] = made
    return edges[:made], first, commonest


@jit
def _binned(x: Floats, rows: Indices, bins: _Bins) -> tuple[NDArray[np.uint8], NDArray[np.uint32], Indices]:
    places = np.empty((x.shape[1], len(rows)), np.uint8)
    uncommon, starts, listed = np.empty(places.size, np.uint32), np.zeros(len(rows) + 1, np.int64), 0
    for i in range(len(rows)):
        for feature in range(x.shape[1]):
            value, first, above = x[rows[i], feature], bins.first[feature], 0
            for edge in span(first, bins.first[feature + 1] - 1):
                above += value > bins.edges[edge]
            places[feature, i], uncommon[listed] = above, first + above
            listed += first + above != bins.commonest[feature]
        starts[i + 1] = listed
    return places, uncommon, starts


@jit
def _grow(
    bins: _Bins,
    table: _Table,
    signs: Floats,
    weights: Floats,
    scores: Floats,
    histograms: Sums,
    forest: Forest,
    tree: int,
) -> None:
    """Fill in one tree of the forest, and add it to `scores`."""
    count, inner = len(scores), len(histograms)
    terms, sums = np.empty(count, np.complex128), np.zeros(2 * inner + 1, np.complex128)
    for i in span(0, count):
        odds = exp_negative(abs(scores[i]))
        slope = -signs[i] * (odds if signs[i] * scores[i] > 0 else 1.0) / (1 + odds)
        terms[i] = complex(weights[i] * slope, weights[i] * odds / ((1 + odds) * (1 + odds)))
    sums[0] = terms.sum()

    nodes, counted = np.zeros(count, np.uint64), np.arange(count)
    features, cuts, lighter = forest.features[tree], np.empty(inner, np.int64), np.zeros(len(sums), np.bool_)
    first, listed, lighter[0] = 0, count, True
    while first < inner:  # A level holds the nodes from `first` to 2·`first`.
        histograms[first : 2 * first + 1] = 0
        for place in span(0, listed):
            row = counted[place]
            at, term = nodes[row], terms[row]
            for k in span(table.starts[row], table.starts[row + 1]):
                histograms[at, table.uncommon[k]] += term
        for node in range(first, 2 * first + 1):
            if not lighter[node]:
                parent, sibling = (node - 1) // 2, node + 1 if node % 2 else node - 1
                for k in span(0, histograms.shape[1]):
                    histograms[node, k] = histograms[parent, k] - histograms[sibling, k]
            left, right = 2 * node + 1, 2 * node + 2
            features[node], last_bin, sums[left] = _best_split(bins, histograms[node], sums[node])
            cuts[node], sums[right] = last_bin - bins.first[features[node]], sums[node] - sums[left]
            forest.thresholds[tree, node] = bins.edges[last_bin]
            lighter[left if sums[left].imag < sums[right].imag else right] = True
        first, listed = 2 * first + 1, 0
        for i in span(0, count):
            at = nodes[i]
            nodes[i] = at + at + np.uint64(1 + (table.places[np.uint64(features[at]), i] > cuts[at]))
            counted[listed] = i
            listed += lighter[nodes[i]]

    leaves = forest.leaves[tree]
    for leaf in range(len(leaves)):
        leaves[leaf] = -_LEARNING_RATE * sums[inner + leaf].real / (sums[inner + leaf].imag + _RIDGE)
    for i in span(0, count):
        scores[i] += leaves[nodes[i] - np.uint64(inner)]


@jit_inner
def _best_split(bins: _Bins, histogram: Sums, whole: complex) -> tuple[int, int, complex]:
    """The feature, the last bin to go left, and the sum of all that goes left."""
    best, found = _worth(whole), (0, bins.first[1] - 1, whole)
    for feature in range(len(bins.commonest)):
        first, end, left, left_over = bins.first[feature], bins.first[feature + 1], 0j, whole
        for k in range(first, end):
            left_over -= histogram[k]
        for k in range(first, end - 1):
            left += left_over if k == bins.commonest[feature] else histogram[k]
            worth, lighter = _worth(left) + _worth(whole - left), min(left.imag, whole.imag - left.imag)
            if lighter >= _LEAST_CURVATURE and worth > best + _CLEARLY * (1 + best):
                best, found = worth, (feature, k, left)
    return found


@jit_inner
def _worth(leaf: complex) -> float:
    """Twice what a leaf's Newton step takes off the loss."""
    return leaf.real * leaf.real / (leaf.imag + _RIDGE)
