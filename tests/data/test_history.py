"""From a lender's extract to the history that is replayed: what is cut, what stops, and what is let be."""

import importlib.util
from datetime import date

import numpy as np
import polars as pl
import pytest
from extracts import READING, extracts
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import strategic_usage as su
from strategic_usage.core.history import cut_history, first_visits, periods_covered, stretches
from strategic_usage.core.origin import Calendar
from strategic_usage.data.periods import out_of_time_skill, period_table
from strategic_usage.learners.cross_validation import choose_C
from strategic_usage.report.history_chart import history_chart
from strategic_usage.settings.build import build_markets

SEEDS = pytest.mark.parametrize("seed", [1, 2])
AS_OF = {"as_of": "2023-12-31"}


_READ = {}


def read(name, seed=1, **options):
    """A table, or one of the extracts, which many tests share."""
    if not isinstance(name, str):
        return su.read_population(name, **READING | options)
    if (key := repr((name, seed, options))) not in _READ:
        _READ[key] = read(extracts(seed)[name], **options)
    return _READ[key]


def history(name, seed=1, delay=3, **options):
    return cut_history(read(name, seed, **options), delay)


def same_loans(one, other):
    return all(np.array_equal(getattr(one, own), getattr(other, own)) for own in ("y", "amount", "periods"))


@SEEDS
@pytest.mark.parametrize(
    ("name", "options", "twin", "named"),
    [
        ("declined", {}, "declined-twin", "labelled neither good nor bad"),
        ("unlabelled", {}, "declined-twin", "with no label"),
        ("running", {}, "first-two-years", "12 months, 2023-01 to 2023-12: over 10% of the loans are still"),
        ("all-running", {}, "first-two-years", "12 months, 2023-01 to 2023-12: over 10%"),
        ("immature", AS_OF | {"delay": 12}, "first-two-years", "12 months were not certain by 2023-12-31"),
        ("closed-only", AS_OF | {"delay": 12}, "first-two-years", "not certain by 2023-12-31"),
        ("stray", {}, "stray-twin", "12 rows dated far from the others"),
        ("huge-amount", {"skip": "principal"}, "huge-twin", "1 row with an unusable amount"),
        ("refunds", {"skip": "principal"}, "refunds-twin", "60 rows with an unusable amount"),
        ("counter", {}, "slump", "systemloanid (a serial number)"),
        ("zoned", {}, "vintages", "from 2021-01 to 2023-12"),
        ("unix-seconds", {}, "base", "from 2021-01 to 2023-12"),
        ("day-numbers", {}, "base", "from 2021-01 to 2023-12"),
        ("period-numbers", {}, "base", "36 periods, from period 1 to period 36"),
    ],
)
def test_what_is_plain_is_handled_and_named(name, options, twin, named, seed):
    found, right = history(name, seed, **options), read(twin, seed)
    assert same_loans(found, right) and found.feature_names[:2] == right.feature_names[:2]
    assert list(found.origin.columns) == list(right.origin.columns)
    assert named in " ".join(found.notes)


@SEEDS
def test_running_loans_are_told_from_applicants_without_a_label(seed):
    assert history("unlabelled-and-running", seed).periods.max() == 23


def test_loans_that_run_even_in_the_oldest_periods_are_no_level_to_go_by():
    loans, draws = extracts(1)["base"], np.random.default_rng(0).random(6000)

    def still_running(share):
        running = pl.Series(draws < share)
        return loans.with_columns(status=pl.when(running).then(pl.lit("Current")).otherwise("status"))

    with pytest.raises(su.InputError, match=r"still running from 2021-01 on.*certain sooner"):
        history(still_running(np.linspace(0.3, 1, 6000)))
    assert history(still_running(0.08)).periods.max() == 35


def test_labels_that_are_missing_in_the_middle_cut_nothing():
    middle = pl.col("opened").is_between(date(2022, 11, 1), date(2023, 7, 31))
    found = history(extracts(1)["base"].with_columns(status=pl.when(~middle).then("status")))
    assert same_loans(found, read("gap")) and periods_covered(found, range(36)) == 27


@SEEDS
@pytest.mark.parametrize(
    ("name", "options", "message", "way_on"),
    [
        ("immature", {"delay": 12}, r"falls from \d+.*too young.*give both.*--as-of.*--delay", AS_OF),
        ("immature", {"delay": 12, "as_of": "2025-01-04"}, "too young.*check both.*--as-of", AS_OF),
        (
            "immature",
            {"delay": 0, **AS_OF},
            "too young.*give both.*the periods that an outcome takes",
            {"delay": 12},
        ),
        ("closed-only", {"delay": 12}, "'closed' end on 2024-01-01.*--as-of 2024-01-01", AS_OF),
        ("closed-only", {"delay": 12, "date": "auto"}, "--as-of 2024-01-01", AS_OF),
        ("closed-only", {"delay": 0}, "--as-of 2024-01-01 --delay 12", AS_OF | {"delay": 12}),
        ("closed-only", {"delay": 11, **AS_OF}, "--as-of 2024-01-01 --delay 12", {"delay": 12}),
        ("closed-with-a-typo", {"delay": 12}, "--as-of 2024-01-01 --delay 12", AS_OF),
        ("revolving", {}, "still running from 2021-01.*--good Current", {"good": ["repaid", "Current"]}),
        ("near-blackout", {}, r"to [12]\.\d% in 2022-11 to 2023-08", {"trust": "status"}),
        ("blank-defaults", {}, r"to [12]\.\d% in 2022-11 to 2023-08", {"trust": "status"}),
        (
            "renamed",
            {},
            "2021-01 to 2021-12.*other name for bad with --bad",
            {"bad": ["default", "Charged Off"]},
        ),
        ("cents", {"drop": "principal"}, r"changed\. Correct it\. If", {"trust": "principal"}),
        ("points", {"gain": "margin"}, "more than the whole amount.*--trust margin", {"trust": "margin"}),
        ("closed-only", {"delay": 12, "drop": "closed"}, "--as-of 2024-01-01", AS_OF),
        ("blackout", {}, "to 0.0% in 2022-11 to 2023-08.*--trust status", {"trust": "status"}),
        (
            "late-leak",
            {},
            "'calls': it gives the label away from about 202[23].*--drop calls",
            {"drop": "calls"},
        ),
        ("late-leak-of-two", {}, "'paid': it gives the label away", {"drop": "paid"}),
        ("overwritten", {}, "'debt_ratio': it gives the label away from about 2023", {"trust": "debt_ratio"}),
        (
            "unit-change",
            {},
            "'income': in 2023-01 its values become about .* times larger",
            {"drop": "income"},
        ),
        ("monthly-income", {}, "'income': in 2023-0[12] .* about 1[123] times smaller", {"trust": "income"}),
        (
            "huge-amount",
            {},
            r"row \d+, column 'principal': '999999999'.*--skip principal",
            {"trust": "principal"},
        ),
        (
            "refunds",
            {},
            r"row 8, column 'principal'.*rows \(60\) with --skip principal",
            {"skip": "principal"},
        ),
        ("base", {"delay": 36, **AS_OF}, "too short for a delay of 36 months.*certain sooner", {"delay": 12}),
        ("base", {"as_of": "2020-12-31"}, "Check --as-of", AS_OF),
    ],
)
def test_what_is_ambiguous_stops_with_a_way_on(name, options, message, way_on, seed):
    with pytest.raises(su.InputError, match=message):
        history(name, seed, **options)
    assert history(name, seed, **options | way_on).periods.max() >= 23


def test_a_table_that_holds_its_open_loans_need_not_wait_for_them_to_close():
    assert history("last-paid", delay=6, **AS_OF).periods.max() == 29


def test_the_label_that_was_taken_for_running_is_named():
    assert "If 'running' means something else" in history("running").notes[-1]


def test_a_change_in_periods_that_are_left_out_does_not_stop():
    assert same_loans(history("unit-change", delay=12, **AS_OF), read("first-two-years"))


def test_a_few_missing_labels_are_no_blackout():
    some = extracts(1)["base"].gather_every(3)  # Of which 11 go bad in a month.
    month = pl.col("opened").dt.truncate("1mo") == date(2022, 5, 1)
    spoiled = some.with_columns(status=pl.when(month).then(pl.lit("repaid")).otherwise("status"))
    assert len(history(spoiled)) == len(some)


HONEST = (
    *("base", "growth", "bursts", "weekdays", "seasons", "downturn", "rate-halves", "late-column"),
    *("late-after-a-filler", "fivefold", "base-rate-jumps", "paid-out", "all-closed", "more-declined"),
    *("not-approved", "calm-year", "two-downturns"),
)


@SEEDS
@pytest.mark.parametrize("name", HONEST)
def test_an_honest_book_is_replayed_to_its_end(name, seed):
    people = read(name, seed)
    assert cut_history(people, 12) is people and people.origin.leaks == ()
    assert periods_covered(people, range(12, 34)) == 22


def test_clean_books_are_not_stopped(shared_reference):
    spec = importlib.util.spec_from_file_location("books", shared_reference("books.py"))
    spec.loader.exec_module(books := importlib.util.module_from_spec(spec))
    for kind in books.KINDS:
        for seed, rows in enumerate((1500, 8000)):
            people = read(books.book(kind, rows, seed)[0], amount=None, date="auto")
            assert len(cut_history(people, books.DELAY)) == rows


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("lending_club.csv", {"label": "default_12m", "good": 0, "amount": "loan_amnt"}),
        ("electricity.csv", {"label": "class", "good": "UP", "period": "day"}),
        ("bank_dated.csv", {"label": "y", "good": "yes"}),
    ],
)
def test_real_histories_are_whole(shared_data, name, options):
    people = su.read_population(shared_data(name), date="auto", **options)
    assert cut_history(people, 12) is people


def test_only_the_time_that_the_table_covers_is_counted():
    gap, partial = read("gap"), read("two-days-more")
    assert periods_covered(gap, range(18, 36)) == pytest.approx(9, abs=0.1)
    assert periods_covered(partial, range(18, 36)) == pytest.approx(17 + 2 / 31, abs=0.02)
    assert "a gap in 2022-11 to 2023-07" in gap.notes[0] and "% of 2023-12" in partial.notes[0]
    just_begun = read(extracts(1)["vintages"][: len(partial)])
    assert periods_covered(just_begun, range(35, 36)) == pytest.approx(
        (partial.periods == 35).sum() / 167, rel=0.1
    )
    assert periods_covered(read("weekdays", period="day"), range(700)) == 700
    assert periods_covered(read("vintages", period="week"), range(100)) == 100
    assert periods_covered(read(extracts(1)["vintages"][:-200], period="quarter"), range(11, 12)) < 0.7
    assert periods_covered(read(extracts(1)["period-numbers"].filter(pl.col("opened") != 7)), range(36)) == 35


def test_an_off_season_counts_as_time():
    autumns = read("autumns")  # From 2021-10 to 2023-12: the last 15 months hold two years' lending.
    assert periods_covered(autumns, range(12, 27)) == pytest.approx(24, rel=0.02)
    assert "empty in every year" in autumns.notes[0]


def test_the_time_at_the_end_is_that_which_its_rows_stand_for():
    quarters = read(extracts(1)["base"].with_columns(pl.col("opened").dt.truncate("1q")), period="month")
    assert periods_covered(quarters, range(18, 34)) == pytest.approx(18, abs=0.1)
    assert periods_covered(read("scattered"), range(18, 40)) == pytest.approx(18, abs=0.1)


@pytest.mark.parametrize("unit", ["day", "week", "month", "quarter", "year"])
def test_a_period_ends_with_its_last_day(unit):
    calendar = Calendar(date(2024, 1, 1), unit)
    for period in range(1, 14):
        last = date.fromordinal(calendar.start(period).toordinal() - 1)
        day_before = date.fromordinal(last.toordinal() - 1)
        assert (calendar.periods_ended_by(day_before), calendar.periods_ended_by(last)) == (
            period - 1,
            period,
        )


def test_all_cells_are_cut_by_the_longest_delay_and_only_once():
    cells = [su.Settings(C=1), su.Settings(C=1, delay=3, override={2: {"delay": 12}})]
    first, second = build_markets(read("immature", **AS_OF), cells)
    assert first.population is second.population and first.rounds() == 24
    assert first.stakes == su.Stakes.break_even(read("first-two-years"))
    assert su.build_market(first.population, cells[0]).population is first.population
    shorter = cut_history(first.population, 14)
    assert shorter.periods.max() == 21 and "2 months, 2022-11 to 2022-12" in shorter.notes[-1]
    assert period_table(shorter)["left_out"].to_list() == [None] * 22 + ["too young"] * 14


def test_a_plain_market_plays_no_unfinished_month():
    def market(name, **options):
        return su.Market(read(name, **options), [su.Service(su.Logistic(), delay=12)], arrivals=su.Replay())

    assert market("running").rounds() == market("immature", **AS_OF).rounds() == 24
    with pytest.raises(su.InputError, match="--as-of"):
        market("immature")


@pytest.mark.parametrize(
    "changes", [{"delay": 3}, {"memory": "window:6"}, {"schedule": "every:3"}, {"override.1.delay": 1}]
)
def test_a_count_of_periods_needs_a_period_that_was_meant(changes):
    settings = su.Settings(C=1).changed(changes)
    with pytest.raises(su.InputError, match=r"would count weeks.*--period week, or --period month"):
        su.build_market(read("eleven-months"), settings)
    assert su.build_market(read("eleven-months", period="month"), settings).rounds() == 11
    assert su.build_market(read("eleven-months"), su.Settings(C=1)).rounds() == 49


@SEEDS
@pytest.mark.parametrize("name", ["panel", "base-rate"])
def test_neither_known_customers_nor_the_time_pass_for_a_signal(name, seed):
    assert out_of_time_skill(read(name, seed), 3).auc == pytest.approx(
        0.5, abs=0.09 if name == "panel" else 0.04
    )


def test_a_repeated_identifier_is_the_customer():
    table = extracts(1)["panel"]
    people, first = read(table), table.select(pl.col("opened") == pl.col("opened").min().over("loan_id"))
    np.testing.assert_array_equal(people.identities, table["loan_id"] - 70000)
    np.testing.assert_array_equal(first_visits(people), first.to_series())
    assert "loan_id: names the customer, as it is an identifier that repeats." in people.notes


@pytest.mark.parametrize(
    ("name", "rows_each", "customers"),
    [
        ("Customer No", 40, 150),
        ("borrower", 3, 2000),
        ("dealer_id", 10, None),
        ("loan_officer_id", 200, None),
    ],
)
def test_only_a_customers_identifier_names_the_customer(name, rows_each, customers):
    codes = pl.format("K{}", pl.int_range(pl.len()) % (6000 // rows_each))
    identities = read(extracts(1)["base"].with_columns(codes.alias(name))).identities
    assert customers == (None if identities is None else identities.max() + 1)


def test_the_out_of_time_auc_is_that_of_a_plain_script():
    people = su.drifting(3000, periods=12, turn=0.2)
    aucs, pairs = [], []
    for period in range(6, 12):
        known, now = np.isin(people.periods, range(period - 5, period - 2)), people.periods == period
        model = LogisticRegression(tol=1e-8).fit(
            people.x[known], people.y[known], np.full(known.sum(), choose_C(people))
        )
        aucs.append(roc_auc_score(people.y[now], model.decision_function(people.x[now])))
        pairs.append((people.y[now] > 0).sum() * (people.y[now] < 0).sum())
    found = out_of_time_skill(people, delay=2, window=3)
    assert found.auc == pytest.approx(np.average(aucs, weights=pairs), abs=1e-4)


def test_the_table_by_period_counts_every_application():
    loans, status = extracts(1)["running"], pl.col("status")
    right = loans.group_by(date=pl.col("opened").dt.truncate("1mo"), maintain_order=True).agg(
        applications=pl.len(),
        no_outcome=(status == "running").mean(),
        bad_rate=(status.filter(status != "running") == "default").mean(),
    )
    table = period_table(read(loans), 3)
    assert table["date"].equals(right["date"])
    np.testing.assert_allclose(table.select(right.columns[1:]), right.drop("date"))
    assert table["left_out"].to_list() == [None] * 24 + ["still running"] * 12
    assert table["auc"].is_not_null().to_list() == [False] * 6 + [True] * 18 + [False] * 12
    assert table["auc"].mean() == pytest.approx(0.82, abs=0.04)
    history_chart(table).to_dict()  # Checks it against the schema.


@pytest.mark.parametrize("as_of", ["2023-12-24", "2023-12-29", "2024-01-31"])
def test_the_table_by_period_describes_no_fewer_than_ten_customers(as_of):
    loans = extracts(1)["base"].with_columns(customer=pl.int_range(pl.len()) // 4)[-1500:]
    people = read(loans, id="customer", period="day", as_of=as_of)
    table = period_table(people).filter(pl.col("applications") > 0)
    for first, length in table.select("period", "periods").rows():
        within = (people.periods >= first) & (people.periods < first + length)
        assert len(np.unique(people.identities[within])) >= 10
    assert len(table) > 25 and table["applications"].sum() > len(people) - 40


def test_a_thin_period_runs_on_into_the_next_and_a_thin_end_joins_the_one_before():
    periods = np.repeat(range(7), [10, 0, 3, 9, 0, 12, 4])
    people = su.Population(np.arange(38), np.arange(38) % 2 == 0, periods=periods)
    assert stretches(people).tolist() == [0, 1, 2, 4, 5]
    assert period_table(people)["applications"].to_list() == [10, 0, 12, 0, 16]


def test_a_batch_of_rows_under_one_placeholder_day_stops_and_can_be_skipped():
    table, batch = extracts(1)["base"], pl.int_range(pl.len()) % 4 == 0
    spoiled = table.with_columns(opened=pl.when(batch).then(date(2023, 12, 31)).otherwise("opened"))
    with pytest.raises(su.InputError, match="--missing 2023-12-31"):
        history(spoiled)
    real = spoiled.filter(pl.col("opened") != date(2023, 12, 31))
    assert same_loans(history(spoiled, missing="2023-12-31"), history(real))
    assert len(history(spoiled, trust="opened")) == len(table)


def test_a_bad_rate_that_falls_to_a_third_is_noted():
    table = extracts(1)["base"]
    unseen = (pl.col("opened") > date(2023, 3, 1)) & (pl.int_range(pl.len()) % 3 > 0)
    young = table.with_columns(status=pl.when(unseen).then(pl.lit("repaid")).otherwise("status"))
    noted = [any("bad rate falls" in note for note in history(own).notes) for own in (table, young)]
    assert noted == [False, True]
