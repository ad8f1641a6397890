"""`advise`: check what the analyst asks, hold the inquiry, and store what it finds."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import asdict, fields, replace
from typing import Any

import polars as pl

from strategic_usage.advice.book import Book, Covers, open_book
from strategic_usage.advice.inquiry import inquire, measure_signal
from strategic_usage.advice.memo import basis_of, memo
from strategic_usage.advice.replays import Replays
from strategic_usage.core.english import listed, quoted
from strategic_usage.core.errors import InputError, check_choice, check_count, check_number, check_type
from strategic_usage.core.population import Population
from strategic_usage.data.periods import period_table
from strategic_usage.engine.market import Market
from strategic_usage.learners.logistic import Logistic
from strategic_usage.report.advice_findings import Findings
from strategic_usage.rules.users import MOST_COPIES
from strategic_usage.settings.market import Settings
from strategic_usage.study.grid import seed_list
from strategic_usage.study.provenance import provenance
from strategic_usage.study.results import Results
from strategic_usage.study.store import Location, claim

_FEW_CELLS = 3_000_000  # Of features. All their replays take less time than starting workers does.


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
    progress: Callable[[int, int], None] | None = None,
) -> Results:
    """Say how to retrain: on how long a window, with what weight for declines, and what else would pay.

    The memo is in `about["answer"]`, and the findings in `about["advice"]`.
    `jobs`, `dask`, `out` and `progress` are as in `sweep`.

    Args:
        population: The applications. With `periods` they are replayed in order; without, dealt at random.
        settings: The market as it is today, in which we are service 0.
        competitors: How many other lenders the stress case has, in place of the setting `services`.
        table: Whether the population is our own "book", as by default, or a "market" that all lenders share.
        span: The months that a table without dates covers.
        months_per_round: The months between retrainings; by default, one period.
        margin: The loss that counts as none, as a share of the best back-test's profit.
        stated: Settings that are meant although they have their default value, such as `["delay"]`.
        seeds: The seeds, or how many to take from 0 up. Each is one replay of each policy; by default one.

    Example:
        >>> import strategic_usage as su
        >>> loans = su.drifting(3000, periods=12, turn=0.4)
        >>> results = advise(loans, Settings(delay=1), competitors=0, jobs=1)
        >>> results.about["advice"]["retention"]["recommended"]
        'window:1'
    """
    check_type("The population", population, Population)
    settings = Settings() if settings is None else settings
    check_type("The settings", settings, Settings)
    seeds = seed_list(1 if seeds is None else seeds)
    check_number("The margin", margin, 0, 1, above=True, below=True)
    check_choice("table", table or "book", ("book", "market"))
    for name, months in ("The span", span), ("The months between retrainings", months_per_round):
        if months is not None:
            check_number(name, months, 0, above=True)
    stated = {*stated, *(own.name for own in fields(settings) if getattr(settings, own.name) != own.default)}
    if competitors is not None:
        check_count("The number of competitors", competitors, 0)
        if "services" in stated:
            raise InputError("Give --competitors or --services, not both.")
        settings = replace(settings, services=competitors + 1)
    check_number("The number of competitors", settings.services - 1, 0, MOST_COPIES - 1)

    book = open_book(population, settings, stated, seeds, table or "book", span, months_per_round)
    _refuse_leaks(book)
    asked = {"table": table, "span": span, "months_per_round": months_per_round, "margin": margin}
    given = vars(settings) | asked | {"stated": sorted(stated)}
    about = provenance([Market(book.population, [book.us])], given, seeds, code=book.market)
    with claim(out, "advice", **about) as folder:
        if folder and (finished := folder.finished()):
            return finished
        skill, tables = measure_signal(book), {}
        found = Findings(skill.signal, skill, basis_of(book), margin)
        if skill.signal:
            is_quick = isinstance(book.us.learner, Logistic) and population.x.size * len(seeds) < _FEW_CELLS
            replays = Replays(book, 1 if jobs is None and is_quick else jobs, dask, folder, progress)
            found = inquire(replays, found)
            tables["runs"] = replays.runs()
        if book.dated:
            tables["periods"] = period_table(book.population, book.us.delay)
        lists = ("curves", found.retention.curves), ("questions", found.questions), ("groups", found.groups)
        tables |= {name: pl.DataFrame(rows) for name, rows in lists if rows}
        results = Results("advice", about | {"answer": memo(found, book), "advice": asdict(found)}, tables)
        if folder:
            folder.finish(results)
    return results


def _refuse_leaks(book: Book) -> None:
    """Stop if columns give the label away. A hard margin is exempt: it is meant for tables that separate."""
    leaks = book.population.origin.leaks
    if leaks and not book.us.learner.exact:
        gives, it = ("gives", "it") if len(leaks) == 1 else ("give", "them")
        raise InputError(
            f"No advice, as {listed(map(quoted, leaks), len(leaks))} {gives} the label away. What is "
            f"only known after the decision makes any policy look perfect: leave {it} out with --drop. If "
            f"you know {it} on the day of application, confirm that with --trust."
        )
