"""How well a run's model ranks users whom it has not learned from."""

import numpy as np

from strategic_usage.core.answers import Model
from strategic_usage.core.english import listed
from strategic_usage.core.limits import FEWEST_DESCRIBED
from strategic_usage.engine.market import Market
from strategic_usage.engine.state import State
from strategic_usage.learners.skill import Skill, Trial, measure_skill
from strategic_usage.run.run import Run

_NOTHING_TO_LEARN = "It cannot tell good users from bad ones, so do not act on the figures below."
_NEVER_LEARNED = (
    "Either the columns say nothing, or it saw too few outcomes, since it learns only from whom it approves. "
    "A run with --sees-everyone shows which."
)


class SkillMeter:
    """Pass `watch` to `simulate`, and then call `skill`. It measures the first service's kind of model.

    In a replay, that is the service's own models on the applicants of the summary's periods, each scored by
    the model of their day. Otherwise it is the yardstick on the newcomers. Features are the true ones.
    """

    def __init__(self) -> None:
        self._models: list[Model] = []

    def watch(self, state: State) -> None:
        if state.market.periods:
            self._models.append(state.models[0])

    def skill(self, run: Run) -> Skill | None:
        """None if there are too few such users, or they are all of one class."""
        people = run.market.population
        if run.market.periods:
            trials = [Trial(self._models[t], np.flatnonzero(people.periods == t)) for t in run.summary.rounds]
        elif run.market.holdout and (informed := run.informed):
            trials = [Trial(informed.models[0], np.flatnonzero(~informed.returning))]
        else:
            return None
        enough = sum(len(trial.rows) for trial in trials) >= FEWEST_DESCRIBED
        return measure_skill(people, trials) if enough else None


def skill_sentences(skill: Skill, market: Market) -> list[str]:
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
