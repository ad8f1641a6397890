"""Gradient-boosted trees for the logistic loss, grown from histograms.

Each tree takes a Newton step, as in Chen and Guestrin (2016), "XGBoost". Of two siblings, only the lighter
one's histogram is counted, and the other's is the parent's less that, as in Ke et al. (2017), "LightGBM".
Trees are complete: node k has the children 2k + 1 and 2k + 2, and a node with no split sends everyone left.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from strategic_usage.solvers.jit import Floats, Indices, jit, jit_inner, span
from strategic_usage.solvers.logistic import curvature, slope
from strategic_usage.solvers.threads import check_interrupt, in_parts

Sums: TypeAlias = NDArray[np.complex128]
"""Of the loss's slopes, as the real part, and of its curvatures, as the imaginary part."""

_FEWEST_BINS, _MOST_BINS = 32, 255  # That a feature may have.
_RECORDS_A_BIN = 16  # Finer bins would be too light for a leaf.
_PART_CELLS, _PART_FEATURES = 2**18, 8  # Features are binned a few at a time: at least a cache line of them.
_LEARNING_RATE = 0.1
_RIDGE = 1.0
_LEAST_CURVATURE = 2.0 - 1e-9  # Of a leaf. A record of weight 1 has at most 1/4.
_CLEARLY = 1e-9  # By how much a split must beat an earlier one, so that rounding breaks no tie.


class Forest(NamedTuple):
    """Fitted trees, which score `bias` plus a leaf of each. A row goes right if it exceeds a threshold."""

    features: Indices  # trees × inner nodes
    thresholds: Floats
    leaves: Floats  # trees × leaves
    bias: float


class _Bins(NamedTuple):
    """All the features' bins, numbered in one series. A bin holds the values up to its edge."""

    edges: Floats
    first: Indices  # Each feature's first bin, and lastly the number of bins.
    commonest: Indices  # The bin of each feature's median. It is not counted, but found as what is left.


class _Table(NamedTuple):
    """The rows, binned."""

    places: NDArray[np.uint8]  # features × rows: the bin, counted from the feature's first.
    uncommon: NDArray[np.uint32]  # Row after row, its bins that are not the commonest.
    starts: Indices  # Where each row begins in `uncommon`, and lastly where they end.


def fit_forest(x: Floats, rows: Indices, y: Floats, weights: Floats, trees: int, depth: int) -> Forest:
    """Boost on `x[rows]`, given their labels from −1 to 1, which must hold both classes, and weights."""
    bins, table = _binned(x, rows, weights)
    good, bad = weights * (1 + y) / 2, weights * (1 - y) / 2
    bias = float(np.log(good.sum()) - np.log(bad.sum()))
    inner = trees, 2**depth - 1
    forest = Forest(np.zeros(inner, np.int64), np.full(inner, np.inf), np.zeros((trees, 2**depth)), bias)
    scores, histograms = np.full(len(rows), bias), np.empty((inner[1], len(bins.edges)), np.complex128)
    for tree in range(trees):
        check_interrupt()
        _grow(bins, table, good, bad, scores, histograms, forest, tree)
    return forest


@jit
def forest_scores(forest: Forest, x: Floats) -> Floats:
    """The score of each row of `x`."""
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


def _binned(x: Floats, rows: Indices, weights: Floats) -> tuple[_Bins, _Table]:
    """Cut each feature into bins. Neither the rows' order, nor writing a weight out as copies, moves them."""
    places, weights = np.empty((x.shape[1], len(rows)), np.uint8), np.array(weights)
    most = int(np.clip(weights.sum() / _RECORDS_A_BIN + _CLEARLY, _FEWEST_BINS, _MOST_BINS))

    def cut(part: slice) -> list[tuple[Floats, int]]:
        columns = np.empty((len(places[part]), len(rows)))
        _read_columns(x, rows, part.start, columns)
        return [
            _cut(*column, weights, most)
            for column in zip(columns, np.sort(columns), places[part], strict=True)
        ]

    parts = in_parts(cut, x.shape[1], max(_PART_CELLS // len(rows), _PART_FEATURES))
    edges, middle = zip(*(column for part in parts for column in part), strict=True)
    first = np.cumsum([0, *map(len, edges)])
    bins = _Bins(np.concatenate(edges), first, first[:-1] + middle)
    return bins, _Table(places, *_uncommon(places, bins))


@jit
def _read_columns(x: Floats, rows: Indices, first: int, columns: Floats) -> None:
    for i in span(0, len(rows)):
        row = np.uint64(rows[i])
        for k in span(0, len(columns)):
            columns[k, i] = x[row, np.uint64(first) + k]


@jit
def _cut(
    column: Floats, values: Floats, places: NDArray[np.uint8], weights: Floats, most: int
) -> tuple[Floats, int]:
    """Put each row's bin in `places`, and return the bins' edges and the bin of the median.

    `values` is the column, sorted. Each value gets a bin if it can; otherwise bins have about equal weights.
    """
    count, middle, last = 1, 0, values[0]
    for i in span(1, len(values)):
        if values[i] != last:
            values[count] = last = values[i]
            middle, count = count if 2 * i <= len(values) else middle, count + 1
    ranks, width = np.zeros(len(column), np.uint32), count
    while width > 1:  # A binary search for all the rows at once, so that none waits for another.
        half = np.uint32(width // 2)
        for i in span(0, len(column)):
            ranks[i] += half * np.uint32(values[ranks[i] + half] <= column[i])
        width -= width // 2

    quantiles = np.arange(count)
    if count > most:
        masses, total, below = np.zeros(count), 0.0, 0.0
        for i in span(0, len(column)):
            masses[ranks[i]] += weights[i]
            total += weights[i]
        for k in range(count):
            quantiles[k] = min(int(most * (below + masses[k] / 2) / total + _CLEARLY), most - 1)
            below += masses[k]
    edges, bin_of, made = np.full(most, np.inf), np.zeros(count, np.uint8), 0
    for k in range(1, count):
        if quantiles[k] > quantiles[k - 1]:
            edges[made], made = (values[k - 1] + values[k]) / 2, made + 1
        bin_of[k] = made
    for i in span(0, len(column)):
        places[i] = bin_of[ranks[i]]
    return edges[: made + 1], int(bin_of[middle])


@jit
def _uncommon(places: NDArray[np.uint8], bins: _Bins) -> tuple[NDArray[np.uint32], Indices]:
    features, rows = places.shape
    uncommon, starts, listed = np.empty(places.size, np.uint32), np.zeros(rows + 1, np.int64), 0
    for i in span(0, rows):
        for feature in span(0, features):
            uncommon[listed] = place = bins.first[feature] + places[feature, i]
            listed += place != bins.commonest[feature]
        starts[i + np.uint64(1)] = listed
    return uncommon, starts


@jit
def _grow(
    bins: _Bins,
    table: _Table,
    good: Floats,
    bad: Floats,
    scores: Floats,
    histograms: Sums,
    forest: Forest,
    tree: int,
) -> None:
    """Fill in one tree of the forest, and add it to `scores`."""
    count, inner = len(scores), len(histograms)
    terms, sums = np.empty(count, np.complex128), np.zeros(2 * inner + 1, np.complex128)
    for i in span(0, count):
        terms[i] = complex(slope(good[i], bad[i], scores[i]), curvature(good[i] + bad[i], scores[i]))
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
def _best_split(bins: _Bins, histogram: Sums, whole: complex) -> tuple[int, Any, complex]:
    """The feature, the last bin to go left, and the sum of all that goes left.

    A leaf is worth slope² / (curvature + ridge): twice what its Newton step takes off the loss.
    """
    best, found = whole.real**2 / (whole.imag + _RIDGE), (0, bins.first[1] - 1, whole)
    for feature in range(len(bins.commonest)):
        first, end, left, left_over = bins.first[feature], bins.first[feature + 1], 0j, whole
        for k in span(first, end):
            left_over -= histogram[k]
        histogram[bins.commonest[feature]] += left_over
        for k in span(first, end - 1):
            left += histogram[k]
            right = whole - left
            a, b = left.imag + _RIDGE, right.imag + _RIDGE
            worth = left.real * left.real * b + right.real * right.real * a  # Times a·b, to spare dividing.
            if (
                worth > (best + _CLEARLY * (1 + best)) * a * b
                and min(left.imag, right.imag) >= _LEAST_CURVATURE
            ):
                best, found = worth / (a * b), (feature, np.int64(k), left)
    return found
