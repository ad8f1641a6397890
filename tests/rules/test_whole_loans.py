from dataclasses import replace

import numpy as np
import pytest
from helpers import noisy, rounds

import strategic_usage as su

PEOPLE = noisy(0, 6000)


def constant(score, **service):
    return su.Service(su.Logistic(), start=su.LinearModel(np.zeros(4), score), **service)


def first_round(services, copies=1, people=PEOPLE):
    return next(su.play(su.Market(people, services, su.WholeLoans(copies))))


@pytest.mark.parametrize("sizes", [(1, 1, 1), (2, 1, 4), (1, 0.3, 1.3)])
def test_in_our_own_book_every_row_comes_to_us_first_and_once(sizes):
    usage = first_round([constant(0.1, size=size) for size in sizes], sum(sizes) / sizes[0]).usage
    assert (usage[:, 0] == 1).all() and (usage % 1 == 0).all()
    assert usage.mean(axis=0) == pytest.approx(np.divide(sizes, sizes[0]), abs=1e-3)


def test_in_the_whole_market_each_applicant_takes_one_loan():
    usage = first_round([constant(0.1, size=1), constant(5, size=3)]).usage
    assert (usage.sum(axis=1) == 1).all() and usage.sum(axis=0).tolist() == [1500, 4500]


def test_the_declined_go_on_to_the_others_in_a_random_order():
    usage = first_round([constant(1), constant(-1), constant(1)], 3).usage
    assert set(usage[:, 0]) == {1, 2} and not usage[:, 1].any() and (usage.sum(axis=1) == 3).all()
    assert usage[:, 0].mean() == pytest.approx(1.5, abs=0.03)


def test_a_lender_among_equals_earns_what_it_would_alone():
    people, lender = su.drifting(2000, periods=8), su.Service(su.Logistic(), su.Window(2))
    alone, among = (
        su.simulate(su.Market(people, [lender] * m, su.WholeLoans(m), arrivals=su.Replay())) for m in (1, 4)
    )
    assert among.history.filter(service=2)["profit"].equals(alone.history["profit"])


def test_an_audit_is_a_real_loan():
    first, second = rounds(su.Market(PEOPLE, [constant(-1, audit=0.2)], su.WholeLoans()), 2)
    assert first.usage.mean() == pytest.approx(0.2, abs=0.02)
    np.testing.assert_array_equal(second.services[0].held.seen, first.usage[:, 0] > 0)


def test_an_approval_rate_takes_the_best_share_by_weight():
    weights = np.where(PEOPLE.x[:, 0] > 1, 3.0, 1.0)
    service = su.Service(su.Logistic(), start=su.LinearModel([1, 0, 0, 0], 9), approval_rate=0.3)
    people = su.Population(PEOPLE.x, PEOPLE.y, weights=weights)
    approved, level = first_round([service, constant(1, approval_rate=0.3)], people=people).approved.T
    assert weights[approved].sum() / weights.sum() == pytest.approx(0.3, abs=1e-3)
    assert PEOPLE.x[approved, 0].min() > PEOPLE.x[~approved, 0].max() and level.all()


def test_a_service_has_its_own_stakes():
    plain = su.Service(su.Logistic(), start=su.Rows(range(200)))
    run = su.simulate(su.Market(PEOPLE, [plain, replace(plain, stakes=su.Stakes(2, 8))], su.WholeLoans(2)), 1)
    np.testing.assert_allclose(run.state.scores @ [1, -1], np.log(4))
    good, bad, profit = run.history.select("good_usage", "bad_usage", "profit").to_numpy().T
    np.testing.assert_allclose(profit, good * [1, 2] - bad * [1, 8])
