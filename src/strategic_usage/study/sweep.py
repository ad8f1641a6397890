"""A grid of settings, each played with the same seeds."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from strategic_usage.core.errors import InputError, check_count
from strategic_usage.core.population import Population
from strategic_usage.report.sweep_tables import OUTCOMES, deciding_cohort
from strategic_usage.settings.build import build_market
from strategic_usage.settings.market import Settings
from strategic_usage.study.cells import Cell, Progress, labels, play_cells
from strategic_usage.study.intervals import interval
from strategic_usage.study.provenance import plain, provenance
from strategic_usage.study.results import Results
from strategic_usage.study.store import Folder, Location

MOST_RUNS = 10_000_000


def sweep(
    population: Population,
    settings: Settings | None = None,
    *,
    vary: Mapping[str, Iterable[Any]] | None = None,
    seeds: int | Iterable[int] = 30,
    jobs: int | None = None,
    dask: Any = None,
    out: Location | None = None,
    progress: Progress | None = None,
) -> Results:
    """Play every combination of the varied settings with every seed.

    A run that raises is recorded with its `error`, and the others go on.

    Args:
        population: The users.
        settings: What every cell has in common.
        vary: Values for any fields of `Settings`, or for one service's, as "override.0.memory".
        seeds: The seeds, or how many to take from 0 up. All cells share them, so differences are paired.
        jobs: How many of this machine's cores to use; all by default.
        dask: A Dask `Client` or a scheduler's address, to use in place of this machine.
        out: A folder in which runs are stored as they finish. The same call resumes.
        progress: Called with the number of runs finished and their total.
    """
    settings, seeds = settings or Settings(), seed_list(seeds)
    combinations = grid(settings, vary or {})
    if len(combinations) * len(seeds) > MOST_RUNS:
        raise InputError(f"A sweep has at most {MOST_RUNS:,} runs, not {len(combinations) * len(seeds):,}.")
    cells = [Cell(plain(values), build_market(population, own), own.rounds) for values, own in combinations]
    if settings.holdout is None and "holdout" not in cells[0].labels:  # All cells learn from the same users.
        holdout = max(cell.market.holdout for cell in cells)
        cells = [replace(cell, market=replace(cell.market, holdout=holdout)) for cell in cells]
    varied = {
        key: list({repr(c.labels[key]): c.labels[key] for c in cells}.values()) for key in cells[0].labels
    }
    stated = vars(settings) | varied
    about: dict[str, Any] = provenance([cell.market for cell in cells], stated, seeds) | {
        "varied": list(varied)
    }

    folder = None if out is None else Folder(out, "sweep", about["identity"])
    tables = play_cells(cells, seeds, folder, jobs, dask, progress)
    tables |= _summaries(tables["runs"], labels(cells))
    results = Results("sweep", about | {"answer": _answer(tables, list(varied))}, tables)
    if folder:
        folder.finish(results)
    return results


def seed_list(seeds: int | Iterable[int]) -> list[int]:
    if isinstance(seeds, Integral | str) or not isinstance(seeds, Iterable):
        check_count("The number of seeds", seeds, 1)
        seeds = range(min(int(seeds), MOST_RUNS + 1))
    seeds = list(seeds)
    for seed in seeds:
        check_count("A seed", seed, 0)
    if not seeds or len(set(seeds)) < len(seeds) or max(seeds) >= 2**63:
        raise InputError("There must be one or more seeds, all different and below 2**63.")
    return [int(seed) for seed in seeds]


def grid(settings: Settings, vary: Mapping[str, Iterable[Any]]) -> list[tuple[dict[str, Any], Settings]]:
    axes = {}
    for key, values in vary.items():
        axes[key] = (
            list(values) if isinstance(values, Iterable) and not isinstance(values, str | dict) else []
        )
        if not axes[key]:
            raise InputError(f"To vary {key}, give a list of one or more values, not {values!r}.")
    combinations = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    return [(values, settings.changed(values)) for values in combinations]


def _summaries(runs: pl.DataFrame, labels: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """`cells`, and each cell's paired `differences` from the first."""
    figures = ["outcome_round", *runs.columns[runs.columns.index("error") + 1 :]]
    values = runs.select(figures).cast(pl.Float64).to_numpy().reshape(len(labels), -1, len(figures))
    outcomes = runs["outcome"].to_numpy().reshape(len(labels), -1)
    shares = pl.DataFrame({f"share_{kind}": np.mean(outcomes == kind, axis=1) for kind in OUTCOMES})
    names = {f"{figure}{end}": pl.Float64 for figure in figures for end in ("", "_low", "_high")}

    def means(samples: Any) -> pl.DataFrame:
        rows = [[bound for column in cell.T for bound in interval(column)] for cell in samples]
        return pl.DataFrame(rows, names, orient="row")

    cells = labels.with_columns(runs=pl.lit(values.shape[1], pl.Int64)).hstack(shares).hstack(means(values))
    return {"cells": cells, "differences": labels.hstack(means(values - values[0]))}


def _answer(tables: dict[str, pl.DataFrame], varied: list[str]) -> list[str]:
    runs, cells = tables["runs"], tables["cells"]
    said = [f"Played {len(runs):,} runs: {len(cells):,} × {len(runs) // len(cells):,} seeds."]
    if len(errors := runs["error"].drop_nulls()):
        said.append(f"{len(errors):,} of them failed, the first with {errors[0]}")
    if unconverged := runs["unconverged"].sum():
        said.append(f"{unconverged:,} fits did not converge.")
    prefix, who = deciding_cohort(cells)
    bad, good = f"{prefix}bad_in", f"{prefix}good_shut_out"
    if bad not in cells.columns or not len(
        ranked := cells.drop_nulls([bad, good]).sort(bad, maintain_order=True)
    ):
        return said

    def shares(row: dict[str, Any]) -> str:
        return f"{row[bad]:.1%} of bad {who} get in and {row[good]:.1%} of good ones are shut out"

    best, worst = ranked.row(0, named=True), ranked.row(-1, named=True)
    if ranked.n_unique([bad, good]) == 1:
        return [f"{'In every cell alike' if len(ranked) > 1 else 'On average'}, {shares(best)}.", *said]
    ends = [
        f"At {word}, with {', '.join(f'{key} = {row[key]}' for key in varied)}, {shares(row)}."
        for word, row in (("best", best), ("worst", worst))
    ]
    return [" ".join(ends), *said]
