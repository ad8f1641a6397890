"""The command `run`: play one market on a table, and say how well its model tells good users from bad."""

from typing import TYPE_CHECKING, Any

import strategic_usage as su
from strategic_usage.cli.options import File, Json, Out, Seed, parse, stated, takes_settings
from strategic_usage.cli.output import notice, print_json, progress, say, show, store
from strategic_usage.core.english import listed

if TYPE_CHECKING:
    from strategic_usage.core.parts import Model
    from strategic_usage.learners.cross_validation import Skill

_NOTHING_TO_LEARN = "It cannot tell good users from bad ones, so do not act on the figures below."
_NEVER_LEARNED = (
    "Either the columns say nothing, or it saw too few outcomes, since it learns only from whom it approves. "
    "A run with --sees-everyone shows which."
)


@takes_settings(
    usual=("bad", "drop", "group", "amount", "date", "model", "services", "memory", "gain", "cost")
)
def run(file: File, seed: Seed = 0, out: Out = None, as_json: Json = False, **flags: Any) -> None:
    """Play one market on your own table."""
    from strategic_usage.report.run_tables import history_table, run_tables
    from strategic_usage.settings.build import assumptions, build_markets, values_in_use, with_preparation
    from strategic_usage.study.provenance import provenance
    from strategic_usage.study.results import from_runs
    from strategic_usage.study.store import check_free

    reading, settings = parse(flags)
    with progress():
        (market,) = build_markets(with_preparation(reading, [settings]).read(file), [settings], stated(flags))
    about = provenance([market], values_in_use(market, settings), [seed])
    if out:
        check_free(out, "run", **about)
    about["assumed"] = assumptions(market, settings)
    notes = [*market.population.notes, *about["assumed"]]
    if as_json:
        for note in notes:
            notice(note)
    else:
        say([*notes, ""])

    models: list[Model] = []

    def watch(state: "su.State") -> None:
        if market.periods:
            models.append(state.models[0])

    with progress("rounds") as update:
        played = su.simulate(market, settings.rounds, seed, progress=update, watch=watch).published()
        results = from_runs("run", {"run": played}, drawn=bool(out), about=about)
        skill = _skill(played, models)
    results.about["skill"] = skill.to_dict() if skill else None
    if skill:
        answer, said = results.about["answer"], _skill_sentences(skill, market)
        results.about["answer"] = answer + said if skill.signal else said + answer

    store(results, out)
    if as_json:
        print_json(_as_json(played, results))
    else:
        say(results.about["answer"])
        if "periods" in results.tables:
            show([history_table(results.tables["periods"])])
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
        "periods": results.tables["periods"].drop("case").to_dicts() if "periods" in results.tables else [],
    }


def _skill(played: "su.Run", models: list["Model"]) -> "Skill | None":
    """The AUC of the first service's kind of model, on customers that it has not been trained on.

    In a replay, those are the new customers of the summary's periods, each scored by `models` of their day.
    Otherwise they are the newcomers, scored by the yardstick. It is None for too few, or for one class.
    """
    import numpy as np

    from strategic_usage.core.history import first_visits
    from strategic_usage.learners.cross_validation import Trial, measure_skill
    from strategic_usage.run.privacy import describable

    people = played.market.population
    if played.market.periods:
        new, late = first_visits(people), played.summary.rounds
        trials = [Trial(models[t], np.flatnonzero(new & (people.periods == t))) for t in late]
    elif played.market.holdout and (informed := played.informed):
        customers = np.arange(len(people)) if people.identities is None else people.identities
        new = ~np.isin(customers, customers[informed.returning])
        trials = [Trial(informed.models[0], np.flatnonzero(new))]
    else:
        return None
    enough = describable(people, np.concatenate([trial.rows for trial in trials]))
    return measure_skill(people, trials) if enough else None


def _skill_sentences(skill: "Skill", market: "su.Market") -> list[str]:
    auc = f"an AUC of {skill.auc:.3f}"
    if market.periods:
        features = "as they truly were" if market.gaming else "as they were scored"
        found = f"service {market.names[0]}'s model has {auc} on the later half's applicants, {features}"
    else:
        found = f"the model has {auc} on newcomers, when it is trained on everyone else"
    if not skill.signal:
        meaning = _NEVER_LEARNED if market.periods else _NOTHING_TO_LEARN
        return [f"No signal: {found}, and luck alone reaches {skill.chance:.3f}. {meaning}"]
    said = [f"{found[0].upper()}{found[1:]} (0.5 is a coin toss, and 1 is perfect)."]
    if skill.columns:
        columns = listed(f"{name} ({lost:.3f})" for name, lost in skill.columns.items())
        said.append(f"It rests most on {columns}; in brackets is the AUC lost if that column is shuffled.")
    return said
