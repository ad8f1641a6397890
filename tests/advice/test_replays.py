from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

import strategic_usage as su
from strategic_usage.advice.book import Clock, open_book
from strategic_usage.advice.replays import Policy, market_for, tally


def book_of(people, covers="book", seeds=(0,), span=None, **settings):
    return open_book(people, su.Settings(**settings), ["delay", *settings], seeds, covers, span)


def test_windows_are_round_and_no_longer_than_the_history_can_test():
    assert Clock("month").windows(55, delay=12) == [1, 3, 6, 12, 24]
    assert Clock("quarter").windows(20, delay=4) == [1, 2, 4, 8]
    assert [Clock("month").words(n) for n in (1, 24)] == ["1 month", "24 months"]


def test_an_undated_table_tries_the_same_lengths_however_many_rounds_it_is_dealt_into():
    books = [book_of(su.noisy(2400), C=1, rounds=rounds) for rounds in (24, 48)]
    usual, twice = ([book.clock.words(k) for k in book.windows] for book in books)
    assert usual == twice == [f"{count} applications" for count in ("100", "300", "600", "1,200")]


def test_each_seed_deals_afresh_and_keeps_a_customer_together():
    people = su.noisy(2400)
    book = book_of(su.Population(people.x, people.y, identities=np.arange(2400) // 2), seeds=(0, 1), C=1)
    first, second = (table.periods for table in book.tables.values())
    assert (first[::2] == first[1::2]).all() and set(np.bincount(first)) == {100}
    assert (first == second).mean() < 0.1


def test_the_deal_does_not_depend_on_the_order_of_the_rows():
    people, order = su.noisy(500), np.random.default_rng(0).permutation(500)
    one, other = (book_of(su.Population(people.x[rows], people.y[rows]), C=1) for rows in (np.s_[:], order))
    assert (one.tables[0].periods[order] == other.tables[0].periods).all()


def test_a_block_of_profit_has_ten_customers_however_many_loans_they_have():
    periods = np.repeat(np.arange(12), [30] * 6 + [30, 12, 0, 30, 30, 7])
    people = su.noisy(len(periods))
    identities = np.where(periods == 7, -1, np.arange(len(periods)))
    book = book_of(su.Population(people.x, people.y, periods=periods, identities=identities), C=1)
    assert book.blocks.tolist() == [6, 7, 10]


def test_C_is_never_chosen_from_the_periods_that_are_measured():
    people = su.drifting(2000, periods=12, turn=0)
    spoilt = np.where(people.periods < 6, people.y, np.random.default_rng(0).choice([-1, 1], 2000))
    books = [book_of(su.Population(people.x, y, periods=people.periods)) for y in (people.y, spoilt)]
    assert books[0].us.learner == books[1].us.learner


@pytest.mark.parametrize(
    ("policy", "refits"),
    [
        (Policy("window:3", 0.0, "see all"), range(3, 12)),
        (Policy("window:3"), range(3, 12)),
        (Policy("window:3", 0.1), range(3, 12)),
        (Policy("window:3", 1.0, "half as often"), range(3, 12, 2)),
        (Policy("window:3", 1.0, "never again"), range(3, 6)),
        (Policy("everything", 0.0, "approve all"), ()),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:.C. was deprecated")  # In the plain script, which older versions run too.
def test_a_policy_earns_what_a_plain_script_earns_with_each_loans_own_stakes(policy, refits):
    from sklearn.linear_model import LogisticRegression

    made, (amount, cost) = su.drifting(1200, periods=12), np.random.default_rng(0).uniform(1, 4, (2, 1200))
    x, y, periods = made.x, made.y, made.periods
    book = book_of(su.Population(x, y, periods=periods, amount=amount, cost=cost), delay=2, gain=1, C=0.5)

    odds, model = np.full(1200, np.inf), None
    for period in range(12):
        if model:
            odds[periods == period] = model.decision_function(x[periods == period])
        if period in refits:
            known = (period - 5 < periods) & (periods <= period - 2)
            seen = ((odds > np.log(cost)) | (policy.change == "see all"))[known]
            good, weights = np.where(seen, y[known] > 0, expit(odds[known])), np.where(seen, 1, policy.infer)
            weights = weights * weights.sum() / (weights**2).sum()
            model = LogisticRegression(C=0.5, tol=1e-10).fit(
                np.r_[x[known], x[known]],
                np.repeat([1, -1], known.sum()),
                np.r_[weights * good, weights * (1 - good)],
            )
    profits = ((odds > np.log(cost)) * amount * np.where(y > 0, 1, -cost))[periods >= 6]
    assert sum(tally(book, policy, 0)["profits"]) == pytest.approx(1000 * profits.mean())


def test_among_competitors_who_do_as_we_do_we_earn_what_we_would_alone():
    book, policy = book_of(su.drifting(1200, periods=12), C=1), Policy("window:3", 1.0)
    assert tally(book, policy._replace(rivals=policy), 0)["profits"] == pytest.approx(
        tally(book, policy, 0)["profits"]
    )


def test_under_stress_we_get_five_of_each_applicant_whom_competitors_decline():
    book, rivals = book_of(su.drifting(1200, periods=12), C=1), Policy("everything", 0.0, "see all")
    book = replace(book, market=replace(book.market, services=[replace(book.us, sees_everyone=True)] * 5))
    anyone = Policy("everything", 0.0, "approve all")
    careful, alone, stressed = (
        np.array(tally(book, policy, 0)["profits"])
        for policy in (rivals, anyone, anyone._replace(rivals=rivals))
    )
    assert stressed - careful == pytest.approx(5 * (alone - careful))


def test_competitors_follow_the_advice_unless_they_are_described():
    override = {1: {"memory": "window:2", "size": 3}, 2: {"cost": 9, "infer": 0.5}}
    book = book_of(su.drifting(600, periods=12), services=3, override=override, C=1)
    market = market_for(book, Policy("window:6", rivals=Policy("everything", 1.0)), 0)
    assert [own.memory for own in market.services] == [su.Window(6), su.Window(2), su.Everything()]
    assert [own.infer for own in market.services] == [0, 1, 0.5]
    assert market.choice == su.WholeLoans(5) and market.services[2].stakes.cost == 9


def test_what_the_analyst_states_holds_in_every_replay():
    book = book_of(su.drifting(600, periods=12), "market", comeback=0.2, movable=["x1"], register="all", C=1)
    alone, among = (
        market_for(book, Policy("window:3", rivals=own), 0) for own in (None, Policy("everything"))
    )
    assert (alone.choice.copies, among.choice.copies) == (0.2, 1)
    assert (alone.register.members, among.register.members) == ([0], [0, 1, 2, 3, 4])
    assert all(own.comeback.chance == 0.2 and own.gaming for own in (alone, among))
