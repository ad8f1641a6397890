"""A grid of markets, each played with the same seeds."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from strategic_usage.core.errors import InputError, check_choice, check_count, check_type
from strategic_usage.core.figures import FIGURES
from strategic_usage.core.limits import check_memory
from strategic_usage.core.population import Population
from strategic_usage.engine.market import Market
from strategic_usage.run.run import Run
from strategic_usage.settings.market import Settings
from strategic_usage.study import designs
from strategic_usage.study.aggregate import aggregate, deciding_cohort
from strategic_usage.study.answer import answer
from strategic_usage.study.cells import Progress, label_table, play_cells
from strategic_usage.study.columns import FIGURE_COLUMNS, check_names
from strategic_usage.study.files import Location
from strategic_usage.study.folder import claim
from strategic_usage.study.grid import Grid, seed_list
from strategic_usage.study.results import Results
from strategic_usage.study.workers import worker_count

# Of a run or one of its services: about 32 numbers, which putting the tables in order copies twice.
_BYTES_A_ROW = 32 * 8 * 3


def sweep(
    population: Population | Callable[..., Market],
    settings: Settings | None = None,
    *,
    vary: Mapping[str, Iterable[Any]] | None = None,
    metrics: Mapping[str, Callable[[Run], Any]] | None = None,
    seeds: int | Iterable[int] = 30,
    rounds: int | None = None,
    rank_by: str | None = None,
    jobs: int | None = None,
    dask: Any = None,
    out: Location | None = None,
    progress: Progress | None = None,
) -> Results:
    """Play every combination of the varied values, a cell, with every seed.

    A run that raises is recorded with its `error`, and the others go on.

    Args:
        population: The users; or a function `make_market(seed, **values)` that returns a `Market`.
        settings: With users, what every cell has in common.
        vary: Values for the function's arguments; or for any fields of `Settings`, or for one service's,
            as "override.0.memory".
        metrics: Figures of your own, by name. Each is a function from a `Run` to a number or None.
        seeds: The seeds, or how many to take from 0 up. All cells share them, so differences are paired.
        rounds: The most rounds of a run; by default those of the settings, or else as in `simulate`.
        rank_by: The figure or metric by which the answer names the best cell; by default profit per user.
        jobs: How many of this machine's cores to use; all by default.
        dask: A Dask `Client` or a scheduler's address, to use in place of this machine.
        out: A folder in which runs are stored as they finish. The same call resumes.
        progress: Called with the number of runs finished and their total.

    >>> import strategic_usage as su
    >>> def make_market(seed, n):
    ...     return su.Market(su.marketplace(n, seed=seed), [su.Service(su.HardMargin(su.RBF(1)))] * 2)
    >>> results = su.sweep(make_market, vary={"n": [20, 40]}, seeds=3, jobs=1)
    >>> results.cells["share_zero_loss"].to_list()
    [1.0, 1.0]
    """
    seeds, metrics = seed_list(seeds), _checked(metrics)
    grid = Grid({} if vary is None else vary, len(seeds))
    check_names(grid.values, metrics)
    check_ranking(rank_by, metrics)
    labels = label_table([own for own, _ in grid.cells()])
    runs = len(labels) * len(seeds)
    at_once = min(worker_count(jobs), 1 if dask else runs)
    if rounds is not None:
        check_count("The number of rounds", rounds, 1)
    if isinstance(population, Population):
        if rounds is not None and "rounds" in grid.values:
            raise InputError("The argument rounds has no effect, since rounds is varied too.")
        design = designs.of_settings(
            population, _with_rounds(settings, rounds), grid, seeds, metrics, at_once
        )
    elif not callable(population):
        raise InputError(
            f"A sweep takes a Population, or a function that makes a Market, not a "
            f"{type(population).__name__}. To play one market with many seeds, pass `lambda seed: market`."
        )
    elif settings is not None:
        raise InputError(
            "A sweep of a function takes no settings, since the function makes the whole market."
        )
    else:
        design = designs.of_function(population, rounds, grid, seeds, metrics, at_once)
    check_memory(f"Holding the tables of {runs:,} runs", runs * (1 + design.most_services) * _BYTES_A_ROW)

    with claim(out, "sweep", design.about["identity"]) as folder:
        tables = play_cells(design.plans, labels, seeds, folder, jobs, dask, progress)
        tables |= aggregate(tables["runs"], labels)
        cohort = deciding_cohort(tables["cells"])
        about = design.about | {
            "varied": list(grid.values),
            "metrics": list(metrics),
            "cohort": cohort,
            "ranked_by": rank_by or f"{cohort}profit_per_user",
        }
        results = Results("sweep", about | {"answer": answer(about, tables)}, tables)
        if folder:
            folder.finish(results)
    return results


def check_ranking(rank_by: Any, metrics: Collection[str]) -> None:
    if rank_by is not None and not (isinstance(rank_by, str) and rank_by in FIGURE_COLUMNS):
        check_choice("figure to rank by", rank_by, [*FIGURES, *metrics])


def _checked(metrics: Mapping[str, Callable[[Run], Any]] | None) -> dict[str, Callable[[Run], Any]]:
    check_type("The metrics", {} if metrics is None else metrics, Mapping)
    for name, metric in (metrics or {}).items():
        if not (isinstance(name, str) and name and callable(metric)):
            raise InputError(f"A metric is a name with a function of a run, not {name!r} with {metric!r}.")
    return dict(metrics or {})


def _with_rounds(settings: Settings | None, rounds: int | None) -> Settings:
    settings = Settings() if settings is None else settings
    check_type("The settings", settings, Settings)
    return settings if rounds is None else settings.changed({"rounds": rounds})
