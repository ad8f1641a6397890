"""From settings to markets: the defaults, and the refusal of settings that can have no effect."""

from dataclasses import fields

import pytest

import strategic_usage as su
from strategic_usage.settings.build import build_markets, with_preparation
from strategic_usage.settings.market import Reading

UNDATED, DATED = su.noisy(200), su.drifting(400, periods=24)


def settings(**changes):
    return su.Settings().changed(changes)


@pytest.mark.parametrize(
    ("people", "key", "value", "others"),
    [
        (UNDATED, "gamma", 1, {}),
        (UNDATED, "C", 1, {"model": "hard-linear"}),
        (UNDATED, "turnover", 0.5, {}),
        (UNDATED, "q", 3, {"users": "accuracy"}),
        (UNDATED, "ties", "random", {"users": su.BestResponse()}),
        (UNDATED, "ties", "random", {"services": 1}),
        (DATED, "override.0.size", 2, {"services": 1}),
        (UNDATED, "pool", "all", {"services": 1}),
        (UNDATED, "audit", 0.1, {"sees_everyone": True}),
        (UNDATED, "infer", 0.3, {"sees_everyone": True}),
        (DATED, "infer", 0.3, {"audit": 1}),
        (DATED, "override.1.infer", 0.3, {"override.1.approval_rate": 1}),
        (UNDATED, "memory", "none", {"services": 1, "override.0.memory": "everything"}),
        (UNDATED, "override.1.gamma", 1, {"override.0.model": "hard-rbf"}),
        (UNDATED, "override.0.size", 2, {}),
        (UNDATED, "copies", 2, {}),
        (UNDATED, "movable", ["x1"], {}),
        (UNDATED, "gaming_who", "all", {"mimicry": 1}),
        (UNDATED, "comeback", 0.5, {}),
        (UNDATED, "false_matches", 0.1, {}),
        (DATED, "utility", "binary", {}),
        (DATED, "size", 2, {}),
        (DATED, "start", 5, {}),
        (DATED, "keep_start", True, {}),
        (DATED, "active", 0.5, {}),
        (DATED, "new_identity", 0.5, {"register": "all"}),
    ],
)
def test_a_setting_without_effect_is_refused_by_name(people, key, value, others):
    with pytest.raises(su.InputError, match=rf"setting {key} has no effect here: \w+ \w+ \w+"):
        su.build_market(people, settings(**others, **{key: value}))
    su.build_market(people, settings(**others))


def test_a_setting_stands_if_one_service_or_one_cell_uses_it():
    market = su.build_market(UNDATED, settings(gamma=2, **{"override.3.model": "hard-rbf"}))
    assert market.learners[3] == su.HardMargin(su.RBF(2))
    cells = [settings(gamma=2, model=model) for model in ("logistic", "hard-linear", "hard-rbf")]
    assert build_markets(UNDATED, cells)[2].learners[0] == market.learners[3]
    with pytest.raises(su.InputError, match="gamma has no effect in any cell"):
        build_markets(UNDATED, cells[:2])


def test_every_setting_is_used_by_some_market():
    cells = [
        settings(active=0.5, gaming_cost=1, register="all"),
        settings(model="hard-rbf", users="whole-loans", **{"override.0.size": 2}),
    ]
    build_markets(UNDATED, cells, {field.name for field in fields(su.Settings)} - {"comeback"})


@pytest.mark.parametrize("pool", ["0+1,2+3", ["0+1", "2+3"], [[0, 1], [2, 3]], "none,0+1, 2+3"])
def test_pools_add_up(pool):
    assert su.build_market(UNDATED, settings(pool=pool)).pools == ((0, 1), (2, 3))


def test_a_history_is_replayed_as_the_first_services_own_book():
    market = su.build_market(DATED, settings(delay=2, services=3, **{"override.0.size": 0.5}))
    assert (market.rounds(), market.holdout, market.choice) == (24, 0, su.WholeLoans(5))
    assert [service.schedule for service in market.services] == [su.Schedule(first=4)] * 3
    ours = su.simulate(market, 1).history.row(0, named=True)
    assert ours["good_usage"] + ours["bad_usage"] == (DATED.periods == 0).sum()


@pytest.mark.parametrize(
    ("changes", "told", "prepared"),
    [
        ({}, None, None),
        ({"mimicry": 3}, None, None),
        ({"gaming_cost": 1}, None, "standard"),
        ({"model": "hard-rbf"}, None, "standard"),
        ({"model": su.HardMargin()}, None, "standard"),
        ({"override.2.model": "hard-linear"}, None, "standard"),
        ({"model": "hard-linear"}, "scorecard", "scorecard"),
    ],
)
def test_distances_need_plain_numbers(changes, told, prepared):
    assert with_preparation(Reading(prepare=told), [settings(), settings(**changes)]).prepare == prepared


def test_inference_is_set_for_all_or_for_one_and_needs_probabilities():
    market = su.build_market(DATED, settings(infer="0.3", services=3, **{"override.1.infer": 0}))
    assert [service.infer for service in market.services] == [0.3, 0, 0.3]
    for model in ("hard-linear", "svm"):
        with pytest.raises(su.InputError, match="needs a learner that has probabilities"):
            su.build_market(UNDATED, settings(infer=1, model=model))


def test_a_column_of_stakes_is_read_with_the_table():
    reading = with_preparation(Reading(), [settings(gain="margin", cost="0.6")])
    assert (reading.gain, reading.cost) == ("margin", None)
    for other in ("rate", 0.2):
        with pytest.raises(su.InputError, match="the same in every cell"):
            with_preparation(Reading(), [settings(gain="margin"), settings(gain=other)])
    for changes in ({"cost": "lgd"}, {"override.1.cost": "lgd"}):
        with pytest.raises(su.InputError, match="number or the column that the table was read with"):
            su.build_market(UNDATED, settings(**changes))
