"""Gradient-boosted trees for the logistic loss, grown from histograms.

Each tree takes a Newton step, as in Chen and Guestrin (2016), "XGBoost". Of two siblings, only the lighter
one's histogram is counted, and the other's is the parent's less that, as in Ke et al. (2017), "LightGBM".
Trees are complete: node k has the children 2k + 1 and 2k + 2, and a node with no split sends everyone left.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from strategic_usage.solvers.elementary import exp_negative
from strategic_usage.solvers.jit import jit, jit_inner, span
from strategic_usage.solvers.kernels import Floats, Indices

Bytes: TypeAlias = NDArray[np.uint8]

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


def fit_forest(x: Floats, rows: Indices, signs: Floats, weights: Floats, trees: int, depth: int) -> Forest:
    """Boost on `x[rows]`, whose `signs` must hold both classes."""
    edges = _edges(np.sort(x[rows[:: 1 + len(rows) // _BINNED_ROWS]].T.copy()))
    bins = _binned(x, rows, edges)
    bias = float(np.log(weights[signs > 0].sum()) - np.log(weights[signs < 0].sum()))
    inner = trees, 2**depth - 1
    forest = Forest(np.zeros(inner, np.int64), np.full(inner, np.inf), np.zeros((trees, 2**depth)), bias)
    scores, histograms = np.full(len(rows), bias), np.empty((inner[1], x.shape[1], _BINS, 2))
    for tree in range(trees):
        _grow(bins, edges, signs, weights, scores, histograms, forest, tree)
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
def _edges(columns: Floats) -> Floats:
    """For each sorted column, cuts between its values, into bins of about equal counts. The rest are ∞."""
    edges, count = np.full((len(columns), _BINS), np.inf), columns.shape[1]
    quota = 1 + 2 * count // _BINS
    for feature, values in enumerate(columns):
        cuts, last = 0, 0
        for i in range(1, count):
            common_value_follows = i + quota <= count and values[i] == values[i + quota - 1]
            if values[i] > values[i - 1] and (i - last >= quota or common_value_follows) and cuts < _BINS - 1:
                edges[feature, cuts] = (values[i - 1] + values[i]) / 2
                cuts, last = cuts + 1, i
    return edges


@jit
def _binned(x: Floats, rows: Indices, edges: Floats) -> Bytes:
    """How many of its feature's edges each cell is above."""
    bins = np.empty((len(rows), x.shape[1]), np.uint8)
    for i in span(0, len(rows)):
        for feature in span(0, x.shape[1]):
            value, above = x[rows[i], feature], 0
            for edge in span(0, edges.shape[1]):
                above += value > edges[feature, edge]
            bins[i, feature] = above
    return bins


@jit
def _grow(
    bins: Bytes,
    edges: Floats,
    signs: Floats,
    weights: Floats,
    scores: Floats,
    histograms: Floats,
    forest: Forest,
    tree: int,
) -> None:
    """Fill in one tree of the forest, and add it to `scores`."""
    count, inner = len(scores), len(histograms)
    slopes, curvatures = np.empty(count), np.empty(count)
    for i in span(0, count):
        odds = exp_negative(abs(scores[i]))
        slopes[i] = -signs[i] * weights[i] * (odds if signs[i] * scores[i] > 0 else 1.0) / (1 + odds)
        curvatures[i] = weights[i] * odds / ((1 + odds) * (1 + odds))

    nodes, counted = np.zeros(count, np.uint64), np.arange(count)
    sums = np.zeros((2 * inner + 1, 2))  # Each node's slope and curvature.
    features, cuts, lighter = forest.features[tree], np.empty(inner, np.int64), np.zeros(len(sums), np.bool_)
    first, listed, lighter[0] = 0, count, True
    while first < inner:  # A level holds the nodes from `first` to 2·`first`.
        histograms[first : 2 * first + 1] = 0.0
        for place in span(0, listed):
            row = np.uint64(counted[place])
            at, slope, curvature = nodes[row], slopes[row], curvatures[row]
            for feature in span(0, bins.shape[1]):
                histograms[at, feature, bins[row, feature], 0] += slope
                histograms[at, feature, bins[row, feature], 1] += curvature
        for node in range(first, 2 * first + 1):
            left, right = 2 * node + 1, 2 * node + 2
            if not lighter[node]:
                _subtract(histograms, node)
            features[node], cuts[node] = _best_split(histograms[node], sums[left], sums[right])
            forest.thresholds[tree, node] = edges[features[node], cuts[node]]
            lighter[left if sums[left, 1] < sums[right, 1] else right] = True
        first, listed = 2 * first + 1, 0
        for i in span(0, count):
            at = nodes[i]
            nodes[i] = at + at + np.uint64(1 + (bins[i, np.uint64(features[at])] > cuts[at]))
            counted[listed] = i
            listed += lighter[nodes[i]]

    leaves = forest.leaves[tree]
    for leaf in range(len(leaves)):
        leaves[leaf] = -_LEARNING_RATE * sums[inner + leaf, 0] / (sums[inner + leaf, 1] + _RIDGE)
    for i in span(0, count):
        scores[i] += leaves[nodes[i] - np.uint64(inner)]


@jit_inner
def _subtract(histograms: Floats, node: int) -> None:
    """Make this node's histogram its parent's less its sibling's."""
    cells = histograms.reshape(len(histograms), -1)
    parent, sibling = (node - 1) // 2, node + 1 if node % 2 else node - 1
    for k in span(0, cells.shape[1]):
        cells[node, k] = cells[parent, k] - cells[sibling, k]


@jit_inner
def _best_split(histogram: Floats, left: Floats, right: Floats) -> tuple[int, int]:
    """The feature, and the last bin to go left. Each side's slope and curvature go in `left` and `right`."""
    slope = curvature = 0.0
    for cut in range(_BINS):
        slope, curvature = slope + histogram[0, cut, 0], curvature + histogram[0, cut, 1]
    best, found = slope**2 / (curvature + _RIDGE), (0, _BINS - 1)
    left[0], left[1] = slope, curvature
    for feature in range(len(histogram)):
        g = h = 0.0
        for cut in range(_BINS - 1):
            g, h = g + histogram[feature, cut, 0], h + histogram[feature, cut, 1]
            if curvature - h < _LEAST_CURVATURE:
                break
            gain = g**2 / (h + _RIDGE) + (slope - g) ** 2 / (curvature - h + _RIDGE)
            if h >= _LEAST_CURVATURE and gain > best + _CLEARLY * (1 + best):
                best, found = gain, (feature, cut)
                left[0], left[1] = g, h
    right[0], right[1] = slope - left[0], curvature - left[1]
    return found
