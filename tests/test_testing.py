"""Our own parts pass the public checks, and broken ones do not."""

from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

import strategic_usage as su
from strategic_usage.testing import check_dynamics, check_gate, check_learner, check_memory, check_users

OURS = {
    check_learner: [
        su.HardMargin(),
        su.HardMargin(su.RBF(1), "penalised", "least-change"),
        su.HardMargin(su.Polynomial(), loss_function="zero-one"),
        su.HardMargin(su.Linear(lambda x: np.hstack([x, x**2])), sticky=False),
        su.Logistic(),
        su.Estimator(RandomForestClassifier(2)),
    ],
    check_memory: [su.Discount(0), su.Discount(0.5), su.Window(3), su.Everything(), su.SupportOnly()],
    check_users: [
        su.BestResponse(),
        su.BestResponse(3, "binary", "random"),
        su.AccuracySeeking(),
        su.WholeLoans(2.5),
        su.ByLabel(bad=su.AccuracySeeking()),
    ],
    check_dynamics: [su.Arrivals(0.5), su.Gaming(), su.Mimicry([0]), su.Comeback(new_identity=0.5)],
    check_gate: [su.Register([0, 2], expiry=2, false_matches=0.1)],
}


@pytest.mark.parametrize(
    ("check", "part"), [(check, part) for check, parts in OURS.items() for part in parts]
)
def test_our_parts_conform(check, part):
    assert check(part) is None


class Clairvoyant(su.Memory):
    def update(self, held, observed, fit, context):
        return su.Held(np.ones(len(observed), bool), np.ones(len(observed)))


class Weightless(su.Memory):
    def update(self, held, observed, fit, context):
        return su.Held(observed > 0, observed * 0)


class Peeking(su.Logistic):
    def fit(self, held, last, context):
        return super().fit(su.Held(held.seen | True, held.weights + 1), last, context)


class Stubborn(su.HardMargin):
    def keeps(self, fit, seen, context):
        return True


@dataclass(frozen=True)
class Dicey(su.Users):
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def choose(self, scores, last, context):
        return su.Choice(self.rng.random(scores.shape))


class Drifting(su.Dynamics):
    settled = True

    def move(self, roster, last, context):
        return replace(roster, x=roster.x + context.round)


class Wandering(su.Users):
    def choose(self, scores, last, context):
        usage = 1.0 * (context.rng("whim").random(scores.shape) < 0.5)
        return su.Choice(usage, possible=usage)


@pytest.mark.parametrize(
    ("check", "part", "promise"),
    [
        (check_memory, Clairvoyant(), "only users whom it has observed"),
        (check_memory, Weightless(), "positive where"),
        (check_learner, Peeking(), "does not remember"),
        (check_learner, Stubborn(), "must mean zero loss"),
        (check_dynamics, Drifting(), "nothing new"),
        (check_users, Dicey(), "repeat exactly"),
        (check_users, Wandering(), "within `possible`"),
    ],
)
def test_a_broken_promise_is_named(check, part, promise):
    with pytest.raises(AssertionError, match=promise):
        check(part)


@pytest.mark.parametrize(
    ("answer", "cause"), [(np.ones, "type Choice"), (lambda shape: su.Choice(-np.ones(shape)), "0 or more")]
)
def test_a_malformed_answer_is_refused_by_the_engine(answer, cause):
    class Careless(su.Users):
        def choose(self, scores, last, context):
            return answer(scores.shape)

    with pytest.raises(su.InputError, match=cause):
        check_users(Careless())


def test_a_memory_that_would_fail_only_in_a_replay_is_caught():
    @dataclass(frozen=True)
    class Earlier:
        seen: np.ndarray

    class Twice(su.Memory):
        def update(self, held, observed, fit, context):
            seen = (observed > 0) | (held.carry.seen if held.carry else False)
            return su.Held(seen, seen * 1.0, Earlier(observed > 0))

    with pytest.raises(AssertionError, match=r"in a replay.*`per_record`"):
        check_memory(Twice())


def test_a_dynamics_that_fails_on_an_empty_period_is_caught():
    class Shifting(su.Dynamics):
        def move(self, roster, last, context):
            return replace(roster, x=roster.x - roster.x.min(axis=0))

    with pytest.raises(AssertionError, match="may be none"):
        check_dynamics(Shifting())
