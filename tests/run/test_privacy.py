"""What is published of a private table describes no fewer than ten people."""

import numpy as np
import pytest
from helpers import noisy

import strategic_usage as su

DRAWN = noisy(0, 600, 2)
GOOD, BAD = np.flatnonzero(DRAWN.y > 0), np.flatnonzero(DRAWN.y < 0)


def regions(**members):
    """The others live in the north, or in the smaller south."""
    group = np.where(np.arange(len(DRAWN)) % 3, "north", "south").astype(object)
    for name, rows in members.items():
        group[rows] = name
    return group


def published(people, **options):
    return su.simulate(su.Market(people, [su.Service(su.Logistic())], **options), 4).published()


def test_a_groups_only_bad_user_is_not_described_even_by_subtraction():
    people = su.Population(DRAWN.x, DRAWN.y, group=regions(island=[*GOOD[:40], BAD[0]]))
    groups = published(people).summary.groups
    assert groups["island"]["good_users"] == 40 and groups["island"]["good_shut_out"] is not None
    for name in "island", "south":
        assert {value for figure, value in groups[name].items() if figure.startswith("bad_")} == {None}
    assert groups["north"]["bad_users"] == np.sum(regions()[BAD[1:]] == "north")


@pytest.mark.parametrize(
    ("members", "names"),
    [
        ({"a": range(5), "b": range(5, 10)}, ["north", "south", "(small groups)"]),
        ({"a": range(9)}, ["north", "south and small groups"]),
        ({"a": range(9), "(missing)": range(9, 300)}, ["(missing) and small groups", "north", "south"]),
    ],
)
def test_small_groups_join_each_other_or_else_the_group_that_is_missed_least(members, names):
    people = su.Population(DRAWN.x, DRAWN.y, group=regions(**members))
    assert list(published(people).summary.groups) == names


@pytest.mark.parametrize("seed", range(8))
def test_in_any_table_what_is_shown_and_what_is_left_are_ten_people_or_more(seed):
    rng = np.random.default_rng(seed)
    group = rng.choice(6, len(DRAWN), p=rng.dirichlet(np.full(6, 0.7)))
    replay = seed % 2
    people = su.Population(DRAWN.x, DRAWN.y, group=group, periods=np.arange(600) % 4 if replay else None)
    summary = published(people, **({"arrivals": su.Replay()} if replay else {"holdout": 0.3})).summary
    rounds = len(summary.rounds) if replay else 1
    for count in (name for name in summary.market if name.endswith("_users")):
        shown = [own[count] * rounds for own in summary.groups.values() if own[count] is not None]
        assert not any(0 < size < 10 for size in [*shown, summary[count] * rounds - sum(shown)])


def test_one_customers_rows_are_no_group_no_period_and_no_bin(tmp_path):
    rows = np.r_[np.arange(600), np.full(30, 599)]
    x, periods = DRAWN.x[rows], np.where(rows == 599, 1, rows % 3 + (rows % 3 > 0))
    x[rows == 599] = 987
    people = su.Population(
        x, DRAWN.y[rows], group=regions(hermit=[599])[rows], periods=periods, identities=rows
    )
    run = published(people, arrivals=su.Replay())
    assert list(run.summary.groups) == ["north", "south and small groups"]
    assert run.totals["round"].to_list() == [0, 1, 3]
    su.save(run, tmp_path)
    assert su.load(tmp_path).tables["bins"]["x"].max() < 3


def test_a_replay_has_no_range_for_a_group_whose_period_may_hold_one_bad_user():
    people = su.Population(DRAWN.x, DRAWN.y, group=regions(), periods=np.arange(600) % 4)
    table = published(people, arrivals=su.Replay()).summary.table.filter(scope="group", figure="bad_in")
    assert table["mean"].count() == 2 and table["low"].count() == table["high"].count() == 0


def with_a_big_borrower(periods):
    """One customer has all 12 loans of the last period but one, and defaults on each."""
    rows = np.r_[np.arange(599), np.full(12, 599)]
    return su.Population(
        DRAWN.x[rows],
        np.where(rows == 599, -1, DRAWN.y[rows]),
        amount=np.where(rows == 599, 1e6, 1),
        periods=np.where(rows == 599, periods - 2, np.r_[: periods - 2, periods - 1][rows % (periods - 1)]),
        identities=rows,
    )


def test_a_period_of_one_customer_is_in_no_range_and_no_curve():
    service = su.Service(su.Logistic(), schedule=su.Schedule(first=9))
    run = su.simulate(su.Market(with_a_big_borrower(8), [service], su.WholeLoans(), arrivals=su.Replay()))
    assert run.summary.table.filter(figure="profit")["low"].min() == -12e6
    assert run.published().summary.table.filter(figure="profit")["low"].min() > -100
    assert np.isnan(run.published().curves()["profit"]).nonzero()[0].tolist() == [6, 7]


def test_a_replay_of_a_few_customers_with_many_rows_has_no_figures():
    people = su.Population(DRAWN.x, DRAWN.y, periods=np.arange(600) % 4, identities=np.arange(600) % 9)
    run = published(people, arrivals=su.Replay())
    assert run.summary["profit"] is None and run.totals["profit"].count() == 0
