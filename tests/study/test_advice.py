import json

import numpy as np
import pytest
from helpers import noisy
from scipy import stats

import strategic_usage as su
from strategic_usage.advice.design import windows
from strategic_usage.advice.evidence import against_margin, against_zero, shortest_window
from strategic_usage.study.intervals import Interval

VERDICTS = {"+": "enough", "-": "too little", "?": "cannot tell"}


@pytest.mark.parametrize(
    ("curve", "recommended", "status", "may_do"),
    [
        ("++++", "window:1", "found", 1),
        ("+-++", "window:3", "found", 3),
        ("-?++", "window:3", "found", 2),
        ("+++-", "everything", "no window is enough", None),
        ("-++?", "everything", "cannot tell", 2),
    ],
)
def test_the_recommended_window_is_the_shortest_from_which_all_pass(curve, recommended, status, may_do):
    found = shortest_window([(k + 1, VERDICTS[mark]) for k, mark in enumerate(curve)])
    assert (found["recommended"], found["status"], found["may_do"]) == (recommended, status, may_do)


@pytest.mark.parametrize(
    ("low", "high", "enough", "effect"),
    [
        (-0.04, 0.04, "enough", "makes little difference"),
        (0.01, 0.2, "enough", "helps"),
        (-0.06, 0.2, "cannot tell", "cannot tell"),
        (-0.2, -0.01, "cannot tell", "hurts"),
        (-0.2, -0.06, "too little", "hurts"),
    ],
)
def test_verdicts_rest_on_the_whole_interval(low, high, enough, effect):
    difference = Interval((low + high) / 2, low, high)
    assert (against_margin(difference, 0.05), against_zero(difference, 0.05)) == (enough, effect)


def test_the_longest_window_expires_several_times():
    assert windows(50) == [1, 2, 3, 4, 6, 8, 12] and windows(8) == [1, 2]


@pytest.mark.parametrize("seed", range(12))
def test_pure_noise_gets_no_advice(seed):
    results = su.advise(noisy(seed, 200 + 100 * seed, 3 + 4 * (seed % 4), signal=0))
    assert results.about["advice"]["signal"] is False
    assert results.about["advice"]["retention"]["recommended"] is None
    assert "no signal" in results.about["answer"][0]


def test_a_signal_that_earns_nothing_gets_no_advice():
    advice = su.advise(noisy(0, 2000), su.Settings(gain=1, cost=1e6)).about["advice"]
    assert advice["signal"] is True and advice["retention"]["recommended"] is None


@pytest.mark.parametrize("model", ["logistic", "hard-rbf", "hard-linear"])
def test_banknote_with_shuffled_labels_has_no_signal(banknote, model):
    people = su.paper.read_banknote(banknote)
    shuffled = su.Population(people.x, np.random.default_rng(0).permutation(people.y))
    assert su.advise(shuffled, su.Settings(model=model)).about["advice"]["signal"] is False


def test_banknote_needs_more_than_one_round_and_a_few_dozen_records(command, banknote):
    advice = json.loads(
        command("advise", banknote, "--label", 5, "--good", 1, "--model", "hard-rbf", "--json").out
    )
    assert advice["signal"] and advice["retention"]["window"] > 1
    support = next(row for row in advice["policies"] if row["policy"] == "support")
    assert support["verdict"] == "enough" and support["records_per_service"] < 40


@pytest.fixture(scope="module")
def advised():
    people, settings = noisy(0, 3000, 6, group=np.arange(3000) % 3), su.Settings(services=3, rounds=32)
    return people, settings, su.advise(people, settings, seeds=10, months_per_round=3)


def test_the_recommendation_holds_on_fresh_seeds(advised):
    people, settings, results = advised
    retention = results.about["advice"]["retention"]
    assert (
        retention["status"] == "found" and f"({3 * retention['window']} months)" in results.about["answer"][0]
    )
    assert [other["services"] for other in retention["by_services"]] == [1, 3, 6]
    vary = {"memory": ["everything", retention["recommended"], "none"]}
    fresh = su.sweep(people, settings, vary=vary, seeds=range(100, 120))
    lost = -fresh.tables["differences"]["newcomer_profit"] / fresh.cells["yardstick_newcomer_profit"]
    assert lost[1] < 0.05 < lost[2]


def test_our_gain_from_a_pool_is_the_paired_difference_of_rotated_runs(advised):
    people, settings, results = advised
    advice = results.about["advice"]

    def profit(pool, us, seed):
        market = su.build_market(people, settings.changed({"pool": pool, "utility": "binary"}))
        return su.simulate(market, 32, seed).summary.services[us]["newcomer_profit_per_user"]

    pools = ["1+2", "0+2", "0+1"]
    gains = [
        sum(profit("all", us, seed) - profit(pools[us], us, seed) for us in range(3)) for seed in range(10)
    ]
    expected = stats.ttest_1samp(
        np.array(gains) / advice["yardstick"]["profit_per_user"]["mean"], 0
    ).confidence_interval()
    binary = advice["pool"]["by_utility"][1]
    assert (binary["difference_low"], binary["difference_high"]) == pytest.approx(expected)


def test_bad_users_move_to_the_competitors_who_forget(advised):
    us, them = advised[2].about["advice"]["alone"]
    assert us["newcomer_bad_usage_per_user_after"] < us["newcomer_bad_usage_per_user_before"]
    assert them["newcomer_bad_usage_per_user_after"] > them["newcomer_bad_usage_per_user_before"]


def test_the_group_hit_hardest_is_named():
    people = noisy(0, 1000)
    people = su.Population(people.x, people.y, group=np.where(people.x[:, 0] < 0, "low", "high"))
    results = su.advise(people, su.Settings(services=1, rounds=8), seeds=3, jobs=1)
    assert "“low” is hit hardest" in results.about["answer"][1]


def test_a_round_robin_retrains_less_often_the_more_services_there_are():
    settings = su.Settings(services=2, rounds=32, schedule="round-robin")
    retention = su.advise(noisy(0, 600), settings, seeds=2, jobs=1).about["advice"]["retention"]
    assert [size["rounds_per_retraining"] for size in retention["by_services"]] == [1, 2, 4]


def test_a_single_service_has_no_competitors_to_ask_about():
    results = su.advise(noisy(0, 1000), su.Settings(services=1, rounds=8), seeds=3, jobs=1)
    assert results.about["advice"]["pool"]["verdict"] is None and "months" not in results.about["answer"][0]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"holdout": 0}, "newcomers"),
        ({"rounds": 5}, "8 rounds"),
        ({"delay": 24}, "200 rounds"),
        ({"schedule": "round-robin"}, "80 rounds"),
        ({"pool": "0+1"}, "rotates"),
        ({"model": "hard-linear"}, "separated"),
    ],
)
def test_advice_that_cannot_be_given_is_refused(changes, cause, tmp_path):
    with pytest.raises(su.InputError, match=cause):
        su.advise(noisy(0), su.Settings(**changes), out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
