from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from helpers import noisy, rounds, separable
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

import strategic_usage as su
from strategic_usage.core.origin import Origin


def fixed(people, models, choice, gaming):
    services = [su.Service(su.Logistic(), start=model) for model in models]
    return next(su.play(su.Market(people, services, choice, gaming=gaming)))


def value(shown, true, models, q, utility, cost):
    top = max(model.weights @ shown + model.bias for model in models)
    worth = 0 if top <= 1e-6 else 1 if utility == "binary" else min(top, 1)
    return (1 - 1 / q) * worth ** (q / (q - 1)) - cost / 2 * ((shown - true) ** 2).sum()


@pytest.mark.parametrize(
    ("score", "norm", "cost", "utility", "moved", "after", "worth"),
    [
        (-0.5, 1, 1, "binary", 0.5, 1, 0.375),
        (-1.5, 1, 1, "binary", 0, 0, 0),
        (-0.5, 2, 1, "capped", 0.75, 1, 0.21875),
        (-1.5, 2, 1, "capped", 0, 0, 0),
        (-0.1, 1, 2, "capped", 0, 0, 0),
        (0.2, 1, 2, "capped", 0.2, 0.4, 0.04),
        (0.8, 1, 2, "capped", 0.2, 1, 0.46),
    ],
)
def test_best_responses_worked_by_hand(score, norm, cost, utility, moved, after, worth):
    service = su.Service(su.Logistic(), start=su.LinearModel([norm, 5], score))
    people, choice = su.Population([[0, 0]], [-1]), su.BestResponse(utility=utility)
    run = su.simulate(su.Market(people, [service], choice, gaming=su.Gaming(cost, [0])), 1)
    found = *run.state.presented[0], run.state.usage[0, 0], run.summary["bad_welfare"]
    assert found == pytest.approx((moved, 0, after, worth), abs=1e-5)
    assert run.summary["bad_in_disguised"] == (score < 0 and moved > 0)


@pytest.mark.parametrize("seed", range(12))
def test_no_general_optimiser_finds_a_better_point(seed):
    rng = np.random.default_rng(seed)
    q, utility = [1.2, 1.7, 2, 3, 8, 2.5][seed % 6], "binary" if seed in (5, 8) else "capped"
    cost, people = rng.choice([0.3, 1, 3, 10]), su.Population(rng.normal(size=(8, 3)), [1, -1] * 4)
    models = [su.LinearModel(rng.normal(size=3) * 0.6, rng.normal() * 0.3 - 0.2) for _ in range(3)]
    shown = fixed(people, models, su.BestResponse(q, utility), su.Gaming(cost, [0, 2], "all")).presented
    np.testing.assert_array_equal(shown[:, 1], people.x[:, 1])
    for true, ours in zip(people.x, shown):

        def regret(move, true=true):
            return -value(true + np.insert(move, 1, 0), true, models, q, utility, cost)

        starts = [length * model.weights[[0, 2]] for model in models for length in (0.1, 1.5)]
        best = min(minimize(regret, start, method="Nelder-Mead").fun for start in starts)
        assert value(ours, true, models, q, utility, cost) >= -best - 1e-5


@pytest.mark.parametrize("gaming", [su.Gaming(np.inf), su.Mimicry(tries=0)], ids=repr)
@pytest.mark.parametrize("memory", [su.Discount(0), su.Discount(1)], ids=repr)
def test_users_who_cannot_change_are_the_papers(gaming, memory):
    market = su.Market(separable(3, 30), [su.Service(su.HardMargin(), memory)] * 3)
    plain, gamed = su.simulate(market), su.simulate(replace(market, gaming=gaming))
    assert (gamed.outcome, gamed.outcome.proved) == (plain.outcome, True) and gamed.history.equals(
        plain.history
    )


@pytest.mark.parametrize("gaming", [su.Gaming(0.5, who="all"), su.Mimicry([0, 1])], ids=repr)
def test_a_service_trains_on_what_was_presented_at_the_time(gaming):
    people = noisy(0, 300)
    market = su.Market(people, [su.Service(su.Logistic(), su.Window(3), delay=1)] * 2, gaming=gaming)
    states = rounds(market, 25)
    for t in 4, 11, 24:
        shown = np.vstack([np.column_stack([s.presented, np.arange(300)]) for s in states[t - 4 : t - 1]])
        records, places = np.unique(shown, axis=0, return_inverse=True)
        usage = np.bincount(places, np.concatenate([s.usage[:, 0] for s in states[t - 4 : t - 1]]))
        model = LogisticRegression(solver="newton-cholesky", tol=1e-12)
        model.fit(records[:, :4], people.y[records[:, 4].astype(int)], usage * usage.sum() / (usage @ usage))
        np.testing.assert_allclose(
            states[t].scores[:, 0], model.decision_function(states[t].presented), atol=1e-5
        )
        assert len(records) > 300 and states[t].records[0] == np.count_nonzero(usage)


def test_a_fork_is_not_disturbed_and_old_records_are_let_go():
    market = su.Market(noisy(0, 200), [su.Service(su.Logistic(), su.Window(2))] * 3, gaming=su.Gaming(0.3))
    states, other = rounds(market, 60), replace(market, gaming=su.Gaming(1, who="all"))
    for state, following in pairwise(states[:20]):
        su.step(other, su.step(other, state))
        np.testing.assert_array_equal(su.step(market, state).scores, following.scores)
    assert 200 < len(states[-1].archive) < 700


def test_a_plug_ins_mask_follows_the_records():
    class Twice(su.Memory):
        """Window(2), by a mask of its own."""

        def update(self, held, observed, fit, context):
            seen = (observed > 0) | (False if held.per_record is None else held.per_record)
            return su.Held(seen, seen * 1.0, per_record=observed > 0)

    choice, people = su.BestResponse(utility="binary"), su.drifting(2000, periods=30)
    ours, theirs = (
        su.simulate(su.Market(people, [su.Service(su.Logistic(), memory)], choice, arrivals=su.Replay()))
        for memory in (su.Window(2), Twice())
    )
    assert ours.history.equals(theirs.history)


def test_mimicry_presents_an_approved_copy_of_a_good_user_or_nothing():
    people, model = noisy(0), su.LinearModel([1, 1, 1, 1])
    state = fixed(people, [model], su.BestResponse(), su.Mimicry(["x1", "x2"], tries=2))
    moved = (state.presented != people.x).any(axis=1)
    declined = (people.y < 0) & (model.decision_function(people.x) <= 0)
    assert 0 < moved.sum() < declined.sum() and declined[moved].all() and state.approved[moved].all()
    np.testing.assert_array_equal(state.presented[:, 2:], people.x[:, 2:])
    assert set(map(tuple, state.presented[moved, :2])) <= set(map(tuple, people.x[people.y > 0, :2]))


def test_gaming_can_make_a_hard_margin_inseparable():
    service = su.Service(su.HardMargin(), start=su.LinearModel([1], -1))
    with pytest.raises(su.NotSeparableError, match="Service 0 failed in round 0"):
        su.simulate(su.Market(su.Population([1.5, 3, 0], [1, 1, -1]), [service], gaming=su.Gaming(0.1)))


@pytest.mark.parametrize(
    "change",
    [
        {"services": [su.Service(su.HardMargin(su.RBF(1)))]},
        {"services": [su.Service(su.Logistic(), approval_rate=0.5)]},
        {"population": noisy(0, origin=Origin(linear=False))},
        {"choice": su.BestResponse(utility="linear")},
    ],
)
def test_what_gaming_cannot_solve_points_to_mimicry(change):
    with pytest.raises(su.InputError, match="Mimicry"):
        replace(su.Market(noisy(0), [su.Service(su.Logistic())], gaming=su.Gaming()), **change)


@pytest.mark.parametrize("memory", [su.Everything(), su.SupportOnly()], ids=repr)
@pytest.mark.parametrize("users", ["fresh", "gaming"])
def test_bad_users_get_in_for_a_number_of_rounds_that_the_margin_bounds(memory, users):
    """The truth is the first feature, which nobody can change, with a margin of 1 at w* = (1 / gap, 0, …)."""
    gap, most = 0.5, 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x, y = rng.uniform(-0.7, 0.7, (600, 4)), rng.choice([1, -1], 600)
        x[:, 0] = y * rng.uniform(gap, 0.7, 600)
        starts = [su.LinearModel(rng.normal(size=4), 0.5) for _ in range(3)]
        services = [su.Service(su.HardMargin(bias="penalised"), memory, start) for start in starts]
        moving = {"gaming": su.Gaming(1, [1, 2, 3])} if users == "gaming" else {}
        market = su.Market(
            su.Population(x, y, periods=np.arange(600) // 6), services, arrivals=su.Replay(), **moving
        )
        states = rounds(market, 100, seed)
        radius_squared = 1 + max((state.roster.x**2).sum(axis=1).max() for state in states)
        used = sum(state.choice.usage[state.roster.y < 0].any(axis=0) for state in states)
        assert used.max() <= 1 + radius_squared / gap**2 < 25
        most = max(most, used.max())
    assert most > 1


def test_every_presented_copy_is_approved_though_copies_move_an_approval_rates_cut_off():
    market = su.Market(noisy(0), [su.Service(su.Logistic(), approval_rate=0.5)] * 2, gaming=su.Mimicry())
    for state in rounds(market, 5):
        copied = (state.presented != market.population.x).any(axis=1)
        assert copied.sum() > 20 and state.approved[copied].any(axis=1).all()
