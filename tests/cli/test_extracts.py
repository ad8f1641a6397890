"""A lender's extracts, through `run`, `advise` and a sweep alike."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from extracts import READING, extracts

import strategic_usage as su
from strategic_usage.settings.market import Reading

SEED = 3
MARKET = {"gain": 0.2, "cost": 0.6, "delay": 3, "C": 0.3}
COMMANDS = pytest.mark.parametrize("name", ["run", "advise", "sweep"])


@pytest.fixture
def play(command, monkeypatch):
    """Gives a command a table. Returns how it ended, and the profit that it found."""

    def played(name, table, **changes):
        (extracts(SEED)[table] if isinstance(table, str) else table).write_csv("loans.csv")
        given = {key: value for key, value in (READING | MARKET | changes).items() if value is not None}
        if name == "sweep":
            return swept(given)
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in given.items()]
        alone = (
            ["--services=1", "--memory=everything"]
            if name == "run"
            else ["--competitors=0", "--jobs=1", "--schedule=every:3"]
        )
        ended = command(name, "loans.csv", *flags, *alone, "--json")
        printed = json.loads(ended.out or "{}")
        return ended, (printed["summary"]["market"] if "summary" in printed else printed).get("profit")

    def swept(given):
        of_data = vars(Reading()).keys() - {"gain", "cost"}
        lines = {key: f"{key} = {json.dumps(value)}" for key, value in given.items()}
        data, market = ([lines[key] for key in given if (key in of_data) == side] for side in (True, False))
        study = ["seeds = 1", "[data]", 'path = "loans.csv"', *data, "[market]", "services = 1", *market]
        Path("study.toml").write_text("\n".join([*study, "[vary]", 'memory = ["everything", "window:12"]']))
        ended = command("sweep", "study.toml", "--jobs=1")
        return ended, None if ended.status else results[-1].runs["profit"][0]

    def keeping_results(*arguments, **options):
        results.append(sweep(*arguments, **options))
        return results[-1]

    results, sweep = [], su.sweep
    monkeypatch.setattr(su, "sweep", keeping_results)
    return played


@COMMANDS
@pytest.mark.parametrize(
    ("table", "changes", "twin", "named"),
    [
        ("declined", {}, "declined-twin", "neither good nor bad"),
        ("running", {}, "first-two-years", "still running"),
        ("immature", {"delay": 12, "as_of": "2023-12-31"}, "first-two-years", "not certain by 2023-12-31"),
        ("stray", {}, "stray-twin", "12 rows dated far from the others"),
        ("gap", {}, "base", "a gap in 2022-11 to 2023-07"),
    ],
)
def test_a_spoiled_extract_earns_what_its_clean_twin_does(play, name, table, changes, twin, named):
    ended, profit = play(name, table, **changes)
    assert ended.status == 0 and named in " ".join((ended.out + ended.err).split())
    # Features are prepared on all the rows that were read, and a gap leaves other loans to measure.
    assert profit == pytest.approx(play(name, twin, **changes)[1], rel=0.1 if table == "gap" else 0.02)


@COMMANDS
@pytest.mark.parametrize(
    ("table", "changes", "way_on"),
    [
        ("immature", {"delay": 12}, "--as-of"),
        ("closed-only", {"delay": 12}, "--as-of 2024-01-01"),
        ("blackout", {}, "2022-11 to 2023-08"),
        ("late-leak", {}, "--drop calls"),
        ("unit-change", {}, "'income': in 2023-01"),
        ("huge-amount", {}, "--skip principal"),
        ("refunds", {}, "--skip principal"),
        ("eleven-months", {}, "--period month"),
        ("base", {"delay": 36}, "a label that is certain sooner"),
    ],
)
def test_every_command_stops_alike(play, name, table, changes, way_on):
    ended, _ = play(name, table, **changes)
    assert ended.status == 2 and way_on in " ".join(ended.err.split())


def test_following_a_stop_to_the_letter_gives_the_right_profit(play):
    ended, _ = play("advise", "closed-only", delay=None)
    as_of, delay = re.search(r"give --as-of (\S+) --delay (\d+)", " ".join(ended.err.split())).groups()
    profit = play("advise", "closed-only", as_of=as_of, delay=int(delay))[1]
    assert profit == pytest.approx(play("advise", "first-two-years", delay=12)[1], rel=0.02)


@pytest.mark.parametrize("name", ["run", "advise"])
@pytest.mark.parametrize("table", ["panel", "base-rate"])
def test_noise_is_no_signal(play, name, table):
    noise = extracts(SEED)[table].drop("debt_ratio", "years_in_job", strict=False)
    printed = json.loads(play(name, noise)[0].out)
    assert not printed.get("skill", printed)["signal"]


def test_a_sweep_of_a_function_plays_one_span_whatever_the_delays():
    people = su.read_population(extracts(SEED)["immature"], **READING, as_of="2023-12-31")

    def make(seed, delay):
        return su.Market(people, [su.Service(su.Logistic(), delay=delay)], arrivals=su.Replay())

    played = su.sweep(
        make, vary={"delay": [9, 12]}, seeds=1, jobs=1, metrics={"length": lambda run: run.rounds}
    )
    assert played.runs["length"].to_list() == [24, 24]


@pytest.mark.parametrize("name", ["run", "sweep"])
def test_inferring_declines_is_a_flag_and_a_key(play, name):
    people = su.read_population(extracts(SEED)["first-two-years"], **READING)
    lender = su.Service(su.Logistic(0.3), su.Everything(), delay=3, schedule=su.Schedule(first=5), infer=1)
    market = su.Market(people, [lender], su.WholeLoans(1), arrivals=su.Replay(), stakes=su.Stakes(0.2, 0.6))
    inferring, dropping = (play(name, "first-two-years", infer=weight)[1] for weight in (1, 0))
    assert inferring == pytest.approx(su.simulate(market).summary["profit"]) and inferring != dropping


def test_a_table_that_numbers_its_periods_has_money_by_the_period(play):
    ended, profit = play("advise", "period-numbers")
    assert json.loads(ended.out)["basis"]["money"] == "a period"
    assert 12 * profit == pytest.approx(play("advise", "base")[1])


@COMMANDS
def test_a_constant_column_of_stakes_gives_just_what_the_number_gives(play, name):
    table = extracts(SEED)["first-two-years"]
    columns = table.with_columns(margin=0.2, lgd=0.6)
    by_number = play(name, table)[1]
    assert play(name, columns, gain="margin", cost="lgd")[1] == pytest.approx(by_number, rel=1e-12)
    if name == "run":
        breaking_even = play(name, table, cost=None)[1]
        assert play(name, columns, gain="margin", cost=None)[1] == pytest.approx(breaking_even, rel=1e-12)


def test_stakes_that_differ_give_the_profit_of_a_plain_script(play):
    from sklearn.linear_model import LogisticRegression

    rng, table = np.random.default_rng(0), extracts(SEED)["first-two-years"]
    gain, cost = rng.uniform(0.05, 0.4, len(table)).round(3), rng.uniform(0.3, 1, len(table)).round(3)
    table = table.with_columns(margin=gain, lgd=cost)
    ended, _ = play("run", table, gain="margin", cost="lgd", delay=0)
    assert "gains its margin and a bad one costs its lgd" in " ".join(ended.err.split())

    people = su.read_population(table, **READING)
    x, good, periods = people.x, people.y > 0, people.periods
    approved, profits = periods <= 2, []
    for period in range(24):
        now, known = periods == period, approved & (periods < period)
        if period > 2:
            model = LogisticRegression(tol=1e-10, max_iter=1000).fit(
                x[known], good[known], np.full(known.sum(), 0.3)
            )
            approved[now] = model.decision_function(x[now]) > np.log(cost / gain)[now]
        profits.append((people.amount * np.where(good, gain, -cost))[now & approved].sum())
    assert [row["profit"] for row in json.loads(ended.out)["history"]] == pytest.approx(profits)


@pytest.mark.parametrize(
    ("lgd", "changes", "message"),
    [
        (
            pl.when(status="default").then(0.6).otherwise(0),
            {},
            "the cost gives the label away",
        ),
        (pl.when(status="default").then(0.6), {"skip": "lgd"}, "the cost gives the label away"),
        (pl.when(status="default").then(0.6).otherwise(0.01), {}, "the cost gives the label away"),
        (
            pl.when(status="default").then(0.6).otherwise(0.01),
            {"drop": "lgd"},
            "the cost gives the label away",
        ),
        (pl.when(pl.int_range(pl.len()) != 5).then(0.6), {}, "row 7, column 'lgd': an empty cell is no cost"),
    ],
)
def test_a_cost_must_be_known_at_application(play, lgd, changes, message):
    ended, _ = play("run", extracts(SEED)["base"].with_columns(lgd=lgd), cost="lgd", **changes)
    assert ended.status == 2 and message in " ".join(ended.err.split())


def test_a_table_of_counts_gives_what_its_rows_written_out_give():
    rng = np.random.default_rng(0)
    grade, years, month = rng.integers([[6], [12], [12]], size=(3, 5000))
    good = rng.random(5000) < 1 / (1 + np.exp(0.5 * grade - 0.1 * years - 2))
    rows = pl.DataFrame({"grade": grade, "years": years, "month": 202301 + month, "good": good})
    counts = rows.group_by(rows.columns, maintain_order=True).len()
    for date in None, "month":
        reading = {"label": "good", "good": True, "date": date}
        one = su.build_market(su.read_population(counts, weight="len", **reading))
        other = su.build_market(su.read_population(rows, **reading))
        assert one.population.feature_names == other.population.feature_names
        np.testing.assert_allclose(one.population.encode(rows), other.population.x, atol=1e-12)
        assert one.learners == other.learners and one.stakes.cost == pytest.approx(other.stakes.cost)
    assert su.simulate(one).summary["profit"] == pytest.approx(su.simulate(other).summary["profit"])
