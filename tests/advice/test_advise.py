import json
import re
import shutil
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import strategic_usage as su
from strategic_usage.advice import inquiry, replays
from strategic_usage.advice.book import open_book
from strategic_usage.advice.memo import memo
from strategic_usage.advice.replays import Policy, Replays
from strategic_usage.core.origin import Calendar, Origin
from strategic_usage.report.advice_findings import stored_findings
from strategic_usage.report.advice_tables import alternatives_table, groups_table, money, terminal_tables

ALONE = {"competitors": 0, "stated": ["delay"], "jobs": 1}
STORED = Path(__file__).parents[1] / "study" / "stored"


def by_month(people, later_dates=None, **columns):
    calendar = Calendar(date(2020, 1, 1), "month")
    origin = Origin(calendar=calendar, date_column="opened", later_dates=later_dates or {})
    return su.Population(people.x, people.y, periods=people.periods, origin=origin, **columns)


def findings(results):
    return stored_findings(results.about["advice"])


def questions(results):
    return {row.question: row for row in findings(results).questions}


@pytest.fixture(scope="module")
def drifted():
    """Strong drift, with a group that the first two features disfavour, a group by lot, and one of five."""
    people = su.drifting(9000, features=3, periods=12, turn=0.4)
    angle, lot = 0.4 * people.periods, np.arange(9000)
    low = people.x[:, 0] * np.cos(angle) + people.x[:, 1] * np.sin(angle) < -0.2
    group = np.where(lot < 5, "tiny", np.where(lot % 5 == 0, "by lot", np.where(low, "low", "high")))
    settings = su.Settings(delay=1, gain=100, cost=200, memory="window:6", infer=0.3)
    return su.advise(by_month(people, {"closed": 4.0}, group=group), settings, jobs=1)


@pytest.fixture(scope="module")
def steady():
    people = by_month(su.drifting(14_000, features=12, periods=24, turn=0))
    return su.advise(people, su.Settings(delay=1, gain=1, cost=2), **ALONE)


def test_under_fast_drift_it_advises_a_short_window_without_declines(drifted):
    advice, rows = findings(drifted).retention, questions(drifted)
    assert (advice.recommended, advice.infer) == ("window:1", 0)
    assert rows["everything"].verdict == rows["today"].verdict == rows["never again"].verdict == "worse"
    assert drifted.about["answer"][0] == (
        "Train on the last month of outcomes, going by the dates in 'opened'. "
        "They take 1 month to arrive, so keep applications for 2 months."
    )


def test_on_a_steady_book_it_keeps_everything_and_declines_buy_the_right_to_keep_less(steady):
    found, least = findings(steady), questions(steady)["least"]
    profits = {
        (point.memory, point.infer): point.profit
        for point in found.retention.curves[::-1]
        if point.scenario == "alone"
    }
    assert found.retention.recommended == "everything"
    assert least.infer > 0 and least.difference_low > -found.margin_money
    assert profits["window:1", 1] > profits["window:1", 0] + found.margin_money


@pytest.fixture(scope="module")
def book():
    return open_book(by_month(su.drifting(600, 2, periods=24)), su.Settings(delay=1, C=1), ["delay"], [0])


def test_the_advice_is_never_a_policy_that_another_clearly_beats(book):
    """Made-up profits, in which some policies move together so that a small gap between them is clear."""
    rng, tried = np.random.default_rng(0), inquiry.policies(book)
    for _ in range(25):
        luck = rng.normal(size=(3, 12))[rng.integers(3, size=len(tried))]
        profits = luck + rng.normal(0, 0.2, (len(tried), 1)) + rng.normal(0, 0.1, luck.shape)
        rows = (pl.DataFrame({"profits": [own.tolist()]}) for own in profits)
        played = Replays(book, played=dict(zip(tried, rows, strict=True)))
        advice = inquiry.choose(played)
        assert all(played.profit(other, advice).interval()[1] <= 0 for other in tried)


def test_run_repeats_the_advice_from_the_first_period_that_it_gives(command):
    people = su.drifting(1500, 2, periods=19, turn=0)
    dates = (np.datetime64("2020-01") + people.periods).astype("datetime64[D]")
    pl.DataFrame(people.x).with_columns(paid=people.y, opened=dates).write_csv("t.csv")
    table = "t.csv", "--label", "paid", "--good", 1, "--date", "opened"
    both = *table, "--delay", 2, "--gain", 1, "--cost", 2, "--services", 1, "--json"
    found = json.loads(command("advise", *both, "--months-per-round", 3).out)
    advice, first = found["retention"], found["basis"]["first"]
    policy = "--memory", advice["recommended"], "--infer", advice["infer"], "--schedule", "every:3"
    assert command("run", *both, *policy, "--first", first, "--out", "out").status == 0
    earned = su.load("out").tables["totals"].filter(pl.col("round") >= 9)["profit"].sum()
    assert first == 4 and earned / 10 * 12 == pytest.approx(advice["profit"])


def test_the_memo_says_how_often_to_refit_and_what_was_stated():
    settings = su.Settings(C=1, schedule="every:2", comeback=0.2, movable=["x2"], audit=0.1, services=4)
    results = su.advise(by_month(su.drifting(1500, 2, periods=8, turn=0)), settings, table="market", jobs=1)
    words, declined = " ".join(results.about["answer"]), findings(results).retention.good_declined
    assert re.search(f"Refitted every 2 months, .* declines {declined:.0%} of good applicants", words)
    assert (
        "All figures assume that you get 25% of the table's applicants, you approve 10% of declines at "
        "random, 20% of bad applicants come back and bad applicants fake 'x2'."
    ) in words
    assert ["Competitors", "3, who share the table with you"] in terminal_tables(findings(results))[-1].rows


@pytest.mark.parametrize(
    ("infer", "question", "verdict", "said"),
    [
        (1, "no declines", "no clear difference", "close call: doing without declines is not"),
        (0, "everything", "no clear difference", "close call: keeping everything is not"),
        (0, "half as often", "better", "earn clearly more if you were to do this"),
    ],
)
def test_the_memo_names_a_close_call_and_whatever_is_better(drifted, book, infer, question, verdict, said):
    found, rows = findings(drifted), questions(drifted)
    row = replace(rows["everything"], question=question, verdict=verdict, instead="do this")
    changed = replace(
        found, retention=replace(found.retention, infer=infer), questions=[rows["cut-off"], row]
    )
    assert said in " ".join(memo(changed, book)) and said not in " ".join(memo(found, book))


@pytest.mark.parametrize("bound", [0.0, 1e-12])
def test_a_bound_of_nothing_is_not_quoted(drifted, book, bound):
    found = findings(drifted)
    words = " ".join(memo(replace(found, retention=replace(found.retention, most_behind=bound)), book))
    assert "No other window or weight earned more." in words and "ahead" not in words


def test_following_a_back_test_is_said_to_drop_the_declines(book):
    back_test = Policy("window:3", 0.0, "see all")
    played = Replays(book, jobs=1)
    played.play(inquiry.policies(book))
    options = inquiry.alternatives(played, Policy("window:1"), back_test, 0)
    assert ("back-test", "follow a back-test (3 months, without declines)", Policy("window:3")) in options


def test_rows_and_the_bound_agree_with_the_curves(drifted, steady):
    for results in drifted, steady:
        advice, rows = findings(results).retention, questions(results)
        profits = {(point.scenario, point.memory, point.infer): point.profit for point in advice.curves}
        assert advice.profit == profits["alone", advice.recommended, advice.infer]
        assert rows["outcomes"].difference == pytest.approx(
            profits["back-test", advice.recommended, 0] - advice.profit
        )
        assert (
            advice.most_behind
            >= max(own for key, own in profits.items() if key[0] == "alone") - advice.profit
        )
        assert findings(results).profit == profits["back-test", advice.back_test, 0]


def test_no_row_repeats_another_or_the_advice(drifted, steady):
    for results in drifted, steady:
        differences = [row.difference for row in findings(results).questions]
        assert len({0, *differences}) == 1 + len(differences)
    assert not {"back-test", "no declines", "register"} & questions(drifted).keys()


def test_the_stress_case_stands_beside_each_row(drifted, steady):
    assert questions(drifted)["cut-off"].stress == pytest.approx(
        5 * questions(drifted)["cut-off"].difference, rel=0.2
    )
    assert all(row.stress is not None for row in findings(drifted).questions)
    table = alternatives_table(findings(drifted))
    assert all(header.startswith("Change") for header in table.headers[1:3]) and "noisier" in table.footnote
    assert all(row.stress is None for row in findings(steady).questions)


def test_a_row_that_is_no_clear_difference_is_not_quoted_as_a_loss(steady):
    cells = [row[1] for row in alternatives_table(findings(steady)).rows if "no clear" in row[1]]
    assert cells and all(re.fullmatch(r"no clear difference \(\S+ to \S+\)", cell) for cell in cells)


def test_every_group_that_clearly_differs_is_named_and_no_tiny_one(drifted):
    differs = {row.group: row.differs for row in findings(drifted).groups}
    assert differs == {"low and small groups": True, "high": True, "by lot": False}
    assert re.search(r"'low and small groups' and .* 'high'", " ".join(drifted.about["answer"]))
    assert "tiny" not in json.dumps(drifted.about)


def test_groups_are_counted_in_customers_and_all_are_stored_if_not_shown():
    people, lot = su.drifting(24_000, features=2, periods=8, turn=0), np.arange(24_000)
    one_customer = (lot < 200) & (people.periods > 3)
    groups = np.where(one_customer, "one customer", lot % 250)
    people = by_month(people, group=groups, identities=np.where(one_customer, -1, lot))
    results = su.advise(people, su.Settings(C=1), **ALONE)
    [table] = groups_table(findings(results))
    assert len(results.tables["groups"]) == 250 and "200 of 250" in table.footnote
    assert "one customer" not in json.dumps(results.about)


def test_the_memo_is_short_and_in_a_lenders_words(drifted):
    words, tables = " ".join(drifted.about["answer"]), terminal_tables(findings(drifted))
    texts = [text for table in tables for row in (table.headers, *table.rows) for text in row]
    assert not re.search("service|usage|yardstick|seed|capped|window:", " ".join([words, *texts]))
    assert len(words.split()) < 170 and "the dates in 'closed' come up to 4 months after" in words


@pytest.mark.parametrize(
    ("periods", "later_dates", "said"),
    [
        (18, {}, "take 3 months to arrive"),
        (18, {"closed": 1.5}, "take 2 months to arrive, as the dates in 'closed'"),
    ],
)
def test_an_unstated_delay_is_assumed_and_said_first(periods, later_dates, said):
    people = by_month(su.drifting(1500, features=2, periods=periods, turn=0), later_dates)
    answer = su.advise(people, competitors=0, jobs=1).about["answer"]
    assert f"We assume that outcomes {said}" in answer[0] and "units of one good loan's gain" in answer[-1]


def test_a_history_too_short_for_feedback_says_so_first_and_offers_no_least():
    results = su.advise(su.drifting(3000, features=2, periods=16, turn=0), su.Settings(delay=7), **ALONE)
    curves = results.tables["curves"]
    assert curves.group_by("memory").agg(pl.col("profit").round(6).n_unique())["profit"].max() == 1
    assert results.about["answer"][0].startswith("This history is too short") and "least" not in questions(
        results
    )
    assert not {"audit", "outcomes"} & questions(results).keys()
    assert "window or weight" not in " ".join(results.about["answer"])


def test_if_almost_nobody_is_declined_the_memo_opens_with_that_and_with_the_present_cut_off():
    results = su.advise(
        su.drifting(2000, features=2, periods=12, turn=0), su.Settings(gain=1, cost=0.01), **ALONE
    )
    assert re.search("declines almost nobody.*present cut-off may be all", results.about["answer"][0])
    assert "least" not in questions(results)


@pytest.mark.parametrize("seed", range(8))
def test_shuffled_labels_get_no_advice(seed):
    people = su.drifting(200 + 300 * seed, features=3 + 4 * (seed % 4), seed=seed)
    labels = np.random.default_rng(seed).permutation(people.y)
    noise = su.Population(people.x, labels, periods=people.periods if seed % 2 else None)
    results = su.advise(
        noise, su.Settings(gain=1, cost=0.1, model="hard-linear" if seed == 0 else "logistic")
    )
    assert results.about["advice"]["signal"] is False and "too weak to be sure" in results.about["answer"][0]
    assert results.about["advice"]["retention"]["recommended"] is None


def test_drift_that_cancels_out_over_the_history_is_still_a_signal():
    people = su.drifting(1500, features=2, periods=12, turn=2 * np.pi / 12)
    assert findings(su.advise(people, **ALONE)).retention.recommended in ("window:1", "window:3")


def test_advice_stops_for_profit_only_if_no_policy_earns_any():
    nothing = su.advise(su.noisy(1000), su.Settings(gain=1, cost=1e6, rounds=8), **ALONE)
    assert findings(nothing).signal and "no clear profit" in nothing.about["answer"][0]
    people = su.drifting(1200, features=2, periods=8, turn=0)
    windfall = su.Population(
        people.x, people.y, periods=people.periods, amount=np.where(people.periods == 6, 99, 1)
    )
    found = findings(su.advise(windfall, su.Settings(gain=1, cost=1), **ALONE))
    assert found.profit_low < 0 and found.retention.recommended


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
    arguments = (
        "advise",
        "t.csv",
        "--label",
        "paid",
        "--good",
        1,
        "--competitors",
        0,
        "--rounds",
        6,
        "--jobs",
        1,
    )
    ended = command(*arguments, "--out", "out")
    assert (
        ended.status == 2 and "'repaid'" in ended.err and "--trust" in ended.err and not Path("out").exists()
    )
    assert command(*arguments, "--drop", "repaid").status == 0
    assert command(*arguments, "--trust", "lent,repaid").status == 0


def test_a_hard_margin_gets_no_weights_and_keeps_a_few_records_in_place_of_hundreds():
    people = su.separable(1200, margin=0.3)
    leaky = su.Population(people.x, people.y, origin=Origin(leaks=("x1",)))
    results = su.advise(leaky, su.Settings(model="hard-linear", start=200, rounds=12), **ALONE)
    found, support = findings(results), questions(results)["support"]
    # It approves the first four periods whole, and in the next seven only the good half.
    assert found.retention.records == pytest.approx(400 + 7 * 50, rel=0.03)
    assert 2 <= support.records <= 3 and abs(support.difference) < 0.01 * found.profit
    assert {point.infer for point in found.retention.curves} == {0} and "no drift" in results.about["answer"][
        -1
    ]


def test_a_register_is_priced_if_the_tables_bad_customers_come_back():
    people = su.drifting(1500, features=2, periods=8, turn=0)
    identities = np.where(people.y < 0, np.arange(1500) % 40, 100 + np.arange(1500))
    repeating = su.Population(people.x, people.y, periods=people.periods, identities=identities)
    assert questions(su.advise(repeating, **ALONE))["register"].verdict == "better"


def test_a_delay_shorter_than_a_dealt_period_is_not_lost():
    assert (
        findings(su.advise(su.noisy(600), su.Settings(delay=1, rounds=12), span=36, **ALONE)).basis.wait
        == "3 months"
    )


def test_one_month_of_rows_gets_advice_but_no_money_a_year():
    found = findings(su.advise(su.noisy(900), su.Settings(rounds=24), span=1, competitors=0, jobs=1))
    assert found.retention.recommended and found.basis.money == "per 1,000 applications"


def test_a_table_of_weeks_has_its_lengths_in_weeks():
    people, origin = (
        su.drifting(2000, 2, periods=30, turn=0),
        Origin(calendar=Calendar(date(2020, 1, 6), "week"), date_column="opened"),
    )
    weekly = su.Population(people.x, people.y, periods=people.periods, origin=origin)
    found = findings(su.advise(weekly, months_per_round=1, **ALONE))
    assert (found.basis.measured, found.basis.retrain_every) == ("2020-04-20 to 2020-07-27", "4 weeks")
    assert {point.length for point in found.retention.curves} == {1, 4, 13, None}


def test_a_rounding_error_is_no_money():
    assert money(-4.4e-16, signed=True) == money(3e-9, signed=True) == "0"


def test_stopped_advice_resumes_to_the_same_answer(tmp_path, monkeypatch):
    people, played = su.drifting(800, periods=8, turn=0), []
    whole = su.advise(people, seeds=2, **ALONE)

    def stop(done, total):
        if done > 24:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        su.advise(people, seeds=2, **ALONE, out=tmp_path, progress=stop)
    monkeypatch.setattr(replays, "tally", lambda *task, tally=replays.tally: played.append(1) or tally(*task))
    assert su.advise(people, seeds=2, **ALONE, out=tmp_path).about["advice"] == whole.about["advice"]
    assert len(played) < len(whole.runs) and su.load(tmp_path).runs.equals(whole.runs)
    assert su.load(tmp_path).about["advice"] == whole.about["advice"]
    with pytest.raises(su.InputError, match="differ in their settings"):
        su.advise(people, seeds=2, margin=0.1, **ALONE, out=tmp_path)


@pytest.mark.parametrize("stored", ["format-1", "format-2"])
def test_advice_of_an_earlier_release_gets_a_plain_page_with_its_answer(stored, tmp_path):
    from markupsafe import escape

    folder = shutil.copytree(STORED / stored / "advice", tmp_path / "advice")
    page, results = su.write_report(folder).read_text("utf-8"), su.load(folder)
    assert all(escape(line) in page for line in results.about["answer"])
    assert page.count("<table") >= len(results.tables)


def test_advice_that_this_release_stored_gets_its_whole_page(tmp_path):
    page = su.write_report(shutil.copytree(STORED / "format-2" / "advice-0.3", tmp_path / "advice"))
    assert all(title in page.read_text("utf-8") for title in ("The alternatives", "Who pays", "The history"))


def test_help_offers_only_the_options_that_advice_takes(command, loans):
    offered = set(re.findall(r"^  (--[\w-]+)", command("advise", "--help").out, re.MULTILINE))
    assert {"--delay", "--infer", "--competitors", "--comeback"} <= offered
    assert not {"--holdout", "--utility", "--copies", "--gaming-cost", "--sees-everyone"} & offered


@pytest.mark.parametrize(
    ("changes", "arguments", "cause"),
    [
        ({"holdout": 0.3}, {}, "holdout"),
        ({"utility": "binary"}, {}, "utility"),
        ({"rounds": 5}, {}, "6 periods"),
        ({"delay": 19}, {}, "certain sooner"),
        ({"delay": 48}, {}, "too short for a delay"),
        ({"schedule": "every:9"}, {}, "Too little is left"),
        ({"gaming_cost": 1}, {}, "--movable"),
        ({"sees_everyone": True}, {}, "--sees-everyone"),
        ({"override": {0: {"sees_everyone": True}}}, {}, "--sees-everyone"),
        ({"copies": 2}, {}, "--table"),
        ({"services": 3}, {"competitors": 2}, "not both"),
        ({}, {"competitors": 1000}, "number of competitors.*999"),
        ({}, {"table": "ours"}, "book"),
        ({}, {"span": -1}, "span"),
        ({"model": "hard-linear"}, {}, "separated"),
    ],
)
def test_advice_that_cannot_be_given_is_refused(changes, arguments, cause, tmp_path):
    with pytest.raises(su.InputError, match=cause):
        su.advise(su.noisy(600), su.Settings(**changes), **arguments, jobs=1, out=tmp_path / "out")
    assert not list(tmp_path.rglob("*.parquet"))  # So the folder is free for the corrected command.
