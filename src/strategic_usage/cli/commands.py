"""What each command does: call the library, and print."""

import shlex
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import strategic_usage as su
from strategic_usage.cli.terminal import notice, print_json, progress, say, show
from strategic_usage.report.run_tables import run_tables
from strategic_usage.report.study_tables import advice_tables, claims_table, sweep_tables
from strategic_usage.settings.market import Settings
from strategic_usage.settings.reading import Reading
from strategic_usage.study.provenance import provenance
from strategic_usage.study.results import Results, from_runs
from strategic_usage.study.store import check_free

FIGURES = Path("strategic-usage-figures")


def run(file: Path, reading: Reading, settings: Settings, seed: int, out: Path | None, as_json: bool) -> None:
    market = _read_market(file, reading, settings, as_json)
    if out:
        check_free(out, "run", provenance([market], vars(settings), [seed])["identity"])
    with progress("rounds") as update:
        played = su.simulate(market, settings.rounds, seed, progress=update)
    results = from_runs("run", {"run": played}, vars(settings), drawn=bool(out))
    if as_json:
        print_json(
            {
                "population": market.population.counts,
                "notes": market.population.notes,
                "settings": results.about["settings"]
                | vars(market.stakes)
                | {"holdout": market.holdout, "seed": seed},
                "outcome": played.outcome.to_dict(),
                "summary": played.summary.to_dict(),
                "history": played.history.to_dicts(),
                "totals": played.totals.to_dicts(),
                "flows": results.tables["flows"].drop("case").to_dicts(),
            }
        )
    else:
        say(results.about["answer"])
        show(run_tables(results.about["cases"][0], results.tables))
    store(results, out)


def advise(
    file: Path,
    reading: Reading,
    settings: Settings,
    seed: int,
    seeds: int | None,
    margin: float,
    months_per_round: float | None,
    jobs: int | None,
    dask: str | None,
    out: Path | None,
    as_json: bool,
) -> None:
    from strategic_usage.advice.advise import usual_seeds, with_newcomers

    people = _read_market(file, reading, with_newcomers(settings), as_json).population
    with progress("runs") as update:
        results = su.advise(
            people,
            settings,
            seeds=range(seed, seed + (usual_seeds(people) if seeds is None else seeds)),
            margin=margin,
            months_per_round=months_per_round,
            jobs=jobs,
            dask=dask,
            out=out,
            progress=update,
        )
    if as_json:
        print_json(
            {"population": people.counts, "answer": results.about["answer"], **results.about["advice"]}
        )
    else:
        say(results.about["answer"], spaced=True)
        show(advice_tables(results.about["advice"], results.tables))
    store(results, out)


def sweep(path: Path, jobs: int | None, dask: str | None, out: Path | None) -> int:
    from strategic_usage.study.study_file import read_study

    study = read_study(path)
    say(study.population.notes)
    with progress("runs") as update:
        results = su.sweep(
            study.population,
            study.settings,
            vary=study.vary,
            seeds=study.seeds,
            jobs=jobs,
            dask=dask,
            out=out,
            progress=update,
        )
    say(["", *results.about["answer"]])
    show(sweep_tables(results.about["varied"], results.tables))
    store(results, out)
    return int(results.runs["error"].count() > 0)


def reproduce(names: list[str], banknote: Path | None, out: Path | None, as_json: bool) -> int:
    from strategic_usage import paper

    if out:
        check_free(out, "reproduction")
    reproduction = paper.reproduce(names, banknote)
    if as_json:
        print_json(reproduction.claims)
    else:
        show([claims_table(reproduction.claims)])
        say(["", repr(reproduction)])
    for sentence in reproduction.notices:
        notice(sentence)
    if out:
        store(reproduction.results(), out)
    if out or not as_json:
        draw(out / "figures" if out else FIGURES, reproduction.draw)
    return int(reproduction.count("fail") > 0)


def report(folder: Path) -> None:
    notice(f"Wrote {su.write_report(folder)}")


def store(results: Results, out: Path | None) -> None:
    if out:
        command = shlex.join(["strategic-usage", *sys.argv[1:]])
        su.save(replace(results, about=results.about | {"command": command}), out)
        report(out)


def draw(path: Path, write: Callable[[Path], object]) -> None:
    """Pictures are a bonus: where they cannot be written, the printed answer still stands."""
    try:
        write(path)
    except OSError as error:
        notice(f"Could not write {path} ({error.strerror}); name another folder with --out.")
    else:
        if path.exists():
            notice(f"Wrote {path}")


def _read_market(file: Path, reading: Reading, settings: Settings, as_json: bool) -> su.Market:
    """Read the table, and say what was read and assumed."""
    market = su.build_market(reading.read(file), settings)
    gain, cost = market.stakes.gain, market.stakes.cost
    stakes = f"A unit of good usage gains {gain:.4g} and a unit of bad usage costs {cost:.4g}"
    stakes += ", so approving everyone breaks even." if None in (settings.gain, settings.cost) else "."
    notes = [*market.population.notes, stakes]
    if market.holdout:
        notes.append(
            f"{market.holdout * 100:g}% of the users are held out as newcomers, whom nobody learns from."
        )
    if as_json:
        for note in notes:
            notice(note)
    else:
        say([*notes, ""])
    return market
