from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import pytest
from helpers import FIVE, five_points, noisy, rounds, separable
from threadpoolctl import threadpool_limits

import strategic_usage as su
from strategic_usage.solvers.threads import one_thread


@dataclass(frozen=True)
class Scripted(su.Learner):
    """Moves its constant score by a function, whoever turns up."""

    move: object
    weighted: bool = False

    def fit(self, held, last, context):
        model = su.LinearModel([0], self.move(last.model.bias))
        return su.Fit(model, model.decision_function(context.x))


def _scripted(move, first, weighted=False, memory=su.Discount(0)):
    service = su.Service(Scripted(move, weighted), memory, su.LinearModel([0], first))
    return su.Market(su.Population([0, 1], [1, -1]), [service])


def test_five_points_cycle_without_memory():
    run = su.simulate(five_points(su.Discount(0)))
    assert (run.outcome, run.outcome.proved, run.rounds) == (su.Cycle(0, 2), True, 3)
    np.testing.assert_array_equal(next(run.states()).usage.T, [[0.5, 0.5, 0, 1, 0], [0.5, 0.5, 1, 0, 0]])


@pytest.mark.parametrize("memory", [su.Discount(0.1), su.Discount(1), su.Window(2), su.SupportOnly()])
def test_five_points_converge_with_memory(memory):
    run = su.simulate(five_points(memory))
    assert run.outcome == su.ZeroLoss(2) and run.outcome.proved
    for model in run.models:
        np.testing.assert_allclose([*model.weights, model.bias], [1, 1, -1])


@pytest.mark.parametrize("period", [2, 3, 11, 30])
def test_a_cycle_of_any_period_is_found_from_its_first_round(period):
    market = _scripted(lambda b: b + 1 if b < period + 4 else 5, 1)
    assert su.simulate(market, 100).outcome == su.Cycle(4, period)
    market = _scripted(lambda b: b + 1 if b < period + 4 else 5, 1, weighted=True)
    assert su.simulate(market, 4 + 2 * period).outcome == su.Cycle(4, period)
    assert su.simulate(market, 3 + 2 * period).outcome == su.Unsettled(3 + 2 * period)


def test_equal_totals_and_probes_are_no_evidence():
    @dataclass(frozen=True)
    class Rotating(su.Learner):
        weighted: bool = False

        def fit(self, held, last, context):
            scores = last.scores.copy()
            scores[1:4] = np.roll(scores[1:4], 1)
            return su.Fit(last.model, scores)

    people = su.Population(np.linspace(0.1, 0.9, 1000), -np.ones(1000))
    service = su.Service(Rotating(), su.Discount(0), su.LinearModel([1]))
    assert su.simulate(su.Market(people, [service])).outcome == su.Cycle(0, 3)


def test_a_frozen_round_robin_is_a_fixed_point():
    start = su.LinearModel([0], 0.5)
    services = [
        su.Service(Scripted(lambda b: b), su.Discount(0), start, schedule=su.Schedule(3, j)) for j in range(3)
    ]
    outcome = su.simulate(su.Market(su.Population([0], [-1]), services)).outcome
    assert outcome == su.FixedPoint(0) and outcome.proved


def test_weights_prove_no_repeat_and_a_slight_swing_is_a_fixed_point():
    run = su.simulate(_scripted(lambda b: 1.0001 - b, 0.5, weighted=True), 20)
    assert (run.outcome, run.outcome.proved, run.rounds) == (su.FixedPoint(0), False, 20)
    assert su.simulate(_scripted(lambda b: 1.0001 - b, 0.5), 20).outcome == su.Cycle(0, 2)
    assert su.simulate(_scripted(lambda b: b, 0.5, True, su.Everything()), 20).outcome == su.Unsettled(20)


def test_a_random_market_never_repeats():
    market = five_points(su.Discount(0), {"choice": su.BestResponse(ties="random")})
    market = su.Market(su.Population([0, 1], [1, -1]), _scripted(lambda b: b, 0.5).services, market.choice)
    assert su.simulate(market, 30).outcome == su.Unsettled(30)


def test_labels_on_their_way_can_end_a_zero_loss_round():
    people, learner = su.Population([2, 1, -1], [1, 1, -1]), su.HardMargin()
    slow = su.Service(learner, start=su.LinearModel([0.5], -0.5), delay=1)
    market = su.Market(people, [slow, su.Service(learner, start=su.LinearModel([0], 0.4))])
    assert [state.zero_loss for state in rounds(market, 6)] == [False, True, False, False, True, True]
    run = su.simulate(market)
    assert (run.outcome, run.relapses) == (su.ZeroLoss(4), (2,))


def _unruly(seed):
    rng, pick = np.random.default_rng(seed), lambda *options: options[rng.integers(len(options))]
    services = [
        su.Service(
            su.HardMargin(bias=pick("free", "penalised"), sticky=pick(True, True, True, False)),
            pick(
                su.Discount(0), su.Discount(0), su.Discount(1), su.Window(2), su.Window(4), su.SupportOnly()
            ),
            su.LinearModel(rng.normal(size=2), rng.normal()),
            delay=pick(0, 0, 1, 2),
            schedule=pick(su.Schedule(), su.Schedule(), su.Schedule(2, 1), su.Schedule(3, 0)),
            audit=pick(*[0] * 9, 0.1),
        )
        for _ in range(rng.integers(2, 4))
    ]
    choice = su.BestResponse(
        utility=pick("capped", "capped", "binary", "linear"), ties=pick("even", "even", "random")
    )
    return su.Market(separable(seed, pick(3, 5, 9), 2), services, choice, pools=pick([], [[0, 1]]))


def test_whatever_is_proved_holds_when_all_rounds_are_played():
    kinds, relapsing = set(), 0
    for seed in range(300):
        market = _unruly(seed)
        run = su.simulate(market, 40, seed)
        if not run.outcome.proved:
            continue
        states, first = rounds(market, 70, seed), run.outcome.round
        kinds.add(run.outcome.kind)
        relapsing += bool(run.relapses)
        if run.outcome.kind == "zero_loss":
            assert all(state.zero_loss for state in states[first:])
            assert first == 0 or not states[first - 1].zero_loss
        else:
            for state, later in zip(states[first:], states[first + getattr(run.outcome, "period", 1) :]):
                np.testing.assert_allclose(state.scores, later.scores, atol=1e-6)
    assert kinds >= {"zero_loss", "cycle"} and relapsing > 3


def test_a_service_that_nobody_uses_keeps_its_model_and_gives_no_nan():
    shunned = su.LinearModel([0, 0], -1)
    for learner in su.HardMargin(), su.Logistic():
        run = su.simulate(su.Market(FIVE, [su.Service(learner, start=shunned)]), 5)
        assert run.models == (shunned,) and run.outcome == su.ZeroLoss(0)
        assert np.isfinite(run.history.to_numpy().astype(float)).all()
        assert run.summary["good_shut_out"] == 1


def test_a_noisy_market_plays_to_the_limit():
    run = su.simulate(su.Market(noisy(0), [su.Service(su.Logistic())] * 3), 12)
    assert (run.outcome, run.summary.rounds) == (su.Unsettled(12), range(6, 12))


def test_users_who_alternate_under_a_frozen_model_make_a_cycle():
    class Alternating(su.Users):
        def choose(self, scores, last, context):
            return su.Choice(np.ones(scores.shape) if last is None else 3 - last.usage)

    market = _scripted(lambda b: b, 0.5)
    assert su.simulate(su.Market(market.population, market.services, Alternating())).outcome == su.Cycle(0, 2)


@pytest.mark.parametrize("learner", [su.Logistic(), su.HardMargin()], ids=repr)
def test_the_number_of_threads_changes_nothing(learner):
    market = su.Market((noisy if learner.weighted else separable)(0, 30_001, 23), [su.Service(learner)] * 3)
    usages = []
    for threads in 1, 2:
        with threadpool_limits(threads), one_thread() if threads == 1 else nullcontext():
            usages.append(rounds(market, 8)[-1].usage)
    np.testing.assert_array_equal(*usages)
