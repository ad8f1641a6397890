"""From a population to a decision."""

import math
from collections.abc import Collection, Iterable
from dataclasses import asdict, fields
from typing import Any

import polars as pl

from strategic_usage.advice.basis import basis
from strategic_usage.advice.design import Design
from strategic_usage.advice.findings import Facts, inquire
from strategic_usage.advice.history import History
from strategic_usage.advice.memo import memo
from strategic_usage.advice.plans import Covers
from strategic_usage.advice.replays import Progress, Replays
from strategic_usage.advice.rows import in_words
from strategic_usage.advice.screening import measure_signal, refuse_leaks
from strategic_usage.core.errors import InputError, check_choice, check_count, check_number, check_type
from strategic_usage.core.population import Population
from strategic_usage.engine.market import Market
from strategic_usage.settings.market import Settings
from strategic_usage.study.grid import seed_list
from strategic_usage.study.provenance import provenance
from strategic_usage.study.results import Results
from strategic_usage.study.store import Location, claim

SEEDS = 10


def advise(
    population: Population,
    settings: Settings | None = None,
    *,
    competitors: int | None = None,
    table: Covers | None = None,
    span: float | None = None,
    months_per_round: float | None = None,
    margin: float = 0.05,
    stated: Collection[str] = (),
    seeds: int | Iterable[int] | None = None,
    jobs: int | None = None,
    dask: Any = None,
    out: Location | None = None,
    progress: Progress | None = None,
) -> Results:
    """Say how long to keep records, whether to join a pool or a register, and who pays.

    The memo is in `about["answer"]`, and the recommendation with its evidence in `about["advice"]`.
    `jobs`, `dask`, `out` and `progress` are as in `sweep`.

    Args:
        population: The applications. With `periods` they are replayed in order; without, dealt at random.
        settings: The market as it is today, in which we are service 0. If they leave the delay or the
            number of services at its default, that is varied.
        competitors: How many other lenders there are, in place of the setting `services`.
        table: Whether the population is our own "book" or the whole "market". By default it is our book,
            and the other reading is tried.
        span: The months that a table without dates covers.
        months_per_round: The months between retrainings; by default, one period.
        margin: The loss that counts as none, as a share of the best back-test's profit.
        stated: Settings that are meant although they have their default value, such as `["delay"]`.
        seeds: The seeds, or how many to take from 0 up: the most replays of each market. By default 10.

    Example:
        >>> import strategic_usage as su
        >>> loans = su.drifting(3000, periods=12, turn=0.4)
        >>> results = advise(loans, Settings(delay=1), competitors=0, seeds=4, jobs=1)
        >>> results.about["advice"]["retention"]["recommended"]
        'window:1'
    """
    check_type("The population", population, Population)
    settings = Settings() if settings is None else settings
    check_type("The settings", settings, Settings)
    seeds = seed_list(SEEDS if seeds is None else seeds)
    check_count("The number of seeds", len(seeds), 2)
    check_number("The margin", margin, 0, 1, above=True, below=True)
    for name, months in ("The span", span), ("The months between retrainings", months_per_round):
        if months is not None:
            check_number(name, months, 0, above=True)
    if table is not None:
        check_choice("table", table, ("book", "market"))
    if settings.rounds is not None:
        check_count("The number of rounds", settings.rounds, 1)

    asked = {"competitors": competitors, "table": table, "span": span, "months_per_round": months_per_round}
    spelled = _spelled(settings, stated)
    history = History.of(population, settings.rounds, span, months_per_round)
    own = _completed(settings, spelled, history, competitors, months_per_round)
    design = Design.of(history, own, spelled, table or "book")
    settled = _settled(settings, spelled, asked)
    refuse_leaks(design)

    given = vars(settings) | asked | {"margin": margin, "stated": sorted(settled)}
    about = provenance([Market(population, [design.us])], given, seeds, code=design.template)
    with claim(out, "advice", about["identity"]) as folder:
        if folder and (finished := folder.finished()):
            return finished
        skill = measure_signal(history)
        advice: Facts = {
            "signal": skill.signal,
            "yardstick": asdict(skill),
            "retention": {"recommended": None},
        }
        tables = {}
        if skill.signal:
            replays = Replays(design, seeds, jobs=jobs, dask=dask, folder=folder, progress=progress)
            advice |= inquire(replays, margin, settings.comeback, settled)
            tables["runs"] = replays.runs()
            advice["unconverged"] = int(tables["runs"]["unconverged"].sum())
        advice |= {"margin": margin, "basis": basis(design, own, settled, months_per_round)}
        if advice["retention"]["recommended"]:
            advice = in_words(advice, history.clock)
            tables |= _frames(advice)
        results = Results("advice", about | {"answer": memo(advice), "advice": advice}, tables)
        if folder:
            folder.finish(results)
    return results


def _spelled(settings: Settings, stated: Collection[str]) -> set[str]:
    changed = (known.name for known in fields(settings) if getattr(settings, known.name) != known.default)
    return {*changed, *stated}


def _settled(settings: Settings, spelled: set[str], asked: dict[str, Any]) -> set[str]:
    """What the analyst has said, and so is not varied. To describe a competitor is to say who competes."""
    settled = spelled | {name for name, value in asked.items() if value is not None}
    overrides = settings.override or {}
    if any("delay" in own for own in overrides.values()):
        settled.add("delay")
    names_others = overrides.keys() - {0} or "pool" in spelled or settings.register not in ("none", "all")
    if names_others or "competitors" in settled or settings.schedule == "round-robin":
        settled.add("services")
    return settled


def _completed(
    settings: Settings, spelled: set[str], history: History, competitors: int | None, months: float | None
) -> Settings:
    """With advice's own arguments as the settings that they stand for."""
    changes: dict[str, Any] = {}
    if history.clock.unit == "month" and not history.dated:  # However many rounds it is dealt into.
        changes["delay"] = math.ceil(round(settings.delay / history.clock.size, 6))  # Never sooner.
    if competitors is not None:
        check_count("The number of competitors", competitors, 0)
        if "services" in spelled:
            raise InputError("Give --competitors or --services, not both.")
        changes["services"] = competitors + 1
    if months and (periods_a_year := history.clock.periods_a_year):
        if "schedule" in spelled:
            raise InputError("Give --months-per-round or --schedule, not both.")
        changes["schedule"] = f"every:{max(1, round(months * periods_a_year / 12))}"
    return settings.changed(changes)


def _frames(advice: Facts) -> dict[str, pl.DataFrame]:
    rows = {name: advice["retention"][name] for name in ("memories", "curves")}
    rows |= {name: advice[name] for name in ("variations", "questions", "groups")}
    return {
        name: pl.DataFrame(own, infer_schema_length=None).drop("range", strict=False)
        for name, own in rows.items()
        if own
    }
