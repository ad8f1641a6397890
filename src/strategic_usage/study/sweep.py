"""A sweep: a grid of markets, made from settings or by a function, each played with the same seeds."""

import inspect
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from strategic_usage.core.errors import InputError, check_choice, check_count, check_type
from strategic_usage.core.figures import FIGURES, NEWCOMER, YARDSTICK
from strategic_usage.core.history import certain_periods
from strategic_usage.core.limits import check_free_memory
from strategic_usage.core.population import Population
from strategic_usage.core.stakes import Stakes
from strategic_usage.engine.market import Market
from strategic_usage.engine.round import step
from strategic_usage.engine.state import State
from strategic_usage.report.sweep_tables import answer
from strategic_usage.run.run import Run
from strategic_usage.run.simulate import simulate
from strategic_usage.settings.build import assumptions, build_markets
from strategic_usage.settings.market import Settings
from strategic_usage.study.grid import Grid, describe, seed_list
from strategic_usage.study.provenance import Digests, provenance
from strategic_usage.study.results import Results
from strategic_usage.study.store import Folder, Location, claim
from strategic_usage.study.tables import FIGURE_COLUMNS, MARKET_DIGEST, check_names, make_tables, ranking
from strategic_usage.study.workers import Progress, play_cells, worker_count

Metrics = Mapping[str, Callable[[Run], Any]]
Traces = Mapping[str, str | Callable[[State], Any]]

_OF_A_MARKET = [name for name in FIGURES if name != "market_share"]
_TRACEABLE = [*_OF_A_MARKET, *(NEWCOMER + name for name in _OF_A_MARKET), "zero_loss"]
_BYTES_A_ROW = 32 * 8 * 3  # A run, or one of its services, has about 32 numbers, which are copied twice.
_BYTES_A_TRACED_ROUND = 700


def sweep(
    population: Population | Callable[..., Market],
    settings: Settings | None = None,
    *,
    vary: Mapping[str, Iterable[Any]] | None = None,
    metrics: Metrics | None = None,
    trace: Traces | Sequence[str] | None = None,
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
        trace: What to keep round by round, for `tables["rounds"]` and `plot(x="round")`: a list of figures'
            names, or names of your own, each with a function from a `State` to a number or None.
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
    seeds, metrics, traces = seed_list(seeds), _checked_metrics(metrics), checked_traces(trace)
    grid = Grid({} if vary is None else vary, len(seeds))
    check_names(grid.values, metrics, traces)
    check_ranking(rank_by, metrics)
    if rounds is not None:
        check_count("The number of rounds", rounds, 1)
    if isinstance(population, Population):
        settings = _with_rounds(settings, rounds, grid)
        markets, assumed = _markets_from_settings(population, settings, grid)
        cells = [_Cell(*own, metrics, traces) for own in markets]
        stated, code = vars(settings), None
    else:
        _check_function(population, settings, grid)
        cells = [_Cell(partial(population, **values), rounds, metrics, traces) for values in grid.cells]
        stated, code = {"make_market": describe(population), "rounds": rounds}, (population, grid.values)
        assumed = []

    at_once, terms = min(worker_count(jobs), 1 if dask else len(cells) * len(seeds)), list[_Terms]()
    first_markets = _checked_markets(cells, seeds, at_once, terms)
    about = provenance(first_markets, stated | grid.labels, seeds, code=(code, metrics, traces))
    if code:
        for data in about["data"]:
            data["notes"].append(f"This is the data that was made with seed {seeds[0]}.")
    longest = max((own.delay for own in terms), default=0)
    cells = [replace(cell, longest_delay=longest) for cell in cells]
    traced = {name: what if isinstance(what, str) else None for name, what in traces.items()}
    _check_figures_exist({rank_by, *traced.values()} & FIGURE_COLUMNS.keys(), cells, seeds[0])
    about |= {"varied": list(grid.values), "metrics": list(metrics), "traced": traced}
    about["assumed"] = _with_terms(assumed, terms)

    with claim(out, "sweep", **about) as folder:
        finished = folder.finished() if folder else None
        if folder and code:
            _check_stored_markets(folder, finished, cells)
        if finished and not finished.runs["error"].count():
            tables = finished.tables
        else:
            by_number = dict(enumerate(cells))
            parts = play_cells(by_number, seeds, jobs=jobs, dask=dask, folder=folder, progress=progress)
            tables = make_tables(parts, grid.table(), seeds, traced)
        about |= ranking(tables["cells"], rank_by)
        results = Results("sweep", about | {"answer": answer(about, tables)}, tables)
        if folder:
            folder.finish(results, keep_parts=bool(results.runs["error"].count()))
    return results


@dataclass(frozen=True)
class _Cell:
    """Plays one cell with a seed, and gives that run's row. This is what a worker is sent."""

    source: Market | Callable[[int], Market]
    rounds: int | None
    metrics: Metrics
    traces: Traces
    longest_delay: int = 0  # In any cell, so that all replay the same span of a dated table.

    def market(self, seed: int) -> Market:
        market = self.source if isinstance(self.source, Market) else self.source(seed)
        if not isinstance(market, Market):
            kind = type(market).__name__
            raise _NoMarketError(f"The function that is swept must return a Market, not a {kind}.")
        return market

    def __call__(self, seed: int) -> dict[str, Any]:
        try:
            return self._play(self.market(seed), seed)
        except (Exception, SystemExit) as error:
            return {"outcome": "error", "error": f"{type(error).__name__}: {error}"}

    def _play(self, market: Market, seed: int) -> dict[str, Any]:
        row: Any = {} if market is self.source else {MARKET_DIGEST: Digests(code=False).of(market)}
        functions = {name: what for name, what in self.traces.items() if callable(what)}
        rounds, curves = market.rounds(self.rounds), {name: list[float]() for name in functions}
        if market.periods and market.population.origin.profile:
            rounds = min(rounds, certain_periods(market.population, self.longest_delay))

        def watch(state: State) -> None:
            for name, function in functions.items():
                value = as_number(f"The trace {name}", function(state))
                curves[name].append(math.nan if value is None else value)

        run = simulate(market, rounds, seed, watch=watch)
        state, shown = run.state, run.published()
        while functions and state.round + 1 < rounds:  # Only playing on tells what a function would give.
            watch(state := step(market, state))
        if names := {name: what for name, what in self.traces.items() if isinstance(what, str)}:
            figures, missing = shown.curves(), np.full(rounds, math.nan)
            curves |= {name: figures.get(what, missing).tolist() for name, what in names.items()}
        row |= {name: as_number(f"The metric {name}", metric(run)) for name, metric in self.metrics.items()}
        row["_services"] = [{"service": j} | own for j, own in enumerate(shown.summary.services)]
        row["_groups"] = [{"group": name} | own for name, own in shown.summary.groups.items()] or None
        row["_rounds"] = curves | {"round": list(range(rounds))} if curves else None
        return row | shown.row()


class _Terms(NamedTuple):
    """What a cell's market assumes that bears on comparing it with the others."""

    stakes: Stakes
    own_stakes: bool  # Whether each user's gain or cost multiplies them.
    holdout: float
    delay: int


class _NoMarketError(InputError):
    pass


def as_number(source: str, value: Any) -> float | None:
    """Read what a caller's function gave as a number. NaN is None."""
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    if value is not None and not isinstance(value, Real):
        raise InputError(f"{source} must give a number or None, not a {type(value).__name__}.")
    return None if value is None or math.isnan(value) else float(value)


def _markets_from_settings(
    population: Population, settings: Settings, grid: Grid
) -> tuple[list[tuple[Market, int | None]], list[str]]:
    """Build each cell's market, with its rounds, and say what all of them assume."""
    cells = [settings.changed(values) for values in grid.cells]
    markets = build_markets(population, cells, stated=grid.values)
    if settings.holdout is None and "holdout" not in grid.values:  # All cells learn from the same users.
        most = max(market.holdout for market in markets)
        markets = [market if market.holdout == most else replace(market, holdout=most) for market in markets]
    said = list(map(assumptions, markets, cells))
    assumed = [sentence for sentence in said[0] if all(sentence in own for own in said)]
    return [(market, own.rounds) for market, own in zip(markets, cells, strict=True)], assumed


def _with_terms(assumed: list[str], terms: list[_Terms]) -> list[str]:
    """Add the cells' stakes and holdouts to what is assumed, unless that has them already."""

    def span(values: list[float]) -> str:
        return " to ".join(dict.fromkeys(f"{end:.4g}" for end in (min(values), max(values))))

    stakes, holdouts, said = {own.stakes for own in terms}, {own.holdout for own in terms}, list(assumed)
    if len(stakes) > bool(assumed):
        gain, cost = span([own.gain for own in stakes]), span([own.cost for own in stakes])
        rest = ", times any stakes of the user's own" * any(own.own_stakes for own in terms)
        rest += ", so the cells' profits are not at the same stakes" * (len(stakes) > 1)
        said.insert(0, f"A unit of good usage gains {gain} and a unit of bad usage costs {cost}{rest}.")
    if holdouts == {0}:
        said.append("Nobody is held out.")
    elif len(holdouts) > bool(assumed):
        said.append(f"{span([100 * share for share in holdouts])}% of the users are held out as newcomers.")
    return said


def _checked_markets(
    cells: list[_Cell], seeds: list[int], at_once: int, terms: list[_Terms]
) -> Iterator[Market]:
    """Give each cell's first market, unless it is too large or its history misleads, and add to `terms`."""
    runs = len(cells) * len(seeds)
    for cell, market in _first_markets(cells, seeds[0]):
        market.check_size(cell.rounds, copies=at_once)
        curves = len(cells) * market.rounds(cell.rounds) * len(cell.traces) * _BYTES_A_TRACED_ROUND
        rows = runs * (1 + len(market.services)) * _BYTES_A_ROW
        check_free_memory(f"Holding the tables of {runs:,} runs", rows + curves)
        people, delay = market.population, max(service.delay for service in market.services)
        if market.periods and people.origin.profile:
            certain_periods(people, delay)
        own_stakes = people.gain is not None or people.cost is not None
        terms.append(_Terms(market.stakes, own_stakes, market.holdout, delay))
        yield market


def _first_markets(cells: Sequence[_Cell], seed: int) -> Iterator[tuple[_Cell, Market]]:
    """Make each cell's market with one seed, one at a time, as each may have data of its own."""
    for cell in cells:
        try:
            market = cell.market(seed)
        except _NoMarketError:
            raise
        except (Exception, SystemExit):  # Its run will record why.
            continue
        yield cell, market


def _check_stored_markets(folder: Folder, finished: Results | None, cells: Sequence[_Cell]) -> None:
    """Refuse a folder if a stored run's market is not what the function makes now: a file may differ."""
    checked = set[tuple[int, int, str]]()
    for runs in chain([finished.runs] if finished else [], folder.parts()):
        stored = set(runs["cell", "seed", MARKET_DIGEST].drop_nulls().rows() if MARKET_DIGEST in runs else ())
        for cell, seed, digest in sorted(stored - checked):
            with suppress(Exception):
                if Digests(code=False).of(cells[cell].market(seed)) == digest:
                    continue
            raise InputError(
                f"{folder.path} holds other results, which are never overwritten; choose a new folder. "
                f"The function no longer makes the market that was played in cell {cell} with seed {seed}."
            )
        checked |= stored


def _check_figures_exist(names: set[Any], cells: Sequence[_Cell], seed: int) -> None:
    """Refuse a figure that no cell's runs will have. A first round shows which they do."""
    played = False
    for _, market in _first_markets(cells, seed) if names else ():
        with suppress(Exception, SystemExit):  # Its run will record why.
            run = simulate(market, 1)
            names = names - run.curves().keys()
            if any(name.startswith(YARDSTICK) for name in names):
                names -= run.row().keys()
            played = True
        if not names:
            return
    if played:
        raise InputError(
            f"No run of this sweep will have the figure {min(names)}: "
            "the manual's page of results says which markets have which."
        )


def check_ranking(rank_by: Any, metrics: Collection[str]) -> None:
    """Refuse to rank by anything but a figure or a metric."""
    if rank_by is not None and not (isinstance(rank_by, str) and rank_by in FIGURE_COLUMNS):
        check_choice("figure to rank by", rank_by, [*_OF_A_MARKET, *metrics])


def checked_traces(trace: Any) -> dict[str, Any]:
    """Give each trace by its name, as a figure's name or a function."""
    trace = [] if trace is None else [trace] if isinstance(trace, str) else trace
    listed = isinstance(trace, Collection) and not isinstance(trace, Mapping)
    if listed and all(type(name) is str for name in trace):
        trace = {name: name for name in trace}
    if not (isinstance(trace, Mapping) and all(isinstance(name, str) and name for name in trace)):
        raise InputError(
            "A trace is a list of figures' names, or a dictionary of names with functions of a state, "
            f"not {describe(trace)}."
        )
    for what in trace.values():
        if not callable(what):
            check_choice("figure to trace", what, _TRACEABLE)
    return dict(trace)


def _checked_metrics(metrics: Metrics | None) -> Metrics:
    check_type("The metrics", {} if metrics is None else metrics, Mapping)
    for name, metric in (metrics or {}).items():
        if not (isinstance(name, str) and name and callable(metric)):
            raise InputError(f"A metric is a name with a function of a run, not {name!r} with {metric!r}.")
    return dict(metrics or {})


def _with_rounds(settings: Settings | None, rounds: int | None, grid: Grid) -> Settings:
    settings = Settings() if settings is None else settings
    check_type("The settings", settings, Settings)
    if rounds is not None and "rounds" in grid.values:
        raise InputError("The argument rounds has no effect, since rounds is varied too.")
    return settings if rounds is None else settings.changed({"rounds": rounds})


def _check_function(make: Any, settings: Settings | None, grid: Grid) -> None:
    if not callable(make):
        raise InputError(
            f"A sweep takes a Population, or a function that makes a Market, not a {type(make).__name__}. "
            "To play one market with many seeds, pass `lambda seed: market`."
        )
    if settings is not None:
        raise InputError("A sweep of a function takes no settings, as the function makes the whole market.")
    try:
        inspect.signature(make).bind(0, **dict.fromkeys(grid.values))
    except TypeError as error:
        call = ", ".join(["seed", *(f"{name}=…" for name in grid.values)])
        raise InputError(f"The function that is swept is called with ({call}): {error}.") from None
