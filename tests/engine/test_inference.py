"""Services that infer their declines, against plain scripts in scikit-learn."""

import importlib
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pytest
from helpers import noisy, rounds
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import strategic_usage as su

BINARY = su.BestResponse(utility="binary")
HISTORY = su.drifting(1500, 4, periods=12, turn=0.1)
LEARNERS = [su.Logistic(), su.BoostedTrees(20), su.Estimator(LogisticRegression(tol=1e-10))]


def lender(learner=su.Logistic(), memory=su.Window(3), **service):
    return su.Service(
        learner, memory, **{"delay": 1, "schedule": su.Schedule(first=2), "infer": 0.3} | service
    )


def replay(services, people=HISTORY, choice=BINARY, **market):
    return su.Market(people, services, choice, arrivals=su.Replay(), stakes=su.Stakes(1, 2), **market)


def scores(market, count=12):
    """Each round's, of everyone."""
    return np.array(
        [[model.decision_function(market.population.x) for model in s.models] for s in rounds(market, count)]
    )


@pytest.mark.filterwarnings("ignore:.C. was deprecated")  # In the plain script, which older versions run too.
@pytest.mark.parametrize("infer", [0.1, 1])
def test_a_replay_is_that_of_the_reference(infer, shared_reference, monkeypatch):
    monkeypatch.syspath_prepend(shared_reference("replay.py").parent)
    reference = importlib.import_module("replay")
    history = replace(reference.drifting(2000, periods=14), windows=(1, 3, 99), infer=infer)
    services = [
        lender(memory=su.Window(k), delay=2, schedule=su.Schedule(first=4), infer=infer)
        for k in history.windows
    ]
    run = su.simulate(replay(services, su.Population(history.x, history.y, periods=history.periods)))
    for name, expected in zip(("good_usage", "bad_usage"), reference.play(history)):
        np.testing.assert_allclose(run.history[name], expected.ravel(), atol=1e-6)


@pytest.mark.parametrize(
    ("memory", "weigh"),
    [
        (su.Discount(0), lambda age: age == 0),
        (su.Discount(0.5), lambda age: 3.0**-age),
        (su.Window(3), lambda age: age < 3),
        (su.Everything(), lambda age: 1),
    ],
)
def test_a_label_is_the_mean_of_a_users_observations_as_the_memory_weighs_them(memory, weigh):
    people, weight = noisy(0, 300), 0.4
    market = su.Market(people, [su.Service(su.Logistic(), memory, infer=weight)] * 2, stakes=su.Stakes(1, 2))
    states, good, bad = rounds(market, 6), [], []
    for state, after in pairwise(states):
        real, score = state.usage[:, 0], state.scores[:, 0]
        guessed, chance = (score <= 1e-6) * weight / 2, expit(score + np.log(2))
        good.append(real * (people.y > 0) + guessed * chance)
        bad.append(real * (people.y < 0) + guessed * (1 - chance))
        halves = [sum(weigh(age) * each for age, each in enumerate(side[::-1])) for side in (good, bad)]
        scale = sum(halves).sum() / (sum(halves) ** 2).sum()
        model = LogisticRegression(solver="newton-cholesky", tol=1e-10)
        model.fit(np.vstack([people.x] * 2), np.repeat([1, -1], 300), np.concatenate(halves) * scale)
        np.testing.assert_allclose(
            after.scores[:, 0], model.decision_function(people.x) - np.log(2), atol=1e-5
        )


@pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: type(learner).__name__)
@pytest.mark.parametrize("dated", [True, False])
def test_flipping_the_labels_of_those_never_approved_changes_no_model(learner, dated):
    def market(y):
        people = su.Population(HISTORY.x, y, periods=HISTORY.periods)
        if dated:
            return replay([lender(learner)], people)
        return su.Market(people, [su.Service(learner, start=su.LinearModel([1, 0, 0, 0]), infer=1)])

    approved = sum(state.usage[:, 0] for state in rounds(market(HISTORY.y), 8)) > 0
    assert (~approved & (HISTORY.periods < 6)).sum() > 50
    flipped = market(np.where(approved, HISTORY.y, -HISTORY.y))
    np.testing.assert_array_equal(scores(market(HISTORY.y), 8), scores(flipped, 8))
    assert not np.allclose(scores(flipped, 8)[-1], scores(flipped, 8)[3])


@pytest.mark.parametrize(
    ("choice", "pools"), [(BINARY, []), (BINARY, [[0, 1, 2]]), (BINARY, [[0, 1]]), (su.WholeLoans(3), [])]
)
def test_among_equal_lenders_each_has_the_model_that_it_would_have_alone(choice, pools):
    alone, together = scores(replay([lender()])), scores(replay([lender()] * 3, choice=choice, pools=pools))
    np.testing.assert_allclose(together, alone.repeat(3, axis=1), atol=1e-5)
    assert not np.allclose(alone, scores(replay([lender(infer=0)])), atol=0.1)


def test_an_inferred_record_is_held_but_earns_nothing_and_stays_out_of_the_pool():
    frozen = {"schedule": su.Schedule(first=99), "start": su.LinearModel([1, 0, 0, 0]), "delay": 0}
    services = [lender(memory=su.Everything(), infer=infer, **frozen) for infer in (1, 0)]
    run = su.simulate(replay(services, pools=[[0, 1]], register=su.Register()))
    earlier, approved = HISTORY.periods < 11, HISTORY.x[:, 0] > 1e-6
    assert run.state.records == [earlier.sum(), (earlier & approved).sum()]
    assert run.history["profit"][::2].equals(run.history["profit"][1::2])
    assert approved[run.state.gate_carries[0].identity].all()


def test_nothing_is_inferred_for_newcomers_the_listed_or_those_whose_outcome_is_learnt():
    people, model = noisy(0), su.LinearModel([1, 0, 0, 0])
    services = [
        su.Service(su.Logistic(), su.Discount(0), model, infer=1, audit=0.3),
        su.Service(su.Logistic(), su.Discount(0), su.LinearModel([0, 1, 0, 0])),
    ]
    market = su.Market(people, services, pools=[[0, 1]], holdout=0.3, register=su.Register(false_matches=0.5))
    first, second = rounds(market, 2)
    listed = (people.y > 0) & (second.gate_carries[0].luck < 0.5)
    own, unseen = second.services[0], first.usage.sum(axis=1) == 0
    soft = own.held.seen & (np.abs(own.labels.y) < 1)
    assert soft.any() and not (soft & (listed | ~first.returning | ~unseen)).any()
    audited = own.held.seen & ~soft & unseen
    assert audited.sum() / (unseen & first.returning).sum() == pytest.approx(0.3, abs=0.1)
    np.testing.assert_array_equal(own.labels.y[audited], people.y[audited])
    np.testing.assert_allclose(own.labels.y[soft], 2 * expit(people.x[soft, 0]) - 1)


@pytest.mark.parametrize("dated", [True, False])
def test_inference_can_begin_midway(dated):
    def market(infer):
        return replay([lender(infer=infer)]) if dated else su.Market(HISTORY, [lender(infer=infer)])

    state = rounds(market(0), 6)[-1]
    slight, none = (su.step(market(w), su.step(market(w), state)) for w in (1e-9, 0))
    np.testing.assert_allclose(slight.scores, none.scores, atol=1e-5)


@pytest.mark.parametrize("learner", [su.HardMargin(), su.Estimator(LinearSVC())], ids=["margin", "svm"])
def test_a_learner_without_probabilities_is_refused(learner):
    with pytest.raises(su.InputError, match="needs a learner that has probabilities"):
        su.Service(learner, infer=0.5)


def test_a_memory_that_cannot_average_labels_is_refused_unless_records_come_once():
    @dataclass(frozen=True)
    class Unweighing(su.Memory):
        def update(self, held, observed, fit, context):
            seen = held.seen | (observed > 0)
            return su.Held(seen, seen * 1.0)

    np.testing.assert_allclose(
        scores(replay([lender(memory=Unweighing(), infer=1)])),
        scores(replay([lender(memory=su.Everything(), infer=1)])),
        atol=1e-5,
    )
    with pytest.raises(su.InputError, match="weights are not in proportion"):
        su.simulate(su.Market(HISTORY, [lender(memory=Unweighing())]), 4)


def test_a_memory_that_forgets_at_random_keeps_real_labels_as_they_are():
    class Leaky(su.Memory):
        def update(self, held, observed, fit, context):
            weights = held.weights * (context.rng("leak").random(len(observed)) >= 0.3) + observed
            return su.Held(weights > 0, weights)

    *earlier, last = rounds(su.Market(HISTORY, [su.Service(su.Logistic(), Leaky(), infer=1)]), 7)
    always = np.all([state.approved[:, 0] for state in earlier], axis=0)
    assert always.sum() > 100
    np.testing.assert_array_equal(last.services[0].labels.y[always], HISTORY.y[always])


def test_inferred_labels_are_not_handed_to_a_learner_that_cannot_take_them():
    state = rounds(su.Market(HISTORY, [lender()]), 4)[-1]
    with pytest.raises(su.InputError, match="inferred labels"):
        su.step(su.Market(HISTORY, [su.Service(su.HardMargin())]), state)
