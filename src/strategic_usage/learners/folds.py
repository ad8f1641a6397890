"""Dealing rows into folds and samples. The deal depends on what the rows hold, not on their order."""

import numpy as np

from strategic_usage.core.arrays import Floats, Indices
from strategic_usage.core.context import random_stream
from strategic_usage.core.population import Population
from strategic_usage.solvers.gathering import linear_scores


def weights_of(population: Population, rows: Indices) -> Floats:
    return np.ones(len(rows)) if population.weights is None else population.weights[rows]


def shuffled(population: Population, rows: Indices) -> Indices:
    """In a random order that is the same however the table was sorted."""
    rng = random_stream(0, "folds")
    fingerprints = linear_scores(population.x, rng.standard_normal(population.x.shape[1:]), 0.0, rows)
    order = np.lexsort((weights_of(population, rows), population.y[rows], fingerprints))
    return rng.permutation(rows[order])


def sample(population: Population, rows: Indices, per_class: int) -> tuple[Indices, Indices]:
    """The rows of at most `per_class` good and as many bad customers, with each one's turn in its class.

    A customer's rows share a turn, so `turns % k` are k folds that keep them together.
    """
    rows = shuffled(population, rows)
    firsts = customers = np.arange(len(rows))
    if population.identities is not None:
        _, firsts, customers = np.unique(population.identities[rows], return_index=True, return_inverse=True)
    turns = np.zeros(len(firsts), np.int64)
    for label in (1, -1):
        members = np.flatnonzero(population.y[rows[firsts]] == label)
        turns[members[firsts[members].argsort()]] = np.arange(len(members))
    kept = turns[customers] < per_class
    return rows[kept], turns[customers][kept]
