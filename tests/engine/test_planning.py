"""A user rule that tries choices and plays on from them, against a search over whole runs."""

import runpy
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from helpers import five_points, noisy, rounds, separable

import strategic_usage as su

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "planning_users.py"))
Planner = EXAMPLE["Planner"]
ROUNDS = 4


@dataclass(frozen=True)
class Scripted(su.Users):
    """Binary utility and even ties; in each round, one user keeps to the services that their plan marks."""

    user: int
    plan: tuple

    def choose(self, scores, last, context):
        wanted = scores > context.tolerance
        wanted[self.user] &= self.plan[context.round]
        return su.Choice(wanted / np.maximum(wanted.sum(axis=1, keepdims=True), 1))


def _usage(market, rule, user):
    return sum(state.usage[user].sum() for state in rounds(replace(market, choice=rule), ROUNDS))


@pytest.mark.parametrize("memory", [su.Discount(0), su.Window(2), su.Everything()], ids=repr)
@pytest.mark.parametrize("seed", [None, 1])
def test_a_planner_with_the_full_horizon_finds_the_best_of_all_plans(memory, seed):
    market = five_points(memory)
    if seed:
        lenient = su.Service(su.HardMargin(), memory, su.LinearModel([0, 0], 1))
        market = su.Market(separable(seed, 6, 2), [lenient] * 2)
    user = int(np.argmin(market.population.y))
    plans = product(product([False, True], repeat=2), repeat=ROUNDS)
    best = max(_usage(market, Scripted(user, plan), user) for plan in plans)
    assert 0 < _usage(market, Planner(user, ROUNDS, ROUNDS), user) == pytest.approx(best)


def test_trying_a_choice_changes_nothing_and_foresees_the_next_round():
    foreseen = []

    class Peeking(su.BestResponse):
        def choose(self, scores, last, context):
            choice = su.BestResponse().choose(scores, last, context)
            su.step(plain, context.state_after(su.Choice(np.ones(scores.shape))))
            foreseen.append(su.step(plain, context.state_after(choice)).scores)
            return choice

    services = [su.Service(su.Logistic(), su.Window(2), audit=0.1)] * 2
    plain = su.Market(noisy(0), services, gaming=su.Gaming(2))
    expected = [state.scores for state in rounds(plain, 7)]
    np.testing.assert_array_equal(
        [s.scores for s in rounds(replace(plain, choice=Peeking()), 6)], expected[:6]
    )
    np.testing.assert_array_equal(foreseen, expected[1:])
