"""Showing a history period by period: applications, bad rate, and how well a model ranks out of time."""

from itertools import pairwise

import numpy as np
import polars as pl

from strategic_usage.core.arrays import Floats, Indices
from strategic_usage.core.history import GAP, cut_history, stretches
from strategic_usage.core.limits import FEWEST_DESCRIBED
from strategic_usage.core.population import Population
from strategic_usage.learners.cross_validation import (
    Skill,
    Trial,
    auc,
    choose_C,
    fit_rows,
    measure_skill,
    shuffled,
    weights_of,
)

_REFITS = 6
_MOST_ROWS = 60_000  # To learn from and to score.
_MOST_LINES = 180  # Of a longer history, each line has several stretches.


def out_of_time_skill(
    population: Population, delay: int = 0, since: int | None = None, window: int | None = None
) -> Skill | None:
    """Measure how well a scorecard ranks later customers, whom it has not seen, within each period.

    Args:
        population: One with periods.
        delay: The periods that an outcome takes to be known.
        since: The first period that is scored; by default, the later half is.
        window: How many of the latest known periods it learns from; by default, all.
    """
    assert population.periods is not None
    since = (int(population.periods.max()) + 1) // 2 if since is None else since
    return measure_skill(population, _trials(population, delay, since, window))


def period_table(population: Population, delay: int = 0) -> pl.DataFrame:
    """Describe each period of a history, and of what was cut from it. Thin periods run on into the next.

    Its columns are the first `period`, how many `periods`, their `name` and `date`, `applications`, the share
    with `no_outcome`, the `bad_rate`, the out-of-time `auc`, and why they were `left_out`, if they were.
    """
    population = cut_history(population, delay)
    origin, profile, periods = population.origin, population.origin.profile, population.periods
    assert periods is not None
    end, firsts = int(periods.max()) + 1, stretches(population)
    firsts = firsts[:: len(firsts) // _MOST_LINES + 1]
    aucs = _auc_by_stretch(population, delay, firsts)
    if profile:
        counts = np.array([profile.good, profile.bad, np.add(profile.declined, profile.pending)])
        left_out = profile.left_out
        later = sorted({end, *profile.stretches} - {len(left_out)})
        firsts = np.r_[firsts, later[:: len(later) // _MOST_LINES + 1]].astype(np.int64)
        too_few = not profile.stretches
    else:
        weights = weights_of(population, np.arange(len(population)))
        counts = np.array([np.bincount(periods, weights * (population.y == y)) for y in (1, -1, 0)])
        left_out, too_few = (None,) * end, False
    good, bad, no_outcome = np.add.reduceat(counts, firsts, axis=1)
    applications, lengths = good + bad + no_outcome, np.diff(firsts, append=len(left_out))
    is_hidden = (too_few & (firsts >= end)) | ((applications > 0) & (applications < FEWEST_DESCRIBED))
    with np.errstate(invalid="ignore"):
        figures = {
            "applications": applications,
            "no_outcome": no_outcome / applications,
            "bad_rate": bad / (good + bad),
            "auc": np.r_[aucs, np.full(len(firsts) - len(aucs), np.nan)],
        }
    spans = [range(first, first + length) for first, length in zip(firsts.tolist(), lengths, strict=True)]
    dates = [origin.calendar and origin.calendar.start(span[0]) for span in spans]
    reasons = [next((left_out[t] for t in span if left_out[t] != GAP), GAP) for span in spans]
    columns = {
        "period": firsts,
        "periods": lengths,
        "name": [origin.span_name(span) for span in spans],
        "date": pl.Series(dates, dtype=pl.Date),
        **{name: np.where(is_hidden, np.nan, values) for name, values in figures.items()},
        "left_out": pl.Series(reasons, dtype=pl.String),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def _trials(population: Population, delay: int, since: int, window: int | None) -> list[Trial]:
    """Refit a few times from period `since` on, each time on the outcomes known by then.

    Where customers return, each half of them is scored by a model of the other half.
    """
    periods, identities, C = population.periods, population.identities, choose_C(population)
    assert periods is not None
    rows = shuffled(population, np.arange(len(population)))[:_MOST_ROWS]
    halves = [(rows, rows)]
    if identities is not None:
        _, firsts, customers = np.unique(identities[rows], return_index=True, return_inverse=True)
        is_odd = firsts[customers] % 2 == 1
        halves = [(rows[is_odd], rows[~is_odd]), (rows[~is_odd], rows[is_odd])]
    end, trials = int(periods.max()) + 1, []
    edges = np.unique(np.linspace(min(max(since, delay + 1), end), end, _REFITS + 1).round())
    for first, stop in pairwise(edges):
        oldest = first - delay - window if window else 0
        for learnt, scored in halves:
            known = learnt[(periods[learnt] >= oldest) & (periods[learnt] < first - delay)]
            later = scored[(periods[scored] >= first) & (periods[scored] < stop)]
            if len(later) and len(np.unique(population.y[known])) == 2:
                trials.append(Trial(fit_rows(population, np.sort(known), C), later))
    return trials


def _auc_by_stretch(population: Population, delay: int, firsts: Indices) -> Floats:
    """The out-of-time AUC of each stretch. One with too few customers of a class shares the next one's."""
    periods, y, identities = population.periods, population.y, population.identities
    assert periods is not None
    scores = np.full(len(population), np.nan)
    for model, rows in _trials(population, delay, delay + (int(periods.max()) + 1) // 10 + 1, None):
        scores[rows] = model.decision_function(population.x[rows])
    scored = np.flatnonzero(~np.isnan(scores))
    scored = scored[periods[scored].argsort()]
    edges = np.r_[periods[scored].searchsorted(firsts), len(scored)]
    aucs, start = np.full(len(firsts), np.nan), 0
    for k in range(len(firsts)):
        rows = scored[edges[start] : edges[k + 1]]
        customers = rows if identities is None else identities[rows]
        if min(len(np.unique(customers[y[rows] == label])) for label in (1, -1)) >= FEWEST_DESCRIBED:
            aucs[start : k + 1] = auc(y[rows], scores[rows], weights_of(population, rows), periods[rows])
            start = k + 1
        elif not len(rows):
            start = k + 1
    return np.where(np.diff(edges) > 0, aucs, np.nan)
