"""`strategic-usage run`."""

from typing import Any

import strategic_usage as su
from strategic_usage.cli.assumptions import say_assumptions
from strategic_usage.cli.flags import parse, stated, with_settings
from strategic_usage.cli.options import File, Json, Out, Seed
from strategic_usage.cli.storing import store
from strategic_usage.cli.terminal import print_json, progress, say, show


@with_settings
def run(file: File, seed: Seed = 0, out: Out = None, as_json: Json = False, **flags: Any) -> None:
    """Play one market on your own table."""
    from strategic_usage.report.run_tables import run_tables
    from strategic_usage.settings.build import build_markets, rounds_of, with_preparation
    from strategic_usage.study.provenance import provenance
    from strategic_usage.study.results import from_runs
    from strategic_usage.study.store import check_free

    reading, settings = parse(flags)
    people = with_preparation(reading, [settings]).read(file)
    (market,) = build_markets(people, [settings], stated(flags))
    say_assumptions(market, settings, as_json)
    if out:
        check_free(out, "run", provenance([market], vars(settings), [seed])["identity"])
    with progress("rounds") as update:
        played = su.simulate(market, rounds_of(market, settings), seed, progress=update)
    results = from_runs("run", {"run": played}, vars(settings), drawn=bool(out))
    store(results, out)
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
