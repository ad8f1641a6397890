import json
import re
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import strategic_usage as su
from strategic_usage.advice import questions, replays
from strategic_usage.advice.memo import memo
from strategic_usage.core.origin import Calendar, Origin
from strategic_usage.report.advice_tables import (
    basis_table,
    evidence_tables,
    memo_table,
    money,
    terminal_tables,
)

QUICK = {"seeds": 2, "jobs": 1}
SETTLED = {"competitors": 0, "stated": ["delay"], **QUICK}
NUMBER = re.compile(r"\d[\d,.]*\d[km%]?|\d[km%]?")


def by_month(people, later_dates={}, **extra):  # noqa: B006
    origin = Origin(
        calendar=Calendar(date(2020, 1, 1), "month"), date_column="opened", later_dates=later_dates
    )
    return su.Population(people.x, people.y, periods=people.periods, origin=origin, **extra)


def verdicts(advice):
    return {row["memory"]: row["verdict"] for row in advice["retention"]["memories"]}


def question(advice, name):
    return next(row for row in advice["questions"] if row["question"] == name)


@pytest.fixture(scope="module")
def drifted():
    """Strong drift, with a group that the first two features disfavour, a group by lot, and one of five."""
    people = su.drifting(9000, features=3, periods=12, turn=0.4)
    angle, lot = 0.4 * people.periods, np.arange(9000)
    low = people.x[:, 0] * np.cos(angle) + people.x[:, 1] * np.sin(angle) < -0.2
    group = np.where(lot < 5, "tiny", np.where(lot % 5 == 0, "by lot", np.where(low, "low", "high")))
    settings = su.Settings(delay=1, gain=100, cost=200, movable=["x3"])
    return su.advise(by_month(people, {"closed": 4.0}, group=group), settings, seeds=4, jobs=1)


def test_under_drift_a_short_memory_is_advised_and_everything_is_clearly_worse(drifted):
    advice = drifted.about["advice"]
    assert advice["retention"]["recommended"] == "window:1"
    assert verdicts(advice)["everything"] == "clearly worse"
    assert drifted.about["answer"][0].startswith(
        "Train on the last month of outcomes, going by the dates in 'opened'. "
        "They take 1 month to arrive, so keep applications for 2 months."
    )


def test_with_few_wide_rows_and_no_drift_a_short_memory_is_clearly_worse():
    people, settings = (
        su.drifting(2000, features=20, periods=24, turn=0),
        su.Settings(delay=1, gain=1, cost=2),
    )
    advice = su.advise(people, settings, competitors=4, table="book", seeds=4, jobs=1).about["advice"]
    assert advice["retention"]["recommended"] in ("window:12", "everything")
    assert verdicts(advice)["window:1"] == verdicts(advice)["window:3"] == "clearly worse"
    assert advice["variations"] == [] and "range" not in question(advice, "pool")


def test_only_what_was_not_stated_is_varied(drifted):
    varied = [(row["assumption"], row["flag"]) for row in drifted.about["advice"]["variations"]]
    assert varied == [*[("competitors", "--competitors")] * 2, ("table", "--table"), ("mimicry", "--movable")]


def test_faking_a_column_that_means_nothing_leaves_the_advice_standing(drifted):
    assert drifted.about["advice"]["variations"][-1]["recommended"] == "window:1"
    assert re.search(
        r"advice (probably )?survives if bad applicants fake 'x3'", " ".join(drifted.about["answer"])
    )


def test_later_dates_that_contradict_the_delay_are_named(drifted):
    assert "the dates in 'closed' come up to 4 months after" in drifted.about["answer"][-1]


def test_a_register_pays_only_if_enough_bad_applicants_come_back(drifted):
    register = question(drifted.about["advice"], "register")
    never, *_, often = register["range"]
    assert never["difference"] < 0 < often["difference"] and 0 < register["break_even"] < often["comeback"]
    assert never["good_declined"] > never["good_declined_before"]


def test_a_pool_is_bracketed_between_the_two_readings_of_the_table(drifted):
    pool = question(drifted.about["advice"], "pool")
    book, market = pool["range"]
    assert book["difference"] == pytest.approx(0, abs=1e-6)  # Clones have no rows that we lack.
    assert market["records"] > 3 * market["records_before"]
    assert pool["difference_low"] <= 0 and pool["difference_high"] == market["difference_high"]


def test_a_group_is_named_only_if_it_clearly_differs_and_is_not_tiny(drifted):
    groups = {row["group"]: row for row in drifted.about["advice"]["groups"]}
    assert groups["low and small groups"]["differs"] and groups["low and small groups"]["ratio_low"] > 2
    assert not groups["by lot"]["differs"]
    assert "Good applicants in 'low and small groups'" in drifted.about["answer"][-1]
    assert "tiny" not in json.dumps(drifted.about)


def test_longer_retention_holds_more_records(drifted):
    records = drifted.tables["curves"].filter(scenario="back-test")["records"]
    assert records.is_sorted() and records[0] == pytest.approx(2 * 9000 / 12, rel=0.05)


def test_the_memo_is_short_in_a_lenders_words_and_its_numbers_are_in_tables(drifted):
    advice, words = drifted.about["advice"], " ".join(drifted.about["answer"])
    tables = [*terminal_tables(advice), *evidence_tables(advice)]
    cells = " ".join(cell for table in tables for row in table.rows for cell in row)
    notes = " ".join(text for table in tables for text in (table.title, table.note, *table.headers))
    assert not re.search("service|usage|yardstick|seed|capped|window", words + cells + notes)
    assert len(words.split()) < 150 and set(NUMBER.findall(words)) <= set(NUMBER.findall(cells))
    assert memo_table(advice).rows[0][1] == "yes"
    assert ["History", "2020-01 to 2020-12"] in basis_table(advice).rows


@pytest.mark.parametrize("seed", range(8))
def test_shuffled_labels_get_no_advice(seed):
    people = su.drifting(200 + 300 * seed, features=3 + 4 * (seed % 4), seed=seed)
    labels = np.random.default_rng(seed).permutation(people.y)
    noise = su.Population(people.x, labels, periods=people.periods if seed % 2 else None)
    results = su.advise(
        noise, su.Settings(gain=1, cost=0.1, model="hard-linear" if seed == 0 else "logistic")
    )
    assert results.about["advice"]["signal"] is False and "no signal" in results.about["answer"][0]
    assert results.about["advice"]["retention"]["recommended"] is None


def test_drift_that_cancels_out_over_the_history_is_still_a_signal():
    people = su.drifting(1500, features=2, periods=12, turn=2 * np.pi / 12)
    assert su.advise(people, **SETTLED).about["advice"]["retention"]["recommended"] in (
        "window:1",
        "window:3",
    )


def test_a_signal_that_earns_nothing_gets_no_advice():
    results = su.advise(su.noisy(1000), su.Settings(gain=1, cost=1e6, rounds=8), **QUICK)
    assert results.about["advice"]["signal"] and "no clear profit" in results.about["answer"][0]


def test_stray_dates_at_either_end_change_nothing():
    made = su.drifting(802, features=2, periods=8, turn=0)
    periods = np.r_[0, made.periods[1:-1] + 60, 90]
    tidy = su.Population(made.x[1:-1], made.y[1:-1], periods=made.periods[1:-1])
    ours, expected = (
        su.advise(by_month(people), su.Settings(gain=1, cost=2), **SETTLED).about["advice"]
        for people in (su.Population(made.x, made.y, periods=periods), tidy)
    )
    assert ours["retention"] == expected["retention"]
    rows = dict(basis_table(ours).rows)
    assert rows["History"] == "2025-01 to 2025-08" and rows["Left out as stray"].startswith("2 applications")


def test_money_a_year_does_not_count_the_periods_that_were_left_out():
    people = su.separable(1200, margin=0.5)
    periods = np.arange(1200) % 12
    origin = Origin(calendar=Calendar(date(2020, 1, 1), "month"), unfinished=(0,) * 8 + (0.5, 0.5, 0, 0))
    people = su.Population(people.x, people.y, periods=periods, origin=origin)
    advice = su.advise(people, su.Settings(gain=1, cost=1), **SETTLED).about["advice"]
    good_a_month = np.count_nonzero(people.y[np.isin(periods, (6, 7, 10, 11))] > 0) / 4
    assert advice["profit"] == pytest.approx(12 * good_a_month, rel=0.03)


def test_with_nothing_left_to_vary_the_memos_numbers_are_still_in_tables():
    people, settings = su.drifting(2000, features=2, periods=12, turn=0.4), su.Settings(delay=1)
    about = su.advise(by_month(people), settings, **SETTLED).about
    cells = " ".join(cell for table in terminal_tables(about["advice"]) for row in table.rows for cell in row)
    assert re.search(r"keep applications for (\d months)", about["answer"][0])[1] in cells


def test_a_length_has_the_same_declines_in_every_table(drifted):
    advice = drifted.about["advice"]
    declined = dict(drifted.tables["curves"].filter(scenario="rivals")["memory", "good_declined"].rows())
    row = question(advice, "memory")
    assert row["good_declined"] == declined[row["memory"]]
    assert row["good_declined_before"] == declined[row["instead_of"]]


@pytest.mark.parametrize(
    ("cases", "overall"),
    [
        (["no", "little in it"], "little in it"),
        (["yes", "little in it"], "cannot tell"),
        (["no", "cannot tell", "yes"], "depends"),
        (["little in it", "no"], "no"),
    ],
)
def test_a_range_is_a_no_only_if_its_best_case_is(cases, overall):
    assert questions._overall(cases) == overall


def test_a_delay_shorter_than_a_dealt_period_is_not_lost():
    advice = su.advise(su.noisy(600), su.Settings(delay=1, rounds=12), span=36, **SETTLED).about["advice"]
    assert advice["basis"]["wait"] == "3 months"


def test_the_memo_says_if_even_the_advice_loses_money(drifted):
    advice = drifted.about["advice"]
    curves = [row | {"profit": -1.0} for row in advice["retention"]["curves"]]
    losing = advice | {"retention": advice["retention"] | {"curves": curves}}
    assert "we lose money" in memo(losing)[-1] and "we lose money" not in memo(advice)[-1]


def test_a_rounding_error_is_no_money():
    assert money(-4.4e-16, signed=True) == money(3e-9, signed=True) == "0"


def test_noise_with_copied_rows_has_no_signal(command):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1030, 8)).round(3)
    rows = np.r_[:1000, rng.integers(1000, 1030, 1000)]
    pl.DataFrame(x[rows]).with_columns(status=np.where(rows < 1000, "good", "bad")).write_csv("copies.csv")
    ended = command("advise", "copies.csv", "--label", "status", "--good", "good", "--json")
    assert json.loads(ended.out)["signal"] is False


def test_columns_that_give_the_label_away_stop_the_advice(command):
    people, lent = su.noisy(1500, 1), np.random.default_rng(0).integers(10, 300, 1500) * 100.0
    repaid = np.where(people.y > 0, 1, np.random.default_rng(1).uniform(0, 0.9, 1500)) * lent
    pl.DataFrame({"lent": lent, "repaid": repaid, "score": people.x[:, 0], "paid": people.y}).write_csv(
        "t.csv"
    )
    arguments = "advise", "t.csv", "--label", "paid", "--good", 1, "--competitors", 0, "--delay", 0
    arguments += "--rounds", 6, "--seeds", 2, "--jobs", 1
    ended = command(*arguments, "--out", "out")
    assert (
        ended.status == 2 and "'repaid'" in ended.err and "--trust" in ended.err and not Path("out").exists()
    )
    assert command(*arguments, "--drop", "repaid").status == 0
    assert command(*arguments, "--trust", "lent,repaid").status == 0


def test_a_hard_margin_keeps_a_few_records_in_place_of_hundreds():
    people = su.separable(1200, margin=0.3)
    leaky = su.Population(people.x, people.y, origin=Origin(leaks=("x1",)))
    results = su.advise(leaky, su.Settings(model="hard-linear", start=200, rounds=12), **SETTLED)
    support = question(results.about["advice"], "support")
    # It approves the first five periods whole and then only the good half, and is measured from the seventh.
    assert support["records_before"] == pytest.approx(400 + 50 * np.mean(range(2, 8)), rel=0.03)
    assert (
        2 <= support["records"] <= 3 and abs(support["difference"]) < 0.01 * results.about["advice"]["profit"]
    )
    assert "no drift" in results.about["answer"][-1]


def test_the_tables_own_repeats_say_how_often_bad_applicants_come_back():
    people = su.drifting(1500, features=2, periods=8, turn=0)
    identities = np.where(people.y < 0, np.arange(1500) % 40, 100 + np.arange(1500))
    repeating = su.Population(people.x, people.y, periods=people.periods, identities=identities)
    register = question(su.advise(repeating, **SETTLED).about["advice"], "register")
    assert "range" not in register and register["answer"] == "yes"


def test_stopped_advice_resumes_to_the_same_answer(tmp_path, monkeypatch):
    people, played = su.drifting(800, periods=8, turn=0), []
    whole = su.advise(people, **SETTLED)

    def stop(done, total):
        if done > 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        su.advise(people, **SETTLED, out=tmp_path, progress=stop)
    monkeypatch.setattr(replays, "tally", lambda *task, tally=replays.tally: played.append(1) or tally(*task))
    assert su.advise(people, **SETTLED, out=tmp_path).about["advice"] == whole.about["advice"]
    assert len(played) < len(whole.runs) and su.load(tmp_path).runs.equals(whole.runs)


@pytest.mark.parametrize(
    ("changes", "arguments", "cause"),
    [
        ({"holdout": 0.3}, {}, "holdout"),
        ({"utility": "binary"}, {}, "utility"),
        ({"rounds": 5}, {}, "6 periods"),
        ({"delay": 19}, {}, "too short"),
        ({"delay": 48}, {}, "too short for a delay"),
        ({"gaming_cost": 1}, {}, "--movable"),
        ({"copies": 2}, {}, "--table"),
        ({"services": 3}, {"competitors": 2}, "not both"),
        ({}, {"table": "ours"}, "book"),
        ({}, {"span": -1}, "span"),
        ({"model": "hard-linear"}, {}, "separated"),
    ],
)
def test_advice_that_cannot_be_given_is_refused(changes, arguments, cause, tmp_path):
    with pytest.raises(su.InputError, match=cause):
        su.advise(su.noisy(600), su.Settings(**changes), **arguments, **QUICK, out=tmp_path / "out")
    assert not list(tmp_path.rglob("*.parquet"))  # So the folder is free for the corrected command.
