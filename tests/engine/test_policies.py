from dataclasses import replace

import numpy as np
import pytest
from helpers import five_points, noisy, rounds, separable

import strategic_usage as su

PEOPLE = noisy(0)
LENDER = su.Service(su.Logistic(), su.Discount(0))


def _scores(market, count=6):
    return [state.scores for state in rounds(market, count)]


def _weights(state):
    return np.column_stack([own.held.weights for own in state.services])


@pytest.mark.parametrize(
    "change",
    [
        {"services": [replace(LENDER, memory=su.Window(1))] * 3},
        {"services": [replace(LENDER, delay=0, schedule=su.Schedule(1))] * 3},
        {"pools": [[1]]},
        {"arrivals": su.Arrivals(1, 0.5)},
    ],
)
def test_these_change_nothing(change):
    market = su.Market(PEOPLE, [LENDER] * 3)
    np.testing.assert_array_equal(_scores(market), _scores(replace(market, **change)))


def test_a_pool_member_sees_each_peer_once_however_pools_overlap():
    first, second = rounds(su.Market(PEOPLE, [LENDER] * 4, pools=[[0, 1], [0, 1, 2], [2, 2]]), 2)
    pooled = first.usage[:, :3].sum(axis=1)
    np.testing.assert_allclose(_weights(second).T, [pooled, pooled, pooled, first.usage[:, 3]])


def test_five_points_converge_without_memory_once_they_pool():
    assert su.simulate(five_points(su.Discount(0), {"pools": [[0, 1]]})).outcome == su.ZeroLoss(1)


def test_delayed_labels_arrive_that_many_rounds_late():
    states = rounds(su.Market(PEOPLE, [replace(LENDER, delay=2)]), 7)
    assert not _weights(states[2]).any()
    for t in range(4):
        np.testing.assert_array_equal(_weights(states[t + 3]), states[t].usage)


def test_a_schedule_says_when_the_model_changes():
    states = rounds(su.Market(PEOPLE, [replace(LENDER, schedule=su.Schedule(3, 1))]), 9)
    assert [t for t in range(8) if states[t].models != states[t + 1].models] == [1, 4, 7]


def test_kept_starting_rows_train_every_model_at_their_weights():
    from sklearn.linear_model import LogisticRegression

    first, second = rounds(su.Market(PEOPLE, [replace(LENDER, start=su.Rows(range(30)), keep_start=True)]), 2)
    usage = first.usage[:, 0]
    weights = usage * usage.sum() / (usage @ usage) + (np.arange(400) < 30)
    expected = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(PEOPLE.x, PEOPLE.y, weights)
    np.testing.assert_allclose(second.scores[:, 0], expected.decision_function(PEOPLE.x), atol=1e-6)
    assert second.records == [np.count_nonzero(weights)]


def test_the_default_start_is_fifty_of_each_class_weighted_back():
    rows, weights = next(su.play(su.Market(PEOPLE, [replace(LENDER, keep_start=True)]))).services[0].start
    good = PEOPLE.y[rows] > 0
    assert (len(set(rows)), good.sum()) == (100, 50)
    assert (weights.sum(), weights[good].sum() / 100) == pytest.approx((100, (PEOPLE.y > 0).mean()))


def test_an_audit_observes_a_share_of_the_declined_with_weight_one():
    first, second = rounds(su.Market(noisy(0, 20_000), [replace(LENDER, audit=0.2)]), 2)
    declined = first.scores <= 1e-6
    assert set(_weights(second)[declined]) == {0, 1}
    assert _weights(second)[declined].mean() == pytest.approx(0.2, abs=0.02)
    np.testing.assert_array_equal(_weights(second)[~declined], first.usage[~declined])


@pytest.mark.parametrize(("turnover", "staying"), [(0, 1), (0.5, 0.5 + 0.5 * 0.1 / 0.9), (1, 0.2)])
def test_arrivals_keep_their_share_and_turn_over(turnover, staying):
    first, second = rounds(su.Market(noisy(0, 10_000), [LENDER], arrivals=su.Arrivals(0.2, turnover)), 2)
    assert first.active.sum() == second.active.sum() == 2000
    assert (first.active & second.active).sum() / 2000 == pytest.approx(staying, abs=0.03)
    assert not first.usage[~first.active].any() and not _weights(second)[~first.active].any()


def test_nobody_learns_from_newcomers():
    market = su.Market(PEOPLE, [replace(LENDER, audit=0.5, keep_start=True)] * 2, holdout=0.3, pools=[[0, 1]])
    last = rounds(market, 5)[-1]
    new = ~last.returning
    assert [new[PEOPLE.y == y].mean() for y in (1, -1)] == pytest.approx([0.3, 0.3], abs=0.005)
    assert last.usage[new].any()
    disguised = su.Population(np.where(new[:, None], 1.5, PEOPLE.x), PEOPLE.y)
    again = rounds(replace(market, population=disguised), 5)[-1]
    np.testing.assert_array_equal(again.scores[~new], last.scores[~new])


def test_one_policy_leaves_the_other_draws_alone():
    plain = su.Market(PEOPLE, [LENDER] * 2, arrivals=su.Arrivals(0.5, 0.5), holdout=0.2)
    busy = replace(plain, services=[replace(LENDER, audit=0.3)] * 3, choice=su.BestResponse(ties="random"))
    np.testing.assert_array_equal(rounds(plain, 1)[0].scores, rounds(busy, 1)[0].scores[:, :2])
    np.testing.assert_array_equal(rounds(plain, 4)[-1].active, rounds(busy, 4)[-1].active)


def test_a_forked_state_plays_on_as_the_original_did():
    service = replace(LENDER, memory=su.Window(3), audit=0.1, delay=1)
    market = su.Market(PEOPLE, [service] * 2, su.BestResponse(ties="random"), arrivals=su.Arrivals(0.8))
    states = rounds(market, 8)
    fork = states[3]
    for original in states[4:]:
        fork = su.step(replace(market), fork)
        np.testing.assert_array_equal(fork.usage, original.usage)
    assert not fork.usage.flags.writeable and not fork.scores.flags.writeable


@pytest.mark.parametrize("memory", [su.Discount(0.5), su.Window(2), su.Everything(), su.SupportOnly()])
def test_a_change_of_memory_midway_ends_the_cycle(memory):
    state = rounds(five_points(su.Discount(0)), 6)[-1]
    for _ in range(3):
        state = su.step(five_points(memory), state)
    assert state.zero_loss


def test_a_change_of_learner_or_delay_midway_loses_no_label():
    people = separable(0, 200)
    states = rounds(su.Market(people, [su.Service(su.HardMargin(), delay=3)]), 2)
    after = su.step(su.Market(people, [su.Service(su.Logistic())]), states[-1])
    np.testing.assert_allclose(_weights(after), (states[0].usage + states[1].usage) / 1.5)


def test_a_state_stays_with_its_own_users():
    with pytest.raises(su.InputError, match="same users"):
        su.step(su.Market(noisy(1), [LENDER]), rounds(su.Market(PEOPLE, [LENDER]), 1)[0])
