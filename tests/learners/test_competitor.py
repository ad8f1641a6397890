from dataclasses import replace

import numpy as np
import pytest
from helpers import noisy, rounds, separable

import strategic_usage as su

RULES = [su.BestResponse(utility="binary"), su.BestResponse(), su.BestResponse(q=3), su.BestResponse(q=1.5)]


def _random_market(seed, rule):
    """Odd seeds have whole scores and equal models, so that ties abound."""
    rng = np.random.default_rng(seed)
    x, models = rng.standard_normal((25, 2)), rng.normal([1, 0, 0], 0.5, (3, 3))
    if seed % 2:
        x, models = x.round(), (2 * models[[0, 0, 1]]).round() / 2
    good = x[:, 0] + rng.logistic(size=25) > 0
    people = su.Population(x, good, amount=rng.uniform(0.5, 2, 25), weights=rng.integers(1, 4, 25))
    services = [su.Service(su.Logistic(), start=su.LinearModel(model[:2], model[2])) for model in models]
    services[1] = replace(services[1], stakes=su.Stakes(2, 1), size=3)
    return su.Market(people, services, rule, stakes=su.Stakes(1, 1.5))


def _earned(state, j, shift, among=...):
    """By asking the users' own rule."""
    market, people = state.market, state.market.population
    scores = state.scores.copy(order="F")
    scores[:, j] += shift
    usage = market.choice.choose(scores, None, state.context(state.roster, state.chance())).usage[:, j]
    stakes = market.services[j].stakes or market.stakes
    values = np.where(people.y > 0, stakes.gain, -stakes.cost) * people.amount * people.weights
    return (usage * values)[among].sum()


def _brute_force(state, j, among=...):
    """Try a grid, and both sides of every shift at which some user's choice could change."""
    ours = state.scores[:, [j]]
    turns = np.unique(np.hstack([-ours, 1 - ours, state.scores.clip(0, 1) - ours]))
    shifts = [*(turns - 1e-5), *turns, *(turns + 1e-5), *np.linspace(-4, 4, 81)]
    return max(_earned(state, j, shift, among) for shift in shifts)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_the_check_finds_what_brute_force_finds(rule, seed):
    state = next(su.play(_random_market(seed, rule)))
    for j, found in enumerate(su.cut_off_gains(state)):
        assert found.profit == pytest.approx(_earned(state, j, 0))
        assert found.profit + found.gain == pytest.approx(_earned(state, j, found.shift))
        assert found.profit + found.gain > _brute_force(state, j) - (1e-3 if rule.q == 2 else 2e-2)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rule", RULES[:2], ids=repr)
def test_a_competitor_earns_the_most_that_it_can_from_those_it_remembers(rule, seed):
    market = _random_market(2 * seed, rule)
    ours, *rivals = market.services
    rivals = [replace(rival, schedule=su.Schedule(first=99)) for rival in rivals]
    ours = replace(ours, start=su.LinearModel([0.1, 0], 1))
    plain, competing = (
        rounds(replace(market, services=[replace(ours, learner=learner), *rivals]), 2)[1]
        for learner in (su.Logistic(), su.Competitor(su.Logistic()))
    )
    seen = competing.services[0].held.seen
    np.testing.assert_array_equal(competing.models[0].weights, plain.models[0].weights)
    assert _earned(competing, 0, 0, seen) > _brute_force(plain, 0, seen) - 1e-3


def test_a_competitor_knows_no_label_that_it_has_not_seen():
    people, start = noisy(0), su.LinearModel([0, 1, 0, 0])
    services = [su.Service(su.Competitor(su.Logistic()), start=start), su.Service(su.Logistic(), start=start)]
    flipped = su.Population(people.x, np.where(people.x[:, 1] > 0, people.y, -people.y))
    true, false = (rounds(su.Market(users, services), 2)[1] for users in (people, flipped))
    assert true.fits[0].carry[0] != 0
    np.testing.assert_array_equal(true.scores, false.scores)


def test_whole_loans_are_judged_by_their_average_over_the_lots():
    people, starts = noisy(0, 200), [su.LinearModel(weights) for weights in np.eye(4)[:3]]
    services = [su.Service(su.Logistic(), start=start, size=size) for start, size in zip(starts, (5, 2, 1))]
    state = next(su.play(su.Market(people, services, su.WholeLoans(800), stakes=su.Stakes(3, 1))))
    earned = np.where(people.y > 0, 3, -1) @ state.usage
    np.testing.assert_allclose([found.profit for found in su.cut_off_gains(state)], earned, rtol=0.02)


def test_users_on_a_register_stay_out_wherever_the_cut_off_is():
    people, start = su.Population([1, 2, -1], [1, -1, 1]), su.LinearModel([1])
    service = su.Service(su.Logistic(), start=start, schedule=su.Schedule(first=99))
    market = su.Market(people, [service], RULES[0], register=su.Register(), stakes=su.Stakes(1, 9))
    assert su.cut_off_gains(rounds(market, 2)[1])[0][:2] == (1, 1)


@pytest.mark.parametrize("learner", [su.Logistic(), su.HardMargin(su.RBF(1), select="least-change")])
def test_it_conforms(learner):
    su.testing.check_learner(su.Competitor(learner), separable(0, 60))


def test_it_competes_in_a_replay():
    services = [su.Service(su.Competitor(su.Logistic()), su.Window(3)), su.Service(su.Logistic())]
    market = su.Market(su.drifting(2000, periods=8), services, su.WholeLoans(2), arrivals=su.Replay())
    shifts = [state.fits[0].carry[0] for state in rounds(market, 8)[1:]]
    assert len(set(shifts)) > 3


@pytest.mark.parametrize("rule", [su.AccuracySeeking(), su.BestResponse(utility="linear")])
def test_users_for_whom_no_cut_off_is_best_are_refused(rule):
    with pytest.raises(su.InputError, match="best cut-off needs"):
        su.cut_off_gains(next(su.play(su.Market(noisy(0), [su.Service(su.Logistic())], rule))))
    with pytest.raises(su.InputError, match="best cut-off needs"):
        next(su.play(su.Market(noisy(0), [su.Service(su.Competitor(su.Logistic()))], rule)))


def test_a_competitor_answers_rivals_as_each_loans_stakes_move_them():
    people = noisy(0, cost=np.random.default_rng(0).uniform(0.2, 5, 400))
    ours = su.Service(su.Competitor(su.Logistic()), sees_everyone=True)
    rival = su.Service(su.Logistic(), schedule=su.Schedule(first=99))
    state = su.simulate(su.Market(people, [ours, rival]), rounds=3).state
    assert su.cut_off_gains(state)[0].gain == 0
    moved = state.scores[:, 0] - state.models[0].decision_function(people.x)
    assert np.ptp(moved + np.log(people.cost)) < 1e-9
