"""What a worker does: play a batch of runs, and turn each into a row."""

import math
import time
import warnings
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from strategic_usage.core.errors import InputError
from strategic_usage.engine.market import Market
from strategic_usage.run.run import Run
from strategic_usage.run.simulate import UnconvergedWarning, simulate

Metrics = Mapping[str, Callable[[Run], Any]]

Batch = list[tuple[int, int]]
"""Pairs of a cell and a seed."""


class Plan(NamedTuple):
    """How to play one cell."""

    market: Market | Callable[[int], Market]  # Or what makes it from a seed.
    rounds: int | None
    metrics: Metrics


class Finished(NamedTuple):
    rows: list[dict[str, Any]]  # One for each run, with its `services` and `groups` as lists of rows.
    seconds: float


def play_batch(plans: Mapping[int, Plan], batch: Batch) -> Finished:
    started, rows = time.perf_counter(), []
    with warnings.catch_warnings(action="ignore", category=UnconvergedWarning):  # Each row has the count.
        for cell, seed in batch:
            try:
                row = _play(plans[cell], seed)
            except (Exception, SystemExit) as error:
                row = {"seed": seed, "outcome": "error", "error": f"{type(error).__name__}: {error}"}
            rows.append({"cell": cell} | row)
    return Finished(rows, time.perf_counter() - started)


def _play(plan: Plan, seed: int) -> dict[str, Any]:
    run = simulate(plan.market if isinstance(plan.market, Market) else plan.market(seed), plan.rounds, seed)
    shown = run.published()
    return shown.row() | {
        "error": None,
        "services": [{"service": j} | own for j, own in enumerate(shown.summary.services)],
        "groups": [{"group": name} | own for name, own in shown.summary.groups.items()],
        **{name: _number(name, metric(run)) for name, metric in plan.metrics.items()},
    }


def _number(metric: str, value: Any) -> float | None:
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    if value is not None and not isinstance(value, Real):
        raise InputError(f"The metric {metric} must give a number or None, not a {type(value).__name__}.")
    return None if value is None or math.isnan(value) else float(value)
