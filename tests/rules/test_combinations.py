"""Parts that move the population, together with each other and with gates."""

from dataclasses import dataclass, replace

import cloudpickle
import numpy as np
import pytest
from helpers import noisy, rounds

import strategic_usage as su

PEOPLE = noisy(0)
BAD = PEOPLE.y < 0
MODEL = su.LinearModel([1, 1, 0, 0])
SCORES = MODEL.decision_function(PEOPLE.x)


def fixed(*models, people=PEOPLE, **parts):
    """A market whose services never retrain."""
    services = [su.Service(su.Logistic(), start=m, schedule=su.Schedule(first=99)) for m in models or [MODEL]]
    return su.Market(people, services, su.BestResponse(utility="binary"), **parts)


@dataclass(frozen=True)
class Shift(su.Dynamics):
    def move(self, roster, last, context):
        return replace(roster, x=roster.x + np.array([1, 0, 0, 0]))


@dataclass(frozen=True)
class Cap(su.Gate):
    def apply(self, scores, roster, carry, context):
        return np.where(roster.x[:, :1] > 0.5, -1, scores)


def test_a_listed_user_aims_only_at_services_outside_the_register():
    parts = {"gaming": su.Gaming(0.01), "register": su.Register([0])}
    first, second = rounds(fixed(**parts), 2)
    assert (SCORES[BAD] < -1).any() and first.approved[BAD].all()
    np.testing.assert_array_equal(second.presented, PEOPLE.x)

    outsider = su.LinearModel([0, 0, 1, 0], -5)
    second = rounds(fixed(MODEL, outsider, **parts), 2)[1]
    assert second.approved[BAD, 1].all()
    np.testing.assert_array_equal(second.presented[:, :2], PEOPLE.x[:, :2])


def test_nobody_pays_for_a_move_that_a_gate_declines():
    free, capped = (rounds(fixed(gaming=su.Gaming(0.1), gates=gates), 1)[0] for gates in ([], [Cap()]))
    under_cap = free.presented[:, :1] <= 0.5
    np.testing.assert_array_equal(capped.presented, np.where(under_cap, free.presented, PEOPLE.x))
    assert (capped.presented != free.presented).any()


def test_good_and_bad_users_may_game_at_different_costs():
    bad, good = su.Gaming(1), su.Gaming(4, who="good")
    both, only_bad, only_good = (
        su.simulate(fixed(**parts), 1).summary
        for parts in ({"gaming": bad, "dynamics": [good]}, {"gaming": bad}, {"gaming": good})
    )
    assert both["good_effort"] == only_good["good_effort"] > 0
    for figure in "bad_effort", "bad_in_disguised":
        assert both[figure] == only_bad[figure] > 0


def test_those_whom_a_plug_in_moves_past_the_cut_off_count_as_disguised():
    summary = su.simulate(fixed(dynamics=[Shift()]), 1).summary
    assert summary["bad_in_as_is"] == pytest.approx((SCORES[BAD] > 0).mean())
    assert summary["bad_in_disguised"] == pytest.approx((np.abs(SCORES[BAD] + 0.5) < 0.5).mean())


def test_nobody_copies_a_newcomer():
    state = rounds(fixed(gaming=su.Mimicry(), holdout=0.5), 1)[0]
    copies = state.presented[(state.presented != PEOPLE.x).any(axis=1)]
    assert len(copies) and set(copies[:, 0]) <= set(PEOPLE.x[state.returning, 0])


def test_arrivals_thin_a_replay():
    people = su.Population(np.zeros((70, 4)), np.ones(70), periods=np.repeat([0, 1, 3], [10, 40, 20]))
    run = su.simulate(fixed(people=people, arrivals=su.Replay(), dynamics=[su.Arrivals(0.5)]))
    assert run.totals["good_users"].to_list() == [5, 20, 0, 10]


def test_a_replay_does_not_undo_gaming_unseen():
    people = su.Population(PEOPLE.x, PEOPLE.y, periods=np.arange(len(PEOPLE)) % 3)
    with pytest.raises(su.InputError, match="as `arrivals`"):
        fixed(people=people, gaming=su.Gaming(), dynamics=[su.Replay()])


def test_mixed_rules_may_take_over_midway():
    @dataclass(frozen=True)
    class Counting(su.Users):
        def choose(self, scores, last, context):
            count = last.carry + 1 if last else 1
            return su.Choice(np.full(scores.shape, float(count)), carry=count)

    market = fixed()
    state = rounds(market, 1)[0]
    for rule in su.ByLabel(), su.ByLabel(bad=Counting()), su.ByLabel(bad=Counting()):
        state = su.step(replace(market, choice=rule), state)
    assert (state.usage[BAD] == 2).all()


def test_a_pickled_replay_plays_on():
    people = su.Population(PEOPLE.x, PEOPLE.y, periods=np.arange(len(PEOPLE)) % 3)
    parts = {"gaming": su.Gaming(), "comeback": su.Comeback(0.5, 0.5), "register": su.Register()}
    _, second, third = rounds(
        su.Market(people, [su.Service(su.Logistic())], arrivals=su.Replay(), **parts), 3
    )
    copy = cloudpickle.loads(cloudpickle.dumps(second))
    np.testing.assert_allclose(su.step(copy.market, copy).usage, third.usage)


def test_a_replay_cut_short_publishes_nothing_of_its_few_applicants():
    people = su.Population(PEOPLE.x, PEOPLE.y, periods=np.minimum(np.arange(len(PEOPLE)) // 3, 2))
    run = su.simulate(fixed(people=people, arrivals=su.Replay()), 2).published()
    assert run.totals.select("bad_users", "profit").rows() == [(None, None)]
    assert "too few to describe" in str(run.summary)
