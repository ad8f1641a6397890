"""`strategic-usage run`."""

from typing import Any

import strategic_usage as su
from strategic_usage.cli.flags import parse, stated, with_settings
from strategic_usage.cli.options import File, Json, Out, Seed
from strategic_usage.cli.storing import store
from strategic_usage.cli.terminal import notice, print_json, progress, say, show


@with_settings
def run(file: File, seed: Seed = 0, out: Out = None, as_json: Json = False, **flags: Any) -> None:
    """Play one market on your own table."""
    from strategic_usage.report.run_tables import run_tables
    from strategic_usage.run.model_skill import SkillMeter, skill_sentences
    from strategic_usage.settings.build import build_markets, with_preparation
    from strategic_usage.settings.defaults import assumptions, values_in_use
    from strategic_usage.study.provenance import provenance
    from strategic_usage.study.results import from_runs
    from strategic_usage.study.store import check_free

    reading, settings = parse(flags)
    people = with_preparation(reading, [settings]).read(file)
    (market,) = build_markets(people, [settings], stated(flags))
    about = provenance([market], values_in_use(market, settings), [seed])
    if out:
        check_free(out, "run", about["identity"])
    notes = [*people.notes, *assumptions(market, settings)]
    if as_json:
        for note in notes:
            notice(note)
    else:
        say([*notes, ""])

    meter = SkillMeter()
    with progress("rounds") as update:
        played = su.simulate(market, settings.rounds, seed, progress=update, watch=meter.watch).published()
    results = from_runs("run", {"run": played}, drawn=bool(out), about=about)
    skill = meter.skill(played)
    results.about["skill"] = skill.to_dict() if skill else None
    if skill:
        answer, said = results.about["answer"], skill_sentences(skill, market)
        results.about["answer"] = answer + said if skill.signal else said + answer

    store(results, out)
    if as_json:
        print_json(_as_json(played, results))
    else:
        say(results.about["answer"])
        show(run_tables(results.about["cases"][0], results.tables))


def _as_json(played: "su.Run", results: "su.Results") -> dict[str, Any]:
    people, about = played.market.population, results.about
    return {
        "population": people.counts,
        "notes": people.notes,
        "settings": about["settings"] | {"seed": played.state.seed},
        "answer": about["answer"],
        "skill": about["skill"],
        "outcome": played.outcome.to_dict(),
        "summary": played.summary.to_dict(),
        "history": played.history.to_dicts(),
        "totals": played.totals.to_dicts(),
        "flows": played.summary.flows.to_dicts(),
    }
