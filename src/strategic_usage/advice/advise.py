"""From a population to a decision."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import polars as pl

from strategic_usage.advice import wording
from strategic_usage.advice.design import FORGET, design, market_sizes
from strategic_usage.advice.evidence import Evidence, shortest_window
from strategic_usage.advice.signal import measure_signal
from strategic_usage.core.errors import InputError, check_count, check_number
from strategic_usage.core.population import Population
from strategic_usage.run.simulate import simulate
from strategic_usage.settings.build import HOLDOUT, build_market
from strategic_usage.settings.market import Settings
from strategic_usage.settings.parts import schedule
from strategic_usage.study.cells import Progress, play_cells
from strategic_usage.study.provenance import about_market, provenance
from strategic_usage.study.results import Results, tabulate
from strategic_usage.study.store import Folder, Location, check_free
from strategic_usage.study.sweep import seed_list


def advise(
    population: Population,
    settings: Settings | None = None,
    *,
    seeds: int | Iterable[int] | None = None,
    margin: float = 0.05,
    months_per_round: float | None = None,
    jobs: int | None = None,
    dask: Any = None,
    out: Location | None = None,
    progress: Progress | None = None,
) -> Results:
    """Say how long to keep records, whether to join a pool, and who pays.

    The sentences are in `about["answer"]`, and the recommendations with their evidence in `about["advice"]`.
    `jobs`, `dask`, `out` and `progress` are as in `sweep`.

    Args:
        population: The users.
        settings: The market. Its memory is the one under which joining a pool is judged.
        seeds: The seeds, or how many to take from 0 up: by default 20, or 12 above 10,000 users.
        margin: The loss that counts as none, as a share of the yardstick's profit on newcomers.
        months_per_round: If given, lengths are stated in months too.
    """
    settings = with_newcomers(settings or Settings())
    seeds = seed_list(usual_seeds(population) if seeds is None else seeds)
    check_count("The number of seeds", len(seeds), 2)
    check_number("The margin", margin, 0, 1, above=True, below=True)
    if months_per_round is not None:
        check_number("The months in a round", months_per_round, 0, above=True)
    cells, market = design(population, settings), build_market(population, settings)
    asked = {"margin": margin, "months_per_round": months_per_round}
    about = provenance([cell.market for cell in cells], vars(settings) | asked, seeds) | about_market(market)

    if out is not None:
        check_free(out, "advice", about["identity"])
    signal = measure_signal(market, seeds)
    folder = None if out is None else Folder(out, "advice", about["identity"])
    advice: dict[str, Any] = {
        "signal": signal.found,
        "yardstick": {"auc": signal.auc, "chance": signal.chance, "profit_per_user": signal.profit._asdict()},
        "retention": {"recommended": None},
        "services": settings.services,
        "memory": about["settings"]["memory"],
    } | asked
    tables: dict[str, pl.DataFrame] = {}
    if not (signal.found and signal.profit.mean and (signal.profit.low or 0) > 0):
        about["answer"] = wording.without_advice(advice)
    else:
        tables = play_cells(cells, seeds, folder, jobs, dask, progress)
        if len(errors := tables["runs"]["error"].drop_nulls()):
            raise InputError(f"No advice, as {len(errors):,} of the runs failed, the first with {errors[0]}")
        tables |= _read(Evidence(tables, settings.services, signal.profit.mean, margin), population, settings)
        advice |= _recommendations(tables, settings)
        about["answer"] = wording.sentences(advice)
        if unconverged := tables["runs"]["unconverged"].sum():
            about["answer"].append(f"{unconverged:,} fits did not converge.")
        shown = {
            f"one run with {memory}": simulate(
                build_market(population, replace(settings, memory=memory)), settings.rounds, seeds[0]
            )
            for memory in dict.fromkeys([FORGET, advice["retention"]["recommended"]])
        }
        about["cases"], drawn = tabulate(shown, drawn=True)
        tables |= drawn
    results = Results("advice", about | {"advice": advice}, tables)
    if folder:
        folder.finish(results)
    return results


def usual_seeds(population: Population) -> int:
    """With many users, runs cost more and differ less."""
    return 20 if len(population) <= 10_000 else 12


def with_newcomers(settings: Settings) -> Settings:
    """Newcomers decide, so advice holds them out for a hard margin too."""
    return replace(settings, holdout=HOLDOUT) if settings.holdout is None else settings


def _read(evidence: Evidence, population: Population, settings: Settings) -> dict[str, pl.DataFrame]:
    tables = {"policies": evidence.policies()}
    if population.groups:
        tables["policy_groups"] = evidence.policy_groups()
    if settings.services > 1:
        tables |= {"alone": evidence.alone(), "pool": evidence.pool()}
    return tables


def _recommendations(tables: dict[str, pl.DataFrame], settings: Settings) -> dict[str, Any]:
    services = settings.services
    rows = {
        name: tables[name].to_dicts() if name in tables else [] for name in ("alone", "pool", "policy_groups")
    }
    curves = tables["policies"].drop_nulls("window")
    by_services = {
        size: {"services": size, "rounds_per_retraining": schedule(settings.schedule, 0, size).every}
        | shortest_window(curves.filter(services=size).select("window", "verdict").rows())
        for size in market_sizes(services)
    }
    verdicts = {row["verdict"] for row in rows["pool"]}
    disagreement = "may depend" if "cannot tell" in verdicts else "depends"
    return {
        "retention": by_services[services]
        | {"by_services": list(by_services.values()), "curves": curves.to_dicts()},
        "policies": tables["policies"].filter(services=services).to_dicts(),
        "groups": rows["policy_groups"],
        "alone": rows["alone"],
        "pool": {
            "verdict": disagreement if len(verdicts) > 1 else min(verdicts, default=None),
            "by_utility": rows["pool"],
        },
    }
