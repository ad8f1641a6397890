"""What the engine may and may not conclude from parts that it does not know."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from helpers import noisy, rounds, separable
from sklearn.neighbors import KNeighborsClassifier

import strategic_usage as su

TWO = su.Population([0, 1], [1, -1])


class CountingModel:
    def __init__(self, fits):
        self.fits = fits

    def decision_function(self, x):
        return np.full(len(x), 0.5 if self.fits < 6 else 0.7)


@dataclass(frozen=True)
class Counting(su.Learner):
    """Changes its scores at the sixth fit, and counts in one of three places."""

    place: str
    weighted: bool = False

    def fit(self, held, last, context):
        match self.place:
            case "model":
                return su.Fit(CountingModel(min(last.model.fits + 1, 6)), x=context.x)
            case "carry":
                fits = min((last.carry or 0) + 1, 6)
                return su.Fit(su.LinearModel([0], 0.5 if fits < 6 else 0.7), x=context.x, carry=fits)
        return su.Fit(su.LinearModel([0], 0.5 if context.round < 5 else 0.7), x=context.x)


@pytest.mark.parametrize(
    ("place", "outcome"),
    [("model", su.FixedPoint(6)), ("carry", su.FixedPoint(6)), ("round", su.Unsettled(50))],
)
def test_a_learner_that_counts_is_not_taken_for_settled(place, outcome):
    service = su.Service(Counting(place), su.Discount(0), CountingModel(0))
    assert su.simulate(su.Market(TWO, [service])).outcome == outcome


def test_nor_is_one_that_counts_in_itself():
    class Stateful(su.Learner):
        weighted, fits = False, 0

        def fit(self, held, last, context):
            self.fits += 1
            return su.Fit(su.LinearModel([0], 0.5 if self.fits < 6 else 0.7), x=context.x)

    service = su.Service(Stateful(), su.Discount(0), su.LinearModel([0], 0.5))
    assert not su.simulate(su.Market(TWO, [service])).outcome.proved


@dataclass(frozen=True)
class Shifts(su.Dynamics):
    """One user of the two is in the market for four rounds, and then the other. It draws nothing."""

    settled: bool = False

    def move(self, roster, last, context):
        turn = 0 if last is None else (last.carry + 1) % 8
        return replace(roster, active=np.arange(2) == turn // 4, carry=turn)


def test_nothing_is_proved_unless_the_population_says_that_it_has_settled():
    service = su.Service(su.HardMargin(), su.Discount(0), su.LinearModel([-1], 0.5))
    for settled in True, False:
        outcome = su.simulate(su.Market(TWO, [service], dynamics=[Shifts(settled)])).outcome
        assert (outcome.kind, outcome.proved) == ("zero_loss", settled)


def test_a_fixed_point_is_not_claimed_while_the_active_users_take_turns():
    service = su.Service(Counting("carry"), su.Discount(0), su.LinearModel([0], 0.7))
    run = su.simulate(su.Market(TWO, [service], dynamics=[Shifts(True)]))
    assert run.outcome == su.Cycle(6, 8)


def _with(protocol, **methods):
    return type("Careless", (protocol,), {name: lambda *_, f=f: f(*_[1:]) for name, f in methods.items()})()


def _fit(**changes):
    return lambda held, last, context: su.Fit(su.LinearModel([1, 0, 0, 0]), **{"x": context.x} | changes)


@pytest.mark.parametrize(
    ("service", "market", "cause"),
    [
        ({"learner": _with(su.Learner, fit=_fit(), loss=lambda *_: np.ones(1))}, {}, "`loss` the shape"),
        ({"learner": _with(su.Learner, fit=_fit(), loss=lambda *_: 0.5)}, {}, "`loss` the shape"),
        ({"learner": _with(su.Learner, fit=_fit(support=[400]))}, {}, "support"),
        ({"learner": _with(su.Learner, fit=_fit(support=[-1]))}, {}, "support"),
        ({"learner": _with(su.Learner, fit=_fit(scores=np.ones(3)))}, {}, "one finite score"),
        (
            {"memory": _with(su.Memory, update=lambda h, o, *_: su.Held(o > 0, o[:5]))},
            {},
            "`weights` the shape",
        ),
        ({"memory": _with(su.Memory, update=lambda h, o, *_: su.Held(o > 0, -o))}, {}, "not negative"),
        ({"memory": _with(su.Memory, update=lambda h, o, *_: su.Held(o > 0, o * np.nan))}, {}, "finite"),
        ({"memory": _with(su.Memory, update=lambda h, o, *_: su.Held([True], o))}, {}, "`seen`"),
        ({}, {"choice": _with(su.Users, choose=lambda s, *_: su.Choice(s * 0, s[:2]))}, "`possible`"),
        ({}, {"gates": [_with(su.Gate, apply=lambda s, *_: s[:2])]}, "`scores` the shape"),
        (
            {},
            {"dynamics": [_with(su.Dynamics, move=lambda r, *_: replace(r, x=r.x[:, :2]))]},
            "`x` the shape",
        ),
        ({}, {"dynamics": [_with(su.Dynamics, move=lambda r, *_: replace(r, y=-r.y))]}, "label as it is"),
        (
            {},
            {"dynamics": [_with(su.Dynamics, move=lambda r, *_: replace(r, person=r.person + 1))]},
            "`person`",
        ),
    ],
)
def test_what_a_part_hands_back_is_checked(service, market, cause):
    with pytest.raises(su.InputError, match=cause):
        su.simulate(su.Market(noisy(0), [su.Service(**{"learner": su.Logistic()} | service)], **market), 3)


@pytest.mark.parametrize("learner", [su.HardMargin(), su.Logistic()], ids=repr)
def test_a_longer_window_takes_over_alike_from_either_memory_of_one_round(learner):
    def market(memory):
        return su.Market(separable(1, 200), [su.Service(learner, memory)] * 3, arrivals=su.Arrivals(0.3, 1))

    longer = market(su.Window(5))
    one, other = (su.step(longer, rounds(market(memory), 4)[-1]) for memory in (su.Discount(0), su.Window(1)))
    assert one.records == other.records


def test_a_shut_out_service_may_act():
    class Probing(su.Learner):
        fits_nobody = True

        def fit(self, held, last, context):
            return su.Fit(su.LinearModel([0], last.model.bias + 1), x=context.x)

    states = rounds(su.Market(TWO, [su.Service(Probing(), start=su.LinearModel([0], -1.5))]), 3)
    assert [state.usage.sum() for state in states] == [0, 0, 1]


def test_users_may_follow_a_rule_of_their_class_or_group():
    group = np.arange(400) % 3
    people, services = noisy(0, group=group), [su.Service(su.Logistic())] * 2
    usual, binary = su.BestResponse(), su.BestResponse(3, "binary")
    plain, keen = (next(su.play(su.Market(people, services, rule))).usage for rule in (usual, binary))
    for rule, apart in (su.ByLabel(bad=binary), people.y < 0), (su.ByGroup({"1": binary}), group == 1):
        run = su.simulate(su.Market(people, services, rule), 1)
        np.testing.assert_array_equal(run.state.usage, np.where(apart[:, None], keen, plain))
    good = (group == 1) & (people.y > 0)
    assert run.summary.groups["1"]["good_usage"] == pytest.approx(keen[good].sum())
    assert run.summary.groups["1"]["good_welfare"] == pytest.approx(keen[good].any(axis=1).mean() * 2 / 3)


def test_a_customers_rows_are_held_out_together():
    identity = np.arange(400) // 4
    returning = next(
        su.play(su.Market(noisy(0, identities=identity), [su.Service(su.Logistic())], holdout=0.3))
    ).returning
    assert set(np.bincount(identity, returning)) == {0, 4} and returning.mean() == pytest.approx(
        0.7, abs=0.02
    )


def test_equal_problems_are_solved_once():
    last = rounds(su.Market(noisy(0), [su.Service(su.Logistic())] * 4, pools=[[0, 1, 2]]), 3)[-1]
    assert len(set(map(id, last.models))) == 2


def test_a_content_service_does_not_take_the_new_model_of_another_with_the_same_records():
    content, wrong = su.LinearModel([-9], 4), su.LinearModel([0], 1)
    services = [su.Service(su.HardMargin(), start=model) for model in (wrong, content)]
    assert rounds(su.Market(TWO, services, pools=[[0, 1]]), 2)[1].models[1] is content


@pytest.mark.parametrize("length", [64, 128, 200])
def test_a_carry_is_never_edited_whatever_its_length(length):
    class Logging(su.Logistic):
        def fit(self, held, last, context):
            log = np.arange(1.0, 1 + len(context.y)) if length == 128 else np.arange(1.0, 1 + length)
            if last and last.carry is not None:
                log = last.carry
            return su.Fit(su.Logistic().fit(held, last, context).model, x=context.x, carry=log, warm=log)

    people = noisy(0, length, periods=np.arange(length) // 32)
    for market in {"gaming": su.Gaming(0.1)}, {"arrivals": su.Replay()}:
        states = rounds(su.Market(people, [su.Service(Logging(), su.Window(2))], **market), 7)
        first, last = states[1].fits[0], states[-1].fits[0]
        assert last.carry is first.carry and last.warm is first.carry
        np.testing.assert_array_equal(last.carry, np.arange(1, 1 + len(last.carry)))


def test_a_learners_state_for_each_record_follows_the_records():
    class Marking(su.Logistic):
        """Writes down whose each remembered record is, and finds that again."""

        def fit(self, held, last, context):
            if last.per_record is not None:
                marked = last.per_record > 0
                np.testing.assert_array_equal(last.per_record[marked], context.person[marked] + 1)
                found.append(marked.sum())
            model = su.Logistic().fit(held, last, context).model
            return su.Fit(model, x=context.x, per_record=held.seen * (context.person + 1))

    found, people = [], su.drifting(6000, periods=20)
    su.simulate(su.Market(people, [su.Service(Marking(), su.Window(2))], arrivals=su.Replay()))
    assert len(found) == 18 and min(found) > 50


def test_a_memorys_state_for_each_record_follows_the_records():
    class Stacked(su.Memory):
        """Window(3), as an array of rows × rounds."""

        def update(self, held, observed, fit, context):
            past = observed[:, None] if held.per_record is None else np.c_[held.per_record, observed][:, -3:]
            return su.Held(past.any(axis=1), past.mean(axis=1), per_record=past)

    people = su.drifting(6000, periods=20)
    ours, theirs = (
        su.simulate(su.Market(people, [su.Service(su.Logistic(), memory)], arrivals=su.Replay())).history
        for memory in (su.Window(3), Stacked())
    )
    np.testing.assert_allclose(ours["profit"], theirs["profit"], atol=1e-4)


def test_a_user_rule_that_takes_over_midway_has_no_past():
    market = su.Market(noisy(0), [su.Service(su.Logistic())] * 2)
    state = rounds(market, 2)[-1]
    mixed = su.step(replace(market, choice=su.ByLabel()), state)
    np.testing.assert_array_equal(mixed.usage, su.step(market, state).usage)


def test_a_choice_is_not_taken_to_stand_while_the_rule_reads_the_round():
    @dataclass(frozen=True)
    class Late(su.Users):
        def choose(self, scores, last, context):
            return su.Choice(np.full(scores.shape, float(context.round >= 5)))

    service = su.Service(su.Logistic(), start=su.LinearModel([0], 1), schedule=su.Schedule(first=99))
    states = rounds(su.Market(TWO, [service], Late()), 7)
    assert [state.usage.sum() for state in states] == [0] * 5 + [2] * 2


def test_zero_loss_is_judged_on_everyone_when_a_dynamics_picks_one_user_a_round():
    class OneAtATime(su.Dynamics):
        def move(self, roster, last, context):
            return su.Roster.of(context.population, [context.rng("who").integers(len(roster))])

    services = [su.Service(su.Logistic(), keep_start=True)] * 2
    run = su.simulate(su.Market(noisy(0), services, arrivals=OneAtATime()), 30)
    assert run.outcome == su.Unsettled(30) and not run.totals["zero_loss"].any()
    right = su.Service(su.HardMargin(), start=su.LinearModel([-2], 1))
    outcome = su.simulate(su.Market(TWO, [right], arrivals=OneAtATime()), 30).outcome
    assert (outcome, outcome.collapsed) == (su.ZeroLoss(0), False)


def test_a_learner_that_needs_its_first_model_has_no_yardstick_and_its_run_stands():
    class Stepping(su.Learner):
        def fit(self, held, last, context):
            return su.Fit(su.LinearModel(last.model.weights, last.model.bias - 0.1), x=context.x)

    run = su.simulate(su.Market(noisy(0), [su.Service(Stepping(), start=su.LinearModel([1] * 4))]), 3)
    assert run.summary.yardstick == {} and run.row()["bad_in"] > 0


def test_a_new_record_inherits_nothing_from_its_free_row():
    class Ageing(su.Memory):
        def update(self, held, observed, fit, context):
            age = np.zeros(len(observed), int) if held.per_record is None else held.per_record
            seen = (observed > 0) | (held.seen & (age < 3))
            return su.Held(seen, seen * 1.0, per_record=age + 1)

    people = noisy(0, 900, periods=np.arange(900) % 30)
    ours, theirs = (
        su.simulate(
            su.Market(people, [su.Service(su.Logistic(), memory, sees_everyone=True)], arrivals=su.Replay())
        )
        for memory in (su.Window(3), Ageing())
    )
    assert ours.history["records"].equals(theirs.history["records"])


def test_a_memory_that_takes_over_midway_has_no_carry_and_the_weights_that_it_needs():
    class Counting(su.Memory):
        def update(self, held, observed, fit, context):
            return su.Held(held.seen | (observed > 0), held.weights + observed, (held.carry or 0) + 1)

    state = rounds(su.Market(people := separable(0), [su.Service(su.HardMargin(), su.Window(2))]), 3)[-1]
    assert (
        su.step(su.Market(people, [su.Service(su.Logistic(), Counting())]), state).services[0].held.carry == 1
    )


@pytest.mark.parametrize("before", [False, True])
def test_keeping_the_start_can_begin_or_end_midway(before):
    def market(keep):
        return su.Market(
            noisy(0), [su.Service(su.Logistic(), su.Discount(0), su.Rows(range(400)), keep_start=keep)]
        )

    state = rounds(market(before), 3)[-1]
    assert su.step(market(not before), state).records == [state.approved.sum() if before else 400]


@pytest.mark.parametrize("learner", [su.Logistic(), su.HardMargin(su.RBF(0.01))], ids=["linear", "kernel"])
def test_no_repr_of_a_market_or_its_state_fills_a_screen(learner):
    people = noisy(0, 200, 100, group=np.arange(200) % 40)
    services = [su.Service(learner, su.Window(3), su.Rows(range(200)), name=str(j)) for j in range(8)]
    market = su.Market(people, services, su.ByGroup({str(k): su.BestResponse() for k in range(40)}))
    state = rounds(market, 2)[-1]
    parts = market, market.choice, services[0], state.context(0), state.roster, state.choice
    for shown in *parts, state.fits[0], state.models[0], state.services[0].held:
        assert len(repr(shown)) < 1500 and "\n" not in repr(shown)


def test_a_classifier_starts_from_the_same_sample_whether_or_not_it_heeds_weights():
    services = [su.Service(su.Estimator(KNeighborsClassifier(), weighted=w)) for w in (True, False)]
    with_weights, without = (next(su.play(su.Market(noisy(0), [service]))).scores for service in services)
    np.testing.assert_array_equal(with_weights, without)
