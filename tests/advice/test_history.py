from dataclasses import replace
from datetime import date

import numpy as np
import pytest

import strategic_usage as su
from strategic_usage.advice.clock import Clock
from strategic_usage.advice.design import Design
from strategic_usage.advice.history import History
from strategic_usage.advice.markets import market_for
from strategic_usage.advice.plans import ALONE, BACK_TEST, RIVALS, Draw, Plan
from strategic_usage.advice.tally import Scorer, tally
from strategic_usage.core.origin import Calendar, Origin


def history_of(people, rounds=None, span=None):
    return History.of(people, rounds, span, None)


def design_of(people, table="book", **settings):
    return Design.of(history_of(people), su.Settings(**settings), settings, table)


def test_lengths_are_round_and_no_longer_than_the_history_can_test():
    assert Clock("month").windows(55, delay=12) == [1, 3, 6, 12, 24]
    assert Clock("quarter").windows(20, delay=4) == [1, 2, 4, 8]
    assert [Clock("month").words(n) for n in (1, 24)] == ["1 month", "24 months"]


def test_an_undated_table_tries_the_same_lengths_however_many_rounds_it_is_dealt_into():
    histories = [history_of(su.noisy(2400), rounds) for rounds in (None, 48)]
    usual, twice = ([own.clock.words(k) for k in own.clock.windows(own.periods, 0)] for own in histories)
    assert usual == twice == [f"{count} applications" for count in ("100", "300", "600", "1,200")]
    assert history_of(su.noisy(2400), span=36).clock.words(12) == "12 months"


def test_each_seed_deals_afresh_and_keeps_a_customer_together():
    people = su.noisy(2400)
    history = history_of(su.Population(people.x, people.y, identities=np.arange(2400) // 2))
    first, second = (history.table(seed).periods for seed in (0, 1))
    assert (first[::2] == first[1::2]).all() and set(np.bincount(first)) == {100}
    assert (first == second).mean() < 0.1


def test_the_deal_does_not_depend_on_the_order_of_the_rows():
    people, order = su.noisy(500), np.random.default_rng(0).permutation(500)
    other = su.Population(people.x[order], people.y[order])
    assert (history_of(people).table(3).periods[order] == history_of(other).table(3).periods).all()


def test_periods_with_many_unfinished_rows_are_left_out():
    people = su.drifting(1200, periods=12)
    origin = Origin(calendar=Calendar(date(2020, 1, 1), "month"), unfinished=(0,) * 8 + (0.05, 0.2, 0.5, 0.9))
    history = history_of(su.Population(people.x, people.y, periods=people.periods, origin=origin))
    assert (history.periods, len(history.unfinished)) == (9, 3)
    assert len(history.population) == np.count_nonzero(people.periods < 9)
    running = replace(origin, unfinished=(0.0,) + (0.5,) * 11)
    with pytest.raises(su.InputError, match="unfinished"):
        history_of(su.Population(people.x, people.y, periods=people.periods, origin=running))


def test_break_even_stakes_do_not_give_away_the_label_of_a_stray_row():
    made = su.drifting(600, periods=12)
    people = su.Population(made.x, made.y, periods=np.r_[0, made.periods[1:] + 30])
    design = design_of(people)
    assert design.history.strays == 1
    assert design.template.stakes.cost == pytest.approx(people.counts["good"] / people.counts["bad"])


def test_thin_periods_join_their_neighbours_in_a_block():
    periods = np.repeat(np.arange(12), [30] * 6 + [30, 1, 0, 30, 30, 7])
    people = su.noisy(len(periods))
    blocks = history_of(su.Population(people.x, people.y, periods=periods)).blocks(6)
    assert np.bincount(blocks[periods >= 6]).tolist() == [30, 31, 37]


def test_C_is_never_chosen_from_the_periods_that_are_measured():
    people = su.drifting(2000, periods=12, turn=0)
    spoilt = np.where(people.periods < 6, people.y, np.random.default_rng(0).choice([-1, 1], 2000))
    learners = [
        design_of(su.Population(people.x, y, periods=people.periods)).us.learner for y in (people.y, spoilt)
    ]
    assert learners[0] == learners[1]


def test_the_back_test_is_what_scikit_learn_gives_in_money():
    from sklearn.linear_model import LogisticRegression

    made = su.drifting(1200, periods=12)
    amount = np.random.default_rng(0).uniform(1, 9, 1200)
    design = design_of(
        su.Population(made.x, made.y, periods=made.periods, amount=amount), delay=2, gain=1, cost=3
    )
    counted = tally(Scorer.of(design), (Plan(design.case, BACK_TEST, "window:3"), Draw(0, 0, 0, 0.5)))

    profit, weights = 0, design.history.table(0).weights
    for period in range(6, 12):
        known, now = np.isin(made.periods, period - np.array([3, 4, 5])), made.periods == period
        scaled = weights[known] * weights[known].sum() / (weights[known] ** 2).sum()
        model = LogisticRegression(C=0.5, tol=1e-10).fit(made.x[known], made.y[known], scaled)
        approved = model.predict_proba(made.x[now])[:, 1] > 3 / 4
        profit += (approved * amount[now] * np.where(made.y[now] > 0, 1, -3)).sum()
    assert sum(counted.profit) == pytest.approx(profit)


def test_among_equals_we_earn_what_we_would_alone():
    design = design_of(su.drifting(1200, periods=12))
    alone, among = (
        tally(Scorer.of(design), (Plan(design.case, scenario, "window:3", ("window:3",)), Draw(0, 0, 0.2, 1)))
        for scenario in (ALONE, RIVALS)
    )
    assert among.profit == pytest.approx(alone.profit) and among.declined == among.shut_out


def test_described_competitors_keep_their_memory_size_and_stakes():
    override = {1: {"memory": "window:2", "size": 3}, 2: {"cost": 9}}
    design = design_of(su.drifting(600, periods=12), services=3, override=override)
    market = market_for(design, Plan(design.case, RIVALS, "window:6", ("everything",)), Draw(0, 0, 0, 1))
    assert [own.memory for own in market.services] == [su.Window(6), su.Window(2), su.Everything()]
    assert market.choice == su.WholeLoans(5) and market.services[2].stakes.cost == 9
