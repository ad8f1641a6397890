from dataclasses import replace

import numpy as np
import pytest
from helpers import five_points, noisy, rounds

import strategic_usage as su

PEOPLE = noisy(0, 2000)
BAD = PEOPLE.y < 0


def open_door(**service):
    """Approves everyone, and never learns."""
    return su.Service(
        su.Logistic(), start=su.LinearModel(np.zeros(4), 1), schedule=su.Schedule(first=99), **service
    )


@pytest.mark.parametrize(
    "market",
    [five_points(su.Discount(0)), su.Market(PEOPLE, [su.Service(su.Logistic(), su.Discount(0))] * 3)],
)
def test_with_a_full_register_no_bad_user_gets_in_twice(market):
    def most_times_in(market):
        return sum(s.usage[market.population.y < 0].any(axis=1) for s in rounds(market, 12)).max()

    assert most_times_in(replace(market, register=su.Register())) == 1 < most_times_in(market)


def test_the_five_points_are_proved_to_reach_zero_loss_with_a_register():
    outcome = su.simulate(five_points(su.Discount(0), {"register": su.Register()})).outcome
    assert (outcome.kind, outcome.proved) == ("zero_loss", True)


@pytest.mark.parametrize("arrivals", [None, su.Replay()], ids=repr)
def test_it_stops_nobody_who_always_has_a_new_identity(arrivals):
    people = su.Population(PEOPLE.x, PEOPLE.y, periods=np.arange(2000) % 10)
    services = [su.Service(su.Logistic(), su.Window(2))] * 2
    market = su.Market(people, services, arrivals=arrivals, comeback=su.Comeback(0.5, new_identity=1))
    without, joined = (su.simulate(m, 10) for m in (market, replace(market, register=su.Register())))
    assert without.history.equals(joined.history) and joined.summary["bad_in_renamed"] > 0
    ways = sum(joined.totals[f"bad_in_{way}"] for way in ("as_is", "disguised", "renamed"))
    np.testing.assert_allclose(ways, joined.totals["bad_in"])


def test_an_entry_waits_for_the_delay_binds_only_members_and_expires():
    services = [open_door(delay=1), open_door(delay=3), open_door()]
    states = rounds(su.Market(PEOPLE, services, register=su.Register([0, 1], expiry=2)), 5)
    approved = np.array([state.approved[BAD].mean(axis=0) for state in states])
    np.testing.assert_array_equal(approved.T, [[1, 1, 0, 0, 0]] * 2 + [[1] * 5])
    states = rounds(su.Market(PEOPLE, [open_door()], register=su.Register(expiry=2)), 7)
    assert [state.approved[BAD].mean() for state in states] == [1, 0, 0, 1, 0, 0, 1]


def test_false_matches_are_the_same_good_users_in_every_round():
    run = su.simulate(su.Market(PEOPLE, [open_door()], register=su.Register(false_matches=0.1)), 4)
    declined = [~state.approved[~BAD, 0] for state in run.states()]
    assert (declined == declined[0]).all() and run.summary["good_blocked"] == pytest.approx(
        declined[0].mean()
    )
    assert declined[0].mean() == pytest.approx(0.1, abs=0.03)


def test_a_register_knows_a_customers_rows_as_one():
    people = su.Population(np.zeros((3, 4)), [-1, -1, -1], periods=[0, 1, 1], identities=["a", "a", "b"])
    market = su.Market(people, [open_door()], arrivals=su.Replay(), register=su.Register())
    assert rounds(market, 2)[1].usage[:, 0].tolist() == [0, 0, 1]


def test_bad_applicants_come_back_by_chance():
    people = su.Population(PEOPLE.x, PEOPLE.y, periods=2 * (np.arange(2000) == 0))
    states = rounds(
        su.Market(people, [open_door()], arrivals=su.Replay(), comeback=su.Comeback(0.6, 0.25)), 2
    )
    again = states[1].roster
    assert (again.y < 0).all() and len(again) / BAD.sum() == pytest.approx(0.6, abs=0.06)
    assert (again.identity != again.person).mean() == pytest.approx(0.25, abs=0.06)
